//! Immutable inputs. The value that a resource has always stands, whatever the offering says today: it is not validated
//! again, and a default that the offering has gained does not replace it.

use serde_json::{Map, Value};

use super::{Blueprint, ExprContext, FieldError, Inputs, blueprint::Source};
use crate::values::{Path, display_value};

impl Inputs {
    /// These inputs, with each immutable one fixed at the value that the resource has. The live object supplies a value that
    /// the resource has not stored.
    pub fn for_change(&self, context: &ExprContext) -> Self {
        let previous = self.with_current_names(&context.previous);
        let hidden = self
            .resolve(&previous, |inputs| context.scope(inputs))
            .map(|(_, hidden)| hidden)
            .unwrap_or_default();
        let live = std::cell::LazyCell::new(|| self.read_back(&context.object));
        let mut standing = Map::new();
        for (name, _) in self.schema.properties.iter().filter(|(_, schema)| schema.immutable) {
            let field = self.field(name);
            // A CRD's `self == oldSelf` applies only once the input has a value.
            let is_declared = field.is_some_and(|field| field.immutable);
            let default = field.and_then(|field| field.default.clone());
            let found = match self.path_of(name) {
                _ if field.is_some_and(|field| field.from.is_some()) => live.get(name).cloned(),
                Some(path) => Some(path.get(&context.object).cloned().unwrap_or_default()),
                None => None,
            };
            let value = match found {
                _ if !previous[name].is_null() => previous[name].clone(),
                _ if hidden.contains(&name.as_str()) => default.filter(|_| is_declared).unwrap_or_default(),
                Some(value) => value,
                // Nothing tells what the resource has. `Blueprint::check_gained_inputs` judges the value by its effect.
                None if default.is_some() || self.schema.requires_value(name) => continue,
                None => Value::Null,
            };
            if is_declared || !value.is_null() {
                standing.insert(name.clone(), value);
            }
        }
        Self { standing: Some(standing), ..self.clone() }
    }

    /// These inputs for recreating a missing object. Its immutable values can change, and those that `given` keeps stand.
    pub fn for_recreation(&self, context: &ExprContext, given: &Value) -> Self {
        let mut inputs = self.for_change(context);
        if let Some(standing) = &mut inputs.standing {
            standing.retain(|name, value| !value.is_null() && given[name] == *value);
        }
        inputs
    }

    /// In a change: the immutable inputs that the resource predates, and that cannot be read from its object.
    pub fn gained(&self) -> impl Iterator<Item = &str> {
        let gained =
            self.fields().filter(|field| field.immutable && self.standing_value(&field.name).is_none());
        gained.map(|field| field.name.as_str())
    }

    /// In a change: the value that an immutable input must keep. It is null if the input must stay unset.
    pub fn standing_value(&self, name: &str) -> Option<&Value> {
        self.standing.as_ref()?.get(name)
    }

    /// In a change: the immutable inputs that `inputs` leaves as they are.
    pub fn standing_among(&self, inputs: &Value) -> Option<Vec<&str>> {
        let unchanged = self.standing.as_ref()?.iter().filter(|(name, value)| inputs[name] == **value);
        Some(unchanged.map(|(name, _)| name.as_str()).collect())
    }

    /// Removes the errors about values that stand.
    pub fn excuse_standing(&self, inputs: &Value, errors: &mut Vec<FieldError>) {
        let standing = self.standing_among(inputs).unwrap_or_default();
        errors.retain(|error| !standing.iter().any(|name| error.is_within(name)));
    }

    /// Returns an error for each immutable input that has changed. One that was never given can stay out.
    pub fn check_immutable(&self, inputs: &Value, previous: &Value) -> Vec<FieldError> {
        let has_changed = |(name, value): &(&String, &Value)| {
            inputs[name] != **value && !(inputs[name].is_null() && previous[name].is_null())
        };
        let refuse = |(name, value): (&String, &Value)| {
            let was = if value.is_null() { "unset".into() } else { display_value(value) };
            FieldError::at(
                &Path::of(&[name]),
                format!("This cannot be changed. Leave it {was}, or request a new resource."),
            )
        };
        self.standing.iter().flatten().filter(has_changed).map(refuse).collect()
    }
}

impl Blueprint {
    /// An error for each gained input that would change or remove one of the `existing` objects of the resource `name`. They
    /// and the new `manifests` have the target first.
    pub fn check_gained_inputs(
        &self,
        declared: &Inputs,
        name: &str,
        manifests: &[Value],
        existing: &[&Value],
    ) -> Vec<FieldError> {
        let (Some(target), Some(live)) = (manifests.first(), existing.first()) else { return Vec::new() };
        let mut objects = vec![(&self.target, None, Some(target), *live)];
        for companion in &self.companions {
            let name = companion.object_name(name, target["metadata"]["name"].as_str().unwrap_or_default());
            let is_it = |object: &&Value| {
                object["kind"] == companion.object.target.kind && object["metadata"]["name"] == name
            };
            if let Some(live) = existing.iter().copied().find(is_it) {
                objects.push((
                    &companion.object,
                    companion.when.as_ref(),
                    manifests.iter().find(is_it),
                    live,
                ));
            }
        }
        let at_stake = |input: &str| {
            objects.iter().find_map(|(template, when, manifest, live)| {
                let title = format!("{} {}", template.target.kind, display_value(&live["metadata"]["name"]));
                let Some(manifest) = manifest else {
                    return when.is_some_and(|when| when.inputs().contains(input)).then_some(title);
                };
                template.settings.iter().find_map(|(path, source)| {
                    let Source::Computed(expr) = source else { return None };
                    let now = path
                        .get(live)
                        .filter(|now| expr.inputs().contains(input) && path.get(manifest) != Some(now))?;
                    Some(format!("{path} of {title} at {}", display_value(now)))
                })
            })
        };
        declared.gained().filter_map(|input| Some(gained_input_error(input, &at_stake(input)?))).collect()
    }
}

/// The error for a gained input whose value does not keep `what` as it is.
pub fn gained_input_error(input: &str, what: &str) -> FieldError {
    let message = format!(
        "The resource is older than this input, which cannot be changed. Give the value that keeps {what}."
    );
    FieldError::at(&Path::of(&[input]), message)
}
