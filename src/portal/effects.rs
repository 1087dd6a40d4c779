//! What each kind of step does to the cluster. A step may be attempted again, also by a worker that wakes
//! up late, and takes effect once.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Portal;
use crate::{
    cluster::{self, Claim, Mode},
    crd::{ACTION_ANNOTATION, MADE_FOR_LABEL, revision_of},
    health::drift::{self, ACTION_MANAGER},
    store::{
        objects::{self, Object, Reference, Role},
        queue::{self, Lease},
        requests::{self, Failure, Operation, Request},
        steps::{Effect, Pin, Step},
    },
    values::Path,
};

/// What a step achieved.
#[derive(Default)]
pub(super) struct Done {
    pub uid: Option<String>,
    pub generation: Option<i64>,
    /// Whether this very attempt brought the object into being.
    pub created: bool,
}

pub(super) enum Setback {
    Outage(String),
    Refusal(Failure),
}

type Outcome = Result<Done, Setback>;

impl Done {
    fn with(live: &Value) -> Self {
        let metadata = &live["metadata"];
        Self {
            uid: metadata["uid"].as_str().map(Into::into),
            generation: metadata["generation"].as_i64(),
            created: false,
        }
    }
}

impl Setback {
    pub fn refusal(code: &str, message: String) -> Self {
        Self::Refusal(Failure { code: code.into(), message })
    }

    fn gone(object: &Reference) -> Self {
        Self::refusal("object_missing", format!("{object} has gone from the cluster meanwhile."))
    }

    /// For a write that was tied to a version of the object.
    fn of_write(object: &Reference, error: cluster::Error) -> Self {
        match (error.code(), error.conflicts()) {
            (Some(409), held) if held.is_empty() => {
                Self::Outage(format!("the object keeps changing: {error}"))
            }
            (Some(409), held) => Self::refusal("contested_field", contested(object, held)),
            _ => error.into(),
        }
    }
}

impl From<cluster::Error> for Setback {
    fn from(error: cluster::Error) -> Self {
        match error {
            cluster::Error::Outage(cause) => Self::Outage(cause),
            refusal => Self::refusal("refused_by_cluster", refusal.to_string()),
        }
    }
}

impl From<sqlx::Error> for Setback {
    fn from(error: sqlx::Error) -> Self {
        Self::Outage(error.to_string())
    }
}

/// `held` pairs each field with its manager.
pub(super) fn contested(object: &Reference, held: Vec<(String, String)>) -> String {
    let held = held.into_iter().filter(|(_, manager)| !drift::is_ours(manager));
    let held: Vec<_> = held.map(|(field, manager)| format!("{manager} manages {field}")).collect();
    format!("In {object}, {}. Put that back or keep it first, or ask to overwrite it.", held.join(", and "))
}

impl Portal {
    /// `object` is the resource's record of the step's object, if it has one.
    pub(super) async fn perform(
        &self,
        lease: Lease,
        request: &Request,
        step: &Step,
        object: Option<&Object>,
    ) -> Outcome {
        let at = step.object.address();
        match (&step.effect, object) {
            (Effect::Generate { keys }, _) => self.generate(request, &step.object, keys).await,
            (Effect::Patch { patch, of_status, uid, unless_changed }, _) => {
                let live = self.cluster.get(at).await?.filter(|live| live["metadata"]["uid"] == *uid);
                let live = live.ok_or_else(|| Setback::gone(&step.object))?;
                if has_taken(&live, request) {
                    return Ok(Done::with(&live));
                }
                self.must_be_unchanged(unless_changed).await?;
                self.patch_once(lease, request, &step.object, patch, *of_status, &live).await
            }
            (Effect::Discard { uid }, _) => {
                Ok(self.cluster.delete(at, uid).await.map(|()| Done::default())?)
            }
            // It has been and gone.
            (_, None) => Ok(Done::default()),
            // The observer has seen it, so an earlier attempt got through.
            (Effect::Create { .. }, Some(object))
                if object.uid.is_some()
                    && (request.operation == Operation::Create || step.role == Role::Product) =>
            {
                Ok(Done::default())
            }
            (Effect::Create { manifest }, Some(object)) => {
                self.create_once(&step.object, manifest, object).await
            }
            (Effect::Apply { manifest, yields, .. }, Some(object)) => {
                self.apply_over(request, &step.object, manifest, *yields, object).await
            }
            (Effect::Delete, Some(object)) => {
                let live = self.cluster.get(at).await?.filter(|live| object.is(live));
                if let Some(uid) = live.and_then(|live| Done::with(&live).uid) {
                    self.cluster.delete(at, &uid).await?;
                }
                Ok(Done::default())
            }
        }
    }

