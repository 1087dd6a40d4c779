//! The observer: on one replica at a time, one watch for each kind that resources have or may get.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use tokio::{
    sync::Notify,
    time::{Interval, MissedTickBehavior, interval, sleep},
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::logged;
use crate::{
    catalog::{Blueprint, Catalog},
    cluster::{Change, Detail, Kind},
    portal::{Portal, Result},
    store::{
        news::{self, News},
        objects::{self, Looks},
        observer::{self, Epoch},
    },
};

/// Several renewals fit in one lease, so a slow one does not lose it.
const HEARTBEAT: Duration = Duration::from_secs(2);

const BATCH: usize = 50;
/// How often it asks which kinds have a look due.
const ROUND: Duration = Duration::from_secs(1);
/// However many objects of a kind are in trouble, the API server is not asked about them faster than this.
const BETWEEN_LOOKS: Duration = Duration::from_millis(40);

pub async fn run(portal: Arc<Portal>, stop: CancellationToken) {
    while !stop.is_cancelled() {
        let taken = async { observer::take_over(&mut *portal.db.acquire().await?).await };
        let Some(epoch) = logged("stand for observer", taken.await).flatten() else {
            stop.run_until_cancelled(sleep(HEARTBEAT)).await;
            continue;
        };
        tracing::info!("Observing the clusters");
        stop.run_until_cancelled(lead(&portal, epoch)).await;
        tracing::info!("Not observing any more");
        logged(
            "resign as observer",
            async { observer::resign(&mut *portal.db.acquire().await?, Some(epoch)).await }.await,
        );
    }
}

/// The blueprints that a kind's objects are judged by, and the teams' namespaces. When either changes,
/// the objects are listed again.
type Judges = (Vec<Arc<Blueprint>>, Vec<String>);

struct Watch {
    portal: Arc<Portal>,
    judges: Judges,
    look_is_due: Arc<Notify>,
    _following: AbortOnDropHandle<()>,
}

