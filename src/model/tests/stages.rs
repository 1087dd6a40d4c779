//! Who may do what in a stage, and where a request goes.

use super::*;

const GUARDED: &str = "requesters: [seniors], credentialReaders: [oncall]";

#[test]
fn a_stage_narrows_what_members_and_tokens_may_do() {
    let token = Actor { person: None, who: Who { kind: WhoKind::Token, ..member().who }, ..member() };
    let outsider = person(9, "Outsider", None);
    for (keys, actor, groups, expected) in [
        ("", member(), &[][..], (true, true)),
        (GUARDED, member(), &["payments"], (false, false)),
        (GUARDED, member(), &["seniors"], (true, false)),
        (GUARDED, member(), &["oncall"], (false, true)),
        ("requesters: [seniors]", member(), &["seniors"], (true, true)),
        ("requesters: []", approver(), &["seniors"], (false, false)),
        (GUARDED, outsider, &["seniors", "oncall"], (false, false)),
        (GUARDED, admin(), &[], (true, true)),
        (GUARDED, token.clone(), &["seniors", "oncall"], (false, false)),
        ("requesters: [payments], credentialReaders: [oncall]", token, &[], (true, false)),
    ] {
        let sim = Sim::new("{}").in_prod(keys);
        let access = sim.as_in(actor, groups).access(&Placement::of(&sim.live.resource));
        assert_eq!((access.requests, access.reads_credentials), expected, "{keys} for {groups:?}");
    }
}

#[test]
fn only_admins_act_in_a_place_that_is_in_no_stage() {
    let mut sim = Sim::delivered("{}");
    sim.catalog.teams.insert(TEAM.into(), team("{stages: [{name: prod, namespace: elsewhere}]}"));
    assert_eq!(code(sim.admit(&sim.as_in(member(), &[]), sim.update("{size: 2}"))), "forbidden");
    assert_eq!(code(sim.admit(&admin(), sim.update("{size: 2}"))), "ok");
    let place = Placement::of(&sim.live.resource);
    assert_eq!(code(place.must_be_open_to(&sim.last_seen, &sim.catalog, &sim.clusters)), "invalid_input");
    // Removing every stage does not open their namespaces.
    sim.catalog.teams.insert(TEAM.into(), team("{namespace: payments-dev}"));
    assert!(!sim.as_in(member(), &[]).access(&place).reads_credentials);
}

#[test]
fn a_readers_group_gives_nothing_to_people_outside_the_team() {
    let mut sim = Sim::delivered("{runsCode: true}").in_prod(GUARDED);
    sim.submit(&sim.as_in(member(), &["seniors"]), sim.update("{size: 2}")).unwrap();
    let stranger = sim.as_in(person(9, "Stranger", None), &["oncall"]);
    assert!(!stranger.sees_request(sim.request()));
    assert_eq!(code(sim.approve(&stranger)), "forbidden");
    sim.approve(&sim.as_in(person(8, "Colleague", Some(TeamRole::Member)), &["oncall"])).unwrap();
    for (keys, bound) in [
        (GUARDED, &[][..]),
        ("credentialReaders: [oncall, payments]", &["payments"]),
        ("requesters: [], kubernetesGroups: [x]", &["x"]),
    ] {
        let team = Sim::new("{}").in_prod(keys).catalog.teams[TEAM].team.clone();
        assert_eq!(team.spec.kubernetes_groups_at(LOCAL_CLUSTER, "team-payments"), bound);
    }
}

#[test]
fn a_request_goes_to_its_stage_or_else_to_the_teams_namespace() {
    let sim = Sim::new("{}").in_prod("");
    let choose = |stage, cluster| {
        let place =
            Placement::choose(&sim.catalog.teams[TEAM], &sim.last_seen, &sim.clusters, stage, cluster);
        place.map(|place| place.namespace).map_err(|error| error.to_string())
    };
    assert_eq!(choose(Some(" dev "), None).unwrap(), "payments-dev");
    assert_eq!(choose(None, None).unwrap(), "team-payments");
    assert!(choose(Some("prd"), None).unwrap_err().contains("It has dev, prod."));
    assert!(choose(Some("dev"), Some("west")).unwrap_err().contains("is on the cluster local"));
}

#[test]
fn running_code_needs_a_credential_reader() {
    let sim = Sim::delivered("{runsCode: true}").in_prod(GUARDED);
    let senior = sim.as_in(member(), &["seniors"]);
    assert_eq!(sim.approvals(&senior, sim.update("{size: 2}")), ["1 member of oncall"]);
    assert!(sim.approvals(&senior, sim.delete()).is_empty());
    assert!(sim.approvals(&sim.as_in(member(), &["seniors", "oncall"]), sim.update("{size: 2}")).is_empty());
    let plain = Sim::delivered("{}").in_prod(GUARDED);
    assert!(plain.approvals(&senior, plain.update("{size: 2}")).is_empty());
}

#[test]
fn sharing_is_for_credential_readers_and_gives_no_other_right() {
    let sim = Sim::delivered("{}").in_prod(GUARDED);
    assert_eq!(code(sim.admit(&sim.as_in(member(), &["seniors"]), sim.plan(Operation::Share))), "forbidden");
    assert_eq!(code(sim.admit(&sim.as_in(member(), &["oncall"]), sim.plan(Operation::Share))), "ok");
    let guest = Actor { shared: vec![sim.live.resource.id], ..person(9, "Guest", None) };
    assert!(guest.sees_resource(&sim.live.resource) && guest.reads_credentials_of(&sim.live.resource));
    for plan in [sim.plan(Operation::Share), sim.update("{size: 2}"), sim.delete()] {
        assert_ne!(code(sim.admit(&guest, plan)), "ok");
    }
}

#[test]
fn a_share_ends_within_ninety_days() {
    let hours =
        |until| ownership::end_of_share(until, Time::UNIX_EPOCH).ok().map(|end| end.timestamp() / 3600);
    assert_eq!(["1d", " 1970-01-02T02:00:00+01:00", "90d"].map(hours), [Some(24), Some(25), Some(2160)]);
    assert_eq!(["91d", "1969-12-31T00:00:00Z", "soon", ""].map(hours), [None; 4]);
}

#[test]
fn a_stages_delivery_comes_between_the_offerings_and_the_teams() {
    let git = |url| format!("delivery: {{git: {{url: /{url}}}}}");
    for (offering, stage, expected) in [
        (git("offering"), git("stage"), Some("/offering")),
        (String::new(), git("stage"), Some("/stage")),
        (String::new(), String::new(), Some("/team")),
        (String::new(), "delivery: {}".into(), None),
    ] {
        let mut sim = Sim::new(&format!("{{{offering}}}"));
        let spec =
            format!("{{{}, stages: [{{name: prod, namespace: team-payments, {stage}}}]}}", git("team"));
        sim.catalog.teams.insert(TEAM.into(), team(&spec));
        let destination = routing::declared_git(&sim.catalog, OFFERING, &Placement::of(&sim.live.resource));
        assert_eq!(destination.map(|git| git.url).as_deref(), expected);
    }
}
