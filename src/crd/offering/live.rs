//! The parts of an offering that apply to live objects: health rules, children, links, notes and related
//! objects.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Output, Target};

/// CEL over the live object. The first that is true, in this order, gives the health.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HealthRules {
    pub suspended: Option<String>,
    pub failed: Option<String>,
    pub degraded: Option<String>,
    pub progressing: Option<String>,
    pub pending: Option<String>,
    pub unknown: Option<String>,
    /// Also says that the kind runs to an end, after which the resource is no longer live.
    pub succeeded: Option<String>,
    pub ready: Option<String>,
    /// CEL that gives the status reason.
    pub reason: Option<String>,
    /// The child whose health is the object's, when none of the above is true.
    pub child: Option<HealthChild>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HealthChild {
    #[serde(flatten)]
    pub target: Target,
    /// CEL that gives its name.
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Children {
    pub api_version: Option<String>,
    /// Objects of this kind count when the object owns them, or when they fit the selector.
    pub kind: Option<String>,
    /// CEL that gives a map of labels.
    pub selector: Option<String>,
    /// CEL that gives references, each with apiVersion, kind and name. With a kind, it is asked of each such child, as `item`.
    pub references: Option<String>,
    /// Instead: CEL that gives parts which are no objects of their own, each with a kind, a name and a status.
    pub parts: Option<String>,
    /// Instead: CEL that names a namespace whose workloads and routes are all children. One of the namespace's labels must
    /// have the object's UID as its value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
}

impl Children {
    pub fn target(&self) -> Option<Target> {
        Some(Target { api_version: self.api_version.clone()?, kind: self.kind.clone()? })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Link {
    pub title: String,
    /// CEL that gives an http or https address.
    pub url: String,
}

/// Something to tell on the resource's page.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Note {
    /// For an action's unlessChanged.
    pub name: Option<String>,
    pub title: Option<String>,
    /// CEL. Left out: always.
    pub when: Option<String>,
    /// CEL. Text is shown as a sentence, and anything else as YAML to copy.
    pub expr: Option<String>,
    /// Shows a text as a command to copy, and not as a sentence.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub code: bool,
    /// Instead: a text in an object that the resource owns.
    pub from: Option<Excerpt>,
    /// Shows it on the page that confirms a deletion instead.
    #[serde(default)]
    pub before_delete: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Excerpt {
    #[serde(flatten)]
    pub object: super::OwnedObject,
    pub path: String,
}

/// Objects that belong with a resource and may outlive it, such as its backups.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Related {
    pub title: String,
    #[serde(flatten)]
    pub target: Target,
    /// CEL that says whether `item`, an object in the team's namespace, is one of them.
    #[serde(rename = "where")]
    pub where_: String,
    /// Lets the API server leave out the objects that belong to other resources.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub select_by: Option<SelectBy>,
    /// CEL over `item` that gives the time by which it is sorted. Left out, or without a value: its creation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<String>,
    /// CEL over `item` and `object` that says whether it belongs to an earlier object with this name. Left out, or without a
    /// value: whether it is older than the resource.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub is_earlier: Option<String>,
    /// CEL over `item`.
    #[serde(default)]
    pub outputs: Vec<Output>,
    pub start_from: Option<StartFrom>,
}

/// A label that tells which resource an object belongs to. `where` decides for an object without the label.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SelectBy {
    pub label: String,
    /// CEL that gives the label's value for this resource.
    pub value: String,
}

/// A button beside each healthy item, which opens the offering's form.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StartFrom {
    pub title: String,
    /// CEL over `item` that gives inputs, which are laid over the resource's own.
    pub inputs: String,
}
