//! Messages from the platform team, which every page shows between their start and their end.

use sqlx::PgConnection;

use super::Result;
use crate::model::{AnnouncementId, Time};

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize, utoipa::ToSchema)]
pub struct Announcement {
    pub id: AnnouncementId,
    /// Markdown.
    pub text: String,
    #[schema(value_type = String, format = DateTime)]
    pub starts_at: Time,
    #[schema(value_type = String, format = DateTime)]
    pub ends_at: Time,
    pub author: String,
}

/// Those that have not ended, by their start.
pub async fn list(db: &mut PgConnection, with_future: bool) -> Result<Vec<Announcement>> {
    sqlx::query_as!(
        Announcement,
        "select * from announcements where ends_at > clock() and ($1 or starts_at <= clock()) order by starts_at, id",
        with_future
    )
    .fetch_all(db)
    .await
}

/// Also removes those that have ended. The audit log keeps them.
pub async fn insert(db: &mut PgConnection, new: &Announcement) -> Result<()> {
    sqlx::query!(
        "with ended as (delete from announcements where ends_at <= clock()) insert into announcements values ($1, $2, $3, $4, $5)",
        new.id.0,
        new.text,
        new.starts_at,
        new.ends_at,
        new.author,
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn delete(db: &mut PgConnection, id: AnnouncementId) -> Result<Option<Announcement>> {
    sqlx::query_as!(Announcement, "delete from announcements where id = $1 returning *", id.0)
        .fetch_optional(db)
        .await
}
