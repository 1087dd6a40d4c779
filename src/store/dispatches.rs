//! The queue of outgoing webhook calls and emails. A dispatch is one notification to one webhook or person.

use std::time::Duration;

use serde::Serialize;
use sqlx::PgConnection;

use super::{Page, Result, Window};
use crate::{
    crd::Event,
    model::{DispatchId, PersonId, Time, text_enum},
};

text_enum! {
    pub enum DispatchState {
        Queued,
        Sent,
        /// No further attempt will be made.
        Failed,
    }
}

#[derive(Serialize, utoipa::ToSchema)]
pub struct Dispatch {
    pub id: DispatchId,
    pub team: String,
    #[schema(value_type = String, example = "ready")]
    pub event: Event,
    /// The name of the team's webhook.
    pub webhook: Option<String>,
    /// The policy whose webhook it is for.
    pub policy: Option<String>,
    /// Whom the email is for.
    pub person: Option<String>,
    pub state: DispatchState,
    pub attempts: i32,
    /// What the last attempt gave.
    pub outcome: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
}

pub struct ClaimedDispatch {
    pub id: DispatchId,
    pub notification_id: i64,
    pub webhook: Option<String>,
    pub policy: Option<String>,
    pub person_id: Option<PersonId>,
    pub attempts: i32,
}

pub enum Receiver<'a> {
    /// Holds the webhook's name.
    TeamWebhook(&'a str),
    /// Holds the policy's name.
    PolicyWebhook(&'a str),
    Email(PersonId),
}

/// Queues a dispatch. All email counts as one receiver, because it goes through one SMTP server.
pub async fn insert(db: &mut PgConnection, notification: i64, receiver: Receiver<'_>) -> Result<DispatchId> {
    let (webhook, policy, person) = match receiver {
        Receiver::TeamWebhook(name) => (Some(name), None, None),
        Receiver::PolicyWebhook(policy) => (None, Some(policy), None),
        Receiver::Email(person) => (None, None, Some(person)),
    };
    let id = DispatchId::generate();
    sqlx::query!(
        "insert into dispatches (id, notification_id, webhook, person_id, policy, receiver)
         select $1, id, $3::text, $4, $5::text, coalesce(team || '/' || $3, 'policy ' || $5, 'email') from notifications where id = $2",
        id.0,
        notification,
        webhook,
        person as _,
        policy,
    )
    .execute(db)
    .await?;
    Ok(id)
}

/// Claims the oldest due dispatch of each receiver, skipping receivers that have one in flight.
pub async fn claim(db: &mut PgConnection) -> Result<Vec<ClaimedDispatch>> {
    sqlx::query_as!(
        ClaimedDispatch,
        r#"update dispatches set sending_until = now() + interval '45 seconds', attempts = attempts + 1
           where state = 'queued' and coalesce(sending_until < now(), true) and id in (
               select distinct on (receiver) id from dispatches d where state = 'queued' and due_at <= clock()
                 and receiver not in (select receiver from dispatches where state = 'queued' and sending_until > now())
               order by receiver, due_at, id)
           returning id, notification_id, webhook, policy, person_id as "person_id: _", attempts"#
    )
    .fetch_all(db)
    .await
}

pub async fn record_attempt(
    db: &mut PgConnection,
    id: DispatchId,
    state: DispatchState,
    outcome: &str,
    retry_in: Duration,
) -> Result<()> {
    sqlx::query!(
        "update dispatches set state = $2, outcome = $3, sending_until = null, due_at = clock() + make_interval(secs => $4) where id = $1",
        id.0,
        state as _,
        outcome,
        retry_in.as_secs_f64(),
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Newest first. With `only`, just that one.
pub async fn list(
    db: &mut PgConnection,
    only: Option<DispatchId>,
    window: Window<DispatchId>,
) -> Result<Page<Dispatch>> {
    let query = sqlx::query_as!(
        Dispatch,
        r#"select d.id, team, event as "event: _", webhook, policy, (select name from people where id = person_id) as person,
                  state as "state: _", attempts, outcome, at as created_at
           from dispatches d join notifications n on n.id = notification_id
           where ($1::uuid is null or d.id = $1) and ($2::uuid is null or d.id < $2) order by d.id desc limit $3"#,
        only as _,
        window.after as _,
        window.fetch(),
    );
    Ok(window.page(query.fetch_all(db).await?, |dispatch| dispatch.id))
}
