//! Stacks: one request for several resources. The tests write the statuses that an operator would.

use nix::sys::signal::Signal;

use crate::{
    client::{printed, run},
    support::*,
};

tests![
    components_start_in_order_and_pass_on_their_outputs,
    mistakes_show_in_the_check_and_in_the_condition,
    one_review_and_one_approval_cover_every_component,
    a_value_that_arrives_later_can_need_a_new_decision,
    a_component_changes_only_through_its_stack,
    a_change_touches_only_what_it_must_and_deletion_goes_in_reverse,
    a_failure_leaves_the_rest_standing_until_a_retry_or_a_revision,
    a_run_runs_again_only_when_its_inputs_change,
    lifetime_protection_and_owner_belong_to_the_stack,
    a_stack_is_no_way_around_its_components_guards,
    a_deadlock_is_a_conflict_that_changes_nothing,
    a_stack_goes_through_git_and_survives_a_kill,
];

const PART: &str = "
fields:
  - {name: size, path: spec.size, default: 1, maximum: 9}
  - {name: note, path: spec.note}
  - {name: uses, path: spec.uses, pick: {offering: part-WORLD}}
approvals: [{when: inputs.size > 4}]
cost: {monthly: inputs.size * 10}
notes: [{beforeDelete: true, expr: \"'It has no backup.'\"}]
outputs: [{name: address, expr: object.status.address}, {name: load, expr: object.status.load}]";

/// `app` is written first, and starts last.
const STACK: &str = "
target: null
fields: [{name: size, default: 1}, {name: cache, default: true}, {name: greeting, default: hello}]
components:
  - name: app
    offering: part-WORLD
    inputs: {uses: components.db.name, note: \"inputs.greeting + '@' + components.db.outputs.address\"}
  - {name: db, offering: part-WORLD, inputs: {size: inputs.size}}
  - {name: cache, offering: part-WORLD, when: inputs.cache, inputs: {size: 2}}
outputs: [{name: address, expr: components.app.outputs.address}]";

/// Gives the name of the stack's offering, which is `STACK` with `patch` merged into it.
async fn with_stack(patch: &str) -> (World, String) {
    let world = World::new().await;
    world
        .define_widget(
            "{type: object, properties: {size: {type: integer}, note: {type: string}, uses: {type: string}}}",
        )
        .await;
    world.offer("part", PART).await;
    let mut spec = yaml(STACK);
    json_patch::merge(&mut spec, &yaml(patch));
    spec["target"] = Value::Null;
    let offering = world.offer("service", &spec.to_string()).await;
    (world, offering)
}

async fn exists(world: &World, name: &str) -> bool {
    world.kubectl.get(&world.widget(name)).await.is_object()
}

async fn spec(world: &World, name: &str) -> Value {
    world.kubectl.get(&world.widget(name)).await["spec"].take()
}

/// Waits until the widget exists, and reports it as ready with these further fields.
async fn make_ready(world: &World, name: &str, mut status: Value) {
    until!(exists(world, name).await, "{name}");
    json_patch::merge(
        &mut status,
        &json!({"address": name, "conditions": [{"type": "Ready", "status": "True"}]}),
    );
    world.report(name, status).await;
}

async fn ready_stack(world: &World, offering: &str) -> String {
    let stack = world.deliver(offering, "shop", json!({})).await;
    for name in ["shop-db", "shop-cache", "shop-app"] {
        make_ready(world, name, json!({})).await;
    }
    world.health(&stack, "ready").await;
    stack
}

async fn reason_has(world: &World, stack: &str, part: &str) -> Value {
    world.member.wait_for(stack, |stack| text(&stack["reason"]).contains(part)).await
}

/// The name and the change of each component in a plan or a request.
fn changes(plan: &Value) -> Vec<String> {
    let all = plan["components"].as_array().unwrap().iter();
    all.map(|one| format!("{} {}", text(&one["change"]), text(&one["component"]))).collect()
}

/// Each request that a stack has submitted, oldest first.
async fn submitted(world: &World) -> String {
    world.sql("select string_agg(operation || ' ' || name, ', ' order by id) from requests where terms ? 'stack'").await
}

async fn used(world: &World) -> Value {
    world.member.get("/teams").await.json["items"][0]["quota"]["monthly_cost"]["used"].take()
}

async fn components_start_in_order_and_pass_on_their_outputs() {
    let (world, offering) = with_stack("{}").await;
    assert_eq!(world.member.get(&format!("/offerings/{offering}")).await.json["kind"], "Stack");
    let mut client = automat(&["request", &offering, "shop", "--wait"]);
    let client = Process::start(client.envs(&world.settings).env_remove("AUTOMAT_TEAM"));
    until!(exists(&world, "shop-db").await && exists(&world, "shop-cache").await, "{}", client.log());
    let stack = world.found("shop").await;
    make_ready(&world, "shop-cache", json!({})).await;
    world.health(&world.found("shop-cache").await, "ready").await;
    reason_has(&world, &stack, "Waiting for the component db").await;
    until!(client.log().contains("Waiting for the component db"), "{}", client.log());
    assert!(!exists(&world, "shop-app").await);

    // Being ready is not enough while the output is missing.
    world.report("shop-db", json!({"conditions": [{"type": "Ready", "status": "True"}]})).await;
    reason_has(&world, &stack, "It waits for the output address of db.").await;
    make_ready(&world, "shop-db", json!({})).await;
    make_ready(&world, "shop-app", json!({})).await;
    let ready = world.health(&stack, "ready").await;
    assert_eq!(
        spec(&world, "shop-app").await,
        json!({"size": 1, "uses": "shop-db", "note": "hello@shop-db"})
    );
    assert_eq!(
        json!([ready["kind"], ready["outputs"], ready["monthly_cost"], ready["observed_revision"]]),
        json!(["Stack", {"address": "shop-app"}, 40.0, 1])
    );
    until!(client.log().contains("outputs.address"), "{}", client.log());
    let components = world.member.get(&format!("/resources?parent={}", text(&ready["id"]))).await.expect(200);
    assert_eq!(each(&components, "name"), ["shop-cache", "shop-app", "shop-db"]);
    assert_eq!(each(&components, "parent_id"), [&ready["id"]; 3].map(Value::clone));
    assert_eq!(used(&world).await, 40);
    assert_eq!(world.member.get("/costs").await.json["items"].as_array().unwrap().len(), 1);

    // A later output reaches the stack's own outputs, and no component.
    world.report("shop-db", json!({"address": "moved"})).await;
    world.report("shop-app", json!({"address": "elsewhere"})).await;
    world.member.wait_for(&stack, |stack| stack["outputs"]["address"] == "elsewhere").await;
    world.kubectl.run(&format!("delete {}", world.widget("shop-cache"))).await;
    assert_has(text(&world.health(&stack, "missing").await["reason"]), "The component cache is missing");
    assert_eq!(submitted(&world).await, "create shop-db, create shop-cache, create shop-app");
    let page = world.member.page(&stack).await;
    assert_eq!(page.texts(".graph text"), ["db", "Ready", "app", "Ready", "cache", "Missing"]);
    assert_eq!(page.texts(".graph .edge").len(), 1);
    assert_has(printed(&world, &format!("automat get {offering}/shop")).await, "shop-cache is missing");
    assert_eq!(world.member.notified("missing").await["items"][0]["name"], "shop");
    assert_eq!(world.miscounted().await, "");
}

async fn mistakes_show_in_the_check_and_in_the_condition() {
    let (world, stack) = with_stack("{}").await;
    let part = |rest: &str| format!("offering: part-{}, {rest}", world.id);
    let mistakes = [
        (
            format!(
                "[{{name: a, {}}}, {{name: b, {}}}]",
                part("after: [b]"),
                part("inputs: {note: components.a.name}")
            ),
            "in a cycle: a -> b -> a.",
        ),
        (format!("[{{name: a, {}}}]", part("after: [bb]")), "There is no component \"bb\"."),
        (
            format!(
                "[{{name: db, {}}}, {{name: a, {}}}]",
                part(""),
                part("inputs: {note: components.dbs.name}")
            ),
            "Did you mean \"db\"?",
        ),
        (
            format!(
                "[{{name: db, {}}}, {{name: a, {}}}]",
                part(""),
                part("inputs: {note: components.db.outputs.adress}")
            ),
            "has no output \"adress\". Did you mean",
        ),
        (
            format!(
                "[{{name: db, {}}}, {{name: a, {}}}]",
                part(""),
                part("inputs: {note: components.db.credentials.uri}")
            ),
            "only name and outputs",
        ),
        (
            format!("[{{name: a, {}}}]", part("inputs: {sise: 1}")),
            "has no input \"sise\". Did you mean \"size\"?",
        ),
        (format!("[{{name: a, {}}}]", part("inputs: {size: inputs.sise}")), "There is no input \"sise\"."),
        (format!("[{{name: a, {}}}]", part("inputs: {size: 10}")), "refuses this value."),
        (format!("[{{name: a, {}}}]", part("inputs: {note: read-only}")), "fixed text needs quotes"),
        (
            format!("[{{name: db, {}}}, {{name: a, {}}}]", part(""), part("inputs: {uses: components.db}")),
            "Say which part of db",
        ),
        (
            format!(
                "[{{name: my-db, {}}}, {{name: a, {}}}]",
                part(""),
                part("inputs: {uses: components.my-db.name}")
            ),
            "components['my-db']",
        ),
        ("[{name: a, offering: database-login}]".into(), "requires the input \"database\""),
        ("[{name: a, offering: databse}]".into(), "There is no offering \"databse\". Did you mean"),
        (format!("[{{name: a, offering: {stack}}}]"), "A stack cannot contain a stack."),
    ];
    for (number, (components, finding)) in mistakes.into_iter().enumerate() {
        let name = world
            .draft_offering(&format!("wrong{number}"), &format!("{{target: null, components: {components}}}"))
            .await;
        assert_has(world.condition(&format!("offering {name}"), "Invalid").await, finding);
        let document = format!(
            "{{apiVersion: automat.internal/v1alpha1, kind: Offering, metadata: {{name: wrong}}, spec: {{title: Wrong, components: {components}}}}}"
        );
        let (code, said) = world.cli(&["offering", "check", &world.file("stack.yaml", document)]).await;
        assert_eq!(code, 1, "{said}");
        assert_has(said, finding);
    }

    // A stack follows the offerings of its components.
    world.kubectl.run(&format!("delete offering part-{}", world.id)).await;
    world.condition(&format!("offering {stack}"), "Invalid").await;
    world.try_request(&stack, "shop", json!({})).await.expect_problem(409, "offering_not_ready");
}

async fn one_review_and_one_approval_cover_every_component() {
    let (world, offering) = with_stack("{}").await;
    let part = format!("part-{}", world.id);
    world.change_team(&format!("quota: {{monthlyCost: 100, offerings: {{{part}: 4}}}}")).await;
    world
        .policy(
            "parts",
            &format!("{{match: {{offerings: [{part}]}}, approvals: [{{groups: [dba]}}]}}"),
            "Ready",
        )
        .await;
    assert_has(
        text(&world.try_request(&offering, "shop", json!({"size": 10})).await.errors()["size"]),
        "For the component db",
    );
    assert_has(
        text(&world.try_request(&offering, &"a".repeat(48), json!({})).await.errors()["name"]),
        "at most 47",
    );
    world.try_request(&offering, "shop", json!({"size": 8})).await.expect_problem(409, "quota_exceeded");

    let form = world.member.page(&format!("/offerings/{offering}?name=shop&size=5")).await;
    let review = world.member.press(&form.form(), "review").await;
    assert_eq!(review.texts("#planned strong")[0], "shop-db");
    assert_has(review.shown("#planned-app .known-later"), "Known later");
    assert_has(review.shown("#cost"), "$80 a month");
    let request =
        world.member.get(world.member.press(&review.form(), "submit").await.header("location")).await.json;
    assert_eq!(changes(&request), ["create db", "create app", "create cache"]);
    assert_eq!(request["approvals_left"]["team"], 1);
    assert_eq!(request["approvals_left"]["groups"][0]["groups"], json!(["dba"]));

    // The names and the quota are held while it waits, and freed when it ends.
    world.try_request(&part, "shop-app", json!({})).await.expect_problem(409, "name_taken");
    world.try_request(&offering, "shop", json!({})).await.expect_problem(409, "name_taken");
    assert_has(
        world
            .try_request(&offering, "other", json!({"cache": false}))
            .await
            .expect_problem(409, "quota_exceeded"),
        &part,
    );
    assert_eq!(used(&world).await, 80);
    world.dba.post(&at(&request, "reject"), json!({})).await.expect(200);
    assert_eq!(
        (used(&world).await, each(&world.member.get("/resources").await.json, "name").len()),
        (json!(0), 0)
    );

    let request = world.try_request(&offering, "shop", json!({"size": 5})).await.expect(202);
    assert_has(world.dba.page(&at(&request, "")).await.shown("#planned"), "shop-cache");
    for approver in [&world.approver, &world.dba] {
        approver.post(&at(&request, "approve"), json!({})).await.expect(200);
    }
    for name in ["shop-db", "shop-cache", "shop-app"] {
        make_ready(&world, name, json!({})).await;
    }
    let stack = resource_of(&request);
    world.health(&stack, "ready").await;
    assert_eq!(world.audited("request.approved").await.len(), 2);

    // A change holds what it adds, too.
    let change = world.member.patch(&stack, json!({"inputs": {"size": 7}})).await.expect(202);
    assert_eq!((change["monthly_cost"].clone(), used(&world).await), (json!(100.0), json!(100)));
    world.member.post(&at(&change, "cancel"), json!({})).await.expect(200);
    assert_eq!(used(&world).await, 80);
    assert_eq!(world.miscounted().await, "");
}

async fn a_value_that_arrives_later_can_need_a_new_decision() {
    let components = "[{name: db, offering: part-WORLD}, {name: app, offering: part-WORLD, inputs: {size: components.db.outputs.load}}]";
    let (world, offering) = with_stack(&format!("{{components: {components}, outputs: null}}")).await;
    let start = async |name: &str, load: u8| {
        let request =
            world.approver.post("/requests", world.order(&offering, name, json!({}))).await.expect(202);
        assert_eq!(json!([request["approvals"], request["monthly_cost"]]), json!([[], 20.0]));
        make_ready(&world, &format!("{name}-db"), json!({"load": load})).await;
        resource_of(&request)
    };
    start("same", 1).await;
    until!(exists(&world, "same-app").await);

    let stack = start("dearer", 3).await;
    reason_has(&world, &stack, "Waiting for the component app: It waits for approval").await;
    let waiting = world.admin.get("/approvals").await.json["items"][0].take();
    assert_has(
        text(&waiting["approvals"][0]["because"]),
        "it costs 30.00 a month, and its stack's review showed 10.00",
    );
    world.approver.post(&at(&waiting, "approve"), json!({})).await.expect_problem(403, "forbidden");
    world.admin.post(&at(&waiting, "reject"), json!({})).await.expect(200);
    assert_has(text(&world.health(&stack, "failed").await["reason"]), "ended as rejected");
    assert!(!exists(&world, "dearer-app").await);
    printed(&world, &format!("automat retry {offering}/dearer")).await;
    let again =
        world.admin.wait_for("/approvals", |list| list["items"][0].is_object()).await["items"][0].take();
    world.admin.post(&at(&again, "approve"), json!({})).await.expect(200);
    make_ready(&world, "dearer-app", json!({})).await;
    assert_eq!(world.health(&stack, "ready").await["monthly_cost"], 40.0);

    let stack = start("invalid", 10).await;
    assert_has(text(&world.health(&stack, "failed").await["reason"]), "Stopped at the component app: size:");

    // A later request cancels the decision that an earlier one waits for.
    let stack = start("dropped", 6).await;
    reason_has(&world, &stack, "It waits for approval").await;
    world.done(world.member.delete(&stack).await).await;
    world.health(&stack, "deleted").await;
    assert_eq!(each(&world.member.get("/requests?name=dropped-app").await.json, "state"), ["cancelled"]);
}

async fn a_component_changes_only_through_its_stack() {
    let (world, offering) = with_stack("{}").await;
    let stack = ready_stack(&world, &offering).await;
    let (cache, member) = (world.found("shop-cache").await, &world.member);
    world.edit("shop-cache", "kubectl", json!({"size": 3})).await;
    member.wait_for(&cache, |cache| cache["drift"][0].is_object()).await;
    let post = async |route: &str, body: Value| member.post(&format!("{cache}/{route}"), body).await;
    for refused in [
        member.patch(&cache, json!({"inputs": {"size": 3}, "overwrite": true})).await,
        member.delete(&cache).await,
        member.delete(&format!("{cache}?orphan=true")).await,
        post("accept-drift", json!({})).await,
        post("protect", json!({})).await,
        post("lifetime", json!({"lifetime": "1d"})).await,
        post("extend", json!({})).await,
        member.patch(&format!("{cache}/labels"), json!({"labels": {"a": "b"}})).await,
        member.put(&format!("{cache}/owner"), json!({"owner": "Payments approver"})).await,
    ] {
        assert_eq!(format!("/resources/{}", text(&refused.json["stack_id"])), stack, "{}", refused.text);
        refused.expect_problem(409, "part_of_stack");
    }
    assert_has(member.page(&stack).await.shown("#component-cache"), "Drifted");
    assert_has(
        member.post(&format!("{stack}/credentials"), json!({})).await.expect_problem(409, "no_credentials"),
        "/shop-db",
    );
    let page = member.page(&cache).await;
    assert_eq!(
        (page.attributes("#part-of a", "href"), page.texts("#edit, #delete, #keep, #protect").len()),
        (vec![stack.clone()], 0)
    );
    assert_eq!(
        member.page(&format!("{cache}/delete")).await.attributes("#open-stack", "href"),
        [stack.as_str()]
    );
    world.done(post("reapply", json!({})).await).await;
    assert_eq!(spec(&world, "shop-cache").await["size"], 2);
    member.post(&format!("{stack}/reapply"), json!({})).await.expect_problem(409, "wrong_state");

    // It still follows its own offering, and the stack follows its own.
    let set = json!({"spec": {"set": [{"path": "metadata.labels.tier", "value": "gold"}]}});
    world.kubectl.patch(&format!("offering part-{}", world.id), set).await;
    member.wait_for(&cache, |cache| cache["behind"].is_string()).await;
    assert_eq!(world.done(member.patch(&cache, json!({"inputs": {}})).await).await["revision"], 2);
    let mut components =
        world.kubectl.get(&format!("offering {offering}")).await["spec"]["components"].take();
    components[2]["inputs"]["size"] = json!(4);
    world.kubectl.patch(&format!("offering {offering}"), json!({"spec": {"components": components}})).await;
    member.wait_for(&stack, |stack| stack["behind"] == "An update changes the component cache.").await;
    world.done(member.patch(&stack, json!({"inputs": {}})).await).await;
    until!(spec(&world, "shop-cache").await["size"] == 4);
}

async fn a_change_touches_only_what_it_must_and_deletion_goes_in_reverse() {
    let (world, offering) = with_stack("{}").await;
    let stack = ready_stack(&world, &offering).await;
    let change = async |inputs: Value| {
        let request = world.done(world.member.patch(&stack, json!({"inputs": inputs})).await).await;
        world.health(&stack, "ready").await;
        request
    };
    assert_eq!(change(json!({})).await["unchanged"], true);
    assert_eq!(
        changes(&change(json!({"greeting": "hi"})).await),
        ["unchanged db", "update app", "unchanged cache"]
    );
    assert_eq!(spec(&world, "shop-app").await["note"], "hi@shop-db");
    // The app may change with the database's outputs, and turns out not to.
    assert_eq!(changes(&change(json!({"size": 2})).await), ["update db", "update app", "unchanged cache"]);

    let part = format!("part-{}", world.id);
    let user = world.deliver(&part, "user", json!({"uses": "shop-cache"})).await;
    for refused in [
        world.member.patch(&stack, json!({"inputs": {"cache": false}})).await,
        world.member.delete(&stack).await,
    ] {
        assert_has(
            refused.expect_problem(409, "in_use"),
            &format!("For the component cache: It is in use by {part}/user"),
        );
    }
    assert_eq!(each(&world.member.get(&format!("{stack}/users")).await.json, "name"), ["user"]);
    world.done(world.member.delete(&user).await).await;
    world.health(&user, "deleted").await;
    assert_eq!(
        changes(&change(json!({"cache": false})).await),
        ["unchanged db", "unchanged app", "delete cache"]
    );
    assert!(!exists(&world, "shop-cache").await);
    assert_eq!(used(&world).await, 30);

    world
        .kubectl
        .patch(&world.widget("shop-app"), json!({"metadata": {"finalizers": ["example.com/hold"]}}))
        .await;
    assert_eq!(
        world.member.page(&format!("{stack}/delete")).await.texts("#doomed li"),
        ["part shop-app", "part shop-db"]
    );
    let notes = each(&world.member.get(&format!("{stack}/tree")).await.json["notes_before_delete"], "text");
    assert!(notes.contains(&json!("shop-db: It has no backup.")), "{notes:?}");
    world.done(world.member.delete(&stack).await).await;
    world.health(&world.found("shop-app").await, "deleting").await;
    assert_eq!(reason_has(&world, &stack, "Waiting for the component app").await["health"], "deleting");
    assert!(world.kubectl.get(&world.widget("shop-db")).await["metadata"]["deletionTimestamp"].is_null());
    assert_has(
        world.try_request(&part, "late", json!({"uses": "shop-db"})).await.expect_problem(409, "wrong_state"),
        "being deleted",
    );
    world.kubectl.patch(&world.widget("shop-app"), json!({"metadata": {"finalizers": null}})).await;
    world.health(&stack, "deleted").await;
    assert_has(
        submitted(&world).await,
        "create shop-app, update shop-app, update shop-db, delete shop-cache, delete shop-app, delete shop-db",
    );

    // The name is free again. An orphaned stack leaves its objects.
    let stack = ready_stack(&world, &offering).await;
    world.done(world.member.delete(&format!("{stack}?orphan=true")).await).await;
    world.health(&stack, "deleted").await;
    world.member.wait_for("/resources", |list| each(list, "managed") == [false; 3]).await;
    assert_eq!(world.miscounted().await, "");
}

async fn a_failure_leaves_the_rest_standing_until_a_retry_or_a_revision() {
    let (world, offering) = with_stack("{}").await;
    let stack = world.deliver(&offering, "shop", json!({})).await;
    make_ready(&world, "shop-cache", json!({})).await;
    let intruder = "{apiVersion: WORLD.example.com/v1, kind: Widget, metadata: {name: shop-app, namespace: team-pay-WORLD}}";
    world.apply(intruder).await;
    make_ready(&world, "shop-db", json!({})).await;
    assert_has(
        text(&world.health(&stack, "failed").await["reason"]),
        "Stopped at the component app: There is already",
    );
    let page = world.member.page(&stack).await;
    assert_eq!(page.texts("#components li .badge"), ["Ready", "Failed", "Ready"]);
    world.kubectl.run(&format!("delete {}", world.widget("shop-app"))).await;
    let retry = &page.attributes("#stopped form", "action")[0];
    assert_eq!(world.member.post_form(retry, &[]).await.header("location"), stack);
    make_ready(&world, "shop-app", json!({})).await;
    world.health(&stack, "ready").await;
    world.member.post(retry, json!({})).await.expect_problem(409, "wrong_state");
    assert_eq!(submitted(&world).await, "create shop-db, create shop-cache, create shop-app");

    // A component's own request that fails can be retried as any other.
    world.admin.post("/pauses", json!({"offering": format!("part-{}", world.id)})).await.expect(200);
    world.done(world.member.patch(&stack, json!({"inputs": {"size": 2}})).await).await;
    let queued =
        world.member.wait_for("/requests?state=queued", |list| list["items"][0].is_object()).await["items"]
            [0]
        .take();
    world.edit("shop-db", "someone", json!({"size": 4})).await;
    world.admin.post("/pauses/resume", json!({"offering": format!("part-{}", world.id)})).await.expect(200);
    world.health(&stack, "failed").await;
    world.edit("shop-db", "someone", json!({"size": null})).await;
    world.member.post(&at(&queued, "retry"), json!({})).await.expect(200);
    world.health(&stack, "ready").await;
    assert_eq!(spec(&world, "shop-db").await["size"], 2);

    // A component that never becomes ready does not block the change that fixes it.
    let other = world.deliver(&offering, "stuck", json!({"cache": false})).await;
    until!(exists(&world, "stuck-db").await);
    world.report("stuck-db", json!({"phase": "Failed"})).await;
    world.health(&other, "failed").await;
    assert_eq!(world.done(world.member.patch(&other, json!({"inputs": {}})).await).await["unchanged"], true);
    assert_eq!(
        changes(&world.done(world.member.patch(&other, json!({"inputs": {"size": 3}})).await).await),
        ["update db", "create app"]
    );
    until!(spec(&world, "stuck-db").await["size"] == 3);
    make_ready(&world, "stuck-db", json!({"phase": null})).await;
    make_ready(&world, "stuck-app", json!({})).await;
    world.health(&other, "ready").await;
}

async fn a_run_runs_again_only_when_its_inputs_change() {
    let (world, _) = with_stack("{}").await;
    let health = "{succeeded: object.status.phase == 'Done', failed: object.status.phase == 'Broken'}";
    world.offer("job", &format!("{{fields: [{{name: note, path: spec.note, immutable: true}}], health: {health}, outputs: [{{name: result, expr: object.status.phase}}]}}")).await;
    let components = "[{name: job, offering: job-WORLD, inputs: {note: inputs.version}},
                       {name: app, offering: part-WORLD, inputs: {size: inputs.size, note: components.job.outputs.result + inputs.version}}]";
    let spec_of_stack = format!(
        "{{target: null, fields: [{{name: version, default: a}}, {{name: size, default: 1}}], components: {components}}}"
    );
    let offering = world.offer("migrated", &spec_of_stack).await;
    let stack = world.deliver(&offering, "shop", json!({})).await;
    let end_run = async |version: &str, phase: &str| {
        until!({
            let run = world.kubectl.get(&world.widget("shop-job")).await;
            run["spec"]["note"] == version && run["status"].is_null()
        });
        world.report("shop-job", json!({"phase": phase})).await;
    };
    end_run("a", "Done").await;
    make_ready(&world, "shop-app", json!({})).await;
    world.health(&stack, "ready").await;
    world.done(world.member.post(&format!("{stack}/protect"), json!({})).await).await;

    let first = world.found("shop-job").await;
    world.kubectl.run(&format!("delete {}", world.widget("shop-job"))).await;
    world.health(&first, "deleted").await;
    let change = async |inputs: Value| {
        changes(&world.done(world.member.patch(&stack, json!({"inputs": inputs})).await).await)
    };
    assert_eq!(change(json!({"size": 2})).await, ["unchanged job", "update app"]);
    world.health(&stack, "ready").await;
    assert_eq!(spec(&world, "shop-app").await, json!({"size": 2, "note": "Donea"}));

    assert_eq!(change(json!({"version": "b"})).await, ["replace job", "update app"]);
    end_run("b", "Broken").await;
    world.health(&stack, "failed").await;
    assert_eq!(spec(&world, "shop-app").await["note"], "Donea");
    assert_has(
        world.member.page(&stack).await.shown("#component-app"),
        "It runs as it did. Its change waits for job. Ready",
    );
    printed(&world, &format!("automat retry {offering}/shop")).await;
    end_run("b", "Done").await;
    world.health(&stack, "ready").await;
    assert_eq!(spec(&world, "shop-app").await["note"], "Doneb");
    assert_eq!(submitted(&world).await.matches("create shop-job").count(), 3);
    assert_eq!(world.miscounted().await, "");
}

async fn lifetime_protection_and_owner_belong_to_the_stack() {
    let (world, offering) = with_stack("{}").await;
    world.add_stages("", "").await;
    let part = format!("part-{}", world.id);
    world
        .policy(
            "keep",
            &format!("{{match: {{stages: [prod], offerings: [{part}]}}, protect: true}}"),
            "Ready",
        )
        .await;
    let ending = format!(
        "{{match: {{stages: [dev], offerings: [{part}]}}, lifetime: {{max: 2d}}, approvals: [{{operations: [delete]}}]}}"
    );
    world.policy("end", &ending, "Ready").await;

    let prod = world
        .done(world.member.post("/requests", world.order_in("prod", &offering, "live", json!({}))).await)
        .await;
    let (prod, db) = (resource_of(&prod), world.found("live-db").await);
    assert_eq!(world.member.get(&db).await.json["protected"], true);
    assert_has(
        world.member.delete(&prod).await.expect_problem(409, "protected"),
        "This resource is protected.",
    );
    until!(
        world.member.patch(&format!("{prod}?dry_run=true"), json!({"inputs": {"cache": false}})).await.json["code"]
            == "protected"
    );
    world.done(world.member.post(&format!("{prod}/protect"), json!({"protected": false})).await).await;
    world.member.put(&format!("{prod}/owner"), json!({"owner": "Payments approver"})).await.expect(200);
    world.member.patch(&format!("{prod}/labels"), json!({"labels": {"service": "shop"}})).await.expect(200);
    let db = world.member.get(&db).await.json;
    assert_eq!(db["labels"]["service"], "shop");
    assert_eq!(json!([db["protected"], db["owner"]["name"]]), json!([false, "Payments approver"]));

    let stack = ready_stack(&world, &offering).await;
    let end = world.member.get(&stack).await.json["expires_at"].take();
    assert!(end.is_string());
    assert_eq!(world.member.get(&world.found("shop-app").await).await.json["expires_at"], end);
    assert_eq!(world.member.delete(&format!("{stack}?dry_run=true")).await.json["needs_approval"], true);
    world.move_clock("47 hours").await;
    world.member.wait_for(&stack, |stack| stack["expiring"] == true).await;
    world.move_clock("50 hours").await;
    world.health(&stack, "deleted").await;
    assert!(!exists(&world, "shop-db").await);
    assert_has(run(&world, "automat list --stage dev").await.1, "There are none.");
}

async fn a_stack_is_no_way_around_its_components_guards() {
    let (world, offering) = with_stack("{}").await;
    let stack = ready_stack(&world, &offering).await;
    let part = format!("part-{}", world.id);
    let approvals = "[{operations: [delete]}, {operations: [unprotect], by: platform}]";
    world
        .policy("parts", &format!("{{match: {{offerings: [{part}]}}, approvals: {approvals}}}"), "Ready")
        .await;
    let needs = async |route: &str, body: Value| {
        each(
            &world.member.post(&format!("{stack}/{route}?dry_run=true"), body).await.expect(200)["approvals"],
            "by",
        )
    };
    assert_eq!(needs("lifetime", json!({"lifetime": "1h"})).await, ["team"]);
    world.done(world.member.post(&format!("{stack}/protect"), json!({})).await).await;
    assert_eq!(needs("protect", json!({"protected": false})).await, ["platform"]);
    world.kubectl.run(&format!("delete platformpolicy parts-{}", world.id)).await;
    until!(needs("protect", json!({"protected": false})).await.is_empty());
    world.done(world.member.post(&format!("{stack}/protect"), json!({"protected": false})).await).await;

    // Dropping a component from the offering deletes no data without a review.
    let mut components =
        world.kubectl.get(&format!("offering {offering}")).await["spec"]["components"].take();
    components.as_array_mut().unwrap().pop();
    world.kubectl.patch(&format!("offering {offering}"), json!({"spec": {"components": components}})).await;
    world.member.wait_for(&stack, |stack| stack["behind"] == "An update removes the component cache.").await;
    let bulk = world.admin.post(&format!("/offerings/{offering}/updates"), json!({})).await.expect(200);
    assert_has(text(&bulk["items"][0]["refusal"]), "needs a review");
    let plan = world.member.patch(&format!("{stack}?dry_run=true"), json!({"inputs": {}})).await.expect(200);
    assert_eq!(
        json!([plan["destructive"], plan["cautions"]]),
        json!([true, ["cache: This component is deleted, with the data in it."]])
    );

    // An offering's maximum lifetime neither lifts a stack's protection nor is lost in it.
    world.add_stages("", "").await;
    world.policy("keep", "{match: {stages: [prod]}, protect: true}", "Ready").await;
    world.offer("trial", "{lifetime: {max: 2d}}").await;
    let with_trial = |when: &str| {
        format!(
            "{{target: null, fields: [{{name: trial, default: false}}], components: [{{name: db, offering: {part}}}, {{name: trial, offering: trial-WORLD, {when}}}]}}"
        )
    };
    let (always, optional) = (
        world.offer("always", &with_trial("")).await,
        world.offer("optional", &with_trial("when: inputs.trial")).await,
    );
    let plan = async |stage: &str, offering: &str, trial: bool| {
        world
            .member
            .post("/requests?dry_run=true", world.order_in(stage, offering, "new", json!({"trial": trial})))
            .await
    };
    assert_eq!(plan("dev", &always, false).await.expect(200)["lifetime_seconds"], 172_800);
    let protected = plan("prod", &optional, false).await.expect(200);
    assert!(protected["protected_by"].is_string() && protected["lifetime_seconds"].is_null());
    for refused in [plan("prod", &always, false).await, plan("dev", &optional, true).await] {
        assert_has(
            refused.expect_problem(409, "has_lifetime"),
            "For the component trial: Its offering allows a lifetime of at most 2d",
        );
    }
}

async fn a_stack_goes_through_git_and_survives_a_kill() {
    let (mut world, offering) = with_stack("{}").await;
    let folder = world.folder.path().to_owned();
    let start = "git init -q --bare -b main live.git; git clone -q live.git checkout; cd checkout; git commit -q --allow-empty -m Start; git push -q origin HEAD:main";
    as_colleague(&folder, start).await;
    world.change_team(&json!({"delivery": {"git": {"url": format!("file://{}/live.git", folder.display()), "path": "live"}}}).to_string()).await;
    let stack = world.deliver(&offering, "shop", json!({})).await;
    let files = async || {
        as_colleague(&folder, "cd checkout; git pull -q origin main; git ls-files | xargs -r -n1 basename")
            .await
    };
    let sync = format!("apply --recursive --filename {}/checkout/live", folder.display());
    world.stop(Signal::SIGKILL).await;
    world.start().await;
    until!(files().await.matches("shop-").count() == 2);
    reason_has(&world, &stack, "Waiting for the sync of commit").await;
    world.kubectl.run(&sync).await;

    world.stop(Signal::SIGKILL).await;
    make_ready(&world, "shop-db", json!({})).await;
    make_ready(&world, "shop-cache", json!({})).await;
    let _second = world.replica(&format!("http://127.0.0.1:{}", free_port())).await;
    world.start().await;
    until!(files().await.contains("shop-app"));
    world.kubectl.run(&sync).await;
    make_ready(&world, "shop-app", json!({})).await;
    world.health(&stack, "ready").await;
    assert_eq!(spec(&world, "shop-app").await["note"], "hello@shop-db");

    world.done(world.member.delete(&stack).await).await;
    for name in ["shop-cache", "shop-app", "shop-db"] {
        until!(!files().await.contains(name));
        assert_eq!(files().await.contains("shop-db"), name != "shop-db");
        world.kubectl.run(&format!("delete {}", world.widget(name))).await;
    }
    world.health(&stack, "deleted").await;
    assert_eq!(submitted(&world).await.split(", ").count(), 6);
}

async fn a_deadlock_is_a_conflict_that_changes_nothing() {
    let (world, offering) = with_stack("{}").await;
    let stack = ready_stack(&world, &offering).await;
    let lock = |name: &str| format!("select from resources where name = '{name}' for share");
    let mut other = hold(&world.settings["AUTOMAT_DATABASE_URL"], &lock("shop-db")).await;
    // A dry run waits for no lock.
    world.member.patch(&format!("{stack}?dry_run=true"), json!({"inputs": {"size": 2}})).await.expect(200);

    // PostgreSQL ends whichever side looks for the deadlock first, so this goes on until that is the portal.
    let (path, mut attempt) = (format!("{stack}/labels"), 0);
    let refusal = loop {
        attempt += 1;
        assert!(attempt <= 10, "the portal was never the one to give way");
        let waiting = "select count(*) from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'
                       and query like 'update resources set labels%'";
        let close_the_cycle = async {
            until!(world.sql(waiting).await != "0");
            _ = sqlx::raw_sql(sqlx::AssertSqlSafe(lock("shop"))).execute(&mut other).await;
        };
        let labels = json!({"labels": {"attempt": attempt.to_string()}});
        let (reply, ()) = tokio::join!(world.member.patch(&path, labels), close_the_cycle);
        drop(other);
        if reply.json["code"].is_string() {
            break reply;
        }
        other = hold(&world.settings["AUTOMAT_DATABASE_URL"], &lock("shop-db")).await;
    };
    assert_has(refusal.expect_problem(409, "concurrent_change"), "Try again.");
    let labelled = format!("select count(*) from resources where labels ->> 'attempt' = '{attempt}'");
    assert_eq!(world.sql(&labelled).await, "0");
    world.member.patch(&path, json!({"labels": {"attempt": attempt.to_string()}})).await.expect(200);
    assert_eq!(world.sql(&labelled).await, "4");
}
