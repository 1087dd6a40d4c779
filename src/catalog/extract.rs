//! Extracts inputs from a whole manifest: the reverse of rendering. This serves adoption, and manifests that
//! are pasted into the form.

use serde_json::{Value, json};

use super::{Blueprint, ExprContext, FieldError};
use crate::values::{Path, Step};

/// Prefixes of the labels and annotations by which tools keep track of an object.
const BOOKKEEPING_PREFIXES: [&str; 6] = [
    "automat.internal/",
    "kubectl.kubernetes.io/",
    "argocd.argoproj.io/tracking-id",
    "kustomize.toolkit.fluxcd.io/name",
    "helm.toolkit.fluxcd.io/name",
    "meta.helm.sh/",
];

/// Metadata that `kubectl get` shows, and that nobody chooses.
const SET_BY_THE_SERVER: [&str; 6] =
    ["uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink"];

/// Whether the path is a label or an annotation that a tool has added for itself. It is never an input.
pub fn is_bookkeeping(path: &Path) -> bool {
    matches!(&path.0[..], [Step::Key(metadata), _, Step::Key(key)]
        if metadata == "metadata" && BOOKKEEPING_PREFIXES.iter().any(|prefix| key.starts_with(prefix)))
}

impl Blueprint {
    /// Whether `given` is a whole manifest rather than a set of inputs.
    pub fn is_manifest(&self, given: &Value) -> bool {
        let is_input = |name| self.inputs.schema.properties.contains_key(name);
        given["kind"].is_string()
            && given["apiVersion"].is_string()
            && (given["kind"] == self.target().kind || !is_input("kind"))
    }

    /// The inputs that render this manifest, and an error for each value that no input can produce.
    pub fn extract(&self, manifest: &Value, context: &ExprContext) -> (Value, Vec<FieldError>) {
        let general_error = |message: String| FieldError::at(&Path::default(), message);
        let target = self.target();
        if manifest["kind"] != target.kind || manifest["apiVersion"] != target.api_version {
            return (
                json!({}),
                vec![general_error(format!(
                    "This offering creates a {} in {}, and the manifest is of another kind or version.",
                    target.kind, target.api_version
                ))],
            );
        }
        let (inputs, mut unmatched) = self.inputs_and_rest(manifest);
        // A value that no input controls is fine if the offering renders the same value itself.
        let manifests = self
            .inputs
            .resolve(&inputs, |inputs| context.scope(inputs))
            .and_then(|(inputs, _)| self.render(&inputs, context));
        let rendered = manifests.ok().and_then(|manifests| manifests.into_iter().next()).unwrap_or_default();
        unmatched.retain(|path| path.get(manifest) != path.get(&rendered));
        unmatched.extend(unmatched_metadata(manifest, &rendered, context));
        let errors = unmatched.iter().map(|path| match path.get(&rendered) {
            _ if *path == Path::of(&["metadata", "name"]) => general_error(format!(
                "The manifest is named {}, and the request is for \"{}\". Make them the same, or remove metadata.name.",
                manifest["metadata"]["name"], context.name
            )),
            _ if *path == Path::of(&["metadata", "namespace"]) => general_error(format!(
                "The manifest is for the namespace {}, but the team and its stage decide that. Remove metadata.namespace.",
                manifest["metadata"]["namespace"]
            )),
            Some(value) => {
                general_error(format!("The offering sets {path} to {value}. Remove it from the manifest."))
            }
            None => general_error(format!(
                "The offering does not let you set {path}. Remove it from the manifest."
            )),
        });
        (inputs, errors.collect())
    }

    /// The inputs that a live object has values for.
    pub fn inputs_of(&self, live: &Value) -> Value {
        self.inputs_and_rest(live).0
    }

    /// The inputs in an object, and the paths that no input fills directly.
    fn inputs_and_rest(&self, object: &Value) -> (Value, Vec<Path>) {
        let mut inputs = json!({});
        let mut rest = Vec::new();
        for part in [&["spec"][..], &["metadata", "labels"], &["metadata", "annotations"]]
            .map(Path::of)
            .into_iter()
            .chain(other_top_level_paths(object))
        {
            self.extract_at(object, part, &mut inputs, &mut rest);
        }
        json_patch::merge(&mut inputs, &self.inputs.read_back(object).into());
        (inputs, rest)
    }

    /// Copies the value at `path` into `inputs` if one input controls all of it, and otherwise descends into
    /// it. Adds the paths that no input controls to `unmatched`.
    fn extract_at(&self, manifest: &Value, path: Path, inputs: &mut Value, unmatched: &mut Vec<Path>) {
        let Some(value) = path.get(manifest) else { return };
        let controlled = || self.inputs.paths().chain(self.target.settings.iter().map(|(path, _)| path));
        let has_controlled_parts = controlled()
            .any(|controlled| controlled.strip_prefix(&path).is_some_and(|rest| !rest.is_empty()));
        let is_set = self.target.settings.iter().any(|(set, _)| *set == path);
        let has_bookkeeping =
            value.as_object().is_some_and(|fields| fields.keys().any(|key| is_bookkeeping(&path.key(key))));
        let is_whole = !has_controlled_parts && !is_set && !has_bookkeeping;
        let input = if is_whole { self.inputs.input_for_path(&path) } else { None };
        match (input, value) {
            (Some(input), _) => input.set(inputs, value.clone()),
            (None, Value::Object(fields)) => {
                let paths = fields.keys().map(|key| path.key(key)).filter(|path| !is_bookkeeping(path));
                paths.for_each(|path| self.extract_at(manifest, path, inputs, unmatched));
            }
            (None, Value::Array(items)) if has_controlled_parts => (0..items.len())
                .for_each(|index| self.extract_at(manifest, path.index(index), inputs, unmatched)),
            (None, _) => unmatched.push(path),
        }
    }
}

/// The metadata, besides labels and annotations, that a request would drop or replace.
fn unmatched_metadata(manifest: &Value, rendered: &Value, context: &ExprContext) -> Vec<Path> {
    let is_kept = |key: &str, value: &Value| match key {
        "labels" | "annotations" => true,
        "name" if *value == context.name => true,
        "namespace" if *value == context.namespace => true,
        _ => {
            SET_BY_THE_SERVER.contains(&key)
                || value.is_null()
                || *value == json!([])
                || *value == rendered["metadata"][key]
        }
    };
    let metadata = manifest["metadata"].as_object().into_iter().flatten();
    metadata
        .filter(|(key, value)| !is_kept(key, value))
        .map(|(key, _)| Path::of(&["metadata", key]))
        .collect()
}

/// Some kinds, such as ConfigMap, keep their content outside `spec`.
fn other_top_level_paths(manifest: &Value) -> Vec<Path> {
    let keys = manifest.as_object().into_iter().flat_map(|fields| fields.keys());
    keys.filter(|key| !["apiVersion", "kind", "metadata", "spec", "status"].contains(&key.as_str()))
        .map(|key| Path(vec![Step::Key(key.clone())]))
        .collect()
}
