//! The HTTP layer: server-rendered pages, the REST API, their event streams, and the MCP server.
//!
//! A handler parses the HTTP request, calls a use case of `portal`, and renders the result. Business rules
//! do not belong here. Links come from [`urls`], and every error becomes a [`problem::Problem`].

mod api;
mod assets;
mod branding;
mod connections;
mod extract;
mod limits;
mod live;
mod mcp;
mod middleware;
mod oidc;
mod pages;
mod probes;
mod problem;
mod urls;

use std::{
    net::{SocketAddr, ToSocketAddrs},
    sync::Arc,
};

use axum::{
    Router,
    extract::DefaultBodyLimit,
    http::header,
    middleware::{from_fn, from_fn_with_state},
    response::Response,
    routing::get,
};
use ipnet::IpNet;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tower_http::{
    catch_panic::CatchPanicLayer,
    compression::{CompressionLayer, DefaultPredicate, Predicate, predicate::NotForContentType},
    csrf::CsrfLayer,
};

pub(crate) use self::probes::liveness_router;
pub use self::{api::openapi, pages::routes as page_routes};
use crate::{portal::Portal, web::urls::Urls};

const MAX_BODY_BYTES: usize = 1 << 20;

#[derive(Clone, clap::Args)]
#[group(skip)]
pub(crate) struct Settings {
    /// Addresses or networks of proxies whose X-Forwarded-For is believed, separated by commas
    #[arg(long, env = "AUTOMAT_TRUSTED_PROXIES", value_delimiter = ',', value_parser = parse_network, value_name = "NETWORKS")]
    trusted_proxies: Vec<IpNet>,
    /// Offer the demo's tour, whose commands load this env file
    #[arg(long, env = "AUTOMAT_TOUR", hide = true)]
    tour: Option<String>,
    #[command(flatten)]
    oidc: oidc::Settings,
    #[command(flatten)]
    limits: limits::Settings,
    #[command(flatten)]
    branding: branding::Branding,
}

impl Settings {
    pub fn has_identity_provider(&self) -> bool {
        self.oidc.oidc_issuer.is_some()
    }

    pub fn validate(&self, portal_url: Option<&url::Url>) -> Vec<String> {
        self.oidc.validate(portal_url)
    }

    pub async fn check_identity_provider(&self, portal_url: Option<&url::Url>) -> anyhow::Result<String> {
        match oidc::Provider::new(&self.oidc, portal_url)? {
            Some(provider) => provider.check_discovery().await,
            None => Ok("none, so only dev sign-in works".into()),
        }
    }
}

fn parse_network(text: &str) -> Result<IpNet, &'static str> {
    let text = text.trim();
    text.parse()
        .or_else(|_| text.parse::<std::net::IpAddr>().map(Into::into))
        .map_err(|_| "write an address or a network, like 10.0.0.0/8")
}

#[derive(Clone)]
struct App {
    settings: Arc<Settings>,
    provider: Option<Arc<oidc::Provider>>,
    portal: Arc<Portal>,
    urls: Urls,
    limits: Arc<limits::Limits>,
    /// Ends the open event streams, which would otherwise block a shutdown.
    stop: CancellationToken,
    session_cookie_name: Arc<str>,
}

pub(crate) async fn serve(
    portal: Arc<Portal>,
    settings: Settings,
    listener: TcpListener,
    stop: CancellationToken,
) -> anyhow::Result<()> {
    // Browsers share cookies between ports, and several dev portals can run on one host.
    let cookie = if portal.settings.dev_sign_in {
        format!("automat_session_{}", listener.local_addr()?.port())
    } else {
        "automat_session".into()
    };
    // The `__Host-` prefix stops other hosts, such as sibling subdomains, from setting the cookie.
    let cookie = if portal.settings.is_https() { format!("__Host-{cookie}") } else { cookie };
    let provider = oidc::Provider::new(&settings.oidc, portal.settings.url.as_ref())?.map(Arc::new);
    let limits = Arc::new(limits::Limits::new(&settings.limits));
    let app = App {
        urls: Urls::new(portal.settings.root()),
        portal,
        provider,
        limits,
        settings: settings.into(),
        stop: stop.clone(),
        session_cookie_name: cookie.into(),
    };
    // Probes and metrics stay available at `/` when the portal is served under a sub-path.
    let router = match app.portal.settings.root() {
        "" => router(app.clone()),
        root => probes::router().with_state(app.clone()).nest_service(root, router(app.clone())),
    };
    connections::serve(listener, router, stop).await;
    Ok(())
}

fn router(app: App) -> Router {
    let private_routes = api::router()
        .merge(pages::router(&app))
        .merge(mcp::router(&app))
        .route_layer(from_fn(middleware::require_sign_in));
    private_routes
        .merge(api::public_router())
        .merge(pages::public_router())
        .layer(CsrfLayer::new())
        .layer(CatchPanicLayer::new())
        .layer(from_fn_with_state(app.clone(), middleware::process_request))
        .route(urls::ASSET_PATTERN, get(assets::serve))
        .route(urls::ACCENT_PATH, get(branding::serve_accent))
        .merge(probes::router())
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(from_fn_with_state(
            middleware::content_security_policy(&app),
            middleware::add_security_headers,
        ))
        // Compression would hold back the lines of a log that is being followed.
        .layer(
            CompressionLayer::new()
                .compress_when(DefaultPredicate::new().and(NotForContentType::const_new("text/plain"))),
        )
        .with_state(app)
}

fn has_content_type(response: &Response, wanted: &str) -> bool {
    response
        .headers()
        .get(header::CONTENT_TYPE)
        .is_some_and(|kind| kind.as_bytes().starts_with(wanted.as_bytes()))
}

/// Parses a listen address: `127.0.0.1:8080`, `localhost:8080`, or a port alone for loopback.
pub(crate) fn parse_listen_address(text: &str) -> Result<SocketAddr, String> {
    let port = text.trim().trim_start_matches(':').parse::<u16>();
    let text = port.map_or_else(|_| text.trim().into(), |port| format!("127.0.0.1:{port}"));
    let found = text.to_socket_addrs().ok().and_then(|addresses| addresses.min_by_key(SocketAddr::is_ipv6));
    found.ok_or_else(|| "write a host and a port, like 127.0.0.1:8080".into())
}
