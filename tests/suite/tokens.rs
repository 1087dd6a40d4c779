//! Tokens, their limits, and offboarding.

use crate::support::*;

tests![
    a_token_has_no_more_rights_than_its_maker,
    offboarding_ends_what_is_personal,
    lists_show_exactly_what_a_token_with_limits_reaches,
    a_token_for_its_own_resources_gets_at_no_other,
    the_form_creates_a_short_and_narrow_token,
    a_team_token_is_flagged_when_its_creator_leaves
];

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

/// Lists use the SQL function `reachable`, and single reads `model::token_limits`. They must agree.
async fn lists_show_exactly_what_a_token_with_limits_reaches() {
    let world = World::new().await;
    world.add_stages("", "").await;
    let stack = world.offer("stack", "{target: null, components: [{name: db, offering: database}]}").await;
    let session = world.visitor("admin").await;
    let limited = async |limits: Value| {
        world.token(&session, json!({"name": "narrow", "scope": "write", "limits": limits})).await
    };
    let own = limited(json!({"own_only": true, "offerings": [stack]})).await;
    let request = own.post("/requests", world.order_in("dev", &stack, "shop", json!({}))).await.expect(202);
    world.health(&resource_of(&request), "ready").await;
    world.database_in(&world.member, "dev", "orders").await;
    world.database_in(&world.member, "prod", "orders").await;
    let waiting = world
        .member
        .post("/requests", world.order_in("prod", "database", "large", json!({"size": "large"})))
        .await
        .expect(202);

    for (token, names) in [
        (own, &["shop", "shop-db"][..]),
        (limited(json!({"own_only": true})).await, &[]),
        (limited(json!({"offerings": ["database"], "stages": ["dev"]})).await, &["orders", "shop-db"]),
        (limited(json!({"stages": ["prod"]})).await, &["large", "orders"]),
        (limited(json!({"credentials": false})).await, &["large", "orders", "orders", "shop", "shop-db"]),
    ] {
        for list in ["/resources", "/requests"] {
            let listed = token.get(list).await.expect(200);
            for id in each(&world.admin.get(list).await.json, "id") {
                let status = token.get(&format!("{list}/{}", text(&id))).await.status;
                assert_eq!(
                    status,
                    if each(&listed, "id").contains(&id) { 200 } else { 403 },
                    "{list} {names:?}"
                );
            }
            let mut found = each(&listed, "name");
            found.sort_by_key(Value::to_string);
            assert_eq!(found, names, "{list}");
        }
        assert_eq!(token.get("/approvals").await.json["items"], json!([]));
        for verb in ["approve", "reject", "cancel"] {
            token.post(&at(&waiting, verb), json!({})).await.expect(403);
        }
    }
    let in_dev = limited(json!({"stages": ["dev"]})).await;
    in_dev.post("/requests", world.order_in("dev", "database", "new", json!({}))).await.expect(202);
    let refusal = in_dev.post("/requests", world.order_in("prod", "database", "new", json!({}))).await;
    assert_has(refusal.expect_problem(403, "forbidden"), "limited to the stage dev");
    for path in ["/resources?stage=prod", "/requests?stage=prod", "/resources?name=large"] {
        assert_has(in_dev.get(path).await.expect_problem(403, "forbidden"), "limited to the stage dev");
    }
}

