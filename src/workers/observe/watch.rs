//! The watch of one kind on one cluster. Its events and its rechecks are recorded one after another, so none overtakes a newer one.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures::FutureExt;
use tokio::{
    sync::Notify,
    time::{Interval, MissedTickBehavior, interval, sleep},
};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    catalog::{Blueprint, Catalog},
    cluster::{Selector, WatchDetail, WatchUpdate},
    model::{Kind, Result},
    portal::ClusterHandle,
    store::{
        observer::{self, Epoch},
        signals::{self, ChangeSignal},
    },
    workers::context::{Context, logged},
};

/// The wait before trying again to acquire the lease, or to watch a kind.
pub const RETRY_INTERVAL: Duration = Duration::from_secs(2);
/// Listed objects are recorded in batches of about this size in memory.
const LIST_BATCH_BYTES: usize = 1 << 20;
/// Limits the rate of urgent rechecks for each kind.
const MIN_RECHECK_INTERVAL: Duration = Duration::from_millis(40);
/// For more new namespaces than this, one list of the whole cluster is cheaper.
const MAX_NAMESPACES_PROBED: usize = 10;

pub struct Watch {
    cluster: Arc<ClusterHandle>,
    blueprints: Vec<Arc<Blueprint>>,
    recheck_due: Arc<Notify>,
    _task: AbortOnDropHandle<()>,
}

impl Watch {
    pub fn start(context: &Context, cluster: &Arc<ClusterHandle>, epoch: Epoch, kind: Kind) -> Self {
        let blueprints = blueprints_of(&cluster.catalog(), &kind);
        let recheck_due = Arc::new(Notify::new());
        let task =
            tokio::spawn(watch_kind(context.clone(), cluster.clone(), epoch, kind, recheck_due.clone()));
        Self { cluster: cluster.clone(), blueprints, recheck_due, _task: AbortOnDropHandle::new(task) }
    }

    /// False if every object must be assessed again. A blueprint is recompiled only when its offering or a schema changes.
    pub fn is_current(&self, cluster: &Arc<ClusterHandle>, kind: &Kind) -> bool {
        let blueprints = blueprints_of(&cluster.catalog(), kind);
        Arc::ptr_eq(&self.cluster, cluster)
            && self.blueprints.iter().map(Arc::as_ptr).eq(blueprints.iter().map(Arc::as_ptr))
    }

    pub fn recheck(&self) {
        self.recheck_due.notify_one();
    }
}

fn blueprints_of(catalog: &Catalog, kind: &Kind) -> Vec<Arc<Blueprint>> {
    let listings = catalog
        .offerings
        .values()
        .filter(|listing| listing.offering.spec.targets().any(|target| target.kind == kind.target.kind));
    listings.filter_map(|listing| listing.blueprint.clone()).collect()
}

/// An interval that does not catch up on missed ticks.
pub fn ticker(period: Duration) -> Interval {
    let mut ticks = interval(period);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    ticks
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
    // The portal's futures are boxed, or each idle watch would reserve the memory that they need.
    let portal = &context.portal;
    let mut changes = cluster.client.watch(kind.clone(), None, WatchDetail::Full);
    // While a list is in progress: the UIDs that it has returned, and the objects that are not yet recorded.
    let mut listed: Option<Vec<String>> = None;
    let (mut batch, mut batch_bytes) = (Vec::new(), 0);
    let mut recheck_ticks = ticker(MIN_RECHECK_INTERVAL);
    let mut catalogs = cluster.catalog_changes();
    // The catalog whose namespaces have been searched for unmanaged objects. `None` while the watch is lost.
    let mut searched: Option<Arc<Catalog>> = None;
    loop {
        let change = tokio::select! {
            biased;
            Some(change) = changes.recv() => change,
            Ok(()) = catalogs.changed(), if listed.is_none() => {
                if let Some(before) = searched.take() {
                    let after = cluster.catalog();
                    if may_have_new_candidates(cluster, kind, &before, &after).await? {
                        changes = cluster.client.watch(kind.clone(), None, WatchDetail::Full);
                    } else {
                        searched = Some(after);
                    }
                }
                continue;
            }
            () = async { recheck_ticks.tick().await; recheck_due.notified().await } => {
                match Box::pin(portal.recheck_next(cluster, epoch, kind)).await {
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
                searched = Some(cluster.catalog());
                batch.clear();
            }
            WatchUpdate::Present(live) => match &mut listed {
                None => Box::pin(portal.observe(cluster, epoch, kind, &live, false)).await?,
                Some(listed) => {
                    listed.extend(live["metadata"]["uid"].as_str().map(String::from));
                    batch_bytes += crate::values::footprint(&live);
                    batch.push(live);
                    if batch_bytes >= LIST_BATCH_BYTES {
                        batch_bytes = 0;
                        Box::pin(portal.observe_listed(cluster, epoch, kind, &std::mem::take(&mut batch)))
                            .await?;
                    }
                }
            },
            WatchUpdate::Deleted(live) => Box::pin(portal.observe(cluster, epoch, kind, &live, true)).await?,
            WatchUpdate::Listed => {
                Box::pin(portal.observe_listed(cluster, epoch, kind, &std::mem::take(&mut batch))).await?;
                Box::pin(portal.recheck_absent(cluster, epoch, kind, &listed.take().unwrap_or_default()))
                    .await?;
                set_watch_state(context, &cluster.name, epoch, kind, None).await?;
            }
            WatchUpdate::Lost(error) => {
                searched = None;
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

pub async fn set_watch_state(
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

/// Whether a namespace with a new owner may hold objects that no team could adopt before. Only a new list finds those.
async fn may_have_new_candidates(
    cluster: &ClusterHandle,
    kind: &Kind,
    before: &Catalog,
    after: &Catalog,
) -> Result<bool> {
    if !after.offerings.values().any(|listing| listing.offering.spec.target.is_same_kind(&kind.target)) {
        return Ok(false);
    }
    let earlier = before.namespace_owners(&cluster.name);
    let mut new = after.namespace_owners(&cluster.name);
    new.retain(|namespace, team| earlier.get(namespace) != Some(team));
    let is_namespaced = after.schema(&kind.target).is_some_and(|schema| !schema.is_cluster_scoped);
    if !is_namespaced || new.len() > MAX_NAMESPACES_PROBED {
        return Ok(!new.is_empty());
    }
    for namespace in new.into_keys() {
        if !cluster.client.list(kind, Selector::in_namespace(namespace), |_| Some(())).await?.is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}
