//! API routes that submit a request for an existing resource: update, delete, run an action, and so on.

use axum::{Json, extract::Path, response::Response};
use serde::Deserialize;
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};

use super::{
    Paging,
    requests::{DryRun, IdempotencyKey, Submitted, submit},
    single_page,
};
use crate::{
    model::{self, NewInputs, ResourceCommand, ResourceId, Update},
    portal::{BulkAdoptionResult, BulkUpdate, BulkUpdateResult, Candidates},
    store::{Page, resources::Filter},
    web::{
        extract::{Caller, Id, JsonBody, ListQuery, Query},
        problem::Result,
    },
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Change {
    #[schema(value_type = Object, example = json!({"size": "medium"}))]
    inputs: serde_json::Map<String, Value>,
    /// The revision that this builds on. If the resource has moved on, the response is 409.
    revision: Option<i32>,
    /// Take over the fields that someone else manages, instead of responding with 409.
    #[serde(default)]
    overwrite: bool,
    reason: Option<String>,
}

/// Request a change, as a JSON merge patch over the inputs. Null removes one
#[utoipa::path(patch, path = "/resources/{id}", params(("id" = ResourceId, Path), DryRun, IdempotencyKey), request_body = Change, responses(Submitted))]
pub async fn patch_resource(
    caller: Caller,
    Id(resource): Id<ResourceId>,
    Query(DryRun { dry_run }): Query<DryRun>,
    JsonBody(Change { inputs, revision, overwrite, reason }, key): JsonBody<Change>,
) -> Result<Response> {
    let update = Update { inputs: NewInputs::MergePatch(inputs.into()), built_on: revision, overwrite };
    submit(&caller, ResourceCommand::Update(update).on(resource, reason), dry_run, key).await
}

/// Request a change, with the whole of the new inputs
#[utoipa::path(put, path = "/resources/{id}", params(("id" = ResourceId, Path), DryRun, IdempotencyKey), request_body = Change, responses(Submitted))]
pub async fn put_resource(
    caller: Caller,
    Id(resource): Id<ResourceId>,
    Query(DryRun { dry_run }): Query<DryRun>,
    JsonBody(Change { inputs, revision, overwrite, reason }, key): JsonBody<Change>,
) -> Result<Response> {
    let update = Update { inputs: NewInputs::Whole(inputs.into()), built_on: revision, overwrite };
    submit(&caller, ResourceCommand::Update(update).on(resource, reason), dry_run, key).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RollBack {
    /// The revision whose inputs to return to.
    #[schema(example = 1)]
    to: i32,
    /// The revision that this builds on.
    revision: Option<i32>,
    #[serde(default)]
    overwrite: bool,
    reason: Option<String>,
}

/// Request a change back to an earlier revision's inputs
#[utoipa::path(post, path = "/resources/{id}/roll-back", params(("id" = ResourceId, Path), DryRun, IdempotencyKey), request_body = RollBack, responses(Submitted))]
pub async fn roll_back(
    caller: Caller,
    Id(resource): Id<ResourceId>,
    Query(DryRun { dry_run }): Query<DryRun>,
    JsonBody(RollBack { to, revision, overwrite, reason }, key): JsonBody<RollBack>,
) -> Result<Response> {
    let update = Update { inputs: NewInputs::OfRevision(to), built_on: revision, overwrite };
    submit(&caller, ResourceCommand::Update(update).on(resource, reason), dry_run, key).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Run {
    /// As the action's `schema` describes.
    #[serde(default)]
    #[schema(value_type = Option<Object>)]
    inputs: Value,
    reason: Option<String>,
}

/// Request that an action is run
#[utoipa::path(post, path = "/resources/{id}/actions/{action}", params(("id" = ResourceId, Path), ("action" = String, Path), DryRun, IdempotencyKey), request_body = Option<Run>, responses(Submitted))]
pub async fn run_action(
    caller: Caller,
    Id(resource): Id<ResourceId>,
    path: Path<(String, String)>,
    Query(DryRun { dry_run }): Query<DryRun>,
    JsonBody(Run { inputs, reason }, key): JsonBody<Run>,
) -> Result<Response> {
    let Path((_, action)) = path;
    submit(&caller, ResourceCommand::RunAction { action, inputs }.on(resource, reason), dry_run, key).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Extension {
    /// How much longer it lives. Left out: the offering's default, as far as its maximum allows.
    #[schema(example = "2d")]
    lifetime: Option<String>,
    /// Count the lifetime from now instead of from the current end. The end never moves closer.
    #[serde(default)]
    renew: bool,
    reason: Option<String>,
}

/// Move a resource's end. The request is delivered at once
#[utoipa::path(post, path = "/resources/{id}/extend", params(("id" = ResourceId, Path), DryRun, IdempotencyKey), request_body = Option<Extension>, responses(Submitted))]
pub async fn extend(
    caller: Caller,
    Id(resource): Id<ResourceId>,
    Query(DryRun { dry_run }): Query<DryRun>,
    JsonBody(Extension { lifetime, renew, reason }, key): JsonBody<Extension>,
) -> Result<Response> {
    let command = if renew { ResourceCommand::Renew(lifetime) } else { ResourceCommand::Extend(lifetime) };
    submit(&caller, command.on(resource, reason), dry_run, key).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewLifetime {
    /// Counted from delivery. Left out: the default of the offering or a policy.
    #[schema(example = "7d")]
    lifetime: Option<String>,
    reason: Option<String>,
}

/// Request that a resource is deleted after a lifetime. It needs the approvals of a delete
#[utoipa::path(post, path = "/resources/{id}/lifetime", params(("id" = ResourceId, Path), DryRun, IdempotencyKey), request_body = Option<NewLifetime>, responses(Submitted))]
pub async fn set_lifetime(
    caller: Caller,
    Id(resource): Id<ResourceId>,
    Query(DryRun { dry_run }): Query<DryRun>,
    JsonBody(NewLifetime { lifetime, reason }, key): JsonBody<NewLifetime>,
) -> Result<Response> {
    submit(&caller, ResourceCommand::SetLifetime(lifetime).on(resource, reason), dry_run, key).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Protection {
    /// False lifts the protection. Left out: true.
    protected: Option<bool>,
    reason: Option<String>,
}

/// Protect a resource from deletion, or lift that. A policy can require approval to lift it
#[utoipa::path(post, path = "/resources/{id}/protect", params(("id" = ResourceId, Path), DryRun, IdempotencyKey), request_body = Option<Protection>, responses(Submitted))]
pub async fn protect(
    caller: Caller,
    Id(resource): Id<ResourceId>,
    Query(DryRun { dry_run }): Query<DryRun>,
    JsonBody(Protection { protected, reason }, key): JsonBody<Protection>,
) -> Result<Response> {
    submit(&caller, ResourceCommand::Protect(protected.unwrap_or(true)).on(resource, reason), dry_run, key)
        .await
}

/// Request an update of each outdated resource of an offering, for admins
#[utoipa::path(post, path = "/offerings/{name}/updates", params(("name" = String, Path), DryRun), request_body = Option<BulkUpdate>, responses((status = 200, description = "For each resource, its request or why it got none", body = Page<BulkUpdateResult>)))]
pub async fn raise_updates(
    caller: Caller,
    Id(name): Id<String>,
    Query(DryRun { dry_run }): Query<DryRun>,
    JsonBody(bulk_update, _): JsonBody<BulkUpdate>,
) -> Result<Json<Page<BulkUpdateResult>>> {
    Ok(single_page(caller.update_in_bulk(&caller.actor, &name, &bulk_update, dry_run).await?))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct DeleteQuery {
    /// Stop managing the resource, and leave its objects in the cluster.
    #[serde(default)]
    orphan: bool,
    /// Make every check and give the plan, but store nothing.
    #[serde(default)]
    dry_run: bool,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Reason {
    pub reason: Option<String>,
}

/// Request a resource's deletion
#[utoipa::path(delete, path = "/resources/{id}", params(("id" = ResourceId, Path), DeleteQuery, IdempotencyKey), request_body = Option<Reason>, responses(Submitted))]
pub async fn delete_resource(
    caller: Caller,
    Id(resource): Id<ResourceId>,
    Query(DeleteQuery { orphan, dry_run }): Query<DeleteQuery>,
    JsonBody(Reason { reason }, key): JsonBody<Reason>,
) -> Result<Response> {
    submit(&caller, ResourceCommand::Delete { orphan }.on(resource, reason), dry_run, key).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Reapplication {
    /// Only for a missing object: a merge patch for the inputs that it is recreated with.
    #[serde(default)]
    #[schema(value_type = Option<Object>, example = json!({}))]
    inputs: Value,
    reason: Option<String>,
}

/// Request that what was approved is applied again, which reverts drift or recreates a missing object
#[utoipa::path(post, path = "/resources/{id}/reapply", params(("id" = ResourceId, Path), DryRun, IdempotencyKey), request_body = Option<Reapplication>, responses(Submitted))]
pub async fn reapply(
    caller: Caller,
    Id(resource): Id<ResourceId>,
    Query(DryRun { dry_run }): Query<DryRun>,
    JsonBody(Reapplication { inputs, reason }, key): JsonBody<Reapplication>,
) -> Result<Response> {
    submit(&caller, ResourceCommand::Reapply(inputs).on(resource, reason), dry_run, key).await
}

/// Request that the live values become a new revision, through the usual rules and approvals
#[utoipa::path(post, path = "/resources/{id}/accept-drift", params(("id" = ResourceId, Path), DryRun, IdempotencyKey), request_body = Option<Reason>, responses(Submitted))]
pub async fn accept_drift(
    caller: Caller,
    Id(resource): Id<ResourceId>,
    Query(DryRun { dry_run }): Query<DryRun>,
    JsonBody(Reason { reason }, key): JsonBody<Reason>,
) -> Result<Response> {
    submit(&caller, ResourceCommand::AcceptDrift.on(resource, reason), dry_run, key).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Adoption {
    /// A JSON merge patch over the inputs that the object has.
    #[serde(default)]
    #[schema(value_type = Option<Object>)]
    inputs: Value,
    /// Adopt it even if that changes live values, instead of responding with 409.
    #[serde(default)]
    overwrite: bool,
    reason: Option<String>,
}

/// Request that the portal takes over an object that was created elsewhere
#[utoipa::path(post, path = "/resources/{id}/adopt", params(("id" = ResourceId, Path), DryRun, IdempotencyKey), request_body = Option<Adoption>, responses(Submitted))]
pub async fn adopt(
    caller: Caller,
    Id(resource): Id<ResourceId>,
    Query(DryRun { dry_run }): Query<DryRun>,
    JsonBody(Adoption { inputs, overwrite, reason }, key): JsonBody<Adoption>,
) -> Result<Response> {
    let adoption = model::Adoption { inputs: NewInputs::MergePatch(inputs), overwrite };
    submit(&caller, ResourceCommand::Adopt(adoption).on(resource, reason), dry_run, key).await
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct BulkAdoptionQuery {
    offering: Option<String>,
    team: Option<String>,
    stage: Option<String>,
    cluster: Option<String>,
    /// Say which objects are clean, but store nothing.
    #[serde(default)]
    dry_run: bool,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct BulkAdoption {
    /// Up to 200. Left out: one page of the unmanaged resources that match the query.
    resources: Option<Vec<ResourceId>>,
    reason: Option<String>,
}

/// Request the adoption of each object that can be adopted with no live value changed
#[utoipa::path(post, path = "/adoptions", params(BulkAdoptionQuery, Paging), request_body = Option<BulkAdoption>, responses((status = 200, description = "For each object, its request or why it got none", body = Page<BulkAdoptionResult>)))]
pub async fn adopt_in_bulk(
    caller: Caller,
    ListQuery(query, window): ListQuery<BulkAdoptionQuery, ResourceId>,
    JsonBody(BulkAdoption { resources, reason }, _): JsonBody<BulkAdoption>,
) -> Result<Json<Page<BulkAdoptionResult>>> {
    let BulkAdoptionQuery { offering, team, stage, cluster, dry_run } = query;
    let matching =
        Candidates::Matching(Filter { offering, team, stage, cluster, ..Filter::default() }.into(), window);
    let candidates = resources.map_or(matching, Candidates::Named);
    Ok(Json(caller.adopt_in_bulk(&caller.actor, candidates, reason.as_deref(), dry_run).await?))
}
