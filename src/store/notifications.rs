//! Notices and notifications. A notice records one event. Similar notices are grouped into one notification, which
//! is then listed for each of its recipients.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::{PgConnection, types::Json};
use utoipa::ToSchema;

use super::{Page, Result, Window};
use crate::{
    crd::Event,
    model::{PersonId, RequestId, ResourceId, Time, approvals::Deciders, text_enum},
};

text_enum! {
    /// How a request's wait has ended.
    #[schema(as = NotifiedDecision)]
    pub enum Decision {
        Approved,
        Rejected,
        Lapsed,
        Cancelled,
    }
}

/// One thing that a notification tells of.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = NotificationItem)]
pub struct Item {
    pub offering: String,
    pub name: String,
    #[serde(default)]
    pub stage: Option<String>,
    pub resource_id: ResourceId,
    pub request_id: Option<RequestId>,
    pub detail: String,
    /// Only for the event `decided`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decision: Option<Decision>,
    /// Only for a policy's webhook: what the request changes, a line each.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<String>,
    /// Only for a policy's webhook.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub monthly_cost: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Audience {
    Team,
    Requester(Option<PersonId>),
    Deciders(Deciders),
    /// The team is told instead if the owner is not one of its members.
    Owner(PersonId),
    /// Someone with a share.
    Guest(PersonId),
    /// The groups that an admin has stood in for.
    Groups(Vec<String>),
    /// Like `Groups`, for a stage's credential readers. Only the team's members in these groups are told.
    MembersIn(Vec<String>),
    /// Only the webhook of this policy.
    Policy(String),
}

/// Notices with the same team, event, cause and audience. They become one notification.
pub struct NoticeGroup {
    pub team: String,
    pub event: Event,
    pub audience: Json<Audience>,
    pub items: Json<Vec<Item>>,
    pub count: i32,
}

#[derive(Clone, Serialize, ToSchema)]
pub struct Notification {
    pub id: i64,
    pub team: String,
    #[schema(value_type = String, example = "approval_needed")]
    pub event: Event,
    /// Up to 20 of `count`.
    #[schema(value_type = Vec<Item>)]
    pub items: Json<Vec<Item>>,
    pub count: i32,
    #[schema(value_type = String, format = DateTime)]
    pub at: Time,
    pub unread: bool,
}

pub async fn add_notice(
    db: &mut PgConnection,
    team: &str,
    event: Event,
    cause: &str,
    audience: &Audience,
    item: &Item,
) -> Result<()> {
    sqlx::query!(
        "insert into notices (team, event, cause, audience, item) values ($1, $2, $3, $4, $5)",
        team,
        event as _,
        cause,
        json!(audience),
        json!(item),
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Removes and returns the groups that have had no new notice for 2 seconds, or are 30 seconds old. A lock lets one
/// replica do this at a time, which also makes notifications commit in the order of their ids.
pub async fn take_notice_groups(tx: &mut PgConnection) -> Result<Vec<NoticeGroup>> {
    sqlx::query!("select pg_advisory_xact_lock(hashtext('automat.notices'))").execute(&mut *tx).await?;
    sqlx::query_as!(
        NoticeGroup,
        r#"with over as (select team, event, cause, audience from notices group by 1, 2, 3, 4
                         having max(at) < now() - interval '2 seconds' or min(at) < now() - interval '30 seconds' order by min(id) limit 100),
                taken as (delete from notices n using over o where (n.team, n.event, n.cause, n.audience) = (o.team, o.event, o.cause, o.audience) returning n.*)
           select team as "team!", event as "event!: Event", audience as "audience!: _", count(*)::int as "count!",
                  to_jsonb((array_agg(item order by id))[:20]) as "items!: _"
           from taken group by team, event, cause, audience order by min(id)"#
    )
    .fetch_all(tx)
    .await
}

pub async fn has_notices(db: &mut PgConnection) -> Result<bool> {
    sqlx::query_scalar!(r#"select exists (select from notices) as "any!""#).fetch_one(db).await
}

pub async fn insert(
    db: &mut PgConnection,
    team: &str,
    event: Event,
    items: &[Item],
    count: i32,
) -> Result<i64> {
    sqlx::query_scalar!(
        "insert into notifications (team, event, items, count) values ($1, $2, $3, $4) returning id",
        team,
        event as _,
        json!(items),
        count
    )
    .fetch_one(db)
    .await
}

/// Selects a notification's recipients: the people in any of `groups`, or `only` one of them.
#[derive(Clone, Copy)]
pub struct Recipients<'a> {
    /// `None` for a person in whichever group.
    pub groups: Option<&'a [String]>,
    /// They must be in one of these too.
    pub within: Option<&'a [String]>,
    /// Whether they may read it without being in the team.
    pub are_guests: bool,
    pub only: Option<PersonId>,
    pub except: Option<PersonId>,
    /// People who last signed in longer ago are left out, because their groups may have changed.
    pub confirmed_within: Duration,
}

/// Adds the notification to each recipient's inbox. Returns each of them, and whether they also want an email.
pub async fn add_recipients(
    db: &mut PgConnection,
    notification: i64,
    recipients: &Recipients<'_>,
) -> Result<Vec<(PersonId, bool)>> {
    sqlx::query!(
        r#"with circle as (select id, email, wants_email from people
                           where ($2::text[] is null or groups && $2) and ($7::text[] is null or groups && $7)
                             and offboarded_at is null and id = coalesce($3, id) and id is distinct from $4
                             and signed_in_at > clock() - make_interval(secs => $5)),
                addressed as (insert into recipients select id, $1, $6 from circle on conflict do nothing)
           select id as "id!: PersonId", wants_email and email is not null as "by_email!" from circle"#,
        notification,
        recipients.groups,
        recipients.only as _,
        recipients.except as _,
        recipients.confirmed_within.as_secs_f64(),
        recipients.are_guests,
        recipients.within,
    )
    .map(|row| (row.id, row.by_email))
    .fetch_all(db)
    .await
}

