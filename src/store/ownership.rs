//! Whom resources belong to: their owners, their labels, and the teams that have their namespaces.

use sqlx::PgConnection;

use super::Result;
use crate::model::{Labels, NamedPerson, Placement, ResourceId};

/// A stack's components get the owner too.
pub async fn set_owner(db: &mut PgConnection, id: ResourceId, owner: &NamedPerson) -> Result<()> {
    sqlx::query!(
        "update resources set owner_id = $2, owner_name = $3 where id = $1 or parent_id = $1",
        id.0,
        owner.id,
        owner.name
    )
    .execute(db)
    .await?;
    Ok(())
}

/// A stack's components get the labels too.
pub async fn set_labels(db: &mut PgConnection, id: ResourceId, labels: &Labels) -> Result<()> {
    sqlx::query!(
        "update resources set labels = $2 where id = $1 or parent_id = $1",
        id.0,
        serde_json::json!(labels)
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Every place that has a resource which is not deleted. It jumps through the index, and so reads one row for each place.
pub async fn places_in_use(db: &mut PgConnection) -> Result<Vec<Placement>> {
    sqlx::query_as!(
        Placement,
        r#"with recursive places as (
               (select team, cluster, namespace from resources where phase <> 'deleted' order by 1, 2, 3 limit 1)
               union all
               select next.* from places p, lateral (
                   select team, cluster, namespace from resources r
                   where phase <> 'deleted' and (r.team, r.cluster, r.namespace) > (p.team, p.cluster, p.namespace)
                   order by 1, 2, 3 limit 1) next)
           select team as "team!", cluster as "cluster!", namespace as "namespace!" from places"#
    )
    .fetch_all(db)
    .await
}

pub async fn count_in(db: &mut PgConnection, place: &Placement) -> Result<i64> {
    let query = sqlx::query_scalar!(
        r#"select count(*) as "count!" from resources where (team, cluster, namespace) = ($1, $2, $3) and phase <> 'deleted'"#,
        place.team,
        place.cluster,
        place.namespace,
    );
    query.fetch_one(db).await
}

/// Gives every resource of a place to the team `to`, with its requests. Returns those that are not deleted.
pub async fn transfer(tx: &mut PgConnection, from: &Placement, to: &str) -> Result<Vec<ResourceId>> {
    let moved = sqlx::query!(
        r#"with moved as (update resources set team = $4, offering_version = '' where (team, cluster, namespace) = ($1, $2, $3) returning id, phase),
                recorded as (insert into transfers (resource_id, from_team) select id, $1 from moved)
           select id as "id!", phase <> 'deleted' as "exists!" from moved"#,
        from.team,
        from.cluster,
        from.namespace,
        to,
    );
    let moved = moved.fetch_all(&mut *tx).await?;
    // A statement of its own also sees a request that was stored while the first waited for its resource's lock.
    let ids: Vec<_> = moved.iter().map(|row| row.id).collect();
    sqlx::query!("update requests set team = $2 where resource_id = any($1)", &ids, to).execute(tx).await?;
    Ok(moved.into_iter().filter(|row| row.exists).map(|row| row.id.into()).collect())
}
