//! What was approved, against what is live. Only what was approved counts: defaults and whatever
//! others add are theirs.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::values::{Path, Step, leaves, quantity};

/// The manager of what was approved.
pub const FIELD_MANAGER: &str = "automat";
/// Begins the manager of what an action patched.
pub const ACTION_MANAGER: &str = "automat-action";

pub fn is_ours(manager: &str) -> bool {
    manager == FIELD_MANAGER || manager.starts_with(ACTION_MANAGER)
}

/// The fields that `next` drops and that would stay, since someone else manages them. Each with its manager.
pub fn held_by_others(approved: &Value, next: &Value, live: &Value) -> Vec<(String, String)> {
    let dropped =
        leaves(approved).into_iter().filter(|(path, value)| path.get(next).is_none() && !value.is_object());
    let staying = dropped.map(|(path, _)| path).filter(|path| path.get(live).is_some());
    let held = staying.filter_map(|path| Some((path.to_string(), manager_of(live, &path)?)));
    held.filter(|(_, manager)| !is_ours(manager)).collect()
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Drift {
    pub path: String,
    pub approved: Value,
    /// Null if it was removed.
    pub live: Value,
    /// The field manager that wrote the live value. Kubernetes does not record who removed one.
    pub manager: Option<String>,
    /// The companion that it is in, or null for the target.
    pub object: Option<String>,
}

pub fn between(approved: &Value, live: &Value) -> Vec<Drift> {
    // Go's own types leave out zero values, so there absent and zero are the same.
    let api_version = approved["apiVersion"].as_str().unwrap_or_default();
    let drops_zeros = !api_version.contains('.') || api_version.contains(".k8s.io/");
    let mut found = Vec::new();
    for (key, part) in approved
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| !["apiVersion", "stringData"].contains(&key.as_str()))
    {
        compare(part, live.get(key), Path::of(&[key]), Path::of(&[key]), drops_zeros, &mut found);
    }
    let drifts = found.into_iter().map(|(path, live_path)| {
        let is_secret = approved["kind"] == "Secret" && path.below(&Path::of(&["data"])).is_some();
        let shown = |value: Option<&Value>| {
            if is_secret { "(hidden)".into() } else { value.cloned().unwrap_or_default() }
        };
        let now = live_path.as_ref().and_then(|path| path.get(live));
        let manager = now.and(live_path.as_ref()).and_then(|path| manager_of(live, path));
        Drift {
            path: path.to_string(),
            approved: shown(path.get(approved)),
            live: shown(now),
            manager,
            object: None,
        }
    });
    drifts
        .filter(|drift| !drift.manager.as_ref().is_some_and(|manager| manager.starts_with(ACTION_MANAGER)))
        .collect()
}

/// Collects each differing path, and where that is in the live object.
fn compare(
    approved: &Value,
    live: Option<&Value>,
    path: Path,
    live_path: Path,
    drops_zeros: bool,
    found: &mut Vec<(Path, Option<Path>)>,
) {
    match (approved, live) {
        (Value::Object(fields), None | Some(Value::Object(_))) => {
            for (key, value) in fields {
                compare(
                    value,
                    live.and_then(|live| live.get(key)),
                    path.key(key),
                    live_path.key(key),
                    drops_zeros,
                    found,
                );
            }
        }
        // Items with names are matched by them, so that an injected sidecar shifts nothing.
        (Value::Array(items), Some(Value::Array(others))) if are_named(items) => {
            for (index, item) in items.iter().enumerate() {
                match others.iter().position(|other| other["name"] == item["name"]) {
                    Some(at) => compare(
                        item,
                        others.get(at),
                        path.index(index),
                        live_path.index(at),
                        drops_zeros,
                        found,
                    ),
                    None => found.push((path.index(index), None)),
                }
            }
        }
        (Value::Array(items), Some(Value::Array(others))) if items.len() == others.len() => {
            for (index, (item, other)) in items.iter().zip(others).enumerate() {
                compare(item, Some(other), path.index(index), live_path.index(index), drops_zeros, found);
            }
        }
        (_, None) if approved.is_null() || approved.as_array().is_some_and(Vec::is_empty) => {}
        (_, None) if drops_zeros && (approved == false || approved == 0 || approved == "") => {}
        (_, Some(live)) if mean_the_same(approved, live) => {}
        _ => found.push((path, Some(live_path))),
    }
}

fn are_named(items: &[Value]) -> bool {
    let names: std::collections::HashSet<_> = items.iter().filter_map(|item| item["name"].as_str()).collect();
    !items.is_empty() && names.len() == items.len()
}

/// `1Gi` and `1024Mi` do, and `1h` and `1h0m0s`. The versions `1.1` and `1.10` do not.
fn mean_the_same(a: &Value, b: &Value) -> bool {
    let amount = |value: &Value| value.as_f64().or_else(|| quantity(value.as_str()?));
    let is_bare_text =
        |value: &Value| value.as_str().is_some_and(|text| !text.ends_with(char::is_alphabetic));
    let length = |value: &Value| humantime::parse_duration(value.as_str()?).ok();
    a == b
        || (amount(a).is_some() && amount(a) == amount(b) && !(is_bare_text(a) && is_bare_text(b)))
        || (length(a).is_some() && length(a) == length(b))
}

/// The manager whose fields reach furthest along the path, and of those the latest.
fn manager_of(live: &Value, path: &Path) -> Option<String> {
    let entries =
        live["metadata"]["managedFields"].as_array()?.iter().filter(|entry| entry["subresource"] != "status");
    let owners = entries.filter(|entry| owns(&entry["fieldsV1"], live, &path.0));
    Some(
        owners.max_by_key(|entry| (entry["manager"] != FIELD_MANAGER, entry["time"].as_str()))?["manager"]
            .as_str()?
            .into(),
    )
}

fn owns(fields: &Value, value: &Value, steps: &[Step]) -> bool {
    let Some(fields) = fields.as_object() else { return false };
    // No fields below means that the whole is owned as one.
    let Some((step, rest)) = steps.split_first().filter(|_| !fields.is_empty()) else { return true };
    match step {
        Step::Key(key) => fields.get(&format!("f:{key}")).is_some_and(|below| owns(below, &value[key], rest)),
        Step::Index(index) => fields.iter().any(|(member, below)| {
            let (item, Ok(named)) =
                (&value[index], serde_json::from_str::<Value>(member.get(2..).unwrap_or_default()))
            else {
                return false;
            };
            let is_item = named
                .as_object()
                .map_or(named == *item, |keys| keys.iter().all(|(key, value)| item[key] == *value));
            is_item && owns(below, item, rest)
        }),
    }
}
