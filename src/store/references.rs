//! Resources that name other resources in their inputs.

use sqlx::PgConnection;

use super::Result;
use crate::{
    crd::{Pick, Target},
    model::{NamedResource, Placement, ResourceId},
};

/// The resources in one place that these names refer to, in an input with this `pick`.
pub async fn picked(
    db: &mut PgConnection,
    place: &Placement,
    pick: &Pick,
    names: &[&str],
) -> Result<Vec<ResourceId>> {
    let target = pick.target();
    sqlx::query_scalar!(
        r#"select id as "id!: ResourceId" from resources
           where (cluster, team, namespace) = ($1, $2, $7) and name = any($3) and phase <> 'deleted' and (offering = $4 or (api_group, kind) = ($5, $6))
           union select id from objects o join resources r on r.id = o.resource_id
           where (o.cluster, o.api_group, o.kind, o.namespace, role) = ($1, $5, $6, '', 'target') and o.name = any($3) and r.namespace = $7"#,
        place.cluster,
        place.team,
        names as _,
        pick.offering,
        target.as_ref().map(|target| target.group()),
        pick.kind,
        place.namespace,
    )
    .fetch_all(db)
    .await
}

/// The resources that have the picked object as their target or as a companion.
pub async fn holding(
    db: &mut PgConnection,
    place: &Placement,
    kind: &Target,
    name: &str,
) -> Result<Vec<ResourceId>> {
    sqlx::query_scalar!(
        r#"select resource_id as "id: ResourceId" from objects where (cluster, api_group, kind, namespace, name) = ($1, $2, $3, $4, $5)"#,
        place.cluster,
        kind.group(),
        kind.kind,
        place.namespace,
        name,
    )
    .fetch_all(db)
    .await
}

/// The resources that refer to this one, or will once their open request is delivered.
pub async fn users_of(db: &mut PgConnection, id: ResourceId) -> Result<Vec<NamedResource>> {
    sqlx::query_as!(
        NamedResource,
        r#"select distinct id as "id!", offering as "offering!", name as "name!" from users_of($1) order by 3 limit 20"#,
        id.0,
    )
    .fetch_all(db)
    .await
}

/// Blocks the deletion of these resources and their stacks until the transaction ends. Returns the name of one that is
/// already deleted or being deleted. The stack of `user` itself is left out, because that deletes `user` first.
pub async fn lock_against_deletion(
    db: &mut PgConnection,
    ids: &[ResourceId],
    user: ResourceId,
) -> Result<Option<String>> {
    let locked = sqlx::query_scalar!(
        "select id from resources
         where id = any($1 || array(select parent_id from resources where id = any($1) and parent_id is not null
                                    except select parent_id from resources where id = $2))
         order by id for share",
        ids as _,
        user.0,
    );
    let locked = locked.fetch_all(&mut *db).await?;
    sqlx::query_scalar!(
        "select name from resources r where id = any($1)
           and (phase in ('deleting', 'deleted') or exists (select from requests where resource_id = r.id and finished_at is null and operation = 'delete'))",
        &locked,
    )
    .fetch_optional(db)
    .await
}
