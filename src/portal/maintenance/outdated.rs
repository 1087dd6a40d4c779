//! Finds the resources that an update would change because their offering has changed, and updates them in bulk.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sqlx::PgConnection;
use utoipa::ToSchema;

use crate::{
    catalog::{Blueprint, Catalog, ExprContext, FieldError},
    health::one_line,
    model::{
        Actor, Conflict, Error, Fate, NewInputs, Object, ObjectChange, Operation, Plan, Request, RequestId,
        Resource, ResourceCommand, ResourceId, Result, State, Update, admission, changes::object_changes,
        offering, render, rollout::StackState, stack_plan,
    },
    portal::{ClusterHandle, Portal, offerings::referenced_resources, resources::stack_state},
    store::{
        Page, Window, objects,
        resources::{self, Filter},
        revisions,
        signals::{self, ChangeSignal},
    },
};

pub(super) const MAX_BULK_UPDATES: u16 = 100;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct BulkUpdate {
    /// Up to 100. Left out: the newest 100 that need it.
    pub resources: Option<Vec<ResourceId>>,
    pub reason: Option<String>,
}

impl BulkUpdate {
    pub(super) fn must_be_within_limit(&self) -> Result<()> {
        if self.resources.as_ref().is_some_and(|ids| ids.len() > MAX_BULK_UPDATES.into()) {
            return Err(
                FieldError::on("resources", format!("Name at most {MAX_BULK_UPDATES} at once.")).into()
            );
        }
        Ok(())
    }

    pub(super) fn reason_or<'a>(&'a self, default: &'a str) -> &'a str {
        self.reason.as_deref().filter(|reason| !reason.trim().is_empty()).unwrap_or(default)
    }
}

/// What became of one resource in a bulk update.
#[derive(Serialize, ToSchema)]
#[schema(as = Raised)]
pub struct BulkUpdateResult {
    pub resource_id: ResourceId,
    pub name: String,
    pub request_id: Option<RequestId>,
    /// The state of that request. An update that was open already is reported, and not requested again.
    pub state: Option<State>,
    /// Why it got no request.
    pub refusal: Option<String>,
}

impl BulkUpdateResult {
    /// A refusal concerns one resource, and becomes its result. Any other error ends the whole update.
    pub(super) fn of(resource: Resource, outcome: Result<Request>) -> Result<Self> {
        let (request, refusal) = match outcome {
            Ok(request) => (Some(request), None),
            Err(
                refusal @ (Error::Invalid(_)
                | Error::Conflict(..)
                | Error::ClusterUnreachable(_)
                | Error::NotFound(_)),
            ) => (None, Some(refusal.to_string())),
            Err(error) => return Err(error),
        };
        let (request_id, state) = request.map(|request| (request.id, request.state)).unzip();
        Ok(Self { resource_id: resource.id, name: resource.name, request_id, state, refusal })
    }
}

impl Portal {
    /// Compares each of the cluster's resources with its offering, once for each version of the offering.
    pub async fn find_outdated(&self, cluster: &ClusterHandle) -> Result<()> {
        for blueprint in cluster.catalog().offerings.values().filter_map(|listing| listing.blueprint.as_ref())
        {
            // The offering may change meanwhile. This replica must then not undo the comparisons of another.
            while cluster
                .catalog()
                .blueprint(&blueprint.name)
                .is_some_and(|now| now.version == blueprint.version)
            {
                let db = &mut *self.db.acquire().await?;
                let uncompared =
                    revisions::uncompared(db, &cluster.name, &blueprint.name, &blueprint.version).await?;
                if uncompared.is_empty() {
                    break;
                }
                for id in uncompared {
                    compare(db, &cluster.catalog(), blueprint, id).await?;
                }
            }
        }
        Ok(())
    }

    pub async fn outdated(
        &self,
        actor: &Actor,
        offering: &str,
        window: Window<ResourceId>,
    ) -> Result<Page<Resource>> {
        actor.must_see_everything()?;
        let filter = Filter { offering: Some(offering.into()), behind: Some(true), ..Filter::default() };
        self.resources(actor, &filter, window).await
    }

    /// Requests an ordinary update of each resource, with the inputs that it has. One refusal stops no other update.
    pub async fn update_in_bulk(
        &self,
        actor: &Actor,
        offering: &str,
        bulk: &BulkUpdate,
    ) -> Result<Vec<BulkUpdateResult>> {
        actor.must_administer()?;
        let blueprint = offering::usable(&self.offering(actor, offering)?)?;
        bulk.must_be_within_limit()?;
        let chosen = match &bulk.resources {
            Some(ids) => self.resources_of_offering(actor, offering, ids).await?,
            None => self.outdated(actor, offering, Window::first(MAX_BULK_UPDATES)).await?.items,
        };
        let reason = bulk.reason_or("The offering has changed.");
        let mut results = Vec::new();
        for resource in chosen {
            let outcome = self.update_to(actor, resource.id, &blueprint, reason).await;
            results.push(BulkUpdateResult::of(resource, outcome)?);
        }
        Ok(results)
    }

