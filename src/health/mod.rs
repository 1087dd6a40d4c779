//! Pure: an object to a verdict and a reason.

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    sqlx::Type,
    utoipa::ToSchema,
    strum::Display,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum Health {
    /// Nothing has picked it up.
    Pending,
    Progressing,
    Ready,
    /// It ran to completion.
    Succeeded,
    Degraded,
    Failed,
    Suspended,
    Deleting,
    Deleted,
    /// It was removed behind the portal's back.
    Missing,
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    pub health: Health,
    pub reason: String,
}

impl Health {
    pub fn is_healthy(self) -> bool {
        matches!(self, Self::Ready | Self::Succeeded)
    }

    pub fn because(self, reason: impl Into<String>) -> Verdict {
        Verdict { health: self, reason: reason.into() }
    }
}

/// Judges an object by its standard conditions.
pub fn judge(object: &Value) -> Verdict {
    if object["metadata"]["deletionTimestamp"].is_string() {
        let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
        let obstacle =
            conditions.find(|condition| condition["type"] == "Ready" && condition["status"] == "False");
        return Health::Deleting.because(
            obstacle.and_then(|condition| condition["message"].as_str()).unwrap_or("It is being deleted."),
        );
    }
    let status = &object["status"];
    let conditions = status["conditions"].as_array().map_or(&[][..], Vec::as_slice);
    let find = |name: &str, value: &str| {
        let condition =
            conditions.iter().find(|condition| condition["type"] == name && condition["status"] == value)?;
        Some(condition["message"].as_str().unwrap_or_default())
    };
    let generation = object["metadata"]["generation"].as_i64();
    let mut observed =
        conditions.iter().chain([status]).filter_map(|part| part["observedGeneration"].as_i64());
    if observed.any(|observed| Some(observed) < generation) {
        Health::Progressing.because("Its controller has not seen the latest change yet.")
    } else if let Some(message) = find("Stalled", "True") {
        Health::Failed.because(message)
    } else if let Some(message) = find("Reconciling", "True") {
        Health::Progressing.because(message)
    } else if let Some(message) = find("Ready", "True") {
        Health::Ready.because(message)
    } else if let Some(message) = find("Ready", "False") {
        Health::Degraded.because(message)
    } else if status.is_null() {
        Health::Pending.because("No controller has picked this up yet.")
    } else {
        Health::Unknown.because("Its status has no Ready condition.")
    }
}
