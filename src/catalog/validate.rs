//! Checks a value against a schema, and says what is wrong in words for a requester.
//!
//! The API server has the last word, in the dry run. But it stops at the first wrong type, so
//! everything that the schema alone decides is found here, all at once.

use regex::Regex;
use serde_json::{Map, Value};

use super::{Path, Schema, Shape, names, plain};
use crate::crd::ValueType;

#[derive(Clone, Debug, PartialEq)]
pub struct FieldError {
    pub place: Place,
    pub kind: FieldErrorKind,
    pub message: String,
}

/// What is wrong with a field, for code that must tell errors apart. Users see only the message.
#[derive(Clone, Debug, PartialEq)]
pub enum FieldErrorKind {
    /// A required value is missing.
    Required,
    /// The schema has no field of this name. `suggestion` is " Did you mean …?", or empty.
    Unknown { name: String, suggestion: String },
    /// Any other error.
    Invalid,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Place {
    /// A part of the call other than its inputs, such as `name`.
    Call(String),
    /// One input, or with an empty path all of them together.
    Input(Path),
}

impl FieldError {
    /// An error in a parameter other than the inputs, such as `name`.
    pub fn on(field: &str, message: impl Into<String>) -> Self {
        Self { place: Place::Call(field.into()), kind: FieldErrorKind::Invalid, message: message.into() }
    }

    /// An error in the input at `path`.
    pub fn at(path: &Path, message: impl Into<String>) -> Self {
        Self { place: Place::Input(path.clone()), kind: FieldErrorKind::Invalid, message: message.into() }
    }

    /// The error for a missing parameter other than an input, such as `name`.
    pub fn required(field: &str) -> Self {
        Self::missing(Place::Call(field.into()))
    }

    fn missing(place: Place) -> Self {
        Self { place, kind: FieldErrorKind::Required, message: "This is required.".into() }
    }

    fn unknown(parent: &Path, name: &str, suggestion: String) -> Self {
        Self {
            place: Place::Input(parent.key(name)),
            message: format!("There is no input \"{name}\".{suggestion}"),
            kind: FieldErrorKind::Unknown { name: name.into(), suggestion },
        }
    }

    pub fn field(&self) -> String {
        match &self.place {
            Place::Call(field) => field.clone(),
            Place::Input(path) => path.to_string(),
        }
    }

    pub fn is_about_absence(&self) -> bool {
        self.kind == FieldErrorKind::Required
    }
}

impl std::fmt::Display for FieldError {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.field().as_str() {
            "" => out.write_str(&self.message),
            field => write!(out, "{field}: {}", self.message),
        }
    }
}

impl Schema {
    pub fn check(&self, value: &Value, path: &Path) -> Vec<FieldError> {
        if value.is_null() && self.nullable {
            return Vec::new();
        }
        if let Some(complaint) = self.complaint(value) {
            return vec![FieldError::at(path, complaint)];
        }
        let mut errors = match value {
            Value::Array(items) => self.check_items(items, path),
            Value::Object(fields) => self.check_fields(fields, path),
            _ => Vec::new(),
        };
        if errors.is_empty() {
            errors = self.check_branches(value, path);
        }
        errors
    }

    pub fn accepts(&self, value: &Value) -> bool {
        self.check(value, &Path::default()).is_empty()
    }

    /// Drops the nulls that the API server would, where the schema gives null no meaning.
    pub fn prune_nulls(&self, value: &mut Value) {
        match value {
            Value::Object(fields) => fields.retain(|name, value| {
                let Some(schema) = self.property(name) else { return true };
                schema.prune_nulls(value);
                schema.nullable || !value.is_null()
            }),
            Value::Array(items) => {
                if let Some(schema) = &self.items {
                    items.iter_mut().for_each(|item| schema.prune_nulls(item));
                }
            }
            _ => {}
        }
    }

    /// What is wrong with the value itself, leaving aside what it contains.
    fn complaint(&self, value: &Value) -> Option<String> {
        if let Some(complaint) = self.type_complaint(value) {
            return Some(complaint);
        }
        let same =
            |choice: &Value| choice == value || (choice.is_number() && choice.as_f64() == value.as_f64());
        if !self.choices.is_empty() && !self.choices.iter().any(same) {
            let choices: Vec<_> = self.choices.iter().map(plain).collect();
            let suggestion = names::suggestion(&plain(value), choices.iter().map(String::as_str));
            return Some(format!("Choose one of: {}.{suggestion}", choices.join(", ")));
        }
        match value {
            Value::Number(number) => self.number_complaint(number),
            Value::String(text) => self.text_complaint(text),
            _ => None,
        }
    }

