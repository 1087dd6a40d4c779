//! Plans the deletion of a resource. This works without the offering, the team and the cluster.

use serde_json::Value;
use sqlx::PgConnection;

use crate::{
    model::{Actor, Operation, Plan, Resource, Result, render, stack::ComponentChange},
    portal::Portal,
    store::objects,
};

impl Portal {
    /// With `orphan` the plan has no steps, so the objects stay in the cluster.
    pub(super) async fn plan_delete(
        &self,
        db: &mut PgConnection,
        actor: &Actor,
        resource: &Resource,
        orphan: bool,
    ) -> Result<Plan> {
        let objects = if orphan { Vec::new() } else { objects::of(db, resource.id).await? };
        let context = render::change_context(
            &self.catalog(),
            resource,
            &Value::Null,
            Operation::Delete,
            actor.as_requester(),
        );
        let served = self.clusters.catalog_or_local(&resource.cluster);
        let patch = resource.blueprint(&served).and_then(|blueprint| blueprint.patch_before_delete.as_ref());
        Ok(Plan::deletion(resource, objects, context).prepared_by(patch, resource))
    }

    /// The plan by which a stack deletes, orphans or replaces one of its components.
    pub(in crate::portal) async fn plan_component_removal(
        &self,
        db: &mut PgConnection,
        actor: &Actor,
        resource: &Resource,
        change: ComponentChange,
    ) -> Result<Plan> {
        let plan = self.plan_delete(db, actor, resource, change == ComponentChange::Orphan).await?;
        let plan = Plan { is_by_stack: true, is_rerun: change == ComponentChange::Replace, ..plan };
        plan.routed(&self.catalog(), resource.git.as_deref())
    }
}
