//! Compiles an `Offering` into a [`Blueprint`], or into the list of all its errors.

use std::{collections::BTreeMap, fmt, sync::Arc};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{
    Action, Blueprint, Inputs, Lifetime, Schema, Stack,
    blueprint::{CompanionTemplate, CredentialsSource, ObjectTemplate, Source},
    checks::Check,
    expr::{Expr, NamedExprs},
    health_rules::HealthRules,
    names,
    page_content::PageContent,
    policy::Policy,
};
use crate::{
    crd::{self, Offering, Output, Setting, Target, ValueType},
    values::{Path, Step},
};

/// The schema of each kind that an offering names.
pub type KindSchemas = BTreeMap<Target, Arc<Schema>>;

/// An error or a warning about one part of an offering.
#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostic {
    /// Where in the offering, such as `spec.fields[2].path`.
    pub place: String,
    pub message: String,
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}: {}", self.place, self.message)
    }
}

/// Collects errors and continues, so that the author sees all of them at once.
#[derive(Default)]
pub(super) struct Compiler {
    pub mistakes: Vec<Diagnostic>,
    /// The defaults, choices and fixed values that their schema refuses. A stricter CRD or release can cause these, so they are
    /// left to the linter, and existing resources keep their health and credentials.
    pub refused_values: Vec<Diagnostic>,
    pub expressions: Vec<UsedExpr>,
    /// Whether one of Automat's own controllers reads the offering's target.
    pub is_for_own_kind: bool,
}

/// An expression as the linter sees it.
pub(super) struct UsedExpr {
    pub place: String,
    pub source: String,
    pub variables: Vec<String>,
    /// Each variable with a field of it that the expression names.
    pub fields: Vec<(String, String)>,
}

/// The part of an object that a path may write to.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Part {
    Object,
    /// The object and its finalizers, which neither an input nor a patch may change.
    Template,
    Status,
}

impl Blueprint {
    pub fn compile(offering: &Offering, kinds: &KindSchemas) -> Result<Self, Vec<Diagnostic>> {
        let (blueprint, mistakes) = Self::compile_partial(offering, kinds);
        if mistakes.is_empty() { Ok(blueprint) } else { Err(mistakes) }
    }

