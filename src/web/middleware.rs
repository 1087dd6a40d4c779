//! Middleware for pages and the API: authentication, rate limiting, error handling, logging and security
//! headers.

use std::net::{IpAddr, SocketAddr};

use axum::{
    extract::{ConnectInfo, MatchedPath, Request, State},
    http::{HeaderMap, HeaderValue, Method, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use axum_extra::extract::CookieJar;
use ipnet::IpNet;

use super::{App, extract::Caller, pages, problem::Problem, urls::MCP_PATH};
use crate::{
    model::{Error, Origin},
    portal::Credential,
    store::audit::Subject,
};

const CONTENT_SECURITY_POLICY: &str =
    "default-src 'self'; base-uri 'none'; object-src 'none'; frame-ancestors 'none'; form-action 'self'";

/// Names the team that a workload acts for, if several trust its token.
pub const TEAM_HEADER: &str = "automat-team";

/// Marks a response with an error status whose body must reach the client as it is.
#[derive(Clone)]
pub struct Verbatim;

/// Authenticates the caller, limits the write rate, and counts and logs the HTTP request. Turns every
/// error into problem JSON or an error page, and audits denied access.
pub async fn process_request(
    State(app): State<App>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    mut request: Request,
    next: Next,
) -> Response {
    let started = std::time::Instant::now();
    let method = request.method().clone();
    let uri = request.uri().clone();
    let route = request.extensions().get::<MatchedPath>().cloned();
    // An MCP tool's API request comes with the origin of its tool call.
    let origin = request.extensions().get::<Origin>().copied().unwrap_or_else(|| Origin {
        address: client_ip(peer.ip(), request.headers(), &app.settings.trusted_proxies),
        call: uuid::Uuid::now_v7(),
        tool: None,
    });
    let is_mcp = uri.path() == MCP_PATH;
    let came_from = pages::referring_page(&app, request.headers());
    request.extensions_mut().insert(origin);
    let handle = async {
        let caller = authenticate(&app, &method, request.headers(), origin).await?;
        request.extensions_mut().insert(caller.clone());
        // Every MCP message is a POST, so its tool's API request is what counts.
        let is_write = !method.is_safe() && !is_mcp;
        let response = match check_rate_limit(&app, is_write, caller.as_ref(), origin) {
            Ok(()) => next.run(request).await,
            Err(problem) => problem.into_response(),
        };
        Ok((caller, response))
    };
    let handled = app.portal.unless_database_goes_silent(handle).await.flatten();
    let (caller, mut response) = handled.unwrap_or_else(|error| (None, Problem::from(error).into_response()));
    // An HTML response with an error status, such as a form with its errors, is already complete.
    let is_complete =
        super::has_content_type(&response, "text/html") || response.extensions().get::<Verbatim>().is_some();
    let is_bare_error = response.status().as_u16() >= 400 && !is_complete;
    let problem = response.extensions().get::<Problem>().cloned();
    let problem = problem.or_else(|| is_bare_error.then(|| Problem::from_status(response.status())));
    if let Some(problem) = &problem {
        log_and_audit(problem, caller.as_ref(), &method, uri.path(), origin).await;
    }
    if is_bare_error && let Some(mut problem) = problem {
        let allow = response.headers().get(header::ALLOW).cloned().map(|methods| (header::ALLOW, methods));
        let retry_after = problem.retry_after.map(|seconds| (header::RETRY_AFTER, u16::from(seconds).into()));
        response = if is_mcp || uri.path().starts_with("/api/") {
            if let Some(id) = &problem.request_id {
                let origin = app.portal.settings.url.as_ref().map(|url| url.origin().ascii_serialization());
                problem.detail += &format!(" See {}{}", origin.unwrap_or_default(), app.urls.request(id));
            }
            problem.into_response()
        } else {
            pages::show_problem(&app, caller, &method, &uri, came_from, problem)
        };
        response.headers_mut().extend(allow.into_iter().chain(retry_after));
    }
    let status = response.status().as_u16();
    app.portal.metrics.count_http_request(
        method.as_str(),
        route.as_ref().map_or("other", MatchedPath::as_str),
        status,
        started.elapsed(),
    );
    // Log only the path, because the query can contain an OIDC authorization code.
    if method.is_safe() && status < 400 {
        tracing::debug!(request_id = %origin.call, "{method} {} {status}", uri.path());
    } else {
        tracing::info!(request_id = %origin.call, "{method} {} {status}", uri.path());
    }
    if let Ok(id) = HeaderValue::try_from(origin.call.to_string()) {
        response.headers_mut().insert("x-request-id", id);
    }
    response
}

/// Reads are not limited. Writes are counted per caller, or per IP address before sign-in.
fn check_rate_limit(
    app: &App,
    is_write: bool,
    caller: Option<&Caller>,
    origin: Origin,
) -> Result<(), Problem> {
    if !is_write {
        return Ok(());
    }
    app.limits.check_write_rate(match caller {
        Some(caller) => caller.actor.who.id.to_string(),
        None => origin.address.to_string(),
    })
}

async fn log_and_audit(
    problem: &Problem,
    caller: Option<&Caller>,
    method: &Method,
    path: &str,
    origin: Origin,
) {
    if let Some(cause) = &problem.cause {
        tracing::error!(request_id = %origin.call, "{method} {path}: {cause}");
    }
    if !problem.is_access_denied {
        return;
    }
    let Some(caller) = caller else { return };
    let segment_after =
        |name: &str| path.split('/').skip_while(|segment| *segment != name).nth(1).unwrap_or_default();
    let subject = Subject {
        resource: segment_after("resources").parse().ok(),
        request: segment_after("requests").parse().ok(),
        ..Subject::default()
    };
    if let Err(error) = caller
        .record_refusal(&caller.actor, subject, &format!("{method} {path}"), problem.code, &problem.detail)
        .await
    {
        tracing::error!(request_id = %origin.call, "Could not audit a refusal: {error}");
    }
}

/// Follows `X-Forwarded-For` from right to left, and returns the first address that is not a trusted
/// proxy. The client can forge every entry to the left of that one.
fn client_ip(peer: IpAddr, headers: &HeaderMap, proxies: &[IpNet]) -> IpAddr {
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

async fn authenticate(
    app: &App,
    method: &Method,
    headers: &HeaderMap,
    origin: Origin,
) -> Result<Option<Caller>, Error> {
    let authorization =
        headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.trim().split_once(' '));
    let credential = match authorization.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) {
        Some((_, token)) => Some(Credential::of_bearer(
            token.trim(),
            headers.get(TEAM_HEADER).and_then(|team| team.to_str().ok()),
        )),
        None => CookieJar::from_headers(headers)
            .get(&app.session_cookie_name)
            .map(|cookie| Credential::Session(cookie.value().into())),
    };
    let Some(credential) = credential else { return Ok(None) };
    // A page that refreshes itself is not user activity, so it must not keep an idle session alive.
    let is_background = method == Method::GET && headers.contains_key("hx-request");
    match app.portal.authenticate(&credential, origin, !is_background).await {
        Err(Error::SignedOut) => Ok(None),
        actor => Ok(Some(Caller { app: app.clone(), actor: actor?, credential, origin })),
    }
}

/// Extracting `Caller` fails with 401 if nobody is signed in. This wraps every route that is not listed as
/// public, so a new route is private by default.
pub async fn require_sign_in(_: Caller, request: Request, next: Next) -> Response {
    next.run(request).await
}

pub fn content_security_policy(app: &App) -> HeaderValue {
    let with_logo = app
        .settings
        .branding
        .logo_source()
        .map(|logo| format!("{CONTENT_SECURITY_POLICY}; img-src 'self' {logo}"));
    with_logo
        .and_then(|policy| policy.try_into().ok())
        .unwrap_or(HeaderValue::from_static(CONTENT_SECURITY_POLICY))
}

pub async fn add_security_headers(
    State(policy): State<HeaderValue>,
    request: Request,
    next: Next,
) -> Response {
    let mut response = next.run(request).await;
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, policy),
        (header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff")),
        (header::REFERRER_POLICY, HeaderValue::from_static("same-origin")),
        (header::CACHE_CONTROL, HeaderValue::from_static("no-store")),
    ] {
        response.headers_mut().entry(name).or_insert(value);
    }
    response
}
