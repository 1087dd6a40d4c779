//! Reads the Kubernetes events about a resource's objects.

use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::{
    cluster::Selector,
    crd::Target,
    model::Time,
    portal::ClusterHandle,
    values::{display_value, one_line},
};

#[derive(Serialize, ToSchema)]
pub struct ClusterEvent {
    pub is_warning: bool,
    pub about: String,
    pub message: String,
    #[schema(value_type = String, format = DateTime)]
    pub at: Time,
}

/// The events about the objects with these UIDs. There are none if they cannot be read.
pub(super) async fn about(cluster: &ClusterHandle, namespace: &str, uids: &[&Value]) -> Vec<ClusterEvent> {
    let kind = Target { api_version: "v1".into(), kind: "Event".into() };
    let read = cluster.list(&kind, Selector::in_namespace(namespace), |event| Some(in_brief(&event)));
    let events =
        cluster.cached_list(format!("events in {namespace}"), Box::pin(read)).await.unwrap_or_default();
    let events = events.iter().filter(|event| event["uid"].is_string() && uids.contains(&&event["uid"]));
    let described = events.filter_map(|event| {
        Some(ClusterEvent {
            at: event["at"].as_str()?.parse().ok()?,
            is_warning: event["type"] == "Warning",
            about: display_value(&event["about"]),
            message: event["message"].as_str()?.into(),
        })
    });
    described.collect()
}

fn in_brief(event: &Value) -> Value {
    let times = [
        &event["series"]["lastObservedTime"],
        &event["lastTimestamp"],
        &event["eventTime"],
        &event["metadata"]["creationTimestamp"],
    ];
    let object = &event["involvedObject"];
    json!({
        "uid": object["uid"],
        "type": event["type"],
        "at": times.into_iter().find_map(Value::as_str),
        "about": format!("{} {}", display_value(&object["kind"]), display_value(&object["name"])),
        "message": event["message"].as_str().or(event["reason"].as_str()).map(one_line),
    })
}
