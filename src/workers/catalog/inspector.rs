//! Finds out, with as few calls as it can, whether each team and offering will work on this cluster.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use k8s_openapi::api::core::v1::Namespace;
use kube::ResourceExt;
use serde_json::Value;

use crate::{
    catalog::{
        Blueprint, Catalog, Kinds, Listing, Problem, ProblemReason, Schema, TeamListing, starter::Right,
    },
    cluster::{Cluster, Finding, Kind, Result},
    crd::{Target, Team},
};

pub struct Inspector {
    cluster: Cluster,
    /// The portal can read its own Secrets there, so no team may have it.
    own_namespace: String,
    served: HashMap<Target, Served>,
    /// By offering UID.
    compiled: HashMap<String, Compiled>,
    /// Rights and namespaces that were found in order. They are not asked about again.
    confirmed: HashSet<String>,
}

#[derive(Clone)]
struct Served {
    kind: Kind,
    schema: Arc<Schema>,
    /// The resource version of the CRD that the schema came from.
    version: Option<Value>,
}

struct Compiled {
    generation: Option<i64>,
    kinds: Kinds,
    blueprint: Arc<Blueprint>,
}

impl Inspector {
    pub fn new(cluster: Cluster, own_namespace: &str) -> Self {
        Self {
            cluster,
            own_namespace: own_namespace.into(),
            served: HashMap::new(),
            compiled: HashMap::new(),
            confirmed: HashSet::new(),
        }
    }

    /// Fills in blueprints and problems. `definitions` is the metadata of the cluster's CRDs.
    pub async fn inspect(
        &mut self,
        mut catalog: Catalog,
        definitions: &BTreeMap<String, Value>,
    ) -> Result<Catalog> {
        let offered = |target: &Target| {
            catalog
                .offerings
                .values()
                .any(|listing| listing.offering.spec.placed_targets().any(|(_, used)| used == target))
        };
        self.served.retain(|target, served| {
            offered(target) && served.version == version_of(&served.kind, definitions)
        });
        let teams: Vec<_> = catalog.teams.values().map(|listing| listing.team.clone()).collect();
        for listing in catalog.teams.values_mut() {
            listing.problem = self.team_problem(listing, &teams).await?;
        }
        // One role is bound in every team's namespace, so any that works stands for all.
        let working = catalog.teams.values().find(|listing| listing.problem.is_none());
        let namespace = working.map(|listing| listing.team.spec.namespace.clone());
        let mut earlier = std::mem::take(&mut self.compiled);
        for listing in catalog.offerings.values_mut() {
            let kinds = self.kinds_of(listing, definitions).await?;
            match kinds.and_then(|kinds| self.compile(listing, kinds, &mut earlier)) {
                Ok(blueprint) => {
                    (listing.blueprint, listing.problem) =
                        (Some(blueprint), self.rights_problem(listing, namespace.as_deref()).await?)
                }
                Err(problem) => listing.problem = Some(problem),
            }
        }
        // A kind that the portal has no use for yet may be one that it has no right to watch.
        let watched = catalog
            .offerings
            .values()
            .filter(|listing| !listing.is_waiting())
            .flat_map(|listing| listing.offering.spec.targets());
        catalog.plurals = watched
            .filter_map(|target| Some((target.clone(), self.served.get(target)?.kind.plural.clone())))
            .collect();
        catalog.definitions = definitions.keys().cloned().collect();
        catalog.schemas =
            self.served.iter().map(|(target, served)| (target.clone(), served.schema.clone())).collect();
        for target in catalog
            .offerings
            .values()
            .filter(|listing| listing.problem.is_none())
            .filter_map(|listing| listing.offering.spec.deciding_kind())
        {
            catalog
                .plurals
                .extend(self.cluster.discover(target).await?.map(|(kind, _)| (kind.target, kind.plural)));
        }
        let is_used = |name: &str| {
            name.ends_with(".automat.internal")
                || self.served.values().any(|served| served.kind.full_name() == name)
        };
        catalog.unoffered = definitions.keys().filter(|name| !is_used(name)).cloned().collect();
        Ok(catalog)
    }

