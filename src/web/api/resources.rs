//! API routes that read resources. The routes that change them are in `changes`.

use axum::{
    Json,
    response::{IntoResponse, Response},
};
use serde_json::json;

use super::{Paging, single_page};
use crate::{
    model::{NamedResource, Resource, ResourceId},
    portal::{ActionObject, Components, Diagnosis, Inspection, OfferedAction, Topic},
    store::{Page, resources::Filter, revisions::Revision, timeline::Entry},
    web::{
        extract::{Caller, Id, ListQuery, NoFilter},
        live,
        problem::Result,
    },
};

/// Resources that are not deleted
#[utoipa::path(get, path = "/resources", params(Filter, Paging), responses((status = 200, description = "Newest first", body = Page<Resource>)))]
pub async fn list_resources(
    caller: Caller,
    ListQuery(filter, window): ListQuery<Filter, ResourceId>,
) -> Result<Json<Page<Resource>>> {
    Ok(Json(caller.resources(&caller.actor, &filter, window).await?))
}

/// One resource, also after it was deleted
#[utoipa::path(get, path = "/resources/{id}", params(("id" = ResourceId, Path)), responses((status = 200, description = "The resource", body = Resource)))]
pub async fn get_resource(caller: Caller, Id(id): Id<ResourceId>) -> Result<Json<Resource>> {
    Ok(Json(caller.resource(&caller.actor, id).await?))
}

/// A resource's objects and their children, conditions, events and live YAML, at most a few seconds old
#[utoipa::path(get, path = "/resources/{id}/tree", params(("id" = ResourceId, Path)), responses((status = 200, description = "What is in the cluster", body = Inspection)))]
pub async fn get_tree(caller: Caller, Id(id): Id<ResourceId>) -> Result<Json<Inspection>> {
    let resource = caller.resource(&caller.actor, id).await?;
    Ok(Json(caller.inspect_with_components(&caller.actor, &resource).await?))
}

/// Why a resource has its health: its unhealthy objects, conditions, events, drift and recent timeline
#[utoipa::path(get, path = "/resources/{id}/diagnosis", params(("id" = ResourceId, Path)), responses((status = 200, description = "The diagnosis", body = Diagnosis)))]
pub async fn get_diagnosis(caller: Caller, Id(id): Id<ResourceId>) -> Result<Json<Diagnosis>> {
    Ok(Json(caller.diagnose(caller.resource(&caller.actor, id).await?).await?))
}

/// What has happened to a resource
#[utoipa::path(get, path = "/resources/{id}/timeline", params(("id" = ResourceId, Path), Paging), responses((status = 200, description = "Oldest first", body = Page<Entry>)))]
pub async fn get_timeline(
    caller: Caller,
    Id(id): Id<ResourceId>,
    ListQuery(NoFilter {}, window): ListQuery<NoFilter, i64>,
) -> Result<Json<Page<Entry>>> {
    Ok(Json(caller.timeline(&caller.resource(&caller.actor, id).await?, window).await?))
}

/// Follow a resource as server-sent events
#[utoipa::path(get, path = "/resources/{id}/events", params(("id" = ResourceId, Path)), responses((status = 200, description = "Each `data` is the resource, the first at once", content_type = "text/event-stream", body = String)))]
pub async fn follow_resource(caller: Caller, Id(id): Id<ResourceId>) -> Result<Response> {
    live::stream_changes(caller, Topic::Resource(id), move |caller| async move {
        Ok(json!(caller.resource(&caller.actor, id).await?).to_string())
    })
    .await
}

/// Read a resource's credentials from the cluster. The reading is audited
#[utoipa::path(post, path = "/resources/{id}/credentials", params(("id" = ResourceId, Path)), responses((status = 200, description = "The Secret's keys and values", body = std::collections::BTreeMap<String, String>,
    headers(("Automat-Base64-Keys" = String, description = "The keys whose values are not text, and so are in base64, separated by commas. Absent if there are none")))))]
pub async fn read_credentials(caller: Caller, Id(id): Id<ResourceId>) -> Result<Response> {
    let credentials = caller.credentials(&caller.actor, id).await?;
    let keys = Some(credentials.base64_keys.join(",")).filter(|keys| !keys.is_empty());
    Ok((keys.map(|keys| [("automat-base64-keys", keys)]), Json(credentials.values)).into_response())
}

/// Every revision of a resource, with its inputs
#[utoipa::path(get, path = "/resources/{id}/revisions", params(("id" = ResourceId, Path), Paging), responses((status = 200, description = "Newest first", body = Page<Revision>)))]
pub async fn list_revisions(
    caller: Caller,
    Id(id): Id<ResourceId>,
    ListQuery(NoFilter {}, window): ListQuery<NoFilter, i32>,
) -> Result<Json<Page<Revision>>> {
    Ok(Json(caller.revisions(&caller.resource(&caller.actor, id).await?, window).await?))
}

/// A resource's actions
#[utoipa::path(get, path = "/resources/{id}/actions", params(("id" = ResourceId, Path)), responses((status = 200, description = "In the offering's order", body = Page<OfferedAction>)))]
pub async fn list_actions(caller: Caller, Id(id): Id<ResourceId>) -> Result<Json<Page<OfferedAction>>> {
    Ok(single_page(caller.actions(&caller.resource(&caller.actor, id).await?).await?))
}

/// What a resource's actions have made, with its health
#[utoipa::path(get, path = "/resources/{id}/products", params(("id" = ResourceId, Path)), responses((status = 200, description = "The newest 20", body = Page<ActionObject>)))]
pub async fn list_products(caller: Caller, Id(id): Id<ResourceId>) -> Result<Json<Page<ActionObject>>> {
    Ok(single_page(caller.action_objects(&caller.resource(&caller.actor, id).await?).await?))
}

/// The resources that refer to this one, and so keep it from being deleted
#[utoipa::path(get, path = "/resources/{id}/users", params(("id" = ResourceId, Path)), responses((status = 200, description = "Up to 20, by name", body = Page<NamedResource>)))]
pub async fn list_users(caller: Caller, Id(id): Id<ResourceId>) -> Result<Json<Page<NamedResource>>> {
    Ok(single_page(caller.users(&caller.resource(&caller.actor, id).await?).await?))
}

/// A stack's components, and how far each has come
#[utoipa::path(get, path = "/resources/{id}/components", params(("id" = ResourceId, Path)), responses((status = 200, description = "Empty for a resource that is no stack", body = Components)))]
pub async fn list_components(caller: Caller, Id(id): Id<ResourceId>) -> Result<Json<Components>> {
    Ok(Json(caller.components(&caller.resource(&caller.actor, id).await?).await?))
}
