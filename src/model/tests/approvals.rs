//! Who may approve, reject and cancel.

use super::*;
use crate::model::{
    approvals::{Deciders, cancellation, decider},
    lifecycle,
};

fn waiting(approvals: &str, requester: &Actor) -> Sim {
    let mut sim = Sim::new(&format!("{{approvals: {approvals}}}"));
    sim.submit(requester, sim.create("{}")).unwrap();
    sim
}

#[test]
fn who_may_decide() {
    let read_only = Actor { scope: Scope::Read, ..approver() };
    for (approvals, requester, actor, expected) in [
        ("[{by: team}]", member(), approver(), Ok(Capacity::Team)),
        ("[{by: team}]", member(), admin(), Ok(Capacity::Team)),
        ("[{by: team}]", admin(), member(), Err("forbidden")),
        ("[{by: team}]", approver(), approver(), Err("forbidden")),
        ("[{by: team}]", member(), read_only, Err("forbidden")),
        ("[{by: platform}]", member(), approver(), Err("forbidden")),
        ("[{by: team}, {by: platform}]", member(), admin(), Ok(Capacity::Platform)),
        ("[]", member(), approver(), Err("wrong_state")),
    ] {
        let decided = decider(&actor, waiting(approvals, &requester).request());
        let decided = decided.map(|(_, capacity)| capacity).map_err(|error| code::<()>(Err(error)));
        assert_eq!(decided, expected, "{} on {approvals}", actor.who.name);
    }
}

#[test]
fn each_person_counts_once_and_an_admin_stands_in_last() {
    let mut sim = waiting("[{by: team}, {by: platform}]", &member());
    sim.approve(&admin()).unwrap();
    assert_eq!(code(sim.approve(&admin())), "wrong_state");
    assert_eq!(sim.request().approvals_left, ApprovalsLeft { team: 1, platform: 0, groups: Vec::new() });
    sim.approve(&other_admin()).unwrap();
    assert_eq!(sim.request().state, State::Queued);
}

#[test]
fn an_unreadable_request_can_be_rejected_but_not_approved() {
    let request = Request { is_unreadable: true, ..waiting("[{by: team}]", &member()).request().clone() };
    let (_, capacity) = decider(&approver(), &request).unwrap();
    assert_eq!(lifecycle::next(&request, &Event::Reject(capacity.clone())).unwrap().state, State::Rejected);
    assert!(lifecycle::next(&request, &Event::Approve(capacity)).is_err());
}

#[test]
fn admins_are_notified_only_if_they_are_needed() {
    let approvers = ["leads".to_owned()];
    let admins = ["admins".to_owned()];
    let groups = |approvals, approvers| {
        Deciders::of(waiting(approvals, &member()).request()).groups_to_notify(approvers, &admins).concat()
    };
    assert_eq!(groups("[{by: team}]", &approvers), ["leads"]);
    assert_eq!(groups("[{groups: [dba]}]", &approvers), ["dba"]);
    assert_eq!(groups("[{by: platform}]", &approvers), ["admins"]);
}

#[test]
fn who_may_cancel() {
    let request = waiting("[]", &member()).request().clone();
    assert_eq!(cancellation(&member(), &request).unwrap(), Event::Cancel);
    assert_eq!(code(cancellation(&approver(), &request)), "forbidden");
    let token = Who { kind: WhoKind::Token, ..member().who };
    assert_eq!(code(cancellation(&approver(), &Request { requested_by: token, ..request.clone() })), "ok");
    let failing = Request { attempts: 3, last_attempt_failed: true, ..request };
    assert_eq!(code(cancellation(&member(), &failing)), "wrong_state");
    assert_eq!(cancellation(&admin(), &failing).unwrap(), Event::Abandon);
}
