use askama::Template;
use axum::response::{Redirect, Response};

use super::{Frame, Section, Visit, filters};
use crate::{
    catalog::yaml,
    portal::Topic,
    store::{
        Page, RequestId, Time,
        requests::{Filter, Operation, Request, State},
        resources::Resource,
    },
    web::{
        extract::{Fields, Id, Listed, NoFilter},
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

pub async fn list(visit: Visit, Listed(filter, window): Listed<Filter, RequestId>) -> Result<Response> {
    let topic = visit.list_topic();
    let render = move |visit: Visit| {
        let filter = filter.clone();
        async move {
            let page = visit.requests(&visit.actor, &filter, window).await?;
            Ok(HistoryPage {
                frame: visit.frame(Section::Requests).await?,
                page,
                offerings: visit.offering_choices(),
            }
            .render()?)
        }
    };
    visit.live(topic, render).await
}

#[derive(Template)]
#[template(path = "inbox.html")]
struct InboxPage {
    frame: Frame,
    page: Page<Request>,
}

pub async fn inbox(
    visit: Visit,
    Listed(NoFilter {}, window): Listed<NoFilter, RequestId>,
) -> Result<Response> {
    let topic = visit.list_topic();
    let render = move |visit: Visit| async move {
        Ok(InboxPage {
            page: visit.inbox(&visit.actor, window).await?,
            frame: visit.frame(Section::Approvals).await?,
        }
        .render()?)
    };
    visit.live(topic, render).await
}

#[derive(Template)]
#[template(path = "request.html")]
struct RequestPage {
    /// Why the viewer cannot decide on it, if they cannot.
    barred: Option<String>,
    may_cancel: bool,
    lapses_at: Time,
    frame: Frame,
    request: Request,
    resource: Resource,
}

pub async fn show(visit: Visit, Id(id): Id<RequestId>) -> Result<Response> {
    let topic = Topic::Resource(visit.request(&visit.actor, id).await?.resource_id);
    let render = move |visit: Visit| async move {
        let request = visit.request(&visit.actor, id).await?;
        let resource = visit.resource(&visit.actor, request.resource_id).await?;
        let page = RequestPage {
            frame: visit.frame(Section::Requests).await?,
            barred: visit.actor.standing_on(&request).err().map(|why| why.to_string()),
            may_cancel: visit.actor.can_cancel_now(&request),
            lapses_at: visit.lapses_at(&request),
            request,
            resource,
        };
        Ok(page.render()?)
    };
    visit.live(topic, render).await
}

pub async fn approve(visit: Visit, Id(id): Id<RequestId>, form: Fields) -> Result<Redirect> {
    Ok(back_to(&visit, visit.decide(&visit.actor, id, true, Some(form.get("comment"))).await?))
}

pub async fn reject(visit: Visit, Id(id): Id<RequestId>, form: Fields) -> Result<Redirect> {
    Ok(back_to(&visit, visit.decide(&visit.actor, id, false, Some(form.get("comment"))).await?))
}

pub async fn cancel(visit: Visit, Id(id): Id<RequestId>, form: Fields) -> Result<Redirect> {
    Ok(back_to(&visit, visit.cancel(&visit.actor, id, Some(form.get("comment"))).await?))
}

pub async fn retry(visit: Visit, Id(id): Id<RequestId>, form: Fields) -> Result<Redirect> {
    Ok(back_to(&visit, visit.retry(&visit.actor, id, Some(form.get("comment"))).await?))
}

pub fn back_to(visit: &Visit, request: Request) -> Redirect {
    visit.urls().request(&request.id).redirect()
}
