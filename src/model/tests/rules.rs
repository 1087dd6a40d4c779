//! The smaller rules: placement, lifetimes, routing, empty updates, health and the operations on a page.

use chrono::TimeDelta;

use super::*;

#[test]
fn a_request_without_a_cluster_goes_to_the_local_or_the_only_one() {
    let registered = ["east", "local", "west"].map(String::from);
    for (team_patch, asked, expected) in [
        ("{}", None, Ok("local")),
        ("{}", Some("west"), Err("invalid_input")),
        ("{clusters: [east, local]}", None, Ok("local")),
        ("{clusters: [local, west]}", Some(" west "), Ok("west")),
        ("{clusters: [west]}", Some(""), Ok("west")),
        ("{clusters: [west]}", Some("local"), Err("invalid_input")),
        ("{clusters: [east, west]}", None, Err("invalid_input")),
        ("{clusters: [north]}", None, Err("forbidden")),
    ] {
        let chosen = Placement::choose(&team(team_patch), &listing("{}"), &registered, None, asked)
            .map(|place| place.cluster);
        assert_eq!(
            chosen.map_err(|error| code::<()>(Err(error))),
            expected.map(String::from),
            "{team_patch}"
        );
    }
    let mut sim = Sim::new("{}");
    sim.catalog.teams.insert(TEAM.into(), team("{clusters: [west]}"));
    assert_eq!(
        code(Placement::own(&sim.catalog.teams[TEAM], "local").must_be_open_to(
            &listing("{}"),
            &sim.catalog,
            &registered
        )),
        "forbidden"
    );
}

#[test]
fn a_lifetime_is_the_default_or_within_the_maximum() {
    let both = "{lifetime: {default: 3d, max: 14d}}";
    for (spec, wanted, expected_days) in [
        ("{}", None, Ok(None)),
        ("{}", Some("400d"), Ok(Some(400))),
        ("{lifetime: {max: 14d}}", None, Ok(Some(14))),
        (both, Some(" "), Ok(Some(3))),
        (both, Some("2 weeks"), Ok(Some(14))),
        (both, Some("14d 1s"), Err(())),
        (both, Some("forever"), Err(())),
    ] {
        let mut terms = Terms::default();
        let granted = Sim::new(spec).limits().grant(&mut terms, wanted).map_err(drop);
        assert_eq!(
            granted.map(|()| terms.lifetime_seconds.map(|seconds| seconds / 86400)),
            expected_days,
            "{wanted:?} with {spec}"
        );
    }
}

#[test]
fn an_extension_stays_within_the_maximum() {
    let now = Time::UNIX_EPOCH;
    let limits = Sim::new("{lifetime: {default: 3d, max: 7d}}").limits();
    let extend = |days_left, by| {
        let end = limits.extended(now + TimeDelta::days(days_left), by, now);
        end.map(|end| (end - now).num_days()).map_err(|error| error.to_string())
    };
    assert_eq!([extend(1, None), extend(6, None), extend(-2, Some("1d"))], [Ok(4), Ok(7), Ok(1)]);
    assert!(extend(5, Some("3d")).unwrap_err().contains("You can add up to 2d"));
    assert!(extend(7, None).unwrap_err().contains("when its expiry is closer"));
}

#[test]
fn files_stay_where_they_were_first_committed() {
    let git =
        |place: &str| format!("{{delivery: {{git: {{url: 'https://git.example.com/a.git', {place}}}}}}}");
    let mut sim = Sim::delivered(&git("branch: main, path: old"));
    let first = sim.update("{size: 2}").routed(&sim.catalog, None).unwrap().terms.git.unwrap();
    assert!(sim.delete().routed(&sim.catalog, None).unwrap().terms.git.is_none());
    sim.offer(listing(&git("branch: main, path: new")));
    let path =
        |plan: Plan| plan.routed(&sim.catalog, Some(&first)).unwrap().terms.git.unwrap().destination.path;
    assert_eq!(
        [path(sim.update("{size: 3}")), path(sim.delete()), path(sim.create("{}"))],
        ["old", "old", "new"]
    );
    sim.offer(listing(&git("branch: main, path: a/../..")));
    assert_eq!(code(sim.create("{}").routed(&sim.catalog, None)), "offering_not_ready");
}

