//! Loads the facts for `model::admission`, and runs it.

use sqlx::PgConnection;

use crate::{
    catalog::Listing,
    model::{
        Actor, Placement, Plan, QuotaUsage, ResourceState, Result,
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
        self.check_own_picks(db, actor, plan).await?;
        if quota == Quota::Count && plan.revises.is_some() {
            let usage = self.usage_against_quotas(db, &plan.placement).await?;
            [plan.quota, plan.stage_quota] = usage.map(|usage| {
                Some(plan.growths().fold(usage?, |usage, (offering, growth)| usage.with(offering, growth)))
            });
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
        let (place, catalog) = (&plan.placement, self.catalog());
        let of_team = catalog.teams.get(&place.team).is_some_and(|listing| listing.team.spec.quota.is_some());
        if !of_team && place.stage(&catalog).is_none_or(|stage| stage.quota.is_none()) {
            return Ok(());
        }
        tallies::lock_usage(tx, &place.team).await?;
        let usage = self.usage_against_quotas(tx, place).await?;
        usage.iter().flatten().try_for_each(|usage| plan.must_fit(usage))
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

    /// The team's usage and the stage's. Each is `None` without a quota, and is then not counted.
    async fn usage_against_quotas(
        &self,
        db: &mut PgConnection,
        place: &Placement,
    ) -> Result<[Option<QuotaUsage>; 2]> {
        let (team, catalog) = (&place.team, self.catalog());
        let mut of_team = None;
        if let Some(quota) = catalog.teams.get(team).and_then(|listing| listing.team.spec.quota.as_ref()) {
            let usage = tallies::usage(db, Some(std::slice::from_ref(team))).await?;
            of_team = Some(QuotaUsage::of(team, Some(quota), &usage));
        }
        let with_currency = |usage| QuotaUsage { currency: self.settings.currency.clone(), ..usage };
        Ok([of_team, self.stage_quota(db, place).await?].map(|usage| usage.map(with_currency)))
    }
}
