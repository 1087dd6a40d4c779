//! What admission refuses, and which approvals and cautions it gives.

use super::*;

const GUARDED_DELETE: &str = "{approvals: [{by: platform, operations: [delete]}]}";

fn approvals(plan: Result<Plan>) -> Vec<String> {
    plan.unwrap().approvals.iter().map(ToString::to_string).collect()
}

fn discarding(sim: &Sim, recreated: bool) -> Plan {
    let effect = Effect::Discard { uid: "child".into(), recreated };
    let step = Step { object: sim.live.objects[0].0.reference.clone(), role: Role::Child, effect };
    Plan { steps: vec![step], ..sim.plan(Operation::Action) }
}

#[test]
fn every_way_to_remove_something_meets_the_same_guards() {
    type Planner = fn(&Sim) -> Plan;
    let with_lifetime: Planner = |sim| {
        let mut plan = sim.try_revise(Operation::Adopt, &json!({})).unwrap();
        plan.terms.lifetime_seconds = Some(60);
        plan
    };
    // Whether protection stops it, whether a user stops it, and whether it needs the approvals of a delete.
    let cases: [(&str, Planner, _); 8] = [
        ("delete", Sim::delete, (true, true, true)),
        ("drop a companion", |sim| sim.update("{twin: false}"), (true, true, true)),
        ("delete a child", |sim| discarding(sim, false), (true, true, true)),
        ("adopt with a lifetime", with_lifetime, (true, true, true)),
        ("orphan", |sim| sim.plan(Operation::Delete), (true, false, true)),
        ("destroy data", |sim| sim.update("{data: false}"), (true, false, false)),
        ("delete a recreated child", |sim| discarding(sim, true), (false, false, false)),
        ("resize", |sim| sim.update("{size: 2}"), (false, false, false)),
    ];
    for (name, plan, expected) in cases {
        let mut sim = Sim::delivered(GUARDED_DELETE);
        let needs_approval = approvals(sim.admit(&member(), plan(&sim))) == ["1 platform admin"];
        sim.users.push(NamedResource {
            id: ResourceId::generate(),
            offering: "app".into(),
            name: "shop".into(),
        });
        let is_in_use = code(sim.admit(&member(), plan(&sim))) == "in_use";
        sim.live.resource.protected = true;
        let is_protected = code(sim.admit(&member(), plan(&sim))) == "protected";
        assert_eq!((is_protected, is_in_use, needs_approval), expected, "{name}");
    }
}

#[test]
fn a_retry_meets_todays_policy() {
    type Edit = fn(&mut Sim);
    let cases: [(Edit, _, _); 12] = [
        (|_| {}, "ok", State::Queued),
        (
            |sim| {
                sim.offer(listing("{fields: [{name: size, path: spec.size, minimum: 2}, {name: twin, default: true}], cautions: [], actions: []}"))
            },
            "invalid_input",
            State::Failed,
        ),
        (
            |sim| {
                sim.offer(listing("{fields: [{name: size, path: spec.size}, {name: twin, default: true}], cautions: [], actions: []}"))
            },
            "ok",
            State::Queued,
        ),
        (|sim| sim.offer(listing("{approvals: [{by: team}]}")), "ok", State::AwaitingApproval),
        (|sim| sim.offer(listing("{rules: [{expr: inputs.size > 1}]}")), "invalid_input", State::Failed),
        (|sim| sim.offer(listing("{teams: [search]}")), "forbidden", State::Failed),
        (|sim| sim.offer(listing("{clusters: [production]}")), "forbidden", State::Failed),
        (|sim| sim.offer(listing("{deprecated: {}}")), "offering_deprecated", State::Failed),
        (|sim| sim.offer(listing("{lifetime: {max: 1d}}")), "invalid_input", State::Failed),
        (|sim| sim.catalog.offerings.clear(), "offering_not_ready", State::Failed),
        (|sim| sim.catalog.teams.clear(), "team_not_ready", State::Failed),
        (
            |sim| _ = sim.catalog.teams.insert(TEAM.into(), team("{namespace: elsewhere}")),
            "team_not_ready",
            State::Failed,
        ),
    ];
    for (number, (edit, outcome, state)) in cases.into_iter().enumerate() {
        let mut sim = Sim::new("{}");
        sim.submit(&member(), sim.create("{}")).unwrap();
        sim.fail().unwrap();
        edit(&mut sim);
        assert_eq!((code(sim.retry(&member())), sim.request().state), (outcome, state), "case {number}");
    }
}

