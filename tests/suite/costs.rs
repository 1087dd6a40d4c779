//! What a month has cost, and what is idle.

use crate::{client::printed, support::*};

tests![
    a_month_is_prorated_from_revisions_and_includes_what_was_deleted,
    what_is_idle_for_long_is_listed_with_its_cost
];

const OFFERING: &str = "{fields: [{name: size, path: spec.size}], cost: {monthly: inputs.size * 30}, idleWhen: object.status.users == 0}";

async fn with_widgets() -> (World, String) {
    World::with_widgets("{type: object, properties: {size: {type: integer}}}", OFFERING).await
}

async fn a_month_is_prorated_from_revisions_and_includes_what_was_deleted() {
    let (world, offering) = with_widgets().await;
    world.add_stages("", "").await;
    let grown = world.deliver(&offering, "grown", json!({"size": 1})).await;
    world.done(world.member.patch(&grown, json!({"inputs": {"size": 3}})).await).await;
    let gone = resource_of(
        &world
            .done(
                world
                    .member
                    .post("/requests", world.order_in("prod", &offering, "gone", json!({"size": 10})))
                    .await,
            )
            .await,
    );
    world.done(world.member.delete(&gone).await).await;
    world.health(&gone, "deleted").await;
    // April has 30 days. One costs 1 a day for 10 days and then 3 for 10 days, and the other 10 a day for 2 days.
    world.sql("update resources set created_at = '2020-03-01Z', ended_at = case when name = 'gone' then timestamptz '2020-04-03Z' end;
               update requests set finished_at = case when monthly_cost = 30 then timestamptz '2020-04-11Z' when monthly_cost = 90 then '2020-04-21Z' else '2020-03-01Z' end").await;
    let costs = async |client: &Client, query: &str| {
        let report = client.get(&format!("/costs?{query}")).await.expect(200);
        json!([each(&report, "key"), each(&report, "cost")])
    };
    assert_eq!(costs(&world.member, "month=2020-04&by=stage").await, json!([["dev", "prod"], [40.0, 20.0]]));
    assert_eq!(costs(&world.admin, "month=2020-04&by=team").await, json!([[world.team], [60.0]]));
    assert_eq!(costs(&world.admin, "month=2020-05&by=offering").await, json!([[offering], [90.0]]));
    for (client, query) in [
        (&world.admin, "month=2020-02".into()),
        (&world.outsider, format!("month=2020-04&team={}", world.team)),
    ] {
        assert_eq!(costs(client, &query).await, json!([[], []]));
    }
    assert_eq!(world.member.get("/costs").await.expect(200)["projected_total"], 90.0);
    assert_has(text(&world.member.get("/costs?month=April").await.errors()["month"]), "2030-01");

    let page = world.member.page("/costs?month=2020-04&by=stage").await;
    assert_eq!(page.texts("#cost strong"), ["$40", "$20"]);
    let csv = world.member.page(&page.attributes("#export", "href")[0]).await.text;
    assert_eq!(
        csv.replace('"', ""),
        "month,key,cost,projected\n2020-04,dev,40.0,40.0\n2020-04,prod,20.0,20.0\n"
    );
    assert_has(printed(&world, "automat costs --month 2020-04").await, "60.00");

    // A request that failed after its first step has cost since then, and a retry leaves the past as it is.
    let change = world.member.get("/requests?name=grown").await.json["items"][0].take();
    world.sql(&format!("update requests set state = 'failed' where id = '{}'", text(&change["id"]))).await;
    world.member.post(&at(&change, "retry"), json!({})).await.expect(200);
    world.state(&change, "delivered").await;
    assert_eq!(costs(&world.admin, "month=2020-04").await, json!([[world.team], [60.0]]));
}

async fn what_is_idle_for_long_is_listed_with_its_cost() {
    let (world, offering) = with_widgets().await;
    let (unused, busy) = (
        world.deliver(&offering, "unused", json!({"size": 2})).await,
        world.deliver(&offering, "busy", json!({"size": 1})).await,
    );
    let report = async |name: &str, resource: &str, users: u8| {
        world
            .report(name, json!({"users": users, "conditions": [{"type": "Ready", "status": "True"}]}))
            .await;
        world.member.wait_for(resource, |resource| resource["idle_since"].is_string() == (users == 0)).await;
    };
    report("unused", &unused, 0).await;
    report("busy", &busy, 0).await;
    assert_eq!(each(&world.member.get("/resources?idle_for=7d").await.json, "name").len(), 0);
    world.move_clock("8 days").await;
    report("busy", &busy, 3).await;
    report("busy", &busy, 0).await;
    assert_eq!(each(&world.member.get("/resources?idle_for=7d&owner=me").await.json, "name"), ["unused"]);
    assert_has(world.admin.page("/costs").await.shown("#idle"), "1 resource, for $60 a month.");

    let database = world.ready("database", "orders", json!({})).await;
    world.member.wait_for(&database, |resource| resource["idle_since"].is_string()).await;
    let environment = world.ready("dev-environment", "preview", json!({})).await;
    for (action, is_idle) in [("sleep", true), ("wake", false)] {
        world
            .member
            .wait_for(&format!("{environment}/actions"), |list| {
                list["items"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .any(|item| item["name"] == action && item["available"] == true)
            })
            .await;
        world.done(world.act(&environment, action, json!({})).await).await;
        world.member.wait_for(&environment, |resource| resource["idle_since"].is_string() == is_idle).await;
    }
}
