//! The general health rules, for kinds that have no exact rules.
//!
//! Signs of trouble take precedence over signs of health. An object is healthy only if its status says so: a
//! status that says nothing gives `Unknown`.

use super::{
    Health, Verdict,
    keywords::{Meaning, classify, split_words},
    status::{Condition, ObjectStatus, integer},
};

/// The first rule that returns a verdict decides.
const RULES: [fn(&ObjectStatus) -> Option<Verdict>; 11] = [
    suspended,
    no_status,
    stale,
    failed,
    impaired,
    working,
    unmet_condition,
    too_few_replicas,
    finished,
    unhealthy_part,
    ready,
];

pub fn assess(status: &ObjectStatus) -> Verdict {
    RULES.iter().find_map(|rule| rule(status)).unwrap_or_else(|| {
        Health::Unknown.because(status.message().unwrap_or("Its status does not say whether it works."))
    })
}

pub fn deleting(status: &ObjectStatus) -> Option<Verdict> {
    let metadata = &status.object["metadata"];
    metadata["deletionTimestamp"].as_str()?;
    let finalizers: Vec<_> =
        metadata["finalizers"].as_array().into_iter().flatten().filter_map(|name| name.as_str()).collect();
    let waiting = if finalizers.is_empty() {
        "It is being deleted.".into()
    } else {
        format!("Its deletion waits for the finalizer {}.", finalizers.join(" and "))
    };
    Some(Health::Deleting.because(format!("{waiting} {}", status.message().unwrap_or_default())))
}

/// This rule comes first, because a suspended object keeps the rest of its last status.
pub fn suspended(status: &ObjectStatus) -> Option<Verdict> {
    let switches = ["suspend", "suspended", "paused", "pause"];
    if let Some(switch) = switches.into_iter().find(|switch| status.object["spec"][switch] == true) {
        return Some(Health::Suspended.because(format!("It is switched off by spec.{switch}.")));
    }
    let is_paused = |condition: &&Condition| {
        condition.is_true == Some(false)
            && condition.meaning == Some(Meaning::Good)
            && condition.reason.ends_with("Paused")
    };
    let condition = status
        .true_conditions(Meaning::Suspended)
        .next()
        .or_else(|| status.conditions.iter().find(is_paused));
    if let Some(condition) = condition {
        return Some(condition.verdict(Health::Suspended));
    }
    // Only the main state fields count. `backupStatus: Disabled` does not suspend the object.
    let is_suspended = |key: &&str| status.raw[key].as_str().and_then(classify) == Some(Meaning::Suspended);
    if ["phase", "state", "status"].iter().any(is_suspended) {
        return status.verdict_if_state(Meaning::Suspended, Health::Suspended);
    }
    None
}

pub fn no_status(status: &ObjectStatus) -> Option<Verdict> {
    // Some CRDs fill in an observedGeneration of -1 by default.
    let is_empty = status.raw.as_object().is_none_or(|fields| {
        fields.iter().all(|(key, value)| key == "observedGeneration" && integer(value) <= Some(0))
    });
    if !is_empty || status.raw.is_string() {
        return None;
    }
    Some(Health::Pending.because(
        "No controller has picked this up yet. If that lasts, is its operator installed and running?",
    ))
}

/// The status describes an earlier generation of the object.
///
/// A condition that never changes keeps its first `observedGeneration`. So only the summary condition counts,
/// or else the newest one.
pub fn stale(status: &ObjectStatus) -> Option<Verdict> {
    let generation = integer(&status.object["metadata"]["generation"])?;
    let of_conditions = status
        .summary()
        .and_then(|summary| summary.generation)
        .or_else(|| status.conditions.iter().filter_map(|condition| condition.generation).max());
    let is_stale = [integer(&status.raw["observedGeneration"]), of_conditions]
        .into_iter()
        .flatten()
        .any(|observed| observed < generation);
    if !is_stale {
        return None;
    }
    Some(Health::Progressing.because(format!(
        "Its controller has not finished with the latest change. {}",
        status.message().unwrap_or_default()
    )))
}

fn failed(status: &ObjectStatus) -> Option<Verdict> {
    let failed_run = status
        .condition("Succeeded")
        .filter(|run| run.is_true == Some(false) && classify(run.reason) != Some(Meaning::Working));
    let condition = status.true_conditions(Meaning::Failed).next().or(failed_run);
    let failure = ["failureMessage", "error", "errorMessage"]
        .iter()
        .find_map(|field| status.raw[field].as_str().filter(|text| !text.is_empty()));
    // An object that reports a failure but is still ready is only degraded.
    let health = if status.is_declared_ready() { Health::Degraded } else { Health::Failed };
    condition
        .map(|condition| condition.verdict(health))
        .or_else(|| status.verdict_if_state(Meaning::Failed, Health::Failed))
        .or_else(|| Some(health.because(failure?)))
}

fn impaired(status: &ObjectStatus) -> Option<Verdict> {
    // Some operators keep a history of conditions. A final `Ready` then overrides an earlier `NotReady`.
    let later_ready = |condition: &Condition| {
        condition.name.ends_with("Ready")
            && status.conditions.last().is_some_and(|last| last.name == "Ready" && last.is_true == Some(true))
    };
    let condition = status.true_conditions(Meaning::Impaired).find(|condition| !later_ready(condition));
    condition
        .map(|condition| verdict_by_reason(status, condition))
        .or_else(|| status.verdict_if_state(Meaning::Impaired, Health::Degraded))
}

