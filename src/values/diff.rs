//! Where two values differ.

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

/// Objects are compared field by field, and lists whole.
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
    // What has fields is told of field by field.
    let is_empty_beside = |one: &Value, other: &Value| one.is_object() && has_fields(other);
    all.filter(|Difference { before, after, .. }| {
        before != after && !is_empty_beside(before, after) && !is_empty_beside(after, before)
    })
    .collect()
}

/// Every value below `whole` that has no fields of its own, with its path.
pub fn leaves(whole: &Value) -> Vec<(Path, &Value)> {
    let fields = whole.as_object().into_iter().flatten();
    fields
        .flat_map(|(key, value)| match leaves(value) {
            below if below.is_empty() => vec![(Path::of(&[key]), value)],
            below => below.into_iter().map(|(path, leaf)| (Path::of(&[key]).join(&path.0), leaf)).collect(),
        })
        .collect()
}
