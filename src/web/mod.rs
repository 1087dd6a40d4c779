//! HTTP only: pages, the REST API and their streams. No rule lives here.

mod api;
mod assets;
mod extract;
mod guard;
mod live;
mod oidc;
mod pages;
mod problem;

use std::{
    net::{SocketAddr, ToSocketAddrs},
    sync::Arc,
};

use axum::{
    Router,
    extract::{DefaultBodyLimit, State},
    http::StatusCode,
    middleware::{from_fn, from_fn_with_state},
    routing::get,
    serve::ListenerExt,
};
use ipnet::IpNet;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tower_http::{catch_panic::CatchPanicLayer, compression::CompressionLayer, csrf::CsrfLayer};

pub use self::{api::openapi, pages::routes as page_routes};
use crate::portal::Portal;

const LARGEST_BODY: usize = 1 << 20;

#[derive(Clone, clap::Args)]
#[group(skip)]
pub(crate) struct Settings {
    /// Addresses or networks of proxies whose X-Forwarded-For is believed, separated by commas
    #[arg(long, env = "AUTOMAT_TRUSTED_PROXIES", value_delimiter = ',', value_parser = parse_network, value_name = "NETWORKS")]
    trusted_proxies: Vec<IpNet>,
    #[command(flatten)]
    oidc: oidc::Settings,
}

impl Settings {
    pub fn has_identity_provider(&self) -> bool {
        self.oidc.oidc_issuer.is_some()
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
    /// Ends the open streams, which would otherwise hold up a shutdown.
    stop: CancellationToken,
    /// The name of the session cookie.
    cookie: Arc<str>,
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
    // With this prefix, browsers let no other host set the cookie.
    let cookie = if portal.settings.is_https() { format!("__Host-{cookie}") } else { cookie };
    let provider = oidc::Provider::new(&settings.oidc, portal.settings.url.as_ref())?.map(Arc::new);
    let app = App { portal, provider, settings: settings.into(), stop: stop.clone(), cookie: cookie.into() };
    let listener = listener.tap_io(|connection| _ = connection.set_nodelay(true));
    let service = router(app).into_make_service_with_connect_info::<SocketAddr>();
    Ok(axum::serve(listener, service).with_graceful_shutdown(stop.cancelled_owned()).await?)
}

fn router(app: App) -> Router {
    let needing_sign_in = api::router().merge(pages::router()).route_layer(from_fn(guard::require_sign_in));
    needing_sign_in
        .merge(api::public_router())
        .merge(pages::public_router())
        .layer(CsrfLayer::new())
        .layer(CatchPanicLayer::new())
        .layer(from_fn_with_state(app.clone(), guard::attend))
        .route("/static/{*file}", get(assets::serve))
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness))
        .layer(DefaultBodyLimit::max(LARGEST_BODY))
        .layer(from_fn(guard::protective_headers))
        .layer(CompressionLayer::new())
        .with_state(app)
}

/// Without the cluster much still works, so only the database counts.
async fn readiness(State(app): State<App>) -> (StatusCode, &'static str) {
    if app.portal.is_ready().await {
        (StatusCode::OK, "ok\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "PostgreSQL cannot be reached\n")
    }
}

/// An address as people type it: `127.0.0.1:8080`, `localhost:8080`, or a port alone for loopback.
pub(crate) fn parse_address(text: &str) -> Result<SocketAddr, String> {
    let port = text.trim().trim_start_matches(':').parse::<u16>();
    let text = port.map_or_else(|_| text.trim().into(), |port| format!("127.0.0.1:{port}"));
    let found = text.to_socket_addrs().ok().and_then(|addresses| addresses.min_by_key(SocketAddr::is_ipv6));
    found.ok_or_else(|| "write a host and a port, like 127.0.0.1:8080".into())
}
