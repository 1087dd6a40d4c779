//! Rejects query parameters and bodies that the OpenAPI document does not list for a route. Otherwise a
//! typo such as `?dryrun=true` would be silently ignored.

use axum::{
    extract::{MatchedPath, Request},
    middleware::Next,
    response::Response,
};

use super::{API_PREFIX, DOCUMENT};
use crate::{
    catalog::{FieldError, names},
    web::{
        extract::{self, Fields},
        problem::Result,
    },
};

pub async fn reject_undocumented_input(route: MatchedPath, request: Request, next: Next) -> Result<Response> {
    // The matched route starts with the portal's sub-path, if there is one.
    let path = route.as_str().find(API_PREFIX).map_or("", |start| &route.as_str()[start..]);
    let method = request.method().as_str().to_lowercase();
    let Some(operation) = DOCUMENT["paths"][path].get(&method) else {
        return Ok(next.run(request).await);
    };
    let parameters = operation["parameters"].as_array().into_iter().flatten();
    let in_query = parameters.filter(|parameter| parameter["in"] == "query");
    let known: Vec<_> = in_query.filter_map(|parameter| parameter["name"].as_str()).collect();
    if let Some((name, _)) = Fields::parse(request.uri().query().unwrap_or_default().as_bytes())?
        .iter()
        .find(|(name, _)| !known.contains(name))
    {
        let accepted = if known.is_empty() { "none".into() } else { known.join(", ") };
        return Err(FieldError::on(
            name,
            format!(
                "This route has no such parameter. It takes {accepted}.{}",
                names::suggestion(name, known)
            ),
        )
        .into());
    }
    if operation.get("requestBody").is_some() || request.method().is_safe() {
        return Ok(next.run(request).await);
    }
    let (parts, body) = request.into_parts();
    let bytes = extract::read_body(Request::from_parts(parts.clone(), body), &()).await?;
    extract::limit_nodes(&bytes)?;
    match serde_json::from_slice::<serde_json::Map<_, _>>(&bytes)
        .ok()
        .and_then(|fields| fields.keys().next().cloned())
    {
        Some(key) => Err(FieldError::on(&key, "This route takes no body.").into()),
        None => Ok(next.run(Request::from_parts(parts, Default::default())).await),
    }
}
