//! Resources that end by themselves, on a clock that the tests move.

use chrono::{DateTime, TimeDelta, Utc};
use nix::sys::signal::Signal;

use crate::support::*;

tests![
    an_environment_warns_is_extended_and_expires,
    nothing_expires_before_its_warning_has_stood,
    an_extension_that_races_with_expiry_wins_or_is_told,
];

fn hours_left(resource: &Value) -> i64 {
    (text(&resource["expires_at"]).parse::<DateTime<Utc>>().unwrap() - Utc::now() + TimeDelta::minutes(30))
        .num_hours()
}

async fn with_lifetime(world: &World, offering: &str, name: &str, lifetime: &str) -> Reply {
    let mut order = world.order(offering, name, json!({}));
    order["lifetime"] = json!(lifetime);
    world.member.post("/requests", order).await
}

async fn warned(world: &World, resource: &str) -> Value {
    world.member.wait_for(resource, |resource| resource["expiring"] == true).await
}

async fn deletions(world: &World) -> Vec<Value> {
    let all = world.admin.get("/requests?requested_by=Automat").await.expect(200);
    each(&all, "name")
}

async fn an_environment_warns_is_extended_and_expires() {
    let world = World::new().await;
    let _second = world.replica(&format!("http://127.0.0.1:{}", free_port())).await;
    assert_has(
        text(&with_lifetime(&world, "dev-environment", "long", "31 days").await.errors()["lifetime"]),
        "at most 30d",
    );
    assert_has(
        text(&with_lifetime(&world, "dev-environment", "odd", "3").await.errors()["lifetime"]),
        "with its unit",
    );
    let resource = world.ready("dev-environment", "preview", json!({})).await;
    assert_eq!(hours_left(&world.member.get(&resource).await.json), 7 * 24);
    world.member.post(&format!("{resource}/protect"), json!({})).await.expect_problem(409, "has_lifetime");
    assert_eq!(
        world.member.delete(&format!("{resource}?orphan=true&dry_run=true")).await.expect(200)["needs_approval"],
        true
    );

    world.move_clock("6 days 1 hour").await;
    warned(&world, &resource).await;
    let page = world.member.page(&resource).await;
    assert_has(page.shown("#lifetime"), "about to expire");
    for _double_click in 0..2 {
        world.member.post_form(&format!("{resource}/extend"), &[("seen", "1")]).await.header("location");
    }
    let extended = world.member.get(&resource).await.json;
    assert_eq!((hours_left(&extended), &extended["expiring"]), (14 * 24, &json!(false)));
    assert_has(
        text(
            &world.member.post(&format!("{resource}/extend"), json!({"lifetime": "29d"})).await.errors()["lifetime"],
        ),
        "You can add up to 22d",
    );

    world.move_clock("13 days 1 hour").await;
    warned(&world, &resource).await;
    assert_eq!(deletions(&world).await, [""; 0]);
    world.move_clock("14 days 1 hour").await;
    world.health(&resource, "deleted").await;
    assert_eq!(deletions(&world).await, ["preview"]);
    assert_eq!(world.audited("resource.expiring").await.len(), 2);
    world.member.post(&format!("{resource}/extend"), json!({})).await.expect_problem(409, "expired");
}

async fn nothing_expires_before_its_warning_has_stood() {
    let mut world = World::new().await;
    world.define_widget("{type: object, properties: {note: {type: string}}}").await;
    let offering =
        world.offer("guarded", "{exposeSpec: true, approvals: [{operations: [update, delete]}]}").await;
    let resource = resource_of(&world.done(with_lifetime(&world, &offering, "short", "2d").await).await);
    let kept = resource_of(&world.done(with_lifetime(&world, &offering, "kept", "2d").await).await);
    world.member.post(&format!("{kept}/protect"), json!({})).await.expect(202);
    assert_eq!(world.member.get(&kept).await.json["expires_at"], json!(null));
    world.member.post(&format!("{kept}/extend"), json!({})).await.expect_problem(409, "wrong_state");
    let waiting = world.member.patch(&resource, json!({"inputs": {"note": "late"}})).await.expect(202);

    // The end passes with no warning given.
    world.move_clock("3 days").await;
    assert_eq!(hours_left(&warned(&world, &resource).await), 3 * 24 + 1);
    // The warning was given, and then nobody could heed it.
    world.stop(Signal::SIGTERM).await;
    world.move_clock("4 days").await;
    world.sql("update expiry_round set at = now() - interval '1 day'").await;
    world.start().await;
    world.member.wait_for(&resource, |resource| hours_left(resource) == 4 * 24 + 1).await;
    assert_eq!(deletions(&world).await, [""; 0]);

    world.move_clock("4 days 2 hours").await;
    world.health(&resource, "deleted").await;
    assert_eq!(world.member.get(&at(&waiting, "")).await.json["state"], "cancelled");
    assert_eq!(deletions(&world).await, ["short"]);
}

async fn an_extension_that_races_with_expiry_wins_or_is_told() {
    let world = World::new().await;
    world.define_widget("{type: object, properties: {note: {type: string}}}").await;
    let (offering, mut resources) = (world.offer("plain", "{exposeSpec: true}").await, Vec::new());
    for number in 0..12 {
        resources.push(resource_of(
            &world.done(with_lifetime(&world, &offering, &format!("w{number}"), "2d").await).await,
        ));
    }
    world.move_clock("36 hours").await;
    warned(&world, &resources[11]).await;
    until!(world.audited("resource.expiring").await.len() == 12);
    world.move_clock("49 hours").await;
    // Expiry goes from the oldest up, and the extensions meet it from the other end.
    until!(world.sql("select count(*)::text from resources where expired").await != "0");
    let extend = async |resource: &String| world.member.post(&format!("{resource}/extend"), json!({})).await;
    let replies = futures::future::join_all(resources.iter().rev().map(extend)).await;
    let mut lost = 0;
    for (resource, reply) in resources.iter().rev().zip(replies) {
        if reply.status == 202 {
            assert_eq!(hours_left(&world.member.get(resource).await.json), 49 + 24);
        } else {
            reply.expect_problem(409, "expired");
            world.health(resource, "deleted").await;
            lost += 1;
        }
    }
    assert_eq!(deletions(&world).await.len(), lost);
}
