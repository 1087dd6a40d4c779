//! Runs each kind of step against the cluster. Every step is idempotent, because it may be retried, or run late by a
//! worker that has lost its lease.

use serde_json::{Value, json};

use super::{
    owned_secret::OwnedSecret,
    step_result::{Outcome, StepError, StepResult},
};
use crate::{
    catalog::{Catalog, secrets::SecretValues},
    cluster::{Cluster, WriteMode},
    crd::{ACTION_ANNOTATION, revision_of},
    model::{
        Effect, FailureCode, Object, Operation, Pin, Reference, Request, Role, Step,
        live::{ACTION_MANAGER, LiveChange, LiveObject},
    },
    store::{
        Pool,
        queue::{self, Lease},
        requests, resources,
    },
    values::leaves,
};

/// Runs the steps of one request, under a worker's lease.
pub(super) struct StepRunner<'a> {
    pub db: &'a Pool,
    pub client: &'a Cluster,
    pub catalog: &'a Catalog,
    pub lease: Lease,
    pub request: &'a Request,
    /// The new values of the request's secret inputs.
    pub secrets: &'a SecretValues,
}

impl StepRunner<'_> {
    /// `object` is the resource's record of the step's object, if it has one.
    pub async fn run(&self, step: &Step, object: Option<&Object>) -> Outcome {
        let address = step.object.address();
        match (&step.effect, object) {
            (Effect::Generate { keys }, _) => self.secret(&step.object).generate(keys).await,
            (Effect::StoreSecrets { kept }, _) => {
                self.secret(&step.object).store_inputs(kept, self.secrets).await
            }
            (Effect::Patch { patch, of_status, uid, unless_changed }, _) => {
                let live = self.client.get(address).await?.filter(|live| live["metadata"]["uid"] == *uid);
                let live = live.ok_or_else(|| StepError::gone(&step.object))?;
                if is_already_patched(&live, self.request) {
                    return Ok(StepResult::of(&live));
                }
                self.must_be_unchanged(unless_changed).await?;
                self.record(&step.live_changes(LiveObject::unmanaged(self.catalog, &live))).await?;
                self.patch_once(&step.object, patch, *of_status, &live).await
            }
            (Effect::Discard { uid, .. }, _) => {
                Ok(self.client.delete(address, uid).await.map(|()| StepResult::default())?)
            }
            // The object was created earlier and has since been deleted, so do not create it again.
            (_, None) => Ok(StepResult::default()),
            // The observer has seen the object, so an earlier attempt created it.
            (Effect::Create { .. }, Some(object))
                if object.uid.is_some()
                    && (self.request.operation == Operation::Create || step.role == Role::Product) =>
            {
                Ok(StepResult::default())
            }
            (Effect::Create { manifest }, Some(object)) => {
                self.create_once(&step.object, manifest, object).await
            }
            (Effect::Apply { manifest, yields, takes_over, .. }, Some(object)) => {
                let object = Object { uid: object.uid.clone().or(takes_over.clone()), ..object.clone() };
                self.apply(&step.object, manifest, *yields, &object).await
            }
            (Effect::Prepare { patch }, Some(object)) => {
                self.prepare_deletion(&step.object, patch, object).await
            }
            (Effect::Delete, Some(object)) => {
                let live = self.client.get(address).await?.filter(|live| object.is(live));
                if let Some(uid) = live.and_then(|live| StepResult::of(&live).uid) {
                    self.client.delete(address, &uid).await?;
                }
                Ok(StepResult::default())
            }
        }
    }

    fn secret<'a>(&'a self, reference: &'a Reference) -> OwnedSecret<'a> {
        OwnedSecret { db: self.db, client: self.client, request: self.request, reference }
    }

    async fn create_once(&self, reference: &Reference, manifest: &Value, object: &Object) -> Outcome {
        match self.client.create(reference.address(), manifest, WriteMode::Real).await {
            Ok(live) => {
                Ok(StepResult { created: true, will_be_observed: object.is(&live), ..StepResult::of(&live) })
            }
            Err(error) if error.code() == Some(409) => match self.client.get(reference.address()).await? {
                // An earlier attempt created the object, but ended before it could record that.
                Some(live) if object.is(&live) => Ok(StepResult::of(&live)),
                Some(_) => Err(StepError::refusal(
                    FailureCode::NameTaken,
                    format!("Someone else has created a {reference} in {} meanwhile.", reference.location()),
                )),
                None => Err(StepError::Outage(error.to_string())),
            },
            Err(error) => Err(error.into()),
        }
    }

    async fn apply(&self, reference: &Reference, manifest: &Value, yields: bool, object: &Object) -> Outcome {
        let address = reference.address();
        let live = self
            .client
            .get(address)
            .await?
            .filter(|live| object.is(live))
            .ok_or_else(|| StepError::gone(reference))?;
        // A worker that has lost its lease must not restore an older revision.
        if revision_of(&live) > Some(self.request.revision)
            && requests::get(&mut *self.db.acquire().await?, self.request.id).await?.is_final
        {
            return Err(StepError::Outage("it has a later revision".into()));
        }
        let resource = resources::get(&mut *self.db.acquire().await?, object.resource_id).await?;
        let applied = LiveObject::of(self.catalog, &resource, object, &live).applying(manifest, !yields);
        if let Some(contested) = applied.contested.filter(|_| yields) {
            return Err(StepError::refusal(FailureCode::ContestedField, contested));
        }
        self.record(&applied.changes).await?;
        let changed = async {
            let live = self.client.remove_fields(address, live, &applied.removals).await?;
            let live = self.client.apply(address, manifest, &live, WriteMode::Real).await?;
            match self.request.operation {
                Operation::Adopt => self.client.remove_other_managers(address, &live).await,
                _ => Ok(live),
            }
        };
        changed.await.map(|live| StepResult::of(&live)).map_err(StepError::of_write)
    }

    /// Records the live values that a step is about to change, since they may have changed while the request waited.
    async fn record(&self, changes: &[LiveChange]) -> std::result::Result<(), StepError> {
        if let Some(failure) = self.request.unconfirmed(changes) {
            return Err(StepError::Refused(failure));
        }
        if !self.request.terms.unrecorded(changes).is_empty() {
            let mut tx = self.db.begin().await?;
            resources::lock(&mut tx, self.request.resource_id).await?;
            if !queue::advance(&mut tx, self.lease, None).await? {
                return Err(StepError::Outage("another worker has taken over".into()));
            }
            requests::record_live_changes(&mut tx, self.request.id, changes).await?;
            tx.commit().await?;
        }
        Ok(())
    }

    async fn prepare_deletion(&self, reference: &Reference, patch: &Value, object: &Object) -> Outcome {
        let Some(live) = self.client.get(reference.address()).await?.filter(|live| object.is(live)) else {
            return Ok(StepResult::default());
        };
        if leaves(patch).into_iter().any(|(path, value)| path.get(&live).unwrap_or(&Value::Null) != value) {
            let mut patch = patch.clone();
            patch["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].clone();
            self.client
                .patch(reference.address(), &patch, ACTION_MANAGER, WriteMode::Real)
                .await
                .map_err(StepError::of_write)?;
        }
        Ok(StepResult::default())
    }

    async fn must_be_unchanged(&self, pins: &[Pin]) -> std::result::Result<(), StepError> {
        for pin in pins {
            let object = &pin.object;
            let live = self.client.get(object.address()).await?.unwrap_or_default();
            if !pin.matches(&live) {
                let message = format!(
                    "The text in {object} has changed since this was requested, so nothing was done. Read the new one, and ask again."
                );
                return Err(StepError::refusal(FailureCode::EvidenceChanged, message));
            }
        }
        Ok(())
    }

    /// Applies a patch at most once. A normal patch writes the request's id to an annotation. A status patch cannot,
    /// so its `resourceVersion` is recorded first, and it is never sent for another version.
    async fn patch_once(
        &self,
        reference: &Reference,
        patch: &Value,
        of_status: bool,
        live: &Value,
    ) -> Outcome {
        let version = live["metadata"]["resourceVersion"].as_str();
        if of_status && self.request.sent_on.is_some() && self.request.sent_on.as_deref() != version {
            let message = format!(
                "An attempt was cut off, and {reference} has changed since, so it may have taken effect. Look at it, and retry if it did not."
            );
            return Err(StepError::refusal(FailureCode::OutcomeUnknown, message));
        }
        // This also stops a worker that has lost its lease. If it loses it later, the version precondition stops it.
        if !queue::set_sent_on(&mut *self.db.acquire().await?, self.lease, version).await? {
            return Err(StepError::Outage("another worker has taken over".into()));
        }
        let mut patch = patch.clone();
        patch["metadata"]["resourceVersion"] = json!(version);
        let sent = if of_status {
            keep_other_conditions(&mut patch, live);
            self.client
                .patch_status(reference.address(), &patch, &status_manager(self.request), WriteMode::Real)
                .await
        } else {
            patch["metadata"]["annotations"][ACTION_ANNOTATION] = json!(self.request.id);
            self.client.patch(reference.address(), &patch, ACTION_MANAGER, WriteMode::Real).await
        };
        if sent.as_ref().is_err_and(|error| error.code().is_some()) && self.request.sent_on.is_none() {
            queue::set_sent_on(&mut *self.db.acquire().await?, self.lease, None).await?;
        }
        sent.map(|live| StepResult::of(&live)).map_err(StepError::of_write)
    }
}

fn status_manager(request: &Request) -> String {
    format!("{ACTION_MANAGER}-{}", request.id)
}

/// Whether an earlier attempt has already applied this request's patch.
fn is_already_patched(live: &Value, request: &Request) -> bool {
    let mut managers = live["metadata"]["managedFields"].as_array().into_iter().flatten();
    live["metadata"]["annotations"][ACTION_ANNOTATION] == request.id.to_string()
        || managers.any(|entry| entry["manager"] == status_manager(request))
}

/// Adds the live object's other conditions to the patch, because a merge patch replaces the whole list.
fn keep_other_conditions(patch: &mut Value, live: &Value) {
    let Some(conditions) = patch.pointer_mut("/status/conditions").and_then(Value::as_array_mut) else {
        return;
    };
    let others = live["status"]["conditions"].as_array().into_iter().flatten();
    let others: Vec<_> =
        others.filter(|other| conditions.iter().all(|ours| ours["type"] != other["type"])).cloned().collect();
    conditions.splice(..0, others);
}
