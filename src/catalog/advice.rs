//! What an offering's author should hear beyond what stops it from compiling.

use kube::CustomResourceExt;
use serde_json::{Value, json};

use super::{
    Blueprint, FieldError, FieldErrorKind, Kinds, Mistake, Path, Place, Schema, Shape, Step,
    blueprint::Source, expr::Expr, names,
};
use crate::crd::Offering;

const VARIABLES: [&str; 11] = [
    "inputs",
    "name",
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
const BUILT_IN: [&str; 13] = [
    "math", "optional", "lists", "strings", "int", "uint", "double", "bool", "string", "bytes", "list",
    "map", "type",
];
/// Parts of a field's name that mean a reach beyond the resource, and what they let a requester choose.
const REACHES: [(&str, &str); 3] =
    [("namespace", "a namespace"), ("serviceaccount", "a service account"), ("secret", "a Secret")];
const EXAMPLES: usize = 4;

#[derive(Default)]
pub struct Advice {
    pub mistakes: Vec<Mistake>,
    pub warnings: Vec<Mistake>,
}

/// Reads a document as an offering. What `kubectl apply` would refuse in it is a mistake.
pub fn read(document: &Value) -> (Option<Offering>, Vec<Mistake>) {
    let definition = json!(Offering::crd());
    let schema = Schema::of_object(&definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"])
        .unwrap_or_default();
    let mut errors = Vec::new();
    if let Some(schema) = schema.property("spec") {
        let mut spec = document["spec"].clone();
        schema.prune_nulls(&mut spec);
        errors = schema.check(&spec, &Path::of(&["spec"]));
    }
    if !document["metadata"]["name"].is_string() {
        errors.push(FieldError::required("metadata.name"));
    }
    let mut mistakes: Vec<_> = errors.into_iter().map(for_author).collect();
    match serde_path_to_error::deserialize(document) {
        Ok(offering) => (Some(offering), mistakes),
        Err(error) => {
            // The schema's errors are clearer, so serde's is only a fallback.
            if mistakes.is_empty() {
                mistakes
                    .push(Mistake { place: error.path().to_string(), message: error.inner().to_string() });
            }
            (None, mistakes)
        }
    }
}

/// Words a schema error for the author of an offering, who writes fields and not inputs.
fn for_author(error: FieldError) -> Mistake {
    let place = error.field();
    let message = match error.kind {
        FieldErrorKind::Unknown { name, suggestion } => format!("There is no field \"{name}\".{suggestion}"),
        FieldErrorKind::Required | FieldErrorKind::Invalid => error.message,
    };
    Mistake { place, message }
}

pub fn on(offering: &Offering, kinds: &Kinds) -> Advice {
    let (blueprint, mut mistakes) = Blueprint::compile_anyway(offering, kinds);
    let inputs = &blueprint.inputs.schema;
    for (place, source) in &blueprint.expressions {
        let Ok(expr) = Expr::compile(source) else { continue };
        let mut unknown = |what: &str, name: &str, known: Vec<&str>| {
            mistakes.push(Mistake {
                place: place.clone(),
                message: format!("There is no {what} \"{name}\".{}", names::suggestion(name, known)),
            });
        };
        for variable in expr
            .variables()
            .iter()
            .filter(|name| !VARIABLES.contains(&name.as_str()) && !BUILT_IN.contains(&name.as_str()))
        {
            unknown("variable", variable, VARIABLES.into());
        }
        let action = offering
            .spec
            .actions
            .iter()
            .enumerate()
            .find(|(index, _)| place.starts_with(&format!("spec.actions[{index}]")));
        let is_the_actions = |name: &str| {
            action.is_some_and(|(_, action)| action.fields.iter().any(|field| field.name == name))
        };
        for input in
            expr.inputs().into_iter().filter(|name| inputs.property(name).is_none() && !is_the_actions(name))
        {
            unknown("input", input, inputs.properties.keys().map(String::as_str).collect());
        }
    }
    mistakes.extend(unsupplied(&blueprint).map(|path| Mistake {
        place: "spec.fields".into(),
        message: format!("The CRD requires {path}, and no field or set gives it."),
    }));
    Advice { mistakes, warnings: warnings(&blueprint) }
}

/// What the kind requires and nothing in the offering can fill, so that every request would be refused.
fn unsupplied(blueprint: &Blueprint) -> impl Iterator<Item = Path> {
    let exposed = blueprint.inputs.exposes_spec.then(|| Path::of(&["spec"]));
    let declared = blueprint.inputs.paths().cloned();
    let supplied: Vec<_> = declared
        .chain(blueprint.target.settings.iter().map(|(path, _)| path.clone()))
        .chain(exposed)
        .collect();
    let mut object = blueprint.target.skeleton();
    for path in &supplied {
        path.set(&mut object, json!(null));
    }
    let absent = blueprint
        .target
        .schema
        .check(&object, &Path::default())
        .into_iter()
        .filter(|error| error.is_about_absence());
    absent.filter_map(|error| if let Place::Input(path) = error.place { Some(path) } else { None })
}

/// What a path lets a requester choose that could reach outside the team's resource.
pub(super) fn reach_of(path: &Path) -> Option<&'static str> {
    let mut names = path
        .0
        .iter()
        .rev()
        .filter_map(|step| if let Step::Key(name) = step { Some(name.to_lowercase()) } else { None });
    let (own, parent) = (names.next()?, names.next().unwrap_or_default());
    let name = if own == "name" { parent } else { own };
    REACHES.into_iter().find_map(|(sign, reach)| name.contains(sign).then_some(reach))
}

fn warnings(blueprint: &Blueprint) -> Vec<Mistake> {
    let inputs = &blueprint.inputs;
    // Each place in the object that a requester can fill freely, and the part of the offering that opens it.
    let mut open: Vec<(String, Path, &Schema)> = Vec::new();
    for (steps, schema) in inputs.schema.descendants() {
        let declared = inputs
            .declared
            .iter()
            .enumerate()
            .find(|(_, input)| matches!(&steps[0], Step::Key(name) if *name == input.field.name));
        match declared {
            Some((_, input)) if input.field.pick.is_some() => {}
            Some((index, input)) => open.extend(
                input
                    .path
                    .as_ref()
                    .map(|path| (format!("spec.fields[{index}]"), path.join(&steps[1..]), schema)),
            ),
            None => open.push(("spec.exposeSpec".into(), Path::of(&["spec"]).join(&steps), schema)),
        }
    }
    let companions = blueprint
        .companions
        .iter()
        .enumerate()
        .map(|(index, companion)| (format!("spec.companions[{index}]"), &companion.object));
    let plans = companions.chain([("spec".into(), &blueprint.target)]);
    for (place, (path, source)) in plans.flat_map(|(place, plan)| {
        plan.settings
            .iter()
            .enumerate()
            .map(move |(index, setting)| (format!("{place}.set[{index}]"), setting))
    }) {
        let Source::Computed(expr) = source else { continue };
        open.extend(
            expr.inputs()
                .into_iter()
                .filter(|name| {
                    inputs
                        .field(name)
                        .is_none_or(|field| field.pick.is_none() && field.described_by.is_none())
                })
                .filter_map(|name| Some((place.clone(), path.clone(), inputs.schema.properties.get(name)?))),
        );
    }
    let mut found = indexmap::IndexMap::<_, Vec<_>>::new();
    for (place, path, schema) in open {
        let schema = schema.items.as_deref().unwrap_or(schema);
        let reach = match schema.shape() {
            _ if !schema.choices.is_empty() => None,
            Shape::Text => reach_of(&path),
            _ if schema.free_form => Some("anything at all"),
            _ => None,
        };
        if let Some(reach) = reach {
            found.entry((place, reach)).or_default().push(path.to_string());
        }
    }
    if inputs.exposes_spec && inputs.schema.free_form {
        found.insert(("spec.exposeSpec".into(), "anything at all"), vec!["spec".into()]);
    }
    let warnings = found.into_iter().map(|((place, reach), paths)| {
        let more = paths.len().checked_sub(EXAMPLES).filter(|more| *more > 0).map(|more| format!(" and {more} more")).unwrap_or_default();
        let named = paths[..paths.len().min(EXAMPLES)].join(", ");
        Mistake { place, message: format!("A requester can choose {reach}, at {named}{more}. Fix it with set, or limit it with enum or pick.") }
    });
    warnings.collect()
}
