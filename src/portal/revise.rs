//! Planning a change to a resource's objects: new inputs, putting drift back, keeping it, and adopting.

use serde_json::{Value, json};

use super::{
    Actor, Conflict, Error, NewInputs, Plan, Portal, Result, Update,
    assessment::circumstances_of,
    effects::contested,
    submit::{must_be_free, name_taken},
};
use crate::{
    catalog::{Circumstances, FieldError, Path},
    crd::{RESOURCE_LABEL, REVISION_ANNOTATION},
    health::{drift, one_line},
    store::{
        objects::{self, Object, Role},
        requests::Operation,
        resources::{Phase, Resource},
        revisions,
        steps::{Changes, Effect, Fate, ObjectChange, Step},
    },
    values::{Difference, differences},
};

/// A resource, and each of its objects with its live state.
pub(super) struct Standing {
    pub resource: Resource,
    pub objects: Vec<(Object, Option<Value>)>,
}

impl Standing {
    pub fn target(&self) -> Result<(&Object, &Value)> {
        let target = self.objects.first().and_then(|(object, live)| Some((object, live.as_ref()?)));
        target.ok_or_else(|| {
            Conflict::WrongState.saying("Its object is missing from the cluster. Make it again first.")
        })
    }
}

impl Portal {
    /// Of a resource that is live, and free for a request that builds on `revision`.
    pub(super) async fn standing(&self, resource: Resource, revision: Option<i32>) -> Result<Standing> {
        must_be_free(&mut *self.db.acquire().await?, resource.id, revision.or(Some(resource.revision)))
            .await?;
        self.standing_even_if_busy(resource).await
    }

    pub(super) async fn standing_even_if_busy(&self, resource: Resource) -> Result<Standing> {
        must_be_live(resource.phase)?;
        let (mut objects, stored) =
            (Vec::new(), objects::of(&mut *self.db.acquire().await?, resource.id).await?);
        for object in stored {
            let live = self.cluster.get(object.reference.address()).await?;
            if live.as_ref().is_some_and(|live| !object.is(live)) {
                return Err(name_taken(&object.reference));
            }
            // Until the first sync, what is in Git stands in for it.
            let unsynced =
                Some(object.manifest.clone()).filter(|_| resource.git.is_some() && object.uid.is_none());
            objects.push((object, live.or(unsynced)));
        }
        Ok(Standing { resource, objects })
    }

    /// What expressions see while a resource is changed, and so in its edit form.
    pub async fn circumstances_of_change(&self, actor: &Actor, resource: &Resource) -> Result<Circumstances> {
        actor.must_act_for(&resource.team, "resource")?;
        if !resource.managed {
            return Err(not_managed());
        }
        let standing = self.standing_even_if_busy(resource.clone()).await?;
        Ok(self.changing(actor, resource, standing.target()?.1, Operation::Update))
    }

    pub(super) fn changing(
        &self,
        actor: &Actor,
        resource: &Resource,
        live: &Value,
        operation: Operation,
    ) -> Circumstances {
        Circumstances {
            operation: operation.to_string(),
            requester: actor.as_requester(),
            previous: resource.inputs.clone(),
            ..circumstances_of(&self.catalog(), resource, live)
        }
    }

    pub(super) async fn sketch_update(
        &self,
        actor: &Actor,
        resource: Resource,
        update: &Update,
    ) -> Result<Plan> {
        let standing = self.standing(resource, update.built_on).await?;
        let inputs = match &update.inputs {
            NewInputs::Whole(inputs) => inputs.clone(),
            NewInputs::MergePatch(patch) => patched(standing.resource.inputs.clone(), patch),
            NewInputs::OfRevision(number) => {
                let found =
                    revisions::get(&mut *self.db.acquire().await?, standing.resource.id, *number).await?;
                found
                    .ok_or_else(|| FieldError::on("to", format!("This resource has no revision {number}.")))?
                    .inputs
            }
        };
        self.sketch_revision(actor, &standing, &inputs, Operation::Update, !update.overwrite).await
    }