    async fn team_problem(&mut self, listing: &TeamListing, teams: &[Arc<Team>]) -> Result<Option<Problem>> {
        let namespace = &listing.team.spec.namespace;
        if *namespace == self.own_namespace {
            return Ok(Some(
                ProblemReason::NamespaceTaken
                    .saying(format!("The namespace {namespace} is Automat's own. Give the team another.")),
            ));
        }
        let owner = Team::owning(namespace, teams.iter().map(Arc::as_ref)).map(ResourceExt::name_any);
        if let Some(owner) = owner.filter(|owner| *owner != listing.name) {
            return Ok(Some(
                ProblemReason::NamespaceTaken
                    .saying(format!("The namespace {namespace} belongs to team {owner}.")),
            ));
        }
        let uid = listing.team.uid().unwrap_or_default();
        if !self.confirmed.contains(&uid) {
            if self.cluster.get(Kind::of::<Namespace>().cluster_wide(namespace)).await?.is_none() {
                let message = format!(
                    "The namespace {namespace} does not exist. Run automat controller, or create it."
                );
                return Ok(Some(ProblemReason::NamespaceMissing.saying(message)));
            }
            let secrets =
                Right { group: String::new(), plural: "secrets".into(), verbs: &["get"], everywhere: false };
            if !self.cluster.denied(&secrets, Some(namespace)).await?.is_empty() {
                let message = format!(
                    "The portal has no rights in {namespace}. Run automat controller, or bind the ClusterRole automat-portal-team there to the portal's service account."
                );
                return Ok(Some(ProblemReason::RightsMissing.saying(message)));
            }
            self.confirmed.insert(uid);
        }
        Ok(None)
    }

    async fn kinds_of(
        &mut self,
        listing: &Listing,
        definitions: &BTreeMap<String, Value>,
    ) -> Result<Finding<Kinds>> {
        let mut kinds = Kinds::new();
        for (_, target) in listing.offering.spec.placed_targets() {
            if !self.served.contains_key(target) {
                match self.cluster.offerable(target).await? {
                    Ok((kind, schema)) => {
                        _ = self.served.insert(
                            target.clone(),
                            Served { version: version_of(&kind, definitions), kind, schema: schema.into() },
                        )
                    }
                    Err(problem)
                        if problem.reason == ProblemReason::KindNotInstalled
                            && listing.offering.spec.can_do_without(target) =>
                    {
                        static ANYTHING: std::sync::LazyLock<Arc<Schema>> =
                            std::sync::LazyLock::new(|| Schema::anything().into());
                        kinds.insert(target.clone(), ANYTHING.clone());
                    }
                    Err(problem) => return Ok(Err(problem)),
                }
            }
            kinds.extend(self.served.get(target).map(|served| (target.clone(), served.schema.clone())));
        }
        Ok(Ok(kinds))
    }

    fn compile(
        &mut self,
        listing: &Listing,
        kinds: Kinds,
        earlier: &mut HashMap<String, Compiled>,
    ) -> Finding<Arc<Blueprint>> {
        let (uid, generation) =
            (listing.offering.uid().unwrap_or_default(), listing.offering.metadata.generation);
        let unchanged = |earlier: &Compiled| {
            earlier.generation == generation
                && earlier.kinds.values().map(Arc::as_ptr).eq(kinds.values().map(Arc::as_ptr))
        };
        let blueprint = match earlier.remove(&uid).filter(unchanged) {
            Some(earlier) => earlier.blueprint,
            None => Arc::new(Blueprint::compile(&listing.offering, &kinds).map_err(|mistakes| {
                ProblemReason::Invalid
                    .saying(mistakes.iter().map(ToString::to_string).collect::<Vec<_>>().join(" "))
            })?),
        };
        self.compiled.insert(uid, Compiled { generation, kinds, blueprint: blueprint.clone() });
        Ok(blueprint)
    }

    async fn rights_problem(
        &mut self,
        listing: &Listing,
        namespace: Option<&str>,
    ) -> Result<Option<Problem>> {
        let this_version = format!("{:?} {:?}", listing.offering.uid(), listing.offering.metadata.generation);
        if self.confirmed.contains(&this_version) {
            return Ok(None);
        }
        let rights = match self.cluster.rights_for(&listing.offering.spec).await? {
            Ok(rights) => rights,
            Err(problem) => return Ok(Some(problem)),
        };
        let mut lacking = Vec::new();
        for right in rights.iter().filter(|right| right.everywhere || namespace.is_some()) {
            let place = if right.everywhere { "all" } else { "team" };
            let denied =
                self.cluster.denied(right, namespace.filter(|_| !right.everywhere)).await?.join(", ");
            let resource = format!("{}.{}", right.plural, right.group);
            lacking.extend(
                (!denied.is_empty())
                    .then(|| format!("{denied} {} in {place} namespaces", resource.trim_end_matches('.'))),
            );
        }
        if lacking.is_empty() {
            self.confirmed.extend(namespace.map(|_| this_version));
            return Ok(None);
        }
        Ok(Some(ProblemReason::RightsMissing.saying(format!(
            "The portal may not {}. automat offering rbac prints the roles to apply.",
            lacking.join(", nor ")
        ))))
    }
}

fn version_of(kind: &Kind, definitions: &BTreeMap<String, Value>) -> Option<Value> {
    definitions.get(&kind.full_name()).map(|definition| definition["metadata"]["resourceVersion"].clone())
}
