//! Forwards PostgreSQL's `NOTIFY` signals to this process's `Wakeups`, and notices when the server has gone silent.

use std::time::Duration;

use anyhow::Context as _;
use sqlx::postgres::PgListener;
use tokio::time::timeout;

use super::context::{Context, logged};
use crate::store::{self, signals::CHANNEL};

const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);
const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(4);

pub async fn run(context: Context) {
    loop {
        logged("listen for changes", listen(&context).await);
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

/// Returns when the connection is lost.
async fn listen(Context { db, wakeups, .. }: &Context) -> anyhow::Result<()> {
    // A listener that is dropped on a silent connection never gives it back, so it has a pool of its own.
    let own = db.options().clone().connect_lazy_with((*db.connect_options()).clone());
    let mut listener = PgListener::connect_with(&own).await?;
    // A reconnection would lose signals unnoticed.
    listener.eager_reconnect(false);
    timeout(HEARTBEAT_TIMEOUT, listener.listen(CHANNEL)).await??;
    // Signals sent while there was no listener are lost, so make every subscriber read the database again.
    wakeups.wake_all();
    loop {
        let Ok(received) = timeout(HEARTBEAT_INTERVAL, listener.try_recv()).await else {
            timeout(HEARTBEAT_TIMEOUT, store::must_be_writable(&mut listener))
                .await
                .inspect_err(|_| wakeups.report_database_silent())
                .context("PostgreSQL has gone silent")??;
            continue;
        };
        let Some(notification) = received? else { return Ok(()) };
        match serde_json::from_str(notification.payload()) {
            Ok(signal) => wakeups.dispatch(signal),
            Err(_) => wakeups.wake_all(),
        }
    }
}
