//! The rules for kinds that we have never seen. Bad news outranks good, and good news must be said:
//! silence is not health.

use super::{
    Health, Verdict,
    facts::{Condition, Facts, whole},
    words::{Sense, sense},
};

/// The first rule that speaks decides.
const RULES: [fn(&Facts) -> Option<Verdict>; 11] = [
    suspended,
    untouched,
    behind,
    failed,
    impaired,
    working,
    unmet,
    short_of_replicas,
    finished,
    unwell_part,
    ready,
];

pub fn judge(facts: &Facts) -> Verdict {
    RULES.iter().find_map(|rule| rule(facts)).unwrap_or_else(|| {
        Health::Unknown.because(facts.message().unwrap_or("Its status does not say whether it works."))
    })
}

pub fn deleting(facts: &Facts) -> Option<Verdict> {
    let metadata = &facts.object["metadata"];
    metadata["deletionTimestamp"].as_str()?;
    let finalizers: Vec<_> =
        metadata["finalizers"].as_array().into_iter().flatten().filter_map(|name| name.as_str()).collect();
    let waiting = if finalizers.is_empty() {
        "It is being deleted.".into()
    } else {
        format!("Its deletion waits for the finalizer {}.", finalizers.join(" and "))
    };
    Some(Health::Deleting.because(format!("{waiting} {}", facts.message().unwrap_or_default())))
}

/// First, since a suspended object keeps whatever else it said last.
pub fn suspended(facts: &Facts) -> Option<Verdict> {
    let switch = ["suspend", "suspended", "paused", "pause"]
        .into_iter()
        .find(|switch| facts.object["spec"][switch] == true);
    let is_paused = |condition: &&Condition| {
        condition.holds == Some(false)
            && condition.sense == Some(Sense::Good)
            && condition.reason.ends_with("Paused")
    };
    let condition =
        facts.holding(Sense::Suspended).next().or_else(|| facts.conditions.iter().find(is_paused));
    switch
        .map(|switch| Health::Suspended.because(format!("It is switched off by spec.{switch}.")))
        .or_else(|| Some(condition?.gives(Health::Suspended)))
        // A feature that is switched off does not suspend the whole.
        .or_else(|| {
            facts.in_state(Sense::Suspended, Health::Suspended).filter(|_| {
                ["phase", "state", "status"]
                    .iter()
                    .any(|key| facts.status[key].as_str().and_then(sense) == Some(Sense::Suspended))
            })
        })
}

pub fn untouched(facts: &Facts) -> Option<Verdict> {
    // Some CRDs fill in an observedGeneration of -1 by default.
    let says_nothing = facts.status.as_object().is_none_or(|fields| {
        fields.iter().all(|(key, value)| key == "observedGeneration" && whole(value) <= Some(0))
    });
    (says_nothing && !facts.status.is_string()).then(|| {
        Health::Pending.because(
            "No controller has picked this up yet. If that lasts, is its operator installed and running?",
        )
    })
}

/// A condition that never changes keeps its first generation, so the summary counts, or else the newest.
pub fn behind(facts: &Facts) -> Option<Verdict> {
    let generation = whole(&facts.object["metadata"]["generation"])?;
    let of_conditions = facts
        .summary()
        .and_then(|summary| summary.generation)
        .or_else(|| facts.conditions.iter().filter_map(|condition| condition.generation).max());
    let is_behind = [whole(&facts.status["observedGeneration"]), of_conditions]
        .into_iter()
        .flatten()
        .any(|observed| observed < generation);
    is_behind.then(|| {
        Health::Progressing.because(format!(
            "Its controller has not finished with the latest change. {}",
            facts.message().unwrap_or_default()
        ))
    })
}

fn failed(facts: &Facts) -> Option<Verdict> {
    let lost_run = facts
        .condition("Succeeded")
        .filter(|run| run.holds == Some(false) && sense(run.reason) != Some(Sense::Working));
    let condition = facts.holding(Sense::Failed).next().or(lost_run);
    let failure = ["failureMessage", "error", "errorMessage"]
        .iter()
        .find_map(|field| facts.status[field].as_str().filter(|text| !text.is_empty()));
    // What still serves is only degraded.
    let health = if facts.is_declared_ready() { Health::Degraded } else { Health::Failed };
    condition
        .map(|condition| condition.gives(health))
        .or_else(|| facts.in_state(Sense::Failed, Health::Failed))
        .or_else(|| Some(health.because(failure?)))
}

fn impaired(facts: &Facts) -> Option<Verdict> {
    // In a history, a good condition that comes later overrules.
    let later_ready = |condition: &Condition| {
        condition.name.ends_with("Ready")
            && facts.conditions.last().is_some_and(|last| last.name == "Ready" && last.holds == Some(true))
    };
    let condition = facts.holding(Sense::Impaired).find(|condition| !later_ready(condition));
    condition
        .map(|condition| by_its_reason(facts, condition))
        .or_else(|| facts.in_state(Sense::Impaired, Health::Degraded))
}

