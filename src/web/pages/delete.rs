//! The page that confirms the deletion of a resource, or with `orphan` that the portal stops managing it.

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
    model::{Error, Plan, Resource, ResourceCommand, ResourceId},
    portal::{ActionObject, Inspection},
    web::{
        extract::{Fields, Id},
        problem::Result,
    },
};

#[derive(Template)]
#[template(path = "delete.html")]
struct DeletePage {
    frame: Frame,
    resource: Resource,
    /// The plan, or the reason why the resource cannot be deleted.
    plan: std::result::Result<Plan, Obstacle>,
    /// The live objects. `None` while the cluster is unreachable.
    inspection: Option<Inspection>,
    action_objects: Vec<ActionObject>,
    script: Option<Script>,
    form: Fields,
    error: Option<String>,
}

impl DeletePage {
    fn is_orphaning(&self) -> bool {
        is_orphaning(&self.form)
    }

    fn verb(&self) -> &'static str {
        if self.is_orphaning() { "Stop managing" } else { "Delete" }
    }
}

fn is_orphaning(form: &Fields) -> bool {
    !["", "false"].contains(&form.get("orphan"))
}

pub async fn confirm(ctx: PageContext, Id(id): Id<ResourceId>, mut query: Fields) -> Result<Response> {
    // A link must not fill in the confirmation.
    query.0.retain(|(name, _)| name == "orphan");
    show(&ctx, id, query, None).await
}

pub async fn submit(ctx: PageContext, Id(id): Id<ResourceId>, form: Fields) -> Result<Response> {
    let name = ctx.resource(&ctx.actor, id).await?.name;
    if form.get("confirm").trim() != name {
        return show(&ctx, id, form, Some(format!("That is not its name. Type {name} to go on."))).await;
    }
    let command = ResourceCommand::Delete { orphan: is_orphaning(&form) }.on(id, Some(form.get("reason")));
    let key = ctx.idempotency_key(&form)?;
    match ctx.submit(&ctx.actor, &command, Some(&key)).await {
        Err(error @ Error::Invalid(_)) => show(&ctx, id, form, Some(error.to_string())).await,
        submitted => Ok(redirect_to_request(&ctx, submitted?).into_response()),
    }
}

async fn show(ctx: &PageContext, id: ResourceId, form: Fields, error: Option<String>) -> Result<Response> {
    let command = ResourceCommand::Delete { orphan: is_orphaning(&form) }.on(id, None::<String>);
    let (status, plan) = match ctx.plan(&ctx.actor, &command).await {
        Err(conflict @ Error::Conflict(..)) => (StatusCode::CONFLICT, Err(ctx.obstacle(&conflict).await?)),
        plan => (if error.is_some() { StatusCode::UNPROCESSABLE_ENTITY } else { StatusCode::OK }, Ok(plan?)),
    };
    let frame = ctx.frame(Section::Resources).await?;
    let resource = ctx.resource(&ctx.actor, id).await?;
    let inspection = ctx.inspect_with_components(&ctx.actor, &resource).await.ok();
    let action_objects = ctx.action_objects(&resource).await?;
    respond(
        status,
        DeletePage {
            frame,
            resource,
            script: plan.as_ref().ok().map(|plan| Script::new(&command, plan, &ctx.settings.base_url())),
            plan,
            inspection,
            action_objects,
            form,
            error,
        },
    )
}
