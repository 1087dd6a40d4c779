//! Statistics across all teams, for the overview page and the metrics.

use sqlx::PgConnection;

use super::Result;
use crate::{
    health::Health,
    model::{State, Time},
};

/// How many days the statistics cover.
pub const DAYS: i32 = 30;
/// Percentiles use at most this many of the latest requests.
pub const MAX_TIMED_REQUESTS: i64 = 500;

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

/// The age in seconds of the oldest queued request and of the oldest lost watch. Zero if there is none.
pub struct Lags {
    pub queue: f64,
    pub watch: f64,
}

pub async fn lags(db: &mut PgConnection) -> Result<Lags> {
    sqlx::query_as!(
        Lags,
        r#"select (select coalesce(extract(epoch from clock() - min(coalesce(approved_at, created_at))), 0)::float8 from requests r
                   where state = 'queued' and not exists (select from pauses_of(r.offering))) as "queue!",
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
