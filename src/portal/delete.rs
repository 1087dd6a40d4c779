//! Planning the end of a resource.

use super::{
    Actor, Configured, Plan, Portal, Result,
    submit::{must_be_free, tidy_note},
};
use super::{create::offering_fault, observation::circumstances_of};
use crate::store::{
    self, ResourceId, objects,
    requests::{Effect, Operation, Step},
    resources::Resource,
};
use crate::{
    catalog::{Circumstances, Requirement},
    crd::{ApprovedOperation, Audience, Offering},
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
        if !resource.managed {
            return Err(super::revise::not_managed());
        }
        let reason = tidy_note("reason", reason)?;
        let mut approvals = self.approvals_to_delete(actor, &resource).await?;
        // What is forgotten keeps running and stops counting, which would be a way round the quota.
        let has_quota =
            self.catalog().teams.get(&resource.team).is_some_and(|listing| listing.team.spec.quota.is_some());
        approvals.extend(an_admins_word(actor).filter(|_| orphan && has_quota));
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

    async fn approvals_to_delete(&self, actor: &Actor, resource: &Resource) -> Result<Vec<Requirement>> {
        let catalog = self.catalog();
        let Some(blueprint) = catalog.blueprint(&resource.offering) else {
            // Removing or breaking an offering must not let a deletion past its approvals.
            let last = store::catalog::last_seen(
                &mut *self.db.acquire().await?,
                Configured::Offering.into(),
                &resource.offering,
            )
            .await?;
            let last = last.and_then(|offering| serde_json::from_value::<Offering>(offering).ok());
            let was_guarded = last.is_some_and(|offering| {
                offering
                    .spec
                    .approvals
                    .iter()
                    .any(|approval| approval.operations.contains(&ApprovedOperation::Delete))
            });
            return Ok(an_admins_word(actor).filter(|_| was_guarded).into_iter().collect());
        };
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

fn an_admins_word(actor: &Actor) -> Option<Requirement> {
    (!actor.admin).then_some(Requirement { by: Audience::Platform, count: 1, when: None })
}
