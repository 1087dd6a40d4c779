//! API routes for platform policies. The policies themselves are changed in the cluster.

use axum::Json;

use super::{Paging, single_page};
use crate::{
    model::{Resource, ResourceId},
    portal::{BulkUpdate, BulkUpdateResult, PolicyReport},
    store::Page,
    web::{
        extract::{Caller, Id, JsonBody, ListQuery, NoFilter},
        problem::Result,
    },
};

/// The platform policies, for admins and auditors
#[utoipa::path(get, path = "/policies", responses((status = 200, description = "By name", body = Page<PolicyReport>)))]
pub async fn list_policies(caller: Caller) -> Result<Json<Page<PolicyReport>>> {
    Ok(single_page(caller.policies(&caller.actor).await?))
}

/// The resources that match a policy and lack its lifetime, for admins and auditors
#[utoipa::path(get, path = "/policies/{name}/lifetimes", params(("name" = String, Path), Paging), responses((status = 200, description = "Newest first", body = Page<Resource>)))]
pub async fn list_lacking_lifetime(
    caller: Caller,
    Id(name): Id<String>,
    ListQuery(NoFilter {}, window): ListQuery<NoFilter, ResourceId>,
) -> Result<Json<Page<Resource>>> {
    Ok(Json(caller.lacking_lifetime(&caller.actor, &name, window).await?))
}

/// Request a policy's lifetime for each resource that lacks it, for admins
#[utoipa::path(post, path = "/policies/{name}/lifetimes", params(("name" = String, Path)), request_body = Option<BulkUpdate>, responses((status = 200, description = "For each resource, its request or why it got none", body = Page<BulkUpdateResult>)))]
pub async fn apply_lifetime(
    caller: Caller,
    Id(name): Id<String>,
    JsonBody(bulk, _): JsonBody<BulkUpdate>,
) -> Result<Json<Page<BulkUpdateResult>>> {
    Ok(single_page(caller.apply_lifetime(&caller.actor, &name, &bulk).await?))
}
