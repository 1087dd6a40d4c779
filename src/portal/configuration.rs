//! Remembering the Offerings and Teams that the portal has seen, and auditing their edits.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::{Value, json};

use super::{Actor, Portal, Result, storable};
use crate::crd::Offering;
use crate::store::{
    audit::{Action, Subject},
    catalog,
};

#[derive(Clone, Copy, strum::IntoStaticStr)]
pub enum Configured {
    Offering,
    Team,
    RemoteCluster,
}

impl Portal {
    /// As it is, or as it was when it was removed.
    pub(super) async fn last_seen_offering(&self, name: &str) -> Result<Option<Arc<Offering>>> {
        if let Some(listing) = self.catalog().offerings.get(name) {
            return Ok(Some(listing.offering.clone()));
        }
        let last =
            catalog::last_seen(&mut *self.db.acquire().await?, Configured::Offering.into(), name).await?;
        Ok(last.and_then(|offering| serde_json::from_value(offering).ok()).map(Arc::new))
    }
    /// Brings the stored copies of one kind in line with `seen`.
    pub async fn remember(&self, kind: Configured, seen: &BTreeMap<String, Value>) -> Result<()> {
        let mut tx = self.db.begin().await?;
        catalog::lock(&mut tx).await?;
        let name_of = |object: &Value| object["metadata"]["name"].as_str().unwrap_or_default().to_owned();
        let mut stored: BTreeMap<_, _> = catalog::all(&mut tx, kind.into())
            .await?
            .into_iter()
            .map(|object| (name_of(&object), object))
            .collect();
        let mut edits = Vec::new();
        for (name, object) in seen {
            let (metadata, before) = (&object["metadata"], stored.remove(name).unwrap_or_default());
            // Another replica may be ahead of this one.
            if before["metadata"]["uid"] != metadata["uid"]
                || before["metadata"]["generation"].as_i64() < metadata["generation"].as_i64()
            {
                let copy = storable(
                    json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "metadata": metadata, "spec": object["spec"]}),
                );
                catalog::put(&mut tx, kind.into(), name, &copy).await?;
                edits.push((name.clone(), before, copy));
            }
        }
        for (name, before) in stored {
            catalog::mark_removed(&mut tx, kind.into(), &name).await?;
            edits.push((name, before, Value::Null));
        }
        for (name, before, after) in edits {
            let named = Subject { name: Some(&name), ..Subject::default() };
            let (subject, changed, removed) = match kind {
                Configured::Offering => (
                    Subject { offering: Some(&name), ..named },
                    Action::OfferingChanged,
                    Action::OfferingRemoved,
                ),
                Configured::RemoteCluster => (named, Action::ClusterChanged, Action::ClusterRemoved),
                Configured::Team => {
                    (Subject { team: Some(&name), ..named }, Action::TeamChanged, Action::TeamRemoved)
                }
            };
            let detail =
                json!({"manager": last_manager(&after), "before": before["spec"], "after": after["spec"]});
            self.record(
                &mut tx,
                &Actor::system(),
                if after.is_null() { removed } else { changed },
                subject,
                detail,
            )
            .await?;
        }
        Ok(tx.commit().await?)
    }
}

/// The tool that made the edit. Who ran it is only in Kubernetes' own audit log.
fn last_manager(object: &Value) -> Option<&Value> {
    let editors =
        object["metadata"]["managedFields"].as_array()?.iter().filter(|entry| entry["subresource"].is_null());
    editors.max_by_key(|entry| entry["time"].as_str()).map(|entry| &entry["manager"])
}
