//! Compiles the `fields` of an offering or an action into [`Inputs`].
//!
//! A field with a path inherits its schema from the CRD, and can only make that schema stricter.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{
    Inputs, Schema,
    compile::{Compiler, Part},
    inputs::Input,
    schema::FormatCheck,
};
use crate::{
    crd::{Field, Pick, ValueType},
    values::{Path, Step, humanize, parse_quantity},
};

impl Inputs {
    /// `object` is the schema that the fields' paths point into. `exposed` is the part of the spec that
    /// requesters may set in addition to `fields`.
    pub(super) fn compile(
        compiler: &mut Compiler,
        place: &str,
        fields: &[Field],
        object: &Schema,
        exposed: Option<Schema>,
    ) -> Self {
        let exposes_spec = exposed.is_some();
        let mut schema = exposed.unwrap_or_else(|| Schema::of(ValueType::Object));
        schema.title = None;
        schema.description = None;
        schema.default = None;
        let mut properties = indexmap::IndexMap::new();
        let mut required = Vec::new();
        let mut declared = Vec::new();
        for (index, field) in fields.iter().enumerate() {
            let place = format!("{place}[{index}]");
            let description = field.described_by.as_ref().and_then(|description| {
                if !fields.iter().any(|other| {
                    other.name == description.field
                        && other.pick.as_ref().is_some_and(|pick| pick.target().is_some())
                }) {
                    compiler.error(
                        &format!("{place}.describedBy.field"),
                        "This must name a field that picks an object of a kind.",
                    );
                }
                compiler.expr(&format!("{place}.describedBy.expr"), &description.expr)
            });
            let described = Field {
                type_: Some(ValueType::Object),
                default: Some(json!({})),
                required: Some(true),
                ..field.clone()
            };
            let field = if field.described_by.is_some() { &described } else { field };
            let path = field
                .path
                .as_ref()
                .and_then(|path| compiler.path(&format!("{place}.path"), path, object, Part::Object));
            let inherited = path.as_ref().and_then(|path| object.at(&path.0));
            let mut property = field_schema(compiler, &place, field, inherited);
            if field
                .required
                .unwrap_or_else(|| path.as_ref().is_some_and(|path| is_required_path(object, path)))
            {
                required.push(field.name.clone());
                property.default = None;
            }
            if let Some(below_spec) = path.as_ref().and_then(|path| path.strip_prefix(&Path::of(&["spec"]))) {
                schema.remove(below_spec);
            }
            if field.name.is_empty()
                || !field.name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
            {
                compiler.error(&format!("{place}.name"), "A field's name has only letters, digits, _ and -.");
            }
            if properties.insert(field.name.clone(), Arc::new(property)).is_some() {
                compiler.error(
                    &format!("{place}.name"),
                    format!("There are two fields called \"{}\".", field.name),
                );
            }
            if let Some(message) =
                field.pick.as_ref().and_then(|pick| pick_error(pick, &properties[&field.name]))
            {
                compiler.error(&format!("{place}.pick"), message);
            }
            if let Some(pick @ Pick { stage_from: Some(input), .. }) = &field.pick
                && (pick.target().is_none() || fields.iter().all(|other| other.name != *input))
            {
                let message = "This must name another field, and needs a pick of a kind.";
                compiler.error(&format!("{place}.pick.stageFrom"), message);
            }
            if field.secret {
                check_secret(compiler, &place, field);
            }
            let when = compiler.optional_expr(&format!("{place}.when"), field.when.as_deref());
            let pick_expr =
                field.pick.as_ref().and_then(|pick| pick.expr.as_deref().or(pick.where_.as_deref()));
            let pick_expr = compiler.optional_expr(&format!("{place}.pick"), pick_expr);
            let from = compiler.optional_expr(&format!("{place}.from"), field.from.as_deref());
            if from.as_ref().is_some_and(|from| from.variables().iter().any(|name| name != "object")) {
                compiler.error(&format!("{place}.from"), "This expression can read only object.");
            }
            declared.push(Input { field: field.clone(), path, from, when, pick_expr, description });
        }
        for (name, property) in std::mem::take(&mut schema.properties) {
            if properties.insert(name.clone(), property).is_some() {
                compiler.error(
                    place,
                    format!("The field \"{name}\" has the name of a part of the exposed spec. Rename it."),
                );
            }
        }
        let mut names: Vec<_> = properties.keys().map(String::as_str).collect();
        for (index, field) in fields.iter().enumerate() {
            for earlier in field.earlier_names() {
                if earlier.is_empty() || names.contains(&earlier) {
                    let message = format!(
                        "\"{earlier}\" must be a name that no other input has, now or as its earlier name."
                    );
                    compiler.error(&format!("{place}[{index}].renamedFrom"), message);
                }
                names.push(earlier);
            }
        }
        schema.properties = properties;
        schema.required.extend(required);
        Self { schema, declared: declared.into(), exposes_spec, standing: None }
    }

