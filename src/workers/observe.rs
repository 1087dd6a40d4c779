//! The observer: on one replica at a time, one watch for each kind that resources have or may get.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use tokio::time::{interval, sleep};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::logged;
use crate::{
    catalog::{Blueprint, Catalog},
    cluster::{Change, Detail, Kind, LOCAL},
    portal::{Portal, Result},
    store::{
        news::{self, News},
        objects,
        observer::{self, Epoch},
    },
};

/// Several renewals fit in one lease, so a slow one does not lose it.
const HEARTBEAT: Duration = Duration::from_secs(2);

pub async fn run(portal: Arc<Portal>, stop: CancellationToken) {
    while !stop.is_cancelled() {
        let taken = async { observer::take_over(&mut *portal.db.acquire().await?).await };
        let Some(epoch) = logged("stand for observer", taken.await).flatten() else {
            stop.run_until_cancelled(sleep(HEARTBEAT)).await;
            continue;
        };
        stop.run_until_cancelled(lead(&portal, epoch)).await;
        logged(
            "resign as observer",
            async { observer::resign(&mut *portal.db.acquire().await?, Some(epoch)).await }.await,
        );
    }
}

/// The blueprints that a kind's objects are judged by, and the teams' namespaces. When either changes,
/// the objects are listed again.
type Judges = (Vec<Arc<Blueprint>>, Vec<String>);

/// Returns when the lease is lost.
async fn lead(portal: &Arc<Portal>, epoch: Epoch) {
    let mut catalog = portal.catalog_changes();
    catalog.mark_changed();
    let mut watches = BTreeMap::new();
    let mut heartbeat = interval(HEARTBEAT);
    loop {
        tokio::select! {
            _ = heartbeat.tick() => {
                let renewed = async { observer::renew(&mut *portal.db.acquire().await?, epoch).await };
                if logged("renew the observer's lease", renewed.await) != Some(true) {
                    return;
                }
            }
            _ = catalog.changed() => {
                if logged("choose the kinds to watch", adjust(portal, epoch, &mut watches).await).is_none() {
                    return;
                }
            }
        }
    }
}

async fn adjust(
    portal: &Arc<Portal>,
    epoch: Epoch,
    watches: &mut BTreeMap<Kind, (Judges, AbortOnDropHandle<()>)>,
) -> Result<()> {
    let mut db = portal.db.acquire().await?;
    let wanted = wanted(&portal.catalog(), objects::kinds(&mut db, LOCAL).await?);
    let same = |old: &Judges, new: &Judges| {
        old.0.iter().map(Arc::as_ptr).eq(new.0.iter().map(Arc::as_ptr)) && old.1 == new.1
    };
    watches.retain(|kind, (judges, _)| wanted.get(kind).is_some_and(|wanted| same(judges, wanted)));
    for (kind, judges) in wanted {
        let task = || AbortOnDropHandle::new(tokio::spawn(follow(portal.clone(), epoch, kind.clone())));
        watches.entry(kind.clone()).or_insert_with(|| (judges, task()));
    }
    Ok(observer::keep_watches(&mut db, LOCAL, &watches.keys().collect::<Vec<_>>()).await?)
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

async fn follow(portal: Arc<Portal>, epoch: Epoch, kind: Kind) {
    loop {
        // A change that could not be recorded is made up for by listing again.
        logged("record what the cluster said", follow_until_error(&portal, epoch, &kind).await);
        sleep(HEARTBEAT).await;
    }
}

async fn follow_until_error(portal: &Portal, epoch: Epoch, kind: &Kind) -> Result<()> {
    let mut changes = portal.cluster.watch(kind.clone(), None, Detail::Whole);
    let mut listed: Option<Vec<String>> = None;
    let mut looks = interval(Duration::from_secs(1));
    looks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    loop {
        let change = tokio::select! {
            biased;
            Some(change) = changes.recv() => change,
            _ = looks.tick() => {
                match portal.look_at_due(epoch, kind).await {
                    Ok(true) => looks.reset_immediately(),
                    Ok(false) => {}
                    // The watch reports the same trouble, to those who can see the resources.
                    Err(error) => tracing::debug!("Could not look at {}: {error}", kind.full_name()),
                }
                continue;
            }
        };
        match change {
            Change::Listing => listed = Some(Vec::new()),
            Change::Present(live) => {
                if let Some(listed) = &mut listed {
                    listed.extend(live["metadata"]["uid"].as_str().map(String::from));
                }
                portal.observe(epoch, kind, &live, false).await?;
            }
            Change::Gone(live) => portal.observe(epoch, kind, &live, true).await?,
            Change::Listed => {
                objects::look_for_absent(
                    &mut *portal.db.acquire().await?,
                    LOCAL,
                    kind,
                    &listed.take().unwrap_or_default(),
                )
                .await?;
                // What vanished meanwhile must be marked before the kind counts as current.
                while logged("look for absent objects", portal.look_at_due(epoch, kind).await) == Some(true) {
                }
                report(portal, epoch, kind, None).await?;
            }
            Change::Lost(error) => {
                let cause = match error.code() {
                    None => "the cluster cannot be reached".into(),
                    Some(404) => format!("the cluster no longer serves {}", kind.full_name()),
                    Some(_) => format!("the portal may not watch {}", kind.full_name()),
                };
                report(portal, epoch, kind, Some(&cause)).await?;
            }
        }
    }
}

async fn report(portal: &Portal, epoch: Epoch, kind: &Kind, lost: Option<&str>) -> Result<()> {
    let mut db = portal.db.acquire().await?;
    if observer::set_watch(&mut db, epoch, LOCAL, kind, lost).await? {
        lost.inspect(|cause| tracing::warn!("The health of {} is stale: {cause}", kind.full_name()));
        news::announce(&mut db, News::Everything).await?;
    }
    Ok(())
}
