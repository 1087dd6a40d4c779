//! Queued requests as work for delivery.

use std::time::Duration;

use sqlx::PgConnection;
use uuid::Uuid;

use super::{RequestId, Result};

/// Longer than the few calls that one step makes, each of which has a timeout of its own.
const LEASE: Duration = Duration::from_secs(20);

/// A worker's hold on a request. It ends when another worker takes over.
#[derive(Clone, Copy)]
pub struct Lease {
    pub request: RequestId,
    token: Uuid,
}

pub async fn claim(db: &mut PgConnection) -> Result<Option<Lease>> {
    sqlx::query_as!(
        Lease,
        r#"update requests set lease = gen_random_uuid(), due_at = now() + make_interval(secs => $1), attempts = attempts + 1
           where id = (select id from requests where state = 'queued' and due_at <= now()
                         and not exists (select from pauses p where p.offering is null or p.offering = requests.offering)
                       order by due_at limit 1 for update skip locked)
           returning id as request, lease as "token!""#,
        LEASE.as_secs_f64(),
    )
    .fetch_optional(db)
    .await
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
