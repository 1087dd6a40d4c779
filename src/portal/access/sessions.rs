//! Sessions and tokens. Both are long random secrets, of which only a hash is stored.

use secrecy::{ExposeSecret, SecretString};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::dev_roles::{DEV_ISSUER, DEV_ROLES};
use crate::{
    catalog::Catalog,
    model::{Actor, Error, Origin, Result, TeamRole, WhoKind},
    portal::{Portal, Settings},
    store::{
        audit::{Action, Subject},
        people::{self, Identity, Person, SessionLimits},
        signals::{self, ChangeSignal},
        storable,
        tokens::{self, Token},
    },
};

#[derive(Clone)]
pub enum Credential {
    Session(SecretString),
    Token(SecretString),
}

pub fn random_secret(prefix: &str) -> SecretString {
    format!("{prefix}{}", hex::encode(rand::random::<[u8; 32]>())).into()
}

pub(super) fn hash(secret: &SecretString) -> Vec<u8> {
    Sha256::digest(secret.expose_secret()).to_vec()
}

impl Portal {
    /// `is_use` is false where a page only keeps itself current, which must not keep a session alive.
    pub async fn authenticate(&self, credential: &Credential, origin: Origin, is_use: bool) -> Result<Actor> {
        let (mut db, catalog) = (self.db.acquire().await?, self.catalog());
        let actor = match credential {
            Credential::Session(secret) => {
                let person =
                    people::by_session(&mut db, &hash(secret), self.session_limits(), is_use).await?;
                person_actor(self.admitted(person)?, &catalog, &self.settings)
            }
            Credential::Token(secret) => {
                let token = tokens::active(&mut db, &hash(secret), true).await?.ok_or(Error::SignedOut)?;
                let maker = people::get(&mut db, token.maker_id).await?;
                let actor = match &token.team {
                    // It outlives its maker, unless that was a sample person.
                    Some(team) => maker
                        .filter(|maker| self.trusts(maker))
                        .map(|maker| team_token_actor(&token, team, maker, &catalog))
                        .ok_or(Error::SignedOut)?,
                    None if token.unconfirmed_for > self.settings.groups_max_age.as_secs_f64() => {
                        return Err(Error::GroupsUnconfirmed);
                    }
                    None => {
                        let mut owner = self.admitted(maker)?;
                        owner.groups.retain(|group| token.groups.contains(group));
                        person_actor(owner, &catalog, &self.settings)
                    }
                };
                Actor { token: Some(token.id), scope: token.scope, ..actor }
            }
        };
        Ok(Actor { origin: Some(origin), ..actor })
    }

    fn trusts(&self, person: &Person) -> bool {
        person.issuer != DEV_ISSUER || self.settings.dev_sign_in
    }

    fn admitted(&self, person: Option<Person>) -> Result<Person> {
        person.filter(|person| person.offboarded_at.is_none() && self.trusts(person)).ok_or(Error::SignedOut)
    }

    fn session_limits(&self) -> SessionLimits {
        SessionLimits { idle: self.settings.session_idle, longest: self.settings.session_max }
    }

    pub async fn sign_in_as_sample(&self, role: &str, origin: Origin) -> Result<SecretString> {
        let role = DEV_ROLES.iter().find(|known| known.id == role && self.settings.dev_sign_in);
        self.sign_in(&role.ok_or(Error::NotFound("role"))?.identity(), origin).await
    }

    /// Notes that a browser is off to the identity provider, and gives the secret that it must come back with.
    pub async fn begin_sign_in(&self, next: &str) -> Result<SecretString> {
        let secret = random_secret("");
        people::start_attempt(&mut *self.db.acquire().await?, &hash(&secret), next).await?;
        Ok(secret)
    }

    /// Where that browser wanted to go. It works once, so that an answer cannot be replayed.
    pub async fn resume_sign_in(&self, secret: &SecretString) -> Result<Option<String>> {
        Ok(people::take_attempt(&mut *self.db.acquire().await?, &hash(secret)).await?)
    }

    pub async fn refuse_sign_in(&self, origin: Origin, cause: &str) -> Result<()> {
        let detail = storable(json!({"cause": cause}));
        self.record(
            &mut *self.db.acquire().await?,
            &Actor::anonymous(origin),
            Action::SessionRefused,
            Subject::default(),
            detail,
        )
        .await
    }

    /// Starts a session, and gives the secret for its cookie.
    pub async fn sign_in(&self, identity: &Identity, origin: Origin) -> Result<SecretString> {
        let secret = random_secret("");
        let mut tx = self.db.begin().await?;
        let person = people::confirm(&mut tx, identity).await?;
        let is_welcome = person.offboarded_at.is_none();
        if is_welcome {
            people::start_session(&mut tx, &hash(&secret), person.id).await?;
        }
        let actor = Actor { origin: Some(origin), ..person_actor(person, &self.catalog(), &self.settings) };
        let action = if is_welcome { Action::SessionStarted } else { Action::SessionRefused };
        let detail = json!({"issuer": identity.issuer, "subject": identity.subject, "groups": identity.groups, "offboarded": !is_welcome});
        self.record(&mut tx, &actor, action, Subject::default(), detail).await?;
        tx.commit().await?;
        if is_welcome {
            Ok(secret)
        } else {
            Err(Error::Forbidden(format!(
                "You have been offboarded from this portal. Ask {}.",
                self.settings.contact
            )))
        }
    }

    pub async fn sign_out(&self, actor: &Actor, credential: &Credential) -> Result<()> {
        let Credential::Session(secret) = credential else {
            return Err(Error::Forbidden("A token has no session to end.".into()));
        };
        let mut tx = self.db.begin().await?;
        people::end_session(&mut tx, &hash(secret)).await?;
        self.record(&mut tx, actor, Action::SessionEnded, Subject::default(), json!({})).await?;
        signals::send(&mut tx, ChangeSignal::Everything).await?;
        Ok(tx.commit().await?)
    }

    pub async fn forget_old_sessions(&self) -> Result<()> {
        Ok(people::forget_old_sessions(&mut *self.db.acquire().await?, self.session_limits()).await?)
    }
}

/// Roles are worked out on every call, so that an edited team takes effect at once.
fn person_actor(person: Person, catalog: &Catalog, settings: &Settings) -> Actor {
    let in_any =
        |groups: &[String]| groups.iter().any(|group| person.groups.iter().any(|own| own == group.trim()));
    let teams = catalog.teams.values().filter_map(|listing| {
        let spec = &listing.team.spec;
        let role = in_any(&spec.approvers)
            .then_some(TeamRole::Approver)
            .or(in_any(&spec.members).then_some(TeamRole::Member));
        Some((listing.name.clone(), role?))
    });
    Actor {
        person: Some(person.id),
        teams: teams.collect(),
        admin: in_any(&settings.admin_groups),
        auditor: in_any(&settings.auditor_groups),
        email: person.email,
        groups: person.groups,
        groups_withheld: person.groups_withheld,
        ..Actor::without_permissions(person.id.0, &person.name, WhoKind::Person)
    }
}

/// A member of one team and nothing more, whatever its maker is. Expressions see the maker's groups,
/// so that a token is no way round a rule about them.
fn team_token_actor(token: &Token, team: &str, maker: Person, catalog: &Catalog) -> Actor {
    let teams = catalog.teams.get(team).map(|_| (team.into(), TeamRole::Member)).into_iter().collect();
    Actor {
        person: Some(token.maker_id),
        groups: token.groups.clone(),
        email: maker.email,
        teams,
        ..Actor::without_permissions(token.id.0, &format!("{} (team token)", token.name), WhoKind::Token)
    }
}
