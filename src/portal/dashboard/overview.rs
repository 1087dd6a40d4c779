//! The platform team's view of all teams and clusters.

use chrono::NaiveDate;

use super::attention::Attention;
use crate::{
    health::Health,
    model::{Actor, Result, Usage},
    portal::{ClusterReport, Portal},
    store::{
        observer::{self, Staleness},
        overview::{self, Timing, Wait},
        tallies,
        tokens::{self, Token},
    },
};

pub struct Overview {
    pub attention: Attention,
    pub staleness: Vec<Staleness>,
    pub by_health: Vec<(Health, i64)>,
}

pub struct Activity {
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
        Ok(Overview {
            attention: Attention::of(db, actor).await?,
            staleness: observer::staleness(db).await?,
            by_health: tallies::by_health(db).await?,
        })
    }

    pub async fn activity(&self, actor: &Actor) -> Result<Activity> {
        actor.must_see_everything()?;
        let db = &mut *self.db.acquire().await?;
        Ok(Activity {
            per_day: tallies::requests_per_day(db).await?,
            to_approval: overview::timings(db, Wait::Approval).await?,
            to_ready: overview::timings(db, Wait::Readiness).await?,
        })
    }

    /// What each team has of each offering.
    pub async fn usage(&self, actor: &Actor) -> Result<Vec<Usage>> {
        actor.must_see_everything()?;
        Ok(tallies::usage(&mut *self.db.acquire().await?, None).await?)
    }

    /// The number of outdated resources of each offering that has any.
    pub async fn outdated_counts(&self, actor: &Actor) -> Result<Vec<(String, i64)>> {
        actor.must_see_everything()?;
        Ok(tallies::outdated_by_offering(&mut *self.db.acquire().await?).await?)
    }

    /// The team tokens whose creators may have left.
    pub async fn flagged_tokens(&self, actor: &Actor) -> Result<Vec<Token>> {
        actor.must_see_everything()?;
        let mut flagged =
            self.with_warnings(tokens::active_of_teams(&mut *self.db.acquire().await?, None).await?);
        flagged.retain(|token| token.warning.is_some());
        Ok(flagged)
    }
}
