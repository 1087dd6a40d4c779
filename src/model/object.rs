//! The Kubernetes objects that make up a resource.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Conflict, Error, Kind, ObjectRef, ResourceId, Time, text_enum};
use crate::{
    crd::{CREATED_FOR_LABEL, RESOURCE_LABEL},
    health::Health,
};

text_enum! {
    pub enum Role {
        Target,
        Companion,
        /// Created by an action. Its health is observed, but it is no part of the resource.
        Product,
        /// Created by an operator, and patched or deleted by an action. Only steps have this role.
        Child,
    }
}

/// Names an object within a cluster.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reference {
    #[serde(flatten)]
    pub kind: Kind,
    /// Empty for a cluster-scoped object.
    pub namespace: String,
    pub name: String,
}

impl Reference {
    pub fn to(kind: &Kind, object: &Value) -> Self {
        let text = |field: &str| object["metadata"][field].as_str().unwrap_or_default().to_owned();
        Self { kind: kind.clone(), namespace: text("namespace"), name: text("name") }
    }

    /// Whether both name one object, in whichever version.
    pub fn is_same(&self, other: &Self) -> bool {
        self.is_named_as(other) && self.kind.full_name() == other.kind.full_name()
    }

    pub fn is_named_as(&self, other: &Self) -> bool {
        (&self.name, &self.namespace) == (&other.name, &other.namespace)
    }

    pub fn address(&self) -> ObjectRef<'_> {
        self.kind.in_namespace(&self.namespace, &self.name)
    }

    pub fn is_cluster_scoped(&self) -> bool {
        self.namespace.is_empty()
    }

    /// As in "it is in …".
    pub fn location(&self) -> &str {
        if self.is_cluster_scoped() { "the cluster" } else { &self.namespace }
    }

    pub fn name_taken(&self) -> Error {
        Conflict::NameTaken
            .because(format!("There is already a {self} in {}. Choose another name.", self.location()))
    }
}

impl std::fmt::Display for Reference {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{} {}", self.kind.target.kind, self.name)
    }
}

#[derive(Clone, Debug)]
pub struct Object {
    pub resource_id: ResourceId,
    pub cluster: String,
    pub reference: Reference,
    pub role: Role,
    /// What was approved. Empty for an object that is not managed here.
    pub manifest: Value,
    /// Known once the object has been delivered or seen.
    pub uid: Option<String>,
    /// The generation that an action's patch gave it. An observation of an earlier generation is outdated.
    pub awaited_generation: Option<i64>,
    pub claimed_at: Time,
    /// When the observer reads the object again, even without a watch event.
    pub recheck_at: Option<Time>,
    pub observed: ObservedState,
}

/// What the observer last saw of an object.
#[derive(Clone, Debug, PartialEq)]
pub struct ObservedState {
    /// `None` until the object has been observed.
    pub health: Option<Health>,
    pub reason: String,
    pub revision: Option<i32>,
    pub outputs: Value,
    pub drift: Value,
    /// A fuller status reason, from children and events.
    pub explanation: Option<String>,
    /// The kind and name of the child that decides the health.
    pub follows: Option<String>,
    pub generation: Option<i64>,
    /// The actions that its state allows.
    pub actions: Vec<String>,
    /// Whether the object is a run, such as a Job, that has ended.
    pub finished: bool,
    /// Whether nobody uses it, by its offering's rule.
    pub idle: bool,
}

impl Default for ObservedState {
    fn default() -> Self {
        Self {
            health: None,
            reason: String::new(),
            revision: None,
            outputs: json!({}),
            drift: json!([]),
            explanation: None,
            follows: None,
            generation: None,
            actions: Vec::new(),
            finished: false,
            idle: false,
        }
    }
}

impl ObservedState {
    pub fn best_reason(&self) -> &str {
        self.explanation.as_ref().unwrap_or(&self.reason)
    }
}

impl Object {
    pub fn is_missing(&self) -> bool {
        self.observed.health == Some(Health::Missing)
    }

    /// Whether `live`, which has this object's name, is the resource's own and not another object with that name.
    pub fn is(&self, live: &Value) -> bool {
        let metadata = &live["metadata"];
        let label = if self.role == Role::Product { CREATED_FOR_LABEL } else { RESOURCE_LABEL };
        metadata["labels"][label] == self.resource_id.to_string()
            || self.uid.as_ref().is_some_and(|uid| metadata["uid"] == *uid)
    }
}
