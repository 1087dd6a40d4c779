//! Small jobs on a timer. Each is safe to run on every replica at once.

use std::time::Duration;

use super::context::{Context, logged};
use crate::store::{idempotency, tallies};

pub async fn run(Context { portal, db, clusters, .. }: Context) {
    let seal = async || {
        while let Some(head) = logged("seal the audit log", portal.seal().await).flatten() {
            // A log that is shipped elsewhere then keeps the chain's head out of the database's reach.
            tracing::info!("Sealed the audit log up to {head}");
        }
    };
    let deadlines = async || {
        logged("lapse old requests", portal.lapse_overdue().await);
        logged("attend to lifetimes", portal.enforce_lifetimes().await);
    };
    let compare = async {
        let mut catalog = clusters.changes();
        loop {
            for cluster in clusters.handles() {
                logged("compare resources with their offerings", portal.find_outdated(&cluster).await);
            }
            // A request that was made before its offering changed can be delivered at any time.
            _ = tokio::time::timeout(Duration::from_secs(30), catalog.changed()).await;
        }
    };
    let tidy = async || {
        logged(
            "remove old notifications",
            async { crate::store::notifications::forget_old(&mut *db.acquire().await?).await }.await,
        );
        logged("remove old sessions", portal.forget_old_sessions().await);
        logged(
            "remove old idempotency keys",
            async { idempotency::forget_old(&mut *db.acquire().await?).await }.await,
        );
    };
    let fold =
        async || logged("sum up the tallies", async { tallies::fold(&mut *db.acquire().await?).await }.await);
    tokio::join!(every(1, seal), every(5, fold), every(2, deadlines), compare, every(600, tidy));
}

async fn every<Job: Future>(seconds: u64, job: impl Fn() -> Job) {
    loop {
        job().await;
        tokio::time::sleep(Duration::from_secs(seconds)).await;
    }
}
