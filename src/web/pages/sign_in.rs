//! Signing in and out: through the OpenID Connect provider, or as a sample role under `automat dev`.

use std::{net::SocketAddr, time::Duration};

use askama::Template;
use axum::{
    Extension,
    extract::{ConnectInfo, State},
    http::{HeaderMap, StatusCode, header, uri::Authority},
    response::{IntoResponse, Redirect, Response},
};
use axum_extra::extract::{
    CookieJar,
    cookie::{Cookie, SameSite},
};
use secrecy::{ExposeSecret, SecretString};

use super::{Frame, context::respond};
use crate::{
    model::{Error, Origin},
    portal::{DEV_ROLES, DevRole},
    values::is_loopback_host,
    web::{
        App,
        extract::{Caller, Fields},
        oidc,
        problem::Result,
        urls::pattern,
    },
};

/// How long a person has to finish signing in at the provider.
const SIGN_IN_TIMEOUT: Duration = Duration::from_secs(900);
/// Anyone can start a sign-in, which stores the path to return to.
const MAX_NEXT_LENGTH: usize = 4096;

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignInPage<'a> {
    frame: Frame,
    roles: &'a [DevRole],
    next: &'a str,
    has_provider: bool,
    /// Set after a sign-out: the URL that also ends the session at the provider.
    provider_sign_out: Option<String>,
    error: Option<String>,
    /// Whether a form was sent after its session had ended.
    is_unsent: bool,
}

impl<'a> SignInPage<'a> {
    fn new(app: &App, next: &'a str) -> Self {
        Self {
            frame: Frame::new(app, None),
            roles: &[],
            next: safe_next_path(next),
            has_provider: app.provider.is_some(),
            provider_sign_out: None,
            error: None,
            is_unsent: false,
        }
    }
}

pub async fn show(
    State(app): State<App>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    headers: HeaderMap,
    query: Fields,
) -> Result<Response> {
    let roles = if allows_dev_sign_in(&app, peer, &headers) { DEV_ROLES } else { &[] };
    let provider_sign_out = match (&app.provider, query.get("left")) {
        (None, _) | (_, "") => None,
        (Some(provider), receipt) => {
            provider.sign_out_url(app.portal.id_token_after_sign_out(&receipt.into()).await?.as_ref()).await
        }
    };
    respond(
        StatusCode::OK,
        SignInPage {
            roles,
            provider_sign_out,
            is_unsent: !query.get("unsent").is_empty(),
            ..SignInPage::new(&app, query.get("next"))
        },
    )
}

/// Sends the browser to the identity provider.
pub async fn start(State(app): State<App>, query: Fields) -> Result<Response> {
    let provider = app.provider.as_ref().ok_or(Error::NotFound("identity provider"))?;
    let secret = app.portal.begin_sign_in(safe_next_path(query.get("next"))).await?;
    match provider.authorization_url(&secret).await {
        Ok(url) => {
            let mut attempt =
                cookie(&app, &attempt_cookie_name(&app, &oidc::state(&secret)), secret.expose_secret());
            attempt.set_max_age(SIGN_IN_TIMEOUT.try_into().ok());
            Ok((CookieJar::new().add(attempt), Redirect::to(url.as_str())).into_response())
        }
        Err(error) => {
            tracing::warn!("{error:#}");
            respond(
                StatusCode::BAD_GATEWAY,
                SignInPage { error: Some(format!("{error}.")), ..SignInPage::new(&app, query.get("next")) },
            )
        }
    }
}

