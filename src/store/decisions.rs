//! Approvals and rejections of requests. They are read together with their request, in `requests`.

use sqlx::PgConnection;

use super::Result;
use crate::model::{Capacity, PersonId, RequestId, lifecycle::Event};

pub async fn insert(
    db: &mut PgConnection,
    request: RequestId,
    person: PersonId,
    name: &str,
    event: &Event,
    comment: Option<&str>,
) -> Result<()> {
    sqlx::query!(
        "insert into decisions (request_id, person_id, name, approved, comment, break_glass) values ($1, $2, $3, $4, $5, $6)",
        request.0,
        person.0,
        name,
        matches!(event, Event::Approve(_)),
        comment,
        *event == Event::Approve(Capacity::BreakGlass),
    )
    .execute(db)
    .await?;
    Ok(())
}
