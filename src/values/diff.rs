//! Lists the differences between two JSON values.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Path;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Difference {
    pub path: String,
    /// Null where it is added.
    pub before: Value,
    /// Null where it is removed.
    pub after: Value,
}

/// Compares objects field by field. A list is compared as one value.
pub fn differences(before: &Value, after: &Value) -> Vec<Difference> {
    let paths: indexmap::IndexSet<_> =
        [after, before].into_iter().flat_map(leaves).map(|(path, _)| path).collect();
    let at = |path: &Path, value| path.get(value).cloned().unwrap_or_default();
    let has_fields = |value: &Value| value.as_object().is_some_and(|fields| !fields.is_empty());
    let all = paths.iter().map(|path| Difference {
        path: path.to_string(),
        before: at(path, before),
        after: at(path, after),
    });
    // When `{}` gains or loses fields, report only those fields and not the object as well.
    let is_reported_by_field = |one: &Value, other: &Value| one.is_object() && has_fields(other);
    all.filter(|Difference { before, after, .. }| {
        before != after && !is_reported_by_field(before, after) && !is_reported_by_field(after, before)
    })
    .collect()
}

/// The JSON merge patch that turns `before` into `after`.
pub fn merge_patch(before: &Value, after: &Value) -> Value {
    let (Some(old), Some(new)) = (before.as_object(), after.as_object()) else { return after.clone() };
    let removed = old.keys().filter(|key| !new.contains_key(*key)).map(|key| (key.clone(), Value::Null));
    let changed = new.iter().filter(|(key, value)| old.get(*key) != Some(value));
    changed.map(|(key, value)| (key.clone(), merge_patch(&before[key], value))).chain(removed).collect()
}

/// Every value in `root` that is not an object with fields, with its path. Lists and `{}` are leaves.
pub fn leaves(root: &Value) -> Vec<(Path, &Value)> {
    let fields = root.as_object().into_iter().flatten();
    fields
        .flat_map(|(key, value)| match leaves(value) {
            below if below.is_empty() => vec![(Path::of(&[key]), value)],
            below => below.into_iter().map(|(path, leaf)| (Path::of(&[key]).join(&path.0), leaf)).collect(),
        })
        .collect()
}
