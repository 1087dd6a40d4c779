//! Extracts inputs from a whole manifest: the reverse of rendering. This serves adoption, and manifests that
//! are pasted into the form.

use serde_json::{Value, json};

use super::{Blueprint, ExprContext, FieldError, Path, Step};

/// Prefixes of the labels and annotations that kubectl and Automat add. They are never inputs.
const IGNORED_PREFIXES: [&str; 2] = ["automat.internal/", "kubectl.kubernetes.io/"];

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
                    "This offering makes a {} in {}, and the manifest is of another kind or version.",
                    target.kind, target.api_version
                ))],
            );
        }
        let mut inputs = json!({});
        let mut unmatched = Vec::new();
        for part in [&["spec"][..], &["metadata", "labels"], &["metadata", "annotations"]]
            .map(Path::of)
            .into_iter()
            .chain(other_top_level_paths(manifest))
        {
            self.extract_at(manifest, part, &mut inputs, &mut unmatched);
        }
        // A value that no input controls is fine if the offering renders the same value itself.
        let manifests = self
            .inputs
            .resolve(&inputs, |inputs| context.scope(inputs))
            .and_then(|(inputs, _)| self.render(&inputs, context));
        let rendered = manifests.ok().and_then(|manifests| manifests.into_iter().next()).unwrap_or_default();
        unmatched.retain(|path| path.get(manifest) != path.get(&rendered));
        let errors = unmatched.iter().map(|path| match path.get(&rendered) {
            Some(value) => {
                general_error(format!("The offering sets {path} to {value}. Remove it from the manifest."))
            }
            None => general_error(format!(
                "The offering does not let you set {path}. Remove it from the manifest."
            )),
        });
        (inputs, errors.collect())
    }

    /// Copies the value at `path` into `inputs` if one input controls all of it, and otherwise descends into
    /// it. Adds the paths that no input controls to `unmatched`.
    fn extract_at(&self, manifest: &Value, path: Path, inputs: &mut Value, unmatched: &mut Vec<Path>) {
        let Some(value) = path.get(manifest) else { return };
        let controlled = || self.inputs.paths().chain(self.target.settings.iter().map(|(path, _)| path));
        let has_controlled_parts = controlled()
            .any(|controlled| controlled.strip_prefix(&path).is_some_and(|rest| !rest.is_empty()));
        let is_set = self.target.settings.iter().any(|(set, _)| *set == path);
        let input = if has_controlled_parts || is_set { None } else { self.inputs.input_for_path(&path) };
        match (input, value) {
            (Some(input), _) => input.set(inputs, value.clone()),
            (None, Value::Object(fields)) => {
                let keys = fields
                    .keys()
                    .filter(|key| !IGNORED_PREFIXES.iter().any(|prefix| key.starts_with(prefix)));
                keys.for_each(|key| self.extract_at(manifest, path.key(key), inputs, unmatched));
            }
            (None, Value::Array(items)) if has_controlled_parts => (0..items.len())
                .for_each(|index| self.extract_at(manifest, path.index(index), inputs, unmatched)),
            (None, _) => unmatched.push(path),
        }
    }
}

/// Some kinds, such as ConfigMap, keep their content outside `spec`.
fn other_top_level_paths(manifest: &Value) -> Vec<Path> {
    let keys = manifest.as_object().into_iter().flat_map(|fields| fields.keys());
    keys.filter(|key| !["apiVersion", "kind", "metadata", "spec", "status"].contains(&key.as_str()))
        .map(|key| Path(vec![Step::Key(key.clone())]))
        .collect()
}
