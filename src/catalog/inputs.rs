//! The inputs of an offering or an action: their schema, defaults and conditions, and the path that each one
//! fills in the manifest.

use serde_json::{Map, Value, json};

use super::{
    FieldError, Schema,
    expr::{Expr, Scope},
    renames, secrets,
};
use crate::{
    crd::{Field, Pick, ValueType},
    values::{Path, Step},
};

#[derive(Clone)]
pub struct Inputs {
    /// One object with a property for each input, in the order of the form.
    pub schema: Schema,
    pub(super) declared: std::sync::Arc<[Input]>,
    /// Whether undeclared inputs go into `spec` under their own names (`exposeSpec`).
    pub(super) exposes_spec: bool,
    /// Only in a change: the value that each immutable input must keep.
    pub(super) standing: Option<Map<String, Value>>,
}

pub(super) struct Input {
    pub field: Field,
    pub path: Option<Path>,
    pub from: Option<Expr>,
    pub when: Option<Expr>,
    /// A pick's `expr` or `where`.
    pub pick_expr: Option<Expr>,
    /// The `describedBy` expression.
    pub description: Option<Expr>,
}

/// A field whose value must be the name of something that exists.
pub struct PickField<'a> {
    pub field: &'a str,
    pub from: &'a Pick,
    /// For a pick with `expr`, returns the choices. For a pick of a kind, filters the objects.
    pub expr: Option<&'a Expr>,
}

