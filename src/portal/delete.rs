//! Planning the end of a resource.

use sqlx::PgConnection;

use super::{
    Actor, Conflict, Plan, Portal, Result, assessment::circumstances_of, render::offering_fault,
    submit::must_be_free,
};
use crate::{
    catalog::{Circumstances, Requirement},
    crd::{ApprovedOperation, Audience},
    store::{
        ResourceId, objects, references,
        requests::Operation,
        resources::{self, Resource},
        steps::{Effect, Step},
    },
};

impl Portal {
    /// It needs neither the offering nor the team to exist any more. With `orphan` it has no steps.
    pub(super) async fn sketch_delete(
        &self,
        actor: &Actor,
        resource: &Resource,
        orphan: bool,
    ) -> Result<Plan> {
        let approvals = self.approvals_to_delete(actor, resource).await?;
        // What is forgotten keeps running, which would be a way round the quota or the lifetime.
        let has_quota =
            self.catalog().teams.get(&resource.team).is_some_and(|listing| listing.team.spec.quota.is_some());
        let escapes = orphan && (has_quota || resource.expires_at.is_some());
        let mut db = self.db.acquire().await?;
        must_be_free(&mut db, resource.id, Some(resource.revision)).await?;
        let mut plan = deletion(&mut db, resource).await?;
        plan.steps.retain(|_| !orphan);
        must_be_deletable(&mut db, resource.id, &plan.steps).await?;
        Ok(plan.needing(approvals).needing(an_admins_word(actor).filter(|_| escapes)))
    }

    pub(super) async fn approvals_to_delete(
        &self,
        actor: &Actor,
        resource: &Resource,
    ) -> Result<Vec<Requirement>> {
        let catalog = self.catalog();
        let Some(blueprint) = catalog.blueprint(&resource.offering) else {
            // Removing or breaking an offering must not let a deletion past its approvals.
            let last = self.last_seen_offering(&resource.offering).await?;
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

/// The companions go first, and the target last.
pub(super) async fn deletion(db: &mut PgConnection, resource: &Resource) -> Result<Plan> {
    let doomed = objects::of(db, resource.id).await?.into_iter().rev();
    let steps =
        doomed.map(|object| Step { object: object.reference, role: object.role, effect: Effect::Delete });
    Ok(Plan {
        steps: steps.collect(),
        inputs: resource.inputs.clone(),
        ..Plan::on(resource, Operation::Delete)
    })
}

/// Without steps nothing leaves the cluster, so those that refer to it lose nothing.
pub(super) async fn must_be_deletable(tx: &mut PgConnection, id: ResourceId, steps: &[Step]) -> Result<()> {
    if resources::lock(tx, id).await?.protected {
        return Err(Conflict::Protected.saying("This resource is protected. Lift its protection first."));
    }
    let users: Vec<_> = references::to(tx, id)
        .await?
        .into_iter()
        .map(|user| format!("{}/{}", user.offering, user.name))
        .collect();
    if users.is_empty() || steps.is_empty() {
        return Ok(());
    }
    Err(Conflict::InUse.saying(format!(
        "It is in use by {}, so it stays. Change or delete what uses it first.",
        users.join(", ")
    )))
}
