//! The page on which a person confirms the code of `automat login`.

use askama::Template;
use axum::{http::StatusCode, response::Response};

use super::{
    Frame, PageContext, Section,
    context::{respond, respond_with_result},
    filters,
    tokens::LIFETIMES,
};
use crate::{
    model::Error,
    store::logins::Login,
    web::{extract::Fields, problem::Result},
};

#[derive(Template)]
#[template(path = "cli_login.html")]
struct CliLoginPage {
    frame: Frame,
    step: Step,
    typed: String,
    error: Option<String>,
}

enum Step {
    EnterCode,
    Decide(Login),
    Confirmed,
    Denied,
}

pub async fn show(ctx: PageContext, query: Fields) -> Result<Response> {
    let step = match query.get("code").trim() {
        "" => Ok(Step::EnterCode),
        code => ctx.waiting_login(&ctx.actor, code).await.map(Step::Decide),
    };
    render(&ctx, &query, step).await
}

pub async fn decide(ctx: PageContext, form: Fields) -> Result<Response> {
    let lifetime = (form.get("do") == "confirm").then(|| form.get("lifetime"));
    let decided = ctx.decide_login(&ctx.actor, form.get("code"), lifetime).await;
    render(&ctx, &form, decided.map(|()| if lifetime.is_some() { Step::Confirmed } else { Step::Denied }))
        .await
}

async fn render(ctx: &PageContext, fields: &Fields, step: crate::model::Result<Step>) -> Result<Response> {
    let (status, step, error) = match step {
        Err(Error::Invalid(errors)) => (
            StatusCode::UNPROCESSABLE_ENTITY,
            Step::EnterCode,
            errors.into_iter().next().map(|error| error.message),
        ),
        step => (StatusCode::OK, step?, None),
    };
    let has_decided = matches!(step, Step::Confirmed | Step::Denied);
    let page = CliLoginPage {
        frame: ctx.frame(Section::Tokens).await?,
        step,
        typed: fields.get("code").into(),
        error,
    };
    if has_decided { respond_with_result(page) } else { respond(status, page) }
}
