use askama::Template;
use axum::{http::StatusCode, response::Response};
use indexmap::IndexMap;

use super::{Frame, Section, Visit, filters, visit::respond};
use crate::{
    health::Health,
    portal::{Error, Inspection, OfferedAction, Product, Topic},
    store::{
        Page, ResourceId, Window,
        references::Named,
        requests::{Request, State, Wait},
        resources::{Filter, Phase, Resource},
        timeline::{Entry, Kind},
    },
    web::{
        extract::{Id, Listed, NoFilter},
        problem::{Problem, Result},
        urls::{Url, Urls},
    },
};

#[derive(Template)]
#[template(path = "resources.html")]
struct ListPage {
    frame: Frame,
    page: Page<Resource>,
    offerings: Vec<(String, String)>,
}

pub async fn list(visit: Visit, Listed(filter, window): Listed<Filter, ResourceId>) -> Result<Response> {
    let topic = visit.list_topic();
    let render = move |visit: Visit| {
        let filter = filter.clone();
        async move {
            let page = visit.resources(&visit.actor, &filter, window).await?;
            Ok(ListPage {
                frame: visit.frame(Section::Resources).await?,
                page,
                offerings: visit.offering_choices(),
            }
            .render()?)
        }
    };
    visit.live(topic, render).await
}

#[derive(Template)]
#[template(path = "resource.html")]
struct ResourcePage {
    frame: Frame,
    resource: Resource,
    latest: Option<Request>,
    timeline: Page<Entry>,
    has_credentials: bool,
    may_protect: bool,
    wait: Option<Wait>,
    actions: Vec<OfferedAction>,
    products: Vec<Product>,
    users: Vec<Named>,
    /// Only in a whole page. A stream never reads the cluster.
    cluster: Option<ClusterPanel>,
}

#[derive(Template)]
#[template(path = "inspection.html")]
struct ClusterPanel {
    /// Or why it cannot be shown.
    found: std::result::Result<Inspection, String>,
    resource: Resource,
    may_act: bool,
    urls: Urls,
}

impl ClusterPanel {
    fn form_with(&self, inputs: &serde_json::Value) -> Url {
        let Resource { offering, team, cluster, .. } = &self.resource;
        self.urls.offering(offering).query("team", team).query("cluster", cluster).query("inputs", inputs)
    }
}

async fn cluster_panel(visit: &Visit, resource: &Resource) -> Result<ClusterPanel> {
    let found = match visit.inspect(resource).await {
        Err(Error::ClusterUnreachable(_)) => {
            Err("The cluster cannot be reached, so its objects cannot be shown.".into())
        }
        Err(refusal @ Error::Conflict(..)) => Err(refusal.to_string()),
        found => Ok(found?),
    };
    Ok(ClusterPanel {
        found,
        resource: resource.clone(),
        may_act: visit.actor.acts_for(&resource.team),
        urls: visit.urls().clone(),
    })
}

/// The panel alone, for an open page to refresh.
pub async fn tree(visit: Visit, Id(id): Id<ResourceId>) -> Result<Response> {
    respond(StatusCode::OK, cluster_panel(&visit, &visit.resource(&visit.actor, id).await?).await?)
}

pub async fn show(
    visit: Visit,
    Id(id): Id<ResourceId>,
    Listed(NoFilter {}, window): Listed<NoFilter, i64>,
) -> Result<Response> {
    visit.live(Topic::Resource(id), move |visit| render(visit, id, window)).await
}

async fn render(visit: Visit, id: ResourceId, window: Window<i64>) -> Result<String> {
    let resource = visit.resource(&visit.actor, id).await?;
    let frame = visit.frame(Section::Resources).await?;
    let spec = frame.catalog.offerings.get(&resource.offering).map(|listing| &listing.offering.spec);
    let mut products = visit.products(&resource).await?;
    // A kind with a list of its own on the page shows there.
    products.retain(|product| {
        !spec.is_some_and(|spec| spec.related.iter().any(|list| list.target.kind == product.kind))
    });
    let page = ResourcePage {
        latest: visit.latest_request(&resource).await?,
        actions: visit
            .actions(&resource)
            .await?
            .into_iter()
            .filter(|action| action.available || action.unavailable_because.is_some())
            .collect(),
        products,
        users: visit.users(&resource).await?,
        may_protect: visit.can_be_protected(&resource).await?,
        wait: if resource.health.is_waiting() { visit.wait_for_readiness(&resource).await? } else { None },
        cluster: if visit.is_fragment() { None } else { Some(cluster_panel(&visit, &resource).await?) },
        timeline: visit.recent_timeline(&resource, window).await?,
        has_credentials: spec.is_some_and(|spec| spec.credentials.is_some()),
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

pub async fn reveal(visit: Visit, Id(id): Id<ResourceId>) -> Result<Response> {
    let (status, credentials) = match visit.credentials(&visit.actor, id).await {
        Ok(credentials) => (StatusCode::OK, Ok(credentials)),
        Err(error @ (Error::Conflict(..) | Error::ClusterUnreachable(_))) => {
            let problem = Problem::from(error);
            (problem.status(), Err(problem.detail))
        }
        Err(error) => return Err(error.into()),
    };
    let page = CredentialsPage {
        frame: visit.frame(Section::Resources).await?,
        resource: visit.resource(&visit.actor, id).await?,
        credentials,
    };
    if visit.is_fragment() { respond(status, page.as_values()) } else { respond(status, page) }
}