    /// Applies again what was approved, so it needs no new approval.
    pub(super) async fn sketch_reapply(&self, resource: Resource) -> Result<Plan> {
        let Standing { resource, objects } = self.standing(resource, None).await?;
        let steps = objects.into_iter().map(|(object, live)| Step {
            effect: effect(object.manifest, live.as_ref(), &Value::Null, false),
            object: object.reference,
            role: object.role,
        });
        let generated = self
            .catalog()
            .blueprint(&resource.offering)
            .map(|blueprint| super::render::generating(blueprint, &resource.namespace, &resource.name));
        let steps: Vec<_> = steps.chain(generated.unwrap_or_default()).collect();
        Ok(Plan {
            manifests: steps.iter().filter_map(Step::manifest).cloned().collect(),
            monthly_cost: resource.monthly_cost,
            inputs: resource.inputs.clone(),
            steps,
            ..Plan::on(&resource, Operation::Reapply)
        })
    }

    /// Makes the live values the inputs of a new revision.
    pub(super) async fn sketch_accept_drift(&self, actor: &Actor, resource: Resource) -> Result<Plan> {
        let standing = self.standing(resource, None).await?;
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
        let plan = self.sketch_revision(actor, &standing, &inputs, Operation::AcceptDrift, false).await?;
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

    pub(super) async fn sketch_adopt(
        &self,
        actor: &Actor,
        resource: Resource,
        given: &Value,
    ) -> Result<Plan> {
        let standing = self.standing(resource, None).await?;
        if standing.resource.managed {
            return Err(Conflict::WrongState.saying("This resource is managed here already."));
        }
        let blueprint = self.requestable(&self.offering(actor, &standing.resource.offering)?)?;
        let (_, live) = standing.target().map_err(|_| Conflict::WrongState.saying("Its object has gone."))?;
        let (inputs, _) =
            blueprint.extract(live, &circumstances_of(&self.catalog(), &standing.resource, live));
        let mut plan = self
            .sketch_revision(
                actor,
                &standing,
                &super::storable(patched(inputs, given)),
                Operation::Adopt,
                false,
            )
            .await?;
        plan.terms.changes = None;
        plan.terms.lifetime_seconds = blueprint.lifetime.usual.map(|lifetime| lifetime.as_secs());
        Ok(plan)
    }

    /// The next revision, through the same rules, approvals and quota as a new resource. One that `yields`
    /// leaves alone what others manage.
    pub(super) async fn sketch_revision(
        &self,
        actor: &Actor,
        standing: &Standing,
        inputs: &Value,
        operation: Operation,
        yields: bool,
    ) -> Result<Plan> {
        let Standing { resource, objects } = standing;
        let blueprint = self.usable(&self.offering(actor, &resource.offering)?)?;
        let seen_as = if operation == Operation::Adopt { operation } else { Operation::Update };
        let circumstances = self.changing(actor, resource, standing.target()?.1, seen_as);
        let plan = Plan { revision: resource.revision + 1, ..Plan::on(resource, operation) };
        let declared = self.tailored(&blueprint.inputs, &circumstances, inputs).await?;
        let mut plan =
            plan.rendered(&self.catalog(), &blueprint, &declared, inputs, circumstances, Vec::new())?;
        let known: Vec<_> = objects.iter().map(|(object, _)| object).collect();
        let changes = Changes {
            inputs: differences(&resource.inputs, &plan.inputs),
            objects: object_changes(&known, &plan.steps),
            monthly_cost_before: resource.monthly_cost,
        };
        for step in &mut plan.steps {
            let found = objects.iter().find(|(known, _)| known.reference.is_same(&step.object));
            let (Some((known, Some(live))), Some(manifest)) = (found, step.manifest()) else { continue };
            let held = drift::held_by_others(&known.manifest, manifest, live);
            if yields && resource.git.is_none() && !held.is_empty() {
                return Err(Conflict::ContestedField.saying(contested(&step.object, held)));
            }
            step.effect = effect(manifest.clone(), Some(live), &known.manifest, yields);
        }
        if plan.steps.first().is_none_or(|target| !matches!(target.effect, Effect::Apply { .. })) {
            return Err(Conflict::OfferingNotReady
                .saying("The offering now makes another kind of object than this resource has."));
        }
        let dropped = dropped(&known, &plan.steps).map(|object| Step {
            object: object.reference.clone(),
            role: object.role,
            effect: Effect::Delete,
        });
        plan.steps.extend(dropped.collect::<Vec<_>>());
        // Dropping a companion must be no way round what guards a deletion.
        if changes.objects.iter().any(|change| change.fate == Fate::Removed) {
            if resource.protected {
                return Err(Conflict::Protected
                    .saying("This would delete a part of a protected resource. Lift its protection first."));
            }
            plan = plan.needing(self.approvals_to_delete(actor, resource).await?);
        }
        plan.terms.changes = Some(changes);
        Ok(plan)
    }
}

fn patched(mut inputs: Value, patch: &Value) -> Value {
    if !patch.is_null() {
        json_patch::merge(&mut inputs, patch);
    }
    inputs
}

fn dropped<'a>(known: &'a [&Object], steps: &[Step]) -> impl Iterator<Item = &'a Object> {
    known.iter().copied().filter(|object| steps.iter().all(|step| !step.object.is_same(&object.reference)))
}

