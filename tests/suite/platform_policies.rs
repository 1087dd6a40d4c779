//! Platform policies, and the approvals of groups.

use crate::{client::printed, support::*};

tests![
    a_group_sees_and_decides_its_requests_and_nothing_else,
    an_admin_stands_in_for_a_group_only_by_breaking_the_glass,
    a_broken_policy_blocks_and_says_so,
    a_new_lifetime_reaches_older_resources_only_when_it_is_applied,
    whoever_can_decide_is_told,
];

const DBA: &str = "{match: {stages: [prod]}, approvals: [{groups: [dba]}], protect: true}";

async fn a_group_sees_and_decides_its_requests_and_nothing_else() {
    let (receiver, world) = (Receiver::webhooks().await, World::new().await);
    world.add_stages("", "").await;
    world.apply(&format!("{{apiVersion: v1, kind: Secret, metadata: {{name: WORLD-dba, namespace: automat}}, stringData: {{url: 'http://{}/dba', signingSecret: whsec_BwcHBwcHBwcHBwcHBwcHBwcHBwcHBwcH}}}}", receiver.address)).await;
    let policy = world
        .policy("databases", &DBA.replace("protect", "webhook: {secret: WORLD-dba}, protect"), "Ready")
        .await;
    let other = world.try_request("database", "in-dev", json!({"size": "large"})).await.expect(202);
    let review = world
        .member
        .press(
            &world.member.page("/offerings/database?stage=prod&name=orders&size=medium").await.form(),
            "review",
        )
        .await;
    assert_has(review.shown("#approval"), &format!("1 member of dba, by the policy {policy}"));
    assert_has(review.shown("#protection"), &policy);
    let request =
        world.member.get(world.member.press(&review.form(), "submit").await.header("location")).await.json;
    let resource = resource_of(&request);

    assert_eq!(world.dba.notified("approval_needed").await["items"][0]["request_id"], request["id"]);
    until!(receiver.at("/dba").len() == 1);
    let item = yaml(&receiver.at("/dba")[0].body)["data"]["items"][0].take();
    assert_eq!(
        json!([item["stage"], item["changes"], item["monthly_cost"]]),
        json!(["prod", ["size: medium"], 25.0])
    );
    for list in ["/approvals", "/requests"] {
        assert_eq!(each(&world.dba.get(list).await.json, "id"), [request["id"].clone()]);
    }
    let page = world.visitor("dba").await.page(&at(&request, "")).await;
    assert_has(page.shown("main"), "kind: Database");
    assert_eq!(
        (
            page.texts("#approve").len(),
            page.texts("#open-resource").len(),
            page.shown("nav [href$=approvals] .count")
        ),
        (1, 0, "1".into())
    );
    for client in [&world.approver, &world.admin] {
        client.post(&at(&request, "approve"), json!({})).await.expect_problem(403, "forbidden");
    }
    printed(&world, "AUTOMAT_TOKEN=$AUTOMAT_TOKEN_DBA automat approve database/orders").await;
    assert_eq!(world.health(&resource, "ready").await["protected"], true);
    for path in [&resource, &at(&other, ""), &format!("/teams/{}", world.team)] {
        world.dba.get(path).await.expect_problem(404, "not_found");
    }
    world.dba.post(&format!("{resource}/credentials"), json!({})).await.expect_problem(404, "not_found");
    assert_eq!(each(&world.dba.get("/resources").await.json, "id").len(), 0);

    // Actions, sharing and lifting protection wait too, and a rejected one changes nothing.
    for (route, body) in [
        ("actions/back-up", json!({})),
        ("shares", json!({"person": "Search developer", "until": "1d"})),
        ("protect", json!({"protected": false})),
    ] {
        let waiting = world.member.post(&format!("{resource}/{route}"), body).await.expect(202);
        assert_eq!(waiting["state"], "awaiting_approval", "{route}");
        world.dba.post(&at(&waiting, "reject"), json!({})).await.expect(200);
    }
    let late = world
        .member
        .post(&format!("{resource}/shares"), json!({"person": "Search developer", "until": "1h"}))
        .await
        .expect(202);
    world.move_clock("2 hours").await;
    assert_has(
        world.dba.post(&at(&late, "approve"), json!({})).await.expect_problem(409, "wrong_state"),
        "has passed",
    );
    world.member.post(&at(&late, "cancel"), json!({})).await.expect(200);
    world.outsider.get(&resource).await.expect_problem(404, "not_found");
    world.member.delete(&resource).await.expect_problem(409, "protected");
    let lifting = world.member.post_form(&format!("{resource}/protect"), &[("protected", "false")]).await;
    world.dba.post(&format!("{}/approve", lifting.header("location")), json!({})).await.expect(200);
    world.member.wait_for(&resource, |resource| resource["protected"] == false).await;
    assert_eq!(
        world.member.delete(&format!("{resource}?orphan=true")).await.expect(202)["state"],
        "awaiting_approval"
    );
}

