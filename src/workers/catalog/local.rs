//! Keeps the local catalog in sync with the cluster's Offerings, Teams and CRDs, and writes each Offering's and
//! Team's problem to its status.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use kube::ResourceExt;
use serde_json::json;
use tokio::time::timeout;

use super::{inspector::Inspector, mirror::Mirror};
use crate::{
    catalog::{Catalog, Problem, ProblemReason},
    cluster::{WatchDetail, WriteMode},
    crd::{Conditions, Offering, Progress, Team},
    model::Kind,
    model::live::FIELD_MANAGER,
    portal::{ClusterHandle, ConfigKind},
    store,
    workers::context::{Context, logged},
};

/// Namespaces and permissions are not watched. While one is missing, it is rechecked at least this often.
const MAX_RECHECK_INTERVAL: Duration = Duration::from_secs(10);
/// How long discovery may lag behind a new CRD.
const DISCOVERY_LAG: Duration = Duration::from_secs(5);

/// Checks a catalog against a cluster once, without publishing the result or writing any status.
pub async fn inspect(
    cluster: &crate::cluster::Cluster,
    own_namespace: &str,
    uncompiled: Catalog,
) -> crate::cluster::Result<Catalog> {
    let mut crds = Mirror::new(cluster.watch(Kind::crds(), None, WatchDetail::Metadata), Vec::new());
    while !crds.has_first_result() {
        crds.changed().await;
    }
    Inspector::new(cluster.clone(), own_namespace).inspect(uncompiled, crds.objects()).await
}

pub struct CatalogSync {
    context: Context,
    local: Arc<ClusterHandle>,
    selector: Option<String>,
    offerings: Mirror,
    teams: Mirror,
    crds: Mirror,
    inspector: Inspector,
    /// The status that this replica last wrote, by UID. It stops two replicas that disagree from overwriting each
    /// other forever.
    reported: HashMap<String, (Option<i64>, Option<Problem>)>,
}

impl CatalogSync {
    /// Publishes the catalog as it was last stored, and starts watching.
    pub async fn new(context: Context, selector: Option<String>) -> anyhow::Result<Self> {
        let mut db = context.db.acquire().await?;
        let local = context.clusters.local().clone();
        let mirror = |kind: Kind, known| {
            Mirror::new(local.client.watch(kind, selector.clone(), WatchDetail::Full), known)
        };
        let sync = Self {
            offerings: mirror(
                Kind::of::<Offering>(),
                store::catalog::all(&mut db, ConfigKind::Offering.into()).await?,
            ),
            teams: mirror(Kind::of::<Team>(), store::catalog::all(&mut db, ConfigKind::Team.into()).await?),
            crds: Mirror::new(local.client.watch(Kind::crds(), None, WatchDetail::Metadata), Vec::new()),
            inspector: Inspector::new(local.client.clone(), &context.portal.settings.namespace),
            reported: HashMap::new(),
            context,
            local,
            selector,
        };
        sync.publish(sync.uninspected());
        Ok(sync)
    }

    /// Returns once every initial list has succeeded or failed.
    pub async fn catch_up(&mut self) {
        while ![&self.offerings, &self.teams, &self.crds].iter().all(|mirror| mirror.has_first_result()) {
            self.next_change().await;
        }
        logged("check the catalog", self.refresh().await);
    }

    /// Runs `first`, or after a panic a new instance, because the old one's state cannot be trusted.
    pub async fn run_or_restart(mut first: Option<Self>, context: Context, selector: Option<String>) {
        loop {
            match first.take() {
                Some(sync) => return sync.run().await,
                None => {
                    first = logged("load the catalog", Self::new(context.clone(), selector.clone()).await)
                }
            }
            if first.is_none() {
                tokio::time::sleep(MAX_RECHECK_INTERVAL).await;
            }
        }
    }

    fn publish(&self, catalog: Catalog) {
        self.context.clusters.publish(&self.local, catalog);
    }

