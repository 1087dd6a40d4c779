//! Sessions and tokens. Both are long random secrets, of which only a hash is stored.

use secrecy::{ExposeSecret, SecretString};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::dev_roles::{DEV_ISSUER, DEV_ROLES};
use crate::{
    catalog::Catalog,
    model::{Actor, Error, Origin, Result, TeamRole, WhoKind, in_any_group},
    portal::{Portal, Settings, keys::SecretKey},
    store::{
        audit::{self, Action, Subject},
        people::{self, Identity, Person},
        sessions,
        signals::{self, ChangeSignal},
        tokens::{self, Token},
    },
    values::storable,
};

#[derive(Clone)]
pub enum Credential {
    Session(SecretString),
    Token(SecretString),
    /// A workload's OIDC token, and the team that it wants to act for if several trust it.
    Workload(SecretString, Option<String>),
}

impl Credential {
    /// The portal's own tokens have no dots, and a JWT has two.
    pub fn of_bearer(token: &str, team: Option<&str>) -> Self {
        if token.contains('.') {
            Self::Workload(token.into(), team.map(Into::into))
        } else {
            Self::Token(token.into())
        }
    }
}

pub fn random_secret(prefix: &str) -> SecretString {
    format!("{prefix}{}", hex::encode(rand::random::<[u8; 32]>())).into()
}

pub(super) fn hash(secret: &SecretString) -> Vec<u8> {
    Sha256::digest(secret.expose_secret()).to_vec()
}

/// A token with limits is stored under another hash. So an older replica, which would ignore them, does not find it.
pub(super) fn hash_with_limits(secret: &SecretString) -> Vec<u8> {
    Sha256::digest([b"limited ", &hash(secret)[..]].concat()).to_vec()
}

const ID_TOKEN_CONTEXT: &str = "id token";

/// The key for what a session keeps. The database has only the hash of its secret.
fn session_key(secret: &SecretString) -> SecretKey {
    secret.expose_secret().to_owned().into()
}

/// Anyone can cause a refusal, and an audit entry is permanent. Further ones are only logged.
const MAX_REFUSALS_AUDITED_PER_HOUR: i64 = 30;

impl Portal {
    /// `is_activity` is false for a page's automatic refresh, which must not keep a session alive.
    pub async fn authenticate(
        &self,
        credential: &Credential,
        origin: Origin,
        is_activity: bool,
    ) -> Result<Actor> {
        let catalog = self.catalog();
        let actor = match credential {
            Credential::Workload(token, team) => {
                self.workload_actor(token.expose_secret(), team.as_deref()).await?
            }
            Credential::Session(secret) => {
                let mut db = self.db.acquire().await?;
                let person =
                    sessions::person(&mut db, &hash(secret), self.session_limits(), is_activity).await?;
                person_actor(self.require_active(person)?, &catalog, &self.settings)
            }
            Credential::Token(secret) => {
                let mut db = self.db.acquire().await?;
                let token = tokens::active(&mut db, &[hash(secret), hash_with_limits(secret)], true)
                    .await?
                    .ok_or(Error::SignedOut)?;
                let creator = people::get(&mut db, token.maker_id).await?;
                let actor = match &token.team {
                    // A team token still works after its creator is offboarded, but not if a sample person created
                    // it and dev sign-in is off.
                    Some(team) => creator
                        .filter(|creator| self.trusts_issuer_of(creator))
                        .map(|creator| team_token_actor(&token, team, creator, &catalog))
                        .ok_or(Error::SignedOut)?,
                    None if token.unconfirmed_for > self.settings.groups_max_age.as_secs_f64() => {
                        return Err(Error::GroupsUnconfirmed);
                    }
                    None => {
                        let mut owner = self.require_active(creator)?;
                        owner.groups.retain(|group| token.groups.contains(group));
                        person_actor(owner, &catalog, &self.settings)
                    }
                };
                Actor { token: Some(token.id), scope: token.scope, limits: token.limits.0, ..actor }
                    .with_team_objects(&catalog)
            }
        };
        Ok(Actor { origin: Some(origin), ..actor })
    }

    fn trusts_issuer_of(&self, person: &Person) -> bool {
        person.issuer != DEV_ISSUER || self.settings.dev_sign_in
    }

    fn require_active(&self, person: Option<Person>) -> Result<Person> {
        person
            .filter(|person| person.offboarded_at.is_none() && self.trusts_issuer_of(person))
            .ok_or(Error::SignedOut)
    }

    fn session_limits(&self) -> sessions::Limits {
        sessions::Limits { idle: self.settings.session_idle, max_age: self.settings.session_max }
    }

    pub async fn sign_in_as_sample(&self, role: &str, origin: Origin) -> Result<SecretString> {
        let role = DEV_ROLES.iter().find(|known| known.id == role && self.settings.dev_sign_in);
        self.sign_in(&role.ok_or(Error::NotFound("role"))?.identity(), origin).await
    }

    /// Records a sign-in attempt before the redirect to the identity provider. Returns the secret that the browser
    /// must bring back.
    pub async fn begin_sign_in(&self, next: &str) -> Result<SecretString> {
        let secret = random_secret("");
        sessions::start_attempt(&mut *self.db.acquire().await?, &hash(&secret), next).await?;
        Ok(secret)
    }

