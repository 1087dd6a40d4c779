//! Statistics for the home page, the platform pages and the metrics.

use sqlx::PgConnection;

use super::Result;
use crate::{
    health::Health,
    model::{PersonId, ResourceId, State, Time},
};

/// How many days the statistics cover.
pub const DAYS: i32 = 30;
/// Percentiles use at most this many of the latest requests.
pub const MAX_TIMED_REQUESTS: i64 = 500;

/// How many requests and resources need attention in each way.
pub struct AttentionCounts {
    pub awaiting: i64,
    pub failed: i64,
    pub delayed: i64,
    pub unhealthy: i64,
    pub drifted: i64,
    pub expiring: i64,
}

/// `teams` is `None` for every team.
pub async fn attention_counts(db: &mut PgConnection, teams: Option<&[String]>) -> Result<AttentionCounts> {
    sqlx::query_as!(
        AttentionCounts,
        r#"with own as not materialized (select *, parent_id is not null as is_component from resources
                                         where not finished and ($1::text[] is null or team = any($1)))
           select (select count(*) from requests where state = 'awaiting_approval' and ($1 is null or team = any($1))) as "awaiting!",
                  (select count(*) from requests_needing_attention('failed') where $1 is null or team = any($1)) as "failed!",
                  (select count(*) from requests_needing_attention('delayed') where $1 is null or team = any($1)) as "delayed!",
                  (select count(*) from own
                   where needs_attention('unhealthy', phase, health, health_since, is_component, reappeared, drift, warned)) as "unhealthy!",
                  (select count(*) from own
                   where needs_attention('drifted', phase, health, health_since, is_component, reappeared, drift, warned)) as "drifted!",
                  (select count(*) from own
                   where needs_attention('expiring', phase, health, health_since, is_component, reappeared, drift, warned)) as "expiring!""#,
        teams,
    )
    .fetch_one(db)
    .await
}

/// One of the newest resources that a person owns in a stage.
pub struct Owned {
    pub id: ResourceId,
    /// How many they own in that stage.
    pub total: i64,
}

/// Up to `limit` for each stage, newest first. Components are left to their stacks.
pub async fn owned_by_stage(
    db: &mut PgConnection,
    owner: PersonId,
    teams: Option<&[String]>,
    limit: i64,
) -> Result<Vec<Owned>> {
    sqlx::query_as!(
        Owned,
        r#"select id as "id!", total as "total!"
           from (select id, count(*) over stage as total, row_number() over (stage order by id desc) as rank from resources
                 where owner_id = $1 and phase <> 'deleted' and not finished and parent_id is null and ($2::text[] is null or team = any($2))
                 window stage as (partition by stage_of(team, cluster, namespace))) ranked
           where rank <= $3 order by id desc"#,
        owner.0,
        teams,
        limit,
    )
    .fetch_all(db)
    .await
}

pub async fn open_by_state(db: &mut PgConnection) -> Result<Vec<(State, i64)>> {
    sqlx::query!(r#"select state as "state: State", count(*) as "count!" from requests where finished_at is null group by 1"#)
        .map(|row| (row.state, row.count))
        .fetch_all(db)
        .await
}

/// The age in seconds of the oldest queued request and of the oldest lost watch. Zero if there is none.
pub struct Lags {
    pub queue: f64,
    pub watch: f64,
}

pub async fn lags(db: &mut PgConnection) -> Result<Lags> {
    sqlx::query_as!(
        Lags,
        r#"select (select coalesce(extract(epoch from clock() - min(coalesce(approved_at, created_at))), 0)::float8 from requests r
                   where state = 'queued' and not exists (select from pauses_of(r.offering, r.resource_id))) as "queue!",
                  (select coalesce(extract(epoch from clock() - min(since)), 0)::float8 from stale_kinds) as "watch!""#
    )
    .fetch_one(db)
    .await
}

/// How long requests waited, in seconds.
pub struct Timing {
    /// `None` for all offerings together.
    pub offering: Option<String>,
    pub count: i64,
    pub median: f64,
    /// The 95th percentile.
    pub slow: f64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Wait {
    /// From submission to the last approval.
    Approval,
    /// From delivery until it was first healthy.
    Readiness,
}

pub async fn timings(db: &mut PgConnection, wait: Wait) -> Result<Vec<Timing>> {
    sqlx::query_as!(
        Timing,
        r#"select offering as "offering?", count(*) as "count!", percentile_cont(0.5) within group (order by seconds) as "median!",
                  percentile_cont(0.95) within group (order by seconds) as "slow!"
           from ((select offering, date_part('epoch', approved_at - created_at) as seconds from requests
                  where $1 and approved_at > clock() - make_interval(days => $2) order by approved_at desc limit $3)
                 union all
                 (select offering, date_part('epoch', ready_at - finished_at) from requests
                  where not $1 and ready_at > clock() - make_interval(days => $2) order by ready_at desc limit $3)) waits
           where seconds is not null group by rollup (offering) having count(*) > 0 order by offering nulls first"#,
        wait == Wait::Approval,
        DAYS,
        MAX_TIMED_REQUESTS,
    )
    .fetch_all(db)
    .await
}

/// What the outputs `next_backup` and `last_good_backup` say of a resource that has a backup schedule.
pub struct BackupState {
    pub next_backup: Option<String>,
    pub last_good_backup: Option<String>,
    pub created_at: Time,
    pub health: Health,
}

pub async fn backup_states(db: &mut PgConnection) -> Result<Vec<BackupState>> {
    sqlx::query_as!(
        BackupState,
        r#"select outputs ->> 'next_backup' as next_backup, outputs ->> 'last_good_backup' as last_good_backup, created_at,
                  health as "health: Health"
           from resources where outputs ? 'next_backup' and phase = 'live'"#
    )
    .fetch_all(db)
    .await
}