    /// Compiles as much as possible. If there are errors, the blueprint lacks the parts that had them, and
    /// must not be used for requests.
    pub fn compile_partial(offering: &Offering, kinds: &KindSchemas) -> (Self, Vec<Diagnostic>) {
        let spec = &offering.spec;
        let is_for_own_kind = !spec.is_stack() && spec.target.group() == Target::stack().group();
        let mut compiler = Compiler { is_for_own_kind, ..Compiler::default() };
        let stack = Stack::compile(&mut compiler, spec);
        let target = if stack.is_some() {
            ObjectTemplate {
                target: Target::stack(),
                schema: Schema::anything().into(),
                settings: Vec::new(),
            }
        } else {
            compiler.object("spec", &spec.target, &spec.set, kinds)
        };
        let exposed = spec.expose_spec.then(|| compiler.exposed_spec(&target, &spec.omit));
        let inputs = Inputs::compile(&mut compiler, "spec.fields", &spec.fields, &target.schema, exposed);
        // Any error in these fields has just been reported.
        let per_stage: Vec<_> = spec.fields.iter().filter(|field| field.stays_in_stage()).cloned().collect();
        let per_stage_inputs = Inputs::compile(
            &mut Compiler { is_for_own_kind, ..Compiler::default() },
            "",
            &per_stage,
            &target.schema,
            None,
        );
        let policy = Policy::compile(&mut compiler, spec, &inputs.schema);
        let watching = HealthRules::compile(&mut compiler, spec);
        let mut companions: Vec<CompanionTemplate> = Vec::new();
        for (index, companion) in spec.companions.iter().enumerate() {
            let place = format!("spec.companions[{index}]");
            if let Some(message) = names::validation_error(&companion.name) {
                compiler.error(&format!("{place}.name"), message);
            } else if companions.iter().any(|earlier| earlier.name == companion.name) {
                compiler.error(&format!("{place}.name"), "Two companions have this name.");
            }
            companions.push(CompanionTemplate {
                name: companion.name.clone(),
                when: compiler.optional_expr(&format!("{place}.when"), companion.when.as_deref()),
                object: compiler.object(&place, &companion.target, &companion.set, kinds),
            });
        }
        let mut actions: Vec<Action> = Vec::new();
        for (index, action) in spec.actions.iter().enumerate() {
            let place = format!("spec.actions[{index}]");
            if actions.iter().any(|earlier| earlier.name == action.name) {
                compiler.error(&format!("{place}.name"), "Two actions have this name.");
            }
            actions.extend(Action::compile(
                &mut compiler,
                &place,
                action,
                &target.schema,
                &inputs.schema,
                kinds,
            ));
        }
        let mut checks: Vec<Check> = Vec::new();
        for (index, check) in spec.checks.iter().enumerate() {
            let place = format!("spec.checks[{index}]");
            if checks.iter().any(|earlier| earlier.name == check.name) {
                compiler.error(&format!("{place}.name"), "Two checks have this name.");
            }
            checks.push(Check::compile(&mut compiler, &place, check, kinds));
        }
        for (index, secret) in spec.generated_secrets.iter().enumerate() {
            if let Some(message) = names::validation_error(&secret.name) {
                compiler.error(&format!("spec.generatedSecrets[{index}].name"), message);
            }
        }
        let outputs = compiler.outputs("spec", &spec.outputs);
        let credentials = spec.credentials.as_ref().and_then(|credentials| {
            let matches = compiler.optional_expr("spec.credentials.match", credentials.matches.as_deref());
            let secret = compiler.expr("spec.credentials.secret", &credentials.secret)?;
            Some(CredentialsSource { secret, matches, keys: credentials.keys.clone() })
        });
        let name = offering.metadata.name.clone().unwrap_or_default();
        if name.len() > names::MAX_LABEL_LENGTH {
            compiler.error("metadata.name", "The name goes into a label, so it has at most 63 characters.");
        }
        for (index, preset) in spec.presets.iter().enumerate() {
            compiler.check_fixed_value(
                &format!("spec.presets[{index}].inputs"),
                &preset.inputs,
                &inputs.schema,
            );
            if let Some(secret) =
                inputs.secret_fields().find(|field| preset.inputs.get(&field.name).is_some())
            {
                compiler.error(
                    &format!("spec.presets[{index}].inputs"),
                    format!("A preset cannot hold the secret input {}.", secret.name),
                );
            }
        }
        if spec.has_secret_inputs() && spec.delivery.as_ref().is_some_and(|delivery| delivery.git.is_some()) {
            compiler.error("spec.delivery", "An offering with a secret input cannot be delivered through Git, since no secret goes there.");
        }
        compiler.check_scopes(spec, kinds);
        let patch_before_delete = spec.patch_before_delete.as_ref();
        let blueprint = Self {
            object_name: compiler.optional_expr("spec.objectName", spec.object_name.as_deref()),
            patch_before_delete: patch_before_delete
                .and_then(|patch| compiler.fixed_patch("spec.patchBeforeDelete", patch, &target.schema)),
            name,
            version: hex::encode(&Sha256::digest(json!(spec).to_string())[..8]),
            lifetime: Lifetime::compile(&mut compiler, spec.lifetime.as_ref()),
            page_content: PageContent::compile(&mut compiler, spec),
            generated_secrets: spec.generated_secrets.clone(),
            checks,
            actions,
            inputs,
            per_stage_inputs,
            stack,
            policy,
            health_rules: watching,
            target,
            companions,
            outputs,
            credentials,
            expressions: compiler.expressions,
            refused_values: compiler.refused_values,
        };
        (blueprint, compiler.mistakes)
    }
}

impl Compiler {
    pub fn error(&mut self, place: &str, message: impl Into<String>) {
        self.mistakes.push(Diagnostic { place: place.into(), message: message.into() });
    }

