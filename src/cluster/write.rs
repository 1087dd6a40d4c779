//! Changes to the cluster. Each is tied to the state that it expects, so a late one does no harm.

use kube::api::{DeleteParams, Patch, PatchParams, Preconditions};
use serde_json::{Value, json};

use super::{Address, Cluster, Result, absent_is_none};

const FIELD_MANAGER: &str = "automat";

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Real,
    DryRun,
}

impl Cluster {
    /// Creates by server-side apply, so that later applies own the same fields. 409 if the object exists.
    pub async fn create(&self, at: Address<'_>, manifest: &Value, mode: Mode) -> Result<Value> {
        let mut manifest = manifest.clone();
        // No live object has this version, and the API server ignores it where there is none.
        manifest["metadata"]["resourceVersion"] = json!("1");
        let params = PatchParams { dry_run: mode == Mode::DryRun, ..PatchParams::apply(FIELD_MANAGER) };
        self.call(at.kind.requests(at.namespace).patch(at.name, &params, &Patch::Apply(&manifest))).await
    }

    /// Applies over exactly the state in `live`, and takes back the fields that others have changed.
    /// 409 if the object has changed or gone since.
    pub async fn apply(&self, at: Address<'_>, manifest: &Value, live: &Value, mode: Mode) -> Result<Value> {
        let mut manifest = manifest.clone();
        for field in
            ["uid", "resourceVersion"].into_iter().filter(|field| live["metadata"][field].is_string())
        {
            manifest["metadata"][field] = live["metadata"][field].clone();
        }
        let params =
            PatchParams { dry_run: mode == Mode::DryRun, ..PatchParams::apply(FIELD_MANAGER).force() };
        self.call(at.kind.requests(at.namespace).patch(at.name, &params, &Patch::Apply(&manifest))).await
    }

    /// Ends other managers' share in the fields. While they had one, a field that we drop would stay.
    pub async fn take_over(&self, at: Address<'_>, live: &Value) -> Result<Value> {
        let managers = live["metadata"]["managedFields"].as_array().into_iter().flatten();
        let kept: Vec<_> = managers
            .filter(|entry| entry["manager"] == FIELD_MANAGER || entry["subresource"] == "status")
            .collect();
        let patch = json!({"metadata": {"resourceVersion": live["metadata"]["resourceVersion"], "managedFields": kept}});
        self.call(at.kind.requests(at.namespace).patch(
            at.name,
            &PatchParams::default(),
            &Patch::Merge(patch),
        ))
        .await
    }

    /// Deletes the object with this UID. One that is gone already, or has been replaced, counts as deleted.
    pub async fn delete(&self, at: Address<'_>, uid: &str) -> Result<()> {
        let only_this = Preconditions { uid: Some(uid.into()), resource_version: None };
        let params = DeleteParams::background().preconditions(only_this);
        match absent_is_none(
            self.call::<Value>(at.kind.requests(at.namespace).delete(at.name, &params)).await,
        ) {
            Err(error) if error.code() != Some(409) => Err(error),
            _ => Ok(()),
        }
    }

    /// Sends a JSON merge patch to the object's status.
    pub async fn patch_status(&self, at: Address<'_>, patch: &Value) -> Result<Value> {
        let params = PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..PatchParams::default() };
        self.call(at.kind.requests(at.namespace).patch_subresource(
            "status",
            at.name,
            &params,
            &Patch::Merge(patch),
        ))
        .await
    }
}