    fn type_complaint(&self, value: &Value) -> Option<String> {
        let whole = value.as_f64().is_some_and(|number| number.fract() == 0.0);
        let (fits, wanted) = match self.type_ {
            _ if self.int_or_string => (whole || value.is_string(), "a whole number or text"),
            Some(ValueType::String) => (value.is_string(), "text"),
            Some(ValueType::Integer) => (whole, "a whole number"),
            Some(ValueType::Number) => (value.is_number(), "a number"),
            Some(ValueType::Boolean) => (value.is_boolean(), "true or false"),
            Some(ValueType::Array) => (value.is_array(), "a list"),
            Some(ValueType::Object) => (value.is_object(), "an object with named fields"),
            None => return None,
        };
        let remedy = match (self.shape(), value) {
            _ if fits => return None,
            // The list of choices says more, unless only the quotes are missing.
            _ if !self.choices.is_empty()
                && !self.choices.iter().any(|choice| plain(choice) == plain(value)) =>
            {
                return None;
            }
            (Shape::Text | Shape::IntOrString, Value::Number(_) | Value::Bool(_)) => {
                format!(" Put it in quotes: \"{value}\".")
            }
            (Shape::Integer | Shape::Number | Shape::Boolean, Value::String(text)) => {
                self.likely_literal(text)
            }
            _ => String::new(),
        };
        Some(format!("This must be {wanted}.{remedy}"))
    }

    /// Advice for text where a number or a boolean belongs.
    fn likely_literal(&self, text: &str) -> String {
        let literal = |text: &str| {
            let value = serde_json::from_str::<Value>(text).ok().filter(|value| !value.is_string());
            value.filter(|value| self.type_complaint(value).is_none())
        };
        if let Some(value) = literal(text) {
            return format!(" Write {value} without quotes.");
        }
        let in_thousands = text.split([',', '.', ' ', '_']).skip(1).all(|group| group.len() == 3);
        let readings = [
            literal(&text.replace(',', ".")),
            literal(&text.replace([',', '.', ' ', '_'], "")).filter(|_| in_thousands),
        ];
        match readings
            .into_iter()
            .flatten()
            .map(|value| value.to_string())
            .collect::<Vec<_>>()
            .join(" or ")
            .as_str()
        {
            "" if text.contains(',') => " Write it without a comma.".into(),
            "" => String::new(),
            likely => format!(" Did you mean {likely}?"),
        }
    }

    fn number_complaint(&self, exact: &serde_json::Number) -> Option<String> {
        let number = exact.as_f64()?;
        let too_large = match self.format.as_deref() {
            Some("int32") => number > f64::from(i32::MAX) || number < f64::from(i32::MIN),
            _ => {
                matches!(self.shape(), Shape::Integer | Shape::IntOrString)
                    && !exact.is_i64()
                    && number.abs() > 9e15
            }
        };
        match (self.minimum, self.maximum, self.multiple_of) {
            (Some(least), ..) if self.exclusive_minimum && number <= least => {
                Some(format!("This must be more than {least}."))
            }
            (Some(least), ..) if number < least => Some(format!("This must be at least {least}.")),
            (_, Some(most), _) if self.exclusive_maximum && number >= most => {
                Some(format!("This must be less than {most}."))
            }
            (_, Some(most), _) if number > most => Some(format!("This must be at most {most}.")),
            (.., Some(step)) if ((number / step).round() - number / step).abs() > 1e-9 => {
                Some(format!("This must be a multiple of {step}."))
            }
            _ => too_large.then(|| "This number is too large.".into()),
        }
    }

    fn text_complaint(&self, text: &str) -> Option<String> {
        if let Some(complaint) = self.declared_format().and_then(|format| format.complaint(text)) {
            return Some(complaint);
        }
        if let Some(complaint) =
            count_complaint(text.chars().count(), self.min_length, self.max_length, "character")
        {
            return Some(complaint);
        }
        // The rare pattern that Go reads and this library does not is left to the dry run.
        let pattern = Regex::new(self.pattern.as_deref()?).ok().filter(|pattern| !pattern.is_match(text))?;
        // A format that was guessed from the pattern only words the complaint better.
        if let Some(complaint) = self.known_format().and_then(|format| format.complaint(text)) {
            return Some(complaint);
        }
        let likely = [text.trim().to_owned(), text.trim().to_lowercase()]
            .into_iter()
            .find(|text| pattern.is_match(text));
        let suggestion = likely.map(|likely| format!(" Did you mean \"{likely}\"?")).unwrap_or_default();
        Some(format!("This must match the pattern {pattern}.{suggestion}"))
    }

    fn check_items(&self, items: &[Value], path: &Path) -> Vec<FieldError> {
        let count = count_complaint(items.len(), self.min_items, self.max_items, "item");
        let mut errors: Vec<_> = count.map(|complaint| FieldError::at(path, complaint)).into_iter().collect();
        let mut seen = std::collections::HashSet::new();
        for (index, item) in items.iter().enumerate() {
            errors.extend(self.items.iter().flat_map(|schema| schema.check(item, &path.index(index))));
            let default = |key: &str| self.item()?.property(key)?.default.as_ref();
            let identity: Option<Vec<_>> = match self.list_type.as_deref() {
                Some("set") => Some(vec![Some(item)]),
                Some("map") => {
                    Some(self.list_keys.iter().map(|key| item.get(key).or_else(|| default(key))).collect())
                }
                _ => None,
            };
            if identity.is_some_and(|identity| identity.iter().any(Option::is_some) && !seen.insert(identity))
            {
                errors.push(FieldError::at(&path.index(index), "This is in the list already."));
            }
        }
        errors
    }

