//! What one live object amounts to: its health, outputs, actions and drift, and why it is not well.

use std::time::Duration;

use chrono::TimeDelta;
use serde_json::{Value, json};

use crate::{
    cluster,
    crd::{Target, revision_of},
    health::{self, Health, Verdict, drift, reason},
    model::{Object, ObservedState, Resource, Result, Role, render},
    portal::{
        ClusterHandle, Portal,
        resources::{Inspection, survey},
    },
    store::{self, requests, storable},
};

const SHORTEST_BETWEEN_LOOKS: f64 = 4.0;
const RECENT: TimeDelta = TimeDelta::minutes(15);

impl Portal {
    pub(super) async fn assess(
        &self,
        cluster: &ClusterHandle,
        resource: &Resource,
        object: &Object,
        live: &Value,
    ) -> Result<ObservedState> {
        let catalog = cluster.catalog();
        let blueprint = catalog.blueprint(&resource.offering).filter(|_| object.role == Role::Target);
        // An offering that has gone or is broken leaves the outputs as they were.
        let (mut outputs, mut declared, mut reason, mut child, mut ready_rule_is_false) =
            (object.observed.outputs.clone(), None, None, None, false);
        let mut actions = Vec::new();
        let runs_to_completion = blueprint
            .is_some_and(|blueprint| blueprint.health_rules.runs_to_completion())
            || (live["apiVersion"] == "batch/v1" && live["kind"] == "Job");
        if let Some(blueprint) = blueprint {
            let (scope, watching) = (
                render::resource_context(&catalog, resource, live).scope(&resource.inputs),
                &blueprint.health_rules,
            );
            (outputs, declared, reason) =
                (Value::Object(blueprint.outputs(&scope)), watching.health(&scope), watching.reason(&scope));
            let available = blueprint.actions.iter().filter(|action| action.is_available(&scope));
            actions = available.map(|action| action.name.clone()).collect();
            (child, ready_rule_is_false) =
                (watching.health_child(&scope), watching.ready_rule_is_false(&scope));
        }
        let is_statusless = match catalog.schemas.get(&object.reference.kind.target) {
            Some(schema) => schema.property("status").is_none_or(|status| status.has_no_fields()),
            None => live["status"].is_null() && object.observed.health == Some(Health::Ready),
        };
        let general = health::assess(live, health::Context { is_statusless, declared: None });
        let declared = match (declared, &child) {
            (Some(health), _) if health == general.health => Some(general.clone()),
            (Some(health), _) => Some(health.because(format!("It is {health}, by its offering's rule."))),
            (None, Some((target, name))) => {
                Some(self.verdict_of_child(cluster, target, &resource.namespace, name).await?)
            }
            (None, None) => (ready_rule_is_false && general.health == Health::Ready)
                .then(|| Health::Progressing.because("It is not yet ready by its offering's rule.")),
        };
        let declared =
            declared.map(|verdict| reason.map_or(verdict.clone(), |reason| verdict.health.because(reason)));
        let verdict = health::assess(live, health::Context { is_statusless, declared });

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
        Ok(ObservedState {
            health: Some(verdict.health),
            reason: verdict.reason,
            explanation: None,
            revision: revision.or(Some(resource.revision)),
            outputs: storable(outputs),
            finished: runs_to_completion && matches!(verdict.health, Health::Succeeded | Health::Failed),
            generation: live["metadata"]["generation"].as_i64(),
            actions,
            drift: storable(json!(drift)),
            follows: child.map(|(target, name)| format!("{} {name}", target.kind).replace('\0', "")),
        })
    }

    async fn verdict_of_child(
        &self,
        cluster: &ClusterHandle,
        target: &Target,
        namespace: &str,
        name: &str,
    ) -> Result<Verdict> {
        let read = async {
            let Some((kind, _)) = cluster.cached_kind(target).await? else { return Ok(None) };
            cluster.client.get(kind.in_namespace(namespace, name)).await
        };
        let verdict = match read.await {
            Ok(Some(child)) => health::assess(&child, health::Context::default()),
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
    pub(super) async fn investigate(
        &self,
        cluster: &ClusterHandle,
        resource: &Resource,
        object: &Object,
        live: &Value,
        seen: &ObservedState,
    ) -> Result<(Option<String>, Vec<String>, Duration)> {
        let mut around = Inspection::default();
        survey(cluster, resource, object, live, &mut around).await?;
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
        let clues =
            reason::Evidence { children: children.collect(), warning: warnings.first().cloned(), timing };
        let explanation =
            seen.health.and_then(|health| reason::explain(&health.because(&seen.reason), &clues));
        // The longer nothing has changed, the less often it is worth looking.
        let backoff = ((now - resource.health_since).as_seconds_f64() / 4.0).max(SHORTEST_BETWEEN_LOOKS);
        let until_slow =
            timing.map(|(elapsed, usual)| reason::slow_after(usual) - elapsed).filter(|left| *left > 0.0);
        Ok((
            explanation,
            warnings,
            Duration::from_secs_f64(until_slow.map_or(backoff, |left| left.min(backoff))),
        ))
    }
}
