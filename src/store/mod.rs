//! SQL, checked at compile time, in plain functions that take a connection.

pub mod announcements;
pub mod audit;
pub mod catalog;
pub mod check_logs;
pub mod checks;
pub mod costs;
pub mod decisions;
pub mod dispatches;
pub mod header;
pub mod idempotency;
pub mod lifetimes;
pub mod logins;
mod matching;
pub mod notifications;
pub mod objects;
pub mod observer;
pub mod overview;
pub mod ownership;
pub mod pauses;
pub mod people;
pub mod queue;
pub mod references;
pub mod requests;
pub mod resources;
pub mod revisions;
mod schema;
pub mod seals;
pub mod secrets;
pub mod shares;
pub mod signals;
pub mod stacks;
pub mod submissions;
pub mod tallies;
pub mod timeline;
mod times;
pub mod tokens;

use std::time::Duration;

use anyhow::Context;
use futures::{Stream, TryStreamExt};
use serde::Serialize;
use sqlx::{
    ConnectOptions, Connection, PgConnection, PgPool,
    postgres::{PgConnectOptions, PgPoolOptions},
};

use crate::model::Time;

pub use matching::Matching;
pub use schema::{check_schema, migrate};

/// A connection that has been idle for less than this is used without a ping.
const MAX_IDLE_WITHOUT_PING: Duration = Duration::from_millis(100);

/// An ordinary request takes about 10 KB.
const MAX_PAGE_BYTES: usize = 8 << 20;

pub type Result<T> = sqlx::Result<T>;

/// One page of a list.
#[derive(Serialize, utoipa::ToSchema)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Pass this as `after` to get the next page. Null on the last one.
    pub next: Option<String>,
}

/// Which page to fetch: up to `limit` items that come after the one with the key `after`.
#[derive(Clone, Copy)]
pub struct Window<K> {
    pub after: Option<K>,
    pub limit: u16,
}

impl<K: ToString> Window<K> {
    pub fn first(limit: u16) -> Self {
        Self { after: None, limit }
    }

    /// Takes this page from an in-memory list that is sorted by `key`.
    pub fn of_sorted<T>(&self, items: impl Iterator<Item = T>, key: impl Fn(&T) -> K) -> Page<T>
    where
        K: Ord,
    {
        self.page(items.filter(|item| Some(key(item)) > self.after).collect(), key)
    }

    /// The query's row limit. One extra row shows whether there is a next page.
    fn fetch(&self) -> i64 {
        i64::from(self.limit) + 1
    }

    /// Reads a page of items that can be large. It ends early once they fill [`MAX_PAGE_BYTES`].
    async fn page_by_size<T>(
        &self,
        rows: impl Stream<Item = Result<T>>,
        key: impl Fn(&T) -> K,
        footprint: impl Fn(&T) -> usize,
    ) -> Result<Page<T>> {
        let mut rows = std::pin::pin!(rows);
        let (mut items, mut bytes) = (Vec::new(), 0);
        while let Some(item) = rows.try_next().await? {
            if bytes >= MAX_PAGE_BYTES {
                return Ok(Page { next: items.last().map(|last| key(last).to_string()), items });
            }
            bytes += footprint(&item);
            items.push(item);
        }
        Ok(self.page(items, key))
    }

    fn page<T>(&self, mut items: Vec<T>, key: impl Fn(&T) -> K) -> Page<T> {
        let has_more = items.len() > self.limit.into();
        items.truncate(self.limit.into());
        let next = if has_more { items.last().map(|last| key(last).to_string()) } else { None };
        Page { items, next }
    }
}

fn options(url: &str) -> anyhow::Result<PgConnectOptions> {
    let options: PgConnectOptions =
        url.parse().context("The database URL is not of the form postgres://USER:PASSWORD@HOST/DATABASE")?;
    Ok(options.application_name("automat").disable_statement_logging())
}

pub fn is_database_url(url: &str) -> bool {
    url.starts_with("postgres") && options(url).is_ok()
}

pub fn pool(url: &str) -> anyhow::Result<PgPool> {
    // A caller is better served by a quick 503 than by a long wait.
    let pool = PgPoolOptions::new().max_connections(16).acquire_timeout(Duration::from_secs(4));
    let pool = pool.after_connect(|db, _| {
        // A frozen replica must not keep its locks. No query here runs long enough to gain from JIT compilation.
        let settings = "set idle_in_transaction_session_timeout = '10s'; set jit = off";
        Box::pin(async move { sqlx::raw_sql(settings).execute(db).await.map(drop) })
    });
    let pool = pool.test_before_acquire(false).before_acquire(|db, connection| {
        Box::pin(async move { Ok(connection.idle_for < MAX_IDLE_WITHOUT_PING || db.ping().await.is_ok()) })
    });
    Ok(pool.connect_lazy_with(options(url)?))
}

pub async fn now(db: &mut PgConnection) -> Result<Time> {
    sqlx::query_scalar!(r#"select clock() as "now!""#).fetch_one(db).await
}
