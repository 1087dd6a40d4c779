//! Pipelines that call with their own OIDC tokens.

use hmac::{Hmac, KeyInit, Mac};

use crate::{
    client::{complaint, printed},
    support::{ci_issuer::base64, *},
};

tests![
    a_token_is_verified_before_any_entry_sees_it,
    keys_follow_rotation_and_an_outage_stays_with_its_issuer,
    a_workload_is_recorded_and_never_approves,
    entries_apply_in_order_and_end_at_once,
    an_entry_reaches_the_open_stages_or_those_that_it_names,
];

const SUBJECT: &str = "repo:example/shop:pull_request";

async fn a_token_is_verified_before_any_entry_sees_it() {
    let world = World::new().await;
    let (issuer, stranger) = (CiIssuer::start().await, CiIssuer::start().await);
    world.change_team(&format!("trust: [{}]", issuer.entry("ci", ""))).await;
    let good = issuer.token(&world, json!({}));
    let me = Client::with_token(&world.url, &good).get("/me").await.expect(200);
    assert_eq!(
        json!([me["name"], me["subject"], me["teams"], me["limits"]["credentials"]]),
        json!(["ci", SUBJECT, [{"name": world.team, "role": "member"}], false])
    );
    issuer.job(&world, json!({"aud": ["other", format!("{}/", world.url)]})).get("/me").await.expect(200);

    let now = chrono::Utc::now().timestamp();
    let [_, claims, signature] = good.split('.').collect::<Vec<_>>()[..] else { panic!() };
    let with_header = |header: Value| format!("{}.{claims}", base64(header.to_string()));
    let symmetric = with_header(json!({"alg": "HS256", "kid": "symmetric"}));
    let mac = Hmac::<sha2::Sha256>::new_from_slice(b"published").unwrap().chain_update(&symmetric).finalize();
    let other_claims = issuer.token(&world, json!({"sub": "other"}));
    for (token, why) in [
        (issuer.token(&world, json!({"aud": "https://other.example.com"})), "audience must be"),
        (issuer.token(&world, json!({"aud": null})), "lacks the claim aud"),
        (issuer.token(&world, json!({"exp": now - 60})), "has expired"),
        (issuer.token(&world, json!({"exp": null})), "lacks the claim exp"),
        (issuer.token(&world, json!({"nbf": now + 600})), "not valid yet"),
        (issuer.token(&world, json!({"repository": "example/other"})), "no trust entry accepts"),
        (issuer.token(&world, json!({"repository": null})), "no trust entry accepts"),
        (stranger.token(&world, json!({})), "No Team has a valid trust entry"),
        (stranger.token(&world, json!({"iss": issuer.url})), "verifies its signature"),
        (format!("{}.{signature}", other_claims.rsplit_once('.').unwrap().0), "verifies its signature"),
        (format!("{symmetric}.{}", base64(mac.into_bytes())), "verifies its signature"),
        (format!("{}.", with_header(json!({"alg": "none", "kid": "1"}))), "nor a signed JWT"),
        ("a.b.c".into(), "nor a signed JWT"),
    ] {
        assert_has(
            Client::with_token(&world.url, &token).get("/me").await.expect_problem(401, "unauthenticated"),
            why,
        );
    }
    assert_eq!((issuer.fetches(), stranger.fetches()), (1, 0));

    let expired = world.file("token", issuer.token(&world, json!({"exp": now - 60})) + "\r\n");
    assert_has(
        complaint(&world, &format!("AUTOMAT_TOKEN= AUTOMAT_TOKEN_FILE={expired} automat list")).await,
        "It has expired",
    );
    assert_has(
        complaint(&world, "AUTOMAT_TOKEN= AUTOMAT_TOKEN_FILE=absent automat list").await,
        "Cannot read absent",
    );
    assert_has(complaint(&world, "AUTOMAT_TOKEN= GITHUB_ACTIONS=true automat list").await, "id-token: write");
}

