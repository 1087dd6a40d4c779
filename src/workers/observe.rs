//! The observer: on one replica at a time, one watch for each kind that resources have or may get.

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
const HEARTBEAT: Duration = Duration::from_secs(2);

const BATCH: usize = 50;
/// How often it asks which kinds have a look due.
const ROUND: Duration = Duration::from_secs(1);
/// However many objects of a kind are in trouble, the API server is not asked about them faster than this.
const BETWEEN_LOOKS: Duration = Duration::from_millis(40);

pub async fn run(context: Context, stop: CancellationToken) {
    while !stop.is_cancelled() {
        let taken = async { observer::remove_other_managers(&mut *context.db.acquire().await?).await };
        let Some(epoch) = logged("stand for observer", taken.await).flatten() else {
            stop.run_until_cancelled(sleep(HEARTBEAT)).await;
            continue;
        };
        tracing::info!("Observing the clusters");
        stop.run_until_cancelled(lead(&context, epoch)).await;
        tracing::info!("Not observing any more");
        logged(
            "resign as observer",
            async { observer::resign(&mut *context.db.acquire().await?, Some(epoch)).await }.await,
        );
    }
}

/// The blueprints that a kind's objects are judged by, and the teams' namespaces. When either changes,
/// the objects are listed again.
type Judges = (Vec<Arc<Blueprint>>, Vec<String>);

struct Watch {
    cluster: Arc<ClusterHandle>,
    judges: Judges,
    look_is_due: Arc<Notify>,
    _following: AbortOnDropHandle<()>,
}

impl Watch {
    fn start(
        context: &Context,
        cluster: &Arc<ClusterHandle>,
        epoch: Epoch,
        kind: Kind,
        judges: Judges,
    ) -> Self {
        let look_is_due = Arc::new(Notify::new());
        let following =
            tokio::spawn(follow(context.clone(), cluster.clone(), epoch, kind, look_is_due.clone()));
        Self { cluster: cluster.clone(), judges, look_is_due, _following: AbortOnDropHandle::new(following) }
    }
}

/// By cluster and kind.
type Watches = BTreeMap<(String, Kind), Watch>;

/// It does not make up for the ticks that nobody waited for.
fn paced(period: Duration) -> Interval {
    let mut ticks = interval(period);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    ticks
}

/// Returns when the lease is lost.
async fn lead(context: &Context, epoch: Epoch) {
    let mut changes = context.clusters.changes();
    changes.mark_changed();
    let (mut watches, mut heartbeat, mut rounds) = (Watches::new(), paced(HEARTBEAT), paced(ROUND));
    loop {
        tokio::select! {
            _ = rounds.tick() => {
                logged("find the looks that are due", prompt(context, &watches).await);
            }
            _ = heartbeat.tick() => {
                let renewed = async { observer::renew(&mut *context.db.acquire().await?, epoch).await };
                if logged("renew the observer's lease", renewed.await) != Some(true) {
                    return;
                }
            }
            _ = changes.changed() => {
                if logged("choose the kinds to watch", adjust(context, epoch, &mut watches).await).is_none() {
                    return;
                }
            }
        }
    }
}

async fn prompt(context: &Context, watches: &Watches) -> Result<()> {
    for (cluster, name) in objects::kinds_due(&mut *context.db.acquire().await?).await? {
        let concerned =
            watches.iter().filter(|((there, kind), _)| *there == cluster && kind.full_name() == name);
        concerned.for_each(|(_, watch)| watch.look_is_due.notify_one());
    }
    Ok(())
}

async fn adjust(context: &Context, epoch: Epoch, watches: &mut Watches) -> Result<()> {
    let (mut stored, mut earlier) =
        (objects::kinds(&mut *context.db.acquire().await?).await?, std::mem::take(watches));
    let same = |old: &Judges, new: &Judges| {
        old.0.iter().map(Arc::as_ptr).eq(new.0.iter().map(Arc::as_ptr)) && old.1 == new.1
    };
    for cluster in context.clusters.handles() {
        let kinds = stored.extract_if(.., |(name, _)| *name == cluster.name).map(|(_, kind)| kind).collect();
        for (kind, judges) in wanted(&cluster.catalog(), kinds) {
            let key = (cluster.name.clone(), kind.clone());
            let kept = earlier
                .remove(&key)
                .filter(|watch| Arc::ptr_eq(&watch.cluster, &cluster) && same(&watch.judges, &judges));
            watches.insert(key, kept.unwrap_or_else(|| Watch::start(context, &cluster, epoch, kind, judges)));
        }
    }
    drop(earlier);
    // What is left is on clusters that there is no way to.
    for (cluster, kind) in &stored {
        report(
            context,
            cluster,
            epoch,
            kind,
            Some(&format!("the cluster {cluster} is not registered, or its kubeconfig cannot be used")),
        )
        .await?;
    }
    Ok(observer::keep_watches(&mut *context.db.acquire().await?, watches.keys().chain(&stored)).await?)
}

