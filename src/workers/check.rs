//! Polls the running checks, each in its own task.

use std::time::Duration;

use tokio::task::JoinSet;

use super::context::{Context, logged};
use crate::portal::Topic;

const POLL_INTERVAL: Duration = Duration::from_secs(1);

pub async fn run(Context { portal, .. }: Context) {
    let mut queued = portal.subscribe(Topic::Checks);
    let mut running = JoinSet::new();
    loop {
        for run in logged("read the checks", portal.claim_checks().await).unwrap_or_default() {
            let portal = portal.clone();
            running.spawn(async move { logged("follow a check", portal.advance_check(run).await) });
        }
        tokio::select! {
            _ = queued.changed() => {}
            Some(_) = running.join_next() => {}
            () = tokio::time::sleep(POLL_INTERVAL) => {}
        }
    }
}
