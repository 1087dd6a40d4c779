//! From inputs to manifests, as every use case that makes a revision does it.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Error, Plan, Result};
use crate::{
    catalog::{Blueprint, Catalog, Circumstances, FieldError, Inputs, Policy},
    cluster::Kind,
    crd::{ApprovedOperation, RESOURCE_LABEL, REVISION_ANNOTATION, Target},
    store::{
        ResourceId,
        objects::{Reference, Role},
        requests::Operation,
        steps::{Effect, Revised, Step, Terms},
    },
};

impl Plan {
    /// Renders the inputs and applies the offering's policy. Each manifest gets a step that creates it.
    /// `errors` are those found so far, so that all are told at once.
    pub(super) fn rendered(
        self,
        catalog: &Catalog,
        blueprint: &Blueprint,
        declared: &Inputs,
        given: &Value,
        circumstances: Circumstances,
        errors: Vec<FieldError>,
    ) -> Result<Self> {
        let inputs = checked(declared, &blueprint.policy, given, &circumstances, errors)?;
        let manifests = blueprint.render(&inputs, &circumstances).map_err(offering_fault)?;
        let misfits = blueprint.check_manifests(&manifests);
        if !misfits.is_empty() {
            return Err(Error::Invalid(misfits));
        }
        let scope = circumstances.scope(&inputs);
        let approved = match self.operation {
            Operation::Create => ApprovedOperation::Create,
            Operation::Adopt => ApprovedOperation::Adopt,
            _ => ApprovedOperation::Update,
        };
        let steps = manifests.iter().enumerate().map(|(position, manifest)| {
            Ok(Step {
                object: reference(catalog, blueprint, manifest)?,
                role: if position == 0 { Role::Target } else { Role::Companion },
                effect: Effect::Create { manifest: stamped(manifest, self.subject.id, self.revision) },
            })
        });
        let revised = Revised {
            inputs: inputs.clone(),
            refers_to: Vec::new(),
            offering_version: blueprint.version.clone(),
            requester: circumstances.requester.clone(),
        };
        let plan = Self {
            terms: Terms { cautions: blueprint.policy.cautions(&scope), ..self.terms.clone() },
            steps: steps
                .chain(generating(blueprint, &self.subject.namespace, &self.subject.name).into_iter().map(Ok))
                .collect::<Result<_>>()?,
            monthly_cost: blueprint.policy.monthly_cost(&scope).map_err(offering_fault)?,
            revises: Some(revised),
            manifests,
            inputs,
            circumstances,
            ..self
        };
        Ok(plan.needing(blueprint.policy.requirements(approved, &scope).map_err(offering_fault)?))
    }
}

/// They come after the target, which owns them.
pub(super) fn generating(blueprint: &Blueprint, namespace: &str, name: &str) -> Vec<Step> {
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

/// The settled inputs, or everything that is wrong along with `errors`.
pub(super) fn checked(
    declared: &Inputs,
    policy: &Policy,
    given: &Value,
    circumstances: &Circumstances,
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
        declared.settle(given, |inputs| circumstances.scope(inputs)).map_err(offering_fault)?;
    let mut misfits = declared.check(&inputs, &hidden);
    if circumstances.operation == Operation::Update.to_string() {
        misfits.extend(declared.check_locked(&inputs, &circumstances.previous));
    }
    match policy.objections(&circumstances.scope(&inputs), &declared.schema) {
        Ok(objections) => errors.extend(
            objections
                .into_iter()
                .filter(|objection| misfits.iter().all(|misfit| misfit.place != objection.place)),
        ),
        // A rule cannot be expected to cope with inputs of the wrong shape.
        Err(cause) if misfits.is_empty() => return Err(offering_fault(cause)),
        Err(_) => {}
    }
    errors.extend(misfits);
    if errors.is_empty() { Ok(inputs) } else { Err(Error::Invalid(errors)) }
}

pub(super) fn offering_fault(cause: String) -> Error {
    FieldError::at(
        &Default::default(),
        format!("The offering cannot handle these inputs. Tell the platform team: {cause}."),
    )
    .into()
}

pub(super) fn reference(catalog: &Catalog, blueprint: &Blueprint, manifest: &Value) -> Result<Reference> {
    let target = Target::deserialize(manifest).map_err(anyhow::Error::from)?;
    let plural = catalog.plurals.get(&target).cloned().ok_or_else(|| blueprint.lacking(&target))?;
    Ok(Reference::to(&Kind { target, plural }, manifest))
}

pub(super) fn stamped(manifest: &Value, resource: ResourceId, revision: i32) -> Value {
    let mut manifest = manifest.clone();
    let stamp = json!({"metadata": {"labels": {RESOURCE_LABEL: resource}, "annotations": {REVISION_ANNOTATION: revision.to_string()}}});
    json_patch::merge(&mut manifest, &stamp);
    manifest
}
