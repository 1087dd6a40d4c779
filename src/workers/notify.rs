//! Gathers notices, and sends notifications. Each receiver has a task of its own, so a dead one holds up no other.

use std::time::Duration;

use tokio::task::JoinSet;

use super::context::{Context, logged};
use crate::portal::Topic;

const WHILE_GATHERING: Duration = Duration::from_millis(500);
/// Finds retries that have come due.
const POLL: Duration = Duration::from_secs(3);

pub async fn run(Context { portal, .. }: Context) {
    let (mut noticed, mut sending) = (portal.subscribe(Topic::Notices), JoinSet::new());
    loop {
        let is_gathering = logged("gather notices", portal.gather_notices().await) == Some(true);
        for claimed in
            logged("read the notification queue", portal.claim_dispatches().await).unwrap_or_default()
        {
            let portal = portal.clone();
            sending.spawn(async move { logged("send a notification", portal.dispatch(claimed).await) });
        }
        tokio::select! {
            _ = noticed.changed(), if !is_gathering => {}
            Some(_) = sending.join_next() => {}
            () = tokio::time::sleep(if is_gathering { WHILE_GATHERING } else { POLL }) => {}
        }
    }
}
