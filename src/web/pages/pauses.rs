//! The page on which an admin pauses and resumes delivery.

use askama::Template;
use axum::{
    http::StatusCode,
    response::{Redirect, Response},
};

use super::{Frame, PageContext, Section, context::respond, filters};
use crate::{
    model::Error,
    web::{extract::Fields, problem::Result},
};

#[derive(Template)]
#[template(path = "admin/pauses.html")]
struct PausesPage {
    frame: Frame,
    /// The options of the drop-downs, as (name, title).
    offerings: Vec<(String, String)>,
    clusters: Vec<(String, String)>,
}

pub async fn show(ctx: PageContext) -> Result<Response> {
    let clusters = ctx
        .cluster_reports(&ctx.actor)?
        .into_iter()
        .map(|cluster| (cluster.name.clone(), cluster.name))
        .collect();
    respond(
        StatusCode::OK,
        PausesPage { frame: ctx.frame(Section::Admin).await?, offerings: ctx.offering_choices(), clusters },
    )
}

pub async fn pause(ctx: PageContext, form: Fields) -> Result<Redirect> {
    ctx.set_paused(&ctx.actor, &form.deserialize()?, true).await?;
    Ok(ctx.urls().pause().redirect())
}

pub async fn resume(ctx: PageContext, form: Fields) -> Result<Redirect> {
    match ctx.set_paused(&ctx.actor, &form.deserialize()?, false).await {
        // Someone else has resumed it already, which the page then shows.
        Ok(_) | Err(Error::NotFound(_)) => Ok(ctx.urls().pause().redirect()),
        Err(error) => Err(error.into()),
    }
}
