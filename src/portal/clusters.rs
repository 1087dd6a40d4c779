//! The portal on several clusters.
//!
//! A [`Portal`] works on one cluster, and has the catalog as that cluster serves it. Whatever concerns a
//! resource begins with [`Portal::on`], and from there on need not know that there are others.

use std::{
    collections::BTreeMap,
    sync::{Arc, PoisonError, RwLock},
};

use serde::Serialize;
use tokio::sync::watch;

use super::{Actor, Error, Portal, Result, actor::allow};
use crate::{
    catalog::{FieldError, Listing},
    crd::LOCAL,
    store::Time,
};

/// What the portals of all clusters have in common.
#[derive(Default)]
pub(super) struct Shared {
    clusters: RwLock<BTreeMap<String, Registered>>,
    /// A cluster has come or gone, or the catalog of one has changed.
    pub changes: watch::Sender<()>,
    pub clones: crate::git::Clones,
    pub metrics: super::metrics::Metrics,
}

#[derive(Clone, Default)]
pub struct Registered {
    /// Absent while its kubeconfig cannot be used.
    pub portal: Option<Arc<Portal>>,
    pub version: Option<String>,
    /// Why it cannot be reached, and since when.
    pub trouble: Option<(String, Time)>,
}

#[derive(Serialize, utoipa::ToSchema)]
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

impl Portal {
    pub fn clusters(&self) -> BTreeMap<String, Registered> {
        self.shared.clusters.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn cluster_changes(&self) -> watch::Receiver<()> {
        self.shared.changes.subscribe()
    }

    /// `None` forgets the cluster. Its resources stay.
    pub fn register(&self, name: &str, registered: Option<Registered>) {
        let mut clusters = self.shared.clusters.write().unwrap_or_else(PoisonError::into_inner);
        match registered {
            Some(registered) => clusters.insert(name.into(), registered),
            None => clusters.remove(name),
        };
        drop(clusters);
        self.shared.changes.send_replace(());
        self.hub.wake_all();
    }

    pub fn on(&self, cluster: &str) -> Result<Arc<Portal>> {
        let registered =
            self.shared.clusters.read().unwrap_or_else(PoisonError::into_inner).get(cluster).cloned();
        let why = |registered: Option<Registered>| {
            registered
                .and_then(|registered| registered.trouble)
                .map_or(format!("{cluster} is not registered"), |(why, _)| why)
        };
        registered
            .clone()
            .and_then(|registered| registered.portal)
            .ok_or_else(|| Error::ClusterUnreachable(why(registered)))
    }

    /// The same, for what can be done without the cluster, by the local catalog.
    pub(super) fn on_or_at_home(&self, cluster: &str) -> Result<Arc<Portal>> {
        self.on(cluster).or_else(|_| self.on(LOCAL))
    }

    /// Where a team may have an offering, the local cluster first.
    pub fn clusters_for(&self, team: &str, offering: &str) -> Vec<String> {
        let Ok(catalog) = self.on(LOCAL).map(|home| home.catalog()) else { return Vec::new() };
        let (Some(team), Some(listing)) = (catalog.teams.get(team), catalog.offerings.get(offering)) else {
            return vec![LOCAL.into()];
        };
        let mut open: Vec<_> = self
            .clusters()
            .into_keys()
            .filter(|name| team.team.spec.may_use(name) && listing.offering.spec.may_go_to(name))
            .collect();
        open.sort_by_key(|name| name != LOCAL);
        open
    }

    /// With none asked for, the local one or the only one.
    pub fn cluster_for(&self, team: &str, offering: &str, asked: Option<&str>) -> Result<String> {
        let open = self.clusters_for(team, offering);
        allow(
            !open.is_empty(),
            format!("Team {team} has no cluster that {offering} may go to. Ask the platform team."),
        )?;
        match asked.map(str::trim).filter(|asked| !asked.is_empty()) {
            Some(asked) if open.iter().any(|name| name == asked) => Ok(asked.into()),
            None if open.len() == 1 || open[0] == LOCAL => Ok(open[0].clone()),
            _ if open.len() == 1 => {
                Err(FieldError::on("cluster", format!("The only cluster is \"{}\".", open[0])).into())
            }
            _ => Err(FieldError::on("cluster", format!("Choose one of {}.", open.join(", "))).into()),
        }
    }

    /// The offering as a cluster has it where it works, if there is one. Its CRD need not be on the local one.
    pub fn at_its_best(&self, listing: &Listing, may_use: impl Fn(&str) -> bool) -> Listing {
        if listing.problem.is_none() {
            return listing.clone();
        }
        let elsewhere =
            self.clusters().into_iter().filter(|(name, _)| may_use(name)).filter_map(|(_, registered)| {
                registered.portal?.catalog().offerings.get(&listing.name).cloned()
            });
        elsewhere
            .into_iter()
            .find(|there| there.problem.is_none() && there.blueprint.is_some())
            .unwrap_or_else(|| listing.clone())
    }

    pub fn cluster_reports(&self, actor: &Actor) -> Result<Vec<ClusterReport>> {
        actor.must_see_everything()?;
        let reports = self.clusters().into_iter().map(|(name, Registered { portal, version, trouble })| {
            let catalog = portal.map(|portal| portal.catalog()).unwrap_or_default();
            let offered =
                || catalog.offerings.values().filter(|listing| listing.offering.spec.may_go_to(&name));
            let problems = offered()
                .map(|listing| (&listing.name, &listing.problem))
                .chain(catalog.teams.values().map(|team| (&team.name, &team.problem)));
            let (problem, unreachable_since) = trouble.unzip();
            ClusterReport {
                reachable: problem.is_none() && catalog.is_current,
                offerings: offered()
                    .filter(|listing| listing.problem.is_none() && listing.blueprint.is_some())
                    .map(|listing| listing.name.clone())
                    .collect(),
                obstacles: problems
                    .filter_map(|(what, problem)| Some(format!("{what}: {}", problem.as_ref()?.message)))
                    .collect(),
                name,
                version,
                problem,
                unreachable_since,
            }
        });
        Ok(reports.collect())
    }
}