pub async fn get(db: &mut PgConnection, id: i64) -> Result<Notification> {
    sqlx::query_as!(Notification, r#"select id, team, event as "event: _", items as "items: _", count, at, false as "unread!" from notifications where id = $1"#, id)
        .fetch_one(db)
        .await
}

/// A person's notifications, newest first. `teams` is `None` for someone who sees every team.
pub async fn of(
    db: &mut PgConnection,
    person: PersonId,
    teams: Option<&[String]>,
    window: Window<i64>,
) -> Result<Page<Notification>> {
    let query = sqlx::query_as!(
        Notification,
        r#"select n.id, team, event as "event: _", items as "items: _", count, at, not is_read and n.id > (select read_up_to from people where id = $1) as "unread!"
           from recipients r join notifications n on n.id = r.notification_id
           where person_id = $1 and notification_id < $3 and ($2::text[] is null or team = any($2) or is_guest) order by notification_id desc limit $4"#,
        person.0,
        teams,
        window.after.unwrap_or(i64::MAX),
        window.fetch(),
    );
    Ok(window.page(query.fetch_all(db).await?, |notification| notification.id))
}

/// Marks as read the notification `opened`, and each one whose only item has all that `about` has.
pub async fn mark_read(
    db: &mut PgConnection,
    person: PersonId,
    opened: Option<i64>,
    about: &serde_json::Value,
) -> Result<()> {
    sqlx::query!(
        "update recipients set is_read = true from notifications n
         where person_id = $1 and not is_read and notification_id > (select read_up_to from people where id = $1)
           and n.id = notification_id and (n.id = $2 or (n.count = 1 and n.items -> 0 @> $3))",
        person.0,
        opened,
        about,
    )
    .execute(db)
    .await?;
    Ok(())
}

#[derive(Serialize, ToSchema)]
pub struct Preferences {
    /// Whether notifications also come by email.
    pub email: bool,
    /// Every notification up to this id has been read.
    pub read_up_to: i64,
}

/// Updates the preferences that are `Some`, and returns all of them.
pub async fn preferences(
    db: &mut PgConnection,
    person: PersonId,
    email: Option<bool>,
    read_up_to: Option<i64>,
) -> Result<Preferences> {
    if email.is_some() || read_up_to.is_some() {
        sqlx::query!(
            "update people set wants_email = coalesce($2, wants_email),
                               read_up_to = least(coalesce($3, read_up_to), (select coalesce(max(id), 0) from notifications))
             where id = $1",
            person.0,
            email,
            read_up_to,
        )
        .execute(&mut *db)
        .await?;
    }
    sqlx::query_as!(
        Preferences,
        "select wants_email as email, read_up_to from people where id = $1",
        person.0
    )
    .fetch_one(db)
    .await
}

pub async fn delete_old(db: &mut PgConnection) -> Result<()> {
    sqlx::query!("delete from notifications where at < clock() - interval '90 days'").execute(db).await?;
    Ok(())
}
