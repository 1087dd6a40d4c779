//! The `Database` controller, through the portal and through the API server.

use crate::support::*;

tests![
    credentials_open_their_own_database_and_no_other,
    what_is_changed_behind_its_back_is_repaired,
    a_vanished_database_is_reported_and_not_made_again,
    deletion_drops_the_database_and_keeps_the_history,
    a_drop_that_a_crash_cut_short_is_finished,
    each_kind_of_damage_on_the_server_is_found_unasked,
    idle_databases_share_their_admin_session,
    a_database_waits_for_its_server,
    it_is_resized_extended_and_measured,
    the_password_rotates_once_for_each_value_and_copies_follow,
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

    // Either can collide with a pass that is still under way.
    let as_tenant = format!(
        "grant connect on database {name} to public; alter database {name} connection limit 0; alter role {name} password 'chosen'"
    );
    until!(sql(uri, &as_tenant).await.is_ok());
    until!(
        sql(&shared().await.superuser_url(), &format!("alter role {name} connection limit -1")).await.is_ok()
    );
    poke(&world, "orders").await;
    let state = "select (rolconnlimit, has_database_privilege('public', current_database(), 'connect'))::text from pg_roles where rolname = current_user";
    until!(sql(uri, state).await.as_deref() == Ok("(20,f)"));
}

async fn a_drop_that_a_crash_cut_short_is_finished() {
    let (team, backends) = (Tenancy::new().await, shared().await);
    team.database("orders", json!({})).await;
    let name = text(&team.status("database orders").await["database"]).to_owned();
    // DROP DATABASE marks it so, for good, before it removes anything.
    backends
        .as_superuser(&format!("update pg_database set datconnlimit = -2 where datname = '{name}'"))
        .await;
    team.delete("database orders").await;
    assert!(!backends.has_database(&name).await);
}

async fn each_kind_of_damage_on_the_server_is_found_unasked() {
    // On the shared server, the databases of other tests would make these wait for their turn.
    let backends = Shared::start().await;
    let team = Tenancy::on(&backends).await;
    let damages = [
        "alter role NAME password 'chosen'",
        "alter role NAME connection limit -1",
        "grant connect on database NAME to public",
        "drop extension citext",
    ];
    let state = "select (rolconnlimit, has_database_privilege('public', current_database(), 'connect'), to_regtype('citext'))::text
                 from pg_roles where rolname = current_user";
    let repairs = damages.iter().enumerate().map(async |(number, damage)| {
        let uri = team.database(&format!("d{number}"), json!({"extensions": ["citext"]})).await;
        let name = sql(&uri, "select current_user::text").await.unwrap();
        let superuser = format!("{}{name}", backends.superuser_url().trim_end_matches("postgres"));
        sql(&superuser, &damage.replace("NAME", &name)).await.unwrap();
        until!(sql(&uri, state).await.as_deref() == Ok("(20,f,citext)"), "after {damage}");
    });
    futures::future::join_all(repairs).await;
    backends.stop().await;
}

async fn idle_databases_share_their_admin_session() {
    let backends = Shared::start().await;
    let team = Tenancy::on(&backends).await;
    let names = (0..8).map(async |number| {
        let uri = team.database(&format!("d{number}"), json!({})).await;
        sql(&uri, "select current_user::text").await.unwrap()
    });
    let names = futures::future::join_all(names).await.join(",");
    // Connect to template1, so that the test's own sessions do not count as the admin's.
    let url = format!("{}template1", backends.superuser_url().trim_end_matches("postgres"));
    let sessions = async |databases: &str| -> Vec<u32> {
        let query = format!(
            "select json_agg(sessions order by datname)::text from pg_stat_database where datname = any('{{{databases}}}')"
        );
        serde_json::from_str(&sql(&url, &query).await.unwrap()).unwrap()
    };
    let next_round = async || {
        let (logins, admin) = (sessions(&names).await, sessions("postgres").await[0]);
        until!(sessions(&names).await.iter().zip(&logins).all(|(now, before)| now > before));
        let more_logins = sessions(&names).await.iter().sum::<u32>() - logins.iter().sum::<u32>();
        (more_logins, sessions("postgres").await[0] - admin)
    };
    // The check of the server itself takes a few admin sessions too. The first rounds can have more, because a new database
    // is reconciled again when its size settles.
    let (mut rounds, mut patience) = (Vec::new(), Patience::lasting(240));
    while !matches!(rounds.last(), Some((8, 0..8))) {
        assert!(patience.wait().await, "the logins and the admin sessions of each round: {rounds:?}");
        rounds.push(next_round().await);
    }
    backends.stop().await;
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
    proxy.restore();
    world.health(&resource, "ready").await;
    world.member.delete(&resource).await.expect(202);
    world.health(&resource, "deleted").await;
}

