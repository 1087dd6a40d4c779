//! Takes requests off the queue. Each cluster and repository is a lane, and one that is slow fills only its own.

use std::{collections::HashMap, sync::Arc, time::Duration};

use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::logged;
use crate::portal::{Portal, Topic};

/// Deliveries mostly wait for the API server, so several run at once. Pushes to one repository would only race.
const AT_ONCE: usize = 6;
/// Finds what no notification announces: retries that have come due, and the requests of a dead worker.
const POLL: Duration = Duration::from_secs(1);

pub async fn run(portal: Arc<Portal>, stop: CancellationToken) {
    let mut queued = portal.hub.subscribe(Topic::Queue);
    let (mut running, mut lanes) = (JoinSet::new(), HashMap::<_, String>::new());
    while !stop.is_cancelled() {
        while let Some((lease, lane)) =
            logged("read the queue", portal.claim_delivery(&full(&lanes)).await).flatten()
        {
            let portal = portal.clone();
            lanes.insert(
                running
                    .spawn(async move {
                        let began = std::time::Instant::now();
                        logged("deliver a request", portal.deliver(lease).await);
                        portal.metrics().time_delivery(began.elapsed());
                    })
                    .id(),
                lane,
            );
        }
        tokio::select! {
            _ = queued.changed() => {}
            Some(ended) = running.join_next_with_id() => drop(lanes.remove(&ended.map_or_else(|error| error.id(), |(id, _)| id))),
            () = tokio::time::sleep(POLL) => {}
            () = stop.cancelled() => {}
        }
    }
    while running.join_next().await.is_some() {}
}

/// A repository's lane is its address, which no cluster's name can be.
fn full<K>(lanes: &HashMap<K, String>) -> Vec<String> {
    let is_full = |lane: &&String| {
        lane.contains('/') || lanes.values().filter(|other| other == lane).count() >= AT_ONCE
    };
    lanes.values().filter(is_full).cloned().collect()
}
