//! The general health rules, for kinds that have no exact rules.
//!
//! Signs of trouble take precedence over signs of health. An object is healthy only if its status says so: a
//! status that says nothing gives `Unknown`.

use super::{
    Health, Verdict,
    conditions::Condition,
    counts,
    keywords::{Meaning, classify, classify_state, has_any, is_unused, named_problem, split_words},
    parts,
    status::{Flag, ObjectStatus, integer, is_state_field},
};

type Rule = fn(&ObjectStatus) -> Option<Verdict>;

/// The first rule that returns a verdict decides.
const RULES: [Rule; 17] = [
    suspended,
    no_status,
    stale,
    failed,
    impaired,
    bad_reason,
    failure_in_label,
    working,
    scaled_to_zero,
    unmet_condition,
    unmet_flag,
    too_few_replicas,
    finished,
    unhealthy_part,
    ready,
    past_error,
    implicitly_ready,
];

/// A false condition of one of these types counts even beside a true summary condition.
const VITAL_CONDITIONS: [&str; 11] = [
    "Synced",
    "Healthy",
    "Available",
    "Reconciled",
    "Installed",
    "Deployed",
    "Applied",
    "Accepted",
    "Programmed",
    "Valid",
    "ResolvedRefs",
];

pub fn assess(status: &ObjectStatus) -> Verdict {
    RULES.iter().find_map(|rule| rule(status)).unwrap_or_else(|| {
        Health::Unknown.because(status.message().unwrap_or("Its status does not say whether it works."))
    })
}

