//! From inputs to manifests and steps. Every plan that makes a revision is rendered here.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Actor, Effect, Error, Growth, Kind, Operation, Placement, Plan, Reference, RequestId, Resource,
    ResourceId, Result, Revised, Role, Step, Time, promotion,
};
use crate::{
    catalog::{Blueprint, Catalog, ExprContext, FieldError, Inputs, Policy},
    crd::{RESOURCE_LABEL, REVISION_ANNOTATION, Target},
};

/// What expressions see of a resource that exists. `live` is its target object.
pub fn resource_context(catalog: &Catalog, resource: &Resource, live: &Value) -> ExprContext {
    let context = ExprContext {
        name: resource.name.clone(),
        cluster: resource.cluster.clone(),
        team: resource.team.clone(),
        namespace: resource.namespace.clone(),
        stage: resource.stage.clone(),
        offering: resource.offering.clone(),
        object: live.clone(),
        promotion: promotion::variable(resource.promoted_from.as_deref()),
        ..ExprContext::default()
    };
    context.with_catalog(catalog)
}

/// What expressions see while a resource is changed. `requester` is as [`Actor::as_requester`] gives it.
pub fn change_context(
    catalog: &Catalog,
    resource: &Resource,
    live: &Value,
    operation: Operation,
    requester: Value,
) -> ExprContext {
    // An offering has no separate policy for accepting drift, reapplying, or an action that changes inputs.
    let operation = match operation {
        Operation::Create | Operation::Adopt | Operation::Delete => operation,
        _ => Operation::Update,
    };
    let previous = if operation == Operation::Create { Value::Null } else { resource.inputs.clone() };
    ExprContext {
        operation: operation.to_string(),
        requester,
        previous,
        ..resource_context(catalog, resource, live)
    }
}

/// What expressions see while a new resource is requested.
pub fn create_context(
    catalog: &Catalog,
    place: &Placement,
    offering: &str,
    name: &str,
    actor: &Actor,
) -> ExprContext {
    let context = ExprContext {
        name: name.trim().into(),
        team: place.team.clone(),
        cluster: place.cluster.clone(),
        namespace: place.namespace.clone(),
        offering: offering.into(),
        operation: Operation::Create.to_string(),
        requester: actor.as_requester(),
        ..ExprContext::default()
    };
    context.with_catalog(catalog)
}

/// What an action's expressions see: the context of a change, and the request's id and time.
pub fn action_context(change: ExprContext, id: RequestId, time: Time) -> ExprContext {
    let request = json!({"id": id, "time": time.to_rfc3339_opts(chrono::SecondsFormat::Secs, true)});
    ExprContext { operation: Operation::Action.to_string(), request: Some(request), ..change }
}

impl Plan {
    /// Validates and renders the inputs. Each manifest gets a step that creates it.
    /// `errors` are those found so far, so that the caller gets all of them at once.
    pub fn rendered(
        self,
        catalog: &Catalog,
        blueprint: &Blueprint,
        declared: &Inputs,
        given: &Value,
        cost_before: Option<f64>,
        errors: Vec<FieldError>,
    ) -> Result<Self> {
        // A reapply is rendered only to recreate an object, which can then have other immutable inputs.
        let is_change = !self.operation.adds_resource() && self.operation != Operation::Reapply;
        let inputs = valid_inputs(declared, &blueprint.policy, given, &self.context, is_change, errors)?;
        let manifests = blueprint.render(&inputs, &self.context).map_err(Error::offering_fault)?;
        if self.context.known_later.is_empty() {
            Error::if_any(blueprint.check_manifests(&manifests))?;
        }
        let mut steps = Vec::new();
        for manifest in &manifests {
            steps.push(Step {
                object: reference(catalog, blueprint, manifest)?,
                role: if steps.is_empty() { Role::Target } else { Role::Companion },
                effect: Effect::Create { manifest: stamped(manifest, self.resource_id, self.revision) },
            });
        }
        steps.extend(secret_steps(blueprint, &self.placement.namespace, &self.name));
        let monthly_cost =
            blueprint.policy.monthly_cost(&self.context.scope(&inputs)).map_err(Error::offering_fault)?;
        let revised = Revised {
            inputs: inputs.clone(),
            refers_to: Vec::new(),
            offering_version: blueprint.version.clone(),
            requester: self.context.requester.clone(),
            promoted_from: self.promoted_from.clone(),
        };
        let growth = Growth::of(self.operation, cost_before, monthly_cost);
        Ok(Self { steps, monthly_cost, growth, revises: Some(revised), manifests, inputs, ..self })
    }
}

/// The steps that generate the offering's Secrets. They run after the target, which owns the Secrets.
pub fn secret_steps(blueprint: &Blueprint, namespace: &str, name: &str) -> Vec<Step> {
    let steps = blueprint.generated_secrets.iter().map(|secret| Step {
        object: Reference {
            kind: Kind::of::<k8s_openapi::api::core::v1::Secret>(),
            namespace: namespace.into(),
            name: format!("{name}-{}", secret.name),
        },
        role: Role::Child,
        effect: Effect::Generate { keys: secret.keys.clone() },
    });
    steps.collect()
}

/// The inputs with their defaults, or `errors` and everything else that is wrong with them.
///
/// Admission enforces the rules. They also run here, so that a form shows every error at once, and so that no
/// expression is rendered with inputs that a rule excludes.
pub fn valid_inputs(
    declared: &Inputs,
    policy: &Policy,
    given: &Value,
    context: &ExprContext,
    is_change: bool,
    mut errors: Vec<FieldError>,
) -> Result<Value> {
    let given = match given {
        Value::Null => &json!({}),
        Value::Object(_) => given,
        _ => {
            return Err(
                FieldError::on("inputs", "This must be an object with a field for each input.").into()
            );
        }
    };
    let (inputs, hidden) =
        declared.resolve(given, |inputs| context.scope(inputs)).map_err(Error::offering_fault)?;
    let mut schema_errors = declared.check(&inputs, &hidden);
    if is_change {
        schema_errors.extend(declared.check_immutable(&inputs, &context.previous));
    }
    schema_errors.retain(|error| !context.known_later.iter().any(|input| error.is_within(input)));
    match policy.violations(&context.scope(&inputs), &declared.schema) {
        Ok(mut broken) => {
            broken.retain(|rule| schema_errors.iter().all(|error| error.place != rule.place));
            errors.extend(broken);
        }
        Err(cause) if schema_errors.is_empty() => return Err(Error::offering_fault(cause)),
        // A rule cannot be expected to handle inputs of the wrong shape.
        Err(_) => {}
    }
    errors.extend(schema_errors);
    Error::if_any(errors)?;
    Ok(inputs)
}

pub fn reference(catalog: &Catalog, blueprint: &Blueprint, manifest: &Value) -> Result<Reference> {
    let target = Target::deserialize(manifest).map_err(anyhow::Error::from)?;
    let plural =
        catalog.plurals.get(&target).cloned().ok_or_else(|| blueprint.missing_kind_error(&target))?;
    Ok(Reference::to(&Kind { target, plural }, manifest))
}

/// Adds the resource's id and revision, by which Automat recognises its own objects.
fn stamped(manifest: &Value, resource: ResourceId, revision: i32) -> Value {
    let mut manifest = manifest.clone();
    let stamp = json!({"metadata": {"labels": {RESOURCE_LABEL: resource}, "annotations": {REVISION_ANNOTATION: revision.to_string()}}});
    json_patch::merge(&mut manifest, &stamp);
    manifest
}
