//! Looks at each stack that has been woken, in a task of its own.

use std::{collections::HashMap, time::Duration};

use tokio::task::JoinSet;

use super::context::{Context, logged};
use crate::portal::Topic;

/// Polling finds what no signal announces: steps that are tried again, and the stacks of a dead worker.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
const MAX_CONCURRENCY: usize = 4;

pub async fn run(Context { portal, .. }: Context) {
    let mut woken = portal.subscribe(Topic::Stacks);
    let mut running = JoinSet::new();
    // The stack of each running task.
    let mut busy = HashMap::new();
    loop {
        while busy.len() < MAX_CONCURRENCY {
            let stacks: Vec<_> = busy.values().copied().collect();
            let Some(claim) = logged("read the stacks", portal.claim_stack(&stacks).await).flatten() else {
                break;
            };
            let (portal, stack) = (portal.clone(), claim.stack);
            let task = running.spawn(async move {
                logged(&format!("roll out the stack {stack}"), portal.roll_out(&claim).await)
            });
            busy.insert(task.id(), stack);
        }
        tokio::select! {
            _ = woken.changed() => {}
            Some(ended) = running.join_next_with_id() => {
                busy.remove(&ended.map_or_else(|error| error.id(), |(id, _)| id));
            }
            () = tokio::time::sleep(POLL_INTERVAL) => {}
        }
    }
}
