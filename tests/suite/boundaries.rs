//! A team reaches only what is its own.

use crate::support::*;

tests![another_team_finds_nothing, only_a_secret_of_its_own_is_revealed, dev_sign_in_needs_a_loopback_name];

async fn another_team_finds_nothing() {
    let world = World::new().await;
    let resource = world.ready("database", "orders", json!({})).await;
    let request = format!("/requests/{}", text(&world.member.get("/requests").await.json["items"][0]["id"]));
    let nothing = format!("/resources/{}", uuid::Uuid::new_v4());

    for path in [&request, &resource, &format!("{resource}/events"), &format!("{resource}/timeline")] {
        assert_eq!(world.member.get(path).await.status, 200);
        world.outsider.get(path).await.expect_problem(404, "not_found");
    }
    assert_eq!(world.outsider.get(&resource).await.text, world.outsider.get(&nothing).await.text);
    world.outsider.post(&format!("{resource}/credentials"), json!({})).await.expect_problem(404, "not_found");
    world.outsider.delete(&resource).await.expect_problem(404, "not_found");
    world
        .outsider
        .post("/requests", world.order("database", "mine", json!({})))
        .await
        .expect_problem(404, "not_found");
    for list in ["/resources", "/requests"] {
        assert_eq!(
            world.outsider.get(&format!("{list}?team={}", world.team)).await.expect(200)["items"],
            json!([])
        );
        assert_eq!(each(&world.admin.get(list).await.json, "name"), ["orders"]);
    }
    assert_eq!(each(&world.outsider.get("/teams").await.json, "name"), [world.other_team.as_str()]);
    world.member.get("/audit").await.expect_problem(403, "forbidden");
    Client::with_token(&world.url, "automat_pat_guess")
        .get("/me")
        .await
        .expect_problem(401, "unauthenticated");

    let visitor = world.visitor("outsider").await;
    for path in [&request, &resource, &format!("{resource}/delete")] {
        assert_eq!(visitor.page(path).await.status, 404);
        assert_eq!(visitor.with_header("accept", "text/event-stream").page(path).await.status, 404);
    }
    assert_eq!(visitor.post_form(&format!("{resource}/credentials"), &[]).await.status, 404);
}

async fn only_a_secret_of_its_own_is_revealed() {
    let world = World::new().await;
    world.define_widget("{type: object, properties: {secretName: {type: string}}}").await;
    let spec = "{exposeSpec: true, credentials: {secret: inputs.secretName, keys: [password], match: \"secret.metadata.labels['made-for'] == name\"}}";
    let offering = world.offer("keyed", spec).await;
    let secret = |name: &str| format!("secret {name} -n {}", world.namespace);
    let create = async |name: &str| {
        world
            .kubectl
            .run(&format!(
                "create secret generic {name} -n {} --from-literal=password=hush --from-literal=other=x",
                world.namespace
            ))
            .await
    };

    create("existing").await;
    assert_has(
        world
            .try_request(&offering, "a", json!({"secretName": "existing"}))
            .await
            .expect_problem(409, "name_taken"),
        "Secret existing",
    );

    let resource = world.deliver(&offering, "b", json!({"secretName": "later"})).await;
    create("later").await;
    let refusal = world.member.post(&format!("{resource}/credentials"), json!({})).await;
    assert_has(refusal.expect_problem(409, "no_credentials"), "does not belong to this resource");
    world.kubectl.run(&format!("label {} made-for=b", secret("later"))).await;
    assert_eq!(world.member.credentials(&resource).await, json!({"password": "hush"}));
}

async fn dev_sign_in_needs_a_loopback_name() {
    let world = World::new().await;
    let anyone = Client::new(&world.url);
    assert_eq!(anyone.page("/resources?q=x").await.header("location"), "/sign-in?next=%2Fresources%3Fq%3Dx");
    for elsewhere in
        [anyone.with_header("host", "portal.example.com"), anyone.with_header("x-forwarded-for", "192.0.2.1")]
    {
        assert_eq!(elsewhere.page("/sign-in").await.texts(".roles button").len(), 0);
        assert_eq!(elsewhere.post_form("/sign-in/dev", &[("role", "admin")]).await.status, 403);
    }
    for (next, led_to) in [
        ("/requests?state=failed", "/requests?state=failed"),
        ("//example.com", "/"),
        ("/\\example.com", "/"),
        ("https://example.com", "/"),
    ] {
        assert_eq!(
            anyone
                .with_header("host", "localhost")
                .post_form("/sign-in/dev", &[("role", "admin"), ("next", next)])
                .await
                .header("location"),
            led_to
        );
    }
    let visitor = world.visitor("member").await;
    assert_eq!(visitor.post_form("/sign-out", &[]).await.status, 303);
    assert_eq!(visitor.page("/").await.header("location"), "/sign-in");
}
