//! Evaluates one live object: its health, outputs, available actions and drift, and why it is unhealthy.

use std::time::Duration;

use chrono::TimeDelta;
use serde_json::{Value, json};

use crate::{
    catalog::Catalog,
    cluster,
    crd::{RESOURCE_LABEL, Target, belongs_elsewhere, revision_of},
    health::{self, Health, Verdict, reason},
    model::{Object, ObservedState, Request, Resource, Result, Role, live::LiveObject, recheck, render},
    portal::{
        ClusterHandle,
        resources::{Inspection, inspect_object},
    },
    store::{self, Pool, objects, requests},
    values::storable,
};

/// Older warning events are ignored.
const MAX_WARNING_AGE: TimeDelta = TimeDelta::minutes(15);
const MAX_WARNINGS: usize = 3;

/// What an offering's health rules say about its target.
#[derive(Default)]
struct RuleResults {
    health: Option<Health>,
    reason: Option<String>,
    /// The kind and name of the child that the target takes its health from.
    health_child: Option<(Target, String)>,
    ready_rule_is_false: bool,
}

pub(super) async fn assess(
    db: &Pool,
    cluster: &ClusterHandle,
    resource: &Resource,
    object: &Object,
    live: &Value,
) -> Result<ObservedState> {
    let catalog = cluster.catalog();
    let blueprint = if object.role == Role::Target { resource.blueprint(&catalog) } else { None };
    // If the offering is removed or broken, the outputs and the idleness keep their last values.
    let mut outputs = object.observed.outputs.clone();
    let mut actions = Vec::new();
    let mut idle = object.observed.idle;
    let mut rules = RuleResults::default();
    let mut runs_to_completion = live["apiVersion"] == "batch/v1" && live["kind"] == "Job";
    let being_delivered = request_being_delivered(db, object, live).await?;
    if let Some(blueprint) = blueprint {
        let revised = being_delivered.as_ref().and_then(|request| request.revises.as_ref());
        let inputs = revised.map_or(&resource.inputs, |revised| &revised.inputs);
        let scope = render::resource_context(&catalog, resource, live).scope(inputs);
        let health_rules = &blueprint.health_rules;
        outputs = Value::Object(blueprint.outputs(&scope));
        idle = health_rules.is_idle(&scope);
        let health = health_rules.health(&scope);
        let reason = health_rules.reason(&scope);
        let available = blueprint.actions.iter().filter(|action| action.is_available(&scope, live));
        actions = available.map(|action| action.name.clone()).collect();
        rules = RuleResults {
            health,
            reason,
            health_child: health_rules.health_child(&scope).map(|(target, name)| (target.clone(), name)),
            ready_rule_is_false: health_rules.ready_rule_is_false(&scope),
        };
        runs_to_completion |= health_rules.runs_to_completion();
    }

    let schema = catalog.schema(&object.reference.kind.target);
    let hints = schema.and_then(|schema| schema.health_hints.as_deref());
    let is_statusless = match schema {
        Some(schema) => schema.property("status").is_none_or(|status| status.has_no_fields()),
        None => live["status"].is_null() && object.observed.health == Some(Health::Ready),
    };
    let built_in = health::assess(live, health::Context { hints, is_statusless, declared: None });
    let declared = declared_verdict(cluster, &resource.namespace, &rules, built_in).await?;
    let mut verdict = health::assess(live, health::Context { hints, is_statusless, declared });
    let is_waiting = verdict.health.is_in_progress() || verdict.health == Health::Unknown;
    if is_waiting && skips_readiness(&catalog, resource, object) {
        verdict = Health::Ready.because("It exists, and its offering does not wait for it to be ready.");
    }

    // An unmanaged object may have an earlier resource's revision. An adoption stamps it before it is managed.
    let is_stamped = live["metadata"]["labels"][RESOURCE_LABEL] == resource.id.to_string();
    let revision = if resource.managed || is_stamped { revision_of(live) } else { None };
    let mut drift = Vec::new();
    if revision_of(&object.manifest).is_some()
        && being_delivered.is_none()
        && verdict.health != Health::Deleting
    {
        drift = LiveObject::of(&catalog, resource, object, live).drift();
    }
    let companion = (object.role == Role::Companion).then(|| object.reference.to_string());
    for field in &mut drift {
        field.object.clone_from(&companion);
    }

    Ok(ObservedState {
        health: Some(verdict.health),
        reason: verdict.reason,
        explanation: None,
        revision: revision.or(Some(resource.revision)),
        outputs: storable(outputs),
        finished: runs_to_completion && matches!(verdict.health, Health::Succeeded | Health::Failed),
        idle,
        generation: live["metadata"]["generation"].as_i64(),
        actions,
        drift: storable(json!(drift)),
        follows: rules.health_child.map(|(target, name)| format!("{} {name}", target.kind).replace('\0', "")),
    })
}