    async fn create_once(&self, reference: &Reference, manifest: &Value, object: &Object) -> Outcome {
        match self.cluster.create(reference.address(), manifest, Mode::Real).await {
            Ok(live) => Ok(Done { created: true, ..Done::with(&live) }),
            Err(error) if error.code() == Some(409) => match self.cluster.get(reference.address()).await? {
                // An earlier attempt got through, and ended before it could say so.
                Some(live) if object.is(&live) => Ok(Done::with(&live)),
                Some(_) => Err(Setback::refusal(
                    "name_taken",
                    format!("Someone else has made a {reference} in {} meanwhile.", reference.namespace),
                )),
                None => Err(Setback::Outage(error.to_string())),
            },
            Err(error) => Err(error.into()),
        }
    }

    async fn apply_over(
        &self,
        request: &Request,
        reference: &Reference,
        manifest: &Value,
        yields: bool,
        object: &Object,
    ) -> Outcome {
        let at = reference.address();
        let live = self
            .cluster
            .get(at)
            .await?
            .filter(|live| object.is(live))
            .ok_or_else(|| Setback::gone(reference))?;
        // A worker that wakes up late must not bring an older revision back.
        if revision_of(&live) > Some(request.revision)
            && requests::get(&mut *self.db.acquire().await?, request.id)
                .await?
                .is_none_or(|stored| stored.is_final)
        {
            return Err(Setback::Outage("it has a later revision".into()));
        }
        let held = drift::held_by_others(&object.manifest, manifest, &live);
        if yields && !held.is_empty() {
            return Err(Setback::refusal("contested_field", contested(reference, held)));
        }
        let changed = async {
            if yields {
                return self.cluster.apply(at, manifest, &live, Claim::Yield, Mode::Real).await;
            }
            // What we drop goes only once nobody else has a share in it.
            let live = if held.is_empty() {
                live
            } else {
                self.cluster
                    .remove_fields(at, &live, held.into_iter().map(|(field, _)| field).collect())
                    .await?
            };
            let applied = self.cluster.apply(at, manifest, &live, Claim::Take, Mode::Real).await?;
            if request.operation == Operation::Adopt {
                self.cluster.take_over(at, &applied).await
            } else {
                self.cluster.end_sharing(at, applied).await
            }
        };
        changed.await.map(|live| Done::with(&live)).map_err(|error| Setback::of_write(reference, error))
    }

    /// The values exist only here and in the cluster.
    async fn generate(&self, request: &Request, secret: &Reference, keys: &[String]) -> Outcome {
        let target =
            objects::of(&mut *self.db.acquire().await?, request.resource_id).await?.into_iter().next();
        let Some(Object { reference: owner, uid: Some(uid), .. }) = target else {
            return Ok(Done::default());
        };
        match self.cluster.get(secret.address()).await? {
            Some(live) if live["metadata"]["ownerReferences"][0]["uid"] == uid => return Ok(Done::default()),
            // An earlier object's, which the cluster is about to collect.
            Some(live)
                if live["metadata"]["labels"][MADE_FOR_LABEL] == request.resource_id.to_string()
                    && live["metadata"]["ownerReferences"].is_array() =>
            {
                return Err(Setback::Outage(format!("the earlier {secret} has not gone yet")));
            }
            Some(_) => {
                return Err(Setback::refusal(
                    "name_taken",
                    format!("There is a {secret} that this resource does not own."),
                ));
            }
            None => {}
        }
        let metadata = json!({
            "name": secret.name,
            "labels": {MADE_FOR_LABEL: request.resource_id},
            "ownerReferences": [{"apiVersion": owner.kind.target.api_version, "kind": owner.kind.target.kind, "name": owner.name, "uid": uid}],
        });
        let values: Value = keys.iter().map(|key| (key, hex::encode(rand::random::<[u8; 24]>()))).collect();
        let manifest =
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": values});
        self.cluster
            .post(secret.address(), &manifest, Mode::Real)
            .await
            .map(|_| Done::default())
            .map_err(|error| Setback::of_write(secret, error))
    }

