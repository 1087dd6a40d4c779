//! CEL expressions over JSON values.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, LazyLock},
};

use cel::{Context, Env, ExecutionError, Program, extensions};
use serde_json::Value;

use super::{
    budget,
    references::{References, compared_variables},
};
use crate::values;

/// The library bounds the depth, at 96.
const LONGEST_SOURCE: usize = 8192;

static LANGUAGE: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut language = Env::stdlib().with_optional_support(true);
    for extension in [extensions::strings, extensions::lists, extensions::math] {
        language.add_extension(extension).expect("the library's own extensions do not clash");
    }
    Arc::new(language)
});

#[derive(Debug)]
pub struct Expr {
    pub source: String,
    program: Program,
    /// The program as it is run, with its loops counted.
    charged: cel::IdedExpr,
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("\"{0}\" has no value")]
    Absent(String),
    #[error("{0}")]
    Other(String),
}

impl Expr {
    pub fn compile(source: &str) -> Result<Self, String> {
        if source.len() > LONGEST_SOURCE {
            return Err(format!("This CEL is longer than {LONGEST_SOURCE} bytes. Split it."));
        }
        let program = LANGUAGE.compile(source).map_err(|errors| {
            let first = errors.errors.first();
            first.map_or_else(String::new, |error| format!("column {}: {}", error.pos.1, error.msg))
        });
        let program = program.map_err(|cause| format!("This CEL does not compile, at {cause}"))?;
        let mut charged = program.expression().clone();
        budget::charge(&mut charged);
        Ok(Self { source: source.into(), program, charged })
    }

    /// The variables that the expression reads from its scope, in alphabetical order. Variables that a macro
    /// binds, such as `x` in `all(x, …)`, are left out.
    pub fn variables(&self) -> Vec<String> {
        References::of(self.program.expression()).variables.into_iter().map(Into::into).collect()
    }

    /// The inputs that the expression names, as in `inputs.size` or `inputs["size"]`. A computed key, as in
    /// `inputs[name]`, is not included.
    pub fn inputs(&self) -> BTreeSet<&str> {
        References::of(self.program.expression()).inputs
    }

    /// Whether this is the CRD validation rule `self == oldSelf`, which makes a field immutable.
    pub(super) fn is_immutability_rule(&self) -> bool {
        matches!(
            compared_variables(self.program.expression()),
            Some(["self", "oldSelf"] | ["oldSelf", "self"])
        )
    }
}

/// Expressions with their names. One without a name gives a list of names and values.
pub type Named = Vec<(Option<String>, Expr)>;

/// The variables that expressions see.
pub struct Scope(Context<'static, 'static>);

impl Default for Scope {
    fn default() -> Self {
        let mut context = Context::with_env(LANGUAGE.clone());
        context.add_function("quantity", quantity).expect("the language has no function of this name");
        context.add_function("seconds", seconds).expect("the language has no function of this name");
        context.add_function("json", to_json).expect("the language has no function of this name");
        budget::add_to(&mut context);
        Self(context)
    }
}

impl Scope {
    pub fn with(mut self, name: &str, value: &Value) -> Self {
        self.0.add_variable_from_value(name, to_cel(value));
        self
    }

    pub fn value(&self, expr: &Expr) -> Result<Value, Failure> {
        budget::refill();
        match self.0.resolve(&expr.charged) {
            Ok(value) => value.json().map_err(|error| Failure::Other(error.to_string())),
            Err(ExecutionError::NoSuchKey(key)) => Err(Failure::Absent(key.to_string())),
            Err(error) => Err(Failure::Other(error.to_string())),
        }
    }

    /// Those of the named expressions that have a value.
    pub fn values(&self, named: &Named) -> serde_json::Map<String, Value> {
        let values =
            named.iter().flat_map(|(name, expr)| match (name, self.value(expr).unwrap_or_default()) {
                (Some(name), value) => vec![(name.clone(), value)],
                (None, list) => list
                    .as_array()
                    .into_iter()
                    .flatten()
                    .map(|one| (values::plain(&one["name"]), one["value"].clone()))
                    .collect(),
            });
        values.filter(|(_, value)| !value.is_null()).collect()
    }

    pub fn truth(&self, expr: &Expr) -> Result<bool, Failure> {
        let value = self.value(expr)?;
        value.as_bool().ok_or_else(|| Failure::Other(format!("it gave {value}, not true or false")))
    }

    /// Whether an optional `when` holds. One that asks for an input which was left out does not.
    pub fn allows(&self, when: Option<&Expr>) -> Result<bool, Failure> {
        match when.map(|when| self.truth(when)) {
            None => Ok(true),
            Some(Err(Failure::Absent(_))) => Ok(false),
            Some(outcome) => outcome,
        }
    }
}

fn seconds(text: Arc<String>) -> Result<f64, ExecutionError> {
    values::duration(&text)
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
        cel::Value::String(text) => values::quantity(text),
        cel::Value::Int(amount) => Some(*amount as f64),
        _ => None,
    };
    amount.ok_or_else(|| ExecutionError::function_error("quantity", "the value is not a quantity"))
}

/// The library's own conversion makes positive integers unsigned, on which `replicas + 1` fails.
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
