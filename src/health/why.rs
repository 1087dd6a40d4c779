//! The one line that tells a developer whether to wait, fix something or ask for help.

use super::{Health, Verdict};
use crate::values::span;

/// Below this, being twice as slow as usual is noise.
const LEAST_DELAY: f64 = 10.0;

#[derive(Default)]
pub struct Clues {
    /// Descendants, each with its depth and name.
    pub children: Vec<(usize, String, Verdict)>,
    /// The latest recent warning event.
    pub warning: Option<String>,
    /// While a new resource is waited for: the seconds so far, and those that it usually takes.
    pub timing: Option<(f64, f64)>,
}

/// After how many seconds a wait counts as slow.
pub fn slow_after(usual: f64) -> f64 {
    (usual * 2.0).max(usual + LEAST_DELAY)
}

/// A line that says more than the object's own, if there is one. The cause is mostly at the bottom.
pub fn explain(own: &Verdict, clues: &Clues) -> Option<String> {
    if own.health.is_healthy() || matches!(own.health, Health::Suspended | Health::Missing) {
        return None;
    }
    let deepest = |is_so: fn(Health) -> bool| {
        let found = clues
            .children
            .iter()
            .filter(|(.., verdict)| is_so(verdict.health))
            .max_by_key(|(depth, ..)| *depth);
        found.map(|(_, name, verdict)| format!("{name}: {}", verdict.reason))
    };
    let cause = match own.health {
        Health::Deleting => clues.warning.as_ref().map(|warning| format!("{} {warning}", own.reason)),
        Health::Failed | Health::Degraded => deepest(Health::is_trouble)
            .or_else(|| {
                clues.warning.clone().filter(|warning| !own.reason.contains(warning) && own.reason.len() < 40)
            })
            .map(|cause| format!("{cause} ({})", own.reason)),
        _ => deepest(Health::is_trouble)
            .or_else(|| clues.warning.clone())
            .or_else(|| deepest(Health::is_waiting)),
    };
    match clues.timing.filter(|(elapsed, usual)| own.health.is_waiting() && *elapsed >= slow_after(*usual)) {
        Some((_, usual)) => Some(format!(
            "Slower than usual: this mostly takes {}. {}",
            span(usual),
            cause.as_ref().unwrap_or(&own.reason)
        )),
        None => cause,
    }
}
