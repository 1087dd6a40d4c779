//! Writes to the cluster. Each write has a precondition on the state that it expects, so a delayed write does
//! no harm.

use kube::api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions, ValidationDirective};
use serde_json::{Value, json, value::RawValue};

use super::{
    client::{Cluster, not_found_as_none},
    error::Result,
};
use crate::{
    catalog::yaml,
    model::{Kind, ObjectRef, live::FIELD_MANAGER},
    values::Path,
};

#[derive(Clone, Copy, PartialEq)]
pub enum WriteMode {
    Real,
    DryRun,
}

/// How a body is merged into the object.
#[derive(Clone, Copy)]
enum Method {
    Apply,
    MergePatch,
    StatusPatch,
}

impl Cluster {
    /// Creates an object by server-side apply, so that later applies own the same fields. Fails with 409 if
    /// the object exists.
    pub async fn create(&self, object: ObjectRef<'_>, manifest: &Value, mode: WriteMode) -> Result<Value> {
        let mut manifest = manifest.clone();
        // This makes the apply create-only: no live object has version 1, and the API server ignores the
        // version if there is no object.
        manifest["metadata"]["resourceVersion"] = json!("1");
        self.write(object, Method::Apply, &manifest, FIELD_MANAGER, mode).await
    }

    /// Creates an object with a POST, which needs no `patch` permission. Fails with 409 if the object exists.
    pub async fn post(&self, object: ObjectRef<'_>, manifest: &Value, mode: WriteMode) -> Result<Value> {
        let params =
            PostParams { dry_run: mode == WriteMode::DryRun, field_manager: Some(FIELD_MANAGER.into()) };
        self.call(object.kind.requests(object.namespace).create(&params, manifest.to_string().into())).await
    }

    /// Applies a manifest over exactly the state in `live`. Fails with 409 if the object has since changed or
    /// been deleted. It takes over fields from other managers, so the caller must have checked `live` for those.
    pub async fn apply(
        &self,
        object: ObjectRef<'_>,
        manifest: &Value,
        live: &Value,
        mode: WriteMode,
    ) -> Result<Value> {
        let error = match self.apply_once(object, manifest, live, mode).await {
            Err(error) if error.code() == Some(422) => error,
            outcome => return outcome,
        };
        // When an apply removes the last field of a nested object, the API server turns that object into null
        // and then rejects it. Work around that by removing those fields first.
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
            path.get(live).and_then(Value::as_object).into_iter().flatten().map(|(key, _)| path.key(key))
        });
        let live = self.remove_fields(object, live.clone(), &fields.collect::<Vec<_>>()).await?;
        self.apply_once(object, manifest, &live, mode).await
    }

    async fn apply_once(
        &self,
        object: ObjectRef<'_>,
        manifest: &Value,
        live: &Value,
        mode: WriteMode,
    ) -> Result<Value> {
        let mut manifest = manifest.clone();
        for field in
            ["uid", "resourceVersion"].into_iter().filter(|field| live["metadata"][field].is_string())
        {
            manifest["metadata"][field] = live["metadata"][field].clone();
        }
        self.write(object, Method::Apply, &manifest, FIELD_MANAGER, mode).await
    }

    /// Removes the paths from the object in the given order, if it is still as in `live`.
    pub async fn remove_fields(&self, object: ObjectRef<'_>, live: Value, paths: &[Path]) -> Result<Value> {
        if paths.is_empty() {
            return Ok(live);
        }
        let mut wanted = live.clone();
        paths.iter().for_each(|path| path.remove(&mut wanted));
        let mut patch = json!({"metadata": {"resourceVersion": live["metadata"]["resourceVersion"]}});
        for path in paths {
            // A merge patch cannot reach into a list, so it replaces the list.
            let reachable = path.up_to_list();
            reachable.set(&mut patch, reachable.get(&wanted).cloned().unwrap_or_default());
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
        self.write(object, Method::MergePatch, patch, manager, mode).await
    }

    /// Sends a JSON merge patch to the object's status.
    pub async fn patch_status(
        &self,
        object: ObjectRef<'_>,
        patch: &Value,
        manager: &str,
        mode: WriteMode,
    ) -> Result<Value> {
        self.write(object, Method::StatusPatch, patch, manager, mode).await
    }

    /// Removes all other field managers, except those of the status. Otherwise the values that an object had before
    /// its adoption would look like later changes by others.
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
        let delete = |kind: &Kind| kind.requests(object.namespace).delete(object.name, &params);
        match not_found_as_none(self.following::<Value>(object.kind, delete).await) {
            Err(error) if error.code() != Some(409) => Err(error),
            _ => Ok(()),
        }
    }

    /// If the object's API version is no longer served, the body goes to one that is. The API server then rejects a
    /// field that it does not know, instead of dropping it.
    async fn write(
        &self,
        object: ObjectRef<'_>,
        method: Method,
        body: &Value,
        manager: &str,
        mode: WriteMode,
    ) -> Result<Value> {
        let request = |kind: &Kind| {
            let mut body = body.clone();
            if let Some(api_version) = body.get_mut("apiVersion") {
                *api_version = json!(kind.target.api_version);
            }
            let params = PatchParams {
                field_manager: Some(manager.into()),
                dry_run: mode == WriteMode::DryRun,
                force: matches!(method, Method::Apply),
                field_validation: (kind != object.kind).then_some(ValidationDirective::Strict),
            };
            let requests = kind.requests(object.namespace);
            match method {
                Method::Apply => {
                    let body = RawValue::from_string(yaml::escape_json(&body.to_string()))
                        .map_err(kube::core::request::Error::SerializeBody)?;
                    requests.patch(object.name, &params, &Patch::Apply(body))
                }
                Method::MergePatch => requests.patch(object.name, &params, &Patch::Merge(body)),
                Method::StatusPatch => {
                    requests.patch_subresource("status", object.name, &params, &Patch::Merge(body))
                }
            }
        };
        Ok(self.following(object.kind, request).await?.0)
    }
}
