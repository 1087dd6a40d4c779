//! Pauses of delivery, each for one offering or for all.

use sqlx::PgConnection;

use super::Result;
use crate::model::Time;

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize, utoipa::ToSchema)]
pub struct Pause {
    /// Null for all offerings.
    pub offering: Option<String>,
    pub paused_by: String,
    pub reason: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub at: Time,
}

pub async fn all(db: &mut PgConnection) -> Result<Vec<Pause>> {
    sqlx::query_as!(Pause, "select * from pauses order by offering nulls first").fetch_all(db).await
}

pub async fn start(
    db: &mut PgConnection,
    offering: Option<&str>,
    by: &str,
    reason: Option<&str>,
) -> Result<()> {
    sqlx::query!(
        "insert into pauses (offering, paused_by, reason) values ($1, $2, $3)
         on conflict (coalesce(offering, '')) do update set paused_by = $2, reason = $3",
        offering,
        by,
        reason,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Returns false if there was no such pause.
pub async fn end(db: &mut PgConnection, offering: Option<&str>) -> Result<bool> {
    Ok(sqlx::query!("delete from pauses where offering is not distinct from $1", offering)
        .execute(db)
        .await?
        .rows_affected()
        > 0)
}
