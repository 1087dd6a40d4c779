//! Loops that run without a person.

mod catalog;
mod check;
mod chores;
mod deliver;
mod listen;
mod notify;
mod observe;

use std::{sync::Arc, time::Duration};

use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

pub use self::catalog::inspect;
use crate::portal::Portal;

/// Starts every worker, once the catalog is there to serve from. They end when `stop` is cancelled.
pub async fn start(
    portal: &Arc<Portal>,
    catalog_selector: Option<String>,
    stop: &CancellationToken,
) -> anyhow::Result<JoinSet<()>> {
    let mut workers = JoinSet::new();
    workers.spawn(until(stop.clone(), catalog::remotes::run(portal.clone(), catalog_selector.clone())));
    let mut follower = catalog::Follower::new(portal.clone(), catalog_selector).await?;
    // Without the cluster, the last seen teams are enough to serve history and audit.
    _ = tokio::time::timeout(Duration::from_secs(5), follower.catch_up()).await;
    workers.spawn(until(stop.clone(), follower.run()));
    workers.spawn(until(stop.clone(), listen::run(portal.clone())));
    workers.spawn(until(stop.clone(), chores::run(portal.clone())));
    workers.spawn(until(stop.clone(), check::run(portal.clone())));
    workers.spawn(until(stop.clone(), notify::run(portal.clone())));
    workers.spawn(deliver::run(portal.clone(), stop.clone()));
    workers.spawn(observe::run(portal.clone(), stop.clone()));
    Ok(workers)
}

async fn until(stop: CancellationToken, worker: impl Future<Output = ()>) {
    stop.run_until_cancelled(worker).await;
}

/// A worker has nobody to tell but the log, and tries again on its next round.
fn logged<T>(doing: &str, outcome: Result<T, impl Into<anyhow::Error>>) -> Option<T> {
    outcome.map_err(|error| tracing::warn!("Could not {doing}: {:#}", error.into())).ok()
}
