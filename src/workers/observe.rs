//! The observer's loop. The replica that holds the lease runs one watch per cluster and kind, for every kind that is
//! offered or that a resource has. `portal::observer` records what the watches report.

use std::{collections::BTreeMap, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures::FutureExt;
use tokio::{
    sync::Notify,
    time::{Interval, MissedTickBehavior, interval, sleep},
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::context::{Context, logged};
use crate::{
    catalog::{Blueprint, Catalog},
    cluster::{WatchDetail, WatchUpdate},
    model::{Kind, Result},
    portal::ClusterHandle,
    store::{
        objects::{self, Rechecks},
        observer::{self, Epoch},
        signals::{self, ChangeSignal},
    },
};

/// Several renewals fit in one lease, so a slow one does not lose it.
const RENEW_INTERVAL: Duration = Duration::from_secs(2);

/// The wait before trying again to acquire the lease, or to watch a kind.
const RETRY_INTERVAL: Duration = Duration::from_secs(2);
/// Listed objects are recorded in batches of about this size in memory.
const LIST_BATCH_BYTES: usize = 1 << 20;
/// How often to query which kinds have a recheck due.
const RECHECK_POLL_INTERVAL: Duration = Duration::from_secs(1);
/// Limits the rate of rechecks for each kind, however many of its objects are unhealthy.
const MIN_RECHECK_INTERVAL: Duration = Duration::from_millis(40);

pub async fn run(context: Context, stop: CancellationToken) {
    while !stop.is_cancelled() {
        let acquired = async { observer::acquire(&mut *context.db.acquire().await?).await };
        let Some(epoch) = logged("stand for observer", acquired.await).flatten() else {
            stop.run_until_cancelled(sleep(RETRY_INTERVAL)).await;
            continue;
        };
        tracing::info!("Observing the clusters");
        stop.run_until_cancelled(run_as_leader(&context, epoch)).await;
        tracing::info!("Not observing any more");
        logged(
            "resign as observer",
            async { observer::release(&mut *context.db.acquire().await?, Some(epoch)).await }.await,
        );
    }
}

/// What the observations of a kind depend on. When it changes, the watch restarts and lists every object again.
struct WatchConfig {
    blueprints: Vec<Arc<Blueprint>>,
    team_namespaces: Vec<String>,
}

impl WatchConfig {
    fn of(catalog: &Catalog, cluster: &str, kind: &Kind) -> Self {
        let listings = catalog
            .offerings
            .values()
            .filter(|listing| listing.offering.spec.targets().any(|target| target.kind == kind.target.kind));
        Self {
            blueprints: listings.filter_map(|listing| listing.blueprint.clone()).collect(),
            team_namespaces: catalog
                .teams
                .values()
                .flat_map(|listing| listing.team.spec.namespaces_on(cluster))
                .map(Into::into)
                .collect(),
        }
    }

    /// Compares blueprints by pointer, because one is recompiled only when its offering or a schema changes.
    fn is_same(&self, other: &Self) -> bool {
        self.blueprints.iter().map(Arc::as_ptr).eq(other.blueprints.iter().map(Arc::as_ptr))
            && self.team_namespaces == other.team_namespaces
    }
}

struct Watch {
    cluster: Arc<ClusterHandle>,
    config: WatchConfig,
    recheck_due: Arc<Notify>,
    _task: AbortOnDropHandle<()>,
}

impl Watch {
    fn start(
        context: &Context,
        cluster: &Arc<ClusterHandle>,
        epoch: Epoch,
        kind: Kind,
        config: WatchConfig,
    ) -> Self {
        let recheck_due = Arc::new(Notify::new());
        let task =
            tokio::spawn(watch_kind(context.clone(), cluster.clone(), epoch, kind, recheck_due.clone()));
        Self { cluster: cluster.clone(), config, recheck_due, _task: AbortOnDropHandle::new(task) }
    }
}

/// By cluster and kind.
type Watches = BTreeMap<(String, Kind), Watch>;

/// An interval that does not catch up on missed ticks.
fn ticker(period: Duration) -> Interval {
    let mut ticks = interval(period);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    ticks
}

/// Returns when the lease is lost.
async fn run_as_leader(context: &Context, epoch: Epoch) {
    let mut changes = context.clusters.changes();
    changes.mark_changed();
    let mut watches = Watches::new();
    let mut renewals = ticker(RENEW_INTERVAL);
    let mut recheck_polls = ticker(RECHECK_POLL_INTERVAL);
    loop {
        tokio::select! {
            _ = recheck_polls.tick() => {
                logged("find the rechecks that are due", wake_due_watches(context, &watches).await);
            }
            _ = renewals.tick() => {
                let renewed = async { observer::renew(&mut *context.db.acquire().await?, epoch).await };
                if logged("renew the observer's lease", renewed.await) != Some(true) {
                    return;
                }
            }
            _ = changes.changed() => {
                if logged("choose the kinds to watch", sync_watches(context, epoch, &mut watches).await).is_none() {
                    return;
                }
            }
        }
    }
}

async fn wake_due_watches(context: &Context, watches: &Watches) -> Result<()> {
    for (due_cluster, due_kind) in objects::kinds_due(&mut *context.db.acquire().await?).await? {
        for ((cluster, kind), watch) in watches {
            if *cluster == due_cluster && kind.full_name() == due_kind {
                watch.recheck_due.notify_one();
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
        for (kind, config) in wanted_watches(&cluster.catalog(), &cluster.name, kinds) {
            let key = (cluster.name.clone(), kind.clone());
            let kept = previous
                .remove(&key)
                .filter(|watch| Arc::ptr_eq(&watch.cluster, &cluster) && watch.config.is_same(&config));
            watches.insert(key, kept.unwrap_or_else(|| Watch::start(context, &cluster, epoch, kind, config)));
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
fn wanted_watches(catalog: &Catalog, cluster: &str, stored: Vec<Kind>) -> BTreeMap<Kind, WatchConfig> {
    let offered = catalog
        .plurals
        .iter()
        .map(|(target, plural)| Kind { target: target.clone(), plural: plural.clone() });
    let by_name: BTreeMap<_, _> =
        stored.into_iter().chain(offered).map(|kind| (kind.full_name(), kind)).collect();
    by_name.into_values().map(|kind| (kind.clone(), WatchConfig::of(catalog, cluster, &kind))).collect()
}

async fn watch_kind(
    context: Context,
    cluster: Arc<ClusterHandle>,
    epoch: Epoch,
    kind: Kind,
    recheck_due: Arc<Notify>,
) {
    loop {
        // A restarted watch lists every object, which recovers any change that could not be recorded.
        let task = watch_until_error(&context, &cluster, epoch, &kind, &recheck_due);
        if let Ok(outcome) = AssertUnwindSafe(task).catch_unwind().await {
            logged("record what the cluster said", outcome);
        }
        // The same object may stop the watch again, so the kind's health must read as stale meanwhile.
        let cause = Some("the portal could not record what the cluster reported");
        logged("mark a kind as stale", set_watch_state(&context, &cluster.name, epoch, &kind, cause).await);
        sleep(RETRY_INTERVAL).await;
    }
}

async fn watch_until_error(
    context: &Context,
    cluster: &ClusterHandle,
    epoch: Epoch,
    kind: &Kind,
    recheck_due: &Notify,
) -> Result<()> {
    let portal = &context.portal;
    let mut changes = cluster.client.watch(kind.clone(), None, WatchDetail::Full);
    // While a list is in progress: the UIDs that it has returned, and the objects that are not yet recorded.
    let mut listed: Option<Vec<String>> = None;
    let (mut batch, mut batch_bytes) = (Vec::new(), 0);
    let mut recheck_ticks = ticker(MIN_RECHECK_INTERVAL);
    loop {
        let change = tokio::select! {
            biased;
            Some(change) = changes.recv() => change,
            () = async { recheck_ticks.tick().await; recheck_due.notified().await } => {
                match portal.recheck_next(cluster, epoch, kind, Rechecks::All).await {
                    Ok(true) => recheck_due.notify_one(),
                    Ok(false) => {}
                    // Debug level is enough: the watch hits the same error, and users see that as stale health.
                    Err(error) => tracing::debug!("Could not recheck {}: {error}", kind.full_name()),
                }
                continue;
            }
        };
        match change {
            WatchUpdate::Listing => {
                listed = Some(Vec::new());
                batch.clear();
            }
            WatchUpdate::Present(live) => match &mut listed {
                None => portal.observe(cluster, epoch, kind, &live, false).await?,
                Some(listed) => {
                    listed.extend(live["metadata"]["uid"].as_str().map(String::from));
                    batch_bytes += crate::values::footprint(&live);
                    batch.push(live);
                    if batch_bytes >= LIST_BATCH_BYTES {
                        batch_bytes = 0;
                        portal.observe_listed(cluster, epoch, kind, &std::mem::take(&mut batch)).await?;
                    }
                }
            },
            WatchUpdate::Deleted(live) => portal.observe(cluster, epoch, kind, &live, true).await?,
            WatchUpdate::Listed => {
                portal.observe_listed(cluster, epoch, kind, &std::mem::take(&mut batch)).await?;
                objects::recheck_absent(
                    &mut *context.db.acquire().await?,
                    &cluster.name,
                    kind,
                    &listed.take().unwrap_or_default(),
                )
                .await?;
                // Objects that were deleted while there was no watch must be marked missing before the kind counts
                // as current.
                while portal.recheck_next(cluster, epoch, kind, Rechecks::Urgent).await? {}
                set_watch_state(context, &cluster.name, epoch, kind, None).await?;
            }
            WatchUpdate::Lost(error) => {
                let cause = match error.code() {
                    _ if error.is_unserved() => format!("the cluster no longer serves {}", kind.full_name()),
                    None if cluster.name == crate::crd::LOCAL_CLUSTER => {
                        "the cluster cannot be reached".into()
                    }
                    None => format!("the cluster {} cannot be reached", cluster.name),
                    Some(_) => format!("the portal may not watch {}", kind.full_name()),
                };
                set_watch_state(context, &cluster.name, epoch, kind, Some(&cause)).await?;
            }
        }
    }
}

async fn set_watch_state(
    context: &Context,
    cluster: &str,
    epoch: Epoch,
    kind: &Kind,
    lost: Option<&str>,
) -> Result<()> {
    let mut db = context.db.acquire().await?;
    if observer::set_watch(&mut db, epoch, cluster, kind, lost).await? {
        if let Some(cause) = lost {
            tracing::warn!("The health of {} is stale: {cause}", kind.full_name());
        }
        signals::send(&mut db, ChangeSignal::Everything).await?;
    }
    Ok(())
}
