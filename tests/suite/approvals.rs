//! Approving, rejecting, cancelling and lapsing.

use crate::support::*;

tests![
    an_approver_decides_from_the_inbox,
    nobody_approves_their_own_request,
    each_person_counts_once,
    racing_decisions_give_one_outcome,
    a_request_left_waiting_lapses,
    a_waiting_change_can_be_read_while_its_cluster_is_silent,
];

async fn large(world: &World, by: &Client, name: &str) -> Value {
    let mut order = world.order("database", name, json!({"size": "large"}));
    order["reason"] = json!("For the sale");
    let request = by.post("/requests", order).await.expect(202);
    assert_eq!(request["state"], "awaiting_approval");
    request
}

async fn an_approver_decides_from_the_inbox() {
    let world = World::new().await;
    let (wanted, unwanted) =
        (large(&world, &world.member, "wanted").await, large(&world, &world.member, "unwanted").await);
    assert_eq!(world.member.get(&resource_of(&wanted)).await.json["reason"], "Waiting for approval.");
    assert_eq!(
        world.kubectl.get(&format!("databases.automat.internal -n {}", world.namespace)).await,
        Value::Null
    );
    let approver = world.visitor("approver").await;
    let inbox = approver.page("/approvals").await;
    assert_eq!(
        (inbox.shown("nav [href$=approvals] .count"), inbox.texts(".name a")),
        ("2".into(), vec!["Create wanted".into(), "Create unwanted".into()])
    );
    let page = approver.page(&at(&wanted, "")).await.shown("main");
    for shown in [
        "Payments developer",
        "For the sale",
        "$60 a month",
        "A large database takes much",
        "size: large",
        "Approve and create it",
    ] {
        assert_has(&page, shown);
    }

    approver.post_form(&at(&wanted, "approve"), &[("comment", "Go ahead")]).await;
    approver.post_form(&at(&unwanted, "reject"), &[("comment", "Too big")]).await;
    world.health(&resource_of(&wanted), "ready").await;
    world.health(&resource_of(&unwanted), "deleted").await;
    assert_eq!(
        world.audited("request.approved").await[0]["detail"]["rules"],
        json!([{"by": "team", "count": 1, "when": "inputs.size == 'large'", "message": "A large database takes much of the shared server and of the team's budget."}])
    );
    assert_eq!(approver.page("/approvals").await.texts("nav [href$=approvals] .count").len(), 0);

    let member = world.visitor("member").await;
    assert_has(member.page(&at(&unwanted, "")).await.shown("#decisions"), "Too big");
    let again = member.page(&format!("/offerings/database?from={}", text(&unwanted["id"]))).await.form();
    assert_eq!(
        ["name", "inputs.size", "reason"].map(|field| again.value(field).unwrap()),
        ["unwanted", "large", "For the sale"]
    );
}

async fn nobody_approves_their_own_request() {
    let world = World::new().await;
    let session = world.visitor("approver").await;
    let for_team = world.token(&session, json!({"name": "ci", "team": world.team, "scope": "write"})).await;
    for (name, requester, approver) in [
        ("a", &world.admin, &world.admin),
        ("b", &session, &world.approver),
        ("c", &for_team, &session),
        ("d", &world.member, &for_team),
        ("e", &world.admin, &world.member),
    ] {
        let request = large(&world, requester, name).await;
        approver.post(&at(&request, "approve"), json!({})).await.expect_problem(403, "forbidden");
    }
    assert_eq!(each(&session.get("/approvals").await.json, "name"), ["a", "d", "e"]);
    let someone_elses = large(&world, &world.approver, "f").await;
    world.member.post(&at(&someone_elses, "cancel"), json!({})).await.expect(403);
}

async fn each_person_counts_once() {
    let mut world = World::unstarted().await;
    let issuer = Issuer::start(&mut world).await;
    world.start().await;
    world.define_widget("{type: object, properties: {size: {type: integer}}}").await;
    let offering = world
        .offer("widget", "{approvals: [{by: team, count: 2}, {by: platform, operations: [create, delete]}]}")
        .await;
    let request = world.try_request(&offering, "a", json!({})).await.expect(202);
    let approve = at(&request, "approve");
    assert_eq!(
        world.admin.post(&approve, json!({})).await.expect(200)["approvals_left"],
        json!({"team": 2, "platform": 0})
    );
    assert_eq!(world.approver.post(&approve, json!({})).await.expect(200)["state"], "awaiting_approval");
    for again in [&world.admin, &world.visitor("approver").await] {
        again.post(&approve, json!({})).await.expect_problem(409, "wrong_state");
    }
    issuer
        .sign_in(&world, "second approver", &["payments-leads"])
        .await
        .post(&approve, json!({}))
        .await
        .expect(200);
    assert_eq!(world.state(&request, "delivered").await["decisions"].as_array().unwrap().len(), 3);

    let deletion = world.member.delete(&resource_of(&request)).await.expect(202);
    world.approver.post(&at(&deletion, "approve"), json!({})).await.expect(403);
    world.admin.post(&at(&deletion, "reject"), json!({})).await.expect(200);
    assert!(world.kubectl.get(&world.widget("a")).await.is_object());

    world.kubectl.run(&format!("delete offering {offering}")).await;
    until!(world.audited("offering.removed").await.len() == 1);
    assert_eq!(world.member.delete(&resource_of(&request)).await.expect(202)["state"], "awaiting_approval");
}

async fn racing_decisions_give_one_outcome() {
    let world = World::new().await;
    world.pause(true).await;
    for round in 0..8 {
        let request = large(&world, &world.member, &format!("round-{round}")).await;
        let paths = ["approve", "reject"].map(|verb| at(&request, verb));
        let (approval, rejection) =
            tokio::join!(world.approver.post(&paths[0], json!({})), world.admin.post(&paths[1], json!({})));
        let stored = world.member.get(&at(&request, "")).await.json;
        let outcome = (
            approval.status,
            rejection.status,
            text(&stored["state"]),
            stored["decisions"].as_array().unwrap().len(),
        );
        assert!(matches!(outcome, (200, 409, "queued", 1) | (409, 200, "rejected", 1)), "{outcome:?}");
    }
}

async fn a_request_left_waiting_lapses() {
    let world = World::new().await;
    let old = large(&world, &world.member, "old").await;
    world.move_clock("6 days").await;
    let recent = large(&world, &world.member, "recent").await;
    world.move_clock("7 days 1 minute").await;
    world.approver.post(&at(&old, "approve"), json!({})).await.expect(409);
    assert_eq!(world.state(&old, "lapsed").await["final"], true);
    world.state(&recent, "awaiting_approval").await;
    large(&world, &world.member, "old").await;
}

async fn a_waiting_change_can_be_read_while_its_cluster_is_silent() {
    let mut world = World::unstarted().await;
    let link = world.cluster_through_proxy().await;
    world.start().await;
    world.define_widget("{type: object, properties: {size: {type: integer}}}").await;
    let offering = world.offer("widget", "{exposeSpec: true, approvals: [{when: inputs.size > 1}]}").await;
    let resource = world.deliver(&offering, "sized", json!({"size": 1})).await;
    let request = world.member.patch(&resource, json!({"inputs": {"size": 2}})).await.expect(202);
    let path = format!("/requests/{}", text(&request["id"]));
    until!(world.approver.page(&path).await.texts("#live-unread").is_empty());

    link.stall();
    assert_has(world.approver.page(&path).await.shown("#live-unread"), "from the time of the request");
    assert_eq!(world.approver.get(&path).await.expect(200)["state"], "awaiting_approval");
}
