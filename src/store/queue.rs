//! Queued requests as work for delivery.

use std::time::Duration;

use sqlx::PgConnection;
use uuid::Uuid;

use super::{RequestId, Result};

/// Longer than one call to the cluster may take. A step that outlasts it is taken over, and safely repeated.
const LEASE: Duration = Duration::from_secs(20);

/// A worker's hold on a request. It ends when another worker takes over.
#[derive(Clone, Copy)]
pub struct Lease {
    pub request: RequestId,
    token: Uuid,
}

/// Gives it with its lane, which is its repository or else its cluster. Those in `full` are passed over.
/// It reads only the head of each lane, so a long queue does not slow it.
pub async fn claim(db: &mut PgConnection, full: &[String]) -> Result<Option<(Lease, String)>> {
    let query = sqlx::query!(
        r#"with recursive lanes (name) as (
               values ('')
               union all
               select (select min(lane(terms, cluster)) from requests where state in ('queued', 'awaiting_merge') and lane(terms, cluster) > lanes.name)
               from lanes where name is not null)
           update requests set lease = gen_random_uuid(), due_at = now() + make_interval(secs => $1), attempts = attempts + 1
           where id = (select id from lanes, lateral (
                           select id, due_at from requests
                           where state in ('queued', 'awaiting_merge') and lane(terms, cluster) = lanes.name and due_at <= now()
                             and (state = 'awaiting_merge' or not exists (select from pauses p where p.offering is null or p.offering = requests.offering))
                           order by due_at limit 1 for update skip locked) head
                       where lanes.name <> '' and lanes.name <> all($2) order by due_at limit 1)
           returning id, lease as "token!", lane(terms, cluster) as "lane!""#,
        LEASE.as_secs_f64(),
        full,
    );
    query.map(|row| (Lease { request: row.id.into(), token: row.token }, row.lane)).fetch_optional(db).await
}

/// Gives the lease back until the pull request is to be looked at again. False if it has been lost.
pub async fn await_merge(db: &mut PgConnection, lease: Lease, wait: Duration) -> Result<bool> {
    let query = sqlx::query!(
        "update requests set state = 'awaiting_merge', lease = null, delayed_by = null, due_at = now() + make_interval(secs => $3),
                             attempts = case when withdrawn then attempts else 0 end
         where id = $1 and lease = $2",
        lease.request.0,
        lease.token,
        wait.as_secs_f64(),
    );
    Ok(query.execute(db).await?.rows_affected() == 1)
}

/// Has a worker close the request's pull request. False if that has been asked for already.
pub async fn withdraw(db: &mut PgConnection, id: RequestId) -> Result<bool> {
    let query = sqlx::query!(
        "update requests set withdrawn = true, due_at = case when lease is null then now() else due_at end where id = $1 and not withdrawn",
        id.0
    );
    Ok(query.execute(db).await?.rows_affected() == 1)
}

/// Notes how far delivery has come and renews the lease. False if it has been lost.
pub async fn advance(db: &mut PgConnection, lease: Lease, steps_done: usize) -> Result<bool> {
    let query = sqlx::query!(
        "update requests set steps_done = $3, due_at = now() + make_interval(secs => $4) where id = $1 and lease = $2",
        lease.request.0,
        lease.token,
        i32::try_from(steps_done).unwrap_or(i32::MAX),
        LEASE.as_secs_f64(),
    );
    Ok(query.execute(db).await?.rows_affected() == 1)
}

pub async fn postpone(db: &mut PgConnection, lease: Lease, wait: Duration, cause: &str) -> Result<()> {
    sqlx::query!(
        "update requests set lease = null, due_at = now() + make_interval(secs => $3), delayed_by = $4 where id = $1 and lease = $2",
        lease.request.0,
        lease.token,
        wait.as_secs_f64(),
        cause,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Notes the version of the object that a patch is about to be sent for. False if the lease has been lost.
pub async fn set_sent_on(db: &mut PgConnection, lease: Lease, version: Option<&str>) -> Result<bool> {
    let query = sqlx::query!(
        "update requests set sent_on = $3 where id = $1 and lease = $2",
        lease.request.0,
        lease.token,
        version
    );
    Ok(query.execute(db).await?.rows_affected() == 1)
}
