use askama::Template;
use axum::{http::StatusCode, response::Response};
use strum::VariantArray;

use super::{Frame, Section, Visit, filters, visit::respond};
use crate::{
    store::{
        Page,
        audit::{Action, Entry, Filter},
    },
    web::{extract::Listed, problem::Result, urls::Url},
};

#[derive(Template)]
#[template(path = "audit.html")]
struct AuditPage {
    frame: Frame,
    page: Page<Entry>,
    offerings: Vec<(String, String)>,
    actions: Vec<(String, String)>,
}

impl AuditPage {
    /// The same filters, as a file.
    fn export(&self, format: &str) -> Url {
        let filters = self
            .frame
            .query
            .iter()
            .filter(|(name, value)| !value.is_empty() && !["after", "limit"].contains(name));
        self.frame.urls.api_audit().queries(filters).query("format", format)
    }
}

pub async fn list(visit: Visit, Listed(filter, window): Listed<Filter, i64>) -> Result<Response> {
    let page = visit.audit(&visit.actor, &filter, window).await?;
    let actions = Action::VARIANTS.iter().map(|action| (action.to_string(), action.to_string())).collect();
    respond(
        StatusCode::OK,
        AuditPage {
            frame: visit.frame(Section::Audit).await?,
            page,
            offerings: visit.offering_choices(),
            actions,
        },
    )
}

fn detail(entry: &Entry) -> String {
    serde_json::from_str(entry.detail.get())
        .map_or_else(|_| entry.detail.to_string(), |detail| crate::catalog::yaml::print(&detail))
}

fn about(entry: &Entry) -> &str {
    let unnamed = entry.request_id.map(|_| "A request").or(entry.resource_id.map(|_| "A resource"));
    entry.name.as_deref().or(unnamed).or(entry.offering.as_deref()).unwrap_or_default()
}
