//! Requests an update of many resources to their offering's current version, or tries that as a dry run.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::outdated::in_words;
use crate::{
    catalog::{Blueprint, FieldError},
    model::{
        Actor, Command, Conflict, Error, Operation, Plan, Request, RequestId, Resource, ResourceCommand,
        ResourceId, Result, State, Update, offering, stack::ComponentChange,
    },
    portal::Portal,
    store::Window,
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
        must_be_within_limit(self.resources.as_ref().map_or(0, Vec::len))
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
    pub team: String,
    pub stage: Option<String>,
    pub cluster: String,
    pub request_id: Option<RequestId>,
    /// The state of that request. An update that was open or delivered already is reported, and not requested again.
    pub state: Option<State>,
    /// Why it got no request.
    pub refusal: Option<String>,
    /// Only in a dry run, for a resource that is not refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<PlannedUpdate>,
}

#[derive(Serialize, ToSchema)]
pub struct PlannedUpdate {
    /// Such as `changes spec.tier`. Empty if the resource is up to date.
    pub changes: Vec<String>,
    pub needs_approval: bool,
    pub cautions: Vec<String>,
}

impl BulkUpdateResult {
    /// A refusal concerns one resource, and becomes its result. Any other error ends the whole update.
    pub(super) fn of(resource: Resource, outcome: Result<Request>) -> Result<Self> {
        Self::with(resource, outcome, |result, request| Self {
            request_id: Some(request.id),
            state: Some(request.state),
            ..result
        })
    }

    fn of_plan(resource: Resource, outcome: Result<Plan>) -> Result<Self> {
        let cost_before = resource.monthly_cost;
        Self::with(resource, outcome, |result, plan| {
            let objects =
                plan.terms.changes.as_ref().map(|changes| changes.objects.clone()).unwrap_or_default();
            let mut changes = in_words(objects, &plan, cost_before);
            let components = plan
                .terms
                .planned_components()
                .iter()
                .filter(|planned| planned.change != ComponentChange::Unchanged);
            changes.extend(components.map(|planned| format!("changes the component {}", planned.component)));
            let planned =
                PlannedUpdate { changes, needs_approval: plan.needs_approval, cautions: plan.terms.cautions };
            Self { plan: Some(planned), ..result }
        })
    }

    fn with<T>(resource: Resource, outcome: Result<T>, fill: impl FnOnce(Self, T) -> Self) -> Result<Self> {
        let result = Self {
            resource_id: resource.id,
            name: resource.name,
            team: resource.team,
            stage: resource.stage,
            cluster: resource.cluster,
            request_id: None,
            state: None,
            refusal: None,
            plan: None,
        };
        match outcome {
            Ok(outcome) => Ok(fill(result, outcome)),
            Err(refusal) if is_refusal(&refusal) => Ok(Self { refusal: Some(refusal.to_string()), ..result }),
            Err(error) => Err(error),
        }
    }
}

pub(super) fn must_be_within_limit(count: usize) -> Result<()> {
    if count > MAX_BULK_UPDATES.into() {
        return Err(FieldError::on("resources", format!("Name at most {MAX_BULK_UPDATES} at once.")).into());
    }
    Ok(())
}

/// Whether the error concerns one resource, and not the whole bulk operation.
pub(super) fn is_refusal(error: &Error) -> bool {
    matches!(
        error,
        Error::Invalid(_)
            | Error::Conflict(..)
            | Error::ClusterUnreachable(_)
            | Error::NotFound(_)
            | Error::Forbidden(_)
    )
}

impl Portal {
    /// Requests an ordinary update of each resource, with the inputs that it has. One refusal stops no other update.
    pub async fn update_in_bulk(
        &self,
        actor: &Actor,
        offering: &str,
        bulk: &BulkUpdate,
        dry_run: bool,
    ) -> Result<Vec<BulkUpdateResult>> {
        actor.must_administer()?;
        let blueprint = offering::usable(&self.offering(actor, offering)?)?;
        bulk.must_be_within_limit()?;
        let chosen = match &bulk.resources {
            Some(ids) => self.resources_of_offering(actor, offering, ids).await?,
            None => self.first_outdated(actor, offering).await?,
        };
        let mut results = Vec::new();
        for resource in chosen {
            let command = ResourceCommand::Update(Update::with_same_inputs())
                .on(resource.id, Some(bulk.reason_or("The offering has changed.")));
            results.push(if dry_run {
                let plan = self.plan(actor, &command).await;
                BulkUpdateResult::of_plan(resource, plan.and_then(must_not_need_review))?
            } else {
                let request = self.update_to(actor, &resource, &command, &blueprint).await;
                BulkUpdateResult::of(resource, request)?
            });
        }
        Ok(results)
    }

    /// The newest outdated resources. Those that can only be refused are left out first, so that they do not crowd out the others.
    async fn first_outdated(&self, actor: &Actor, offering: &str) -> Result<Vec<Resource>> {
        let mut found: Vec<Resource> = Vec::new();
        let mut window = Window::first(MAX_BULK_UPDATES);
        loop {
            let page = self.outdated(actor, offering, window).await?;
            window.after = page.items.last().map(|last| last.id);
            found.extend(page.items);
            found.sort_by_key(|resource| resource.update_refused);
            found.truncate(MAX_BULK_UPDATES.into());
            let updatable = found.iter().filter(|resource| !resource.update_refused).count();
            if page.next.is_none() || updatable == usize::from(MAX_BULK_UPDATES) {
                found.sort_by_key(|resource| std::cmp::Reverse(resource.id.0));
                return Ok(found);
            }
        }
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

    /// Submits an update, or returns the request that already brings the resource to this version, or has brought it there.
    async fn update_to(
        &self,
        actor: &Actor,
        resource: &Resource,
        command: &Command,
        blueprint: &Blueprint,
    ) -> Result<Request> {
        let is_to_this_version = |request: &Request| {
            request.revises.as_ref().is_some_and(|revised| revised.offering_version == blueprint.version)
        };
        if let Ok(plan) = self.preview(actor, command).await
            && must_not_need_review(plan)?.terms.unchanged
            && let Some(latest) = self.latest_request(resource).await?.filter(is_to_this_version)
            && latest.operation == Operation::Update
            && latest.state == State::Delivered
        {
            return Ok(latest);
        }
        let submitted = self.submit(actor, command, None).await;
        if let Some(open) = submitted.as_ref().err().and_then(Error::blocking_request) {
            let open = self.request(actor, open).await?;
            if is_to_this_version(&open) {
                return Ok(open);
            }
        }
        submitted
    }
}

pub(super) fn must_not_need_review(plan: Plan) -> Result<Plan> {
    if plan.terms.destructive {
        return Err(Conflict::WrongState
            .because("The update destroys data, so it needs a review. Update it from its own page."));
    }
    Ok(plan)
}
