//! A compiled offering, which renders a request's inputs into manifests.
//!
//! Rendering starts from an empty object and writes the inputs to their paths. It then applies the offering's
//! `set` entries, and last the name, the namespace and Automat's labels, so no input can override those.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::{
    ExprContext, FieldError, FieldErrorKind, Inputs, Place, Schema,
    expr::{Expr, Scope},
    names,
};
use crate::{
    crd::{NAME_ANNOTATION, NAMESPACE_LABEL, OFFERING_LABEL, TEAM_LABEL, Target, ValueType},
    values::{Path, display_value},
};

pub struct Blueprint {
    pub name: String,
    /// A hash of the offering's spec.
    pub version: String,
    pub inputs: Inputs,
    /// The inputs that a promotion can set.
    pub per_stage_inputs: Inputs,
    /// `None` unless the offering is made of other offerings.
    pub stack: Option<super::Stack>,
    pub actions: Vec<super::Action>,
    pub lifetime: super::Lifetime,
    pub page_content: super::page_content::PageContent,
    pub policy: super::policy::Policy,
    pub health_rules: super::health_rules::HealthRules,
    pub(super) target: ObjectTemplate,
    pub(super) object_name: Option<Expr>,
    pub(super) companions: Vec<CompanionTemplate>,
    /// The JSON merge patch that the target gets before it is deleted.
    pub patch_before_delete: Option<Value>,
    pub checks: Vec<super::checks::Check>,
    pub generated_secrets: Vec<crate::crd::GeneratedSecret>,
    pub(super) outputs: super::expr::NamedExprs,
    pub(super) credentials: Option<CredentialsSource>,
    pub(super) expressions: Vec<super::compile::UsedExpr>,
    pub(super) refused_values: Vec<super::Diagnostic>,
}

/// How to render one object: its kind, its schema and its `set` entries.
pub(super) struct ObjectTemplate {
    pub target: Target,
    pub schema: Arc<Schema>,
    pub settings: Vec<(Path, Source)>,
}

/// Where the value of a `set` entry comes from.
pub(super) enum Source {
    Fixed(Value),
    Computed(Expr),
}

pub(super) struct CompanionTemplate {
    pub name: String,
    pub when: Option<Expr>,
    pub object: ObjectTemplate,
}

pub(super) struct CredentialsSource {
    pub secret: Expr,
    pub keys: Vec<String>,
    pub matches: Option<Expr>,
}

impl Blueprint {
    pub fn target(&self) -> &Target {
        &self.target.target
    }

    /// Whether its resources run to an end.
    pub fn is_run(&self) -> bool {
        self.health_rules.runs_to_completion()
            || (self.target().group(), &*self.target().kind) == ("batch", "Job")
    }

    pub fn reads_variable(&self, name: &str) -> bool {
        self.expressions.iter().any(|used| used.variables.iter().any(|variable| variable == name))
    }

    pub fn action(&self, name: &str) -> Option<&super::Action> {
        self.actions.iter().find(|action| action.name == name)
    }

    /// Renders validated inputs into manifests, the target first. An error means that the offering is wrong,
    /// not the inputs.
    pub fn render(&self, inputs: &Value, context: &ExprContext) -> Result<Vec<Value>, String> {
        if self.stack.is_some() {
            return Ok(Vec::new());
        }
        let object_name = self.object_name(inputs, context)?;
        if self.object_name.is_some() && !names::is_object_name(&object_name) {
            return Err(format!("The objectName came to {object_name:?}, which cannot be an object's name"));
        }
        let scope = context.scope(inputs).with("objectName", &json!(object_name));
        let mut target = self.target.skeleton();
        self.inputs.place(inputs, &mut target);
        let mut manifests = vec![self.finish(&self.target, target, &object_name, context, &scope)?];
        for companion @ CompanionTemplate { name, when, object } in &self.companions {
            if scope
                .eval_when(when.as_ref())
                .map_err(|failure| format!("The condition of companion \"{name}\" failed: {failure}"))?
            {
                let name = companion.object_name(&context.name, &object_name);
                manifests.push(self.finish(object, object.skeleton(), &name, context, &scope)?);
            }
        }
        Ok(manifests)
    }

    /// A cluster-scoped target keeps the name that it has, whatever the offering would call it today.
    pub fn object_name(&self, inputs: &Value, context: &ExprContext) -> Result<String, String> {
        if !self.target.schema.is_cluster_scoped {
            return Ok(context.name.clone());
        }
        if let Some(name) = context.known_object_name() {
            return Ok(name.into());
        }
        let Some(expr) = &self.object_name else {
            return Ok(names::cluster_wide(&context.namespace, &context.name));
        };
        let name = context
            .scope(inputs)
            .value(expr)
            .map_err(|failure| format!("The objectName failed: {failure}"))?;
        Ok(name.as_str().ok_or_else(|| format!("The objectName came to {name}, which is not text"))?.into())
    }

    /// The input that a cluster-scoped target's name is made from, if it is made from one.
    fn naming_input(&self) -> Option<Path> {
        self.inputs.sole_input_of(self.object_name.as_ref()?)
    }

    /// The error for an input that gives the target a name which no object can have.
    pub fn check_object_name(&self, name: &str) -> Option<FieldError> {
        let input = self.naming_input().filter(|_| !names::is_object_name(name))?;
        let message = format!("{name:?} cannot be an object's name. Use letters, digits, dots and hyphens.");
        Some(FieldError::at(&input, message))
    }

