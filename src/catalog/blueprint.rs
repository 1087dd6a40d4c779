//! A compiled offering, and what it makes of a request.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::{
    FieldError, FieldErrorKind, Inputs, Path, Place, Schema, TeamListing,
    expr::{Expr, Scope},
};
use crate::crd::{OFFERING_LABEL, TEAM_LABEL, Target, ValueType};

pub struct Blueprint {
    pub name: String,
    /// Changes whenever the offering's spec does.
    pub version: String,
    pub inputs: Inputs,
    pub actions: Vec<super::Action>,
    pub lifetime: super::Lifetime,
    pub telling: super::telling::Telling,
    pub policy: super::policy::Policy,
    pub watching: super::watching::Watching,
    pub(super) target: ObjectPlan,
    pub(super) companions: Vec<CompanionPlan>,
    pub checks: Vec<super::checks::Check>,
    pub generated_secrets: Vec<crate::crd::GeneratedSecret>,
    pub(super) outputs: super::expr::Named,
    pub(super) credentials: Option<CredentialsPlan>,
    /// Each expression's place and source.
    pub(super) expressions: Vec<(String, String)>,
}

pub(super) struct ObjectPlan {
    pub target: Target,
    pub schema: Arc<Schema>,
    pub settings: Vec<(Path, Source)>,
}

pub(super) enum Source {
    Fixed(Value),
    Computed(Expr),
}

pub(super) struct CompanionPlan {
    pub name: String,
    pub when: Option<Expr>,
    pub object: ObjectPlan,
}

pub(super) struct CredentialsPlan {
    pub secret: Expr,
    pub keys: Vec<String>,
    pub matches: Option<Expr>,
}

/// Everything but the inputs that expressions can see.
#[derive(Clone, Default)]
pub struct Circumstances {
    pub name: String,
    pub cluster: String,
    pub operation: String,
    pub team: String,
    pub namespace: String,
    /// The team's spec, to which expressions add its name and namespace.
    pub team_spec: Map<String, Value>,
    pub requester: Value,
    pub previous: Value,
    pub object: Value,
    /// An action's `id` and `time`. Its inputs are laid over the resource's.
    pub request: Option<Value>,
}

impl Circumstances {
    pub fn within(self, team: Option<&TeamListing>) -> Self {
        let Some(listing) = team else { return self };
        let mut team_spec = json!(listing.team.spec).as_object().cloned().unwrap_or_default();
        team_spec.insert("title".into(), json!(listing.title()));
        Self { team: listing.name.clone(), namespace: listing.team.spec.namespace.clone(), team_spec, ..self }
    }

    /// The variables for an expression.
    pub fn scope(&self, inputs: &Value) -> Scope {
        let mut team = self.team_spec.clone();
        team.extend([("name".into(), json!(self.team)), ("namespace".into(), json!(self.namespace))]);
        // Empty rather than null, so that reaching into them is an absent field and has() works.
        let or_empty = |value: &Value| if value.is_null() { json!({}) } else { value.clone() };
        let mut all = if self.request.is_some() { or_empty(&self.previous) } else { json!({}) };
        for (name, value) in inputs.as_object().into_iter().flatten() {
            all[name] = value.clone();
        }
        Scope::default()
            .with("inputs", &all)
            .with("request", self.request.as_ref().unwrap_or(&json!({})))
            .with("name", &json!(self.name))
            .with("cluster", &json!(self.cluster))
            .with("operation", &json!(self.operation))
            .with("team", &Value::Object(team))
            .with("requester", &or_empty(&self.requester))
            .with("previous", &or_empty(&self.previous))
            .with("object", &or_empty(&self.object))
    }
}

impl Blueprint {
    pub fn target(&self) -> &Target {
        &self.target.target
    }

    pub fn action(&self, name: &str) -> Option<&super::Action> {
        self.actions.iter().find(|action| action.name == name)
    }

    /// The manifests for checked inputs, the target first. An error is the offering's fault.
    pub fn render(&self, inputs: &Value, circumstances: &Circumstances) -> Result<Vec<Value>, String> {
        let scope = circumstances.scope(inputs);
        let mut target = self.target.skeleton();
        self.inputs.place(inputs, &mut target);
        let mut manifests =
            vec![self.finish(&self.target, target, &circumstances.name, circumstances, &scope)?];
        for CompanionPlan { name, when, object } in &self.companions {
            if scope
                .allows(when.as_ref())
                .map_err(|failure| format!("The condition of companion \"{name}\" failed: {failure}"))?
            {
                let name = format!("{}-{name}", circumstances.name);
                manifests.push(self.finish(object, object.skeleton(), &name, circumstances, &scope)?);
            }
        }
        Ok(manifests)
    }

    pub(super) fn finish(
        &self,
        plan: &ObjectPlan,
        mut object: Value,
        name: &str,
        circumstances: &Circumstances,
        scope: &Scope,
    ) -> Result<Value, String> {
        apply_settings(&plan.settings, &mut object, scope)?;
        let labels = Path::of(&["metadata", "labels"]);
        Path::of(&["metadata", "name"]).set(&mut object, json!(name));
        Path::of(&["metadata", "namespace"]).set(&mut object, json!(circumstances.namespace));
        labels.key(TEAM_LABEL).set(&mut object, json!(circumstances.team));
        labels.key(OFFERING_LABEL).set(&mut object, json!(self.name));
        Ok(object)
    }

