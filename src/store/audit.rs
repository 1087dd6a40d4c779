//! The audit log's entries. Rows are only ever appended; `seals` links them into a chain.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sqlx::PgConnection;
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

use super::{Matching, Page, Result, Window};
use crate::model::{PersonId, RequestId, ResourceId, Time, TokenId, Who, WhoKind};

#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr, strum::Display, strum::VariantArray)]
pub enum Action {
    #[strum(serialize = "request.submitted")]
    RequestSubmitted,
    #[strum(serialize = "request.checked")]
    RequestChecked,
    #[strum(serialize = "request.delivered")]
    RequestDelivered,
    #[strum(serialize = "request.failed")]
    RequestFailed,
    #[strum(serialize = "request.cancelled")]
    RequestCancelled,
    #[strum(serialize = "request.retried")]
    RequestRetried,
    #[strum(serialize = "resource.found")]
    ResourceFound,
    #[strum(serialize = "resource.expiring")]
    ResourceExpiring,
    #[strum(serialize = "credentials.read")]
    CredentialsRead,
    #[strum(serialize = "logs.read")]
    LogsRead,
    #[strum(serialize = "session.started")]
    SessionStarted,
    #[strum(serialize = "session.ended")]
    SessionEnded,
    #[strum(serialize = "token.created")]
    TokenCreated,
    #[strum(serialize = "request.approved")]
    RequestApproved,
    #[strum(serialize = "request.rejected")]
    RequestRejected,
    #[strum(serialize = "request.lapsed")]
    RequestLapsed,
    #[strum(serialize = "session.refused")]
    SessionRefused,
    #[strum(serialize = "login.confirmed")]
    LoginConfirmed,
    #[strum(serialize = "login.denied")]
    LoginDenied,
    #[strum(serialize = "token.revoked")]
    TokenRevoked,
    #[strum(serialize = "person.offboarded")]
    PersonOffboarded,
    #[strum(serialize = "person.reinstated")]
    PersonReinstated,
    #[strum(serialize = "delivery.paused")]
    DeliveryPaused,
    #[strum(serialize = "delivery.resumed")]
    DeliveryResumed,
    #[strum(serialize = "expiry.resumed")]
    ExpiryResumed,
    #[strum(serialize = "offering.changed")]
    OfferingChanged,
    #[strum(serialize = "offering.removed")]
    OfferingRemoved,
    #[strum(serialize = "team.changed")]
    TeamChanged,
    #[strum(serialize = "team.removed")]
    TeamRemoved,
    #[strum(serialize = "preferences.changed")]
    PreferencesChanged,
    #[strum(serialize = "notification.tested")]
    NotificationTested,
    #[strum(serialize = "cluster.changed")]
    ClusterChanged,
    #[strum(serialize = "cluster.removed")]
    ClusterRemoved,
    #[strum(serialize = "request.proposed")]
    RequestProposed,
    #[strum(serialize = "request.withdrawn")]
    RequestWithdrawn,
    #[strum(serialize = "request.break_glass")]
    RequestBreakGlass,
    #[strum(serialize = "policy.changed")]
    PolicyChanged,
    #[strum(serialize = "policy.removed")]
    PolicyRemoved,
    #[strum(serialize = "resource.owner_changed")]
    OwnerChanged,
    #[strum(serialize = "resource.labels_changed")]
    LabelsChanged,
    #[strum(serialize = "resource.unshared")]
    ResourceUnshared,
    #[strum(serialize = "namespace.transferred")]
    NamespaceTransferred,
    #[strum(serialize = "announcement.created")]
    AnnouncementCreated,
    #[strum(serialize = "announcement.removed")]
    AnnouncementRemoved,
    #[strum(serialize = "action.refused")]
    Refused,
}

/// What an entry is about.
#[derive(Clone, Copy, Default)]
pub struct Subject<'a> {
    pub team: Option<&'a str>,
    pub stage: Option<&'a str>,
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
    /// As it was at the time.
    pub stage: Option<String>,
    pub offering: Option<String>,
    pub name: Option<String>,
    pub resource_id: Option<ResourceId>,
    pub request_id: Option<RequestId>,
    /// The caller's address.
    pub source: Option<String>,
    /// The HTTP call, as in its `X-Request-Id` header and the log.
    pub call_id: Option<Uuid>,
    /// The token that the call was made with.
    pub token_id: Option<TokenId>,
    #[schema(value_type = Object)]
    pub detail: Box<RawValue>,
    #[serde(skip)]
    pub signature: Vec<u8>,
}

