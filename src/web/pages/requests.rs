//! Pages for requests: the history, the approvals queue, and one request with its buttons.

use askama::Template;
use axum::response::{IntoResponse, Redirect, Response};

use super::{
    Frame, PageContext, Section, filters, notice::WayForward, secret_fields::SecretFields,
    sign_in::safe_next_path,
};
use crate::{
    catalog::yaml,
    model::{ActionOutcome, Error, Operation, Request, RequestId, RequestOperations, Resource, State, Time},
    portal::Topic,
    store::{
        Page,
        requests::{Attention, Filter},
    },
    web::{
        extract::{Fields, Id, ListQuery, NoFilter},
        problem::Result,
    },
};

#[derive(Template)]
#[template(path = "requests.html")]
struct HistoryPage {
    frame: Frame,
    page: Page<Request>,
    offerings: Vec<(String, String)>,
}

pub async fn list(ctx: PageContext) -> Result<Response> {
    let ListQuery::<Filter, RequestId>(filter, window) = ctx.list_query()?;
    let topic = ctx.list_topic();
    let render = move |ctx: PageContext| {
        let filter = filter.clone();
        async move {
            let page = ctx.requests(&ctx.list_viewer(), &filter, window).await?;
            Ok(HistoryPage {
                frame: ctx.frame(Section::Requests).await?,
                page,
                offerings: ctx.offering_choices(),
            }
            .render()?)
        }
    };
    ctx.serve_live(topic, render).await
}

#[derive(Template)]
#[template(path = "approvals.html")]
struct ApprovalsPage {
    frame: Frame,
    page: Page<Request>,
}

pub async fn approvals(
    ctx: PageContext,
    ListQuery(NoFilter {}, window): ListQuery<NoFilter, RequestId>,
) -> Result<Response> {
    let topic = ctx.list_topic();
    let render = move |ctx: PageContext| async move {
        Ok(ApprovalsPage {
            page: ctx.inbox(&ctx.actor, window).await?,
            frame: ctx.frame(Section::Approvals).await?,
        }
        .render()?)
    };
    ctx.serve_live(topic, render).await
}

#[derive(Template)]
#[template(path = "request.html")]
struct RequestPage {
    operations: RequestOperations,
    lapses_at: Time,
    request_again: Option<WayForward>,
    frame: Frame,
    request: Request,
    /// `None` for an approver from outside the team, who sees only the request.
    resource: Option<Resource>,
    outcome: Option<ActionOutcome>,
    /// Whether the live changes are those of the time of the request, because the cluster cannot be read.
    is_live_unread: bool,
    /// What a retry must give again.
    secrets: SecretFields,
}

impl RequestPage {
    fn live_changes_title(&self) -> &'static str {
        match self.request.state {
            _ if self.request.terms.components.is_some() => "Live values to change, as of the review",
            State::Delivered => "Live values that it changed",
            _ if self.request.is_final => "Live values that it was to change",
            _ => "Live values that will change",
        }
    }

    /// A retried request may have delivered some steps before it failed.
    fn what_was_changed(&self) -> &'static str {
        if self.request.steps_done == 0 {
            "nothing was changed"
        } else {
            "the steps that were delivered before stay"
        }
    }
}

pub async fn show(ctx: PageContext, Id(id): Id<RequestId>) -> Result<Response> {
    let resource = ctx.request(&ctx.actor, id).await?.resource_id;
    ctx.mark_as_opened(resource, Some(id)).await?;
    let topic = Topic::Resource(resource);
    let render = move |ctx: PageContext| async move {
        let mut request = ctx.request(&ctx.actor, id).await?;
        let is_live_unread = ctx.update_for_approval(&mut request).await.is_err();
        let resource = if ctx.actor.sees(&request.team) {
            Some(ctx.resource(&ctx.actor, request.resource_id).await?)
        } else {
            None
        };
        let page = RequestPage {
            frame: ctx.frame(Section::Requests).await?,
            operations: RequestOperations::of(&ctx.actor, &request),
            request_again: way_to_request_again(&ctx, &request),
            lapses_at: ctx.lapses_at(&request),
            outcome: request.action_outcome(),
            is_live_unread,
            secrets: secrets_for_retry(&ctx, &request, &mut Fields::default()),
            request,
            resource,
        };
        Ok(page.render()?)
    };
    ctx.serve_live(topic, render).await
}

