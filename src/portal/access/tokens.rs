//! Creates, lists and revokes personal and team API tokens.

use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::{PgConnection, PgPool};
use utoipa::ToSchema;

use super::{DevRole, random_secret, sessions::hash};
use crate::{
    catalog::FieldError,
    model::{Actor, Error, Result, Scope, TokenId, allow},
    portal::{AuditKey, Portal},
    store::{
        Page, Window,
        audit::{Action, Subject},
        people,
        signals::{self, ChangeSignal},
        tokens::{self, New, Token},
    },
};

const MAX_LIFETIME_DAYS: u16 = 366;
const MAX_NAME_LENGTH: usize = 100;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = TokenOrder)]
pub struct CreateToken {
    #[serde(default)]
    pub name: String,
    /// Left out: a personal token.
    pub team: Option<String>,
    #[serde(default)]
    pub scope: Scope,
    /// How many days it works for. Left out: 30.
    #[schema(minimum = 1, maximum = 366)]
    pub days: Option<u16>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Issued)]
pub struct IssuedToken {
    #[serde(flatten)]
    pub token: Token,
    /// Shown this once.
    #[serde(serialize_with = "expose")]
    #[schema(value_type = String)]
    pub secret: SecretString,
}

fn expose<S: serde::Serializer>(secret: &SecretString, out: S) -> std::result::Result<S::Ok, S::Error> {
    out.serialize_str(secret.expose_secret())
}

impl Portal {
    pub async fn tokens(&self, actor: &Actor, window: Window<TokenId>) -> Result<Page<Token>> {
        let owner = actor.as_person();
        Ok(tokens::list(&mut *self.db.acquire().await?, owner, actor.visible_teams().as_deref(), window)
            .await?)
    }

    pub async fn create_token(&self, actor: &Actor, command: &CreateToken) -> Result<IssuedToken> {
        let (Some(creator), None) = (actor.person, actor.token) else {
            return Err(Error::Forbidden(
                "A token cannot make tokens. Sign in to the portal to make one.".into(),
            ));
        };
        if let Some(team) = &command.team {
            actor.must_act_for(team, "team")?;
            self.catalog().teams.get(team).ok_or(Error::NotFound("team"))?;
        }
        let name = command.name.trim();
        let days = command.days.unwrap_or(30);
        if name.is_empty() || name.chars().count() > MAX_NAME_LENGTH {
            return Err(FieldError::on(
                "name",
                format!(
                    "Give the token a name of up to {MAX_NAME_LENGTH} characters that says what it is for."
                ),
            )
            .into());
        }
        if !(1..=MAX_LIFETIME_DAYS).contains(&days) {
            return Err(
                FieldError::on("days", format!("A token lasts from 1 to {MAX_LIFETIME_DAYS} days.")).into()
            );
        }
        let mut tx = self.db.begin().await?;
        if !people::lock_if_active(&mut tx, creator).await? {
            return Err(Error::SignedOut);
        }
        let new = New {
            hash: &[],
            name,
            team: command.team.as_deref(),
            scope: command.scope,
            creator,
            groups: &actor.groups,
            lifetime: in_days(days),
        };
        let issued = issue(&mut tx, &self.settings.audit_key, actor, new).await?;
        tx.commit().await?;
        Ok(issued)
    }

    pub async fn revoke_token(&self, actor: &Actor, id: TokenId) -> Result<Token> {
        let mut tx = self.db.begin().await?;
        let token = tokens::get(&mut tx, id).await?.ok_or(Error::NotFound("token"))?;
        match &token.team {
            Some(team) => actor.must_see(team, "token")?,
            None if actor.who.id != token.maker_id.0 && !actor.sees_everything() => {
                return Err(Error::Hidden("token"));
            }
            None => {}
        }
        actor.must_write()?;
        allow(actor.may_revoke(&token), "Only its owner, its team or a platform admin can revoke a token.")?;
        self.revoke_and_audit(&mut tx, actor, &token).await?;
        tx.commit().await?;
        Ok(Token { state: tokens::State::Revoked, ..token })
    }

    pub(in crate::portal) async fn revoke_and_audit(
        &self,
        tx: &mut PgConnection,
        actor: &Actor,
        token: &Token,
    ) -> Result<()> {
        if tokens::revoke(tx, token.id).await? {
            self.record(
                tx,
                actor,
                Action::TokenRevoked,
                subject(token),
                json!({"token": token.id, "maker": token.maker_name}),
            )
            .await?;
            signals::send(tx, ChangeSignal::Everything).await?;
        }
        Ok(())
    }
}

impl Actor {
    pub fn may_revoke(&self, token: &Token) -> bool {
        self.admin || token.team.as_ref().map_or(self.who.id == token.maker_id.0, |team| self.acts_for(team))
    }
}

/// The prefixes let secret scanners recognise a token that has leaked.
async fn issue(tx: &mut PgConnection, key: &AuditKey, actor: &Actor, new: New<'_>) -> Result<IssuedToken> {
    let secret = random_secret(if new.team.is_some() { "automat_team_" } else { "automat_pat_" });
    let token = tokens::insert(tx, &New { hash: &hash(&secret), ..new }).await?;
    let detail = json!({"token": token.id, "maker": token.maker_name, "scope": token.scope, "expires_at": token.expires_at});
    key.record(tx, actor, Action::TokenCreated, subject(&token), detail).await?;
    Ok(IssuedToken { token, secret })
}

fn subject(token: &Token) -> Subject<'_> {
    Subject { team: token.team.as_deref(), name: Some(&token.name), ..Subject::default() }
}

fn in_days(days: u16) -> Duration {
    Duration::from_secs(u64::from(days) * 86400)
}

/// A token for a sample person. Reuses `earlier` if it is still active.
pub async fn issue_dev_token(
    db: &PgPool,
    key: &AuditKey,
    role: &DevRole,
    earlier: Option<SecretString>,
) -> Result<SecretString> {
    let mut tx = db.begin().await?;
    let person = people::record_sign_in(&mut tx, &role.identity()).await?;
    let secret = match earlier {
        Some(earlier) if tokens::active(&mut tx, &hash(&earlier), false).await?.is_some() => earlier,
        _ => {
            let new = New {
                hash: &[],
                name: "automat dev",
                team: None,
                scope: Scope::Write,
                creator: person.id,
                groups: &person.groups,
                lifetime: in_days(MAX_LIFETIME_DAYS),
            };
            issue(&mut tx, key, &Actor::system(), new).await?.secret
        }
    };
    tx.commit().await?;
    Ok(secret)
}
