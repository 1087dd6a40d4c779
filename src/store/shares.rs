//! The people with whom a resource is shared. A share that has ended is ignored, and stays until it is replaced.

use sqlx::PgConnection;

use super::Result;
use crate::model::{NamedPerson, PersonId, ResourceId, Share};

/// A later share with the same person replaces the earlier one.
pub async fn put(db: &mut PgConnection, resource: ResourceId, share: &Share) -> Result<()> {
    sqlx::query!(
        "insert into shares (person_id, resource_id, until) select id, $2, $3 from people where id = $1 and offboarded_at is null
         on conflict (person_id, resource_id) do update set until = $3",
        share.person.id,
        resource.0,
        share.until,
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn of(db: &mut PgConnection, resource: ResourceId) -> Result<Vec<Share>> {
    sqlx::query!(
        "select id, name, until from shares join people on id = person_id where resource_id = $1 and until > clock() order by name",
        resource.0
    )
    .map(|row| Share { person: NamedPerson { id: row.id, name: row.name }, until: row.until })
    .fetch_all(db)
    .await
}

/// Ends the person's share of one resource, or of all.
pub async fn end(db: &mut PgConnection, person: PersonId, resource: Option<ResourceId>) -> Result<()> {
    sqlx::query!(
        "delete from shares where person_id = $1 and resource_id = coalesce($2, resource_id)",
        person.0,
        resource as _
    )
    .execute(db)
    .await?;
    Ok(())
}
