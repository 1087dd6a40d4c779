//! Checks whether each team and offering will work on a cluster. It caches schemas and blueprints, to make few API
//! requests.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use kube::ResourceExt;
use serde_json::Value;

use super::access::{AccessChecker, Depth};
use crate::{
    catalog::{Blueprint, Catalog, KindSchemas, Listing, Problem, Schema},
    cluster::{Cluster, Lookup, Result},
    crd::Target,
    model::Kind,
};

pub struct Inspector {
    access: AccessChecker,
    compiler: Compiler,
}

struct Compiler {
    cluster: Cluster,
    served: HashMap<Target, ServedKind>,
    /// By offering UID.
    compiled: HashMap<String, Compiled>,
}

#[derive(Clone)]
struct ServedKind {
    kind: Kind,
    schema: Arc<Schema>,
    /// The resource version of the CRD that the schema came from.
    version: Option<Value>,
}

struct Compiled {
    generation: Option<i64>,
    kinds: KindSchemas,
    blueprint: Arc<Blueprint>,
}

impl Inspector {
    pub fn new(cluster: Cluster, cluster_name: &str) -> Self {
        Self {
            access: AccessChecker::new(cluster.clone(), cluster_name),
            compiler: Compiler { cluster, served: HashMap::new(), compiled: HashMap::new() },
        }
    }

    /// Fills in blueprints and problems. `crds` holds the metadata of the cluster's CRDs.
    pub async fn inspect(
        &mut self,
        mut catalog: Catalog,
        crds: &BTreeMap<String, Value>,
        depth: Depth,
    ) -> Result<Catalog> {
        // Run both concurrently, because startup waits for them.
        let (mut problems, blueprints) = tokio::try_join!(
            self.access.problems(&catalog, depth),
            self.compiler.blueprints(&catalog, crds)
        )?;
        for listing in catalog.teams.values_mut() {
            listing.problem = problems.teams.remove(&listing.name);
        }
        for (listing, blueprint) in catalog.offerings.values_mut().zip(blueprints) {
            listing.blueprint = blueprint.as_ref().ok().cloned();
            listing.problem = blueprint.err().or(problems.offerings.remove(&listing.name));
        }
        catalog.lint_offerings();
        self.compiler.with_kinds(catalog, crds).await
    }
}

impl Compiler {
    /// One result for each offering, in the catalog's order.
    async fn blueprints(
        &mut self,
        catalog: &Catalog,
        crds: &BTreeMap<String, Value>,
    ) -> Result<Vec<Lookup<Arc<Blueprint>>>> {
        let offered = |target: &Target| {
            catalog
                .offerings
                .values()
                .any(|listing| listing.offering.spec.targets_with_places().any(|(_, used)| used == target))
        };
        self.served
            .retain(|target, served| offered(target) && served.version == version_of(&served.kind, crds));
        let mut cached = std::mem::take(&mut self.compiled);
        let mut blueprints = Vec::new();
        for listing in catalog.offerings.values() {
            let kinds = self.kinds_of(listing, crds).await?;
            blueprints.push(kinds.and_then(|kinds| self.compile(listing, kinds, &mut cached)));
        }
        Ok(blueprints)
    }

    /// Fills in the kinds that are watched, their schemas, and the CRDs that no offering uses.
    async fn with_kinds(&self, mut catalog: Catalog, crds: &BTreeMap<String, Value>) -> Result<Catalog> {
        // Skip offerings that wait for a CRD: the portal may not have permission to watch their other kinds yet.
        let watched = catalog
            .offerings
            .values()
            .filter(|listing| !listing.is_waiting_for_crd())
            .flat_map(|listing| listing.offering.spec.targets());
        catalog.plurals = watched
            .filter_map(|target| Some((target.clone(), self.served.get(target)?.kind.plural.clone())))
            .collect();
        catalog.crd_names = crds.keys().cloned().collect();
        catalog.schemas =
            self.served.iter().map(|(target, served)| (target.clone(), served.schema.clone())).collect();
        for target in catalog
            .offerings
            .values()
            .filter(|listing| listing.problem.is_none())
            .filter_map(|listing| listing.offering.spec.health_child_kind())
        {
            catalog.plurals.extend(
                self.cluster.discover_any_version(target).await?.map(|(kind, _)| (kind.target, kind.plural)),
            );
        }
        let is_used = |name: &str| {
            name.ends_with(".automat.internal")
                || self.served.values().any(|served| served.kind.full_name() == name)
        };
        catalog.unoffered_crds = crds.keys().filter(|name| !is_used(name)).cloned().collect();
        Ok(catalog)
    }

    async fn kinds_of(
        &mut self,
        listing: &Listing,
        crds: &BTreeMap<String, Value>,
    ) -> Result<Lookup<KindSchemas>> {
        let mut kinds = KindSchemas::new();
        for (_, target) in listing.offering.spec.targets_with_places() {
            if !self.served.contains_key(target) {
                match self.cluster.offerable_kind(target).await? {
                    Ok((kind, schema)) => {
                        _ = self.served.insert(
                            target.clone(),
                            ServedKind { version: version_of(&kind, crds), kind, schema: schema.into() },
                        )
                    }
                    Err(problem) if problem.is_tolerated(&listing.offering.spec, target) => {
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
        kinds: KindSchemas,
        cached: &mut HashMap<String, Compiled>,
    ) -> Lookup<Arc<Blueprint>> {
        let uid = listing.offering.uid().unwrap_or_default();
        let generation = listing.offering.metadata.generation;
        let unchanged = |cached: &Compiled| {
            cached.generation == generation
                && cached.kinds.values().map(Arc::as_ptr).eq(kinds.values().map(Arc::as_ptr))
        };
        let blueprint = match cached.remove(&uid).filter(unchanged) {
            Some(cached) => cached.blueprint,
            None => Arc::new(
                Blueprint::compile(&listing.offering, &kinds)
                    .map_err(|mistakes| Problem::of_mistakes(&mistakes))?,
            ),
        };
        self.compiled.insert(uid, Compiled { generation, kinds, blueprint: blueprint.clone() });
        Ok(blueprint)
    }
}

fn version_of(kind: &Kind, crds: &BTreeMap<String, Value>) -> Option<Value> {
    crds.get(&kind.full_name()).map(|crd| crd["metadata"]["resourceVersion"].clone())
}
