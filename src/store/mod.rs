//! SQL, checked at compile time, in plain functions that take a connection.

pub mod announcements;
pub mod audit;
pub mod catalog;
pub mod check_logs;
pub mod checks;
mod connections;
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
pub mod sessions;
pub mod shares;
pub mod signals;
pub mod stacks;
pub mod submissions;
pub mod tallies;
pub mod timeline;
mod times;
pub mod tokens;

use futures::{Stream, TryStreamExt};
use serde::Serialize;
use sqlx::PgConnection;

use crate::model::Time;

use connections::options;
pub use connections::{Pool, is_database_url, must_be_writable, pool};
pub use matching::Matching;
pub use schema::{check_schema, migrate};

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

pub async fn now(db: &mut PgConnection) -> Result<Time> {
    sqlx::query_scalar!(r#"select clock() as "now!""#).fetch_one(db).await
}
