//! Planning the end of a resource.

use super::{
    Actor, Plan, Portal, Result,
    submit::{must_be_free, tidy_note},
};
use crate::store::{
    ResourceId, objects,
    requests::{Effect, Operation, Step},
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
        let mut db = self.db.acquire().await?;
        must_be_free(&mut db, id, Some(resource.revision)).await?;
        let doomed = objects::of(&mut db, id).await?.into_iter().rev().filter(|_| !orphan);
        Ok(Plan {
            manifests: Vec::new(),
            needs_approval: false,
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
}
