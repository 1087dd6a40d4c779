//! The encrypted values of secret inputs, which are kept only while their request is open.

use sqlx::PgConnection;

use super::Result;
use crate::model::RequestId;

pub async fn insert(db: &mut PgConnection, request: RequestId, name: &str, sealed: &[u8]) -> Result<()> {
    sqlx::query!(
        "insert into request_secrets (request_id, name, sealed) values ($1, $2, $3)",
        request.0,
        name,
        sealed
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn get(db: &mut PgConnection, request: RequestId, name: &str) -> Result<Option<Vec<u8>>> {
    sqlx::query_scalar!(
        "select sealed from request_secrets where (request_id, name) = ($1, $2)",
        request.0,
        name
    )
    .fetch_optional(db)
    .await
}

pub async fn erase(db: &mut PgConnection, request: RequestId) -> Result<()> {
    sqlx::query!("delete from request_secrets where request_id = $1", request.0).execute(db).await?;
    Ok(())
}
