//! The standard conditions of Automat's own kinds: `Ready`, `Reconciling` and `Stalled`.

use k8s_openapi::{
    apimachinery::pkg::apis::meta::v1::{Condition, Time},
    jiff::Timestamp,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The part of a status that all our kinds share.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Conditions {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    #[serde(default)]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

/// The outcome of one reconcile. All three conditions are derived from it.
#[derive(Clone, Debug, PartialEq)]
pub struct ReconcileOutcome {
    pub progress: Progress,
    pub reason: &'static str,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Progress {
    Ready,
    Reconciling,
    /// Not working, for a reason that may go away without help.
    Unavailable,
    /// Not working until someone acts.
    Stalled,
}

impl Progress {
    pub fn because(self, reason: &'static str, message: impl Into<String>) -> ReconcileOutcome {
        ReconcileOutcome { progress: self, reason, message: message.into() }
    }
}

impl Conditions {
    /// The conditions for this outcome. The result equals `self` if nothing changed, so that the caller can
    /// skip the write.
    pub fn updated(&self, generation: Option<i64>, outcome: &ReconcileOutcome) -> Self {
        let condition = |name: &str, when: Progress| {
            let status = if outcome.progress == when { "True" } else { "False" };
            let unchanged = self.conditions.iter().find(|old| old.type_ == name && old.status == status);
            Condition {
                type_: name.into(),
                status: status.into(),
                reason: outcome.reason.into(),
                message: outcome.message.clone(),
                observed_generation: generation,
                last_transition_time: unchanged
                    .map_or_else(|| Time(Timestamp::now()), |old| old.last_transition_time.clone()),
            }
        };
        let conditions = vec![
            condition("Ready", Progress::Ready),
            condition("Reconciling", Progress::Reconciling),
            condition("Stalled", Progress::Stalled),
        ];
        Self { observed_generation: generation, conditions }
    }

    pub fn is_ready(&self) -> bool {
        self.is_true("Ready")
    }

    pub fn is_true(&self, name: &str) -> bool {
        self.conditions.iter().any(|condition| condition.type_ == name && condition.status == "True")
    }

    pub fn message(&self) -> &str {
        self.conditions.first().map_or("", |condition| &condition.message)
    }
}
