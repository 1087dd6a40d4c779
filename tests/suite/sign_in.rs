//! OpenID Connect and sessions.

use crate::support::{issuer::new_key, *};

tests![
    people_sign_in_through_a_real_provider[Chromium, Npm],
    a_bad_answer_signs_nobody_in,
    strangers_cannot_fill_the_database,
    groups_are_found_wherever_the_provider_puts_them,
    the_claims_of_real_providers_are_taken,
    sessions_end_and_roles_follow_the_team,
];

async fn people_sign_in_through_a_real_provider() {
    let mut world = World::unstarted().await;
    let (port, script) = (free_port(), node::folder().await.join("provider.mjs"));
    let _provider = Process::start(&mut tied(
        "node",
        &[script.to_str().unwrap(), &port.to_string(), &format!("{}/sign-in/callback", world.url)],
    ));
    until!(tokio::net::TcpStream::connect(("127.0.0.1", port)).await.is_ok());
    world.set("AUTOMAT_OIDC_ISSUER", &format!("http://127.0.0.1:{port}"));
    world.set("AUTOMAT_OIDC_CLIENT_ID", "automat");
    world.set("AUTOMAT_OIDC_CLIENT_SECRET", "a secret/with+signs");
    world.set("AUTOMAT_OIDC_SCOPES", "profile access");
    world.set("AUTOMAT_OIDC_GROUPS_CLAIM", "access.groups");
    world.set("AUTOMAT_CONTACT", "#platform-help");
    world.start().await;

    let browser = Browser::open(&world.url).await;
    browser.go("/offerings/database").await;
    browser.click("#provider").await;
    browser.click("#developer").await;
    browser.sees("h1", "PostgreSQL database").await;
    browser.sees(".account", "The developer").await;
    assert_eq!(browser.run("return document.cookie").await, "");
    browser.click("#open-account").await;
    browser.click(".account button").await;
    browser.click("#provider-sign-out").await;
    browser.sees("body", "sign me out").await;
    browser.go("/").await;

    browser.client.delete_all_cookies().await.unwrap();
    browser.click("#provider").await;
    browser.click("#newcomer").await;
    browser.sees("main", "Ask #platform-help").await;
    browser.sees("main", "Your groups: interns").await;
}

async fn a_bad_answer_signs_nobody_in() {
    let mut world = World::unstarted().await;
    let issuer = Issuer::start(&mut world).await;
    world.start().await;
    let refused = |reply: Reply, why: &str| {
        assert_eq!((reply.status, reply.headers.get("set-cookie")), (403, None), "{why}");
        assert_has(reply.shown("[role=alert]").to_lowercase(), why);
    };
    for (claims, why) in [
        (json!({"aud": "another-app"}), "audience"),
        (json!({"aud": ["automat", "another-app"]}), "another-app"),
        (json!({"aud": ["automat", "another-app"], "azp": "another-app"}), "another-app"),
        (json!({"email_verified": 3}), "3"),
        (json!({"nonce": "another"}), "nonce"),
        (json!({"nonce": null}), "nonce"),
        (json!({"iss": "http://127.0.0.1:1"}), "issuer"),
        (json!({"exp": 1_600_000_000}), "expired"),
        (json!({"alg": "none"}), "signature"),
    ] {
        refused(issuer.attempt(&world, claims).await, why);
    }
    let rotated = new_key();
    issuer.script.lock().unwrap().signing = rotated.clone();
    refused(issuer.attempt(&world, json!({})).await, "signature");
    assert_eq!(
        (world.audited("session.refused").await.len(), world.sql("select count(*) from sessions").await),
        (10, "0".into())
    );
    issuer.script.lock().unwrap().published = rotated;

    let (own, other) = (
        issuer.visit(&world, "/requests", json!({})).await,
        issuer.visit(&world, "https://example.com/", json!({})).await,
    );
    refused(other.browser.page(&own.callback).await, "not started in this browser");
    assert_eq!(own.browser.page(&own.callback).await.header("location"), "/requests");
    refused(own.browser.page(&own.callback).await, "used already");
    assert_eq!(other.browser.page(&other.callback).await.header("location"), "/");

    let mut closed = automat(&["serve"]);
    let output = closed.envs(&shared().await.env).env_remove("AUTOMAT_DEV_SIGN_IN").output().await.unwrap();
    assert_has(String::from_utf8(output.stderr).unwrap(), "Nobody could sign in");
}

async fn strangers_cannot_fill_the_database() {
    let mut world = World::unstarted().await;
    let issuer = Issuer::start(&mut world).await;
    world.start().await;
    let refuse = async || {
        let back = issuer.visit(&world, "/", json!({})).await;
        assert_eq!(back.browser.page(&format!("{}&error=denied", back.callback)).await.status, 403);
    };
    for _ in 0..35 {
        refuse().await;
    }
    assert_eq!(world.audited("session.refused").await.len(), 30);
    world.move_clock("61 minutes").await;
    refuse().await;
    assert_eq!(world.audited("session.refused").await.len(), 31);

    let long = format!("/{}", "a".repeat(60_000));
    issuer.visit(&world, &long, json!({})).await;
    assert!(!world.dump().await.contains(&long[..5000]));
}