/// How the steps' manifests differ from those that were approved last.
pub(super) fn object_changes(known: &[&Object], steps: &[Step]) -> Vec<ObjectChange> {
    let is_stamp = |difference: &Difference| {
        [REVISION_ANNOTATION, RESOURCE_LABEL].iter().any(|stamp| difference.path.contains(stamp))
    };
    let delivered = steps.iter().filter(|step| step.manifest().is_some()).filter_map(|step| {
        let Some(before) = known.iter().find(|object| object.reference.is_same(&step.object)) else {
            return Some((&step.object, Fate::Added, Vec::new()));
        };
        let mut fields = differences(&before.manifest, step.manifest()?);
        fields.retain(|difference| !is_stamp(difference));
        (!fields.is_empty()).then_some((&step.object, Fate::Changed, fields))
    });
    let removed = dropped(known, steps).map(|object| (&object.reference, Fate::Removed, Vec::new()));
    delivered
        .chain(removed)
        .map(|(object, fate, fields)| ObjectChange { object: object.to_string(), fate, fields })
        .collect()
}

/// `before` is what was approved last. What it has and `manifest` lacks is about to go.
fn effect(manifest: Value, live: Option<&Value>, before: &Value, yields: bool) -> Effect {
    let Some(live) = live else { return Effect::Create { manifest } };
    let stays = |difference: &drift::Drift| {
        difference.live.is_null()
            && difference.path.parse::<Path>().ok().is_none_or(|path| path.get(before).is_none())
    };
    let beyond = drift::between(&json!({"apiVersion": live["apiVersion"], "spec": live["spec"]}), &manifest)
        .into_iter()
        .filter(stays);
    let untouched =
        beyond.map(|difference| one_line(&format!("{}: {}", difference.path, difference.approved))).collect();
    Effect::Apply { manifest, untouched, yields }
}

pub(super) fn must_be_live(phase: Phase) -> Result<()> {
    let why_not = match phase {
        Phase::Live => return Ok(()),
        Phase::Requested => "This resource has not been delivered yet.",
        Phase::Deleting => "This resource is being deleted.",
        Phase::Deleted => "This resource has been deleted.",
    };
    Err(Conflict::WrongState.saying(why_not))
}

pub(super) fn not_managed() -> Error {
    Conflict::NotManaged
        .saying("This object was made elsewhere, and the portal leaves it alone. Adopt it first.")
}