fn working(facts: &Facts) -> Option<Verdict> {
    // After the Deployment's example, Progressing often stays true with a reason that says it is over.
    let is_over = |condition: &Condition| {
        condition.name == "Progressing" && matches!(sense(condition.reason), Some(Sense::Good | Sense::Done))
    };
    let condition = facts.holding(Sense::Working).find(|condition| !is_over(condition));
    // A run that has started and names no readiness is at work for as long as it is running.
    let is_run = facts.summary().is_none()
        && ["startTime", "startedAt"].iter().any(|field| facts.status[field].is_string());
    let running = || {
        facts
            .in_state(Sense::Good, Health::Progressing)
            .filter(|_| is_run && facts.states.iter().any(|(word, _)| word.eq_ignore_ascii_case("running")))
    };
    condition
        .map(|condition| condition.gives(Health::Progressing))
        .or_else(|| facts.in_state(Sense::Working, Health::Progressing))
        .or_else(running)
}

/// Something that should hold does not. Beside a true summary, most others are optional features or idleness.
fn unmet(facts: &Facts) -> Option<Verdict> {
    let is_ready = facts.is_declared_ready();
    let counts = |condition: &&Condition| match condition.holds {
        Some(true) => false,
        _ if !matches!(condition.sense, Some(Sense::Good | Sense::Done)) || condition.name == "Active" => {
            false
        }
        holds => {
            !is_ready
                || (holds == Some(false)
                    && (condition.name == "Synced" || sense(condition.reason) == Some(Sense::Failed)))
        }
    };
    let unmet: Vec<_> = facts
        .summary()
        .into_iter()
        .chain(&facts.conditions)
        .filter(counts)
        .map(|condition| by_its_reason(facts, condition))
        .collect();
    let worst = unmet.iter().find(|verdict| verdict.health == Health::Failed).or(unmet.first()).cloned();
    let flag = || {
        (facts.status["ready"] == false)
            .then(|| Health::Progressing.because(facts.message().unwrap_or("It is not ready yet.")))
    };
    worst.or_else(flag)
}

fn by_its_reason(facts: &Facts, condition: &Condition) -> Verdict {
    // A controller that says it has not stalled is still trying.
    let may_recover = facts.is_declared_ready()
        || facts.condition("Stalled").is_some_and(|stalled| stalled.holds == Some(false));
    condition.gives(match sense(condition.reason) {
        _ if condition.holds.is_none() => Health::Progressing,
        Some(Sense::Working) => Health::Progressing,
        Some(Sense::Failed) if !may_recover => Health::Failed,
        _ => Health::Degraded,
    })
}

fn short_of_replicas(facts: &Facts) -> Option<Verdict> {
    let wanted = ["replicas", "instances"]
        .iter()
        .find_map(|field| whole(&facts.object["spec"][field]))
        .or_else(|| facts.count(&["desiredNumberScheduled", "replicas", "instances"]))?;
    // Go leaves a count of zero out.
    let ready = facts
        .count(&READY_COUNTS)
        .or(facts.count(&["updatedReplicas"]).map(|_| 0).filter(|_| !facts.is_declared_ready()));
    let have =
        [ready, facts.count(&["updatedReplicas", "updatedNumberScheduled"])].into_iter().flatten().min()?;
    (have < wanted).then(|| {
        Health::Progressing.because(format!("{have} of {wanted} replicas are ready and up to date."))
    })
}

const READY_COUNTS: [&str; 4] = ["readyReplicas", "availableReplicas", "readyInstances", "numberReady"];

fn finished(facts: &Facts) -> Option<Verdict> {
    if facts.summary().is_some_and(|summary| summary.name != "Succeeded") {
        return None;
    }
    let condition =
        facts.holding(Sense::Done).find(|condition| super::words::split(condition.name).len() == 1);
    facts.in_state(Sense::Done, Health::Succeeded).or_else(|| Some(condition?.gives(Health::Succeeded)))
}

/// A whole is not well while a part that it reports on is not, whatever its own summary says: that often
/// means only that the controller's last pass went through.
fn unwell_part(facts: &Facts) -> Option<Verdict> {
    let parts = facts.parts();
    let in_sense = |senses: &[Sense], health: Health| {
        let (path, word, _) = parts.iter().find(|(.., sense)| senses.contains(sense))?;
        Some(health.because(format!("{path} is {word}.")))
    };
    in_sense(&[Sense::Failed, Sense::Impaired], Health::Degraded)
        .or_else(|| in_sense(&[Sense::Working], Health::Progressing))
}

fn ready(facts: &Facts) -> Option<Verdict> {
    let counted = || {
        facts
            .count(&READY_COUNTS)
            .filter(|count| *count > 0)
            .map(|count| Health::Ready.because(format!("Replicas ready: {count}.")))
    };
    // "Running" alone says that it has started, not that it works.
    let other = || {
        facts
            .holding(Sense::Good)
            .chain(facts.holding(Sense::Done))
            .find(|condition| condition.name != "Running" && facts.status["phase"] != "Unknown")
    };
    facts
        .summary()
        .map(|summary| summary.gives(Health::Ready))
        .or_else(|| facts.in_state(Sense::Good, Health::Ready))
        .or_else(|| {
            (facts.status["ready"] == true).then(|| Health::Ready.because("It reports that it is ready."))
        })
        .or_else(|| Some(other()?.gives(Health::Ready)))
        .or_else(counted)
}