    fn check_fields(&self, fields: &Map<String, Value>, path: &Path) -> Vec<FieldError> {
        let count = count_complaint(fields.len(), self.min_properties, self.max_properties, "field");
        let mut errors: Vec<_> = count.map(|complaint| FieldError::at(path, complaint)).into_iter().collect();
        let absent = self.required.iter().filter(|name| self.demands(name) && !fields.contains_key(*name));
        errors.extend(absent.map(|name| FieldError::missing(Place::Input(path.key(name)))));
        for (name, value) in fields {
            match self.property(name) {
                Some(schema) => errors.extend(schema.check(value, &path.key(name))),
                // A branch of oneOf and its like has no type, and speaks of some fields only.
                None if self.type_.is_none() => {}
                None => {
                    let suggestion = names::suggestion(name, self.properties.keys().map(String::as_str));
                    errors.push(FieldError::unknown(path, name, suggestion));
                }
            }
        }
        errors
    }

    fn check_branches(&self, value: &Value, path: &Path) -> Vec<FieldError> {
        // The API server fills in defaults before it weighs the branches.
        let defaulted = || self.with_defaults(value);
        let matching =
            |branches: &[Schema]| branches.iter().filter(|branch| branch.accepts(&defaulted())).count();
        let mut errors: Vec<_> =
            self.all_of.iter().flat_map(|branch| branch.check(&defaulted(), path)).collect();
        if !self.any_of.is_empty() && matching(&self.any_of) == 0 {
            errors.push(FieldError::at(path, alternatives("at least one", &self.any_of, value)));
        }
        if !self.one_of.is_empty() && matching(&self.one_of) != 1 {
            errors.push(FieldError::at(path, alternatives("exactly one", &self.one_of, value)));
        }
        if let Some(forbidden) = self.not.as_ref().filter(|forbidden| forbidden.accepts(&defaulted())) {
            errors.push(FieldError::at(
                path,
                match forbidden.required.join(" together with ").as_str() {
                    "" => "This value is not allowed.".into(),
                    names => format!("Do not set {names}."),
                },
            ));
        }
        errors
    }

    /// The value as the API server will see it.
    fn with_defaults(&self, value: &Value) -> Value {
        match value {
            Value::Array(items) => items
                .iter()
                .map(|item| self.item().map_or_else(|| item.clone(), |schema| schema.with_defaults(item)))
                .collect(),
            Value::Object(fields) => {
                let absent = self.properties.iter().filter(|(name, _)| !fields.contains_key(*name));
                let all = fields
                    .iter()
                    .chain(absent.filter_map(|(name, property)| Some((name, property.default.as_ref()?))));
                all.map(|(name, value)| {
                    (
                        name.clone(),
                        self.property(name)
                            .map_or_else(|| value.clone(), |schema| schema.with_defaults(value)),
                    )
                })
                .collect()
            }
            _ => value.clone(),
        }
    }

    /// The choice among an object's fields that the schema asks for, to show before anyone gets it wrong.
    pub fn choice_hint(&self) -> Option<String> {
        named_alternatives("exactly one", &self.one_of)
            .or_else(|| named_alternatives("at least one", &self.any_of))
    }
}

fn named_alternatives(how_many: &str, branches: &[Schema]) -> Option<String> {
    let named = !branches.is_empty() && branches.iter().all(|branch| !branch.required.is_empty());
    let names: Vec<_> = branches.iter().map(|branch| branch.required.join(" with ")).collect();
    named.then(|| format!("Set {how_many} of: {}.", names.join("; ")))
}

fn alternatives(how_many: &str, branches: &[Schema], value: &Value) -> String {
    named_alternatives(how_many, branches).unwrap_or_else(|| {
        let misses =
            branches.iter().filter_map(|branch| branch.check(value, &Path::default()).into_iter().next());
        let misses: Vec<_> = misses.map(|error| error.to_string()).collect();
        format!("This must fit {how_many} of {} alternatives. {}", branches.len(), misses.join(" Or: "))
            .trim()
            .into()
    })
}

fn count_complaint(count: usize, least: Option<u64>, most: Option<u64>, unit: &str) -> Option<String> {
    let (bound, limit) = match (least, most) {
        (Some(least), _) if (count as u64) < least => ("least", least),
        (_, Some(most)) if count as u64 > most => ("most", most),
        _ => return None,
    };
    Some(format!("This must have at {bound} {limit} {unit}{}.", if limit == 1 { "" } else { "s" }))
}
