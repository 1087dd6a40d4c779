//! Lints offerings and teams, for `automat offering check`.
//!
//! Besides compile errors, it reports unknown variables and inputs, required fields that nothing sets, and
//! inputs that could give a requester access to more than their own resource.

use kube::CustomResourceExt;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{
    Blueprint, Catalog, Diagnostic, FieldError, FieldErrorKind, KindSchemas, Path, Place, Schema, Shape,
    Step, blueprint::Source, expr::Expr, names,
};
use crate::crd::{LOCAL_CLUSTER, Offering, Team};

const VARIABLES: [&str; 14] = [
    "inputs",
    "stage",
    "offering",
    "promotion",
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
/// Words that mark a field as sensitive, each with what the field lets a requester choose.
const SENSITIVE_WORDS: [(&str, &str); 3] =
    [("namespace", "a namespace"), ("serviceaccount", "a service account"), ("secret", "a Secret")];
/// How many paths a warning lists before it says "and N more".
const MAX_LISTED_PATHS: usize = 4;

#[derive(Default)]
pub struct LintReport {
    pub errors: Vec<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
}

/// Parses a document as one of Automat's kinds, and reports what `kubectl apply` would reject in it.
pub fn parse<K: CustomResourceExt + DeserializeOwned>(document: &Value) -> (Option<K>, Vec<Diagnostic>) {
    let definition = json!(K::crd());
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
        Ok(object) => (Some(object), mistakes),
        Err(error) => {
            // The schema's errors are clearer, so serde's is only a fallback.
            if mistakes.is_empty() {
                mistakes
                    .push(Diagnostic { place: error.path().to_string(), message: error.inner().to_string() });
            }
            (None, mistakes)
        }
    }
}

/// Words a schema error for the author of an offering, who writes fields and not inputs.
fn for_author(error: FieldError) -> Diagnostic {
    let place = error.field();
    let message = match error.kind {
        FieldErrorKind::Unknown { name, suggestion } => format!("There is no field \"{name}\".{suggestion}"),
        FieldErrorKind::Required | FieldErrorKind::Invalid => error.message,
    };
    Diagnostic { place, message }
}

/// `others` has the offerings that a stack's components name.
pub fn check(offering: &Offering, kinds: &KindSchemas, others: &Catalog) -> LintReport {
    let (blueprint, mut mistakes) = Blueprint::compile_partial(offering, kinds);
    mistakes.extend(unknown_names(offering, &blueprint));
    mistakes.extend(blueprint.check_components(others));
    mistakes.extend(unset_required_paths(&blueprint).map(|path| Diagnostic {
        place: "spec.fields".into(),
        message: format!("The CRD requires {path}, and no field or set gives it."),
    }));
    LintReport { errors: mistakes, warnings: warnings(&blueprint) }
}

/// The variables and inputs that the offering's expressions read, and that do not exist.
pub(super) fn unknown_names(offering: &Offering, blueprint: &Blueprint) -> Vec<Diagnostic> {
    let inputs = &blueprint.inputs.schema;
    let mut mistakes = Vec::new();
    for (place, source) in &blueprint.expressions {
        let Ok(expr) = Expr::compile(source) else { continue };
        let mut unknown_here = unknown_variables(place, source, blueprint.stack.is_some());
        if let Some(last) = unknown_here.last_mut().filter(|_| place.starts_with("spec.components")) {
            last.message +=
                " This is an expression, so fixed text needs quotes of its own, as in \"'text'\".";
        }
        mistakes.extend(unknown_here);
        let action = offering
            .spec
            .actions
            .iter()
            .enumerate()
            .find(|(index, _)| place.starts_with(&format!("spec.actions[{index}]")));
        let is_action_input = |name: &str| {
            action.is_some_and(|(_, action)| action.fields.iter().any(|field| field.name == name))
        };
        for input in
            expr.inputs().into_iter().filter(|name| inputs.property(name).is_none() && !is_action_input(name))
        {
            mistakes.push(unknown(place, "input", input, inputs.properties.keys().map(String::as_str)));
        }
    }
    mistakes
}

pub(super) fn unknown_variables(place: &str, source: &str, is_in_stack: bool) -> Vec<Diagnostic> {
    let mut variables = Expr::compile(source).map(|expr| expr.variables()).unwrap_or_default();
    variables.retain(|name| !(is_in_stack && name == "components"));
    let is_unknown =
        |name: &&String| !VARIABLES.contains(&name.as_str()) && !BUILT_IN.contains(&name.as_str());
    variables.iter().filter(is_unknown).map(|name| unknown(place, "variable", name, VARIABLES)).collect()
}

fn unknown<'a>(place: &str, what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Diagnostic {
    Diagnostic {
        place: place.into(),
        message: format!("There is no {what} \"{name}\".{}", names::suggestion(name, known)),
    }
}

