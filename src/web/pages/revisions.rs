//! A resource's revision history, and rolling back to an earlier revision.

use askama::Template;
use axum::{
    http::StatusCode,
    response::{IntoResponse, Response},
};

use super::{
    Frame, PageContext, Section, context::respond, filters, notice::WayForward, requests::redirect_to_request,
};
use crate::{
    catalog::FieldError,
    model::{Conflict, Error, NewInputs, Resource, ResourceCommand, ResourceId, ResourceOperations, Update},
    store::{Page, revisions::Revision},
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
    operations: ResourceOperations,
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
    respond(
        StatusCode::OK,
        RevisionsPage {
            frame: ctx.frame(Section::Resources).await?,
            operations: ctx.operations(&ctx.actor, &resource).await?,
            resource,
            page,
        },
    )
}

pub async fn roll_back(ctx: PageContext, Id(id): Id<ResourceId>, form: Fields) -> Result<Response> {
    let to = form.get("to").parse().map_err(|_| FieldError::on("to", "Choose a revision."))?;
    let update = Update {
        inputs: NewInputs::OfRevision(to),
        built_on: form.get("revision").parse().ok(),
        overwrite: false,
    };
    let command = ResourceCommand::Update(update).on(id, Some(format!("Roll back to revision {to}.")));
    let submitted = match ctx.preview(&ctx.actor, &command).await {
        Ok(plan) if plan.needs_review() => {
            return Ok(ctx.urls().edit(&id).query("inputs", &plan.inputs).redirect().into_response());
        }
        Ok(_) => ctx.submit(&ctx.actor, &command, None).await,
        Err(error) => Err(error),
    };
    match submitted {
        // The form can overwrite what someone else has set, and can fix an input that today's rules refuse.
        Err(error @ (Error::Invalid(_) | Error::Conflict(Conflict::ContestedField, _))) => {
            let resource = ctx.resource(&ctx.actor, id).await?;
            let Some(revision) = ctx.revision(&resource, to).await? else { return Err(error.into()) };
            let url = ctx.urls().edit(&id).query("inputs", &revision.inputs);
            Ok(WayForward { title: "Review the rollback in the form", url }.after(error))
        }
        submitted => Ok(redirect_to_request(&ctx, submitted?).into_response()),
    }
}
