//! Making requests, and reading them back.

use futures::future::join_all;
use reqwest::Method;

use crate::support::*;

tests![
    bad_input_gets_a_clear_error_and_stores_nothing,
    errors_land_on_their_fields_and_what_was_typed_stays,
    a_repeated_call_makes_one_request,
    a_name_that_is_taken_is_refused,
    inputs_and_settings_become_the_object_and_its_companions,
    lists_filter_and_page,
];

const WIDGET: &str = "
type: object
required: [replicas]
properties:
  replicas: {type: integer, minimum: 1}
  tier: {type: string, enum: [gold, silver]}
  owner: {type: string}
  label:
    type: string
    maxLength: 20
    x-kubernetes-validations: [{rule: \"self != 'taken'\", message: That label is reserved.}]";

async fn bad_input_gets_a_clear_error_and_stores_nothing() {
    let world = World::new().await;
    let stored = "select (select count(*) from requests) + (select count(*) from resources) + (select count(*) from audit where team is not null and action like 'request%')";
    assert_has(
        text(&world.try_request("databse", "a", json!({})).await.errors()["offering"]),
        "Did you mean \"database\"?",
    );
    assert_eq!(
        world.try_request("database", "a", json!({"size": 3})).await.errors(),
        json!({"size": "Choose one of: small, medium, large."})
    );
    let several =
        world.try_request("database", "My_DB", json!({"size": "smal", "sise": "small"})).await.errors();
    let expected = json!({
        "name": "A name cannot have capital letters. Did you mean \"my-db\"?",
        "size": "Choose one of: small, medium, large. Did you mean \"small\"?",
        "sise": "There is no input \"sise\". Did you mean \"size\"?",
    });
    assert_eq!(several, expected);
    assert_eq!(
        world.member.post("/requests", json!({"offering": "database", "team": world.team})).await.errors(),
        json!({"name": "This is required."})
    );
    assert_has(
        text(&world.member.post("/requests", json!({"input": {}})).await.errors()["input"]),
        "unknown field",
    );
    assert_has(
        text(&world.try_request("database", "a", json!([])).await.errors()["inputs"]),
        "must be an object",
    );
    assert_has(
        world
            .member
            .call(Method::POST, "/requests", "{\"name\": ")
            .await
            .expect_problem(400, "malformed_json"),
        "line 1",
    );
    world.try_request("database", "a\0", json!({})).await.expect_problem(400, "nul_character");
    world
        .member
        .call(Method::POST, "/requests", format!("{}{}", "[".repeat(65), "]".repeat(65)))
        .await
        .expect_problem(400, "too_deep");
    world
        .member
        .call(Method::POST, "/requests", " ".repeat((1 << 20) + 1))
        .await
        .expect_problem(413, "too_large");
    world.member.call(Method::PUT, "/requests", "").await.expect_problem(405, "method_not_allowed");
    world.member.get("/resources/not-an-id").await.expect_problem(404, "not_found");

    let plan = world
        .member
        .post("/requests?dry_run=true", world.order("database", " orders ", json!({})))
        .await
        .expect(200);
    assert_eq!(
        (&plan["manifests"][0]["metadata"]["name"], &plan["manifests"][0]["spec"]),
        (&json!("orders"), &json!({"size": "small"}))
    );
    assert_eq!(world.sql(stored).await, "0");
    assert_eq!(
        world.kubectl.get(&format!("databases.automat.internal orders -n {}", world.namespace)).await,
        Value::Null
    );
}

async fn errors_land_on_their_fields_and_what_was_typed_stays() {
    let world = World::new().await;
    world.define_widget(WIDGET).await;
    let offering = world
        .offer("widget", "{fields: [{name: copies, path: spec.replicas}, {name: tag, path: spec.label}]}")
        .await;
    let visitor = world.visitor("member").await;
    let form = visitor
        .page(&format!("/offerings/{offering}"))
        .await
        .form()
        .with("name", "-a")
        .with("inputs.copies", "two")
        .with("inputs.tag", &"x".repeat(21));
    let page = visitor.press(&form.with("reason", "First line\nsecond line"), "review").await;
    assert_eq!((page.status, page.texts("#summary li").len()), (422, 3));
    assert_eq!(page.shown("[id='at.copies'] .error"), "This must be a whole number.");
    assert_eq!(page.shown("[id='at.tag'] .error"), "This must have at most 20 characters.");
    assert_eq!(
        (page.form().value("inputs.copies"), page.form().value("reason")),
        (Some("two"), Some("First line\nsecond line"))
    );

    let page = visitor
        .press(
            &page.form().with("name", "a").with("inputs.copies", " 2 ").with("inputs.tag", "taken"),
            "review",
        )
        .await;
    assert_eq!(page.texts(".error"), ["That label is reserved."]);
    assert_eq!(page.shown("#summary li"), "Tag: That label is reserved.");

    let review = visitor.press(&page.form().with("inputs.tag", "fine"), "review").await;
    assert_has(review.shown("#manifests pre"), "label: fine replicas: 2");
    assert_eq!(visitor.press(&review.form(), "edit").await.form().value("inputs.tag"), Some("fine"));

    world.offer("widget", "{fields: [{name: copies, path: spec.replicas}, {name: tag, path: spec.label}], set: [{path: spec.tier, value: gold}]}").await;
    let changed = visitor.press(&review.form(), "submit").await;
    assert_has(changed.shown(".note"), "changed while you were looking");
    let form = changed.form();
    let clicks = join_all([visitor.press(&form, "submit"), visitor.press(&form, "submit")]).await;
    assert_eq!(clicks[0].header("location"), clicks[1].header("location"));
    assert_eq!(each(&world.member.get("/requests").await.json, "reason"), ["First line\nsecond line"]);
}

async fn a_repeated_call_makes_one_request() {
    let world = World::new().await;
    let (keyed, order) =
        (world.member.with_header("idempotency-key", "once"), world.order("database", "orders", json!({})));
    let replies = join_all((0..8).map(|_| keyed.post("/requests", order.clone()))).await;
    let requests: Vec<_> = replies.into_iter().map(|reply| reply.expect(202)).collect();
    assert!(requests.iter().all(|request| request["id"] == requests[0]["id"]));
    world.state(&requests[0], "delivered").await;
    assert_eq!(keyed.post("/requests", order.clone()).await.expect(202)["id"], requests[0]["id"]);
    keyed
        .post("/requests", world.order("database", "other", json!({})))
        .await
        .expect_problem(422, "idempotency_key_reused");
    world
        .approver
        .with_header("idempotency-key", "once")
        .post("/requests", order)
        .await
        .expect_problem(409, "name_taken");

    let resource = resource_of(&requests[0]);
    let deletion = keyed.delete(&resource).await.expect(202);
    world.health(&resource, "deleted").await;
    assert_eq!(keyed.delete(&resource).await.expect(202)["id"], deletion["id"]);
    world.member.delete(&resource).await.expect_problem(409, "wrong_state");
    assert_eq!(world.sql("select count(*) from requests").await, "2");
}

async fn a_name_that_is_taken_is_refused() {
    let world = World::new().await;
    let racing = join_all((0..8).map(|_| world.try_request("database", "orders", json!({})))).await;
    let mut statuses: Vec<_> = racing.iter().map(|reply| reply.status).collect();
    statuses.sort();
    assert_eq!(statuses, [202, 409, 409, 409, 409, 409, 409, 409]);

    world.apply("{apiVersion: automat.internal/v1alpha1, kind: Database, metadata: {name: theirs, namespace: team-pay-WORLD}, spec: {size: medium}}").await;
    assert_has(
        world.try_request("database", "theirs", json!({})).await.expect_problem(409, "name_taken"),
        "already a Database theirs",
    );
    assert_eq!(
        world.kubectl.get(&format!("databases.automat.internal theirs -n {}", world.namespace)).await["spec"]
            ["size"],
        "medium"
    );
}

async fn inputs_and_settings_become_the_object_and_its_companions() {
    let world = World::new().await;
    world.define_widget(WIDGET).await;
    let spec = "
fields:
  - {name: replicas, path: spec.replicas, default: 1, maximum: 5}
  - {name: spare, type: boolean, default: true}
set:
  - {path: spec.owner, expr: \"team.name + '/' + requester.name\"}
companions:
  - {name: spare, when: inputs.spare, target: {apiVersion: WORLD.example.com/v1, kind: Widget}, set: [{path: spec.replicas, expr: inputs.replicas + 1}]}
outputs: [{name: address, expr: object.status.address}, {name: absent, expr: object.status.nothing}]";
    let offering = world.offer("widget", spec).await;
    assert_eq!(
        world.try_request(&offering, "a", json!({"replicas": 6})).await.errors(),
        json!({"replicas": "This must be at most 5."})
    );
    let resource = world.deliver(&offering, "a", json!({"replicas": 2})).await;
    assert_eq!(
        world.kubectl.get(&world.widget("a")).await["spec"],
        json!({"replicas": 2, "owner": format!("{}/Payments developer", world.team)})
    );
    assert_eq!(world.kubectl.get(&world.widget("a-spare")).await["spec"], json!({"replicas": 3}));
    world.try_request(&offering, "a-spare", json!({"spare": false})).await.expect_problem(409, "name_taken");

    let mut events = world.member.events(&format!("/api/v1{resource}/events")).await;
    assert_has(events.next().await.unwrap(), "\"health\":\"pending\"");
    world.report("a-spare", json!({"phase": "Ready"})).await;
    world.report("a", json!({"address": "a.internal", "conditions": [{"type": "Ready", "status": "True", "message": "Serving."}]})).await;
    let ready: Value = serde_json::from_str(&events.next_with("\"health\":\"ready\"").await).unwrap();
    assert_eq!(
        (&ready["outputs"], &ready["reason"], &ready["observed_revision"]),
        (&json!({"address": "a.internal"}), &json!("Serving."), &json!(1))
    );
    world.kubectl.run(&format!("delete {}", world.widget("a-spare"))).await;
    assert_has(events.next_with("\"health\":\"degraded\"").await, "Widget a-spare");

    let forgotten = world.deliver(&offering, "b", json!({})).await;
    world.member.delete(&format!("{forgotten}?orphan=true")).await.expect(202);
    world.member.delete(&resource).await.expect(202);
    world.health(&forgotten, "deleted").await;
    world.health(&resource, "deleted").await;
    let left = world.kubectl.get(&format!("widgets.{}.example.com -n {}", world.id, world.namespace)).await;
    assert_eq!(each(&json!(each(&left, "metadata")), "name"), ["b", "b-spare"]);
}

async fn lists_filter_and_page() {
    let world = World::new().await;
    world.define_widget(WIDGET).await;
    let offering = world.offer("widget", "{exposeSpec: true}").await;
    for name in ["one", "two", "three"] {
        world.deliver(&offering, name, json!({"replicas": 1})).await;
    }
    world.ready("database", "orders", json!({})).await;
    let names = async |query: &str| each(&world.member.get(query).await.expect(200), "name");
    let first = world.member.get("/resources?limit=3").await.json;
    assert_eq!(each(&first, "name"), ["orders", "three", "two"]);
    let rest = world.member.get(&format!("/resources?limit=3&after={}", text(&first["next"]))).await.json;
    assert_eq!((each(&rest, "name"), &rest["next"]), (vec![json!("one")], &Value::Null));
    assert_eq!(names("/resources?health=ready").await, ["orders"]);
    assert_eq!(names("/resources?q=TW").await, ["two"]);
    for special in ["%25", "t_o", "%5C", "%5Ctwo"] {
        assert_eq!(names(&format!("/resources?q={special}")).await.len(), 0, "{special}");
    }
    assert_eq!(
        names("/requests?offering=database&state=delivered&requested_by=Payments+developer").await,
        ["orders"]
    );
    assert_eq!(names("/requests?since=2020-01-01T00:00:00+01:00&until=2999-01-01").await.len(), 4);
    assert_eq!(names("/requests?until=2020-01-01").await.len(), 0);
    // Within a span of time, the pages follow the times, also where those are equal or against the ids.
    world.sql("update requests set created_at = case name when 'one' then date '2021-01-02' else date '2021-01-01' end").await;
    for (list, field) in [("/requests?until=2999-01-01", "name"), ("/audit?since=2020-01-01", "id")] {
        let (mut paged, mut after) = (Vec::new(), Some(String::new()));
        while let Some(cursor) = after {
            let page = world.admin.get(&format!("{list}&limit=1&after={cursor}")).await.expect(200);
            paged.extend(each(&page, field));
            after = page["next"].as_str().map(Into::into);
        }
        assert_eq!(paged, each(&world.admin.get(list).await.json, field));
    }
    assert_eq!(names("/requests?since=2020-01-01").await, ["one", "orders", "three", "two"]);
    for (query, field) in
        [("helth=ready", "helth"), ("health=fine", "health"), ("limit=501", "limit"), ("after=x", "after")]
    {
        assert!(
            world.member.get(&format!("/resources?{query}")).await.errors()[field].is_string(),
            "{query}"
        );
    }
    let visitor = world.visitor("member").await;
    assert_eq!(visitor.page("/requests?name=two&state=&since=").await.texts(".name a"), ["Create two"]);
    assert_eq!(visitor.page("/resources?limit=1").await.texts(".pager a"), ["Older"]);
}
