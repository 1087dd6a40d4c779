//! Reads an object's managed fields, which say what program wrote each value.

use serde_json::Value;

use crate::{
    crd::REVISION_ANNOTATION,
    model::Time,
    values::{Path, Step},
};

/// The field manager with which Automat applies approved manifests.
pub const FIELD_MANAGER: &str = "automat";
/// The prefix of the field managers with which actions patch objects.
pub const ACTION_MANAGER: &str = "automat-action";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Writer {
    Automat,
    Action,
    /// A manager that also writes the status.
    Operator,
    /// The manager that applied Automat's manifest from Git.
    Sync,
    /// A person's command line. It writes only what it is told to, even if it has patched the status.
    Kubectl,
    Other,
}

pub struct Manager<'a> {
    pub name: &'a str,
    /// When the manager last changed any of its fields.
    pub time: Option<Time>,
    pub writer: Writer,
}

/// The field manager that owns `path`. If several do, prefers one other than Automat, and then the latest.
pub fn manager_of<'a>(live: &'a Value, path: &Path) -> Option<Manager<'a>> {
    let entries = || live["metadata"]["managedFields"].as_array().into_iter().flatten();
    let owners =
        entries().filter(|entry| entry["subresource"] != "status" && owns(&entry["fieldsV1"], live, &path.0));
    let owner = owners.max_by_key(|entry| (entry["manager"] != FIELD_MANAGER, entry["time"].as_str()))?;
    let name = owner["manager"].as_str()?;
    let writes = |path: &[&str]| {
        entries().any(|entry| entry["manager"] == name && owns(&entry["fieldsV1"], live, &Path::of(path).0))
    };
    let writer = match name {
        FIELD_MANAGER => Writer::Automat,
        _ if name.starts_with(ACTION_MANAGER) => Writer::Action,
        _ if name.starts_with("kubectl") => Writer::Kubectl,
        _ if writes(&["status"]) => Writer::Operator,
        _ if writes(&["metadata", "annotations", REVISION_ANNOTATION]) => Writer::Sync,
        _ => Writer::Other,
    };
    Some(Manager { name, time: owner["time"].as_str().and_then(|time| time.parse().ok()), writer })
}

/// Whether the `fieldsV1` set `fields` includes the path `steps` in `value`.
fn owns(fields: &Value, value: &Value, steps: &[Step]) -> bool {
    let Some((step, rest)) = steps.split_first() else { return true };
    // An empty set means that the manager owns the whole value.
    let owns_rest = |below: &Value, value| below == &serde_json::json!({}) || owns(below, value, rest);
    match step {
        Step::Key(key) => fields.get(format!("f:{key}")).is_some_and(|below| owns_rest(below, &value[key])),
        Step::Index(index) => fields.as_object().into_iter().flatten().any(|(member, below)| {
            // A list member is written as `k:{"name":"app"}` by its keys, or as `v:"text"` by its value.
            let Ok(named) = serde_json::from_str::<Value>(member.get(2..).unwrap_or_default()) else {
                return false;
            };
            let item = &value[index];
            let is_item = named
                .as_object()
                .map_or(named == *item, |keys| keys.iter().all(|(key, value)| item[key] == *value));
            is_item && owns_rest(below, item)
        }),
    }
}