pub async fn approve(ctx: PageContext, Id(id): Id<RequestId>, form: Fields) -> Result<Redirect> {
    Ok(redirect_to_request(&ctx, ctx.approve(&ctx.actor, id, Some(form.get("comment"))).await?))
}

pub async fn break_glass(ctx: PageContext, Id(id): Id<RequestId>, form: Fields) -> Result<Redirect> {
    Ok(redirect_to_request(&ctx, ctx.break_glass(&ctx.actor, id, Some(form.get("comment"))).await?))
}

pub async fn reject(ctx: PageContext, Id(id): Id<RequestId>, form: Fields) -> Result<Redirect> {
    Ok(redirect_to_request(&ctx, ctx.reject(&ctx.actor, id, Some(form.get("comment"))).await?))
}

/// With `next`, the request was in the way of that page, and the person goes back there.
pub async fn cancel(ctx: PageContext, Id(id): Id<RequestId>, form: Fields) -> Result<Redirect> {
    if !form.get("next").is_empty() {
        ctx.cancel_to_go_on(id).await?;
        return Ok(ctx.urls().received(safe_next_path(form.get("next"))).redirect());
    }
    Ok(redirect_to_request(&ctx, ctx.cancel(&ctx.actor, id, Some(form.get("comment"))).await?))
}

fn secrets_for_retry(ctx: &PageContext, request: &Request, form: &mut Fields) -> SecretFields {
    let names: Vec<_> = request.undelivered_secrets().iter().map(String::as_str).collect();
    SecretFields::asked_again(ctx, &request.offering, &names, form)
}

pub async fn retry(ctx: PageContext, Id(id): Id<RequestId>, mut form: Fields) -> Result<Response> {
    let failed = ctx.request(&ctx.actor, id).await?;
    let secrets = secrets_for_retry(&ctx, &failed, &mut form);
    let request = match ctx.retry(&ctx.actor, id, Some(form.get("comment")), &secrets.values()).await {
        Err(error @ (Error::Invalid(_) | Error::Conflict(..))) => {
            let resource =
                WayForward { title: "Open the resource", url: ctx.urls().resource(&failed.resource_id) };
            return Ok(way_to_request_again(&ctx, &failed).unwrap_or(resource).after(error));
        }
        retried => retried?,
    };
    // A stack's request stays delivered, and the stack's own page shows what the retry does.
    if request.terms.components.is_some() && request.state == State::Delivered {
        return Ok(ctx.urls().resource(&request.resource_id).redirect().into_response());
    }
    Ok(redirect_to_request(&ctx, request).into_response())
}

/// The link to the form that a request which has ended came from, filled in as it was.
fn way_to_request_again(ctx: &PageContext, request: &Request) -> Option<WayForward> {
    if !RequestOperations::of(&ctx.actor, request).edit_again {
        return None;
    }
    if let Some(from) = &request.terms.promotion {
        let url = ctx
            .urls()
            .promote(&from.resource_id)
            .query("stage", request.stage.as_deref().unwrap_or_default());
        return Some(WayForward { title: "Promote again", url });
    }
    let form = match request.operation {
        Operation::Create => ctx.urls().offering(&request.offering),
        _ => ctx.urls().edit(&request.resource_id),
    };
    Some(WayForward { title: "Edit and request again", url: form.query("from", request.id) })
}

pub fn redirect_to_request(ctx: &PageContext, request: Request) -> Redirect {
    ctx.urls().request(&request.id).redirect()
}
