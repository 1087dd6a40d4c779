//! "Which engine?", and the shipped offerings that it leads to.

use askama::Template;
use axum::{http::StatusCode, response::Response};

use super::{Frame, Section, Visit, filters, order::Controls, visit::respond};
use crate::{
    catalog::guide::{Engine, GUIDE, Question},
    portal::ShippedOffering,
    web::{extract::Id, problem::Result},
};

#[derive(Template)]
#[template(path = "admin/engines.html")]
struct GuidePage {
    frame: Frame,
    questions: &'static [Question],
    advice: Vec<&'static Engine>,
    shipped: Vec<ShippedOffering>,
}

pub async fn guide(visit: Visit) -> Result<Response> {
    let (shipped, frame) = (visit.shipped_offerings(&visit.actor)?, visit.frame(Section::Admin).await?);
    let advice = GUIDE.advise(|question| frame.query.get(question).parse().ok());
    respond(StatusCode::OK, GuidePage { frame, questions: &GUIDE.questions, advice, shipped })
}

#[derive(Template)]
#[template(path = "admin/shipped.html")]
struct ShippedPage {
    frame: Frame,
    shipped: ShippedOffering,
    controls: Controls,
}

pub async fn shipped(visit: Visit, Id(name): Id<String>) -> Result<Response> {
    let (shipped, blueprint) = visit.shipped_offering(&visit.actor, &name)?;
    respond(
        StatusCode::OK,
        ShippedPage {
            frame: visit.frame(Section::Admin).await?,
            controls: Controls::blank(&blueprint.inputs),
            shipped,
        },
    )
}