impl PickField<'_> {
    /// The stage that `inputs` names to pick from.
    pub fn stage<'v>(&self, inputs: &'v Value) -> Option<&'v str> {
        inputs[self.from.stage_from.as_ref()?].as_str()
    }

    /// The names that `inputs` has for this field, whether it is one name or a list.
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
    pub fn fields(&self) -> impl Iterator<Item = &Field> {
        self.declared.iter().map(|input| &input.field)
    }

    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields().find(|field| field.name == name)
    }

    /// The name that an input has today, given that or an earlier one.
    pub fn current_name<'a>(&'a self, name: &'a str) -> &'a str {
        let renamed = self.fields().find(|field| field.earlier_names().any(|earlier| earlier == name));
        renamed.map_or(name, |field| &field.name)
    }

    pub fn with_current_names(&self, inputs: &Value) -> Value {
        renames::with_current_names(self.fields(), inputs)
    }

    /// Like [`Self::with_current_names`], for what a requester gives. It must not name one input twice.
    pub fn given_with_current_names(&self, given: &Value) -> Result<Value, Vec<FieldError>> {
        let conflicts = renames::conflicts(self.fields(), given);
        if conflicts.is_empty() { Ok(self.with_current_names(given)) } else { Err(conflicts) }
    }

    /// The manifest path that an input fills, if it fills one.
    pub(super) fn path_of(&self, name: &str) -> Option<Path> {
        match self.declared.iter().find(|input| input.field.name == name) {
            Some(input) => input.path.clone(),
            None => self.exposes_spec.then(|| Path::of(&["spec", name])),
        }
    }

    /// The manifest paths that the declared fields fill.
    pub(super) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.declared.iter().filter_map(|input| input.path.as_ref())
    }

    /// The inputs that expose credentials, and that have a value which `previous` lacks.
    pub fn newly_exposing(&self, inputs: &Value, previous: &Value) -> Vec<&str> {
        let values = |value: &Value| match value {
            Value::Null | Value::Bool(false) => Vec::new(),
            Value::Array(items) => items.clone(),
            one => vec![one.clone()],
        };
        let is_new =
            |name: &str| values(&inputs[name]).iter().any(|value| !values(&previous[name]).contains(value));
        self.fields()
            .filter(|field| field.exposes_credentials && is_new(&field.name))
            .map(|field| field.name.as_str())
            .collect()
    }

    pub fn picks(&self) -> impl Iterator<Item = PickField<'_>> {
        self.declared.iter().filter_map(|Input { field, pick_expr, .. }| {
            Some(PickField { field: &field.name, from: field.pick.as_ref()?, expr: pick_expr.as_ref() })
        })
    }

    /// For each input with `describedBy`: its name, the pick that it refers to, and the expression that
    /// returns its fields.
    pub fn described(&self) -> impl Iterator<Item = (&str, PickField<'_>, &Expr)> {
        self.declared.iter().filter_map(|Input { field, description, .. }| {
            let source = &field.described_by.as_ref()?.field;
            Some((
                field.name.as_str(),
                self.picks().find(|picking| picking.field == source)?,
                description.as_ref()?,
            ))
        })
    }

    /// The defaults that the offering declares. A CRD's defaults are not included. In a change, a value that stands takes
    /// the place of its default.
    pub fn defaults(&self) -> Map<String, Value> {
        let default = |field: &Field| {
            let is_needed = field.default.is_some() || self.schema.requires_value(&field.name);
            let value = self.standing_value(&field.name).filter(|_| is_needed).or(field.default.as_ref())?;
            (!value.is_null()).then(|| (field.name.clone(), value.clone()))
        };
        self.fields().filter_map(default).collect()
    }

    /// The defaults of the inputs that an object can have, by their `path` or their `from`.
    pub fn readable_defaults(&self) -> impl Iterator<Item = (&str, &Value)> {
        let readable = self.declared.iter().filter(|input| input.path.is_some() || input.from.is_some());
        readable.filter_map(|input| Some((input.field.name.as_str(), input.field.default.as_ref()?)))
    }

    /// Applies the defaults, and drops the inputs that a `when` hides. Returns the resulting inputs and the
    /// names of the hidden ones.
    pub fn resolve(
        &self,
        given: &Value,
        scope: impl Fn(&Value) -> Scope,
    ) -> Result<(Value, Vec<&str>), String> {
        let mut inputs = self.with_current_names(given);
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
        // Hiding one field can hide or show another, so repeat until nothing changes.
        for _ in 0..=conditional.len() {
            let inputs = without(&hidden);
            let scope = std::cell::LazyCell::new(|| scope(&inputs));
            let mut now_hidden = Vec::new();
            for Input { field, when, .. } in &conditional {
                let shown = scope
                    .eval_when(when.as_ref())
                    .map_err(|failure| format!("The condition of \"{}\" failed: {failure}", field.name))?;
                if !shown {
                    now_hidden.push(field.name.as_str());
                }
            }
            if now_hidden == hidden {
                return Ok((without(&hidden), hidden));
            }
            hidden = now_hidden;
        }
        Err("The fields' conditions depend on each other in a circle".into())
    }

    /// Validates the inputs. A hidden input is not required.
    pub fn check(&self, inputs: &Value, hidden: &[&str]) -> Vec<FieldError> {
        let mut errors = self.schema.check(inputs, &Path::default());
        errors.retain(|error| !hidden.contains(&error.field().as_str()));
        self.excuse_standing(inputs, &mut errors);
        // A secret input has a placeholder by now, and its value was validated when it was taken out.
        errors.retain(|error| error.is_missing_value() || !self.is_secret(&error.field()));
        for (name, value) in inputs.as_object().into_iter().flatten() {
            if secrets::set_in_revision(value).is_some()
                && !self.is_secret(name)
                && self.schema.property(name).is_some()
            {
                errors.push(secrets::needed_again(name));
            }
        }
        // A free-form spec or a map accepts any key. So a requester could set a declared field's path
        // directly, and bypass the limits of that field.
        for Input { field, path, .. } in self.declared.iter() {
            let Some(steps @ [Step::Key(first), ..]) =
                path.as_ref().and_then(|path| path.strip_prefix(&Path::of(&["spec"])))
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

    /// Writes each input to its path in `object`.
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

    /// The input that controls `path` in the manifest, if there is one.
    pub fn input_for_path(&self, path: &Path) -> Option<Path> {
        let declared = self.declared.iter().filter_map(|input| {
            let rest = path.strip_prefix(input.path.as_ref()?)?;
            Some(Path::of(&[&input.field.name]).join(rest))
        });
        let exposed = path
            .strip_prefix(&Path::of(&["spec"]))
            .filter(|rest| self.exposes_spec && self.schema.at(rest).is_some());
        declared.min_by_key(|input| input.0.len()).or(exposed.map(|rest| Path(rest.to_vec())))
    }

    /// The inputs that fill `path` or a part of it, each with its own path in the manifest. An input inside a list
    /// stands for the whole list, because the live items may be in other positions.
    pub fn overlapping(&self, path: &Path) -> Vec<(Path, Path)> {
        if let Some(input) = self.input_for_path(path) {
            let whole = input.up_to_list();
            let path = path.truncated(path.0.len() + whole.0.len() - input.0.len());
            return vec![(whole, path)];
        }
        let inside = self.declared.iter().filter_map(|input| {
            let own = input.path.as_ref().filter(|own| own.starts_with(path))?;
            Some((Path::of(&[&input.field.name]), own.clone()))
        });
        inside.collect()
    }

    /// The value of each input that has a `from` expression. It is null if the object has none.
    pub fn read_back(&self, object: &Value) -> Map<String, Value> {
        let scope = std::cell::LazyCell::new(|| Scope::default().with("object", object));
        let read = |input: &Input| {
            let value = match scope.value(input.from.as_ref()?).unwrap_or_default() {
                // CEL cannot build a map from a list, which is how objects store parameters and variables.
                Value::Array(pairs) if input.field.type_ == Some(ValueType::Object) => pairs
                    .iter()
                    .filter_map(|pair| Some((pair["name"].as_str()?, pair.get("value")?.clone())))
                    .collect(),
                value => value,
            };
            Some((input.field.name.clone(), value))
        };
        self.declared.iter().filter_map(read).collect()
    }

    /// The input that `expr` reads, if it reads exactly one.
    pub(super) fn sole_input_of(&self, expr: &Expr) -> Option<Path> {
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
        for field in self.fields() {
            let property = &mut schema["properties"][&field.name];
            if field.secret {
                property["writeOnly"] = json!(true);
            }
            if field.renamed_from.is_some() {
                property["x-renamed-from"] = field.earlier_names().collect();
            }
        }
        if let Some(required) = schema.get_mut("required").and_then(Value::as_array_mut) {
            required.retain(|name| !self.can_be_left_out(name.as_str().unwrap_or_default()));
        }
        schema
    }

    /// The inputs that every request must give.
    pub(super) fn required(&self) -> impl Iterator<Item = &String> {
        self.schema
            .required
            .iter()
            .filter(|name| self.schema.requires_value(name) && !self.can_be_left_out(name))
    }

    /// A caller can leave out an input that has a default, or that a condition may hide.
    fn can_be_left_out(&self, name: &str) -> bool {
        self.field(name).is_some_and(|field| field.default.is_some() || field.when.is_some())
    }

    pub fn is_per_stage(&self, name: &str) -> bool {
        self.field(name).is_some_and(Field::stays_in_stage)
    }
}
