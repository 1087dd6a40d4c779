//! Plans the two ways to resolve drift: reverting it, and accepting it.

use serde_json::Value;

use super::update::Change;
use crate::{
    catalog::{FieldError, secrets},
    model::{
        Actor, Conflict, Error, Operation, Plan, Resource, ResourceState, Result, Role, live::LiveObject,
        render,
    },
    portal::Portal,
    values::{Path, storable},
};

impl Portal {
    /// Applies the approved manifests again. This also recreates a missing object, perhaps with other inputs.
    pub(super) async fn plan_reapply(
        &self,
        actor: &Actor,
        resource: &Resource,
        state: &ResourceState,
        patch: &Value,
    ) -> Result<Plan> {
        if resource.is_stack {
            return Err(Conflict::WrongState
                .because("A stack has no objects of its own. Reapply the component that needs it."));
        }
        let mut patched = resource.inputs.clone();
        if !patch.is_null() {
            json_patch::merge(&mut patched, patch);
        }
        if patched != resource.inputs {
            let change = self.load_change(actor, resource, state, None).await?;
            if change.live.target().is_ok() {
                return Err(Conflict::WrongState.because(
                    "Only a missing object can be recreated with other inputs. Change this resource instead.",
                ));
            }
            return change.plan_revision(Operation::Reapply, &change.patched(patch)?, false).await;
        }
        state.must_be_free_for(None, Some(resource.revision))?;
        resource.phase.must_be_live()?;
        let cluster = self.clusters.get(&resource.cluster)?;
        let live = self.read_live(&cluster, resource).await?;
        if live.target().is_err() {
            // The Secret has gone with the object that owned it.
            Error::if_any(secrets::placeholders_in(&resource.inputs).map(secrets::needed_again).collect())?;
        } else if secrets::placeholders_in(&resource.inputs).next().is_some() {
            let secret = secrets::secret_name(&resource.offering, &resource.name);
            if cluster.client.secret(&resource.namespace, &secret).await?.is_none() {
                return Err(Conflict::WrongState.because(format!(
                    "The Secret {secret} is missing, and Automat keeps no copy of it. Change the resource, and give its secret inputs again."
                )));
            }
        }
        let catalog = cluster.catalog();
        let context = render::change_context(
            &catalog,
            resource,
            live.target_or_null(),
            Operation::Reapply,
            actor.as_requester(),
        );
        Ok(Plan::reapplication(&live, &catalog, context))
    }
}

impl Change {
    /// Makes the live values the inputs of a new revision.
    pub async fn plan_accept_drift(&self) -> Result<Plan> {
        let mut inputs = self.live.resource.inputs.clone();
        let mut drifted = Vec::new();
        for (object, _) in &self.live.objects {
            let reference = &object.reference;
            let Some((_, found)) = self.live.find(&self.catalog, reference) else {
                return Err(
                    Conflict::WrongState.because(format!("{reference} is missing. Recreate it first."))
                );
            };
            let drift = found.drift();
            if !drift.is_empty() && found.live["kind"] == "Secret" {
                return Err(Conflict::WrongState.because(
                    "A change to a Secret cannot be accepted, since the portal stores no secrets.",
                ));
            }
            if object.role == Role::Target {
                inputs = found.drifted_inputs(&inputs);
            }
            drifted.extend(drift.into_iter().map(|drift| (reference, found, drift.path)));
        }
        if drifted.is_empty() {
            return Err(Conflict::WrongState.because("Nothing differs from what was approved."));
        }
        let plan = self.plan_revision(Operation::AcceptDrift, &storable(inputs), false).await?;

        // A value that no input controls would be reverted, which is the opposite of what was asked.
        let mut errors = Vec::new();
        for (reference, found, path) in drifted {
            let step = plan.steps.iter().find(|step| step.object.is_same(reference));
            let is_reverted =
                |approved| LiveObject { approved, ..found }.drift().iter().any(|drift| drift.path == path);
            if !path.contains("automat.internal/")
                && step.and_then(|step| step.manifest()).is_some_and(is_reverted)
            {
                let message = format!(
                    "No input can be read from {path} of {reference}, so that change cannot be accepted. Revert it, or change the inputs yourself and ask to overwrite the rest."
                );
                errors.push(FieldError::at(&Path::default(), message));
            }
        }
        Error::if_any(errors)?;
        Ok(plan)
    }
}
