//! Notices a failing workload inside an environment, for the environment's status.

use std::collections::HashSet;

use futures::{Stream, StreamExt, stream};
use k8s_openapi::api::{apps::v1::Deployment, core::v1::Pod};
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DynamicObject, ListParams, TypeMeta},
    runtime::{
        WatchStreamExt,
        watcher::{self, Event},
    },
};
use serde_json::json;

use super::manifests::NAMESPACE_PREFIX;
use crate::{
    controllers::{context::Context, error::Result},
    health::{self, Health},
};

/// A pod has the better reason. A Deployment shows the failures that leave no pod, such as an exceeded quota.
fn kinds() -> [ApiResource; 2] {
    [ApiResource::erase::<Pod>(&()), ApiResource::erase::<Deployment>(&())]
}

fn failure_of(kind: &ApiResource, mut object: DynamicObject) -> Option<String> {
    object.types = Some(TypeMeta { api_version: kind.api_version.clone(), kind: kind.kind.clone() });
    let verdict = health::assess(&json!(object), health::Context::default());
    // A pod that has failed for good, such as an old run of a CronJob, can stay for months.
    let is_failing =
        verdict.health == Health::Degraded || (verdict.health == Health::Failed && kind.kind != "Pod");
    is_failing.then(|| format!("{} {} is failing. {}", kind.kind, object.name_any(), verdict.reason))
}

/// A sentence about the first failing workload in the namespace.
pub async fn failure(context: &Context, namespace: &str) -> Result<Option<String>> {
    for kind in kinds() {
        let api = Api::<DynamicObject>::namespaced_with(context.client.clone(), namespace, &kind);
        let objects = api.list(&ListParams::default()).await?;
        if let Some(failure) = objects.into_iter().find_map(|object| failure_of(&kind, object)) {
            return Ok(Some(failure));
        }
    }
    Ok(None)
}

/// The namespace of each workload that starts or stops failing. Other events of pods are too many to reconcile for.
pub fn changes(client: &Client) -> impl Stream<Item = String> + use<> {
    stream::select_all(kinds().map(|kind| {
        let api = Api::<DynamicObject>::all_with(client.clone(), &kind);
        let mut failing = HashSet::new();
        let events = watcher::watcher(api, watcher::Config::default()).default_backoff();
        let namespaces = events.map(move |event| -> Vec<String> {
            let (object, exists) = match event {
                Ok(Event::Apply(object) | Event::InitApply(object)) => (object, true),
                Ok(Event::Delete(object)) => (object, false),
                // A relist reports nothing about the objects that have gone meanwhile.
                Ok(Event::Init) => return failing.drain().map(|(namespace, _)| namespace).collect(),
                Ok(Event::InitDone) => return Vec::new(),
                Err(error) => {
                    tracing::debug!("Could not watch for {}: {error}", kind.kind);
                    return Vec::new();
                }
            };
            let key = (object.namespace().unwrap_or_default(), object.name_any());
            let is_failing =
                exists && key.0.starts_with(NAMESPACE_PREFIX) && failure_of(&kind, object).is_some();
            let has_changed = if is_failing { failing.insert(key.clone()) } else { failing.remove(&key) };
            if has_changed { vec![key.0] } else { Vec::new() }
        });
        namespaces.flat_map(stream::iter).boxed()
    }))
}
