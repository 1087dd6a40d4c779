use askama::Template;
use axum::response::{Redirect, Response};

use super::{Frame, Section, Visit, filters};
use crate::{
    catalog::yaml,
    portal::Topic,
    store::{
        Page, RequestId,
        requests::{Effect, Filter, Operation, Request, State},
        resources::Resource,
    },
    web::{
        extract::{Fields, Id, Listed},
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
#[template(path = "request.html")]
struct RequestPage {
    frame: Frame,
    request: Request,
    resource: Resource,
}

pub async fn show(visit: Visit, Id(id): Id<RequestId>) -> Result<Response> {
    let topic = Topic::Resource(visit.request(&visit.actor, id).await?.resource_id);
    let render = move |visit: Visit| async move {
        let request = visit.request(&visit.actor, id).await?;
        let resource = visit.resource(&visit.actor, request.resource_id).await?;
        Ok(RequestPage { frame: visit.frame(Section::Requests).await?, request, resource }.render()?)
    };
    visit.live(topic, render).await
}

pub async fn cancel(visit: Visit, Id(id): Id<RequestId>, form: Fields) -> Result<Redirect> {
    Ok(back_to(visit.cancel(&visit.actor, id, Some(form.get("comment"))).await?))
}

pub async fn retry(visit: Visit, Id(id): Id<RequestId>, form: Fields) -> Result<Redirect> {
    Ok(back_to(visit.retry(&visit.actor, id, Some(form.get("comment"))).await?))
}

pub fn back_to(request: Request) -> Redirect {
    Redirect::to(&format!("/requests/{}", request.id))
}
