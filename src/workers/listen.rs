//! Passes PostgreSQL's notifications on to this process's hub.

use std::{sync::Arc, time::Duration};

use sqlx::postgres::PgListener;

use super::logged;
use crate::{portal::Portal, store::news::CHANNEL};

pub async fn run(portal: Arc<Portal>) {
    loop {
        logged("listen for changes", listen(&portal).await);
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

/// Returns when the connection is lost.
async fn listen(portal: &Portal) -> sqlx::Result<()> {
    let mut listener = PgListener::connect_with(&portal.db).await?;
    listener.listen(CHANNEL).await?;
    // Whatever was announced while nobody listened is lost, so everyone reads afresh.
    portal.hub.wake_all();
    while let Some(notification) = listener.try_recv().await? {
        match serde_json::from_str(notification.payload()) {
            Ok(news) => portal.hub.spread(news),
            Err(_) => portal.hub.wake_all(),
        }
    }
    Ok(())
}
