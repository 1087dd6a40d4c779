//! Keeps a copy of each Offering, Team, PlatformPolicy and RemoteCluster in PostgreSQL, and audits their edits.
//!
//! Every replica watches them, and any replica may lag behind the others. So a replica's snapshot only shows that
//! something may have changed. What is recorded is read from the API server, under a lock that all replicas share.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde_json::{Value, json};
use sqlx::PgConnection;

use crate::{
    crd::{Offering, PlatformPolicy, RemoteCluster, Team},
    model::{Actor, Kind, Resource, Result},
    portal::Portal,
    store::{
        audit::{self, Action, Subject},
        catalog,
    },
    values::storable,
};

#[derive(Clone, Copy, strum::IntoStaticStr)]
pub enum ConfigKind {
    Offering,
    Team,
    PlatformPolicy,
    RemoteCluster,
}

/// Objects by name.
type Objects = BTreeMap<String, Value>;

impl ConfigKind {
    pub fn kind(self) -> Kind {
        match self {
            Self::Offering => Kind::of::<Offering>(),
            Self::Team => Kind::of::<Team>(),
            Self::PlatformPolicy => Kind::of::<PlatformPolicy>(),
            Self::RemoteCluster => Kind::of::<RemoteCluster>(),
        }
    }

    fn audit_entry(self, name: &str, is_removed: bool) -> (Action, Subject<'_>) {
        let named = Subject { name: Some(name), ..Subject::default() };
        let (changed, removed, subject) = match self {
            Self::Offering => {
                (Action::OfferingChanged, Action::OfferingRemoved, Subject { offering: Some(name), ..named })
            }
            Self::Team => (Action::TeamChanged, Action::TeamRemoved, Subject { team: Some(name), ..named }),
            Self::PlatformPolicy => (Action::PolicyChanged, Action::PolicyRemoved, named),
            Self::RemoteCluster => (Action::ClusterChanged, Action::ClusterRemoved, named),
        };
        (if is_removed { removed } else { changed }, subject)
    }
}

impl Portal {
    /// The offering as it is, or as it was when it was removed. For a resource of `kind`, which is an API group and a kind,
    /// it is the last version that had this target.
    pub(in crate::portal) async fn last_seen_offering(
        &self,
        db: &mut PgConnection,
        name: &str,
        kind: Option<(&str, &str)>,
    ) -> Result<Option<Arc<Offering>>> {
        let last = match self.catalog().offerings.get(name) {
            Some(listing) => Some(listing.offering.clone()),
            None => {
                let stored = catalog::last_seen(db, ConfigKind::Offering.into(), name).await?;
                stored.and_then(|offering| serde_json::from_value(offering).ok()).map(Arc::new)
            }
        };
        let Some((group, kind)) =
            kind.filter(|kind| last.as_ref().is_some_and(|last| !last.spec.target.is(*kind)))
        else {
            return Ok(last);
        };
        // The audit log has each version that an edit has replaced.
        let earlier = audit::earlier_offering(db, name, group, kind)
            .await?
            .and_then(|spec| serde_json::from_value(spec).ok());
        Ok(earlier.map(|spec| Arc::new(Offering::new(name, spec))).or(last))
    }

    pub(in crate::portal) async fn offering_of(&self, resource: &Resource) -> Result<Option<Arc<Offering>>> {
        self.last_seen_offering(
            &mut *self.db.acquire().await?,
            &resource.offering,
            Some(resource.group_and_kind()),
        )
        .await
    }

    /// Updates the stored copies of one kind, if they differ from this replica's `snapshot`.
    /// `selector` is the label selector that the snapshot was watched with.
    pub async fn record_configuration(
        &self,
        kind: ConfigKind,
        snapshot: &Objects,
        selector: Option<&str>,
    ) -> Result<()> {
        let mut tx = self.db.begin().await?;
        catalog::lock(&mut tx).await?;
        let stored = by_name(catalog::all(&mut tx, kind.into()).await?);
        if edited_names(&stored, snapshot).is_empty() {
            return Ok(tx.commit().await?);
        }
        let mut current = by_name(self.clusters.local().client.list_all(&kind.kind(), selector).await?);
        for name in edited_names(&stored, &current) {
            let after = current.remove(&name).map(stored_copy);
            match &after {
                Some(copy) => catalog::put(&mut tx, kind.into(), &name, copy).await?,
                None => catalog::mark_removed(&mut tx, kind.into(), &name).await?,
            }
            let (action, subject) = kind.audit_entry(&name, after.is_none());
            let detail = json!({
                "manager": after.as_ref().and_then(last_manager),
                "before": stored.get(&name).map(|before| &before["spec"]),
                "after": after.as_ref().map(|after| &after["spec"]),
                "labels": after.as_ref().map(|after| &after["metadata"]["labels"]),
            });
            self.record(&mut tx, &Actor::system(), action, subject, detail).await?;
        }
        Ok(tx.commit().await?)
    }
}

fn by_name(objects: Vec<Value>) -> Objects {
    objects
        .into_iter()
        .map(|object| (object["metadata"]["name"].as_str().unwrap_or_default().into(), object))
        .collect()
}

/// The names of the objects that were added, removed, replaced, or given a new spec or new labels. Policies can
/// read a team's labels.
fn edited_names(before: &Objects, after: &Objects) -> BTreeSet<String> {
    fn version<'a>(objects: &'a Objects, name: &str) -> Option<[&'a Value; 3]> {
        objects.get(name).map(|object| ["uid", "generation", "labels"].map(|key| &object["metadata"][key]))
    }
    before
        .keys()
        .chain(after.keys())
        .filter(|name| version(before, name) != version(after, name))
        .cloned()
        .collect()
}

/// Leaves out the annotations and the managed field sets, which can each be as large as the object itself.
fn stored_copy(mut object: Value) -> Value {
    if let Some(metadata) = object["metadata"].as_object_mut() {
        metadata.shift_remove("annotations");
        for manager in metadata.get_mut("managedFields").and_then(Value::as_array_mut).into_iter().flatten() {
            manager["fieldsV1"] = Value::Null;
        }
    }
    storable(
        json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "metadata": object["metadata"], "spec": object["spec"]}),
    )
}

/// The tool that made the edit. Only Kubernetes' own audit log says who ran it.
fn last_manager(object: &Value) -> Option<&Value> {
    let editors =
        object["metadata"]["managedFields"].as_array()?.iter().filter(|entry| entry["subresource"].is_null());
    editors.max_by_key(|entry| entry["time"].as_str()).map(|entry| &entry["manager"])
}
