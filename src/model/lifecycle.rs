//! The states of a request, and the only function that decides how they change.
//!
//! ```text
//!  submit or retry (skips each state that has nothing to wait for)
//!     |
//!     v      ChecksPassed                  last Approve         PullRequestOpened
//!  Checking -------------> AwaitingApproval -----------> Queued ----------------> AwaitingMerge
//!     |                          |                         |                           |
//!     | Fail: Failed             | Reject: Rejected        | Deliver: Delivered        | Deliver: Delivered
//!     | Cancel: Cancelled        | Lapse: Lapsed           | Fail: Failed              | Fail: Failed
//!                                | Cancel: Cancelled       | Cancel: Cancelled (1)     | Cancel: stays (3)
//!                                                          | Abandon: Failed (2)       | Abandon: Failed (2)
//!                                                          | PullRequestClosed: (4)    | PullRequestClosed: (4)
//!
//!  (1) Only before the first attempt, because an attempt may have taken effect.
//!  (2) Only while delivery, or closing a withdrawn pull request, keeps failing.
//!  (3) The request is marked as withdrawn, and a worker closes its pull request.
//!  (4) Cancelled if the request was withdrawn, and otherwise Rejected.
//! ```
//!
//! A failed request can be retried, and so can a stack's whose rollout has stopped.
//! A request that changes nothing in the cluster, and needs no approval, starts as `Delivered`.

use super::{
    ApprovalsLeft, Capacity, Conflict, Error, Failure, FailureCode, Operation, Phase, Plan, Request, State,
};
use crate::catalog::Requirement;

/// The part of a request that the lifecycle owns.
#[derive(Clone, Debug, PartialEq)]
pub struct Progress {
    pub state: State,
    pub approvals: Vec<Requirement>,
    pub approvals_left: ApprovalsLeft,
    pub withdrawn: bool,
    pub error: Option<Failure>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    ChecksPassed,
    /// One person approves.
    Approve(Capacity),
    Reject(Capacity),
    Lapse,
    Cancel,
    /// A platform admin gives up on a delivery that keeps failing.
    Abandon,
    PullRequestOpened,
    PullRequestClosed,
    Deliver,
    Fail(Failure),
    /// `approvals` are the ones that admission requires today.
    Retry {
        approvals: Vec<Requirement>,
        has_checks_to_run: bool,
    },
}

/// Why an event cannot happen in the request's state.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum WrongState {
    #[error("This request is {0} already.")]
    Already(State),
    #[error("Its checks are still running. It can be decided once they have passed.")]
    StillChecking,
    #[error("It has the approval that you could give, and now waits for someone else.")]
    ApprovalNotNeeded,
    #[error(
        "Delivery has begun, and may have taken effect. Wait for it to end. If it is held up for good, a platform admin can cancel it."
    )]
    DeliveryBegun,
    #[error("Only a failed request can be retried, and this one is {0}.")]
    NotFailed(State),
    #[error(
        "Its pull request is merged. On the resource's page, put back what was approved, or keep the change."
    )]
    Merged,
    #[error("What this request would do cannot be read from the database. Submit a new request instead.")]
    Unreadable,
}

impl From<WrongState> for Error {
    fn from(wrong: WrongState) -> Self {
        Conflict::WrongState.because(wrong.to_string())
    }
}

impl Progress {
    pub fn of(request: &Request) -> Self {
        Self {
            state: request.state,
            approvals: request.approvals.clone(),
            approvals_left: request.approvals_left.clone(),
            withdrawn: request.withdrawn,
            error: request.error.clone(),
        }
    }
}

/// Where the request for an admitted plan starts.
pub fn start(plan: &Plan) -> Progress {
    let approvals_left = ApprovalsLeft::of(&plan.approvals);
    let state = if (plan.operation.is_immediate() && !plan.needs_approval) || plan.terms.unchanged {
        State::Delivered
    } else {
        first_wait(!plan.checks.is_empty(), &approvals_left)
    };
    Progress { state, approvals: plan.approvals.clone(), approvals_left, withdrawn: false, error: None }
}

