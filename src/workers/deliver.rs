//! Takes requests off the queue, and delivers each in a task of its own.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::context::{Context, logged};
use crate::{
    model::delivery_slots::{Delivery, Full, SLOW_AFTER},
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
        while let Some((lease, delivery)) =
            logged("read the queue", portal.claim_delivery(&full(&running)).await).flatten()
        {
            let portal = portal.clone();
            let task = tasks.spawn(tokio::time::timeout(ATTEMPT_TIMEOUT, async move {
                logged(&format!("deliver the request {}", lease.request), portal.deliver(lease).await);
            }));
            // An attempt after a failed one is likely to be slow again.
            let expected = if lease.attempts > 1 { Duration::ZERO } else { SLOW_AFTER };
            running.insert(task.id(), Running { delivery, slow_from: Instant::now() + expected });
        }
        tokio::select! {
            _ = queued.changed() => {}
            Some(ended) = tasks.join_next_with_id() => {
                running.remove(&ended.map_or_else(|error| error.id(), |(id, _)| id));
            }
            () = tokio::time::sleep(POLL_INTERVAL) => {}
            () = stop.cancelled() => {}
        }
    }
    while tasks.join_next().await.is_some() {}
}

fn full<Task>(running: &HashMap<Task, Running>) -> Full {
    let now = Instant::now();
    Full::of(&running.values().map(|one| (&one.delivery, one.slow_from <= now)).collect::<Vec<_>>())
}
