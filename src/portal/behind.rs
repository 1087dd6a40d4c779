//! Resources that an update would change, because their offering has.

use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::{Actor, Error, Intent, NewInputs, Plan, Portal, Result, Update, revise::object_changes};
use crate::{
    catalog::{Blueprint, Circumstances},
    health::one_line,
    store::{
        Page, RequestId, ResourceId, Window,
        news::{self, News},
        objects,
        requests::Operation,
        resources::{self, Filter, Resource},
        revisions,
        steps::Fate,
    },
};

/// One call raises at most this many requests.
const MOST_AT_ONCE: u16 = 100;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct BulkUpdate {
    /// Up to 100. Left out: the newest 100 that are behind the offering.
    pub resources: Option<Vec<ResourceId>>,
    pub reason: Option<String>,
}

/// What became of one resource in a bulk update.
#[derive(Serialize, ToSchema)]
pub struct Raised {
    pub resource_id: ResourceId,
    pub name: String,
    pub request_id: Option<RequestId>,
    /// Why it got no request.
    pub refusal: Option<String>,
}

impl Portal {
    /// Compares with its offering each resource that has not been since the offering last changed.
    pub async fn find_those_behind(&self) -> Result<()> {
        for blueprint in self.catalog().offerings.values().filter_map(|listing| listing.blueprint.as_ref()) {
            // The catalog can move on meanwhile, and another replica with it.
            while self
                .catalog()
                .blueprint(&blueprint.name)
                .is_some_and(|current| current.version == blueprint.version)
            {
                let uncompared = revisions::uncompared(
                    &mut *self.db.acquire().await?,
                    &self.cluster_name,
                    &blueprint.name,
                    &blueprint.version,
                )
                .await?;
                for id in &uncompared {
                    self.compare(*id, blueprint).await?;
                }
                if uncompared.is_empty() {
                    break;
                }
            }
        }
        Ok(())
    }

    async fn compare(&self, id: ResourceId, blueprint: &Blueprint) -> Result<()> {
        let mut tx = self.db.begin().await?;
        resources::lock(&mut tx, id).await?;
        let resource = resources::get(&mut tx, id).await?.ok_or(Error::NotFound("resource"))?;
        let objects = objects::of(&mut tx, id).await?;
        let approved = objects.first().map(|target| target.manifest.clone()).unwrap_or_default();
        let circumstances = self.changing(&Actor::system(), &resource, &approved, Operation::Update);
        let requester = revisions::get(&mut tx, id, resource.revision)
            .await?
            .map(|revision| revision.requester)
            .filter(|requester| !requester.is_null());
        let circumstances = Circumstances {
            requester: requester.unwrap_or(circumstances.requester.clone()),
            ..circumstances
        };
        let refers_to = self.referred_to(&mut tx, blueprint, &circumstances, &resource.inputs).await?;
        let behind = match Plan::on(&resource, Operation::Update).rendered(
            &self.catalog(),
            blueprint,
            &blueprint.inputs,
            &resource.inputs,
            circumstances,
            Vec::new(),
        ) {
            Ok(plan) => {
                let changes = object_changes(&objects.iter().collect::<Vec<_>>(), &plan.steps)
                    .into_iter()
                    .map(|change| match change.fate {
                        Fate::Changed => format!(
                            "changes {}",
                            change.fields.into_iter().map(|field| field.path).collect::<Vec<_>>().join(", ")
                        ),
                        Fate::Added => format!("adds {}", change.object),
                        Fate::Removed => format!("removes {}", change.object),
                    });
                let changes: Vec<_> = changes
                    .chain((plan.monthly_cost != resource.monthly_cost).then(|| "changes its cost".into()))
                    .collect();
                (!changes.is_empty()).then(|| format!("An update {}.", changes.join(" and ")))
            }
            Err(misfit) => Some(format!("Its inputs no longer fit the offering. {misfit}")),
        };
        let behind = behind.as_deref().map(one_line);
        revisions::set_compared(&mut tx, id, &blueprint.version, behind.as_deref(), &refers_to).await?;
        if behind != resource.behind {
            news::announce(&mut tx, News::Resource { id, team: resource.team }).await?;
        }
        Ok(tx.commit().await?)
    }

    pub async fn behind(
        &self,
        actor: &Actor,
        offering: &str,
        window: Window<ResourceId>,
    ) -> Result<Page<Resource>> {
        actor.must_see_everything()?;
        let filter = Filter { offering: Some(offering.into()), behind: Some(true), ..Filter::default() };
        self.resources(actor, &filter, window).await
    }

    /// Makes an ordinary update, with the inputs that it has, for each resource. One refusal stops no other.
    pub async fn raise_updates(
        &self,
        actor: &Actor,
        offering: &str,
        order: &BulkUpdate,
    ) -> Result<Vec<Raised>> {
        actor.must_administer()?;
        self.usable(&self.shown_offering(actor, offering)?)?;
        let mut chosen = Vec::new();
        match &order.resources {
            Some(ids) if ids.len() > MOST_AT_ONCE.into() => {
                return Err(crate::catalog::FieldError::on(
                    "resources",
                    format!("Name at most {MOST_AT_ONCE} at once."),
                )
                .into());
            }
            Some(ids) => {
                for id in ids {
                    chosen.push(
                        Some(self.resource(actor, *id).await?)
                            .filter(|found| found.offering == offering)
                            .ok_or(Error::NotFound("resource"))?,
                    );
                }
            }
            None => chosen = self.behind(actor, offering, Window::first(MOST_AT_ONCE)).await?.items,
        }
        let reason = order
            .reason
            .as_deref()
            .filter(|reason| !reason.trim().is_empty())
            .unwrap_or("The offering has changed.");
        let mut raised = Vec::new();
        for resource in chosen {
            let update =
                Update { inputs: NewInputs::MergePatch(json!({})), built_on: None, overwrite: false };
            let (request_id, refusal) =
                match self.submit(actor, &Intent::Update(update).on(resource.id, Some(reason)), None).await {
                    Err(
                        refusal @ (Error::Invalid(_)
                        | Error::Conflict(..)
                        | Error::ClusterUnreachable(_)
                        | Error::NotFound(_)),
                    ) => (None, Some(refusal.to_string())),
                    submitted => (Some(submitted?.id), None),
                };
            raised.push(Raised { resource_id: resource.id, name: resource.name, request_id, refusal });
        }
        Ok(raised)
    }
}
