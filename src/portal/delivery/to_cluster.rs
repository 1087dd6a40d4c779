//! Delivers a request directly to its cluster, and records each step as it is done.

use serde_json::Value;
use sqlx::PgConnection;

use super::{
    cluster_steps::StepRunner,
    outcome::Held,
    step_result::{StepError, StepResult},
};
use crate::{
    model::{
        Effect, FailureCode, Object, Operation, Phase, Request, Result, Role, Step, describe_outage,
        lifecycle::Event,
    },
    portal::{ClusterHandle, Portal},
    store::{
        objects::{self, AssessedBy},
        queue::Lease,
        resources,
    },
    values::{Path, leaves},
};

impl Portal {
    pub(super) async fn deliver_to_cluster(
        &self,
        cluster: &ClusterHandle,
        lease: Lease,
        request: Request,
    ) -> Result<()> {
        // This comes before the first step, so that nothing is delivered without the values that it needs.
        let Some(secrets) = &self.held_secrets(&request).await? else {
            let message = "The portal's secret key has changed, so it cannot read this request's secret inputs. Retry, and give them again.";
            return self
                .conclude(lease, &request, Event::Fail(FailureCode::SecretUnavailable.because(message)))
                .await;
        };
        let catalog = &cluster.catalog();
        let runner =
            StepRunner { db: &self.db, client: &cluster.client, catalog, lease, request: &request, secrets };
        let mut last_step = None;
        for (position, step) in request.steps.iter().enumerate().skip(request.steps_done) {
            let object =
                objects::find(&mut *self.db.acquire().await?, &request.cluster, &step.object).await?;
            let object = object.filter(|object| object.resource_id == request.resource_id);
            let result = match runner.run(step, object.as_ref()).await {
                Ok(result) => result,
                Err(StepError::Outage(cause)) => {
                    return self.postpone(lease, &describe_outage(&cause), None).await;
                }
                Err(StepError::Refused(failure)) => {
                    return self.conclude(lease, &request, Event::Fail(failure)).await;
                }
                Err(StepError::Database(error)) => return Err(error.into()),
            };
            let Some(mut held) = self.advance(lease, &request, position + 1).await? else {
                return self.undo_if_too_late(cluster, &request, step, result).await;
            };
            if let Some(object) = &object {
                record_step(&mut held.tx, &request, step, object, &result).await?;
            }
            // The last step is committed together with the end of the request.
            if position + 1 < request.steps.len() {
                held.tx.commit().await?;
            } else {
                last_step = Some(held);
            }
        }
        if last_step.is_none() {
            last_step = self.advance(lease, &request, request.steps.len()).await?;
        }
        match last_step {
            Some(held) => {
                self.finish_delivered(cluster, held, Request { steps_done: request.steps.len(), ..request })
                    .await
            }
            None => Ok(()),
        }
    }

    async fn finish_delivered(
        &self,
        cluster: &ClusterHandle,
        mut held: Held,
        request: Request,
    ) -> Result<()> {
        let released = match request.operation {
            Operation::Delete => objects::of(&mut held.tx, request.resource_id).await?,
            _ => Vec::new(),
        };
        self.finish(held, &request, Event::Deliver).await?;
        // An orphaned object, or another with the same name, keeps running.
        if let Some(target) = released.first()
            && let Some(live) = cluster.client.get(target.reference.address()).await?
        {
            self.register_unmanaged(cluster, &target.reference, &live, AssessedBy::UrgentRecheck).await?;
        }
        Ok(())
    }

    /// A worker that stalled past its lease may have created an object for a resource that has been deleted since.
    async fn undo_if_too_late(
        &self,
        cluster: &ClusterHandle,
        request: &Request,
        step: &Step,
        result: StepResult,
    ) -> Result<()> {
        let phase = resources::lock(&mut *self.db.acquire().await?, request.resource_id).await?.phase;
        if let Some(uid) = &result.uid
            && result.created
            && step.role != Role::Product
            && matches!(phase, Phase::Deleting | Phase::Deleted)
        {
            cluster.client.delete(step.object.address(), uid).await?;
        }
        Ok(())
    }
}

async fn record_step(
    tx: &mut PgConnection,
    request: &Request,
    step: &Step,
    object: &Object,
    result: &StepResult,
) -> Result<()> {
    let cluster = &request.cluster;
    match &step.effect {
        Effect::Delete if request.operation != Operation::Delete => {
            objects::release_one(tx, cluster, &step.object).await?
        }
        Effect::Patch { patch, .. } => {
            objects::record_write(
                tx,
                cluster,
                &step.object,
                None,
                Some(&with_patch(&object.manifest, patch)),
                AssessedBy::UrgentRecheck,
            )
            .await?;
            objects::await_generation(tx, cluster, &step.object, result.generation).await?;
        }
        _ => {
            let uid = result.uid.as_deref();
            let assessed_by =
                if result.will_be_observed { AssessedBy::Watch } else { AssessedBy::UrgentRecheck };
            objects::record_write(tx, cluster, &step.object, uid, step.manifest(), assessed_by).await?
        }
    }
    Ok(())
}

/// What an action patched counts as approved, for the fields that the manifest has.
fn with_patch(manifest: &Value, patch: &Value) -> Value {
    let mut manifest = manifest.clone();
    for (path, value) in leaves(patch).into_iter().filter(|(path, _)| *path != Path::of(&["apiVersion"])) {
        match path.get(&manifest) {
            Some(_) if value.is_null() => path.remove(&mut manifest),
            Some(_) => path.set(&mut manifest, value.clone()),
            None => {}
        }
    }
    manifest
}
