//! The audit log.

use crate::support::*;

tests![
    tampering_is_refused_or_found,
    the_key_can_be_rotated,
    the_portal_can_run_as_a_role_that_owns_nothing,
    entries_say_who_and_from_where,
    exports_are_whole_and_stay_text
];

async fn verify(world: &World, flags: &[&str]) -> (i32, String) {
    world.cli(&[&["audit", "verify"], flags].concat()).await
}

async fn tampering_is_refused_or_found() {
    let mut world = World::new().await;
    futures::future::join_all((0..12).map(|_| world.visitor("member"))).await;
    world.ready("database", "orders", json!({})).await;
    until!(world.sql("select count(*) from audit_unsealed").await == "0");
    let (code, said) = verify(&world, &[]).await;
    assert_eq!(code, 0, "{said}");
    let head = said.split_whitespace().last().unwrap();
    let url = world.settings["AUTOMAT_DATABASE_URL"].clone();
    for change in
        ["update audit set team = 'x'", "delete from audit", "truncate audit", "delete from audit_seals"]
    {
        assert_has(sql(&url, change).await.unwrap_err(), "insert-only");
    }

    // The sealer links a forged entry like any other, and that must not make it good.
    world.sql("create table kept as table audit; create table kept_seals as table audit_seals").await;
    let forge = "create temp table forged as select * from audit where id = 3; update forged set id = 9999; insert into audit overriding system value table forged";
    world.sql(&format!("{forge}; insert into audit_unsealed values (9999)")).await;
    until!(world.sql("select count(*) from audit_seals where audit_id = 9999").await == "1");
    assert_has(verify(&world, &[]).await.1, "Entry 9999 was edited or inserted");
    world.stop(nix::sys::signal::Signal::SIGTERM).await;

    world.sql("alter table audit disable trigger insert_only; alter table audit_seals disable trigger insert_only").await;
    let last = "(select max(position) from kept_seals)";
    for (tampering, found) in [
        ("update audit set actor_name = 'Someone else' where id = 3", "Entry 3 was edited"),
        ("update audit set at = at - interval '1 day' where id = 3", "Entry 3 was edited"),
        ("update audit set detail = '{}' where id = 3", "Entry 3 was edited"),
        ("delete from audit where id = 3", "Entry 3 was removed"),
        (
            "delete from audit where id = 3; delete from audit_seals where audit_id = 3",
            "between entry 2 and entry 4",
        ),
        (forge, "Entry 9999 is not in the chain"),
        (
            &format!(
                "delete from audit using audit_seals where id = audit_id and position = {last}; delete from audit_seals where position = {last}"
            ),
            "cut off",
        ),
    ] {
        world.sql(&format!("truncate audit, audit_seals; insert into audit overriding system value table kept; insert into audit_seals table kept_seals; {tampering}")).await;
        let (code, said) = verify(&world, &["--head", head]).await;
        assert_eq!(code, 1, "{tampering}");
        assert_has(said, found);
    }
}

async fn the_key_can_be_rotated() {
    let mut world = World::new().await;
    let keys = [world.settings["AUTOMAT_AUDIT_KEY"].clone(), "second, ".repeat(5), "third".repeat(7)];
    let sign_with = async |world: &mut World, key: &str, hours: u8| {
        world.stop(nix::sys::signal::Signal::SIGTERM).await;
        world.set("AUTOMAT_AUDIT_KEY", key);
        world.start().await;
        world.move_clock(&format!("{hours} hours")).await;
        world.visitor("member").await;
        until!(world.sql("select count(*) from audit_unsealed").await == "0");
    };
    let (_, said) = verify(&world, &[]).await;
    let head = said.split_whitespace().last().unwrap();
    // During a rolling restart, replicas with both keys write in turn.
    for (key, hours) in [(1, 0), (0, 0), (1, 2), (2, 3), (2, 5)] {
        sign_with(&mut world, &keys[key], hours).await;
    }
    assert_has(verify(&world, &[]).await.1, "add --earlier-key");
    assert_eq!(verify(&world, &["--earlier-key", &keys[0]]).await.0, 1);
    let both = format!("{}\n{}\n", keys[0], keys[1]);
    let (code, said) = verify(&world, &["--earlier-key", &both, "--head", head]).await;
    assert_eq!(code, 0, "{said}");
    assert_has(said, "An earlier key has signed entries up to entry");

    // Someone who has a replaced key adds an entry, and gives it a time from before the rotation.
    sign_with(&mut world, &keys[1], 1).await;
    let (code, said) = verify(&world, &["--audit-key", &keys[2], "--earlier-key", &both]).await;
    assert_eq!(code, 1);
    assert_has(said, "signed with a key that had been replaced by then");
}

