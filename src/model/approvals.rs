//! Who may approve, reject or cancel a request.
//!
//! Say that a member asks for something that needs one team approver and one platform admin. The approver agrees,
//! and the request still waits. An admin agrees, and it is queued. Had the admin come first, that approval would
//! have counted for the platform alone: each person counts once, and the requester never counts. An admin stands
//! in for a team approver only when no platform approval is left to give.
//!
//! A group's approval is given only by someone in that group. An admin can stand in for it only by breaking the glass.
//!
//! The SQL function `inbox` repeats [`decider`] so that lists are fast. A test holds the two together.

use serde::{Deserialize, Serialize};

use super::{
    Actor, ApprovalsLeft, Capacity, Conflict, Error, GroupApprovals, PersonId, Placement, Request, Result,
    State, TeamRole, WhoKind, allow, has_triggered,
    lifecycle::{self, Event},
};

/// Whose approval a request still needs. Stored notices hold this, so its fields keep their names.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Deciders {
    pub team: bool,
    pub platform: bool,
    #[serde(default)]
    pub groups: Vec<GroupApprovals>,
    /// The requester, or the person who created the team token that made the request.
    pub except: Option<PersonId>,
}

impl Deciders {
    pub fn of(request: &Request) -> Self {
        let ApprovalsLeft { team, platform, groups } = request.approvals_left.clone();
        Self { team: team > 0, platform: platform > 0, groups, except: request.person }
    }

    /// The groups to ask, for each approval. Admins are asked too if one of these reaches nobody.
    pub fn groups_to_notify<'a>(
        &'a self,
        approvers: &'a [String],
        admins: &'a [String],
    ) -> Vec<&'a [String]> {
        let own = [self.team.then_some(approvers), self.platform.then_some(admins)];
        own.into_iter().flatten().chain(self.groups.iter().map(|entry| &entry.groups[..])).collect()
    }
}

/// The person who would decide and their capacity, or why this actor cannot decide.
pub fn decider(actor: &Actor, request: &Request) -> Result<(PersonId, Capacity)> {
    let person = other_than_requester(actor, request)?;
    let (needed, left) = (ApprovalsLeft::of(&request.approvals), &request.approvals_left);
    if glass_breaker(actor, request).is_ok() && capacity_for(actor, request, left).is_none() {
        return Err(Error::Forbidden(who_decides(actor, request, left)));
    }
    // Someone who could have given an approval is told that it is not needed, and not that they are forbidden.
    let capacity = capacity_for(actor, request, left).or_else(|| capacity_for(actor, request, &needed));
    let capacity = match capacity {
        Some(capacity) => capacity,
        None if request.approvals.is_empty() && decides_for_team(actor, request) => Capacity::Team,
        None => return Err(Error::Forbidden(who_decides(actor, request, &needed))),
    };
    must_be_able_to_decide(person, capacity, request)
}

/// Like [`decider`], for an admin who approves in place of every group.
pub fn glass_breaker(actor: &Actor, request: &Request) -> Result<(PersonId, Capacity)> {
    let person = other_than_requester(actor, request)?;
    allow(actor.admin, "Only a platform admin can break the glass.")?;
    if request.state == State::AwaitingApproval && request.approvals_left.groups.is_empty() {
        return Err(
            Conflict::WrongState.because("This request waits for no group, so approve it in the usual way.")
        );
    }
    must_be_able_to_decide(person, Capacity::BreakGlass, request)
}

fn other_than_requester(actor: &Actor, request: &Request) -> Result<PersonId> {
    actor.must_write()?;
    allow(
        actor.has_no_limits(),
        "A workload or a token with limits never decides on a request. A person must do that.",
    )?;
    allow(
        !has_triggered(&actor.aliases, request.triggered_by.as_deref()),
        "You started the job that made this request, so someone else must decide on it.",
    )?;
    actor.person.filter(|person| request.person != Some(*person)).ok_or_else(|| {
        Error::Forbidden(
            "Nobody decides on their own request, nor on one from a token that they created.".into(),
        )
    })
}

fn decides_for_team(actor: &Actor, request: &Request) -> bool {
    actor.admin || actor.teams.get(&request.team) == Some(&TeamRole::Approver)
}

/// Each person counts once, so they count for the approval that the fewest others could give.
fn capacity_for(actor: &Actor, request: &Request, wanted: &ApprovalsLeft) -> Option<Capacity> {
    let is_own = |entry: &&GroupApprovals| {
        actor.is_in_any(&entry.groups) && (!entry.members_only || actor.acts_for(&request.team))
    };
    let narrowest =
        wanted.groups.iter().filter(is_own).min_by_key(|entry| (!entry.members_only, entry.groups.len()));
    let of_groups = narrowest.map(|entry| Capacity::Groups(entry.groups.clone()));
    of_groups
        .or((wanted.platform > 0 && actor.admin).then_some(Capacity::Platform))
        .or((wanted.team > 0 && decides_for_team(actor, request)).then_some(Capacity::Team))
}

fn who_decides(actor: &Actor, request: &Request, needed: &ApprovalsLeft) -> String {
    let mut who = Vec::new();
    if needed.team > 0 || needed.total() == 0 {
        who.push(format!("an approver of team {}", request.team));
    }
    if needed.platform > 0 {
        who.push("a platform admin".into());
    }
    who.extend(needed.groups.iter().map(|entry| format!("a member of {}", entry.groups.join(" or "))));
    let emergency =
        if actor.admin { " An admin can stand in only by breaking the glass, with a reason." } else { "" };
    format!("This is for {} to decide.{emergency}", who.join(" and "))
}

fn must_be_able_to_decide(
    person: PersonId,
    capacity: Capacity,
    request: &Request,
) -> Result<(PersonId, Capacity)> {
    let has_decided = request.decisions.iter().any(|decision| decision.person_id == person);
    if has_decided && request.state == State::AwaitingApproval {
        return Err(
            Conflict::WrongState.because("You have approved this already. It needs someone else too.")
        );
    }
    // An unreadable request cannot be approved, but rejecting it frees its resource.
    let decision = if request.is_unreadable { Event::Reject } else { Event::Approve };
    lifecycle::next(request, &decision(capacity.clone()))?;
    Ok((person, capacity))
}

/// The event by which this actor ends the request, or why they cannot.
pub fn cancellation(actor: &Actor, request: &Request) -> Result<Event> {
    // A credential reader who is no requester can still cancel a share of their own.
    if actor.who.id == request.requested_by.id {
        actor.must_act_for(&request.team, "request")?;
    } else {
        actor.must_request_in(&Placement::of_request(request))?;
    }
    // A team token belongs to the whole team, so any member can cancel its requests.
    let is_theirs = actor.who.id == request.requested_by.id || request.requested_by.kind == WhoKind::Token;
    allow(
        actor.overrides_as_admin() || is_theirs,
        "Only the requester or a platform admin can cancel a request.",
    )?;
    if actor.overrides_as_admin() && lifecycle::next(request, &Event::Abandon).is_ok() {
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
