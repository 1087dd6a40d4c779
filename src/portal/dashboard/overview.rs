//! The platform team's view of all teams and clusters.

use chrono::NaiveDate;

use crate::{
    catalog::TeamListing,
    health::Health,
    model::{Actor, QuotaUsage, Request, Resource, Result, State, Usage},
    portal::{ClusterReport, Portal},
    store::{
        Window,
        observer::{self, Staleness},
        overview::{self, Timing, Wait},
        requests, resources, tallies,
        tokens::{self, Token},
    },
};

/// The length of each list of problems on the page. Each list links to the rest.
const MAX_LISTED: u16 = 8;

pub struct Overview {
    pub awaiting_count: i64,
    pub awaiting: Vec<Request>,
    pub failed: Vec<Request>,
    /// The queued requests whose attempts at delivery keep failing.
    pub delayed: Vec<Request>,
    pub in_trouble: Vec<Resource>,
    /// The number of outdated resources of each offering.
    pub outdated: Vec<(String, i64)>,
    /// The team tokens whose creators may have left.
    pub flagged_tokens: Vec<Token>,
    pub staleness: Vec<Staleness>,
    pub by_health: Vec<(Health, i64)>,
    pub usage: Vec<Usage>,
    pub quotas: Vec<(TeamListing, QuotaUsage)>,
    pub per_day: Vec<(NaiveDate, i64)>,
    pub to_approval: Vec<Timing>,
    pub to_ready: Vec<Timing>,
}

impl Portal {
    pub fn cluster_reports(&self, actor: &Actor) -> Result<Vec<ClusterReport>> {
        actor.must_see_everything()?;
        Ok(self.clusters.reports())
    }

    pub async fn overview(&self, actor: &Actor) -> Result<Overview> {
        actor.must_see_everything()?;
        let db = &mut *self.db.acquire().await?;
        let usage = tallies::usage(db, None).await?;
        let waiting = requests::Filter { state: Some(State::AwaitingApproval), ..Default::default() };
        let mut flagged_tokens = self.with_warnings(tokens::active_of_teams(db, None).await?);
        flagged_tokens.retain(|token| token.warning.is_some());
        Ok(Overview {
            flagged_tokens,
            awaiting_count: overview::awaiting_approval(db).await?,
            awaiting: requests::list(db, actor, None, &waiting, Window::first(MAX_LISTED)).await?.items,
            failed: requests::unresolved_failures(db, MAX_LISTED.into()).await?,
            delayed: requests::delayed(db, MAX_LISTED.into()).await?,
            in_trouble: resources::in_trouble(db, MAX_LISTED.into()).await?,
            outdated: tallies::outdated_by_offering(db).await?,
            staleness: observer::staleness(db).await?,
            by_health: tallies::by_health(db).await?,
            quotas: self
                .teams_with_problems(actor)
                .iter()
                .map(|team| (team.clone(), QuotaUsage::of(&team.name, team.team.spec.quota.as_ref(), &usage)))
                .collect(),
            usage,
            per_day: tallies::requests_per_day(db).await?,
            to_approval: overview::timings(db, Wait::Approval).await?,
            to_ready: overview::timings(db, Wait::Readiness).await?,
        })
    }
}
