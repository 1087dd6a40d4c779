//! The page that lists, creates and revokes API tokens.

use askama::Template;
use axum::{
    http::StatusCode,
    response::{Redirect, Response},
};
use secrecy::ExposeSecret;

use super::{
    Frame, PageContext, Section,
    context::{never_stored, resolve_team_title, respond, respond_with_result},
    filters,
};
use crate::{
    model::{Error, Scope, TokenId, TokenLimits},
    portal::{CreateToken, IssuedToken},
    store::{
        Page, Window,
        tokens::{State, Token},
    },
    web::{
        extract::{Fields, Id, ListQuery, NoFilter},
        problem::Result,
    },
};

/// The lifetimes to choose from, as (value, label).
pub(super) const LIFETIMES: [(&str, &str); 7] = [
    ("1h", "1 hour"),
    ("8h", "8 hours"),
    ("1d", "1 day"),
    ("7d", "7 days"),
    ("30d", "30 days"),
    ("90d", "90 days"),
    ("365d", "365 days"),
];
const LIMIT_FIELDS: [&str; 4] = ["offering", "stage", "no_credentials", "own_only"];

#[derive(Template)]
#[template(path = "tokens.html")]
struct TokensPage {
    frame: Frame,
    page: Page<Token>,
    form: Fields,
    issued: Option<IssuedToken>,
    error: Option<String>,
    offerings: Vec<String>,
    stages: Vec<String>,
}

impl TokensPage {
    fn is_chosen(&self, field: &str, value: &str) -> bool {
        self.form.iter().any(|pair| pair == (field, value))
    }

    /// The teams that the person can create a token for, as (name, title).
    fn teams(&self) -> Vec<(String, String)> {
        self.frame.teams().into_iter().filter(|(name, _)| self.frame.acts_for(name)).collect()
    }

    fn is_lifetime(&self, value: &str) -> bool {
        value == Some(self.form.get("lifetime")).filter(|chosen| !chosen.is_empty()).unwrap_or("30d")
    }

    fn has_limits(&self) -> bool {
        self.form.iter().any(|(field, _)| LIMIT_FIELDS.contains(&field))
    }
}

fn parse_form(form: &Fields) -> Result<CreateToken> {
    let chosen = |field: &str| {
        let values: Vec<String> = form.all(field).map(Into::into).collect();
        (!values.is_empty()).then_some(values)
    };
    let [offerings, stages, no_credentials, own_only] = LIMIT_FIELDS.map(chosen);
    let limits = TokenLimits {
        offerings,
        stages,
        credentials: no_credentials.is_none(),
        own_only: own_only.is_some(),
    };
    let mut rest = form.clone();
    rest.0.retain(|(field, _)| !LIMIT_FIELDS.contains(&field.as_str()));
    Ok(CreateToken { limits, ..rest.deserialize()? })
}

async fn load_page(ctx: &PageContext, window: Window<TokenId>) -> Result<TokensPage> {
    let frame = ctx.frame(Section::Tokens).await?;
    let page = ctx.tokens(&ctx.actor, window).await?;
    let (offerings, stages) = ctx.limit_choices(&ctx.actor);
    Ok(TokensPage { frame, page, form: Fields::default(), issued: None, error: None, offerings, stages })
}

pub async fn list(
    ctx: PageContext,
    ListQuery(NoFilter {}, window): ListQuery<NoFilter, TokenId>,
) -> Result<Response> {
    respond(StatusCode::OK, load_page(&ctx, window).await?)
}

pub async fn create(ctx: PageContext, mut form: Fields) -> Result<Response> {
    resolve_team_title(&ctx, &mut form);
    let outcome = ctx.create_token(&ctx.actor, &parse_form(&form)?).await;
    let page = load_page(&ctx, Window::first(50)).await?;
    match outcome {
        Err(Error::Invalid(errors)) => respond(
            StatusCode::UNPROCESSABLE_ENTITY,
            TokensPage { error: errors.into_iter().next().map(|error| error.message), form, ..page },
        ),
        issued => respond_with_result(TokensPage { issued: Some(issued?), ..page }).map(never_stored),
    }
}

pub async fn revoke(ctx: PageContext, Id(id): Id<TokenId>) -> Result<Redirect> {
    ctx.revoke_token(&ctx.actor, id).await?;
    Ok(ctx.urls().tokens().redirect())
}
