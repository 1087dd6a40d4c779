//! The states of a request.

use strum::VariantArray;

use super::*;
use crate::{
    catalog::{Approvers, Requirement},
    model::lifecycle::{WrongState, next, resource_phase, start},
};

fn needs(by: Approvers, count: u8) -> Requirement {
    Requirement { count, ..Requirement::one(by) }
}

/// A create in `state`. While it is checking or awaits approval, one team approval is left.
fn request_in(state: State) -> Request {
    let mut request = stored(&Sim::new("{}").create("{}"), &member());
    let team = i32::from(matches!(state, State::Checking | State::AwaitingApproval));
    let approvals = vec![needs(Approvers::Team, 1)];
    let approvals_left = ApprovalsLeft { team, platform: 0, groups: Vec::new() };
    set_progress(&mut request, Progress { state, approvals, approvals_left, withdrawn: false, error: None });
    request
}

fn retry(approvals: Vec<Requirement>) -> Event {
    Event::Retry { approvals, has_checks_to_run: false }
}

#[test]
fn every_state_and_event() {
    let events = [
        Event::ChecksPassed,
        Event::Approve(Capacity::Team),
        Event::Reject(Capacity::Team),
        Event::Lapse,
        Event::Cancel,
        Event::Abandon,
        Event::PullRequestOpened,
        Event::PullRequestClosed,
        Event::Deliver,
        Event::Fail(FailureCode::NameTaken.because("Taken.")),
        retry(Vec::new()),
    ];
    // A dash is an event that the state refuses.
    let table = "
                          passed             approve  reject    lapse   cancel          abandon  opened          closed    deliver    fail    retry
        checking          awaiting_approval  -        -         -       cancelled       -        -               -         -          failed  -
        awaiting_approval -                  queued   rejected  lapsed  cancelled       -        -               -         -          -       -
        queued            -                  -        -         -       cancelled       -        awaiting_merge  rejected  delivered  failed  -
        awaiting_merge    -                  -        -         -       awaiting_merge  -        -               rejected  delivered  failed  -
        delivered         -                  -        -         -       -               -        -               -         -          -       -
        rejected          -                  -        -         -       -               -        -               -         -          -       -
        cancelled         -                  -        -         -       -               -        -               -         -          -       -
        lapsed            -                  -        -         -       -               -        -               -         -          -       -
        failed            -                  -        -         -       -               -        -               -         -          -       queued";
    let expected: Vec<Vec<_>> = table.lines().skip(2).map(|row| row.split_whitespace().collect()).collect();
    let row = |state: &State| {
        let request = request_in(*state);
        let outcomes = events
            .iter()
            .map(|event| next(&request, event).map_or("-".into(), |next| next.state.to_string()));
        std::iter::once(state.to_string()).chain(outcomes).collect::<Vec<_>>()
    };
    assert_eq!(State::VARIANTS.iter().map(row).collect::<Vec<_>>(), expected);
}

#[test]
fn a_request_starts_at_the_first_thing_that_it_must_wait_for() {
    let sim = Sim::delivered("{}");
    let mut plan = sim.update("{size: 2}");
    assert_eq!(start(&plan).state, State::Queued);
    plan.approvals =
        vec![needs(Approvers::Team, 1), needs(Approvers::Team, 2), needs(Approvers::Platform, 1)];
    assert_eq!(start(&plan).state, State::AwaitingApproval);
    assert_eq!(start(&plan).approvals_left, ApprovalsLeft { team: 2, platform: 1, groups: Vec::new() });
    plan.checks.push(CheckSpec {
        name: "lint".into(),
        title: "Lint".into(),
        object: plan.steps[0].object.clone(),
        manifest: json!({}),
        timeout_seconds: 1,
        judging: serde_json::from_value(json!({})).unwrap(),
    });
    assert_eq!(start(&plan).state, State::Checking);
    assert_eq!(start(&sim.plan(Operation::Protect)).state, State::Delivered);
    assert_eq!(start(&sim.update("{}").into_noop()).state, State::Delivered);
}

