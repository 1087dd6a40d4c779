//! API routes that compare a resource across its stages, and promote it.

use axum::{Json, response::Response};
use serde::Deserialize;
use serde_json::{Map, Value};
use utoipa::ToSchema;

use super::requests::{DryRun, IdempotencyKey, Submitted, submit};
use crate::{
    model::{Command, Promote, ResourceId},
    portal::AcrossStages,
    web::{
        extract::{Caller, Id, JsonBody, Query},
        problem::Result,
    },
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewPromotion {
    /// Left out: the next one.
    stage: Option<String>,
    /// Only those that are per stage. One that is left out keeps the target's value, and null removes that.
    #[schema(value_type = Option<Object>, example = json!({}))]
    inputs: Option<Map<String, Value>>,
    /// The revision to promote. If the source has moved on, the response is 409.
    revision: Option<i32>,
    /// Take over the target's fields that someone else manages, instead of responding with 409.
    #[serde(default)]
    overwrite: bool,
    reason: Option<String>,
}

/// Request that the resource of the same offering and name in a later stage gets this one's inputs
#[utoipa::path(post, path = "/resources/{id}/promote", params(("id" = ResourceId, Path), DryRun, IdempotencyKey), request_body = Option<NewPromotion>, responses(Submitted))]
pub async fn promote(
    caller: Caller,
    Id(source): Id<ResourceId>,
    Query(DryRun { dry_run }): Query<DryRun>,
    JsonBody(NewPromotion { stage, inputs, revision, overwrite, reason }, key): JsonBody<NewPromotion>,
) -> Result<Response> {
    let promote = Promote { source, stage, inputs: inputs.unwrap_or_default(), revision, overwrite, reason };
    submit(&caller, Command::Promote(promote), dry_run, key).await
}

/// A resource in each of its team's stages, and the inputs that differ
#[utoipa::path(get, path = "/resources/{id}/stages", params(("id" = ResourceId, Path)), responses((status = 200, description = "In the order of promotion", body = AcrossStages)))]
pub async fn list_stages(caller: Caller, Id(id): Id<ResourceId>) -> Result<Json<AcrossStages>> {
    Ok(Json(caller.across_stages(&caller.actor, id).await?))
}
