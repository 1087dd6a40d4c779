//! Who may approve, reject or cancel a request.
//!
//! Say that a member asks for something that needs one team approver and one platform admin. The approver agrees,
//! and the request still waits. An admin agrees, and it is queued. Had the admin come first, that approval would
//! have counted for the platform alone: each person counts once, and the requester never counts. An admin stands
//! in for a team approver only when no platform approval is left to give.
//!
//! The SQL function `inbox` repeats [`decider`] so that lists are fast. A test holds the two together.

use serde::{Deserialize, Serialize};

use super::{
    Actor, ApprovalsLeft, Conflict, Error, PersonId, Request, Result, State, TeamRole, WhoKind, allow,
    lifecycle::{self, Event},
};
use crate::crd::Audience;

/// The audiences whose approval a request still needs. Stored notices hold this, so its fields keep their names.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Deciders {
    pub team: bool,
    pub platform: bool,
    /// The requester, or the person who created the team token that made the request.
    pub except: Option<PersonId>,
}

impl Deciders {
    pub fn of(request: &Request) -> Self {
        let ApprovalsLeft { team, platform } = request.approvals_left;
        Self { team: team > 0, platform: platform > 0, except: request.person }
    }

    /// The groups to notify. Admins may always decide, but are only asked for a team that has no approvers.
    pub fn groups_to_notify<'a>(&self, approvers: &'a [String], admins: &'a [String]) -> Vec<&'a [String]> {
        let mut groups = Vec::new();
        if self.team {
            groups.push(approvers);
        }
        if self.platform || approvers.is_empty() {
            groups.push(admins);
        }
        groups
    }
}

/// The person who would decide and the audience that they count for, or why this actor cannot decide.
pub fn decider(actor: &Actor, request: &Request) -> Result<(PersonId, Audience)> {
    actor.must_write()?;
    let deciders = Deciders::of(request);
    let Some(person) = actor.person.filter(|person| deciders.except != Some(*person)) else {
        let message = "Nobody decides on their own request, nor on one from a token that they made.";
        return Err(Error::Forbidden(message.into()));
    };
    let is_platform_only = !request.approvals.is_empty() && ApprovalsLeft::of(&request.approvals).team == 0;
    if is_platform_only {
        allow(actor.admin, "This is for a platform admin to decide.")?;
    } else {
        let is_approver = actor.teams.get(&request.team) == Some(&TeamRole::Approver);
        allow(
            actor.admin || is_approver,
            format!("This is for an approver of team {} to decide.", request.team),
        )?;
    }
    let audience = if actor.admin && deciders.platform { Audience::Platform } else { Audience::Team };
    let has_decided = request.decisions.iter().any(|decision| decision.person_id == person);
    if has_decided && request.state == State::AwaitingApproval {
        return Err(
            Conflict::WrongState.because("You have approved this already. It needs someone else too.")
        );
    }
    // An unreadable request cannot be approved, but rejecting it frees its resource.
    let decision = if request.is_unreadable { Event::Reject } else { Event::Approve };
    lifecycle::next(request, &decision(audience))?;
    Ok((person, audience))
}

/// The event by which this actor ends the request, or why they cannot.
pub fn cancellation(actor: &Actor, request: &Request) -> Result<Event> {
    actor.must_act_for(&request.team, "request")?;
    // A team token belongs to the whole team, so any member can cancel its requests.
    let is_theirs = actor.who.id == request.requested_by.id || request.requested_by.kind == WhoKind::Token;
    allow(actor.admin || is_theirs, "Only the requester or a platform admin can cancel a request.")?;
    if actor.admin && lifecycle::next(request, &Event::Abandon).is_ok() {
        return Ok(Event::Abandon);
    }
    lifecycle::next(request, &Event::Cancel)?;
    Ok(Event::Cancel)
}

/// Tells someone who cannot cancel an open request whom to ask.
pub fn who_can_end(request: &Request) -> &'static str {
    match request.state {
        State::AwaitingApproval => {
            "Its requester or a platform admin can cancel it, and an approver can reject it."
        }
        State::Queued if request.attempts > 0 => {
            "If its delivery keeps failing, a platform admin can cancel it."
        }
        _ => "Its requester or a platform admin can cancel it.",
    }
}
