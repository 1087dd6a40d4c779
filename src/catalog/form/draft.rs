//! The contents of a form as text: a tree with one node for each control.

use std::{collections::BTreeMap, fmt};

use serde_json::Value;

use super::{ParsedDraft, parse::choice_text};
use crate::{
    catalog::{Schema, Shape, yaml},
    values::{Step, display_value},
};

/// Deeper than any real schema, and shallow enough that recursion cannot overflow the stack.
const MAX_DEPTH: usize = 64;

/// One node of the form. In HTML, each of its parts is a form field whose name is a prefix and the node's
/// [`Key`], such as `inputs.storage.size` or `blank.tags`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Draft {
    /// Prefix `inputs`: the text that was typed or chosen.
    pub(super) text: String,
    /// Prefix `yaml`: the whole value, if it is free-form or no control can hold it exactly.
    pub(super) yaml: Option<String>,
    /// Prefix `blank`: what the control means if it is left blank.
    pub(super) blank: Blank,
    /// Prefix `key`: the name of a row in a map.
    pub(super) name: String,
    /// An object's properties by name, or rows by number. The prefix `open` keeps an empty node in the form.
    pub(super) children: BTreeMap<String, Draft>,
}

/// What a control that was left blank means.
#[derive(Clone, Copy, Debug, Default, PartialEq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Blank {
    #[default]
    Unset,
    Empty,
    Null,
}

/// The path of a node, such as `.storage.size`. Inside a step, `~`, `.` and space are escaped as `~0`, `~1`
/// and `~2`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Key(String);

impl Key {
    pub fn child(&self, step: &str) -> Self {
        Self(format!("{self}.{}", step.replace('~', "~0").replace('.', "~1").replace(' ', "~2")))
    }

    pub(super) fn step(self, step: &Step) -> Self {
        match step {
            Step::Key(name) => self.child(name),
            Step::Index(index) => self.child(&index.to_string()),
        }
    }

    /// Whether `other` is this node or one of its descendants.
    pub fn contains(&self, other: &Self) -> bool {
        other.0.strip_prefix(&self.0).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }

    pub(super) fn steps(&self) -> impl Iterator<Item = String> {
        self.0
            .split('.')
            .skip(1)
            .take(MAX_DEPTH)
            .map(|step| step.replace("~2", " ").replace("~1", ".").replace("~0", "~"))
    }

