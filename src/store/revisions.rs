//! A resource's revisions, which are read from the requests that created them, and whether it is outdated.

use serde::Serialize;
use serde_json::Value;
use sqlx::{PgConnection, types::Json};

use super::{Page, Result, Window};
use crate::{
    model::{Phase, Promotion, Request, RequestId, ResourceId, Revised, Time},
    values::footprint,
};

#[derive(Serialize, utoipa::ToSchema)]
pub struct Revision {
    pub revision: i32,
    #[schema(value_type = Object)]
    pub inputs: Value,
    pub monthly_cost: Option<f64>,
    pub request_id: RequestId,
    pub requested_by: String,
    pub reason: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub at: Time,
    pub promoted_from: Option<Promotion>,
    #[serde(skip)]
    pub requester: Value,
}

/// Newest first.
pub async fn list(
    db: &mut PgConnection,
    resource: ResourceId,
    window: Window<i32>,
) -> Result<Page<Revision>> {
    let query = sqlx::query!(
        r#"select distinct on (revision) revision, revises as "revises!: Json<Revised>", monthly_cost, id, requester_name, reason,
                  coalesce(finished_at, created_at) as "at!"
           from requests where resource_id = $1 and revises is not null and steps_done > 0 and revision < $2
           order by revision desc, id desc limit $3"#,
        resource.0,
        window.after.unwrap_or(i32::MAX),
        window.fetch(),
    );
    let revisions = query.map(|row| Revision {
        revision: row.revision,
        inputs: row.revises.0.inputs,
        requester: row.revises.0.requester,
        promoted_from: row.revises.0.promoted_from,
        monthly_cost: row.monthly_cost,
        request_id: row.id.into(),
        requested_by: row.requester_name,
        reason: row.reason,
        at: row.at,
    });
    window
        .page_by_size(
            revisions.fetch(db),
            |revision| revision.revision,
            |revision| footprint(&revision.inputs),
        )
        .await
}

pub async fn get(db: &mut PgConnection, resource: ResourceId, revision: i32) -> Result<Option<Revision>> {
    let page = list(db, resource, Window { after: Some(revision.saturating_add(1)), limit: 1 }).await?;
    Ok(page.items.into_iter().find(|found| found.revision == revision))
}

/// Makes the request's revision the resource's current one, and sets `phase` if it is given. An adopted resource
/// gets its owner here.
pub async fn set_current(
    db: &mut PgConnection,
    request: &Request,
    revised: &Revised,
    phase: Option<Phase>,
) -> Result<()> {
    sqlx::query!(
        "update resources set managed = true, reappeared = false, revision = $2, inputs = $3, monthly_cost = $4,
                              refers_to = $5, offering_version = $6, behind = null, retire_at = null,
                              phase = coalesce($7, phase), promoted_from = $10,
                              owner_id = coalesce(owner_id, $8), owner_name = coalesce(owner_name, $9)
         where id = $1",
        request.resource_id.0,
        request.revision,
        revised.inputs,
        request.monthly_cost,
        &revised.refers_to as _,
        revised.offering_version,
        phase as _,
        request.requested_by.id,
        request.requested_by.name,
        revised.promoted_from.as_ref().map(|promotion| serde_json::json!(promotion)),
    )
    .execute(db)
    .await?;
    Ok(())
}

/// For a promotion that found the resource with its inputs already.
pub async fn set_promoted_from(db: &mut PgConnection, id: ResourceId, promotion: &Promotion) -> Result<()> {
    sqlx::query!("update resources set promoted_from = $2 where id = $1", id.0, serde_json::json!(promotion))
        .execute(db)
        .await?;
    Ok(())
}

/// Up to 100 resources that have not been compared with this version of their offering.
pub async fn uncompared(
    db: &mut PgConnection,
    cluster: &str,
    offering: &str,
    version: &str,
) -> Result<Vec<ResourceId>> {
    // An index can serve `<` and `>`, but not `<>`.
    sqlx::query_scalar!(
        r#"select id as "id: ResourceId" from resources
           where phase = 'live' and managed and offering = $1 and (offering_version < $2 or offering_version > $2) and cluster = $3 limit 100"#, offering, version, cluster,
    )
    .fetch_all(db)
    .await
}

pub async fn set_compared(
    db: &mut PgConnection,
    id: ResourceId,
    version: &str,
    outdated: Option<&str>,
    is_refused: bool,
    refers_to: &[ResourceId],
) -> Result<()> {
    sqlx::query!(
        "update resources set offering_version = $2, behind = $3, refers_to = $4, update_refused = $5 where id = $1",
        id.0,
        version,
        outdated,
        refers_to as _,
        is_refused,
    )
    .execute(db)
    .await?;
    Ok(())
}
