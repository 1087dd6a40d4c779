//! Stores what the cluster reports about an object, and updates its resource's status.
//!
//! A watch event sets the health at once, from the object alone. While the object is not healthy, the observer also
//! rechecks it periodically, and reads its children and events to explain why.

use std::time::Duration;

use serde_json::{Value, json};

use super::{
    action_result::record_action_result,
    assess::{assess, diagnose},
};
use crate::{
    cluster,
    crd::home_namespace,
    health::Health,
    model::{Error, Kind, Object, ObservedState, Reference, Resource, Result, Role},
    portal::{ClusterHandle, Portal, resources::status},
    store::{
        objects::{self, AssessedBy, Recheck},
        observer::Epoch,
        resources, timeline,
    },
    values::{one_line, storable},
};

/// Gives a short-lived state time to end before the first recheck.
const FIRST_RECHECK_DELAY: Duration = Duration::from_secs(1);
/// The wait before an object that could not be read or assessed is tried again.
const RETRY_INTERVAL: Duration = Duration::from_secs(15);

struct Observation<'a> {
    observed: ObservedState,
    uid: Option<&'a str>,
    /// True if the object was fetched by a recheck, and false if a watch reported it.
    is_recheck: bool,
    recheck: Option<Recheck>,
    warnings: Vec<String>,
    /// The new inputs of an object that is not managed, if they have changed.
    found_inputs: Option<Value>,
}

impl Observation<'_> {
    /// The result of a recheck that could not read the resource's own object.
    fn without_object(observed: ObservedState, recheck: Option<Recheck>) -> Self {
        Self { observed, uid: None, is_recheck: true, recheck, warnings: Vec::new(), found_inputs: None }
    }

    fn differs_from(&self, object: &Object) -> bool {
        self.observed != object.observed
            || self.found_inputs.is_some()
            || self.uid.is_some_and(|uid| object.uid.as_deref() != Some(uid))
    }
}

impl Portal {
    /// Records a watch event. With `is_deleted`, `live` is the object's last state.
    ///
    /// An error that concerns only this object marks it as unknown, and does not stop the watch of its kind.
    pub async fn observe(
        &self,
        cluster: &ClusterHandle,
        epoch: Epoch,
        kind: &Kind,
        live: &Value,
        is_deleted: bool,
    ) -> Result<()> {
        let error = match self.try_observe(cluster, epoch, kind, live, is_deleted).await {
            Err(error) if !matches!(error, Error::DatabaseUnreachable(_)) => error,
            outcome => return outcome,
        };
        let reference = Reference::to(kind, live);
        let found = objects::find(&mut *self.db.acquire().await?, &cluster.name, &reference).await?;
        match found {
            Some(object) => self.record_failure(epoch, &object, &error).await,
            None => {
                tracing::warn!(
                    "Could not list {reference} in {} as a resource: {error}",
                    reference.location()
                );
                Ok(())
            }
        }
    }

    async fn try_observe(
        &self,
        cluster: &ClusterHandle,
        epoch: Epoch,
        kind: &Kind,
        live: &Value,
        is_deleted: bool,
    ) -> Result<()> {
        let reference = Reference::to(kind, live);
        let mut db = self.db.acquire().await?;
        let object = objects::find(&mut db, &cluster.name, &reference).await?;
        if is_health_child_kind(cluster, kind) {
            objects::recheck_followers(&mut db, &reference.namespace, &reference.to_string()).await?;
        }
        drop(db);
        match object {
            Some(object) if object.is(live) => {
                let live = if is_deleted { None } else { Some(live) };
                self.record_observation(cluster, epoch, &object, live, false).await?;
                // A new label ends a resource that is not managed, and gives its object to another team.
                if let Some(live) =
                    live.filter(|_| reference.is_cluster_scoped() && object.manifest == json!({}))
                {
                    self.register_unmanaged(cluster, &reference, live, AssessedBy::UrgentRecheck).await?;
                }
                Ok(())
            }
            // Same name, different object. Either ours was replaced, or this is a late event about an earlier
            // resource.
            Some(object) if object.uid.is_some() => {
                let live = cluster.client.get(reference.address()).await?;
                self.record_recheck(cluster, epoch, &object, live).await
            }
            None if !is_deleted
                && self.register_unmanaged(cluster, &reference, live, AssessedBy::Watch).await? =>
            {
                let found = objects::find(&mut *self.db.acquire().await?, &cluster.name, &reference).await?;
                match found {
                    Some(object) => self.record_observation(cluster, epoch, &object, Some(live), false).await,
                    None => Ok(()),
                }
            }
            _ => Ok(()),
        }
    }

