//! The platform team's view.

use crate::support::*;

tests![the_overview_shows_what_needs_an_admin, a_pause_holds_one_offering_back];

async fn the_overview_shows_what_needs_an_admin() {
    let world = World::new().await;
    world.define_widget("{type: object, properties: {size: {type: integer}}}").await;
    let offering = world.offer("widget", "{approvals: [{}], cost: {monthly: 5}}").await;
    let broken = world.draft_offering("broken", "{fields: [{name: a, path: spec.nothing}]}").await;
    world.condition(&format!("offering {broken}"), "Invalid").await;
    world
        .kubectl
        .patch(&format!("team {}", world.team), json!({"spec": {"quota": {"monthlyCost": 100}}}))
        .await;
    world.ready("database", "orders", json!({})).await;
    let ask = async |name| world.try_request(&offering, name, json!({})).await.expect(202);
    let (_waiting, sick, clashing) = (ask("waiting").await, ask("sick").await, ask("clashing").await);
    world.apply("{apiVersion: WORLD.example.com/v1, kind: Widget, metadata: {name: clashing, namespace: team-pay-WORLD}}").await;
    for (request, after, state) in [(&sick, "1 hour", "delivered"), (&clashing, "3 hours", "failed")] {
        world.move_clock(after).await;
        world.approver.post(&at(request, "approve"), json!({})).await.expect(200);
        world.state(request, state).await;
    }
    world
        .report(
            "sick",
            json!({"conditions": [{"type": "Stalled", "status": "True", "message": "Out of disk."}]}),
        )
        .await;
    world.health(&resource_of(&sick), "failed").await;

    let page = world.admin.page("/admin").await;
    for (part, shown) in [
        ("#cluster", "The cluster is reachable"),
        ("#waiting", "Waiting for approval: 1 Create waiting"),
        ("#failed", "Someone else has made a Widget clashing"),
        ("#unhealthy", "Out of disk."),
        ("#broken", "spec.nothing is not in the schema"),
        ("#by-team", "Payments 3 · $20 a month"),
        ("#by-offering", "widget 2 · $10 a month"),
        ("#quotas", "$20 of $100"),
        ("#to-approval", "All, median of 2 2 h All, 95th percentile 2.9 h"),
        ("#to-ready", "PostgreSQL database, median of 1"),
        ("#per-day a text", "4"),
    ] {
        assert_has(page.shown(part), shown);
    }
    let links = scraper::Html::parse_document(&page.text)
        .select(&scraper::Selector::parse(".bars a, .legend a, .chart a").unwrap())
        .map(|link| link.attr("href").unwrap().to_owned())
        .collect::<Vec<_>>();
    assert!(links.len() > 10);
    for link in links {
        assert!(!world.admin.page(&link).await.texts(".list .name").is_empty(), "{link}");
    }

    world.kubectl.run(&format!("delete {}", world.widget("clashing"))).await;
    world.admin.post_form(&at(&clashing, "retry"), &[]).await;
    world.state(&clashing, "delivered").await;
    assert_has(world.admin.page("/admin").await.shown("#failed"), "None");
}

async fn a_pause_holds_one_offering_back() {
    let world = World::new().await;
    let admin = world.visitor("admin").await;
    admin.post_form("/admin/pause", &[("offering", "dev-environment"), ("reason", "Nodes are full")]).await;
    let held = world.try_request("dev-environment", "held", json!({})).await.expect(202);
    world.ready("database", "orders", json!({})).await;
    let page = world.member.page(&at(&held, "")).await;
    assert_eq!(
        page.shown("#paused"),
        "Delivery is paused for Dev environment. Requests wait until it resumes. Platform admin: Nodes are full"
    );
    assert_has(page.shown(".status"), "Queued It waits, because delivery is paused.");

    admin.post_form("/admin/resume", &[("offering", "dev-environment")]).await;
    world.state(&held, "delivered").await;
    assert_eq!(world.member.page("/").await.shown("#paused"), "");
}
