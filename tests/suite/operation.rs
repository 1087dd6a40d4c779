//! Running the portal in production: proxies, settings, logs, metrics, outages and the doctor.

use nix::sys::signal::Signal;

use crate::support::*;

tests![
    it_works_under_a_sub_path[Chromium],
    a_private_authority_is_trusted_only_when_named,
    all_mistakes_in_the_settings_are_named_at_once,
    logs_and_metrics_follow_a_request_and_an_outage,
    the_doctor_says_how_to_mend,
    replicas_migrate_together_and_refuse_a_newer_schema,
    the_backup_in_the_docs_restores_whole,
];

async fn it_works_under_a_sub_path() {
    let mut world = World::unstarted().await;
    let url = format!("{}/tools/portal", world.url);
    world.set("AUTOMAT_URL", &format!("{url}/"));
    (world.member, world.admin) = (world.member.at(&url), world.admin.at(&url));
    world.start().await;
    let reply = world.try_request("database", "first", json!({})).await;
    assert!(reply.header("location").starts_with("/tools/portal/api/v1/requests/"));
    let address = regex::Regex::new(r#"\S+="/[^"]*"#).unwrap();
    for path in [
        "",
        "/",
        "/admin",
        "/audit",
        "/resources",
        &resource_of(&reply.json),
        "/offerings/database",
        "/nowhere",
    ] {
        let page = world.admin.page(path).await;
        assert_eq!(page.status, if path == "/nowhere" { 404 } else { 200 }, "{path}");
        let stray: Vec<_> = address
            .find_iter(&page.text)
            .map(|found| found.as_str())
            .filter(|found| !found.contains("=\"/tools/portal/") && !found.starts_with("value="))
            .collect();
        assert_eq!(stray, [""; 0], "{path}");
    }

    let browser = Browser::open(&url).await;
    browser.go("/resources").await;
    browser.click("button[value=member]").await;
    browser.sees("main", "first").await;
    // This row arrives by the stream.
    world.ready("database", "second", json!({})).await;
    browser.sees("main", "second").await;
    browser.click("main tbody a").await;
    browser.sees("#inspection", "Database").await;
}

async fn a_private_authority_is_trusted_only_when_named() {
    let mut world = World::unstarted().await;
    let (issuer, _its_proxy) = Issuer::start_with_tls(&mut world).await;
    let plain = world.settings["AUTOMAT_DATABASE_URL"].clone();
    let server = url::Url::parse(&plain).unwrap().port().map(|port| format!("127.0.0.1:{port}")).unwrap();
    let (database, front) =
        (Proxy::with_tls(&server).await, Proxy::with_tls(&world.settings["AUTOMAT_LISTEN"]).await);
    world.set(
        "AUTOMAT_DATABASE_URL",
        &format!("{}?sslmode=verify-full", plain.replace(&server, &database.address)),
    );
    world.set("AUTOMAT_URL", &format!("https://{}", front.address));
    let (_, distrust) = world.cli(&["doctor"]).await;
    ["FAILED  database", "FAILED  identity provider", "SSL_CERT_FILE"]
        .iter()
        .for_each(|part| assert_has(&distrust, part));

    world.set("SSL_CERT_FILE", &Proxy::authority().await);
    world.start().await;
    assert_has(issuer.attempt(&world, json!({})).await.header("set-cookie"), "Secure");
    world.set("AUTOMAT_TOKEN", &shared().await.env["AUTOMAT_TOKEN"]);
    let (code, said) = world.cli(&["request", "database", "orders", "--wait"]).await;
    assert_eq!(code, 0, "{said}");
    assert_has(said, &format!("https://{}/requests/", front.address));
}

async fn all_mistakes_in_the_settings_are_named_at_once() {
    let settings = [
        ("AUTOMAT_SESSION_IDLE", "soon"),
        ("AUTOMAT_WRITES_PER_MINUTE", "-1"),
        ("AUTOMAT_AUDIT_KEY", "hush"),
        ("AUTOMAT_SMTP_URL", "hush"),
        ("AUTOMAT_DEV_SIGN_IN", "banana"),
        ("AUTOMAT_OIDC_ISSUER", "id.example.com"),
    ];
    let output =
        automat(&["serve", "--listen=here:there", "--log-format=xml"]).envs(settings).output().await.unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    for name in settings.iter().map(|(name, _)| *name).chain([
        "AUTOMAT_LOG_FORMAT",
        "AUTOMAT_LISTEN",
        "AUTOMAT_DATABASE_URL",
        "AUTOMAT_OIDC_CLIENT_ID",
        "AUTOMAT_URL",
    ]) {
        assert_eq!(said.lines().filter(|line| line.starts_with(name)).count(), 1, "{name} in {said}");
    }
    assert!(!output.status.success() && !said.contains("hush"));
}

async fn logs_and_metrics_follow_a_request_and_an_outage() {
    let mut world = World::unstarted().await;
    world.set("AUTOMAT_LOG_FORMAT", "json");
    let (cluster, database) = (world.cluster_through_proxy().await, world.database_through_proxy().await);
    world.start().await;
    let visitor = Client::new(&world.url);
    let reading = async |series: &str| {
        let text = visitor.page("/metrics").await.text;
        text.lines().find_map(|line| line.strip_prefix(&format!("automat_{series} "))?.parse::<f64>().ok())
    };
    let reply = world.try_request("database", "orders", json!({})).await;
    let resource = resource_of(&reply.json);
    world.health(&resource, "ready").await;
    let log: Vec<Value> = world
        .portal
        .as_ref()
        .unwrap()
        .log()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert!(log.iter().any(|line| line["request_id"] == reply.header("x-request-id")
        && line["message"] == "POST /api/v1/requests 202"));

    let mut stream = world.member.events(&format!("/api/v1{resource}/events")).await;
    stream.next().await.unwrap();
    world.member.page("/orders").await;
    for series in [
        r#"http_requests_total{method="POST",route="/api/v1/requests",status="202"}"#,
        r#"deliveries_total{outcome="delivered"}"#,
        r#"resources{health="ready"}"#,
        "open_streams",
        "database_up",
    ] {
        assert_eq!(reading(series).await, Some(1.0), "{series}");
    }
    let metrics = visitor.page("/metrics").await.text;
    assert!(
        ![&world.id, "orders", text(&reply.json["resource_id"])]
            .iter()
            .any(|private| metrics.contains(private)),
        "{metrics}"
    );

    let waiting = world.try_request("database", "large", json!({"size": "large"})).await.expect(202);
    cluster.cut();
    world.approver.post(&at(&waiting, "approve"), json!({})).await.expect(200);
    until!(reading("watch_lag_seconds").await > Some(0.0) && reading("queue_age_seconds").await > Some(0.0));
    assert_eq!(
        (
            visitor.page("/readyz").await.status,
            world.admin.get("/audit").await.status,
            world.member.get("/requests").await.status
        ),
        (200, 200, 200)
    );
    world.try_request("database", "other", json!({})).await.expect_problem(503, "cluster_unreachable");
    cluster.restore();
    world.state(&waiting, "delivered").await;

    for fail in [Proxy::stall, Proxy::cut] {
        fail(&database);
        // A connection that was in use a moment ago is not pinged, so the first query can still wait for the link.
        let answer =
            || tokio::time::timeout(std::time::Duration::from_secs(10), world.member.get("/requests"));
        until!(answer().await.map(|reply| reply.expect_problem(503, "database_unreachable")).is_ok());
        assert_eq!((visitor.page("/readyz").await.status, visitor.page("/healthz").await.status), (503, 200));
        assert_eq!(reading("database_up").await, Some(0.0));
    }
    database.restore();
    until!(visitor.page("/readyz").await.status == 200);
    let mut stream = world.member.events(&format!("/api/v1{resource}/events")).await;
    assert!(world.stop(Signal::SIGTERM).await);
    while stream.next().await.is_some() {}
}

async fn the_doctor_says_how_to_mend() {
    let world = World::new().await;
    let doctor = async || {
        let output = automat(&["doctor"]).envs(&world.settings).output().await.unwrap();
        (output.status.success(), String::from_utf8(output.stdout).unwrap())
    };
    let (is_well, said) = doctor().await;
    assert!(is_well, "{said}");
    [
        "database: reachable and up to date",
        "cluster local: v1.",
        "rights: enough",
        "offering database on local: ready",
    ]
    .iter()
    .for_each(|part| assert_has(&said, part));

    world.define("Widget", "{type: object}").await;
    let widget = world.draft_offering("widget", "{}").await;
    let remedy = world.condition(&format!("offering {widget}"), "RightsMissing").await;
    world.apply("{apiVersion: automat.internal/v1alpha1, kind: RemoteCluster, metadata: {name: far-WORLD}, spec: {kubeconfigSecret: absent}}").await;
    let (is_well, said) = doctor().await;
    assert!(!is_well);
    assert_has(&said, &format!("FAILED  offering {widget} on local: {remedy}"));
    assert_has(&said, "Check the Secret absent in the namespace automat");
}

async fn replicas_migrate_together_and_refuse_a_newer_schema() {
    let world = World::unstarted().await;
    world.sql("drop schema public cascade; create schema public").await;
    let together = futures::future::join_all([(); 3].map(|()| world.cli(&["migrate"]))).await;
    assert!(together.iter().all(|(code, _)| *code == 0), "{together:?}");
    world.sql("insert into _sqlx_migrations values (9999, 'from the future', now(), true, '', 0)").await;
    let (code, said) = world.cli(&["serve"]).await;
    assert_eq!(code, 1);
    assert_has(said, "schema version 9999, which this Automat does not know. Run a newer one.");
}

async fn the_backup_in_the_docs_restores_whole() {
    let mut world = World::new().await;
    let resource = world.ready("database", "orders", json!({})).await;
    world.stop(Signal::SIGTERM).await;
    shared().await.as_superuser(&format!("create database {}_restored owner automat", world.id)).await;
    let restored = format!("{}_restored", world.settings["AUTOMAT_DATABASE_URL"]);
    // As an administrator may have, for a role that is not allowed to.
    let as_superuser =
        format!("{}{}_restored", shared().await.superuser_url().trim_end_matches("postgres"), world.id);
    sql(&as_superuser, "create extension pg_trgm").await.unwrap();
    let lines =
        include_str!("../../docs/operators/install.md").lines().filter(|line| line.starts_with("pg_"));
    let script = format!(
        "cd {}; PATH=$AUTOMAT_TOOLS_DIR:$PATH\n{}",
        world.folder.path().display(),
        lines.collect::<Vec<_>>().join("\n")
    );
    let output = tied("sh", &["-ec", &script])
        .envs(&world.settings)
        .env("EMPTY_DATABASE_URL", &restored)
        .output()
        .await
        .unwrap();
    assert!(output.status.success(), "{output:?}");

    world.set("AUTOMAT_DATABASE_URL", &restored);
    assert_eq!(world.miscounted().await, "");
    world.start().await;
    world.health(&resource, "ready").await;
    assert_eq!(
        (world.audited("request.delivered").await.len(), world.cli(&["audit", "verify"]).await.0),
        (1, 0)
    );
}