/// The part of any entry's `detail` that says how its call was made. There it is covered by the signature.
#[derive(Default, Serialize, Deserialize)]
pub struct CallDetail {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workload: Option<WorkloadDetail>,
    /// `mcp`, with the `tool` that was called.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub via: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct WorkloadDetail {
    pub issuer: String,
    pub subject: String,
    pub triggered_by: Option<String>,
}

impl CallDetail {
    pub fn of(detail: &RawValue) -> Self {
        serde_json::from_str(detail.get()).unwrap_or_default()
    }
}

#[derive(Clone, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Filter {
    /// The actor's id or name.
    pub actor: Option<String>,
    pub team: Option<String>,
    pub stage: Option<String>,
    pub offering: Option<String>,
    pub resource: Option<ResourceId>,
    /// The name of the resource, or of the token or person that an entry is about.
    pub name: Option<String>,
    pub action: Option<String>,
    /// How `actor` and `name` are compared. Left out: `exact`. With `part`, any part of a name matches, in any case.
    #[serde(rename = "match")]
    #[param(inline)]
    pub matching: Option<Matching>,
    /// A time in RFC 3339, or a day, from its start in UTC.
    #[serde(default, deserialize_with = "super::times::since")]
    #[param(value_type = Option<String>, format = DateTime)]
    pub since: Option<Time>,
    /// A time in RFC 3339, or a day, to its end in UTC.
    #[serde(default, deserialize_with = "super::times::until")]
    #[param(value_type = Option<String>, format = DateTime)]
    pub until: Option<Time>,
}

/// The id and time for a new entry, which its signature must cover.
pub async fn next_id_and_time(db: &mut PgConnection) -> Result<(i64, Time)> {
    let row =
        sqlx::query!(r#"select nextval('audit_id_seq') as "id!", clock() as "at!""#).fetch_one(db).await?;
    Ok((row.id, row.at))
}

pub async fn insert(db: &mut PgConnection, entry: &Entry) -> Result<()> {
    sqlx::query!(
        "with unsealed as (insert into audit_unsealed values ($1))
         insert into audit (id, at, action, actor_id, actor_name, actor_kind, team, offering, name, resource_id, request_id,
                            source, call_id, token_id, detail, signature, stage)
         overriding system value values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15::text::json, $16, $17)",
        entry.id, entry.at, entry.action, entry.actor.id, entry.actor.name, entry.actor.kind as _, entry.team, entry.offering, entry.name,
        entry.resource_id as _, entry.request_id as _, entry.source, entry.call_id, entry.token_id as _, entry.detail.get(), entry.signature, entry.stage,
    )
    .execute(db)
    .await?;
    Ok(())
}

macro_rules! entries {
    ($db:expr, $rest:tt $(, $argument:expr)* $(,)?) => {
        sqlx::query!(
            r#"select id, at, action, actor_id, actor_name, actor_kind, team, stage, offering, name,
                      resource_id as "resource_id: ResourceId", request_id as "request_id: RequestId", source, call_id,
                      token_id as "token_id: TokenId", detail as "detail: sqlx::types::Json<Box<RawValue>>", signature
               from audit "# + $rest
            $(, $argument)*
        )
        .map(|row| Entry {
            id: row.id,
            at: row.at,
            action: row.action,
            // A forged entry must still be readable, so that verification can report it.
            actor: Who {
                id: row.actor_id,
                name: row.actor_name,
                kind: row.actor_kind.parse().unwrap_or(WhoKind::Unknown),
                subject: CallDetail::of(&row.detail.0).workload.map(|workload| workload.subject),
            },
            team: row.team,
            stage: row.stage,
            offering: row.offering,
            name: row.name,
            resource_id: row.resource_id,
            request_id: row.request_id,
            source: row.source,
            call_id: row.call_id,
            token_id: row.token_id,
            detail: row.detail.0,
            signature: row.signature.unwrap_or_default(),
        })
        .fetch_all($db)
        .await
    };
}

