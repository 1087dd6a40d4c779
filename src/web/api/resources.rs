use axum::{Json, response::Response};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::json;
use utoipa::{IntoParams, ToSchema};

use super::{
    Paging,
    requests::{DryRun, IdempotencyKey, Submitted, submit},
};
use crate::{
    portal::{Ask, Inspection, Topic},
    store::{
        Page, ResourceId,
        resources::{Filter, Resource},
        timeline::Entry,
    },
    web::{
        extract::{Body, Caller, Id, Listed, NoFilter, Query},
        live,
        problem::Result,
    },
};

/// Resources that are not deleted
#[utoipa::path(get, path = "/resources", params(Filter, Paging), responses((status = 200, description = "Newest first", body = Page<Resource>)))]
pub async fn list_resources(
    caller: Caller,
    Listed(filter, window): Listed<Filter, ResourceId>,
) -> Result<Json<Page<Resource>>> {
    Ok(Json(caller.resources(&caller.actor, &filter, window).await?))
}

/// One resource, also after it was deleted
#[utoipa::path(get, path = "/resources/{id}", params(("id" = ResourceId, Path)), responses((status = 200, description = "The resource", body = Resource)))]
pub async fn get_resource(caller: Caller, Id(id): Id<ResourceId>) -> Result<Json<Resource>> {
    Ok(Json(caller.resource(&caller.actor, id).await?))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Deletion {
    /// Forget the resource and leave its objects in the cluster.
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
#[utoipa::path(delete, path = "/resources/{id}", params(("id" = ResourceId, Path), Deletion, IdempotencyKey), request_body = Option<Reason>, responses(Submitted))]
pub async fn delete_resource(
    caller: Caller,
    Id(resource): Id<ResourceId>,
    Query(Deletion { orphan, dry_run }): Query<Deletion>,
    Body(Reason { reason }, key): Body<Reason>,
) -> Result<Submitted> {
    submit(&caller, Ask::Delete { resource, orphan, reason }, dry_run, key).await
}

/// Request that what was approved is applied again, which undoes drift or makes a missing object anew
#[utoipa::path(post, path = "/resources/{id}/reapply", params(("id" = ResourceId, Path), DryRun, IdempotencyKey), request_body = Option<Reason>, responses(Submitted))]
pub async fn reapply(
    caller: Caller,
    Id(resource): Id<ResourceId>,
    Query(DryRun { dry_run }): Query<DryRun>,
    Body(Reason { reason }, key): Body<Reason>,
) -> Result<Submitted> {
    submit(&caller, Ask::Reapply { resource, reason }, dry_run, key).await
}

/// Request that the live values become a new revision, through the usual rules and approvals
#[utoipa::path(post, path = "/resources/{id}/accept-drift", params(("id" = ResourceId, Path), DryRun, IdempotencyKey), request_body = Option<Reason>, responses(Submitted))]
pub async fn accept_drift(
    caller: Caller,
    Id(resource): Id<ResourceId>,
    Query(DryRun { dry_run }): Query<DryRun>,
    Body(Reason { reason }, key): Body<Reason>,
) -> Result<Submitted> {
    submit(&caller, Ask::AcceptDrift { resource, reason }, dry_run, key).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Adoption {
    /// A JSON merge patch over the inputs that the object has.
    #[serde(default)]
    #[schema(value_type = Option<Object>)]
    inputs: serde_json::Value,
    reason: Option<String>,
}

/// Request that the portal takes over an object that was made elsewhere
#[utoipa::path(post, path = "/resources/{id}/adopt", params(("id" = ResourceId, Path), DryRun, IdempotencyKey), request_body = Option<Adoption>, responses(Submitted))]
pub async fn adopt(
    caller: Caller,
    Id(resource): Id<ResourceId>,
    Query(DryRun { dry_run }): Query<DryRun>,
    Body(Adoption { inputs, reason }, key): Body<Adoption>,
) -> Result<Submitted> {
    submit(&caller, Ask::Adopt { resource, inputs, reason }, dry_run, key).await
}

/// A resource's objects and their children, conditions, events and live YAML, at most a few seconds old
#[utoipa::path(get, path = "/resources/{id}/tree", params(("id" = ResourceId, Path)), responses((status = 200, description = "What is in the cluster", body = Inspection)))]
pub async fn get_tree(caller: Caller, Id(id): Id<ResourceId>) -> Result<Json<Inspection>> {
    Ok(Json(caller.inspect(&caller.resource(&caller.actor, id).await?).await?))
}

/// What has happened to a resource
#[utoipa::path(get, path = "/resources/{id}/timeline", params(("id" = ResourceId, Path), Paging), responses((status = 200, description = "Oldest first", body = Page<Entry>)))]
pub async fn get_timeline(
    caller: Caller,
    Id(id): Id<ResourceId>,
    Listed(NoFilter {}, window): Listed<NoFilter, i64>,
) -> Result<Json<Page<Entry>>> {
    Ok(Json(caller.timeline(&caller.resource(&caller.actor, id).await?, window).await?))
}

/// Follow a resource as server-sent events
#[utoipa::path(get, path = "/resources/{id}/events", params(("id" = ResourceId, Path)), responses((status = 200, description = "Each `data` is the resource, the first at once", content_type = "text/event-stream", body = String)))]
pub async fn follow_resource(caller: Caller, Id(id): Id<ResourceId>) -> Result<Response> {
    live::follow(caller, Topic::Resource(id), move |caller| async move {
        Ok(json!(caller.resource(&caller.actor, id).await?).to_string())
    })
    .await
}

/// Read a resource's credentials from the cluster. The reading is audited
#[utoipa::path(post, path = "/resources/{id}/credentials", params(("id" = ResourceId, Path)), responses((status = 200, description = "The Secret's keys and values", body = std::collections::BTreeMap<String, String>)))]
pub async fn read_credentials(
    caller: Caller,
    Id(id): Id<ResourceId>,
) -> Result<Json<IndexMap<String, String>>> {
    Ok(Json(caller.credentials(&caller.actor, id).await?))
}
