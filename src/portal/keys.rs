//! The portal's two keys.

use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use hmac::{Hmac, KeyInit, Mac};
use secrecy::{ExposeSecret, SecretString};
use sha2::Sha256;

/// Signs the audit log.
#[derive(Clone)]
pub struct AuditKey(SecretKey);

impl From<String> for AuditKey {
    fn from(key: String) -> Self {
        Self(key.into())
    }
}

impl AuditKey {
    pub fn is_long_enough(&self) -> bool {
        self.0.is_long_enough()
    }

    pub(super) fn hash(&self, content: serde_json::Value) -> Vec<u8> {
        self.0.hmac(content.to_string().as_bytes())
    }
}

/// Encrypts secret inputs while they wait: in an open request, or in a form between its pages.
#[derive(Clone)]
pub struct SecretKey(SecretString);

impl From<String> for SecretKey {
    fn from(key: String) -> Self {
        Self(key.trim().into())
    }
}

impl SecretKey {
    const MIN_LENGTH: usize = 32;

    pub(super) fn is_long_enough(&self) -> bool {
        self.0.expose_secret().len() >= Self::MIN_LENGTH
    }

    /// A hash that only a holder of the key can compute. Each `purpose` gives unrelated hashes.
    pub(super) fn hash(&self, purpose: &str, content: &[u8]) -> Vec<u8> {
        self.hmac(&[purpose.as_bytes(), &[0], content].concat())
    }

    fn hmac(&self, content: &[u8]) -> Vec<u8> {
        let keyed = Hmac::<Sha256>::new_from_slice(self.0.expose_secret().as_bytes())
            .expect("HMAC takes a key of any length");
        keyed.chain_update(content).finalize().into_bytes().to_vec()
    }

    fn cipher(&self) -> RandomizedNonceKey {
        RandomizedNonceKey::new(&AES_256_GCM, &self.hash("encryption", &[]))
            .expect("the hash is as long as an AES-256 key")
    }

    /// Encrypts a value. It opens only with the same `context`, so it cannot be moved to another request or input.
    pub fn seal(&self, context: &str, value: &str) -> Vec<u8> {
        let mut sealed = value.as_bytes().to_vec();
        let nonce = self
            .cipher()
            .seal_in_place_append_tag(Aad::from(context), &mut sealed)
            .expect("a request's body is within AES-GCM's limit");
        [&nonce.as_ref()[..], &sealed].concat()
    }

    /// `None` if the value was sealed with another key or context.
    pub fn open(&self, context: &str, sealed: &[u8]) -> Option<SecretString> {
        let (nonce, sealed) = sealed.split_first_chunk::<NONCE_LEN>()?;
        let mut sealed = sealed.to_vec();
        let value = self.cipher().open_in_place(Nonce::from(nonce), Aad::from(context), &mut sealed).ok()?;
        Some(str::from_utf8(value).ok()?.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_opens_only_with_its_own_key_and_context() {
        let (key, other) = (SecretKey::from("a".repeat(32)), SecretKey::from("b".repeat(32)));
        let sealed = key.seal("request token", "pässword");
        assert_eq!(key.open("request token", &sealed).unwrap().expose_secret(), "pässword");
        assert_ne!(sealed, key.seal("request token", "pässword"));
        assert!(other.open("request token", &sealed).is_none());
        assert!(key.open("request other", &sealed).is_none());
        assert!(key.open("request token", &sealed[..5]).is_none());
    }
}
