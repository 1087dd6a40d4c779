//! Writes the Secrets that a resource's target owns: the generated ones, and the one with the secret inputs.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use super::step_result::{Outcome, StepError, StepResult};
use crate::{
    catalog::secrets::SecretValues,
    cluster::{Cluster, WriteMode},
    crd::{CREATED_FOR_LABEL, REVISION_ANNOTATION, revision_of},
    model::{FailureCode, Object, Reference, Request, live::FIELD_MANAGER},
    store::{Pool, objects, requests},
};

pub(super) struct OwnedSecret<'a> {
    pub db: &'a Pool,
    pub client: &'a Cluster,
    pub request: &'a Request,
    pub reference: &'a Reference,
}

enum Found {
    /// The target has gone, so nothing could own the Secret.
    NoOwner,
    /// Holds the manifest of a new Secret, without its values.
    Absent(Value),
    Owned(Value),
    Foreign,
}

impl OwnedSecret<'_> {
    /// Creates a Secret with random values. They are never stored outside the cluster.
    pub async fn generate(&self, keys: &[String]) -> Outcome {
        match self.find().await? {
            Found::NoOwner | Found::Owned(_) => Ok(StepResult::default()),
            // An adopted object came with its Secret, which its clients already use.
            Found::Foreign
                if requests::is_adopted(&mut *self.db.acquire().await?, self.request.resource_id).await? =>
            {
                Ok(StepResult::default())
            }
            Found::Foreign => Err(self.foreign()),
            Found::Absent(mut manifest) => {
                manifest["stringData"] =
                    keys.iter().map(|key| (key, hex::encode(rand::random::<[u8; 24]>()))).collect();
                self.create(&manifest).await
            }
        }
    }

    /// Leaves the Secret with the `new` values and the `kept` ones, and no others.
    pub async fn store_inputs(&self, kept: &BTreeMap<String, Vec<String>>, new: &SecretValues) -> Outcome {
        let (mut secret, exists) = match self.find().await? {
            Found::NoOwner => return Ok(StepResult::default()),
            Found::Foreign => return Err(self.foreign()),
            // A worker that has lost its lease must not restore an older value.
            Found::Owned(live) if self.is_ahead(&live) => return Ok(StepResult::default()),
            Found::Owned(live) => (live, true),
            Found::Absent(manifest) => (manifest, false),
        };
        let before = secret["data"].as_object().cloned().unwrap_or_default();
        let mut data: Value =
            new.iter().map(|(name, value)| (name, BASE64_STANDARD.encode(value.expose_secret()))).collect();
        for (name, keys) in kept {
            let value = keys.iter().find_map(|key| before.get(key)).ok_or_else(|| {
                let message = format!("The {} no longer has the value of {name}. Change the resource, and give that value again.", self.reference);
                StepError::refusal(FailureCode::SecretUnavailable, message)
            })?;
            data[name] = value.clone();
        }
        let stamp = json!({"labels": {CREATED_FOR_LABEL: self.request.resource_id}, "annotations": {REVISION_ANNOTATION: self.request.revision.to_string()}});
        if !exists {
            json_patch::merge(&mut secret, &json!({"metadata": stamp, "data": data}));
            return self.create(&secret).await;
        }
        let mut patch = json!({"metadata": stamp, "data": crate::values::merge_patch(&before.into(), &data)});
        patch["metadata"]["resourceVersion"] = secret["metadata"]["resourceVersion"].take();
        let patched =
            self.client.patch(self.reference.address(), &patch, FIELD_MANAGER, WriteMode::Real).await;
        patched.map(|_| StepResult::default()).map_err(StepError::of_write)
    }

    /// A resource that was orphaned and adopted again counts its revisions anew.
    fn is_ahead(&self, live: &Value) -> bool {
        self.is_for_resource(live) && revision_of(live) > Some(self.request.revision)
    }

    fn is_for_resource(&self, live: &Value) -> bool {
        live["metadata"]["labels"][CREATED_FOR_LABEL] == self.request.resource_id.to_string()
    }

    async fn find(&self) -> Result<Found, StepError> {
        let target =
            objects::of(&mut *self.db.acquire().await?, self.request.resource_id).await?.into_iter().next();
        let Some(Object { reference: owner, uid: Some(uid), .. }) = target else { return Ok(Found::NoOwner) };
        let Some(live) = self.client.get(self.reference.address()).await? else {
            let metadata = json!({
                "name": self.reference.name,
                "labels": {CREATED_FOR_LABEL: self.request.resource_id},
                "ownerReferences": [{"apiVersion": owner.kind.target.api_version, "kind": owner.kind.target.kind, "name": owner.name, "uid": uid}],
            });
            return Ok(Found::Absent(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata})));
        };
        let owners = &live["metadata"]["ownerReferences"];
        if owners[0]["uid"] == uid {
            Ok(Found::Owned(live))
        } else if self.is_for_resource(&live) && owners.is_array() {
            // The Secret belongs to an earlier target of this resource, and is about to be garbage collected.
            Err(StepError::Outage(format!("the earlier {} has not gone yet", self.reference)))
        } else {
            Ok(Found::Foreign)
        }
    }

    async fn create(&self, manifest: &Value) -> Outcome {
        let created = self.client.post(self.reference.address(), manifest, WriteMode::Real).await;
        created.map(|_| StepResult::default()).map_err(StepError::of_write)
    }

    fn foreign(&self) -> StepError {
        StepError::refusal(
            FailureCode::NameTaken,
            format!("There is a {} that this resource does not own.", self.reference),
        )
    }
}
