//! The steps that delivery carries out. They are stored as JSON, so stored ones must stay readable.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Kind, Reference, Role};
use crate::values::Path;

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
    /// A server-side apply over an object that exists.
    Apply {
        manifest: Value,
        /// The other fields of the live spec, which stay. They are shown to approvers.
        untouched: Vec<String>,
        /// Whether a field that someone else manages stops the apply.
        #[serde(default)]
        yields: bool,
        /// The UID of an object that an adoption takes over as a companion.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        takes_over: Option<String>,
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
    /// Creates a Secret with random values, unless the target owns one already.
    Generate {
        keys: Vec<String>,
    },
    /// Writes the Secret that holds the secret inputs. It gets the request's new values, and loses every key that is not kept.
    StoreSecrets {
        /// Each input that keeps its value, with the keys that the value may be under.
        kept: BTreeMap<String, Vec<String>>,
    },
    /// A JSON merge patch for a target that is about to be deleted. The target may have gone already.
    Prepare {
        patch: Value,
    },
    /// An action's deletion of the object with this UID.
    Discard {
        uid: String,
        /// Whether the operator recreates the object, so that nothing is lost.
        #[serde(default)]
        recreated: bool,
    },
}

/// A text in another object, as it was when the request was made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pin {
    pub object: Reference,
    pub path: String,
    pub sha256: String,
}

impl Pin {
    pub fn new(object: Reference, path: &Path, live: &Value) -> Self {
        Self { object, path: path.to_string(), sha256: fingerprint(path.get(live)) }
    }

    /// Whether the live object still has the pinned text.
    pub fn matches(&self, live: &Value) -> bool {
        fingerprint(self.path.parse::<Path>().ok().and_then(|path| path.get(live))) == self.sha256
    }
}

fn fingerprint(text: Option<&Value>) -> String {
    hex::encode(Sha256::digest(json!(text).to_string()))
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

    /// This step for another version of its kind. The API server rejects any field that this version lacks.
    pub fn in_version(mut self, kind: &Kind) -> Self {
        if let Effect::Create { manifest } | Effect::Apply { manifest, .. } = &mut self.effect {
            manifest["apiVersion"] = json!(kind.target.api_version);
        }
        self.object.kind = kind.clone();
        self
    }

    pub fn deletes_for_good(&self) -> bool {
        matches!(self.effect, Effect::Delete | Effect::Discard { recreated: false, .. })
    }

    pub fn verb(&self) -> &'static str {
        match self.effect {
            Effect::Create { .. } => "Create",
            Effect::Apply { .. } => "Apply",
            Effect::Generate { .. } => "Generate",
            Effect::StoreSecrets { .. } => "Store the secret inputs in",
            Effect::Patch { of_status: false, .. } | Effect::Prepare { .. } => "Patch",
            Effect::Patch { .. } => "Patch the status of",
            Effect::Delete | Effect::Discard { .. } => "Delete",
        }
    }
}
