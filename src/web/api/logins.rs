//! The API routes of `automat login`. They need no token, since their purpose is to get one.

use axum::{
    Extension, Json,
    extract::State,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde::Deserialize;
use serde_json::json;
use utoipa::ToSchema;

use crate::{
    model::Origin,
    portal::{IssuedToken, StartedLogin},
    web::{App, extract::JsonBody, problem::Result},
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewLogin {
    /// The machine's name. The person sees it, and the token is named after it.
    #[serde(default)]
    client: String,
}

/// Begin a login that a person confirms in a browser
#[utoipa::path(post, path = "/logins", security(()), request_body = Option<NewLogin>, responses((status = 201, description = "The code to show, and the secret to keep", body = StartedLogin)))]
pub async fn start_login(
    State(app): State<App>,
    Extension(origin): Extension<Origin>,
    JsonBody(NewLogin { client }, _): JsonBody<NewLogin>,
) -> Result<(StatusCode, Json<StartedLogin>)> {
    Ok((StatusCode::CREATED, Json(app.portal.start_login(origin, &client).await?)))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct LoginSecret {
    secret: String,
}

/// Trade a confirmed login for a personal token. One that was denied, has expired or was traded already is 404
#[utoipa::path(post, path = "/logins/token", security(()), request_body = LoginSecret, responses(
    (status = 201, description = "The token, with its secret", body = IssuedToken),
    (status = 202, description = "It is not confirmed yet. Ask again in a second", body = Object)))]
pub async fn finish_login(
    State(app): State<App>,
    Extension(origin): Extension<Origin>,
    JsonBody(LoginSecret { secret }, _): JsonBody<LoginSecret>,
) -> Result<Response> {
    Ok(match app.portal.finish_login(origin, &secret.into()).await? {
        Some(issued) => (StatusCode::CREATED, Json(issued)).into_response(),
        None => (StatusCode::ACCEPTED, Json(json!({}))).into_response(),
    })
}
