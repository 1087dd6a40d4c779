//! An offering's runbook.

use crate::support::*;

tests![
    each_effect_does_what_it_says,
    a_repeated_delivery_has_no_second_effect,
    mistakes_in_actions_are_named,
    a_deleted_database_is_restored_through_the_portal
];

const OFFERING: &str = "
fields: [{name: size, path: spec.size, default: 1, maximum: 5}]
set: [{path: spec.paused, value: false}]
approvals: [{when: inputs.size > 3}]
actions:
  - {name: pause, when: '!object.spec.paused', patch: {set: [{path: spec.paused, value: true}, {path: metadata.annotations.by, expr: request.id}]}}
  - {name: resume, when: object.spec.paused, patch: {set: [{path: spec.paused, value: false}], remove: [metadata.annotations.by]}}
  - name: grow
    fields: [{name: by, type: integer, default: 1, minimum: 1}]
    patch: {set: [{path: spec.size, expr: inputs.size + inputs.by}]}
  - name: renew
    patchStatus: {set: [{path: status.conditions, value: [{type: Issuing, status: 'True'}]}]}
  - name: snapshot
    approvals: [{by: platform}]
    create: {target: {apiVersion: WORLD.example.com/v1, kind: Part}, set: [{path: spec.of, expr: name}]}
  - name: drop
    fields: [{name: part, required: true}]
    delete: {apiVersion: WORLD.example.com/v1, kind: Part, name: inputs.part}
  - {name: clone, request: {inputs: \"{'size': 4}\"}}";

async fn world_with_widget() -> (World, String) {
    let world = World::new().await;
    world.define("Part", "{type: object, properties: {of: {type: string}}}").await;
    world.define_widget("{type: object, properties: {size: {type: integer}, paused: {type: boolean}}}").await;
    let resource = world.deliver(&world.offer("widget", OFFERING).await, "one", json!({})).await;
    world.report("one", json!({"conditions": [{"type": "Ready", "status": "True"}]})).await;
    world.health(&resource, "ready").await;
    (world, resource)
}

fn part(world: &World, name: &str) -> String {
    world.widget(name).replacen("widgets", "parts", 1)
}

async fn make_part(world: &World, name: &str, owned: bool) {
    let owner = world.kubectl.get(&world.widget("one")).await;
    let owners = json!([{"apiVersion": owner["apiVersion"], "kind": "Widget", "name": "one", "uid": owner["metadata"]["uid"]}]);
    let metadata =
        json!({"name": name, "namespace": world.namespace, "ownerReferences": owned.then_some(owners)});
    world
        .apply(
            &json!({"apiVersion": "WORLD.example.com/v1", "kind": "Part", "metadata": metadata}).to_string(),
        )
        .await;
}

async fn each_effect_does_what_it_says() {
    let (world, resource) = world_with_widget().await;
    let (live, none) = (async || world.kubectl.get(&world.widget("one")).await, json!({}));
    world.act(&resource, "resume", none.clone()).await.expect_problem(409, "action_unavailable");
    world.act(&resource, "explode", none.clone()).await.expect_problem(404, "not_found");
    let pause = world.done(world.act(&resource, "pause", none.clone()).await).await;
    assert_eq!(
        (&pause["operation"], &pause["action"], &pause["revision"]),
        (&json!("action"), &json!("pause"), &json!(1))
    );
    assert_eq!(
        (&live().await["spec"]["paused"], &live().await["metadata"]["annotations"]["by"]),
        (&json!(true), &pause["id"])
    );
    world
        .member
        .wait_for(&format!("{resource}/actions"), |actions| each(actions, "available")[..2] == [false, true])
        .await;
    assert_eq!(world.health(&resource, "suspended").await["drift"], json!([]));
    world.done(world.act(&resource, "resume", none.clone()).await).await;
    assert_eq!(live().await["metadata"]["annotations"]["by"], json!(null));

    // A path that an input fills makes a revision, with the offering's own limits and approvals.
    assert_has(text(&world.act(&resource, "grow", json!({"by": 0})).await.errors()["by"]), "1");
    assert_has(text(&world.act(&resource, "grow", json!({"by": 9})).await.errors()["size"]), "5");
    let big = world
        .member
        .post(&format!("{resource}/actions/grow?dry_run=true"), json!({"inputs": {"by": 3}}))
        .await
        .expect(200);
    assert_eq!(big["needs_approval"], true);
    let review = world
        .member
        .press(&world.member.page(&format!("{resource}/actions/grow")).await.form(), "review")
        .await;
    world.member.press(&review.form(), "submit").await.header("location");
    world
        .member
        .wait_for(&resource, |resource| resource["revision"] == 2 && resource["inputs"]["size"] == 2)
        .await;

    world.done(world.act(&resource, "renew", none.clone()).await).await;
    assert_eq!(each(&live().await["status"]["conditions"], "type"), ["Ready", "Issuing"]);

    make_part(&world, "theirs", false).await;
    make_part(&world, "ours", true).await;
    assert_has(
        world
            .act(&resource, "drop", json!({"part": "theirs"}))
            .await
            .expect_problem(409, "action_unavailable"),
        "does not belong",
    );
    world.done(world.act(&resource, "drop", json!({"part": "ours"})).await).await;
    assert_eq!(each(&world.kubectl.get(&part(&world, "")).await, "metadata").len(), 1);

    let snapshot = world.act(&resource, "snapshot", none.clone()).await.expect(202);
    world.approver.post(&at(&snapshot, "approve"), json!({})).await.expect(403);
    world.admin.post(&at(&snapshot, "approve"), json!({})).await.expect(200);
    let made =
        part(&world, text(&world.state(&snapshot, "delivered").await["manifests"][0]["metadata"]["name"]));
    world
        .kubectl
        .patch(
            &format!("{made} --subresource=status"),
            json!({"status": {"phase": "Failed", "message": "The disk is full."}}),
        )
        .await;
    world
        .member
        .wait_for(&format!("{resource}/products"), |products| each(products, "health") == ["failed"])
        .await;
    let page = world.member.page(&resource).await;
    assert_has(page.shown("#products"), "The disk is full.");
    assert_has(page.shown("#timeline"), "The disk is full.");
    assert!(!page.shown("#timeline").contains(" changed spec"), "{}", page.shown("#timeline"));
    assert!(!["failed", "degraded"].contains(&text(&world.member.get(&resource).await.json["health"])));

    let clone = world.act(&resource, "clone", none).await.expect(202);
    assert_eq!(
        (&clone["operation"], &clone["state"], &clone["inputs"]),
        (&json!("create"), &json!("awaiting_approval"), &json!({"size": 4}))
    );
    world.done(world.member.delete(&resource).await).await;
    world.health(&resource, "deleted").await;
    assert_eq!(world.kubectl.get(&made).await["spec"]["of"], "one");
}

async fn a_repeated_delivery_has_no_second_effect() {
    let (world, resource) = world_with_widget().await;
    // As if the worker had died between the cluster's answer and its own record.
    let repeat = async |request: &Value, sent_on: &str, outcome: &str| {
        let id = text(&request["id"]);
        world.sql(&format!("update requests set state = 'queued', finished_at = null, steps_done = 0, sent_on = {sent_on} where id = '{id}'")).await;
        world.state(request, outcome).await
    };
    let pause = world.done(world.act(&resource, "pause", json!({})).await).await;
    world.kubectl.patch(&world.widget("one"), json!({"spec": {"paused": false}})).await;
    repeat(&pause, "'1'", "delivered").await;
    assert_eq!(world.kubectl.get(&world.widget("one")).await["spec"]["paused"], false);

    let renew = world.done(world.act(&resource, "renew", json!({})).await).await;
    repeat(&renew, "'1'", "delivered").await;
    // The operator has dealt with it, and left no trace of ours.
    world.report("one", json!({"conditions": [{"type": "Ready", "status": "True"}]})).await;
    assert_eq!(repeat(&renew, "'1'", "failed").await["error"]["code"], "outcome_unknown");
    assert_eq!(
        each(&world.kubectl.get(&world.widget("one")).await["status"]["conditions"], "type"),
        ["Ready"]
    );

    make_part(&world, "ours", true).await;
    let drop = world.done(world.act(&resource, "drop", json!({"part": "ours"})).await).await;
    make_part(&world, "ours", true).await;
    repeat(&drop, "null", "delivered").await;
    assert_eq!(world.kubectl.get(&part(&world, "ours")).await["kind"], "Part");

    let snapshot = world.act(&resource, "snapshot", json!({})).await.expect(202);
    world.admin.post(&at(&snapshot, "approve"), json!({})).await.expect(200);
    let made =
        part(&world, text(&world.state(&snapshot, "delivered").await["manifests"][0]["metadata"]["name"]));
    world.kubectl.run(&format!("delete {made}")).await;
    repeat(&snapshot, "null", "delivered").await;
    assert_eq!(each(&world.kubectl.get(&part(&world, "")).await, "metadata").len(), 1);
}

async fn mistakes_in_actions_are_named() {
    let world = World::new().await;
    world.define_widget("{type: object, properties: {ports: {type: array, items: {type: integer}}}}").await;
    let actions = "{lifetime: {default: 3d, max: soon}, actions: [{name: none}, {name: typo, patch: {set: [{path: spec.prots, value: []}]}},
        {name: typo, patch: {remove: ['spec.ports[0]']}}, {name: status, patchStatus: {set: [{path: spec.ports, value: []}]}}]}";
    let said = world
        .condition(&format!("offering {}", world.draft_offering("broken", actions).await), "Invalid")
        .await;
    for part in [
        "actions[0]: Give exactly one",
        "Did you mean \"ports\"?",
        "Two actions",
        "Set the whole list",
        "begins with \"status.\"",
        "lifetime.max: Write a time",
    ] {
        assert_has(&said, part);
    }
}