#[test]
fn an_attempted_delivery_cannot_be_cancelled_but_a_failing_one_can_be_abandoned() {
    let attempted = Request { attempts: 1, ..request_in(State::Queued) };
    assert_eq!(next(&attempted, &Event::Cancel), Err(WrongState::DeliveryBegun));
    assert!(next(&attempted, &Event::Abandon).is_err());
    let abandoned = next(&Request { last_attempt_failed: true, ..attempted }, &Event::Abandon).unwrap();
    assert_eq!((abandoned.state, abandoned.error.unwrap().code), (State::Failed, FailureCode::Abandoned));
}

#[test]
fn a_withdrawn_pull_request_ends_as_cancelled_unless_it_is_merged_first() {
    let mut request = request_in(State::AwaitingMerge);
    let withdrawn = next(&request, &Event::Cancel).unwrap();
    set_progress(&mut request, withdrawn);
    assert_eq!(next(&request, &Event::PullRequestClosed).unwrap().state, State::Cancelled);
    assert_eq!(next(&request, &Event::Deliver).unwrap().state, State::Delivered);
    assert!(next(&request, &Event::Abandon).is_err());
    assert_eq!(
        next(&Request { last_attempt_failed: true, ..request }, &Event::Abandon).unwrap().state,
        State::Failed
    );
}

#[test]
fn a_retry_keeps_the_approvals_that_were_given_and_adds_new_requirements() {
    let failed = request_in(State::Failed);
    for (today, state, team, platform) in [
        (vec![], State::Queued, 0, 0),
        (vec![needs(Approvers::Team, 1)], State::Queued, 0, 0),
        (vec![needs(Approvers::Team, 3)], State::AwaitingApproval, 2, 0),
        (vec![needs(Approvers::Platform, 1)], State::AwaitingApproval, 0, 1),
    ] {
        let retried = next(&failed, &retry(today)).unwrap();
        assert_eq!(
            (retried.state, retried.approvals_left),
            (state, ApprovalsLeft { team, platform, groups: Vec::new() })
        );
    }
    // A request that failed its checks was never approved, and dropping the requirement does not approve it.
    let unapproved = Request {
        approvals_left: ApprovalsLeft { team: 1, platform: 0, groups: Vec::new() },
        ..failed.clone()
    };
    assert_eq!(next(&unapproved, &retry(Vec::new())).unwrap().state, State::AwaitingApproval);
    let merged = Request { error: Some(FailureCode::MergedWithChanges.because("")), ..failed };
    assert_eq!(next(&merged, &retry(Vec::new())), Err(WrongState::Merged));
}

#[test]
fn a_resource_exists_once_its_target_is_delivered() {
    let queued = request_in(State::Queued);
    assert_eq!(resource_phase(&queued, State::Failed), Some(Phase::Deleted));
    assert_eq!(resource_phase(&queued, State::AwaitingMerge), None);
    assert_eq!(resource_phase(&Request { steps_done: 1, ..queued }, State::Failed), Some(Phase::Live));
    let failed = request_in(State::Failed);
    assert_eq!(resource_phase(&failed, State::Queued), Some(Phase::Requested));
    assert_eq!(resource_phase(&Request { steps_done: 1, ..failed }, State::Queued), None);
    let delete = stored(&Sim::delivered("{}").delete(), &member());
    assert_eq!(resource_phase(&delete, State::Delivered), Some(Phase::Deleting));
    assert_eq!(resource_phase(&delete, State::Failed), None);
    assert_eq!(
        resource_phase(&Request { is_orphaning: true, ..delete }, State::Delivered),
        Some(Phase::Deleted)
    );
}

#[test]
fn failure_codes_keep_their_spelling() {
    assert_eq!(json!(FailureCode::RefusedByGit), "refused_by_git");
    let unknown: FailureCode = serde_json::from_value(json!("from_a_later_version")).unwrap();
    assert_eq!(json!(unknown), "from_a_later_version");
}

#[test]
fn the_architecture_page_has_the_same_diagram() {
    let header = include_str!("../lifecycle.rs").lines().map_while(|line| line.strip_prefix("//!"));
    let diagram =
        header.skip_while(|line| !line.contains("```text")).skip(1).take_while(|line| !line.contains("```"));
    let diagram: Vec<_> = diagram.map(|line| line.strip_prefix(' ').unwrap_or(line)).collect();
    assert!(
        diagram.len() > 10
            && include_str!("../../../docs/contributors/architecture.md").contains(&diagram.join("\n"))
    );
}
