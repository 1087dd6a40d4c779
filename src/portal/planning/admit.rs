//! Loads the facts for `model::admission`, and runs it.

use sqlx::PgConnection;

use super::quota::Quota;
use crate::{
    catalog::Listing,
    model::{
        Actor, Plan, ResourceState, Result,
        admission::{self, Facts},
    },
    portal::Portal,
};

impl Portal {
    /// Admits the plan, and fills in its approvals, cautions and quota.
    pub(in crate::portal) async fn admit(
        &self,
        db: &mut PgConnection,
        actor: &Actor,
        plan: &mut Plan,
        resource: Option<&ResourceState>,
        quota: Quota,
    ) -> Result<()> {
        self.check_own_picks(db, actor, plan).await?;
        if quota == Quota::Count && plan.revises.is_some() {
            self.count_quota(db, plan).await?;
        }
        let admitted =
            self.with_facts(db, plan, resource, |facts| admission::admit(actor, plan, facts)).await?;
        admitted.apply_to(plan);
        Ok(())
    }

    /// Repeats the hard checks. Call it in the transaction that has locked `resource`.
    pub(in crate::portal) async fn recheck(
        &self,
        tx: &mut PgConnection,
        plan: &Plan,
        resource: Option<&ResourceState>,
    ) -> Result<()> {
        self.with_facts(tx, plan, resource, |facts| admission::recheck(plan, facts)).await
    }

    pub(super) async fn with_facts<T>(
        &self,
        db: &mut PgConnection,
        plan: &Plan,
        resource: Option<&ResourceState>,
        decide: impl FnOnce(Facts) -> Result<T>,
    ) -> Result<T> {
        let kind = plan.kind.as_ref().map(|(group, kind)| (group.as_str(), kind.as_str()));
        let last_seen = self.last_seen_offering(db, &plan.offering, kind).await?;
        let served = self.clusters.catalog_or_local(&plan.placement.cluster);
        // To a resource whose offering now creates another kind, that offering is as good as removed.
        let is_for_kind = |listing: &&Listing| kind.is_none_or(|kind| listing.offering.spec.target.is(kind));
        decide(Facts {
            catalog: &self.catalog(),
            clusters: &self.clusters.names(),
            listing: served.offerings.get(&plan.offering).filter(is_for_kind),
            last_seen: last_seen.as_ref().map(|offering| &offering.spec),
            resource,
        })
    }
}