async fn a_deleted_database_is_restored_through_the_portal() {
    let world = World::new().await;
    let uri_of = async |resource: &str| text(&world.member.credentials(resource).await["uri"]).to_owned();
    let orders = world.ready("database", "orders", json!({})).await;
    let old = uri_of(&orders).await;
    sql(&old, "create table notes (note text); insert into notes values ('first')").await.unwrap();
    assert_has(
        world.member.page(&orders).await.shown(".told"),
        "secretKeyRef: key: uri name: orders-credentials",
    );

    world.done(world.act(&orders, "rotate-password", json!({})).await).await;
    world.health(&orders, "ready").await;
    let new = uri_of(&orders).await;
    assert_has(sql(&old, "select 1").await.unwrap_err(), "password authentication failed");
    let backup = world.done(world.act(&orders, "back-up", json!({})).await).await["manifests"][0]["metadata"]
        ["name"]
        .clone();
    world
        .member
        .wait_for(&format!("{orders}/products"), |products| {
            ["ready", "succeeded"].contains(&products["items"][0]["health"].as_str().unwrap_or_default())
        })
        .await;
    sql(&new, "insert into notes values ('second')").await.unwrap();

    let shorter = world
        .member
        .patch(&format!("{orders}?dry_run=true"), json!({"inputs": {"retention": "2d"}}))
        .await
        .expect(200);
    assert_has(text(&shorter["cautions"][0]), "deleted at once");
    let theirs = json!({"offering": "database", "team": world.other_team, "name": "stolen", "inputs": {"from_backup": backup}});
    assert_has(
        text(&world.outsider.post("/requests", theirs).await.errors()["from_backup"]),
        "nothing to pick",
    );

    assert_has(
        world.member.page(&format!("{orders}/delete")).await.shown(".told"),
        "A last backup is taken first",
    );
    world.done(world.member.delete(&orders).await).await;
    world.health(&orders, "deleted").await;
    let mut page;
    until!({
        page = world.member.page(&orders).await;
        page.texts(".related a").len() == 2
    });
    let mut restored = Vec::new();
    for (number, link) in page.attributes(".related a", "href").iter().enumerate() {
        let form = world.member.page(link).await.form().with("name", &format!("again{number}"));
        let review = world.member.press(&form, "review").await;
        let resource = resource_of(
            &world
                .member
                .get(world.member.press(&review.form(), "submit").await.header("location"))
                .await
                .json,
        );
        world.health(&resource, "ready").await;
        restored.push(
            sql(&uri_of(&resource).await, "select string_agg(note, ' ' order by note) from notes")
                .await
                .unwrap(),
        );
    }
    restored.sort();
    assert_eq!(restored, ["first", "first second"]);
}
