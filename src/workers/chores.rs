//! Periodic maintenance jobs. Each is safe to run on every replica at once.

use std::time::Duration;

use super::context::{Context, logged};
use crate::store::{check_logs, idempotency, logins, submissions, tallies};

pub async fn run(Context { portal, db, clusters, .. }: Context) {
    let seal = async || {
        while let Some(head) = logged("seal the audit log", portal.seal().await).flatten() {
            // If the process log is shipped elsewhere, it keeps a copy of the head that a database user cannot
            // change.
            tracing::info!("Sealed the audit log up to {head}");
        }
    };
    let deadlines = async || {
        logged("lapse old requests", portal.lapse_overdue().await);
        logged("attend to lifetimes", portal.enforce_lifetimes().await);
        logged("notify of resources that have stopped flapping", portal.notify_settled().await);
    };
    let find_outdated = async {
        let mut catalog = clusters.changes();
        loop {
            for cluster in clusters.handles() {
                logged("compare resources with their offerings", portal.find_outdated(&cluster).await);
            }
            // Also run on a timer: a request that was submitted before its offering changed can be delivered at any
            // time.
            _ = tokio::time::timeout(Duration::from_secs(30), catalog.changed()).await;
        }
    };
    let clean_up = async || {
        logged(
            "remove old notifications",
            async { crate::store::notifications::delete_old(&mut *db.acquire().await?).await }.await,
        );
        logged(
            "remove old logs of checks",
            async { check_logs::delete_old(&mut *db.acquire().await?).await }.await,
        );
        logged("remove old logins", async { logins::delete_old(&mut *db.acquire().await?).await }.await);
        logged(
            "remove old submissions",
            async { submissions::delete_old(&mut *db.acquire().await?).await }.await,
        );
        logged("remove old sessions", portal.delete_old_sessions().await);
        logged(
            "remove old idempotency keys",
            async { idempotency::delete_old(&mut *db.acquire().await?).await }.await,
        );
    };
    let compact = async || {
        logged("sum up the tallies", async { tallies::compact(&mut *db.acquire().await?).await }.await)
    };
    tokio::join!(every(1, seal), every(5, compact), every(2, deadlines), find_outdated, every(600, clean_up));
}

async fn every<Job: Future>(seconds: u64, job: impl Fn() -> Job) {
    loop {
        job().await;
        tokio::time::sleep(Duration::from_secs(seconds)).await;
    }
}
