//! The last seen Offerings and Teams.

use serde_json::Value;
use sqlx::PgConnection;

use super::Result;

pub async fn all(db: &mut PgConnection, kind: &str) -> Result<Vec<Value>> {
    sqlx::query_scalar!("select object from catalog_entries where kind = $1", kind).fetch_all(db).await
}

/// Replicas see the same edits, and take turns to record them.
pub async fn lock(db: &mut PgConnection) -> Result<()> {
    sqlx::query!("select pg_advisory_xact_lock(hashtext('automat.catalog'))").execute(db).await?;
    Ok(())
}

pub async fn put(db: &mut PgConnection, kind: &str, name: &str, object: &Value) -> Result<()> {
    sqlx::query!(
        "insert into catalog_entries (kind, name, object) values ($1, $2, $3) on conflict (kind, name) do update set object = $3",
        kind,
        name,
        object
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn remove(db: &mut PgConnection, kind: &str, name: &str) -> Result<()> {
    sqlx::query!("delete from catalog_entries where kind = $1 and name = $2", kind, name).execute(db).await?;
    Ok(())
}
