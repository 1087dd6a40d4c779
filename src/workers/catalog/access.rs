//! Checks that each team's namespaces exist, and that the portal has the permissions that each offering needs.

use std::collections::{HashMap, HashSet};

use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::Namespace;
use kube::{ResourceExt, api::ObjectMeta};

use crate::{
    catalog::{Catalog, Listing, Problem, ProblemReason, TeamListing, starter::Permission},
    cluster::{Cluster, Result},
    crd::Conditions,
    model::Kind,
};

const CONCURRENT_CHECKS: usize = 4;

pub struct AccessChecker {
    cluster: Cluster,
    cluster_name: String,
    /// The teams' namespaces and the offering versions that have passed. They are not checked again.
    confirmed: HashSet<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// Believes the status of each team and offering that says it is ready. A company's checks take over a thousand API
    /// requests, which a start should not wait for.
    Quick,
    Full,
}

impl Depth {
    fn skips(self, metadata: &ObjectMeta, status: &Option<Conditions>) -> bool {
        let is_ready =
            |status: &Conditions| status.observed_generation == metadata.generation && status.is_ready();
        self == Self::Quick && status.as_ref().is_some_and(is_ready)
    }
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

    pub async fn problems(&mut self, catalog: &Catalog, depth: Depth) -> Result<Problems> {
        let owners = catalog.namespace_owners(&self.cluster_name);
        let claims: Vec<_> = catalog
            .teams
            .values()
            .flat_map(|team| {
                team.team.spec.namespaces_on(&self.cluster_name).map(move |namespace| (team, namespace))
            })
            .collect();
        let checks = (0..claims.len()).map(|position| {
            let (team, namespace) = claims[position];
            let is_owner = owners.get(namespace) == Some(&team.name.as_str());
            self.namespace_problem(catalog, team, namespace, is_owner, depth)
        });
        let mut found = Vec::new();
        let mut results = stream::iter(checks).buffered(CONCURRENT_CHECKS);
        while found.last().is_none_or(Result::is_ok)
            && let Some(result) = results.next().await
        {
            found.push(result);
        }
        drop(results);
        // After an API request has failed, the next pass continues from there.
        for ((team, namespace), problem) in claims.iter().zip(&found) {
            if depth == Depth::Full && matches!(problem, Ok(None)) {
                self.confirmed.insert(claim(team, namespace));
            }
        }

        let mut problems = Problems::default();
        // The same role is bound in every team's namespace, so checking offerings in one working namespace is enough.
        let mut working_namespace = None;
        for ((team, namespace), problem) in claims.into_iter().zip(found) {
            let Some(problem) = problem? else {
                working_namespace = working_namespace.or(Some(namespace));
                continue;
            };
            let known = problems.teams.entry(team.name.clone());
            known.and_modify(|first| first.message += &format!(" {}", problem.message)).or_insert(problem);
        }
        for listing in catalog.offerings.values() {
            if !depth.skips(&listing.offering.metadata, &listing.offering.status) {
                let problem = self.permissions_problem(listing, working_namespace).await?;
                problems.offerings.extend(problem.map(|problem| (listing.name.clone(), problem)));
            }
        }
        Ok(problems)
    }

    async fn namespace_problem(
        &self,
        catalog: &Catalog,
        team: &TeamListing,
        namespace: &str,
        is_owner: bool,
        depth: Depth,
    ) -> Result<Option<Problem>> {
        if !is_owner {
            let why = catalog.why_not_owned(&team.name, &self.cluster_name, namespace);
            return Ok(why.map(|why| ProblemReason::NamespaceTaken.because(why)));
        }
        if self.confirmed.contains(&claim(team, namespace))
            || depth.skips(&team.team.metadata, &team.team.status)
        {
            return Ok(None);
        }
        if self.cluster.get(Kind::of::<Namespace>().cluster_scoped(namespace)).await?.is_none() {
            let message =
                format!("The namespace {namespace} does not exist. Run automat controller, or create it.");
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

fn claim(team: &TeamListing, namespace: &str) -> String {
    format!("{:?} {namespace}", team.team.uid())
}
