//! `NOTIFY`: how a commit wakes workers and open pages on every replica.

use sqlx::PgConnection;

use super::{ResourceId, Result};

pub const CHANNEL: &str = "automat";

/// What has changed. It carries no data: whoever is woken reads the database.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum News {
    Resource { id: ResourceId, team: String },
    Queue,
    Checks,
    Notices,
    Team(String),
    Everything,
}

/// Sent when the transaction commits, and only then.
pub async fn announce(db: &mut PgConnection, news: News) -> Result<()> {
    sqlx::query!("select pg_notify($1, $2)", CHANNEL, serde_json::json!(news).to_string())
        .execute(db)
        .await?;
    Ok(())
}
