use std::net::{IpAddr, SocketAddr};

use askama::Template;
use axum::{
    extract::{ConnectInfo, State},
    http::{HeaderMap, StatusCode, header, uri::Authority},
    response::{IntoResponse, Redirect, Response},
};
use axum_extra::extract::{
    CookieJar,
    cookie::{Cookie, SameSite},
};
use secrecy::{ExposeSecret, SecretString};

use super::{Frame, visit::respond};
use crate::{
    portal::{DEV_ROLES, DevRole, Error},
    web::{
        App,
        extract::{Caller, Fields},
        problem::Result,
    },
};

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignInPage<'a> {
    frame: Frame,
    roles: &'a [DevRole],
    next: &'a str,
}

pub async fn show(
    State(app): State<App>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    headers: HeaderMap,
    query: Fields,
) -> Result<Response> {
    let roles = if offers_samples(&app, peer, &headers) { DEV_ROLES } else { &[] };
    respond(
        StatusCode::OK,
        SignInPage { frame: Frame::plain(&app, None), roles, next: on_this_site(query.get("next")) },
    )
}

pub async fn as_sample(
    State(app): State<App>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    headers: HeaderMap,
    form: Fields,
) -> Result<Response> {
    if !offers_samples(&app, peer, &headers) {
        return Err(Error::Forbidden(
            "Dev sign-in works only under automat dev, at localhost or 127.0.0.1.".into(),
        )
        .into());
    }
    let session = app.portal.sign_in_as_sample(form.get("role")).await?;
    Ok(enter(&app, &session, form.get("next")))
}

fn enter(app: &App, session: &SecretString, next: &str) -> Response {
    (
        CookieJar::new().add(cookie(app, &app.cookie, session.expose_secret())),
        Redirect::to(on_this_site(next)),
    )
        .into_response()
}

pub async fn sign_out(caller: Caller, jar: CookieJar) -> Result<Response> {
    caller.sign_out(&caller.actor, &caller.credential).await?;
    Ok((jar.remove(cookie(&caller.app, &caller.app.cookie, "")), Redirect::to("/sign-in")).into_response())
}

fn cookie(_: &App, name: &str, value: &str) -> Cookie<'static> {
    Cookie::build((name.to_owned(), value.to_owned()))
        .path("/")
        .http_only(true)
        .same_site(SameSite::Lax)
        .build()
}

/// The host name counts too, or a page elsewhere could point its own name at 127.0.0.1. So does a proxy's mark.
fn offers_samples(app: &App, peer: SocketAddr, headers: &HeaderMap) -> bool {
    let host = headers.get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let is_loopback = |host: &str| {
        host.eq_ignore_ascii_case("localhost")
            || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
    };
    let is_proxied = headers.contains_key("x-forwarded-for") || headers.contains_key(header::FORWARDED);
    app.portal.settings.dev_sign_in
        && peer.ip().is_loopback()
        && !is_proxied
        && host.is_some_and(|host| is_loopback(host.host()))
}

/// Where to go after signing in. Browsers read `//host` and `/\host` as another site.
fn on_this_site(next: &str) -> &str {
    let is_path = next.starts_with('/')
        && !next.starts_with("//")
        && next.chars().all(|c| c.is_ascii_graphic() && c != '\\');
    if is_path { next } else { "/" }
}
