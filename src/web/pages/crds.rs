//! Lists the cluster's CRDs that have no offering yet, and previews a generated offering for one of them.

use askama::Template;
use axum::{http::StatusCode, response::Response};

use super::{Frame, PageContext, Section, context::respond, filters, request_form::Controls};
use crate::{
    portal::StarterOffering,
    web::{extract::Id, problem::Result},
};

#[derive(Template)]
#[template(path = "admin/crds.html")]
struct ListPage {
    frame: Frame,
    names: Vec<String>,
}

pub async fn list(ctx: PageContext) -> Result<Response> {
    let frame = ctx.frame(Section::Admin).await?;
    let mut names = ctx.unoffered_crds(&ctx.actor)?;
    names.retain(|name| name.contains(&frame.query.get("q").trim().to_lowercase()));
    respond(StatusCode::OK, ListPage { frame, names })
}

#[derive(Template)]
#[template(path = "admin/crd.html")]
struct ProposalPage {
    frame: Frame,
    name: String,
    /// The generated offering and its form, or the reason why the kind cannot be offered.
    proposal: std::result::Result<(StarterOffering, Controls), String>,
}

pub async fn show(ctx: PageContext, Id(name): Id<String>) -> Result<Response> {
    let proposal = ctx.starter_offering(&ctx.actor, &name).await?.map(|proposal| {
        let controls = Controls::blank(&proposal.blueprint.inputs);
        (proposal, controls)
    });
    respond(StatusCode::OK, ProposalPage { frame: ctx.frame(Section::Admin).await?, name, proposal })
}
