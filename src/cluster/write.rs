//! Changes to the cluster. Each is tied to the state that it expects, so a late one does no harm.

use kube::api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions};
use serde_json::{Value, json};

use super::{Address, Cluster, Result, absent_is_none};

use crate::{
    health::drift::{FIELD_MANAGER, is_ours},
    values::Path,
};

/// What an apply does about fields that others manage.
#[derive(Clone, Copy, PartialEq)]
pub enum Claim {
    Take,
    /// It is refused with 409, and names them.
    Yield,
}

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

    /// Creates with a plain POST, which takes no right to change anything. 409 if the object exists.
    pub async fn post(&self, at: Address<'_>, manifest: &Value, mode: Mode) -> Result<Value> {
        let params = PostParams { dry_run: mode == Mode::DryRun, field_manager: Some(FIELD_MANAGER.into()) };
        self.call(at.kind.requests(at.namespace).create(&params, manifest.to_string().into())).await
    }

    /// Applies over exactly the state in `live`. 409 if the object has changed or gone since.
    pub async fn apply(
        &self,
        at: Address<'_>,
        manifest: &Value,
        live: &Value,
        claim: Claim,
        mode: Mode,
    ) -> Result<Value> {
        let error = match self.apply_as_is(at, manifest, live, claim, mode).await {
            Err(error) if error.code() == Some(422) => error,
            outcome => return outcome,
        };
        // The API server turns an object whose last field is dropped into null, and then refuses that.
        let emptied = error.clone().complaints().into_iter().map(|(field, message)| {
            Some(Path::within(&field, manifest))
                .filter(|path| message.ends_with("\"null\"") && path.get(manifest) == Some(&json!({})))
        });
        let emptied = emptied.collect::<Option<Vec<_>>>().ok_or(error)?;
        if mode == Mode::DryRun {
            return Ok(manifest.clone());
        }
        let fields = emptied.iter().flat_map(|path| {
            path.get(live)
                .and_then(Value::as_object)
                .into_iter()
                .flatten()
                .map(|(key, _)| path.key(key).to_string())
        });
        let live = self.remove_fields(at, live, fields.collect()).await?;
        self.apply_as_is(at, manifest, &live, claim, mode).await
    }

    async fn apply_as_is(
        &self,
        at: Address<'_>,
        manifest: &Value,
        live: &Value,
        claim: Claim,
        mode: Mode,
    ) -> Result<Value> {
        let mut manifest = manifest.clone();
        for field in
            ["uid", "resourceVersion"].into_iter().filter(|field| live["metadata"][field].is_string())
        {
            manifest["metadata"][field] = live["metadata"][field].clone();
        }
        let send = async |force| {
            let params =
                PatchParams { dry_run: mode == Mode::DryRun, force, ..PatchParams::apply(FIELD_MANAGER) };
            self.call(at.kind.requests(at.namespace).patch(at.name, &params, &Patch::Apply(&manifest))).await
        };
        let is_our_own_doing = |held: Vec<(String, String)>| {
            !held.is_empty() && held.iter().all(|(_, manager)| is_ours(manager))
        };
        match send(claim == Claim::Take).await {
            Err(error) if is_our_own_doing(error.conflicts()) => send(true).await,
            outcome => outcome,
        }
    }

    /// Ends other managers' share in the fields that we apply. With one, our next change would be a conflict.
    pub async fn end_sharing(&self, at: Address<'_>, live: Value) -> Result<Value> {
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
        self.patch(at, &patch, FIELD_MANAGER, Mode::Real).await
    }

    pub async fn remove_fields(&self, at: Address<'_>, live: &Value, fields: Vec<String>) -> Result<Value> {
        let mut patch = json!({"metadata": {"resourceVersion": live["metadata"]["resourceVersion"]}});
        fields
            .iter()
            .filter_map(|field| field.parse::<Path>().ok())
            .for_each(|path| path.set(&mut patch, Value::Null));
        self.patch(at, &patch, FIELD_MANAGER, Mode::Real).await
    }

    /// Sends a JSON merge patch.
    pub async fn patch(&self, at: Address<'_>, patch: &Value, manager: &str, mode: Mode) -> Result<Value> {
        self.call(at.kind.requests(at.namespace).patch(
            at.name,
            &merging(manager, mode),
            &Patch::Merge(patch),
        ))
        .await
    }

    /// Ends other managers' share in the fields. While they had one, a field that we drop would stay.
    pub async fn take_over(&self, at: Address<'_>, live: &Value) -> Result<Value> {
        let managers = live["metadata"]["managedFields"].as_array().into_iter().flatten();
        let kept: Vec<_> = managers
            .filter(|entry| entry["manager"] == FIELD_MANAGER || entry["subresource"] == "status")
            .collect();
        let patch = json!({"metadata": {"resourceVersion": live["metadata"]["resourceVersion"], "managedFields": kept}});
        self.patch(at, &patch, FIELD_MANAGER, Mode::Real).await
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
    pub async fn patch_status(
        &self,
        at: Address<'_>,
        patch: &Value,
        manager: &str,
        mode: Mode,
    ) -> Result<Value> {
        let params = merging(manager, mode);
        self.call(at.kind.requests(at.namespace).patch_subresource(
            "status",
            at.name,
            &params,
            &Patch::Merge(patch),
        ))
        .await
    }
}

fn merging(manager: &str, mode: Mode) -> PatchParams {
    PatchParams {
        field_manager: Some(manager.into()),
        dry_run: mode == Mode::DryRun,
        ..PatchParams::default()
    }
}

/// Takes one set of managed fields out of another.
fn subtract(fields: &mut Value, taken: &Value) {
    let Some(fields) = fields.as_object_mut() else { return };
    fields.retain(|key, below| {
        let Some(taken) = taken.get(key) else { return true };
        subtract(below, taken);
        below.as_object().is_some_and(|left| !left.is_empty())
    });
}
