//! Keeps the catalog in step with the cluster's Offerings, Teams and CRDs, and says on each Offering
//! and Team what is wrong with it.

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
    health::drift::FIELD_MANAGER,
    model::Kind,
    portal::{ClusterHandle, ConfigKind},
    store,
    workers::context::{Context, logged},
};

/// Namespaces and rights are not watched. While one is lacking, it is checked at least this often.
const LONGEST_RECHECK: Duration = Duration::from_secs(10);
/// How long discovery may lag behind a new CRD.
const DISCOVERY_LAG: Duration = Duration::from_secs(5);

/// Checks a catalog against a cluster once, and tells nobody.
pub async fn inspect(
    cluster: &crate::cluster::Cluster,
    own_namespace: &str,
    bare: Catalog,
) -> crate::cluster::Result<Catalog> {
    let mut definitions = Mirror::new(cluster.watch(Kind::crds(), None, WatchDetail::Metadata), Vec::new());
    while !definitions.has_heard() {
        definitions.changed().await;
    }
    Inspector::new(cluster.clone(), own_namespace).inspect(bare, definitions.objects()).await
}

pub struct Follower {
    context: Context,
    local: Arc<ClusterHandle>,
    selector: Option<String>,
    offerings: Mirror,
    teams: Mirror,
    definitions: Mirror,
    inspector: Inspector,
    /// What this replica last said of each object, so that two which disagree do not overwrite each other for ever.
    reported: HashMap<String, (Option<i64>, Option<Problem>)>,
}

impl Follower {
    /// Publishes the catalog as it was last stored, and starts watching.
    pub async fn new(context: Context, selector: Option<String>) -> anyhow::Result<Self> {
        let mut db = context.db.acquire().await?;
        let local = context.clusters.local().clone();
        let mirror = |kind: Kind, known| {
            Mirror::new(local.client.watch(kind, selector.clone(), WatchDetail::Full), known)
        };
        let follower = Self {
            offerings: mirror(
                Kind::of::<Offering>(),
                store::catalog::all(&mut db, ConfigKind::Offering.into()).await?,
            ),
            teams: mirror(Kind::of::<Team>(), store::catalog::all(&mut db, ConfigKind::Team.into()).await?),
            definitions: Mirror::new(
                local.client.watch(Kind::crds(), None, WatchDetail::Metadata),
                Vec::new(),
            ),
            inspector: Inspector::new(local.client.clone(), &context.portal.settings.namespace),
            reported: HashMap::new(),
            context,
            local,
            selector,
        };
        follower.publish(follower.uninspected());
        Ok(follower)
    }

    /// Returns once the cluster has answered, one way or the other.
    pub async fn catch_up(&mut self) {
        while ![&self.offerings, &self.teams, &self.definitions].iter().all(|mirror| mirror.has_heard()) {
            self.next_change().await;
        }
        logged("check the catalog", self.refresh().await);
    }

    /// Runs `first`, or after a panic a new follower, because the old one's state cannot be trusted.
    pub async fn run_or_restart(mut first: Option<Self>, context: Context, selector: Option<String>) {
        loop {
            match first.take() {
                Some(follower) => return follower.run().await,
                None => {
                    first = logged("load the catalog", Self::new(context.clone(), selector.clone()).await)
                }
            }
            if first.is_none() {
                tokio::time::sleep(LONGEST_RECHECK).await;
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
            let may_pass = problems.flatten().any(|problem| match problem.reason {
                ProblemReason::RightsMissing | ProblemReason::NamespaceMissing => true,
                ProblemReason::KindNotInstalled => changed_at.elapsed() < DISCOVERY_LAG,
                ProblemReason::Invalid | ProblemReason::NamespaceTaken => false,
            });
            let patience = if may_pass || !refreshed {
                (changed_at.elapsed() / 2).clamp(Duration::from_millis(200), LONGEST_RECHECK)
            } else {
                Duration::MAX
            };
            if timeout(patience, self.next_change()).await.is_ok() {
                changed_at = Instant::now();
            }
        }
    }

    async fn next_change(&mut self) {
        // An offering's condition can depend on another cluster, which is looked at again now and then.
        let is_concerned = self.context.portal.has_remote_clusters()
            && self.local.catalog().offerings.values().any(|listing| listing.problem.is_some());
        let remote_change = tokio::time::sleep(if is_concerned { LONGEST_RECHECK } else { Duration::MAX });
        tokio::select! {
            () = self.offerings.changed() => {}
            () = self.teams.changed() => {}
            () = remote_change => {}
            () = self.definitions.changed() => {}
        }
        for mirror in [&mut self.offerings, &mut self.teams, &mut self.definitions] {
            mirror.drain();
        }
    }

    async fn refresh(&mut self) -> anyhow::Result<()> {
        // Membership takes effect first, since what follows waits for the cluster.
        let Catalog { teams, is_current, .. } = self.uninspected();
        self.publish(Catalog { teams, is_current, ..(*self.local.catalog()).clone() });
        if !is_current {
            return Ok(());
        }
        let catalog = self.inspector.inspect(self.uninspected(), self.definitions.objects()).await?;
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
            self.report(
                &*listing.offering,
                &listing.offering.status,
                &self.context.clusters.first_working_listing(listing, |_| true).problem,
                "It can be requested.",
            )
            .await;
        }
        for listing in catalog.teams.values() {
            self.report(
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
        let is_current =
            [&self.offerings, &self.teams, &self.definitions].iter().all(|mirror| mirror.is_current());
        Catalog { is_current, ..catalog }
    }

    async fn report<K: kube::Resource<DynamicType = ()>>(
        &mut self,
        object: &K,
        status: &Option<Conditions>,
        problem: &Option<Problem>,
        all_well: &str,
    ) {
        let (uid, generation) = (object.uid().unwrap_or_default(), object.meta().generation);
        let verdict = (generation, problem.clone());
        if self.reported.get(&uid) == Some(&verdict) {
            return;
        }
        let standing = match problem {
            Some(problem) => Progress::Stalled.because(problem.reason.into(), &problem.message),
            None => Progress::Ready.because("Ready", all_well),
        };
        let old = status.clone().unwrap_or_default();
        let new = old.updated(generation, &standing);
        let (kind, name) = (Kind::of::<K>(), object.name_any());
        if new == old
            || logged(
                "write a status",
                self.local
                    .client
                    .patch_status(
                        kind.cluster_scoped(&name),
                        &json!({"status": new}),
                        FIELD_MANAGER,
                        WriteMode::Real,
                    )
                    .await,
            )
            .is_some()
        {
            self.reported.insert(uid, verdict);
        }
    }
}
