//! Accidents in the cluster, and in the portal's own database, destroy no data.

use nix::sys::signal::Signal;

use crate::{client::printed, support::*};

tests![
    databases_outlast_their_namespace_and_are_reclaimed_or_dropped,
    databases_and_dumps_outlast_their_crds,
    a_database_and_its_backups_come_back_with_new_uids,
    recreating_a_database_offers_its_last_backup_first,
    backups_of_an_earlier_database_are_marked,
    expiry_is_held_after_the_portals_database_is_restored,
];

const ROWS: &str = "create table t as select generate_series(1, 10)";
const COUNT: &str = "select count(*) from t";

async fn uri_of(world: &World, resource: &str) -> String {
    text(&world.member.credentials(resource).await["uri"]).into()
}

/// The object as a tool that restores a cluster creates it.
fn as_restored(object: &Value) -> Value {
    let Value::Object(mut metadata) = object["metadata"].clone() else { panic!("{object}") };
    metadata.retain(|key, _| ["name", "namespace", "labels", "annotations"].contains(&key.as_str()));
    let mut restored = object.clone();
    json_patch::merge(&mut restored, &json!({"metadata": null, "status": null}));
    restored["metadata"] = metadata.into();
    restored
}

async fn databases_outlast_their_namespace_and_are_reclaimed_or_dropped() {
    let world = World::new().await;
    let team = Tenancy::of(&world);
    let (kept, unwanted) = (
        world.ready("database", "kept", json!({})).await,
        world.ready("database", "unwanted", json!({})).await,
    );
    world.member.post(&format!("{kept}/protect"), json!({})).await.expect(202);
    let old_uri = uri_of(&world, &kept).await;
    sql(&old_uri, ROWS).await.unwrap();
    let unwanted_name = text(&world.member.credentials(&unwanted).await["dbname"]).to_owned();
    team.back_up("kept", "nightly").await;
    let file = team.file_of("nightly").await;
    let analyst = team.login("analyst", "kept", "read-only").await;

    let namespace = format!("namespace {}", world.namespace);
    let before = world.kubectl.get(&namespace).await["metadata"]["uid"].clone();
    world.kubectl.run(&format!("delete {namespace} --wait=false")).await;
    until!(world.kubectl.get(&namespace).await["metadata"]["uid"].as_str().is_some_and(|uid| before != uid));
    world.health(&kept, "missing").await;
    assert!(file.exists() && sql(&analyst, COUNT).await.is_err());
    assert_eq!(sql(&old_uri, COUNT).await.unwrap(), "10");

    let server = format!("databaseserver {}", team.server(json!({})).await);
    let panel = format!("#server-local-{}", world.namespace);
    until!(
        world
            .admin
            .page("/admin/databases")
            .await
            .shown(&panel)
            .contains(&format!("{}/unwanted went", world.namespace))
    );
    let page = world.admin.page("/admin/databases").await;
    let rows = page.texts(&format!("{panel} .unclaimed li"));
    let row = rows.iter().position(|row| row.contains(&unwanted_name)).unwrap();
    let command = &page.texts(&format!("{panel} .unclaimed pre"))[row];
    world.kubectl.run(&command.replace("kubectl", "").replace('\'', "")).await;
    until!(!shared().await.has_database(&unwanted_name).await);

    until!(world.member.post(&format!("{kept}/reapply"), json!({})).await.status == 202);
    assert_has(text(&world.health(&kept, "failed").await["reason"]), "still has the data");
    printed(&world, "automat run database/kept claim --wait").await;
    assert_eq!(sql(&uri_of(&world, &kept).await, COUNT).await.unwrap(), "10");
    assert!(sql(&old_uri, COUNT).await.is_err());
    team.delete(&server).await;
}

async fn databases_and_dumps_outlast_their_crds() {
    let backends = Shared::start().await;
    let team = Tenancy::on(&backends).await;
    let uri = team.database("shop", json!({})).await;
    sql(&uri, ROWS).await.unwrap();
    team.back_up("shop", "nightly").await;
    let file = team.file_of("nightly").await;
    for plural in ["databasebackups", "databases"] {
        team.kubectl.run(&format!("delete crd {plural}.automat.internal --timeout=80s")).await;
    }
    assert!(file.exists());
    assert_eq!(sql(&uri, COUNT).await.unwrap(), "10");
    backends.stop().await;
}

