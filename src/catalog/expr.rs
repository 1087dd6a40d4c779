//! Compiles CEL expressions and evaluates them over JSON values.
//!
//! An [`Expr`] is compiled once, with its offering. A [`Scope`] holds the variables for an evaluation.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, LazyLock},
};

use cel::{Context, Env, ExecutionError, Program, extensions};
use serde_json::Value;

use super::{
    budget,
    references::{ComponentRead, References, compared_variables},
};
use crate::values;

/// The `cel` crate limits only the nesting depth (to 96), so we limit the length.
const MAX_SOURCE_BYTES: usize = 8192;

static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut environment = Env::stdlib().with_optional_support(true);
    for extension in [extensions::strings, extensions::lists, extensions::math] {
        environment.add_extension(extension).expect("the library's own extensions do not clash");
    }
    Arc::new(environment)
});

#[derive(Debug)]
pub struct Expr {
    pub source: String,
    program: Program,
    /// The syntax tree that is evaluated: `program`, with calls added that count loop iterations.
    metered: cel::IdedExpr,
}

#[derive(Debug, thiserror::Error)]
pub enum EvalError {
    /// The expression read a field that does not exist.
    #[error("\"{0}\" has no value")]
    MissingField(String),
    #[error("{0}")]
    Other(String),
}

impl Expr {
    pub fn compile(source: &str) -> Result<Self, String> {
        if source.len() > MAX_SOURCE_BYTES {
            return Err(format!("This CEL is longer than {MAX_SOURCE_BYTES} bytes. Split it."));
        }
        let program = ENVIRONMENT.compile(source).map_err(|errors| {
            let first = errors.errors.first();
            first.map_or_else(String::new, |error| format!("column {}: {}", error.pos.1, error.msg))
        });
        let program = program.map_err(|cause| format!("This CEL does not compile, at {cause}"))?;
        let mut metered = program.expression().clone();
        budget::instrument(&mut metered);
        Ok(Self { source: source.into(), program, metered })
    }

    /// The variables that the expression reads from its scope, in alphabetical order. Variables that a macro
    /// binds, such as `x` in `all(x, …)`, are left out.
    pub fn variables(&self) -> Vec<String> {
        References::of(self.program.expression()).variables.into_iter().map(Into::into).collect()
    }

    /// The inputs that the expression names, as in `inputs.size` or `inputs["size"]`. A computed key, as in
    /// `inputs[name]`, is not included.
    pub fn inputs(&self) -> BTreeSet<&str> {
        self.fields().filter(|(variable, _)| *variable == "inputs").map(|(_, input)| input).collect()
    }

    /// Each variable with a field of it that the expression names.
    pub(super) fn fields(&self) -> impl Iterator<Item = (&str, &str)> {
        References::of(self.program.expression()).fields.into_iter()
    }

    /// Whether the result depends on the resource's name or on some of these inputs, and on nothing else.
    pub(super) fn reads_only(&self, inputs: &[&str]) -> bool {
        let References { variables, fields, whole, components } = References::of(self.program.expression());
        !variables.is_empty()
            && components.is_empty()
            && whole.iter().all(|variable| *variable == "name")
            && fields.iter().all(|(variable, field)| *variable == "inputs" && inputs.contains(field))
    }

    pub(super) fn component_reads(&self) -> Vec<ComponentRead<'_>> {
        References::of(self.program.expression()).components
    }

    /// Whether this is the CRD validation rule `self == oldSelf`, which makes a field immutable.
    pub(super) fn is_immutability_rule(&self) -> bool {
        matches!(
            compared_variables(self.program.expression()),
            Some(["self", "oldSelf"] | ["oldSelf", "self"])
        )
    }
}

/// Output expressions with their names. An expression without a name returns a list of `{name, value}`.
pub type NamedExprs = Vec<(Option<String>, Expr)>;

/// The variables that expressions see.
pub struct Scope {
    variables: Context<'static, 'static>,
    /// The inputs that have no value yet, because they wait for another component's outputs.
    known_later: Vec<String>,
}

