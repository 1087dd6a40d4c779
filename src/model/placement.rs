//! Where a resource lives: its team, cluster and namespace.

use serde_json::Value;

use super::{Conflict, Error, Request, Resource, Result, allow};
use crate::{
    catalog::{Catalog, ExprContext, FieldError, Listing, PickField, TeamListing, names},
    crd::{LOCAL_CLUSTER, Stage},
};

/// A resource's stage is not a part of this, because it follows from it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Placement {
    pub team: String,
    pub cluster: String,
    pub namespace: String,
}

impl Placement {
    /// Resolves a request's `stage` and `cluster`. Without a stage, the place is the team's own namespace.
    /// `clusters` are the names of the registered clusters.
    pub fn choose(
        team: &TeamListing,
        offering: &Listing,
        clusters: &[String],
        stage: Option<&str>,
        cluster: Option<&str>,
    ) -> Result<Self> {
        let [stage, cluster] =
            [stage, cluster].map(|asked| asked.map(str::trim).filter(|asked| !asked.is_empty()));
        let Some(stage) = stage else {
            let has_stages = !team.team.spec.stages.is_empty();
            return match choose_cluster(team, offering, clusters, cluster) {
                Ok(cluster) => Ok(Self::own(team, &cluster)),
                Err(_) if has_stages => Err(choose_a_stage(team).into()),
                Err(error) => Err(error),
            };
        };
        let stage = find_stage(team, "stage", stage)?;
        if cluster.is_some_and(|cluster| cluster != stage.cluster) {
            let message = format!(
                "The stage {} is on the cluster {}. Leave the cluster out.",
                stage.name, stage.cluster
            );
            return Err(FieldError::on("cluster", message).into());
        }
        Ok(Self::of_stage(&team.name, stage))
    }

    /// The team's own namespace on a cluster.
    pub fn own(team: &TeamListing, cluster: &str) -> Self {
        Self { team: team.name.clone(), cluster: cluster.into(), namespace: team.team.spec.namespace.clone() }
    }

    pub fn of_stage(team: &str, stage: &Stage) -> Self {
        Self { team: team.into(), cluster: stage.cluster.clone(), namespace: stage.namespace.clone() }
    }

    pub fn of(Resource { team, cluster, namespace, .. }: &Resource) -> Self {
        Self { team: team.clone(), cluster: cluster.clone(), namespace: namespace.clone() }
    }

    pub fn of_request(Request { team, cluster, namespace, .. }: &Request) -> Self {
        Self { team: team.clone(), cluster: cluster.clone(), namespace: namespace.clone() }
    }

    pub fn of_context(ExprContext { team, cluster, namespace, .. }: &ExprContext) -> Self {
        Self { team: team.clone(), cluster: cluster.clone(), namespace: namespace.clone() }
    }

    /// Where a field of a resource in this place picks from.
    pub fn of_pick(&self, catalog: &Catalog, picking: &PickField, inputs: &Value) -> Result<Self> {
        match picking.from.stage_from.as_deref().zip(picking.stage(inputs)) {
            Some((field, stage)) => self.sibling(catalog, field, stage),
            None => Ok(self.clone()),
        }
    }