async fn a_database_and_its_backups_come_back_with_new_uids() {
    let backends = Shared::start().await;
    let team = Tenancy::on(&backends).await;
    team.database("source", json!({})).await;
    team.back_up("source", "empty").await;
    let uri = team.database("shop", json!({"fromBackup": "empty"})).await;
    sql(&uri, ROWS).await.unwrap();
    sql(&team.database("other", json!({})).await, ROWS).await.unwrap();
    let gone = team.login("gone", "shop", "read-only").await;
    team.back_up_and_verify("shop", "nightly").await;
    sql(&uri, "insert into t values (11)").await.unwrap();

    backends.kill_controller().await;
    for what in [
        "databaselogin gone",
        "secret shop-credentials",
        "database shop",
        "databasebackup nightly",
        "database other",
    ] {
        let mut object = as_restored(&team.get(what).await);
        let at = format!("{what} --namespace={}", team.namespace);
        team.kubectl.patch(&at, json!({"metadata": {"finalizers": null}})).await;
        team.delete(what).await;
        match what {
            "databaselogin gone" => continue,
            // As in another cluster, which has another id.
            "database other" => {
                object["metadata"]["annotations"]["automat.internal/data"] = json!("elsewhere/local/x")
            }
            _ => {}
        }
        team.kubectl.attempt(&["create", "--filename=-"], &object.to_string()).await.unwrap();
    }
    let controller = backends.controller(&[]);

    team.reaches("database shop", "Available").await;
    assert_eq!(sql(&team.secret("shop-credentials", "uri").await, COUNT).await.unwrap(), "11");
    assert!(sql(&gone, COUNT).await.is_err());
    until!(team.status("database shop").await["lastBackup"] == "nightly");
    assert_eq!(
        sql(&team.database("copy", json!({"fromBackup": "nightly"})).await, COUNT).await.unwrap(),
        "10"
    );

    let status = team.reaches("database other", "ExistingData").await;
    let id = text(&status["existing"]["id"]);
    assert_has(text(&status["conditions"][0]["message"]), &format!("spec.claim to {id}"));
    assert_eq!(status["existing"]["released"], false);
    // An object that has not claimed the data does not take it along.
    team.delete("database other").await;
    team.put("Database", "other", json!({"claim": id})).await;
    team.reaches("database other", "Available").await;
    assert_eq!(sql(&team.secret("other-credentials", "uri").await, COUNT).await.unwrap(), "10");

    // An object that goes before the controller has seen its deletion leaves its data unclaimed.
    let copy = team.status("database copy").await["database"].take();
    controller.signal(Signal::SIGSTOP);
    team.kubectl
        .patch(&format!("database copy -n {}", team.namespace), json!({"metadata": {"finalizers": null}}))
        .await;
    team.delete("database copy").await;
    controller.signal(Signal::SIGCONT);
    until!(each(&team.status("databaseserver local").await["unclaimedDatabases"], "name") == [copy.clone()]);
    backends.stop().await;
}

async fn recreating_a_database_offers_its_last_backup_first() {
    let world = World::new().await;
    let team = Tenancy::of(&world);
    sql(&team.database("source", json!({})).await, ROWS).await.unwrap();
    team.back_up("source", "original").await;
    let resource = world.ready("database", "shop", json!({"from_backup": "original"})).await;
    let analyst = team.login("analyst", "shop", "read-only").await;
    let role = sql(&analyst, "select current_user::text").await.unwrap();
    let policy =
        format!("alter table t enable row level security; create policy p on t to {role} using (true)");
    sql(&uri_of(&world, &resource).await, &format!("insert into t values (11); {policy}")).await.unwrap();
    let reapply = format!("{resource}/reapply");
    world
        .member
        .post(&reapply, json!({"inputs": {"from_backup": null}}))
        .await
        .expect_problem(409, "wrong_state");
    team.delete("database shop").await;
    world.health(&resource, "missing").await;
    let last = team.last_backup("shop").await;

    until!(world.member.page(&reapply).await.texts("#sources li").len() == 3);
    let page = world.member.page(&reapply).await;
    let sources = page.texts("#sources li");
    assert!(sources[0].starts_with(&last) && sources[0].ends_with("Chosen"), "{sources:?}");
    assert!(sources[1].starts_with("original") && sources[2].starts_with("Nothing"), "{sources:?}");
    assert_has(page.shown(".caution"), "has the rows of the backup");
    assert_has(world.member.page(&format!("{reapply}?from=nothing")).await.shown(".caution"), "is empty");
    team.delete("databasebackup original").await;
    assert_has(world.member.post(&reapply, json!({})).await.errors().to_string(), "from_backup");

    let sent = world.member.press(&page.form(), "").await;
    world.state(&world.member.get(sent.header("location")).await.expect(200), "delivered").await;
    let ready = world.health(&resource, "ready").await;
    assert_eq!(
        json!([ready["inputs"]["from_backup"], ready["revision"], ready["drift"]]),
        json!([last, 2, []])
    );
    assert_eq!(sql(&uri_of(&world, &resource).await, COUNT).await.unwrap(), "11");
    until!(sql(&analyst, COUNT).await.as_deref() == Ok("11"));
    until!(world.member.page(&resource).await.texts(".earlier").len() == 1);
    until!(world.member.get("/notifications").await.text.contains("It was recreated as a new object."));
    assert!(!each(&world.member.get("/notifications").await.json, "event").contains(&json!("recovered")));

    team.delete("database shop").await;
    world.health(&resource, "missing").await;
    printed(&world, "automat reapply database/shop --unset from_backup --wait").await;
    assert_has(sql(&uri_of(&world, &resource).await, COUNT).await.unwrap_err(), "does not exist");
}

