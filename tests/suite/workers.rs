//! Workers that lag behind, or meet an internal error.

use nix::sys::signal::Signal;

use crate::support::*;

tests![
    a_lagging_replica_audits_no_edit_that_did_not_happen,
    a_delivery_that_always_fails_is_visible_and_can_be_cancelled,
    an_urgent_recheck_stays_urgent_through_the_upgrade
];

async fn a_lagging_replica_audits_no_edit_that_did_not_happen() {
    let world = World::new().await;
    world.define_widget("{type: object}").await;
    let url = format!("http://127.0.0.1:{}", free_port());
    let lagging = world.replica(&url).await;
    let count = async |action: &str| {
        world.audited(action).await.iter().filter(|entry| text(&entry["name"]).starts_with("many")).count()
    };
    let listed_by_lagging = async || {
        let offerings = world.admin.at(&url).get("/offerings?limit=100").await.json;
        each(&offerings, "name").iter().filter(|name| text(name).starts_with("many")).count()
    };
    let offerings = (0..40).map(|number| {
        format!("{{apiVersion: automat.internal/v1alpha1, kind: Offering, metadata: {{name: many{number}-WORLD}}, spec: {{title: Many, target: {{apiVersion: WORLD.example.com/v1, kind: Widget}}}}}}")
    });

    // A replica that wakes up works through the backlog of its watch, with snapshots that are out of date.
    lagging.signal(Signal::SIGSTOP);
    world.apply(&offerings.collect::<Vec<_>>().join("\n---\n")).await;
    until!(count("offering.changed").await == 40);
    lagging.signal(Signal::SIGCONT);
    until!(listed_by_lagging().await == 40);

    lagging.signal(Signal::SIGSTOP);
    world.kubectl.run(&format!("delete offerings --wait=false --selector=world={}", world.id)).await;
    until!(count("offering.removed").await >= 40);
    lagging.signal(Signal::SIGCONT);
    until!(listed_by_lagging().await == 0);
    assert_eq!((count("offering.changed").await, count("offering.removed").await), (40, 40));
}

async fn a_delivery_that_always_fails_is_visible_and_can_be_cancelled() {
    let world = World::new().await;
    world.pause(true).await;
    let unrecordable = world.try_request("database", "unrecordable", json!({})).await.expect(202);
    let unreadable = world.try_request("database", "unreadable", json!({})).await.expect(202);
    world
        .sql(
            "create function broken() returns trigger language plpgsql as $$ begin raise exception 'broken'; end $$;
             create trigger broken before update of steps_done on requests for each row when (new.name = 'unrecordable') execute function broken();
             update requests set steps = '[{\"effect\": \"from_a_later_version\"}]' where name = 'unreadable'",
        )
        .await;
    world.pause(false).await;
    world.deliver("database", "fine", json!({})).await;

    for request in [&unrecordable, &unreadable] {
        let held_up =
            world.member.wait_for(&at(request, ""), |request| request["delayed_by"].is_string()).await;
        assert_has(text(&held_up["delayed_by"]), "an error in Automat");
        assert_has(world.member.page(&at(request, "")).await.shown(".status"), "an error in Automat");
        assert_has(world.admin.page("/admin").await.shown("#held-up"), text(&request["name"]));
        until!(
            world
                .portal
                .as_ref()
                .unwrap()
                .log()
                .contains(&format!("Could not deliver the request {}", text(&request["id"])))
        );
        assert_eq!(each(&world.member.get("/requests").await.expect(200), "name").len(), 3);
        assert_eq!(
            world.admin.post(&at(request, "cancel"), json!({})).await.expect(200)["error"]["code"],
            "abandoned"
        );
    }

    world.member.post(&at(&unreadable, "retry"), json!({})).await.expect_problem(409, "wrong_state");

    // A worker that dies leaves its lease behind, and the next claim says so.
    world.pause(true).await;
    let orphaned = world.try_request("database", "orphaned", json!({})).await.expect(202);
    world
        .sql(
            "create table delays (cause text);
             create function note_delay() returns trigger language plpgsql as $$ begin insert into delays values (new.delayed_by); return null; end $$;
             update requests set lease = gen_random_uuid(), attempts = 1 where name = 'orphaned';
             create trigger note_delay after update of attempts on requests for each row when (new.attempts = 2) execute function note_delay()",
        )
        .await;
    world.pause(false).await;
    assert_eq!(world.state(&orphaned, "delivered").await["delayed_by"], json!(null));
    assert_has(world.sql("select cause from delays").await, "An attempt did not finish");
}

/// The first release marked a recheck as urgent by dating it a day back.
async fn an_urgent_recheck_stays_urgent_through_the_upgrade() {
    let world = World::unstarted().await;
    let folder = format!("{}/migrations", env!("CARGO_MANIFEST_DIR"));
    let mut files: Vec<_> = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    files.sort();
    let migrations: Vec<_> = files.iter().map(|file| std::fs::read_to_string(file).unwrap()).collect();
    let objects = "
        insert into resources (id, offering, team, name, cluster, namespace, api_group, kind, phase, inputs, revision, health, reason)
        values (gen_random_uuid(), '', '', '', '', '', '', '', 'live', '{}', 1, 'ready', '');
        insert into objects (cluster, api_group, kind, namespace, name, api_version, plural, resource_id, role, manifest, look_at)
        select '', '', '', '', due.name, '', '', id, 'target', '{}', now() + wait::interval
        from resources, (values ('urgent', '-1 day'), ('due', '-5 seconds'), ('settled', null)) due (name, wait);";
    let (released, later) = migrations.split_at(9);
    world
        .sql(&format!(
            "create schema old; set search_path = old, public; {} {objects} {}",
            released.concat(),
            later.concat()
        ))
        .await;
    assert_eq!(
        world.sql("select string_agg(name, ' ') from old.objects where urgent and look_at <= now()").await,
        "urgent"
    );
}
