//! The observer's lease, which one replica holds at a time, and whether each of its watches is current.

use std::time::Duration;

use sqlx::PgConnection;

use super::Result;
use crate::model::Kind;

/// How long the other replicas wait for an observer that has stopped renewing its lease.
pub const LEASE_DURATION: Duration = Duration::from_secs(10);

/// Identifies one holding of the lease. Writes carry it, so that those of a former observer are ignored.
#[derive(Clone, Copy, Debug)]
pub struct Epoch(pub(super) i64);

/// Acquires the lease if it has expired. Each kind's health is then stale until that kind is listed again.
pub async fn acquire(db: &mut PgConnection) -> Result<Option<Epoch>> {
    let epoch = sqlx::query_scalar!(
        "with previous as (select renewed_at from observer),
              taken as (update observer set epoch = epoch + 1, renewed_at = now(), expires_at = now() + make_interval(secs => $1)
                        where expires_at <= now() returning epoch),
              stale as (update watches set lost_at = previous.renewed_at, cause = 'the portal is catching up with the cluster'
                        from previous, taken where lost_at is null)
         select epoch from taken",
        LEASE_DURATION.as_secs_f64(),
    );
    Ok(epoch.fetch_optional(db).await?.map(Epoch))
}

/// Returns false if another replica has acquired the lease.
pub async fn renew(db: &mut PgConnection, epoch: Epoch) -> Result<bool> {
    let query = sqlx::query!(
        "update observer set renewed_at = now(), expires_at = now() + make_interval(secs => $2) where epoch = $1",
        epoch.0,
        LEASE_DURATION.as_secs_f64(),
    );
    Ok(query.execute(db).await?.rows_affected() == 1)
}

/// Releases the lease, so that another replica can acquire it at once. With no epoch, any holder loses it.
pub async fn release(db: &mut PgConnection, epoch: Option<Epoch>) -> Result<()> {
    let epoch = epoch.map(|epoch| epoch.0);
    sqlx::query!("update observer set expires_at = now() where epoch = coalesce($1, epoch)", epoch)
        .execute(db)
        .await?;
    Ok(())
}

/// Records that a kind's watch is current, or in `lost` why it is not. Returns true if that is a change.
pub async fn set_watch(
    db: &mut PgConnection,
    epoch: Epoch,
    cluster: &str,
    kind: &Kind,
    lost: Option<&str>,
) -> Result<bool> {
    let query = sqlx::query!(
        "insert into watches (cluster, api_group, kind, lost_at, cause)
         select $1, $2, $3, case when $4::text is not null then clock() end, $4 from observer where epoch = $5
         on conflict (cluster, api_group, kind) do update
         set cause = $4, lost_at = case when $4 is not null then coalesce(watches.lost_at, clock()) end
         where watches.cause is distinct from $4",
        cluster,
        kind.target.group(),
        kind.target.kind,
        lost,
        epoch.0,
    );
    Ok(query.execute(db).await?.rows_affected() == 1)
}

/// Deletes the row of every watch that is not in `kinds`.
pub async fn retain_watches(
    db: &mut PgConnection,
    kinds: impl Iterator<Item = &(String, Kind)>,
) -> Result<()> {
    let kept: Vec<_> = kinds
        .map(|(cluster, kind)| format!("{cluster}/{}/{}", kind.target.group(), kind.target.kind))
        .collect();
    sqlx::query!("delete from watches where cluster || '/' || api_group || '/' || kind <> all($1)", &kept)
        .execute(db)
        .await?;
    Ok(())
}

/// Whether a replica is observing and every watch is current.
pub async fn is_caught_up(db: &mut PgConnection) -> Result<bool> {
    let query = sqlx::query_scalar!(
        r#"select expires_at > now() and not exists (select from stale_kinds) as "caught_up!" from observer"#
    );
    query.fetch_one(db).await
}

pub struct Staleness {
    pub cause: String,
    pub since: super::Time,
}

/// Each reason why some stored health is stale.
pub async fn staleness(db: &mut PgConnection) -> Result<Vec<Staleness>> {
    sqlx::query_as!(
        Staleness,
        r#"select cause as "cause!", min(since) as "since!" from stale_kinds group by cause order by cause"#
    )
    .fetch_all(db)
    .await
}
