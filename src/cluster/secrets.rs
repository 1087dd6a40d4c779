//! Reading Secrets.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::api::core::v1::Secret;

use super::{client::Cluster, error::Result};
use crate::model::Kind;

impl Cluster {
    pub async fn secret(&self, namespace: &str, name: &str) -> Result<Option<Secret>> {
        let found = self.get(Kind::of::<Secret>().in_namespace(namespace, name)).await?;
        Ok(found.and_then(|secret| serde_json::from_value(secret).ok()))
    }
}

/// A Secret's values as text. A value that is not UTF-8 is returned in base64.
pub fn secret_values(secret: &Secret) -> BTreeMap<String, String> {
    let text =
        |bytes: &Vec<u8>| String::from_utf8(bytes.clone()).unwrap_or_else(|_| BASE64_STANDARD.encode(bytes));
    secret.data.iter().flatten().map(|(key, value)| (key.clone(), text(&value.0))).collect()
}
