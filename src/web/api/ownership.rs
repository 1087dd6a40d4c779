//! API routes for whom a resource belongs to: its owner, labels and shares, and its passing to another team.

use std::collections::BTreeMap;

use axum::{Json, extract::Path, response::Response};
use serde::Deserialize;
use utoipa::ToSchema;

use super::{
    requests::{DryRun, IdempotencyKey, Submitted, submit},
    single_page,
};
use crate::{
    model::{Error, PersonId, Resource, ResourceCommand, ResourceId, Share},
    portal::{Stranded, Transfer},
    store::Page,
    web::{
        extract::{Caller, Id, JsonBody, Query},
        problem::Result,
    },
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewOwner {
    /// A member's id, email address or name, or `me`.
    #[schema(example = "me")]
    owner: String,
}

/// Change a resource's owner
#[utoipa::path(put, path = "/resources/{id}/owner", params(("id" = ResourceId, Path)), request_body = NewOwner, responses((status = 200, description = "The resource", body = Resource)))]
pub async fn set_owner(
    caller: Caller,
    Id(id): Id<ResourceId>,
    JsonBody(body, _): JsonBody<NewOwner>,
) -> Result<Json<Resource>> {
    Ok(Json(caller.set_owner(&caller.actor, id, &body.owner).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct LabelChange {
    /// Null removes a label. Those that are not named stay.
    #[schema(value_type = Object, example = json!({"service": "checkout"}))]
    labels: BTreeMap<String, Option<String>>,
}

/// Set and remove a resource's labels
#[utoipa::path(patch, path = "/resources/{id}/labels", params(("id" = ResourceId, Path)), request_body = LabelChange, responses((status = 200, description = "The resource", body = Resource)))]
pub async fn change_labels(
    caller: Caller,
    Id(id): Id<ResourceId>,
    JsonBody(body, _): JsonBody<LabelChange>,
) -> Result<Json<Resource>> {
    Ok(Json(caller.change_labels(&caller.actor, id, &body.labels).await?))
}

/// The people with whom a resource is shared now
#[utoipa::path(get, path = "/resources/{id}/shares", params(("id" = ResourceId, Path)), responses((status = 200, description = "The shares", body = Page<Share>)))]
pub async fn list_shares(caller: Caller, Id(id): Id<ResourceId>) -> Result<Json<Page<Share>>> {
    Ok(single_page(caller.shares(&caller.actor, &caller.resource(&caller.actor, id).await?).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewShare {
    /// The id, email address or name of someone who has signed in.
    #[schema(example = "analyst@example.com")]
    person: String,
    /// A time in RFC 3339, or a duration from now. At most 90 days away.
    #[schema(example = "1d")]
    until: String,
    reason: Option<String>,
}

/// Request that one person can see a resource and reveal its credentials, until a set time
#[utoipa::path(post, path = "/resources/{id}/shares", params(("id" = ResourceId, Path), DryRun, IdempotencyKey), request_body = NewShare, responses(Submitted))]
pub async fn share(
    caller: Caller,
    Id(resource): Id<ResourceId>,
    Query(DryRun { dry_run }): Query<DryRun>,
    JsonBody(NewShare { person, until, reason }, key): JsonBody<NewShare>,
) -> Result<Response> {
    submit(&caller, ResourceCommand::Share { person, until }.on(resource, reason), dry_run, key).await
}

/// End a share now
#[utoipa::path(delete, path = "/resources/{id}/shares/{person}", params(("id" = ResourceId, Path), ("person" = PersonId, Path)), responses((status = 200, description = "The shares that are left", body = Page<Share>)))]
pub async fn unshare(
    caller: Caller,
    Id(id): Id<ResourceId>,
    path: Path<(String, String)>,
) -> Result<Json<Page<Share>>> {
    let Path((_, person)) = path;
    let person = person.parse().map_err(|_| Error::NotFound("share"))?;
    Ok(single_page(caller.unshare(&caller.actor, id, person).await?))
}

/// The resources in a namespace that their team no longer has, for admins and auditors
#[utoipa::path(get, path = "/transfers", responses((status = 200, description = "One entry for each team and namespace", body = Page<Stranded>)))]
pub async fn list_stranded(caller: Caller) -> Result<Json<Page<Stranded>>> {
    Ok(single_page(caller.stranded(&caller.actor).await?))
}

/// Pass a namespace's resources to the team that has it now, for admins. The cluster is not touched
#[utoipa::path(post, path = "/transfers", request_body = Transfer, responses((status = 200, description = "What is still stranded", body = Page<Stranded>)))]
pub async fn transfer(caller: Caller, JsonBody(body, _): JsonBody<Transfer>) -> Result<Json<Page<Stranded>>> {
    Ok(single_page(caller.transfer(&caller.actor, &body).await?))
}
