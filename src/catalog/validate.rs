//! Validates a value against a schema, with error messages written for a requester.
//!
//! The API server makes the final decision, in the dry run. But it stops at the first wrong type, so this
//! module finds every error that the schema alone can show, and reports them together.

use serde_json::{Map, Value};

use super::{Schema, Shape, formats::Format, names, pattern, pattern_words, schema::FormatCheck};
use crate::{
    crd::ValueType,
    values::{Path, display_value},
};

/// A pick can have thousands of choices.
const MAX_LISTED_CHOICES: usize = 30;
/// The check of a list or an object stops once it has found this many.
const MAX_ERRORS: usize = 100;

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
    /// A parameter of the API request other than its inputs, such as `name`.
    Parameter(String),
    /// One input. The empty path means the inputs as a whole.
    Input(Path),
}

impl FieldError {
    /// An error in a parameter other than the inputs, such as `name`.
    pub fn on(field: &str, message: impl Into<String>) -> Self {
        Self { place: Place::Parameter(field.into()), kind: FieldErrorKind::Invalid, message: message.into() }
    }

    /// An error in the input at `path`.
    pub fn at(path: &Path, message: impl Into<String>) -> Self {
        Self { place: Place::Input(path.clone()), kind: FieldErrorKind::Invalid, message: message.into() }
    }

