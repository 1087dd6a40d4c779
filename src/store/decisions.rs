//! Approvals and rejections of requests. They are read together with their request, in `requests`.

use sqlx::PgConnection;

use super::Result;
use crate::model::{PersonId, RequestId};

pub async fn insert(
    db: &mut PgConnection,
    request: RequestId,
    person: PersonId,
    name: &str,
    approved: bool,
    comment: Option<&str>,
) -> Result<()> {
    sqlx::query!(
        "insert into decisions (request_id, person_id, name, approved, comment) values ($1, $2, $3, $4, $5)",
        request.0,
        person.0,
        name,
        approved,
        comment
    )
    .execute(db)
    .await?;
    Ok(())
}
