use axum::Json;

use super::Paging;
use crate::{
    store::{
        Page,
        audit::{Entry, Filter},
    },
    web::{
        extract::{Caller, Listed},
        problem::Result,
    },
};

/// The audit log, for admins
#[utoipa::path(get, path = "/audit", params(Filter, Paging), responses((status = 200, description = "Newest first", body = Page<Entry>)))]
pub async fn list_audit(
    caller: Caller,
    Listed(filter, window): Listed<Filter, i64>,
) -> Result<Json<Page<Entry>>> {
    Ok(Json(caller.audit(&caller.actor, &filter, window).await?))
}
