//! `NOTIFY`: how a commit wakes workers and open pages on every replica.

use sqlx::PgConnection;

use super::Result;
use crate::model::ResourceId;

pub const CHANNEL: &str = "automat";

/// Names what has changed, without the new data. The receiver reads that from the database.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum ChangeSignal {
    Resource { id: ResourceId, team: String },
    Queue,
    Checks,
    Stacks,
    Notices,
    Team(String),
    Everything,
}

/// PostgreSQL delivers the signal only when the transaction commits.
pub async fn send(db: &mut PgConnection, signal: ChangeSignal) -> Result<()> {
    sqlx::query!("select pg_notify($1, $2)", CHANNEL, serde_json::json!(signal).to_string())
        .execute(db)
        .await?;
    Ok(())
}
