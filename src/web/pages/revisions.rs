//! A resource's revision history, and rolling back to an earlier revision.

use askama::Template;
use axum::{
    http::StatusCode,
    response::{Redirect, Response},
};

use super::{Frame, PageContext, Section, context::respond, filters, requests::redirect_to_request};
use crate::{
    catalog::FieldError,
    portal::{Intent, NewInputs, Update},
    store::{
        Page, ResourceId,
        resources::{Phase, Resource},
        revisions::Revision,
    },
    values::{Difference, differences},
    web::{
        extract::{Fields, Id, ListQuery, NoFilter},
        problem::Result,
    },
};

#[derive(Template)]
#[template(path = "revisions.html")]
struct RevisionsPage {
    frame: Frame,
    resource: Resource,
    page: Page<Revision>,
}

impl RevisionsPage {
    /// How a rollback to `revision` would change the inputs.
    fn rollback_changes(&self, revision: &Revision) -> Vec<Difference> {
        self.frame
            .changed_inputs(&self.resource.offering, &differences(&self.resource.inputs, &revision.inputs))
    }
}

pub async fn list(
    ctx: PageContext,
    Id(id): Id<ResourceId>,
    ListQuery(NoFilter {}, window): ListQuery<NoFilter, i32>,
) -> Result<Response> {
    let resource = ctx.resource(&ctx.actor, id).await?;
    let page = ctx.revisions(&resource, window).await?;
    respond(StatusCode::OK, RevisionsPage { frame: ctx.frame(Section::Resources).await?, resource, page })
}

pub async fn roll_back(ctx: PageContext, Id(id): Id<ResourceId>, form: Fields) -> Result<Redirect> {
    let to = form.get("to").parse().map_err(|_| FieldError::on("to", "Choose a revision."))?;
    let update = Update {
        inputs: NewInputs::OfRevision(to),
        built_on: form.get("revision").parse().ok(),
        overwrite: false,
    };
    let command = Intent::Update(update).on(id, Some(format!("Roll back to revision {to}.")));
    // If the offering has cautions for this change, open the form so that the person sees them first.
    let plan = ctx.sketch(&ctx.actor, &command).await?;
    if !plan.terms.cautions.is_empty() {
        return Ok(ctx.urls().edit(&id).query("inputs", &plan.inputs).redirect());
    }
    Ok(redirect_to_request(&ctx, ctx.submit(&ctx.actor, &command, None).await?))
}