#[test]
fn the_last_approval_repeats_the_hard_checks() {
    let waiting = || {
        let mut sim = Sim::delivered("{approvals: [{by: team}]}");
        sim.submit(&member(), sim.update("{twin: false}")).unwrap();
        sim
    };
    let mut sim = waiting();
    sim.submit(&member(), sim.plan(Operation::Protect)).unwrap();
    assert_eq!((code(sim.approve(&approver())), sim.request().state), ("protected", State::AwaitingApproval));
    let mut sim = waiting();
    sim.catalog.offerings.clear();
    assert_eq!(code(sim.approve(&approver())), "offering_not_ready");
    let mut sim = waiting();
    sim.clusters.clear();
    assert_eq!(code(sim.approve(&approver())), "team_not_ready");
    // After the last approval nothing would stop the removal, so protection is refused.
    let mut sim = waiting();
    sim.approve(&approver()).unwrap();
    assert_eq!(code(sim.submit(&member(), sim.plan(Operation::Protect))), "open_request");
}

#[test]
fn a_change_needs_the_approvals_of_an_action_that_makes_it() {
    let sim = Sim::delivered("{}");
    assert_eq!(approvals(sim.admit(&member(), sim.update("{version: 3}"))), ["1 team approver"]);
    assert_eq!(approvals(sim.admit(&member(), sim.update("{version: 2}"))), [""; 0]);
    assert_eq!(approvals(sim.admit(&member(), sim.update("{size: 3}"))), [""; 0]);

    let sim = Sim::delivered(
        "actions:
           - {name: wipe, approvals: [{by: platform}], patch: {set: [{path: spec.data, value: false}]}}
           - {name: reset, approvals: [{by: platform}], patch: {set: [{path: spec.version, value: 9}]}}
           - {name: grow, fields: [{name: by, type: integer}], approvals: [{when: inputs.by > 5}],
              patch: {set: [{path: spec.size, expr: inputs.size + inputs.by}]}}",
    );
    assert_eq!(approvals(sim.admit(&member(), sim.update("{data: false}"))), ["1 platform admin"]);
    assert_eq!(approvals(sim.admit(&member(), sim.update("{version: 2}"))), [""; 0]);
    // The condition asks for an input that a plain change does not have, so the approval applies.
    assert_eq!(approvals(sim.admit(&member(), sim.update("{size: 2}"))), ["1 team approver"]);
}

#[test]
fn cautions_follow_the_live_value_on_every_route() {
    let mut sim = Sim::delivered("{}");
    sim.submit(&member(), sim.update("{data: false}")).unwrap();
    sim.deliver();
    sim.offer(listing("{approvals: [{by: team}]}"));
    assert!(!sim.admit(&member(), sim.reapply()).unwrap().needs_review());
    sim.drift("{data: true}");
    let reapply = sim.admit(&member(), sim.reapply()).unwrap();
    assert_eq!(
        (&reapply.terms.cautions[..], reapply.needs_approval),
        (&["The data goes.".to_owned()][..], false)
    );
    assert_eq!(sim.admit(&member(), sim.update("{size: 2}")).unwrap().terms.cautions, ["The data goes."]);
    sim.live.resource.protected = true;
    assert_eq!(code(sim.admit(&member(), sim.reapply())), "protected");

    // Accepting that the data is gone destroys nothing.
    let mut sim = Sim::delivered("{}");
    sim.drift("{data: false}");
    sim.live.resource.protected = true;
    let accept = sim.try_revise(Operation::AcceptDrift, &json!({"data": false})).unwrap();
    assert!(!sim.admit(&member(), accept).unwrap().needs_review());
}

#[test]
fn reverting_drift_obeys_rules_about_the_move_and_no_others() {
    let mut sim =
        Sim::delivered("{rules: [{expr: inputs.size >= previous.size}, {expr: inputs.version > 5}]}");
    sim.drift("{version: 2}");
    assert_eq!(code(sim.admit(&member(), sim.reapply())), "ok");
    sim.drift("{size: 5}");
    assert_eq!(code(sim.admit(&member(), sim.reapply())), "invalid_input");
}

#[test]
fn deleting_needs_no_offering_and_no_team_but_keeps_its_approval() {
    for (patch, expected) in [("{}", &[][..]), (GUARDED_DELETE, &["1 platform admin"])] {
        let mut sim = Sim::delivered(patch);
        sim.catalog = Catalog::default();
        assert_eq!(approvals(sim.admit(&member(), sim.delete())), expected);
        assert_eq!(approvals(sim.admit(&admin(), sim.delete())), [""; 0]);
    }
}

