//! Rejects query parameters and bodies that the OpenAPI document does not list for a route. Otherwise a
//! typo such as `?dryrun=true` would be silently ignored.

use std::{collections::HashMap, sync::LazyLock};

use axum::{
    extract::{MatchedPath, Request},
    middleware::Next,
    response::Response,
};
use serde::{Deserialize, de::IgnoredAny};

use super::{API_PREFIX, build_document};
use crate::{
    catalog::{FieldError, names},
    web::{
        extract::{self, Fields},
        problem::Result,
    },
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Operation {
    #[serde(default)]
    parameters: Vec<Parameter>,
    request_body: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Parameter {
    name: String,
    r#in: String,
}

/// By path and method. The whole document takes some MiB, so it is kept only once someone has asked for it.
static OPERATIONS: LazyLock<HashMap<String, HashMap<String, Operation>>> = LazyLock::new(|| {
    serde_json::to_vec(&build_document().paths)
        .and_then(|paths| serde_json::from_slice(&paths))
        .expect("the generated paths hold only operations")
});

pub async fn reject_undocumented_input(route: MatchedPath, request: Request, next: Next) -> Result<Response> {
    // The matched route starts with the portal's sub-path, if there is one.
    let path = route.as_str().find(API_PREFIX).map_or("", |start| &route.as_str()[start..]);
    let method = request.method().as_str().to_lowercase();
    let Some(operation) = OPERATIONS.get(path).and_then(|methods| methods.get(&method)) else {
        return Ok(next.run(request).await);
    };
    let parameters = operation.parameters.iter().filter(|parameter| parameter.r#in == "query");
    let known: Vec<_> = parameters.map(|parameter| parameter.name.as_str()).collect();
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
    if operation.request_body.is_some() || request.method().is_safe() {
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