    pub fn expr(&mut self, place: &str, source: &str) -> Option<Expr> {
        let expr = Expr::compile(source).map_err(|message| self.error(place, message)).ok()?;
        self.expressions.push(UsedExpr {
            place: place.into(),
            source: source.into(),
            variables: expr.variables(),
            fields: expr.fields().map(|(variable, field)| (variable.into(), field.into())).collect(),
        });
        Some(expr)
    }

    /// A cluster-scoped object takes its name from the target's, which is unique in the cluster only if the target is
    /// cluster-scoped too.
    fn check_scopes(&mut self, spec: &crd::OfferingSpec, kinds: &KindSchemas) {
        let is_cluster_scoped =
            |target: &Target| kinds.get(target).is_some_and(|schema| schema.is_cluster_scoped);
        // A kind that could not be looked up has a schema without a type.
        let is_namespaced =
            kinds.get(&spec.target).is_some_and(|schema| !schema.is_cluster_scoped && schema.type_.is_some());
        if is_namespaced && spec.object_name.is_some() {
            self.error(
                "spec.objectName",
                "Only a cluster-scoped target takes this. A namespaced one has the resource's name.",
            );
        }
        for (place, Target { kind, .. }) in
            spec.targets_with_places().filter(|(_, target)| is_cluster_scoped(target))
        {
            if place.starts_with("spec.checks") {
                self.error(
                    &place,
                    format!("{kind} is cluster-scoped, and a check runs in the team's namespace."),
                );
            } else if is_namespaced {
                self.error(
                    &place,
                    format!("{kind} is cluster-scoped, which it can be only if the target is too."),
                );
            }
        }
    }

    pub fn optional_expr(&mut self, place: &str, source: Option<&str>) -> Option<Expr> {
        self.expr(place, source?)
    }

    pub fn outputs(&mut self, place: &str, outputs: &[Output]) -> NamedExprs {
        let compiled = outputs.iter().enumerate().filter_map(|(index, output)| {
            let place = format!("{place}.outputs[{index}]");
            match (&output.name, &output.expr, &output.each) {
                (Some(name), Some(expr), None) => {
                    Some((Some(name.clone()), self.expr(&format!("{place}.expr"), expr)?))
                }
                (None, None, Some(each)) => Some((None, self.expr(&format!("{place}.each"), each)?)),
                _ => {
                    self.error(&place, "Give either name and expr, or each.");
                    None
                }
            }
        });
        compiled.collect()
    }

    /// Parses a path, and checks that an offering may write to it and that the API server would keep the
    /// value.
    pub fn path(&mut self, place: &str, text: &str, object: &Schema, part: Part) -> Option<Path> {
        let checked = text.parse().and_then(|path| check_writable(&path, object, part).map(|()| path));
        checked.map_err(|message| self.error(place, message)).ok()
    }

    /// Compiles the template for an object of the kind `target`.
    pub fn object(
        &mut self,
        place: &str,
        target: &Target,
        settings: &[Setting],
        kinds: &KindSchemas,
    ) -> ObjectTemplate {
        let schema = kinds.get(target).cloned().unwrap_or_else(|| {
            self.error(
                &format!("{place}.target"),
                format!("The cluster has no {} in {}.", target.kind, target.api_version),
            );
            Arc::new(Schema::anything())
        });
        let settings = self.settings(&format!("{place}.set"), settings, &schema, Part::Template);
        ObjectTemplate { target: target.clone(), schema, settings }
    }

    pub fn settings(
        &mut self,
        place: &str,
        settings: &[Setting],
        schema: &Schema,
        part: Part,
    ) -> Vec<(Path, Source)> {
        let settings = settings.iter().enumerate().filter_map(|(index, setting)| {
            let place = format!("{place}[{index}]");
            let path = self.path(&format!("{place}.path"), &setting.path, schema, part);
            let source = match (&setting.value, &setting.expr) {
                (Some(value), None) => Source::Fixed(value.clone()),
                (None, Some(expr)) => Source::Computed(self.expr(&format!("{place}.expr"), expr)?),
                _ => {
                    self.error(&place, "Give either value or expr.");
                    return None;
                }
            };
            if let Source::Fixed(value) = &source {
                self.check_fixed_value(&format!("{place}.value"), value, schema.at(&path.as_ref()?.0)?);
            }
            Some((path?, source))
        });
        settings.collect()
    }

