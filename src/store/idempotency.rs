//! Idempotency keys, which let a client repeat an API request without submitting it twice.

use sqlx::PgConnection;
use uuid::Uuid;

use super::Result;
use crate::model::RequestId;

/// An `Idempotency-Key` header, with the API request that carried it.
#[derive(Clone)]
pub struct Key {
    /// The method and path.
    pub route: String,
    pub key: String,
    pub body_hash: Vec<u8>,
}

pub struct EarlierUse {
    pub request_id: RequestId,
    pub body_hash: Vec<u8>,
}

pub async fn find(db: &mut PgConnection, caller: Uuid, key: &Key) -> Result<Option<EarlierUse>> {
    sqlx::query_as!(
        EarlierUse,
        "select request_id, body_hash from idempotency_keys where (caller_id, route, key) = ($1, $2, $3)",
        caller,
        key.route,
        key.key,
    )
    .fetch_optional(db)
    .await
}

/// Fails if the key is in use. If another transaction is inserting it, this waits for that one first.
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

pub async fn delete_old(db: &mut PgConnection) -> Result<()> {
    sqlx::query!("delete from idempotency_keys where created_at < clock() - interval '48 hours'")
        .execute(db)
        .await?;
    Ok(())
}
