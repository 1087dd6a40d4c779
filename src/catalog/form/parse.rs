//! Converts a draft into inputs, and maps paths in those inputs back to the controls that they came from.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use super::{Blank, Draft, Key};
use crate::{
    catalog::{Inputs, Schema, Shape, formats::Format, validate::octal_and_decimal, yaml},
    values::{Path, display_value, footprint},
};

/// Each YAML box has limits of its own, but a form can have thousands of boxes.
const MAX_YAML_BYTES: usize = 4 << 20;

/// The inputs that a draft represents. Text that should be a number but is not stays text, so that schema
/// validation can report it.
#[derive(Default)]
pub struct ParsedDraft {
    pub inputs: Value,
    /// Errors for content that cannot be represented in `inputs`, such as invalid YAML.
    errors: Vec<(Key, String)>,
    /// The form key of each row. A path alone does not identify its row, because blank rows are skipped and
    /// map rows are numbered.
    rows: HashMap<Path, Key>,
    /// The memory that the YAML boxes have taken so far.
    yaml_bytes: usize,
}

impl ParsedDraft {
    pub fn of(schema: &Schema, draft: &Draft) -> Self {
        let mut reading = Self::default();
        let inputs = reading.read(schema, draft, &Key::default(), &Path::default());
        reading.inputs = inputs.filter(|inputs| !inputs.is_null()).unwrap_or_else(|| empty(schema));
        reading
    }

    /// The parse errors, except those in hidden inputs.
    pub fn errors_except(&self, hidden: &[&str]) -> Vec<(Key, String)> {
        let is_hidden = |key: &Key| hidden.iter().any(|name| Key::default().child(name).contains(key));
        self.errors.iter().filter(|(key, _)| !is_hidden(key)).cloned().collect()
    }

    /// An error for each repeated item in a field that is a list of choices. Such a list is a set, even if its CRD does not say so.
    pub fn repeated_choices(&self, declared: &Inputs, hidden: &[&str]) -> Vec<(Key, String)> {
        let mut errors = Vec::new();
        for field in declared.fields().filter(|field| !hidden.contains(&field.name.as_str())) {
            let item = declared.schema.property(&field.name).and_then(Schema::item);
            let has_choices = field.pick.is_some() || item.is_some_and(|item| !item.choices.is_empty());
            let items =
                self.inputs[&field.name].as_array().filter(|_| has_choices).map_or(&[][..], Vec::as_slice);
            let mut seen = std::collections::HashSet::new();
            let repeated = (0..items.len()).filter(|index| !seen.insert(&items[*index]));
            errors.extend(repeated.map(|index| {
                (self.key_of(&Path::of(&[&field.name]).index(index)), "This is in the list already.".into())
            }));
        }
        errors
    }

    /// The node of the form that `path` in the inputs came from.
    pub fn key_of(&self, path: &Path) -> Key {
        let mut walked = Path::default();
        path.0.iter().fold(Key::default(), |key, step| {
            walked.0.push(step.clone());
            self.rows.get(&walked).cloned().unwrap_or_else(|| key.step(step))
        })
    }

    fn read(&mut self, schema: &Schema, draft: &Draft, key: &Key, path: &Path) -> Option<Value> {
        let filled = match (&draft.yaml, schema.shape()) {
            (Some(text), _) => self.yaml(schema, text, key),
            (None, Shape::Free) => self.yaml(schema, &draft.text, key),
            (None, Shape::List(item)) => self.list(item, draft, key, path),
            (None, Shape::Map(item)) => self.map(item, draft, key, path),
            (None, Shape::Object) => self.object(schema, draft, key, path),
            (None, _) => Self::scalar(schema, &draft.text),
        };
        filled.or_else(|| match draft.blank {
            Blank::Unset => None,
            Blank::Empty => Some(empty(schema)),
            Blank::Null => Some(Value::Null),
        })
    }

    fn yaml(&mut self, schema: &Schema, text: &str, key: &Key) -> Option<Value> {
        // The box that passed the limit has the error.
        if self.yaml_bytes > MAX_YAML_BYTES {
            return None;
        }
        let mut value =
            yaml::parse_from_form(text).map_err(|message| self.errors.push((key.clone(), message))).ok()?;
        self.yaml_bytes += footprint(&value);
        if self.yaml_bytes > MAX_YAML_BYTES {
            self.errors.push((
                key.clone(),
                "The form's YAML is too large in all. Use fewer values or aliases.".into(),
            ));
            return None;
        }
        let written = yaml::parse_from_form(&yaml::with_scalars_quoted(text)).unwrap_or_default();
        yaml::restore_spelling(&mut value, &written, &|path| schema.takes_text_at(path));
        // An empty box also parses as null, but it means "not set".
        if value.is_null() && !matches!(text.trim(), "null" | "~") { None } else { Some(value) }
    }

