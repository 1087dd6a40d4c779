//! The dependencies that every worker gets.

use std::{sync::Arc, time::Duration};

use crate::{
    portal::{Backends, Clusters, Portal, Wakeups},
    store::Pool,
};

#[derive(Clone)]
pub struct Context {
    pub portal: Arc<Portal>,
    pub db: Pool,
    pub clusters: Arc<Clusters>,
    pub wakeups: Arc<Wakeups>,
}

impl Context {
    pub fn new(Backends { db, clusters, wakeups }: Backends, portal: Arc<Portal>) -> Self {
        Self { portal, db, clusters, wakeups }
    }
}

/// Logs an error and drops it. A worker has no caller to report to, and tries again in its next round.
pub fn logged<T>(doing: &str, outcome: std::result::Result<T, impl Into<anyhow::Error>>) -> Option<T> {
    outcome.map_err(|error| tracing::warn!("Could not {doing}: {:#}", error.into())).ok()
}

/// Like [`logged`], for a query that a worker's whole loop waits for. One connection can go silent while the others work.
pub async fn logged_in_time<T, E: Into<anyhow::Error>>(
    doing: &str,
    query: impl Future<Output = Result<T, E>>,
) -> Option<T> {
    logged(doing, logged(doing, tokio::time::timeout(Duration::from_secs(10), query).await)?)
}
