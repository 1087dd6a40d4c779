//! Planning an action, and saying which a resource has.

use chrono::SecondsFormat;
use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::{
    Actor, Conflict, Error, Order, Plan, Portal, Result,
    effects::fingerprint,
    render::{checked, offering_fault, reference},
    revise::Standing,
};
use crate::{
    catalog::{Blueprint, Circumstances, Deed, Note},
    crd::{ApprovedOperation, MADE_FOR_LABEL, Target},
    health::Health,
    store::{
        RequestId, Time,
        objects::{self, Reference, Role},
        requests::Operation,
        resources::{Phase, Resource},
        steps::{Effect, Pin, Step},
    },
};

const NOT_THROUGH_GIT: &str =
    "This resource is delivered through Git, and the action would work behind the sync's back.";

#[derive(Serialize, ToSchema)]
pub struct OfferedAction {
    pub name: String,
    pub title: String,
    pub description: Option<String>,
    /// Whether the resource's state allows it just now.
    pub available: bool,
    /// Why it cannot be run on this resource in any state.
    pub unavailable_because: Option<String>,
    /// The JSON Schema of its inputs.
    #[schema(value_type = Object)]
    pub schema: Value,
}

/// An object that an action made.
#[derive(Serialize, ToSchema)]
pub struct Product {
    pub kind: String,
    pub name: String,
    pub health: Health,
    pub reason: String,
    /// Whether it goes when the resource is deleted.
    pub owned: bool,
    #[schema(value_type = String, format = DateTime)]
    pub requested_at: Time,
}

impl Portal {
    /// As the observer last saw the resource.
    pub async fn actions(&self, resource: &Resource) -> Result<Vec<OfferedAction>> {
        let Some(blueprint) = self
            .on_or_at_home(&resource.cluster)?
            .catalog()
            .blueprint(&resource.offering)
            .cloned()
            .filter(|blueprint| !blueprint.actions.is_empty())
        else {
            return Ok(Vec::new());
        };
        let target = self
            .objects(resource)
            .await?
            .into_iter()
            .next()
            .filter(|_| resource.managed && resource.phase == Phase::Live);
        let is_in_git =
            resource.git.is_some() || self.declared_git(&resource.offering, &resource.team).is_some();
        let offered = blueprint.actions.iter().map(|action| {
            let is_barred = is_in_git && action.needs_the_cluster(&blueprint);
            OfferedAction {
                name: action.name.clone(),
                title: action.title.clone(),
                description: action.description.clone(),
                available: !is_barred
                    && target.as_ref().is_some_and(|target| target.seen.actions.contains(&action.name)),
                unavailable_because: is_barred.then(|| NOT_THROUGH_GIT.into()),
                schema: action.inputs.to_json_schema(),
            }
        });
        Ok(offered.collect())
    }

    /// Newest first.
    pub async fn products(&self, resource: &Resource) -> Result<Vec<Product>> {
        let made = objects::products(&mut *self.db.acquire().await?, resource.id)
            .await?
            .into_iter()
            .filter(|object| object.uid.is_some());
        let products = made.map(|object| Product {
            owned: object.manifest["metadata"]["ownerReferences"].is_array(),
            kind: object.reference.kind.target.kind,
            name: object.reference.name,
            health: object.seen.health.unwrap_or(Health::Pending),
            reason: object.seen.reason,
            requested_at: object.claimed_at,
        });
        Ok(products.collect())
    }