impl Default for Scope {
    fn default() -> Self {
        let mut context = Context::with_env(ENVIRONMENT.clone());
        context.add_function("quantity", quantity).expect("the language has no function of this name");
        context.add_function("seconds", seconds).expect("the language has no function of this name");
        context.add_function("json", to_json).expect("the language has no function of this name");
        budget::register_functions(&mut context);
        Self { variables: context, known_later: Vec::new() }
    }
}

impl Scope {
    pub fn with(mut self, name: &str, value: &Value) -> Self {
        self.set(name, value);
        self
    }

    /// Replaces one variable. In a loop, this is much cheaper than a new scope for each turn.
    pub fn set(&mut self, name: &str, value: &Value) -> &Self {
        self.variables.add_variable_from_value(name, to_cel(value));
        self
    }

    pub fn with_known_later(self, inputs: &[String]) -> Self {
        Self { known_later: inputs.to_vec(), ..self }
    }

    /// Whether the expression names an input that has no value yet. It is evaluated once that has one.
    pub fn must_wait_for(&self, expr: &Expr) -> bool {
        !self.known_later.is_empty()
            && expr.inputs().iter().any(|input| self.known_later.iter().any(|later| later == input))
    }

    pub fn value(&self, expr: &Expr) -> Result<Value, EvalError> {
        match budget::run(|| self.variables.resolve(&expr.metered)) {
            Ok(value) => value.json().map_err(|error| EvalError::Other(error.to_string())),
            Err(ExecutionError::NoSuchKey(key)) => Err(EvalError::MissingField(key.to_string())),
            Err(error) => Err(EvalError::Other(error.to_string())),
        }
    }

    /// Evaluates the outputs, and leaves out those that fail or are null.
    pub fn values(&self, outputs: &NamedExprs) -> serde_json::Map<String, Value> {
        let mut entries = Vec::new();
        for (name, expr) in outputs {
            let Ok(value) = self.value(expr) else { continue };
            match name {
                Some(name) => entries.push((name.clone(), value)),
                None => {
                    for entry in value.as_array().into_iter().flatten() {
                        entries.push((values::display_value(&entry["name"]), entry["value"].clone()));
                    }
                }
            }
        }
        entries.into_iter().filter(|(_, value)| !value.is_null()).collect()
    }

    /// Evaluates an expression that must return a boolean.
    pub fn eval_bool(&self, expr: &Expr) -> Result<bool, EvalError> {
        let value = self.value(expr)?;
        value.as_bool().ok_or_else(|| EvalError::Other(format!("it gave {value}, not true or false")))
    }

    /// Evaluates an optional `when`. No condition counts as true. A condition that reads a missing field
    /// counts as false.
    pub fn eval_when(&self, when: Option<&Expr>) -> Result<bool, EvalError> {
        match when.map(|when| self.eval_bool(when)) {
            None => Ok(true),
            Some(Err(EvalError::MissingField(_))) => Ok(false),
            Some(outcome) => outcome,
        }
    }
}

fn seconds(text: Arc<String>) -> Result<f64, ExecutionError> {
    values::parse_duration(&text)
        .map(|time| time.as_secs_f64())
        .map_err(|message| ExecutionError::function_error("seconds", message))
}

fn to_json(value: cel::Value) -> Result<Arc<String>, ExecutionError> {
    let mut value =
        value.json().map_err(|error| ExecutionError::function_error("json", error.to_string()))?;
    value.sort_all_objects();
    Ok(value.to_string().into())
}

fn quantity(value: cel::Value) -> Result<f64, ExecutionError> {
    let amount = match &value {
        cel::Value::String(text) => values::parse_quantity(text),
        cel::Value::Int(amount) => Some(*amount as f64),
        _ => None,
    };
    amount.ok_or_else(|| ExecutionError::function_error("quantity", "the value is not a quantity"))
}

/// The `cel` crate's own conversion makes positive integers unsigned, and then `replicas + 1` fails.
fn to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(flag) => cel::Value::Bool(*flag),
        Value::Number(number) => number
            .as_i64()
            .map_or_else(|| cel::Value::Float(number.as_f64().unwrap_or(f64::NAN)), cel::Value::Int),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(to_cel).collect::<Vec<_>>().into(),
        Value::Object(fields) => {
            fields.iter().map(|(key, value)| (key.clone(), to_cel(value))).collect::<HashMap<_, _>>().into()
        }
    }
}
