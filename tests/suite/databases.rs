//! The `Database` controller, through the portal.

use crate::support::*;

tests![
    credentials_open_their_own_database_and_no_other,
    what_is_changed_behind_its_back_is_repaired,
    a_vanished_database_is_reported_and_not_made_again,
    deletion_drops_the_database_and_keeps_the_history,
    a_database_waits_for_its_server,
];

/// Has the controller look now, rather than on its next round.
async fn poke(world: &World, name: &str) {
    world
        .kubectl
        .run(&format!(
            "annotate databases.automat.internal {name} --overwrite -n {} poke={}",
            world.namespace,
            rand::random::<u32>()
        ))
        .await;
}

async fn credentials_open_their_own_database_and_no_other() {
    let world = World::new().await;
    let ours =
        world.member.credentials(&world.ready("database", "orders", json!({"size": "medium"})).await).await;
    let request = world
        .outsider
        .post("/requests", json!({"offering": "database", "team": world.other_team, "name": "orders"}))
        .await
        .expect(202);
    let resource = resource_of(&request);
    world.health(&resource, "ready").await;
    let theirs = world.outsider.credentials(&resource).await;

    let (uri, name) = (text(&ours["uri"]), text(&ours["dbname"]));
    assert_eq!(
        sql(uri, "create table t as select 'kept' as note; select note from t").await.unwrap(),
        "kept"
    );
    let rights = "select (rolconnlimit, rolsuper, rolcreatedb, rolcreaterole)::text from pg_roles where rolname = current_user";
    assert_eq!(sql(uri, rights).await.unwrap(), "(50,f,f,f)");
    for other in [text(&theirs["dbname"]), &world.id, "automat", "postgres", "template1"] {
        let refusal =
            sql(&uri.replace(&format!("/{name}?"), &format!("/{other}?")), "select 1").await.unwrap_err();
        assert_has(refusal, "permission denied for database");
    }

    let table = world.kubectl.run("get databases -A").await;
    assert_eq!(
        table.split_whitespace().take(8).collect::<Vec<_>>(),
        ["NAMESPACE", "NAME", "SIZE", "SERVER", "DATABASE", "READY", "REASON", "AGE"]
    );
    let row: Vec<_> =
        table.lines().find(|line| line.starts_with(&world.namespace)).unwrap().split_whitespace().collect();
    assert_eq!(row[1..7], ["orders", "medium", "local", name, "True", "Available"]);
    assert!(!shared().await.controller_log().await.contains(text(&ours["password"])));

    // One tenant cannot hold up another's deletion.
    sql(uri, &format!("grant select on t to {}", text(&theirs["username"]))).await.unwrap();
    world.outsider.delete(&resource).await.expect(202);
    world.health(&resource, "deleted").await;
    assert!(sql(text(&theirs["uri"]), "select 1").await.is_err());
}

async fn what_is_changed_behind_its_back_is_repaired() {
    let world = World::new().await;
    let credentials = world.member.credentials(&world.ready("database", "orders", json!({})).await).await;
    let (uri, name) = (text(&credentials["uri"]), text(&credentials["dbname"]));
    let secret = format!("secret orders-credentials -n {}", world.namespace);
    let original = world.kubectl.get(&secret).await["data"].clone();

    world.kubectl.run(&format!("delete {secret}")).await;
    until!(world.kubectl.get(&secret).await["data"] == original);
    world.kubectl.patch(&secret, json!({"stringData": {"password": "edited"}, "immutable": true})).await;
    until!(world.kubectl.get(&secret).await["data"] == original);

    sql(uri, &format!("grant connect on database {name} to public; alter database {name} connection limit 0; alter role {name} password 'chosen'"))
        .await
        .unwrap();
    shared().await.as_superuser(&format!("alter role {name} connection limit -1")).await;
    poke(&world, "orders").await;
    let state = "select (rolconnlimit, has_database_privilege('public', current_database(), 'connect'))::text from pg_roles where rolname = current_user";
    until!(sql(uri, state).await.as_deref() == Ok("(20,f)"));
}

