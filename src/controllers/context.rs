//! The state that all controllers share.

use k8s_openapi::{
    NamespaceResourceScope,
    api::core::v1::{Namespace, Secret},
};
use kube::{
    Api, Client, Resource, ResourceExt,
    runtime::reflector::{ObjectRef, Store},
};

use super::{
    error::Result,
    jobs::{DumpSummary, Jobs},
    postgres::LoginCache,
    settings::Settings,
};

pub struct Context {
    pub client: Client,
    pub settings: Settings,
    /// The API server's URL, as written into kubeconfigs.
    pub cluster_url: String,
    pub logins: LoginCache,
    pub dumps: Jobs<DumpSummary>,
    pub restores: Jobs<()>,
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

    pub async fn is_namespace_terminating(&self, object: &impl Resource) -> Result<bool> {
        let namespaces = Api::<Namespace>::all(self.client.clone());
        let namespace = namespaces.get_metadata(&object.namespace().unwrap_or_default()).await?;
        Ok(namespace.metadata.deletion_timestamp.is_some())
    }
}