    pub(super) async fn sketch_action(
        &self,
        actor: &Actor,
        resource: Resource,
        name: &str,
        given: &Value,
    ) -> Result<Plan> {
        let blueprint = self.usable(&self.offering(actor, &resource.offering)?)?;
        let action = blueprint.action(name).ok_or(Error::NotFound("action"))?;
        let standing = if action.makes_a_resource() {
            self.standing_even_if_busy(resource).await?
        } else {
            self.standing(resource, None).await?
        };
        let (resource, (target, live), id) = (&standing.resource, standing.target()?, RequestId::generate());
        let circumstances = self.changing(actor, resource, live, Operation::Update).of_action(id);
        if !action.is_available(&circumstances.scope(&json!({}))) {
            let message = format!(
                "\"{}\" is not available while the resource is as it is: {}",
                action.title, resource.reason
            );
            return Err(Conflict::ActionUnavailable.saying(message));
        }
        let inputs = checked(&action.inputs, &action.policy, given, &circumstances, Vec::new())?;
        self.must_be_pickable(&action.inputs, &circumstances, &inputs, &Value::Null).await?;
        let approvals = action
            .policy
            .requirements(ApprovedOperation::Update, &circumstances.scope(&inputs))
            .map_err(offering_fault)?;
        let suffix = hex::encode(&id.0.as_bytes()[13..]);
        let unrevised = || Plan::on(resource, Operation::Action);
        let (mut plan, step) = match action
            .render(&blueprint, &inputs, &circumstances, &suffix)
            .map_err(offering_fault)?
        {
            Deed::Patch { of, of_status, patch, inputs: revised } => {
                let mut plan = match revised {
                    Some(revised) => {
                        self.sketch_revision(actor, &standing, &revised, Operation::Action, true).await?
                    }
                    None => unrevised(),
                };
                let (object, role, uid) = match of {
                    Some((kind, name)) => self
                        .owned(&standing, &kind, &name)
                        .await
                        .map(|(object, role, live)| (object, role, uid_of(&live)))?,
                    None => (target.reference.clone(), Role::Target, uid_of(live)),
                };
                let unless_changed;
                (plan.terms.evidence, unless_changed) =
                    self.pins(&blueprint, &standing, &circumstances, &action.unless_changed).await?;
                let is_needed = patch != json!({}) || plan.steps.is_empty();
                let mut whole = json!({"apiVersion": object.kind.target.api_version, "kind": object.kind.target.kind, "metadata": {"name": object.name}});
                // Not a merge, which would drop the nulls that remove fields.
                crate::values::leaves(&patch)
                    .into_iter()
                    .for_each(|(path, value)| path.set(&mut whole, value.clone()));
                (
                    plan,
                    is_needed.then_some(Step {
                        object,
                        role,
                        effect: Effect::Patch { patch: whole, of_status, uid, unless_changed },
                    }),
                )
            }
            Deed::Create { mut manifest, owned } => {
                manifest["metadata"]["labels"][MADE_FOR_LABEL] = json!(resource.id);
                if owned {
                    manifest["metadata"]["ownerReferences"] = json!([{"apiVersion": live["apiVersion"], "kind": live["kind"], "name": resource.name, "uid": uid_of(live)}]);
                }
                (
                    unrevised(),
                    Some(Step {
                        object: reference(&self.catalog(), &blueprint, &manifest)?,
                        role: Role::Product,
                        effect: Effect::Create { manifest },
                    }),
                )
            }
            Deed::Delete(kind, name) => {
                let (object, role, live) = self.owned(&standing, &kind, &name).await?;
                (unrevised(), Some(Step { object, role, effect: Effect::Discard { uid: uid_of(&live) } }))
            }
            Deed::Request { name, inputs } => {
                let Resource { offering, team, cluster, .. } = resource.clone();
                let order =
                    Order { offering, team, name, inputs, cluster: Some(cluster), ..Order::default() };
                (self.sketch_create(actor, &order).await?, None)
            }
        };
        plan.manifests.extend(step.as_ref().and_then(Step::body).cloned());
        plan.steps.extend(step);
        plan.terms.action = Some(action.name.clone());
        if plan.operation == Operation::Action {
            plan.inputs = inputs;
        }
        Ok(Plan { id, ..plan.needing(approvals) })
    }

    /// The texts of the named notes, for approvers to read, and what delivery compares them by.
    async fn pins(
        &self,
        blueprint: &Blueprint,
        standing: &Standing,
        circumstances: &Circumstances,
        names: &[String],
    ) -> Result<(Vec<Note>, Vec<Pin>)> {
        let (excerpts, mut found) =
            (blueprint.telling.excerpts(&circumstances.scope(&json!({}))), Vec::new());
        for name in names {
            let absent =
                || Conflict::ActionUnavailable.saying(format!("There is no {name} to read just now."));
            let excerpt =
                excerpts.iter().find(|excerpt| excerpt.name.as_ref() == Some(name)).ok_or_else(absent)?;
            let (object, _, live) = self.owned(standing, &excerpt.target, &excerpt.object).await?;
            let note = excerpt.read(&live).ok_or_else(absent)?;
            found.push((
                note,
                Pin { object, path: excerpt.path.to_string(), sha256: fingerprint(excerpt.path.get(&live)) },
            ));
        }
        Ok(found.into_iter().unzip())
    }

    /// An object that is one of the resource's own, or that one of them owns. A name alone proves nothing.
    async fn owned(
        &self,
        standing: &Standing,
        target: &Target,
        name: &str,
    ) -> Result<(Reference, Role, Value)> {
        let unavailable =
            |why: &str| Conflict::ActionUnavailable.saying(format!("{} {name} {why}.", target.kind));
        let (kind, _) = self
            .shared_kind(target)
            .await?
            .ok_or_else(|| unavailable("is of a kind that is not installed"))?;
        let live = self
            .cluster
            .get(kind.named(&standing.resource.namespace, name))
            .await?
            .ok_or_else(|| unavailable("does not exist yet"))?;
        let own = |uid: &Value| {
            standing
                .objects
                .iter()
                .find(|(_, live)| live.as_ref().is_some_and(|live| live["metadata"]["uid"] == *uid))
        };
        let mut owners = live["metadata"]["ownerReferences"].as_array().into_iter().flatten();
        let role = match own(&live["metadata"]["uid"]) {
            Some((object, _)) => object.role,
            None if owners.any(|owner| own(&owner["uid"]).is_some()) => Role::Child,
            None => return Err(unavailable("does not belong to this resource, so it is left alone")),
        };
        Ok((Reference::to(&kind, &live), role, live))
    }
}

impl Circumstances {
    /// The same for an action, whose expressions also see the request.
    pub fn of_action(self, id: RequestId) -> Self {
        let request =
            json!({"id": id, "time": chrono::Utc::now().to_rfc3339_opts(SecondsFormat::Secs, true)});
        Self { operation: Operation::Action.to_string(), request: Some(request), ..self }
    }
}

fn uid_of(live: &Value) -> String {
    live["metadata"]["uid"].as_str().unwrap_or_default().into()
}
