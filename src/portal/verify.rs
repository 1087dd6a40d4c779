//! The checks on a plan that need the database or the cluster.

use serde_json::Value;

use super::{
    Conflict, Error, Plan, Portal, Result, effects::contested, render::offering_fault, submit::name_taken,
};
use crate::{
    catalog::{Blueprint, Circumstances, FieldError},
    cluster::{self, Claim, Mode},
    health::drift::ACTION_MANAGER,
    store::{
        objects::{self, Role},
        requests::Operation,
        steps::{Effect, Step},
    },
};

impl Portal {
    /// It fills in the checks, the quota, and what the inputs refer to.
    pub(super) async fn verify(&self, plan: &mut Plan) -> Result<()> {
        let blueprint = self.catalog().blueprint(&plan.subject.offering).cloned();
        if let (Some(revised), Some(blueprint)) = (&plan.revises, &blueprint) {
            plan.checks = self.checks_for(blueprint, plan, &revised.inputs).await?;
        }
        if let (Some(revised), Some(blueprint)) = (&mut plan.revises, &blueprint) {
            self.must_be_pickable(
                &blueprint.inputs,
                &plan.circumstances,
                &revised.inputs,
                &plan.circumstances.previous,
            )
            .await?;
            let db = &mut *self.db.acquire().await?;
            revised.refers_to = self.referred_to(db, blueprint, &plan.circumstances, &revised.inputs).await?;
            let (offering, growth) = (&plan.subject.offering, plan.growth());
            let allowance = self.allowance(db, &plan.subject.team).await?;
            plan.quota = allowance.map(|allowance| allowance.with(offering, growth));
            plan.quota.as_ref().map(|quota| quota.must_fit(offering, growth)).transpose()?;
        }
        let (unclaimed, tried) =
            tokio::join!(self.must_be_unclaimed(plan), self.dry_run(blueprint.as_deref(), plan));
        unclaimed.and(tried)?;
        match blueprint.filter(|_| plan.operation == Operation::Create) {
            Some(blueprint) => self.secret_must_be_new(&blueprint, plan).await,
            None => Ok(()),
        }
    }

    /// Whoever picks a Secret's name must not be able to aim the resource at someone else's.
    async fn secret_must_be_new(&self, blueprint: &Blueprint, plan: &Plan) -> Result<()> {
        let object = plan.manifests.first().cloned().unwrap_or_default();
        let expected = Circumstances { object, ..plan.circumstances.clone() };
        let generated = plan
            .steps
            .iter()
            .filter(|step| matches!(step.effect, Effect::Generate { .. }))
            .map(|step| step.object.name.clone());
        let secrets: std::collections::BTreeSet<_> =
            generated.chain(blueprint.secret_name(&expected.scope(&plan.inputs))).collect();
        for secret in secrets {
            if self.cluster.secret(&expected.namespace, &secret).await?.is_some() {
                return Err(Conflict::NameTaken.saying(format!("The Secret {secret}, which would hold the credentials, exists already. Choose another name.")));
            }
        }
        Ok(())
    }

    async fn must_be_unclaimed(&self, plan: &Plan) -> Result<()> {
        let mut db = self.db.acquire().await?;
        for step in plan.steps.iter().filter(|step| step.manifest().is_some()) {
            let claim = objects::find(&mut db, &plan.subject.cluster, &step.object).await?;
            if claim.is_some_and(|claim| claim.resource_id != plan.subject.id) {
                return Err(name_taken(&step.object));
            }
        }
        Ok(())
    }

    /// Asks the API server about every step, and puts its complaints on the inputs behind them.
    async fn dry_run(&self, blueprint: Option<&Blueprint>, plan: &Plan) -> Result<()> {
        let mut errors = Vec::new();
        for (position, step) in plan.steps.iter().filter(|step| step.body().is_some()).enumerate() {
            let Err(error) = self.try_step(step, plan.terms.git.is_some()).await else { continue };
            match error {
                _ if error.is_lack_of_rights() => return Err(error.into()),
                _ if matches!(step.effect, Effect::Apply { .. }) && !error.conflicts().is_empty() => {
                    return Err(Conflict::ContestedField.saying(contested(&step.object, error.conflicts())));
                }
                cluster::Error::Refused { code: 409, .. } => return Err(name_taken(&step.object)),
                cluster::Error::Outage(_) | cluster::Error::Refused { code: 404, .. } => {
                    return Err(error.into());
                }
                refusal => {
                    let is_rendered = step.manifest().is_some() && step.role != Role::Product;
                    errors.extend(refusal.complaints().into_iter().map(|(field, message)| {
                        match blueprint.filter(|_| is_rendered) {
                            Some(blueprint) => blueprint.blame(&plan.manifests, position, &field, &message),
                            None => FieldError::on(&field, &message),
                        }
                    }));
                }
            }
        }
        for check in &plan.checks {
            let (object, manifest) = check.attempt(plan.id, 0);
            match self.cluster.create(object.address(), &manifest, Mode::DryRun).await {
                Err(refusal) if refusal.code() == Some(422) && errors.is_empty() => {
                    return Err(offering_fault(format!(
                        "The cluster refuses the check \"{}\": {refusal}",
                        check.name
                    )));
                }
                Err(error) if errors.is_empty() => return Err(error.into()),
                _ => {}
            }
        }
        if errors.is_empty() { Ok(()) } else { Err(Error::Invalid(errors)) }
    }

    /// No version is sent, since a status write in between is no reason to refuse.
    /// In Git, the fields are the sync's to manage.
    async fn try_step(&self, step: &Step, is_in_git: bool) -> cluster::Result<Value> {
        let (cluster, at) = (&self.cluster, step.object.address());
        match &step.effect {
            Effect::Create { manifest } => cluster.create(at, manifest, Mode::DryRun).await,
            Effect::Apply { manifest, yields, .. } => {
                let claim = if *yields && !is_in_git { Claim::Yield } else { Claim::Take };
                cluster.apply(at, manifest, &Value::Null, claim, Mode::DryRun).await
            }
            Effect::Patch { patch, of_status: true, .. } => {
                cluster.patch_status(at, patch, ACTION_MANAGER, Mode::DryRun).await
            }
            Effect::Patch { patch, .. } => cluster.patch(at, patch, ACTION_MANAGER, Mode::DryRun).await,
            Effect::Delete | Effect::Discard { .. } | Effect::Generate { .. } => Ok(Value::Null),
        }
    }
}