async fn a_token_for_its_own_resources_gets_at_no_other() {
    let world = World::new().await;
    world.add_stages("", "").await;
    let order = json!({"name": "agent", "scope": "write", "limits": {"own_only": true}});
    let token = world.token(&world.visitor("member").await, order).await;
    world.database_in(&world.member, "dev", "theirs").await;
    world.database_in(&world.member, "staging", "orders").await;
    let own = world.database_in(&token, "dev", "orders").await;
    token.credentials(&own).await;

    let login = async |database: &str| {
        token
            .post(
                "/requests",
                world.order_in("dev", "database-login", "reader", json!({"database": database})),
            )
            .await
    };
    assert_has(login("theirs").await.expect_problem(403, "forbidden"), "cannot pick theirs");
    login("orders").await.expect(202);
    let stack = world.offer("stack", r#"{target: null, components: [{name: login, offering: database-login, inputs: {database: "'theirs'"}}]}"#).await;
    assert_has(
        token
            .post("/requests", world.order_in("dev", &stack, "shop", json!({})))
            .await
            .expect_problem(403, "forbidden"),
        "cannot pick theirs",
    );

    world.define_widget("{type: object, properties: {part: {type: string}}}").await;
    world.define("Part", "{type: object}").await;
    let part = "apiVersion: WORLD.example.com/v1, kind: Part";
    let spec = format!(
        "{{fields: [{{name: part, path: spec.part, pick: {{{part}}}}}], companions: [{{name: part, target: {{{part}}}}}]}}"
    );
    let widget = world.offer("widget", &spec).await;
    world.deliver(&widget, "theirs", json!({})).await;
    let refusal = token.post("/requests", world.order(&widget, "own", json!({"part": "theirs-part"}))).await;
    assert_has(refusal.expect_problem(403, "forbidden"), "cannot pick theirs-part");

    token.post(&format!("{own}/promote"), json!({})).await.expect_problem(403, "forbidden");
    assert_eq!(token.get(&format!("{own}/stages")).await.json["items"][1]["resource"], Value::Null);
    token
        .get(&resource_of(&token.post(&format!("{own}/promote"), json!({"stage": "prod"})).await.expect(202)))
        .await
        .expect(200);
}

async fn the_form_creates_a_short_and_narrow_token() {
    let world = World::new().await;
    world.add_stages("", "").await;
    let session = world.visitor("member").await;
    let fields = [
        ("scope", "write"),
        ("lifetime", "1h"),
        ("offering", "database"),
        ("offering", "database-login"),
        ("stage", "dev"),
        ("no_credentials", "on"),
    ];
    let refused = session.post_form("/tokens", &fields).await;
    assert_eq!(
        refused.attributes("#limits[open] [checked]", "name"),
        ["offering", "offering", "stage", "no_credentials"]
    );
    let form = refused.form().with("name", "agent");
    let fields: Vec<_> = form.fields.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
    let page = session.post_form("/tokens", &fields).await;
    let secret = page.shown("#issued pre");
    let row = page.texts("tbody tr").remove(0);
    for part in [
        &format!("{}…", &secret[..18]),
        "Only database, database-login. Only in dev. No credentials or logs.",
        "Created",
        "Never used",
    ] {
        assert_has(&row, part);
    }
    let token = Client::with_token(&world.url, &secret);
    let resource = world.database_in(&token, "dev", "orders").await;
    token.post(&format!("{resource}/credentials"), json!({})).await.expect(403);
    token.post(&format!("{resource}/shares"), json!({"person": "Auditor", "until": "1d"})).await.expect(403);
    // An older replica looks for the plain hash.
    assert_eq!(
        world.sql(&format!("select count(*)::text from tokens where hash = sha256('{secret}')")).await,
        "0"
    );
    world.move_clock("61 minutes").await;
    token.get("/me").await.expect(401);

    for (order, field, message) in [
        (json!({"limits": {"offerings": ["databse"]}}), "limits.offerings", "Did you mean \"database\"?"),
        (json!({"limits": {"stages": []}}), "limits.stages", "at least one stage"),
        (json!({"limits": {"ownOnly": true}}), "limits.ownOnly", "own_only"),
        (json!({"lifetime": "2y"}), "lifetime", "up to 366 days"),
        (json!({"lifetime": "1h", "days": 1}), "lifetime", "not both"),
    ] {
        let mut order = order;
        order["name"] = json!("wrong");
        assert_has(text(&session.post("/tokens", order).await.errors()[field]), message);
    }
}

async fn a_team_token_is_flagged_when_its_creator_leaves() {
    let mut world = World::unstarted().await;
    let issuer = Issuer::start(&mut world).await;
    world.start().await;
    let creator = issuer.sign_in(&world, "developer", &["payments"]).await;
    let token = world.token(&creator, json!({"name": "ci", "team": world.team, "days": 90})).await;
    let warnings = async || {
        let (member, admin) = (world.visitor("member").await, world.visitor("admin").await);
        let pages = [
            member.page("/tokens").await,
            member.page(&format!("/teams/{}", world.team)).await,
            admin.page("/admin/teams").await,
        ];
        let listed =
            member.get("/tokens").await.json["items"][0]["warning"].as_str().unwrap_or_default().to_owned();
        assert_eq!(pages.map(|page| page.shown(".token-warning")), [listed.as_str(); 3]);
        listed
    };
    assert_eq!(warnings().await, "");
    world.move_clock("31 days").await;
    assert_has(warnings().await, "has not signed in for a long time");
    let moved = issuer.sign_in(&world, "developer", &["search"]).await.get("/me").await.json;
    assert_has(warnings().await, "Its creator, developer, has left the team.");
    world
        .visitor("admin")
        .await
        .post(&format!("/people/{}/offboard", text(&moved["id"])), json!({}))
        .await
        .expect(200);
    assert_has(warnings().await, "has been offboarded");
    token.get("/me").await.expect(200);
}
