//! Planning the end of a resource.

use super::{
    Actor, Plan, Portal, Result,
    submit::{must_be_free, tidy_note},
};
use super::{create::offering_fault, observation::circumstances_of};
use crate::store::{
    ResourceId, objects,
    requests::{Effect, Operation, Step},
    resources::Resource,
};
use crate::{
    catalog::{Circumstances, Listing, Requirement},
    crd::ApprovedOperation,
};

impl Portal {
    /// It needs neither the offering nor the team to exist any more. With `orphan` it has no steps, so
    /// the portal forgets the resource and the objects stay.
    pub(super) async fn plan_delete(
        &self,
        actor: &Actor,
        id: ResourceId,
        orphan: bool,
        reason: Option<&str>,
    ) -> Result<Plan> {
        let resource = self.resource(actor, id).await?;
        actor.must_act_for(&resource.team, "resource")?;
        let reason = tidy_note("reason", reason)?;
        let approvals = self.approvals_to_delete(actor, &resource)?;
        let mut db = self.db.acquire().await?;
        must_be_free(&mut db, id, Some(resource.revision)).await?;
        let doomed = objects::of(&mut db, id).await?.into_iter().rev().filter(|_| !orphan);
        Ok(Plan {
            manifests: Vec::new(),
            needs_approval: !approvals.is_empty(),
            approvals,
            quota: None,
            monthly_cost: None,
            steps: doomed
                .map(|object| Step { object: object.reference, role: object.role, effect: Effect::Delete })
                .collect(),
            subject: (&resource).into(),
            operation: Operation::Delete,
            revision: resource.revision,
            inputs: resource.inputs,
            reason,
        })
    }

    fn approvals_to_delete(&self, actor: &Actor, resource: &Resource) -> Result<Vec<Requirement>> {
        let catalog = self.catalog();
        let is_guarded = |listing: &&Listing| {
            listing
                .offering
                .spec
                .approvals
                .iter()
                .any(|approval| approval.operations.contains(&ApprovedOperation::Delete))
        };
        let Some(listing) = catalog.offerings.get(&resource.offering).filter(is_guarded) else {
            return Ok(Vec::new());
        };
        // An offering that is broken must not let a deletion past its approvals.
        let blueprint = listing.blueprint.clone().map_or_else(|| self.usable(listing), Ok)?;
        let circumstances = Circumstances {
            operation: Operation::Delete.to_string(),
            requester: actor.as_requester(),
            previous: resource.inputs.clone(),
            ..circumstances_of(&catalog, resource, &Default::default())
        };
        blueprint
            .policy
            .requirements(ApprovedOperation::Delete, &circumstances.scope(&resource.inputs))
            .map_err(offering_fault)
    }
}
