//! The observer's loop. The replica that holds the lease runs one watch per cluster and kind, for every kind that is
//! offered or that a resource has. `portal::observer` records what the watches report.

mod watch;

use std::{collections::BTreeMap, time::Duration};

use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use self::watch::{RETRY_INTERVAL, Watch, set_watch_state, ticker};
use super::context::{Context, logged_in_time};
use crate::{
    catalog::Catalog,
    model::{Kind, Result, recheck::Budget},
    store::{
        objects,
        observer::{self, Epoch},
    },
};

/// Several renewals fit in one lease, so a slow one does not lose it.
const RENEW_INTERVAL: Duration = Duration::from_secs(2);
/// How often to query which kinds have a recheck due.
const RECHECK_POLL_INTERVAL: Duration = Duration::from_secs(1);

pub async fn run(context: Context, stop: CancellationToken) {
    while !stop.is_cancelled() {
        let acquired = async { observer::acquire(&mut *context.db.acquire().await?).await };
        let Some(epoch) = logged_in_time("acquire the observer's lease", acquired).await.flatten() else {
            stop.run_until_cancelled(sleep(RETRY_INTERVAL)).await;
            continue;
        };
        tracing::info!("Observing the clusters");
        stop.run_until_cancelled(run_as_leader(&context, epoch)).await;
        tracing::info!("Not observing any more");
        let released = async { observer::release(&mut *context.db.acquire().await?, Some(epoch)).await };
        logged_in_time("release the observer's lease", released).await;
    }
}

/// By cluster and kind.
type Watches = BTreeMap<(String, Kind), Watch>;

/// Returns when the lease is lost.
async fn run_as_leader(context: &Context, epoch: Epoch) {
    let mut changes = context.clusters.changes();
    changes.mark_changed();
    let mut watches = Watches::new();
    let mut renewals = ticker(RENEW_INTERVAL);
    let mut recheck_polls = ticker(RECHECK_POLL_INTERVAL);
    let mut budget = Budget::full();
    let mut refilled_at = Instant::now();
    loop {
        tokio::select! {
            now = recheck_polls.tick() => {
                budget.refill(now - std::mem::replace(&mut refilled_at, now));
                logged_in_time("find the rechecks that are due", wake_due_watches(context, &watches, &mut budget)).await;
            }
            _ = renewals.tick() => {
                let renewed = async { observer::renew(&mut *context.db.acquire().await?, epoch).await };
                if logged_in_time("renew the observer's lease", renewed).await != Some(true) {
                    return;
                }
            }
            _ = changes.changed() => {
                if logged_in_time("choose the kinds to watch", sync_watches(context, epoch, &mut watches)).await.is_none() {
                    return;
                }
            }
        }
    }
}

async fn wake_due_watches(context: &Context, watches: &Watches, budget: &mut Budget) -> Result<()> {
    let db = &mut *context.db.acquire().await?;
    budget.spend(objects::admit_rechecks(db, budget.available()).await?);
    for (due_cluster, due_kind) in objects::kinds_due(db).await? {
        for ((cluster, kind), watch) in watches {
            if *cluster == due_cluster && kind.full_name() == due_kind {
                watch.recheck();
            }
        }
    }
    Ok(())
}

/// Starts, restarts and stops watches to match the clusters, their catalogs and the stored objects.
async fn sync_watches(context: &Context, epoch: Epoch, watches: &mut Watches) -> Result<()> {
    let mut stored = objects::kinds(&mut *context.db.acquire().await?).await?;
    let mut previous = std::mem::take(watches);
    for cluster in context.clusters.handles() {
        let kinds = stored.extract_if(.., |(name, _)| *name == cluster.name).map(|(_, kind)| kind).collect();
        for kind in wanted_kinds(&cluster.catalog(), kinds) {
            let key = (cluster.name.clone(), kind.clone());
            let kept = previous.remove(&key).filter(|watch| watch.is_current(&cluster, &kind));
            watches.insert(key, kept.unwrap_or_else(|| Watch::start(context, &cluster, epoch, kind)));
        }
    }
    drop(previous);
    // The kinds left in `stored` are on clusters that the portal has no client for.
    for (cluster, kind) in &stored {
        set_watch_state(
            context,
            cluster,
            epoch,
            kind,
            Some(&format!("the cluster {cluster} is not registered, or its kubeconfig cannot be used")),
        )
        .await?;
    }
    Ok(observer::retain_watches(&mut *context.db.acquire().await?, watches.keys().chain(&stored)).await?)
}

/// One version of each kind is enough. An offering's version wins, because it is more likely to be served than an
/// old resource's.
fn wanted_kinds(catalog: &Catalog, stored: Vec<Kind>) -> Vec<Kind> {
    let offered = catalog
        .plurals
        .iter()
        .map(|(target, plural)| Kind { target: target.clone(), plural: plural.clone() });
    let by_name: BTreeMap<_, _> =
        stored.into_iter().chain(offered).map(|kind| (kind.full_name(), kind)).collect();
    by_name.into_values().collect()
}
