//! A resource's history: its requests, decisions, deliveries and what the observer saw.

use serde::Serialize;
use sqlx::PgConnection;

use super::{Page, Result, Window};
use crate::{
    health::Health,
    model::{RequestId, ResourceId, Time, text_enum},
};

text_enum! {
    #[schema(as = TimelineKind)]
    pub enum Kind {
        Request,
        Decision,
        Delivery,
        Health,
        Warning,
        Drift,
        /// The result of an object that an action created.
        Product,
        Expiry,
        /// A change of its owner, its labels, its shares or its team.
        Ownership,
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
    /// How many earlier changes are folded into this entry, which shows the latest.
    pub repeats: i32,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub last_at: Option<Time>,
}

pub struct New<'a> {
    pub kind: Kind,
    pub message: &'a str,
    pub actor: Option<&'a str>,
    pub health: Option<Health>,
    pub request: Option<RequestId>,
}

impl Kind {
    pub fn entry(self, message: &str) -> New<'_> {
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

/// After this many observations within an hour, with no request between, a resource counts as flapping.
const FLAPPING_THRESHOLD: i64 = 12;
/// Limits the timeline of a resource that changes often, but too slowly to count as flapping.
const MAX_OBSERVATIONS: i64 = 500;

/// Adds an observation and returns true. If the resource is flapping, it updates the last entry of that kind instead
/// and returns false.
pub async fn add_observation(db: &mut PgConnection, resource: ResourceId, new: New<'_>) -> Result<bool> {
    let query = sqlx::query!(
        "with folded as (
             update timeline t set message = $3, health = $4, repeats = repeats + 1, last_at = clock()
             where id = (select max(id) from timeline where resource_id = $1 and (kind = $2 or request_id is not null))
               and request_id is null
               and (last_at > clock() - interval '1 hour'
                    or $5 <= (select count(*) from timeline where resource_id = $1 and kind = $2 and at > clock() - interval '1 hour'
                              and id > (select coalesce(max(id), 0) from timeline where resource_id = $1 and request_id is not null)))
             returning id),
         trimmed as (
             delete from timeline
             where not exists (select from folded)
               and id = any(array(select id from timeline where resource_id = $1 and request_id is null and kind <> 'ownership'
                                  order by id desc offset $6)))
         insert into timeline (resource_id, kind, message, health) select $1, $2, $3, $4 where not exists (select from folded)",
        resource.0, new.kind as _, new.message, new.health as _, FLAPPING_THRESHOLD, MAX_OBSERVATIONS - 1,
    );
    Ok(query.execute(db).await?.rows_affected() == 1)
}

/// Adds a warning at most once a day, because Kubernetes repeats it while its cause lasts. Returns true if it was
/// added.
pub async fn add_warning(db: &mut PgConnection, resource: ResourceId, message: &str) -> Result<bool> {
    let known = sqlx::query_scalar!(
        r#"select exists (select from timeline where resource_id = $1 and kind = 'warning' and message = $2
                          and coalesce(last_at, at) > clock() - interval '1 day') as "known!""#,
        resource.0,
        message,
    );
    let is_new = !known.fetch_one(&mut *db).await?;
    if is_new {
        add_observation(db, resource, Kind::Warning.entry(message)).await?;
    }
    Ok(is_new)
}

macro_rules! entries {
    ($rest:tt $(, $argument:expr)*) => {
        sqlx::query_as!(
            Entry,
            r#"select id, at, kind as "kind: _", message, actor, health as "health: _", request_id as "request_id: _", repeats, last_at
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
