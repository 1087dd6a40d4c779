//! The page of one resource, with its live objects and its credentials.

use std::time::Duration;

use askama::Template;
use axum::{http::StatusCode, response::Response};
use indexmap::IndexMap;

use super::{
    Frame, PageContext, Section,
    context::{never_stored, respond},
    filters,
    stack_graph::{self, Graph},
};
use crate::{
    health::Health,
    model::{
        Error, NamedResource, Phase, Placement, Request, RequestId, Resource, ResourceId, ResourceOperations,
        Share, State,
    },
    portal::{ActionObject, Components, Inspection, OfferedAction, Topic},
    store::{
        Page, Window,
        requests::ReadinessWait,
        timeline::{Entry, Kind},
    },
    web::{
        extract::{Id, ListQuery, NoFilter},
        problem::{Problem, Result},
        urls::{Url, Urls},
    },
};

/// A page waits this long for its cluster panel. After that it shows the stored state, and `page.js` fetches the panel.
const PANEL_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Template)]
#[template(path = "resource.html")]
struct ResourcePage {
    frame: Frame,
    resource: Resource,
    latest_request: Option<Request>,
    timeline: Page<Entry>,
    operations: ResourceOperations,
    /// Why a member of the team cannot change it.
    operations_refused: Option<String>,
    readiness_wait: Option<ReadinessWait>,
    actions: Vec<OfferedAction>,
    action_objects: Vec<ActionObject>,
    used_by: Vec<NamedResource>,
    shares: Vec<Share>,
    /// `None` unless it is a stack.
    components: Option<(Components, Graph)>,
    /// The stack that it is a component of, if the viewer may see that.
    stack: Option<Resource>,
    /// `None` in fragments and streams, which must not put load on the cluster. `page.js` fetches the panel
    /// separately.
    cluster: Option<ClusterPanel>,
}

impl ResourcePage {
    /// The request of a stack that has stopped, if the viewer can retry it.
    fn request_to_retry(&self) -> Option<RequestId> {
        let (components, _) = self.components.as_ref()?;
        components.request_id.filter(|_| self.operations.retry && components.is_stopped())
    }

    fn shows_actions(&self) -> bool {
        self.operations.run_actions
            && self.actions.iter().any(|action| action.available || action.unavailable_because.is_some())
    }

    /// Changes whenever the credentials may have: with each request, and with each change of health. `page.js` then
    /// clears the ones that were revealed.
    fn credentials_version(&self) -> String {
        let request = self.latest_request.as_ref().map(|request| format!("{} {}", request.id, request.state));
        format!("{} {}", self.resource.health_since.timestamp_micros(), request.unwrap_or_default())
    }
}

#[derive(Template)]
#[template(path = "cluster_panel.html")]
struct ClusterPanel {
    /// The live objects, or the reason why they cannot be shown.
    inspection: std::result::Result<Inspection, String>,
    resource: Resource,
    operations: ResourceOperations,
    urls: Urls,
}

impl ClusterPanel {
    /// The link to the request form of the same offering, prefilled with `inputs`.
    fn prefilled_form_url(&self, inputs: &serde_json::Value) -> Url {
        let Resource { offering, team, stage, cluster, .. } = &self.resource;
        let place = stage.as_deref().map_or(("cluster", cluster.as_str()), |stage| ("stage", stage));
        self.urls.offering(offering).query("team", team).queries([place]).query("inputs", inputs)
    }
}

async fn cluster_panel(ctx: &PageContext, resource: &Resource, timeout: Duration) -> Result<ClusterPanel> {
    let inspection = match tokio::time::timeout(timeout, ctx.inspect(resource)).await {
        Err(_) => Err("Its objects are still being read from the cluster.".into()),
        Ok(Err(Error::ClusterUnreachable(cause))) => {
            Err(format!("The cluster cannot be reached, so its objects cannot be shown: {cause}."))
        }
        Ok(Err(error @ Error::Conflict(..))) => Err(error.to_string()),
        Ok(inspection) => Ok(inspection?),
    };
    Ok(ClusterPanel {
        inspection,
        resource: resource.clone(),
        operations: ctx.operations(&ctx.actor, resource).await?,
        urls: ctx.urls().clone(),
    })
}

