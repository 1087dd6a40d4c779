//! Takes requests off the queue, and delivers each in a task of its own.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use tokio::task::{Id, JoinError, JoinSet};
use tokio_util::sync::CancellationToken;

use super::context::{Context, logged, logged_in_time};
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
        let mut limits = full(&running);
        while let Some((lease, delivery)) =
            logged_in_time("read the queue", portal.claim_delivery(&limits)).await.flatten()
        {
            let portal = portal.clone();
            let task = tasks.spawn(tokio::time::timeout(ATTEMPT_TIMEOUT, async move {
                logged(&format!("deliver the request {}", lease.request), portal.deliver(lease).await);
            }));
            // An attempt after a failed one is likely to be slow again.
            let expected = if lease.attempts > 1 { Duration::ZERO } else { SLOW_AFTER };
            running.insert(task.id(), Running { delivery, slow_from: Instant::now() + expected });
            while let Some(ended) = tasks.try_join_next_with_id() {
                running.remove(&id_of(ended));
            }
            limits = full(&running);
        }
        let mut poll = std::pin::pin!(tokio::time::sleep(POLL_INTERVAL));
        loop {
            tokio::select! {
                _ = queued.changed() => break,
                Some(ended) = tasks.join_next_with_id() => {
                    running.remove(&id_of(ended));
                    // Otherwise no request was waiting for its place.
                    if !limits.is_empty() {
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

fn full(running: &HashMap<Id, Running>) -> Full {
    let now = Instant::now();
    Full::of(&running.values().map(|one| (&one.delivery, one.slow_from <= now)).collect::<Vec<_>>())
}