/// Where the request is after the event.
pub fn next(request: &Request, event: &Event) -> std::result::Result<Progress, WrongState> {
    use State::*;

    let current = Progress::of(request);
    let to = |state| Ok(Progress { state, ..current.clone() });
    let fail = |failure| Ok(Progress { state: Failed, error: Some(failure), ..current.clone() });
    match (request.state, event) {
        (Checking, Event::ChecksPassed) => to(first_wait(false, &request.approvals_left)),
        (Checking, Event::Approve(_) | Event::Reject(_)) => Err(WrongState::StillChecking),

        (AwaitingApproval, Event::Approve(_)) if request.is_unreadable => Err(WrongState::Unreadable),
        (AwaitingApproval, Event::Approve(capacity)) => {
            let approvals_left =
                request.approvals_left.after(capacity).ok_or(WrongState::ApprovalNotNeeded)?;
            Ok(Progress { state: first_wait(false, &approvals_left), approvals_left, ..current })
        }
        (AwaitingApproval, Event::Reject(_)) => to(Rejected),
        (AwaitingApproval, Event::Lapse) => to(Lapsed),

        (Queued, Event::Cancel) if request.attempts > 0 => Err(WrongState::DeliveryBegun),
        (Checking | AwaitingApproval | Queued, Event::Cancel) => to(Cancelled),
        (AwaitingMerge, Event::Cancel) => Ok(Progress { withdrawn: true, ..current }),
        (Queued, Event::Abandon) if request.attempts > 0 && request.last_attempt_failed => fail(
            FailureCode::Abandoned
                .because("A platform admin gave up on it. An earlier attempt may have taken effect."),
        ),

        (AwaitingMerge, Event::Abandon) if request.withdrawn && request.last_attempt_failed => {
            fail(FailureCode::Abandoned.because(
                "A platform admin gave up on it. Its pull request may still be open, so close it by hand.",
            ))
        }

        (Queued, Event::PullRequestOpened) => to(AwaitingMerge),
        (Queued | AwaitingMerge, Event::PullRequestClosed) if request.withdrawn => to(Cancelled),
        (Queued | AwaitingMerge, Event::PullRequestClosed) => to(Rejected),
        (Queued | AwaitingMerge, Event::Deliver) => to(Delivered),
        (Checking | Queued | AwaitingMerge, Event::Fail(failure)) => fail(failure.clone()),

        (_, Event::Retry { approvals, has_checks_to_run }) => {
            can_retry(request)?;
            Ok(retried(request, approvals, *has_checks_to_run))
        }
        (state, _) => Err(WrongState::Already(state)),
    }
}

pub fn can_retry(request: &Request) -> std::result::Result<(), WrongState> {
    match (request.state, &request.error) {
        (State::Failed, Some(Failure { code: FailureCode::MergedWithChanges, .. })) => {
            Err(WrongState::Merged)
        }
        (State::Failed, _) if request.is_unreadable => Err(WrongState::Unreadable),
        (State::Failed, _) => Ok(()),
        (state, _) => Err(WrongState::NotFailed(state)),
    }
}

/// The approvals that were given still count, and today's requirements are added to the earlier ones.
fn retried(request: &Request, required_today: &[Requirement], has_checks_to_run: bool) -> Progress {
    let approvals = Requirement::union(request.approvals.iter().chain(required_today).cloned());
    let approvals_left = request.approvals_left.grown(&request.approvals, &approvals);
    let state = first_wait(has_checks_to_run, &approvals_left);
    Progress { state, approvals, approvals_left, withdrawn: false, error: None }
}

fn first_wait(has_checks_to_run: bool, approvals_left: &ApprovalsLeft) -> State {
    if has_checks_to_run {
        State::Checking
    } else if approvals_left.total() > 0 {
        State::AwaitingApproval
    } else {
        State::Queued
    }
}

/// The phase that the resource enters when its request moves to `state`, if that changes it.
pub fn resource_phase(request: &Request, state: State) -> Option<Phase> {
    let is_delivered = state == State::Delivered;
    match request.operation {
        Operation::Create if !state.is_final() => request.never_created().then_some(Phase::Requested),
        Operation::Create if is_delivered || request.steps_done > 0 => Some(Phase::Live),
        Operation::Create => Some(Phase::Deleted),
        // A stack ends only after its components have.
        Operation::Delete if is_delivered && request.is_orphaning && request.terms.components.is_none() => {
            Some(Phase::Deleted)
        }
        Operation::Delete if is_delivered => Some(Phase::Deleting),
        _ => None,
    }
}
