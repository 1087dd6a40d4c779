//! Copying what the cluster says of an object into its resource.
//!
//! A watch gives the verdict at once, from the object alone. While that is not healthy, the observer
//! also takes a look now and then, in which it reads children and events to say why.

use std::time::Duration;

use serde_json::Value;

use crate::{
    cluster,
    health::Health,
    model::{Kind, Object, ObservedState, Reference, Resource, Result, Role},
    portal::{ClusterHandle, Portal, notifications::notices, resources::status},
    store::{
        objects::{self, Rechecks},
        observer::Epoch,
        resources, timeline,
    },
};

/// Lets a passing state pass before anything more is read about it.
const FIRST_LOOK: Duration = Duration::from_secs(1);
const AFTER_A_REFUSAL: Duration = Duration::from_secs(15);

struct Observation<'a> {
    seen: ObservedState,
    uid: Option<&'a str>,
    /// Whether the object was read on purpose, rather than shown by a watch.
    is_recheck: bool,
    recheck_in: Option<Duration>,
    warnings: Vec<String>,
}

impl Observation<'_> {
    fn changes(&self, object: &Object) -> bool {
        self.seen != object.observed || self.uid.is_some_and(|uid| object.uid.as_deref() != Some(uid))
    }
}

impl Portal {
    /// A watch has shown an object, or its last state before it went.
    pub async fn observe(
        &self,
        cluster: &ClusterHandle,
        epoch: Epoch,
        kind: &Kind,
        live: &Value,
        gone: bool,
    ) -> Result<()> {
        let (reference, mut db) = (Reference::to(kind, live), self.db.acquire().await?);
        let object = objects::find(&mut db, &cluster.name, &reference).await?;
        if self.decides_for_others(cluster, kind) {
            objects::recheck_followers(&mut db, &reference.namespace, &reference.to_string()).await?;
        }
        drop(db);
        match object {
            Some(object) if object.is(live) => {
                self.record_observation(cluster, epoch, &object, Some(live).filter(|_| !gone), false).await
            }
            // A namesake: either ours was replaced, or this is old news of an earlier resource's.
            Some(object) if object.uid.is_some() => self.recheck_object(cluster, epoch, &object).await,
            None if !gone && self.register_unmanaged(cluster, &reference, live).await? => {
                let found = objects::find(&mut *self.db.acquire().await?, &cluster.name, &reference).await?;
                match found {
                    Some(object) => self.record_observation(cluster, epoch, &object, Some(live), false).await,
                    None => Ok(()),
                }
            }
            _ => Ok(()),
        }
    }

    /// A list has shown these. Mostly they are as they were, which takes two queries for them all to find out.
    pub async fn observe_listed(
        &self,
        cluster: &ClusterHandle,
        epoch: Epoch,
        kind: &Kind,
        listed: &[Value],
    ) -> Result<()> {
        let references: Vec<_> = listed.iter().map(|live| Reference::to(kind, live)).collect();
        let mut db = self.db.acquire().await?;
        let objects = objects::among(&mut db, &cluster.name, kind, &references).await?;
        let ids: Vec<_> = objects.iter().map(|object| object.resource_id).collect();
        let resources = resources::with_ids(&mut db, &ids).await?;
        drop(db);
        for (live, reference) in listed.iter().zip(&references) {
            let known = objects.iter().find(|object| object.reference.is_named_as(reference));
            if let Some(object) =
                known.filter(|object| object.is(live) && !self.decides_for_others(cluster, kind))
                && let Some(resource) = resources.iter().find(|resource| resource.id == object.resource_id)
                && !self.observation_of(cluster, resource, object, Some(live), false).await?.changes(object)
            {
                continue;
            }
            self.observe(cluster, epoch, kind, live, false).await?;
        }
        Ok(())
    }

    fn decides_for_others(&self, cluster: &ClusterHandle, kind: &Kind) -> bool {
        cluster
            .catalog()
            .offerings
            .values()
            .any(|listing| listing.offering.spec.health_child_kind() == Some(&kind.target))
    }

    /// False if no object is due for one.
    pub async fn recheck_next(
        &self,
        cluster: &ClusterHandle,
        epoch: Epoch,
        kind: &Kind,
        rechecks: Rechecks,
    ) -> Result<bool> {
        let due = objects::due(&mut *self.db.acquire().await?, &cluster.name, kind, rechecks).await?;
        let Some(object) = due else { return Ok(false) };
        self.recheck_object(cluster, epoch, &object).await.map(|()| true)
    }