async fn keys_follow_rotation_and_an_outage_stays_with_its_issuer() {
    let world = World::new().await;
    let [flooded, down, hanging] =
        [CiIssuer::start().await, CiIssuer::start().await, CiIssuer::start().await];
    world
        .change_team(&format!(
            "trust: [{}, {}, {}]",
            flooded.entry("a", ""),
            down.entry("b", ""),
            hanging.entry("c", "")
        ))
        .await;
    let before = flooded.job(&world, json!({}));
    before.get("/me").await.expect(200);
    flooded.rotate();
    flooded.job(&world, json!({})).get("/me").await.expect(200);
    before.get("/me").await.expect(401);
    let started = std::time::Instant::now();
    for number in 0..40 {
        flooded.job(&world, json!({"kid": format!("unknown-{number}")})).get("/me").await.expect(401);
    }
    assert!(
        flooded.fetches() as u64 <= 4 + started.elapsed().as_secs() / 10,
        "{} fetches",
        flooded.fetches()
    );
    flooded.job(&world, json!({})).get("/me").await.expect(200);

    down.job(&world, json!({})).get("/me").await.expect(200);
    down.proxy.cut();
    down.job(&world, json!({"kid": "next"})).get("/me").await.expect_problem(503, "issuer_unreachable");
    down.job(&world, json!({})).get("/me").await.expect(200);

    hanging.proxy.stall();
    let stuck = hanging.job(&world, json!({}));
    let stuck = futures::future::join_all((0..30).map(|_| stuck.get("/me")));
    let others = async {
        flooded.job(&world, json!({})).get("/resources").await.expect(200);
        world.member.get("/resources").await.expect(200);
    };
    for reply in tokio::join!(stuck, others).0 {
        assert_has(reply.expect_problem(503, "issuer_unreachable"), "no response within 5 s");
    }
    hanging.proxy.restore();
    until!(hanging.job(&world, json!({})).get("/me").await.status == 200);
}

async fn a_workload_is_recorded_and_never_approves() {
    let mut world = World::unstarted().await;
    let provider = Issuer::start(&mut world).await;
    world.start().await;
    let issuer = CiIssuer::start().await;
    world.change_team(&format!("trust: [{}]", issuer.entry("deploy", "triggeredBy: actor"))).await;
    issuer.job(&world, json!({})).get("/me").await.expect(401);
    let job = issuer.job(&world, json!({"actor": "Lead-On-GitHub"}));
    let request =
        job.post("/requests", world.order("database", "orders", json!({"size": "large"}))).await.expect(202);
    assert_eq!(
        json!([request["requested_by"]["name"], request["requested_by"]["subject"], request["triggered_by"]]),
        json!(["deploy", SUBJECT, "Lead-On-GitHub"])
    );

    world.approver.notified("approval_needed").await;

    // The person signs in for the first time only now.
    let claims = json!({"sub": "lead", "preferred_username": "lead-on-github", "groups": ["payments-leads"]});
    let lead = provider.attempt(&world, claims).await.holder(&world.url);
    assert_has(
        lead.post(&at(&request, "approve"), json!({})).await.expect_problem(403, "forbidden"),
        "You started the job",
    );
    assert_eq!(lead.get("/approvals").await.json["items"], json!([]));
    assert_eq!(lead.page("/approvals").await.shown("nav [href$=approvals] .count"), "");
    assert_eq!(each(&world.approver.get("/approvals").await.json, "name"), ["orders"]);
    let again =
        job.post("/requests", world.order("database", "again", json!({"size": "large"}))).await.expect(202);
    world.approver.post(&at(&again, "reject"), json!({})).await.expect(200);
    lead.notified("decided").await;
    assert!(!each(&lead.get("/notifications").await.json, "event").contains(&json!("approval_needed")));
    let claims = json!({"sub": "ldap", "name": "From LDAP", "email": "ldap@example.com", "email_verified": false, "groups": ["payments-leads"]});
    let unverified = provider.attempt(&world, claims).await.holder(&world.url);
    let theirs = issuer
        .job(&world, json!({"actor": "ldap@example.com"}))
        .post("/requests", world.order("database", "theirs", json!({"size": "large"})))
        .await;
    unverified.post(&at(&theirs.expect(202), "approve"), json!({})).await.expect(403);
    let members = world.try_request("database", "other", json!({"size": "large"})).await.expect(202);
    for verb in ["approve", "reject", "break-glass"] {
        assert_has(
            job.post(&at(&members, verb), json!({"comment": "Go."})).await.expect_problem(403, "forbidden"),
            "never decides",
        );
    }
    job.post("/tokens", json!({"name": "lasting", "team": world.team})).await.expect(403);
    world.approver.post(&at(&request, "approve"), json!({})).await.expect(200);
    world.health(&resource_of(&request), "ready").await;
    job.post(&format!("{}/credentials", resource_of(&request)), json!({}))
        .await
        .expect_problem(403, "forbidden");

    world
        .change_team(&format!("trust: [{}]", issuer.entry("deploy", "triggeredBy: actor, credentials: true")))
        .await;
    let share = job
        .post(
            &format!("{}/shares", resource_of(&request)),
            json!({"person": "lead-on-github", "until": "1d"}),
        )
        .await;
    assert_has(text(&share.errors()["person"]), "with yourself");
    world.change_team(&format!("trust: [{}]", issuer.entry("deploy", ""))).await;

    let entry = world.audited("request.submitted").await.pop().unwrap();
    assert_eq!(entry["actor"], request["requested_by"]);
    assert_eq!(
        entry["detail"]["workload"],
        json!({"issuer": issuer.url, "subject": SUBJECT, "triggered_by": "Lead-On-GitHub"})
    );
    for page in ["/audit", "/requests", &at(&request, ""), &resource_of(&request)] {
        assert_has(world.admin.page(page).await.shown("main"), SUBJECT);
    }
    assert_has(printed(&world, "automat history").await, &format!("deploy ({SUBJECT})"));
    assert_has(
        world.member.page(&format!("/teams/{}", world.team)).await.shown("#trust"),
        "No credentials or logs.",
    );
    assert_eq!(world.cli(&["audit", "verify"]).await.0, 0);
}