    pub fn stage<'a>(&self, catalog: &'a Catalog) -> Option<&'a Stage> {
        catalog.teams.get(&self.team)?.team.spec.stage_at(&self.cluster, &self.namespace)
    }

    /// The place that a promotion from here goes to, unless it names another.
    pub fn next_stage(&self, catalog: &Catalog) -> Option<Self> {
        let (own, stages) = (self.stage(catalog)?, &catalog.teams.get(&self.team)?.team.spec.stages);
        Some(Self::of_stage(&self.team, stages.iter().skip_while(|stage| *stage != own).nth(1)?))
    }

    /// The place of another of the team's stages on the same cluster. `field` is the input that names it.
    pub(super) fn sibling(&self, catalog: &Catalog, field: &str, stage: &str) -> Result<Self> {
        let stage = find_stage(self.team_in(catalog)?, field, stage)?;
        if stage.cluster != self.cluster {
            let message = format!(
                "The stage {} is on another cluster, and data is not carried between clusters.",
                stage.name
            );
            return Err(FieldError::on(field, message).into());
        }
        let sibling = Self::of_stage(&self.team, stage);
        sibling.must_be_the_teams(catalog).map(|()| sibling)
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

    /// Fails unless the team may have a new resource of the offering here today.
    pub fn must_be_open_to(&self, offering: &Listing, catalog: &Catalog, clusters: &[String]) -> Result<()> {
        let Self { team: name, cluster, namespace } = self;
        let team = self.team_in(catalog)?;
        let (spec, stage) = (&team.team.spec, self.stage(catalog));
        allow(offering.offering.spec.is_open_to(name), not_on_offer(&offering.name, name))?;
        allow(
            (stage.is_some() || spec.lists_cluster(cluster))
                && offering.offering.spec.allows_cluster(cluster),
            format!(
                "Team {name} may not have {} on the cluster {cluster}. Ask the platform team.",
                offering.name
            ),
        )?;
        self.must_exist(catalog, clusters)?;
        if stage.is_none() && !spec.stages.is_empty() {
            return Err(choose_a_stage(team).into());
        }
        if stage.is_none() && *namespace != spec.namespace {
            return Err(Conflict::TeamNotReady.because(format!(
                "Team {name} has moved from the namespace {namespace} to {}. Submit a new request.",
                spec.namespace
            )));
        }
        self.must_be_the_teams(catalog)
    }

    /// A team's other problems may have been fixed a moment ago, so the dry run finds those.
    fn must_be_the_teams(&self, catalog: &Catalog) -> Result<()> {
        let Some(why) = catalog.why_not_owned(&self.team, &self.cluster, &self.namespace) else {
            return Ok(());
        };
        Err(Conflict::TeamNotReady
            .because(format!("The platform team must fix team {} first. {why}", self.team)))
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

pub(super) fn find_stage<'a>(team: &'a TeamListing, field: &str, name: &str) -> Result<&'a Stage> {
    let spec = &team.team.spec;
    spec.stage(name).ok_or_else(|| {
        let known = stage_names(team);
        let message = if known.is_empty() {
            format!("Team {} has no stages. Leave this out.", team.name)
        } else {
            let suggestion = names::suggestion(name, known.iter().copied());
            format!("Team {} has no stage \"{name}\". It has {}.{suggestion}", team.name, known.join(", "))
        };
        FieldError::on(field, message).into()
    })
}

fn stage_names(team: &TeamListing) -> Vec<&str> {
    team.team.spec.stages.iter().map(|stage| stage.name.as_str()).collect()
}

fn choose_a_stage(team: &TeamListing) -> FieldError {
    let message = format!(
        "Team {} has new resources only in its stages. Choose one of {}.",
        team.name,
        stage_names(team).join(", ")
    );
    FieldError::on("stage", message)
}

pub(super) fn not_on_offer(offering: &str, team: &str) -> String {
    format!("{offering} is not on offer to team {team}.")
}

/// The registered clusters on which the team may have the offering in its own namespace, the local one first.
pub fn open_clusters(team: &TeamListing, offering: &Listing, clusters: &[String]) -> Vec<String> {
    let is_open =
        |name: &&String| team.team.spec.lists_cluster(name) && offering.offering.spec.allows_cluster(name);
    let mut open: Vec<_> = clusters.iter().filter(is_open).cloned().collect();
    open.sort_by_key(|name| name != LOCAL_CLUSTER);
    open
}

/// Resolves a request's `cluster` field. Without a value, the result is the local cluster or the only open one.
fn choose_cluster(
    team: &TeamListing,
    offering: &Listing,
    clusters: &[String],
    asked: Option<&str>,
) -> Result<String> {
    let open = open_clusters(team, offering, clusters);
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
