//! Keeps the local catalog in sync with the cluster's Offerings, Teams, PlatformPolicies and CRDs, and writes each
//! one's problem to its status.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::time::timeout;

use super::{access::Depth, inspector::Inspector, mirror::Mirror, status::StatusWriter};
use crate::{
    catalog::{Catalog, PolicyListing, Problem, ProblemReason},
    cluster::WatchDetail,
    crd::{LOCAL_CLUSTER, Offering, PlatformPolicy, Progress, ReconcileOutcome, Team},
    model::Kind,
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
    cluster_name: &str,
    uncompiled: Catalog,
) -> crate::cluster::Result<Catalog> {
    let mut crds = Mirror::new(cluster.watch(Kind::crds(), None, WatchDetail::Metadata), Vec::new());
    while !crds.has_first_result() {
        crds.changed().await;
    }
    Inspector::new(cluster.clone(), cluster_name).inspect(uncompiled, crds.objects(), Depth::Full).await
}

pub struct CatalogSync {
    context: Context,
    local: Arc<ClusterHandle>,
    selector: Option<String>,
    offerings: Mirror,
    teams: Mirror,
    policies: Mirror,
    crds: Mirror,
    inspector: Inspector,
    /// Whether the published catalog has been checked against the cluster, and stored.
    is_inspected: bool,
    statuses: StatusWriter,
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
            policies: mirror(
                Kind::of::<PlatformPolicy>(),
                store::catalog::all(&mut db, ConfigKind::PlatformPolicy.into()).await?,
            ),
            crds: Mirror::new(local.client.watch(Kind::crds(), None, WatchDetail::Metadata), Vec::new()),
            inspector: Inspector::new(local.client.clone(), LOCAL_CLUSTER),
            is_inspected: false,
            statuses: StatusWriter::new(local.client.clone()),
            context,
            local,
            selector,
        };
        // After a restart of this worker, the compiled catalog stays until there is a newer one.
        if sync.local.catalog().schemas.is_empty() {
            sync.publish(sync.uninspected());
        }
        Ok(sync)
    }

    /// Returns once every initial list has succeeded or failed, and the catalog is compiled. `run` then checks it in full.
    pub async fn catch_up(&mut self) {
        while ![&self.offerings, &self.teams, &self.policies, &self.crds]
            .iter()
            .all(|mirror| mirror.has_first_result())
        {
            self.next_change().await;
        }
        logged("check the catalog", self.refresh(Depth::Quick).await);
    }

    /// Runs `first`, or after a restart a new instance, because the old one's state cannot be trusted.
    pub async fn run_or_restart(mut first: Option<Self>, context: Context, selector: Option<String>) {
        loop {
            match first.take() {
                Some(sync) => return sync.run().await,
                None => {
                    first = logged("load the catalog", Self::new(context.clone(), selector.clone()).await)
                }
            }
            match &mut first {
                Some(sync) => sync.catch_up().await,
                None => tokio::time::sleep(Duration::from_secs(1)).await,
            }
        }
    }

    fn publish(&self, catalog: Catalog) {
        self.context.clusters.publish(&self.local, catalog);
    }

    async fn run(mut self) {
        let mut changed_at = Instant::now();
        loop {
            let refreshed = logged("check the catalog", self.refresh(Depth::Full).await).is_some();
            let catalog = self.local.catalog();
            let problems = catalog
                .offerings
                .values()
                .map(|listing| &listing.problem)
                .chain(catalog.teams.values().map(|team| &team.problem));
            let may_resolve = problems.flatten().any(|problem| match problem.reason {
                ProblemReason::RightsMissing | ProblemReason::NamespaceMissing => true,
                ProblemReason::KindNotInstalled => changed_at.elapsed() < DISCOVERY_LAG,
                ProblemReason::Invalid
                | ProblemReason::NamespaceTaken
                | ProblemReason::ClusterMissing
                | ProblemReason::SecretKeyMissing => false,
            });
            let recheck_in = if may_resolve || !refreshed {
                (changed_at.elapsed() / 2).clamp(Duration::from_millis(200), MAX_RECHECK_INTERVAL)
            } else {
                Duration::MAX
            };
            if timeout(recheck_in, self.report_until_next_change()).await.is_ok() {
                changed_at = Instant::now();
            }
        }
    }

    /// A team's status also depends on the clusters of its stages, which their own tasks check.
    async fn report_until_next_change(&mut self) {
        let mut clusters = self.context.clusters.changes();
        loop {
            if self.is_inspected {
                self.write_team_statuses().await;
            }
            tokio::select! {
                () = self.next_change() => return,
                _ = clusters.changed() => {}
            }
        }
    }

    async fn next_change(&mut self) {
        // An offering's status can depend on a remote cluster, which these watches do not cover, so poll for that.
        let may_depend_on_remote = self.context.portal.has_remote_clusters()
            && self.local.catalog().offerings.values().any(|listing| listing.problem.is_some());
        let should_poll = may_depend_on_remote || self.statuses.has_failed;
        let poll = tokio::time::sleep(if should_poll { MAX_RECHECK_INTERVAL } else { Duration::MAX });
        tokio::select! {
            () = self.offerings.changed() => {}
            () = self.teams.changed() => {}
            () = self.policies.changed() => {}
            () = poll => {}
            () = self.crds.changed() => {}
        }
        for mirror in [&mut self.offerings, &mut self.teams, &mut self.policies, &mut self.crds] {
            mirror.drain();
        }
    }

    async fn refresh(&mut self, depth: Depth) -> anyhow::Result<()> {
        // Publish the teams and policies first, so that a change to them does not wait for the API requests below.
        self.is_inspected = false;
        self.statuses.has_failed = false;
        let Catalog { teams, policies, is_current, .. } = self.uninspected();
        self.publish(Catalog { teams, policies, is_current, ..(*self.local.catalog()).clone() });
        if !is_current {
            return Ok(());
        }
        let catalog = self.inspector.inspect(self.uninspected(), self.crds.objects(), depth).await?;
        self.publish(catalog.clone());
        if let Some(mut local) =
            self.context.clusters.registration(LOCAL_CLUSTER).filter(|local| local.version.is_none())
        {
            local.version = self.local.client.version().await.ok();
            self.context.clusters.register(LOCAL_CLUSTER, Some(local));
        }
        let policies = self.has_policy_crd().then_some((ConfigKind::PlatformPolicy, &self.policies));
        for (kind, mirror) in [(ConfigKind::Team, &self.teams), (ConfigKind::Offering, &self.offerings)]
            .into_iter()
            .chain(policies)
        {
            self.context
                .portal
                .record_configuration(kind, mirror.objects(), self.selector.as_deref())
                .await?;
        }
        self.is_inspected = true;
        for listing in catalog.offerings.values() {
            let problem = self.context.clusters.first_working_listing(listing, |_| true).problem;
            let Offering { metadata, status, .. } = &*listing.offering;
            self.statuses
                .write(Kind::of::<Offering>(), metadata, status, outcome(problem, "It can be requested."))
                .await;
        }
        for policy in &catalog.policies {
            let unknown = policy.unknown_names(&catalog);
            let outcome = match policy.problem() {
                None if !unknown.is_empty() => Progress::Ready.because(
                    "UnknownName",
                    format!("It may match less than it should. {}", unknown.join(" ")),
                ),
                problem => outcome(problem, "It applies to every request that it matches."),
            };
            self.statuses
                .write(Kind::of::<PlatformPolicy>(), &policy.metadata, &policy.status, outcome)
                .await;
        }
        Ok(())
    }

    async fn write_team_statuses(&mut self) {
        for listing in self.local.catalog().teams.values() {
            let outcome =
                outcome(self.context.clusters.team_problem(listing), "Its members can make requests.");
            self.statuses
                .write(Kind::of::<Team>(), &listing.team.metadata, &listing.team.status, outcome)
                .await;
        }
    }

    /// Helm does not upgrade CRDs, so an installation can lack this one. It then has no policies, and must still work.
    fn has_policy_crd(&self) -> bool {
        !self.crds.is_current() || self.crds.objects().contains_key(&Kind::of::<PlatformPolicy>().full_name())
    }

    fn uninspected(&self) -> Catalog {
        let known = self.local.catalog();
        let mut catalog = Catalog::of(self.offerings.parsed(), self.teams.parsed());
        for team in catalog.teams.values_mut() {
            team.problem = known.teams.get(&team.name).and_then(|known| known.problem.clone());
        }
        let policies = self.has_policy_crd().then_some(&self.policies);
        let compiled =
            policies.iter().flat_map(|mirror| mirror.objects().values()).map(PolicyListing::compile);
        Catalog {
            policies: compiled.map(Arc::new).collect(),
            own_namespace: self.context.portal.settings.namespace.clone(),
            has_secret_key: self.context.portal.settings.secret_key.is_some(),
            is_current: [&self.offerings, &self.teams, &self.crds]
                .into_iter()
                .chain(policies)
                .all(Mirror::is_current),
            ..catalog
        }
    }
}

fn outcome(problem: Option<Problem>, ready_message: &str) -> ReconcileOutcome {
    match problem {
        Some(problem) => Progress::Stalled.because(problem.reason.into(), problem.message),
        None => Progress::Ready.because("Ready", ready_message),
    }
}
