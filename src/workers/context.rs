//! The dependencies that every worker gets.

use std::sync::Arc;

use sqlx::PgPool;

use crate::portal::{Backends, Clusters, Portal, Wakeups};

#[derive(Clone)]
pub struct Context {
    pub portal: Arc<Portal>,
    pub db: PgPool,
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
