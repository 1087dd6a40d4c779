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
    requests::redirect_to_request, script::Script, secret_fields::SecretFields,
};
use crate::{
    catalog::{secrets, yaml},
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
    error: Option<String>,
    /// Whether the page has just been opened, and needs secret inputs before it can show a plan.
    asks_for_secrets: bool,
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
    /// The secret inputs, whose Secret has gone with the object.
    secrets: SecretFields,
}

impl Sources {
    /// Without a choice in `fields`, the first source is chosen.
    async fn read(
        ctx: &PageContext,
        resource: &Resource,
        resolution: Resolution,
        fields: &mut Fields,
    ) -> Result<Self> {
        if !matches!(resolution, Resolution::Reapply) || resource.health != Health::Missing {
            return Ok(Self::default());
        }
        let all = ctx.recreation_sources(resource).await?;
        let chosen = all.iter().find(|source| source.key == fields.get("from")).or(all.first());
        let names: Vec<_> = secrets::placeholders_in(&resource.inputs).collect();
        let secrets = SecretFields::asked_again(ctx, &resource.offering, &names, fields);
        Ok(Self { chosen: chosen.map(|source| source.key.clone()).unwrap_or_default(), all, secrets })
    }

    fn inputs(&self) -> Value {
        let chosen = self.all.iter().find(|source| source.key == self.chosen);
        let mut inputs = chosen.map(|source| source.inputs.clone()).unwrap_or_default();
        for (name, value) in self.secrets.values() {
            inputs[name] = value;
        }
        inputs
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
    mut form: Fields,
    resolution: Resolution,
) -> Result<Response> {
    let sources = Sources::read(&ctx, &ctx.resource(&ctx.actor, id).await?, resolution, &mut form).await?;
    if form.get("do") == "review" {
        return show(&ctx, id, resolution, Some(&form), None).await;
    }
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
    // Only the choice of a source is read from the URL, which is no place for a secret.
    let mut fields =
        form.cloned().unwrap_or_else(|| Fields(vec![("from".into(), frame.query.get("from").into())]));
    let sources = Sources::read(ctx, &resource, resolution, &mut fields).await?;
    let command = resolution.command(id, &sources, "");
    let asks_for_secrets = form.is_none() && !sources.secrets.controls.is_empty();
    let (status, plan) = match ctx.plan(&ctx.actor, &command).await {
        Err(failure @ (Error::Invalid(_) | Error::Conflict(..))) => {
            let obstacle = ctx.obstacle(&failure).await?;
            (if asks_for_secrets { StatusCode::OK } else { Problem::from(failure).status() }, Err(obstacle))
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
            error,
            asks_for_secrets,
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
