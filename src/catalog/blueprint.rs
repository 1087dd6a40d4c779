//! A compiled offering, which renders a request's inputs into manifests.
//!
//! Rendering starts from an empty object and writes the inputs to their paths. It then applies the offering's
//! `set` entries, and last the name, the namespace and Automat's labels, so no input can override those.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::{
    Catalog, FieldError, FieldErrorKind, Inputs, Path, Place, Schema,
    expr::{Expr, Scope},
};
use crate::crd::{OFFERING_LABEL, TEAM_LABEL, Target, ValueType};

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
    pub(super) companions: Vec<CompanionTemplate>,
    pub checks: Vec<super::checks::Check>,
    pub generated_secrets: Vec<crate::crd::GeneratedSecret>,
    pub(super) outputs: super::expr::NamedExprs,
    pub(super) credentials: Option<CredentialsSource>,
    /// The place and source of each expression, for the linter.
    pub(super) expressions: Vec<(String, String)>,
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

/// Everything that expressions can read, apart from the inputs.
#[derive(Clone, Default)]
pub struct ExprContext {
    pub name: String,
    pub cluster: String,
    pub operation: String,
    pub team: String,
    pub namespace: String,
    pub stage: Option<String>,
    pub offering: String,
    pub category: Option<String>,
    /// The team's spec. Expressions see it as `team`, with the team's name and the resource's namespace added.
    pub team_spec: Map<String, Value>,
    pub requester: Value,
    /// The resource's inputs before this request.
    pub previous: Value,
    /// The live object, if there is one.
    pub object: Value,
    /// Set only for an action, with the request's `id` and `time`. In an action, `inputs` is the action's
    /// inputs merged over the resource's.
    pub request: Option<Value>,
    /// The stage and the revision that the inputs were promoted from. Null if they were set directly.
    pub promotion: Value,
    /// In the review of a stack's component: the inputs that wait for another component's outputs.
    pub known_later: Vec<String>,
    /// In the review of a stack's component: the offering and the name of each component that comes before it.
    pub upcoming: Vec<(String, String)>,
}

impl ExprContext {
    /// Adds what the catalog knows about the team, the stage and the offering. If the team is gone, the stage stays.
    pub fn with_catalog(mut self, catalog: &Catalog) -> Self {
        self.category =
            catalog.offerings.get(&self.offering).and_then(|listing| listing.offering.spec.category.clone());
        let Some(listing) = catalog.teams.get(&self.team) else { return self };
        let spec = &listing.team.spec;
        self.stage = spec.stage_at(&self.cluster, &self.namespace).map(|stage| stage.name.clone());
        self.team_spec = json!(spec).as_object().cloned().unwrap_or_default();
        self.team_spec.extend([
            ("title".into(), json!(listing.title())),
            ("labels".into(), json!(listing.team.metadata.labels.clone().unwrap_or_default())),
            (
                "applicationNamespaces".into(),
                json!(spec.application_namespaces_at(&self.cluster, &self.namespace)),
            ),
        ]);
        self
    }

    /// The variables for an expression.
    pub fn scope(&self, inputs: &Value) -> Scope {
        let mut team = self.team_spec.clone();
        team.extend([("name".into(), json!(self.team)), ("namespace".into(), json!(self.namespace))]);
        // Use `{}` instead of null, so that `has()` works and reading a field fails as a missing field.
        let or_empty = |value: &Value| if value.is_null() { json!({}) } else { value.clone() };
        let mut all = if self.request.is_some() { or_empty(&self.previous) } else { json!({}) };
        for (name, value) in inputs.as_object().into_iter().flatten() {
            all[name] = value.clone();
        }
        Scope::default()
            .with_known_later(&self.known_later)
            .with("inputs", &all)
            .with("request", self.request.as_ref().unwrap_or(&json!({})))
            .with("name", &json!(self.name))
            .with("cluster", &json!(self.cluster))
            .with("stage", &json!(self.stage))
            .with("offering", &json!({"name": self.offering, "category": self.category}))
            .with("promotion", &self.promotion)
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

    /// Whether its resources run to an end.
    pub fn is_run(&self) -> bool {
        self.health_rules.runs_to_completion()
            || (self.target().group(), &*self.target().kind) == ("batch", "Job")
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
        let scope = context.scope(inputs);
        let mut target = self.target.skeleton();
        self.inputs.place(inputs, &mut target);
        let mut manifests = vec![self.finish(&self.target, target, &context.name, context, &scope)?];
        for CompanionTemplate { name, when, object } in &self.companions {
            if scope
                .eval_when(when.as_ref())
                .map_err(|failure| format!("The condition of companion \"{name}\" failed: {failure}"))?
            {
                let name = format!("{}-{name}", context.name);
                manifests.push(self.finish(object, object.skeleton(), &name, context, &scope)?);
            }
        }
        Ok(manifests)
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
        Path::of(&["metadata", "namespace"]).set(&mut object, json!(context.namespace));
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
        let setting = template
            .and_then(|template| template.settings.iter().rfind(|(set, _)| path.strip_prefix(set).is_some()));
        let input = match setting {
            Some((_, Source::Computed(expr))) => self.inputs.sole_input_of(expr),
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
