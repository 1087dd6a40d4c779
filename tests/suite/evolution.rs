//! Changing an offering does not strand the resources that it has made.

use crate::{
    client::{printed, run},
    support::*,
};

tests![
    a_renamed_input_keeps_working_by_every_route,
    a_stack_is_untouched_by_its_components_new_names_and_defaults,
    an_immutable_value_stands,
    a_gained_immutable_input_moves_no_companion_or_component,
    a_refused_default_leaves_resources_their_credentials,
    impact_lists_what_an_edit_would_change_or_refuse,
    a_bulk_update_has_a_dry_run_and_ticks_only_what_can_work,
    a_replaced_kind_leaves_its_resources_their_credentials_and_guards,
    a_target_is_patched_before_it_is_deleted,
];

const WIDGET: &str = "{type: object, properties: {note: {type: string}, image: {type: string}, replicas: {type: integer}, region: {type: string, default: east}, paused: {type: boolean}}}";

async fn world_with(spec: &str) -> (World, String) {
    let world = World::new().await;
    world.define_widget(WIDGET).await;
    let offering = world.offer("widget", spec).await;
    (world, offering)
}

async fn change(world: &World, resource: &str, inputs: Value) -> Reply {
    world.member.patch(resource, json!({"inputs": inputs})).await
}

async fn spec_of(world: &World, name: &str) -> Value {
    world.kubectl.get(&world.widget(name)).await["spec"].clone()
}

async fn a_renamed_input_keeps_working_by_every_route() {
    let before = "fields: [{name: replicas, path: spec.replicas, default: 1}, {name: note, path: spec.note}]";
    let (world, offering) = world_with(before).await;
    world.add_stages("", "").await;
    let resource = world.deliver(&offering, "a", json!({"replicas": 2})).await;
    world.report("a", json!({"conditions": [{"type": "Ready", "status": "True"}]})).await;
    let after = "
        fields: [{name: count, renamedFrom: replicas, path: spec.replicas, default: 1}, {name: note, path: spec.note}]
        rules: [{expr: '!has(previous.count) || inputs.count <= previous.count + 2', message: Grow slowly.}]
        outputs: [{name: asked, expr: inputs.count}]";
    world.offer("widget", after).await;
    let shown = world.member.wait_for(&resource, |resource| resource["outputs"]["asked"] == 2).await;
    assert_eq!((&shown["inputs"], &shown["behind"]), (&json!({"count": 2}), &Value::Null));
    assert_eq!(world.done(change(&world, &resource, json!({"replicas": 2})).await).await["unchanged"], true);
    assert_eq!(change(&world, &resource, json!({"count": 9})).await.errors()[""], "Grow slowly.");
    assert_has(
        text(&change(&world, &resource, json!({"count": 3, "replicas": 4})).await.errors()["count"]),
        "earlier name",
    );

    let form = world.visitor("member").await.page(&format!("{resource}/edit")).await.form();
    assert_eq!(form.value("inputs.count"), Some("2"));
    world.health(&resource, "ready").await;
    assert_eq!(
        world.done(world.member.post(&format!("{resource}/promote"), json!({})).await).await["inputs"],
        json!({"count": 2})
    );

    let edited = world.done(change(&world, &resource, json!({"note": "b"})).await).await;
    assert_eq!(
        (each(&edited["changes"]["inputs"], "path"), &edited["inputs"]["count"]),
        (vec![json!("note")], &json!(2))
    );
    world.done(change(&world, &resource, json!({"replicas": 3})).await).await;
    assert_eq!(spec_of(&world, "a").await["replicas"], 3);
    let by_cli = printed(
        &world,
        &format!("automat update {offering}/a --stage dev --set replicas=4 --dry-run -o json"),
    )
    .await;
    assert_eq!(yaml(&by_cli)["inputs"], json!({"count": 4, "note": "b"}));
    let twice =
        run(&world, &format!("automat update {offering}/a --stage dev -s replicas=4 -s count=5")).await;
    assert_has(twice.2, "name the same input. Give only count.");
    let restored =
        world.done(world.member.post(&format!("{resource}/roll-back"), json!({"to": 1})).await).await;
    assert_eq!(restored["inputs"], json!({"count": 2}));

    // Scripts and links that were written before the rename.
    assert_eq!(
        world.try_request(&offering, "b", json!({"replicas": 5})).await.expect(202)["inputs"],
        json!({"count": 5})
    );
    let linked = world.visitor("member").await.page(&format!("/offerings/{offering}?replicas=7")).await;
    assert_eq!(linked.form().value("inputs.count"), Some("7"));
    world.file("wanted.yaml", format!("offering: {offering}\nname: a\ninputs: {{replicas: 2}}"));
    assert_has(printed(&world, "automat apply -f wanted.yaml").await, "unchanged");
}

