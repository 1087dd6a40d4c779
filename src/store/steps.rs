//! What a request is stored with besides its inputs: its steps and its terms. Stored ones must stay readable.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::{
    ResourceId, Time,
    objects::{Reference, Role},
    words,
};
use crate::values::Difference;

/// One thing that delivery does to the cluster.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub object: Reference,
    pub role: Role,
    #[serde(flatten)]
    pub effect: Effect,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "effect", rename_all = "snake_case")]
pub enum Effect {
    Create {
        manifest: Value,
    },
    /// Over an object that exists.
    Apply {
        manifest: Value,
        /// What the live spec has besides, which stays. An approver should know.
        untouched: Vec<String>,
        /// Whether a field that someone else manages stops it.
        #[serde(default)]
        yields: bool,
    },
    Delete,
    /// An action's JSON merge patch, for the object with this UID.
    Patch {
        patch: Value,
        of_status: bool,
        uid: String,
        #[serde(default)]
        unless_changed: Vec<Pin>,
    },
    /// Makes a Secret with random values, unless the target has it already.
    Generate {
        keys: Vec<String>,
    },
    /// An action's deletion of the object with this UID.
    Discard {
        uid: String,
    },
}

/// A text in another object, as it was when the request was made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pin {
    pub object: Reference,
    pub path: String,
    pub sha256: String,
}

impl Step {
    /// The whole object, where the step delivers one.
    pub fn manifest(&self) -> Option<&Value> {
        match &self.effect {
            Effect::Create { manifest } | Effect::Apply { manifest, .. } => Some(manifest),
            _ => None,
        }
    }

    /// What is sent to the cluster.
    pub fn body(&self) -> Option<&Value> {
        if let Effect::Patch { patch, .. } = &self.effect { Some(patch) } else { self.manifest() }
    }

    pub fn verb(&self) -> &'static str {
        match self.effect {
            Effect::Create { .. } => "Create",
            Effect::Apply { .. } => "Apply",
            Effect::Generate { .. } => "Generate",
            Effect::Patch { of_status: false, .. } => "Patch",
            Effect::Patch { .. } => "Patch the status of",
            Effect::Delete | Effect::Discard { .. } => "Delete",
        }
    }
}

/// What only some operations have.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Terms {
    /// The action that it runs, or that asked for it.
    pub action: Option<String>,
    /// How it differs from the revision before.
    pub changes: Option<Changes>,
    /// Null where it is applied directly.
    pub git: Option<InGit>,
    /// What the offering warns of.
    pub cautions: Vec<String>,
    /// Texts that are approved with it. It fails if one has changed by delivery.
    pub evidence: Vec<crate::catalog::Note>,
    /// Counted from delivery.
    pub lifetime_seconds: Option<u64>,
    /// The new end that an extension gives.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub expires_at: Option<Time>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Changes {
    pub inputs: Vec<Difference>,
    pub objects: Vec<ObjectChange>,
    pub monthly_cost_before: Option<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ObjectChange {
    /// Its kind and name.
    pub object: String,
    pub fate: Fate,
    pub fields: Vec<Difference>,
}

words! {
    pub enum Fate {
        Added,
        Changed,
        Removed,
    }
}

/// What a resource becomes through a request that makes a revision.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Revised {
    pub inputs: Value,
    pub refers_to: Vec<ResourceId>,
    pub offering_version: String,
    /// As expressions saw them, so that the manifests can be rendered again.
    pub requester: Value,
}

/// Where something is in Git.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct InGit {
    /// As in the offering's or the team's `delivery.git`.
    #[schema(value_type = Object)]
    pub destination: crate::crd::GitDestination,
    pub commit: Option<String>,
    pub commit_url: Option<String>,
    pub pull_request: Option<u64>,
    pub pull_request_url: Option<String>,
}

impl InGit {
    pub fn short_commit(&self) -> Option<&str> {
        self.commit.as_ref()?.get(..8)
    }
}
