//! Removes rows that have served their time.

use std::{sync::Arc, time::Duration};

use super::logged;
use crate::{portal::Portal, store::idempotency};

pub async fn run(portal: Arc<Portal>) {
    loop {
        logged("remove old sessions", portal.forget_old_sessions().await);
        logged(
            "remove old idempotency keys",
            async { idempotency::forget_old(&mut *portal.db.acquire().await?).await }.await,
        );
        tokio::time::sleep(Duration::from_secs(600)).await;
    }
}
