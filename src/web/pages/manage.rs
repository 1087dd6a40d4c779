//! The page that changes a resource's owner, labels, shares and lifetime. The `do` field names the form that was sent.

use std::collections::BTreeMap;

use askama::Template;
use axum::{
    http::StatusCode,
    response::{IntoResponse, Response},
};

use super::{
    Frame, PageContext, Section, context::respond, filters, requests::redirect_to_request, script::Script,
};
use crate::{
    catalog::FieldError,
    model::{
        self, Error, Placement, Plan, Resource, ResourceCommand, ResourceId, ResourceOperations, Share,
        ownership::split_label,
    },
    web::{
        extract::{Fields, Id},
        problem::{Problem, Result},
    },
};

#[derive(Template)]
#[template(path = "manage.html")]
struct ManagePage {
    frame: Frame,
    resource: Resource,
    operations: ResourceOperations,
    shares: Vec<Share>,
    /// The names of the team's known members, as suggestions for an owner.
    members: Vec<String>,
    form: Fields,
    error: Option<String>,
}

impl ManagePage {
    fn current_labels(&self) -> String {
        self.resource.labels.iter().map(|(key, value)| format!("{key}={value}\n")).collect()
    }

    /// What was typed into the form that was sent, or else `current`.
    fn value<'a>(&'a self, form: &str, field: &str, current: &'a str) -> &'a str {
        if self.form.get("do") == form { self.form.get(field) } else { current }
    }
}

#[derive(Template)]
#[template(path = "manage_review.html")]
struct ReviewPage {
    frame: Frame,
    plan: Plan,
    script: Script,
    form: Fields,
}

pub async fn open(ctx: PageContext, Id(id): Id<ResourceId>) -> Result<Response> {
    show(&ctx, id, Fields::default(), None).await
}

pub async fn handle(ctx: PageContext, Id(id): Id<ResourceId>, form: Fields) -> Result<Response> {
    let field = |name| form.get(name).to_owned();
    let command = match form.get("do") {
        "share" => ResourceCommand::Share { person: field("person"), until: field("until") },
        "lifetime" => ResourceCommand::SetLifetime(Some(field("lifetime"))),
        _ => {
            return match edit(&ctx, id, &form).await {
                Ok(()) => Ok(ctx.urls().resource(&id).redirect().into_response()),
                Err(error) => show(&ctx, id, form, Some(error)).await,
            };
        }
    };
    let command = command.on(id, Some(form.get("reason")));
    if !form.get("reviewed").is_empty() {
        return match ctx.submit(&ctx.actor, &command, Some(&ctx.idempotency_key(&form)?)).await {
            Ok(request) => Ok(redirect_to_request(&ctx, request).into_response()),
            Err(error) => show(&ctx, id, form, Some(error)).await,
        };
    }
    let plan = match ctx.plan(&ctx.actor, &command).await {
        Ok(plan) => plan,
        Err(error) => return show(&ctx, id, form, Some(error)).await,
    };
    let (frame, script) =
        (ctx.frame(Section::Resources).await?, Script::new(&command, &plan, &ctx.settings.base_url()));
    respond(StatusCode::OK, ReviewPage { frame, plan, script, form })
}

async fn edit(ctx: &PageContext, id: ResourceId, form: &Fields) -> model::Result<()> {
    match form.get("do") {
        "owner" => ctx.set_owner(&ctx.actor, id, form.get("owner")).await.map(drop),
        "labels" => ctx
            .change_labels(&ctx.actor, id, &label_changes(form.get("shown"), form.get("labels")))
            .await
            .map(drop),
        "unshare" => {
            let person = form.get("person").parse().map_err(|_| Error::NotFound("share"))?;
            ctx.unshare(&ctx.actor, id, person).await.map(drop)
        }
        _ => Err(FieldError::on("do", "Press one of the page's buttons.").into()),
    }
}

/// Only what the person changed, so that someone else's edit since the page was opened stays.
fn label_changes(shown: &str, entered: &str) -> BTreeMap<String, Option<String>> {
    let [shown, entered] = [shown, entered].map(|text| {
        let lines = text.lines().filter(|line| !line.trim().is_empty());
        lines
            .map(split_label)
            .map(|(key, value)| (key, value.unwrap_or_default()))
            .collect::<BTreeMap<_, _>>()
    });
    let changed = shown.keys().chain(entered.keys()).filter(|key| shown.get(*key) != entered.get(*key));
    changed.map(|key| (key.to_string(), entered.get(key).map(ToString::to_string))).collect()
}

async fn show(ctx: &PageContext, id: ResourceId, form: Fields, error: Option<Error>) -> Result<Response> {
    let (status, error) = match error {
        None => (StatusCode::OK, None),
        Some(Error::Invalid(errors)) => {
            let messages: Vec<_> = errors.into_iter().map(|error| error.message).collect();
            (StatusCode::UNPROCESSABLE_ENTITY, Some(messages.join(" ")))
        }
        Some(error @ Error::Conflict(..)) => (StatusCode::CONFLICT, Some(Problem::from(error).detail)),
        Some(error) => return Err(error.into()),
    };
    let resource = ctx.resource(&ctx.actor, id).await?;
    let operations = ctx.operations(&ctx.actor, &resource).await?;
    if !operations.share {
        ctx.actor.must_request_in(&Placement::of(&resource))?;
    }
    let page = ManagePage {
        frame: ctx.frame(Section::Resources).await?,
        shares: ctx.shares(&ctx.actor, &resource).await?,
        members: ctx.known_members(&resource.team).await?.into_iter().map(|person| person.name).collect(),
        resource,
        operations,
        form,
        error,
    };
    respond(status, page)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn only_edited_labels_are_changed() {
        let changes =
            super::label_changes("kept=1\ngone=2\nedited=3\n", "kept = 1\r\n\r\nedited=a=b\r\nbare");
        assert_eq!(json!(changes), json!({"gone": null, "edited": "a=b", "bare": ""}));
    }
}
