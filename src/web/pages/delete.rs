use askama::Template;
use axum::{
    http::StatusCode,
    response::{IntoResponse, Response},
};

use super::{Frame, Section, Visit, requests::back_to, script::Script, visit::respond};
use crate::{
    portal::{Error, Inspection, Intent, Plan, Product},
    store::{ResourceId, resources::Resource},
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
    /// Or why it stays.
    plan: std::result::Result<Plan, String>,
    /// `None` while the cluster is out of reach.
    around: Option<Inspection>,
    products: Vec<Product>,
    script: Option<Script>,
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
    let ask = Intent::Delete { orphan: !form.get("orphan").is_empty() }.on(id, Some(form.get("reason")));
    let key = visit.key_of(&form)?;
    match visit.submit(&visit.actor, &ask, Some(&key)).await {
        Err(error @ Error::Invalid(_)) => show(&visit, id, form, Some(error.to_string())).await,
        submitted => Ok(back_to(&visit, submitted?).into_response()),
    }
}

async fn show(visit: &Visit, id: ResourceId, form: Fields, error: Option<String>) -> Result<Response> {
    let ask = Intent::Delete { orphan: false }.on(id, None::<String>);
    let (status, plan) = match visit.plan(&visit.actor, &ask).await {
        Err(Error::Conflict(_, why)) => (StatusCode::CONFLICT, Err(why)),
        plan => (if error.is_some() { StatusCode::UNPROCESSABLE_ENTITY } else { StatusCode::OK }, Ok(plan?)),
    };
    let (frame, resource) = (visit.frame(Section::Resources).await?, visit.resource(&visit.actor, id).await?);
    let (around, products) = (visit.inspect(&resource).await.ok(), visit.products(&resource).await?);
    respond(
        status,
        DeletePage {
            frame,
            resource,
            script: plan.as_ref().ok().map(|plan| Script::of(&ask, plan, &visit.settings.address())),
            plan,
            around,
            products,
            form,
            once: uuid::Uuid::new_v4(),
            error,
        },
    )
}
