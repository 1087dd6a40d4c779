//! Counts what teams and stages use of their quotas. `model::quota` has the rules.

use sqlx::PgConnection;

use crate::{
    catalog::TeamListing,
    crd::Stage,
    model::{Actor, Placement, Plan, QuotaUsage, Result},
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
    /// Fills in what the team and the stage would use after the plan.
    pub(super) async fn count_quota(&self, db: &mut PgConnection, plan: &mut Plan) -> Result<()> {
        let usage = self.usage_against_quotas(db, &plan.placement).await?;
        [plan.quota, plan.stage_quota] = usage.map(|usage| {
            Some(plan.growths().fold(usage?, |usage, (offering, growth)| usage.with(offering, growth)))
        });
        Ok(())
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

    /// What the place uses of its stage's own quota. `None` if there is no such quota.
    pub(in crate::portal) async fn stage_quota(
        &self,
        db: &mut PgConnection,
        place: &Placement,
    ) -> Result<Option<QuotaUsage>> {
        let catalog = self.catalog();
        let Some(Stage { name, quota: Some(quota), .. }) = place.stage(&catalog) else { return Ok(None) };
        let usage = QuotaUsage::of(&place.team, Some(quota), &tallies::usage_in(db, place).await?);
        Ok(Some(QuotaUsage { stage: Some(name.clone()), ..usage }))
    }

    /// Each of the actor's teams, with what it uses of its quota.
    pub async fn quota_usage(&self, actor: &Actor) -> Result<Vec<(TeamListing, QuotaUsage)>> {
        let usage = tallies::usage(&mut *self.db.acquire().await?, actor.visible_teams().as_deref()).await?;
        let with_usage = |team: TeamListing| {
            let quota = QuotaUsage::of(&team.name, team.team.spec.quota.as_ref(), &usage);
            (team, quota)
        };
        Ok(self.teams_with_problems(actor).into_iter().map(with_usage).collect())
    }
}
