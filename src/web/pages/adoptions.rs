//! The page that adopts many objects at once. It first shows which of them are clean.

use askama::Template;
use axum::{http::StatusCode, response::Response};

use super::{Frame, PageContext, Section, context::respond, filters};
use crate::{
    model::ResourceId,
    portal::{BulkAdoptionResult, Candidates},
    store::{Page, resources::Filter},
    web::{
        extract::{Fields, ListQuery},
        problem::Result,
    },
};

#[derive(Template)]
#[template(path = "adoptions.html")]
struct AdoptionsPage {
    frame: Frame,
    offerings: Vec<(String, String)>,
    clean: Vec<BulkAdoptionResult>,
    rest: Vec<BulkAdoptionResult>,
    next: Option<String>,
    /// Whether the clean ones have been requested.
    is_submitted: bool,
}

pub async fn review(ctx: PageContext) -> Result<Response> {
    let ListQuery::<Filter, ResourceId>(filter, window) = ctx.list_query()?;
    let page = ctx.adopt_in_bulk(&ctx.actor, Candidates::Matching(filter.into(), window), None, true).await?;
    show(&ctx, page, false).await
}

pub async fn submit(ctx: PageContext, form: Fields) -> Result<Response> {
    let chosen = form.all("resource").filter_map(|id| id.parse().ok());
    let chosen = Candidates::Named(chosen.collect());
    let page = ctx.adopt_in_bulk(&ctx.actor, chosen, Some(form.get("reason")), false).await?;
    show(&ctx, page, true).await
}

async fn show(ctx: &PageContext, page: Page<BulkAdoptionResult>, is_submitted: bool) -> Result<Response> {
    let (clean, rest) = page.items.into_iter().partition(|result| result.clean);
    let frame = ctx.frame(Section::Resources).await?;
    let offerings = ctx.offering_choices();
    let page = AdoptionsPage { frame, offerings, clean, rest, next: page.next, is_submitted };
    if is_submitted { ctx.respond_with_requests(page) } else { respond(StatusCode::OK, page) }
}