    async fn must_be_unchanged(&self, pins: &[Pin]) -> Result<(), Setback> {
        for Pin { object, path, sha256 } in pins {
            let live = self.cluster.get(object.address()).await?.unwrap_or_default();
            if fingerprint(path.parse::<Path>().ok().and_then(|path| path.get(&live))) != *sha256 {
                let message = format!(
                    "The text in {object} has changed since this was requested, so nothing was done. Read the new one, and ask again."
                );
                return Err(Setback::refusal("evidence_changed", message));
            }
        }
        Ok(())
    }

    /// A patch of the object leaves the request's id on it. A status has no room for that, so there the
    /// version that it is sent for is noted first, and it is never sent for a second one.
    async fn patch_once(
        &self,
        lease: Lease,
        request: &Request,
        reference: &Reference,
        patch: &Value,
        of_status: bool,
        live: &Value,
    ) -> Outcome {
        let version = live["metadata"]["resourceVersion"].as_str();
        if of_status && request.sent_on.is_some() && request.sent_on.as_deref() != version {
            let message = format!(
                "An attempt was cut off, and {reference} has changed since, so it may have taken effect. Look at it, and retry if it did not."
            );
            return Err(Setback::refusal("outcome_unknown", message));
        }
        // This also stops a late worker: whatever happens after it changes the version.
        if !queue::set_sent_on(&mut *self.db.acquire().await?, lease, version).await? {
            return Err(Setback::Outage("another worker has taken over".into()));
        }
        let mut patch = patch.clone();
        patch["metadata"]["resourceVersion"] = json!(version);
        let sent = if of_status {
            keep_other_conditions(&mut patch, live);
            self.cluster.patch_status(reference.address(), &patch, &status_manager(request), Mode::Real).await
        } else {
            patch["metadata"]["annotations"][ACTION_ANNOTATION] = json!(request.id);
            self.cluster.patch(reference.address(), &patch, ACTION_MANAGER, Mode::Real).await
        };
        if sent.as_ref().is_err_and(|error| error.code().is_some()) && request.sent_on.is_none() {
            queue::set_sent_on(&mut *self.db.acquire().await?, lease, None).await?;
        }
        sent.map(|live| Done::with(&live)).map_err(|error| Setback::of_write(reference, error))
    }
}

pub(super) fn fingerprint(text: Option<&Value>) -> String {
    hex::encode(Sha256::digest(json!(text).to_string()))
}

fn status_manager(request: &Request) -> String {
    format!("{ACTION_MANAGER}-{}", request.id)
}

/// Whether an earlier attempt's patch has left its mark.
fn has_taken(live: &Value, request: &Request) -> bool {
    let mut managers = live["metadata"]["managedFields"].as_array().into_iter().flatten();
    live["metadata"]["annotations"][ACTION_ANNOTATION] == request.id.to_string()
        || managers.any(|entry| entry["manager"] == status_manager(request))
}

/// A merge patch replaces a list whole.
fn keep_other_conditions(patch: &mut Value, live: &Value) {
    let Some(conditions) = patch.pointer_mut("/status/conditions").and_then(Value::as_array_mut) else {
        return;
    };
    let others = live["status"]["conditions"].as_array().into_iter().flatten();
    let others: Vec<_> =
        others.filter(|other| conditions.iter().all(|ours| ours["type"] != other["type"])).cloned().collect();
    conditions.splice(..0, others);
}