async fn a_vanished_database_is_reported_and_not_made_again() {
    let world = World::new().await;
    let resource = world.ready("database", "orders", json!({})).await;
    let name = text(&world.member.get(&resource).await.json["outputs"]["database"]).to_owned();
    shared().await.as_superuser(&format!("drop database {name} with (force)")).await;
    poke(&world, "orders").await;
    assert_has(text(&world.health(&resource, "failed").await["reason"]), "has vanished from server local");
    assert!(!shared().await.has_database(&name).await);

    world.member.delete(&resource).await.expect(202);
    world.health(&resource, "deleted").await;
}

async fn deletion_drops_the_database_and_keeps_the_history() {
    let world = World::new().await;
    let resource = world.ready("database", "orders", json!({})).await;
    let credentials = world.member.credentials(&resource).await;
    let (uri, name) = (text(&credentials["uri"]), text(&credentials["dbname"]));
    sql(uri, &format!("alter database {name} is_template true")).await.unwrap();
    let _still_connected = <sqlx::PgConnection as sqlx::Connection>::connect(uri).await.unwrap();

    let visitor = world.visitor("member").await;
    let form = Form {
        action: format!("{resource}/delete"),
        ..visitor.page(&format!("{resource}/delete")).await.form()
    };
    let mistyped = visitor.press(&form.clone().with("confirm", "order"), "").await;
    assert_eq!(
        (mistyped.status, mistyped.shown(".error")),
        (422, "That is not its name. Type orders to go on.".into())
    );
    assert_eq!(visitor.press(&form.with("confirm", "orders"), "").await.status, 303);
    world.health(&resource, "deleted").await;

    assert!(!shared().await.has_database(name).await);
    assert_eq!(
        shared().await.as_superuser(&format!("select count(*) from pg_roles where rolname = '{name}'")).await,
        "0"
    );
    until!(world.kubectl.get(&format!("secret orders-credentials -n {}", world.namespace)).await.is_null());
    assert_eq!(world.member.get("/resources").await.json["items"], json!([]));
    assert_eq!(
        each(&world.member.get("/requests?name=orders").await.json, "operation"),
        ["delete", "create"]
    );
    let healths = each(&world.member.get(&format!("{resource}/timeline")).await.json, "health");
    assert!(healths.contains(&json!("ready")) && healths.last() == Some(&json!("deleted")), "{healths:?}");
    let audit = world
        .admin
        .get(&format!("/audit?resource={}", resource.trim_start_matches("/resources/")))
        .await
        .json;
    assert_eq!(
        each(&audit, "action"),
        [
            "request.delivered",
            "request.submitted",
            "credentials.read",
            "request.delivered",
            "request.submitted"
        ]
    );
    world
        .member
        .post(&format!("{resource}/credentials"), json!({}))
        .await
        .expect_problem(409, "no_credentials");
    world.ready("database", "orders", json!({})).await;
}

async fn a_database_waits_for_its_server() {
    let world = World::new().await;
    let offering = world.offer("pinned", "{target: {apiVersion: automat.internal/v1alpha1, kind: Database}, set: [{path: spec.server, value: WORLD}]}").await;
    let resource = world.deliver(&offering, "pg-orders", json!({})).await;
    assert_has(text(&world.health(&resource, "failed").await["reason"]), "There is no DatabaseServer called");

    let local = world.kubectl.get("databaseserver local").await;
    let proxy = Proxy::to(&format!("127.0.0.1:{}", local["spec"]["port"])).await;
    proxy.cut();
    let port = proxy.address.split(':').next_back().unwrap();
    let spec = format!("{{host: 127.0.0.1, port: {port}, adminSecret: local-postgres, sslMode: disable}}");
    world.apply(&format!("{{apiVersion: automat.internal/v1alpha1, kind: DatabaseServer, metadata: {{name: WORLD}}, spec: {spec}}}")).await;
    assert_has(text(&world.health(&resource, "degraded").await["reason"]), "cannot be reached");
    proxy.mend();
    world.health(&resource, "ready").await;
    world.member.delete(&resource).await.expect(202);
    world.health(&resource, "deleted").await;
}
