use serde::{Deserialize, Serialize};
use serde_json::Value;
use sqlx::PgConnection;
use utoipa::{IntoParams, ToSchema};

use super::{
    Page, RequestId, ResourceId, Result, Time, Window,
    people::{Who, WhoKind},
};

#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr, strum::Display, strum::VariantArray)]
pub enum Action {
    #[strum(serialize = "request.submitted")]
    RequestSubmitted,
    #[strum(serialize = "request.delivered")]
    RequestDelivered,
    #[strum(serialize = "request.failed")]
    RequestFailed,
    #[strum(serialize = "request.cancelled")]
    RequestCancelled,
    #[strum(serialize = "request.retried")]
    RequestRetried,
    #[strum(serialize = "credentials.read")]
    CredentialsRead,
    #[strum(serialize = "session.started")]
    SessionStarted,
    #[strum(serialize = "session.ended")]
    SessionEnded,
    #[strum(serialize = "token.created")]
    TokenCreated,
}

/// What an entry is about.
#[derive(Clone, Copy, Default)]
pub struct Subject<'a> {
    pub team: Option<&'a str>,
    pub offering: Option<&'a str>,
    pub name: Option<&'a str>,
    pub resource: Option<ResourceId>,
    pub request: Option<RequestId>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = AuditEntry)]
pub struct Entry {
    pub id: i64,
    #[schema(value_type = String, format = DateTime)]
    pub at: Time,
    /// Such as `request.submitted` or `credentials.read`.
    pub action: String,
    pub actor: Who,
    pub team: Option<String>,
    pub offering: Option<String>,
    pub name: Option<String>,
    pub resource_id: Option<ResourceId>,
    pub request_id: Option<RequestId>,
    #[schema(value_type = Object)]
    pub detail: Value,
}

#[derive(Clone, Default, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Filter {
    /// The actor's id or name.
    pub actor: Option<String>,
    pub team: Option<String>,
    pub offering: Option<String>,
    pub resource: Option<ResourceId>,
    pub action: Option<String>,
    /// A time in RFC 3339, or a day, from its start in UTC.
    #[serde(default, deserialize_with = "super::times::since")]
    #[param(value_type = Option<String>, format = DateTime)]
    pub since: Option<Time>,
    /// A time in RFC 3339, or a day, to its end in UTC.
    #[serde(default, deserialize_with = "super::times::until")]
    #[param(value_type = Option<String>, format = DateTime)]
    pub until: Option<Time>,
}

pub async fn insert(
    db: &mut PgConnection,
    actor: &Who,
    action: Action,
    subject: Subject<'_>,
    detail: &Value,
) -> Result<()> {
    sqlx::query!(
        "insert into audit (action, actor_id, actor_name, actor_kind, team, offering, name, resource_id, request_id, detail)
         values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)",
        <&str>::from(action),
        actor.id,
        actor.name,
        actor.kind as _,
        subject.team,
        subject.offering,
        subject.name,
        subject.resource as _,
        subject.request as _,
        detail,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Newest first.
pub async fn list(db: &mut PgConnection, filter: &Filter, window: Window<i64>) -> Result<Page<Entry>> {
    let query = sqlx::query!(
        r#"select id, at, action, actor_id, actor_name, actor_kind as "actor_kind: WhoKind", team, offering, name,
                  resource_id as "resource_id: ResourceId", request_id as "request_id: RequestId", detail
           from audit
           where ($1::text is null or actor_name = $1 or actor_id = $2) and ($3::text is null or team = $3)
             and ($4::text is null or offering = $4) and ($5::uuid is null or resource_id = $5)
             and ($6::text is null or action = $6)
             and ($7::timestamptz is null or at >= $7) and ($8::timestamptz is null or at < $8)
             and ($9::bigint is null or id < $9)
           order by id desc limit $10"#,
        filter.actor,
        filter.actor.as_ref().and_then(|actor| actor.parse::<uuid::Uuid>().ok()),
        filter.team,
        filter.offering,
        filter.resource as _,
        filter.action,
        filter.since,
        filter.until,
        window.after,
        window.fetch(),
    );
    let entries = query.fetch_all(db).await?.into_iter().map(|row| Entry {
        id: row.id,
        at: row.at,
        action: row.action,
        actor: Who { id: row.actor_id, name: row.actor_name, kind: row.actor_kind },
        team: row.team,
        offering: row.offering,
        name: row.name,
        resource_id: row.resource_id,
        request_id: row.request_id,
        detail: row.detail,
    });
    Ok(window.page(entries.collect(), |entry| entry.id))
}
