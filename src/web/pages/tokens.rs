//! The page that lists, creates and revokes API tokens.

use askama::Template;
use axum::{
    http::StatusCode,
    response::{Redirect, Response},
};
use secrecy::ExposeSecret;

use super::{Frame, PageContext, Section, context::respond, filters};
use crate::{
    model::{Error, Scope, TokenId},
    portal::IssuedToken,
    store::{
        Page, Window,
        tokens::{State, Token},
    },
    web::{
        extract::{Fields, Id, ListQuery, NoFilter},
        problem::Result,
    },
};

#[derive(Template)]
#[template(path = "tokens.html")]
struct TokensPage {
    frame: Frame,
    page: Page<Token>,
    form: Fields,
    issued: Option<IssuedToken>,
    error: Option<String>,
}

async fn load_page(ctx: &PageContext, window: Window<TokenId>) -> Result<TokensPage> {
    let frame = ctx.frame(Section::Tokens).await?;
    let page = ctx.tokens(&ctx.actor, window).await?;
    Ok(TokensPage { frame, page, form: Fields::default(), issued: None, error: None })
}

pub async fn list(
    ctx: PageContext,
    ListQuery(NoFilter {}, window): ListQuery<NoFilter, TokenId>,
) -> Result<Response> {
    respond(StatusCode::OK, load_page(&ctx, window).await?)
}

pub async fn create(ctx: PageContext, form: Fields) -> Result<Response> {
    let outcome = ctx.create_token(&ctx.actor, &form.deserialize()?).await;
    let page = load_page(&ctx, Window::first(50)).await?;
    match outcome {
        Err(Error::Invalid(errors)) => respond(
            StatusCode::UNPROCESSABLE_ENTITY,
            TokensPage { error: errors.into_iter().next().map(|error| error.message), form, ..page },
        ),
        issued => respond(StatusCode::OK, TokensPage { issued: Some(issued?), ..page }),
    }
}

pub async fn revoke(ctx: PageContext, Id(id): Id<TokenId>) -> Result<Redirect> {
    ctx.revoke_token(&ctx.actor, id).await?;
    Ok(ctx.urls().tokens().redirect())
}
