//! Checks that each team's namespaces exist, and that the portal has the permissions that each offering needs.

use std::collections::{HashMap, HashSet};

use k8s_openapi::api::core::v1::Namespace;
use kube::ResourceExt;

use crate::{
    catalog::{Catalog, Listing, Problem, ProblemReason, TeamListing, starter::Permission},
    cluster::{Cluster, Result},
    model::Kind,
};

pub struct AccessChecker {
    cluster: Cluster,
    cluster_name: String,
    /// The teams' namespaces and the offering versions that have passed. They are not checked again.
    confirmed: HashSet<String>,
}

/// Problems by team name and by offering name.
#[derive(Default)]
pub struct Problems {
    pub teams: HashMap<String, Problem>,
    pub offerings: HashMap<String, Problem>,
}

impl AccessChecker {
    pub fn new(cluster: Cluster, cluster_name: &str) -> Self {
        Self { cluster, cluster_name: cluster_name.into(), confirmed: HashSet::new() }
    }

    pub async fn problems(&mut self, catalog: &Catalog) -> Result<Problems> {
        let mut problems = Problems::default();
        // The same role is bound in every team's namespace, so checking offerings in one working namespace is enough.
        let mut namespace = None;
        for listing in catalog.teams.values() {
            for claimed in listing.team.spec.namespaces_on(&self.cluster_name) {
                let Some(problem) = self.namespace_problem(catalog, listing, claimed).await? else {
                    namespace = namespace.or(Some(claimed));
                    continue;
                };
                let known = problems.teams.entry(listing.name.clone());
                known
                    .and_modify(|first| first.message += &format!(" {}", problem.message))
                    .or_insert(problem);
            }
        }
        for listing in catalog.offerings.values() {
            let problem = self.permissions_problem(listing, namespace).await?;
            problems.offerings.extend(problem.map(|problem| (listing.name.clone(), problem)));
        }
        Ok(problems)
    }

    async fn namespace_problem(
        &mut self,
        catalog: &Catalog,
        team: &TeamListing,
        namespace: &str,
    ) -> Result<Option<Problem>> {
        if let Some(why) = catalog.why_not_owned(&team.name, &self.cluster_name, namespace) {
            return Ok(Some(ProblemReason::NamespaceTaken.because(why)));
        }
        let claim = format!("{:?} {namespace}", team.team.uid());
        if !self.confirmed.contains(&claim) {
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
                    "The portal has no permissions in {namespace}. Run automat controller, or bind the ClusterRole automat-portal-team there to the portal's service account."
                );
                return Ok(Some(ProblemReason::RightsMissing.because(message)));
            }
            self.confirmed.insert(claim);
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