async fn groups_are_found_wherever_the_provider_puts_them() {
    let mut world = World::unstarted().await;
    let issuer = Issuer::start(&mut world).await;
    world.set("AUTOMAT_URL", "https://portal.example.com");
    world.start().await;
    let me = async |claims: Value| {
        issuer.attempt(&world, claims).await.holder(&world.url).get("/me").await.expect(200)
    };

    let first = me(json!({"groups": "payments-leads", "email": "same@example.com"})).await;
    assert_eq!(first["teams"], json!([{"name": world.team, "role": "approver"}]));
    issuer.script.lock().unwrap().userinfo = json!({"sub": "developer", "groups": ["auditors"]});
    let renamed = me(json!({"groups": null, "name": "Renamed"})).await;
    assert_eq!(
        (&renamed["id"], &renamed["name"], &renamed["auditor"], &renamed["teams"]),
        (&first["id"], &json!("Renamed"), &json!(true), &json!([]))
    );
    assert_ne!(me(json!({"sub": "another", "email": "same@example.com"})).await["id"], first["id"]);
    assert_has(
        issuer.attempt(&world, json!({"sub": "another", "groups": null})).await.text,
        "about someone else",
    );

    let overage = issuer.attempt(&world, json!({"groups": null, "_claim_names": {"groups": "src1"}})).await;
    assert_has(overage.holder(&world.url).page("/").await.shown("main"), "left your groups out");
    for attribute in ["__Host-", "HttpOnly", "SameSite=Lax", "Secure"] {
        assert_has(overage.cookie(), attribute);
    }
}

async fn the_claims_of_real_providers_are_taken() {
    let mut world = World::unstarted().await;
    let issuer = Issuer::start(&mut world).await;
    let mail = Receiver::mail().await;
    world.set("AUTOMAT_SMTP_URL", &format!("smtp://{}", mail.address));
    world.set("AUTOMAT_SMTP_FROM", "automat@example.com");
    world.start().await;
    let sign_in = async |world: &World, mut claims: Value| {
        claims["email"] = json!("developer@example.com");
        issuer.attempt(world, claims).await.holder(&world.url)
    };
    for claims in [
        json!({"updated_at": "2030-01-31T14:00:00.000Z"}),
        json!({"email_verified": "true"}),
        json!({"aud": ["automat", "the-project"], "azp": "automat"}),
    ] {
        assert_eq!(
            sign_in(&world, claims).await.get("/me").await.expect(200)["email"],
            "developer@example.com"
        );
    }
    for unverified in [json!(false), json!("false")] {
        let page = sign_in(&world, json!({"email_verified": unverified})).await.page("/notifications").await;
        assert_has(page.shown("#no-address"), "no verified address");
    }
    assert_has(world.portal.as_ref().unwrap().log(), "AUTOMAT_OIDC_TRUST_UNVERIFIED_EMAIL");

    // Another process ends the session, and has only the database and the cookie to go by.
    let leaving = sign_in(&world, json!({})).await;
    let stored = world.dump().await;
    world.stop(nix::sys::signal::Signal::SIGTERM).await;
    world.set("AUTOMAT_OIDC_TRUST_UNVERIFIED_EMAIL", "true");
    world.start().await;
    let left = leaving.post_form("/sign-out", &[]).await;
    let sign_out_link = async || {
        Client::new(&world.url)
            .page(left.header("location"))
            .await
            .attributes("#provider-sign-out", "href")
            .remove(0)
    };
    let link = sign_out_link().await;
    let (_, hint) = link.split_once("id_token_hint=").unwrap();
    assert_eq!(hint.split('.').count(), 3);
    assert!(!stored.contains(hint) && !stored.contains(&hex::encode(hint)));
    leaving.get("/me").await.expect(401);
    world.move_clock("16 minutes").await;
    assert!(!sign_out_link().await.contains("id_token_hint"));

    let me = sign_in(&world, json!({"email_verified": false})).await.get("/me").await.expect(200);
    assert_eq!(me["email"], "developer@example.com");
    let person = format!("/people/{}", text(&me["id"]));
    let before = world.admin.post(&format!("{person}/offboard"), json!({})).await.expect(200);
    assert_eq!(issuer.attempt(&world, json!({})).await.status, 403);
    assert_eq!(world.admin.get(&person).await.json["signed_in_at"], before["signed_in_at"]);
}

async fn sessions_end_and_roles_follow_the_team() {
    let world = World::new().await;
    let (idle, busy) = (world.visitor("member").await, world.visitor("member").await);
    for hours in [1.5, 3.0, 4.5, 6.0, 7.5, 9.0, 10.5, 11.9] {
        world.move_clock(&format!("{hours} hours")).await;
        busy.get("/me").await.expect(200);
        // A page that only keeps itself current is no use of the session.
        idle.with_header("hx-request", "true").get("/me").await.expect(if hours < 2.0 { 200 } else { 401 });
    }
    world.move_clock("12.1 hours").await;
    busy.get("/me").await.expect(401);

    let resource = world.ready("database", "orders", json!({})).await;
    let mut events = world.member.events(&format!("/api/v1{resource}/events")).await;
    events.next().await.unwrap();
    world.kubectl.patch(&format!("team {}", world.team), json!({"spec": {"members": ["search"]}})).await;
    assert_eq!(events.next().await, None);
    world.member.get(&resource).await.expect(404);
    world.outsider.get(&resource).await.expect(200);
}
