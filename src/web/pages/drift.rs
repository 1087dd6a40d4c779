//! The review page for resolving a difference between the cluster and Automat's records: revert drift, or
//! accept it.

use askama::Template;
use axum::{
    http::StatusCode,
    response::{IntoResponse, Response},
};

use super::{
    Frame, PageContext, Section, context::respond, filters, obstacle::Obstacle,
    requests::redirect_to_request, script::Script,
};
use crate::{
    catalog::yaml,
    health::Health,
    model::{Command, Conflict, Error, Plan, Resource, ResourceCommand, ResourceId},
    web::{
        extract::{Fields, Id},
        problem::{Problem, Result},
    },
};

#[derive(Template)]
#[template(path = "drift_review.html")]
struct ReviewPage {
    frame: Frame,
    resource: Resource,
    resolution: Resolution,
    script: Option<Script>,
    /// The plan, or the reason why the request is not possible.
    plan: std::result::Result<Plan, Obstacle>,
    reason: String,
    idempotency_key: uuid::Uuid,
    error: Option<String>,
}

#[derive(Clone, Copy)]
pub enum Resolution {
    Reapply,
    AcceptDrift,
}

impl Resolution {
    fn command(self, resource: ResourceId, reason: &str) -> Command {
        let command = match self {
            Self::Reapply => ResourceCommand::Reapply,
            Self::AcceptDrift => ResourceCommand::AcceptDrift,
        };
        command.on(resource, Some(reason))
    }
}

pub async fn review(ctx: PageContext, Id(id): Id<ResourceId>, resolution: Resolution) -> Result<Response> {
    show(&ctx, id, resolution, "", None).await
}

pub async fn submit(
    ctx: PageContext,
    Id(id): Id<ResourceId>,
    form: Fields,
    resolution: Resolution,
) -> Result<Response> {
    let command = resolution.command(id, form.get("reason"));
    let key = ctx.idempotency_key(&form)?;
    match ctx.submit_reviewed(&ctx.actor, &command, &key, form.get("reviewed")).await {
        // Planning again would audit the same refusal twice.
        Err(error @ Error::Conflict(Conflict::QuotaExceeded, _)) => Err(error.into()),
        Err(error @ (Error::Invalid(_) | Error::Conflict(..))) => {
            show(&ctx, id, resolution, form.get("reason"), Some(error.to_string())).await
        }
        submitted => Ok(redirect_to_request(&ctx, submitted?).into_response()),
    }
}

async fn show(
    ctx: &PageContext,
    id: ResourceId,
    resolution: Resolution,
    reason: &str,
    error: Option<String>,
) -> Result<Response> {
    let command = resolution.command(id, "");
    let (status, plan) = match ctx.plan(&ctx.actor, &command).await {
        Err(failure @ (Error::Invalid(_) | Error::Conflict(..))) => {
            let obstacle = ctx.obstacle(&failure).await?;
            (Problem::from(failure).status(), Err(obstacle))
        }
        plan => (if error.is_some() { StatusCode::CONFLICT } else { StatusCode::OK }, Ok(plan?)),
    };
    let frame = ctx.frame(Section::Resources).await?;
    let resource = ctx.resource(&ctx.actor, id).await?;
    respond(
        status,
        ReviewPage {
            frame,
            resource,
            resolution,
            script: plan.as_ref().ok().map(|plan| Script::new(&command, plan, &ctx.settings.base_url())),
            plan,
            reason: reason.into(),
            idempotency_key: uuid::Uuid::new_v4(),
            error,
        },
    )
}

impl ReviewPage {
    fn title_and_description(&self) -> (&'static str, &'static str) {
        match self.resolution {
            Resolution::AcceptDrift => {
                ("Accept the change", "The live values become the inputs of a new revision.")
            }
            Resolution::Reapply if self.resource.health == Health::Missing => (
                "Recreate",
                "What was approved is created anew. Data that went with the old object does not come back.",
            ),
            Resolution::Reapply => {
                ("Revert", "What was approved is applied again, over the changes that others made.")
            }
        }
    }
}