#[test]
fn an_update_changes_nothing_only_if_everything_is_as_it_wants() {
    let is_empty = |sim: &Sim, patch| sim.update(patch).changes_nothing(&sim.live);
    let sim = Sim::delivered("{title: Renamed}");
    assert_eq!(
        [is_empty(&sim, "{}"), is_empty(&sim, "{size: 1}"), is_empty(&sim, "{size: 2}")],
        [true, true, false]
    );
    assert!(!is_empty(&Sim::delivered("{cost: {monthly: 1}}"), "{}"));
    assert!(!is_empty(&Sim::delivered("{set: [{path: metadata.labels.tier, value: gold}]}"), "{}"));
    let mut drifted = Sim::delivered("{}");
    drifted.drift("{size: null}");
    assert!(!is_empty(&drifted, "{}"));
    let mut incomplete = Sim::delivered("{}");
    incomplete.live.objects[1].1 = None;
    assert!(!is_empty(&incomplete, "{}"));
}

#[test]
fn a_resource_is_ready_only_when_its_target_and_its_companions_are() {
    use Health::*;
    let resource = StoredResource {
        is_idle: false,
        notice_withheld: false,
        is_stack: false,
        parent_id: None,
        team: TEAM.into(),
        phase: Phase::Live,
        revision: 1,
        observed_revision: None,
        health: Pending,
        reason: String::new(),
        outputs: json!({}),
        drift: json!([]),
        managed: true,
        protected: false,
        expires_at: None,
        expired: false,
        git: None,
        finished: false,
    };
    for (target, companion, revision, expected) in [
        (Ready, Ready, 1, Ready),
        (Ready, Pending, 1, Progressing),
        (Ready, Unknown, 1, Unknown),
        (Ready, Missing, 1, Degraded),
        (Progressing, Failed, 1, Progressing),
        (Ready, Ready, 0, Progressing),
        (Missing, Ready, 0, Missing),
    ] {
        let observe = |((object, _), health): ((Object, _), _)| Object {
            observed: ObservedState {
                health: Some(health),
                revision: Some(revision),
                ..ObservedState::default()
            },
            ..object
        };
        let objects: Vec<_> =
            Sim::delivered("{}").live.objects.into_iter().zip([target, companion]).map(observe).collect();
        assert_eq!(status::while_live(&resource, &objects).health, expected, "{target} with {companion}");
    }
}

#[test]
fn a_page_offers_what_the_actor_and_the_resource_allow() {
    let resource = Sim::delivered("{}").live.resource;
    let limited = Sim::new("{lifetime: {max: 7d}}");
    let offered = |resource: Resource| {
        ResourceOperations::of(
            &member(),
            &resource,
            Some(&limited.last_seen.offering.spec),
            &limited.limits(),
            None,
            Time::UNIX_EPOCH,
        )
    };
    let usual = offered(resource.clone());
    assert!(
        usual.change
            && usual.delete
            && usual.toggle_protection
            && !usual.adopt
            && !usual.extend
            && !usual.reapply
    );
    assert_eq!(
        offered(Resource { protected: true, ..resource.clone() }),
        ResourceOperations { delete: false, set_lifetime: false, ..usual }
    );
    assert_eq!(
        offered(Resource { health: Health::Missing, ..resource.clone() }),
        ResourceOperations { reapply: true, change: false, ..usual }
    );
    let expiring = offered(Resource { expires_at: Some(Time::UNIX_EPOCH), ..resource.clone() });
    assert_eq!(expiring, ResourceOperations { extend: true, toggle_protection: false, ..usual });
    let at_max = Some(Time::UNIX_EPOCH + std::time::Duration::from_hours(7 * 24));
    assert_eq!(
        offered(Resource { expires_at: at_max, ..resource.clone() }),
        ResourceOperations { extend: false, is_at_max_lifetime: true, ..expiring }
    );
    assert!(!offered(Resource { phase: Phase::Requested, ..resource.clone() }).delete);
    let nothing =
        ResourceOperations { start_from_related: true, read_logs: true, ..ResourceOperations::default() };
    assert_eq!(offered(Resource { phase: Phase::Deleted, ..resource.clone() }), nothing);
    assert_eq!(
        offered(Resource { managed: false, ..resource.clone() }),
        ResourceOperations { adopt: true, read_logs: false, ..nothing }
    );
    let auditor = Actor { auditor: true, ..person(5, "Auditor", None) };
    assert_eq!(
        ResourceOperations::of(&auditor, &resource, None, &limited.limits(), None, Time::UNIX_EPOCH),
        ResourceOperations::default()
    );
}
