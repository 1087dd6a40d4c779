//! The results of the header's search box: offerings, resources, requests and teams.

use askama::Template;
use axum::{
    http::StatusCode,
    response::{IntoResponse, Response},
};

use super::{Frame, PageContext, Section, catalog, context::respond, filters};
use crate::{
    catalog::Listing,
    health::Health,
    model::{Request, Resource},
    store::{Matching, Page, Window, requests, resources},
    web::problem::Result,
};

/// For each kind of result. The page links to the rest.
const MAX_RESULTS: u16 = 8;

#[derive(Template)]
#[template(path = "search.html")]
struct SearchPage {
    frame: Frame,
    search: String,
    offerings: Vec<Listing>,
    /// As (name, title).
    teams: Vec<(String, String)>,
    resources: Page<Resource>,
    deleted: Page<Resource>,
    requests: Page<Request>,
}

impl SearchPage {
    fn has_results(&self) -> bool {
        self.offerings.len()
            + self.teams.len()
            + self.resources.items.len()
            + self.deleted.items.len()
            + self.requests.items.len()
            > 0
    }
}

pub async fn show(ctx: PageContext) -> Result<Response> {
    let search = ctx.query().get("q").trim().to_owned();
    // A request's page gives its id as the reference to quote.
    if let Ok(id) = search.parse()
        && ctx.request(&ctx.actor, id).await.is_ok()
    {
        return Ok(ctx.urls().request(&id).redirect().into_response());
    }
    if let Ok(id) = search.parse()
        && ctx.resource(&ctx.actor, id).await.is_ok()
    {
        return Ok(ctx.urls().resource(&id).redirect().into_response());
    }
    let frame = ctx.frame(Section::None).await?;
    let mut teams = frame.teams();
    teams.retain(|(name, title)| filters::has_every_word(&[name, title], &search));
    let live =
        resources::Filter { q: Some(search.clone()), matching: Some(Matching::Part), ..Default::default() };
    let deleted = resources::Filter { health: Some(Health::Deleted), ..live.clone() };
    let named =
        requests::Filter { name: Some(search.clone()), matching: Some(Matching::Part), ..Default::default() };
    let page = SearchPage {
        offerings: catalog::matching(&ctx, &search),
        resources: ctx.resources(&ctx.actor, &live, Window::first(MAX_RESULTS)).await?,
        deleted: ctx.resources(&ctx.actor, &deleted, Window::first(MAX_RESULTS)).await?,
        requests: ctx.requests(&ctx.actor, &named, Window::first(MAX_RESULTS)).await?,
        frame,
        search,
        teams,
    };
    respond(StatusCode::OK, page)
}
