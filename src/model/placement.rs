//! Where a resource lives: its team, cluster and namespace.

use super::{Conflict, Error, Resource, Result, allow};
use crate::{
    catalog::{Catalog, FieldError, Listing, ProblemReason, TeamListing},
    crd::LOCAL_CLUSTER,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Placement {
    pub team: String,
    pub cluster: String,
    pub namespace: String,
}

impl Placement {
    /// The place for a new resource, if the team may have the offering on that cluster.
    /// `clusters` are the names of the registered clusters.
    pub fn new(team: &TeamListing, offering: &Listing, cluster: &str, clusters: &[String]) -> Result<Self> {
        // Other problems may have been fixed a moment ago, so the dry run finds those.
        if let Some(problem) = &team.problem
            && problem.reason == ProblemReason::NamespaceTaken
        {
            return Err(Conflict::TeamNotReady.because(format!(
                "The platform team must fix team {} first. {}",
                team.name, problem.message
            )));
        }
        allow(offering.offering.spec.is_open_to(&team.name), not_on_offer(&offering.name, &team.name))?;
        allow(
            open_clusters(team, offering, clusters).iter().any(|open| open == cluster),
            format!(
                "Team {} may not have {} on the cluster {cluster}. Ask the platform team.",
                team.name, offering.name
            ),
        )?;
        Ok(Self {
            team: team.name.clone(),
            cluster: cluster.into(),
            namespace: team.team.spec.namespace.clone(),
        })
    }

    pub fn of(resource: &Resource) -> Self {
        Self {
            team: resource.team.clone(),
            cluster: resource.cluster.clone(),
            namespace: resource.namespace.clone(),
        }
    }

    pub(super) fn must_exist(&self, catalog: &Catalog, clusters: &[String]) -> Result<()> {
        self.team_in(catalog)?;
        if clusters.contains(&self.cluster) {
            return Ok(());
        }
        Err(Conflict::TeamNotReady.because(format!(
            "The cluster {} is no longer registered, so this request cannot go ahead. Ask the platform team.",
            self.cluster
        )))
    }

    /// Fails unless a new resource of the offering would get this same placement today.
    pub(super) fn must_be_open_to(
        &self,
        offering: &Listing,
        catalog: &Catalog,
        clusters: &[String],
    ) -> Result<()> {
        let today = Self::new(self.team_in(catalog)?, offering, &self.cluster, clusters)?;
        if today == *self {
            return Ok(());
        }
        Err(Conflict::TeamNotReady.because(format!(
            "Team {} has moved from the namespace {} to {}. Make a new request.",
            self.team, self.namespace, today.namespace
        )))
    }

    fn team_in<'a>(&self, catalog: &'a Catalog) -> Result<&'a TeamListing> {
        catalog.teams.get(&self.team).ok_or_else(|| {
            Conflict::TeamNotReady.because(format!(
                "The team {} no longer exists, so this request cannot go ahead. Ask the platform team.",
                self.team
            ))
        })
    }
}

pub(super) fn not_on_offer(offering: &str, team: &str) -> String {
    format!("{offering} is not on offer to team {team}.")
}

/// The registered clusters on which the team may have the offering, the local one first.
pub fn open_clusters(team: &TeamListing, offering: &Listing, clusters: &[String]) -> Vec<String> {
    let is_open =
        |name: &&String| team.team.spec.may_use(name) && offering.offering.spec.allows_cluster(name);
    let mut open: Vec<_> = clusters.iter().filter(is_open).cloned().collect();
    open.sort_by_key(|name| name != LOCAL_CLUSTER);
    open
}

/// Resolves a request's `cluster` field. Without a value, the result is the local cluster or the only open one.
pub fn choose_cluster(
    team: &TeamListing,
    offering: &Listing,
    clusters: &[String],
    asked: Option<&str>,
) -> Result<String> {
    let open = open_clusters(team, offering, clusters);
    let asked = asked.map(str::trim).filter(|asked| !asked.is_empty());
    match (&open[..], asked) {
        ([], _) => Err(Error::Forbidden(format!(
            "Team {} has no cluster that {} may go to. Ask the platform team.",
            team.name, offering.name
        ))),
        (_, Some(asked)) if open.iter().any(|name| name == asked) => Ok(asked.into()),
        ([first, others @ ..], None) if others.is_empty() || first == LOCAL_CLUSTER => Ok(first.clone()),
        ([only], _) => Err(FieldError::on("cluster", format!("The only cluster is \"{only}\".")).into()),
        _ => Err(FieldError::on("cluster", format!("Choose one of {}.", open.join(", "))).into()),
    }
}
