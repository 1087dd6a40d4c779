//! Finds the values in which a live object differs in meaning from a manifest.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value, json};

use super::equivalence::{are_equivalent, is_empty};
use crate::{
    catalog::{Schema, Shape},
    values::{Path, Step},
};

/// One value that the manifest and the live object do not share.
#[derive(Clone, Debug)]
pub struct Mismatch {
    /// Where the value is in the manifest, or would be.
    pub path: Path,
    /// Where the value is in the live object, whose list items may be in other positions.
    pub live_path: Path,
    /// Null for an extra value, which only the live object has.
    pub wanted: Value,
    /// Null if the live object lacks the value.
    pub live: Value,
    /// What the API server fills in when the value is removed.
    pub default: Value,
    /// Whether this is an extra value that Go would leave out.
    pub is_empty: bool,
    /// Whether the value is inside a list or map that an apply replaces whole.
    pub is_replaced: bool,
    /// How many steps of `live_path` lead to something that the manifest has too.
    pub shared_steps: usize,
    /// The members of a live set that the manifest lacks. An apply leaves them there.
    pub surplus: Vec<Path>,
}

impl Mismatch {
    pub fn is_extra(&self) -> bool {
        self.wanted.is_null()
    }
}

/// Compares everything but the status, and the metadata that the API server keeps.
pub fn compare(manifest: &Value, live: &Value, schema: Option<&Schema>) -> Vec<Mismatch> {
    let is_converted = manifest["apiVersion"].is_string() && manifest["apiVersion"] != live["apiVersion"];
    let mut walk = Walk { is_converted, found: Vec::new() };
    let (mut wanted, mut found) = (content(manifest), content(live));
    // Controllers add finalizers of their own, so only those in the manifest are compared.
    if let Some(finalizers) = manifest["metadata"]["finalizers"].as_array() {
        let is_live =
            |name: &&Value| live["metadata"]["finalizers"].as_array().is_some_and(|all| all.contains(name));
        let kept: Vec<_> = finalizers.iter().filter(is_live).collect();
        wanted["metadata"]["finalizers"] = json!(finalizers);
        found["metadata"]["finalizers"] = if kept.is_empty() { Value::Null } else { json!(kept) };
    }
    walk.value(&wanted, &found, &Place { schema, ..Place::default() });
    walk.found
}

/// Where a path of the manifest is in the live object. `None` if it leads through a list item that is gone.
pub fn locate(manifest: &Value, live: &Value, schema: Option<&Schema>, path: &Path) -> Option<Path> {
    let mut found = Path::default();
    for (depth, step) in path.0.iter().enumerate() {
        let above = path.truncated(depth);
        let list_schema = schema.and_then(|schema| schema.at(&above.0));
        let items = above.get(manifest).and_then(Value::as_array);
        let keys = items.and_then(|items| item_keys(items, list_schema));
        found.0.push(match (step, items.zip(keys)) {
            (Step::Index(index), Some((items, keys))) => {
                let live_items = found.get(live)?.as_array()?;
                Step::Index(position_by_keys(items.get(*index)?, live_items, &keys, list_schema, &[])?)
            }
            _ => step.clone(),
        });
    }
    Some(found)
}

/// The part of an object that a manifest decides. A Secret's `stringData` is moved to `data`, as the API server does.
fn content(object: &Value) -> Value {
    let mut content = object.as_object().cloned().unwrap_or_default();
    content.retain(|key, _| !["apiVersion", "kind", "status", "metadata"].contains(&key.as_str()));
    let metadata = &object["metadata"];
    let mut content = Value::Object(content);
    content["metadata"] = json!({"labels": metadata["labels"], "annotations": metadata["annotations"]});
    if object["kind"] == "Secret" {
        Path::of(&["stringData"]).remove(&mut content);
        for (key, text) in object["stringData"].as_object().into_iter().flatten() {
            let encoded = BASE64_STANDARD.encode(text.as_str().unwrap_or_default());
            Path::of(&["data", key]).set(&mut content, encoded.into());
        }
    }
    content
}

