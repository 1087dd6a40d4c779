//! Puts an environment's workloads to sleep, and wakes them.
//!
//! What a workload had is noted on it in the write that stops it, so no crash can lose a count.

use k8s_openapi::api::{
    apps::v1::{Deployment, StatefulSet},
    batch::v1::CronJob,
};
use kube::{
    Api, ResourceExt,
    api::{ApiResource, DynamicObject, ListParams, Patch, PatchParams},
};
use serde_json::{Value, json};

use crate::controllers::{Context, reconcile::Result};

const WHEN_AWAKE: &str = "automat.internal/when-awake";

pub async fn set(context: &Context, namespace: &str, asleep: bool) -> Result<()> {
    let switches = [
        (ApiResource::erase::<Deployment>(&()), "replicas", json!(0)),
        (ApiResource::erase::<StatefulSet>(&()), "replicas", json!(0)),
        (ApiResource::erase::<CronJob>(&()), "suspend", json!(true)),
    ];
    for (kind, field, off) in switches {
        let api = Api::<DynamicObject>::namespaced_with(context.client.clone(), namespace, &kind);
        for listed in api.list(&ListParams::default()).await? {
            if let Some(patch) = change(&listed, field, &off, asleep) {
                match api.patch(&listed.name_any(), &PatchParams::default(), &Patch::Merge(patch)).await {
                    Err(kube::Error::Api(status)) if status.is_not_found() => {}
                    patched => _ = patched?,
                }
            }
        }
    }
    Ok(())
}

/// The patch that a workload needs, if any.
fn change(workload: &DynamicObject, field: &str, off: &Value, asleep: bool) -> Option<Value> {
    let current = &workload.data["spec"][field];
    let (note, spec) = if asleep {
        (current != off).then(|| (json!(current.to_string()), json!({field: off})))?
    } else {
        let noted = workload.annotations().get(WHEN_AWAKE)?;
        // A tenant can edit the note, and may have started the workload already.
        let earlier = match off {
            Value::Bool(_) => noted.parse::<bool>().ok().map(Value::from),
            _ => noted.parse::<u16>().ok().map(Value::from),
        };
        (Value::Null, earlier.filter(|_| current == off).map_or(json!({}), |earlier| json!({field: earlier})))
    };
    Some(json!({"metadata": {"uid": workload.uid(), "annotations": {WHEN_AWAKE: note}}, "spec": spec}))
}
