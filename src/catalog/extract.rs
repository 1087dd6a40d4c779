//! From a whole manifest back to inputs.

use serde_json::{Value, json};

use super::{Blueprint, Circumstances, FieldError, Path, Step};

/// What kubectl and the portal add to an object, and nobody means to ask for.
const NOISE: [&str; 2] = ["automat.internal/", "kubectl.kubernetes.io/"];

impl Blueprint {
    /// Whether what was given as inputs is an object instead.
    pub fn is_manifest(&self, given: &Value) -> bool {
        let is_input = |name| self.inputs.schema.properties.contains_key(name);
        given["kind"].is_string()
            && given["apiVersion"].is_string()
            && (given["kind"] == self.target().kind || !is_input("kind"))
    }

    /// The inputs that give this manifest, and an error for each part of it that they cannot give.
    pub fn extract(&self, manifest: &Value, circumstances: &Circumstances) -> (Value, Vec<FieldError>) {
        let whole = |message: String| FieldError::at(&Path::default(), message);
        let target = self.target();
        if manifest["kind"] != target.kind || manifest["apiVersion"] != target.api_version {
            return (
                json!({}),
                vec![whole(format!(
                    "This offering makes a {} in {}, and the manifest is of another kind or version.",
                    target.kind, target.api_version
                ))],
            );
        }
        let (mut inputs, mut unplaced) = (json!({}), Vec::new());
        for part in [&["spec"][..], &["metadata", "labels"], &["metadata", "annotations"]]
            .map(Path::of)
            .into_iter()
            .chain(other_parts(manifest))
        {
            self.sort_out(manifest, part, &mut inputs, &mut unplaced);
        }
        let settled = self
            .inputs
            .settle(&inputs, |inputs| circumstances.scope(inputs))
            .and_then(|(inputs, _)| self.render(&inputs, circumstances));
        let given = settled.ok().and_then(|manifests| manifests.into_iter().next()).unwrap_or_default();
        unplaced.retain(|path| path.get(manifest) != path.get(&given));
        let errors = unplaced.iter().map(|path| match path.get(&given) {
            Some(own) => whole(format!("The offering sets {path} to {own}. Remove it from the manifest.")),
            None => whole(format!("The offering does not let you set {path}. Remove it from the manifest.")),
        });
        (inputs, errors.collect())
    }

    /// Takes what lies at `path` as one input where it can, and else part by part.
    fn sort_out(&self, manifest: &Value, path: Path, inputs: &mut Value, unplaced: &mut Vec<Path>) {
        let Some(value) = path.get(manifest) else { return };
        let taken = || self.inputs.paths().chain(self.target.settings.iter().map(|(path, _)| path));
        let is_divided = taken().any(|taken| taken.below(&path).is_some_and(|rest| !rest.is_empty()));
        let is_set = self.target.settings.iter().any(|(set, _)| *set == path);
        match (self.inputs.behind(&path).filter(|_| !is_divided && !is_set), value) {
            (Some(input), _) => input.set(inputs, value.clone()),
            (None, Value::Object(fields)) => {
                let meant = fields.keys().filter(|key| !NOISE.iter().any(|noise| key.starts_with(noise)));
                meant.for_each(|key| self.sort_out(manifest, path.key(key), inputs, unplaced));
            }
            (None, Value::Array(items)) if is_divided => (0..items.len())
                .for_each(|index| self.sort_out(manifest, path.index(index), inputs, unplaced)),
            (None, _) => unplaced.push(path),
        }
    }
}

/// Some kinds, such as ConfigMap, keep their content outside `spec`.
fn other_parts(manifest: &Value) -> Vec<Path> {
    let keys = manifest.as_object().into_iter().flat_map(|fields| fields.keys());
    keys.filter(|key| !["apiVersion", "kind", "metadata", "spec", "status"].contains(&key.as_str()))
        .map(|key| Path(vec![Step::Key(key.clone())]))
        .collect()
}
