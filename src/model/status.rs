//! A resource's health, which follows from its phase, its latest request and what was observed of its objects.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Object, Operation, Phase, Request, Role, State, StoredResource, live::Drift};
use crate::{
    crd::revision_of,
    health::{Health, Verdict},
    values::one_line,
};

/// The status reason of a resource whose first request is queued.
pub const UNDELIVERED: &str = "Waiting to be delivered to the cluster.";

/// The status reason of a component that has no request yet.
pub const AWAITING_STACK: &str = "Its name is reserved, and its stack has not got to it yet.";

/// Argo CD polls Git every three minutes by default.
const MAX_SYNC_DELAY: Duration = Duration::from_mins(5);

/// How soon the files of a finished run must leave Git, since a sync would run it again once the cluster has removed it.
/// Where the manifest tells when that will be, the files go first.
pub fn retirement_delay(target: &Object) -> Option<Duration> {
    if target.is_missing() {
        return Some(Duration::ZERO);
    }
    let ttl = Duration::from_secs(target.manifest["spec"]["ttlSecondsAfterFinished"].as_u64()?);
    Some(ttl - (ttl / 2).min(MAX_SYNC_DELAY))
}

/// Whether all of the resource's objects have been observed to be absent.
pub fn all_missing(objects: &[Object]) -> bool {
    objects.iter().all(Object::is_missing)
}

pub fn while_requested(open: Option<State>) -> Verdict {
    Health::Pending.because(match open {
        Some(State::AwaitingMerge) => "Waiting for its pull request to be merged.",
        Some(State::Checking) => "Its checks are running.",
        Some(State::AwaitingApproval) => "Waiting for approval.",
        _ => UNDELIVERED,
    })
}

pub fn while_live(resource: &StoredResource, objects: &[Object]) -> Verdict {
    let Some(target) = objects.first() else { return Health::Unknown.because("It has no object.") };
    let target = object_verdict(resource, target);
    if !target.health.is_healthy() {
        return target;
    }
    let is_only_requested =
        |object: &Object| object.uid.is_none() && revision_of(&object.manifest) > Some(resource.revision);
    let companions =
        || objects.iter().filter(|object| object.role == Role::Companion && !is_only_requested(object));
    let verdicts: Vec<_> = companions().map(|object| (object, object_verdict(resource, object))).collect();
    let because = |health: Health, (companion, verdict): &(&Object, Verdict)| {
        health.because(format!("{}: {}", companion.reference, verdict.reason))
    };
    if let Some(unhealthy) = verdicts.iter().find(|(_, verdict)| verdict.health.is_unhealthy()) {
        return because(Health::Degraded, unhealthy);
    }
    let is_unsynced =
        |object: &Object| object.uid.is_none() || object.observed.revision < Some(resource.revision);
    if resource.git.is_some() && companions().any(is_unsynced) {
        return Health::Progressing.because(awaiting_sync(resource));
    }
    match verdicts.iter().find(|(_, verdict)| !verdict.health.is_healthy()) {
        Some(unready) if matches!(unready.1.health, Health::Unknown | Health::Suspended) => {
            because(unready.1.health, unready)
        }
        Some(unready) => because(Health::Progressing, unready),
        None => target,
    }
}

fn object_verdict(resource: &StoredResource, object: &Object) -> Verdict {
    let observed = &object.observed;
    if resource.git.is_some() && object.uid.is_none() {
        return Health::Pending.because(awaiting_sync(resource));
    }
    let is_older = observed.revision < Some(resource.revision);
    match observed.health {
        None if !resource.managed => {
            Health::Unknown.because("It has just been found, and its health is not known yet.")
        }
        None if object.uid.is_none() => Health::Missing.because("It was never delivered. Retry the request."),
        None => Health::Pending.because("Delivered. Waiting for its first status."),
        Some(Health::Missing) if resource.finished && resource.git.is_some() => resource
            .health
            .because("The run has ended, and the cluster has removed it. Its file is still in Git."),
        Some(Health::Missing) => Health::Missing.because(observed.best_reason()),
        Some(_) if is_older && resource.git.is_some() => Health::Progressing.because(awaiting_sync(resource)),
        Some(_) if is_older => Health::Progressing
            .because(format!("Waiting to see revision {} in the cluster.", resource.revision)),
        Some(_) if observed.generation < object.awaited_generation => {
            Health::Progressing.because("Waiting to see the action's change in the cluster.")
        }
        Some(health) => health.because(observed.best_reason()),
    }
}

fn awaiting_sync(resource: &StoredResource) -> String {
    let commit = resource.git.as_ref().and_then(|git| git.short_commit());
    format!("Waiting for the sync of commit {}.", commit.unwrap_or_default())
}

/// Whether a delete may have reached the cluster, though its delivery has not been recorded yet.
pub fn is_delete_under_way(latest: &Request) -> bool {
    let was_attempted =
        latest.state == State::AwaitingMerge || (latest.state == State::Queued && latest.attempts > 0);
    latest.operation == Operation::Delete && was_attempted
}

pub fn while_deleting(resource: &StoredResource, objects: &[Object]) -> Verdict {
    match objects.iter().find(|object| object.observed.health == Some(Health::Deleting)) {
        Some(terminating) => Health::Deleting.because(terminating.observed.best_reason()),
        None if resource.git.is_some() => Health::Deleting
            .because(format!("{} It must prune what Git no longer has.", awaiting_sync(resource))),
        None => Health::Deleting.because("It is being deleted."),
    }
}

pub fn deleted_reason(latest: Option<&Request>) -> String {
    match latest {
        Some(request) if request.never_created() => {
            format!("It was never created: the request ended as {}.", request.state)
        }
        Some(request) if request.is_orphaning => {
            "The portal has stopped managing it. Its objects were left in the cluster.".into()
        }
        _ => "It has been deleted.".into(),
    }
}

/// The drift of all the resource's objects. An object that waits for the sync of a commit has not drifted.
pub fn drift_of(resource: &StoredResource, objects: &[Object]) -> Value {
    if resource.phase != Phase::Live {
        return json!([]);
    }
    let is_synced =
        |object: &&Object| resource.git.is_none() || object.observed.revision >= Some(resource.revision);
    objects
        .iter()
        .filter(is_synced)
        .filter_map(|object| object.observed.drift.as_array())
        .flatten()
        .cloned()
        .collect()
}

pub fn drift_in_words(drift: &Value) -> String {
    let drift = Vec::<Drift>::deserialize(drift).unwrap_or_default();
    let describe = |Drift { path, approved, live, manager, changed_at, .. }: &Drift| {
        let by = manager.as_ref().map_or("Someone".into(), |manager| format!("The tool {manager}"));
        let at = changed_at
            .map(|time| time.format(" (at or before %Y-%m-%d %H:%M:%S UTC)").to_string())
            .unwrap_or_default();
        match (approved, live) {
            (_, Value::Null) => format!("{path} was removed."),
            (Value::Null, _) => format!("{by} set {path} to {live}{at}."),
            _ => format!("{by} changed {path} from {approved} to {live}{at}."),
        }
    };
    if drift.is_empty() {
        return "It matches what was approved again.".into();
    }
    let changes = one_line(&drift.iter().map(describe).collect::<Vec<_>>().join(" "));
    format!("{changes} The cluster's audit log names the person.")
}
