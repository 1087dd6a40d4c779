//! Kubernetes' structural schemas: the subset of OpenAPI that a CRD may use.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock},
};

use indexmap::IndexMap;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value, json};

use super::{expr::Expr, formats::Format};
use crate::{
    crd::ValueType,
    health::Hints,
    values::{Path, Step},
};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Schema {
    #[serde(rename = "type")]
    pub type_: Option<ValueType>,
    pub title: Option<String>,
    pub description: Option<String>,
    /// The default that the API server applies. The form shows it, but Automat never sends it.
    pub default: Option<Value>,
    pub nullable: bool,
    pub format: Option<String>,
    #[serde(rename = "enum")]
    pub choices: Vec<Value>,
    pub minimum: Option<f64>,
    pub maximum: Option<f64>,
    pub exclusive_minimum: bool,
    pub exclusive_maximum: bool,
    pub multiple_of: Option<f64>,
    pub min_length: Option<u64>,
    pub max_length: Option<u64>,
    pub pattern: Option<String>,
    pub items: Option<Box<Schema>>,
    pub min_items: Option<u64>,
    pub max_items: Option<u64>,
    /// Equal properties of one kind share their schema, because large CRDs repeat parts such as a pod template.
    pub properties: IndexMap<String, Arc<Schema>>,
    pub required: Vec<String>,
    #[serde(deserialize_with = "schema_or_flag")]
    pub additional_properties: Option<Box<Schema>>,
    pub min_properties: Option<u64>,
    pub max_properties: Option<u64>,
    pub all_of: Vec<Schema>,
    pub any_of: Vec<Schema>,
    pub one_of: Vec<Schema>,
    pub not: Option<Box<Schema>>,
    #[serde(rename = "x-kubernetes-int-or-string")]
    pub int_or_string: bool,
    #[serde(rename = "x-kubernetes-preserve-unknown-fields")]
    pub free_form: bool,
    #[serde(rename = "x-kubernetes-embedded-resource")]
    pub embedded_resource: bool,
    #[serde(rename = "x-kubernetes-list-type")]
    pub list_type: Option<String>,
    #[serde(rename = "x-kubernetes-list-map-keys")]
    pub list_keys: Vec<String>,
    #[serde(rename = "x-kubernetes-map-type")]
    pub map_type: Option<String>,
    /// Whether the schema has the rule `self == oldSelf`: once the value is set, it cannot change.
    #[serde(rename = "x-kubernetes-validations", deserialize_with = "has_immutability_rule")]
    pub immutable: bool,
    /// What the CRD declares about its status. Only the schema of a whole object has it.
    #[serde(skip)]
    pub health_hints: Option<Arc<Hints>>,
    /// Only the schema of a whole object has it.
    #[serde(skip)]
    pub is_cluster_scoped: bool,
    #[serde(rename = "x-automat-format-check")]
    pub format_check: FormatCheck,
}

/// Who has the last word on a value's format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
pub enum FormatCheck {
    /// A CRD declares the format, so the API server checks it in the dry run, if at all.
    #[default]
    ApiServer,
    /// The offering declares it, or a built-in kind whose API would fail to decode a wrong value.
    Automat,
    /// Likewise, and one of Automat's own controllers reads the value.
    OwnKind,
}

