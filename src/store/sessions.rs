//! Browser sessions, and the sign-ins and sign-outs that are under way.

use std::time::Duration;

use sqlx::PgConnection;

use super::{
    Result,
    people::{Person, people},
};
use crate::model::{PersonId, ResourceId};

#[derive(Clone, Copy)]
pub struct Limits {
    pub idle: Duration,
    pub max_age: Duration,
}

pub async fn start(
    db: &mut PgConnection,
    hash: &[u8],
    person: PersonId,
    sealed_id_token: Option<&[u8]>,
) -> Result<()> {
    sqlx::query!(
        "insert into sessions (hash, person_id, sealed_id_token) values ($1, $2, $3)",
        hash,
        person.0,
        sealed_id_token
    )
    .execute(db)
    .await?;
    Ok(())
}

/// The person whose session this is. `is_activity` resets the idle timeout, at most once a minute or so, to avoid a
/// write on every page.
pub async fn person(
    db: &mut PgConnection,
    hash: &[u8],
    limits: Limits,
    is_activity: bool,
) -> Result<Option<Person>> {
    people!(
        "with session as (select person_id from sessions where hash = $1
                          and used_at > clock() - make_interval(secs => $2) and created_at > clock() - make_interval(secs => $3)),
              used as (update sessions set used_at = clock() from session
                       where hash = $1 and $4 and used_at < clock() - make_interval(secs => least(60, $2 / 20)))
         select",
        "from people where id = (select person_id from session)",
        hash, limits.idle.as_secs_f64(), limits.max_age.as_secs_f64(), is_activity,
    )
    .fetch_optional(db)
    .await
}

/// Returns the session's sealed ID token.
pub async fn end(db: &mut PgConnection, hash: &[u8]) -> Result<Option<Vec<u8>>> {
    let query = sqlx::query_scalar!("delete from sessions where hash = $1 returning sealed_id_token", hash);
    Ok(query.fetch_optional(db).await?.flatten())
}

pub async fn insert_sign_out(db: &mut PgConnection, hash: &[u8], sealed_id_token: &[u8]) -> Result<()> {
    sqlx::query!("insert into sign_outs (hash, sealed_id_token) values ($1, $2)", hash, sealed_id_token)
        .execute(db)
        .await?;
    Ok(())
}

/// The sealed ID token of a session that has ended in the last 15 minutes.
pub async fn recent_sign_out(db: &mut PgConnection, hash: &[u8]) -> Result<Option<Vec<u8>>> {
    sqlx::query_scalar!("select sealed_id_token from sign_outs where hash = $1 and created_at > clock() - interval '15 minutes'", hash)
        .fetch_optional(db)
        .await
}

pub async fn end_all_of(db: &mut PgConnection, person: PersonId) -> Result<u64> {
    Ok(sqlx::query!("delete from sessions where person_id = $1", person.0).execute(db).await?.rows_affected())
}

pub async fn delete_old(db: &mut PgConnection, limits: Limits) -> Result<()> {
    sqlx::query!(
        "with attempts as (delete from sign_in_attempts where created_at < clock() - interval '1 hour'),
              sign_outs as (delete from sign_outs where created_at < clock() - interval '1 hour')
         delete from sessions where created_at < clock() - make_interval(secs => $1)",
        limits.max_age.as_secs_f64()
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn start_attempt(db: &mut PgConnection, hash: &[u8], next: &str) -> Result<()> {
    sqlx::query!("insert into sign_in_attempts (hash, next) values ($1, $2)", hash, next).execute(db).await?;
    Ok(())
}

/// Deletes a sign-in attempt, and returns the URL to open after signing in.
pub async fn take_attempt(db: &mut PgConnection, hash: &[u8]) -> Result<Option<String>> {
    sqlx::query_scalar!("delete from sign_in_attempts where hash = $1 and created_at > clock() - interval '15 minutes' returning next", hash).fetch_optional(db).await
}