    async fn recheck_object(&self, cluster: &ClusterHandle, epoch: Epoch, object: &Object) -> Result<()> {
        let live = match cluster.client.get(object.reference.address()).await {
            // One object that cannot be read must not hold up the others of its kind.
            Err(cluster::Error::Refused { message, .. }) => {
                let seen = ObservedState {
                    health: Some(Health::Unknown),
                    reason: format!("The portal cannot read it: {message}"),
                    explanation: None,
                    ..object.observed.clone()
                };
                return self
                    .store_observation(
                        epoch,
                        object,
                        Observation {
                            seen,
                            uid: None,
                            is_recheck: true,
                            recheck_in: Some(AFTER_A_REFUSAL),
                            warnings: Vec::new(),
                        },
                    )
                    .await;
            }
            live => live?,
        };
        if live.as_ref().is_some_and(|live| !object.is(live)) && object.uid.is_some() {
            let reason = "It was removed, and another object has its name now. To adopt that one, delete this resource, which leaves it alone.".into();
            let seen = ObservedState {
                health: Some(Health::Missing),
                reason,
                revision: object.observed.revision,
                ..ObservedState::default()
            };
            self.store_observation(
                epoch,
                object,
                Observation { seen, uid: None, is_recheck: true, recheck_in: None, warnings: Vec::new() },
            )
            .await?;
        } else {
            self.record_observation(
                cluster,
                epoch,
                object,
                live.as_ref().filter(|live| object.is(live)),
                true,
            )
            .await?;
        }
        match live.filter(|live| !object.is(live)) {
            Some(namesake) => self.register_unmanaged(cluster, &object.reference, &namesake).await.map(drop),
            None => Ok(()),
        }
    }

    async fn record_observation(
        &self,
        cluster: &ClusterHandle,
        epoch: Epoch,
        object: &Object,
        live: Option<&Value>,
        is_recheck: bool,
    ) -> Result<()> {
        let Some(resource) = resources::get(&mut *self.db.acquire().await?, object.resource_id).await? else {
            return Ok(());
        };
        let observation = self.observation_of(cluster, &resource, object, live, is_recheck).await?;
        self.store_observation(epoch, object, observation).await
    }

    async fn observation_of<'a>(
        &self,
        cluster: &ClusterHandle,
        resource: &Resource,
        object: &Object,
        live: Option<&'a Value>,
        is_recheck: bool,
    ) -> Result<Observation<'a>> {
        // What another object has taken over is no longer a resource of its own.
        let live = live.filter(|live| resource.managed || live["metadata"]["ownerReferences"].is_null());
        let mut seen = match live {
            Some(live) => self.assess(cluster, resource, object, live).await?,
            None => ObservedState {
                health: Some(Health::Missing),
                reason: "It was removed from the cluster, and not through the portal.".into(),
                revision: object.observed.revision,
                ..ObservedState::default()
            },
        };
        let is_same_news = (seen.health, &seen.reason) == (object.observed.health, &object.observed.reason);
        let is_settled = is_settled(&seen);
        let (mut recheck_in, mut warnings) =
            ((!is_same_news && !is_settled).then_some(FIRST_LOOK), Vec::new());
        match live.filter(|_| {
            is_recheck
                && object.role == Role::Target
                && (!is_settled || object.observed.health == seen.health)
        }) {
            Some(live) => {
                let wait;
                (seen.explanation, warnings, wait) =
                    self.investigate(cluster, resource, object, live, &seen).await?;
                recheck_in =
                    (!is_settled && (resource.managed || seen.explanation.is_some())).then_some(wait);
            }
            None => seen.explanation = object.observed.explanation.clone().filter(|_| is_same_news),
        }
        let uid = live.and_then(|live| live["metadata"]["uid"].as_str());
        Ok(Observation { seen, uid, is_recheck, recheck_in, warnings })
    }

    async fn store_observation(
        &self,
        epoch: Epoch,
        object: &Object,
        observation: Observation<'_>,
    ) -> Result<()> {
        let (changed, resource) = (observation.changes(object), object.resource_id);
        let Observation { seen, uid, is_recheck, recheck_in, warnings } = observation;
        if !changed && !is_recheck {
            return Ok(());
        }
        let mut tx = self.db.begin().await?;
        let locked = resources::lock(&mut tx, resource).await?;
        // The epoch is checked under the lock, so whatever a successor writes about this resource comes later.
        if objects::set_observed(
            &mut tx,
            epoch,
            object,
            uid,
            &seen,
            is_recheck || is_settled(&seen),
            recheck_in,
        )
        .await?
        {
            if object.role == Role::Product && changed {
                tell_of_product(&mut tx, object, &seen).await?;
            }
            let mut has_warned = false;
            for warning in warnings.iter().rev() {
                has_warned |= timeline::add_warning(&mut tx, resource, warning).await?;
            }
            if changed || has_warned {
                status::refresh_locked(&mut tx, resource, locked).await?;
            }
        }
        Ok(tx.commit().await?)
    }
}

/// There is nothing to explain.
fn is_settled(seen: &ObservedState) -> bool {
    seen.health
        .is_none_or(|health| health.is_healthy() || matches!(health, Health::Missing | Health::Suspended))
}

/// Its end goes into the timeline, which outlasts it.
async fn tell_of_product(tx: &mut sqlx::PgConnection, product: &Object, seen: &ObservedState) -> Result<()> {
    match seen.health {
        Some(Health::Missing) => objects::forget(tx, &product.cluster, &product.reference).await?,
        Some(health)
            if (health.is_healthy() || health.is_unhealthy()) && product.observed.health != seen.health =>
        {
            let message = format!("{}: {}", product.reference, seen.reason);
            let entry = timeline::New { health: Some(health), ..timeline::Kind::Product.entry(&message) };
            if timeline::add_observation(tx, product.resource_id, entry).await? && health == Health::Failed {
                notices::of_resource(tx, product.resource_id, crate::crd::Event::Failed, &message).await?;
            }
        }
        _ => {}
    }
    Ok(())
}
