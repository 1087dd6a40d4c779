//! Secret inputs. Planning takes their values out of the inputs before anything else reads those, and leaves a placeholder
//! for each. So revisions, plans and the audit log show that a secret was set, and in which revision, and never its value.

use std::collections::BTreeMap;

use secrecy::SecretString;
use serde_json::{Map, Value, json};

use super::{FieldError, FieldErrorKind, Inputs, Place};
use crate::{crd::Field, values::Path};

const PLACEHOLDER_START: &str = "(secret, set in revision ";
/// Several of these fit in one Secret, which holds 1 MiB.
const MAX_VALUE_BYTES: usize = 64 * 1024;

/// New values, by input.
pub type SecretValues = BTreeMap<String, SecretString>;

/// What stands in the inputs for a value that was given in this revision.
pub fn placeholder(revision: i32) -> Value {
    json!(format!("{PLACEHOLDER_START}{revision})"))
}

/// The revision in a placeholder. `None` for any other value.
pub fn set_in_revision(value: &Value) -> Option<i32> {
    value.as_str()?.strip_prefix(PLACEHOLDER_START)?.strip_suffix(')')?.parse().ok()
}

/// The names of the secret inputs that have a value.
pub fn placeholders_in(inputs: &Value) -> impl Iterator<Item = &str> {
    inputs
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, value)| set_in_revision(value).is_some())
        .map(|(name, _)| name.as_str())
}

/// The inputs without their placeholders, as a start for another resource or revision.
pub fn without_placeholders(inputs: &Value) -> Value {
    let mut inputs = inputs.clone();
    if let Some(values) = inputs.as_object_mut() {
        values.retain(|_, value| set_in_revision(value).is_none());
    }
    inputs
}

/// The Secret that holds a resource's secret inputs, each under its name.
pub fn secret_name(offering: &str, resource: &str) -> String {
    format!("{resource}-{offering}-inputs")
}

/// What expressions see as `secrets`: where each secret input that has a value is.
pub(super) fn variable(fields: &[Field], inputs: &Map<String, Value>, secret: &str) -> Value {
    let entry = |field: &Field| {
        let revision = set_in_revision(inputs.get(&field.name).filter(|value| !value.is_null())?);
        Some((
            field.name.clone(),
            json!({"name": secret, "key": field.name, "revision": revision.unwrap_or_default()}),
        ))
    };
    fields.iter().filter(|field| field.secret).filter_map(entry).collect()
}

/// The error for a secret input whose value Automat no longer has.
pub fn needed_again(name: &str) -> FieldError {
    FieldError {
        place: Place::Input(Path::of(&[name])),
        kind: FieldErrorKind::Required,
        message: "Automat keeps no copy of a secret input. Give its value again.".into(),
    }
}

impl Inputs {
    pub fn secret_fields(&self) -> impl Iterator<Item = &Field> {
        self.fields().filter(|field| field.secret)
    }

    pub fn is_secret(&self, name: &str) -> bool {
        self.field(name).is_some_and(|field| field.secret)
    }

    /// Replaces each new secret value in `given` with a placeholder, and returns the values. An input that is left out
    /// keeps what `stored` has, and null removes it.
    pub fn take_secrets(
        &self,
        given: &mut Value,
        stored: &Value,
        revision: i32,
    ) -> (SecretValues, Vec<FieldError>) {
        let (mut values, mut errors) = (SecretValues::new(), Vec::new());
        let Some(given) = given.as_object_mut() else { return (values, errors) };
        for Field { name, .. } in self.secret_fields() {
            let is_kept = |value: &Value| set_in_revision(value).is_some();
            let Some(value) = given.get(name).or(stored.get(name)).filter(|value| !value.is_null()).cloned()
            else {
                given.shift_remove(name);
                continue;
            };
            if is_kept(&value) && is_kept(&stored[name]) {
                given.insert(name.clone(), stored[name].clone());
                continue;
            }
            match self.secret_value(name, &value) {
                Ok(value) => _ = values.insert(name.clone(), value),
                Err(error) => errors.push(error),
            }
            given.insert(name.clone(), placeholder(revision));
        }
        (values, errors)
    }

    /// Validates a new value. The schema's own messages are not used, because some of them quote the value.
    pub fn secret_value(&self, name: &str, value: &Value) -> Result<SecretString, FieldError> {
        let refuse = |message: String| Err(FieldError::at(&Path::of(&[name]), message));
        let Some(text) = value.as_str() else { return refuse("This must be text. Put it in quotes.".into()) };
        if set_in_revision(value).is_some() {
            return Err(needed_again(name));
        }
        if text.is_empty() || text.len() > MAX_VALUE_BYTES {
            return refuse(format!(
                "A secret input has at least 1 character, and at most {} KiB.",
                MAX_VALUE_BYTES / 1024
            ));
        }
        match self.schema.properties.get(name).and_then(|schema| schema.discreet_error(text)) {
            Some(message) => refuse(message),
            None => Ok(text.into()),
        }
    }
}
