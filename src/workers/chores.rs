//! Small jobs on a timer. Each is safe to run on every replica at once.

use std::{sync::Arc, time::Duration};

use super::logged;
use crate::{
    portal::Portal,
    store::{idempotency, tallies},
};

pub async fn run(portal: Arc<Portal>) {
    let seal = async || {
        while let Some(head) = logged("seal the audit log", portal.seal().await).flatten() {
            // A log that is shipped elsewhere then keeps the chain's head out of the database's reach.
            tracing::info!("Sealed the audit log up to {head}");
        }
    };
    let deadlines = async || {
        logged("lapse old requests", portal.lapse_overdue().await);
        logged("attend to lifetimes", portal.attend_to_lifetimes().await);
    };
    let compare = async {
        let mut catalog = portal.cluster_changes();
        loop {
            for there in portal.clusters().into_values().filter_map(|registered| registered.portal) {
                logged("compare resources with their offerings", there.find_those_behind().await);
            }
            // A request that was made before its offering changed can be delivered at any time.
            _ = tokio::time::timeout(Duration::from_secs(30), catalog.changed()).await;
        }
    };
    let tidy = async || {
        logged(
            "remove old notifications",
            async { crate::store::notifications::forget_old(&mut *portal.db.acquire().await?).await }.await,
        );
        logged("remove old sessions", portal.forget_old_sessions().await);
        logged(
            "remove old idempotency keys",
            async { idempotency::forget_old(&mut *portal.db.acquire().await?).await }.await,
        );
    };
    let fold = async || {
        logged("sum up the tallies", async { tallies::fold(&mut *portal.db.acquire().await?).await }.await)
    };
    tokio::join!(every(1, seal), every(5, fold), every(2, deadlines), compare, every(600, tidy));
}

async fn every<Job: Future>(seconds: u64, job: impl Fn() -> Job) {
    loop {
        job().await;
        tokio::time::sleep(Duration::from_secs(seconds)).await;
    }
}
