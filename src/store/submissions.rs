//! The forms that have been sent from pages, so that a double click or a reload acts once.

use sqlx::PgConnection;

use super::Result;

/// Claims the key, unless it is done or being handled. A claim that is a minute old belongs to a replica that died.
pub async fn claim(db: &mut PgConnection, key: &[u8]) -> Result<bool> {
    let query = sqlx::query!(
        "insert into submissions (key) values ($1) on conflict (key) do update set created_at = now()
         where not submissions.is_done and submissions.created_at < now() - interval '1 minute'",
        key
    );
    Ok(query.execute(db).await?.rows_affected() == 1)
}

/// A form that has had its effect.
pub struct Done {
    /// The page that it redirected to, if it did.
    pub location: Option<String>,
}

pub async fn find_done(db: &mut PgConnection, key: &[u8]) -> Result<Option<Done>> {
    sqlx::query_as!(Done, "select location from submissions where key = $1 and is_done", key)
        .fetch_optional(db)
        .await
}

pub async fn set_done(db: &mut PgConnection, key: &[u8], done: &Done) -> Result<()> {
    sqlx::query!("update submissions set is_done = true, location = $2 where key = $1", key, done.location)
        .execute(db)
        .await?;
    Ok(())
}

pub async fn release(db: &mut PgConnection, key: &[u8]) -> Result<()> {
    sqlx::query!("delete from submissions where key = $1 and not is_done", key).execute(db).await?;
    Ok(())
}

pub async fn delete_old(db: &mut PgConnection) -> Result<()> {
    sqlx::query!("delete from submissions where created_at < now() - interval '48 hours'")
        .execute(db)
        .await?;
    Ok(())
}
