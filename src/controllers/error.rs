//! The error type of every reconcile step.

use crate::crd::{Progress, ReconcileOutcome};

/// Why an object has not reached its desired state. It is written to the object's conditions.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ReconcileError {
    /// A backup file does not match its checksum. The restore also marks the backup as failed.
    #[error("The backup's file has changed since it was created, so it is not restored. Use another backup.")]
    ChecksumMismatch,
    /// `pg_dump` or `pg_restore` failed because of what the database or the dump contains.
    #[error("{0}")]
    ProgramFailed(String),
    #[error("{}", .0.message)]
    NotReady(ReconcileOutcome),
}

pub type Result<T> = std::result::Result<T, ReconcileError>;

impl ReconcileError {
    /// The progress, reason and message to put in the conditions.
    pub fn state(&self) -> ReconcileOutcome {
        match self {
            Self::ChecksumMismatch => Progress::Stalled.because("FileDamaged", self.to_string()),
            Self::ProgramFailed(message) => Progress::Stalled.because("ProgramFailed", message),
            Self::NotReady(state) => state.clone(),
        }
    }

    /// Whether a person must act before a retry can succeed.
    pub fn is_stalled(&self) -> bool {
        self.state().progress == Progress::Stalled
    }
}

impl From<ReconcileOutcome> for ReconcileError {
    fn from(state: ReconcileOutcome) -> Self {
        Self::NotReady(state)
    }
}

impl From<kube::Error> for ReconcileError {
    fn from(error: kube::Error) -> Self {
        let message = match &error {
            // A 404 for an object names it in its details.
            kube::Error::Api(status)
                if status.code == 404
                    && status.details.as_ref().is_none_or(|details| details.name.is_empty()) =>
            {
                "One of Automat's CRDs is not installed. The platform team must apply them again.".into()
            }
            kube::Error::Api(status) => status.message.clone(),
            _ => error.to_string(),
        };
        Progress::Unavailable.because("ClusterError", message).into()
    }
}

pub fn name_taken(kind: &str, name: &str) -> ReconcileError {
    Progress::Stalled
        .because(
            "NameTaken",
            format!(
                "A {kind} called {name} exists and belongs to something else. Remove it, or use another name."
            ),
        )
        .into()
}
