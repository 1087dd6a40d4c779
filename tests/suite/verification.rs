//! A backup counts only once it has been restored.

use crate::{client::printed, support::*};

tests![
    a_varied_schema_comes_back_whole_from_its_last_backup,
    a_database_stays_if_its_last_backup_does_not_restore_until_that_is_waived,
    forced_row_security_fails_the_backup_with_its_remedy,
    rows_written_during_a_deletion_are_refused_or_kept,
    failing_scheduled_backups_are_reported_and_the_verified_one_is_kept,
    an_old_backup_outlasts_a_database_that_goes_without_a_last_one,
    a_scratch_database_does_not_outlive_a_crash,
];

/// The dump is complete, and its check reads a table that is still empty when the rows are restored.
pub const UNRESTORABLE: &str = "
create table z (n int); insert into z values (1);
create function known(wanted int) returns boolean language sql as 'select exists (select from public.z where n = wanted)';
create table a (n int check (known(n))); insert into a values (1)";

const CONTENTS: &str = r#"
select json_build_array(
    (select json_agg(t order by id) from people t), (select json_agg(t order by day) from "Order Lines" t),
    (select count(*) from lines_2029), (select json_agg(t order by key) from totals t), (select json_agg(t) from busy t),
    (select json_agg(t) from log t), (select lo_get(content) from files), (select last_value from log_id_seq),
    (select json_agg(json_build_array(polname, polroles = array[current_user::regrole::oid], obj_description(oid)) order by polname) from pg_policy),
    has_function_privilege('public', 'wipe()', 'execute'), (select count(*) from pg_default_acl where defaclobjtype = 'f'),
    (select count(*) from pg_indexes where schemaname = 'app'))::text"#;

