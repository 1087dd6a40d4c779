//! Command lines that wait for someone to confirm their code in a browser. Only a hash of each one's secret is stored.

use std::time::Duration;

use sqlx::PgConnection;

use super::Result;
use crate::model::{PersonId, Time};

/// How long a login waits for its confirmation.
pub const TIMEOUT: Duration = Duration::from_mins(10);

pub struct Login {
    pub code: String,
    /// What the command line says that it runs on.
    pub client: String,
    /// The address that it came from.
    pub source: String,
    pub created_at: Time,
    /// These three are set by the confirmation.
    pub person_id: Option<PersonId>,
    pub groups: Option<Vec<String>>,
    pub lifetime_seconds: Option<f64>,
}

macro_rules! logins {
    ($rest:tt $(, $argument:expr)*) => {
        sqlx::query_as!(
            Login,
            r#"select code, client, source, created_at, person_id as "person_id: _", groups, lifetime_seconds
               from logins where created_at > clock() - make_interval(secs => $1) and "# + $rest,
            TIMEOUT.as_secs_f64()
            $(, $argument)*
        )
    };
}

pub async fn insert(
    db: &mut PgConnection,
    hash: &[u8],
    code: &str,
    client: &str,
    source: &str,
) -> Result<()> {
    sqlx::query!(
        "insert into logins (hash, code, client, source) values ($1, $2, $3, $4)",
        hash,
        code,
        client,
        source
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn lock_by_hash(db: &mut PgConnection, hash: &[u8]) -> Result<Option<Login>> {
    logins!("hash = $2 for update", hash).fetch_optional(db).await
}

pub async fn lock_unconfirmed(db: &mut PgConnection, code: &str) -> Result<Option<Login>> {
    logins!("code = $2 and person_id is null for update", code).fetch_optional(db).await
}

pub async fn confirm(
    db: &mut PgConnection,
    code: &str,
    person: PersonId,
    groups: &[String],
    lifetime: Duration,
) -> Result<()> {
    sqlx::query!(
        "update logins set person_id = $2, groups = $3, lifetime_seconds = $4 where code = $1",
        code,
        person.0,
        groups,
        lifetime.as_secs_f64()
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn delete(db: &mut PgConnection, code: &str) -> Result<()> {
    sqlx::query!("delete from logins where code = $1", code).execute(db).await?;
    Ok(())
}

pub async fn delete_old(db: &mut PgConnection) -> Result<()> {
    sqlx::query!(
        "delete from logins where created_at < clock() - make_interval(secs => $1)",
        TIMEOUT.as_secs_f64()
    )
    .execute(db)
    .await?;
    Ok(())
}
