//! Tries an admitted plan against the cluster, so that a request fails at its review and not at its delivery.

use std::{collections::BTreeSet, sync::Arc};

use serde::Deserialize;
use serde_json::Value;

use crate::{
    catalog::{Blueprint, ExprContext, FieldError, secrets},
    cluster::{self, Cluster, WriteMode},
    crd::{CREATED_FOR_LABEL, Target, revision_of},
    model::{
        CheckSpec, Conflict, Effect, Error, Operation, Plan, Reference, Result, Role, Step,
        live::ACTION_MANAGER,
    },
    portal::{ClusterHandle, Portal, offerings::referenced_resources, resources::lock_name},
    store::objects,
    values::Path,
};

impl Portal {
    /// Also fills in the plan's checks, its grants, and the resources that its inputs refer to.
    pub(in crate::portal) async fn verify(&self, plan: &mut Plan) -> Result<()> {
        let cluster = self.clusters.get(&plan.placement.cluster)?;
        // Only a reapply gets this far while its offering is broken.
        let catalog = cluster.catalog();
        let blueprint = catalog.blueprint(&plan.offering).map(Arc::as_ref);
        // A new object reads what it picks again, such as a backup that may have expired since.
        if let Some(blueprint) = blueprint.filter(|_| plan.is_recreation()) {
            self.check_picks(&cluster, &blueprint.inputs, &plan.context, &plan.inputs, &Value::Null).await?;
        }
        if let (Some(revised), Some(blueprint)) = (&mut plan.revises, blueprint) {
            let context = &plan.context;
            if context.known_later.is_empty() {
                plan.checks = render_checks(&cluster, blueprint, context, &revised.inputs).await?;
            }
            self.check_picks(&cluster, &blueprint.inputs, context, &revised.inputs, &context.previous)
                .await?;
            if blueprint.inputs.picks().next().is_some() {
                let db = &mut *self.db.acquire().await?;
                revised.refers_to = referenced_resources(db, blueprint, context, &revised.inputs).await?;
            }
        }
        // A stack's components are tried each on its own. One that lacks values is tried once it has them.
        if plan.terms.components.is_some() || !plan.context.known_later.is_empty() {
            return self.check_names_unclaimed(plan).await;
        }
        self.add_grants(&cluster, plan).await?;
        let (unclaimed, accepted) =
            tokio::join!(self.check_names_unclaimed(plan), dry_run(&cluster.client, blueprint, plan));
        unclaimed.and(accepted)?;
        if let (Operation::Create, Some(blueprint)) = (plan.operation, blueprint) {
            check_secrets_absent(&cluster.client, blueprint, plan).await?;
        }
        check_kept_secrets(&cluster.client, plan).await
    }

    async fn check_names_unclaimed(&self, plan: &Plan) -> Result<()> {
        let mut db = self.db.acquire().await?;
        lock_name(&mut db, plan).await?;
        for step in plan.steps.iter().filter(|step| step.manifest().is_some()) {
            let claim = objects::find(&mut db, &plan.placement.cluster, &step.object).await?;
            if claim.is_some_and(|claim| claim.resource_id != plan.resource_id) {
                return Err(step.object.name_taken());
            }
        }
        Ok(())
    }
}

/// The offering's checks that apply to these inputs.
pub(super) async fn render_checks(
    cluster: &ClusterHandle,
    blueprint: &Blueprint,
    context: &ExprContext,
    inputs: &Value,
) -> Result<Vec<CheckSpec>> {
    let mut specs = Vec::new();
    for check in &blueprint.checks {
        let Some(manifest) = check.render(blueprint, inputs, context).map_err(Error::offering_fault)? else {
            continue;
        };
        let target = Target::deserialize(&manifest).map_err(anyhow::Error::from)?;
        let Some((kind, _)) = cluster.cached_kind(&target).await? else {
            return Err(Error::offering_fault(format!("{} is not installed", target.kind)));
        };
        specs.push(CheckSpec {
            name: check.name.clone(),
            title: check.title.clone(),
            object: Reference::to(&kind, &manifest),
            timeout_seconds: check.timeout.as_secs(),
            judging: check.result_rules.clone(),
            manifest,
        });
    }
    Ok(specs)
}

/// A requester who can choose a Secret's name must not be able to point the resource at someone else's Secret.
async fn check_secrets_absent(client: &Cluster, blueprint: &Blueprint, plan: &Plan) -> Result<()> {
    let object = plan.manifests.first().cloned().unwrap_or_default();
    let credentials =
        blueprint.secret_name(&ExprContext { object, ..plan.context.clone() }.scope(&plan.inputs));
    let generating = plan.steps.iter().filter(|step| matches!(step.effect, Effect::Generate { .. }));
    let secrets: BTreeSet<_> = generating.map(|step| step.object.name.clone()).chain(credentials).collect();
    for secret in secrets {
        if client.secret(&plan.placement.namespace, &secret).await?.is_some() {
            return Err(Conflict::NameTaken.because(format!(
                "The Secret {secret}, which would hold the credentials, exists already. Choose another name."
            )));
        }
    }
    Ok(())
}

