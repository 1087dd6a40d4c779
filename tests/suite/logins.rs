//! Further logins for a database.

use crate::support::*;

tests![
    postgresql_enforces_a_logins_access_also_on_later_tables,
    a_login_is_requested_keeps_its_database_and_expires,
    revealed_credentials_are_cleared_by_a_rotation[Chromium],
];

/// Checks both kinds of access against tables from before and after the logins.
pub async fn assert_access_is_enforced(team: &Tenancy, name: &str, server: &str) {
    let owner = team.database(name, json!({"server": server})).await;
    sql(&owner, "create table early (id serial, note text); insert into early (note) values ('a')")
        .await
        .unwrap();
    let (reads, writes) = (format!("{name}-reads"), format!("{name}-writes"));
    let (reader, writer) =
        (team.login(&reads, name, "read-only").await, team.login(&writes, name, "read-write").await);
    sql(&owner, r#"create schema later; create table later."It's new" (id serial, note text)"#)
        .await
        .unwrap();
    for table in ["early", r#"later."It's new""#] {
        let changes = [
            format!("insert into {table} (note) values ('b')"),
            format!("update {table} set note = 'c'"),
            format!("delete from {table} where id > 1"),
        ];
        for change in changes {
            sql(&writer, &change).await.unwrap();
            let insisting = format!("set default_transaction_read_only = off; commit; {change}");
            assert_has(sql(&reader, &insisting).await.unwrap_err(), "permission denied");
        }
        assert_eq!(sql(&reader, &format!("select string_agg(note, '') from {table}")).await.unwrap(), "c");
    }
    let owner_name = sql(&owner, "select current_user::text").await.unwrap();
    for login in [&reader, &writer] {
        for refused in [
            "drop table early",
            "create schema own",
            "create table later.own ()",
            &format!("set role {owner_name}"),
        ] {
            assert!(sql(login, refused).await.is_err(), "{refused}");
        }
    }

    // What a login owns must not keep the owner from a backup, or the login from going.
    sql(&reader, "select lo_create(0)::text").await.unwrap();
    team.back_up_and_verify(name, name).await;
    let mut open = hold(&reader, "select from early").await;
    team.delete(&format!("databaselogin {reads}")).await;
    assert!(
        sqlx::raw_sql("select").execute(&mut open).await.is_err() && sql(&reader, "select").await.is_err()
    );
    let logins = "select count(*) from pg_roles where shobj_description(oid, 'pg_authid') = 'automat-login:' || current_user";
    assert_eq!(sql(&owner, logins).await.unwrap(), "1");

    team.edit(&format!("databaselogin {writes}"), json!({"access": "read-only"})).await;
    team.reaches(&format!("databaselogin {writes}"), "Available").await;
    sql(&owner, "create table latest as select 1 as n").await.unwrap();
    assert_eq!(sql(&writer, "select count(*) from latest").await.unwrap(), "1");
    for table in ["early", "latest"] {
        assert_has(sql(&writer, &format!("delete from {table}")).await.unwrap_err(), "permission denied");
    }
}

async fn postgresql_enforces_a_logins_access_also_on_later_tables() {
    let (team, other) = tokio::join!(Tenancy::new(), Tenancy::new());
    assert_access_is_enforced(&team, "shop", "local").await;
    let (login, uri) = ("databaselogin shop-writes", team.secret("shop-writes-login", "uri").await);
    assert_eq!(team.status(login).await["notes"], json!([]));
    assert_has(sql(&uri, "create table own ()").await.unwrap_err(), "permission denied");

    let owner = team.secret("shop-credentials", "uri").await;
    let name = text(&team.status(login).await["username"]).to_owned();
    sql(&owner, &format!("grant all on early to {name}; revoke all on latest from {name}")).await.unwrap();
    sql(&uri, "alter role current_user password 'chosen'").await.unwrap();
    team.annotate(login, "poke=1").await;
    until!(sql(&uri, "select from latest").await.is_ok() && sql(&uri, "delete from early").await.is_err());

    other.put("DatabaseLogin", "spy", json!({"database": "shop"})).await;
    assert_has(other.says("databaselogin spy", "NoDatabase").await, "no Database called shop here");
    other.delete("databaselogin spy").await;
    team.delete("database shop").await;
    team.reaches(login, "NoDatabase").await;
    assert_eq!(
        shared().await.as_superuser(&format!("select count(*) from pg_roles where rolname = '{name}'")).await,
        "0"
    );
    team.delete(login).await;
}

async fn a_login_is_requested_keeps_its_database_and_expires() {
    let world = World::new().await;
    let database = world.ready("database", "shop", json!({})).await;
    sql(text(&world.member.credentials(&database).await["uri"]), "create table t as select 1").await.unwrap();
    assert!(world.try_request("database-login", "analyst", json!({"database": "other"})).await.errors()["database"].is_string());
    let login = world.ready("database-login", "analyst", json!({"database": "shop"})).await;
    let healths = each(&world.member.get(&format!("{login}/timeline")).await.json, "health");
    assert!(!healths.contains(&json!("unknown")), "{healths:?}");
    let uri = text(&world.member.credentials(&login).await["uri"]).to_owned();
    assert_eq!(sql(&uri, "select count(*) from t").await.unwrap(), "1");
    assert!(sql(&uri, "delete from t").await.is_err());
    world.member.delete(&database).await.expect_problem(409, "in_use");

    assert!(world.member.get(&login).await.json["expires_at"].is_string());
    world.sql("update resources set expires_at = now(), warn_at = now() - interval '1 day' where name = 'analyst'").await;
    world.member.wait_for(&login, |login| login["expiring"] == true).await;
    world.move_clock("1 day").await;
    world.health(&login, "deleted").await;
    assert!(sql(&uri, "select").await.is_err());
}

async fn revealed_credentials_are_cleared_by_a_rotation() {
    let world = World::new().await;
    let resource = world.ready("database", "shop", json!({})).await;
    let browser = Browser::signed_in(&world.url, "member").await;
    browser.go(&resource).await;
    for by_kubectl in [false, true] {
        let uri = text(&world.member.credentials(&resource).await["uri"]).to_owned();
        until!({
            browser.click("#credentials form button").await;
            browser.text("#revealed").await.contains(&uri)
        });
        if by_kubectl {
            Tenancy::of(&world).edit("database shop", json!({"passwordRotation": "by hand"})).await;
        } else {
            world.done(world.act(&resource, "rotate-password", json!({})).await).await;
        }
        browser.sees("#revealed", "Reveal them again").await;
        until!(world.member.credentials(&resource).await["uri"] != uri);
        world.health(&resource, "ready").await;
    }
}
