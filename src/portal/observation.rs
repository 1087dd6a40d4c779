//! Copying what the cluster says of an object into its resource.

use serde_json::{Value, json};

use super::{Portal, Result, status};
use crate::{
    catalog::{Catalog, Circumstances},
    cluster::{Kind, LOCAL},
    crd::REVISION_ANNOTATION,
    health::{self, Health},
    store::{
        objects::{self, Object, Reference, Role, Seen},
        observer::{self, Epoch},
        resources::{self, Resource},
    },
};

impl Portal {
    /// A watch has shown an object, or its last state before it went.
    pub async fn observe(&self, epoch: Epoch, kind: &Kind, live: &Value, gone: bool) -> Result<()> {
        let object = objects::find(&mut *self.db.acquire().await?, LOCAL, &Reference::to(kind, live)).await?;
        match object {
            Some(object) if object.is(live) => {
                self.record_sighting(epoch, &object, Some(live).filter(|_| !gone), false).await
            }
            // A namesake: either ours was replaced, or this is old news of an earlier resource's.
            Some(object) if object.uid.is_some() => self.look_at(epoch, &object).await,
            _ => Ok(()),
        }
    }

    /// Reads the objects that are due for a look. True if there may be more.
    pub async fn look_at_due(&self, epoch: Epoch, kind: &Kind) -> Result<bool> {
        let due = objects::due(&mut *self.db.acquire().await?, LOCAL, kind).await?;
        for object in &due {
            self.look_at(epoch, object).await?;
        }
        Ok(!due.is_empty())
    }

    async fn look_at(&self, epoch: Epoch, object: &Object) -> Result<()> {
        let live = self.cluster.get(object.reference.address()).await?.filter(|live| object.is(live));
        self.record_sighting(epoch, object, live.as_ref(), true).await
    }

    async fn record_sighting(
        &self,
        epoch: Epoch,
        object: &Object,
        live: Option<&Value>,
        was_due: bool,
    ) -> Result<()> {
        let Some(resource) = resources::get(&mut *self.db.acquire().await?, object.resource_id).await? else {
            return Ok(());
        };
        let seen = match live {
            Some(live) => assess(&self.catalog(), &resource, object, live),
            None => Seen {
                health: Some(Health::Missing),
                reason: "It was removed from the cluster, and not through the portal.".into(),
                revision: object.seen.revision,
                outputs: json!({}),
            },
        };
        let uid = live.and_then(|live| live["metadata"]["uid"].as_str());
        let changed = seen != object.seen || uid.is_some_and(|uid| object.uid.as_deref() != Some(uid));
        if !changed && !was_due {
            return Ok(());
        }
        let mut tx = self.db.begin().await?;
        resources::lock(&mut tx, resource.id).await?;
        // Checked under the lock, so whatever a successor writes about this resource comes later.
        if observer::is_current(&mut tx, epoch).await? {
            objects::set_seen(&mut tx, object, uid, &seen, None).await?;
            if changed {
                status::refresh(&mut tx, resource.id).await?;
            }
        }
        Ok(tx.commit().await?)
    }
}

fn assess(catalog: &Catalog, resource: &Resource, object: &Object, live: &Value) -> Seen {
    let verdict = health::judge(live);
    // An offering that has gone or is broken leaves the outputs as they were.
    let outputs = match catalog.blueprint(&resource.offering).filter(|_| object.role == Role::Target) {
        Some(blueprint) => Value::Object(
            blueprint.outputs(&circumstances_of(catalog, resource, live).scope(&resource.inputs)),
        ),
        None => object.seen.outputs.clone(),
    };
    let revision = live["metadata"]["annotations"][REVISION_ANNOTATION]
        .as_str()
        .and_then(|revision| revision.parse().ok());

    Seen {
        health: Some(verdict.health),
        reason: verdict.reason.replace('\0', ""),
        revision: revision.or(Some(resource.revision)),
        outputs: super::storable(outputs),
    }
}

/// What expressions see of a resource that exists.
pub(super) fn circumstances_of(catalog: &Catalog, resource: &Resource, live: &Value) -> Circumstances {
    let Resource { name, cluster, team, namespace, .. } = resource.clone();
    Circumstances { name, cluster, team, namespace, object: live.clone(), ..Circumstances::default() }
        .within(catalog.teams.get(&resource.team))
}