    fn list(&mut self, item: &Schema, draft: &Draft, key: &Key, path: &Path) -> Option<Value> {
        let mut items = Vec::new();
        for (number, row) in draft.rows() {
            let key = key.child(&number.to_string());
            let path = path.index(items.len());
            items.extend(self.read(item, row, &key, &path));
            self.rows.insert(path, key);
        }
        if items.is_empty() { None } else { Some(Value::Array(items)) }
    }

    fn map(&mut self, item: &Schema, draft: &Draft, key: &Key, path: &Path) -> Option<Value> {
        let mut entries = Map::new();
        for (number, row) in draft.rows() {
            let key = key.child(&number.to_string());
            let name = row.name.trim();
            let value = self.read(item, row, &key, &path.key(name));
            if name.is_empty() {
                if value.is_some() {
                    self.errors.push((key, "Give this value a key, or remove the row.".into()));
                }
            } else if entries.contains_key(name) {
                self.errors.push((key, format!("The key \"{name}\" is used twice.")));
            } else {
                entries.insert(name.into(), value.unwrap_or_else(|| empty(item)));
                self.rows.insert(path.key(name), key);
            }
        }
        if entries.is_empty() { None } else { Some(Value::Object(entries)) }
    }

    fn object(&mut self, schema: &Schema, draft: &Draft, key: &Key, path: &Path) -> Option<Value> {
        let mut fields = Map::new();
        for (name, property) in &schema.properties {
            let value = draft
                .children
                .get(name)
                .and_then(|child| self.read(property, child, &key.child(name), &path.key(name)));
            fields.extend(value.map(|value| (name.clone(), value)));
        }
        if fields.is_empty() { None } else { Some(with_required_objects(schema, fields)) }
    }

    pub(super) fn scalar(schema: &Schema, typed: &str) -> Option<Value> {
        let trimmed = typed.trim();
        let choice = |text: &str| schema.choices.iter().find(|choice| choice_text(choice) == text).cloned();
        if let Some(choice) = choice(typed).or_else(|| choice(trimmed)) {
            return Some(choice);
        }
        let integer = || trimmed.parse::<i64>().ok().map(Value::from);
        let number = || trimmed.parse().ok().and_then(serde_json::Number::from_f64).map(Value::Number);
        let literal = match schema.shape() {
            Shape::Text if !typed.is_empty() => {
                // Spaces around free text are kept. Around a name or a size, they are a typing error.
                let has_format = schema.known_format().is_some_and(|format| format != Format::Multiline);
                let should_trim = typed != trimmed
                    && (has_format || (!schema.accepts(&json!(typed)) && schema.accepts(&json!(trimmed))));
                return Some(json!(if should_trim { trimmed } else { typed })).filter(|text| text != "");
            }
            _ if trimmed.is_empty() => return None,
            // Digits that mean another number in octal, as a file mode does, stay text. Their error gives both readings.
            _ if octal_and_decimal(trimmed)
                .is_some_and(|(octal, decimal)| octal.is_some_and(|octal| octal != decimal)) =>
            {
                None
            }
            // People also write a whole number as "2.0".
            Shape::Integer => match trimmed.split_once('.') {
                Some((whole, "0" | "00")) => whole.parse::<i64>().ok().map(Value::from),
                _ => integer(),
            },
            Shape::IntOrString => integer().filter(|number| display_value(number) == trimmed),
            Shape::Number => integer().or_else(number),
            Shape::Boolean => trimmed.parse::<bool>().ok().map(Value::from),
            _ => None,
        };
        Some(literal.unwrap_or_else(|| json!(trimmed)))
    }
}

/// A choice as a form value. The empty string is sent as `""`, because an empty value means "not chosen".
pub(super) fn choice_text(choice: &Value) -> String {
    if choice == "" { choice.to_string() } else { display_value(choice) }
}

fn empty(schema: &Schema) -> Value {
    match schema.shape() {
        Shape::List(_) => json!([]),
        Shape::Map(_) | Shape::Object | Shape::Free => with_required_objects(schema, Map::new()),
        _ => json!(""),
    }
}

/// Adds each missing required object as `{}`, so that the error names the fields that it lacks.
fn with_required_objects(schema: &Schema, mut fields: Map<String, Value>) -> Value {
    for (name, property) in &schema.properties {
        if schema.requires_value(name)
            && matches!(property.shape(), Shape::Object)
            && !fields.contains_key(name)
        {
            fields.insert(name.clone(), empty(property));
        }
    }
    Value::Object(fields)
}
