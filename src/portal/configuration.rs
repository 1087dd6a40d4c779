//! Remembering the Offerings and Teams that the portal has seen.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Portal, Result};
use crate::store::catalog;

impl Portal {
    /// Brings the stored copies of one kind in line with `seen`.
    pub async fn remember(&self, kind: &str, seen: &BTreeMap<String, Value>) -> Result<()> {
        let mut tx = self.db.begin().await?;
        catalog::lock(&mut tx).await?;
        let name_of = |object: &Value| object["metadata"]["name"].as_str().unwrap_or_default().to_owned();
        let mut stored: BTreeMap<_, _> =
            catalog::all(&mut tx, kind).await?.into_iter().map(|object| (name_of(&object), object)).collect();
        for (name, object) in seen {
            let (metadata, before) = (&object["metadata"], stored.remove(name));
            // Another replica may be ahead of this one.
            let is_known = |before: &Value| {
                before["metadata"]["uid"] == metadata["uid"]
                    && before["metadata"]["generation"].as_i64() >= metadata["generation"].as_i64()
            };
            if !before.as_ref().is_some_and(is_known) {
                let copy = json!({"apiVersion": object["apiVersion"], "kind": kind, "metadata": metadata, "spec": object["spec"]});
                catalog::put(&mut tx, kind, name, &super::storable(copy)).await?;
            }
        }
        for name in stored.keys() {
            catalog::remove(&mut tx, kind, name).await?;
        }
        Ok(tx.commit().await?)
    }
}