async fn an_admin_stands_in_for_a_group_only_by_breaking_the_glass() {
    let world = World::new().await;
    world.add_stages("", "").await;
    let older = world
        .member
        .post("/requests", world.order_in("prod", "database", "older", json!({"size": "large"})))
        .await
        .expect(202);
    world.policy("databases", DBA, "Ready").await;
    assert_has(
        world.admin.post(&at(&older, "approve"), json!({})).await.expect_problem(409, "wrong_state"),
        "requires 1 member of dba",
    );
    let request = world
        .member
        .post("/requests", world.order_in("prod", "database", "orders", json!({})))
        .await
        .expect(202);
    let own =
        world.admin.post("/requests", world.order_in("prod", "database", "own", json!({}))).await.expect(202);
    let reason = json!({"comment": "The shop is down."});
    world.admin.post(&at(&own, "break-glass"), reason.clone()).await.expect_problem(403, "forbidden");
    world.approver.post(&at(&request, "break-glass"), reason).await.expect_problem(403, "forbidden");
    assert!(
        world.admin.post(&at(&request, "break-glass"), json!({"comment": " "})).await.errors()["comment"]
            .is_string()
    );
    assert_eq!(
        world.admin.page(&at(&request, "")).await.texts("#approve, #break-glass"),
        ["Break the glass and approve"]
    );

    printed(&world, "AUTOMAT_TOKEN=$AUTOMAT_TOKEN_ADMIN automat approve database/orders --break-glass -m 'The shop is down.'").await;
    assert_eq!(world.state(&request, "delivered").await["decisions"][0]["break_glass"], true);
    assert_has(world.audited("request.break_glass").await[0].to_string(), "The shop is down.");
    assert_has(text(&world.dba.notified("break_glass").await["items"][0]["detail"]), "The shop is down.");
}

async fn a_broken_policy_blocks_and_says_so() {
    let world = World::new().await;
    world.add_stages("", "").await;
    let request = async |stage: &str, size: &str| {
        world
            .member
            .post(
                "/requests?dry_run=true",
                world.order_in(stage, "database", "orders", json!({"size": size})),
            )
            .await
    };
    let name = world
        .policy("sizes", "{match: {stages: [prod]}, rules: [{expr: 'inputs.size !='}]}", "Invalid")
        .await;
    assert_has(request("prod", "small").await.expect_problem(409, "policy_not_ready"), &name);
    request("dev", "small").await.expect(200);
    assert_has(world.admin.page("/admin").await.shown("#broken"), &format!("Policy {name}"));

    world.policy("sizes", "{match: {stages: [prod]}, rules: [{expr: \"inputs.size != 'small'\", message: Production needs more.}]}", "Ready").await;
    let refusal = request("prod", "small").await.errors().to_string();
    assert!(refusal.contains("Production needs more.") && refusal.contains(&name), "{refusal}");
    request("prod", "medium").await.expect(200);

    world.policy("sizes", "{match: {stages: [prd]}, protect: true}", "UnknownName").await;
    assert_has(
        world.admin.page("/admin/policies").await.shown("main"),
        "No team has the stage \"prd\". Did you mean \"prod\"?",
    );
    let stages = json!([{"name": "production", "namespace": format!("team-search-{}", world.id)}]);
    world.kubectl.patch(&format!("team {}", world.other_team), json!({"spec": {"stages": stages}})).await;
    world
        .policy("sizes", "{match: {stages: [prod]}, approvals: [{groups: [dbas]}, {groups: [dba]}]}", "Ready")
        .await;
    let warnings = json!([
        format!("It does not match the production stage \"production\" of team {}.", world.other_team),
        "Nobody in dbas has signed in, so nobody can be asked to approve."
    ]);
    world.admin.wait_for("/policies", |list| list["items"][0]["warnings"] == warnings).await;
    world.kubectl.run(&format!("delete platformpolicy {name}")).await;
    until!(world.audited("policy.removed").await.len() == 1);
    assert_eq!(world.audited("policy.changed").await.len(), 4);
}