    fn check_fixed_value(&mut self, place: &str, value: &Value, schema: &Schema) {
        // A missing required field is no error here, because a later setting can add it.
        for error in schema.check(value, &Path::default()).iter().filter(|error| !error.is_missing_value()) {
            self.refuse_value(place, "this value", error);
        }
    }

    pub fn refuse_value(&mut self, place: &str, what: &str, error: &super::FieldError) {
        let message = format!("The schema refuses {what}. {error}");
        self.refused_values.push(Diagnostic { place: place.into(), message });
    }

    /// The schema of the target's spec, without the paths that the offering sets or omits.
    fn exposed_spec(&mut self, target: &ObjectTemplate, omit: &[String]) -> Schema {
        let omitted = omit.iter().enumerate().filter_map(|(index, path)| {
            self.path(&format!("spec.omit[{index}]"), path, &target.schema, Part::Object)
        });
        let omitted: Vec<_> = omitted.collect();
        let Some(spec) = target.schema.property("spec") else {
            self.error(
                "spec.exposeSpec",
                format!("{} has no spec. List its parts under fields.", target.target.kind),
            );
            return Schema::of(ValueType::Object);
        };
        if spec.type_.is_some_and(|type_| type_ != ValueType::Object) {
            self.error("spec.exposeSpec", "The spec is not an object. Give it a field with \"path: spec\".");
        } else if spec.has_no_fields() {
            self.error("spec.exposeSpec", bare_object_error("spec"));
        }
        let mut spec = Schema { type_: Some(ValueType::Object), nullable: false, ..spec.clone() };
        for rest in target
            .settings
            .iter()
            .map(|(path, _)| path)
            .chain(&omitted)
            .filter_map(|path| path.strip_prefix(&Path::of(&["spec"])))
        {
            spec.remove(rest);
        }
        spec
    }
}

fn check_writable(path: &Path, object: &Schema, part: Part) -> Result<(), String> {
    let keys: Vec<_> =
        path.0.iter().map(|step| if let Step::Key(key) = step { key.as_str() } else { "" }).collect();
    match keys[..] {
        ["status", _, ..] if part == Part::Status => {}
        _ if part == Part::Status => return Err("A path in a status patch begins with \"status.\".".into()),
        // This one is an instruction for Automat's controller.
        ["metadata", "annotations", crd::SKIP_FINAL_BACKUP] => {}
        ["metadata", "labels" | "annotations", key] if key.starts_with("automat.internal/") => {
            return Err("Keys under automat.internal/ are the portal's own.".into());
        }
        ["metadata", "labels" | "annotations", ..] => {}
        ["metadata", "finalizers"] if part == Part::Template => {}
        ["metadata" | "apiVersion" | "kind" | "status", ..] => {
            return Err(format!(
                "An offering cannot set {path}. Of the metadata, only labels and annotations are open, and finalizers as a whole list under set."
            ));
        }
        _ => {}
    }
    let mut schema = object;
    for (depth, step) in path.0.iter().enumerate() {
        schema = schema.child(step).ok_or_else(|| {
            if schema.has_no_fields() && depth > 0 {
                return bare_object_error(&Path(path.0[..depth].to_vec()).to_string());
            }
            let suggestion = names::suggestion(keys[depth], schema.properties.keys().map(String::as_str));
            format!("{} is not in the schema.{suggestion}", Path(path.0[..=depth].to_vec()))
        })?;
    }
    Ok(())
}

fn bare_object_error(path: &str) -> String {
    format!(
        "The CRD's {path} is a bare \"type: object\", so the API server would drop everything sent in it. \
         Give it properties or x-kubernetes-preserve-unknown-fields: true."
    )
}
