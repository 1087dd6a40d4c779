//! Follows the checks that are running.

use std::{sync::Arc, time::Duration};

use futures::future::join_all;

use super::logged;
use crate::portal::{Portal, Topic};

const POLL: Duration = Duration::from_secs(1);

pub async fn run(portal: Arc<Portal>) {
    let mut queued = portal.hub.subscribe(Topic::Checks);
    loop {
        let due = logged("read the checks", portal.claim_checks().await).unwrap_or_default();
        let is_idle = due.is_empty();
        join_all(
            due.into_iter().map(async |run| logged("follow a check", portal.attend_to_check(run).await)),
        )
        .await;
        if is_idle {
            _ = tokio::time::timeout(POLL, queued.changed()).await;
        }
    }
}
