//! Forwards PostgreSQL's `NOTIFY` signals to this process's `Wakeups`. Its connection also stands for all the others: when
//! it is lost, read-only or silent, they are replaced.

use std::time::Duration;

use anyhow::Context as _;
use sqlx::postgres::PgListener;
use tokio::time::{error::Elapsed, timeout};

use super::context::{Context, logged};
use crate::store::{self, signals::CHANNEL};

const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);
const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(4);

pub async fn run(context: Context) {
    let mut was_listening = false;
    loop {
        let listener = connect(&context).await;
        let is_listening = listener.is_ok();
        let outcome = async { listen(&context, listener?).await }.await;
        context.db.reconnect();
        // After a lost connection that cannot be opened again, a query on another connection may never end either.
        if (was_listening && !is_listening) || outcome.as_ref().is_err_and(|error| error.is::<Elapsed>()) {
            context.wakeups.report_database_silent();
        }
        was_listening = is_listening;
        logged("listen for changes", outcome);
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

async fn connect(Context { db, .. }: &Context) -> anyhow::Result<PgListener> {
    // A listener that is dropped on a silent connection never gives it back, so it has a pool of its own.
    let mut listener = PgListener::connect_with(&db.separate()).await?;
    // A reconnection would lose signals unnoticed.
    listener.eager_reconnect(false);
    timeout(HEARTBEAT_TIMEOUT, listener.listen(CHANNEL)).await??;
    Ok(listener)
}

/// Returns when the connection is lost.
async fn listen(Context { wakeups, .. }: &Context, mut listener: PgListener) -> anyhow::Result<()> {
    // Signals sent while there was no listener are lost, so make every subscriber read the database again.
    wakeups.wake_all();
    loop {
        let Ok(received) = timeout(HEARTBEAT_INTERVAL, listener.try_recv()).await else {
            timeout(HEARTBEAT_TIMEOUT, store::must_be_writable(&mut listener))
                .await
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
