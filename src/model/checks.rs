//! Checks: objects, such as Jobs, that must succeed before a request goes on to approval and delivery.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Reference, RequestId, Time, text_enum};
use crate::{
    catalog::names,
    crd::{CHECK_LABEL, CheckResultRules},
};

text_enum! {
    pub enum CheckState {
        Running,
        Passed,
        Failed,
        /// Its request ended first.
        Cancelled,
    }
}

/// A check as it was rendered at submission. Each attempt adds a suffix to the object's name.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CheckSpec {
    pub name: String,
    pub title: String,
    pub object: Reference,
    pub manifest: Value,
    pub timeout_seconds: u64,
    pub judging: CheckResultRules,
}

impl CheckSpec {
    /// The object of one attempt. Each has its own name, so a retry need not wait for the last one's deletion.
    pub fn attempt(&self, request: RequestId, number: i64) -> (Reference, Value) {
        let suffix = format!("{}{number}", hex::encode(&request.0.as_bytes()[14..]));
        let name = names::with_suffix(&self.object.name, &suffix, names::MAX_LABEL_LENGTH);
        let mut manifest = self.manifest.clone();
        json_patch::merge(
            &mut manifest,
            &json!({"metadata": {"name": name, "labels": {CHECK_LABEL: request}}}),
        );
        (Reference { name, ..self.object.clone() }, manifest)
    }
}

/// A check as its request shows it.
#[derive(Clone, Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Check {
    pub name: String,
    pub title: String,
    pub state: CheckState,
    pub message: String,
    /// For a week after it has failed: the pod to ask `GET /resources/{id}/logs` for.
    pub pod: Option<String>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub started_at: Option<Time>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub finished_at: Option<Time>,
}