    /// Records a batch of listed objects. Most are unchanged, and two queries find that out for the whole batch.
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
            if let Some(object) = known
                && object.is(live)
                && !is_health_child_kind(cluster, kind)
                && let Some(resource) = resources.iter().find(|resource| resource.id == object.resource_id)
                && let Ok(observation) =
                    self.observation_of(cluster, resource, object, Some(live), false).await
                && !observation.differs_from(object)
            {
                continue;
            }
            self.observe(cluster, epoch, kind, live, false).await?;
        }
        Ok(())
    }

    /// Rechecks the objects that a list has not returned. Call it before the kind counts as current.
    pub async fn recheck_absent(
        &self,
        cluster: &ClusterHandle,
        epoch: Epoch,
        kind: &Kind,
        listed: &[String],
    ) -> Result<()> {
        let absent = objects::absent(&mut *self.db.acquire().await?, &cluster.name, kind, listed).await?;
        for reference in absent {
            let found = objects::find(&mut *self.db.acquire().await?, &cluster.name, &reference).await?;
            if let Some(object) = found {
                self.recheck_object(cluster, epoch, kind, object).await?;
            }
        }
        Ok(())
    }

    /// Runs one urgent recheck. Returns false if none is due.
    pub async fn recheck_next(&self, cluster: &ClusterHandle, epoch: Epoch, kind: &Kind) -> Result<bool> {
        let due = objects::next_due(&mut *self.db.acquire().await?, &cluster.name, kind).await?;
        let Some(object) = due else { return Ok(false) };
        self.recheck_object(cluster, epoch, kind, object).await.map(|()| true)
    }

    async fn recheck_object(
        &self,
        cluster: &ClusterHandle,
        epoch: Epoch,
        kind: &Kind,
        object: Object,
    ) -> Result<()> {
        // The watch's version of the kind, so that a recheck and a watch event give the same result.
        let Reference { namespace, name, .. } = &object.reference;
        let live = match cluster.client.get(kind.in_namespace(namespace, name)).await {
            Err(cluster::Error::Refused { message, .. }) => {
                let reason = format!("The portal cannot read it: {message}");
                return self.record_unknown(epoch, &object, &reason).await;
            }
            live => live?,
        };
        match self.record_recheck(cluster, epoch, &object, live).await {
            // One object that cannot be assessed must not hold up the others of its kind.
            Err(error) if !matches!(error, Error::DatabaseUnreachable(_)) => {
                self.record_failure(epoch, &object, &error).await
            }
            outcome => outcome,
        }
    }

    async fn record_failure(&self, epoch: Epoch, object: &Object, error: &Error) -> Result<()> {
        let reason = match error {
            Error::Internal(cause) => {
                tracing::error!("Could not assess {}: {cause:#}", object.reference);
                "The portal could not assess it, because of an internal error. Its log has the cause.".into()
            }
            Error::ClusterUnreachable(cause) => format!("The portal could not assess it: {cause}."),
            _ => format!("The portal could not assess it. {error}"),
        };
        self.record_unknown(epoch, object, &reason).await
    }

    /// Marks the object's health as not current, and tries again later.
    async fn record_unknown(&self, epoch: Epoch, object: &Object, reason: &str) -> Result<()> {
        let observed = ObservedState {
            health: Some(Health::Unknown),
            reason: one_line(reason),
            explanation: None,
            ..object.observed.clone()
        };
        self.store_observation(
            epoch,
            object,
            Observation::without_object(observed, Some(Recheck::Urgent(RETRY_INTERVAL))),
        )
        .await
    }

    /// Records whatever has the object's name now.
    async fn record_recheck(
        &self,
        cluster: &ClusterHandle,
        epoch: Epoch,
        object: &Object,
        live: Option<Value>,
    ) -> Result<()> {
        let other = match live {
            Some(other) if !object.is(&other) => other,
            ours => return self.record_observation(cluster, epoch, object, ours.as_ref(), true).await,
        };

        // A different object has the name.
        if object.uid.is_some() {
            let reason = "It was removed, and another object has its name now. To adopt that one, delete this resource, which leaves it alone.";
            let observation = Observation::without_object(missing(object, reason), None);
            self.store_observation(epoch, object, observation).await?;
        } else {
            self.record_observation(cluster, epoch, object, None, true).await?;
        }
        self.register_unmanaged(cluster, &object.reference, &other, AssessedBy::UrgentRecheck).await.map(drop)
    }

    async fn record_observation(
        &self,
        cluster: &ClusterHandle,
        epoch: Epoch,
        object: &Object,
        live: Option<&Value>,
        is_recheck: bool,
    ) -> Result<()> {
        let resource = resources::get(&mut *self.db.acquire().await?, object.resource_id).await?;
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
        let mut live = live;
        let mut found_inputs = None;
        if let Some(found) = live.filter(|_| !resource.managed) {
            let catalog = cluster.catalog();
            let inputs = resource.blueprint(&catalog).map(|blueprint| storable(blueprint.inputs_of(found)));
            found_inputs = inputs.filter(|inputs| *inputs != resource.inputs && object.role == Role::Target);
            // An object that has become another's child, or is labelled for another place, is no longer this resource.
            if home_namespace(found) != Some(&resource.namespace) || self.is_child(cluster, found).await? {
                live = None;
            }
        }
        let mut observed = match live {
            Some(live) => assess(&self.db, cluster, resource, object, live).await?,
            None => missing(object, "It was removed from the cluster, and not through the portal."),
        };
        let is_same_health = observed.health == object.observed.health;
        let is_same_verdict = is_same_health && observed.reason == object.observed.reason;
        let is_settled = is_settled(&observed);
        let should_diagnose = is_recheck
            && match object.role {
                // A settled target is diagnosed too if its health is unchanged, to pick up new warning events.
                Role::Target => !is_settled || is_same_health,
                Role::Companion | Role::Child => !is_settled,
                Role::Product => false,
            };

        let mut recheck = None;
        let mut warnings = Vec::new();
        if should_diagnose && let Some(live) = live {
            let diagnosis = diagnose(&self.db, cluster, resource, object, live, &observed).await?;
            observed.explanation = diagnosis.explanation;
            warnings = diagnosis.warnings;
            if !is_settled && (resource.managed || observed.explanation.is_some()) {
                recheck = Some(Recheck::Explaining(diagnosis.recheck_in));
            }
        } else if is_same_verdict {
            observed.explanation = object.observed.explanation.clone();
        } else if !is_settled {
            recheck = Some(Recheck::Explaining(FIRST_RECHECK_DELAY));
        }
        let uid = live.and_then(|live| live["metadata"]["uid"].as_str());
        Ok(Observation { observed, uid, is_recheck, recheck, warnings, found_inputs })
    }

    async fn store_observation(
        &self,
        epoch: Epoch,
        object: &Object,
        observation: Observation<'_>,
    ) -> Result<()> {
        let changed = observation.differs_from(object);
        let resource = object.resource_id;
        let Observation { observed, uid, is_recheck, recheck, warnings, found_inputs } = observation;
        if !changed && !is_recheck {
            return Ok(());
        }
        let is_conclusive = is_recheck || is_settled(&observed);
        let mut tx = self.db.begin().await?;
        let locked = resources::lock(&mut tx, resource).await?;
        // The epoch is checked under the lock, so the next observer's writes to this resource come after this one.
        let is_stored =
            objects::set_observed(&mut tx, epoch, object, uid, &observed, is_conclusive, recheck).await?;
        if is_stored {
            if object.role == Role::Product && changed {
                record_action_result(&mut tx, object, &observed).await?;
            }
            if let Some(inputs) = &found_inputs {
                resources::set_found_inputs(&mut tx, resource, inputs).await?;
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

/// Whether some offering takes its health from a child of this kind.
fn is_health_child_kind(cluster: &ClusterHandle, kind: &Kind) -> bool {
    cluster.catalog().offerings.values().any(|listing| {
        listing.offering.spec.health_child_kind().is_some_and(|child| child.is_same_kind(&kind.target))
    })
}

fn missing(object: &Object, reason: &str) -> ObservedState {
    ObservedState {
        health: Some(Health::Missing),
        reason: reason.into(),
        revision: object.observed.revision,
        ..ObservedState::default()
    }
}

/// Whether the health needs no explanation, and so no recheck.
fn is_settled(observed: &ObservedState) -> bool {
    observed
        .health
        .is_none_or(|health| health.is_healthy() || matches!(health, Health::Missing | Health::Suspended))
}
