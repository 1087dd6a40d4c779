//! The audit log page.

use askama::Template;
use axum::{http::StatusCode, response::Response};
use strum::VariantArray;

use super::{Frame, PageContext, Section, context::respond, filters};
use crate::{
    store::{
        Matching, Page,
        audit::{Action, CallDetail, Entry, Filter},
    },
    web::{extract::ListQuery, problem::Result, urls::Url},
};

/// The API refuses any other parameter.
const FILTERS: [&str; 9] =
    ["actor", "name", "action", "team", "stage", "offering", "resource", "since", "until"];

#[derive(Template)]
#[template(path = "audit.html")]
struct AuditPage {
    frame: Frame,
    page: Page<Entry>,
    matching: Matching,
    offerings: Vec<(String, String)>,
    actions: Vec<(String, String)>,
}

impl AuditPage {
    /// The link that downloads every entry that matches the current filters.
    fn export_url(&self, format: &str) -> Url {
        let known = self.frame.filters().filter(|(name, _)| FILTERS.contains(name));
        self.frame.urls.api_audit().queries(known).query("match", self.matching).query("format", format)
    }
}

pub async fn list(ctx: PageContext) -> Result<Response> {
    let ListQuery::<Filter, i64>(filter, window) = ctx.list_query()?;
    let page = ctx.audit(&ctx.actor, &filter, window).await?;
    let actions = Action::VARIANTS.iter().map(|action| (action.to_string(), action.to_string())).collect();
    respond(
        StatusCode::OK,
        AuditPage {
            frame: ctx.frame(Section::Audit).await?,
            page,
            matching: filter.matching.unwrap_or_default(),
            offerings: ctx.offering_choices(),
            actions,
        },
    )
}

fn detail_as_yaml(entry: &Entry) -> String {
    serde_json::from_str(entry.detail.get())
        .map_or_else(|_| entry.detail.to_string(), |detail| crate::catalog::yaml::print(&detail))
}

/// Names what the entry is about.
fn subject_label(entry: &Entry) -> &str {
    if let Some(name) = &entry.name {
        name
    } else if entry.request_id.is_some() {
        "A request"
    } else if entry.resource_id.is_some() {
        "A resource"
    } else {
        entry.offering.as_deref().unwrap_or_default()
    }
}
