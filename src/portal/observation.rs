//! Copying what the cluster says of an object into its resource.
//!
//! A watch gives the verdict at once, from the object alone. While that is not healthy, the observer
//! also takes a look now and then, in which it reads children and events to say why.

use std::time::Duration;

use chrono::TimeDelta;
use serde_json::{Value, json};

use super::{Portal, Result, inspection::Inspection, status, storable};
use crate::{
    catalog::{Catalog, Circumstances},
    cluster::{self, Kind},
    crd::{Target, revision_of},
    health::{self, Health, Verdict, drift, why},
    store::{
        self,
        objects::{self, Looks, Object, Reference, Role, Seen},
        observer::Epoch,
        requests,
        resources::{self, Resource},
        timeline,
    },
};

/// Lets a passing state pass before anything more is read about it.
const FIRST_LOOK: Duration = Duration::from_secs(1);
const SHORTEST_BETWEEN_LOOKS: f64 = 4.0;
const AFTER_A_REFUSAL: Duration = Duration::from_secs(15);
const RECENT: TimeDelta = TimeDelta::minutes(15);

struct Sighting<'a> {
    seen: Seen,
    uid: Option<&'a str>,
    /// Whether the object was read on purpose, rather than shown by a watch.
    is_look: bool,
    look_again: Option<Duration>,
    warnings: Vec<String>,
}

impl Portal {
    /// A watch has shown an object, or its last state before it went.
    pub async fn observe(&self, epoch: Epoch, kind: &Kind, live: &Value, gone: bool) -> Result<()> {
        let (reference, mut db) = (Reference::to(kind, live), self.db.acquire().await?);
        let object = objects::find(&mut db, &self.cluster_name, &reference).await?;
        if self
            .catalog()
            .offerings
            .values()
            .any(|listing| listing.offering.spec.deciding_kind() == Some(&kind.target))
        {
            objects::look_at_followers(&mut db, &reference.namespace, &reference.to_string()).await?;
        }
        drop(db);
        match object {
            Some(object) if object.is(live) => {
                self.record_sighting(epoch, &object, Some(live).filter(|_| !gone), false).await
            }
            // A namesake: either ours was replaced, or this is old news of an earlier resource's.
            Some(object) if object.uid.is_some() => self.look_at(epoch, &object).await,
            None if !gone && self.notice(&reference, live).await? => {
                let found =
                    objects::find(&mut *self.db.acquire().await?, &self.cluster_name, &reference).await?;
                match found {
                    Some(object) => self.record_sighting(epoch, &object, Some(live), false).await,
                    None => Ok(()),
                }
            }
            _ => Ok(()),
        }
    }

    /// False if no object is due for one.
    pub async fn take_a_look(&self, epoch: Epoch, kind: &Kind, looks: Looks) -> Result<bool> {
        let due = objects::due(&mut *self.db.acquire().await?, &self.cluster_name, kind, looks).await?;
        let Some(object) = due else { return Ok(false) };
        self.look_at(epoch, &object).await.map(|()| true)
    }

    async fn look_at(&self, epoch: Epoch, object: &Object) -> Result<()> {
        let live = match self.cluster.get(object.reference.address()).await {
            // One object that cannot be read must not hold up the others of its kind.
            Err(cluster::Error::Refused { message, .. }) => {
                let seen = Seen {
                    health: Some(Health::Unknown),
                    reason: format!("The portal cannot read it: {message}"),
                    explanation: None,
                    ..object.seen.clone()
                };
                return self
                    .store_sighting(
                        epoch,
                        object,
                        Sighting {
                            seen,
                            uid: None,
                            is_look: true,
                            look_again: Some(AFTER_A_REFUSAL),
                            warnings: Vec::new(),
                        },
                    )
                    .await;
            }
            live => live?,
        };
        if live.as_ref().is_some_and(|live| !object.is(live)) && object.uid.is_some() {
            let reason = "It was removed, and another object has its name now. To adopt that one, delete this resource, which leaves it alone.".into();
            let seen = Seen {
                health: Some(Health::Missing),
                reason,
                revision: object.seen.revision,
                ..Seen::default()
            };
            self.store_sighting(
                epoch,
                object,
                Sighting { seen, uid: None, is_look: true, look_again: None, warnings: Vec::new() },
            )
            .await?;
        } else {
            self.record_sighting(epoch, object, live.as_ref().filter(|live| object.is(live)), true).await?;
        }
        match live.filter(|live| !object.is(live)) {
            Some(namesake) => self.notice(&object.reference, &namesake).await.map(drop),
            None => Ok(()),
        }
    }

