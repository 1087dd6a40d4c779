//! When resources end, and which never do.
//!
//! A warning stands for an hour before anything expires, or for half its planned time if that is less.
//! Where it would not, the end moves, so that the page always shows the true one.

use std::time::Duration;

use sqlx::PgConnection;

use super::Result;
use crate::model::{ResourceId, Time};

/// The warning is due `warning` before the end, or halfway there.
pub async fn set_end(db: &mut PgConnection, id: ResourceId, end: Time, warning: Duration) -> Result<()> {
    sqlx::query!(
        "update resources set expires_at = $2::timestamptz, warn_at = $2 - least(make_interval(secs => $3), ($2 - clock()) / 2), warned = false, expired = false
         where id = $1",
        id.0,
        end,
        warning.as_secs_f64(),
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Protection ends a lifetime.
pub async fn set_protected(db: &mut PgConnection, id: ResourceId, protected: bool) -> Result<()> {
    sqlx::query!(
        "update resources set protected = $2, expires_at = case when not $2 then expires_at end, warned = warned and not $2,
                              warn_at = case when not $2 then warn_at end, expired = expired and not $2
         where id = $1",
        id.0,
        protected,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Notes this round. After a gap nobody could heed the warnings, so they begin again.
pub async fn begin_round(db: &mut PgConnection) -> Result<()> {
    sqlx::query!(
        "with last as (select at from expiry_round),
              noted as (update expiry_round set at = now() where at < now() - interval '20 seconds' returning at)
         update resources set warned = false from last, noted
         where last.at < now() - interval '1 minute' and phase = 'live' and warned and not expired and expires_at < clock() + interval '1 hour'"
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Marks one resource that is due for its warning, and locks it. Gives its id and its end.
pub async fn warn_next(db: &mut PgConnection) -> Result<Option<(ResourceId, Time)>> {
    let query = sqlx::query!(
        r#"update resources set warned = true, expires_at = greatest(expires_at, clock() + least(interval '1 hour', (expires_at - warn_at) / 2))
           where id = (select id from resources where phase = 'live' and not warned and warn_at <= clock() limit 1 for no key update skip locked)
           returning id, expires_at as "expires_at!""#
    );
    query.map(|row| (row.id.into(), row.expires_at)).fetch_optional(db).await
}

/// Resources past their end, after the one with this id. A pause of delivery holds expiry too, and so does
/// being in use.
pub async fn overdue(db: &mut PgConnection, after: Option<ResourceId>) -> Result<Vec<ResourceId>> {
    sqlx::query_scalar!(
        r#"select id as "id: ResourceId" from resources r
           where phase = 'live' and warned and not expired and expires_at <= clock() and ($1::uuid is null or id > $1)
             and not exists (select from users_of(r.id))
             and not exists (select from pauses_of(r.offering))
           order by id limit 100"#,
        after as _,
    )
    .fetch_all(db)
    .await
}

/// False if it has been extended, or another replica was first.
pub async fn mark_expired(db: &mut PgConnection, id: ResourceId) -> Result<bool> {
    let query = sqlx::query!(
        "update resources set expired = true where id = $1 and phase = 'live' and warned and not expired and expires_at <= clock()",
        id.0
    );
    Ok(query.execute(db).await?.rows_affected() == 1)
}

pub async fn unmark_expired(db: &mut PgConnection, id: ResourceId) -> Result<()> {
    sqlx::query!("update resources set expired = false where id = $1", id.0).execute(db).await?;
    Ok(())
}