/// Lists entries, newest first. With a time range it sorts by time instead of id, so that one index both filters and
/// sorts.
pub async fn list(db: &mut PgConnection, filter: &Filter, window: Window<i64>) -> Result<Page<Entry>> {
    let actor_id = filter.actor.as_ref().and_then(|actor| actor.parse::<Uuid>().ok());
    let (actor, actor_pattern) =
        Matching::split(filter.matching.filter(|_| actor_id.is_none()), filter.actor.as_deref());
    let (name, name_pattern) = Matching::split(filter.matching, filter.name.as_deref());
    let entries = entries!(
        db,
        "where ($1::text is null or actor_name = $1 or actor_id = $2) and ($3::text is null or team = $3)
           and ($4::text is null or offering = $4) and ($5::uuid is null or resource_id = $5)
           and ($6::text is null or action = $6) and ($11::text is null or stage = $11)
           and ($12::text is null or actor_name ilike $12) and ($13::text is null or name = $13) and ($14::text is null or name ilike $14)
           and ($7::timestamptz is null or at >= $7) and ($8::timestamptz is null or at < $8)
           and ($9::bigint is null or case when coalesce($7, $8) is null then id < $9
                                           else (at, id) < ((select at from audit where id = $9), $9) end)
         order by case when coalesce($7, $8) is not null then at end desc, id desc limit $10",
        actor,
        actor_id,
        filter.team,
        filter.offering,
        filter.resource as _,
        filter.action,
        filter.since,
        filter.until,
        window.after,
        window.fetch(),
        filter.stage,
        actor_pattern,
        name,
        name_pattern,
    );
    Ok(window.page(entries?, |entry| entry.id))
}

pub async fn count_in_last_hour(db: &mut PgConnection, action: Action, actor: Uuid) -> Result<i64> {
    sqlx::query_scalar!(
        r#"select count(*) as "count!" from audit where action = $1 and actor_id = $2 and at > clock() - interval '1 hour'"#,
        action.to_string(),
        actor,
    )
    .fetch_one(db)
    .await
}

pub async fn with_ids(db: &mut PgConnection, ids: &[i64]) -> Result<Vec<Entry>> {
    entries!(db, "where id = any($1)", ids)
}

/// Credentials that someone has seen, of a resource that still exists.
#[derive(Serialize, ToSchema)]
#[schema(as = Exposure)]
pub struct RevealedCredentials {
    pub resource_id: ResourceId,
    pub team: String,
    pub offering: String,
    pub name: String,
    #[schema(value_type = String, format = DateTime)]
    pub last_read_at: Time,
}

pub async fn credentials_read_by(
    db: &mut PgConnection,
    person: PersonId,
) -> Result<Vec<RevealedCredentials>> {
    sqlx::query_as!(
        RevealedCredentials,
        r#"select r.id as resource_id, r.team, r.offering, r.name, max(a.at) as "last_read_at!"
           from audit a join resources r on r.id = a.resource_id
           where (a.actor_id = $1 or a.actor_id in (select id from tokens where maker_id = $1)) and a.action = $2 and r.phase <> 'deleted' group by r.id order by r.team, r.name"#,
        person.0,
        <&str>::from(Action::CredentialsRead),
    )
    .fetch_all(db)
    .await
}

/// The spec that an offering last had while its target was of this kind.
pub async fn earlier_offering(
    db: &mut PgConnection,
    offering: &str,
    group: &str,
    kind: &str,
) -> Result<Option<serde_json::Value>> {
    let query = sqlx::query_scalar!(
        r#"select detail -> 'before' as "spec!" from audit
           where offering = $1 and action = any($2) and detail #>> '{before,target,kind}' = $3
             and coalesce(substring(detail #>> '{before,target,apiVersion}' from '(.*)/'), '') = $4
           order by id desc limit 1"#,
        offering,
        &[Action::OfferingChanged, Action::OfferingRemoved].map(|action| action.to_string()),
        kind,
        group,
    );
    query.fetch_optional(db).await
}
