//! Takes requests off the queue.

use std::{sync::Arc, time::Duration};

use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::logged;
use crate::portal::{Portal, Topic};

/// Deliveries mostly wait for the API server, so several run at once.
const AT_ONCE: usize = 6;
/// Finds what no notification announces: retries that have come due, and the requests of a dead worker.
const POLL: Duration = Duration::from_secs(1);

pub async fn run(portal: Arc<Portal>, stop: CancellationToken) {
    let mut queued = portal.hub.subscribe(Topic::Queue);
    let mut running = JoinSet::new();
    while !stop.is_cancelled() {
        while running.len() < AT_ONCE
            && let Some(lease) = logged("read the queue", portal.claim_delivery().await).flatten()
        {
            let portal = portal.clone();
            running.spawn(async move { logged("deliver a request", portal.deliver(lease).await) });
        }
        tokio::select! {
            _ = queued.changed() => {}
            Some(_) = running.join_next() => {}
            () = tokio::time::sleep(POLL) => {}
            () = stop.cancelled() => {}
        }
    }
    while running.join_next().await.is_some() {}
}
