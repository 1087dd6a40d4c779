//! Compares two JSON Schemas, in the dialects of OpenAPI, CRDs and Helm.

use std::collections::BTreeSet;

use super::{Breaks, entries, items};
use crate::support::{Value, json, text};

/// Which way the data flows. An input may come to accept more, and an output may come to promise more.
#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Input,
    Output,
}

const UPPER_LIMITS: [&str; 4] = ["maximum", "maxLength", "maxItems", "maxProperties"];
const LOWER_LIMITS: [&str; 4] = ["minimum", "minLength", "minItems", "minProperties"];

pub struct Comparison<'a> {
    direction: Direction,
    /// The documents that `$ref` points into.
    old_document: &'a Value,
    new_document: &'a Value,
    /// The pairs of schemas that are being compared, so that a recursive schema ends.
    ancestors: Vec<(Value, Value)>,
}

impl<'a> Comparison<'a> {
    pub fn new(direction: Direction, old_document: &'a Value, new_document: &'a Value) -> Self {
        Self { direction, old_document, new_document, ancestors: Vec::new() }
    }

    pub fn compare(&mut self, location: &str, old: &Value, new: &Value, breaks: &mut Breaks) {
        let pair = (old.clone(), new.clone());
        if self.ancestors.contains(&pair) {
            return;
        }
        self.ancestors.push(pair);
        let old = flatten(old, self.old_document);
        let new = flatten(new, self.new_document);
        self.compare_types(location, &old, &new, breaks);
        self.compare_fields(location, &old, &new, breaks);
        self.compare_alternatives(location, &old, &new, breaks);
        if self.direction == Direction::Input {
            compare_restrictions(location, &old, &new, breaks);
        }
        for (key, suffix) in [("items", "[]"), ("additionalProperties", ".*")] {
            if old[key].is_object() || (old[key].is_null() && new[key].is_object()) {
                self.compare(&format!("{location}{suffix}"), &old[key], &new[key], breaks);
            }
        }
        self.ancestors.pop();
    }

    fn compare_types(&self, location: &str, old: &Value, new: &Value, breaks: &mut Breaks) {
        let (old_types, new_types) = (types(old), types(new));
        let is_compatible = match self.direction {
            Direction::Input => includes(&new_types, &old_types),
            Direction::Output => includes(&old_types, &new_types),
        };
        if !is_compatible {
            breaks.add(location, format!("changed type from {old_types:?} to {new_types:?}"));
        }
        let may_gain_format = self.direction == Direction::Output && old["format"].is_null();
        for key in ["format", "x-kubernetes-list-type", "x-kubernetes-list-map-keys"] {
            if old[key] != new[key] && !(key == "format" && may_gain_format) {
                breaks.add(location, format!("changed {key} from {} to {}", old[key], new[key]));
            }
        }
        if let Some(values) = new["enum"].as_array() {
            for value in items(&old["enum"]).filter(|value| !values.contains(value)) {
                breaks.add(location, format!("lost the value {value}"));
            }
        }
    }

    fn compare_fields(&mut self, location: &str, old: &Value, new: &Value, breaks: &mut Breaks) {
        for (name, old_field) in entries(&old["properties"]) {
            let location = format!("{location}.{name}");
            match new["properties"].get(name) {
                Some(new_field) => self.compare(&location, old_field, new_field, breaks),
                None => breaks.add(&location, "was removed"),
            }
        }
        let (old_required, new_required) = (required(old), required(new));
        match self.direction {
            Direction::Input => {
                for name in new_required.difference(&old_required) {
                    if new["properties"][name]["default"].is_null() {
                        breaks.add(&format!("{location}.{name}"), "is newly required");
                    }
                }
            }
            Direction::Output => {
                for name in old_required.difference(&new_required) {
                    if new["properties"].get(name).is_some() {
                        breaks.add(&format!("{location}.{name}"), "is no longer always present");
                    }
                }
            }
        }
    }

