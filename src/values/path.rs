//! Paths in a JSON value, written as `spec.ports[0].name` or `metadata.labels["a.b/c"]`.

use std::{fmt, str::FromStr};

use serde_json::{Map, Value};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Path(pub Vec<Step>);

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Step {
    Key(String),
    Index(usize),
}

/// Writing to an index pads the list with nulls up to it, so a mistyped index must not allocate millions.
const MAX_INDEX: usize = 999;

impl Path {
    pub fn of(keys: &[&str]) -> Self {
        Self(keys.iter().map(|key| Step::Key((*key).into())).collect())
    }

    pub fn key(&self, key: &str) -> Self {
        self.join(&[Step::Key(key.into())])
    }

    pub fn index(&self, index: usize) -> Self {
        self.join(&[Step::Index(index)])
    }

    pub fn join(&self, rest: &[Step]) -> Self {
        Self([&self.0[..], rest].concat())
    }

    /// The steps from `ancestor` to this path, or `None` if this path does not start with `ancestor`.
    pub fn strip_prefix(&self, ancestor: &Self) -> Option<&[Step]> {
        self.0.strip_prefix(&ancestor.0[..])
    }

    /// Whether this path is `ancestor`, or lies below it.
    pub fn starts_with(&self, ancestor: &Self) -> bool {
        self.0.starts_with(&ancestor.0)
    }

    /// Whether one of the two paths contains the other.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.starts_with(other) || other.starts_with(self)
    }

    /// The path's first `length` steps.
    pub fn truncated(&self, length: usize) -> Self {
        Self(self.0.iter().take(length).cloned().collect())
    }

    /// The path's last step, if that is a key.
    pub fn last_key(&self) -> Option<&str> {
        if let Some(Step::Key(key)) = self.0.last() { Some(key) } else { None }
    }

    /// The path up to its first list index.
    pub fn up_to_list(&self) -> Self {
        Self(self.0.iter().take_while(|step| matches!(step, Step::Key(_))).cloned().collect())
    }

    pub fn get<'a>(&self, value: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(value, |value, step| match step {
            Step::Key(key) => value.get(key),
            Step::Index(index) => value.get(index),
        })
    }

    /// Writes `new` at this path, creating the objects and lists that lead to it.
    pub fn set(&self, mut value: &mut Value, new: Value) {
        for step in &self.0 {
            value = match step {
                Step::Key(key) => {
                    if !value.is_object() {
                        *value = Value::Object(Map::new());
                    }
                    &mut value[key]
                }
                Step::Index(index) => {
                    let mut items = value.as_array_mut().map(std::mem::take).unwrap_or_default();
                    items.resize(items.len().max(index + 1), Value::Null);
                    *value = Value::Array(items);
                    &mut value[index]
                }
            };
        }
        *value = new;
    }

    pub fn remove(&self, value: &mut Value) {
        let Some((last, above)) = self.0.split_last() else { return };
        let parent = above.iter().try_fold(value, |value, step| match step {
            Step::Key(key) => value.get_mut(key),
            Step::Index(index) => value.get_mut(index),
        });
        match (parent, last) {
            (Some(Value::Object(fields)), Step::Key(key)) => _ = fields.shift_remove(key),
            (Some(Value::Array(items)), Step::Index(index)) if *index < items.len() => {
                _ = items.remove(*index)
            }
            _ => {}
        }
    }

    /// Parses a path from an API server error. The API server does not quote keys that contain dots, so the
    /// keys that exist in `value` decide where each key ends.
    pub fn from_api_server(mut text: &str, value: &Value) -> Self {
        let mut path = Self::default();
        while !text.is_empty() {
            let here = path.get(value);
            if let Some((inside, rest)) = text.strip_prefix('[').and_then(|text| text.split_once(']')) {
                path.0.push(match inside.parse() {
                    Ok(index) if !here.is_some_and(Value::is_object) => Step::Index(index),
                    _ => Step::Key(inside.into()),
                });
                text = rest;
            } else {
                let ends_here = |key: &&String| {
                    text.strip_prefix(key.as_str())
                        .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
                };
                let keys = here.and_then(Value::as_object).into_iter().flat_map(Map::keys);
                let known = keys.filter(ends_here).map(String::len).max();
                let end =
                    known.or_else(|| text.find(['.', '['])).filter(|end| *end > 0).unwrap_or(text.len());
                path.0.push(Step::Key(text[..end].into()));
                text = &text[end..];
            }
            text = text.strip_prefix('.').unwrap_or(text);
        }
        path
    }
}

impl FromStr for Path {
    type Err = String;

    fn from_str(source: &str) -> Result<Self, String> {
        let invalid = || {
            format!("\"{source}\" is not a path. Write one like spec.ports[0].name or spec.config[\"a.b\"].")
        };
        let mut text = source.trim().trim_start_matches('.');
        let mut path = Self::default();
        loop {
            // Labels and annotations have no nesting, so the rest of the text is one key, dots included.
            let flat =
                [Self::of(&["metadata", "labels"]), Self::of(&["metadata", "annotations"])].contains(&path);
            if let Some(bracketed) = text.strip_prefix('[') {
                let (inside, rest) = bracketed.split_once(']').ok_or_else(invalid)?;
                let quoted =
                    ['"', '\''].iter().find_map(|quote| inside.strip_prefix(*quote)?.strip_suffix(*quote));
                path.0.push(match (quoted, inside.parse()) {
                    (Some(key), _) => Step::Key(key.into()),
                    (None, Ok(index)) if index <= MAX_INDEX => Step::Index(index),
                    _ => return Err(invalid()),
                });
                text = rest;
            } else {
                let end = if flat { text.len() } else { text.find(['.', '[']).unwrap_or(text.len()) };
                if end == 0 {
                    return Err(invalid());
                }
                path.0.push(Step::Key(text[..end].into()));
                text = &text[end..];
            }
            if text.is_empty() {
                return Ok(path);
            }
            text = text.strip_prefix('.').unwrap_or(text);
        }
    }
}

impl fmt::Display for Path {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for (position, step) in self.0.iter().enumerate() {
            match step {
                Step::Index(index) => write!(out, "[{index}]")?,
                Step::Key(key) if key.is_empty() || key.contains(['.', '[']) => write!(out, "[\"{key}\"]")?,
                Step::Key(key) if position == 0 => out.write_str(key)?,
                Step::Key(key) => write!(out, ".{key}")?,
            }
        }
        Ok(())
    }
}
