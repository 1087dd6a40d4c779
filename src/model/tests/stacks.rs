use super::*;
use crate::{
    catalog::{Approvers, Requirement},
    model::{
        rollout::{ComponentProgress, ComponentState, Mark, NextStep, StackState},
        stack::{ComponentChange, PlannedComponent, StackApproval},
    },
};

fn resource(phase: Phase, health: Health) -> ComponentResource {
    ComponentResource {
        id: ResourceId::generate(),
        phase,
        inputs: json!({"size": 1}),
        health,
        reason: "Because.".into(),
        outputs: json!({}),
        monthly_cost: None,
        succeeded: health == Health::Succeeded,
        was_delivered: true,
        is_half_delivered: false,
    }
}

/// The stack db <- app, beside cache. Each is live with this health, and done if it is ready.
fn stack(change: ComponentChange, healths: [Option<Health>; 3]) -> StackState {
    let component = |((name, after), health): ((&str, &[&str]), Option<Health>)| {
        let after = after.iter().map(ToString::to_string).collect();
        let planned =
            PlannedComponent { component: name.into(), after, change, ..PlannedComponent::default() };
        let is_applied = health.is_some() && !planned.is_removal();
        let mark =
            Mark { is_applied, is_done: is_applied && health == Some(Health::Ready), ..Mark::default() };
        let resource = health.map(|health| resource(Phase::Live, health));
        ComponentState {
            progress: ComponentProgress { planned, mark },
            resource,
            open_request: None,
            submitted: None,
        }
    };
    let shape = [("db", &[][..]), ("app", &["db"]), ("cache", &[])];
    StackState {
        request_id: RequestId::generate(),
        components: shape.into_iter().zip(healths).map(component).collect(),
    }
}

fn steps(stack: &StackState) -> Vec<Option<NextStep>> {
    stack.components.iter().map(|component| stack.next_step(component)).collect()
}

#[test]
fn components_start_after_their_dependencies_and_go_before_them() {
    use {ComponentChange::*, Health::*, NextStep::*};
    assert_eq!(steps(&stack(Create, [None; 3])), [Some(Apply), None, Some(Apply)]);
    assert_eq!(steps(&stack(Create, [Some(Progressing), None, Some(Ready)])), [None; 3]);
    assert_eq!(steps(&stack(Create, [Some(Ready), None, Some(Failed)])), [None, Some(Apply), None]);
    assert_eq!(steps(&stack(Update, [Some(Suspended), None, Some(Ready)])), [Some(Finish), None, None]);
    assert_eq!(steps(&stack(Delete, [Some(Ready); 3])), [None, Some(Remove), Some(Remove)]);
    assert_eq!(steps(&stack(Delete, [Some(Ready), None, None])), [None, Some(Finish), Some(Finish)]);
}

#[test]
fn a_stack_has_the_worst_health_and_names_its_cause() {
    use Health::*;
    for (healths, health, reason) in [
        ([Some(Ready); 3], Ready, "Every component is ready."),
        ([Some(Pending), None, Some(Ready)], Pending, "Waiting for the component db: Because."),
        ([Some(Progressing), None, Some(Degraded)], Degraded, "The component cache is degraded: Because."),
        ([Some(Failed), None, Some(Degraded)], Failed, "The component db is failed: Because."),
        ([Some(Suspended), None, Some(Ready)], Progressing, "Waiting for the component db: Because."),
    ] {
        assert_eq!(stack(ComponentChange::Create, healths).verdict(Phase::Live), health.because(reason));
    }
    // A failure under the earlier inputs must not end the wait for the change that fixes it.
    let mut fixing = stack(ComponentChange::Update, [Some(Failed), None, Some(Ready)]);
    fixing.components[0].progress.mark.is_applied = false;
    assert_eq!(fixing.verdict(Phase::Live).health, Progressing);
}

#[test]
fn a_component_needs_a_request_only_for_other_inputs_or_after_a_failure() {
    use {ComponentChange::*, Phase::*};
    let gone_after_success = ComponentResource { succeeded: true, ..resource(Deleted, Health::Deleted) };
    let half_delivered = ComponentResource { is_half_delivered: true, ..resource(Live, Health::Ready) };
    for (found, is_run, for_same, for_other) in [
        (resource(Requested, Health::Pending), false, Create, Create),
        (resource(Live, Health::Failed), false, Unchanged, Update),
        (half_delivered, false, Update, Update),
        (resource(Live, Health::Progressing), true, Unchanged, Replace),
        (resource(Live, Health::Failed), true, Replace, Replace),
        (resource(Deleted, Health::Deleted), true, Replace, Replace),
        (
            ComponentResource { was_delivered: false, ..resource(Deleted, Health::Deleted) },
            true,
            Create,
            Create,
        ),
        (gone_after_success, true, Unchanged, Replace),
    ] {
        let needed = [1, 2].map(|size| ComponentChange::needed(Some(&found), &json!({"size": size}), is_run));
        assert_eq!(needed, [for_same, for_other], "{found:?}");
    }
}

#[test]
fn a_stacks_approval_covers_only_what_its_review_showed() {
    let sim = Sim::new("{approvals: [{}, {when: inputs.version > 1, by: platform}]}");
    let automat = Actor::standing_in(member().as_requester(), member().person);
    let still_needed = |inputs: &str| {
        let mut plan = Plan { is_by_stack: true, ..sim.create(inputs) };
        plan.terms.stack = Some(StackApproval {
            stack_id: ResourceId::generate(),
            request_id: RequestId::generate(),
            approvals: vec![Requirement::one(Approvers::Team)],
            monthly_cost: Some(20.0),
            cautions: Vec::new(),
            is_expiry: false,
            is_rerun: false,
        });
        ApprovalsLeft::of(&sim.admit(&automat, plan).unwrap().approvals).to_string()
    };
    assert_eq!(still_needed("{size: 2}"), "");
    assert_eq!(still_needed("{version: 2}"), "1 platform admin");
    assert_eq!(still_needed("{size: 3}"), "1 team approver");
}

#[test]
fn the_order_of_deletion_reaches_across_a_run_that_has_gone() {
    let mut chain = stack(ComponentChange::Create, [Some(Health::Ready), None, Some(Health::Ready)]);
    chain.components[2].progress.planned.after = vec!["app".into()];
    assert_eq!(chain.existing_before(&chain.components[2]), ["db"]);
}