/// Fills a database, deletes it, and compares what its last backup restores.
pub async fn assert_varied_schema_survives(team: &Tenancy, name: &str, server: &str) {
    let uri = team.database(name, json!({"server": server})).await;
    sql(&uri, include_str!("support/varied_schema.sql")).await.unwrap();
    // This role is gone by the time of the restore.
    let login = sql(&team.login(name, name, "read-only").await, "select current_user::text").await.unwrap();
    sql(&uri, &format!("create policy analyst on log to {login} using (false)")).await.unwrap();
    let contents = sql(&uri, CONTENTS).await.unwrap();
    assert_has(&contents, r#""key":"ete""#);
    team.delete(&format!("database {name}")).await;

    let backup = team.last_backup(name).await;
    assert!(team.status(&format!("databasebackup {backup}")).await["verifiedAt"].is_string());
    let copy = team.database(&format!("{name}-copy"), json!({"server": server, "fromBackup": backup})).await;
    assert_eq!(sql(&copy, CONTENTS).await.unwrap(), contents);
    assert_eq!(
        sql(&copy, "insert into people (name, shoes) values ('Où', 6) returning id || key").await.unwrap(),
        "4ou"
    );
    assert_has(
        sql(&copy, "insert into people (name, shoes) values ('Odd', 3)").await.unwrap_err(),
        "violates check",
    );
}

async fn a_varied_schema_comes_back_whole_from_its_last_backup() {
    assert_varied_schema_survives(&Tenancy::new().await, "shop", "local").await;
}

async fn a_database_stays_if_its_last_backup_does_not_restore_until_that_is_waived() {
    let world = World::new().await;
    let mut spec = world.kubectl.get("offering database").await["spec"].take();
    spec["approvals"] = json!([{"operations": ["delete"], "by": "team"}]);
    let offering = world.offer("guarded", &spec.to_string()).await;
    let resource = world.ready(&offering, "shop", json!({})).await;
    let credentials = world.member.credentials(&resource).await;
    sql(text(&credentials["uri"]), UNRESTORABLE).await.unwrap();
    world.act(&resource, "waive-backup", json!({})).await.expect_problem(409, "action_unavailable");

    let approve =
        async |request: &Value| world.approver.post(&at(request, "approve"), json!({})).await.expect(200);
    approve(&world.member.delete(&resource).await.expect(202)).await;
    let stuck = world
        .member
        .wait_for(&resource, |resource| text(&resource["reason"]).contains("cannot be restored"))
        .await;
    assert_has(text(&stuck["reason"]), "The database stays");
    assert_eq!(sql(text(&credentials["uri"]), "select count(*) from a").await.unwrap(), "1");
    assert_eq!(world.member.page(&resource).await.texts("#runbook a"), ["Waive the last backup"]);
    assert_eq!(world.member.page(&format!("{resource}/actions/waive-backup")).await.status, 200);
    world.act(&resource, "back-up", json!({})).await.expect_problem(409, "wrong_state");

    let waiver =
        yaml(&printed(&world, &format!("automat run {offering}/shop waive-backup --output json")).await);
    assert_eq!(waiver["state"], "awaiting_approval");
    assert!(shared().await.has_database(text(&credentials["dbname"])).await);
    approve(&waiver).await;
    world.health(&resource, "deleted").await;
    world.state(&waiver, "delivered").await;
    assert!(!shared().await.has_database(text(&credentials["dbname"])).await);
    assert_has(json!(world.audited("request.submitted").await).to_string(), "waive-backup");

    // An environment passes the waiver on to its database.
    let environment = world.ready("dev-environment", "preview", json!({"database": true})).await;
    sql(text(&world.member.credentials(&environment).await["database_uri"]), UNRESTORABLE).await.unwrap();
    world.member.delete(&environment).await.expect(202);
    world
        .member
        .wait_for(&environment, |resource| text(&resource["reason"]).contains("The database stays"))
        .await;
    printed(&world, "automat run dev-environment/preview waive-backup --wait").await;
    assert_eq!(world.member.get(&environment).await.json["health"], "deleted");
}

async fn forced_row_security_fails_the_backup_with_its_remedy() {
    let team = Tenancy::new().await;
    let uri = team.database("shop", json!({})).await;
    let forced =
        "create table t as select 1 as n; alter table t enable row level security, force row level security";
    sql(&uri, forced).await.unwrap();
    team.start_deleting("database shop").await;
    let remedy = "ALTER TABLE t NO FORCE ROW LEVEL SECURITY";
    assert_has(team.says("database shop", "LastBackupFailed").await, remedy);

    sql(&uri, &format!("{remedy}; insert into t values (2)")).await.unwrap();
    team.edit_status("database shop", json!({"retryAt": "2020-01-01T00:00:00Z"})).await;
    team.gone("database shop").await;
    let copy = team.database("copy", json!({"fromBackup": team.last_backup("shop").await})).await;
    assert_eq!(sql(&copy, "select count(*) from t").await.unwrap(), "2");
}

async fn rows_written_during_a_deletion_are_refused_or_kept() {
    let team = Tenancy::new().await;
    let owner = team.database("shop", json!({})).await;
    sql(&owner, "create table t (n int)").await.unwrap();
    let login = team.login("app", "shop", "read-write").await;
    // Each writer keeps its connection, and opens another when that ends.
    let write = async |uri: &str| {
        let mut written = 0;
        while let Ok(mut db) = <sqlx::PgConnection as sqlx::Connection>::connect(uri).await {
            while sqlx::raw_sql("insert into t values (1)").execute(&mut db).await.is_ok() {
                written += 1;
            }
        }
        written
    };
    let delete = async {
        until!(sql(&owner, "select (count(*) > 20)::text from t").await.unwrap() == "true");
        team.delete("database shop").await;
    };
    let (by_owner, by_login, ()) = tokio::join!(write(&owner), write(&login), delete);
    let copy = team.database("copy", json!({"fromBackup": team.last_backup("shop").await})).await;
    let kept: u32 = sql(&copy, "select count(*) from t").await.unwrap().parse().unwrap();
    // A row may have been committed just as its connection ended.
    assert!(
        (by_owner + by_login..=by_owner + by_login + 2).contains(&kept),
        "{kept} of {by_owner} and {by_login}"
    );
}

async fn failing_scheduled_backups_are_reported_and_the_verified_one_is_kept() {
    let world = World::new().await;
    let team = Tenancy::of(&world);
    let resource =
        world.ready("database", "shop", json!({"schedule": "0 3 29 2 *", "retention": "1d"})).await;
    let uri = text(&world.member.credentials(&resource).await["uri"]).to_owned();
    let is_due_on = async |day: u8| {
        team.edit_status("database shop", json!({"nextBackupAt": format!("2020-01-0{day}T00:00:00Z")})).await;
        format!("databasebackup shop-2020010{day}-0000")
    };
    let good = is_due_on(1).await;
    world.member.wait_for(&resource, |resource| resource["outputs"]["last_good_backup"].is_string()).await;
    until!(world.member.page(&resource).await.shown(".related").contains("Verified"));
    team.edit_status(&good, json!({"completedAt": "2020-01-01T00:00:00Z"})).await;
    let age = async |schedule: &str| {
        let metrics = world.admin.page("/metrics").await.text;
        let prefix = format!("automat_last_good_backup_age_seconds{{schedule=\"{schedule}\"}} ");
        metrics.lines().find_map(|line| line.strip_prefix(&prefix)?.parse::<u64>().ok()).unwrap()
    };
    until!(age("kept").await > 86400);
    assert_eq!(age("missed").await, 0);

    sql(&uri, UNRESTORABLE).await.unwrap();
    let bad = is_due_on(2).await;
    assert_has(text(&world.health(&resource, "degraded").await["reason"]), "cannot be restored");
    assert_has(team.says(&bad, "Unrestorable").await, "violates check constraint");
    until!(each(&world.member.get("/notifications").await.json, "event").contains(&json!("degraded")));
    assert_has(world.admin.page("/admin").await.shown("#unhealthy"), "cannot be restored");
    assert!(age("missed").await > 86400);
    assert_eq!(team.status("database shop").await["lastBackup"], "shop-20200101-0000");

    sql(&uri, "drop table a; alter table z enable row level security, force row level security")
        .await
        .unwrap();
    is_due_on(3).await;
    world.member.wait_for(&resource, |resource| text(&resource["reason"]).contains("FORCE ROW LEVEL")).await;
    // The first backup expired long ago, and has seen two newer ones come.
    assert!(
        team.get(&good).await["metadata"]["deletionTimestamp"].is_null() && team.get(&good).await.is_object()
    );

    sql(&uri, "alter table z no force row level security").await.unwrap();
    is_due_on(4).await;
    world.health(&resource, "ready").await;
    team.gone(&good).await;
    until!(age("kept").await < 86400 && age("missed").await == 0);
}

async fn an_old_backup_outlasts_a_database_that_goes_without_a_last_one() {
    let team = Tenancy::new().await;
    team.database("shop", json!({})).await;
    let (backup, long_ago) = ("databasebackup only", "2020-01-01T00:00:00Z");
    team.back_up_and_verify("shop", "only").await;
    team.edit_status(backup, json!({"completedAt": long_ago})).await;
    until!(team.status(backup).await["expiresAt"] == "2020-01-31T00:00:00Z");
    team.annotate("database shop", "automat.internal/skip-last-backup=true").await;
    team.delete("database shop").await;

    until!(team.status(backup).await["lastCopySince"].is_string());
    let end: chrono::DateTime<chrono::Utc> = text(&team.status(backup).await["expiresAt"]).parse().unwrap();
    assert_eq!((end - chrono::Utc::now()).num_days(), 29);
    assert!(team.file_of("only").await.exists());
    team.edit_status(backup, json!({"lastCopySince": long_ago})).await;
    team.gone(backup).await;
}

async fn a_scratch_database_does_not_outlive_a_crash() {
    let backends = Shared::start().await;
    let team = Tenancy::on(&backends).await;
    let uri = team.database("shop", json!({})).await;
    // The check holds up a restore for as long as the test's own session is open.
    let waits = "create function waits() returns boolean language plpgsql as $$ begin
                   while exists (select from pg_stat_activity where application_name = 'gate') loop
                     perform pg_sleep(0.05), pg_stat_clear_snapshot();
                   end loop; return true; end $$;
                 create table t (n int check (waits())); insert into t values (1)";
    sql(&uri, waits).await.unwrap();
    let gate = hold(&format!("{}?application_name=gate", backends.superuser_url()), "select").await;
    team.back_up("shop", "nightly").await;
    let restoring = "select coalesce(min(datname), '') from pg_stat_activity where wait_event = 'PgSleep'";
    let mut scratch;
    until!({
        scratch = backends.as_superuser(restoring).await;
        !scratch.is_empty()
    });
    // A check of the server leaves a scratch database alone while it is in use.
    team.server(json!({})).await;
    team.reaches(&format!("databaseserver {}", team.namespace), "Available").await;
    assert!(backends.has_database(&scratch).await);

    backends.kill_controller().await;
    backends.start_controller(&[]).await;
    until!(!backends.has_database(&scratch).await);
    drop(gate);
    until!(team.status("databasebackup nightly").await["verifiedAt"].is_string());
    let left = "select (select count(*) from pg_roles where rolname ~ 'scratch') + (select count(*) from pg_database where datname ~ 'scratch')";
    assert_eq!(backends.as_superuser(left).await, "0");
    backends.stop().await;
}