    /// Splits a field's name, or a button's value, into its first word and the key after it.
    pub fn split(name: &str) -> (&str, Self) {
        let (word, key) = name.split_at(name.find('.').unwrap_or(name.len()));
        (word, Self(key.into()))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl Draft {
    /// Reads the fields of a submitted form, and ignores those that are not part of a draft.
    pub fn fill<'a>(&mut self, fields: impl IntoIterator<Item = (&'a str, &'a str)>) {
        for (name, value) in fields {
            // Browsers send every line break as CRLF.
            let value = value.replace("\r\n", "\n");
            match Key::split(name) {
                ("inputs", key) => self.node(&key).text = value,
                ("yaml", key) => self.node(&key).yaml = Some(value),
                ("blank", key) => self.node(&key).blank = value.parse().unwrap_or_default(),
                ("key", key) => self.node(&key).name = value,
                ("open", key) => _ = self.node(&key),
                _ => {}
            }
        }
    }

    /// The draft that parses back to exactly `value`. It uses YAML where controls cannot hold the value.
    pub fn of(schema: &Schema, value: &Value) -> Self {
        Self::in_controls(schema, value).unwrap_or_else(|| Self::in_yaml(value))
    }

    pub fn in_yaml(value: &Value) -> Self {
        Self { yaml: Some(yaml::print(value)), ..Self::default() }
    }

    fn in_controls(schema: &Schema, value: &Value) -> Option<Self> {
        let blank = |blank| Some(Self { blank, ..Self::default() });
        let children = match (schema.shape(), value) {
            (Shape::Free, _) => return None,
            (_, Value::Null) if schema.nullable => return blank(Blank::Null),
            (_, Value::Null) => return None,
            (Shape::List(item), Value::Array(items)) => items
                .iter()
                .enumerate()
                .map(|(row, value)| (row.to_string(), Self::of(item, value)))
                .collect(),
            (Shape::Map(item), Value::Object(entries)) if entries.keys().all(|name| fits_one_line(name)) => {
                let row = |name: &String, value| Self { name: name.clone(), ..Self::of(item, value) };
                entries
                    .iter()
                    .enumerate()
                    .map(|(number, (name, value))| (number.to_string(), row(name, value)))
                    .collect()
            }
            (Shape::Object, Value::Object(fields)) => {
                let field = |(name, value): (&String, &Value)| {
                    Some((name.clone(), Self::of(schema.properties.get(name)?, value)))
                };
                fields.iter().map(field).collect::<Option<BTreeMap<_, _>>>()?
            }
            (_, Value::Array(_) | Value::Object(_)) => return None,
            (_, Value::String(text)) if text.is_empty() && schema.offers_empty() => {
                return blank(Blank::Empty);
            }
            (_, Value::String(text)) if text.contains(['\r', '\0']) => return None,
            _ => {
                let text = if schema.choices.is_empty() { display_value(value) } else { choice_text(value) };
                let draft = Self { text, ..Self::default() };
                let round_trips = ParsedDraft::scalar(schema, &draft.text).as_ref() == Some(value);
                return if round_trips { Some(draft) } else { None };
            }
        };
        Some(Self {
            blank: if children.is_empty() { Blank::Empty } else { Blank::Unset },
            children,
            ..Self::default()
        })
    }

    /// Replaces the inputs that `given` has, and leaves the others unchanged.
    pub fn overlay(&mut self, schema: &Schema, given: &Value) {
        for (name, value) in given.as_object().into_iter().flatten() {
            self.set_input(schema, name, Some(value));
        }
    }

    /// Replaces one input, or without a value clears it. YAML that cannot be parsed stays as it is.
    pub fn set_input(&mut self, schema: &Schema, name: &str, value: Option<&Value>) {
        match self.yaml.as_deref().map(yaml::parse_from_form) {
            None if matches!(schema.shape(), Shape::Object) => match schema.property(name).zip(value) {
                Some((property, value)) => _ = self.children.insert(name.into(), Self::of(property, value)),
                None => _ = self.children.remove(name),
            },
            Some(Err(_)) => {}
            typed => {
                let mut inputs = typed
                    .and_then(Result::ok)
                    .and_then(|typed| typed.as_object().cloned())
                    .unwrap_or_default();
                match value {
                    Some(value) => inputs.insert(name.into(), value.clone()),
                    None => inputs.shift_remove(name),
                };
                *self = Self::in_yaml(&Value::Object(inputs));
            }
        }
    }

    pub fn is_yaml(&self) -> bool {
        self.yaml.is_some()
    }

    /// Whether an ancestor of `key` is edited as YAML, so that `key` has no control of its own.
    pub fn is_inside_yaml(&self, key: &Key) -> bool {
        let mut node = Some(self);
        key.steps().any(|step| {
            let is_box = node.is_some_and(Self::is_yaml);
            node = node.and_then(|node| node.children.get(&step));
            is_box
        })
    }

    /// Expands the object at `key`, and its ancestors.
    pub fn open(&mut self, key: &Key) {
        self.node(key);
    }

    /// Adds a row to the list or map at `key`, and returns the row's key.
    pub fn add_row(&mut self, key: &Key) -> Key {
        let node = self.node(key);
        let number = node.rows().last().map_or(0, |(number, _)| number.saturating_add(1)).to_string();
        node.children.insert(number.clone(), Self::default());
        key.child(&number)
    }

    /// Removes a row, or clears an object. Returns the key of its parent.
    pub fn remove(&mut self, key: &Key) -> Key {
        let mut steps: Vec<_> = key.steps().collect();
        let last = steps.pop().unwrap_or_default();
        let parent = steps.iter().fold(Key::default(), |key, step| key.child(step));
        self.node(&parent).children.remove(&last);
        parent
    }

    fn node(&mut self, key: &Key) -> &mut Self {
        key.steps().fold(self, |node, step| node.children.entry(step).or_default())
    }

    /// Rows keep their numbers when others are removed, so that the page can be updated in place.
    pub(super) fn rows(&self) -> Vec<(u32, &Self)> {
        let mut rows: Vec<_> =
            self.children.iter().filter_map(|(number, row)| Some((number.parse().ok()?, row))).collect();
        rows.sort_by_key(|(number, _)| *number);
        rows
    }
}

fn fits_one_line(name: &str) -> bool {
    !name.is_empty() && name == name.trim() && !name.contains(char::is_control)
}

impl Schema {
    /// Whether the form lets a blank control mean `""`, `[]` or `{}`.
    pub(super) fn offers_empty(&self) -> bool {
        match self.shape() {
            Shape::Text | Shape::IntOrString => {
                self.choices.is_empty() && self.accepts(&Value::String(String::new()))
            }
            Shape::List(_) => self.min_items.unwrap_or(0) == 0,
            Shape::Map(_) | Shape::Object => true,
            _ => false,
        }
    }
}
