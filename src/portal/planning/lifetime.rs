//! Plans an extension, or a change of protection. Neither has steps in the cluster.

use crate::{
    catalog::ExprContext,
    model::{Operation, Plan, Resource, ResourceState, Result, lifetime},
    portal::Portal,
    store,
};

impl Portal {
    pub(super) async fn plan_extension(
        &self,
        resource: &Resource,
        state: &ResourceState,
        by: Option<&str>,
    ) -> Result<Plan> {
        let db = &mut *self.db.acquire().await?;
        let offering = self.last_seen_offering(db, &resource.offering).await?;
        let spec = offering.as_ref().map(|offering| &offering.spec);
        let mut plan = Plan::on(resource, Operation::Extend, ExprContext::default());
        plan.terms.expires_at =
            Some(lifetime::extended(spec, state.end_of_lifetime()?, by, store::now(db).await?)?);
        Ok(plan)
    }
}

pub(super) fn plan_protection(resource: &Resource, protected: bool) -> Plan {
    let operation = if protected { Operation::Protect } else { Operation::Unprotect };
    Plan::on(resource, operation, ExprContext::default())
}
