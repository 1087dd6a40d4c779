//! Sessions and tokens. Both are long random secrets, of which only a hash is stored.

use secrecy::{ExposeSecret, SecretString};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::{Actor, Error, Origin, Portal, Result};
use crate::store::{
    audit::{Action, Subject},
    news::{self, News},
    people::{self, Identity, Person, SessionLimits},
    tokens,
};

const DEV_ISSUER: &str = "automat-dev";

#[derive(Clone)]
pub enum Credential {
    Session(SecretString),
    Token(SecretString),
}

/// A sample person of `automat dev`.
pub struct DevRole {
    pub id: &'static str,
    pub name: &'static str,
    pub about: &'static str,
    pub group: &'static str,
    /// The variable in the env file that holds their token.
    pub variable: &'static str,
}

pub const DEV_ROLES: &[DevRole] = &[
    DevRole {
        id: "member",
        name: "Payments developer",
        about: "Requests and manages the resources of team Payments.",
        group: "payments",
        variable: "AUTOMAT_TOKEN",
    },
    DevRole {
        id: "approver",
        name: "Payments approver",
        about: "A member of team Payments who also decides on its requests.",
        group: "payments-leads",
        variable: "AUTOMAT_TOKEN_APPROVER",
    },
    DevRole {
        id: "outsider",
        name: "Search developer",
        about: "A member of another team, who sees nothing of Payments.",
        group: "search",
        variable: "AUTOMAT_TOKEN_OUTSIDER",
    },
    DevRole {
        id: "admin",
        name: "Platform admin",
        about: "Sees and manages every team, and keeps the platform running.",
        group: "platform-admins",
        variable: "AUTOMAT_TOKEN_ADMIN",
    },
    DevRole {
        id: "auditor",
        name: "Auditor",
        about: "Reads everything but credentials, and changes nothing.",
        group: "auditors",
        variable: "AUTOMAT_TOKEN_AUDITOR",
    },
];

impl DevRole {
    pub(super) fn identity(&self) -> Identity {
        Identity {
            issuer: DEV_ISSUER.into(),
            subject: self.id.into(),
            name: self.name.into(),
            email: None,
            groups: vec![self.group.into()],
            groups_withheld: false,
        }
    }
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
                Actor::of(self.admitted(person)?, &catalog, &self.settings)
            }
            Credential::Token(secret) => {
                let token = tokens::active(&mut db, &hash(secret), true).await?.ok_or(Error::SignedOut)?;
                let maker = people::get(&mut db, token.maker_id).await?;
                let actor = match &token.team {
                    // It outlives its maker, unless that was a sample person.
                    Some(team) => maker
                        .filter(|maker| self.trusts(maker))
                        .map(|maker| Actor::of_team_token(&token, team, maker, &catalog))
                        .ok_or(Error::SignedOut)?,
                    None if token.unconfirmed_for > self.settings.groups_max_age.as_secs_f64() => {
                        return Err(Error::GroupsUnconfirmed);
                    }
                    None => {
                        let mut owner = self.admitted(maker)?;
                        owner.groups.retain(|group| token.groups.contains(group));
                        Actor::of(owner, &catalog, &self.settings)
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
        let detail = super::storable(json!({"cause": cause}));
        self.record(
            &mut *self.db.acquire().await?,
            &Actor::stranger(origin),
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
        let actor = Actor { origin: Some(origin), ..Actor::of(person, &self.catalog(), &self.settings) };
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
        news::announce(&mut tx, News::Everything).await?;
        Ok(tx.commit().await?)
    }

    pub async fn forget_old_sessions(&self) -> Result<()> {
        Ok(people::forget_old_sessions(&mut *self.db.acquire().await?, self.session_limits()).await?)
    }
}