/// Renders only the cluster panel, so that an open page can refresh it.
pub async fn tree(ctx: PageContext, Id(id): Id<ResourceId>) -> Result<Response> {
    respond(StatusCode::OK, cluster_panel(&ctx, &ctx.resource(&ctx.actor, id).await?, Duration::MAX).await?)
}

pub async fn show(
    ctx: PageContext,
    Id(id): Id<ResourceId>,
    ListQuery(NoFilter {}, window): ListQuery<NoFilter, i64>,
) -> Result<Response> {
    ctx.mark_as_opened(id, None).await?;
    ctx.serve_live(Topic::Resource(id), move |ctx| render(ctx, id, window)).await
}

async fn render(ctx: PageContext, id: ResourceId, window: Window<i64>) -> Result<String> {
    let resource = ctx.resource(&ctx.actor, id).await?;
    let frame = ctx.frame(Section::Resources).await?;
    let spec = frame.catalog.offerings.get(&resource.offering).map(|listing| &listing.offering.spec);
    let mut action_objects = ctx.action_objects(&resource).await?;
    // Leave out the kinds that the page already shows in a list of related objects.
    action_objects.retain(|object| {
        !spec.is_some_and(|spec| spec.related.iter().any(|list| list.target.kind == object.kind))
    });
    let refusal = ctx.actor.must_request_in(&Placement::of(&resource)).err();
    let mut components = None;
    if resource.is_stack {
        let found = ctx.components(&resource).await?;
        components =
            Some(Graph::of(&found.items)).filter(|_| !found.items.is_empty()).map(|graph| (found, graph));
    }
    let stack = match resource.parent_id.filter(|_| ctx.actor.sees(&resource.team)) {
        Some(id) => match ctx.resource(&ctx.actor, id).await {
            // A token's limits can cover a component, and not its stack.
            Err(Error::Forbidden(_)) => None,
            stack => Some(stack?),
        },
        None => None,
    };
    let page = ResourcePage {
        components,
        stack,
        operations_refused: refusal.filter(|_| ctx.actor.acts_for(&resource.team)).map(|why| why.to_string()),
        latest_request: ctx.latest_request(&resource).await?,
        actions: ctx
            .actions(&resource)
            .await?
            .into_iter()
            .filter(|action| action.available || action.unavailable_because.is_some())
            .collect(),
        action_objects,
        shares: ctx.shares(&ctx.actor, &resource).await?,
        used_by: ctx.users(&resource).await?,
        operations: ctx.operations(&ctx.actor, &resource).await?,
        readiness_wait: if resource.health.is_in_progress() {
            ctx.wait_for_readiness(&resource).await?
        } else {
            None
        },
        cluster: if ctx.is_fragment() || resource.is_stack {
            None
        } else {
            Some(cluster_panel(&ctx, &resource, PANEL_TIMEOUT).await?)
        },
        timeline: ctx.recent_timeline(&resource, window).await?,
        frame,
        resource,
    };
    Ok(page.render()?)
}

#[derive(Template)]
#[template(path = "credentials.html", blocks = ["values"])]
struct CredentialsPage {
    frame: Frame,
    resource: Resource,
    credentials: std::result::Result<IndexMap<String, String>, String>,
}

pub async fn reveal(ctx: PageContext, Id(id): Id<ResourceId>) -> Result<Response> {
    let (status, credentials) = match ctx.credentials(&ctx.actor, id).await {
        Ok(credentials) => {
            let title =
                |key| if credentials.base64_keys.contains(&key) { format!("{key} (base64)") } else { key };
            (
                StatusCode::OK,
                Ok(credentials.values.into_iter().map(|(key, value)| (title(key), value)).collect()),
            )
        }
        Err(error @ (Error::Conflict(..) | Error::ClusterUnreachable(_))) => {
            let problem = Problem::from(error);
            (problem.status(), Err(problem.detail))
        }
        Err(error) => return Err(error.into()),
    };
    let page = CredentialsPage {
        frame: ctx.frame(Section::Resources).await?,
        resource: ctx.resource(&ctx.actor, id).await?,
        credentials,
    };
    if ctx.is_fragment() { respond(status, page.as_values()) } else { respond(status, page) }
        .map(never_stored)
}
