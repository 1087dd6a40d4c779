//! Unit tests of the catalog, and the fixtures that they share. Most use an offering of the kind `Widget`.

mod actions;
mod compile;
mod evolution;
mod expr;
mod inputs;
mod live;
mod policy;
mod render;
mod schema;
mod secrets;
mod stack;
mod text;
mod validate;

use serde_json::{Value, json};

use super::{expr::Scope, *};

/// The `apiVersion` and `kind` of a widget, for use inside a YAML mapping.
const WIDGET: &str = "apiVersion: example.com/v1, kind: Widget";

const WIDGET_SCHEMA: &str = "
type: object
properties:
  spec:
    type: object
    properties:
      replicas: {type: integer, minimum: 1, maximum: 9}
      image: {type: string}
      secretName: {type: string}
      zone: {type: string, x-kubernetes-validations: [{rule: self == oldSelf}]}
      tags: {type: array, items: {type: string}}
      storage: {type: object, required: [size], properties: {size: {type: string}}}
  status: {type: object, properties: {phase: {type: string}}}";

pub(super) fn value(text: &str) -> Value {
    yaml::parse(text).unwrap()
}

pub(super) fn schema(text: &str) -> Schema {
    serde_json::from_value(value(text)).unwrap()
}

/// An offering of widgets, with `spec` added to the title and target. `WIDGET` in it is expanded.
fn offering(spec: &str) -> Offering {
    let mut whole = value(&format!("{{title: Widget, target: {{{WIDGET}}}}}"));
    json_patch::merge(&mut whole, &value(&spec.replace("WIDGET", WIDGET)));
    Offering::new("widget", serde_json::from_value(whole).unwrap())
}

fn kinds() -> KindSchemas {
    let target = Target { api_version: "example.com/v1".into(), kind: "Widget".into() };
    [(target, Arc::new(Schema::of_object(&value(WIDGET_SCHEMA)).unwrap()))].into()
}

pub(super) fn blueprint(spec: &str) -> Blueprint {
    Blueprint::compile(&offering(spec), &kinds()).unwrap()
}

/// The context of the resource `orders` in the team `payments`.
fn context() -> ExprContext {
    ExprContext {
        name: "orders".into(),
        team: "payments".into(),
        namespace: "team-payments".into(),
        ..ExprContext::default()
    }
}

fn scope(inputs: &str) -> Scope {
    context().scope(&value(inputs))
}

fn messages(errors: &[impl ToString]) -> Vec<String> {
    errors.iter().map(ToString::to_string).collect()
}