/// The verdict of a nested part's conditions alone. A part's failure only degrades the whole.
pub fn of_conditions(part: &ObjectStatus) -> Option<Verdict> {
    let bad = || {
        part.conditions
            .iter()
            .find(|entry| entry.is_true == Some(true) && entry.meaning.is_some_and(Meaning::is_bad))
    };
    let verdict = bad()
        .map(|condition| condition.verdict(Health::Degraded))
        .or_else(|| bad_reason(part))
        .or_else(|| working_condition(part))
        .or_else(|| unmet_condition(part))
        .or_else(|| good_condition(part))?;
    Some(if verdict.health == Health::Failed { Health::Degraded.because(verdict.reason) } else { verdict })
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
    if status.object["spec"]["updateStrategy"]["rollingUpdate"]["paused"] == true {
        return Some(Health::Suspended.because("Its rolling update is paused."));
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
    if status.states.iter().any(|state| state.is_main && state.meaning == Some(Meaning::Suspended)) {
        return status.verdict_if_state(Meaning::Suspended, Health::Suspended);
    }
    let flag = status
        .flags
        .iter()
        .find(|flag| flag.is_main && flag.is_true && flag.meaning == Meaning::Suspended)?;
    Some(Health::Suspended.because(format!("It reports {}.", flag.name)))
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
    // Nested conditions may be copied from other objects, so they count only where there is nothing else.
    let is_stale = match [integer(&status.raw["observedGeneration"]), of_conditions] {
        [None, None] if status.conditions.is_empty() && status.states.is_empty() => {
            parts::observed_generation(status).is_some_and(|observed| observed < generation)
        }
        own => own.into_iter().flatten().any(|observed| observed < generation),
    };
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
    // An object that reports a failure but is still ready is only degraded.
    let health = if status.has_good_news() { Health::Degraded } else { Health::Failed };
    let has_failed =
        status.states.iter().any(|state| state.is_main && state.meaning == Some(Meaning::Failed));
    condition
        .map(|condition| condition.verdict(if status.is_declared_ready() { health } else { Health::Failed }))
        .or_else(|| {
            status.verdict_if_state(Meaning::Failed, if has_failed { Health::Failed } else { health })
        })
        .or_else(|| Some(health.because(status.error(false)?)))
        .or_else(|| status.verdict_if_flag(Meaning::Failed, health))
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
        .or_else(|| status.verdict_if_flag(Meaning::Impaired, Health::Degraded))
}

/// A condition's reason names a problem that its type and status do not, as in `Complete=True` with the reason
/// `Failed`.
fn bad_reason(status: &ObjectStatus) -> Option<Verdict> {
    status.conditions.iter().find_map(|condition| {
        let problem = named_problem(condition.reason)?;
        let health = match (condition.is_true?, condition.meaning, problem) {
            (true, Some(Meaning::Done), Meaning::Failed) => Health::Failed,
            (true, Some(Meaning::Good | Meaning::Done), _) | (true, None, Meaning::Failed) => {
                Health::Degraded
            }
            (false, None | Some(Meaning::Working), Meaning::Failed) => {
                // The summary condition gives the better reason, if it shows the problem too.
                return unmet_condition(status)
                    .filter(|unmet| unmet.health.is_unhealthy())
                    .or(Some(condition.verdict(Health::Degraded)));
            }
            _ => return None,
        };
        Some(condition.verdict(health))
    })
}

/// Some controllers record an outcome in a label of their own, so that objects can be selected by it.
fn failure_in_label(status: &ObjectStatus) -> Option<Verdict> {
    status.object["metadata"]["labels"].as_object()?.iter().find_map(|(key, value)| {
        let (_, name) = key.split_once('/')?;
        let value = value.as_str()?;
        let has_failed = is_state_field(name) && named_problem(value) == Some(Meaning::Failed);
        has_failed.then(|| Health::Degraded.because(format!("Its label {key} is {value}.")))
    })
}

/// An object that should have no replica is not available, and that is no problem.
fn scaled_to_zero(status: &ObjectStatus) -> Option<Verdict> {
    let is_empty =
        integer(&status.object["spec"]["replicas"]) == Some(0) && status.count(&["replicas"]) == Some(0);
    let is_only_unavailable = status.summary().is_some_and(|summary| summary.is("Available"));
    (is_empty && is_only_unavailable).then(|| Health::Ready.because("It is scaled to zero."))
}

fn working_condition(status: &ObjectStatus) -> Option<Verdict> {
    // As on a Deployment, `Progressing` often stays true after a rollout, with a reason that says it
    // finished.
    let is_finished = |condition: &Condition| {
        classify(condition.reason).is_some_and(Meaning::is_good) || condition.reason == "AsExpected"
    };
    let is_working = |condition: &&Condition| match condition.is_true {
        Some(false) => false,
        _ if condition.is("Progressing") => !is_finished(condition),
        is_true => is_true.is_some() && condition.meaning == Some(Meaning::Working),
    };
    Some(status.conditions.iter().find(is_working)?.verdict(Health::Progressing))
}

fn working(status: &ObjectStatus) -> Option<Verdict> {
    // An object with a start time and no summary condition is a run. For a run, "Running" means not finished.
    let is_running = status.summary().is_none()
        && ["startTime", "startedAt"].iter().any(|field| status.raw[field].is_string())
        && status.states.iter().any(|state| state.word.eq_ignore_ascii_case("running"));
    // `started` stays true once it is.
    let is_busy =
        |flag: &&Flag| flag.is_true && flag.meaning == Meaning::Working && !flag.name.ends_with("ed");
    working_condition(status)
        .or_else(|| status.verdict_if_state(Meaning::Working, Health::Progressing))
        .or_else(|| status.verdict_if_state(Meaning::Good, Health::Progressing).filter(|_| is_running))
        .or_else(|| {
            Some(
                Health::Progressing
                    .because(format!("It reports {}.", status.flags.iter().find(is_busy)?.name)),
            )
        })
}

/// A condition that should be true is not. If the summary condition is true, only vital conditions and failures
/// count: other false conditions mostly mean an unused feature or an idle object.
fn unmet_condition(status: &ObjectStatus) -> Option<Verdict> {
    let is_ready = status.is_declared_ready();
    let has_finished = status.true_conditions(Meaning::Done).next().is_some();
    let counts = |condition: &&Condition| {
        let is_vital =
            status.is_declared_vital(condition) || VITAL_CONDITIONS.iter().any(|name| condition.is(name));
        let is_idle = condition.is("Active") || (condition.is("Running") && has_finished);
        let should_be_true = is_vital || (condition.meaning.is_some_and(Meaning::is_good) && !is_idle);
        let is_summary = status.summary().is_some_and(|summary| summary.name == condition.name);
        if !should_be_true || condition.is_true == Some(true) || (is_unused(condition.reason) && !is_summary)
        {
            return false;
        }
        !is_ready
            || (condition.is_true == Some(false)
                && (is_vital || classify(condition.reason) == Some(Meaning::Failed)))
    };
    let unmet: Vec<_> = status
        .summary()
        .into_iter()
        .chain(&status.conditions)
        .filter(counts)
        .map(|condition| verdict_by_reason(status, condition))
        .collect();
    unmet.iter().find(|verdict| verdict.health == Health::Failed).or(unmet.first()).cloned()
}

/// A flag that should be true is not. Beside good news, only a main flag counts.
fn unmet_flag(status: &ObjectStatus) -> Option<Verdict> {
    let is_met = |flag: &Flag| flag.is_main && flag.is_true && flag.meaning.is_good();
    let has_good_news = status.has_good_news() || status.flags.iter().any(is_met);
    let counts = |flag: &&Flag| match flag.meaning {
        Meaning::Good => flag.is_main || !has_good_news,
        Meaning::Done => !status.is_declared_ready() && (flag.is_main || !has_good_news),
        _ => false,
    };
    let flag = status.flags.iter().filter(|flag| !flag.is_true).find(counts)?;
    // An object is not ready while it starts, but it is not healthy or valid only once something is wrong.
    let is_wrong =
        has_any(&split_words(&flag.name), "healthy health valid ok success successful compliant reachable")
            || status.message().and_then(named_problem).is_some();
    let health = if is_wrong { Health::Degraded } else { Health::Progressing };
    Some(health.because(match status.message() {
        Some(message) => message.into(),
        None if flag.name == "ready" => "It is not ready yet.".into(),
        None => format!("It reports that {} is false.", flag.name),
    }))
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
    let wanted = counts::wanted(status)?;
    let mut ready = counts::ready(status);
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

fn finished(status: &ObjectStatus) -> Option<Verdict> {
    if status.summary().is_some_and(|summary| summary.name != "Succeeded") {
        return None;
    }
    let condition =
        status.true_conditions(Meaning::Done).find(|condition| split_words(condition.name).len() == 1);
    // A finished step, such as `backupStatus: Completed`, does not end an object that runs.
    let is_ongoing = status.states.iter().any(|state| state.is_main && state.meaning != Some(Meaning::Done));
    let is_done = |flag: &Flag| flag.is_main && flag.is_true && flag.meaning == Meaning::Done;
    status
        .verdict_if_state(Meaning::Done, Health::Succeeded)
        .filter(|_| !is_ongoing)
        .or_else(|| Some(condition?.verdict(Health::Succeeded)))
        .or_else(|| {
            status
                .verdict_if_flag(Meaning::Done, Health::Succeeded)
                .filter(|_| !is_ongoing && status.flags.iter().any(is_done))
        })
}

/// A nested part is failing or waiting. This overrides a true summary condition, which often means only that
/// the controller's last reconcile succeeded.
fn unhealthy_part(status: &ObjectStatus) -> Option<Verdict> {
    let unready = parts::verdicts(status).into_iter().filter(|verdict| !verdict.health.is_healthy());
    unready.min_by_key(|verdict| verdict.health != Health::Degraded)
}

fn ready(status: &ObjectStatus) -> Option<Verdict> {
    if let Some(summary) = status.summary() {
        return Some(summary.verdict(Health::Ready));
    }
    if status.states.iter().any(|state| state.word.eq_ignore_ascii_case("unknown")) {
        return None;
    }
    // Good news about a detail does not explain a main state that is not understood.
    let is_understood = status.states.iter().all(|state| !state.is_main || state.meaning.is_some());
    let ready_count = counts::ready(status).filter(|count| *count > 0);
    let has_good_state = status.has_good_news() || is_understood;
    status
        .verdict_if_state(Meaning::Good, Health::Ready)
        .filter(|_| has_good_state)
        .or_else(|| {
            let flag = status
                .flags
                .iter()
                .find(|flag| flag.is_true && flag.meaning.is_good() && (flag.is_main || is_understood))?;
            Some(Health::Ready.because(format!("It reports that {} is true.", flag.name)))
        })
        .or_else(|| good_condition(status))
        .or_else(|| Some(Health::Ready.because(format!("Replicas ready: {}.", ready_count?))))
}

fn good_condition(status: &ObjectStatus) -> Option<Verdict> {
    let is_good = |text: &str| classify_state(text).is_some_and(Meaning::is_good);
    let says_it_works = |condition: &&Condition| match condition.meaning {
        // A `Running` condition says only that the object has started, unless its reason says more.
        _ if condition.is("Running") => is_good(condition.reason) && !condition.reason.contains("Running"),
        None => is_good(condition.name) || is_good(condition.reason),
        // A `Progressing` condition that is still here has finished.
        Some(meaning) => meaning.is_good() || condition.is("Progressing"),
    };
    let mut met =
        status.summary().into_iter().chain(&status.conditions).filter(|entry| entry.is_true == Some(true));
    Some(met.find(says_it_works)?.verdict(Health::Ready))
}

/// With no word on the present, the last error or a message that names a problem still holds.
fn past_error(status: &ObjectStatus) -> Option<Verdict> {
    let message = || status.message().filter(|message| named_problem(message).is_some()).map(Into::into);
    Some(Health::Degraded.because(status.error(true).or_else(message)?))
}

/// The status has no verdict of its own, but all that it does say is good.
fn implicitly_ready(status: &ObjectStatus) -> Option<Verdict> {
    if status.states.iter().any(|state| state.is_main || state.word.eq_ignore_ascii_case("unknown")) {
        return None;
    }
    let is_absent_problem = |condition: &Condition| {
        condition.is_true == Some(false) && condition.meaning.is_some_and(|meaning| !meaning.is_good())
    };
    let denies_problems = status.conditions.iter().all(is_absent_problem)
        && status.conditions.iter().any(|condition| condition.meaning.is_some_and(Meaning::is_bad));
    let has_address = status.raw["loadBalancer"]["ingress"].as_array().is_some_and(|all| !all.is_empty());
    parts::verdicts(status)
        .into_iter()
        .next()
        .filter(|_| status.conditions.is_empty() || denies_problems)
        .or(denies_problems.then(|| Health::Ready.because("It reports that it has no problem.")))
        .or(has_address.then(|| Health::Ready.because("It has an address.")))
        .or_else(|| last_success(status))
}

/// The status has no conditions, and records when its controller last did its work, as `lastSyncTime` does.
fn last_success(status: &ObjectStatus) -> Option<Verdict> {
    let is_running = status.raw["active"].as_array().is_some_and(|runs| !runs.is_empty());
    if !status.conditions.is_empty() || is_running {
        return None;
    }
    status.raw.as_object()?.iter().find_map(|(key, value)| {
        let words = split_words(key);
        let time = value.as_str().filter(|time| chrono::DateTime::parse_from_rfc3339(time).is_ok())?;
        let is_success = has_any(&words, "last")
            && has_any(&words, "sync synced resync successful success applied schedule")
            && !has_any(&words, "attempt attempted failed failure error");
        is_success.then(|| Health::Ready.because(format!("It reports no problem, and {key} is {time}.")))
    })
}