/// A position in both objects.
#[derive(Clone, Default)]
struct Place<'a> {
    path: Path,
    live_path: Path,
    schema: Option<&'a Schema>,
    /// Whether Go keeps an empty value here: in a list, in a map, or in JSON that it passes on unread.
    keeps_empty: bool,
    is_replaced: bool,
    shared_steps: usize,
}

impl<'a> Place<'a> {
    fn field(&self, key: &str) -> Self {
        let is_undeclared = self.schema.is_some_and(|schema| !schema.properties.contains_key(key));
        let is_map = self.schema.is_some_and(|schema| matches!(schema.shape(), Shape::Map(_)));
        // A spec that is free-form as a whole only lacks a schema. Its operator still has types for it.
        let is_untyped = is_undeclared && !is_map && self.path.0.len() <= 1;
        let is_metadata = self.path.starts_with(&Path::of(&["metadata"])) && self.path.0.len() == 2;
        Self {
            path: self.path.key(key),
            live_path: self.live_path.key(key),
            schema: self.schema.and_then(|schema| schema.property(key)).filter(|_| !is_untyped),
            keeps_empty: is_metadata || (is_undeclared && !is_untyped),
            ..*self
        }
    }

    fn item(&self, index: usize, live_index: usize) -> Self {
        Self {
            path: self.path.index(index),
            live_path: self.live_path.index(live_index),
            schema: self.schema.and_then(Schema::item),
            keeps_empty: true,
            ..*self
        }
    }

    /// This place, for a value that the manifest has. With `is_atomic`, an apply replaces that value whole.
    fn shared(&self, is_atomic: bool) -> Self {
        Self {
            shared_steps: self.live_path.0.len(),
            is_replaced: self.is_replaced || is_atomic,
            ..self.clone()
        }
    }

    fn default_value(&self) -> Option<&'a Value> {
        self.schema?.default.as_ref()
    }

    fn is_empty(&self, value: &Value) -> bool {
        !self.keeps_empty && is_empty(value, self.schema)
    }

    fn mismatch(&self, wanted: &Value, live: &Value) -> Mismatch {
        Mismatch {
            path: self.path.clone(),
            live_path: self.live_path.clone(),
            wanted: wanted.clone(),
            live: live.clone(),
            default: self.default_value().cloned().unwrap_or_default(),
            // An empty value that overrides a default has a meaning.
            is_empty: wanted.is_null() && self.is_empty(live) && self.default_value().is_none(),
            is_replaced: self.is_replaced,
            shared_steps: self.shared_steps,
            surplus: Vec::new(),
        }
    }
}

struct Walk {
    /// Whether the live object was read in another API version than the manifest's.
    is_converted: bool,
    found: Vec<Mismatch>,
}

impl Walk {
    fn value(&mut self, wanted: &Value, live: &Value, place: &Place) {
        match (wanted, live) {
            (Value::Null, Value::Null) => {}
            (Value::Null, _) => self.extra(live, place),
            (Value::Object(fields), Value::Object(_)) => self.fields(fields, live, place),
            (Value::Object(fields), Value::Null) if !fields.is_empty() => self.fields(fields, live, place),
            (Value::Array(items), Value::Array(live_items)) => self.list(items, live_items, place),
            (_, Value::Null) if place.is_empty(wanted) => {}
            _ if are_equivalent(wanted, live, place.schema) => {}
            // A conversion may have changed the field's type.
            (_, Value::Object(_) | Value::Array(_)) if self.is_converted => {}
            _ => self.found.push(place.mismatch(wanted, live)),
        }
    }

    fn extra(&mut self, live: &Value, place: &Place) {
        if place.default_value().is_some_and(|default| is_same(default, live, place)) {
            return;
        }
        match live.as_object().filter(|fields| !fields.is_empty()) {
            Some(fields) => {
                fields.iter().for_each(|(key, value)| self.value(&Value::Null, value, &place.field(key)))
            }
            None => self.found.push(place.mismatch(&Value::Null, live)),
        }
    }

