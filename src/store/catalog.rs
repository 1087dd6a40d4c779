//! The last seen copy of each Offering, Team, PlatformPolicy and RemoteCluster.

use serde_json::Value;
use sqlx::PgConnection;

use super::Result;

pub async fn all(db: &mut PgConnection, kind: &str) -> Result<Vec<Value>> {
    sqlx::query_scalar!("select object from catalog_entries where kind = $1 and not removed", kind)
        .fetch_all(db)
        .await
}

/// Every replica sees the same edits. This lock makes them record an edit one at a time.
pub async fn lock(db: &mut PgConnection) -> Result<()> {
    sqlx::query!("select pg_advisory_xact_lock(hashtext('automat.catalog'))").execute(db).await?;
    Ok(())
}

pub async fn put(db: &mut PgConnection, kind: &str, name: &str, object: &Value) -> Result<()> {
    sqlx::query!(
        "insert into catalog_entries (kind, name, object) values ($1, $2, $3) on conflict (kind, name) do update set object = $3, removed = false",
        kind,
        name,
        object
    )
    .execute(db)
    .await?;
    Ok(())
}

/// The last seen copy of an object, even if it has been removed since.
pub async fn last_seen(db: &mut PgConnection, kind: &str, name: &str) -> Result<Option<Value>> {
    sqlx::query_scalar!("select object from catalog_entries where kind = $1 and name = $2", kind, name)
        .fetch_optional(db)
        .await
}

pub async fn mark_removed(db: &mut PgConnection, kind: &str, name: &str) -> Result<()> {
    sqlx::query!("update catalog_entries set removed = true where kind = $1 and name = $2", kind, name)
        .execute(db)
        .await?;
    Ok(())
}
