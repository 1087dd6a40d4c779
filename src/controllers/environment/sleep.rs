//! Stops an environment's workloads when it goes to sleep, and restarts them when it wakes.
//!
//! The patch that stops a workload also saves its previous value in an annotation, so a crash cannot lose a
//! replica count.

use k8s_openapi::api::{
    apps::v1::{Deployment, StatefulSet},
    batch::v1::CronJob,
};
use kube::{
    Api, ResourceExt,
    api::{ApiResource, DynamicObject, ListParams, Patch, PatchParams},
};
use serde_json::{Value, json};

use crate::controllers::{context::Context, error::Result};

const WHEN_AWAKE_ANNOTATION: &str = "automat.internal/when-awake";

pub async fn set(context: &Context, namespace: &str, asleep: bool) -> Result<()> {
    let workload_kinds = [
        (ApiResource::erase::<Deployment>(&()), "replicas", json!(0)),
        (ApiResource::erase::<StatefulSet>(&()), "replicas", json!(0)),
        (ApiResource::erase::<CronJob>(&()), "suspend", json!(true)),
    ];
    for (kind, field, stopped) in workload_kinds {
        let api = Api::<DynamicObject>::namespaced_with(context.client.clone(), namespace, &kind);
        for workload in api.list(&ListParams::default()).await? {
            if let Some(patch) = patch_for(&workload, field, &stopped, asleep) {
                match api.patch(&workload.name_any(), &PatchParams::default(), &Patch::Merge(patch)).await {
                    Err(kube::Error::Api(status)) if status.is_not_found() => {}
                    Err(error) => return Err(error.into()),
                    Ok(_) => {}
                }
            }
        }
    }
    Ok(())
}

/// The patch that stops or restarts a workload, or `None` if it needs no change.
fn patch_for(workload: &DynamicObject, field: &str, stopped: &Value, asleep: bool) -> Option<Value> {
    let current = &workload.data["spec"][field];
    let (annotation, spec) = if asleep {
        if current == stopped {
            return None;
        }
        (json!(current.to_string()), json!({field: stopped}))
    } else {
        let saved = workload.annotations().get(WHEN_AWAKE_ANNOTATION)?;
        // A tenant can edit the annotation, so accept only a value of the field's type.
        let previous = match stopped {
            Value::Bool(_) => saved.parse::<bool>().ok().map(Value::from),
            _ => saved.parse::<u16>().ok().map(Value::from),
        };
        match previous {
            Some(previous) if current == stopped => (Value::Null, json!({field: previous})),
            // The annotation is invalid, or the tenant has already restarted the workload.
            _ => (Value::Null, json!({})),
        }
    };
    Some(
        json!({"metadata": {"uid": workload.uid(), "annotations": {WHEN_AWAKE_ANNOTATION: annotation}}, "spec": spec}),
    )
}
