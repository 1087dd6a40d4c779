//! API routes for requests: submit one for a new resource, list them, approve, reject, cancel and retry.

use std::time::Duration;

use axum::{
    Json,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use serde::Deserialize;
use utoipa::{IntoParams, IntoResponses, ToSchema};

use super::Paging;
use crate::{
    model::{Command, CreateResource, Plan, Request, RequestId},
    portal::RequestOutcome,
    store::{Page, idempotency::Key, requests::Filter},
    web::{
        extract::{Caller, Id, JsonBody, ListQuery, NoFilter, Query},
        problem::Result,
    },
};

const DEFAULT_WAIT_SECONDS: u32 = 30;
/// Proxies and MCP clients commonly give up after a minute.
const MAX_WAIT_SECONDS: u32 = 55;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct DryRun {
    /// Make every check and give the plan, but store nothing.
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(IntoParams)]
#[into_params(parameter_in = Header, names("Idempotency-Key"))]
#[expect(dead_code, reason = "it only describes what `JsonBody` reads")]
pub struct IdempotencyKey(
    /// Repeating a call with the same key gives the first request again, for 48 hours.
    Option<String>,
);

/// The responses of every route that submits a request.
#[derive(IntoResponses)]
#[expect(dead_code, reason = "it only describes what `submit` returns")]
pub enum Submitted {
    /// The request
    #[response(status = 202)]
    Stored(Box<Request>),
    /// With `dry_run`: what the request would do
    #[response(status = 200)]
    Planned(Box<Plan>),
}

/// Submits the command as a request. With `dry_run`, returns its plan instead.
pub async fn submit(caller: &Caller, command: Command, dry_run: bool, key: Option<Key>) -> Result<Response> {
    if dry_run {
        return Ok(Json(caller.plan(&caller.actor, &command).await?).into_response());
    }
    let request = caller.submit(&caller.actor, &command, key.as_ref()).await?;
    let location = caller.urls().api_request(&request.id).to_string();
    Ok((StatusCode::ACCEPTED, [(header::LOCATION, location)], Json(request)).into_response())
}

/// Request a new resource
#[utoipa::path(post, path = "/requests", params(DryRun, IdempotencyKey), request_body = CreateResource, responses(Submitted))]
pub async fn create_resource(
    caller: Caller,
    Query(DryRun { dry_run }): Query<DryRun>,
    JsonBody(body, key): JsonBody<CreateResource>,
) -> Result<Response> {
    submit(&caller, Command::Create(body), dry_run, key).await
}

/// The history of requests
#[utoipa::path(get, path = "/requests", params(Filter, Paging), responses((status = 200, description = "Newest first", body = Page<Request>)))]
pub async fn list_requests(
    caller: Caller,
    ListQuery(filter, window): ListQuery<Filter, RequestId>,
) -> Result<Json<Page<Request>>> {
    Ok(Json(caller.requests(&caller.actor, &filter, window).await?))
}

/// One request
#[utoipa::path(get, path = "/requests/{id}", params(("id" = RequestId, Path)), responses((status = 200, description = "The request", body = Request)))]
pub async fn get_request(caller: Caller, Id(id): Id<RequestId>) -> Result<Json<Request>> {
    let mut request = caller.request(&caller.actor, id).await?;
    // The history must stay readable while the cluster is not, so the stored values do then.
    _ = caller.update_for_approval(&mut request).await;
    Ok(Json(request))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Wait {
    /// How long to wait for a final outcome. More than 55 counts as 55.
    #[param(default = 30)]
    wait_seconds: Option<u32>,
}

/// Wait until a request is delivered and its resource is ready, or until either fails
#[utoipa::path(get, path = "/requests/{id}/outcome", params(("id" = RequestId, Path), Wait), responses((status = 200, description = "The outcome when it is final, or when the time is up", body = RequestOutcome)))]
pub async fn get_outcome(
    caller: Caller,
    Id(id): Id<RequestId>,
    Query(Wait { wait_seconds }): Query<Wait>,
) -> Result<Json<RequestOutcome>> {
    let _permit = caller.stream_permit()?;
    let wait = Duration::from_secs(wait_seconds.unwrap_or(DEFAULT_WAIT_SECONDS).min(MAX_WAIT_SECONDS).into());
    caller
        .app
        .stop
        .run_until_cancelled(caller.wait_for_outcome(&caller.actor, id, wait))
        .await
        .transpose()?;
    // The caller may have lost their permissions during the wait.
    Ok(Json(caller.outcome(&caller.current_actor().await?, id).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Remark {
    comment: Option<String>,
}

/// The requests that wait for the caller's decision
#[utoipa::path(get, path = "/approvals", params(Paging), responses((status = 200, description = "Oldest first", body = Page<Request>)))]
pub async fn list_inbox(
    caller: Caller,
    ListQuery(NoFilter {}, window): ListQuery<NoFilter, RequestId>,
) -> Result<Json<Page<Request>>> {
    Ok(Json(caller.inbox(&caller.actor, window).await?))
}

/// Approve someone else's request
#[utoipa::path(post, path = "/requests/{id}/approve", params(("id" = RequestId, Path)), request_body = Option<Remark>, responses((status = 200, description = "The request", body = Request)))]
pub async fn approve_request(
    caller: Caller,
    Id(id): Id<RequestId>,
    JsonBody(body, _): JsonBody<Remark>,
) -> Result<Json<Request>> {
    Ok(Json(caller.approve(&caller.actor, id, body.comment.as_deref()).await?))
}

/// Approve in place of the groups that a request waits for, for admins. The comment is required, and the groups are told
#[utoipa::path(post, path = "/requests/{id}/break-glass", params(("id" = RequestId, Path)), request_body = Remark, responses((status = 200, description = "The request", body = Request)))]
pub async fn break_glass(
    caller: Caller,
    Id(id): Id<RequestId>,
    JsonBody(body, _): JsonBody<Remark>,
) -> Result<Json<Request>> {
    Ok(Json(caller.break_glass(&caller.actor, id, body.comment.as_deref()).await?))
}

/// Reject someone else's request
#[utoipa::path(post, path = "/requests/{id}/reject", params(("id" = RequestId, Path)), request_body = Option<Remark>, responses((status = 200, description = "The request", body = Request)))]
pub async fn reject_request(
    caller: Caller,
    Id(id): Id<RequestId>,
    JsonBody(body, _): JsonBody<Remark>,
) -> Result<Json<Request>> {
    Ok(Json(caller.reject(&caller.actor, id, body.comment.as_deref()).await?))
}

/// Cancel a request whose delivery has not begun
#[utoipa::path(post, path = "/requests/{id}/cancel", params(("id" = RequestId, Path)), request_body = Option<Remark>, responses((status = 200, description = "The request", body = Request)))]
pub async fn cancel_request(
    caller: Caller,
    Id(id): Id<RequestId>,
    JsonBody(body, _): JsonBody<Remark>,
) -> Result<Json<Request>> {
    Ok(Json(caller.cancel(&caller.actor, id, body.comment.as_deref()).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Retry {
    comment: Option<String>,
    /// The values of the request's `secret_inputs`, unless they were delivered before it failed.
    #[serde(default)]
    #[schema(value_type = Option<Object>, example = json!({}))]
    inputs: serde_json::Map<String, serde_json::Value>,
}

/// Queue a failed request again
#[utoipa::path(post, path = "/requests/{id}/retry", params(("id" = RequestId, Path)), request_body = Option<Retry>, responses((status = 200, description = "The request", body = Request)))]
pub async fn retry_request(
    caller: Caller,
    Id(id): Id<RequestId>,
    JsonBody(body, _): JsonBody<Retry>,
) -> Result<Json<Request>> {
    Ok(Json(caller.retry(&caller.actor, id, body.comment.as_deref(), &body.inputs).await?))
}
