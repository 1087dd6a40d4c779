use serde::{Deserialize, Serialize};
use sqlx::PgConnection;

use super::{PersonId, RequestId, Result, Time};

/// One person's word on a request.
#[derive(Clone, Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Decision {
    pub person_id: PersonId,
    pub name: String,
    pub approved: bool,
    pub comment: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub at: Time,
}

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
