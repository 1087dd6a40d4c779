//! Backing up, restoring and expiring, through the API server.

use crate::support::*;

tests![
    a_deleted_database_comes_back_from_its_last_backup,
    a_backup_is_restored_only_where_it_was_made,
    a_broken_dump_is_never_good,
    a_restore_that_fails_leaves_nothing,
    the_schedule_is_followed_and_retention_spares_the_last_good_backup,
    deletion_waits_for_the_last_backup,
    backups_go_to_s3_and_come_back,
    a_killed_controller_finishes_a_rotation_and_a_dump,
];

const ROWS: &str = "create table t as select n, md5(n::text) from generate_series(1, 1000) n";
const COUNT: &str = "select count(*) from t";
const LONG_AGO: &str = "2020-01-01T00:00:00Z";
pub const BLOCKED_DUMP: &str = "from pg_stat_activity where application_name = 'automat-pg_dump' and usename = current_user and wait_event_type = 'Lock'";

async fn a_deleted_database_comes_back_from_its_last_backup() {
    let team = Tenancy::new().await;
    let uri = team.database("orders", json!({"extensions": ["citext"]})).await;
    sql(&uri, &format!("{ROWS}; create table u as select 'Kept'::citext as note")).await.unwrap();
    team.delete("database orders").await;

    let backup = team.get("databasebackup").await["items"][0].take();
    let name = text(&backup["metadata"]["name"]);
    assert_eq!(backup["metadata"]["labels"]["automat.internal/database"], "orders");
    let when = |field: &str| text(&backup["status"][field]).parse::<chrono::DateTime<chrono::Utc>>().unwrap();
    assert_eq!((when("expiresAt") - when("completedAt")).num_days(), 30);
    assert_has(team.health(&format!("databasebackup {name}")).await, "ready");

    let uri = team.database("orders", json!({"fromBackup": name})).await;
    assert_eq!(
        sql(&uri, "delete from t where n > 10; select note from u where note = 'kept'").await.unwrap(),
        "Kept"
    );
    assert_eq!(
        sql(&uri, "select (tableowner = current_user)::text from pg_tables where tablename = 't'")
            .await
            .unwrap(),
        "true"
    );
    assert!(team.status("database orders").await["lastBackup"].is_null());
    for other in [json!("other"), Value::Null] {
        assert_has(
            team.try_edit("database orders", json!({"fromBackup": other})).await.unwrap_err(),
            "cannot change",
        );
    }

    // As if the controller had died between the restore and its status.
    team.edit_status("database orders", json!({"database": null, "restoredFrom": null})).await;
    until!(team.status("database orders").await["restoredFrom"] == name);
    // The new database of the same name does not hold on to it.
    let file = team.file_of(name).await;
    assert!(file.exists());
    team.edit_status(&format!("databasebackup {name}"), json!({"completedAt": LONG_AGO})).await;
    team.gone(&format!("databasebackup {name}")).await;
    assert!(!file.exists());
    team.edit("database orders", json!({"size": "large"})).await;
    team.reaches("database orders", "Available").await;
    assert_eq!(sql(&uri, COUNT).await.unwrap(), "10");
}

async fn a_backup_is_restored_only_where_it_was_made() {
    let (team, other) = (Tenancy::new().await, Tenancy::new().await);
    sql(&team.database("orders", json!({})).await, ROWS).await.unwrap();
    let status = team.back_up("orders", "nightly").await;
    assert_has(
        team.try_edit("database orders", json!({"fromBackup": "nightly"})).await.unwrap_err(),
        "cannot change",
    );

    other.put("Database", "copy", json!({"fromBackup": "nightly"})).await;
    assert_has(other.says("database copy", "BackupUnusable").await, "does not exist in this namespace");
    other.put("DatabaseBackup", "nightly", json!({"database": "orders"})).await;
    assert_has(other.says("databasebackup nightly", "BackupFailed").await, "no Database called orders");
    other.edit_status("databasebackup nightly", status).await;
    other.put("Database", "forged", json!({"fromBackup": "nightly"})).await;
    // Either the restore or the backup's own check is the first to notice.
    other.reaches("database forged", "FileMissing|BackupUnusable").await;
    assert!(other.get("secret forged-credentials").await.is_null());
    other.delete("database forged").await;
    other.delete("databasebackup nightly").await;
    assert!(team.file_of("nightly").await.exists());

    team.put("DevEnvironment", "feature", json!({"database": true, "fromBackup": "nightly"})).await;
    assert_eq!(team.reaches("devenv feature", "Available").await["notes"], json!([]));
    assert_eq!(sql(&team.secret("feature-kubeconfig", "database_uri").await, COUNT).await.unwrap(), "1000");
}

