use askama::Template;
use axum::{
    http::StatusCode,
    response::{IntoResponse, Response},
};

use super::{Frame, Section, Visit, requests::back_to, visit::respond};
use crate::{
    portal::{Ask, Error, Plan},
    store::{ResourceId, resources::Resource},
    web::{
        extract::{Fields, Id, idempotency_key},
        problem::Result,
    },
};

#[derive(Template)]
#[template(path = "delete.html")]
struct DeletePage {
    frame: Frame,
    resource: Resource,
    plan: Plan,
    form: Fields,
    once: uuid::Uuid,
    error: Option<String>,
}

pub async fn confirm(visit: Visit, Id(id): Id<ResourceId>) -> Result<Response> {
    show(&visit, id, Fields::default(), None).await
}

pub async fn submit(visit: Visit, Id(id): Id<ResourceId>, form: Fields) -> Result<Response> {
    let name = visit.resource(&visit.actor, id).await?.name;
    if form.get("confirm").trim() != name {
        return show(&visit, id, form, Some(format!("That is not its name. Type {name} to go on."))).await;
    }
    let ask = Ask::Delete {
        resource: id,
        orphan: !form.get("orphan").is_empty(),
        reason: Some(form.get("reason").into()),
    };
    let key = idempotency_key(format!("POST {}", visit.path()), form.get("once"), &format!("{:?}", form.0))?;
    match visit.submit(&visit.actor, &ask, Some(&key)).await {
        Err(error @ Error::Invalid(_)) => show(&visit, id, form, Some(error.to_string())).await,
        submitted => Ok(back_to(submitted?).into_response()),
    }
}

async fn show(visit: &Visit, id: ResourceId, form: Fields, error: Option<String>) -> Result<Response> {
    let plan = visit.plan(&visit.actor, &Ask::Delete { resource: id, orphan: false, reason: None }).await?;
    let status = if error.is_some() { StatusCode::UNPROCESSABLE_ENTITY } else { StatusCode::OK };
    let (frame, resource) = (visit.frame(Section::Resources).await?, visit.resource(&visit.actor, id).await?);
    respond(status, DeletePage { frame, resource, plan, form, once: uuid::Uuid::new_v4(), error })
}
