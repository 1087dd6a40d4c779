//! What platform policies add to a request, and who can give a group's approval.

use super::*;
use crate::model::approvals::{decider, glass_breaker};

const DBA: &str = "{match: {stages: [prod]}, approvals: [{groups: [dba]}]}";

#[test]
fn a_policy_applies_only_if_every_list_matches() {
    for (matches, applies) in [
        ("{}", true),
        ("{stages: [prod], teams: [payments], offerings: [widget], categories: [toys]}", true),
        ("{stages: [dev]}", false),
        ("{stages: [prod], teams: [search]}", false),
        ("{stages: [prod], categories: [Databases]}", false),
    ] {
        let spec = format!("{{match: {matches}, approvals: [{{by: platform}}]}}");
        let sim = Sim::new("{category: Toys}").in_prod("").with_policy("p", &spec);
        assert_eq!(sim.admit(&member(), sim.create("{}")).unwrap().needs_approval, applies, "{matches}");
    }
    let unstaged = Sim::new("{}").with_policy("p", DBA);
    assert!(unstaged.approvals(&member(), unstaged.create("{}")).is_empty());
}

#[test]
fn an_approval_covers_everything_but_protecting_and_extending() {
    let mut sim = Sim::delivered("{approvals: [{by: team}]}").in_prod("").with_policy("p", DBA);
    assert_eq!(sim.approvals(&member(), sim.update("{size: 2}")), ["1 team approver", "1 member of dba"]);
    let others =
        [Operation::Share, Operation::Unprotect, Operation::SetLifetime].map(|operation| sim.plan(operation));
    for plan in others.into_iter().chain([sim.delete(), sim.reapply()]) {
        let operation = plan.operation;
        let approvals = sim.admit(&member(), plan).unwrap().approvals;
        assert!(approvals.iter().any(|approval| approval.policy.as_deref() == Some("p")), "{operation}");
    }
    assert!(sim.approvals(&member(), sim.plan(Operation::Protect)).is_empty());
    sim.live.resource.expires_at = Some(Time::UNIX_EPOCH);
    assert!(sim.approvals(&member(), sim.plan(Operation::Extend)).is_empty());
}

#[test]
fn a_rule_about_inputs_does_not_trap_an_older_resource() {
    let sim =
        Sim::delivered("{}").with_policy("p", "{rules: [{expr: inputs.size > 2, message: Too small.}]}");
    let refusal = sim.admit(&member(), sim.update("{size: 2}")).err().unwrap().to_string();
    assert!(refusal.contains("Too small.") && refusal.contains("policy p"), "{refusal}");
    assert_eq!(code(sim.admit(&member(), sim.update("{size: 3}"))), "ok");
    assert_eq!(code(sim.admit(&member(), sim.delete())), "ok");
}

#[test]
fn a_broken_policy_blocks_what_it_matches() {
    for broken in [
        "rules: [{expr: '1 +'}]",
        "approvals: [{when: stgae == 'prod'}]",
        "protect: perhaps",
        "rules: [{expr: 1 / 0 == 1}]",
    ] {
        for (stage, expected) in [("prod", "policy_not_ready"), ("dev", "ok")] {
            let sim = Sim::delivered("{}")
                .in_prod("")
                .with_policy("p", &format!("{{match: {{stages: [{stage}]}}, {broken}}}"));
            assert_eq!(code(sim.admit(&admin(), sim.update("{size: 2}"))), expected, "{broken} in {stage}");
        }
    }
}

#[test]
fn the_strictest_lifetime_wins_unless_a_policy_protects() {
    let days = |sim: &Sim| {
        let mut terms = Terms::default();
        sim.limits().apply_to_new(&mut terms, None).unwrap();
        (terms.lifetime_seconds.map(|seconds| seconds / 86400), terms.lifetime_policy.or(terms.protected_by))
    };
    let with_two = |offering| {
        Sim::delivered(offering)
            .with_policy("long", "{lifetime: {default: 9d, max: 10d}}")
            .with_policy("short", "{lifetime: {default: 7d, max: 30d}}")
    };
    let sim = with_two("{}");
    assert_eq!(days(&sim), (Some(7), Some("short".into())));
    assert!(
        sim.limits().grant(&mut Terms::default(), Some("11d")).unwrap_err().message.contains("policy long")
    );
    assert_eq!(code(sim.admit(&member(), sim.plan(Operation::Protect))), "has_lifetime");
    assert_eq!(days(&with_two("{lifetime: {default: 1d}}")), (Some(1), None));
    assert_eq!(days(&sim.with_policy("keep", "{protect: true}")), (None, Some("keep".into())));
    // The offering's own lifetime is no policy, and holds.
    assert_eq!(
        days(&with_two("{lifetime: {default: 2d}}").with_policy("keep", "{protect: true}")).0,
        Some(2)
    );
}

#[test]
fn only_the_group_or_a_broken_glass_gives_a_groups_approval() {
    let mut sim = Sim::new("{approvals: [{by: team}]}").in_prod("").with_policy("p", DBA);
    let requester = sim.as_in(member(), &["dba"]);
    sim.submit(&requester, sim.create("{}")).unwrap();
    let dba = sim.as_in(person(7, "DBA", None), &["dba"]);
    assert!(dba.sees_request(sim.request()) && !dba.sees_resource(&sim.live.resource));
    assert_eq!(code(decider(&requester, sim.request())), "forbidden");
    sim.approve(&approver()).unwrap();
    assert_eq!(sim.request().approvals_left.to_string(), "1 member of dba");
    assert_eq!(code(decider(&admin(), sim.request())), "forbidden");
    assert_eq!(code(glass_breaker(&dba, sim.request())), "forbidden");
    assert_eq!(glass_breaker(&admin(), sim.request()).unwrap().1, Capacity::BreakGlass);
    sim.approve(&dba).unwrap();
    assert_eq!(sim.request().state, State::Queued);
}

#[test]
fn a_waiting_request_does_not_escape_a_newer_policy() {
    for (spec, expected) in [
        (DBA, "wrong_state"),
        ("{protect: true}", "wrong_state"),
        ("{lifetime: {max: 7d}}", "wrong_state"),
        ("{rules: [{expr: inputs.size > 1}]}", "wrong_state"),
        ("{rules: [{expr: '1 +'}]}", "policy_not_ready"),
        ("{approvals: [{by: team}], rules: [{expr: inputs.size == 1}]}", "ok"),
        ("{match: {stages: [dev]}, protect: true}", "ok"),
    ] {
        let mut sim = Sim::new("{approvals: [{by: team}]}").in_prod("");
        sim.submit(&member(), sim.create("{}")).unwrap();
        assert_eq!(code(sim.with_policy("p", spec).approve(&approver())), expected, "{spec}");
    }
}
