//! Tokens and offboarding.

use crate::support::*;

tests![a_token_has_no_more_rights_than_its_maker, offboarding_ends_what_is_personal];

async fn a_token_has_no_more_rights_than_its_maker() {
    let mut world = World::unstarted().await;
    let issuer = Issuer::start(&mut world).await;
    world.set("AUTOMAT_GROUPS_MAX_AGE", "5d");
    world.start().await;
    let maker = issuer.sign_in(&world, "developer", &["payments"]).await;
    let page = maker
        .post_form("/tokens", &[("name", "laptop"), ("team", ""), ("scope", "write"), ("days", "7")])
        .await;
    let secret = page.shown("#issued pre");
    assert!(secret.starts_with("automat_pat_") && !maker.page("/tokens").await.text.contains(&secret));
    let listed = async || maker.get("/tokens").await.json["items"][0].clone();
    assert_eq!(listed().await["last_used_at"], Value::Null);
    let personal = Client::with_token(&world.url, &secret);
    personal.post("/tokens", json!({"name": "child"})).await.expect_problem(403, "forbidden");
    assert!(listed().await["last_used_at"].is_string());
    maker.post("/tokens", json!({"name": "theirs", "team": world.other_team})).await.expect(404);
    assert!(
        maker.post("/tokens", json!({"name": "for ever", "days": 9999})).await.errors()["days"].is_string()
    );

    let promoted = issuer.sign_in(&world, "developer", &["payments", "platform-admins"]).await;
    let me = personal.get("/me").await.json;
    assert_eq!((&me["admin"], each(&me["teams"], "name")), (&json!(false), vec![json!(world.team)]));
    let for_team = world.token(&promoted, json!({"name": "ci", "team": world.team, "scope": "write"})).await;
    let me = for_team.get("/me").await.json;
    assert_eq!(
        (&me["kind"], &me["admin"], &me["teams"]),
        (&json!("token"), &json!(false), &json!([{"name": world.team, "role": "member"}]))
    );

    world.move_clock("6 days").await;
    personal.get("/me").await.expect_problem(401, "groups_unconfirmed");
    let moved = issuer.sign_in(&world, "developer", &["search"]).await;
    assert_eq!(personal.get("/me").await.expect(200)["teams"], json!([]));
    let id = for_team.get("/me").await.expect(200)["id"].clone();
    moved.delete(&format!("/tokens/{}", text(&id))).await.expect(404);
    assert_eq!(
        world.visitor("member").await.delete(&format!("/tokens/{}", text(&id))).await.expect(200)["state"],
        "revoked"
    );
    for_team.get("/me").await.expect(401);
    world.move_clock("8 days").await;
    personal.get("/me").await.expect_problem(401, "unauthenticated");
}

async fn offboarding_ends_what_is_personal() {
    let world = World::new().await;
    let session = world.visitor("member").await;
    let for_team = world.token(&session, json!({"name": "ci", "team": world.team, "scope": "write"})).await;
    let resource = world.ready("database", "seen", json!({})).await;
    world.ready("database", "unseen", json!({})).await;
    session.credentials(&resource).await;
    let own = world.try_request("database", "own", json!({"size": "large"})).await.expect(202);
    let pipelines = for_team
        .post("/requests", world.order("database", "pipelines", json!({"size": "large"})))
        .await
        .expect(202);
    let mut events = session.events(&format!("/api/v1{resource}/events")).await;
    events.next().await.unwrap();

    let person = format!("/people/{}", text(&own["requested_by"]["id"]));
    let departure = world.admin.post(&format!("{person}/offboard"), json!({})).await.expect(200);
    assert_eq!(
        (each(&departure["credentials_read"], "name"), each(&departure["tokens"], "name")),
        (vec![json!("seen")], vec![json!("ci")])
    );
    assert_has(world.admin.page(&format!("/admin{person}")).await.shown("#exposed"), "seen");
    assert_eq!(events.next().await, None);
    session.get("/me").await.expect(401);
    world.member.get("/me").await.expect(401);
    assert_eq!(for_team.get(&at(&own, "")).await.expect(200)["state"], "cancelled");
    assert_eq!(for_team.get(&at(&pipelines, "")).await.expect(200)["state"], "awaiting_approval");
    assert_eq!(Client::new(&world.url).post_form("/sign-in/dev", &[("role", "member")]).await.status, 403);

    world.admin.post(&format!("{person}/reinstate"), json!({})).await.expect(200);
    world.visitor("member").await.get("/me").await.expect(200);
    world.member.get("/me").await.expect(401);
}
