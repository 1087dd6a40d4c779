//! The inputs of an offering: their schema, defaults and conditions, and where each goes in the object.

use serde_json::{Map, Value, json};

use super::{
    FieldError, Path, Schema, Step,
    compile::{Compiler, Part},
    expr::{Expr, Scope},
};
use crate::{
    crd::{Field, Pick, ValueType},
    values::{in_words, quantity},
};

#[derive(Clone)]
pub struct Inputs {
    /// One object with a property for each input, in the order of the form.
    pub schema: Schema,
    pub(super) declared: std::sync::Arc<[Input]>,
    /// Whether inputs that are not declared go into `spec` under their own names.
    pub(super) exposes_spec: bool,
}

pub(super) struct Input {
    pub field: Field,
    pub path: Option<Path>,
    pub when: Option<Expr>,
    /// A pick's `expr` or `where`.
    pick_expr: Option<Expr>,
    description: Option<Expr>,
}

/// A field that picks from what exists.
pub struct Picking<'a> {
    pub field: &'a str,
    pub from: &'a Pick,
    /// Gives the list, or for a kind says which objects count.
    pub expr: Option<&'a Expr>,
}

impl Picking<'_> {
    /// The names that the field holds.
    pub fn picked<'v>(&self, inputs: &'v Value) -> Vec<&'v str> {
        let value = &inputs[self.field];
        value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice)
            .iter()
            .filter_map(Value::as_str)
            .collect()
    }
}

impl Inputs {
    /// `exposed` is the part of the spec that requesters may set besides `fields`.
    pub(super) fn compile(
        compiler: &mut Compiler,
        place: &str,
        fields: &[Field],
        object: &Schema,
        exposed: Option<Schema>,
    ) -> Self {
        let exposes_spec = exposed.is_some();
        let mut schema = exposed.unwrap_or_else(|| Schema::of(ValueType::Object));
        (schema.title, schema.description, schema.default) = (None, None, None);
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
                    compiler.mistake(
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
            let mut property = narrow(compiler, &place, field, inherited);
            if field.required.unwrap_or_else(|| path.as_ref().is_some_and(|path| is_demanded(object, path))) {
                required.push(field.name.clone());
                property.default = None;
            }
            if let Some(below_spec) = path.as_ref().and_then(|path| path.below(&Path::of(&["spec"]))) {
                schema.remove(below_spec);
            }
            if field.name.is_empty()
                || !field.name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
            {
                compiler
                    .mistake(&format!("{place}.name"), "A field's name has only letters, digits, _ and -.");
            }
            if properties.insert(field.name.clone(), property).is_some() {
                compiler.mistake(
                    &format!("{place}.name"),
                    format!("There are two fields called \"{}\".", field.name),
                );
            }
            if let Some(pick) = &field.pick {
                let named = properties
                    .get(&field.name)
                    .map(|property: &Schema| property.items.as_deref().unwrap_or(property));
                let sources = [pick.offering.is_some(), pick.target().is_some(), pick.expr.is_some()];
                if sources.into_iter().filter(|given| *given).count() != 1
                    || (pick.where_.is_some() && pick.target().is_none())
                    || pick.kind.as_deref() == Some("Secret")
                {
                    compiler.mistake(
                        &format!("{place}.pick"),
                        "Give either offering, or expr, or apiVersion and kind. Only a kind takes where, and it cannot be Secret.",
                    );
                } else if named.is_some_and(|named| named.type_ != Some(ValueType::String)) {
                    compiler
                        .mistake(&format!("{place}.pick"), "Only text, or a list of texts, can be picked.");
                }
            }
            let when = compiler.optional_expr(&format!("{place}.when"), field.when.as_deref());
            let pick_expr =
                field.pick.as_ref().and_then(|pick| pick.expr.as_deref().or(pick.where_.as_deref()));
            let pick_expr = compiler.optional_expr(&format!("{place}.pick"), pick_expr);
            declared.push(Input { field: field.clone(), path, when, pick_expr, description });
        }
        for (name, property) in std::mem::take(&mut schema.properties) {
            if properties.insert(name.clone(), property).is_some() {
                compiler.mistake(
                    place,
                    format!("The field \"{name}\" has the name of a part of the exposed spec. Rename it."),
                );
            }
        }
        schema.properties = properties;
        schema.required.extend(required);
        Self { schema, declared: declared.into(), exposes_spec }
    }

    pub fn field(&self, name: &str) -> Option<&Field> {
        self.declared.iter().map(|input| &input.field).find(|field| field.name == name)
    }

