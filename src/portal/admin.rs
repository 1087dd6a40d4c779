//! The platform team's view, and its switch for incidents.

use chrono::NaiveDate;
use serde_json::json;

use super::{Actor, Allowance, Error, Portal, Result, submit::tidy_note};
use crate::{
    catalog::TeamListing,
    health::Health,
    store::{
        Window,
        audit::{Action, Subject},
        news::{self, News},
        observer::{self, Staleness},
        overview::{self, Timing, Wait},
        pauses::{self, Pause},
        requests::{self, Request, State},
        resources::{self, Resource},
        tallies::{self, Usage},
    },
};

/// How many of each kind of trouble are named. Each list links to the rest.
const NAMED: u16 = 8;

pub struct Overview {
    pub awaiting_count: i64,
    pub awaiting: Vec<Request>,
    pub failed: Vec<Request>,
    pub in_trouble: Vec<Resource>,
    /// Each offering with how many of its resources are behind it.
    pub behind: Vec<(String, i64)>,
    pub staleness: Vec<Staleness>,
    pub by_health: Vec<(Health, i64)>,
    pub usage: Vec<Usage>,
    pub allowances: Vec<(TeamListing, Allowance)>,
    pub per_day: Vec<(NaiveDate, i64)>,
    pub to_approval: Vec<Timing>,
    pub to_ready: Vec<Timing>,
}

#[derive(serde::Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PauseOrder {
    /// Left out: all offerings.
    pub offering: Option<String>,
    pub reason: Option<String>,
}

impl Portal {
    pub async fn overview(&self, actor: &Actor) -> Result<Overview> {
        actor.must_see_everything()?;
        let db = &mut *self.db.acquire().await?;
        let usage = tallies::usage(db, None).await?;
        let waiting = requests::Filter { state: Some(State::AwaitingApproval), ..Default::default() };
        Ok(Overview {
            awaiting_count: overview::awaiting_approval(db).await?,
            awaiting: requests::list(db, None, &waiting, Window::first(NAMED)).await?.items,
            failed: requests::unresolved_failures(db, NAMED.into()).await?,
            in_trouble: resources::in_trouble(db, NAMED.into()).await?,
            behind: tallies::behind_by_offering(db).await?,
            staleness: observer::staleness(db).await?,
            by_health: tallies::by_health(db).await?,
            allowances: self
                .catalog()
                .teams
                .values()
                .map(|team| (team.clone(), Allowance::of(team, &usage)))
                .collect(),
            usage,
            per_day: tallies::requests_per_day(db).await?,
            to_approval: overview::timings(db, Wait::Approval).await?,
            to_ready: overview::timings(db, Wait::Readiness).await?,
        })
    }

    /// The pauses that concern the actor.
    pub async fn pauses(&self, actor: &Actor) -> Result<Vec<Pause>> {
        let mut pauses = pauses::all(&mut *self.db.acquire().await?).await?;
        pauses.retain(|pause| self.concerns(actor, pause));
        Ok(pauses)
    }

    pub(super) fn concerns(&self, actor: &Actor, pause: &Pause) -> bool {
        actor.sees_everything()
            || pause.offering.as_ref().is_none_or(|name| self.offering(actor, name).is_ok())
    }

    /// Requests are still taken, and wait in the queue. An attempt that is under way runs to its end.
    pub async fn set_paused(&self, actor: &Actor, order: &PauseOrder, paused: bool) -> Result<Vec<Pause>> {
        actor.must_administer()?;
        let (offering, reason) = (order.offering.as_deref(), tidy_note("reason", order.reason.as_deref())?);
        let mut tx = self.db.begin().await?;
        if paused {
            offering.map(|name| self.offering(actor, name)).transpose()?;
            pauses::start(&mut tx, offering, &actor.who.name, reason.as_deref()).await?;
        } else if !pauses::end(&mut tx, offering).await? {
            return Err(Error::NotFound("pause"));
        }
        let action = if paused { Action::DeliveryPaused } else { Action::DeliveryResumed };
        self.record(
            &mut tx,
            actor,
            action,
            Subject { offering, ..Subject::default() },
            json!({"reason": reason}),
        )
        .await?;
        news::announce(&mut tx, News::Everything).await?;
        tx.commit().await?;
        self.pauses(actor).await
    }
}
