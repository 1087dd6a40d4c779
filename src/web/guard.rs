//! What every call passes through.

use std::net::{IpAddr, SocketAddr};

use axum::{
    extract::{ConnectInfo, MatchedPath, Request, State},
    http::{HeaderMap, HeaderValue, Method, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use axum_extra::extract::CookieJar;
use ipnet::IpNet;

use super::{App, extract::Caller, pages, problem::Problem};
use crate::{
    portal::{Credential, Error, Origin},
    store::audit::Subject,
};

const CONTENT_SECURITY_POLICY: &str =
    "default-src 'self'; base-uri 'none'; object-src 'none'; frame-ancestors 'none'; form-action 'self'";

/// Finds out who is calling, audits refusals, and gives every error one of our two shapes.
pub async fn attend(
    State(app): State<App>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    mut request: Request,
    next: Next,
) -> Response {
    let (method, uri) = (request.method().clone(), request.uri().clone());
    let (began, route) = (std::time::Instant::now(), request.extensions().get::<MatchedPath>().cloned());
    let origin = Origin {
        address: source(peer.ip(), request.headers(), &app.settings.trusted_proxies),
        call: uuid::Uuid::now_v7(),
    };
    request.extensions_mut().insert(origin);
    let (caller, mut response) = match identify(&app, &method, request.headers(), origin).await {
        Ok(caller) => {
            request.extensions_mut().insert(caller.clone());
            let writer = || {
                caller
                    .as_ref()
                    .map_or_else(|| origin.address.to_string(), |caller| caller.actor.who.id.to_string())
            };
            let response = match if method.is_safe() { Ok(()) } else { app.limits.admit_write(writer()) } {
                Ok(()) => next.run(request).await,
                Err(too_many) => too_many.into_response(),
            };
            (caller, response)
        }
        Err(error) => (None, Problem::from(error).into_response()),
    };
    if response.status().as_u16() >= 400 && !super::is_page(&response) {
        let problem = response
            .extensions()
            .get::<Problem>()
            .cloned()
            .unwrap_or_else(|| Problem::of_status(response.status()));
        report(&problem, caller.as_ref(), &method, uri.path(), origin).await;
        let allowed = response.headers().get(header::ALLOW).cloned().map(|methods| (header::ALLOW, methods));
        let retry = problem.retry_after.map(|seconds| (header::RETRY_AFTER, u16::from(seconds).into()));
        response = if uri.path().starts_with("/api/") {
            problem.into_response()
        } else {
            pages::show_problem(&app, caller, &method, &uri, problem)
        };
        response.headers_mut().extend(allowed.into_iter().chain(retry));
    }
    let status = response.status().as_u16();
    app.portal.metrics().count_call(
        method.as_str(),
        route.as_ref().map_or("other", MatchedPath::as_str),
        status,
        began.elapsed(),
    );
    // Only the path: a query can hold a sign-in's code.
    if method.is_safe() && status < 400 {
        tracing::debug!(request_id = %origin.call, "{method} {} {status}", uri.path());
    } else {
        tracing::info!(request_id = %origin.call, "{method} {} {status}", uri.path());
    }
    response.headers_mut().extend(
        HeaderValue::try_from(origin.call.to_string())
            .ok()
            .map(|id| (header::HeaderName::from_static("x-request-id"), id)),
    );
    response
}

async fn report(problem: &Problem, caller: Option<&Caller>, method: &Method, path: &str, origin: Origin) {
    if let Some(cause) = &problem.cause {
        tracing::error!(request_id = %origin.call, "{method} {path}: {cause}");
    }
    let Some(caller) = caller.filter(|_| problem.is_refusal) else { return };
    let after = |word: &str| path.split('/').skip_while(|step| *step != word).nth(1).unwrap_or_default();
    let subject = Subject {
        resource: after("resources").parse().ok(),
        request: after("requests").parse().ok(),
        ..Subject::default()
    };
    if let Err(error) = caller
        .record_refusal(&caller.actor, subject, &format!("{method} {path}"), problem.code, &problem.detail)
        .await
    {
        tracing::error!(request_id = %origin.call, "Could not audit a refusal: {error}");
    }
}

/// The nearest address that is not one of our proxies. Whatever lies beyond it is the caller's to invent.
fn source(peer: IpAddr, headers: &HeaderMap, proxies: &[IpNet]) -> IpAddr {
    let lines =
        headers.get_all("x-forwarded-for").into_iter().rev().map(|line| line.to_str().unwrap_or_default());
    let mut hops = lines
        .flat_map(|line| line.rsplit(','))
        .map(str::trim)
        .map(|hop| hop.parse().ok().or_else(|| Some(hop.parse::<SocketAddr>().ok()?.ip())));
    let mut address = peer.to_canonical();
    while proxies.iter().any(|proxy| proxy.contains(&address))
        && let Some(Some(hop)) = hops.next()
    {
        address = hop.to_canonical();
    }
    address
}

async fn identify(
    app: &App,
    method: &Method,
    headers: &HeaderMap,
    origin: Origin,
) -> Result<Option<Caller>, Error> {
    let authorization =
        headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.trim().split_once(' '));
    let credential = match authorization.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) {
        Some((_, token)) => Some(Credential::Token(token.trim().into())),
        None => CookieJar::from_headers(headers)
            .get(&app.cookie)
            .map(|cookie| Credential::Session(cookie.value().into())),
    };
    let Some(credential) = credential else { return Ok(None) };
    let is_background = method == Method::GET && headers.contains_key("hx-request");
    match app.portal.authenticate(&credential, origin, !is_background).await {
        Err(Error::SignedOut) => Ok(None),
        actor => Ok(Some(Caller { app: app.clone(), actor: actor?, credential, origin })),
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
