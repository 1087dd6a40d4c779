//! Writes to the cluster. Each write has a precondition on the state that it expects, so a delayed write does
//! no harm.

use kube::api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions};
use serde_json::{Value, json};

use super::{
    client::{Cluster, not_found_as_none},
    error::Result,
};
use crate::{
    health::drift::{FIELD_MANAGER, is_automat_manager},
    model::ObjectRef,
    values::Path,
};

/// What an apply does about fields that others manage.
#[derive(Clone, Copy, PartialEq)]
pub enum OnConflict {
    /// The apply is forced, and takes the fields over.
    Force,
    /// The apply fails with a 409 that names the fields.
    Fail,
}

#[derive(Clone, Copy, PartialEq)]
pub enum WriteMode {
    Real,
    DryRun,
}

impl Cluster {
    /// Creates an object by server-side apply, so that later applies own the same fields. Fails with 409 if
    /// the object exists.
    pub async fn create(&self, object: ObjectRef<'_>, manifest: &Value, mode: WriteMode) -> Result<Value> {
        let mut manifest = manifest.clone();
        // This makes the apply create-only: no live object has version 1, and the API server ignores the
        // version if there is no object.
        manifest["metadata"]["resourceVersion"] = json!("1");
        let params = PatchParams { dry_run: mode == WriteMode::DryRun, ..PatchParams::apply(FIELD_MANAGER) };
        self.call(object.kind.requests(object.namespace).patch(
            object.name,
            &params,
            &Patch::Apply(&manifest),
        ))
        .await
    }

    /// Creates an object with a POST, which needs no `patch` permission. Fails with 409 if the object exists.
    pub async fn post(&self, object: ObjectRef<'_>, manifest: &Value, mode: WriteMode) -> Result<Value> {
        let params =
            PostParams { dry_run: mode == WriteMode::DryRun, field_manager: Some(FIELD_MANAGER.into()) };
        self.call(object.kind.requests(object.namespace).create(&params, manifest.to_string().into())).await
    }

    /// Applies a manifest over exactly the state in `live`. Fails with 409 if the object has since changed or
    /// been deleted.
    pub async fn apply(
        &self,
        object: ObjectRef<'_>,
        manifest: &Value,
        live: &Value,
        claim: OnConflict,
        mode: WriteMode,
    ) -> Result<Value> {
        let error = match self.apply_once(object, manifest, live, claim, mode).await {
            Err(error) if error.code() == Some(422) => error,
            outcome => return outcome,
        };
        // When an apply removes the last field of a nested object, the API server turns that object into null
        // and then rejects it. Work around that by removing those fields with a merge patch first.
        let mut emptied = Vec::new();
        for (field, message) in error.clone().field_errors() {
            let path = Path::from_api_server(&field, manifest);
            if !message.ends_with("\"null\"") || path.get(manifest) != Some(&json!({})) {
                return Err(error);
            }
            emptied.push(path);
        }
        if mode == WriteMode::DryRun {
            return Ok(manifest.clone());
        }
        let fields = emptied.iter().flat_map(|path| {
            path.get(live)
                .and_then(Value::as_object)
                .into_iter()
                .flatten()
                .map(|(key, _)| path.key(key).to_string())
        });
        let live = self.remove_fields(object, live, fields.collect()).await?;
        self.apply_once(object, manifest, &live, claim, mode).await
    }

    async fn apply_once(
        &self,
        object: ObjectRef<'_>,
        manifest: &Value,
        live: &Value,
        claim: OnConflict,
        mode: WriteMode,
    ) -> Result<Value> {
        let mut manifest = manifest.clone();
        for field in
            ["uid", "resourceVersion"].into_iter().filter(|field| live["metadata"][field].is_string())
        {
            manifest["metadata"][field] = live["metadata"][field].clone();
        }
        let send = async |force| {
            let params = PatchParams {
                dry_run: mode == WriteMode::DryRun,
                force,
                ..PatchParams::apply(FIELD_MANAGER)
            };
            self.call(object.kind.requests(object.namespace).patch(
                object.name,
                &params,
                &Patch::Apply(&manifest),
            ))
            .await
        };
        let only_with_ourselves = |conflicts: Vec<(String, String)>| {
            !conflicts.is_empty() && conflicts.iter().all(|(_, manager)| is_automat_manager(manager))
        };
        match send(claim == OnConflict::Force).await {
            Err(error) if only_with_ourselves(error.conflicts()) => send(true).await,
            outcome => outcome,
        }
    }

