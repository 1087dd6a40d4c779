//! What the pods of a check tell about its failure.

use std::sync::Arc;

use kube::api::LogParams;
use serde_json::Value;

use crate::{
    cluster::{Selector, end_of_log},
    crd::Target,
    portal::{ClusterHandle, clusters::Summary},
};

const MAX_CONTAINERS: usize = 8;
const MAX_LINES: i64 = 500;
const MAX_BYTES: usize = 64 << 10;

/// The end of each container's log, from the pod that failed.
pub struct SavedLogs {
    pub pod: String,
    pub containers: Vec<(String, Vec<u8>)>,
}

/// `skip_cache` lists the pods from the API server.
async fn pods_beside(cluster: &ClusterHandle, check: &Value, skip_cache: bool) -> Option<Arc<Vec<Summary>>> {
    let kind = Target { api_version: "v1".into(), kind: "Pod".into() };
    let namespace = check["metadata"]["namespace"].as_str()?;
    if skip_cache {
        let summarize = |pod: Value| Some(Summary::of(&pod));
        cluster.list(&kind, Selector::in_namespace(namespace), summarize).await.ok().map(Arc::new)
    } else {
        cluster.cached_summaries(&kind, namespace).await.ok()
    }
}

/// The newest of the check's unhealthy pods, or else the newest of all. A check can be a pod itself.
fn most_telling<'a>(pods: &'a [Summary], check: &Value) -> Option<&'a Summary> {
    let uid = &check["metadata"]["uid"];
    let own = pods.iter().filter(|pod| pod.is_owned_by(uid) || pod.uid == *uid);
    own.max_by_key(|pod| (pod.verdict.health.is_unhealthy(), pod.pod.as_ref().map(|pod| &pod.created_at)))
}

/// The status reason of an unhealthy pod of the check.
pub async fn failure(cluster: &ClusterHandle, check: &Value, skip_cache: bool) -> Option<String> {
    let pods = pods_beside(cluster, check, skip_cache).await?;
    let verdict = &most_telling(&pods, check)?.verdict;
    verdict.health.is_unhealthy().then(|| verdict.reason.clone())
}

/// Reads the logs now, because the check's pods are deleted with it.
pub async fn logs(cluster: &ClusterHandle, check: &Value) -> Option<SavedLogs> {
    let pods = pods_beside(cluster, check, true).await?;
    let pod = most_telling(&pods, check)?.pod.as_ref()?;
    let reads = pod.containers.iter().take(MAX_CONTAINERS).map(|container| async move {
        let params = LogParams {
            container: Some(container.clone()),
            tail_lines: Some(MAX_LINES),
            ..LogParams::default()
        };
        let log = cluster.client.log(&pod.namespace, &pod.name, &params).await.ok()?;
        Some((container.clone(), end_of_log(log, MAX_BYTES).await))
    });
    let containers = futures::future::join_all(reads).await.into_iter().flatten().collect();
    Some(SavedLogs { pod: pod.name.clone(), containers })
}
