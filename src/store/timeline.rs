use serde::Serialize;
use sqlx::PgConnection;

use super::{Page, RequestId, ResourceId, Result, Time, Window, words};
use crate::health::Health;

words! {
    #[schema(as = TimelineKind)]
    pub enum Kind {
        Request,
        Decision,
        Delivery,
        Health,
        Warning,
    }
}

#[derive(Serialize, utoipa::ToSchema)]
#[schema(as = TimelineEntry)]
pub struct Entry {
    pub id: i64,
    #[schema(value_type = String, format = DateTime)]
    pub at: Time,
    pub kind: Kind,
    pub message: String,
    pub actor: Option<String>,
    pub health: Option<Health>,
    pub request_id: Option<RequestId>,
}

pub struct New<'a> {
    pub kind: Kind,
    pub message: &'a str,
    pub actor: Option<&'a str>,
    pub health: Option<Health>,
    pub request: Option<RequestId>,
}

impl Kind {
    pub fn saying(self, message: &str) -> New<'_> {
        New { kind: self, message, actor: None, health: None, request: None }
    }
}

pub async fn add(db: &mut PgConnection, resource: ResourceId, new: New<'_>) -> Result<()> {
    sqlx::query!(
        "insert into timeline (resource_id, kind, message, actor, health, request_id) values ($1, $2, $3, $4, $5, $6)",
        resource.0,
        new.kind as _,
        new.message,
        new.actor,
        new.health as _,
        new.request as _,
    )
    .execute(db)
    .await?;
    Ok(())
}

macro_rules! entries {
    ($rest:tt $(, $argument:expr)*) => {
        sqlx::query_as!(
            Entry,
            r#"select id, at, kind as "kind: _", message, actor, health as "health: _", request_id as "request_id: _"
               from timeline "# + $rest
            $(, $argument)*
        )
    };
}

pub async fn oldest_first(
    db: &mut PgConnection,
    resource: ResourceId,
    window: Window<i64>,
) -> Result<Page<Entry>> {
    let query = entries!(
        "where resource_id = $1 and id > $2 order by id limit $3",
        resource.0,
        window.after.unwrap_or(0),
        window.fetch()
    );
    Ok(window.page(query.fetch_all(db).await?, |entry| entry.id))
}

pub async fn newest_first(
    db: &mut PgConnection,
    resource: ResourceId,
    window: Window<i64>,
) -> Result<Page<Entry>> {
    let query = entries!(
        "where resource_id = $1 and id < $2 order by id desc limit $3",
        resource.0,
        window.after.unwrap_or(i64::MAX),
        window.fetch()
    );
    Ok(window.page(query.fetch_all(db).await?, |entry| entry.id))
}
