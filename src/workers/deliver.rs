//! Takes requests off the queue, and delivers each in a task of its own.

use std::{collections::HashMap, time::Duration};

use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::context::{Context, logged};
use crate::{model::Destination, portal::Topic};

/// Polling finds what no signal announces: postponed attempts that have come due, and the requests of a dead worker.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

pub async fn run(Context { portal, .. }: Context, stop: CancellationToken) {
    let mut queued = portal.subscribe(Topic::Queue);
    let mut running = JoinSet::new();
    // The destination of each running task.
    let mut destinations = HashMap::new();
    while !stop.is_cancelled() {
        while let Some((lease, destination)) =
            logged("read the queue", portal.claim_delivery(&full(&destinations)).await).flatten()
        {
            let portal = portal.clone();
            let task = running.spawn(async move {
                logged(&format!("deliver the request {}", lease.request), portal.deliver(lease).await);
            });
            destinations.insert(task.id(), destination);
        }
        tokio::select! {
            _ = queued.changed() => {}
            Some(ended) = running.join_next_with_id() => {
                destinations.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
            }
            () = tokio::time::sleep(POLL_INTERVAL) => {}
            () = stop.cancelled() => {}
        }
    }
    while running.join_next().await.is_some() {}
}

/// The destinations that are at their concurrency limit.
fn full<Task>(running: &HashMap<Task, Destination>) -> Vec<Destination> {
    let is_full = |destination: &&Destination| {
        running.values().filter(|other| other == destination).count() >= destination.max_concurrency()
    };
    running.values().filter(is_full).cloned().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repository_takes_one_delivery_at_a_time_even_without_a_slash_in_its_url() {
        let repository = Destination::Repository("git@example.com:platform.git".into());
        let cluster = Destination::Cluster("local".into());
        let mut running: HashMap<_, _> = (1..6).map(|task| (task, cluster.clone())).collect();
        running.insert(0, repository.clone());
        assert_eq!(full(&running), [repository]);
        running.insert(0, cluster.clone());
        assert!(full(&running).contains(&cluster));
    }
}
