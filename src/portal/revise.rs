//! Planning the requests that settle a difference between the portal and the cluster: putting drift
//! back, keeping it, and adopting what was made elsewhere.

use serde_json::Value;

use super::{
    Actor, Conflict, Error, Plan, Portal, Result,
    create::{offering_fault, reference, render_inputs, stamped},
    observation::circumstances_of,
    submit::{must_be_free, name_taken, tidy_note},
};
use crate::{
    catalog::{Circumstances, FieldError, Path},
    crd::ApprovedOperation,
    health::{drift, one_line},
    store::{
        ResourceId,
        objects::{self, Object, Role},
        requests::{Effect, Operation, Step},
        resources::{Phase, Resource},
    },
};

/// A resource that is free for a request, and each of its objects with its live state.
struct Standing {
    resource: Resource,
    objects: Vec<(Object, Option<Value>)>,
    reason: Option<String>,
}

impl Portal {
    async fn standing(
        &self,
        actor: &Actor,
        id: ResourceId,
        must_be_managed: bool,
        reason: Option<&str>,
    ) -> Result<Standing> {
        let resource = self.resource(actor, id).await?;
        actor.must_act_for(&resource.team, "resource")?;
        must_be_free(&mut *self.db.acquire().await?, id, Some(resource.revision)).await?;
        match (must_be_managed, resource.managed) {
            _ if resource.phase != Phase::Live => {
                return Err(Conflict::WrongState.saying("This resource is being deleted."));
            }
            (true, false) => return Err(not_managed()),
            (false, true) => {
                return Err(Conflict::WrongState.saying("This resource is managed here already."));
            }
            _ => {}
        }
        let (mut objects, stored) = (Vec::new(), objects::of(&mut *self.db.acquire().await?, id).await?);
        for object in stored {
            let live = self.cluster.get(object.reference.address()).await?;
            if live.as_ref().is_some_and(|live| !object.is(live)) {
                return Err(name_taken(&object.reference));
            }
            objects.push((object, live));
        }
        Ok(Standing { resource, objects, reason: tidy_note("reason", reason)? })
    }

    /// Applies again what was approved, so it needs no new approval.
    pub(super) async fn plan_reapply(
        &self,
        actor: &Actor,
        id: ResourceId,
        reason: Option<&str>,
    ) -> Result<Plan> {
        let Standing { resource, objects, reason } = self.standing(actor, id, true, reason).await?;
        let steps: Vec<_> = objects
            .into_iter()
            .map(|(object, live)| Step {
                effect: effect(object.manifest, live.as_ref()),
                object: object.reference,
                role: object.role,
            })
            .collect();
        let plan = Plan {
            manifests: steps.iter().filter_map(Step::manifest).cloned().collect(),
            needs_approval: false,
            approvals: Vec::new(),
            monthly_cost: resource.monthly_cost,
            quota: None,
            subject: (&resource).into(),
            operation: Operation::Reapply,
            revision: resource.revision,
            inputs: resource.inputs,
            steps,
            reason,
        };
        self.dry_run(self.catalog().blueprint(&resource.offering).map(AsRef::as_ref), &plan).await?;
        Ok(plan)
    }

    /// Makes the live values the inputs of a new revision.
    pub(super) async fn plan_accept_drift(
        &self,
        actor: &Actor,
        id: ResourceId,
        reason: Option<&str>,
    ) -> Result<Plan> {
        let standing = self.standing(actor, id, true, reason).await?;
        let blueprint = self.usable(&self.offering(actor, &standing.resource.offering)?)?;
        let (mut inputs, mut kept) = (standing.resource.inputs.clone(), Vec::new());
        for (object, live) in &standing.objects {
            let live = live.as_ref().ok_or_else(|| {
                Conflict::WrongState.saying(format!("{} is missing. Make it again first.", object.reference))
            })?;
            for drift in drift::between(&object.manifest, live) {
                if live["kind"] == "Secret" {
                    return Err(Conflict::WrongState
                        .saying("A change to a Secret cannot be kept, since the portal stores no secrets."));
                }
                let path: Path = drift.path.parse().unwrap_or_default();
                match blueprint.inputs.behind(&path).filter(|_| object.role == Role::Target) {
                    Some(input) if drift.live.is_null() => input.remove(&mut inputs),
                    Some(input) => input.set(&mut inputs, drift.live),
                    None => {}
                }
                kept.push((object.reference.clone(), live.clone(), drift.path));
            }
        }
        if kept.is_empty() {
            return Err(Conflict::WrongState.saying("Nothing differs from what was approved."));
        }
        let plan = self.plan_revision(actor, standing, &inputs, Operation::AcceptDrift).await?;
        // Whatever the new inputs do not give would be put back, which is the opposite of what was asked.
        let still_differs = |(reference, live, path): &&(objects::Reference, Value, String)| {
            let manifest = plan.steps.iter().find(|step| step.object == *reference).and_then(Step::manifest);
            !path.contains("automat.internal/")
                && manifest.is_some_and(|manifest| {
                    drift::between(manifest, live).iter().any(|drift| drift.path == *path)
                })
        };
        let fixed = kept.iter().filter(still_differs).map(|(reference, _, path)| FieldError::at(&Path::default(), format!("The offering decides {path} of {reference}, so that change cannot be kept. Put it back instead.")));
        let fixed: Vec<_> = fixed.collect();
        if fixed.is_empty() { Ok(plan) } else { Err(Error::Invalid(fixed)) }
    }