async fn a_stack_is_untouched_by_its_components_new_names_and_defaults() {
    let (world, widget) =
        world_with("{fields: [{name: replicas, path: spec.replicas}], health: {ready: 'true'}}").await;
    let stack = format!(
        "{{target: null, fields: [{{name: size, type: integer}}], components: [{{name: one, offering: {widget}, inputs: {{replicas: inputs.size}}}}]}}"
    );
    let resource = world.ready(&world.offer("stack", &stack).await, "a", json!({"size": 2})).await;
    let after = "{fields: [{name: count, renamedFrom: replicas, path: spec.replicas}, {name: region, path: spec.region, default: west, immutable: true}], health: {ready: 'true'}}";
    world.offer("widget", after).await;
    assert_eq!(world.done(change(&world, &resource, json!({})).await).await["unchanged"], true);
    world.done(change(&world, &resource, json!({"size": 3})).await).await;
    until!(spec_of(&world, "a-one").await == json!({"replicas": 3, "region": "east"}));
    world.health(&resource, "ready").await;
    assert_eq!(world.done(change(&world, &resource, json!({})).await).await["unchanged"], true);

    let edit = world.offering_manifest("widget", "fields: [{name: copies, path: spec.replicas}]");
    let impact = world
        .admin
        .post(&format!("/offerings/{widget}/impact"), json!({"spec": yaml(&edit)["spec"]}))
        .await
        .expect(200);
    assert_has(text(&impact["broken_stacks"][0]["problem"]), "has no input \"replicas\"");
}

async fn an_immutable_value_stands() {
    let note = "{name: note, path: spec.note}";
    let (world, offering) = world_with(&format!(
        "fields: [{note}, {{name: image, path: spec.image, immutable: true, enum: [v1, v2]}}]"
    ))
    .await;
    let retired = world.deliver(&offering, "retired", json!({"image": "v1"})).await;
    let moved = world.deliver(&offering, "moved", json!({"image": "v2"})).await;
    let region = "{name: region, path: spec.region, default: west, immutable: true}";
    world.offer("widget", &format!("fields: [{note}, {{name: image, path: spec.image, immutable: true, enum: [v2, v3]}}, {region}]")).await;

    world.done(change(&world, &retired, json!({"note": "b"})).await).await;
    assert_eq!(spec_of(&world, "retired").await, json!({"note": "b", "image": "v1", "region": "east"}));
    assert_has(
        text(&change(&world, &retired, json!({"image": "v2"})).await.errors()["image"]),
        "Leave it v1",
    );
    assert_has(
        text(&world.try_request(&offering, "new", json!({"image": "v1"})).await.errors()["image"]),
        "Choose one of",
    );

    assert_has(
        text(&change(&world, &moved, json!({"region": "west"})).await.errors()["region"]),
        "Leave it east",
    );
    world
        .member
        .patch(&format!("{moved}?dry_run=true"), json!({"inputs": {"region": "east"}}))
        .await
        .expect(200);
    let member = world.visitor("member").await;
    let page = member.page(&format!("{moved}/edit")).await;
    assert_eq!(page.attributes(".locked input", "value"), ["v2", "east"]);
    let review = member.press(&page.form().with("inputs.note", "b"), "review").await;
    let request = member.press(&review.form(), "submit").await;
    world.admin.wait_for(request.header("location"), |request| request["state"] == "delivered").await;
    world.done(world.member.post(&format!("{moved}/roll-back"), json!({"to": 1})).await).await;
    assert_eq!(spec_of(&world, "moved").await, json!({"image": "v2", "region": "east"}));
    assert_eq!(world.member.get(&moved).await.json["behind"], Value::Null);

    // The CRD loses the choice too, and the API server lets an unchanged value stand.
    world
        .define("Widget", &WIDGET.replace("image: {type: string}", "image: {type: string, enum: [v2, v3]}"))
        .await;
    world
        .offer(
            "widget",
            &format!("fields: [{note}, {{name: image, path: spec.image, immutable: true}}, {region}]"),
        )
        .await;
    world
        .admin
        .wait_for(&format!("/offerings/{offering}"), |offering| {
            offering["schema"]["properties"]["image"]["enum"] == json!(["v2", "v3"])
        })
        .await;
    world.done(change(&world, &retired, json!({"note": "c"})).await).await;
    world.deliver(&offering, "new", json!({"image": "v3"})).await;
    assert_eq!(spec_of(&world, "new").await["region"], "west");
}