    /// The error for a missing parameter other than an input, such as `name`.
    pub fn required(field: &str) -> Self {
        Self::missing(Place::Parameter(field.into()))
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
            Place::Parameter(field) => field.clone(),
            Place::Input(path) => path.to_string(),
        }
    }

    /// Whether the error is in this input, or in a part of it.
    pub fn is_within(&self, input: &str) -> bool {
        matches!(&self.place, Place::Input(path) if path.starts_with(&Path::of(&[input])))
    }

    pub fn is_missing_value(&self) -> bool {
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
    /// Returns the errors in `value`. `path` is where the value is, and prefixes each error's place.
    pub fn check(&self, value: &Value, path: &Path) -> Vec<FieldError> {
        if value.is_null() && self.nullable {
            return Vec::new();
        }
        if let Some(message) = self.value_error(value) {
            return vec![FieldError::at(path, message)];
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

    /// Removes null fields that are not `nullable`, as the API server does.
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

    /// The error in the value itself. Its items and fields are checked separately.
    fn value_error(&self, value: &Value) -> Option<String> {
        if let Some(message) = self.type_error(value) {
            return Some(message);
        }
        let same =
            |choice: &Value| choice == value || (choice.is_number() && choice.as_f64() == value.as_f64());
        if !self.choices.is_empty() && !self.choices.iter().any(same) {
            let choices: Vec<_> = self.choices.iter().map(display_value).collect();
            let suggestion = names::suggestion(&display_value(value), choices.iter().map(String::as_str));
            let (listed, rest) = choices.split_at(choices.len().min(MAX_LISTED_CHOICES));
            let more = if rest.is_empty() { String::new() } else { format!(", and {} more", rest.len()) };
            return Some(format!("Choose one of: {}{more}.{suggestion}", listed.join(", ")));
        }
        match value {
            Value::Number(number) => self.number_error(number),
            Value::String(text) => self.string_error(text),
            _ => None,
        }
    }

    fn type_error(&self, value: &Value) -> Option<String> {
        let whole = value.as_f64().is_some_and(|number| number.fract() == 0.0);
        let (fits, expected) = match self.type_ {
            _ if self.int_or_string => (whole || value.is_string(), "a whole number or text"),
            Some(ValueType::String) => (value.is_string(), "text"),
            Some(ValueType::Integer) => (whole, "a whole number"),
            Some(ValueType::Number) => (value.is_number(), "a number"),
            Some(ValueType::Boolean) => (value.is_boolean(), "true or false"),
            Some(ValueType::Array) => (value.is_array(), "a list"),
            Some(ValueType::Object) => (value.is_object(), "an object with named fields"),
            None => return None,
        };
        let hint = match (self.shape(), value) {
            _ if fits => return None,
            // The enum error is more helpful, unless only the quotes are missing.
            _ if !self.choices.is_empty()
                && !self.choices.iter().any(|choice| display_value(choice) == display_value(value)) =>
            {
                return None;
            }
            (Shape::Text | Shape::IntOrString, Value::Number(_) | Value::Bool(_)) => {
                format!(" Put it in quotes: \"{value}\".")
            }
            (Shape::Integer | Shape::Number | Shape::Boolean, Value::String(text)) => self.literal_hint(text),
            _ => String::new(),
        };
        Some(format!("This must be {expected}.{hint}"))
    }

    /// Suggests the number or boolean that `text` was probably meant to be.
    fn literal_hint(&self, text: &str) -> String {
        let literal = |text: &str| {
            let value = serde_json::from_str::<Value>(text).ok().filter(|value| !value.is_string());
            let value = value.filter(|value| self.type_error(value).is_none())?;
            // A whole number is written without a fraction.
            Some(if value.is_f64() { value.as_f64().map_or(value, super::number) } else { value })
        };
        if let Some(value) = literal(text) {
            return format!(" Write {value} without quotes.");
        }
        if let Some((octal, decimal)) =
            octal_and_decimal(text).filter(|_| self.type_ != Some(ValueType::Boolean))
        {
            return match octal.filter(|octal| *octal != decimal) {
                Some(octal) => {
                    format!(" Write {octal} if {text} is octal, as a file mode is, or else {decimal}.")
                }
                None => format!(" Write {decimal} without the leading zero."),
            };
        }
        // "1,500" can mean 1.5 or 1500, so suggest each reading that has the right type.
        let separators = [',', '.', ' ', '_'];
        let mut candidates = Vec::from_iter(literal(&text.replace(',', ".")));
        if text.split(separators).skip(1).all(|group| group.len() == 3) {
            candidates.extend(literal(&text.replace(separators, "")));
        }
        if !candidates.is_empty() {
            let candidates: Vec<_> = candidates.iter().map(Value::to_string).collect();
            format!(" Did you mean {}?", candidates.join(" or "))
        } else if text.contains(',') {
            " Write it without a comma.".into()
        } else {
            String::new()
        }
    }

    fn number_error(&self, exact: &serde_json::Number) -> Option<String> {
        let number = exact.as_f64()?;
        let too_large = match self.format.as_deref() {
            Some("int32") if self.format_check != FormatCheck::ApiServer => {
                number > f64::from(i32::MAX) || number < f64::from(i32::MIN)
            }
            _ => {
                matches!(self.shape(), Shape::Integer | Shape::IntOrString)
                    && !exact.is_i64()
                    && number.abs() > 9e15
            }
        };
        match (self.minimum, self.maximum, self.multiple_of) {
            (Some(min), ..) if self.exclusive_minimum && number <= min => {
                Some(format!("This must be more than {min}."))
            }
            (Some(min), ..) if number < min => Some(format!("This must be at least {min}.")),
            (_, Some(max), _) if self.exclusive_maximum && number >= max => {
                Some(format!("This must be less than {max}."))
            }
            (_, Some(max), _) if number > max => Some(format!("This must be at most {max}.")),
            // The API server allows for rounding, in proportion to the number.
            (.., Some(step))
                if ((number / step).round() - number / step).abs()
                    > 1e-9 * (number / step).abs().max(1.0) =>
            {
                Some(format!("This must be a multiple of {step}."))
            }
            _ => too_large.then(|| "This number is too large.".into()),
        }
    }

    fn string_error(&self, text: &str) -> Option<String> {
        let is_refused = |format: &Format| {
            self.format_check != FormatCheck::ApiServer || format.is_refused_by_api_server(text)
        };
        if let Some(message) =
            self.declared_format().filter(is_refused).and_then(|format| format.validation_error(text))
        {
            return Some(message);
        }
        if let Some(message) =
            count_error(text.chars().count(), self.min_length, self.max_length, "character")
        {
            return Some(message);
        }
        // The dry run checks a pattern that does not compile here.
        let source = self.pattern.as_deref()?;
        let pattern = pattern::compile(source).filter(|pattern| !pattern.is_match(text))?;
        // A format inferred from the pattern never rejects a value. It only gives a clearer message.
        if let Some(message) = self.known_format().and_then(|format| format.validation_error(text)) {
            return Some(message);
        }
        let likely = [text.trim().to_owned(), text.trim().to_lowercase()]
            .into_iter()
            .find(|text| pattern.is_match(text));
        let suggestion = likely.map(|likely| format!(" Did you mean \"{likely}\"?")).unwrap_or_default();
        Some(format!("{}{suggestion} The pattern is {source}", pattern_words::explain(&pattern, Some(text))))
    }

    /// The error in a text, in words that reveal nothing of the text.
    pub(super) fn discreet_error(&self, text: &str) -> Option<String> {
        count_error(text.chars().count(), self.min_length, self.max_length, "character").or_else(|| {
            let source = self.pattern.as_deref()?;
            let pattern = pattern::compile(source).filter(|pattern| !pattern.is_match(text))?;
            Some(format!("{} The pattern is {source}", pattern_words::explain(&pattern, None)))
        })
    }

    /// Whether the API server accepts every value that this schema accepts here. Formats and some patterns are left to it.
    fn is_exact(&self) -> bool {
        let nested = self
            .properties
            .values()
            .map(AsRef::as_ref)
            .chain(&self.all_of)
            .chain(&self.any_of)
            .chain(&self.one_of);
        let mut nested = nested.chain(self.items.as_deref()).chain(self.not.as_deref());
        self.format.is_none()
            && self.pattern.as_deref().is_none_or(|source| pattern::compile(source).is_some())
            && nested.all(Self::is_exact)
    }

    fn check_items(&self, items: &[Value], path: &Path) -> Vec<FieldError> {
        let mut errors = Vec::new();
        if let Some(message) = count_error(items.len(), self.min_items, self.max_items, "item") {
            errors.push(FieldError::at(path, message));
        }
        let mut seen = std::collections::HashSet::new();
        for (index, item) in items.iter().enumerate() {
            if errors.len() >= MAX_ERRORS {
                break;
            }
            errors.extend(self.items.iter().flat_map(|schema| schema.check(item, &path.index(index))));
            let identity = self.identity_of(item);
            if identity.iter().any(Option::is_some) && !seen.insert(identity) {
                errors.push(FieldError::at(&path.index(index), "This is in the list already."));
            }
        }
        errors
    }

    /// The values that must be unique among the items of this list. Empty if duplicates are allowed.
    fn identity_of<'a>(&'a self, item: &'a Value) -> Vec<Option<&'a Value>> {
        let default = |key: &str| self.item()?.property(key)?.default.as_ref();
        match self.list_type.as_deref() {
            Some("set") => vec![Some(item)],
            Some("map") => self.list_keys.iter().map(|key| item.get(key).or_else(|| default(key))).collect(),
            _ => Vec::new(),
        }
    }

    fn check_fields(&self, fields: &Map<String, Value>, path: &Path) -> Vec<FieldError> {
        let mut errors = Vec::new();
        if let Some(message) = count_error(fields.len(), self.min_properties, self.max_properties, "field") {
            errors.push(FieldError::at(path, message));
        }
        let missing =
            self.required.iter().filter(|name| self.requires_value(name) && !fields.contains_key(*name));
        errors.extend(missing.map(|name| FieldError::missing(Place::Input(path.key(name)))));
        for (name, value) in fields {
            if errors.len() >= MAX_ERRORS {
                break;
            }
            match self.property(name) {
                Some(schema) => errors.extend(schema.check(value, &path.key(name))),
                // A branch of `oneOf`, `anyOf`, `allOf` or `not` has no type, and lists only some fields.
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
        // The API server applies defaults before it checks the branches.
        let defaulted = || self.with_defaults(value);
        let matching =
            |branches: &[Schema]| branches.iter().filter(|branch| branch.accepts(&defaulted())).count();
        let mut errors: Vec<_> =
            self.all_of.iter().flat_map(|branch| branch.check(&defaulted(), path)).collect();
        if !self.any_of.is_empty() && matching(&self.any_of) == 0 {
            errors.push(FieldError::at(path, alternatives_error("at least one", &self.any_of, value)));
        }
        let fits_wrongly = |count| count == 0 || (count > 1 && self.one_of.iter().all(Self::is_exact));
        if !self.one_of.is_empty() && fits_wrongly(matching(&self.one_of)) {
            errors.push(FieldError::at(path, alternatives_error("exactly one", &self.one_of, value)));
        }
        if let Some(forbidden) =
            self.not.as_ref().filter(|forbidden| forbidden.accepts(&defaulted()) && forbidden.is_exact())
        {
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

    /// The value with the schema's defaults applied, as the API server will see it.
    pub fn with_defaults(&self, value: &Value) -> Value {
        match value {
            Value::Array(items) => items
                .iter()
                .map(|item| self.item().map_or_else(|| item.clone(), |schema| schema.with_defaults(item)))
                .collect(),
            Value::Object(fields) => {
                let missing = self.properties.iter().filter(|(name, _)| !fields.contains_key(*name));
                let all = fields
                    .iter()
                    .chain(missing.filter_map(|(name, property)| Some((name, property.default.as_ref()?))));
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

    /// Help text for a `oneOf` or `anyOf` over fields, such as "Set exactly one of: s3; folder."
    pub fn choice_hint(&self) -> Option<String> {
        named_alternatives("exactly one", &self.one_of)
            .or_else(|| named_alternatives("at least one", &self.any_of))
    }
}

/// The two readings of digits with a leading zero. Kubernetes' YAML takes the first, and a person may mean the second.
pub(super) fn octal_and_decimal(text: &str) -> Option<(Option<i64>, i64)> {
    let digits = text.strip_prefix(['+', '-']).unwrap_or(text);
    let decimal = text.parse().ok().filter(|_| digits.len() > 1 && digits.starts_with('0'))?;
    Some((i64::from_str_radix(text, 8).ok(), decimal))
}

fn named_alternatives(how_many: &str, branches: &[Schema]) -> Option<String> {
    if branches.is_empty() || branches.iter().any(|branch| branch.required.is_empty()) {
        return None;
    }
    let names: Vec<_> = branches.iter().map(|branch| branch.required.join(" with ")).collect();
    Some(format!("Set {how_many} of: {}.", names.join("; ")))
}

fn alternatives_error(how_many: &str, branches: &[Schema], value: &Value) -> String {
    named_alternatives(how_many, branches).unwrap_or_else(|| {
        let branch_errors =
            branches.iter().filter_map(|branch| branch.check(value, &Path::default()).into_iter().next());
        let branch_errors: Vec<_> = branch_errors.map(|error| error.to_string()).collect();
        format!(
            "This must fit {how_many} of {} alternatives. {}",
            branches.len(),
            branch_errors.join(" Or: ")
        )
        .trim()
        .into()
    })
}

fn count_error(count: usize, min: Option<u64>, max: Option<u64>, unit: &str) -> Option<String> {
    let (bound, limit) = match (min, max) {
        (Some(min), _) if (count as u64) < min => ("least", min),
        (_, Some(max)) if count as u64 > max => ("most", max),
        _ => return None,
    };
    Some(format!("This must have at {bound} {limit} {unit}{}.", if limit == 1 { "" } else { "s" }))
}