fn working(status: &ObjectStatus) -> Option<Verdict> {
    // As on a Deployment, `Progressing` often stays true after a rollout, with a reason that says it
    // finished.
    let is_finished = |condition: &Condition| {
        condition.name == "Progressing"
            && matches!(classify(condition.reason), Some(Meaning::Good | Meaning::Done))
    };
    if let Some(condition) =
        status.true_conditions(Meaning::Working).find(|condition| !is_finished(condition))
    {
        return Some(condition.verdict(Health::Progressing));
    }
    if let Some(verdict) = status.verdict_if_state(Meaning::Working, Health::Progressing) {
        return Some(verdict);
    }
    // An object with a start time and no summary condition is a run. For a run, "Running" means not finished.
    let is_run = status.summary().is_none()
        && ["startTime", "startedAt"].iter().any(|field| status.raw[field].is_string());
    if is_run && status.states.iter().any(|(word, _)| word.eq_ignore_ascii_case("running")) {
        return status.verdict_if_state(Meaning::Good, Health::Progressing);
    }
    None
}

/// A condition that should be true is not. If the summary condition is true, only `Synced` and failures
/// count: other false conditions mostly mean an unused feature or an idle object.
fn unmet_condition(status: &ObjectStatus) -> Option<Verdict> {
    let is_ready = status.is_declared_ready();
    let counts = |condition: &&Condition| {
        let should_be_true =
            matches!(condition.meaning, Some(Meaning::Good | Meaning::Done)) && condition.name != "Active";
        if !should_be_true || condition.is_true == Some(true) {
            return false;
        }
        if !is_ready {
            return true;
        }
        condition.is_true == Some(false)
            && (condition.name == "Synced" || classify(condition.reason) == Some(Meaning::Failed))
    };
    let unmet: Vec<_> = status
        .summary()
        .into_iter()
        .chain(&status.conditions)
        .filter(counts)
        .map(|condition| verdict_by_reason(status, condition))
        .collect();
    let worst = unmet.iter().find(|verdict| verdict.health == Health::Failed).or(unmet.first()).cloned();
    if worst.is_none() && status.raw["ready"] == false {
        return Some(Health::Progressing.because(status.message().unwrap_or("It is not ready yet.")));
    }
    worst
}

/// The verdict for a condition that shows a problem. The condition's reason decides how bad it is.
fn verdict_by_reason(status: &ObjectStatus, condition: &Condition) -> Verdict {
    // `Stalled=False` means that the controller is still retrying.
    let may_recover = status.is_declared_ready()
        || status.condition("Stalled").is_some_and(|stalled| stalled.is_true == Some(false));
    condition.verdict(match classify(condition.reason) {
        _ if condition.is_true.is_none() => Health::Progressing,
        Some(Meaning::Working) => Health::Progressing,
        Some(Meaning::Failed) if !may_recover => Health::Failed,
        _ => Health::Degraded,
    })
}

fn too_few_replicas(status: &ObjectStatus) -> Option<Verdict> {
    let wanted = ["replicas", "instances"]
        .iter()
        .find_map(|field| integer(&status.object["spec"][field]))
        .or_else(|| status.count(&["desiredNumberScheduled", "replicas", "instances"]))?;
    let mut ready = status.count(&READY_COUNTS);
    // Go omits a count of zero, so a status with updated replicas and no ready count has none ready.
    if ready.is_none() && status.count(&["updatedReplicas"]).is_some() && !status.is_declared_ready() {
        ready = Some(0);
    }
    let have =
        [ready, status.count(&["updatedReplicas", "updatedNumberScheduled"])].into_iter().flatten().min()?;
    if have >= wanted {
        return None;
    }
    Some(Health::Progressing.because(format!("{have} of {wanted} replicas are ready and up to date.")))
}

const READY_COUNTS: [&str; 4] = ["readyReplicas", "availableReplicas", "readyInstances", "numberReady"];

fn finished(status: &ObjectStatus) -> Option<Verdict> {
    if status.summary().is_some_and(|summary| summary.name != "Succeeded") {
        return None;
    }
    let condition =
        status.true_conditions(Meaning::Done).find(|condition| split_words(condition.name).len() == 1);
    status
        .verdict_if_state(Meaning::Done, Health::Succeeded)
        .or_else(|| Some(condition?.verdict(Health::Succeeded)))
}

/// A nested part is failing or waiting. This overrides a true summary condition, which often means only that
/// the controller's last reconcile succeeded.
fn unhealthy_part(status: &ObjectStatus) -> Option<Verdict> {
    let parts = status.nested_states();
    let first_with = |meanings: &[Meaning], health: Health| {
        let (path, word, _) = parts.iter().find(|(.., meaning)| meanings.contains(meaning))?;
        Some(health.because(format!("{path} is {word}.")))
    };
    first_with(&[Meaning::Failed, Meaning::Impaired], Health::Degraded)
        .or_else(|| first_with(&[Meaning::Working], Health::Progressing))
}

fn ready(status: &ObjectStatus) -> Option<Verdict> {
    if let Some(summary) = status.summary() {
        return Some(summary.verdict(Health::Ready));
    }
    if let Some(verdict) = status.verdict_if_state(Meaning::Good, Health::Ready) {
        return Some(verdict);
    }
    if status.raw["ready"] == true {
        return Some(Health::Ready.because("It reports that it is ready."));
    }
    // A `Running` condition says only that the object has started, not that it works.
    let mut good = status.true_conditions(Meaning::Good).chain(status.true_conditions(Meaning::Done));
    if status.raw["phase"] != "Unknown"
        && let Some(condition) = good.find(|condition| condition.name != "Running")
    {
        return Some(condition.verdict(Health::Ready));
    }
    let count = status.count(&READY_COUNTS).filter(|count| *count > 0)?;
    Some(Health::Ready.because(format!("Replicas ready: {count}.")))
}