    /// Sets the fields of an input that has `describedBy`. Their defaults are only shown: the engine applies
    /// them.
    pub fn describe(&mut self, name: &str, fields: Vec<Field>) {
        let Some(parent) = self.schema.properties.get_mut(name).map(Arc::make_mut) else { return };
        parent.free_form = false;
        for mut field in fields {
            if field.type_ == Some(ValueType::String) {
                field.choices =
                    field.choices.iter().map(|choice| json!(crate::values::display_value(choice))).collect();
            }
            // Errors in these fields are ignored. They come from someone else's template, which its engine
            // validates.
            let mut schema = Schema {
                default: field.default.clone(),
                ..field_schema(&mut Compiler::default(), "", &field, None)
            };
            if schema.type_ == Some(ValueType::Array) {
                schema.items = Some(Schema::of(ValueType::String).into());
            }
            if field.required == Some(true) {
                parent.required.push(field.name.clone());
            }
            parent.properties.insert(field.name, schema.into());
        }
    }
}

/// Refuses the keys that would put a secret's value anywhere but in its Secret.
fn check_secret(compiler: &mut Compiler, place: &str, field: &Field) {
    let keys = [
        ("path", field.path.is_some()),
        ("from", field.from.is_some()),
        ("default", field.default.is_some()),
        ("enum", !field.choices.is_empty()),
        ("pick", field.pick.is_some()),
        ("immutable", field.immutable),
        ("type", field.type_.is_some_and(|type_| type_ != ValueType::String)),
        (
            "format",
            field.format.as_ref().is_some_and(|format| !["multiline", "password"].contains(&format.as_str())),
        ),
    ];
    for (key, _) in keys.into_iter().filter(|(_, is_set)| *is_set) {
        let message = "A secret input cannot have this. It is text that goes only into a Secret, which expressions find under secrets.";
        compiler.error(&format!("{place}.{key}"), message);
    }
}

fn pick_error(pick: &Pick, property: &Schema) -> Option<&'static str> {
    let sources = [pick.offering.is_some(), pick.target().is_some(), pick.expr.is_some()];
    if sources.into_iter().filter(|given| *given).count() != 1
        || (pick.where_.is_some() && pick.target().is_none())
        || pick.kind.as_deref() == Some("Secret")
    {
        return Some(
            "Give either offering, or expr, or apiVersion and kind. Only a kind takes where, and it cannot be Secret.",
        );
    }
    let name_schema = property.items.as_deref().unwrap_or(property);
    if name_schema.type_ != Some(ValueType::String) {
        return Some("Only text, or a list of texts, can be picked.");
    }
    None
}

/// Whether every step from `spec` down to `path` is required.
fn is_required_path(object: &Schema, path: &Path) -> bool {
    path.0.len() > 1
        && path.0.iter().enumerate().skip(1).all(|(depth, step)| {
            matches!(step, Step::Key(key) if object.at(&path.0[..depth]).is_some_and(|parent| parent.requires_value(key)))
        })
}

