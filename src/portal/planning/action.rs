//! Plans one run of an offering's action.

use serde_json::{Value, json};

use super::{origin::Origin, update::Change};
use crate::{
    catalog::{Action, ExprContext, Note, RenderedAction},
    crd::{CREATED_FOR_LABEL, Target},
    model::{
        ActionCall, ActionRun, Actor, Conflict, CreateResource, Effect, Error, Operation, Pin, Placement,
        Plan, Reference, RequestId, Resource, ResourceState, Result, Role, Step, live::LiveObject, offering,
        render,
    },
    portal::Portal,
    values::leaves,
};

impl Portal {
    pub(super) async fn plan_action(
        &self,
        actor: &Actor,
        resource: &Resource,
        state: &ResourceState,
        name: &str,
        given: &Value,
    ) -> Result<Plan> {
        let served = self.clusters.get(&resource.cluster)?.catalog();
        let blueprint = offering::usable(offering::find(&served, actor, &resource.offering)?)?;
        let action = offering::action(&blueprint, name)?;
        let change = if action.while_deleting {
            self.load_change_even_if_busy(actor, resource).await?
        } else if action.creates_resource() {
            resource.phase.must_be_live()?;
            self.load_change_even_if_busy(actor, resource).await?
        } else {
            self.load_change(actor, resource, state, None).await?
        };
        change.live.target()?;
        let id = RequestId::generate();
        let context = render::action_context(change.context(Operation::Action), id, chrono::Utc::now());
        offering::must_be_available(action, &context, resource)?;
        let inputs = render::valid_inputs(&action.inputs, &action.policy, given, &context, Vec::new())?;
        self.check_picks(&change.cluster, &action.inputs, &context, &inputs, &Value::Null).await?;

        // The suffix makes the names of this run's objects unique.
        let suffix = hex::encode(&id.0.as_bytes()[13..]);
        let rendered =
            action.render(&blueprint, &inputs, &context, &suffix).map_err(Error::offering_fault)?;
        let mut plan = self.plan_rendered_action(actor, &change, action, &context, rendered).await?;
        plan.id = id;
        plan.terms.while_deleting = action.while_deleting;
        plan.terms.action = Some(action.name.clone());
        if plan.operation == Operation::Action {
            plan.inputs = inputs.clone();
        }
        plan.action = Some(ActionRun {
            name: action.name.clone(),
            call: ActionCall { resource: resource.id, inputs },
            context,
        });
        Ok(plan)
    }

    async fn plan_rendered_action(
        &self,
        actor: &Actor,
        change: &Change,
        action: &Action,
        context: &ExprContext,
        rendered: RenderedAction,
    ) -> Result<Plan> {
        let resource = &change.live.resource;
        let (target, live) = change.live.target()?;
        let mut plan = Plan::on(resource, Operation::Action, change.context(Operation::Action));
        let step = match rendered {
            RenderedAction::Request { name, inputs } => {
                let listing = offering::find(&change.catalog, actor, &resource.offering)?;
                let command = CreateResource { name, inputs, ..CreateResource::default() };
                return self
                    .plan_create_at(actor, &command, listing, Placement::of(resource), &Origin::default())
                    .await;
            }
            RenderedAction::Patch { of, of_status, patch, inputs } => {
                let (evidence, unless_changed) = change.pinned_notes(context, &action.unless_changed).await?;
                if let Some(inputs) = &inputs {
                    plan = change.plan_revision(Operation::Action, inputs, true).await?;
                    if self.is_noop(change, &plan).await? {
                        plan = plan.into_noop();
                    }
                }
                plan.terms.evidence = evidence;
                if inputs.is_some() && patch == json!({}) {
                    return Ok(plan);
                }
                let (object, role, patched) = match of {
                    Some((kind, name)) => change.owned_object(&kind, &name).await?,
                    None => (target.reference.clone(), Role::Target, live.clone()),
                };
                let patch = addressed_patch(&object, &patch);
                plan.terms.record(&LiveObject::unmanaged(&change.catalog, &patched).patching(&patch));
                let uid = uid_of(&patched);
                Step { object, role, effect: Effect::Patch { patch, of_status, uid, unless_changed } }
            }
            RenderedAction::Create { mut manifest, owned } => {
                manifest["metadata"]["labels"][CREATED_FOR_LABEL] = json!(resource.id);
                if owned {
                    let owner = json!({"apiVersion": live["apiVersion"], "kind": live["kind"], "name": target.reference.name, "uid": uid_of(live)});
                    manifest["metadata"]["ownerReferences"] = json!([owner]);
                }
                let object = render::reference(&change.catalog, &change.blueprint, &manifest)?;
                Step { object, role: Role::Product, effect: Effect::Create { manifest } }
            }
            RenderedAction::Delete { target, name, recreated } => {
                let (object, role, owned) = change.owned_object(&target, &name).await?;
                Step { object, role, effect: Effect::Discard { uid: uid_of(&owned), recreated } }
            }
        };
        plan.terms.unchanged = false;
        plan.manifests.extend(step.body().cloned());
        plan.steps.push(step);
        Ok(plan)
    }
}

