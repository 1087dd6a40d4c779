//! Follows the checks that are running.

use std::{sync::Arc, time::Duration};

use tokio::task::JoinSet;

use super::logged;
use crate::portal::{Portal, Topic};

const POLL: Duration = Duration::from_secs(1);

pub async fn run(portal: Arc<Portal>) {
    let mut queued = portal.hub.subscribe(Topic::Checks);
    let mut running = JoinSet::new();
    loop {
        for run in logged("read the checks", portal.claim_checks().await).unwrap_or_default() {
            let portal = portal.clone();
            running.spawn(async move { logged("follow a check", portal.attend_to_check(run).await) });
        }
        tokio::select! {
            _ = queued.changed() => {}
            Some(_) = running.join_next() => {}
            () = tokio::time::sleep(POLL) => {}
        }
    }
}
