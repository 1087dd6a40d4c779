use askama::Template;
use axum::{
    http::StatusCode,
    response::{Redirect, Response},
};
use secrecy::ExposeSecret;

use super::{Frame, Section, Visit, filters, visit::respond};
use crate::{
    portal::{Error, Issued},
    store::{
        Page, TokenId, Window,
        tokens::{State, Token},
    },
    web::{
        extract::{Fields, Id, Listed, NoFilter},
        problem::Result,
    },
};

#[derive(Template)]
#[template(path = "tokens.html")]
struct TokensPage {
    frame: Frame,
    page: Page<Token>,
    form: Fields,
    issued: Option<Issued>,
    error: Option<String>,
}

async fn page(visit: &Visit, window: Window<TokenId>) -> Result<TokensPage> {
    let (frame, page) = (visit.frame(Section::Tokens).await?, visit.tokens(&visit.actor, window).await?);
    Ok(TokensPage { frame, page, form: Fields::default(), issued: None, error: None })
}

pub async fn list(visit: Visit, Listed(NoFilter {}, window): Listed<NoFilter, TokenId>) -> Result<Response> {
    respond(StatusCode::OK, page(&visit, window).await?)
}

pub async fn create(visit: Visit, form: Fields) -> Result<Response> {
    let outcome = visit.create_token(&visit.actor, &form.read()?).await;
    let page = page(&visit, Window::first(50)).await?;
    match outcome {
        Err(Error::Invalid(errors)) => respond(
            StatusCode::UNPROCESSABLE_ENTITY,
            TokensPage { error: errors.into_iter().next().map(|error| error.message), form, ..page },
        ),
        issued => respond(StatusCode::OK, TokensPage { issued: Some(issued?), ..page }),
    }
}

pub async fn revoke(visit: Visit, Id(id): Id<TokenId>) -> Result<Redirect> {
    visit.revoke_token(&visit.actor, id).await?;
    Ok(visit.urls().tokens().redirect())
}
