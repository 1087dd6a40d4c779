use askama::Template;
use axum::{http::StatusCode, response::Response};
use strum::VariantArray;

use super::{Frame, Section, Visit, filters, visit::respond};
use crate::{
    store::{
        Page,
        audit::{Action, Entry, Filter},
    },
    web::{extract::Listed, problem::Result},
};

#[derive(Template)]
#[template(path = "audit.html")]
struct AuditPage {
    frame: Frame,
    page: Page<Entry>,
    offerings: Vec<(String, String)>,
    actions: Vec<(String, String)>,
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