impl Change {
    /// The texts of the named notes for approvers to read, and the hashes by which delivery detects a change.
    async fn pinned_notes(&self, context: &ExprContext, names: &[String]) -> Result<(Vec<Note>, Vec<Pin>)> {
        let excerpts = self.blueprint.page_content.excerpts(&context.scope(&json!({})));
        let mut pinned = Vec::new();
        for name in names {
            let absent =
                || Conflict::ActionUnavailable.because(format!("There is no {name} to read just now."));
            let excerpt =
                excerpts.iter().find(|excerpt| excerpt.name.as_ref() == Some(name)).ok_or_else(absent)?;
            let (object, _, live) = self.owned_object(&excerpt.target, &excerpt.object).await?;
            pinned.push((excerpt.read(&live).ok_or_else(absent)?, Pin::new(object, &excerpt.path, &live)));
        }
        Ok(pinned.into_iter().unzip())
    }

    /// Reads one of the resource's objects, or an object that one of them owns. A matching name proves nothing.
    async fn owned_object(&self, target: &Target, name: &str) -> Result<(Reference, Role, Value)> {
        let unavailable =
            |why: &str| Conflict::ActionUnavailable.because(format!("{} {name} {why}.", target.kind));
        let Some((kind, is_namespaced)) = self.cluster.cached_kind(target).await? else {
            return Err(unavailable("is of a kind that is not installed"));
        };
        let namespace = if is_namespaced { self.live.resource.namespace.as_str() } else { "" };
        let Some(found) = self.cluster.client.get(kind.in_namespace(namespace, name)).await? else {
            return Err(unavailable("does not exist yet"));
        };
        let role_of = |uid: &Value| {
            let has_uid =
                |live: &Option<Value>| live.as_ref().is_some_and(|live| live["metadata"]["uid"] == *uid);
            self.live.objects.iter().find(|(_, live)| has_uid(live)).map(|(object, _)| object.role)
        };
        let mut owners = found["metadata"]["ownerReferences"].as_array().into_iter().flatten();
        let role = match role_of(&found["metadata"]["uid"]) {
            Some(role) => role,
            None if owners.any(|owner| role_of(&owner["uid"]).is_some()) => Role::Child,
            None => return Err(unavailable("does not belong to this resource, so it is left alone")),
        };
        Ok((Reference::to(&kind, &found), role, found))
    }
}

/// Adds the object's kind and name to a merge patch, so that a reviewer sees what it is for.
fn addressed_patch(object: &Reference, patch: &Value) -> Value {
    let Target { api_version, kind } = &object.kind.target;
    let mut addressed = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": object.name}});
    // Merging would drop the nulls that remove fields.
    for (path, value) in leaves(patch) {
        path.set(&mut addressed, value.clone());
    }
    addressed
}

fn uid_of(live: &Value) -> String {
    live["metadata"]["uid"].as_str().unwrap_or_default().into()
}
