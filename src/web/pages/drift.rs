//! The review page for resolving a difference between the cluster and Automat's records: revert drift, or
//! accept it.

use askama::Template;
use axum::{
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde_json::Value;

use super::{
    Frame, PageContext, Section, context::respond, filters, obstacle::Obstacle,
    requests::redirect_to_request, script::Script,
};
use crate::{
    catalog::yaml,
    health::Health,
    model::{Command, Conflict, Error, Plan, Resource, ResourceCommand, ResourceId},
    portal::{Origin, Source},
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
    sources: Sources,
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

/// What a missing object can be recreated from, and the user's choice.
#[derive(Default)]
struct Sources {
    all: Vec<Source>,
    chosen: String,
}

impl Sources {
    /// Without a choice in `fields`, the first source is chosen.
    async fn read(
        ctx: &PageContext,
        resource: &Resource,
        resolution: Resolution,
        fields: &Fields,
    ) -> Result<Self> {
        if !matches!(resolution, Resolution::Reapply) || resource.health != Health::Missing {
            return Ok(Self::default());
        }
        let all = ctx.recreation_sources(resource).await?;
        let chosen = all.iter().find(|source| source.key == fields.get("from")).or(all.first());
        Ok(Self { chosen: chosen.map(|source| source.key.clone()).unwrap_or_default(), all })
    }

    fn inputs(&self) -> Value {
        self.all
            .iter()
            .find(|source| source.key == self.chosen)
            .map(|source| source.inputs.clone())
            .unwrap_or_default()
    }
}

impl Resolution {
    fn command(self, resource: ResourceId, sources: &Sources, reason: &str) -> Command {
        let command = match self {
            Self::Reapply => ResourceCommand::Reapply(sources.inputs()),
            Self::AcceptDrift => ResourceCommand::AcceptDrift,
        };
        command.on(resource, Some(reason))
    }
}

pub async fn review(ctx: PageContext, Id(id): Id<ResourceId>, resolution: Resolution) -> Result<Response> {
    show(&ctx, id, resolution, None, None).await
}

pub async fn submit(
    ctx: PageContext,
    Id(id): Id<ResourceId>,
    form: Fields,
    resolution: Resolution,
) -> Result<Response> {
    let sources = Sources::read(&ctx, &ctx.resource(&ctx.actor, id).await?, resolution, &form).await?;
    let command = resolution.command(id, &sources, form.get("reason"));
    let key = ctx.idempotency_key(&form)?;
    match ctx.submit_reviewed(&ctx.actor, &command, &key, form.get("reviewed")).await {
        // Planning again would audit the same refusal twice.
        Err(error @ Error::Conflict(Conflict::QuotaExceeded, _)) => Err(error.into()),
        Err(error @ (Error::Invalid(_) | Error::Conflict(..))) => {
            show(&ctx, id, resolution, Some(&form), Some(error.to_string())).await
        }
        submitted => Ok(redirect_to_request(&ctx, submitted?).into_response()),
    }
}

async fn show(
    ctx: &PageContext,
    id: ResourceId,
    resolution: Resolution,
    form: Option<&Fields>,
    error: Option<String>,
) -> Result<Response> {
    let frame = ctx.frame(Section::Resources).await?;
    let resource = ctx.resource(&ctx.actor, id).await?;
    let sources = Sources::read(ctx, &resource, resolution, form.unwrap_or(&frame.query)).await?;
    let command = resolution.command(id, &sources, "");
    let (status, plan) = match ctx.plan(&ctx.actor, &command).await {
        Err(failure @ (Error::Invalid(_) | Error::Conflict(..))) => {
            let obstacle = ctx.obstacle(&failure).await?;
            (Problem::from(failure).status(), Err(obstacle))
        }
        plan => (if error.is_some() { StatusCode::CONFLICT } else { StatusCode::OK }, Ok(plan?)),
    };
    respond(
        status,
        ReviewPage {
            frame,
            resource,
            resolution,
            script: plan.as_ref().ok().map(|plan| Script::new(&command, plan, &ctx.settings.base_url())),
            plan,
            sources,
            reason: form.map_or("", |form| form.get("reason")).into(),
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
                "A new object is created. It has only what it starts from, and nothing else of the old one.",
            ),
            Resolution::Reapply => {
                ("Revert", "What was approved is applied again, over the changes that others made.")
            }
        }
    }
}
