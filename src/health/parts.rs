//! Finds what the status says further down: in a list or a map with an entry for each parent, listener or member.

use serde_json::Value;

use super::{
    Health, Verdict,
    counts::fraction,
    keywords::{Meaning, classify_state, has_any, split_words},
    rules,
    status::{ObjectStatus, describes_present, is_history, is_state_field},
};
use crate::values::Path;

/// A verdict for each nested part that says how it is. Each reason names the part.
pub fn verdicts(status: &ObjectStatus) -> Vec<Verdict> {
    let mut found = Vec::new();
    visit(&Path::of(&["status"]), status.raw, &mut |path, value| {
        let part = ObjectStatus::at(status.object, value);
        if let Some(verdict) = rules::of_conditions(&part) {
            let name = value["name"].as_str().map(|name| format!(" ({name})")).unwrap_or_default();
            found.push(verdict.health.because(format!("{path}{name}: {}", verdict.reason)));
        }
        // In a map such as `componentStatus`, each value is a state.
        let holds_states = path.last_key().is_some_and(|key| {
            describes_present(key) && has_any(&split_words(key), "status statuses states health")
        });
        for (key, value) in value.as_object().into_iter().flatten() {
            let health = field_health(key, value, holds_states);
            let described = || format!("{} is {}.", path.key(key), crate::values::display_value(value));
            found.extend(health.map(|health| health.because(described())));
        }
    });
    found
}

/// The newest generation that the nested conditions describe.
pub fn observed_generation(status: &ObjectStatus) -> Option<i64> {
    let mut newest = None;
    visit(&Path::of(&["status"]), status.raw, &mut |_, value| {
        let part = ObjectStatus::at(status.object, value);
        newest = part.conditions.iter().filter_map(|condition| condition.generation).chain(newest).max();
    });
    newest
}

/// Calls `each` for every object below `value` that describes the present.
fn visit(path: &Path, value: &Value, each: &mut impl FnMut(&Path, &Value)) {
    let items =
        value.as_array().into_iter().flatten().enumerate().map(|(index, item)| (path.index(index), item));
    let fields = value.as_object().into_iter().flatten().filter(|(key, value)| {
        !["conditions", "condition"].contains(&key.as_str())
            && describes_present(key)
            && !is_history(key, value)
    });
    for (path, child) in items.chain(fields.map(|(key, child)| (path.key(key), child))) {
        if child.is_object() {
            each(&path, child);
        }
        visit(&path, child, each);
    }
}

fn field_health(key: &str, value: &Value, holds_states: bool) -> Option<Health> {
    if let Some((have, wanted)) = fraction(key, value) {
        return Some(if have < wanted { Health::Progressing } else { Health::Ready });
    }
    let meaning = match value {
        Value::String(word) if is_state_field(key) && word == "Unknown" => Meaning::Working,
        Value::String(word) if is_state_field(key) => classify_state(word)?,
        Value::String(word) if holds_states && word.chars().all(char::is_alphabetic) && !is_detail(key) => {
            classify_state(word)?
        }
        Value::Bool(is_true) if ["ready", "healthy", "applied", "synced"].contains(&key) => {
            if *is_true {
                Meaning::Good
            } else {
                Meaning::Working
            }
        }
        _ => return None,
    };
    match meaning {
        Meaning::Failed | Meaning::Impaired => Some(Health::Degraded),
        Meaning::Working => Some(Health::Progressing),
        Meaning::Good | Meaning::Done => Some(Health::Ready),
        Meaning::Suspended => None,
    }
}

/// Whether the field says something about a state, and is none itself.
fn is_detail(key: &str) -> bool {
    !describes_present(key)
        || has_any(&split_words(key), "name reason message type kind mode policy id namespace")
}
