//! What a resource's tree needs to know about an object. A namespace can hold thousands, so the rest is not kept.

use serde_json::Value;

use crate::{
    crd::Target,
    health::{self, Verdict},
    model::{Reference, applier::Applier, logs::Pod, routes},
};

pub struct Summary {
    pub target: Target,
    pub namespace: String,
    pub name: String,
    pub uid: Value,
    pub labels: Value,
    pub verdict: Verdict,
    /// The Argo CD or Flux object that applied it.
    pub applier: Option<Reference>,
    /// Those of an Ingress or an HTTPRoute.
    pub urls: Vec<String>,
    pub pod: Option<Box<Pod>>,
    /// Whether it is a ReplicaSet that a Deployment keeps only for a rollback.
    pub is_history: bool,
    pub owner_uids: Vec<Value>,
}

impl Summary {
    pub fn of(object: &Value) -> Self {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let metadata = &object["metadata"];
        let owners = metadata["ownerReferences"].as_array().into_iter().flatten();
        let verdict = health::assess(object, health::Context::default());
        Self {
            namespace: text(&metadata["namespace"]),
            urls: routes::urls_of(object),
            pod: Pod::of(object, verdict.health).map(Box::new),
            is_history: object["kind"] == "ReplicaSet"
                && object["spec"]["replicas"] == 0
                && object["status"]["replicas"] == 0,
            target: Target { api_version: text(&object["apiVersion"]), kind: text(&object["kind"]) },
            name: text(&metadata["name"]),
            uid: metadata["uid"].clone(),
            labels: metadata["labels"].clone(),
            verdict,
            applier: Applier::of(object).map(|applier| applier.reference()),
            owner_uids: owners.map(|owner| owner["uid"].clone()).collect(),
        }
    }

    pub fn has_owner(&self) -> bool {
        !self.owner_uids.is_empty()
    }

    pub fn is_owned_by(&self, uid: &Value) -> bool {
        self.owner_uids.contains(uid)
    }
}
