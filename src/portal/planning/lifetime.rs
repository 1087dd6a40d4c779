//! Plans a new lifetime, an extension, a renewal, or a change of protection. None has steps in the cluster.

use serde_json::Value;

use crate::{
    catalog::FieldError,
    model::{Actor, Operation, Plan, Resource, ResourceState, Result, render},
    portal::Portal,
    store,
};

impl Portal {
    pub(super) fn plan_without_steps(
        &self,
        actor: &Actor,
        resource: &Resource,
        operation: Operation,
    ) -> Plan {
        let context =
            render::change_context(&self.catalog(), resource, &Value::Null, operation, actor.as_requester());
        Plan::on(resource, operation, context)
    }

    pub(super) async fn plan_extension(
        &self,
        actor: &Actor,
        resource: &Resource,
        state: &ResourceState,
        by: Option<&str>,
    ) -> Result<Plan> {
        let mut plan = self.plan_without_steps(actor, resource, Operation::Extend);
        let now = store::now(&mut *self.db.acquire().await?).await?;
        plan.terms.expires_at =
            Some(self.limits(resource).await?.extended(state.end_of_lifetime()?, by, now)?);
        Ok(plan)
    }

    pub(super) async fn plan_renewal(
        &self,
        actor: &Actor,
        resource: &Resource,
        state: &ResourceState,
        lifetime: Option<&str>,
    ) -> Result<Plan> {
        let mut plan = self.plan_without_steps(actor, resource, Operation::Extend);
        let now = store::now(&mut *self.db.acquire().await?).await?;
        plan.terms.expires_at =
            self.limits(resource).await?.renewed(state.end_of_lifetime()?, lifetime, now)?;
        plan.terms.unchanged = plan.terms.expires_at.is_none();
        Ok(plan)
    }

    pub(super) async fn plan_lifetime(
        &self,
        actor: &Actor,
        resource: &Resource,
        wanted: Option<&str>,
    ) -> Result<Plan> {
        let mut plan = self.plan_without_steps(actor, resource, Operation::SetLifetime);
        self.limits(resource).await?.grant(&mut plan.terms, wanted)?;
        if plan.terms.lifetime_seconds.is_none() {
            return Err(
                FieldError::on("lifetime", "Say how long it lives from now on, such as 12h or 7d.").into()
            );
        }
        Ok(plan)
    }

    pub(super) fn plan_protection(&self, actor: &Actor, resource: &Resource, protected: bool) -> Plan {
        let mut plan = self.plan_without_steps(
            actor,
            resource,
            if protected { Operation::Protect } else { Operation::Unprotect },
        );
        plan.terms.unchanged = !protected && !resource.protected;
        plan
    }
}
