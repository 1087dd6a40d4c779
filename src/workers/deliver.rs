//! Takes requests off the queue, and delivers each in a task of its own.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use tokio::task::{Id, JoinError, JoinSet};
use tokio_util::sync::CancellationToken;

use super::context::{Context, logged, logged_in_time};
use crate::{
    model::delivery_slots::{Capacity, Delivery, SLOW_AFTER},
    portal::Topic,
};

/// Polling finds what no signal announces: postponed attempts that have come due, the requests of a dead worker, and
/// the places that slow deliveries have freed.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// Ends an attempt that hangs on a silent connection. Its lease has run out long before.
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(600);

struct Running {
    delivery: Delivery,
    slow_from: Instant,
}

pub async fn run(Context { portal, .. }: Context, stop: CancellationToken) {
    let mut queued = portal.subscribe(Topic::Queue);
    let mut tasks = JoinSet::new();
    let mut running = HashMap::new();
    while !stop.is_cancelled() {
        while let Some(ended) = tasks.try_join_next_with_id() {
            running.remove(&id_of(ended));
        }
        let before = capacity(&running);
        let claimed =
            logged_in_time("read the queue", portal.claim_deliveries(&before)).await.unwrap_or_default();
        let destinations: Vec<_> = claimed.iter().map(|(_, delivery)| delivery.destination.clone()).collect();
        for (lease, delivery) in claimed {
            let portal = portal.clone();
            let task = tasks.spawn(tokio::time::timeout(ATTEMPT_TIMEOUT, async move {
                logged(&format!("deliver the request {}", lease.request), portal.deliver(lease).await);
            }));
            // An attempt after a failed one is likely to be slow again.
            let expected = if lease.attempts > 1 { Duration::ZERO } else { SLOW_AFTER };
            running.insert(task.id(), Running { delivery, slow_from: Instant::now() + expected });
        }
        let after = capacity(&running);
        if after.is_worth_another_claim(&before, &destinations) {
            continue;
        }
        let mut poll = std::pin::pin!(tokio::time::sleep(POLL_INTERVAL));
        loop {
            tokio::select! {
                _ = queued.changed() => break,
                Some(ended) = tasks.join_next_with_id() => {
                    running.remove(&id_of(ended));
                    if before.has_anything_full() || after.has_anything_full() {
                        break;
                    }
                }
                () = &mut poll => break,
                () = stop.cancelled() => break,
            }
        }
    }
    while tasks.join_next().await.is_some() {}
}

fn id_of<T>(ended: Result<(Id, T), JoinError>) -> Id {
    ended.map_or_else(|error| error.id(), |(id, _)| id)
}

fn capacity(running: &HashMap<Id, Running>) -> Capacity {
    let now = Instant::now();
    Capacity::left_by(&running.values().map(|one| (&one.delivery, one.slow_from <= now)).collect::<Vec<_>>())
}