async fn a_broken_dump_is_never_good() {
    let team = Tenancy::new().await;
    let uri = team.database("orders", json!({})).await;
    sql(&uri, ROWS).await.unwrap();
    team.back_up("orders", "good").await;

    let lock = hold(&uri, "lock table t").await;
    team.put("DatabaseBackup", "cut", json!({"database": "orders"})).await;
    until!(sql(&uri, &format!("select count(*) {BLOCKED_DUMP}")).await.unwrap() == "1");
    assert_has(team.health("databasebackup cut").await, "progressing");
    sql(&uri, &format!("select pg_terminate_backend(pid) {BLOCKED_DUMP}")).await.unwrap();
    drop(lock);
    assert_has(team.says("databasebackup cut", "BackupFailed").await, "pg_dump failed");
    assert_has(team.health("databasebackup cut").await, "failed");
    assert!(!team.file_of("cut").await.exists());
    until!(
        team.status("database orders").await["notes"].to_string().contains("The newest backup, cut, failed")
    );
    assert_eq!(team.status("database orders").await["lastBackup"], "good");
    team.put("Database", "from-cut", json!({"fromBackup": "cut"})).await;
    team.reaches("database from-cut", "BackupUnusable").await;

    let file = std::fs::File::options().write(true).open(team.file_of("good").await).unwrap();
    file.set_len(file.metadata().unwrap().len() - 1).unwrap();
    team.put("Database", "from-short", json!({"fromBackup": "good"})).await;
    team.reaches("database from-short", "FileDamaged|BackupUnusable").await;
    assert_eq!(team.status("databasebackup good").await["phase"], "Failed");
}

async fn a_restore_that_fails_leaves_nothing() {
    let team = Tenancy::new().await;
    let uri = team.database("orders", json!({})).await;
    sql(&uri, crate::verification::UNRESTORABLE).await.unwrap();
    team.put("DatabaseBackup", "nightly", json!({"database": "orders"})).await;
    team.reaches("databasebackup nightly", "Unrestorable").await;
    team.put("Database", "copy", json!({"fromBackup": "nightly"})).await;
    assert_has(team.says("database copy", "ProgramFailed").await, "violates check constraint");
    assert!(team.get("secret copy-credentials").await.is_null());
    let marker = format!("automat:{}", text(&team.get("database copy").await["metadata"]["uid"]));
    let owned = format!(
        "select count(*) filter (where dbid <> 0) || '/' || count(*) from pg_shdepend where shobj_description(refobjid, 'pg_authid') = '{marker}'"
    );
    // The role owns its database, and nothing in it.
    assert_eq!(shared().await.as_superuser(&owned).await, "0/1");
    team.delete("database copy").await;
}

async fn the_schedule_is_followed_and_retention_spares_the_last_good_backup() {
    let team = Tenancy::new().await;
    team.database("orders", json!({"backup": {"schedule": "0 3 29 2 *", "retention": "7d"}})).await;
    let next = team.status("database orders").await["nextBackupAt"].take();
    assert_has(text(&next), "-02-29T03:00:00Z");
    team.edit_status("database orders", json!({"nextBackupAt": LONG_AGO})).await;
    until!(team.status("database orders").await["lastBackup"] == "orders-20200101-0000");
    assert_eq!(team.status("database orders").await["nextBackupAt"], next);

    let scheduled = "databasebackup orders-20200101-0000";
    team.edit_status(scheduled, json!({"completedAt": LONG_AGO})).await;
    until!(team.status(scheduled).await["expiresAt"] == "2020-01-08T00:00:00Z");
    team.edit("database orders", json!({"backup": {"schedule": "61 * * * *", "retention": "1d"}})).await;
    assert_has(team.says("database orders", "Available").await, "is not followed");
    until!(team.status(scheduled).await["expiresAt"] == "2020-01-02T00:00:00Z");
    assert!(team.get(scheduled).await["metadata"]["deletionTimestamp"].is_null());

    team.back_up("orders", "newer").await;
    team.gone(scheduled).await;
    until!(team.status("database orders").await["lastBackup"] == "newer");
}

