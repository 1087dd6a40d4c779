//! Naming, applying and deleting the child objects that the controllers create.

use std::{collections::BTreeMap, fmt::Debug};

use k8s_openapi::{ByteString, NamespaceResourceScope, api::core::v1::Secret};
use kube::{
    Api, Resource, ResourceExt,
    api::{
        ApiResource, DeleteParams, DynamicObject, GroupVersionKind, Patch, PatchParams, PostParams,
        Preconditions,
    },
    runtime::watcher,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{
    context::Context,
    error::{Result, name_taken},
};

pub const FIELD_MANAGER: &str = "automat-controller";
const MANAGED_BY: &str = "app.kubernetes.io/managed-by";

impl Context {
    /// Applies a manifest with force, which reverts other managers' edits to our fields. The caller must have
    /// checked that we own the object.
    pub async fn apply(&self, mut manifest: Value) -> Result<DynamicObject> {
        manifest["metadata"]["labels"][MANAGED_BY] = json!("automat");
        let (api, name) = self.api_and_name(&manifest);
        let params = PatchParams::apply(FIELD_MANAGER).force();
        let patch = Patch::Apply(&manifest);
        match api.patch(&name, &params, &patch).await {
            // Someone made the Secret immutable, so it must be recreated. The API server has no status reason
            // for this case, only the message.
            Err(kube::Error::Api(status))
                if manifest["kind"] == "Secret" && status.message.contains("immutable") =>
            {
                api.delete_opt(&name, &DeleteParams::default()).await?;
                Ok(api.patch(&name, &params, &patch).await?)
            }
            applied => Ok(applied?),
        }
    }

    /// Applies a manifest, and also removes the spec fields that others added. A plain apply would keep them.
    pub async fn apply_exact_spec(&self, manifest: Value) -> Result<()> {
        let live = self.apply(manifest.clone()).await?;
        let others_manage_spec = live
            .managed_fields()
            .iter()
            .filter(|entry| entry.manager.as_deref() != Some(FIELD_MANAGER))
            .filter_map(|entry| entry.fields_v1.as_ref())
            .any(|fields| fields.0.get("f:spec").is_some());
        if others_manage_spec {
            let (api, name) = self.api_and_name(&manifest);
            let replacement = DynamicObject { data: json!({"spec": manifest["spec"]}), ..live };
            api.replace(
                &name,
                &PostParams { field_manager: Some(FIELD_MANAGER.into()), dry_run: false },
                &replacement,
            )
            .await?;
        }
        Ok(())
    }

    pub fn api_and_name(&self, manifest: &Value) -> (Api<DynamicObject>, String) {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let api_version = text(&manifest["apiVersion"]);
        let (group, version) = api_version.split_once('/').unwrap_or(("", &api_version));
        let kind = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, &text(&manifest["kind"])));
        let api: Api<DynamicObject> = match manifest["metadata"]["namespace"].as_str() {
            Some(namespace) => Api::namespaced_with(self.client.clone(), namespace, &kind),
            None => Api::all_with(self.client.clone(), &kind),
        };
        (api, text(&manifest["metadata"]["name"]))
    }

    /// Reads a Secret in the owner's namespace. Fails if it exists but belongs to something else.
    pub async fn owned_secret(&self, owner: &impl Resource, name: &str) -> Result<Option<Secret>> {
        match self.namespaced_api::<Secret>(owner).get_opt(name).await? {
            Some(secret) if !is_owned_by(&secret, owner) && !has_lost_its_owner(&secret) => {
                Err(name_taken("Secret", name))
            }
            secret => Ok(secret),
        }
    }

    /// Sets one of an object's annotations, unless it has that value already.
    pub async fn annotate<K>(&self, object: &K, key: &str, value: &str) -> Result<()>
    where
        K: Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + DeserializeOwned,
    {
        if object.annotations().get(key).is_none_or(|current| current != value) {
            let patch = Patch::Merge(json!({"metadata": {"uid": object.uid(), "annotations": {key: value}}}));
            let params = PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..PatchParams::default() };
            self.namespaced_api::<K>(object).patch(&object.name_any(), &params, &patch).await?;
        }
        Ok(())
    }
}

/// Tools that restore a cluster remove owner references. A copy of a Secret has none either, but has a label of ours.
fn has_lost_its_owner(secret: &Secret) -> bool {
    secret.owner_references().is_empty()
        && secret.labels().get(MANAGED_BY).is_some_and(|manager| manager == "automat")
        && !secret.labels().keys().any(|key| key.starts_with("automat.internal/"))
}

/// Starts the manifest of a child that is garbage-collected with `owner`.
pub fn owned_manifest(
    owner: &impl Resource<DynamicType = ()>,
    api_version: &str,
    kind: &str,
    name: &str,
) -> Value {
    let metadata = json!({"name": name, "namespace": owner.namespace(), "ownerReferences": [owner.controller_owner_ref(&())]});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata})
}

/// Deletes an object by UID, so that a newer object with the same name is safe.
pub async fn delete<K: Resource + Clone + Debug + DeserializeOwned>(api: &Api<K>, object: &K) -> Result<()> {
    if object.meta().deletion_timestamp.is_none() {
        let same_uid = Preconditions { uid: object.uid(), resource_version: None };
        api.delete_opt(&object.name_any(), &DeleteParams::background().preconditions(same_uid)).await?;
    }
    Ok(())
}

/// A watch configuration that selects only the objects that the controllers created.
pub fn managed_objects() -> watcher::Config {
    watcher::Config::default().labels(&format!("{MANAGED_BY}=automat"))
}

/// Returns `stem` followed by a hash of `parts`. Without the hash, `a` + `b-c` and `a-b` + `c` would give the
/// same name.
pub fn derived_name(stem: &str, parts: &[&str]) -> String {
    let stem: String =
        stem.chars().take(52).map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect();
    format!("{}-{}", stem.trim_end_matches('-'), hex::encode(&Sha256::digest(parts.join("/"))[..4]))
}

pub fn is_owned_by(child: &impl Resource, owner: &impl Resource) -> bool {
    child.owner_references().iter().any(|reference| Some(&reference.uid) == owner.meta().uid.as_ref())
}

/// Encodes values for a Secret's `data` field.
pub fn secret_data(values: &BTreeMap<String, String>) -> Value {
    json!(
        values
            .iter()
            .map(|(key, value)| (key, ByteString(value.clone().into_bytes())))
            .collect::<BTreeMap<_, _>>()
    )
}