async fn a_gained_immutable_input_moves_no_companion_or_component() {
    let spec = |fields: &str, region: &str, when: &str| {
        format!(
            "fields: [{{name: note, path: spec.note}}, {fields}]
health: {{ready: 'true'}}
companions:
  - {{name: twin, when: \"{when}\", skipReadiness: true, target: {{apiVersion: WORLD.example.com/v1, kind: Widget}}, set: [{{path: spec.image, expr: \"{region}\"}}]}}"
        )
    };
    let (world, offering) = world_with(&spec("", "'east'", "true")).await;
    let resource = world.deliver(&offering, "a", json!({})).await;
    let stack = |fields: &str, note: &str| {
        format!(
            "{{target: null, fields: [{fields}], components: [{{name: one, offering: {offering}, inputs: {{note: \"{note}\"}}}}]}}"
        )
    };
    let whole = world.ready(&world.offer("stack", &stack("", "'east'")).await, "s", json!({})).await;
    let zone = "{name: zone, default: west, immutable: true}";

    world.offer("stack", &stack(zone, "inputs.zone")).await;
    assert_has(
        text(&change(&world, &whole, json!({})).await.errors()["zone"]),
        "keeps note of the component one at east.",
    );
    world.done(change(&world, &whole, json!({"zone": "east"})).await).await;

    world.offer("widget", &spec(zone, "'east'", "inputs.zone == 'east'")).await;
    assert_has(text(&change(&world, &resource, json!({})).await.errors()["zone"]), "keeps Widget a-twin.");
    world.offer("widget", &spec(zone, "inputs.zone", "true")).await;
    assert_has(
        text(&change(&world, &resource, json!({})).await.errors()["zone"]),
        "keeps spec.image of Widget a-twin at east.",
    );
    world
        .member
        .wait_for(&resource, |resource| {
            resource["behind"].as_str().is_some_and(|why| why.contains("at east."))
        })
        .await;
    world.done(change(&world, &resource, json!({"zone": "east", "note": "n"})).await).await;
    assert_eq!(spec_of(&world, "a-twin").await["image"], "east");

    // The live object has its CRD's default, which the approved manifest lacks.
    let region = format!("{zone}, {{name: region, path: spec.region, default: west, immutable: true}}");
    world.offer("widget", &spec(&region, "inputs.region + '!'", "true")).await;
    world
        .member
        .wait_for(&resource, |resource| {
            resource["behind"].as_str().is_some_and(|how| how.contains("changes spec.image of Widget a-twin"))
        })
        .await;

    // A recreated object keeps a value that the offering no longer has.
    world.offer("widget", &spec("{name: zone, enum: [west], immutable: true}", "inputs.zone", "true")).await;
    world.kubectl.run(&format!("delete {}", world.widget("a"))).await;
    world.health(&resource, "missing").await;
    let recreate =
        async |inputs| world.member.post(&format!("{resource}/reapply"), json!({"inputs": inputs})).await;
    assert_has(text(&recreate(json!({"zone": "north"})).await.errors()["zone"]), "Choose one of");
    assert_eq!(world.done(recreate(json!({"note": "again"})).await).await["inputs"]["zone"], "east");
}

async fn a_refused_default_leaves_resources_their_credentials() {
    let spec = |day: u8| {
        format!(
            "fields: [{{name: note, path: spec.note, format: cron, default: '0 2 * * {day}'}}]
generatedSecrets: [{{name: login, keys: [password]}}]
credentials: {{secret: name + '-login'}}"
        )
    };
    let world = World::new().await;
    world.define_widget(WIDGET).await;
    world.allow_secrets().await;
    let offering = world.offer("widget", &spec(0)).await;
    let resource = world.deliver(&offering, "a", json!({})).await;
    world.draft_offering("widget", &spec(7)).await;
    until!(
        world.kubectl.get(&format!("offering {offering}")).await["status"]
            .to_string()
            .contains("Write 0 for Sunday.")
    );
    assert!(world.member.credentials(&resource).await["password"].is_string());
}

const SIZED: &str = "fields: [{name: replicas, path: spec.replicas}]";
/// Leaves 1 replica as it is, changes 2, and refuses 9.
const EDITED: &str = "
fields: [{name: replicas, path: spec.replicas, maximum: 5}]
set: [{path: spec.note, expr: \"inputs.replicas > 1 ? 'several' : null\"}]";

async fn three_sizes() -> (World, String, Vec<String>) {
    let (world, offering) = world_with(SIZED).await;
    let mut resources = Vec::new();
    for (name, replicas) in [("small", 1), ("medium", 2), ("large", 9)] {
        resources.push(world.deliver(&offering, name, json!({"replicas": replicas})).await);
    }
    (world, offering, resources)
}

async fn impact_lists_what_an_edit_would_change_or_refuse() {
    let (world, offering, _) = three_sizes().await;
    let check = async |spec: &str, token: &str| {
        world.file("edited.yaml", world.offering_manifest("widget", spec));
        let config = world.kubectl.config.display();
        let (code, said, complaints) = run(
            &world,
            &format!(
                "KUBECONFIG={config} AUTOMAT_TOKEN=${token} automat offering check --impact edited.yaml"
            ),
        )
        .await;
        (
            code,
            (said + &complaints)
                .replace(&format!("edited.yaml: {offering}: "), "")
                .replace(&world.team, "TEAM"),
        )
    };
    let (code, said) = check(EDITED, "AUTOMAT_TOKEN_ADMIN").await;
    let expected = [
        "would be refused: large of team TEAM: replicas: This must be at most 5.",
        "would change: medium of team TEAM: An update changes spec.note.",
        "Resources: 3. Unchanged: 1. Would change: 1. Would be refused: 1.",
    ];
    assert_eq!((code, &said.lines().collect::<Vec<_>>()[1..4]), (1, &expected[..]), "{said}");

    let renamed = |keys: &str| format!("fields: [{{name: count, path: spec.replicas, {keys}}}]");
    assert_has(
        check(&renamed(""), "AUTOMAT_TOKEN_ADMIN").await.1,
        "small of team TEAM: replicas: There is no input \"replicas\".",
    );
    let (code, said) = check(&renamed("renamedFrom: replicas"), "AUTOMAT_TOKEN_ADMIN").await;
    assert_eq!(
        (code, said.lines().last().unwrap()),
        (0, "Resources: 3. Unchanged: 3. Would change: 0. Would be refused: 0.")
    );
    assert_has(
        check("target: {apiVersion: v1, kind: ConfigMap}", "AUTOMAT_TOKEN_ADMIN").await.1,
        "creates another kind of object",
    );
    assert_ne!(check(EDITED, "AUTOMAT_TOKEN").await.0, 0);
    let absent = "target: {apiVersion: absent.example.com/v1, kind: Extra}";
    let optional = format!("{SIZED}\ncompanions: [{{name: extra, optional: true, when: 'false', {absent}}}]");
    assert_has(check(&optional, "AUTOMAT_TOKEN_ADMIN").await.1, "Resources: 3. Unchanged: 3.");

    let (path, body) = (
        format!("/offerings/{offering}/impact?limit=2"),
        json!({"spec": yaml(&world.offering_manifest("widget", EDITED))["spec"]}),
    );
    let first = world.admin.post(&path, body.clone()).await.expect(200);
    let second = world.admin.post(&format!("{path}&after={}", text(&first["next"])), body).await.expect(200);
    assert_eq!(
        [each(&first, "outcome"), each(&second, "outcome")].concat(),
        ["refused", "changed", "unchanged"]
    );
    assert!(
        world.admin.post(&path, json!({"spec": {"titel": "A"}})).await.errors()["spec.titel"].is_string()
    );
    assert_eq!(
        each(&world.admin.get("/resources").await.json, "behind"),
        [Value::Null, Value::Null, Value::Null]
    );
}

async fn a_bulk_update_has_a_dry_run_and_ticks_only_what_can_work() {
    let (world, offering, resources) = three_sizes().await;
    world.offer("widget", EDITED).await;
    let behind = world
        .admin
        .wait_for("/resources?behind=true", |list| list["items"].as_array().unwrap().len() == 2)
        .await;
    assert_eq!(each(&behind, "update_refused"), [true, false]);

    let tried =
        world.admin.post(&format!("/offerings/{offering}/updates?dry_run=true"), json!({})).await.expect(200);
    assert_eq!(each(&tried, "name"), ["large", "medium"]);
    assert_eq!(tried["items"][1]["plan"]["changes"], json!(["changes spec.note"]));
    assert_has(text(&tried["items"][0]["refusal"]), "at most 5");

    let admin = world.visitor("admin").await;
    let list = admin.page(&format!("/admin/behind/{offering}")).await;
    let medium = [resources[1].trim_start_matches("/resources/")];
    assert_eq!(list.attributes("[name=resource]", "value").len(), 2);
    assert_eq!(list.attributes("[name=resource][checked]", "value"), medium);
    let mut both = list.form().with("reason", "Notes");
    both.fields.push(("resource".into(), resources[2].trim_start_matches("/resources/").into()));
    let tried = admin.press(&both, "try").await;
    assert_has(tried.shown("#tried"), "An update changes spec.note.");
    assert_eq!(tried.attributes("[name=resource][checked]", "value"), medium);
    assert_eq!(each(&world.admin.get("/requests").await.json, "operation"), ["create", "create", "create"]);

    admin.press(&tried.form(), "").await;
    until!(spec_of(&world, "medium").await["note"] == "several");
    assert_eq!(world.admin.get("/requests").await.json["items"][0]["reason"], "Notes");
}

async fn a_replaced_kind_leaves_its_resources_their_credentials_and_guards() {
    let spec = "
        generatedSecrets: [{name: login, keys: [password]}]
        credentials: {secret: name + '-login'}
        approvals: [{operations: [delete]}]";
    let world = World::new().await;
    world.define_widget(WIDGET).await;
    world.allow_secrets().await;
    let offering = world.offer("widget", spec).await;
    let resource = world.deliver(&offering, "a", json!({})).await;
    let before = world.member.credentials(&resource).await;
    world.define("Gadget", WIDGET).await;
    let gadget = "{target: {apiVersion: WORLD.example.com/v1, kind: Gadget}, outputs: [{name: kind, expr: \"'gadget'\"}]}";
    world.offer("widget", gadget).await;
    assert_eq!(world.member.credentials(&resource).await, before);
    let shown = world.member.wait_for(&resource, |resource| resource["update_refused"] == true).await;
    assert_eq!(shown["outputs"], json!({}));
    assert_has(
        change(&world, &resource, json!({})).await.expect_problem(409, "offering_not_ready"),
        "another kind",
    );
    assert_eq!(
        world.member.delete(&format!("{resource}?dry_run=true")).await.expect(200)["needs_approval"],
        true
    );

    // The offering's roles are replaced too, and it is edited once more.
    let role = format!("clusterrole {0}-{0}.example.com-team", world.id);
    let rules = json!([{"apiGroups": [format!("{}.example.com", world.id)], "resources": ["gadgets"], "verbs": ["*"]}]);
    world.kubectl.patch(&role, json!({"rules": rules})).await;
    let portal = world.kubectl.as_account("automat", "automat-portal").await;
    until!(portal.try_run(&format!("get {}", world.widget("a"))).await.is_err());
    world.offer("widget", &gadget.replace("outputs", "description: New, outputs")).await;
    assert_eq!(world.member.credentials(&resource).await, before);
    let page = world.visitor("member").await.page(&resource).await;
    assert_eq!(page.attributes("form[action$='/credentials']", "method"), ["post"]);
}

async fn a_target_is_patched_before_it_is_deleted() {
    let spec = "{set: [{path: metadata.finalizers, value: [example.com/hold]}], patchBeforeDelete: {remove: [spec.paused], set: [{path: spec.note, value: bye}]}}";
    let (world, offering) = world_with(spec).await;
    let [deleted, orphaned, missing] = [
        world.deliver(&offering, "deleted", json!({})).await,
        world.deliver(&offering, "orphaned", json!({})).await,
        world.deliver(&offering, "missing", json!({})).await,
    ];
    for name in ["deleted", "orphaned"] {
        world.edit(name, "kubectl", json!({"paused": true})).await;
    }
    world.done(world.member.delete(&deleted).await).await;
    let held = world.kubectl.get(&world.widget("deleted")).await;
    assert!(held["metadata"]["deletionTimestamp"].is_string());
    assert_eq!(held["spec"], json!({"note": "bye", "region": "east"}));
    world.done(world.member.delete(&format!("{orphaned}?orphan=true")).await).await;
    assert_eq!(spec_of(&world, "orphaned").await["paused"], true);
    world.kubectl.patch(&world.widget("missing"), json!({"metadata": {"finalizers": null}})).await;
    world.kubectl.run(&format!("delete {}", world.widget("missing"))).await;
    world.done(world.member.delete(&missing).await).await;
}
