use sqlx::PgConnection;
use uuid::Uuid;

use super::Result;
use crate::model::RequestId;

/// An `Idempotency-Key` with the call that it came with.
#[derive(Clone)]
pub struct Key {
    /// The method and path.
    pub route: String,
    pub key: String,
    pub body_hash: Vec<u8>,
}

pub struct Earlier {
    pub request_id: RequestId,
    pub body_hash: Vec<u8>,
}

pub async fn find(db: &mut PgConnection, caller: Uuid, key: &Key) -> Result<Option<Earlier>> {
    sqlx::query_as!(
        Earlier,
        "select request_id, body_hash from idempotency_keys where (caller_id, route, key) = ($1, $2, $3)",
        caller,
        key.route,
        key.key,
    )
    .fetch_optional(db)
    .await
}

/// Fails on a key that is taken, after waiting for the transaction that took it.
pub async fn insert(db: &mut PgConnection, caller: Uuid, key: &Key, request: RequestId) -> Result<()> {
    sqlx::query!(
        "insert into idempotency_keys (caller_id, route, key, body_hash, request_id) values ($1, $2, $3, $4, $5)",
        caller,
        key.route,
        key.key,
        key.body_hash,
        request.0,
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn forget_old(db: &mut PgConnection) -> Result<()> {
    sqlx::query!("delete from idempotency_keys where created_at < clock() - interval '48 hours'")
        .execute(db)
        .await?;
    Ok(())
}
