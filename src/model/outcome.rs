//! Whether what a request asked for has come about. Delivery alone does not say so, because the resource must also work.

use serde::Serialize;
use utoipa::ToSchema;

use super::{Operation, Request, State};
use crate::health::Health;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Pending,
    /// A person must decide on it.
    AwaitingApproval,
    /// The resource is ready, has run to its end, is suspended on purpose, or is deleted as asked.
    Succeeded,
    Failed,
    /// Rejected, cancelled or lapsed.
    Rejected,
}

impl Outcome {
    /// The outcome, and the reason for it. `health` and `reason` are those of the request's resource.
    pub fn of(request: &Request, health: Health, reason: &str) -> (Self, String) {
        match request.state {
            State::Delivered => Self::after_delivery(request, health, reason),
            State::AwaitingApproval => (Self::AwaitingApproval, "It waits for approval.".into()),
            State::Checking => (Self::Pending, "Its checks are running.".into()),
            State::AwaitingMerge => (Self::Pending, "Its pull request waits to be merged.".into()),
            State::Queued => {
                (Self::Pending, request.delayed_by.clone().unwrap_or_else(|| "It is queued.".into()))
            }
            State::Failed => {
                (Self::Failed, request.error.as_ref().map(|error| error.message.clone()).unwrap_or_default())
            }
            State::Rejected | State::Cancelled | State::Lapsed => {
                let rejection = request.decisions.iter().rfind(|decision| !decision.approved);
                let comment = rejection
                    .and_then(|decision| Some(format!(" {}: {}", decision.name, decision.comment.as_ref()?)));
                (Self::Rejected, format!("It ended as {}.{}", request.state, comment.unwrap_or_default()))
            }
        }
    }

    fn after_delivery(request: &Request, health: Health, reason: &str) -> (Self, String) {
        if request.operation.is_immediate() {
            return (Self::Succeeded, "It has been carried out.".into());
        }
        let (health, reason) = request
            .action_outcome()
            .map_or((health, reason.into()), |created| (created.health, created.reason));
        let outcome = match health {
            // An object that was deleted with kubectl leaves its resource missing.
            Health::Deleted | Health::Missing if request.terms.while_deleting => Self::Succeeded,
            _ if request.terms.while_deleting => Self::Pending,
            Health::Failed => Self::Failed,
            Health::Deleted if request.operation == Operation::Delete => Self::Succeeded,
            _ if request.operation == Operation::Delete => Self::Pending,
            Health::Ready | Health::Succeeded | Health::Suspended => Self::Succeeded,
            Health::Missing | Health::Deleted => Self::Failed,
            _ => Self::Pending,
        };
        (outcome, reason)
    }

    pub fn is_final(self) -> bool {
        !matches!(self, Self::Pending | Self::AwaitingApproval)
    }
}