    /// Applies the template's `set` entries to `object`, and then its name, namespace and labels.
    pub(super) fn finish(
        &self,
        template: &ObjectTemplate,
        mut object: Value,
        name: &str,
        context: &ExprContext,
        scope: &Scope,
    ) -> Result<Value, String> {
        apply_settings(&template.settings, &mut object, scope)?;
        let labels = Path::of(&["metadata", "labels"]);
        Path::of(&["metadata", "name"]).set(&mut object, json!(name));
        if template.schema.is_cluster_scoped {
            labels.key(NAMESPACE_LABEL).set(&mut object, json!(context.namespace));
            Path::of(&["metadata", "annotations", NAME_ANNOTATION]).set(&mut object, json!(context.name));
        } else {
            Path::of(&["metadata", "namespace"]).set(&mut object, json!(context.namespace));
        }
        labels.key(TEAM_LABEL).set(&mut object, json!(context.team));
        labels.key(OFFERING_LABEL).set(&mut object, json!(self.name));
        Ok(object)
    }

    /// The error for a companion whose kind is not installed. It is attached to the input that enabled the
    /// companion.
    pub fn missing_kind_error(&self, target: &Target) -> FieldError {
        let when = self
            .companions
            .iter()
            .find(|companion| companion.object.target == *target)
            .and_then(|companion| companion.when.as_ref());
        let input = when.and_then(|when| self.inputs.sole_input_of(when)).unwrap_or_default();
        FieldError::at(
            &input,
            format!(
                "This needs the kind {}, which is not installed. Leave it out, or ask the platform team.",
                target.kind
            ),
        )
    }

    /// Validates rendered manifests against their schemas, mainly to catch computed values. The API server
    /// would respond to a wrong type with a 500 that explains nothing.
    pub fn check_manifests(&self, manifests: &[Value]) -> Vec<FieldError> {
        let templates =
            || std::iter::once(&self.target).chain(self.companions.iter().map(|companion| &companion.object));
        let mut errors = Vec::new();
        for (position, manifest) in manifests.iter().enumerate() {
            let template = templates().find(|template| {
                manifest["apiVersion"] == template.target.api_version
                    && manifest["kind"] == template.target.kind
            });
            if let Some((schema, spec)) =
                template.and_then(|template| template.schema.property("spec")).zip(manifest.get("spec"))
            {
                for error in schema.check(spec, &Path::of(&["spec"])) {
                    errors.push(self.attach_to_input(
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

    /// Attaches an error about `field` in `manifests[position]` to the input that filled the field, if one
    /// did.
    pub fn error_for_manifest_field(
        &self,
        manifests: &[Value],
        position: usize,
        field: &str,
        message: &str,
    ) -> FieldError {
        self.attach_to_input(manifests, position, field, FieldErrorKind::Invalid, message.into())
    }

    fn attach_to_input(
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
            _ => Path::from_api_server(field, manifest),
        };
        let template = if is_target {
            Some(&self.target)
        } else {
            let mut companions = self.companions.iter().map(|companion| &companion.object);
            companions.find(|template| manifest["kind"] == template.target.kind)
        };
        // The API server's message about a format names no remedy.
        let format = template.and_then(|template| template.schema.at(&path.0)?.declared_format());
        let format = format.filter(|format| message.contains(&format!("must be of type {format}:")));
        let message = format
            .and_then(|format| format.validation_error(&display_value(path.get(manifest)?)))
            .unwrap_or(message);
        let setting = template
            .and_then(|template| template.settings.iter().rfind(|(set, _)| path.strip_prefix(set).is_some()));
        let input = match setting {
            Some((_, Source::Computed(expr))) => self.inputs.sole_input_of(expr),
            None if is_target && field == "metadata.name" => self.naming_input(),
            None if is_target => self.inputs.input_for_path(&path),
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

    /// The name of the Secret with the credentials, or `None` while its expression has no value.
    pub fn secret_name(&self, scope: &Scope) -> Option<String> {
        let name = scope.value(&self.credentials.as_ref()?.secret).ok()?;
        name.as_str().filter(|name| !name.is_empty()).map(Into::into)
    }

    /// Whether `credentials.match` accepts a Secret that none of the resource's objects owns.
    pub fn matches_secret(&self, scope: Scope, metadata: &Value) -> bool {
        let matches = self.credentials.as_ref().and_then(|credentials| credentials.matches.as_ref());
        matches.is_some_and(|matches| {
            scope.with("secret", &json!({"metadata": metadata})).eval_bool(matches).unwrap_or(false)
        })
    }

    /// The keys to reveal, out of the `present` keys of the Secret.
    pub fn secret_keys<'a>(&'a self, present: Vec<&'a str>) -> Vec<&'a str> {
        match self.credentials.as_ref().map(|credentials| &credentials.keys).filter(|keys| !keys.is_empty()) {
            Some(keys) => keys.iter().map(String::as_str).filter(|key| present.contains(key)).collect(),
            None => present,
        }
    }
}

impl CompanionTemplate {
    pub fn object_name(&self, resource: &str, target: &str) -> String {
        format!("{}-{}", if self.object.schema.is_cluster_scoped { target } else { resource }, self.name)
    }
}

impl ObjectTemplate {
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

/// Applies `set` entries in order. An expression that returns null sets nothing, which makes a value
/// optional.
pub(super) fn apply_settings(
    settings: &[(Path, Source)],
    object: &mut Value,
    scope: &Scope,
) -> Result<(), String> {
    for (path, source) in settings {
        let value = match source {
            Source::Fixed(value) => value.clone(),
            Source::Computed(expr) if scope.must_wait_for(expr) => continue,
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
