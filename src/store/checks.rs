//! The runs of requests' checks. Each attempt at a check is one row.

use std::time::Duration;

use serde_json::json;
use sqlx::{PgConnection, types::Json};

use super::Result;
use crate::model::{CheckSpec, CheckState, RequestId};

pub struct Run {
    pub id: i64,
    pub request: RequestId,
    pub spec: Json<CheckSpec>,
    pub state: CheckState,
    pub message: String,
    pub uid: Option<String>,
    pub is_overdue: bool,
}

pub async fn insert(db: &mut PgConnection, request: RequestId, spec: &CheckSpec) -> Result<()> {
    sqlx::query!(
        "insert into checks (request_id, name, spec, state) values ($1, $2, $3, 'running')",
        request.0,
        spec.name,
        json!(spec)
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Starts a new run of each check that has not passed. Returns false if all have passed.
pub async fn rerun_unpassed(db: &mut PgConnection, request: RequestId) -> Result<bool> {
    let query = sqlx::query!(
        "insert into checks (request_id, name, spec, state)
         select distinct on (name) request_id, name, spec, 'running' from checks c where request_id = $1
           and not exists (select from checks where request_id = $1 and name = c.name and state = 'passed')",
        request.0,
    );
    Ok(query.execute(db).await?.rows_affected() > 0)
}

/// Claims the runs that are due, for 20 seconds, so that no other replica polls them meanwhile.
pub async fn claim(db: &mut PgConnection) -> Result<Vec<Run>> {
    sqlx::query_as!(
        Run,
        r#"update checks set due_at = now() + interval '20 seconds'
           where id in (select c.id from checks c join requests r on r.id = c.request_id
                        where c.due_at <= now()
                          and (c.started_at is not null or c.state <> 'running'
                               or not exists (select from pauses_of(r.offering, r.resource_id)))
                        order by c.due_at limit 20 for update of c skip locked)
           returning id, request_id as request, spec as "spec: _", state as "state: _", message, uid,
                     coalesce(started_at + make_interval(secs => (spec ->> 'timeout_seconds')::float8) < clock(), false) as "is_overdue!""#
    )
    .fetch_all(db)
    .await
}

/// Records a run's state. Returns false if the run had already ended.
pub async fn record(
    db: &mut PgConnection,
    id: i64,
    state: CheckState,
    message: &str,
    uid: Option<&str>,
) -> Result<bool> {
    let query = sqlx::query!(
        "update checks set state = $2, message = $3, uid = coalesce(uid, $4), finished_at = case when $2 <> 'running' then clock() end,
                           started_at = coalesce(started_at, case when $4 is not null then clock() end)
         where id = $1 and state = 'running'",
        id,
        state as _,
        message,
        uid,
    );
    Ok(query.execute(db).await?.rows_affected() == 1)
}

/// Schedules the run's next poll. With `None`, it is never polled again.
pub async fn set_due(db: &mut PgConnection, id: i64, wait: Option<Duration>) -> Result<()> {
    sqlx::query!(
        "update checks set due_at = now() + make_interval(secs => $2) where id = $1",
        id,
        wait.map(|wait| wait.as_secs_f64())
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn cancel_running(db: &mut PgConnection, request: RequestId) -> Result<()> {
    sqlx::query!("update checks set state = 'cancelled', message = '', finished_at = clock(), due_at = now() where request_id = $1 and state = 'running'", request.0)
        .execute(db)
        .await?;
    Ok(())
}
