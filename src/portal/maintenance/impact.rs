//! Tries an edited offering against the resources that exist, before it is applied. Nothing is stored or sent to a cluster.

use std::{collections::HashMap, sync::Arc};

use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::outdated::Stored;
use crate::{
    catalog::{Blueprint, Catalog, FieldError, KindSchemas, Listing, Problem, Schema, lint},
    crd::Offering,
    model::{Actor, Error, Phase, Resource, ResourceId, Result, offering},
    portal::Portal,
    store::{
        Page, Window,
        resources::{self, Filter},
    },
};

#[derive(Serialize, ToSchema)]
pub struct Impact {
    #[serde(flatten)]
    pub resources: Page<ResourceImpact>,
    /// The stacks that are ready today, and would not be.
    pub broken_stacks: Vec<BrokenStack>,
}

#[derive(Serialize, ToSchema)]
pub struct BrokenStack {
    pub offering: String,
    pub problem: String,
}

#[derive(Serialize, ToSchema)]
pub struct ResourceImpact {
    pub resource_id: ResourceId,
    pub name: String,
    pub team: String,
    pub stage: Option<String>,
    pub cluster: String,
    pub outcome: ImpactOutcome,
    /// What its next update would do, or why that would be refused.
    pub reason: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ImpactOutcome {
    Unchanged,
    Changed,
    Refused,
}

impl Portal {
    /// What each resource's next update would do, if the offering `name` had this spec.
    pub async fn impact(
        &self,
        actor: &Actor,
        name: &str,
        spec: &Value,
        window: Window<ResourceId>,
    ) -> Result<Impact> {
        actor.must_see_everything()?;
        let (edited, mistakes) = lint::parse::<Offering>(
            &json!({"apiVersion": "automat.internal/v1alpha1", "kind": "Offering", "metadata": {"name": name}, "spec": spec}),
        );
        Error::if_any(
            mistakes.into_iter().map(|mistake| FieldError::on(&mistake.place, mistake.message)).collect(),
        )?;
        let edited = Arc::new(edited.ok_or_else(|| FieldError::required("spec"))?);

        let filter = Filter { offering: Some(name.into()), managed: Some(true), ..Filter::default() };
        let Page { items: found, next } =
            resources::list(&mut *self.db.acquire().await?, actor, &filter, window).await?;
        let mut catalogs = HashMap::new();
        let mut items = Vec::new();
        for resource in found.into_iter().filter(|resource| resource.phase == Phase::Live) {
            if !catalogs.contains_key(&resource.cluster) {
                catalogs.insert(
                    resource.cluster.clone(),
                    self.catalog_with(&resource.cluster, name, &edited).await?,
                );
            }
            let catalog = &catalogs[&resource.cluster];
            let stored = Stored::load(&mut *self.db.acquire().await?, catalog, resource).await?;
            let listing = catalog.offerings.get(name).ok_or(Error::NotFound("offering"))?;
            let changes =
                offering::usable(listing).and_then(|blueprint| stored.pending_changes(catalog, &blueprint));
            items.push(ResourceImpact::of(stored.resource, changes));
        }

        let (before, after) =
            (self.catalog(), self.catalog_with(crate::crd::LOCAL_CLUSTER, name, &edited).await?);
        let stacks =
            before.offerings.values().filter(|listing| listing.name != name && listing.problem.is_none());
        let broken = |listing: &Listing| {
            let problem = after.offerings.get(&listing.name)?.problem.as_ref()?;
            Some(BrokenStack { offering: listing.name.clone(), problem: problem.message.clone() })
        };
        Ok(Impact { resources: Page { items, next }, broken_stacks: stacks.filter_map(broken).collect() })
    }

    /// The cluster's catalog as it would be with this offering. The portal's permissions are taken to be there.
    async fn catalog_with(&self, cluster: &str, name: &str, edited: &Arc<Offering>) -> Result<Catalog> {
        let cluster = self.clusters.get(cluster)?;
        let mut catalog = (*cluster.catalog()).clone();
        let mut kinds = KindSchemas::new();
        let mut lookup_problem = None;
        for (_, target) in edited.spec.targets_with_places() {
            let schema = match cluster.client.offerable_kind(target).await? {
                Ok((kind, schema)) => {
                    catalog.plurals.insert(target.clone(), kind.plural);
                    schema
                }
                Err(problem) => {
                    lookup_problem = lookup_problem
                        .or(Some(problem).filter(|problem| !problem.is_tolerated(&edited.spec, target)));
                    Schema::anything()
                }
            };
            kinds.insert(target.clone(), schema.into());
        }
        let compiled = Blueprint::compile(edited, &kinds).map_err(|mistakes| Problem::of_mistakes(&mistakes));
        let problem = lookup_problem.or(compiled.as_ref().err().cloned());
        let listing = Listing {
            name: name.into(),
            offering: edited.clone(),
            blueprint: compiled.ok().map(Arc::new),
            problem,
        };
        catalog.offerings.insert(name.into(), listing);
        catalog.lint_offerings();
        Ok(catalog)
    }
}

impl ResourceImpact {
    fn of(resource: Resource, changes: Result<Vec<String>>) -> Self {
        let (outcome, reason) = match changes {
            Ok(changes) if changes.is_empty() => (ImpactOutcome::Unchanged, None),
            Ok(changes) => (ImpactOutcome::Changed, Some(format!("An update {}.", changes.join(" and ")))),
            Err(refusal) => (ImpactOutcome::Refused, Some(refusal.to_string())),
        };
        let Resource { id, name, team, stage, cluster, .. } = resource;
        Self { resource_id: id, name, team, stage, cluster, outcome, reason }
    }
}