async fn a_new_lifetime_reaches_older_resources_only_when_it_is_applied() {
    let world = World::new().await;
    world.define_widget("{type: object}").await;
    let offering =
        world.offer("widget", "{approvals: [{when: name == 'guarded', operations: [delete]}]}").await;
    let (old, guarded) = (
        world.deliver(&offering, "old", json!({})).await,
        world.deliver(&offering, "guarded", json!({})).await,
    );
    let policy = world.policy("expires", "{lifetime: {default: 7d, max: 30d}}", "Ready").await;
    let new = world.done(world.try_request(&offering, "new", json!({})).await).await;
    assert_eq!(json!([new["lifetime_seconds"], new["lifetime_policy"]]), json!([7 * 86400, policy]));
    let extension =
        world.member.post(&format!("{}/extend", resource_of(&new)), json!({"lifetime": "29d"})).await;
    assert_has(text(&extension.errors()["lifetime"]), &policy);
    world.member.post(&format!("{old}/protect"), json!({})).await.expect_problem(409, "has_lifetime");

    let lacking = format!("/policies/{policy}/lifetimes");
    assert_eq!(each(&world.admin.get(&lacking).await.json, "name"), ["guarded", "old"]);
    assert_has(world.admin.page(&format!("/admin{lacking}")).await.shown("#behind"), "guarded");
    assert_eq!(world.member.get(&old).await.json["expires_at"], Value::Null);
    assert_eq!(
        each(&world.admin.post(&lacking, json!({})).await.expect(200), "state"),
        ["awaiting_approval", "delivered"]
    );
    assert_eq!(
        each(&world.admin.post(&lacking, json!({})).await.expect(200), "state"),
        ["awaiting_approval"]
    );

    world.move_clock("6 days 12 hours").await;
    world.member.wait_for(&old, |resource| resource["expiring"] == true).await;
    world.member.notified("expiring").await;
    world.move_clock("8 days").await;
    world.health(&old, "deleted").await;
    world.member.notified("expired").await;
    assert_eq!(world.member.get(&guarded).await.json["expires_at"], Value::Null);
}

async fn whoever_can_decide_is_told() {
    let world = World::new().await;
    let large = |team: &str, name: &str| json!({"offering": "database", "team": team, "name": name, "inputs": {"size": "large"}});
    let admin_is_told_of = async |request: &Value| {
        until!(world.admin.get("/notifications").await.text.contains(text(&request["id"])))
    };
    admin_is_told_of(
        &world.approver.post("/requests", large(&world.team, "by-the-only-approver")).await.expect(202),
    )
    .await;
    world.change_team("approvers: [never-signed-in]").await;
    let request = world.member.post("/requests", large(&world.team, "for-nobody")).await.expect(202);
    admin_is_told_of(&request).await;
    world.admin.post(&at(&request, "cancel"), json!({"comment": "Too large."})).await.expect(200);
    assert_has(
        text(&world.member.notified("decided").await["items"][0]["detail"]),
        "Platform admin cancelled",
    );
}