    pub fn picks(&self) -> impl Iterator<Item = Picking<'_>> {
        self.declared.iter().filter_map(|Input { field, pick_expr, .. }| {
            Some(Picking { field: &field.name, from: field.pick.as_ref()?, expr: pick_expr.as_ref() })
        })
    }

    /// Each input that a picked object describes: its name, that pick, and the expression that gives its fields.
    pub fn described(&self) -> impl Iterator<Item = (&str, Picking<'_>, &Expr)> {
        self.declared.iter().filter_map(|Input { field, description, .. }| {
            let source = &field.described_by.as_ref()?.field;
            Some((
                field.name.as_str(),
                self.picks().find(|picking| picking.field == source)?,
                description.as_ref()?,
            ))
        })
    }

    /// Gives such an input its fields. Their defaults are shown, and left to the engine.
    pub fn describe(&mut self, name: &str, fields: Vec<Field>) {
        let Some(whole) = self.schema.properties.get_mut(name) else { return };
        whole.free_form = false;
        for mut field in fields {
            if field.type_ == Some(ValueType::String) {
                field.choices = field.choices.iter().map(|choice| json!(super::plain(choice))).collect();
            }
            // What is amiss in someone's template is for the engine to say.
            let mut schema = Schema {
                default: field.default.clone(),
                ..narrow(&mut Compiler::default(), "", &field, None)
            };
            if schema.type_ == Some(ValueType::Array) {
                schema.items = Some(Schema::of(ValueType::String).into());
            }
            whole.required.extend((field.required == Some(true)).then(|| field.name.clone()));
            whole.properties.insert(field.name, schema);
        }
    }

    /// The inputs that a change must leave as they are in `previous`.
    pub fn locked<'a>(&'a self, previous: &'a Value) -> impl Iterator<Item = &'a str> {
        let is_declared_so = |name: &str| self.field(name).is_some_and(|field| field.immutable);
        let all = self.schema.properties.iter();
        all.filter(move |(name, schema)| {
            is_declared_so(name) || (schema.immutable && !previous[name].is_null())
        })
        .map(|(name, _)| name.as_str())
    }

    pub fn check_locked(&self, inputs: &Value, previous: &Value) -> Vec<FieldError> {
        // A default that the offering has gained since is not the requester's doing.
        let is_new_default =
            |name: &str| previous[name].is_null() && self.defaults().get(name) == inputs.get(name);
        let changed =
            self.locked(previous).filter(|name| inputs[name] != previous[name] && !is_new_default(name));
        changed
            .map(|name| {
                let was =
                    if previous[name].is_null() { "unset".into() } else { super::plain(&previous[name]) };
                FieldError::at(
                    &Path::of(&[name]),
                    format!("This cannot be changed. Leave it {was}, or request a new resource."),
                )
            })
            .collect()
    }

    /// The offering's defaults, with which a new form opens.
    pub fn defaults(&self) -> Map<String, Value> {
        self.declared
            .iter()
            .filter_map(|input| Some((input.field.name.clone(), input.field.default.clone()?)))
            .collect()
    }

    /// The inputs that count: with the defaults, and without those that a `when` hides. Also the hidden names.
    pub fn settle(
        &self,
        given: &Value,
        scope: impl Fn(&Value) -> Scope,
    ) -> Result<(Value, Vec<&str>), String> {
        let mut inputs = given.clone();
        self.schema.prune_nulls(&mut inputs);
        let Value::Object(mut values) = inputs else { return Ok((inputs, Vec::new())) };
        for (name, default) in self.defaults() {
            values.entry(name).or_insert(default);
        }
        let without = |hidden: &[&str]| {
            values
                .iter()
                .filter(|(name, _)| !hidden.contains(&name.as_str()))
                .map(|(name, value)| (name.clone(), value.clone()))
                .collect::<Value>()
        };
        let conditional: Vec<_> = self.declared.iter().filter(|input| input.when.is_some()).collect();
        let mut hidden = Vec::new();
        // Hiding one field can hide or show another, so go round until nothing changes.
        for _ in 0..=conditional.len() {
            let inputs = without(&hidden);
            let scope = std::cell::LazyCell::new(|| scope(&inputs));
            let mut now_hidden = Vec::new();
            for Input { field, when, .. } in &conditional {
                let shown = scope
                    .allows(when.as_ref())
                    .map_err(|failure| format!("The condition of \"{}\" failed: {failure}", field.name))?;
                now_hidden.extend((!shown).then_some(field.name.as_str()));
            }
            if now_hidden == hidden {
                return Ok((without(&hidden), hidden));
            }
            hidden = now_hidden;
        }
        Err("The fields' conditions depend on each other in a circle".into())
    }

    pub fn check(&self, inputs: &Value, hidden: &[&str]) -> Vec<FieldError> {
        let mut errors = self.schema.check(inputs, &Path::default());
        errors.retain(|error| !hidden.contains(&error.field().as_str()));
        // In a free-form spec or a map, the schema alone would let a value in past its field's limits.
        for Input { field, path, .. } in self.declared.iter() {
            let Some(steps @ [Step::Key(first), ..]) =
                path.as_ref().and_then(|path| path.below(&Path::of(&["spec"])))
            else {
                continue;
            };
            let exposed = Path(steps.to_vec());
            if self.exposes_spec && self.field(first).is_none() && exposed.get(inputs).is_some() {
                errors.retain(|error| error.field() != exposed.to_string());
                errors.push(FieldError::at(&exposed, format!("Give this as the input \"{}\".", field.name)));
            }
        }
        errors
    }

    /// Places each input in the object.
    pub(super) fn place(&self, inputs: &Value, object: &mut Value) {
        let Some(inputs) = inputs.as_object() else { return };
        if self.exposes_spec {
            let exposed = inputs.iter().filter(|(name, _)| self.field(name).is_none());
            object["spec"] = exposed.map(|(name, value)| (name.clone(), value.clone())).collect();
        }
        for Input { field, path, .. } in self.declared.iter() {
            if let Some((path, value)) = path.as_ref().zip(inputs.get(&field.name)) {
                path.set(object, value.clone());
            }
        }
    }

    /// The input that fills `path` in the object.
    pub fn behind(&self, path: &Path) -> Option<Path> {
        let declared = self.declared.iter().filter_map(|input| {
            let rest = path.below(input.path.as_ref()?)?;
            Some(Path::of(&[&input.field.name]).join(rest))
        });
        let exposed = path
            .below(&Path::of(&["spec"]))
            .filter(|rest| self.exposes_spec && self.schema.at(rest).is_some());
        declared.min_by_key(|input| input.0.len()).or(exposed.map(|rest| Path(rest.to_vec())))
    }

    /// The input that a computed value comes from, if there is just one.
    pub(super) fn only_one_in(&self, expr: &Expr) -> Option<Path> {
        match Vec::from_iter(expr.inputs())[..] {
            [name] if self.schema.properties.contains_key(name) => Some(Path::of(&[name])),
            _ => None,
        }
    }

    pub fn to_json_schema(&self) -> Value {
        let mut schema = self.schema.to_json_schema();
        schema["$schema"] = json!("https://json-schema.org/draft/2020-12/schema");
        for (name, default) in self.defaults() {
            schema["properties"][name]["default"] = default;
        }
        // A caller need not send what has a default, or what a condition may hide.
        let optional = |name: &Value| {
            self.field(name.as_str().unwrap_or_default())
                .is_some_and(|field| field.default.is_some() || field.when.is_some())
        };
        if let Some(required) = schema.get_mut("required").and_then(Value::as_array_mut) {
            required.retain(|name| !optional(name));
        }
        schema
    }
}

