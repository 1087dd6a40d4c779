//! The requests and resources that someone should look at: a few of each kind, and how many there are in all.

use sqlx::PgConnection;

use crate::{
    model::{Actor, Request, Resource, Result, State},
    store::{Window, overview, requests, resources},
};

/// The length of each list. Pages link to the rest.
pub const MAX_LISTED: u16 = 3;

/// The first items of a list.
pub struct Sample<T> {
    pub items: Vec<T>,
    pub total: i64,
}

pub struct Attention {
    pub awaiting: Sample<Request>,
    pub failed: Sample<Request>,
    /// The queued requests whose attempts at delivery keep failing.
    pub delayed: Sample<Request>,
    pub unhealthy: Sample<Resource>,
    pub drifted: Sample<Resource>,
    pub expiring: Sample<Resource>,
}

impl Attention {
    /// For the teams that the actor can see.
    pub(super) async fn of(db: &mut PgConnection, actor: &Actor) -> Result<Self> {
        let counts = overview::attention_counts(db, actor.visible_teams().as_deref()).await?;
        Ok(Self {
            awaiting: sample_requests(db, actor, Some(State::AwaitingApproval), None, counts.awaiting)
                .await?,
            failed: sample_requests(db, actor, None, Some(requests::Attention::Failed), counts.failed)
                .await?,
            delayed: sample_requests(db, actor, None, Some(requests::Attention::Delayed), counts.delayed)
                .await?,
            unhealthy: sample_resources(db, actor, resources::Attention::Unhealthy, counts.unhealthy).await?,
            drifted: sample_resources(db, actor, resources::Attention::Drifted, counts.drifted).await?,
            expiring: sample_resources(db, actor, resources::Attention::Expiring, counts.expiring).await?,
        })
    }
}

async fn sample_requests(
    db: &mut PgConnection,
    actor: &Actor,
    state: Option<State>,
    attention: Option<requests::Attention>,
    total: i64,
) -> Result<Sample<Request>> {
    let filter = requests::Filter { state, attention, ..Default::default() };
    let items = if total == 0 {
        Vec::new()
    } else {
        requests::list(db, actor, None, &filter, Window::first(MAX_LISTED)).await?.items
    };
    Ok(Sample { items, total })
}

async fn sample_resources(
    db: &mut PgConnection,
    actor: &Actor,
    attention: resources::Attention,
    total: i64,
) -> Result<Sample<Resource>> {
    let filter = resources::Filter { attention: Some(attention), ..Default::default() };
    let items = if total == 0 {
        Vec::new()
    } else {
        resources::list(db, actor, &filter, Window::first(MAX_LISTED)).await?.items
    };
    Ok(Sample { items, total })
}
