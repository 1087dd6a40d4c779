//! How one step against the cluster ends.

use serde_json::Value;

use crate::{
    cluster,
    model::{Failure, FailureCode, Reference},
};

/// What a step achieved.
#[derive(Default)]
pub(super) struct StepResult {
    pub uid: Option<String>,
    pub generation: Option<i64>,
    /// Whether this attempt created the object, rather than an earlier one.
    pub created: bool,
    /// Whether the watch is sure to report the object, and to recognise it as the resource's.
    pub will_be_observed: bool,
}

pub(super) enum StepError {
    Outage(String),
    Refused(Failure),
    Database(sqlx::Error),
}

pub(super) type Outcome = std::result::Result<StepResult, StepError>;

impl StepResult {
    pub fn of(live: &Value) -> Self {
        let metadata = &live["metadata"];
        Self {
            uid: metadata["uid"].as_str().map(Into::into),
            generation: metadata["generation"].as_i64(),
            ..Self::default()
        }
    }
}

impl StepError {
    pub fn refusal(code: FailureCode, message: String) -> Self {
        Self::Refused(code.because(message))
    }

    pub fn gone(object: &Reference) -> Self {
        Self::refusal(FailureCode::ObjectMissing, format!("{object} has gone from the cluster meanwhile."))
    }

    /// Classifies the error of a write that had a `resourceVersion` precondition.
    pub fn of_write(error: cluster::Error) -> Self {
        match error.code() {
            Some(409) => Self::Outage(format!("the object keeps changing: {error}")),
            _ => error.into(),
        }
    }
}

impl From<cluster::Error> for StepError {
    fn from(error: cluster::Error) -> Self {
        match error {
            cluster::Error::Outage(cause) => Self::Outage(cause),
            refusal => Self::refusal(FailureCode::RefusedByCluster, refusal.to_string()),
        }
    }
}

impl From<sqlx::Error> for StepError {
    fn from(error: sqlx::Error) -> Self {
        Self::Database(error)
    }
}
