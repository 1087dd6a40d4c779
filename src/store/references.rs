//! Resources that name other resources in their inputs.

use serde::Serialize;
use sqlx::PgConnection;

use super::{ResourceId, Result};
use crate::crd::Pick;

#[derive(Serialize, utoipa::ToSchema)]
pub struct Named {
    pub id: ResourceId,
    pub offering: String,
    pub name: String,
}

/// The team's resources that a pick of these names means.
pub async fn picked(
    db: &mut PgConnection,
    cluster: &str,
    team: &str,
    pick: &Pick,
    names: &[&str],
) -> Result<Vec<ResourceId>> {
    let target = pick.target();
    sqlx::query_scalar!(
        r#"select id as "id: ResourceId" from resources
           where (cluster, team) = ($1, $2) and name = any($3) and phase <> 'deleted' and (offering = $4 or (api_group, kind) = ($5, $6))"#,
        cluster,
        team,
        names as _,
        pick.offering,
        target.as_ref().map(|target| target.group()),
        pick.kind,
    )
    .fetch_all(db)
    .await
}

/// Those that name this one, or would through an open request.
pub async fn to(db: &mut PgConnection, id: ResourceId) -> Result<Vec<Named>> {
    sqlx::query_as!(
        Named,
        r#"select id as "id!", offering as "offering!", name as "name!" from resources
           where refers_to <> '{}' and refers_to @> array[$1::uuid] and phase <> 'deleted' and id <> $1
           union
           select resource_id, offering, name from requests
           where finished_at is null and revises -> 'refers_to' ? $1::text and resource_id <> $1
           order by 3 limit 20"#,
        id.0,
    )
    .fetch_all(db)
    .await
}

/// Keeps these from being deleted until the transaction ends. Gives the name of one that is going already.
pub async fn hold(db: &mut PgConnection, ids: &[ResourceId]) -> Result<Option<String>> {
    sqlx::query!("select from resources where id = any($1) order by id for share", ids as _)
        .execute(&mut *db)
        .await?;
    sqlx::query_scalar!(
        "select name from resources r where id = any($1)
           and (phase in ('deleting', 'deleted') or exists (select from requests where resource_id = r.id and finished_at is null and operation = 'delete'))",
        ids as _,
    )
    .fetch_optional(db)
    .await
}
