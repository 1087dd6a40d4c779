//! Figures over all teams.

use chrono::NaiveDate;
use sqlx::PgConnection;

use super::{Result, requests::State};
use crate::health::Health;

/// How far back the figures over time go.
pub const DAYS: i32 = 30;

pub async fn by_health(db: &mut PgConnection) -> Result<Vec<(Health, i64)>> {
    sqlx::query!(
        r#"select case when s.since is null then r.health else 'unknown' end as "health!: Health", count(*) as "count!"
           from resources r
           left join stale_kinds s on (s.cluster, s.api_group, s.kind) = (r.cluster, r.api_group, r.kind) and r.phase = 'live'
           where r.phase <> 'deleted' and not r.finished group by 1 order by 2 desc, 1"#
    )
    .map(|row| (row.health, row.count))
    .fetch_all(db)
    .await
}

pub async fn awaiting_approval(db: &mut PgConnection) -> Result<i64> {
    sqlx::query_scalar!(r#"select count(*) as "count!" from requests where state = 'awaiting_approval'"#)
        .fetch_one(db)
        .await
}

pub async fn open_by_state(db: &mut PgConnection) -> Result<Vec<(State, i64)>> {
    sqlx::query!(r#"select state as "state: State", count(*) as "count!" from requests where finished_at is null group by 1"#)
        .map(|row| (row.state, row.count))
        .fetch_all(db)
        .await
}

/// In seconds. Zero where nothing lags.
pub struct Lags {
    pub queue: f64,
    pub watch: f64,
}

pub async fn lags(db: &mut PgConnection) -> Result<Lags> {
    sqlx::query_as!(
        Lags,
        r#"select (select coalesce(extract(epoch from clock() - min(coalesce(approved_at, created_at))), 0)::float8 from requests r
                   where state = 'queued' and not exists (select from pauses p where p.offering is null or p.offering = r.offering)) as "queue!",
                  (select coalesce(extract(epoch from clock() - min(since)), 0)::float8 from stale_kinds) as "watch!""#
    )
    .fetch_one(db)
    .await
}

/// For each day in UTC, oldest first.
pub async fn requests_per_day(db: &mut PgConnection) -> Result<Vec<(NaiveDate, i64)>> {
    sqlx::query!(
        r#"select day as "day!", (select count(*) from requests where created_at >= day::timestamp at time zone 'UTC'
                                  and created_at < (day + 1)::timestamp at time zone 'UTC') as "count!"
           from generate_series($1::int - 1, 0, -1) ago, lateral (select (clock() at time zone 'UTC')::date - ago as day) days"#,
        DAYS,
    )
    .map(|row| (row.day, row.count))
    .fetch_all(db)
    .await
}

/// How long something took, in seconds.
pub struct Timing {
    /// `None` for all offerings together.
    pub offering: Option<String>,
    pub count: i64,
    pub median: f64,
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
           from (select offering, extract(epoch from case when $1 then approved_at - created_at else ready_at - finished_at end)::float8 as seconds
                 from requests where created_at > clock() - make_interval(days => $2)) waits
           where seconds is not null group by rollup (offering) having count(*) > 0 order by offering nulls first"#,
        wait == Wait::Approval,
        DAYS,
    )
    .fetch_all(db)
    .await
}
