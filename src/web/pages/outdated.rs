//! The admin page for outdated resources, whose offering has changed since they were delivered.

use askama::Template;
use axum::{http::StatusCode, response::Response};

use super::{Frame, PageContext, Section, context::respond, filters};
use crate::{
    model::{Resource, ResourceId},
    portal::{BulkUpdate, BulkUpdateResult},
    store::Page,
    web::{
        extract::{Fields, Id, ListQuery, NoFilter},
        problem::Result,
    },
};

#[derive(Template)]
#[template(path = "admin/outdated.html")]
struct OutdatedPage {
    frame: Frame,
    offering: String,
    page: Page<Resource>,
    /// The outcome for each resource, after updates have been requested.
    results: Vec<BulkUpdateResult>,
}

pub async fn list(
    ctx: PageContext,
    Id(offering): Id<String>,
    ListQuery(NoFilter {}, window): ListQuery<NoFilter, ResourceId>,
) -> Result<Response> {
    let page = ctx.outdated(&ctx.actor, &offering, window).await?;
    respond(
        StatusCode::OK,
        OutdatedPage { frame: ctx.frame(Section::Admin).await?, offering, page, results: Vec::new() },
    )
}

pub async fn request_updates(ctx: PageContext, Id(offering): Id<String>, form: Fields) -> Result<Response> {
    let chosen = form.iter().filter(|(name, _)| *name == "resource").filter_map(|(_, id)| id.parse().ok());
    let bulk_update =
        BulkUpdate { resources: Some(chosen.collect()), reason: Some(form.get("reason").into()) };
    let results = ctx.update_in_bulk(&ctx.actor, &offering, &bulk_update).await?;
    let page = Page { items: Vec::new(), next: None };
    respond(StatusCode::OK, OutdatedPage { frame: ctx.frame(Section::Admin).await?, offering, page, results })
}