/// Whether every step from `spec` down to `path` is required.
fn is_demanded(object: &Schema, path: &Path) -> bool {
    path.0.len() > 1
        && path.0.iter().enumerate().skip(1).all(|(depth, step)| {
            matches!(step, Step::Key(key) if object.at(&path.0[..depth]).is_some_and(|parent| parent.demands(key)))
        })
}

/// The schema of one field: what the CRD says, made stricter by what the offering says.
fn narrow(compiler: &mut Compiler, place: &str, field: &Field, inherited: Option<&Schema>) -> Schema {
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
            (schema.int_or_string, schema.type_) = (false, field.type_)
        }
        Some(ValueType::Integer) if schema.type_ == Some(ValueType::Number) => schema.type_ = field.type_,
        Some(wanted) if schema.type_ != Some(wanted) => {
            compiler.mistake(
                &format!("{place}.type"),
                format!("The CRD does not take a value of type {wanted} at this path."),
            );
        }
        _ => {}
    }
    for choice in &field.choices {
        if let Some(error) = schema.check(choice, &Path::default()).first() {
            compiler.mistake(&format!("{place}.enum"), format!("The schema refuses {choice}. {error}"));
        }
    }
    if !field.choices.is_empty() {
        schema.choices = field.choices.clone();
    }
    schema.title = field.title.clone().or_else(|| Some(in_words(&field.name)));
    schema.description = field.help.clone().or(schema.description);
    schema.immutable |= field.immutable;
    if field.minimum > schema.minimum {
        (schema.minimum, schema.exclusive_minimum) = (field.minimum, false);
    }
    if field.maximum.is_some_and(|most| schema.maximum.is_none_or(|inherited| most < inherited)) {
        (schema.maximum, schema.exclusive_maximum) = (field.maximum, false);
    }
    schema.min_length = schema.min_length.max(field.min_length.map(u64::from));
    schema.max_length = [schema.max_length, field.max_length.map(u64::from)].into_iter().flatten().min();
    if let Some(pattern) = &field.pattern {
        if regex::Regex::new(pattern).is_err() {
            compiler.mistake(&format!("{place}.pattern"), "This is not a regular expression.");
        }
        let inherited = schema.pattern.replace(pattern.clone());
        schema.all_of.extend(inherited.map(|pattern| Schema { pattern: Some(pattern), ..Schema::default() }));
    }
    // Many CRDs keep sizes in plain strings, and a default such as 10Gi gives that away.
    let is_size = field
        .default
        .as_ref()
        .and_then(Value::as_str)
        .is_some_and(|text| text.ends_with('i') && quantity(text).is_some());
    schema.format = field.format.clone().or(schema.format).or(is_size.then(|| "quantity".into()));
    if let Some(error) =
        field.default.as_ref().and_then(|default| schema.check(default, &Path::default()).into_iter().next())
    {
        compiler.mistake(&format!("{place}.default"), format!("The schema refuses this default. {error}"));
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
