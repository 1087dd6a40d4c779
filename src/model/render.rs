//! From inputs to manifests and steps. Every plan that makes a revision is rendered here.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Actor, Effect, Error, Growth, Kind, Operation, Placement, Plan, Reference, RequestId, Resource,
    ResourceId, Result, Revised, Role, Step, Terms, Time, promotion,
};
use crate::{
    catalog::{
        Blueprint, Catalog, ExprContext, FieldError, Inputs, Policy,
        secrets::{self, SecretValues},
    },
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
    let previous = if operation == Operation::Create {
        Value::Null
    } else {
        resource.clone().with_current_names(catalog).inputs
    };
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
        mut self,
        catalog: &Catalog,
        blueprint: &Blueprint,
        declared: &Inputs,
        given: &Value,
        cost_before: Option<f64>,
        errors: Vec<FieldError>,
    ) -> Result<Self> {
        let mut given = named_inputs(declared, given)?;
        let declared = &*self.applicable(declared, &given);
        // A recreated object has lost its Secret, and an adopted one has none yet.
        let stored = if self.is_change() { &self.context.previous } else { &Value::Null };
        let (mut secrets, secret_errors) = declared.take_secrets(&mut given, stored, self.revision);
        // Rules, approvals and the cost must see the name that the target will get.
        let resolved = declared.resolve(&given, |inputs| self.context.scope(inputs)).ok();
        let object_name = resolved.and_then(|(inputs, _)| blueprint.object_name(&inputs, &self.context).ok());
        self.context.object_name = object_name.or(self.context.object_name);
        let inputs = valid_inputs(
            declared,
            &blueprint.policy,
            &given,
            &self.context,
            [errors, secret_errors].concat(),
        )?;
        Error::if_any(Vec::from_iter(
            self.context.object_name.as_ref().and_then(|name| blueprint.check_object_name(name)),
        ))?;
        secrets.retain(|name, _| inputs.get(name).is_some());
        let manifests = blueprint.render(&inputs, &self.context).map_err(Error::offering_fault)?;
        if self.context.known_later.is_empty() {
            let mut errors = blueprint.check_manifests(&manifests);
            declared.excuse_standing(&inputs, &mut errors);
            Error::if_any(errors)?;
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
        steps.extend(self.secret_inputs_step(declared, &inputs, stored, &secrets));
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
        let terms = Terms { secret_inputs: secrets.keys().cloned().collect(), ..self.terms };
        Ok(Self {
            steps,
            monthly_cost,
            growth,
            revises: Some(revised),
            manifests,
            inputs,
            secrets,
            terms,
            ..self
        })
    }

    /// Fails if an immutable input that the resource predates would change one of its `existing` objects, the target first.
    pub fn must_keep_gained_inputs(&self, blueprint: &Blueprint, existing: &[&Value]) -> Result<()> {
        if !self.is_change() || !self.context.known_later.is_empty() {
            return Ok(());
        }
        let declared = blueprint.inputs.for_change(&self.context);
        Error::if_any(blueprint.check_gained_inputs(&declared, &self.name, &self.manifests, existing))
    }

    /// The step that brings the Secret in line with the secret inputs, if the resource has any before or after.
    fn secret_inputs_step(
        &self,
        declared: &Inputs,
        inputs: &Value,
        stored: &Value,
        new: &SecretValues,
    ) -> Option<Step> {
        secrets::placeholders_in(inputs).chain(secrets::placeholders_in(stored)).next()?;
        let kept = declared
            .secret_fields()
            .filter(|field| inputs.get(&field.name).is_some() && !new.contains_key(&field.name));
        let kept = kept.map(|field| {
            (
                field.name.clone(),
                [field.name.as_str()].into_iter().chain(field.earlier_names()).map(Into::into).collect(),
            )
        });
        Some(Step {
            object: secret_reference(
                &self.placement.namespace,
                secrets::secret_name(&self.offering, &self.name),
            ),
            role: Role::Child,
            effect: Effect::StoreSecrets { kept: kept.collect() },
        })
    }
}

/// The steps that generate the offering's Secrets. They run after the target, which owns the Secrets.
pub fn secret_steps(blueprint: &Blueprint, namespace: &str, name: &str) -> Vec<Step> {
    let steps = blueprint.generated_secrets.iter().map(|secret| Step {
        object: secret_reference(namespace, format!("{name}-{}", secret.name)),
        role: Role::Child,
        effect: Effect::Generate { keys: secret.keys.clone() },
    });
    steps.collect()
}

fn secret_reference(namespace: &str, name: String) -> Reference {
    Reference { kind: Kind::of::<k8s_openapi::api::core::v1::Secret>(), namespace: namespace.into(), name }
}

/// What a requester gave, as an object with the inputs' current names.
pub fn named_inputs(declared: &Inputs, given: &Value) -> Result<Value> {
    match given {
        Value::Null => Ok(json!({})),
        Value::Object(_) => declared.given_with_current_names(given).map_err(Error::Invalid),
        _ => Err(FieldError::on("inputs", "This must be an object with a field for each input.").into()),
    }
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
    mut errors: Vec<FieldError>,
) -> Result<Value> {
    let (inputs, hidden) = declared
        .resolve(&named_inputs(declared, given)?, |inputs| context.scope(inputs))
        .map_err(Error::offering_fault)?;
    let mut schema_errors = declared.check(&inputs, &hidden);
    schema_errors.extend(declared.check_immutable(&inputs, &context.previous));
    errors.retain(|error| !hidden.iter().any(|input| error.is_within(input)));
    schema_errors.retain(|error| !context.known_later.iter().any(|input| error.is_within(input)));
    match policy.violations(declared, &inputs, context) {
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
