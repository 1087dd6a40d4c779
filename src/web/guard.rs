//! What every call passes through.

use axum::{
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use axum_extra::extract::CookieJar;

use super::{App, extract::Caller, pages, problem::Problem};
use crate::portal::{Credential, Error};

const CONTENT_SECURITY_POLICY: &str =
    "default-src 'self'; base-uri 'none'; object-src 'none'; frame-ancestors 'none'; form-action 'self'";

/// Finds out who is calling, and gives every error one of our two shapes.
pub async fn attend(State(app): State<App>, mut request: Request, next: Next) -> Response {
    let (method, uri) = (request.method().clone(), request.uri().clone());
    let (caller, response) = match identify(&app, request.headers()).await {
        Ok(caller) => {
            request.extensions_mut().insert(caller.clone());
            (caller, next.run(request).await)
        }
        Err(error) => (None, Problem::from(error).into_response()),
    };
    let is_page = response
        .headers()
        .get(header::CONTENT_TYPE)
        .is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"));
    if response.status().as_u16() < 400 || is_page {
        return response;
    }
    let problem = response
        .extensions()
        .get::<Problem>()
        .cloned()
        .unwrap_or_else(|| Problem::of_status(response.status()));
    if let Some(cause) = &problem.cause {
        tracing::error!("{method} {}: {cause}", uri.path());
    }
    let mut answer = if uri.path().starts_with("/api/") {
        problem.into_response()
    } else {
        pages::show_problem(&app, caller, &method, &uri, problem)
    };
    answer
        .headers_mut()
        .extend(response.headers().get(header::ALLOW).map(|methods| (header::ALLOW, methods.clone())));
    answer
}

async fn identify(app: &App, headers: &HeaderMap) -> Result<Option<Caller>, Error> {
    let authorization =
        headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.trim().split_once(' '));
    let credential = match authorization.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) {
        Some((_, token)) => Some(Credential::Token(token.trim().into())),
        None => CookieJar::from_headers(headers)
            .get(&app.cookie)
            .map(|cookie| Credential::Session(cookie.value().into())),
    };
    let Some(credential) = credential else { return Ok(None) };
    match app.portal.authenticate(&credential).await {
        Err(Error::SignedOut) => Ok(None),
        actor => Ok(Some(Caller { app: app.clone(), actor: actor?, credential })),
    }
}

/// Routes are closed unless they are listed as public, so a new one cannot forget this.
pub async fn require_sign_in(_: Caller, request: Request, next: Next) -> Response {
    next.run(request).await
}

pub async fn protective_headers(request: Request, next: Next) -> Response {
    let mut response = next.run(request).await;
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
