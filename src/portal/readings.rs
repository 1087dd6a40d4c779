//! Reads of the cluster that viewers and the observer share for a few seconds. Each is bounded, so the
//! load on the cluster does not grow with either.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};

use super::{Portal, memo::Memo};
use crate::{
    cluster::{self, Kind},
    crd::Target,
};

const SHARED_FOR: Duration = Duration::from_secs(3);
pub(super) const MOST_LISTED: u32 = 1000;

pub(super) struct Readings {
    kinds: Memo<Target, cluster::Result<Option<(Kind, bool)>>>,
    lists: Memo<(Target, String), cluster::Result<Arc<Vec<Value>>>>,
    objects: Memo<String, cluster::Result<Option<Arc<Value>>>>,
}

impl Default for Readings {
    fn default() -> Self {
        Self {
            kinds: Memo::lasting(Duration::from_secs(60)),
            lists: Memo::lasting(SHARED_FOR),
            objects: Memo::lasting(SHARED_FOR),
        }
    }
}

impl Portal {
    pub(super) async fn shared_kind(&self, target: &Target) -> cluster::Result<Option<(Kind, bool)>> {
        // Only a kind that was found is worth remembering.
        match self.readings.kinds.get(target.clone(), self.cluster.discover(target)).await {
            Ok(Some(found)) => Ok(Some(found)),
            _ => self.cluster.discover(target).await,
        }
    }

    pub(super) async fn shared_list(
        &self,
        target: &Target,
        namespace: &str,
    ) -> cluster::Result<Arc<Vec<Value>>> {
        let read = async {
            let Some((kind, true)) = self.shared_kind(target).await? else { return Ok(Arc::default()) };
            Ok(Arc::new(
                self.cluster
                    .list(&kind, Some(namespace), None, MOST_LISTED)
                    .await?
                    .into_iter()
                    .map(presentable)
                    .collect(),
            ))
        };
        self.readings.lists.get((target.clone(), namespace.into()), read).await
    }

    pub(super) async fn shared_get(
        &self,
        target: &Target,
        namespace: &str,
        name: &str,
    ) -> cluster::Result<Option<Arc<Value>>> {
        let read = async {
            let Some((kind, namespaced)) = self.shared_kind(target).await? else { return Ok(None) };
            let found = self
                .cluster
                .get(if namespaced { kind.named(namespace, name) } else { kind.cluster_wide(name) })
                .await?;
            Ok(found.map(presentable).map(Arc::new))
        };
        self.readings.objects.get(format!("{target:?} {namespace} {name}"), read).await
    }
}

/// Without bookkeeping, and without a Secret's data or kubectl's copy of it.
pub(super) fn presentable(mut object: Value) -> Value {
    json_patch::merge(&mut object, &json!({"metadata": {"managedFields": null}}));
    if let Some(annotations) = object["metadata"].get_mut("annotations").and_then(Value::as_object_mut) {
        annotations.shift_remove("kubectl.kubernetes.io/last-applied-configuration");
    }
    if object["kind"] == "Secret" {
        json_patch::merge(&mut object, &json!({"data": null, "stringData": null}));
    }
    object
}