/// The schema of one field: what the CRD says, made stricter by what the offering says.
fn field_schema(compiler: &mut Compiler, place: &str, field: &Field, inherited: Option<&Schema>) -> Schema {
    let typed = inherited.filter(|schema| schema.type_.is_some() || schema.int_or_string);
    let mut schema =
        match (typed, field.type_.or_else(|| type_of(field.default.as_ref().or(field.choices.first())?))) {
            (Some(schema), _) => schema.clone(),
            (None, None) if inherited.is_some() && field.pick.is_none() => {
                Schema { nullable: false, ..Schema::anything() }
            }
            (None, Some(ValueType::Object)) => Schema { free_form: true, ..Schema::of(ValueType::Object) },
            (None, type_) => Schema::of(type_.unwrap_or(ValueType::String)),
        };
    match field.type_ {
        Some(ValueType::String | ValueType::Integer) if schema.int_or_string => {
            schema.int_or_string = false;
            schema.type_ = field.type_;
        }
        Some(ValueType::Integer) if schema.type_ == Some(ValueType::Number) => schema.type_ = field.type_,
        Some(wanted) if schema.type_ != Some(wanted) => {
            compiler.error(
                &format!("{place}.type"),
                format!("The CRD does not take a value of type {wanted} at this path."),
            );
        }
        _ => {}
    }
    if let Some(item) = field.item_type.map(|type_| Box::new(Schema::of(type_))) {
        match schema.type_ {
            Some(ValueType::Array) if typed.is_none() => schema.items = Some(item),
            Some(ValueType::Object) if typed.is_none() => {
                schema.free_form = false;
                schema.additional_properties = Some(item);
            }
            _ => compiler.error(
                &format!("{place}.itemType"),
                "Only a field of type array or object takes this, and only if its type does not come from the CRD.",
            ),
        }
    }
    for choice in &field.choices {
        if let Some(error) = schema.check(choice, &Path::default()).first() {
            compiler.refuse_value(&format!("{place}.enum"), &choice.to_string(), error);
        }
    }
    if !field.choices.is_empty() {
        schema.choices = field.choices.clone();
    }
    schema.title = field.title.clone().or_else(|| Some(humanize(&field.name)));
    schema.description = field.help.clone().or(schema.description);
    schema.immutable |= field.immutable;
    if field.minimum > schema.minimum {
        schema.minimum = field.minimum;
        schema.exclusive_minimum = false;
    }
    if field.maximum.is_some_and(|max| schema.maximum.is_none_or(|inherited| max < inherited)) {
        schema.maximum = field.maximum;
        schema.exclusive_maximum = false;
    }
    schema.min_length = schema.min_length.max(field.min_length.map(u64::from));
    schema.max_length = [schema.max_length, field.max_length.map(u64::from)].into_iter().flatten().min();
    if let Some(pattern) = &field.pattern {
        if super::pattern::compile(pattern).is_none() {
            compiler.error(&format!("{place}.pattern"), "This is not a regular expression.");
        }
        let inherited = schema.pattern.replace(pattern.clone());
        schema.all_of.extend(inherited.map(|pattern| Schema { pattern: Some(pattern), ..Schema::default() }));
    }
    // Many CRDs declare sizes as plain strings. A default such as `10Gi` shows that the field is a quantity.
    let is_size = field
        .default
        .as_ref()
        .and_then(Value::as_str)
        .is_some_and(|text| text.ends_with('i') && parse_quantity(text).is_some());
    schema.format = field.format.clone().or(schema.format);
    if schema.format.is_none() && is_size {
        schema.format = Some("quantity".into());
        schema.format_check = FormatCheck::Automat;
    }
    if field.format.is_some() {
        schema.format_check =
            if compiler.is_for_own_kind { FormatCheck::OwnKind } else { FormatCheck::Automat };
    }
    if let Some(error) =
        field.default.as_ref().and_then(|default| schema.check(default, &Path::default()).into_iter().next())
    {
        compiler.refuse_value(&format!("{place}.default"), "this default", &error);
    }
    schema
}

fn type_of(value: &Value) -> Option<ValueType> {
    match value {
        Value::Null => None,
        Value::Bool(_) => Some(ValueType::Boolean),
        Value::Number(number) => Some(if number.is_f64() { ValueType::Number } else { ValueType::Integer }),
        Value::String(_) => Some(ValueType::String),
        Value::Array(_) => Some(ValueType::Array),
        Value::Object(_) => Some(ValueType::Object),
    }
}