/// The kind of value that a schema describes. It decides which control the form uses.
#[derive(Clone, Copy, Debug)]
pub enum Shape<'a> {
    Text,
    Integer,
    Number,
    IntOrString,
    Boolean,
    List(&'a Schema),
    Map(&'a Schema),
    Object,
    /// Any value. The form shows a YAML box.
    Free,
}

static ANYTHING: LazyLock<Schema> = LazyLock::new(Schema::anything);

fn schema_or_flag<'de, D: Deserializer<'de>>(source: D) -> Result<Option<Box<Schema>>, D::Error> {
    match Value::deserialize(source)? {
        Value::Bool(allowed) => Ok(allowed.then(|| Box::new(Schema::anything()))),
        schema => Option::deserialize(schema).map_err(serde::de::Error::custom),
    }
}

fn has_immutability_rule<'de, D: Deserializer<'de>>(source: D) -> Result<bool, D::Error> {
    let rules = Vec::<Value>::deserialize(source)?;
    let mut sources = rules.iter().filter_map(|rule| rule["rule"].as_str());
    // Parsing is slow and a CRD can have hundreds of rules, so skip those that cannot match.
    Ok(sources.any(|source| {
        source.contains("oldSelf") && Expr::compile(source).is_ok_and(|rule| rule.is_immutability_rule())
    }))
}

impl Schema {
    pub fn of(type_: ValueType) -> Self {
        Self { type_: Some(type_), ..Self::default() }
    }

    pub fn anything() -> Self {
        Self { free_form: true, nullable: true, ..Self::default() }
    }

    /// The schema of a whole object, including the parts that the API server implies, such as labels.
    pub fn of_object(openapi: &Value) -> Result<Self, serde_json::Error> {
        let mut schema = Self::deserialize(openapi)?;
        schema.normalize(&mut HashMap::new());
        let labels = Arc::new(Self {
            additional_properties: Some(Self::of(ValueType::String).into()),
            ..Self::of(ValueType::Object)
        });
        let mut metadata = Self::of(ValueType::Object);
        metadata.properties.extend([("labels".into(), labels.clone()), ("annotations".into(), labels)]);
        let finalizers = Self {
            items: Some(Self::of(ValueType::String).into()),
            list_type: Some("set".into()),
            ..Self::of(ValueType::Array)
        };
        metadata.properties.insert("finalizers".into(), finalizers.into());
        schema.properties.insert("metadata".into(), metadata.into());
        Ok(schema)
    }

    /// Adds the implied fields at every level, and sorts properties for the form: required ones first, then
    /// scalars, then by name. `seen` has the distinct schemas of each property name so far.
    fn normalize(&mut self, seen: &mut HashMap<String, Vec<Arc<Self>>>) {
        if self.embedded_resource {
            for name in ["apiVersion", "kind"] {
                self.properties.entry(name.into()).or_insert_with(|| Self::of(ValueType::String).into());
                if !self.required.iter().any(|required| required == name) {
                    self.required.push(name.into());
                }
            }
            self.properties
                .insert("metadata".into(), Self { free_form: true, ..Self::of(ValueType::Object) }.into());
        }
        // A field that any branch of an `allOf` requires is required.
        let also_required = self.all_of.iter().flat_map(|branch| &branch.required);
        let also_required: Vec<_> =
            also_required.filter(|name| !self.required.contains(name)).cloned().collect();
        self.required.extend(also_required);
        for nested in self.items.iter_mut().chain(&mut self.additional_properties) {
            nested.normalize(seen);
        }
        for (name, property) in &mut self.properties {
            Arc::make_mut(property).normalize(seen);
            let namesakes = seen.entry(name.clone()).or_default();
            match namesakes.iter().find(|other| *other == property) {
                Some(equal) => *property = equal.clone(),
                None => namesakes.push(property.clone()),
            }
        }
        let required = &self.required;
        self.properties
            .sort_by_cached_key(|name, schema| (!required.contains(name), !schema.is_scalar(), name.clone()));
    }

    pub fn shape(&self) -> Shape<'_> {
        match self.type_ {
            _ if self.int_or_string => Shape::IntOrString,
            Some(ValueType::String) => Shape::Text,
            Some(ValueType::Integer) => Shape::Integer,
            Some(ValueType::Number) => Shape::Number,
            Some(ValueType::Boolean) => Shape::Boolean,
            Some(ValueType::Array) => Shape::List(self.items.as_deref().unwrap_or(&ANYTHING)),
            Some(ValueType::Object)
                if !self.free_form || !(self.properties.is_empty() || self.embedded_resource) =>
            {
                match &self.additional_properties {
                    Some(values) if self.properties.is_empty() => Shape::Map(values),
                    _ => Shape::Object,
                }
            }
            _ => Shape::Free,
        }
    }

    pub fn is_scalar(&self) -> bool {
        !matches!(self.shape(), Shape::List(_) | Shape::Map(_) | Shape::Object | Shape::Free)
    }

    /// Whether this is an object with no declared fields. The API server prunes everything that is sent in
    /// it.
    pub fn has_no_fields(&self) -> bool {
        matches!(self.shape(), Shape::Object) && self.properties.is_empty()
    }

    /// The declared format, or else one that is inferred from the pattern.
    pub fn known_format(&self) -> Option<Format> {
        let markers = [("[KMGTPE]i", Format::Quantity), ("ms|s|m|h", Format::Duration)];
        let pattern = self.pattern.as_deref().unwrap_or_default();
        let inferred = markers.into_iter().find(|(marker, _)| pattern.contains(marker));
        self.declared_format().or(inferred.map(|(_, format)| format))
    }

    pub(super) fn declared_format(&self) -> Option<Format> {
        match self.format.as_deref()?.parse().ok()? {
            Format::Cron if self.format_check == FormatCheck::OwnKind => Some(Format::OwnCron),
            format => Some(format),
        }
    }

    /// Every nested property with its path, breadth first. Index 0 stands for any list item or map value.
    pub fn descendants(&self) -> Vec<(Vec<Step>, &Schema)> {
        let mut found = Vec::new();
        let mut queue = std::collections::VecDeque::from([(Vec::new(), self)]);
        while let Some((steps, schema)) = queue.pop_front() {
            let below = |step: Step| [&steps[..], &[step]].concat();
            queue.extend(
                schema
                    .properties
                    .iter()
                    .map(|(name, property)| (below(Step::Key(name.clone())), &**property)),
            );
            queue.extend(
                schema
                    .items
                    .iter()
                    .chain(&schema.additional_properties)
                    .map(|item| (below(Step::Index(0)), &**item)),
            );
            if matches!(steps.last(), Some(Step::Key(_))) {
                found.push((steps, schema));
            }
        }
        found
    }

    /// Whether the requester must give the property: it is required, and has no default.
    pub fn requires_value(&self, name: &str) -> bool {
        self.required.iter().any(|required| required == name)
            && self.properties.get(name).is_none_or(|property| property.default.is_none())
    }

    /// The schema one step down, or `None` if the API server would prune a value there.
    pub fn child(&self, step: &Step) -> Option<&Schema> {
        match step {
            Step::Key(key) => self.property(key),
            Step::Index(_) => self.item(),
        }
    }

    pub fn property(&self, key: &str) -> Option<&Schema> {
        let declared = self.properties.get(key).map(Arc::as_ref).or(self.additional_properties.as_deref());
        if declared.is_none() && self.free_form { Some(&ANYTHING) } else { declared }
    }

    pub fn item(&self) -> Option<&Schema> {
        match &self.items {
            Some(items) => Some(items),
            None if self.free_form || self.type_ == Some(ValueType::Array) => Some(&ANYTHING),
            None => None,
        }
    }

    pub fn at(&self, steps: &[Step]) -> Option<&Schema> {
        steps.iter().try_fold(self, Self::child)
    }

    pub fn takes_text_at(&self, path: &Path) -> bool {
        self.at(&path.0).is_some_and(|schema| matches!(schema.shape(), Shape::Text | Shape::IntOrString))
    }

    /// Removes the property at `steps`, and each parent object that is left with no properties.
    pub fn remove(&mut self, steps: &[Step]) {
        let Some((Step::Key(key), rest)) = steps.split_first() else { return };
        // These constraints may refer to the removed property. They are still checked on the rendered
        // manifest.
        (self.all_of, self.any_of, self.one_of, self.not, self.min_properties) = Default::default();
        let property = self.properties.get_mut(key).map(Arc::make_mut).map(|property| {
            property.remove(rest);
            &*property
        });
        if rest.is_empty() || property.is_none_or(|property| property.required.is_empty()) {
            self.required.retain(|name| name != key);
        }
        let Some(property) = property else { return };
        if rest.is_empty() || property.has_no_fields() {
            self.properties.shift_remove(key);
        }
    }

    /// The same rules as JSON Schema 2020-12.
    pub fn to_json_schema(&self) -> Value {
        let mut types: Vec<String> = match self.type_ {
            _ if self.int_or_string => vec!["integer".into(), "string".into()],
            type_ => type_.iter().map(ToString::to_string).collect(),
        };
        let mut choices = self.choices.clone();
        if self.nullable && !types.is_empty() {
            types.push("null".into());
            if !choices.is_empty() && !choices.contains(&Value::Null) {
                choices.push(Value::Null);
            }
        }
        let nested = |schema: &Option<Box<Self>>| schema.as_deref().map(Self::to_json_schema);
        let branches = |branches: &[Self]| branches.iter().map(Self::to_json_schema).collect::<Value>();
        let properties = self.properties.iter().map(|(name, schema)| (name.clone(), schema.to_json_schema()));
        let required = self.required.iter().filter(|name| self.requires_value(name));
        let closed = (matches!(self.shape(), Shape::Object) && !self.free_form).then_some(Value::Bool(false));
        let mut schema = json!({
            "type": if types.len() == 1 { json!(types[0]) } else { json!(types) },
            "title": self.title,
            "description": self.description,
            "format": self.format,
            "enum": choices,
            (if self.exclusive_minimum { "exclusiveMinimum" } else { "minimum" }): self.minimum.map(number),
            (if self.exclusive_maximum { "exclusiveMaximum" } else { "maximum" }): self.maximum.map(number),
            "multipleOf": self.multiple_of.map(number),
            "minLength": self.min_length,
            "maxLength": self.max_length,
            "pattern": self.pattern,
            "items": nested(&self.items),
            "minItems": self.min_items,
            "maxItems": self.max_items,
            "uniqueItems": (self.list_type.as_deref() == Some("set")).then_some(true),
            "properties": (closed.is_some() || !self.properties.is_empty()).then(|| properties.collect::<Map<_, _>>()),
            "required": required.collect::<indexmap::IndexSet<_>>(),
            "additionalProperties": nested(&self.additional_properties).or(closed),
            "minProperties": self.min_properties,
            "maxProperties": self.max_properties,
            "allOf": branches(&self.all_of),
            "anyOf": branches(&self.any_of),
            "oneOf": branches(&self.one_of),
            "not": nested(&self.not),
            "x-immutable": self.immutable.then_some(true),
        });
        if let Some(keywords) = schema.as_object_mut() {
            keywords
                .retain(|_, value| !value.is_null() && value.as_array().is_none_or(|list| !list.is_empty()));
            keywords.extend(self.default.clone().map(|default| ("default".into(), default)));
        }
        schema
    }
}

/// A whole number as a JSON integer, so that 5 does not turn into 5.0.
pub fn number(value: f64) -> Value {
    if value.fract() == 0.0 && value.abs() < 9e15 { json!(value as i64) } else { json!(value) }
}
