//! Personal and team API tokens. Only a hash of each secret is stored.

use std::time::Duration;

use serde::Serialize;
use sqlx::{PgConnection, types::Json};

use super::{Page, Result, Window};
use crate::model::{PersonId, Scope, Time, TokenId, TokenLimits, text_enum};

text_enum! {
    #[schema(as = TokenState)]
    pub enum State {
        Active,
        Expired,
        Revoked,
    }
}

#[derive(Clone, Serialize, utoipa::ToSchema)]
pub struct Token {
    pub id: TokenId,
    pub name: String,
    /// Null for a personal token.
    pub team: Option<String>,
    /// The first characters of its secret. Null for a token that is older than this field.
    pub prefix: Option<String>,
    pub scope: Scope,
    #[schema(value_type = TokenLimits)]
    pub limits: Json<TokenLimits>,
    pub state: State,
    /// For an active team token whose creator may have left the team: why it should be replaced.
    pub warning: Option<String>,
    pub maker_id: PersonId,
    pub maker_name: String,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
    #[schema(value_type = String, format = DateTime)]
    pub expires_at: Time,
    /// To the minute.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub last_used_at: Option<Time>,
    #[serde(skip)]
    pub groups: Vec<String>,
    /// Seconds since the token's creator last signed in.
    #[serde(skip)]
    pub unconfirmed_for: f64,
    /// The creator's groups at their last sign-in.
    #[serde(skip)]
    pub maker_groups: Vec<String>,
    #[serde(skip)]
    pub is_maker_offboarded: bool,
}

macro_rules! tokens {
    ($before:tt, $rest:tt $(, $argument:expr)* $(,)?) => {
        sqlx::query_as!(
            Token,
            $before + r#" select t.id, t.name, t.team, t.scope as "scope: _", t.maker_id, p.name as maker_name, t.created_at,
                      t.expires_at, t.used_at as last_used_at, t.groups, t.prefix, t.limits as "limits: _", null::text as warning,
                      p.groups as maker_groups, p.offboarded_at is not null as "is_maker_offboarded!",
                      extract(epoch from clock() - p.signed_in_at)::float8 as "unconfirmed_for!",
                      case when t.revoked_at is not null then 'revoked' when t.expires_at <= clock() then 'expired'
                           else 'active' end as "state!: _"
               from tokens t join people p on p.id = t.maker_id "# + $rest
            $(, $argument)*
        )
    };
}

pub struct New<'a> {
    pub name: &'a str,
    pub team: Option<&'a str>,
    pub scope: Scope,
    pub limits: &'a TokenLimits,
    pub creator: PersonId,
    pub groups: &'a [String],
    pub lifetime: Duration,
}

pub async fn insert(db: &mut PgConnection, hash: &[u8], prefix: &str, new: &New<'_>) -> Result<Token> {
    let id = TokenId::generate();
    sqlx::query!(
        "insert into tokens (id, hash, name, team, scope, maker_id, groups, expires_at, prefix, limits)
         values ($1, $2, $3, $4, $5, $6, $7, clock() + make_interval(secs => $8), $9, $10)",
        id.0,
        hash,
        new.name,
        new.team,
        new.scope as _,
        new.creator.0,
        new.groups,
        new.lifetime.as_secs_f64(),
        prefix,
        serde_json::json!(new.limits),
    )
    .execute(&mut *db)
    .await?;
    get(db, id).await?.ok_or(sqlx::Error::RowNotFound)
}

pub async fn get(db: &mut PgConnection, id: TokenId) -> Result<Option<Token>> {
    tokens!("", "where t.id = $1", id.0).fetch_optional(db).await
}

/// The active token with one of these hashes. `is_activity` updates its last use, at most once a minute.
pub async fn active(db: &mut PgConnection, hashes: &[Vec<u8>], is_activity: bool) -> Result<Option<Token>> {
    tokens!(
        "with used as (update tokens set used_at = clock() where hash = any($1) and $2 and revoked_at is null and expires_at > clock()
                       and (used_at is null or used_at < clock() - interval '1 minute'))",
        "where t.hash = any($1) and t.revoked_at is null and t.expires_at > clock()",
        hashes, is_activity,
    )
    .fetch_optional(db)
    .await
}

/// Lists the tokens of `owner` and of `teams`, newest first. With no `teams`, it lists every token.
pub async fn list(
    db: &mut PgConnection,
    owner: Option<PersonId>,
    teams: Option<&[String]>,
    window: Window<TokenId>,
) -> Result<Page<Token>> {
    let query = tokens!(
        "",
        "where ($2::text[] is null or t.team = any($2) or (t.team is null and t.maker_id = $1)) and ($3::uuid is null or t.id < $3)
         order by t.id desc limit $4",
        owner as _, teams, window.after as _, window.fetch(),
    );
    Ok(window.page(query.fetch_all(db).await?, |token| token.id))
}

/// The active tokens of one team, or without one those of every team.
pub async fn active_of_teams(db: &mut PgConnection, team: Option<&str>) -> Result<Vec<Token>> {
    tokens!("", "where t.team = coalesce($1, t.team) and t.revoked_at is null and t.expires_at > clock() order by t.id", team)
        .fetch_all(db)
        .await
}

pub async fn active_created_by(db: &mut PgConnection, creator: PersonId) -> Result<Vec<Token>> {
    tokens!(
        "",
        "where t.maker_id = $1 and t.revoked_at is null and t.expires_at > clock() order by t.id",
        creator.0
    )
    .fetch_all(db)
    .await
}

/// Returns false if the token was already revoked.
pub async fn revoke(db: &mut PgConnection, id: TokenId) -> Result<bool> {
    Ok(sqlx::query!("update tokens set revoked_at = clock() where id = $1 and revoked_at is null", id.0)
        .execute(db)
        .await?
        .rows_affected()
        > 0)
}
