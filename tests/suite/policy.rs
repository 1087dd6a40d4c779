//! Rules, cost, quotas, and who may request what.

use futures::future::join_all;

use crate::support::*;

tests![rules_and_costs_fail_closed, quotas_hold_under_concurrency];

const WIDGET: &str = "{type: object, properties: {replicas: {type: integer}, zone: {type: string}}}";

async fn rules_and_costs_fail_closed() {
    let world = World::new().await;
    world.define_widget(WIDGET).await;
    let spec = "{exposeSpec: true, teams: [pay-WORLD], cost: {monthly: inputs.replicas * 40}, approvals: [{when: inputs.zone == 'far'}],
                 rules: [{expr: '!has(inputs.replicas) || inputs.replicas != 2', field: replicas, message: 'Choose 1, or 3 and more.'}]}";
    let offering = world.offer("widget", spec).await;
    let errors = async |inputs: Value| world.try_request(&offering, "a", inputs).await.errors();
    assert_eq!(
        errors(json!({"replicas": 2, "zone": "near"})).await,
        json!({"replicas": "Choose 1, or 3 and more."})
    );
    assert_has(
        text(&errors(json!({"replicas": 1})).await[""]),
        "The approval condition inputs.zone == 'far' failed",
    );
    assert_has(text(&errors(json!({"zone": "near"})).await[""]), "The cost failed");
    assert_has(text(&errors(json!({"replicas": -1, "zone": "near"})).await[""]), "The cost came to -40");
    let plan = world
        .member
        .post("/requests?dry_run=true", world.order(&offering, "a", json!({"replicas": 3, "zone": "far"})))
        .await
        .expect(200);
    assert_eq!((&plan["monthly_cost"], &plan["needs_approval"]), (&json!(120.0), &json!(true)));
    let strict = world.offer("strict", "{exposeSpec: true, rules: [{expr: inputs.zone != 'closed'}]}").await;
    assert_has(
        text(&world.try_request(&strict, "a", json!({})).await.errors()[""]),
        "The rule inputs.zone != 'closed' failed",
    );

    let by_group = world.offer("by-group", "{approvals: [{when: \"'payments' in requester.groups\"}]}").await;
    let for_team = world
        .token(&world.visitor("member").await, json!({"name": "ci", "team": world.team, "scope": "write"}))
        .await;
    assert_eq!(
        for_team.post("/requests?dry_run=true", world.order(&by_group, "a", json!({}))).await.json["needs_approval"],
        true
    );

    let for_others = json!({"offering": offering, "team": world.other_team, "name": "a", "inputs": {"replicas": 1, "zone": "near"}});
    world.outsider.get(&format!("/offerings/{offering}")).await.expect(404);
    assert!(world.outsider.post("/requests", for_others.clone()).await.errors()["offering"].is_string());
    world.admin.post("/requests", for_others).await.expect_problem(403, "forbidden");
    assert_eq!(world.sql("select count(*) from requests").await, "0");
}

async fn quotas_hold_under_concurrency() {
    let world = World::new().await;
    world.define_widget(WIDGET).await;
    let counted = world.offer("counted", "{exposeSpec: true, approvals: [{by: team}]}").await;
    let priced = world.offer("priced", "{exposeSpec: true, cost: {monthly: 33.3}}").await;
    world
        .kubectl
        .patch(
            &format!("team {}", world.team),
            json!({"spec": {"quota": {"offerings": {&counted: 5}, "monthlyCost": 99.9}}}),
        )
        .await;
    world
        .member
        .wait_for("/teams", |teams| teams["items"][0]["quota"]["monthly_cost"]["limit"] == 99.9)
        .await;

    let visitor = world.visitor("member").await;
    let review =
        visitor.press(&visitor.page(&format!("/offerings/{priced}?name=a")).await.form(), "review").await;
    assert_eq!(
        [review.shown("#cost dd"), review.shown("#quota dd"), review.shown("#approval dd")],
        ["$33.30 a month", "$66.60 a month left", "None needed"]
    );

    let rush = async |offering: &str, count: usize| {
        let names: Vec<_> = (0..count).map(|number| format!("{offering}-{number}")).collect();
        let replies = join_all(names.iter().map(|name| world.try_request(offering, name, json!({})))).await;
        let (admitted, refused): (Vec<_>, Vec<_>) =
            replies.into_iter().partition(|reply| reply.status == 202);
        refused.into_iter().for_each(|reply| _ = reply.expect_problem(409, "quota_exceeded"));
        admitted
    };
    let waiting = rush(&counted, 50).await;
    assert_eq!((waiting.len(), rush(&priced, 12).await.len()), (5, 3));
    let quota = &world.member.get("/teams").await.json["items"][0]["quota"];
    assert_eq!(
        (&quota["offerings"][&counted], &quota["monthly_cost"]),
        (&json!({"used": 5, "limit": 5}), &json!({"used": 99.9, "limit": 99.9}))
    );
    assert_eq!(world.audited("action.refused").await.len(), 45 + 9);

    let running =
        world.member.get(&format!("/resources?offering={priced}")).await.json["items"][0]["id"].clone();
    until!(
        world.member.delete(&format!("/resources/{}?orphan=true&dry_run=true", text(&running))).await.json["needs_approval"]
            == true
    );
    world.member.post(&at(&waiting[0].json, "cancel"), json!({})).await.expect(200);
    world.try_request(&counted, "one-more", json!({})).await.expect(202);
}