/// Checks a team against the teams that come before it.
pub fn check_team(team: &Team, earlier: &[Team]) -> LintReport {
    let mut report = LintReport::default();
    let spec = &team.spec;
    let mut error = |place: String, message: String| report.errors.push(Diagnostic { place, message });
    let taken = |cluster: &str, namespace: &str| {
        let owner = Team::owner_of_namespace(cluster, namespace, earlier)?.metadata.name.as_ref()?;
        Some(format!("Team {owner} has the namespace {namespace} on the cluster {cluster} too."))
    };
    if let Some(message) = taken(LOCAL_CLUSTER, &spec.namespace) {
        error("spec.namespace".into(), message);
    }
    for (index, stage) in spec.stages.iter().enumerate() {
        let place = |key: &str| format!("spec.stages[{index}].{key}");
        if spec.stages[..index].iter().any(|other| other.name == stage.name) {
            error(place("name"), "Two stages have this name.".into());
        }
        if spec.stage_at(&stage.cluster, &stage.namespace).is_some_and(|first| !std::ptr::eq(first, stage)) {
            error(place("namespace"), "Two stages cannot share a namespace on one cluster.".into());
        }
        if let Some(message) = taken(&stage.cluster, &stage.namespace) {
            error(place("namespace"), message);
        }
    }
    if !spec.stages.is_empty() && spec.stages.iter().all(|stage| stage.namespace != spec.namespace) {
        let message = format!(
            "No stage has the namespace {}. Only admins can change what is there, and every request must name a stage.",
            spec.namespace
        );
        report.warnings.push(Diagnostic { place: "spec.stages".into(), message });
    }
    report
}

/// The paths that the CRD requires and that nothing in the offering sets. Every request would be rejected.
fn unset_required_paths(blueprint: &Blueprint) -> impl Iterator<Item = Path> {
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
    let missing = blueprint
        .target
        .schema
        .check(&object, &Path::default())
        .into_iter()
        .filter(|error| error.is_missing_value());
    missing.filter_map(|error| if let Place::Input(path) = error.place { Some(path) } else { None })
}

/// What `path` lets a requester choose, if it can refer to something outside their resource.
pub(super) fn sensitive_choice(path: &Path) -> Option<&'static str> {
    let mut names = path
        .0
        .iter()
        .rev()
        .filter_map(|step| if let Step::Key(name) = step { Some(name.to_lowercase()) } else { None });
    let mut name = names.next()?;
    // In `secretRef.name`, the parent says what is named.
    if name == "name" {
        name = names.next().unwrap_or_default();
    }
    SENSITIVE_WORDS.into_iter().find(|(word, _)| name.contains(word)).map(|(_, choice)| choice)
}

/// The manifest paths that a requester can fill. Each comes with the part of the offering that opens it, and
/// the schema of its input.
fn open_paths(blueprint: &Blueprint) -> Vec<(String, Path, &Schema)> {
    let inputs = &blueprint.inputs;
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
    let companions = blueprint.companions.iter().enumerate();
    let companions =
        companions.map(|(index, companion)| (format!("spec.companions[{index}]"), &companion.object));
    for (place, plan) in companions.chain([("spec".into(), &blueprint.target)]) {
        for (index, (path, source)) in plan.settings.iter().enumerate() {
            let Source::Computed(expr) = source else { continue };
            for name in expr.inputs() {
                let is_limited = inputs
                    .field(name)
                    .is_some_and(|field| field.pick.is_some() || field.described_by.is_some());
                if !is_limited && let Some(schema) = inputs.schema.properties.get(name) {
                    open.push((format!("{place}.set[{index}]"), path.clone(), schema));
                }
            }
        }
    }
    open
}

fn warnings(blueprint: &Blueprint) -> Vec<Diagnostic> {
    let inputs = &blueprint.inputs;
    let mut found = indexmap::IndexMap::<_, Vec<_>>::new();
    for (place, path, schema) in open_paths(blueprint) {
        let schema = schema.items.as_deref().unwrap_or(schema);
        let choice = match schema.shape() {
            _ if !schema.choices.is_empty() => None,
            Shape::Text => sensitive_choice(&path),
            _ if schema.free_form => Some("anything at all"),
            _ => None,
        };
        if let Some(choice) = choice {
            found.entry((place, choice)).or_default().push(path.to_string());
        }
    }
    if inputs.exposes_spec && inputs.schema.free_form {
        found.insert(("spec.exposeSpec".into(), "anything at all"), vec!["spec".into()]);
    }
    let warnings = found.into_iter().map(|((place, choice), paths)| {
        let mut listed = paths[..paths.len().min(MAX_LISTED_PATHS)].join(", ");
        if paths.len() > MAX_LISTED_PATHS {
            listed += &format!(" and {} more", paths.len() - MAX_LISTED_PATHS);
        }
        let message = format!(
            "A requester can choose {choice}, at {listed}. Fix it with set, or limit it with enum or pick."
        );
        Diagnostic { place, message }
    });
    warnings.collect()
}
