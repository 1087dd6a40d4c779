//! Pauses of delivery, each for everything or limited to an offering, a cluster and a stage.

use sqlx::PgConnection;

use super::Result;
use crate::model::Time;

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize, utoipa::ToSchema)]
pub struct Pause {
    /// Null for all offerings.
    pub offering: Option<String>,
    /// Null for all clusters.
    pub cluster: Option<String>,
    /// Null for all stages.
    pub stage: Option<String>,
    pub paused_by: String,
    pub reason: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub at: Time,
}

pub async fn all(db: &mut PgConnection) -> Result<Vec<Pause>> {
    sqlx::query_as!(Pause, "select * from pauses order by offering nulls first, at").fetch_all(db).await
}

/// What a pause holds. Each part that is given must match.
#[derive(Clone, Copy)]
pub struct Reach<'a> {
    pub offering: Option<&'a str>,
    pub cluster: Option<&'a str>,
    pub stage: Option<&'a str>,
}

pub async fn start(db: &mut PgConnection, reach: Reach<'_>, by: &str, reason: Option<&str>) -> Result<()> {
    sqlx::query!(
        "insert into pauses (offering, cluster, stage, paused_by, reason) values ($1, $2, $3, $4, $5)
         on conflict (coalesce(offering, ''), coalesce(cluster, ''), coalesce(stage, '')) do update set paused_by = $4, reason = $5",
        reach.offering,
        reach.cluster,
        reach.stage,
        by,
        reason,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Returns false if there was no such pause.
pub async fn end(db: &mut PgConnection, reach: Reach<'_>) -> Result<bool> {
    let query = sqlx::query!(
        "delete from pauses where (offering, cluster, stage) is not distinct from ($1, $2, $3)",
        reach.offering,
        reach.cluster,
        reach.stage,
    );
    Ok(query.execute(db).await?.rows_affected() > 0)
}