    async fn record_sighting(
        &self,
        epoch: Epoch,
        object: &Object,
        live: Option<&Value>,
        is_look: bool,
    ) -> Result<()> {
        let Some(resource) = resources::get(&mut *self.db.acquire().await?, object.resource_id).await? else {
            return Ok(());
        };
        // What another object has taken over is no longer a resource of its own.
        let live = live.filter(|live| resource.managed || live["metadata"]["ownerReferences"].is_null());
        let mut seen = match live {
            Some(live) => self.assess(&resource, object, live).await?,
            None => Seen {
                health: Some(Health::Missing),
                reason: "It was removed from the cluster, and not through the portal.".into(),
                revision: object.seen.revision,
                ..Seen::default()
            },
        };
        let is_same_news = (seen.health, &seen.reason) == (object.seen.health, &object.seen.reason);
        let is_settled = is_settled(&seen);
        let (mut look_again, mut warnings) =
            ((!is_same_news && !is_settled).then_some(FIRST_LOOK), Vec::new());
        match live.filter(|_| {
            is_look && object.role == Role::Target && (!is_settled || object.seen.health == seen.health)
        }) {
            Some(live) => {
                let wait;
                (seen.explanation, warnings, wait) = self.investigate(&resource, object, live, &seen).await?;
                look_again =
                    (!is_settled && (resource.managed || seen.explanation.is_some())).then_some(wait);
            }
            None => seen.explanation = object.seen.explanation.clone().filter(|_| is_same_news),
        }
        let uid = live.and_then(|live| live["metadata"]["uid"].as_str());
        self.store_sighting(epoch, object, Sighting { seen, uid, is_look, look_again, warnings }).await
    }

