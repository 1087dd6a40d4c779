//! Finds drift: approved values that are no longer live.
//!
//! Only the fields of the approved manifest are compared. Defaults, and fields that others add, are not
//! drift.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::values::{Path, Step, leaves, parse_quantity};

/// The field manager with which Automat applies approved manifests.
pub const FIELD_MANAGER: &str = "automat";
/// The prefix of the field managers with which actions patch objects.
pub const ACTION_MANAGER: &str = "automat-action";

pub fn is_automat_manager(manager: &str) -> bool {
    manager == FIELD_MANAGER || manager.starts_with(ACTION_MANAGER)
}

/// The fields that `next` removes, but that would stay because another manager owns them. Each comes with
/// that manager.
pub fn owned_by_others(approved: &Value, next: &Value, live: &Value) -> Vec<(String, String)> {
    let dropped =
        leaves(approved).into_iter().filter(|(path, value)| path.get(next).is_none() && !value.is_object());
    let staying = dropped.map(|(path, _)| path).filter(|path| path.get(live).is_some());
    let held = staying.filter_map(|path| Some((path.to_string(), manager_of(live, &path)?)));
    held.filter(|(_, manager)| !is_automat_manager(manager)).collect()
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
    // Kubernetes' built-in kinds omit zero values, so for them a missing field equals zero.
    let api_version = approved["apiVersion"].as_str().unwrap_or_default();
    let omits_zeros = !api_version.contains('.') || api_version.contains(".k8s.io/");
    let mut found = Vec::new();
    for (key, part) in approved
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| !["apiVersion", "stringData"].contains(&key.as_str()))
    {
        compare(part, live.get(key), Path::of(&[key]), Path::of(&[key]), omits_zeros, &mut found);
    }
    let drifts = found.into_iter().map(|(path, live_path)| {
        let is_secret = approved["kind"] == "Secret" && path.strip_prefix(&Path::of(&["data"])).is_some();
        let shown = |value: Option<&Value>| {
            if is_secret { "(hidden)".into() } else { value.cloned().unwrap_or_default() }
        };
        let live_value = live_path.as_ref().and_then(|path| path.get(live));
        let manager = live_value.and(live_path.as_ref()).and_then(|path| manager_of(live, path));
        Drift {
            path: path.to_string(),
            approved: shown(path.get(approved)),
            live: shown(live_value),
            manager,
            object: None,
        }
    });
    // A change that an action made is not drift.
    drifts
        .filter(|drift| !drift.manager.as_ref().is_some_and(|manager| manager.starts_with(ACTION_MANAGER)))
        .collect()
}

/// Collects each path that differs, with its path in the live object. A named list item that was removed has
/// no live path.
fn compare(
    approved: &Value,
    live: Option<&Value>,
    path: Path,
    live_path: Path,
    omits_zeros: bool,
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
                    omits_zeros,
                    found,
                );
            }
        }
        // Match named items by name, so that an injected sidecar does not shift the others.
        (Value::Array(items), Some(Value::Array(live_items))) if have_unique_names(items) => {
            for (index, item) in items.iter().enumerate() {
                match live_items.iter().position(|other| other["name"] == item["name"]) {
                    Some(at) => compare(
                        item,
                        live_items.get(at),
                        path.index(index),
                        live_path.index(at),
                        omits_zeros,
                        found,
                    ),
                    None => found.push((path.index(index), None)),
                }
            }
        }
        (Value::Array(items), Some(Value::Array(live_items))) if items.len() == live_items.len() => {
            for (index, (item, other)) in items.iter().zip(live_items).enumerate() {
                compare(item, Some(other), path.index(index), live_path.index(index), omits_zeros, found);
            }
        }
        (_, None) if approved.is_null() || approved.as_array().is_some_and(Vec::is_empty) => {}
        (_, None) if omits_zeros && (approved == false || approved == 0 || approved == "") => {}
        (_, Some(live)) if are_equivalent(approved, live) => {}
        _ => found.push((path, Some(live_path))),
    }
}

/// The live value for a path in the approved manifest. Named list items are matched by name, as in [`between`].
pub fn live_value<'a>(mut approved: &Value, mut live: &'a Value, path: &Path) -> Option<&'a Value> {
    for step in &path.0 {
        (approved, live) = match step {
            Step::Key(key) => (&approved[key], live.get(key)?),
            Step::Index(index) if approved.as_array().is_some_and(|items| have_unique_names(items)) => {
                let item = &approved[index];
                (item, live.as_array()?.iter().find(|other| other["name"] == item["name"])?)
            }
            Step::Index(index) => (&approved[index], live.get(index)?),
        };
    }
    Some(live)
}

fn have_unique_names(items: &[Value]) -> bool {
    let names: std::collections::HashSet<_> = items.iter().filter_map(|item| item["name"].as_str()).collect();
    !items.is_empty() && names.len() == items.len()
}

/// Whether two values are equivalent, as `1Gi` and `1024Mi` are, or `1h` and `1h0m0s`. The versions `1.1` and
/// `1.10` are not.
fn are_equivalent(a: &Value, b: &Value) -> bool {
    let amount = |value: &Value| value.as_f64().or_else(|| parse_quantity(value.as_str()?));
    let is_unitless_string =
        |value: &Value| value.as_str().is_some_and(|text| !text.ends_with(char::is_alphabetic));
    let duration = |value: &Value| humantime::parse_duration(value.as_str()?).ok();
    a == b
        || (amount(a).is_some()
            && amount(a) == amount(b)
            && !(is_unitless_string(a) && is_unitless_string(b)))
        || (duration(a).is_some() && duration(a) == duration(b))
}

/// The field manager that owns `path`. If several do, prefers one other than Automat, and then the latest.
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

/// Whether the `fieldsV1` set `fields` includes the path `steps` in `value`.
fn owns(fields: &Value, value: &Value, steps: &[Step]) -> bool {
    let Some(fields) = fields.as_object() else { return false };
    // An empty set means that the manager owns the whole value.
    if fields.is_empty() {
        return true;
    }
    let Some((step, rest)) = steps.split_first() else { return true };
    match step {
        Step::Key(key) => fields.get(&format!("f:{key}")).is_some_and(|below| owns(below, &value[key], rest)),
        Step::Index(index) => fields.iter().any(|(member, below)| {
            // A list member is written as `k:{"name":"app"}` by its keys, or as `v:"text"` by its value.
            let Ok(named) = serde_json::from_str::<Value>(member.get(2..).unwrap_or_default()) else {
                return false;
            };
            let item = &value[index];
            let is_item = named
                .as_object()
                .map_or(named == *item, |keys| keys.iter().all(|(key, value)| item[key] == *value));
            is_item && owns(below, item, rest)
        }),
    }
}
