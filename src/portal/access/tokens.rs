//! Creates, lists and revokes personal and team API tokens.

use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::{PgConnection, PgPool};
use utoipa::ToSchema;

use super::{
    DevRole, random_secret,
    sessions::{hash, hash_with_limits},
};
use crate::{
    catalog::{FieldError, names},
    model::{Actor, Error, PersonId, Result, Scope, TokenId, TokenLimits, allow, in_any_group},
    portal::{AuditKey, Portal},
    store::{
        Page, Window,
        audit::{Action, Subject},
        people,
        signals::{self, ChangeSignal},
        tokens::{self, New, Token},
    },
    values,
};

const MAX_LIFETIME_DAYS: u16 = 366;
const DEFAULT_LIFETIME_DAYS: u16 = 30;
/// How many of a secret's random characters its listed prefix has.
const SHOWN_CHARACTERS: usize = 6;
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
    /// In place of `days`: how long it works for, such as `30m` or `8h`.
    pub lifetime: Option<String>,
    #[serde(default)]
    pub limits: TokenLimits,
}

impl CreateToken {
    fn duration(&self) -> Result<Duration> {
        match (self.days, &self.lifetime) {
            (Some(_), Some(_)) => {
                Err(FieldError::on("lifetime", "Give either days or lifetime, not both.").into())
            }
            (None, Some(lifetime)) => parse_lifetime(lifetime),
            (None, None) => Ok(in_days(DEFAULT_LIFETIME_DAYS)),
            (Some(days @ 1..=MAX_LIFETIME_DAYS), None) => Ok(in_days(days)),
            (Some(_), None) => {
                Err(FieldError::on("days", format!("A token lasts from 1 to {MAX_LIFETIME_DAYS} days."))
                    .into())
            }
        }
    }
}