    async fn store_sighting(&self, epoch: Epoch, object: &Object, sighting: Sighting<'_>) -> Result<()> {
        let (Sighting { seen, uid, is_look, look_again, warnings }, resource) =
            (sighting, object.resource_id);
        let changed = seen != object.seen || uid.is_some_and(|uid| object.uid.as_deref() != Some(uid));
        if !changed && !is_look {
            return Ok(());
        }
        let mut tx = self.db.begin().await?;
        let locked = resources::lock(&mut tx, resource).await?;
        // The epoch is checked under the lock, so whatever a successor writes about this resource comes later.
        if objects::set_seen(&mut tx, epoch, object, uid, &seen, is_look || is_settled(&seen), look_again)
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

    async fn assess(&self, resource: &Resource, object: &Object, live: &Value) -> Result<Seen> {
        let catalog = self.catalog();
        let blueprint = catalog.blueprint(&resource.offering).filter(|_| object.role == Role::Target);
        // An offering that has gone or is broken leaves the outputs as they were.
        let (mut outputs, mut declared, mut reason, mut child, mut denies_ready) =
            (object.seen.outputs.clone(), None, None, None, false);
        let mut actions = Vec::new();
        let runs_to_an_end = blueprint.is_some_and(|blueprint| blueprint.watching.runs_to_an_end())
            || (live["apiVersion"] == "batch/v1" && live["kind"] == "Job");
        if let Some(blueprint) = blueprint {
            let (scope, watching) =
                (circumstances_of(&catalog, resource, live).scope(&resource.inputs), &blueprint.watching);
            (outputs, declared, reason) =
                (Value::Object(blueprint.outputs(&scope)), watching.health(&scope), watching.reason(&scope));
            let available = blueprint.actions.iter().filter(|action| action.is_available(&scope));
            actions = available.map(|action| action.name.clone()).collect();
            (child, denies_ready) = (watching.deciding_child(&scope), watching.denies_ready(&scope));
        }
        let is_statusless = match catalog.schemas.get(&object.reference.kind.target) {
            Some(schema) => schema.property("status").is_none_or(|status| status.is_bare()),
            None => live["status"].is_null() && object.seen.health == Some(Health::Ready),
        };
        let general = health::judge(live, health::Context { is_statusless, declared: None });
        let declared = match (declared, &child) {
            (Some(health), _) if health == general.health => Some(general.clone()),
            (Some(health), _) => Some(health.because(format!("It is {health}, by its offering's rule."))),
            (None, Some((target, name))) => {
                Some(self.verdict_of_child(target, &resource.namespace, name).await?)
            }
            (None, None) => (denies_ready && general.health == Health::Ready)
                .then(|| Health::Progressing.because("It is not yet ready by its offering's rule.")),
        };
        let declared =
            declared.map(|verdict| reason.map_or(verdict.clone(), |reason| verdict.health.because(reason)));
        let verdict = health::judge(live, health::Context { is_statusless, declared });

        let (approved, revision) =
            (revision_of(&object.manifest), revision_of(live).filter(|_| resource.managed));
        // While a delivery is between the cluster and our record of it, the difference is no drift.
        let is_ahead = approved.is_some() && revision > approved;
        let is_under_way = is_ahead
            && requests::latest(&mut *self.db.acquire().await?, resource.id)
                .await?
                .is_some_and(|latest| Some(latest.revision) == revision);
        let is_comparable = approved.is_some() && !is_under_way && verdict.health != Health::Deleting;
        let mut drift = if is_comparable { drift::between(&object.manifest, live) } else { Vec::new() };
        drift.iter_mut().for_each(|drift| {
            drift.object = (object.role == Role::Companion).then(|| object.reference.to_string())
        });
        Ok(Seen {
            health: Some(verdict.health),
            reason: verdict.reason,
            explanation: None,
            revision: revision.or(Some(resource.revision)),
            outputs: storable(outputs),
            finished: runs_to_an_end && matches!(verdict.health, Health::Succeeded | Health::Failed),
            generation: live["metadata"]["generation"].as_i64(),
            actions,
            drift: storable(json!(drift)),
            follows: child.map(|(target, name)| format!("{} {name}", target.kind).replace('\0', "")),
        })
    }

    async fn verdict_of_child(&self, target: &Target, namespace: &str, name: &str) -> Result<Verdict> {
        let read = async {
            let Some((kind, _)) = self.shared_kind(target).await? else { return Ok(None) };
            self.cluster.get(kind.named(namespace, name)).await
        };
        let verdict = match read.await {
            Ok(Some(child)) => health::judge(&child, health::Context::default()),
            Ok(None) => Health::Pending
                .because("It has not been made yet. If that lasts, is the operator installed and running?"),
            Err(cluster::Error::Refused { .. }) => Health::Unknown.because("The portal may not read it."),
            Err(outage) => return Err(outage.into()),
        };
        // The child being replaced is not the resource being deleted.
        let health = if verdict.health == Health::Deleting { Health::Progressing } else { verdict.health };
        Ok(health.because(format!("{} {name}: {}", target.kind, verdict.reason)))
    }

    /// A better line of why, the recent warnings, and how long until the next look.
    async fn investigate(
        &self,
        resource: &Resource,
        object: &Object,
        live: &Value,
        seen: &Seen,
    ) -> Result<(Option<String>, Vec<String>, Duration)> {
        let mut around = Inspection::default();
        self.survey(resource, object, live, &mut around).await?;
        let db = &mut *self.db.acquire().await?;
        let (now, wait) = (store::now(db).await?, requests::wait_for_readiness(db, resource).await?);
        let recent =
            around.events.iter().filter(|event| event.is_warning && chrono::Utc::now() - event.at < RECENT);
        let warnings: Vec<_> =
            recent.take(3).map(|event| format!("{}: {}", event.about, event.message)).collect();
        let children = around.tree.into_iter().skip(1).map(|node| {
            (node.depth, format!("{} {}", node.kind, node.name), node.health.because(node.reason))
        });
        let timing = wait.and_then(|wait| Some(((now - wait.since).as_seconds_f64(), wait.usual?)));
        let clues = why::Clues { children: children.collect(), warning: warnings.first().cloned(), timing };
        let explanation = seen.health.and_then(|health| why::explain(&health.because(&seen.reason), &clues));
        // The longer nothing has changed, the less often it is worth looking.
        let backoff = ((now - resource.health_since).as_seconds_f64() / 4.0).max(SHORTEST_BETWEEN_LOOKS);
        let until_slow =
            timing.map(|(elapsed, usual)| why::slow_after(usual) - elapsed).filter(|left| *left > 0.0);
        Ok((
            explanation,
            warnings,
            Duration::from_secs_f64(until_slow.map_or(backoff, |left| left.min(backoff))),
        ))
    }
}

/// There is nothing to explain.
fn is_settled(seen: &Seen) -> bool {
    seen.health
        .is_none_or(|health| health.is_healthy() || matches!(health, Health::Missing | Health::Suspended))
}

/// Its end goes into the timeline, which outlasts it.
async fn tell_of_product(tx: &mut sqlx::PgConnection, product: &Object, seen: &Seen) -> Result<()> {
    match seen.health {
        Some(Health::Missing) => objects::forget(tx, &product.cluster, &product.reference).await?,
        Some(health)
            if (health.is_healthy() || health.is_trouble()) && product.seen.health != seen.health =>
        {
            let message = format!("{}: {}", product.reference, seen.reason);
            let entry = timeline::New { health: Some(health), ..timeline::Kind::Product.saying(&message) };
            if timeline::add_observation(tx, product.resource_id, entry).await? && health == Health::Failed {
                super::notices::of_resource(tx, product.resource_id, crate::crd::Event::Failed, &message)
                    .await?;
            }
        }
        _ => {}
    }
    Ok(())
}

/// What expressions see of a resource that exists.
pub(super) fn circumstances_of(catalog: &Catalog, resource: &Resource, live: &Value) -> Circumstances {
    let Resource { name, cluster, team, namespace, .. } = resource.clone();
    Circumstances { name, cluster, team, namespace, object: live.clone(), ..Circumstances::default() }
        .within(catalog.teams.get(&resource.team))
}
