//! People and their sessions.

use std::time::Duration;

use serde::Serialize;
use sqlx::PgConnection;
use uuid::Uuid;

use super::{PersonId, Result, words};

words! {
    pub enum WhoKind {
        Person,
        /// Automat itself.
        System,
    }
}

/// Who did something.
#[derive(Clone, Debug, PartialEq, Serialize, utoipa::ToSchema)]
pub struct Who {
    pub id: Uuid,
    pub name: String,
    pub kind: WhoKind,
}

/// What an identity provider says of someone.
#[derive(Clone)]
pub struct Identity {
    pub issuer: String,
    pub subject: String,
    pub name: String,
    pub email: Option<String>,
    pub groups: Vec<String>,
}

pub struct Person {
    pub id: PersonId,
    pub issuer: String,
    pub name: String,
    pub email: Option<String>,
    pub groups: Vec<String>,
}

/// Records a sign-in, which also confirms the person's groups.
pub async fn confirm(db: &mut PgConnection, identity: &Identity) -> Result<Person> {
    sqlx::query_as!(
        Person,
        "insert into people (id, issuer, subject, name, email, groups) values ($1, $2, $3, $4, $5, $6)
         on conflict (issuer, subject) do update set name = $4, email = $5, groups = $6, signed_in_at = clock()
         returning id, issuer, name, email, groups",
        PersonId::generate().0,
        identity.issuer,
        identity.subject,
        identity.name,
        identity.email,
        &identity.groups,
    )
    .fetch_one(db)
    .await
}

pub async fn start_session(db: &mut PgConnection, hash: &[u8], person: PersonId) -> Result<()> {
    sqlx::query!("insert into sessions (hash, person_id) values ($1, $2)", hash, person.0)
        .execute(db)
        .await?;
    Ok(())
}

pub async fn by_session(db: &mut PgConnection, hash: &[u8], longest: Duration) -> Result<Option<Person>> {
    sqlx::query_as!(
        Person,
        "select p.id, p.issuer, p.name, p.email, p.groups from sessions s join people p on p.id = s.person_id
         where s.hash = $1 and s.created_at > clock() - make_interval(secs => $2)",
        hash,
        longest.as_secs_f64(),
    )
    .fetch_optional(db)
    .await
}

pub async fn end_session(db: &mut PgConnection, hash: &[u8]) -> Result<()> {
    sqlx::query!("delete from sessions where hash = $1", hash).execute(db).await?;
    Ok(())
}

pub async fn forget_old_sessions(db: &mut PgConnection, longest: Duration) -> Result<()> {
    sqlx::query!(
        "delete from sessions where created_at < clock() - make_interval(secs => $1)",
        longest.as_secs_f64()
    )
    .execute(db)
    .await?;
    Ok(())
}