async fn the_portal_can_run_as_a_role_that_owns_nothing() {
    let mut world = World::unstarted().await;
    shared().await.as_superuser(&format!("create role {} login password 'narrow'", world.id)).await;
    let owner = world.settings["AUTOMAT_DATABASE_URL"].clone();
    let narrow = format!("postgres://{}:narrow@{}", world.id, owner.split_once('@').unwrap().1);
    world.set("AUTOMAT_DATABASE_URL", &narrow);
    assert!(
        automat(&["migrate", "--migration-database-url", &owner])
            .envs(&world.settings)
            .status()
            .await
            .unwrap()
            .success()
    );
    world.start().await;
    world.ready("database", "orders", json!({})).await;
    until!(world.sql("select count(*) from audit_unsealed").await == "0");
    for attempt in [
        "alter table audit disable trigger insert_only",
        "drop table audit",
        "delete from audit_seals",
        "set session_replication_role = replica",
    ] {
        let refusal = sql(&narrow, attempt).await.unwrap_err();
        assert!(refusal.contains("must be owner") || refusal.contains("permission denied"), "{refusal}");
    }
    assert_eq!(verify(&world, &[]).await.0, 0);
}

async fn entries_say_who_and_from_where() {
    let mut world = World::new().await;
    let forwarded = world.member.with_header("x-forwarded-for", "192.0.2.1, 198.51.100.7, 10.0.0.2");
    let refusal = forwarded.get("/audit").await;
    let entry = &world.audited("action.refused").await[0];
    assert_eq!(
        (&entry["source"], &entry["actor"]["name"], &entry["detail"]["attempt"]),
        (&json!("127.0.0.1"), &json!("Payments developer"), &json!("GET /api/v1/audit"))
    );
    assert_eq!(entry["call_id"], refusal.header("x-request-id"));

    world.stop(nix::sys::signal::Signal::SIGTERM).await;
    world.set("AUTOMAT_TRUSTED_PROXIES", "127.0.0.1,10.0.0.0/8");
    world.start().await;
    forwarded.get("/audit").await;
    assert_eq!(world.audited("action.refused").await[0]["source"], "198.51.100.7");

    // A second replica sees the same edits, and must not record them again.
    let _second = world.replica(&format!("http://127.0.0.1:{}", free_port())).await;
    world
        .kubectl
        .patch(&format!("team {}", world.other_team), json!({"spec": {"members": ["everyone"]}}))
        .await;
    until!(world.audited("team.changed").await.len() == 3);
    world.kubectl.run(&format!("delete team {}", world.other_team)).await;
    until!(world.audited("team.removed").await.len() == 1);
    let edits = world.audited("team.changed").await;
    let edit = &edits[0]["detail"];
    assert_eq!(
        (edits.len(), &edit["before"]["members"], &edit["after"]["members"]),
        (3, &json!(["search"]), &json!(["everyone"]))
    );
    assert_eq!(world.audited("offering.changed").await.len(), 3);
}

async fn exports_are_whole_and_stay_text() {
    let world = World::new().await;
    let visitor = world.visitor("member").await;
    let formulas = ["=1+1", "+1", "-1", "@SUM(A1)", "=\"a,b\"\n;=c"];
    for name in formulas {
        world.token(&visitor, json!({"name": name, "team": world.team})).await;
    }
    let export =
        world.admin.get(&format!("/audit?format=csv&action=token.created&team={}", world.team)).await;
    let rows: Vec<std::collections::HashMap<String, String>> =
        csv::Reader::from_reader(export.text.as_bytes()).deserialize().map(Result::unwrap).collect();
    assert_eq!(
        rows.iter().rev().map(|row| row["name"].clone()).collect::<Vec<_>>(),
        formulas.map(|name| format!("'{name}"))
    );
    assert_eq!(rows[0]["actor_name"], "Payments developer");

    world.sql("insert into audit (action, actor_id, actor_name, actor_kind, detail) select 'filler', gen_random_uuid(), n, 'system', '{}' from generate_series(1, 1201) n").await;
    let lines = world.admin.get("/audit?format=jsonl&action=filler").await.text;
    let names: Vec<_> = lines
        .lines()
        .map(|line| {
            text(&serde_json::from_str::<Value>(line).unwrap()["actor"]["name"]).parse::<u32>().unwrap()
        })
        .collect();
    assert_eq!(names, (1..=1201).rev().collect::<Vec<_>>());
    world.member.get("/audit?format=csv").await.expect(403);
}