async fn deletion_waits_for_the_last_backup() {
    let (team, folder) = (Tenancy::new().await, scratch());
    let server = team.server(json!({"backupStore": null})).await;
    team.database("plain", json!({"server": server})).await;
    assert_eq!(team.status("database plain").await["backups"], false);
    team.put("DatabaseBackup", "none", json!({"database": "plain"})).await;
    assert_has(team.says("databasebackup none", "BackupFailed").await, "has no store for backups");
    team.delete("database plain").await;

    let in_the_way = folder.path().join("file");
    std::fs::write(&in_the_way, "").unwrap();
    team.server(json!({"backupStore": {"folder": in_the_way.join("backups")}})).await;
    let uri = team.database("orders", json!({"server": server})).await;
    team.database("scratch", json!({"server": server})).await;
    sql(&uri, &format!("{ROWS}; alter role current_user password 'chosen'")).await.unwrap();
    for database in ["database orders", "database scratch"] {
        team.start_deleting(database).await;
        until!(team.says(database, "LastBackupFailed").await.contains("store cannot be used"));
    }
    assert_eq!(sql(&uri, COUNT).await.unwrap(), "1000");
    team.annotate("database scratch", "automat.internal/skip-last-backup=true").await;
    team.gone("database scratch").await;
    std::fs::remove_file(in_the_way).unwrap();
    team.edit_status("database orders", json!({"retryAt": LONG_AGO})).await;
    team.gone("database orders").await;
    assert!(
        each(&team.get("databasebackup").await, "status").iter().any(|status| status["phase"] == "Completed")
    );
}

async fn backups_go_to_s3_and_come_back() {
    let (team, s3) = tokio::join!(Tenancy::new(), S3::start());
    let key = async |secret: &str| {
        let (metadata, values) = (
            json!({"name": team.namespace, "namespace": "automat"}),
            json!({"accessKeyId": S3::KEY.0, "secretAccessKey": secret}),
        );
        team.kubectl
            .apply(
                &json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": values})
                    .to_string(),
            )
            .await;
    };
    let store =
        json!({"bucket": S3::BUCKET, "endpoint": s3.endpoint, "prefix": "prod/", "secret": team.namespace});
    let server = team.server(json!({"backupStore": {"folder": null, "s3": store}})).await;
    let uri = team.database("orders", json!({"server": server})).await;
    assert_has(team.says(&format!("databaseserver {server}"), "StoreUnavailable").await, "must exist");
    // More than one part, even when compressed.
    let rows = "create table t as select (select string_agg(sha512((n * 1000 + i)::text::bytea), '') from generate_series(1, 1000) i) as noise from generate_series(1, 300) n";
    sql(&uri, rows).await.unwrap();

    key("wrong").await;
    team.put("DatabaseBackup", "refused", json!({"database": "orders"})).await;
    assert_has(team.says("databasebackup refused", "BackupFailed").await, "403");
    key(S3::KEY.1).await;
    assert_has(text(&team.back_up("orders", "nightly").await["size"]), "MiB");
    let path = format!(
        "prod/{}/{}.dump",
        team.namespace,
        text(&team.get("databasebackup nightly").await["metadata"]["uid"])
    );
    assert!(s3.has(&path).await);

    let copy = team.database("copy", json!({"fromBackup": "nightly"})).await;
    let digest = "select md5(string_agg(md5(noise), '' order by md5(noise))) from t";
    assert_eq!(sql(&copy, digest).await.unwrap(), sql(&uri, digest).await.unwrap());
    team.delete("databasebackup nightly").await;
    assert!(!s3.has(&path).await);
    assert!(!shared().await.controller_log().await.contains(S3::KEY.1));
}

async fn a_killed_controller_finishes_a_rotation_and_a_dump() {
    let backends = Shared::start().await;
    let team = Tenancy::on(&backends).await;
    let old = team.database("orders", json!({})).await;
    let role = sql(&old, &format!("{ROWS}; select current_user")).await.unwrap();

    // Both are held up in PostgreSQL, so the kill comes in the middle of each.
    let table = hold(&old, "lock table t").await;
    team.put("DatabaseBackup", "nightly", json!({"database": "orders"})).await;
    until!(sql(&old, &format!("select count(*) {BLOCKED_DUMP}")).await.unwrap() == "1");
    let password = hold(&backends.superuser_url(), &format!("alter role {role} connection limit 20")).await;
    team.edit("database orders", json!({"passwordRotation": "first"})).await;
    let blocked =
        "select count(*) from pg_stat_activity where wait_event_type = 'Lock' and query like 'alter role%'";
    until!(backends.as_superuser(blocked).await == "1");
    backends.kill_controller().await;
    drop((table, password));
    until!(sql(&old, "select 1").await.is_err());
    assert_eq!(team.secret("orders-credentials", "uri").await, old);

    backends.start_controller(&[]).await;
    assert_eq!(team.reaches("database orders", "Available").await["rotations"], 1);
    assert_eq!(sql(&team.secret("orders-credentials", "uri").await, COUNT).await.unwrap(), "1000");
    assert_has(sql(&old, "select 1").await.unwrap_err(), "password authentication failed");
    team.reaches("databasebackup nightly", "Completed").await;
    assert_eq!(std::fs::read_dir(team.file_of("nightly").await.parent().unwrap()).unwrap().count(), 1);
    assert_eq!(
        sql(&team.database("copy", json!({"fromBackup": "nightly"})).await, COUNT).await.unwrap(),
        "1000"
    );
    backends.stop().await;
}