/// The request whose delivery has written the live object, and is not recorded yet. The watch can report it first.
async fn request_being_delivered(db: &Pool, object: &Object, live: &Value) -> Result<Option<Request>> {
    let revision = revision_of(live);
    if revision <= revision_of(&object.manifest) {
        return Ok(None);
    }
    let latest = requests::latest(&mut *db.acquire().await?, object.resource_id).await?;
    Ok(latest.filter(|latest| Some(latest.revision) == revision))
}

/// Whether the object is a companion that the resource does not wait for.
fn skips_readiness(catalog: &Catalog, resource: &Resource, object: &Object) -> bool {
    let listing = catalog.offerings.get(&resource.offering).filter(|_| object.role == Role::Companion);
    listing.iter().flat_map(|listing| &listing.offering.spec.companions).any(|companion| {
        companion.skip_readiness
            && companion.target.is_same_kind(&object.reference.kind.target)
            && object
                .reference
                .name
                .strip_suffix(&format!("-{}", companion.name))
                .is_some_and(|stem| stem == resource.name || object.reference.is_cluster_scoped())
    })
}

/// The verdict of the offering's rules, or `None` if they leave it to the built-in rules.
async fn declared_verdict(
    cluster: &ClusterHandle,
    namespace: &str,
    rules: &RuleResults,
    built_in: Verdict,
) -> Result<Option<Verdict>> {
    let verdict = match (rules.health, &rules.health_child) {
        (Some(health), _) if health == built_in.health => built_in,
        (Some(health), _) => health.because(format!("It is {health}, by its offering's rule.")),
        (None, Some((target, name))) => child_verdict(cluster, target, namespace, name).await?,
        (None, None) if rules.ready_rule_is_false && built_in.health == Health::Ready => {
            Health::Progressing.because("It is not yet ready by its offering's rule.")
        }
        (None, None) => return Ok(None),
    };
    Ok(Some(match &rules.reason {
        Some(reason) => verdict.health.because(reason),
        None => verdict,
    }))
}

async fn child_verdict(
    cluster: &ClusterHandle,
    target: &Target,
    namespace: &str,
    name: &str,
) -> Result<Verdict> {
    let read = async {
        let Some((kind, is_namespaced)) = cluster.cached_kind(target).await? else { return Ok(None) };
        let child =
            cluster.client.get(kind.in_namespace(if is_namespaced { namespace } else { "" }, name)).await?;
        Ok(child.filter(|child| !belongs_elsewhere(child, namespace)))
    };
    let verdict = match read.await {
        Ok(Some(child)) => health::assess(&child, health::Context::default()),
        Ok(None) => Health::Pending
            .because("It has not been created yet. If that lasts, is the operator installed and running?"),
        Err(cluster::Error::Refused { .. }) => Health::Unknown.because("The portal may not read it."),
        Err(outage) => return Err(outage.into()),
    };
    // A child that is being replaced does not mean that the resource is being deleted.
    let health = if verdict.health == Health::Deleting { Health::Progressing } else { verdict.health };
    Ok(health.because(format!("{} {name}: {}", target.kind, verdict.reason)))
}

pub(super) struct Diagnosis {
    /// A more specific status reason than the object's own.
    pub explanation: Option<String>,
    /// Recent warning events, newest first.
    pub warnings: Vec<String>,
    pub recheck_in: Duration,
}

/// Reads an object's children and events to explain its health.
pub(super) async fn diagnose(
    db: &Pool,
    cluster: &ClusterHandle,
    resource: &Resource,
    object: &Object,
    live: &Value,
    observed: &ObservedState,
) -> Result<Diagnosis> {
    let mut inspection = Inspection::default();
    inspect_object(cluster, resource, object, live, &mut inspection).await?;
    let db = &mut *db.acquire().await?;
    let now = store::now(db).await?;
    let wait = requests::wait_for_readiness(db, resource).await?;

    let warnings: Vec<_> = inspection
        .events
        .iter()
        .filter(|event| event.is_warning && chrono::Utc::now() - event.at < MAX_WARNING_AGE)
        .take(MAX_WARNINGS)
        .map(|event| format!("{}: {}", event.about, event.message))
        .collect();
    let children =
        inspection.tree.into_iter().skip(1).map(|node| {
            (node.depth, format!("{} {}", node.kind, node.name), node.health.because(node.reason))
        });
    let timing = wait.and_then(|wait| Some(((now - wait.since).as_seconds_f64(), wait.usual?)));
    let evidence =
        reason::Evidence { children: children.collect(), warning: warnings.first().cloned(), timing };
    let explanation =
        observed.health.and_then(|health| reason::explain(&health.because(&observed.reason), &evidence));

    // Back off, but recheck at the moment when the wait becomes unusually long.
    let waiting = objects::count_rechecks(db).await?;
    let mut seconds = recheck::interval((now - resource.health_since).as_seconds_f64(), waiting);
    if let Some((elapsed, usual)) = timing {
        let until_slow = reason::slow_after(usual) - elapsed;
        if until_slow > 0.0 {
            seconds = seconds.min(until_slow);
        }
    }
    Ok(Diagnosis { explanation, warnings, recheck_in: Duration::from_secs_f64(seconds) })
}