    async fn resources_of_offering(
        &self,
        actor: &Actor,
        offering: &str,
        ids: &[ResourceId],
    ) -> Result<Vec<Resource>> {
        let mut found = Vec::new();
        for id in ids {
            let resource = self.resource(actor, *id).await?;
            if resource.offering != offering {
                return Err(Error::NotFound("resource"));
            }
            found.push(resource);
        }
        Ok(found)
    }

    /// Submits an update, or returns the open request that already brings the resource to this version.
    async fn update_to(
        &self,
        actor: &Actor,
        id: ResourceId,
        blueprint: &Blueprint,
        reason: &str,
    ) -> Result<Request> {
        let update = Update { inputs: NewInputs::MergePatch(json!({})), built_on: None, overwrite: false };
        let command = ResourceCommand::Update(update).on(id, Some(reason));
        if blueprint.stack.is_some()
            && self.preview(actor, &command).await.is_ok_and(|plan| plan.terms.destructive)
        {
            return Err(Conflict::WrongState
                .because("The update destroys data, so it needs a review. Update it from its own page."));
        }
        let submitted = self.submit(actor, &command, None).await;
        if let Some(open) = submitted.as_ref().err().and_then(Error::blocking_request) {
            let open = self.request(actor, open).await?;
            if open.revises.as_ref().is_some_and(|revised| revised.offering_version == blueprint.version) {
                return Ok(open);
            }
        }
        submitted
    }
}

async fn compare(
    db: &mut PgConnection,
    catalog: &Catalog,
    blueprint: &Blueprint,
    id: ResourceId,
) -> Result<()> {
    let mut tx = sqlx::Connection::begin(db).await?;
    resources::lock(&mut tx, id).await?;
    let resource = resources::get(&mut tx, id).await?.ok_or(Error::NotFound("resource"))?;
    let objects = objects::of(&mut tx, id).await?;
    let requester = match revisions::get(&mut tx, id, resource.revision).await? {
        Some(revision) if !revision.requester.is_null() => revision.requester,
        _ => Actor::system().as_requester(),
    };
    let approved = objects.first().map_or(&Value::Null, |target| &target.manifest);
    let context = render::change_context(catalog, &resource, approved, Operation::Update, requester);
    let stack = if resource.is_stack { stack_state(&mut tx, id).await? } else { None };
    let refers_to = referenced_resources(&mut tx, blueprint, &context, &resource.inputs).await?;
    let outdated = match pending_changes(catalog, blueprint, &resource, &objects, stack.as_ref(), context) {
        Ok(changes) if changes.is_empty() => None,
        Ok(changes) => Some(one_line(&format!("An update {}.", changes.join(" and ")))),
        Err(error) => Some(one_line(&format!("Its inputs no longer fit the offering. {error}"))),
    };
    revisions::set_compared(&mut tx, id, &blueprint.version, outdated.as_deref(), &refers_to).await?;
    if outdated != resource.behind {
        signals::send(&mut tx, ChangeSignal::Resource { id, team: resource.team }).await?;
    }
    Ok(tx.commit().await?)
}

/// What an update with the same inputs would do, such as "changes spec.tier".
fn pending_changes(
    catalog: &Catalog,
    blueprint: &Blueprint,
    resource: &Resource,
    objects: &[Object],
    current: Option<&StackState>,
    context: ExprContext,
) -> Result<Vec<String>> {
    let plan = Plan::on(resource, Operation::Update, context);
    let plan = plan.rendered(
        catalog,
        blueprint,
        &blueprint.inputs,
        &resource.inputs,
        resource.monthly_cost,
        Vec::new(),
    )?;
    // An approval condition that cannot be evaluated would stop the update too.
    admission::input_approvals(&plan, &plan.inputs, blueprint)?;
    if let Some((stack, current)) = blueprint.stack.as_ref().zip(current) {
        return Ok(current.differences_from(&stack_plan::wanted_components(
            catalog,
            stack,
            &plan,
            Some(current),
        )?));
    }
    let describe = |change: ObjectChange| match change.fate {
        Fate::Changed => {
            let paths: Vec<_> = change.fields.into_iter().map(|field| field.path).collect();
            format!("changes {}", paths.join(", "))
        }
        Fate::Added => format!("adds {}", change.object),
        Fate::Removed => format!("removes {}", change.object),
    };
    let mut changes: Vec<_> =
        object_changes(&Vec::from_iter(objects), &plan.steps).into_iter().map(describe).collect();
    if plan.monthly_cost != resource.monthly_cost {
        changes.push("changes its cost".into());
    }
    Ok(changes)
}