#[test]
fn orphaning_is_no_way_round_a_quota() {
    let mut sim = Sim::delivered("{}");
    assert_eq!(approvals(sim.admit(&member(), sim.plan(Operation::Delete))), [""; 0]);
    sim.catalog.teams.insert(TEAM.into(), team("{quota: {monthlyCost: 100}}"));
    assert_eq!(approvals(sim.admit(&member(), sim.plan(Operation::Delete))), ["1 platform admin"]);
}

#[test]
fn expiry_needs_no_approval_but_only_works_on_an_expired_resource() {
    let sim = Sim::delivered(GUARDED_DELETE);
    let plan = Plan { is_expiry: true, ..sim.delete() };
    let expire =
        |expired| admit(&Actor::system(), &plan, sim.facts(Some(&ResourceState { expired, ..sim.state() })));
    assert_eq!(expire(true).unwrap().approvals, []);
    assert_eq!(code(expire(false)), "wrong_state");
}

#[test]
fn only_a_writer_of_the_team_is_admitted() {
    let sim = Sim::delivered("{}");
    let auditor = Actor { auditor: true, ..person(5, "Auditor", None) };
    let read_only = Actor { scope: Scope::Read, ..member() };
    let outcomes = [person(6, "Outsider", None), auditor, read_only, admin()]
        .map(|actor| code(sim.admit(&actor, sim.delete())));
    assert_eq!(outcomes, ["not_found", "forbidden", "forbidden", "ok"]);
}

#[test]
fn quota_stops_growth_and_nothing_else() {
    let mut sim = Sim::delivered("{}");
    sim.submit(&member(), sim.update("{size: 5}")).unwrap();
    sim.deliver();
    let usage = [Usage { team: TEAM.into(), offering: OFFERING.into(), count: 1, monthly_cost: 50.0 }];
    for (limit, size, expected) in [(60, 6, "ok"), (60, 7, "quota_exceeded"), (10, 4, "ok")] {
        let plan = sim.update(&format!("{{size: {size}}}"));
        let quota = QuotaUsage::of(
            TEAM,
            team(&format!("{{quota: {{monthlyCost: {limit}}}}}")).team.spec.quota.as_ref(),
            &usage,
        )
        .with(OFFERING, plan.growth);
        assert_eq!(
            code(sim.admit(
                &member(),
                Plan { quota: Some(quota.clone()), ..sim.update(&format!("{{size: {size}}}")) }
            )),
            expected
        );
        assert_eq!(code(sim.admit(&member(), Plan { stage_quota: Some(quota), ..plan })), expected);
    }
}

#[test]
fn a_caution_that_becomes_destructive_stops_the_last_approval() {
    let mut sim = Sim::delivered("{approvals: [{by: team}], cautions: []}");
    sim.submit(&member(), sim.update("{data: false}")).unwrap();
    sim.submit(&member(), sim.plan(Operation::Protect)).unwrap();
    sim.offer(listing("{approvals: [{by: team}]}"));
    assert_eq!(code(sim.approve(&approver())), "protected");
}

#[test]
fn cautions_see_a_list_of_named_items_as_it_is() {
    let mut sim = Sim::new(
        "{fields: [{name: users, path: spec.users}], companions: [], actions: [], cost: null,
          cautions: [{when: 'previous.users.exists(user, !(user in inputs.users))', message: A user goes.}]}",
    );
    sim.submit(&member(), sim.create("{users: [{name: a}]}")).unwrap();
    sim.deliver();
    let warns = |sim: &Sim, plan| sim.admit(&member(), plan).unwrap().needs_review();
    assert!(warns(&sim, sim.update("{users: [{name: b}]}")));
    assert!(!warns(&sim, sim.update("{users: [{name: b}, {name: a}]}")));
    sim.drift("{users: [{name: c}]}");
    assert!(warns(&sim, sim.reapply()));
}

#[test]
fn drift_that_no_caution_can_see_is_named() {
    let mut sim = Sim::new("{set: [{path: spec.tier, expr: \"'v' + string(inputs.version)\"}]}");
    sim.submit(&member(), sim.create("{}")).unwrap();
    sim.deliver();
    sim.drift("{tier: v2}");
    assert!(sim.admit(&member(), sim.reapply()).unwrap().terms.cautions[0].contains("the live spec.tier"));
}

#[test]
fn a_missing_object_can_be_recreated_while_its_offering_is_broken() {
    let mut sim = Sim::delivered("{}");
    sim.offer(Listing { blueprint: None, ..listing("{teams: [search]}") });
    sim.live.resource.protected = true;
    sim.live.objects[1].1 = None;
    assert_eq!(code(sim.admit(&member(), sim.reapply())), "ok");
    sim.drift("{size: 2}");
    assert_eq!(code(sim.admit(&member(), sim.reapply())), "protected");
}
