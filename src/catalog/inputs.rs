//! The inputs of an offering: their schema, defaults and conditions, and where each goes in the object.

use serde_json::{Map, Value, json};

use super::{
    FieldError, Path, Schema, Step,
    expr::{Expr, Scope},
};
use crate::crd::{Field, Pick};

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
    pub pick_expr: Option<Expr>,
    pub description: Option<Expr>,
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
    pub fn field(&self, name: &str) -> Option<&Field> {
        self.declared.iter().map(|input| &input.field).find(|field| field.name == name)
    }

    /// Where the declared fields go in the object.
    pub(super) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.declared.iter().filter_map(|input| input.path.as_ref())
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