/// One version of each kind is enough, and an offering's is more likely to be served than an old resource's.
fn wanted(catalog: &Catalog, stored: Vec<Kind>) -> BTreeMap<Kind, Judges> {
    let offered = catalog
        .plurals
        .iter()
        .map(|(target, plural)| Kind { target: target.clone(), plural: plural.clone() });
    let by_name: BTreeMap<_, _> =
        stored.into_iter().chain(offered).map(|kind| (kind.full_name(), kind)).collect();
    let judges = |kind: &Kind| {
        let using = catalog
            .offerings
            .values()
            .filter(|listing| listing.offering.spec.targets().any(|target| target.kind == kind.target.kind));
        (
            using.filter_map(|listing| listing.blueprint.clone()).collect(),
            catalog.teams.values().map(|listing| listing.team.spec.namespace.clone()).collect(),
        )
    };
    by_name.into_values().map(|kind| (kind.clone(), judges(&kind))).collect()
}

async fn follow(
    context: Context,
    cluster: Arc<ClusterHandle>,
    epoch: Epoch,
    kind: Kind,
    look_is_due: Arc<Notify>,
) {
    loop {
        // Listing again makes up for a change that could not be recorded.
        let following = follow_until_error(&context, &cluster, epoch, &kind, &look_is_due);
        let outcome = match AssertUnwindSafe(following).catch_unwind().await {
            Ok(outcome) => outcome,
            // The same object may cause the panic again, so the kind's health must read as stale meanwhile.
            Err(_) => {
                report(&context, &cluster.name, epoch, &kind, Some("the observer met an internal error"))
                    .await
            }
        };
        logged("record what the cluster said", outcome);
        sleep(HEARTBEAT).await;
    }
}

async fn follow_until_error(
    context: &Context,
    cluster: &ClusterHandle,
    epoch: Epoch,
    kind: &Kind,
    look_is_due: &Notify,
) -> Result<()> {
    let portal = &context.portal;
    let mut changes = cluster.client.watch(kind.clone(), None, WatchDetail::Full);
    // While a list is under way: the UIDs that it has shown, and the objects that are yet to be recorded.
    let (mut listed, mut batch) = (None::<Vec<String>>, Vec::new());
    let mut looks = paced(BETWEEN_LOOKS);
    loop {
        let change = tokio::select! {
            biased;
            Some(change) = changes.recv() => change,
            () = async { looks.tick().await; look_is_due.notified().await } => {
                match portal.recheck_next(cluster, epoch, kind, Rechecks::All).await {
                    Ok(true) => look_is_due.notify_one(),
                    Ok(false) => {}
                    // The watch reports the same trouble, to those who can see the resources.
                    Err(error) => tracing::debug!("Could not look at {}: {error}", kind.full_name()),
                }
                continue;
            }
        };
        match change {
            WatchUpdate::Listing => (listed, batch) = (Some(Vec::new()), Vec::new()),
            WatchUpdate::Present(live) => match &mut listed {
                None => portal.observe(cluster, epoch, kind, &live, false).await?,
                Some(listed) => {
                    listed.extend(live["metadata"]["uid"].as_str().map(String::from));
                    batch.push(live);
                    if batch.len() == BATCH {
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
                // What vanished meanwhile must be marked before the kind counts as current.
                while logged(
                    "look for absent objects",
                    portal.recheck_next(cluster, epoch, kind, Rechecks::Urgent).await,
                ) == Some(true)
                {}
                report(context, &cluster.name, epoch, kind, None).await?;
            }
            WatchUpdate::Lost(error) => {
                let cause = match error.code() {
                    None if cluster.name == crate::crd::LOCAL_CLUSTER => {
                        "the cluster cannot be reached".into()
                    }
                    None => format!("the cluster {} cannot be reached", cluster.name),
                    Some(404) => format!("the cluster no longer serves {}", kind.full_name()),
                    Some(_) => format!("the portal may not watch {}", kind.full_name()),
                };
                report(context, &cluster.name, epoch, kind, Some(&cause)).await?;
            }
        }
    }
}

async fn report(
    context: &Context,
    cluster: &str,
    epoch: Epoch,
    kind: &Kind,
    lost: Option<&str>,
) -> Result<()> {
    let mut db = context.db.acquire().await?;
    if observer::set_watch(&mut db, epoch, cluster, kind, lost).await? {
        lost.inspect(|cause| tracing::warn!("The health of {} is stale: {cause}", kind.full_name()));
        signals::send(&mut db, ChangeSignal::Everything).await?;
    }
    Ok(())
}