    /// `given` is laid over the inputs that the object has, as a merge patch.
    pub(super) async fn plan_adopt(
        &self,
        actor: &Actor,
        id: ResourceId,
        given: &Value,
        reason: Option<&str>,
    ) -> Result<Plan> {
        let standing = self.standing(actor, id, false, reason).await?;
        let blueprint = self.requestable(&self.offering(actor, &standing.resource.offering)?)?;
        let live = standing
            .objects
            .first()
            .and_then(|(_, live)| live.as_ref())
            .ok_or_else(|| Conflict::WrongState.saying("Its object has gone."))?;
        let (mut inputs, _) =
            blueprint.extract(live, &circumstances_of(&self.catalog(), &standing.resource, live));
        if !given.is_null() {
            json_patch::merge(&mut inputs, given);
        }
        self.plan_revision(actor, standing, &super::storable(inputs), Operation::Adopt).await
    }

    /// The next revision, through the same rules, approvals and quota as a new resource.
    async fn plan_revision(
        &self,
        actor: &Actor,
        Standing { resource, objects, reason }: Standing,
        inputs: &Value,
        operation: Operation,
    ) -> Result<Plan> {
        let (catalog, is_adoption) = (self.catalog(), operation == Operation::Adopt);
        let blueprint = self.usable(&self.offering(actor, &resource.offering)?)?;
        let live = objects.first().and_then(|(_, live)| live.clone()).unwrap_or_default();
        let circumstances = Circumstances {
            operation: if is_adoption { "adopt" } else { "update" }.into(),
            requester: actor.as_requester(),
            previous: resource.inputs.clone(),
            ..circumstances_of(&catalog, &resource, &live)
        };
        let (inputs, manifests) = render_inputs(&blueprint, inputs, &circumstances, Vec::new())?;
        let (approvals, monthly_cost) = {
            let (scope, approved) = (
                circumstances.scope(&inputs),
                if is_adoption { ApprovedOperation::Adopt } else { ApprovedOperation::Update },
            );
            (
                blueprint.policy.requirements(approved, &scope).map_err(offering_fault)?,
                blueprint.policy.monthly_cost(&scope).map_err(offering_fault)?,
            )
        };
        let (revision, mut steps) = (resource.revision + 1, Vec::new());
        for (position, manifest) in manifests.iter().enumerate() {
            let object = reference(&catalog, manifest)?;
            let live = objects
                .iter()
                .find(|(known, _)| known.reference.is_same(&object))
                .and_then(|(_, live)| live.as_ref());
            let role = if position == 0 { Role::Target } else { Role::Companion };
            steps.push(Step { object, role, effect: effect(stamped(manifest, resource.id, revision), live) });
        }
        if steps.first().is_none_or(|target| !matches!(target.effect, Effect::Apply { .. })) {
            return Err(Conflict::OfferingNotReady
                .saying("The offering now makes another kind of object than this resource has."));
        }
        let dropped = objects
            .into_iter()
            .map(|(object, _)| object)
            .filter(|object| steps.iter().all(|step| !step.object.is_same(&object.reference)));
        steps.extend(
            dropped
                .map(|object| Step { object: object.reference, role: object.role, effect: Effect::Delete })
                .collect::<Vec<_>>(),
        );
        let mut plan = Plan {
            manifests,
            needs_approval: !approvals.is_empty(),
            approvals,
            monthly_cost,
            quota: None,
            inputs,
            steps,
            subject: (&resource).into(),
            operation,
            revision,
            reason,
        };
        self.check_with_others(&blueprint, &mut plan).await?;
        Ok(plan)
    }
}

fn effect(manifest: Value, live: Option<&Value>) -> Effect {
    let Some(live) = live else { return Effect::Create { manifest } };
    let beyond = drift::between(
        &serde_json::json!({"apiVersion": live["apiVersion"], "spec": live["spec"]}),
        &manifest,
    )
    .into_iter()
    .filter(|difference| difference.live.is_null());
    let untouched =
        beyond.map(|difference| one_line(&format!("{}: {}", difference.path, difference.approved))).collect();
    Effect::Apply { manifest, untouched }
}

pub(super) fn not_managed() -> Error {
    Conflict::NotManaged
        .saying("This object was made elsewhere, and the portal leaves it alone. Adopt it first.")
}
