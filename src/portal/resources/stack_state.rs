//! Reads how far a stack has come.

use serde::Serialize;
use sqlx::PgConnection;
use utoipa::ToSchema;

use crate::{
    health::Health,
    model::{
        RequestId, Resource, ResourceId, Result, State,
        rollout::{ComponentState, StackState},
    },
    portal::Portal,
    store::{requests, resources, stacks},
};

#[derive(Serialize, ToSchema)]
pub struct ComponentStatus {
    /// Its name in the stack.
    pub component: String,
    pub offering: String,
    /// Its resource's name.
    pub name: String,
    pub resource_id: Option<ResourceId>,
    /// The components that it depends on.
    pub after: Vec<String>,
    /// One that has yet to change is pending, unless it is healthy as it is.
    pub health: Health,
    pub reason: String,
    /// The request that it waits for, or that has stopped it.
    pub request_id: Option<RequestId>,
    /// Whether it has the stack's current revision, and has been ready with that.
    pub done: bool,
    /// Whether the cluster differs from what was approved for it.
    pub drifted: bool,
    /// Whether it goes no further without a retry or a new revision.
    pub stopped: bool,
    /// Whether it is a run that has failed, and whose log may say why.
    #[serde(skip)]
    pub has_failed_run: bool,
}

/// A stack's components, with the request that they are rolled out for.
#[derive(Serialize, ToSchema)]
pub struct Components {
    /// In the order of their dependencies.
    pub items: Vec<ComponentStatus>,
    /// Retry this request to continue a rollout that has stopped. Null until the stack's first request is delivered.
    pub request_id: Option<RequestId>,
}

impl Components {
    pub fn is_stopped(&self) -> bool {
        self.items.iter().any(|component| component.stopped)
    }
}

/// `None` for any other resource, and until the stack's first request has been delivered.
pub async fn stack_state(db: &mut PgConnection, stack: ResourceId) -> Result<Option<StackState>> {
    let Some(rollout) = stacks::rollout(db, stack).await? else { return Ok(None) };
    let mut components = Vec::new();
    for progress in rollout.components {
        let mark = &progress.mark;
        let (mut open_request, mut submitted, mut resource) = (None, None, None);
        if let Some(id) = mark.resource_id {
            // The components are not locked. With the requests read first, the health cannot predate a delivery that has ended.
            if !mark.is_done {
                open_request = requests::open(db, id).await?;
            }
            if let Some(request) = mark.request_id.filter(|_| !mark.is_done) {
                submitted = requests::find(db, request).await?;
            }
            resource = Some(stacks::component(db, id).await?);
        }
        components.push(ComponentState { progress, resource, open_request, submitted });
    }
    Ok(Some(StackState { request_id: rollout.request_id, components }))
}

impl Portal {
    /// Empty for a resource that is no stack.
    pub async fn components(&self, stack: &Resource) -> Result<Components> {
        let db = &mut *self.db.acquire().await?;
        let Some(state) = stack_state(db, stack.id).await? else {
            let first = requests::open(db, stack.id).await?;
            let planned = first.iter().flat_map(|request| request.terms.planned_components());
            let items = planned.map(|planned| ComponentStatus {
                component: planned.component.clone(),
                offering: planned.offering.clone(),
                name: planned.name.clone(),
                resource_id: planned.resource_id,
                after: planned.after.clone(),
                health: Health::Pending,
                reason: "It waits for the stack's request.".into(),
                request_id: None,
                done: false,
                drifted: false,
                stopped: false,
                has_failed_run: false,
            });
            return Ok(Components { items: items.collect(), request_id: None });
        };
        let ids: Vec<_> = state.components.iter().filter_map(|one| one.progress.mark.resource_id).collect();
        let shown = resources::with_ids(db, &ids).await?;
        let status = |one: &ComponentState| {
            let (planned, id) = (&one.progress.planned, one.progress.mark.resource_id);
            let stopped = one.stopped_by().is_some();
            // Only the resource as it is shown knows that its watch is lost.
            let verdict = match shown
                .iter()
                .find(|resource| Some(resource.id) == id && resource.health == Health::Unknown)
            {
                Some(unwatched) => Health::Unknown.because(&unwatched.reason),
                None => state.verdict_of(one),
            };
            ComponentStatus {
                component: planned.component.clone(),
                offering: planned.offering.clone(),
                name: planned.name.clone(),
                resource_id: id,
                after: planned.after.clone(),
                health: verdict.health,
                reason: verdict.reason,
                request_id: one
                    .open_request
                    .as_ref()
                    .or(one.submitted.as_ref().filter(|request| request.state != State::Delivered))
                    .map(|request| request.id),
                done: one.progress.mark.is_done,
                drifted: shown.iter().any(|resource| Some(resource.id) == id && !resource.drift.is_empty()),
                stopped,
                has_failed_run: planned.is_run
                    && one.existing().is_some_and(|run| run.health == Health::Failed),
            }
        };
        let is_listed =
            |one: &&ComponentState| !one.progress.planned.is_removal() || one.existing().is_some();
        Ok(Components {
            items: state.components.iter().filter(is_listed).map(status).collect(),
            request_id: Some(state.request_id),
        })
    }
}
