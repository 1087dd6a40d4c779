//! Sessions and tokens. Both are long random secrets, of which only a hash is stored.

use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use serde_json::json;
use sha2::{Digest, Sha256};
use sqlx::PgPool;

use super::{Actor, Error, Portal, Result, audit::record};
use crate::store::{
    TokenId,
    audit::{Action, Subject},
    people::{self, Identity},
    tokens,
};

const DEV_ISSUER: &str = "automat-dev";
const LONGEST_SESSION: Duration = Duration::from_secs(12 * 3600);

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
        about: "Sees every team, and the audit log.",
        group: "platform-admins",
        variable: "AUTOMAT_TOKEN_ADMIN",
    },
];

impl DevRole {
    fn identity(&self) -> Identity {
        Identity {
            issuer: DEV_ISSUER.into(),
            subject: self.id.into(),
            name: self.name.into(),
            email: None,
            groups: vec![self.group.into()],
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
    pub async fn authenticate(&self, credential: &Credential) -> Result<Actor> {
        let mut db = self.db.acquire().await?;
        let person = match credential {
            Credential::Session(secret) => {
                people::by_session(&mut db, &hash(secret), LONGEST_SESSION).await?
            }
            Credential::Token(secret) => tokens::owner(&mut db, &hash(secret)).await?,
        };
        let person = person.filter(|person| person.issuer != DEV_ISSUER || self.settings.dev_sign_in);
        Ok(Actor::of(person.ok_or(Error::SignedOut)?, &self.catalog(), &self.settings))
    }

    pub async fn sign_in_as_sample(&self, role: &str) -> Result<SecretString> {
        let role = DEV_ROLES.iter().find(|known| known.id == role && self.settings.dev_sign_in);
        self.sign_in(&role.ok_or(Error::NotFound("role"))?.identity()).await
    }

    /// Starts a session, and gives the secret for its cookie.
    pub async fn sign_in(&self, identity: &Identity) -> Result<SecretString> {
        let secret = random_secret("");
        let mut tx = self.db.begin().await?;
        let person = people::confirm(&mut tx, identity).await?;
        people::start_session(&mut tx, &hash(&secret), person.id).await?;
        let actor = Actor::of(person, &self.catalog(), &self.settings);
        record(
            &mut tx,
            &actor,
            Action::SessionStarted,
            Subject::default(),
            json!({"issuer": identity.issuer, "groups": identity.groups}),
        )
        .await?;
        tx.commit().await?;
        Ok(secret)
    }

    pub async fn sign_out(&self, actor: &Actor, credential: &Credential) -> Result<()> {
        let Credential::Session(secret) = credential else {
            return Err(Error::Forbidden("A token has no session to end.".into()));
        };
        let mut tx = self.db.begin().await?;
        people::end_session(&mut tx, &hash(secret)).await?;
        record(&mut tx, actor, Action::SessionEnded, Subject::default(), json!({})).await?;
        Ok(tx.commit().await?)
    }

    pub async fn forget_old_sessions(&self) -> Result<()> {
        Ok(people::forget_old_sessions(&mut *self.db.acquire().await?, LONGEST_SESSION).await?)
    }
}

/// A token for a sample person: the earlier one while it is good, else a new one.
pub async fn issue_dev_token(
    db: &PgPool,
    role: &DevRole,
    earlier: Option<SecretString>,
) -> Result<SecretString> {
    let mut tx = db.begin().await?;
    let person = people::confirm(&mut tx, &role.identity()).await?;
    let secret = match earlier {
        Some(earlier) if tokens::owner(&mut tx, &hash(&earlier)).await?.is_some() => earlier,
        _ => {
            let (id, secret) = (TokenId::generate(), random_secret("automat_pat_"));
            tokens::insert(&mut tx, id, &hash(&secret), "automat dev", person.id).await?;
            record(
                &mut tx,
                &Actor::system(),
                Action::TokenCreated,
                Subject::default(),
                json!({"token": id, "for": role.name}),
            )
            .await?;
            secret
        }
    };
    tx.commit().await?;
    Ok(secret)
}