pub(super) fn parse_lifetime(text: &str) -> Result<Duration> {
    let lifetime =
        values::parse_lifetime(text).ok().filter(|lifetime| *lifetime <= in_days(MAX_LIFETIME_DAYS));
    let message = format!("Write a time with its unit, like 30m, 8h or 7d, up to {MAX_LIFETIME_DAYS} days.");
    Ok(lifetime.ok_or_else(|| FieldError::on("lifetime", message))?)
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

pub(super) fn expose<S: serde::Serializer>(
    secret: &SecretString,
    out: S,
) -> std::result::Result<S::Ok, S::Error> {
    out.serialize_str(secret.expose_secret())
}

impl Portal {
    pub async fn tokens(&self, actor: &Actor, window: Window<TokenId>) -> Result<Page<Token>> {
        actor.must_be_unlimited()?;
        let teams = actor.visible_teams();
        let Page { items, next } =
            tokens::list(&mut *self.db.acquire().await?, actor.as_person(), teams.as_deref(), window).await?;
        Ok(Page { items: self.with_warnings(items), next })
    }

    /// Flags the active team tokens whose creators may have left the team, since they may have kept the secret.
    pub(in crate::portal) fn with_warnings(&self, tokens: Vec<Token>) -> Vec<Token> {
        tokens.into_iter().map(|token| Token { warning: self.warning_for(&token), ..token }).collect()
    }

    fn warning_for(&self, token: &Token) -> Option<String> {
        let team = token.team.as_ref().filter(|_| token.state == tokens::State::Active)?;
        let of_team = self.catalog().teams.get(team)?.team.spec.groups();
        let why = if token.is_maker_offboarded {
            "has been offboarded"
        } else if !in_any_group(&token.maker_groups, of_team.iter().chain(&self.settings.admin_groups)) {
            "has left the team"
        } else if token.unconfirmed_for > self.settings.groups_max_age.as_secs_f64() {
            "has not signed in for a long time, and may have left"
        } else {
            return None;
        };
        Some(format!("Its creator, {}, {why}. Replace it, since they may still have it.", token.maker_name))
    }

    /// The offerings and the stages that the actor can limit a token to.
    pub fn limit_choices(&self, actor: &Actor) -> (Vec<String>, Vec<String>) {
        let teams = self.teams(actor);
        let stages = teams.iter().flat_map(|team| &team.team.spec.stages).map(|stage| stage.name.clone());
        let offerings = self.offerings(actor).into_iter().map(|listing| listing.name);
        (offerings.collect(), stages.collect::<indexmap::IndexSet<_>>().into_iter().collect())
    }

    /// A mistyped name would give a token that reaches nothing.
    fn check_limits(&self, actor: &Actor, limits: &TokenLimits) -> Result<()> {
        let (offerings, stages) = self.limit_choices(actor);
        for (what, listed, known) in
            [("offering", &limits.offerings, offerings), ("stage", &limits.stages, stages)]
        {
            let Some(listed) = listed else { continue };
            let message = match listed.iter().find(|name| !known.contains(name)) {
                Some(name) => format!(
                    "You have no {what} \"{name:.100}\".{}",
                    names::suggestion(name, known.iter().map(String::as_str))
                ),
                None if listed.is_empty() => {
                    format!("Name at least one {what}, or leave this out to allow all.")
                }
                None => continue,
            };
            return Err(FieldError::on(&format!("limits.{what}s"), message).into());
        }
        Ok(())
    }

    pub async fn create_token(&self, actor: &Actor, command: &CreateToken) -> Result<IssuedToken> {
        let creator = token_creator(actor)?;
        if let Some(team) = &command.team {
            actor.must_act_for(team, "team")?;
            self.catalog().teams.get(team).ok_or(Error::NotFound("team"))?;
        }
        let name = command.name.trim();
        if name.is_empty() || name.chars().count() > MAX_NAME_LENGTH {
            return Err(FieldError::on(
                "name",
                format!(
                    "Give the token a name of up to {MAX_NAME_LENGTH} characters that says what it is for."
                ),
            )
            .into());
        }
        let lifetime = command.duration()?;
        self.check_limits(actor, &command.limits)?;
        let mut tx = self.db.begin().await?;
        if !people::lock_if_active(&mut tx, creator).await? {
            return Err(Error::SignedOut);
        }
        let new = New {
            name,
            team: command.team.as_deref(),
            scope: command.scope,
            limits: &command.limits,
            creator,
            groups: &actor.groups,
            lifetime,
        };
        let issued = issue(&mut tx, &self.settings.audit_key, actor, &new).await?;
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
        if actor.token != Some(id) {
            actor.must_be_unlimited()?;
        }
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

/// Only a person with a session can get a token. Otherwise a token could outlive itself, or shed its limits.
pub(super) fn token_creator(actor: &Actor) -> Result<PersonId> {
    let person = actor.person.filter(|_| actor.token.is_none());
    person.ok_or_else(|| {
        Error::Forbidden("A token cannot create tokens. Sign in to the portal to create one.".into())
    })
}

pub(super) async fn issue(
    tx: &mut PgConnection,
    key: &AuditKey,
    actor: &Actor,
    new: &New<'_>,
) -> Result<IssuedToken> {
    // These let secret scanners recognise a token that has leaked.
    let kind = if new.team.is_some() { "automat_team_" } else { "automat_pat_" };
    let secret = random_secret(kind);
    let hash = if *new.limits == TokenLimits::default() { hash(&secret) } else { hash_with_limits(&secret) };
    let token =
        tokens::insert(tx, &hash, &secret.expose_secret()[..kind.len() + SHOWN_CHARACTERS], new).await?;
    let detail = json!({"token": token.id, "maker": token.maker_name, "scope": token.scope, "limits": token.limits, "expires_at": token.expires_at});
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
        Some(earlier) if tokens::active(&mut tx, &[hash(&earlier)], false).await?.is_some() => earlier,
        _ => {
            let new = New {
                name: "automat dev",
                team: None,
                scope: Scope::Write,
                limits: &TokenLimits::default(),
                creator: person.id,
                groups: &person.groups,
                lifetime: in_days(MAX_LIFETIME_DAYS),
            };
            issue(&mut tx, key, &Actor::system(), &new).await?.secret
        }
    };
    tx.commit().await?;
    Ok(secret)
}