    /// Removes other field managers from the fields that we apply. Otherwise our next change to those fields
    /// would conflict.
    pub async fn remove_co_managers(&self, object: ObjectRef<'_>, live: Value) -> Result<Value> {
        let mut managers = live["metadata"]["managedFields"].as_array().cloned().unwrap_or_default();
        let ours = managers
            .iter()
            .find(|entry| entry["manager"] == FIELD_MANAGER && entry["operation"] == "Apply")
            .cloned()
            .unwrap_or_default();
        for entry in managers
            .iter_mut()
            .filter(|entry| entry["manager"] != FIELD_MANAGER && entry["fieldsV1"].is_object())
        {
            subtract(&mut entry["fieldsV1"], &ours["fieldsV1"]);
        }
        if live["metadata"]["managedFields"].as_array() == Some(&managers) {
            return Ok(live);
        }
        let patch = json!({"metadata": {"resourceVersion": live["metadata"]["resourceVersion"], "managedFields": managers}});
        self.patch(object, &patch, FIELD_MANAGER, WriteMode::Real).await
    }

    pub async fn remove_fields(
        &self,
        object: ObjectRef<'_>,
        live: &Value,
        fields: Vec<String>,
    ) -> Result<Value> {
        let mut patch = json!({"metadata": {"resourceVersion": live["metadata"]["resourceVersion"]}});
        for path in fields.iter().filter_map(|field| field.parse::<Path>().ok()) {
            path.set(&mut patch, Value::Null);
        }
        self.patch(object, &patch, FIELD_MANAGER, WriteMode::Real).await
    }

    /// Sends a JSON merge patch.
    pub async fn patch(
        &self,
        object: ObjectRef<'_>,
        patch: &Value,
        manager: &str,
        mode: WriteMode,
    ) -> Result<Value> {
        self.call(object.kind.requests(object.namespace).patch(
            object.name,
            &merge_params(manager, mode),
            &Patch::Merge(patch),
        ))
        .await
    }

    /// Removes all other field managers, except those of the status. Otherwise a field that we stop applying
    /// would stay on the object.
    pub async fn remove_other_managers(&self, object: ObjectRef<'_>, live: &Value) -> Result<Value> {
        let managers = live["metadata"]["managedFields"].as_array().into_iter().flatten();
        let kept: Vec<_> = managers
            .filter(|entry| entry["manager"] == FIELD_MANAGER || entry["subresource"] == "status")
            .collect();
        let patch = json!({"metadata": {"resourceVersion": live["metadata"]["resourceVersion"], "managedFields": kept}});
        self.patch(object, &patch, FIELD_MANAGER, WriteMode::Real).await
    }

    /// Deletes the object with this UID. Succeeds if the object is already gone or has been replaced.
    pub async fn delete(&self, object: ObjectRef<'_>, uid: &str) -> Result<()> {
        let same_uid = Preconditions { uid: Some(uid.into()), resource_version: None };
        let params = DeleteParams::background().preconditions(same_uid);
        match not_found_as_none(
            self.call::<Value>(object.kind.requests(object.namespace).delete(object.name, &params)).await,
        ) {
            Err(error) if error.code() != Some(409) => Err(error),
            _ => Ok(()),
        }
    }

    /// Sends a JSON merge patch to the object's status.
    pub async fn patch_status(
        &self,
        object: ObjectRef<'_>,
        patch: &Value,
        manager: &str,
        mode: WriteMode,
    ) -> Result<Value> {
        let params = merge_params(manager, mode);
        self.call(object.kind.requests(object.namespace).patch_subresource(
            "status",
            object.name,
            &params,
            &Patch::Merge(patch),
        ))
        .await
    }
}

fn merge_params(manager: &str, mode: WriteMode) -> PatchParams {
    PatchParams {
        field_manager: Some(manager.into()),
        dry_run: mode == WriteMode::DryRun,
        ..PatchParams::default()
    }
}

/// Removes one set of managed fields from another.
fn subtract(fields: &mut Value, removed: &Value) {
    let Some(fields) = fields.as_object_mut() else { return };
    fields.retain(|key, children| {
        let Some(removed) = removed.get(key) else { return true };
        subtract(children, removed);
        children.as_object().is_some_and(|remaining| !remaining.is_empty())
    });
}
