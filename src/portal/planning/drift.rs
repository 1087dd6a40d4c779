//! Plans the two ways to resolve drift: reverting it, and accepting it.

use std::sync::Arc;

use super::update::Change;
use crate::{
    catalog::FieldError,
    health::drift,
    model::{
        Actor, Conflict, Error, Operation, Plan, Resource, ResourceState, Result, Role, Step,
        changes::set_input_from_live, render,
    },
    portal::Portal,
    values::Path,
};

impl Portal {
    /// Applies the approved manifests again. This also recreates a missing object.
    pub(super) async fn plan_reapply(
        &self,
        actor: &Actor,
        resource: &Resource,
        state: &ResourceState,
    ) -> Result<Plan> {
        state.must_be_free_for(None, Some(resource.revision))?;
        let cluster = self.clusters.get(&resource.cluster)?;
        let live = self.read_live(&cluster, resource).await?;
        let catalog = cluster.catalog();
        let context = render::change_context(
            &catalog,
            resource,
            live.target_or_null(),
            Operation::Reapply,
            actor.as_requester(),
        );
        Ok(Plan::reapplication(&live, catalog.blueprint(&resource.offering).map(Arc::as_ref), context))
    }
}

impl Change {
    /// Makes the live values the inputs of a new revision.
    pub async fn plan_accept_drift(&self) -> Result<Plan> {
        let mut inputs = self.live.resource.inputs.clone();
        let mut accepted = Vec::new();
        for (object, live) in &self.live.objects {
            let Some(live) = live else {
                return Err(Conflict::WrongState
                    .because(format!("{} is missing. Make it again first.", object.reference)));
            };
            for drift in drift::between(&object.manifest, live) {
                if live["kind"] == "Secret" {
                    return Err(Conflict::WrongState.because(
                        "A change to a Secret cannot be kept, since the portal stores no secrets.",
                    ));
                }
                if object.role == Role::Target {
                    set_input_from_live(&mut inputs, &self.blueprint, &drift);
                }
                accepted.push((&object.reference, live, drift.path));
            }
        }
        if accepted.is_empty() {
            return Err(Conflict::WrongState.because("Nothing differs from what was approved."));
        }
        let plan = self.plan_revision(Operation::AcceptDrift, &inputs, false).await?;

        // A value that no input controls would be reverted, which is the opposite of what was asked.
        let mut errors = Vec::new();
        for (reference, live, path) in accepted {
            let manifest = plan.steps.iter().find(|step| step.object == *reference).and_then(Step::manifest);
            let is_reverted =
                |manifest| drift::between(manifest, live).iter().any(|drift| drift.path == path);
            if !path.contains("automat.internal/") && manifest.is_some_and(is_reverted) {
                let message = format!(
                    "The offering decides {path} of {reference}, so that change cannot be kept. Put it back instead."
                );
                errors.push(FieldError::at(&Path::default(), message));
            }
        }
        Error::if_any(errors)?;
        Ok(plan)
    }
}
