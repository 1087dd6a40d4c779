//! Forwards PostgreSQL's `NOTIFY` signals to this process's `Wakeups`.

use std::time::Duration;

use sqlx::postgres::PgListener;

use super::context::{Context, logged};
use crate::store::signals::CHANNEL;

pub async fn run(context: Context) {
    loop {
        logged("listen for changes", listen(&context).await);
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

/// Returns when the connection is lost.
async fn listen(Context { db, wakeups, .. }: &Context) -> sqlx::Result<()> {
    let mut listener = PgListener::connect_with(db).await?;
    listener.listen(CHANNEL).await?;
    // Signals sent while there was no listener are lost, so make every subscriber read the database again.
    wakeups.wake_all();
    while let Some(notification) = listener.try_recv().await? {
        match serde_json::from_str(notification.payload()) {
            Ok(signal) => wakeups.dispatch(signal),
            Err(_) => wakeups.wake_all(),
        }
    }
    Ok(())
}
