//! Serving under a sub-path. Handlers and templates write every address from the root, and it is moved here.

use std::sync::LazyLock;

use axum::{
    body::{Body, to_bytes},
    extract::{Request, State},
    http::{HeaderValue, header},
    middleware::Next,
    response::Response,
};
use regex::{Captures, Regex};

use super::App;

/// Users' text cannot match, since its quotes are escaped.
static OWN_ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(\s(?:href|src|action|formaction|data-from|hx-sse:connect)=")(/[^/])"#)
        .expect("it is well formed")
});

pub fn move_links(root: &str, html: String) -> String {
    if root.is_empty() {
        html
    } else {
        OWN_ADDRESS.replace_all(&html, |found: &Captures| format!("{}{root}{}", &found[1], &found[2])).into()
    }
}

pub async fn move_addresses(State(app): State<App>, request: Request, next: Next) -> Response {
    let root = app.portal.settings.root();
    let mut response = next.run(request).await;
    let own = response
        .headers()
        .get(header::LOCATION)
        .and_then(|to| to.to_str().ok())
        .filter(|to| to.starts_with('/'));
    if let Some(moved) = own.and_then(|to| HeaderValue::try_from(format!("{root}{to}")).ok()) {
        response.headers_mut().insert(header::LOCATION, moved);
    }
    if root.is_empty() || !super::is_page(&response) {
        return response;
    }
    let (mut parts, body) = response.into_parts();
    let html = to_bytes(body, usize::MAX).await.unwrap_or_default();
    parts.headers.remove(header::CONTENT_LENGTH);
    Response::from_parts(parts, Body::from(move_links(root, String::from_utf8_lossy(&html).into())))
}
