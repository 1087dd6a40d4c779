//! The credentials for a repository and its forge.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};

#[derive(Default)]
pub struct Credentials {
    username: String,
    pub(super) token: String,
    /// The certificate of a private certificate authority (CA), in PEM.
    pub(super) ca_certificate: Option<String>,
}

impl Credentials {
    pub fn from_secret(values: &BTreeMap<String, String>) -> Self {
        let value = |key: &str| values.get(key).map(|value| value.trim().to_owned());
        Self {
            username: value("username").unwrap_or("automat".into()),
            token: value("password").or(value("token")).unwrap_or_default(),
            ca_certificate: value("ca.crt"),
        }
    }

    pub(super) fn basic_auth(&self) -> String {
        BASE64_STANDARD.encode(format!("{}:{}", self.username, self.token))
    }

    /// Removes the token from a server's message, in case the server repeats what it was sent.
    pub(super) fn redact(&self, text: &str) -> String {
        let text = if self.token.is_empty() {
            text.into()
        } else {
            text.replace(&self.token, "(hidden)").replace(&self.basic_auth(), "(hidden)")
        };
        crate::values::one_line(&text)
    }
}