/// Fails unless the Secret for the secret inputs is the resource's own, and has each value that the plan keeps. An adoption
/// gets a caution if that Secret would lose values.
async fn check_kept_secrets(client: &Cluster, plan: &mut Plan) -> Result<()> {
    for step in &plan.steps {
        let Effect::StoreSecrets { kept } = &step.effect else { continue };
        let live = client.get(step.object.address()).await?.unwrap_or_default();
        let is_own = live["metadata"]["labels"][CREATED_FOR_LABEL] == plan.resource_id.to_string();
        let owner = &live["metadata"]["ownerReferences"][0]["uid"];
        if !live.is_null() && !is_own && (owner.is_null() || *owner != plan.context.object["metadata"]["uid"])
        {
            return Err(if plan.operation == Operation::Create {
                step.object.name_taken()
            } else {
                Conflict::NameTaken.because(format!(
                    "The {} was not created for this resource. Delete it, and give the secret inputs again.",
                    step.object
                ))
            });
        }
        let keys = live["data"].as_object().into_iter().flat_map(|data| data.keys());
        let dropped: Vec<_> = keys.filter(|key| plan.inputs[key].is_null()).map(String::as_str).collect();
        if plan.operation == Operation::Adopt && !dropped.is_empty() {
            let caution = format!(
                "The {} loses the value of {}. Give it again to keep it.",
                step.object,
                dropped.join(" and ")
            );
            plan.terms.cautions.push(caution);
        }
        // A request that failed after its target was applied has left the value from before it.
        let is_lost = |(name, keys): &(&String, &Vec<String>)| {
            keys.iter().all(|key| live["data"][key].is_null())
                || revision_of(&live) < secrets::set_in_revision(&plan.inputs[name])
        };
        let refuse = |(name, _): (&String, _)| {
            FieldError::at(
                &Path::of(&[name]),
                format!("The {} does not have this value. Give it again.", step.object),
            )
        };
        Error::if_any(kept.iter().filter(is_lost).map(refuse).collect())?;
    }
    Ok(())
}

/// Dry-runs every step and check, and reports the API server's errors on the inputs that caused them.
async fn dry_run(client: &Cluster, blueprint: Option<&Blueprint>, plan: &Plan) -> Result<()> {
    let mut errors = Vec::new();
    for (position, step) in plan.steps.iter().filter(|step| step.body().is_some()).enumerate() {
        let Err(error) = dry_run_step(client, step).await else { continue };
        if error.is_rbac_denial() || matches!(error.code(), None | Some(404)) {
            return Err(error.into());
        }
        if error.code() == Some(409) {
            return Err(step.object.name_taken());
        }
        let is_from_inputs = step.manifest().is_some() && step.role != Role::Product;
        for (field, message) in error.field_errors() {
            errors.push(match blueprint {
                Some(blueprint) if is_from_inputs => {
                    blueprint.error_for_manifest_field(&plan.manifests, position, &field, &message)
                }
                _ => FieldError::on(&field, &message),
            });
        }
    }
    Error::if_any(errors)?;
    for check in &plan.checks {
        let (object, manifest) = check.attempt(plan.id, 0);
        match client.create(object.address(), &manifest, WriteMode::DryRun).await {
            Err(refusal) if refusal.code() == Some(422) => {
                return Err(Error::offering_fault(format!(
                    "The cluster refuses the check \"{}\": {refusal}",
                    check.name
                )));
            }
            created => created?,
        };
    }
    Ok(())
}

/// Sends no resource version, because a status write in between is no reason to refuse.
async fn dry_run_step(client: &Cluster, step: &Step) -> cluster::Result<Value> {
    let at = step.object.address();
    match &step.effect {
        Effect::Create { manifest } => client.create(at, manifest, WriteMode::DryRun).await,
        Effect::Apply { manifest, .. } => client.apply(at, manifest, &Value::Null, WriteMode::DryRun).await,
        Effect::Patch { patch, of_status: true, .. } => {
            client.patch_status(at, patch, ACTION_MANAGER, WriteMode::DryRun).await
        }
        Effect::Patch { patch, .. } => client.patch(at, patch, ACTION_MANAGER, WriteMode::DryRun).await,
        Effect::Delete
        | Effect::Discard { .. }
        | Effect::Generate { .. }
        | Effect::StoreSecrets { .. }
        | Effect::Prepare { .. } => Ok(Value::Null),
    }
}
