//! Inputs that have been renamed. Stored inputs keep the names that they were stored with, and are translated when they are
//! read, so a rename can be undone.

use serde_json::Value;

use super::FieldError;
use crate::{crd::Field, values::Path};

/// The inputs under their current names. If an input has a value under two names, the current name's wins.
pub fn with_current_names<'a>(fields: impl IntoIterator<Item = &'a Field>, inputs: &Value) -> Value {
    let mut inputs = inputs.clone();
    let Some(values) = inputs.as_object_mut() else { return inputs };
    for field in fields {
        for earlier in field.earlier_names() {
            if let Some(value) = values.shift_remove(earlier) {
                values.entry(&field.name).or_insert(value);
            }
        }
    }
    inputs
}

/// An error for each input that a request gives different values under two names.
pub(super) fn conflicts<'a>(fields: impl IntoIterator<Item = &'a Field>, given: &Value) -> Vec<FieldError> {
    let conflict = |field: &Field| {
        let mut names = [field.name.as_str()]
            .into_iter()
            .chain(field.earlier_names())
            .filter(|name| given.get(name).is_some());
        let first = names.next()?;
        let other = names.find(|name| given[name] != given[first])?;
        let message = format!(
            "\"{other}\" is an earlier name of this input, and has another value. Give only \"{}\".",
            field.name
        );
        Some(FieldError::at(&Path::of(&[&field.name]), message))
    };
    fields.into_iter().filter_map(conflict).collect()
}
