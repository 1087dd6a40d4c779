//! Git delivery: commits through the `git` program, and pull requests through a forge's API.

mod forge;
mod repository;

use std::{collections::BTreeMap, time::Duration};

use base64::prelude::{BASE64_STANDARD, Engine};

pub use self::{
    forge::{Fate, Forge, PullRequest},
    repository::{Clones, Repository},
};

/// It never holds a credential.
#[derive(Debug)]
pub enum Error {
    /// Trying again may help, perhaps only after the time that the server names.
    Outage(String, Option<Duration>),
    Refused(String),
}

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Default)]
pub struct Credentials {
    username: String,
    token: String,
    authority: Option<String>,
}

impl Credentials {
    pub fn of_secret(values: &BTreeMap<String, String>) -> Self {
        let value = |key: &str| values.get(key).map(|value| value.trim().to_owned());
        Self {
            username: value("username").unwrap_or("automat".into()),
            token: value("password").or(value("token")).unwrap_or_default(),
            authority: value("ca.crt"),
        }
    }

    fn basic(&self) -> String {
        BASE64_STANDARD.encode(format!("{}:{}", self.username, self.token))
    }

    /// A server's words, in case it repeats what it was sent.
    fn redact(&self, text: &str) -> String {
        let text = if self.token.is_empty() {
            text.into()
        } else {
            text.replace(&self.token, "(hidden)").replace(&self.basic(), "(hidden)")
        };
        crate::health::one_line(&text)
    }
}

/// The address of a commit's page, which all three forges have at one place.
pub fn commit_url(repository: &str, commit: &str) -> Option<String> {
    repository.starts_with("http").then(|| format!("{}/commit/{commit}", without_suffix(repository)))
}

fn without_suffix(repository: &str) -> &str {
    repository.trim_end_matches('/').trim_end_matches(".git")
}
