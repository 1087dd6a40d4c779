//! One cluster: its client, the catalog as it serves it, and short-lived caches of reads from it.
//!
//! Viewers and the observer share the cached reads, so the load on the cluster does not grow with their number.

use std::{pin::Pin, sync::Arc, time::Duration};

use serde_json::{Value, json};
use tokio::sync::watch;

use super::{summary::Summary, ttl_cache::TtlCache};
use crate::{
    catalog::Catalog,
    cluster::{self, Cluster, Selector},
    crd::Target,
    model::Kind,
};

const KIND_TTL: Duration = Duration::from_secs(60);
const OBJECT_TTL: Duration = Duration::from_secs(3);
const CHOICES_TTL: Duration = Duration::from_secs(5);

pub struct ClusterHandle {
    pub name: String,
    pub client: Cluster,
    pub(super) catalog: watch::Sender<Arc<Catalog>>,
    cache: ClusterCache,
}

/// An object's kind, namespace and name.
type ObjectKey = (Target, String, String);

struct ClusterCache {
    /// Each kind, and whether it is namespaced.
    kinds: TtlCache<Target, cluster::Result<Option<(Kind, bool)>>>,
    /// By kind and namespace.
    summaries: TtlCache<(Target, String), cluster::Result<Arc<Vec<Summary>>>>,
    lists: TtlCache<String, cluster::Result<Arc<Vec<Value>>>>,
    objects: TtlCache<ObjectKey, cluster::Result<Option<Arc<Value>>>>,
    choices: TtlCache<String, Option<Vec<String>>>,
}

impl ClusterHandle {
    pub fn new(name: &str, client: Cluster) -> Self {
        let cache = ClusterCache {
            kinds: TtlCache::new(KIND_TTL),
            summaries: TtlCache::new(OBJECT_TTL),
            lists: TtlCache::new(OBJECT_TTL),
            objects: TtlCache::new(OBJECT_TTL),
            choices: TtlCache::new(CHOICES_TTL),
        };
        Self { name: name.into(), client, catalog: watch::Sender::default(), cache }
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.catalog.borrow().clone()
    }

    pub fn catalog_changes(&self) -> watch::Receiver<Arc<Catalog>> {
        self.catalog.subscribe()
    }

    /// The kind in a served version, and whether it is namespaced. A kind that was not found is looked up again, since
    /// it may be new.
    pub async fn cached_kind(&self, target: &Target) -> cluster::Result<Option<(Kind, bool)>> {
        match self.cache.kinds.get(target.clone(), Box::pin(self.client.discover_any_version(target))).await {
            Ok(Some(found)) => Ok(Some(found)),
            _ => self.client.discover_any_version(target).await,
        }
    }

    /// Lists the selected objects of a namespaced kind, and keeps what `keep` returns.
    pub async fn list<T>(
        &self,
        target: &Target,
        selector: Selector<'_>,
        keep: impl FnMut(Value) -> Option<T>,
    ) -> cluster::Result<Vec<T>> {
        let Some((kind, true)) = self.cached_kind(target).await? else { return Ok(Vec::new()) };
        self.client.list(&kind, selector, keep).await
    }

    /// Every object of a kind in a namespace, in brief.
    pub async fn cached_summaries(
        &self,
        target: &Target,
        namespace: &str,
    ) -> cluster::Result<Arc<Vec<Summary>>> {
        let read = async {
            let summarize = |object: Value| Some(Summary::of(&object));
            self.list(target, Selector::in_namespace(namespace), summarize).await.map(Arc::new)
        };
        self.cache.summaries.get((target.clone(), namespace.into()), Box::pin(read)).await
    }

    /// Shares one reading of a list between callers with the same `key`.
    pub async fn cached_list(
        &self,
        key: String,
        read: Pin<Box<impl Future<Output = cluster::Result<Vec<Value>>>>>,
    ) -> cluster::Result<Arc<Vec<Value>>> {
        self.cache.lists.get(key, Box::pin(async { read.await.map(Arc::new) })).await
    }

    pub async fn cached_get(
        &self,
        target: &Target,
        namespace: &str,
        name: &str,
    ) -> cluster::Result<Option<Arc<Value>>> {
        let read = async {
            let Some((kind, is_namespaced)) = self.cached_kind(target).await? else { return Ok(None) };
            let address =
                if is_namespaced { kind.in_namespace(namespace, name) } else { kind.cluster_scoped(name) };
            Ok(self.client.get(address).await?.map(redacted).map(Arc::new))
        };
        self.cache.objects.get((target.clone(), namespace.into(), name.into()), Box::pin(read)).await
    }

    /// A form is validated at every pause in typing, which must not list a field's choices each time.
    pub async fn cached_choices(
        &self,
        key: String,
        read: Pin<Box<impl Future<Output = Option<Vec<String>>>>>,
    ) -> Option<Vec<String>> {
        self.cache.choices.get(key, read).await
    }
}

/// The object without managed fields, and without a Secret's data or kubectl's copy of it.
pub fn redacted(mut object: Value) -> Value {
    json_patch::merge(&mut object, &json!({"metadata": {"managedFields": null}}));
    if let Some(annotations) = object["metadata"].get_mut("annotations").and_then(Value::as_object_mut) {
        annotations.shift_remove("kubectl.kubernetes.io/last-applied-configuration");
    }
    if object["kind"] == "Secret" {
        json_patch::merge(&mut object, &json!({"data": null, "stringData": null}));
    }
    object
}