    async fn run(mut self) {
        let mut changed_at = Instant::now();
        loop {
            let refreshed = logged("check the catalog", self.refresh().await).is_some();
            let catalog = self.local.catalog();
            let problems = catalog
                .offerings
                .values()
                .map(|listing| &listing.problem)
                .chain(catalog.teams.values().map(|team| &team.problem));
            let may_resolve = problems.flatten().any(|problem| match problem.reason {
                ProblemReason::RightsMissing | ProblemReason::NamespaceMissing => true,
                ProblemReason::KindNotInstalled => changed_at.elapsed() < DISCOVERY_LAG,
                ProblemReason::Invalid | ProblemReason::NamespaceTaken => false,
            });
            let recheck_in = if may_resolve || !refreshed {
                (changed_at.elapsed() / 2).clamp(Duration::from_millis(200), MAX_RECHECK_INTERVAL)
            } else {
                Duration::MAX
            };
            if timeout(recheck_in, self.next_change()).await.is_ok() {
                changed_at = Instant::now();
            }
        }
    }

    async fn next_change(&mut self) {
        // An offering's status can depend on a remote cluster, which these watches do not cover, so poll for that.
        let should_poll = self.context.portal.has_remote_clusters()
            && self.local.catalog().offerings.values().any(|listing| listing.problem.is_some());
        let remote_change =
            tokio::time::sleep(if should_poll { MAX_RECHECK_INTERVAL } else { Duration::MAX });
        tokio::select! {
            () = self.offerings.changed() => {}
            () = self.teams.changed() => {}
            () = remote_change => {}
            () = self.crds.changed() => {}
        }
        for mirror in [&mut self.offerings, &mut self.teams, &mut self.crds] {
            mirror.drain();
        }
    }

    async fn refresh(&mut self) -> anyhow::Result<()> {
        // Publish the teams first, so that a membership change does not wait for the API requests below.
        let Catalog { teams, is_current, .. } = self.uninspected();
        self.publish(Catalog { teams, is_current, ..(*self.local.catalog()).clone() });
        if !is_current {
            return Ok(());
        }
        let catalog = self.inspector.inspect(self.uninspected(), self.crds.objects()).await?;
        self.publish(catalog.clone());
        if let Some(mut local) = self
            .context
            .clusters
            .registration(crate::crd::LOCAL_CLUSTER)
            .filter(|local| local.version.is_none())
        {
            local.version = self.local.client.version().await.ok();
            self.context.clusters.register(crate::crd::LOCAL_CLUSTER, Some(local));
        }
        for (kind, mirror) in [(ConfigKind::Team, &self.teams), (ConfigKind::Offering, &self.offerings)] {
            self.context
                .portal
                .record_configuration(kind, mirror.objects(), self.selector.as_deref())
                .await?;
        }
        for listing in catalog.offerings.values() {
            self.write_status(
                &*listing.offering,
                &listing.offering.status,
                &self.context.clusters.first_working_listing(listing, |_| true).problem,
                "It can be requested.",
            )
            .await;
        }
        for listing in catalog.teams.values() {
            self.write_status(
                &*listing.team,
                &listing.team.status,
                &listing.problem,
                "Its members can make requests.",
            )
            .await;
        }
        Ok(())
    }

    fn uninspected(&self) -> Catalog {
        let known = self.local.catalog();
        let mut catalog = Catalog::of(self.offerings.parsed(), self.teams.parsed());
        for team in catalog.teams.values_mut() {
            team.problem = known.teams.get(&team.name).and_then(|known| known.problem.clone());
        }
        let is_current = [&self.offerings, &self.teams, &self.crds].iter().all(|mirror| mirror.is_current());
        Catalog { is_current, ..catalog }
    }

    async fn write_status<K: kube::Resource<DynamicType = ()>>(
        &mut self,
        object: &K,
        status: &Option<Conditions>,
        problem: &Option<Problem>,
        ready_message: &str,
    ) {
        let uid = object.uid().unwrap_or_default();
        let generation = object.meta().generation;
        let latest = (generation, problem.clone());
        if self.reported.get(&uid) == Some(&latest) {
            return;
        }
        let outcome = match problem {
            Some(problem) => Progress::Stalled.because(problem.reason.into(), &problem.message),
            None => Progress::Ready.because("Ready", ready_message),
        };
        let old = status.clone().unwrap_or_default();
        let new = old.updated(generation, &outcome);
        if new != old {
            let kind = Kind::of::<K>();
            let name = object.name_any();
            let patch = json!({"status": new});
            let written = self
                .local
                .client
                .patch_status(kind.cluster_scoped(&name), &patch, FIELD_MANAGER, WriteMode::Real)
                .await;
            if logged("write a status", written).is_none() {
                return;
            }
        }
        self.reported.insert(uid, latest);
    }
}
