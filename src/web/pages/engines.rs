//! The "Which engine?" questionnaire, and previews of the offerings that ship with Automat.

use askama::Template;
use axum::{http::StatusCode, response::Response};

use super::{Frame, PageContext, Section, context::respond, filters, request_form::Controls};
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

pub async fn guide(ctx: PageContext) -> Result<Response> {
    let shipped = ctx.shipped_offerings(&ctx.actor)?;
    let frame = ctx.frame(Section::Admin).await?;
    let advice = GUIDE.recommend(|question| frame.query.get(question).parse().ok());
    respond(StatusCode::OK, GuidePage { frame, questions: &GUIDE.questions, advice, shipped })
}

#[derive(Template)]
#[template(path = "admin/shipped.html")]
struct ShippedPage {
    frame: Frame,
    shipped: ShippedOffering,
    controls: Controls,
}

pub async fn shipped(ctx: PageContext, Id(name): Id<String>) -> Result<Response> {
    let (shipped, blueprint) = ctx.shipped_offering(&ctx.actor, &name)?;
    respond(
        StatusCode::OK,
        ShippedPage {
            frame: ctx.frame(Section::Admin).await?,
            controls: Controls::blank(&blueprint.inputs),
            shipped,
        },
    )
}
