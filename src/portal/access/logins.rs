//! `automat login` through a browser, after the device flow of RFC 8628. The browser can be on another machine.
//!
//! The command line gets a secret and a short code. A person who is signed in confirms the code. The command line then
//! trades its secret for a personal token, once.

use std::time::Duration;

use secrecy::SecretString;
use serde::Serialize;
use serde_json::json;
use utoipa::ToSchema;

use super::{
    sessions::{hash, person_actor, random_secret},
    tokens::{IssuedToken, expose, issue, parse_lifetime, token_creator},
};
use crate::{
    catalog::FieldError,
    model::{Actor, Error, Origin, Result, Scope, TokenLimits},
    portal::Portal,
    store::{
        audit::{Action, Subject},
        logins::{self, Login},
        people, tokens,
    },
    values::one_line,
};

/// Without vowels, a code spells no word, and no letter looks like a digit.
const CODE_LETTERS: &[u8] = b"BCDFGHJKLMNPQRSTVWXZ";
const CODE_LENGTH: usize = 8;
const MAX_CLIENT_LENGTH: usize = 64;

#[derive(Serialize, ToSchema)]
pub struct StartedLogin {
    /// For the person to confirm on the page `/cli-login`.
    #[schema(example = "BCDF-GHJK")]
    pub code: String,
    /// To trade for the token. Show it to nobody.
    #[serde(serialize_with = "expose")]
    #[schema(value_type = String)]
    pub secret: SecretString,
    pub expires_in_seconds: u64,
}

/// A code as it is stored and shown, from one as people type it.
fn normalized(code: &str) -> String {
    let letters: String = code.chars().filter(char::is_ascii_alphanumeric).collect();
    let (first, second) = letters.split_at(letters.len() / 2);
    format!("{first}-{second}").to_uppercase()
}

fn unknown_code() -> Error {
    FieldError::on(
        "code",
        "No login waits with this code. It may be mistyped, used or expired. Run automat login again.",
    )
    .into()
}

impl Portal {
    pub async fn start_login(&self, origin: Origin, client: &str) -> Result<StartedLogin> {
        let letter = |_| char::from(CODE_LETTERS[rand::random_range(..CODE_LETTERS.len())]);
        let code = normalized(&(0..CODE_LENGTH).map(letter).collect::<String>());
        let secret = random_secret("");
        let client: String = one_line(client).chars().take(MAX_CLIENT_LENGTH).collect();
        logins::insert(
            &mut *self.db.acquire().await?,
            &hash(&secret),
            &code,
            &client,
            &origin.address.to_string(),
        )
        .await?;
        Ok(StartedLogin { code, secret, expires_in_seconds: logins::TIMEOUT.as_secs() })
    }

    pub async fn waiting_login(&self, actor: &Actor, code: &str) -> Result<Login> {
        token_creator(actor)?;
        logins::lock_unconfirmed(&mut *self.db.acquire().await?, &normalized(code))
            .await?
            .ok_or_else(unknown_code)
    }

    /// Confirms the login for a token with this lifetime. Without one, it denies the login.
    pub async fn decide_login(&self, actor: &Actor, code: &str, lifetime: Option<&str>) -> Result<()> {
        let person = token_creator(actor)?;
        let lifetime = lifetime.map(parse_lifetime).transpose()?;
        let mut tx = self.db.begin().await?;
        let login = logins::lock_unconfirmed(&mut tx, &normalized(code)).await?.ok_or_else(unknown_code)?;
        let action = match lifetime {
            Some(lifetime) => {
                logins::confirm(&mut tx, &login.code, person, &actor.groups, lifetime).await?;
                Action::LoginConfirmed
            }
            None => {
                logins::delete(&mut tx, &login.code).await?;
                Action::LoginDenied
            }
        };
        self.record(
            &mut tx,
            actor,
            action,
            Subject::default(),
            json!({"client": login.client, "source": login.source}),
        )
        .await?;
        Ok(tx.commit().await?)
    }

    /// The token, or `None` while the login waits for its confirmation.
    pub async fn finish_login(&self, origin: Origin, secret: &SecretString) -> Result<Option<IssuedToken>> {
        let mut tx = self.db.begin().await?;
        let login = logins::lock_by_hash(&mut tx, &hash(secret)).await?.ok_or(Error::NotFound("login"))?;
        let Login { person_id: Some(creator), groups: Some(groups), lifetime_seconds: Some(seconds), .. } =
            &login
        else {
            return Ok(None);
        };
        if !people::lock_if_active(&mut tx, *creator).await? {
            return Err(Error::NotFound("login"));
        }
        let person = people::get(&mut tx, *creator).await?.ok_or(Error::NotFound("login"))?;
        let actor = Actor { origin: Some(origin), ..person_actor(person, &self.catalog(), &self.settings) };
        let name = if login.client.is_empty() {
            "automat login".into()
        } else {
            format!("automat login on {}", login.client)
        };
        let new = tokens::New {
            name: &name,
            team: None,
            scope: Scope::Write,
            limits: &TokenLimits::default(),
            creator: *creator,
            groups,
            lifetime: Duration::from_secs_f64(*seconds),
        };
        let issued = issue(&mut tx, &self.settings.audit_key, &actor, &new).await?;
        logins::delete(&mut tx, &login.code).await?;
        tx.commit().await?;
        Ok(Some(issued))
    }
}
