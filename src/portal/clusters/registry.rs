//! Which clusters are registered, and whether each can be reached.

use std::{
    collections::BTreeMap,
    sync::{Arc, PoisonError, RwLock},
};

use serde::Serialize;
use tokio::sync::watch;
use utoipa::ToSchema;

use super::ClusterHandle;
use crate::{
    catalog::{Catalog, Listing, Problem, ProblemReason, TeamListing},
    cluster::Cluster,
    crd::{LOCAL_CLUSTER, Stage},
    model::{Error, Result, Time},
    portal::Wakeups,
};

pub struct Clusters {
    local: Arc<ClusterHandle>,
    /// By name, including the local cluster.
    registrations: RwLock<BTreeMap<String, Registration>>,
    changes: watch::Sender<()>,
    wakeups: Arc<Wakeups>,
}

#[derive(Clone, Default)]
pub struct Registration {
    /// `None` while the cluster's kubeconfig cannot be used.
    pub handle: Option<Arc<ClusterHandle>>,
    pub version: Option<String>,
    /// Why the cluster cannot be reached, and since when.
    pub outage: Option<(String, Time)>,
}

#[derive(Serialize, ToSchema)]
pub struct ClusterReport {
    pub name: String,
    pub version: Option<String>,
    pub reachable: bool,
    pub problem: Option<String>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub unreachable_since: Option<Time>,
    /// The offerings that can be requested there.
    pub offerings: Vec<String>,
    /// What keeps other offerings, or teams, from working there.
    pub obstacles: Vec<String>,
}

impl Clusters {
    pub fn new(local: Cluster, wakeups: Arc<Wakeups>) -> Self {
        let local = Arc::new(ClusterHandle::new(LOCAL_CLUSTER, local));
        let registration = Registration { handle: Some(local.clone()), ..Registration::default() };
        let registrations = RwLock::new(BTreeMap::from([(LOCAL_CLUSTER.into(), registration)]));
        Self { local, registrations, changes: watch::Sender::default(), wakeups }
    }

    pub fn local(&self) -> &Arc<ClusterHandle> {
        &self.local
    }

    pub fn get(&self, name: &str) -> Result<Arc<ClusterHandle>> {
        match self.registration(name) {
            Some(Registration { handle: Some(handle), .. }) => Ok(handle),
            Some(Registration { outage: Some((why, _)), .. }) => Err(Error::ClusterUnreachable(why)),
            _ => Err(Error::ClusterUnreachable(format!("{name} is not registered"))),
        }
    }

    /// The cluster's catalog, or the local one for work that can be done without that cluster.
    pub fn catalog_or_local(&self, name: &str) -> Arc<Catalog> {
        self.get(name).unwrap_or_else(|_| self.local.clone()).catalog()
    }

    pub fn registration(&self, name: &str) -> Option<Registration> {
        self.read().get(name).cloned()
    }

    pub fn names(&self) -> Vec<String> {
        self.read().keys().cloned().collect()
    }

    /// The clusters that have a usable kubeconfig.
    pub fn handles(&self) -> Vec<Arc<ClusterHandle>> {
        self.read().values().filter_map(|registration| registration.handle.clone()).collect()
    }

    /// Signals when a cluster is registered or removed, or the catalog of one changes.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    /// `None` removes the cluster. Its resources stay.
    pub fn register(&self, name: &str, registration: Option<Registration>) {
        let mut registrations = self.registrations.write().unwrap_or_else(PoisonError::into_inner);
        match registration {
            Some(registration) => registrations.insert(name.into(), registration),
            None => registrations.remove(name),
        };
        drop(registrations);
        self.signal_change();
    }

    pub fn publish(&self, cluster: &ClusterHandle, catalog: Catalog) {
        cluster.catalog.send_replace(Arc::new(catalog));
        self.signal_change();
    }

    /// The listing itself if it works, or else that of the first cluster where it does.
    /// An offering's CRD need not be installed on the local cluster.
    pub fn first_working_listing(&self, listing: &Listing, may_use: impl Fn(&str) -> bool) -> Listing {
        if listing.problem.is_none() {
            return listing.clone();
        }
        let usable = self.handles().into_iter().filter(|cluster| may_use(&cluster.name));
        let mut listings =
            usable.filter_map(|cluster| cluster.catalog().offerings.get(&listing.name).cloned());
        listings.find(Listing::is_working).unwrap_or_else(|| listing.clone())
    }

    /// The team's problem on the local cluster, or else the first on a cluster of one of its stages, or else in its trust entries.
    pub fn team_problem(&self, team: &TeamListing) -> Option<Problem> {
        let remote = team.team.spec.stages.iter().filter(|stage| stage.cluster != LOCAL_CLUSTER);
        let mut problems = remote.filter_map(|Stage { name, cluster, .. }| {
            let missing = |why: &str| {
                Some(
                    ProblemReason::ClusterMissing
                        .because(format!("The stage {name} is on the cluster {cluster}, {why}.")),
                )
            };
            let catalog = match self.registration(cluster) {
                None => return missing("which is not registered. Add a RemoteCluster with that name"),
                Some(Registration { handle: Some(handle), outage: None, .. }) => handle.catalog(),
                Some(_) => return missing("which cannot be reached"),
            };
            match catalog
                .teams
                .get(&team.name)
                .filter(|there| catalog.is_current && there.team.spec == team.team.spec)
            {
                None => missing("which has not been checked yet"),
                Some(there) => {
                    let Problem { reason, message } = there.problem.as_ref()?;
                    Some(reason.because(format!("On the cluster {cluster}: {message}")))
                }
            }
        });
        team.problem.clone().or_else(|| problems.next()).or_else(|| team.trust_problem())
    }

    pub fn reports(&self) -> Vec<ClusterReport> {
        self.read().iter().map(|(name, registration)| ClusterReport::of(name, registration)).collect()
    }

    /// Also wakes open streams, because an edited team may change what they may show.
    fn signal_change(&self) {
        self.changes.send_replace(());
        self.wakeups.wake_all();
    }

    fn read(&self) -> std::sync::RwLockReadGuard<'_, BTreeMap<String, Registration>> {
        self.registrations.read().unwrap_or_else(PoisonError::into_inner)
    }
}

impl ClusterReport {
    fn of(name: &str, registration: &Registration) -> Self {
        let catalog = registration.handle.as_ref().map(|handle| handle.catalog()).unwrap_or_default();
        let offered =
            || catalog.offerings.values().filter(|listing| listing.offering.spec.allows_cluster(name));
        let offering_problems = offered().map(|listing| (&listing.name, &listing.problem));
        let team_problems = catalog.teams.values().map(|team| (&team.name, &team.problem));
        let obstacles = offering_problems
            .chain(team_problems)
            .filter_map(|(what, problem)| Some(format!("{what}: {}", problem.as_ref()?.message)));
        let (problem, unreachable_since) = registration.outage.clone().unzip();
        Self {
            name: name.into(),
            version: registration.version.clone(),
            reachable: problem.is_none() && catalog.is_current,
            offerings: offered()
                .filter(|listing| listing.is_working())
                .map(|listing| listing.name.clone())
                .collect(),
            obstacles: obstacles.collect(),
            problem,
            unreachable_since,
        }
    }
}
