//! Lints offerings and teams. `automat offering check` and an offering's `Ready` condition report the same mistakes.
//!
//! Besides compile errors, it reports unknown variables and inputs, required fields that nothing sets, and
//! inputs that could give a requester access to more than their own resource.

use kube::CustomResourceExt;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{
    Blueprint, Catalog, Diagnostic, FieldError, FieldErrorKind, KindSchemas, Listing, Place, Problem,
    ProblemReason, Schema, Shape, blueprint::Source, trust, unknown_names,
};
use crate::{
    crd::{LOCAL_CLUSTER, Offering, Team},
    values::{Path, Step},
};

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
    let (blueprint, compile_errors) = Blueprint::compile_partial(offering, kinds);
    LintReport {
        errors: [compile_errors, mistakes(&blueprint, others)].concat(),
        warnings: warnings(&blueprint),
    }
}

/// What is wrong with an offering besides its compile errors.
fn mistakes(blueprint: &Blueprint, others: &Catalog) -> Vec<Diagnostic> {
    let mut mistakes = blueprint.refused_values.clone();
    mistakes.extend(unknown_names::in_offering(blueprint));
    mistakes.extend(blueprint.check_components(others));
    mistakes.extend(unset_required_paths(blueprint).map(|path| Diagnostic {
        place: "spec.fields".into(),
        message: format!("The CRD requires {path}, and no field or set gives it."),
    }));
    mistakes
}

impl Catalog {
    /// Gives each compiled offering the problems that [`check`] would report, and each stack those of its components. Such
    /// an offering keeps its blueprint, so that its resources keep their health and credentials.
    pub fn lint_offerings(&mut self) {
        self.add_problems(|catalog, listing| {
            let mistakes = mistakes(listing.blueprint.as_ref()?, catalog);
            (!mistakes.is_empty()).then(|| Problem::of_mistakes(&mistakes))
        });
        self.add_problems(|catalog, listing| {
            let lacks_key = listing.problem.is_none() && listing.offering.spec.has_secret_inputs() && !catalog.has_secret_key;
            lacks_key.then(|| ProblemReason::SecretKeyMissing.because("It has a secret input, and the portal has no key to encrypt that with. Set AUTOMAT_SECRET_KEY."))
        });
        self.add_problems(|catalog, listing| {
            catalog.component_problem(listing).filter(|_| listing.problem.is_none())
        });
    }

    fn add_problems(&mut self, problem_of: impl Fn(&Self, &Listing) -> Option<Problem>) {
        let problems: Vec<_> = self.offerings.values().map(|listing| problem_of(self, listing)).collect();
        for (listing, problem) in self.offerings.values_mut().zip(problems) {
            listing.problem = problem.or(listing.problem.take());
        }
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
    let compiled = trust::TrustCache::default();
    let entries = compiled.entries(spec);
    report.errors.extend(entries.iter().filter_map(trust::TrustEntry::mistake).cloned());
    report.warnings.extend(trust::warnings(spec, entries));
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
    let paths =
        missing.filter_map(|error| if let Place::Input(path) = error.place { Some(path) } else { None });
    // What is inside a value that is supplied whole cannot be known here.
    paths.filter(move |path| !supplied.iter().any(|whole| path.starts_with(whole)))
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
