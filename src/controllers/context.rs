//! The state that all controllers share.

use std::{collections::HashMap, sync::Mutex, time::Instant};

use k8s_openapi::{
    NamespaceResourceScope,
    api::core::v1::{Namespace, Secret},
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube::{
    Api, Client, CustomResourceExt, Resource, ResourceExt,
    api::ListParams,
    runtime::reflector::{ObjectRef, Store},
};
use tokio::sync::{Notify, OnceCell};

use super::{
    error::Result,
    jobs::{DumpSummary, Jobs},
    postgres::LoginCache,
    settings::Settings,
};
use crate::crd::Team;

pub struct Context {
    pub client: Client,
    pub settings: Settings,
    /// The API server's URL, as written into kubeconfigs.
    pub cluster_url: String,
    pub logins: LoginCache,
    pub dumps: Jobs<DumpSummary>,
    pub restores: Jobs<()>,
    /// The verifications of last backups, by the UID of their `Database`.
    pub final_verifications: Jobs<()>,
    /// Wakes the verifier of all other backups.
    pub has_unverified_backup: Notify,
    /// When each bucket was last found to be writable, by its settings.
    pub bucket_checks: Mutex<HashMap<String, Instant>>,
    cluster_id: OnceCell<String>,
    /// A cache of the Secrets in Automat's own namespace.
    platform_secrets: Store<Secret>,
}

impl Context {
    pub fn new(
        client: Client,
        settings: Settings,
        cluster_url: String,
        platform_secrets: Store<Secret>,
    ) -> Self {
        Self {
            client,
            settings,
            cluster_url,
            logins: LoginCache::default(),
            dumps: Jobs::new(),
            restores: Jobs::new(),
            final_verifications: Jobs::new(),
            has_unverified_backup: Notify::new(),
            bucket_checks: Mutex::default(),
            cluster_id: OnceCell::new(),
            platform_secrets,
        }
    }

    /// Reads a Secret in Automat's own namespace. Calls the API server only if the cache does not have it.
    pub async fn platform_secret(&self, name: &str) -> kube::Result<Option<Secret>> {
        let namespace = &self.settings.namespace;
        match self.platform_secrets.get(&ObjectRef::new(name).within(namespace)) {
            Some(secret) => Ok(Some(Secret::clone(&secret))),
            None => Api::namespaced(self.client.clone(), namespace).get_opt(name).await,
        }
    }

    /// The API for kind `K` in the namespace of `object`.
    pub fn namespaced_api<K: Resource<DynamicType = (), Scope = NamespaceResourceScope>>(
        &self,
        object: &impl Resource,
    ) -> Api<K> {
        Api::namespaced(self.client.clone(), object.meta().namespace.as_deref().unwrap_or_default())
    }

    /// Whether the object is deleted only because its namespace or its CRD is. Nobody has then asked to destroy its data.
    pub async fn is_swept_away<K: Resource + CustomResourceExt>(&self, object: &K) -> Result<bool> {
        let namespaces = Api::<Namespace>::all(self.client.clone());
        let namespace = namespaces.get_metadata(&object.namespace().unwrap_or_default()).await?;
        let definitions = Api::<CustomResourceDefinition>::all(self.client.clone());
        let definition = definitions.get_metadata(K::crd_name()).await?;
        Ok(namespace.metadata.deletion_timestamp.is_some()
            || definition.metadata.deletion_timestamp.is_some())
    }

    /// Tells this cluster from one that was restored from its backup. It is the UID of Automat's namespace.
    pub async fn cluster_id(&self) -> Result<&str> {
        let read = async || {
            let namespaces = Api::<Namespace>::all(self.client.clone());
            Result::Ok(namespaces.get_metadata(&self.settings.namespace).await?.uid().unwrap_or_default())
        };
        Ok(self.cluster_id.get_or_try_init(read).await?)
    }

    /// The team that owns a namespace on this cluster. It is read from the API server, because it decides who gets
    /// access, and a cache could be older than the event that caused the reconcile.
    pub async fn team_of(&self, namespace: &str) -> Result<Option<Team>> {
        let teams = Api::<Team>::all(self.client.clone()).list(&ListParams::default()).await?;
        Ok(Team::owner_of_namespace(&self.settings.cluster_name, namespace, &teams).cloned())
    }
}
