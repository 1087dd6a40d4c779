//! Finds the variables, and the fields of variables, that an expression names and that can never exist.

use std::sync::LazyLock;

use kube::CustomResourceExt;
use serde_json::json;

use super::{Blueprint, Diagnostic, compile::UsedExpr, names};
use crate::crd::Team;

const VARIABLES: [&str; 17] = [
    "inputs",
    "secrets",
    "stage",
    "offering",
    "promotion",
    "name",
    "objectName",
    "predecessors",
    "cluster",
    "operation",
    "team",
    "requester",
    "previous",
    "object",
    "secret",
    "request",
    "item",
];
/// CEL's own names for types and for groups of functions.
pub(super) const BUILT_IN: [&str; 13] = [
    "math", "optional", "lists", "strings", "int", "uint", "double", "bool", "string", "bytes", "list",
    "map", "type",
];

static TEAM_FIELDS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let definition = json!(Team::crd());
    let spec =
        &definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"];
    spec.as_object()
        .into_iter()
        .flat_map(|fields| fields.keys().cloned())
        .chain(["name".into(), "labels".into()])
        .collect()
});

/// The fields of a variable that has the same ones in every offering.
fn fixed_fields(variable: &str) -> Option<Vec<&'static str>> {
    Some(match variable {
        "team" => TEAM_FIELDS.iter().map(String::as_str).collect(),
        "requester" => vec!["id", "name", "kind", "email", "groups"],
        "offering" => vec!["name", "category"],
        "promotion" => vec!["stage", "revision"],
        "request" => vec!["id", "time"],
        "secret" => vec!["metadata"],
        _ => return None,
    })
}

/// The mistakes that show without an offering, as in a platform policy.
pub(super) fn in_expr(used: &UsedExpr, is_in_stack: bool) -> Vec<Diagnostic> {
    let is_known = |name: &str| {
        VARIABLES.contains(&name) || BUILT_IN.contains(&name) || (is_in_stack && name == "components")
    };
    let variables = used
        .variables
        .iter()
        .filter(|name| !is_known(name))
        .map(|name| unknown(used, "variable", name, VARIABLES));
    let mut mistakes: Vec<_> = variables.collect();
    if let Some(last) = mistakes.last_mut().filter(|_| used.place.starts_with("spec.components")) {
        last.message += " This is an expression, so fixed text needs quotes of its own, as in \"'text'\".";
    }
    for (variable, field) in &used.fields {
        if let Some(known) = fixed_fields(variable).filter(|known| !known.contains(&field.as_str())) {
            mistakes.push(unknown(used, &format!("{variable} field"), field, known));
        }
    }
    mistakes
}

pub(super) fn in_offering(blueprint: &Blueprint) -> Vec<Diagnostic> {
    let inputs = &blueprint.inputs;
    let mut mistakes = Vec::new();
    for used in &blueprint.expressions {
        mistakes.extend(in_expr(used, blueprint.stack.is_some()));
        let action = blueprint.actions.iter().find(|action| used.place.starts_with(&action.place));
        let is_action_input = |name: &str| action.is_some_and(|action| action.inputs.field(name).is_some());
        let error = |message| Diagnostic { place: used.place.clone(), message };
        for (variable, name) in &used.fields {
            mistakes.push(match variable.as_str() {
                "inputs" if is_action_input(name) => continue,
                "inputs" | "previous" if inputs.is_secret(name) => {
                    error(format!("No expression can read the secret input \"{name}\". Use secrets.{name}.name and secrets.{name}.key, or has(secrets.{name})."))
                }
                "inputs" | "previous" if inputs.current_name(name) != name => {
                    error(format!("The input \"{name}\" is now called \"{}\".", inputs.current_name(name)))
                }
                "inputs" if inputs.schema.property(name).is_none() => unknown(used, "input", name, inputs.schema.properties.keys().map(String::as_str)),
                "secrets" if !inputs.is_secret(name) => unknown(used, "secret input", name, inputs.secret_fields().map(|field| field.name.as_str())),
                _ => continue,
            });
        }
    }
    mistakes
}

fn unknown<'a>(
    used: &UsedExpr,
    what: &str,
    name: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> Diagnostic {
    Diagnostic {
        place: used.place.clone(),
        message: format!("There is no {what} \"{name}\".{}", names::suggestion(name, known)),
    }
}
