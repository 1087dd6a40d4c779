//! What a workload and a token with limits may do, and the outcome that a caller waits for.

use super::*;
use crate::{
    health::Health,
    model::{Outcome, Provenance, TokenLimits, approvals::decider, workload::actor_for},
};

const STAGES: &str = "stages: [{name: dev, namespace: dev}, {name: staging, namespace: staging, credentialReaders: [oncall]}, {name: prod, namespace: prod, requesters: [seniors]}]";

fn entry(name: &str, keys: &str) -> String {
    format!(
        "{{name: {name}, issuer: 'https://ci.example.com', when: \"claims.sub.startsWith('shop')\", {keys}}}"
    )
}

fn catalog_of(teams: &[(&str, String)]) -> Catalog {
    let team = |(name, entries): &(&str, String)| {
        let spec = value(&format!("{{namespace: dev, members: [payments], {STAGES}, trust: [{entries}]}}"));
        Arc::new(Team::new(name, serde_json::from_value(spec).unwrap()))
    };
    Catalog::of(std::iter::empty(), teams.iter().map(team))
}

fn claims() -> Value {
    json!({"iss": "https://ci.example.com", "sub": "shop:main", "actor": "Lead"})
}

fn workload(keys: &str) -> Actor {
    actor_for(&catalog_of(&[(TEAM, entry("ci", keys))]), &claims(), None).unwrap()
}

#[test]
fn a_workload_has_the_open_stages_or_those_that_its_entry_names() {
    for (keys, expected) in [
        ("", [(true, false), (true, false), (false, false)]),
        ("credentials: true", [(true, true), (true, false), (false, false)]),
        ("stages: [prod]", [(false, false), (false, false), (true, false)]),
        ("stages: [staging, prod], credentials: true", [(false, false), (true, true), (true, true)]),
        ("stages: []", [(false, false); 3]),
    ] {
        let access = ["dev", "staging", "prod"].map(|namespace| {
            let access = workload(keys).access(&Placement {
                team: TEAM.into(),
                cluster: "local".into(),
                namespace: namespace.into(),
            });
            (access.requests, access.reads_credentials)
        });
        assert_eq!(access, expected, "{keys}");
    }
}

#[test]
fn the_first_entry_of_the_first_team_applies_unless_a_team_is_preferred() {
    let catalog = catalog_of(&[
        ("b", [entry("later", ""), entry("earlier", "")].join(",")),
        ("a", [entry("lacks-claim", "triggeredBy: user"), entry("second", ""), entry("third", "")].join(",")),
    ]);
    let chosen = |preferred| actor_for(&catalog, &claims(), preferred).unwrap().who.name;
    assert_eq!([chosen(None), chosen(Some("b")), chosen(Some("absent"))], ["second", "later", "second"]);
    assert_eq!(workload("").who.id, workload("ownOnly: true").who.id);
    assert_eq!(workload("").who.to_string(), "ci (shop:main)");
}

#[test]
fn neither_a_workload_nor_whoever_triggered_it_decides() {
    let mut sim = Sim::new("{approvals: [{by: team}]}");
    sim.submit(&member(), sim.create("{}")).unwrap();
    let request =
        Request { triggered_by: workload("triggeredBy: actor").triggered_by, ..sim.request().clone() };
    assert_eq!(code(decider(&workload(""), &request)), "forbidden");
    assert_eq!(code(decider(&Actor { aliases: vec!["lead".into()], ..approver() }, &request)), "forbidden");
    assert_eq!(code(decider(&Actor { aliases: vec!["leader".into()], ..approver() }, &request)), "ok");
}

#[test]
fn limits_cover_a_resource_by_its_offering_its_stage_and_its_creator() {
    let caller = Uuid::from_u128(7);
    let component = Provenance {
        offering: "database".into(),
        stack_offering: Some("service".into()),
        stage: Some("dev".into()),
        creator: Some(caller),
    };
    let found = Provenance { offering: "database".into(), stack_offering: None, stage: None, creator: None };
    for (limits, expected) in [
        ("{}", [true, true]),
        ("{offerings: [service]}", [true, false]),
        ("{offerings: [database]}", [true, true]),
        ("{offerings: []}", [false, false]),
        ("{stages: [dev]}", [true, false]),
        ("{stages: [prod]}", [false, false]),
        ("{own_only: true}", [true, false]),
    ] {
        let parsed: TokenLimits = serde_json::from_value(value(limits)).unwrap();
        assert_eq!(
            [&component, &found].map(|resource| parsed.must_cover(resource, caller).is_ok()),
            expected,
            "{limits}"
        );
    }
}

#[test]
fn a_request_has_succeeded_only_when_its_resource_works() {
    let mut sim = Sim::new("{}");
    sim.submit(&member(), sim.create("{}")).unwrap();
    for (operation, state, health, expected) in [
        (Operation::Update, State::Queued, Health::Ready, Outcome::Pending),
        (Operation::Update, State::AwaitingApproval, Health::Ready, Outcome::AwaitingApproval),
        (Operation::Update, State::Lapsed, Health::Ready, Outcome::Rejected),
        (Operation::Update, State::Failed, Health::Ready, Outcome::Failed),
        (Operation::Create, State::Delivered, Health::Progressing, Outcome::Pending),
        (Operation::Create, State::Delivered, Health::Degraded, Outcome::Pending),
        (Operation::Create, State::Delivered, Health::Ready, Outcome::Succeeded),
        (Operation::Create, State::Delivered, Health::Deleted, Outcome::Failed),
        (Operation::Delete, State::Delivered, Health::Ready, Outcome::Pending),
        (Operation::Delete, State::Delivered, Health::Deleted, Outcome::Succeeded),
        (Operation::Extend, State::Delivered, Health::Failed, Outcome::Succeeded),
    ] {
        let request = Request { operation, state, ..sim.request().clone() };
        assert_eq!(Outcome::of(&request, health, "").0, expected, "{operation} {state} {health:?}");
    }
}

#[test]
fn a_renewal_never_adds_up_shortens_or_passes_the_maximum() {
    let now = Time::UNIX_EPOCH;
    let days = |count: i64| now + chrono::Duration::days(count);
    let limits = Sim::new("{lifetime: {default: 3d, max: 7d}}").limits();
    for (end, lifetime, expected) in
        [(1, Some("2d"), Some(2)), (1, None, Some(3)), (5, Some("2d"), None), (1, Some("30d"), Some(7))]
    {
        assert_eq!(
            limits.renewed(days(end), lifetime, now).unwrap(),
            expected.map(days),
            "{end} {lifetime:?}"
        );
    }
    assert_eq!(Sim::new("{}").limits().renewed(days(1), None, now).unwrap(), None);
}
