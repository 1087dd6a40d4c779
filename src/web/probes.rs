//! Health probes for Kubernetes and metrics for Prometheus. These routes need no sign-in.

use axum::{
    Router,
    extract::State,
    http::{StatusCode, header},
    response::IntoResponse,
    routing::get,
};

use super::{App, problem::Result};

pub fn liveness_router<S: Clone + Send + Sync + 'static>() -> Router<S> {
    Router::new().route("/healthz", get(async || "ok\n"))
}

pub(super) fn router() -> Router<App> {
    liveness_router().route("/readyz", get(readiness)).route("/metrics", get(metrics))
}

/// Checks only the database, because much of the portal still works while the cluster is unreachable.
async fn readiness(State(app): State<App>) -> (StatusCode, &'static str) {
    if app.portal.is_ready().await {
        (StatusCode::OK, "ok\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "PostgreSQL cannot be reached, or is read-only\n")
    }
}

async fn metrics(State(app): State<App>) -> Result<impl IntoResponse> {
    let format = [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")];
    Ok((format, app.portal.metrics_as_text().await?))
}
