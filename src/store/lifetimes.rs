//! Expiry times and deletion protection.
//!
//! A resource expires no sooner than an hour after its warning, or half the planned warning period if that is less.
//! A late warning moves `expires_at`, so that the page always shows the real expiry time.

use std::time::Duration;

use sqlx::PgConnection;

use super::Result;
use crate::model::{ResourceId, Time};

/// Sets the expiry time. The warning is due `warning` before it, or halfway to it if that is later.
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

/// Protecting a resource also removes its expiry time.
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

/// Records that the expiry worker is running. After a gap of over a minute, warnings for resources that expire
/// within the hour are sent again, because nobody could act on them while the portal was down.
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

/// Locks one resource whose warning is due, and marks it as warned. Returns its id and expiry time.
pub async fn warn_next(db: &mut PgConnection) -> Result<Option<(ResourceId, Time)>> {
    let query = sqlx::query!(
        r#"update resources set warned = true, expires_at = greatest(expires_at, clock() + least(interval '1 hour', (expires_at - warn_at) / 2))
           where id = (select id from resources where phase = 'live' and not warned and warn_at <= clock() limit 1 for no key update skip locked)
           returning id, expires_at as "expires_at!""#
    );
    query.map(|row| (row.id.into(), row.expires_at)).fetch_optional(db).await
}

/// Has a finished run deleted after `delay` at the latest.
pub async fn retire_within(db: &mut PgConnection, id: ResourceId, delay: Duration) -> Result<()> {
    sqlx::query!(
        "update resources set retire_at = least(retire_at, clock() + make_interval(secs => $2)) where id = $1",
        id.0,
        delay.as_secs_f64()
    )
    .execute(db)
    .await?;
    Ok(())
}

/// The resources past their expiry time, and the runs that are due to leave Git, in order of id from `after`. Skips those
/// that are in use, and those whose delivery is paused. There are none while expiry is held.
pub async fn overdue(db: &mut PgConnection, after: Option<ResourceId>) -> Result<Vec<ResourceId>> {
    sqlx::query_scalar!(
        r#"select id as "id: ResourceId" from resources r
           where phase = 'live' and not expired and ($1::uuid is null or id > $1)
             and (warned and expires_at <= clock() or retire_at <= clock() and not protected)
             and not exists (select from users_of(r.id))
             and not exists (select from pauses_of(r.offering, r.id))
             and not exists (select from resources component, pauses_of(component.offering, component.id) where component.parent_id = r.id and component.phase = 'live')
             and exists (select from expiry_hold where since is null and written_by = xmin)
           order by id limit 100"#,
        after as _,
    )
    .fetch_all(db)
    .await
}

/// Returns false if the resource has been extended, or another replica marked it first.
pub async fn mark_expired(db: &mut PgConnection, id: ResourceId) -> Result<bool> {
    let query = sqlx::query!(
        "update resources set expired = true where id = $1 and phase = 'live' and not expired
           and (warned and expires_at <= clock() or retire_at <= clock() and not protected)",
        id.0
    );
    Ok(query.execute(db).await?.rows_affected() == 1)
}

pub async fn unmark_expired(db: &mut PgConnection, id: ResourceId) -> Result<()> {
    sqlx::query!("update resources set expired = false where id = $1", id.0).execute(db).await?;
    Ok(())
}

/// Holds expiry if the database has been restored from a dump, or with `is_restored` in any case. Returns whether that
/// began a hold.
pub async fn hold_if_restored(db: &mut PgConnection, is_restored: bool) -> Result<bool> {
    let query = sqlx::query!(
        "update expiry_hold set since = clock(), written_by = pg_current_xact_id()::xid where since is null and ($1 or written_by <> xmin)",
        is_restored
    );
    Ok(query.execute(db).await?.rows_affected() == 1)
}

pub async fn held_since(db: &mut PgConnection) -> Result<Option<Time>> {
    sqlx::query_scalar!("select since from expiry_hold").fetch_one(db).await
}

/// Returns false if expiry was not held. What is due gets a new warning, so that its team has time to extend it.
pub async fn release_hold(db: &mut PgConnection) -> Result<bool> {
    sqlx::query_scalar!(
        r#"with released as (update expiry_hold set since = null, written_by = pg_current_xact_id()::xid where since is not null returning 1),
                warned as (update resources set warned = false from released
                           where phase = 'live' and warned and not expired and expires_at < clock() + interval '1 hour')
           select exists (select from released) as "released!""#
    )
    .fetch_one(db)
    .await
}

/// A resource that has a lifetime.
#[derive(serde::Serialize, utoipa::ToSchema)]
pub struct Expiring {
    pub id: ResourceId,
    pub offering: String,
    pub team: String,
    pub name: String,
    #[schema(value_type = String, format = DateTime)]
    pub expires_at: Time,
}

/// The resources that expire first, and how many have a lifetime in all.
pub async fn expiring(db: &mut PgConnection, limit: i64) -> Result<(Vec<Expiring>, i64)> {
    let rows = sqlx::query!(
        r#"select id, offering, team, name, expires_at as "expires_at!", count(*) over () as "total!"
           from resources where phase = 'live' and expires_at is not null order by expires_at limit $1"#,
        limit
    );
    let rows = rows.fetch_all(db).await?;
    let total = rows.first().map_or(0, |row| row.total);
    let expiring = rows.into_iter().map(|row| Expiring {
        id: row.id.into(),
        offering: row.offering,
        team: row.team,
        name: row.name,
        expires_at: row.expires_at,
    });
    Ok((expiring.collect(), total))
}