    /// Returns the URL to open after signing in. Each secret works once, so that a response cannot be replayed.
    pub async fn resume_sign_in(&self, secret: &SecretString) -> Result<Option<String>> {
        Ok(sessions::take_attempt(&mut *self.db.acquire().await?, &hash(secret)).await?)
    }

    pub async fn refuse_sign_in(&self, origin: Origin, cause: &str) -> Result<()> {
        let db = &mut *self.db.acquire().await?;
        let actor = Actor::anonymous(origin);
        if audit::count_in_last_hour(db, Action::SessionRefused, actor.who.id).await?
            >= MAX_REFUSALS_AUDITED_PER_HOUR
        {
            tracing::warn!("Refused a sign-in from {}: {cause:?}", origin.address);
            return Ok(());
        }
        self.record(db, &actor, Action::SessionRefused, Subject::default(), storable(json!({"cause": cause})))
            .await
    }

    /// Starts a session, and returns the secret for its cookie.
    pub async fn sign_in(&self, identity: &Identity, origin: Origin) -> Result<SecretString> {
        let secret = random_secret("");
        let mut tx = self.db.begin().await?;
        let person = people::record_sign_in(&mut tx, identity).await?;
        let is_active = person.offboarded_at.is_none();
        if is_active {
            let id_token = identity.id_token.as_ref();
            let sealed =
                id_token.map(|token| session_key(&secret).seal(ID_TOKEN_CONTEXT, token.expose_secret()));
            sessions::start(&mut tx, &hash(&secret), person.id, sealed.as_deref()).await?;
        }
        let actor = Actor { origin: Some(origin), ..person_actor(person, &self.catalog(), &self.settings) };
        let action = if is_active { Action::SessionStarted } else { Action::SessionRefused };
        let detail = json!({"issuer": identity.issuer, "subject": identity.subject, "groups": identity.groups, "offboarded": !is_active});
        self.record(&mut tx, &actor, action, Subject::default(), detail).await?;
        tx.commit().await?;
        if is_active {
            Ok(secret)
        } else {
            Err(Error::Forbidden(format!(
                "You have been offboarded from this portal. Ask {}.",
                self.settings.contact
            )))
        }
    }

    /// Returns a secret that gives the session's ID token for a short time.
    pub async fn sign_out(&self, actor: &Actor, credential: &Credential) -> Result<SecretString> {
        let Credential::Session(secret) = credential else {
            return Err(Error::Forbidden("A token has no session to end.".into()));
        };
        let mut tx = self.db.begin().await?;
        let sealed = sessions::end(&mut tx, &hash(secret)).await?;
        let receipt = random_secret("");
        if let Some(id_token) = sealed.and_then(|sealed| session_key(secret).open(ID_TOKEN_CONTEXT, &sealed))
        {
            let sealed = session_key(&receipt).seal(ID_TOKEN_CONTEXT, id_token.expose_secret());
            sessions::insert_sign_out(&mut tx, &hash(&receipt), &sealed).await?;
        }
        self.record(&mut tx, actor, Action::SessionEnded, Subject::default(), json!({})).await?;
        signals::send(&mut tx, ChangeSignal::Everything).await?;
        tx.commit().await?;
        Ok(receipt)
    }

    /// `receipt` is what [`Self::sign_out`] has returned.
    pub async fn id_token_after_sign_out(&self, receipt: &SecretString) -> Result<Option<SecretString>> {
        let sealed = sessions::recent_sign_out(&mut *self.db.acquire().await?, &hash(receipt)).await?;
        Ok(sealed.and_then(|sealed| session_key(receipt).open(ID_TOKEN_CONTEXT, &sealed)))
    }

    pub async fn delete_old_sessions(&self) -> Result<()> {
        Ok(sessions::delete_old(&mut *self.db.acquire().await?, self.session_limits()).await?)
    }
}

/// Roles are computed on every API request, so that an edit to a Team takes effect at once.
pub fn person_actor(person: Person, catalog: &Catalog, settings: &Settings) -> Actor {
    let in_any = |groups: &[String]| in_any_group(&person.groups, groups);
    let teams = catalog.teams.values().filter_map(|listing| {
        let spec = &listing.team.spec;
        let role = if in_any(&spec.approvers) {
            TeamRole::Approver
        } else if in_any(&spec.members) {
            TeamRole::Member
        } else {
            return None;
        };
        Some((listing.name.clone(), role))
    });
    Actor {
        person: Some(person.id),
        teams: teams.collect(),
        admin: in_any(&settings.admin_groups),
        auditor: in_any(&settings.auditor_groups),
        email: person.email,
        groups: person.groups,
        groups_withheld: person.groups_withheld,
        shared: person.shared,
        aliases: person.aliases,
        ..Actor::without_permissions(person.id.0, &person.name, WhoKind::Person)
    }
    .with_team_objects(catalog)
}

/// A team token is only a member of its team, whatever roles its creator has. Expressions see the creator's groups,
/// so that a token cannot bypass a rule about them.
fn team_token_actor(token: &Token, team: &str, creator: Person, catalog: &Catalog) -> Actor {
    let teams = catalog.teams.get(team).map(|_| (team.into(), TeamRole::Member)).into_iter().collect();
    Actor {
        person: Some(token.maker_id),
        groups: token.groups.clone(),
        email: creator.email,
        teams,
        ..Actor::without_permissions(token.id.0, &format!("{} (team token)", token.name), WhoKind::Token)
    }
}
