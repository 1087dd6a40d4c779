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

    let mut links = Vec::new();
    for (page, part, shown) in [
        ("", "#cluster", "The cluster is reachable"),
        ("", "#waiting", "Waiting for approval 1 Create waiting"),
        ("", "#failed", "Someone else has created a Widget clashing"),
        ("", "#unhealthy", "Out of disk."),
        ("", "#broken", "spec.nothing is not in the schema"),
        ("/teams", "#by-team", "3 resources $20 a month Up to $100"),
        ("/offerings", "#by-offering", "2 resources $10 a month"),
        ("/offerings", "#by-offering", "1 resource $10 a month"),
        ("/activity", "#to-approval", "All, median of 2 2 h, 95% within 2.9 h"),
        ("/activity", "#to-ready", "PostgreSQL database, median of 1"),
        ("/activity", "#per-day a text", "4"),
    ] {
        let page = world.admin.page(&format!("/admin{page}")).await;
        assert_has(page.shown(part), shown);
        links.extend(page.attributes(".bars a, .legend a, .chart a, .concern h3 a", "href"));
    }
    links.sort();
    links.dedup();
    assert!(links.len() > 8);
    for link in links {
        assert!(!world.admin.page(&link).await.texts(".list .name").is_empty(), "{link}");
    }
    // Two widgets cost as much as one database.
    assert_eq!(
        world.admin.page("/admin/offerings").await.attributes("td .chart rect + rect", "width"),
        ["100%"; 2]
    );

    world.change_team("quota: {monthlyCost: 15}").await;
    assert_has(world.admin.page("/admin").await.shown("#over-quota"), "$20 of $15, over the quota");
    assert_eq!(
        world.member.page(&format!("/teams/{}", world.team)).await.texts("#quotas .chart.bad").len(),
        1
    );
    assert_has(
        world.try_request("database", "more", json!({})).await.text,
        "This adds $10 a month. The team uses $20 of its $15 a month, so it has $0 left.",
    );
    world.change_team("quota: null").await;

    world.kubectl.run(&format!("delete {}", world.widget("clashing"))).await;
    world.admin.post_form(&at(&clashing, "retry"), &[]).await;
    world.state(&clashing, "delivered").await;
    assert_has(world.admin.page("/admin").await.shown("#clear"), "failed requests");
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