/// Handles the identity provider's callback.
pub async fn finish(
    State(app): State<App>,
    Extension(origin): Extension<Origin>,
    jar: CookieJar,
    query: Fields,
) -> Result<Response> {
    let provider = app.provider.as_ref().ok_or(Error::NotFound("identity provider"))?;
    let refuse = |message: String, next| {
        respond(StatusCode::FORBIDDEN, SignInPage { error: Some(message), ..SignInPage::new(&app, next) })
    };
    let name = attempt_cookie_name(&app, query.get("state"));
    let secret = jar
        .get(&name)
        .map(|cookie| SecretString::from(cookie.value()))
        .filter(|secret| oidc::state(secret) == query.get("state"));
    let next = match &secret {
        Some(secret) => app.portal.resume_sign_in(secret).await?,
        None => None,
    };
    let (Some(secret), Some(next)) = (secret, next) else {
        return refuse(
            "This sign-in was not started in this browser, was used already, or took too long.".into(),
            pattern::HOME,
        );
    };
    let identity = match query.get("error") {
        "" => provider.identify(&secret, query.get("code")).await,
        error => Err(anyhow::anyhow!(
            "The provider responded with \"{}\"",
            error.chars().take(60).collect::<String>()
        )),
    };
    match identity {
        Ok(identity) => {
            let session = app.portal.sign_in(&identity, origin).await?;
            Ok((jar.remove(cookie(&app, &name, "")), set_session_and_redirect(&app, &session, &next))
                .into_response())
        }
        Err(error) => {
            app.portal.refuse_sign_in(origin, &error.to_string()).await?;
            refuse(format!("{error}."), &next)
        }
    }
}

/// Each sign-in attempt has its own cookie, so that two tabs can sign in at the same time.
fn attempt_cookie_name(app: &App, state: &str) -> String {
    format!("{}_{}", app.session_cookie_name, state.chars().take(8).collect::<String>())
}

pub async fn dev_sign_in(
    State(app): State<App>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    Extension(origin): Extension<Origin>,
    headers: HeaderMap,
    form: Fields,
) -> Result<Response> {
    if !allows_dev_sign_in(&app, peer, &headers) {
        return Err(Error::Forbidden(
            "Dev sign-in works only under automat dev, at localhost or 127.0.0.1.".into(),
        )
        .into());
    }
    let session = app.portal.sign_in_as_sample(form.get("role"), origin).await?;
    Ok(set_session_and_redirect(&app, &session, form.get("next")))
}

fn set_session_and_redirect(app: &App, session: &SecretString, next: &str) -> Response {
    (
        CookieJar::new().add(cookie(app, &app.session_cookie_name, session.expose_secret())),
        app.urls.received(safe_next_path(next)).redirect(),
    )
        .into_response()
}

pub async fn sign_out(caller: Caller, jar: CookieJar) -> Result<Response> {
    let receipt = caller.sign_out(&caller.actor, &caller.credential).await?;
    Ok((
        jar.remove(cookie(&caller.app, &caller.app.session_cookie_name, "")),
        // The browser keeps forms for its Back button, and the next person at this computer must not see them.
        [("clear-site-data", r#""cache""#)],
        caller.urls().sign_in().query("left", receipt.expose_secret()).redirect(),
    )
        .into_response())
}

fn cookie(app: &App, name: &str, value: &str) -> Cookie<'static> {
    Cookie::build((name.to_owned(), value.to_owned()))
        .path("/")
        .http_only(true)
        .same_site(SameSite::Lax)
        .secure(app.portal.settings.is_https())
        .build()
}

/// Dev sign-in is only for direct connections from this machine. The `Host` header must name loopback too,
/// to prevent DNS rebinding. A forwarding header means that a proxy relays someone from elsewhere.
fn allows_dev_sign_in(app: &App, peer: SocketAddr, headers: &HeaderMap) -> bool {
    let host = headers.get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let is_proxied = headers.contains_key("x-forwarded-for") || headers.contains_key(header::FORWARDED);
    app.portal.settings.dev_sign_in
        && peer.ip().is_loopback()
        && !is_proxied
        && host.is_some_and(|host| is_loopback_host(host.host()))
}

/// Returns `next` if it is a path on this site, and the home page's path otherwise. This prevents an open
/// redirect: browsers treat `//host` and `/\host` as another site.
pub(super) fn safe_next_path(next: &str) -> &str {
    let is_path = next.starts_with('/')
        && next.len() <= MAX_NEXT_LENGTH
        && !next.starts_with("//")
        && next.chars().all(|c| c.is_ascii_graphic() && c != '\\');
    if is_path { next } else { pattern::HOME }
}