    /// Each old alternative needs a new one that is compatible with it.
    fn compare_alternatives(&mut self, location: &str, old: &Value, new: &Value, breaks: &mut Breaks) {
        if old["oneOf"].is_null() && new["oneOf"].is_null() {
            return;
        }
        let alternatives = |schema: &Value| match schema["oneOf"].as_array() {
            Some(alternatives) => alternatives.clone(),
            None => vec![schema.clone()],
        };
        for (index, old) in alternatives(old).iter().enumerate() {
            let has_successor = alternatives(new).iter().any(|new| {
                let mut trial = Breaks::default();
                self.compare(location, old, new, &mut trial);
                trial.0.is_empty()
            });
            if !has_successor {
                breaks.add(location, format!("lost alternative {}", index + 1));
            }
        }
    }
}

/// Reports what makes a new schema refuse a value of the right type that the old one accepted.
fn compare_restrictions(location: &str, old: &Value, new: &Value, breaks: &mut Breaks) {
    let upper = |schema: &Value, key| schema[key].as_f64().unwrap_or(f64::INFINITY);
    let lower = |schema: &Value, key| schema[key].as_f64().unwrap_or(f64::NEG_INFINITY);
    let lowered = UPPER_LIMITS.into_iter().filter(|key| upper(new, *key) < upper(old, *key));
    let raised = LOWER_LIMITS.into_iter().filter(|key| lower(new, *key) > lower(old, *key));
    let added = ["enum", "pattern"].into_iter().filter(|key| old[key].is_null() && !new[key].is_null());
    for key in lowered.chain(raised).chain(added) {
        breaks.add(location, format!("has a stricter {key}"));
    }
    let is_closed = |schema: &Value| schema["additionalProperties"] == false;
    let keeps_unknown = |schema: &Value| schema["x-kubernetes-preserve-unknown-fields"] == true;
    if (is_closed(new) && !is_closed(old)) || (keeps_unknown(old) && !keeps_unknown(new)) {
        breaks.add(location, "no longer accepts other fields");
    }
}

/// Rewrites the top level of a schema without `$ref`, `allOf` or "this or null", so that only its meaning counts.
fn flatten(schema: &Value, document: &Value) -> Value {
    if let Some(reference) = schema["$ref"].as_str() {
        let target = document.pointer(reference.trim_start_matches('#'));
        return flatten(target.unwrap_or_else(|| panic!("{reference} leads nowhere")), document);
    }
    let mut flat = Value::Object(schema.as_object().cloned().unwrap_or_default());
    let mut parts: Vec<_> = items(&schema["allOf"]).collect();
    let (nulls, alternatives): (Vec<_>, Vec<_>) =
        items(&schema["oneOf"]).chain(items(&schema["anyOf"])).partition(|it| it["type"] == "null");
    if alternatives.len() > 1 {
        flat["oneOf"] = json!(alternatives);
    } else {
        flat["oneOf"] = Value::Null;
        parts.extend(alternatives);
    }
    for part in parts {
        for (key, value) in entries(&flatten(part, document)) {
            match (&mut flat[key], value) {
                (Value::Object(fields), Value::Object(more)) => fields.extend(more.clone()),
                (Value::Array(names), Value::Array(more)) if key == "required" => names.extend(more.clone()),
                (_, Value::Null) => {}
                (slot, _) => *slot = value.clone(),
            }
        }
    }
    if !nulls.is_empty() {
        flat["nullable"] = json!(true);
    }
    flat
}

/// The types that a schema allows. An empty set means any type.
fn types(schema: &Value) -> BTreeSet<&str> {
    let mut types: BTreeSet<_> = items(&schema["type"]).map(text).chain(schema["type"].as_str()).collect();
    if schema["nullable"] == true && !types.is_empty() {
        types.insert("null");
    }
    types
}

fn includes(wider: &BTreeSet<&str>, narrower: &BTreeSet<&str>) -> bool {
    let allows = |name: &&str| wider.contains(name) || (*name == "integer" && wider.contains("number"));
    wider.is_empty() || (!narrower.is_empty() && narrower.iter().all(allows))
}

fn required(schema: &Value) -> BTreeSet<&str> {
    items(&schema["required"]).map(text).collect()
}