async fn it_is_resized_extended_and_measured() {
    let team = Tenancy::new().await;
    let uri = team.database("orders", json!({})).await;
    let definition = team.kubectl.get("crd databases.automat.internal").await;
    let spec = &definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
    let offered = &spec["properties"]["extensions"]["items"]["enum"];
    team.edit("database orders", json!({"size": "large", "extensions": offered})).await;
    let status = team.reaches("database orders", "Available").await;
    assert_eq!(
        (&status["notes"], &status["connections"], &status["backups"]),
        (&json!([]), &json!(0), &json!(true))
    );
    assert_has(text(&status["sizeOnDisk"]), " MiB");
    let installed = "select count(*) from pg_extension where extowner = current_user::regrole";
    assert_eq!(sql(&uri, installed).await.unwrap(), offered.as_array().unwrap().len().to_string());
    assert_eq!(
        sql(&uri, "select rolconnlimit from pg_roles where rolname = current_user").await.unwrap(),
        "100"
    );
    assert_has(
        team.try_edit("database orders", json!({"extensions": ["dblink"]})).await.unwrap_err(),
        "Unsupported value",
    );

    let _open = hold(&uri, "select 1").await;
    team.edit_status("database orders", json!({"measuredAt": "2020-01-01T00:00:00Z"})).await;
    until!(team.status("database orders").await["connections"] == 1);
}

async fn the_password_rotates_once_for_each_value_and_copies_follow() {
    let (team, app, taken, unlisted) =
        tokio::join!(Tenancy::new(), Tenancy::new(), Tenancy::new(), Tenancy::new());
    let list = async |namespaces: Value| {
        team.edit(&format!("team {}", team.namespace), json!({"applicationNamespaces": namespaces})).await
    };
    list(json!([app.namespace, taken.namespace])).await;
    team.kubectl
        .run(&format!(
            "create secret generic orders-credentials --from-literal=uri=theirs -n {}",
            taken.namespace
        ))
        .await;
    let mut seen = vec![
        team.database("orders", json!({"copyTo": [app.namespace, taken.namespace, unlisted.namespace]}))
            .await,
    ];
    let (copy, status) = ("secret orders-credentials", team.status("database orders").await);
    assert_eq!(status["copiedTo"], json!([app.namespace]));
    assert_has(status["notes"].to_string(), "belongs to something else");
    assert_has(status["notes"].to_string(), "not one of the application namespaces");
    assert!(unlisted.get(copy).await.is_null());

    for (value, rotates) in [(json!("a"), true), (Value::Null, false), (json!("b"), true), (json!("a"), true)]
    {
        team.edit("database orders", json!({"passwordRotation": value})).await;
        team.reaches("database orders", "Available").await;
        let uri = team.secret("orders-credentials", "uri").await;
        assert_eq!(!seen.contains(&uri), rotates);
        assert_eq!(app.secret("orders-credentials", "uri").await, uri);
        seen.push(uri.clone());
        for known in &seen {
            assert_eq!(sql(known, "select 1").await.is_ok(), *known == uri);
        }
    }

    app.start_deleting(copy).await;
    until!(app.get(copy).await.is_object());
    list(json!([taken.namespace])).await;
    app.gone(copy).await;
    list(json!([app.namespace, taken.namespace])).await;
    until!(app.get(copy).await.is_object());
    team.delete("database orders").await;
    assert!(app.get(copy).await.is_null());
    assert_eq!(taken.secret("orders-credentials", "uri").await, "theirs");
}
