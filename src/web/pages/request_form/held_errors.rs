//! Keeps the errors that only a review finds, such as a taken name or a refusal by the cluster.
//!
//! The check at each pause in typing cannot find them again, so the form carries them in a hidden field. Each stays
//! until its own field changes. One that belongs to no field stays until the next review.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::form::Form;
use crate::{
    catalog::{FieldError, Place},
    values::{Path, Step},
};

#[derive(Default, Serialize, Deserialize)]
pub struct HeldErrors {
    errors: Vec<HeldError>,
    /// Whether another field manager owns a field, so that the form offers to overwrite it.
    pub has_field_conflict: bool,
}

#[derive(Serialize, Deserialize)]
struct HeldError {
    field: HeldField,
    message: String,
    /// What the field held when it was refused.
    value: Value,
}

#[derive(Serialize, Deserialize)]
enum HeldField {
    Parameter(String),
    /// The keys and indexes of an input's path.
    Input(Vec<Value>),
}

impl HeldErrors {
    pub fn new(form: &Form, inputs: &Value, errors: &[FieldError], has_field_conflict: bool) -> Self {
        let hold = |error: &FieldError| {
            let field = match &error.place {
                Place::Parameter(name) => HeldField::Parameter(name.clone()),
                Place::Input(path) => HeldField::Input(path.0.iter().map(step_as_json).collect()),
            };
            HeldError { value: field.value(form, inputs), field, message: error.message.clone() }
        };
        Self { errors: errors.iter().map(hold).collect(), has_field_conflict }
    }

    /// Those that the form was sent with, and whose fields have not changed.
    pub fn still_standing(form: &Form, inputs: &Value) -> Self {
        let mut held: Self = serde_json::from_str(form.fields.get("held")).unwrap_or_default();
        held.errors.retain(|error| error.value == error.field.value(form, inputs));
        held
    }

    pub fn is_empty(&self) -> bool {
        self.errors.is_empty()
    }

    pub fn without_general_errors(mut self) -> Self {
        self.errors.retain(|error| !error.field.is_general());
        self
    }

    /// A general error is left out if the page shows its message already.
    pub fn errors(&self, is_shown: impl Fn(&str) -> bool) -> Vec<FieldError> {
        let wanted =
            self.errors.iter().filter(|error| !(error.field.is_general() && is_shown(&error.message)));
        wanted
            .map(|HeldError { field, message, .. }| match field {
                _ if field.is_general() => {
                    FieldError::at(&Path::default(), format!("At the last review: {message}"))
                }
                HeldField::Parameter(name) => FieldError::on(name, message),
                HeldField::Input(steps) => FieldError::at(&path_of(steps), message),
            })
            .collect()
    }

    pub fn as_field(&self) -> String {
        json!(self).to_string()
    }
}

impl HeldField {
    fn is_general(&self) -> bool {
        matches!(self, Self::Input(steps) if steps.is_empty())
    }

    fn value(&self, form: &Form, inputs: &Value) -> Value {
        match self {
            _ if self.is_general() => Value::Null,
            // A name is taken only in one place.
            Self::Parameter(name) => {
                json!([name, "team", "stage", "cluster"].map(|field| form.fields.get(field).trim()))
            }
            Self::Input(steps) => {
                let path = path_of(steps);
                json!([path.get(inputs), form.fields.get(&format!("sealed.{path}"))])
            }
        }
    }
}

fn step_as_json(step: &Step) -> Value {
    match step {
        Step::Key(key) => json!(key),
        Step::Index(index) => json!(index),
    }
}

fn path_of(steps: &[Value]) -> Path {
    let step = |step: &Value| match step.as_u64().and_then(|index| index.try_into().ok()) {
        Some(index) => Step::Index(index),
        None => Step::Key(step.as_str().unwrap_or_default().into()),
    };
    Path(steps.iter().map(step).collect())
}