async fn entries_apply_in_order_and_end_at_once() {
    let world = World::new().await;
    let issuer = CiIssuer::start().await;
    let resource = world.ready("database", "orders", json!({})).await;
    let (narrow, wide) = (issuer.entry("narrow", "offerings: [dev-environment]"), issuer.entry("wide", ""));
    world.change_team(&format!("trust: [{narrow}, {wide}]")).await;
    let other = format!("team {}", world.other_team);
    world.kubectl.patch(&other, json!({"spec": {"trust": [yaml(&issuer.entry("search", ""))]}})).await;
    world.condition(&other, "Ready").await;
    let job = issuer.job(&world, json!({}));
    assert_has(
        job.get(&resource).await.expect_problem(403, "forbidden"),
        "limited to the offering dev-environment",
    );
    let as_other = format!(
        "AUTOMAT_TOKEN={} automat request database index --team {} -o json",
        issuer.token(&world, json!({})),
        world.other_team
    );
    assert_eq!(yaml(&printed(&world, &as_other).await)["requested_by"]["name"], "search");

    world.change_team(&format!("trust: [{wide}, {narrow}]")).await;
    let mut events = job.events(&format!("/api/v1{resource}/events")).await;
    events.next().await.unwrap();
    world.kubectl.patch(&other, json!({"spec": {"trust": []}})).await;
    world.condition(&other, "Ready").await;
    world.change_team("trust: []").await;
    job.get("/me").await.expect(401);
    assert_eq!(events.next().await, None);

    let broken = json!([{"name": "ci", "issuer": issuer.url, "when": "repository == 'example/shop'"}]);
    world.kubectl.patch(&format!("team {}", world.team), json!({"spec": {"trust": broken}})).await;
    assert_has(world.condition(&format!("team {}", world.team), "Invalid").await, "spec.trust[0].when");
    job.get("/me").await.expect(401);
    world.try_request("database", "still", json!({})).await.expect(202);
    let trust = json!([broken[0], {"name": "all", "issuer": issuer.url, "when": "true", "stages": ["dev"]}]);
    let team = json!({"apiVersion": "automat.internal/v1alpha1", "kind": "Team", "metadata": {"name": "a"}, "spec": {"namespace": "a", "trust": trust}});
    let (code, said) = world.cli(&["offering", "check", &world.file("team.yaml", team.to_string())]).await;
    assert_eq!(code, 1);
    for part in ["no variable \"repository\"", "reads no claim", "no stage \"dev\""] {
        assert_has(&said, part);
    }
}

async fn an_entry_reaches_the_open_stages_or_those_that_it_names() {
    let world = World::new().await;
    let issuer = CiIssuer::start().await;
    world.add_stages("credentialReaders: [payments-leads]", "requesters: [payments-leads]").await;
    let mut resources = Vec::new();
    for stage in ["dev", "staging", "prod"] {
        resources.push((stage, world.database_in(&world.approver, stage, "orders").await));
    }
    let job = issuer.job(&world, json!({}));
    for (keys, expected) in [
        ("credentials: true", [[200, 200, 200], [200, 200, 403], [403, 403, 403]]),
        ("stages: [prod]", [[403, 403, 403], [403, 403, 403], [200, 200, 403]]),
        ("stages: [prod], credentials: true", [[403, 403, 403], [403, 403, 403], [200, 200, 200]]),
    ] {
        world.change_team(&format!("trust: [{}]", issuer.entry("ci", keys))).await;
        for ((stage, resource), expected) in resources.iter().zip(expected) {
            let statuses = [
                job.get(resource).await.status,
                job.post("/requests?dry_run=true", world.order_in(stage, "database", "new", json!({})))
                    .await
                    .status,
                job.post(&format!("{resource}/credentials"), json!({})).await.status,
            ];
            assert_eq!(statuses, expected, "{keys} in {stage}");
        }
    }
}
