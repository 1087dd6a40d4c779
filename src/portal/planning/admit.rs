//! Loads the facts for `model::admission`, and runs it.

use sqlx::PgConnection;

use crate::{
    catalog::TeamListing,
    model::{
        Actor, Plan, QuotaUsage, ResourceState, Result,
        admission::{self, Facts},
    },
    portal::Portal,
    store::tallies,
};

/// Whether admission counts the team's usage.
#[derive(Clone, Copy, PartialEq)]
pub enum Quota {
    Count,
    /// For a preview, and for a caller that counts it later under the team's lock.
    Skip,
}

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
        if quota == Quota::Count && plan.revises.is_some() {
            let usage = self.usage_against_quota(db, &plan.placement.team).await?;
            plan.quota = usage.map(|usage| usage.with(&plan.offering, plan.growth));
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

    /// Call it in the transaction that has opened the plan's request, so that the request is counted.
    pub(in crate::portal) async fn enforce_quota(&self, tx: &mut PgConnection, plan: &Plan) -> Result<()> {
        let team = &plan.placement.team;
        if self.team_with_quota(team).is_none() {
            return Ok(());
        }
        tallies::lock_usage(tx, team).await?;
        self.usage_against_quota(tx, team)
            .await?
            .map_or(Ok(()), |usage| usage.must_fit(&plan.offering, plan.growth))
    }

    pub(super) async fn with_facts<T>(
        &self,
        db: &mut PgConnection,
        plan: &Plan,
        resource: Option<&ResourceState>,
        decide: impl FnOnce(Facts) -> Result<T>,
    ) -> Result<T> {
        let last_seen = self.last_seen_offering(db, &plan.offering).await?;
        let served = self.clusters.catalog_or_local(&plan.placement.cluster);
        decide(Facts {
            catalog: &self.catalog(),
            clusters: &self.clusters.names(),
            listing: served.offerings.get(&plan.offering),
            last_seen: last_seen.as_ref().map(|offering| &offering.spec),
            resource,
            quota: plan.quota.as_ref(),
        })
    }

    /// `None` for a team without a quota, whose usage need not be counted.
    async fn usage_against_quota(&self, db: &mut PgConnection, team: &str) -> Result<Option<QuotaUsage>> {
        let Some(listing) = self.team_with_quota(team) else { return Ok(None) };
        Ok(Some(QuotaUsage::of(&listing, &tallies::usage(db, Some(&[team.into()])).await?)))
    }

    fn team_with_quota(&self, team: &str) -> Option<TeamListing> {
        self.catalog().teams.get(team).filter(|listing| listing.team.spec.quota.is_some()).cloned()
    }
}
