//! The cluster's CRDs that have no offering yet.

use askama::Template;
use axum::{http::StatusCode, response::Response};

use super::{Frame, Section, Visit, order::Controls, visit::respond};
use crate::{
    portal::Proposal,
    web::{extract::Id, problem::Result},
};

#[derive(Template)]
#[template(path = "admin/definitions.html")]
struct ListPage {
    frame: Frame,
    names: Vec<String>,
}

pub async fn list(visit: Visit) -> Result<Response> {
    let (frame, mut names) = (visit.frame(Section::Admin).await?, visit.unoffered(&visit.actor)?);
    names.retain(|name| name.contains(&frame.query.get("q").trim().to_lowercase()));
    respond(StatusCode::OK, ListPage { frame, names })
}

#[derive(Template)]
#[template(path = "admin/definition.html")]
struct ProposalPage {
    frame: Frame,
    name: String,
    /// Or why the kind cannot be offered.
    proposal: std::result::Result<(Proposal, Controls), String>,
}

pub async fn show(visit: Visit, Id(name): Id<String>) -> Result<Response> {
    let proposal = visit
        .propose(&visit.actor, &name)
        .await?
        .map(|proposal| (Controls::blank(&proposal.blueprint.inputs), proposal))
        .map(|(controls, proposal)| (proposal, controls));
    respond(StatusCode::OK, ProposalPage { frame: visit.frame(Section::Admin).await?, name, proposal })
}