impl Watch {
    fn start(portal: &Arc<Portal>, epoch: Epoch, kind: Kind, judges: Judges) -> Self {
        let look_is_due = Arc::new(Notify::new());
        let following = tokio::spawn(follow(portal.clone(), epoch, kind, look_is_due.clone()));
        Self { portal: portal.clone(), judges, look_is_due, _following: AbortOnDropHandle::new(following) }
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
async fn lead(portal: &Arc<Portal>, epoch: Epoch) {
    let mut changes = portal.cluster_changes();
    changes.mark_changed();
    let (mut watches, mut heartbeat, mut rounds) = (Watches::new(), paced(HEARTBEAT), paced(ROUND));
    loop {
        tokio::select! {
            _ = rounds.tick() => {
                logged("find the looks that are due", prompt(portal, &watches).await);
            }
            _ = heartbeat.tick() => {
                let renewed = async { observer::renew(&mut *portal.db.acquire().await?, epoch).await };
                if logged("renew the observer's lease", renewed.await) != Some(true) {
                    return;
                }
            }
            _ = changes.changed() => {
                if logged("choose the kinds to watch", adjust(portal, epoch, &mut watches).await).is_none() {
                    return;
                }
            }
        }
    }
}

async fn prompt(portal: &Portal, watches: &Watches) -> Result<()> {
    for (cluster, name) in objects::kinds_due(&mut *portal.db.acquire().await?).await? {
        let concerned =
            watches.iter().filter(|((there, kind), _)| *there == cluster && kind.full_name() == name);
        concerned.for_each(|(_, watch)| watch.look_is_due.notify_one());
    }
    Ok(())
}

async fn adjust(home: &Arc<Portal>, epoch: Epoch, watches: &mut Watches) -> Result<()> {
    let (mut stored, mut earlier) =
        (objects::kinds(&mut *home.db.acquire().await?).await?, std::mem::take(watches));
    let same = |old: &Judges, new: &Judges| {
        old.0.iter().map(Arc::as_ptr).eq(new.0.iter().map(Arc::as_ptr)) && old.1 == new.1
    };
    for (name, portal) in
        home.clusters().into_iter().filter_map(|(name, registered)| Some((name, registered.portal?)))
    {
        let kinds = stored.extract_if(.., |(cluster, _)| *cluster == name).map(|(_, kind)| kind).collect();
        for (kind, judges) in wanted(&portal.catalog(), kinds) {
            let key = (name.clone(), kind.clone());
            let kept = earlier
                .remove(&key)
                .filter(|watch| Arc::ptr_eq(&watch.portal, &portal) && same(&watch.judges, &judges));
            watches.insert(key, kept.unwrap_or_else(|| Watch::start(&portal, epoch, kind, judges)));
        }
    }
    drop(earlier);
    // What is left is on clusters that there is no way to.
    for (cluster, kind) in &stored {
        report(
            home,
            cluster,
            epoch,
            kind,
            Some(&format!("the cluster {cluster} is not registered, or its kubeconfig cannot be used")),
        )
        .await?;
    }
    Ok(observer::keep_watches(&mut *home.db.acquire().await?, watches.keys().chain(&stored)).await?)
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

async fn follow(portal: Arc<Portal>, epoch: Epoch, kind: Kind, look_is_due: Arc<Notify>) {
    loop {
        // A change that could not be recorded is made up for by listing again.
        logged("record what the cluster said", follow_until_error(&portal, epoch, &kind, &look_is_due).await);
        sleep(HEARTBEAT).await;
    }
}

async fn follow_until_error(portal: &Portal, epoch: Epoch, kind: &Kind, look_is_due: &Notify) -> Result<()> {
    let mut changes = portal.cluster.watch(kind.clone(), None, Detail::Whole);
    // While a list is under way: the UIDs that it has shown, and the objects that are yet to be recorded.
    let (mut listed, mut batch) = (None::<Vec<String>>, Vec::new());
    let mut looks = paced(BETWEEN_LOOKS);
    loop {
        let change = tokio::select! {
            biased;
            Some(change) = changes.recv() => change,
            () = async { looks.tick().await; look_is_due.notified().await } => {
                match portal.take_a_look(epoch, kind, Looks::All).await {
                    Ok(true) => look_is_due.notify_one(),
                    Ok(false) => {}
                    // The watch reports the same trouble, to those who can see the resources.
                    Err(error) => tracing::debug!("Could not look at {}: {error}", kind.full_name()),
                }
                continue;
            }
        };
        match change {
            Change::Listing => (listed, batch) = (Some(Vec::new()), Vec::new()),
            Change::Present(live) => match &mut listed {
                None => portal.observe(epoch, kind, &live, false).await?,
                Some(listed) => {
                    listed.extend(live["metadata"]["uid"].as_str().map(String::from));
                    batch.push(live);
                    if batch.len() == BATCH {
                        portal.observe_listed(epoch, kind, &std::mem::take(&mut batch)).await?;
                    }
                }
            },
            Change::Gone(live) => portal.observe(epoch, kind, &live, true).await?,
            Change::Listed => {
                portal.observe_listed(epoch, kind, &std::mem::take(&mut batch)).await?;
                objects::look_for_absent(
                    &mut *portal.db.acquire().await?,
                    &portal.cluster_name,
                    kind,
                    &listed.take().unwrap_or_default(),
                )
                .await?;
                // What vanished meanwhile must be marked before the kind counts as current.
                while logged("look for absent objects", portal.take_a_look(epoch, kind, Looks::Urgent).await)
                    == Some(true)
                {}
                report(portal, &portal.cluster_name, epoch, kind, None).await?;
            }
            Change::Lost(error) => {
                let cause = match error.code() {
                    None if portal.cluster_name == crate::crd::LOCAL => {
                        "the cluster cannot be reached".into()
                    }
                    None => format!("the cluster {} cannot be reached", portal.cluster_name),
                    Some(404) => format!("the cluster no longer serves {}", kind.full_name()),
                    Some(_) => format!("the portal may not watch {}", kind.full_name()),
                };
                report(portal, &portal.cluster_name, epoch, kind, Some(&cause)).await?;
            }
        }
    }
}

async fn report(portal: &Portal, cluster: &str, epoch: Epoch, kind: &Kind, lost: Option<&str>) -> Result<()> {
    let mut db = portal.db.acquire().await?;
    if observer::set_watch(&mut db, epoch, cluster, kind, lost).await? {
        lost.inspect(|cause| tracing::warn!("The health of {} is stale: {cause}", kind.full_name()));
        news::announce(&mut db, News::Everything).await?;
    }
    Ok(())
}