async fn backups_of_an_earlier_database_are_marked() {
    let world = World::new().await;
    let team = Tenancy::of(&world);
    let old = world.ready("database", "shop", json!({})).await;
    world.member.delete(&old).await.expect(202);
    world.health(&old, "deleted").await;
    let last = team.last_backup("shop").await;
    // Kubernetes counts in seconds.
    let created = team.get(&format!("databasebackup {last}")).await["metadata"]["creationTimestamp"].take();
    until!(chrono::Utc::now().format("%FT%TZ").to_string().as_str() > text(&created));
    let new = world.ready("database", "shop", json!({})).await;
    team.back_up("shop", "own").await;
    let tree = world.member.wait_for(&format!("{new}/tree"), |tree| tree["related"][0]["total"] == 2).await;
    assert_eq!(each(&tree["related"][0], "name"), ["own", &last]);
    assert_eq!(each(&tree["related"][0], "is_earlier"), [false, true]);
    assert_eq!(world.member.page(&new).await.texts(".earlier"), ["of an earlier Database with this name"]);
    assert_eq!(
        each(&world.member.get(&format!("{old}/tree")).await.json["related"][0], "is_earlier"),
        [false]
    );
}

async fn expiry_is_held_after_the_portals_database_is_restored() {
    let mut world = World::new().await;
    world.define_widget("{type: object}").await;
    let offering = world.offer("widget", "lifetime: {default: 2d}").await;
    let (kept, due) =
        (world.deliver(&offering, "kept", json!({})).await, world.deliver(&offering, "due", json!({})).await);
    let url = world.settings["AUTOMAT_DATABASE_URL"].clone();
    printed(&world, &format!("pg_dump --format=custom --file=automat.dump '{url}'")).await;
    world.member.post(&format!("{kept}/protect"), json!({})).await.expect(202);
    assert!(world.admin.get("/expiry").await.expect(200)["since"].is_null());

    world.stop(Signal::SIGTERM).await;
    shared().await.as_superuser(&format!("create database {}_restored owner automat", world.id)).await;
    let url = format!("{url}_restored");
    let restore = "pg_restore --no-owner --no-privileges --no-comments --single-transaction";
    printed(&world, &format!("{restore} --dbname='{url}' automat.dump")).await;
    world.set("AUTOMAT_DATABASE_URL", &url);
    world.move_clock("3 days").await;
    world.start().await;
    for resource in [&kept, &due] {
        world.member.wait_for(resource, |resource| resource["expiring"] == true).await;
    }
    world.move_clock("4 days").await;
    // A whole round of expiry has passed once two more have begun.
    for _ in 0..2 {
        world.sql("update expiry_round set at = now() - interval '30 seconds'").await;
        until!(
            world.sql("select (at > now() - interval '20 seconds')::text from expiry_round").await == "true"
        );
    }
    assert_eq!(world.sql("select count(*)::text from requests where operation = 'delete'").await, "0");
    assert_eq!(each(&world.admin.get("/expiry").await.json["expiring"], "name").len(), 2);
    assert_has(world.admin.page("/admin").await.shown("#expiry-hold"), "kept");
    assert_has(world.admin.page("/metrics").await.text, "automat_expiry_held 1");

    world.admin.post(&format!("{kept}/protect"), json!({})).await.expect(202);
    assert!(world.admin.post("/expiry/resume", json!({})).await.expect(200)["since"].is_null());
    world.admin.post("/expiry/resume", json!({})).await.expect_problem(409, "wrong_state");
    until!(
        world.sql("select count(*)::text from resources where warned and expires_at > clock()").await == "1"
    );
    world.move_clock("5 days").await;
    world.health(&due, "deleted").await;
    assert!(world.kubectl.get(&world.widget("kept")).await.is_object());

    // A restore from a snapshot cannot be told from a restart.
    assert_has(world.cli(&["migrate", "--restored"]).await.1, "Expiry is held");
    assert!(world.admin.get("/expiry").await.json["since"].is_string());
}
