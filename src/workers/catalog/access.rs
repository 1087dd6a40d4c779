//! Checks that each team's namespace exists, and that the portal has the permissions that each offering needs.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use k8s_openapi::api::core::v1::Namespace;
use kube::ResourceExt;

use crate::{
    catalog::{Catalog, Listing, Problem, ProblemReason, TeamListing, starter::Permission},
    cluster::{Cluster, Result},
    crd::Team,
    model::Kind,
};

pub struct AccessChecker {
    cluster: Cluster,
    /// No team may use this namespace, because it holds the portal's own Secrets.
    own_namespace: String,
    /// The teams and offering versions that have passed. They are not checked again.
    confirmed: HashSet<String>,
}

/// Problems by team name and by offering name.
#[derive(Default)]
pub struct Problems {
    pub teams: HashMap<String, Problem>,
    pub offerings: HashMap<String, Problem>,
}

impl AccessChecker {
    pub fn new(cluster: Cluster, own_namespace: &str) -> Self {
        Self { cluster, own_namespace: own_namespace.into(), confirmed: HashSet::new() }
    }

    pub async fn problems(&mut self, catalog: &Catalog) -> Result<Problems> {
        let mut problems = Problems::default();
        let teams: Vec<_> = catalog.teams.values().map(|listing| listing.team.clone()).collect();
        for listing in catalog.teams.values() {
            let problem = self.team_problem(listing, &teams).await?;
            problems.teams.extend(problem.map(|problem| (listing.name.clone(), problem)));
        }
        // The same role is bound in every team's namespace, so checking one working namespace is enough.
        let working = catalog.teams.values().find(|listing| !problems.teams.contains_key(&listing.name));
        let namespace = working.map(|listing| listing.team.spec.namespace.as_str());
        for listing in catalog.offerings.values() {
            let problem = self.permissions_problem(listing, namespace).await?;
            problems.offerings.extend(problem.map(|problem| (listing.name.clone(), problem)));
        }
        Ok(problems)
    }

    async fn team_problem(&mut self, listing: &TeamListing, teams: &[Arc<Team>]) -> Result<Option<Problem>> {
        let namespace = &listing.team.spec.namespace;
        if *namespace == self.own_namespace {
            return Ok(Some(
                ProblemReason::NamespaceTaken
                    .because(format!("The namespace {namespace} is Automat's own. Give the team another.")),
            ));
        }
        let owner =
            Team::owner_of_namespace(namespace, teams.iter().map(Arc::as_ref)).map(ResourceExt::name_any);
        if let Some(owner) = owner.filter(|owner| *owner != listing.name) {
            return Ok(Some(
                ProblemReason::NamespaceTaken
                    .because(format!("The namespace {namespace} belongs to team {owner}.")),
            ));
        }
        let uid = listing.team.uid().unwrap_or_default();
        if !self.confirmed.contains(&uid) {
            if self.cluster.get(Kind::of::<Namespace>().cluster_scoped(namespace)).await?.is_none() {
                let message = format!(
                    "The namespace {namespace} does not exist. Run automat controller, or create it."
                );
                return Ok(Some(ProblemReason::NamespaceMissing.because(message)));
            }
            let secrets = Permission {
                group: String::new(),
                plural: "secrets".into(),
                verbs: &["get"],
                cluster_wide: false,
            };
            if !self.cluster.denied_verbs(&secrets, Some(namespace)).await?.is_empty() {
                let message = format!(
                    "The portal has no rights in {namespace}. Run automat controller, or bind the ClusterRole automat-portal-team there to the portal's service account."
                );
                return Ok(Some(ProblemReason::RightsMissing.because(message)));
            }
            self.confirmed.insert(uid);
        }
        Ok(None)
    }

    async fn permissions_problem(
        &mut self,
        listing: &Listing,
        namespace: Option<&str>,
    ) -> Result<Option<Problem>> {
        let offering_version =
            format!("{:?} {:?}", listing.offering.uid(), listing.offering.metadata.generation);
        if self.confirmed.contains(&offering_version) {
            return Ok(None);
        }
        let permissions = match self.cluster.required_permissions(&listing.offering.spec).await? {
            Ok(permissions) => permissions,
            Err(problem) => return Ok(Some(problem)),
        };
        let mut missing = Vec::new();
        for permission in &permissions {
            let (scope, scope_name) = match namespace {
                _ if permission.cluster_wide => (None, "all"),
                Some(namespace) => (Some(namespace), "team"),
                None => continue,
            };
            let denied = self.cluster.denied_verbs(permission, scope).await?.join(", ");
            if !denied.is_empty() {
                let resource = format!("{}.{}", permission.plural, permission.group);
                missing
                    .push(format!("{denied} {} in {scope_name} namespaces", resource.trim_end_matches('.')));
            }
        }
        if missing.is_empty() {
            // Without a team namespace, only the cluster-wide permissions were checked.
            if namespace.is_some() {
                self.confirmed.insert(offering_version);
            }
            return Ok(None);
        }
        Ok(Some(ProblemReason::RightsMissing.because(format!(
            "The portal may not {}. automat offering rbac prints the roles to apply.",
            missing.join(", nor ")
        ))))
    }
}
