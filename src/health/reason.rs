//! Chooses the status reason: one line that tells a developer whether to wait, fix something or ask for help.

use super::{Health, Verdict};
use crate::values::format_duration;

/// A wait counts as slow only if it is at least this many seconds longer than usual.
const MIN_SLOW_DELAY_SECONDS: f64 = 10.0;

/// An object's own reason of at least this many bytes is detailed enough without a warning event.
const DETAILED_REASON_LENGTH: usize = 40;

/// What is known about a resource's problem apart from its own status.
#[derive(Default)]
pub struct Evidence {
    /// The object's descendants, each with its depth, name and verdict.
    pub children: Vec<(usize, String, Verdict)>,
    /// The latest recent warning event.
    pub warning: Option<String>,
    /// Set while a new resource is not ready yet: the seconds elapsed, and the seconds that it usually takes.
    pub timing: Option<(f64, f64)>,
}

/// After how many seconds a wait counts as slow.
pub fn slow_after(usual: f64) -> f64 {
    (usual * 2.0).max(usual + MIN_SLOW_DELAY_SECONDS)
}

/// A more helpful reason than the object's own, if there is one. It prefers the deepest unhealthy descendant,
/// because that is usually the root cause.
pub fn explain(own: &Verdict, clues: &Evidence) -> Option<String> {
    if own.health.is_healthy() || matches!(own.health, Health::Suspended | Health::Missing) {
        return None;
    }
    let deepest = |matches: fn(Health) -> bool| {
        let found = clues
            .children
            .iter()
            .filter(|(.., verdict)| matches(verdict.health))
            .max_by_key(|(depth, ..)| *depth);
        found.map(|(_, name, verdict)| format!("{name}: {}", verdict.reason))
    };
    let cause = match own.health {
        Health::Deleting => clues.warning.as_ref().map(|warning| format!("{} {warning}", own.reason)),
        Health::Failed | Health::Degraded => deepest(Health::is_unhealthy)
            .or_else(|| {
                // A warning also tells why a child is stuck, as when a readiness probe fails.
                let needs_detail =
                    own.reason.len() < DETAILED_REASON_LENGTH || deepest(Health::is_in_progress).is_some();
                clues.warning.clone().filter(|warning| needs_detail && !own.reason.contains(warning))
            })
            .map(|cause| format!("{cause} ({})", own.reason)),
        _ => deepest(Health::is_unhealthy)
            .or_else(|| clues.warning.clone())
            .or_else(|| deepest(Health::is_in_progress)),
    };
    match clues
        .timing
        .filter(|(elapsed, usual)| own.health.is_in_progress() && *elapsed >= slow_after(*usual))
    {
        Some((_, usual)) => Some(format!(
            "Slower than usual: this mostly takes {}. {}",
            format_duration(usual),
            cause.as_ref().unwrap_or(&own.reason)
        )),
        None => cause,
    }
}
