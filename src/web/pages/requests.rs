//! Pages for requests: the history, the approvals queue, and one request with its buttons.

use askama::Template;
use axum::response::{Redirect, Response};

use super::{Frame, PageContext, Section, filters};
use crate::{
    catalog::yaml,
    portal::Topic,
    store::{
        Page, RequestId, Time,
        requests::{Filter, Operation, Request, State},
        resources::Resource,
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

pub async fn list(
    ctx: PageContext,
    ListQuery(filter, window): ListQuery<Filter, RequestId>,
) -> Result<Response> {
    let topic = ctx.list_topic();
    let render = move |ctx: PageContext| {
        let filter = filter.clone();
        async move {
            let page = ctx.requests(&ctx.actor, &filter, window).await?;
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
    /// The reason why the viewer may not approve or reject the request. `None` if they may.
    cannot_decide_reason: Option<String>,
    may_cancel: bool,
    lapses_at: Time,
    frame: Frame,
    request: Request,
    resource: Resource,
}

pub async fn show(ctx: PageContext, Id(id): Id<RequestId>) -> Result<Response> {
    let topic = Topic::Resource(ctx.request(&ctx.actor, id).await?.resource_id);
    let render = move |ctx: PageContext| async move {
        let request = ctx.request(&ctx.actor, id).await?;
        let resource = ctx.resource(&ctx.actor, request.resource_id).await?;
        let page = RequestPage {
            frame: ctx.frame(Section::Requests).await?,
            cannot_decide_reason: ctx.actor.standing_on(&request).err().map(|reason| reason.to_string()),
            may_cancel: ctx.actor.can_cancel_now(&request),
            lapses_at: ctx.lapses_at(&request),
            request,
            resource,
        };
        Ok(page.render()?)
    };
    ctx.serve_live(topic, render).await
}

pub async fn approve(ctx: PageContext, Id(id): Id<RequestId>, form: Fields) -> Result<Redirect> {
    Ok(redirect_to_request(&ctx, ctx.decide(&ctx.actor, id, true, Some(form.get("comment"))).await?))
}

pub async fn reject(ctx: PageContext, Id(id): Id<RequestId>, form: Fields) -> Result<Redirect> {
    Ok(redirect_to_request(&ctx, ctx.decide(&ctx.actor, id, false, Some(form.get("comment"))).await?))
}

pub async fn cancel(ctx: PageContext, Id(id): Id<RequestId>, form: Fields) -> Result<Redirect> {
    Ok(redirect_to_request(&ctx, ctx.cancel(&ctx.actor, id, Some(form.get("comment"))).await?))
}

pub async fn retry(ctx: PageContext, Id(id): Id<RequestId>, form: Fields) -> Result<Redirect> {
    Ok(redirect_to_request(&ctx, ctx.retry(&ctx.actor, id, Some(form.get("comment"))).await?))
}

pub fn redirect_to_request(ctx: &PageContext, request: Request) -> Redirect {
    ctx.urls().request(&request.id).redirect()
}
