//! The admin pages that make one request for each of many resources: updates to their offering, or a policy's lifetime.

use askama::Template;
use axum::{http::StatusCode, response::Response};

use super::{Frame, PageContext, Section, context::respond, filters};
use crate::{
    health::Health,
    model::{Resource, ResourceId},
    portal::{BulkUpdate, BulkUpdateResult},
    store::Page,
    values::format_duration_exact,
    web::{
        extract::{Fields, Id, ListQuery, NoFilter},
        problem::Result,
    },
};

#[derive(Template)]
#[template(path = "admin/bulk.html")]
struct BulkPage {
    frame: Frame,
    wording: Wording,
    page: Page<Resource>,
    /// The outcome for each resource, after the requests have been made or tried.
    results: Vec<BulkUpdateResult>,
    /// The reason that was entered, if `results` are those of a dry run.
    dry_run: Option<String>,
}

struct Wording {
    title: String,
    lead: String,
    /// Begins the title of one request.
    verb: &'static str,
    button: &'static str,
    nothing_to_do: &'static str,
    has_dry_run: bool,
}

impl BulkPage {
    /// An update that can only fail is listed, and not ticked.
    fn is_ticked(&self, resource: &Resource) -> bool {
        !self.wording.has_dry_run || !(resource.update_refused || resource.health == Health::Missing)
    }
}

impl Wording {
    fn of_updates(ctx: &PageContext, offering: &str) -> Self {
        Self {
            title: format!("Outdated: {}", ctx.catalog().offering_title(offering)),
            lead: "The offering has changed since these were delivered. An update keeps their inputs, and goes through the usual approvals.".into(),
            verb: "Update",
            button: "Request the updates",
            nothing_to_do: "No resource of this offering is outdated",
            has_dry_run: true,
        }
    }

    fn of_lifetimes(ctx: &PageContext, policy: &str) -> Self {
        let lifetime = ctx.catalog().policy(policy).and_then(|policy| policy.lifetime.default);
        let lifetime = lifetime.map(format_duration_exact).unwrap_or_default();
        Self {
            title: format!("Without the lifetime of {policy}"),
            lead: format!(
                "These match the policy and have no lifetime. Each that you tick is deleted after {lifetime}, or sooner if another limit is stricter. That needs the approvals of a delete, and its team is warned first."
            ),
            verb: "Set a lifetime on",
            button: "Request the lifetimes",
            nothing_to_do: "No resource lacks this policy's lifetime",
            has_dry_run: false,
        }
    }
}

pub async fn list_outdated(
    ctx: PageContext,
    Id(offering): Id<String>,
    ListQuery(NoFilter {}, window): ListQuery<NoFilter, ResourceId>,
) -> Result<Response> {
    let page = ctx.outdated(&ctx.actor, &offering, window).await?;
    show(&ctx, Wording::of_updates(&ctx, &offering), Some(page), Vec::new(), None).await
}

pub async fn request_updates(ctx: PageContext, Id(offering): Id<String>, form: Fields) -> Result<Response> {
    let dry_run = (form.get("do") == "try").then(|| form.get("reason").to_owned());
    let results = ctx.update_in_bulk(&ctx.actor, &offering, &ticked(&form), dry_run.is_some()).await?;
    show(&ctx, Wording::of_updates(&ctx, &offering), None, results, dry_run).await
}

pub async fn list_lacking_lifetime(
    ctx: PageContext,
    Id(policy): Id<String>,
    ListQuery(NoFilter {}, window): ListQuery<NoFilter, ResourceId>,
) -> Result<Response> {
    let page = ctx.lacking_lifetime(&ctx.actor, &policy, window).await?;
    show(&ctx, Wording::of_lifetimes(&ctx, &policy), Some(page), Vec::new(), None).await
}

pub async fn request_lifetimes(ctx: PageContext, Id(policy): Id<String>, form: Fields) -> Result<Response> {
    let results = ctx.apply_lifetime(&ctx.actor, &policy, &ticked(&form)).await?;
    show(&ctx, Wording::of_lifetimes(&ctx, &policy), None, results, None).await
}

fn ticked(form: &Fields) -> BulkUpdate {
    let chosen = form.all("resource").filter_map(|id| id.parse().ok());
    BulkUpdate { resources: Some(chosen.collect()), reason: Some(form.get("reason").into()) }
}

async fn show(
    ctx: &PageContext,
    wording: Wording,
    page: Option<Page<Resource>>,
    results: Vec<BulkUpdateResult>,
    dry_run: Option<String>,
) -> Result<Response> {
    let page = page.unwrap_or(Page { items: Vec::new(), next: None });
    let has_requested = dry_run.is_none() && !results.is_empty();
    let page = BulkPage { frame: ctx.frame(Section::Admin).await?, wording, page, results, dry_run };
    if has_requested { ctx.respond_with_requests(page) } else { respond(StatusCode::OK, page) }
}
