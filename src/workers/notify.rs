//! Groups notices, and sends notifications. Each receiver has its own task, so a dead one delays no other.

use std::time::Duration;

use tokio::task::JoinSet;

use super::context::{Context, logged};
use crate::portal::Topic;

const GROUPING_INTERVAL: Duration = Duration::from_millis(500);
/// Polling finds the retries that have come due.
const POLL_INTERVAL: Duration = Duration::from_secs(3);

pub async fn run(Context { portal, .. }: Context) {
    let mut new_notices = portal.subscribe(Topic::Notices);
    let mut sending = JoinSet::new();
    loop {
        let is_grouping = logged("gather notices", portal.group_notices().await) == Some(true);
        for claimed in
            logged("read the notification queue", portal.claim_dispatches().await).unwrap_or_default()
        {
            let portal = portal.clone();
            sending.spawn(async move { logged("send a notification", portal.dispatch(claimed).await) });
        }
        tokio::select! {
            _ = new_notices.changed(), if !is_grouping => {}
            Some(_) = sending.join_next() => {}
            () = tokio::time::sleep(if is_grouping { GROUPING_INTERVAL } else { POLL_INTERVAL }) => {}
        }
    }
}
