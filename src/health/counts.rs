//! Reads how many replicas an object has ready, and how many it should have.

use serde_json::Value;

use super::{
    keywords::{has_any, split_words},
    status::{ObjectStatus, integer},
};

/// What is counted. `availableAddresses` is a capacity, and says nothing about health.
const UNITS: &str = "replicas replica instances pods nodes members machines number count";

/// The number that the object should have.
pub fn wanted(status: &ObjectStatus) -> Option<i64> {
    let in_spec = ["replicas", "instances"].iter().find_map(|field| integer(&status.object["spec"][field]));
    in_spec
        .or_else(|| status.count(&["desiredNumberScheduled", "replicas", "instances"]))
        .or_else(|| counts_named(status, "desired expected total").max())
        .or_else(|| fractions(status).map(|(_, wanted)| wanted).next())
}

/// The number that is ready, if the status has such a count.
pub fn ready(status: &ObjectStatus) -> Option<i64> {
    status
        .count(&["readyReplicas", "availableReplicas", "readyInstances", "numberReady"])
        .or_else(|| counts_named(status, "ready available healthy").min())
        .or_else(|| fractions(status).map(|(have, _)| have).next())
}

/// Reads a field such as `ready: 2/3`.
pub fn fraction(key: &str, value: &Value) -> Option<(i64, i64)> {
    let (have, wanted) = value.as_str()?.split_once('/')?;
    let counts = (have.trim().parse().ok()?, wanted.trim().parse().ok()?);
    has_any(&split_words(key), "ready replicas available healthy").then_some(counts)
}

fn fractions<'a>(status: &ObjectStatus<'a>) -> impl Iterator<Item = (i64, i64)> + use<'a> {
    status.raw.as_object().into_iter().flatten().filter_map(|(key, value)| fraction(key, value))
}

/// The counts whose name has one of the `adjectives`, and otherwise only a unit.
fn counts_named<'a>(status: &ObjectStatus<'a>, adjectives: &'a str) -> impl Iterator<Item = i64> + use<'a> {
    status.raw.as_object().into_iter().flatten().filter_map(move |(key, value)| {
        let words = split_words(key);
        let is_known = |word| [adjectives, UNITS, "current updated"].iter().any(|known| has_any(word, known));
        (has_any(&words, adjectives) && words.chunks(1).all(is_known)).then(|| integer(value))?
    })
}