    fn fields(&mut self, wanted: &Map<String, Value>, live: &Value, place: &Place) {
        let place =
            place.shared(place.schema.is_some_and(|schema| schema.map_type.as_deref() == Some("atomic")));
        for (key, value) in wanted {
            // A conversion may have renamed the field.
            let is_unknown = place.schema.is_some_and(|schema| schema.property(key).is_none());
            if !(self.is_converted && is_unknown) {
                self.value(value, &live[key], &place.field(key));
            }
        }
        for (key, value) in
            live.as_object().into_iter().flatten().filter(|(key, _)| !wanted.contains_key(*key))
        {
            self.value(&Value::Null, value, &place.field(key));
        }
    }

    fn list(&mut self, wanted: &[Value], live: &[Value], place: &Place) {
        let list_type = place.schema.and_then(|schema| schema.list_type.as_deref());
        let place = &place.shared(!matches!(list_type, Some("set" | "map")));
        let whole = || place.mismatch(&json!(wanted), &json!(live));
        if list_type == Some("set") {
            let has =
                |items: &[Value], item| items.iter().any(|other| is_same(other, item, &place.item(0, 0)));
            let surplus = (0..live.len()).filter(|index| !has(wanted, &live[*index]));
            let surplus: Vec<_> = surplus.map(|index| place.live_path.index(index)).collect();
            if !surplus.is_empty() || !wanted.iter().all(|item| has(live, item)) {
                self.found.push(Mismatch { surplus, ..whole() });
            }
            return;
        }
        let positions = match item_keys(wanted, place.schema) {
            Some(keys) => wanted.iter().fold(Vec::new(), |mut taken, item| {
                taken.push(position_by_keys(item, live, &keys, place.schema, &taken));
                taken
            }),
            None if wanted.len() == live.len() => (0..live.len()).map(Some).collect(),
            None => return self.found.push(whole()),
        };
        // Without a schema, nothing says that the order of named items matters.
        if list_type != Some("map") && place.schema.is_some() && !positions.iter().flatten().is_sorted() {
            return self.found.push(whole());
        }
        for (index, (item, position)) in wanted.iter().zip(&positions).enumerate() {
            match position {
                Some(at) => self.value(item, &live[*at], &place.item(index, *at)),
                None => self.found.push(place.item(index, live.len()).mismatch(item, &Value::Null)),
            }
        }
        for (at, item) in live.iter().enumerate().filter(|(at, _)| !positions.contains(&Some(*at))) {
            self.found.push(place.item(at, at).mismatch(&Value::Null, item));
        }
    }
}

/// Whether the two values mean the same, apart from empty values and defaults in `live`.
fn is_same(wanted: &Value, live: &Value, place: &Place) -> bool {
    let mut walk = Walk { is_converted: false, found: Vec::new() };
    walk.value(wanted, live, place);
    walk.found.iter().all(|mismatch| mismatch.is_empty)
}

/// The fields that identify a list's items: the declared keys, or else a unique name. An item that a webhook adds then
/// does not shift the others.
fn item_keys<'a>(items: &[Value], list: Option<&'a Schema>) -> Option<Vec<&'a str>> {
    if let Some(list) = list.filter(|list| !list.list_keys.is_empty()) {
        return Some(list.list_keys.iter().map(String::as_str).collect());
    }
    let names: std::collections::HashSet<_> = items.iter().filter_map(|item| item["name"].as_str()).collect();
    (!items.is_empty() && names.len() == items.len()).then(|| vec!["name"])
}

/// The first live item with the keys of `item` that is not `taken`. A key that `item` leaves out has its default.
fn position_by_keys(
    item: &Value,
    live: &[Value],
    keys: &[&str],
    list: Option<&Schema>,
    taken: &[Option<usize>],
) -> Option<usize> {
    let key_of = |key: &str| item.get(key).or_else(|| list?.item()?.property(key)?.default.as_ref());
    let has_keys =
        |other: &Value| keys.iter().all(|key| key_of(key).is_none_or(|value| other[key] == *value));
    (0..live.len()).find(|index| !taken.contains(&Some(*index)) && has_keys(&live[*index]))
}