    /// The complaint about a companion whose kind is not installed, on the input that asked for it.
    pub fn lacking(&self, target: &Target) -> FieldError {
        let when = self
            .companions
            .iter()
            .find(|companion| companion.object.target == *target)
            .and_then(|companion| companion.when.as_ref());
        let input = when.and_then(|when| self.inputs.only_one_in(when)).unwrap_or_default();
        FieldError::at(
            &input,
            format!(
                "This needs the kind {}, which is not installed. Leave it out, or ask the platform team.",
                target.kind
            ),
        )
    }

    /// What the schemas refuse in rendered manifests: computed values, mostly. The API server would
    /// answer a wrong type with a bare 500.
    pub fn check_manifests(&self, manifests: &[Value]) -> Vec<FieldError> {
        let plans =
            || std::iter::once(&self.target).chain(self.companions.iter().map(|companion| &companion.object));
        let mut errors = Vec::new();
        for (position, manifest) in manifests.iter().enumerate() {
            let plan = plans().find(|plan| {
                manifest["apiVersion"] == plan.target.api_version && manifest["kind"] == plan.target.kind
            });
            if let Some((schema, spec)) =
                plan.and_then(|plan| plan.schema.property("spec")).zip(manifest.get("spec"))
            {
                for error in schema.check(spec, &Path::of(&["spec"])) {
                    errors.push(self.attribute(
                        manifests,
                        position,
                        &error.field(),
                        error.kind,
                        error.message,
                    ));
                }
            }
        }
        errors
    }

    /// Puts a complaint about `field` in one of the manifests on the input that filled it, if one did.
    pub fn blame(&self, manifests: &[Value], position: usize, field: &str, message: &str) -> FieldError {
        self.attribute(manifests, position, field, FieldErrorKind::Invalid, message.into())
    }

    fn attribute(
        &self,
        manifests: &[Value],
        position: usize,
        field: &str,
        kind: FieldErrorKind,
        message: String,
    ) -> FieldError {
        let manifest = manifests.get(position).unwrap_or(&Value::Null);
        let is_target = position == 0;
        // Our own paths quote keys that contain dots. The API server's paths do not.
        let path = match field.parse() {
            Ok(path) if field.contains("[\"") => path,
            _ => Path::within(field, manifest),
        };
        let plan = if is_target {
            Some(&self.target)
        } else {
            let mut companions = self.companions.iter().map(|companion| &companion.object);
            companions.find(|plan| manifest["kind"] == plan.target.kind)
        };
        let setting = plan.and_then(|plan| plan.settings.iter().rfind(|(set, _)| path.below(set).is_some()));
        let input = match setting {
            Some((_, Source::Computed(expr))) => self.inputs.only_one_in(expr),
            None if is_target => self.inputs.behind(&path),
            _ => None,
        };
        match input {
            Some(input) => FieldError { place: Place::Input(input), kind, message },
            None if is_target && field == "metadata.name" => FieldError::on("name", message),
            None => {
                let location = format!("{} {field}", manifest["kind"].as_str().unwrap_or_default());
                FieldError::at(&Path::default(), format!("{}: {message}", location.trim()))
            }
        }
    }

    /// The outputs that the live object has values for.
    pub fn outputs(&self, scope: &Scope) -> Map<String, Value> {
        scope.values(&self.outputs)
    }

    pub fn has_credentials(&self) -> bool {
        self.credentials.is_some()
    }

    /// The name of the Secret with the credentials, once it can be told.
    pub fn secret_name(&self, scope: &Scope) -> Option<String> {
        let name = scope.value(&self.credentials.as_ref()?.secret).ok()?;
        name.as_str().filter(|name| !name.is_empty()).map(Into::into)
    }

    /// Whether the offering recognises a Secret that none of the resource's objects owns.
    pub fn recognises_secret(&self, scope: Scope, metadata: &Value) -> bool {
        let matches = self.credentials.as_ref().and_then(|credentials| credentials.matches.as_ref());
        matches.is_some_and(|matches| {
            scope.with("secret", &json!({"metadata": metadata})).truth(matches).unwrap_or(false)
        })
    }

    /// The keys to reveal, of those that the Secret has.
    pub fn secret_keys<'a>(&'a self, present: Vec<&'a str>) -> Vec<&'a str> {
        match self.credentials.as_ref().map(|credentials| &credentials.keys).filter(|keys| !keys.is_empty()) {
            Some(keys) => keys.iter().map(String::as_str).filter(|key| present.contains(key)).collect(),
            None => present,
        }
    }
}

impl ObjectPlan {
    pub fn skeleton(&self) -> Value {
        let mut object =
            json!({"apiVersion": self.target.api_version, "kind": self.target.kind, "metadata": {}});
        // Without a spec, the API server would neither apply its defaults nor ask for its required fields.
        if self.schema.properties.get("spec").is_some_and(|spec| spec.type_ == Some(ValueType::Object)) {
            object["spec"] = json!({});
        }
        object
    }
}

/// An expression that gives null sets nothing, which is how a value is made optional.
pub(super) fn apply_settings(
    settings: &[(Path, Source)],
    object: &mut Value,
    scope: &Scope,
) -> Result<(), String> {
    for (path, source) in settings {
        let value = match source {
            Source::Fixed(value) => value.clone(),
            Source::Computed(expr) => {
                scope.value(expr).map_err(|failure| format!("The expression for {path} failed: {failure}"))?
            }
        };
        if !value.is_null() {
            path.set(object, value);
        }
    }
    Ok(())
}
