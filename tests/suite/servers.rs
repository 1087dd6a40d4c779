//! The servers and the stores that companies really have.

use std::os::unix::fs::{MetadataExt, PermissionsExt};

use crate::{
    backups::BLOCKED_DUMP, client::printed, logins::assert_access_is_enforced, support::*,
    verification::assert_varied_schema_survives,
};

tests![
    each_major_version_gets_its_own_client,
    a_public_schema_of_another_role_is_taken_over_or_reported,
    tls_is_verified_and_the_credentials_work_as_given,
    a_bucket_takes_a_workload_identity_session_tokens_and_checksums,
];

const ROWS: &str = "create table t as select generate_series(1, 10)";
const COUNT: &str = "select count(*) from t";

async fn each_major_version_gets_its_own_client() {
    let (backends, versions) = (Shared::without_controller().await, scratch());
    backends.start_controller(&["--postgres-versions-dir", versions.path().to_str().unwrap()]).await;
    let world = World::unstarted_on(&backends).await;
    let team = Tenancy::on(&backends).await;
    for version in [16, 14] {
        let postgres = Postgres::start(version).await;
        let name = format!("v{version}");
        let server = format!("databaseserver {name}");
        postgres.register(&team, &name).await;
        if version == 16 {
            assert_has(
                team.says(&server, "ClientMismatch").await,
                "pg_restore 16, and the controller has only 18",
            );
            team.kubectl.run(&format!("label {server} world=all")).await;
            let (code, report) = world.cli(&["doctor"]).await;
            assert_eq!(code, 1);
            assert_has(report, "FAILED  database server v16 on local: Backups of this server need");
        } else {
            assert_eq!(team.reaches(&server, "OpenDatabases").await["clientVersion"], 16);
        }
        std::os::unix::fs::symlink(
            postgres.programs.parent().unwrap(),
            versions.path().join(version.to_string()),
        )
        .unwrap();
        team.annotate(&server, "poke=1").await;
        until!(team.status(&server).await["clientVersion"] == version);

        assert_varied_schema_survives(&team, &name, &name).await;
        assert_access_is_enforced(&team, &format!("{name}-shared"), &name).await;
        // Before version 15 every role can create objects in a schema that only a superuser owns.
        let notes = team.status(&format!("databaselogin {name}-shared-writes")).await["notes"].to_string();
        assert_eq!(notes.contains("REVOKE CREATE ON SCHEMA public"), version == 14, "{notes}");
        assert_newer_dump_is_restored(&team, &name).await;
        postgres.stop().await;
    }
    backends.stop().await;
}

/// Release 1 dumped every server with the newest client, whose format an older `pg_restore` refuses.
async fn assert_newer_dump_is_restored(team: &Tenancy, server: &str) {
    let name = format!("{server}-old");
    let uri = team.database(&name, json!({"server": server})).await;
    sql(&uri, ROWS).await.unwrap();
    team.back_up_and_verify(&name, &name).await;
    let mut dump = tokio::process::Command::new(team.kubectl.tools.join("pg_dump"));
    let dump = dump.args(["--format=custom", &uri]).output().await.unwrap().stdout;
    std::fs::write(team.file_of(&name).await, &dump).unwrap();
    let checksum = hex::encode(<sha2::Sha256 as sha2::Digest>::digest(&dump));
    let size = format!("{:.1} KiB", dump.len() as f64 / 1024.0);
    team.edit_status(
        &format!("databasebackup {name}"),
        json!({"checksum": checksum, "size": size, "phase": "Completed"}),
    )
    .await;
    let copy = team.database(&format!("{name}-copy"), json!({"server": server, "fromBackup": name})).await;
    assert_eq!(sql(&copy, COUNT).await.unwrap(), "10");
}

async fn a_public_schema_of_another_role_is_taken_over_or_reported() {
    let (team, postgres) = tokio::join!(Tenancy::new(), Postgres::start(18));
    let server = &team.namespace;
    postgres
        .as_superuser("postgres", "create role cloud_admin; alter database template0 allow_connections true")
        .await;
    postgres.as_superuser("template0", "alter schema public owner to cloud_admin").await;
    postgres.as_superuser("postgres", "alter database template0 allow_connections false").await;
    postgres.register(&team, server).await;

    team.put("Database", "absent", json!({"server": server, "fromBackup": "no-such-backup"})).await;
    assert_has(team.says("database absent", "BackupUnusable").await, "does not exist");
    team.database("closed", json!({"server": server})).await;
    assert_has(team.status("database closed").await["notes"].to_string(), "ALTER SCHEMA public OWNER TO");

    // As on Azure, where the admin is a member of the role that owns the schema.
    postgres.as_superuser("postgres", "grant cloud_admin to admin").await;
    assert_varied_schema_survives(&team, "shop", server).await;
    assert_eq!(team.status("database shop-copy").await["notes"], json!([]));
    team.put("Database", "later", json!({"server": server, "fromBackup": "no-such-backup"})).await;
    team.reaches("database later", "BackupUnusable").await;
    team.delete(&format!("databaseserver {server}")).await;
    postgres.stop().await;
}

async fn tls_is_verified_and_the_credentials_work_as_given() {
    let backends = Shared::start().await;
    let mut world = World::unstarted_on(&backends).await;
    world.start().await;
    let team = Tenancy::of(&world);
    // PostgreSQL borrows the control plane's certificate, which is for 127.0.0.1.
    let (keys, data) = (backends.folder.path().join("kubernetes"), backends.folder.path().join("postgres"));
    for name in ["server.crt", "server.key"] {
        std::fs::copy(keys.join(name), data.join(name)).unwrap();
        std::fs::set_permissions(data.join(name), std::fs::Permissions::from_mode(0o600)).unwrap();
        std::os::unix::fs::chown(data.join(name), Some(data.metadata().unwrap().uid()), None).unwrap();
    }
    backends.as_superuser("alter system set ssl = on").await;
    backends.as_superuser("select pg_reload_conf()").await;
    team.edit("databaseserver local", json!({"sslMode": "verify-full"})).await;
    let resource = world.deliver("database", "orders", json!({})).await;
    until!(team.says("database orders", "ServerUnreachable").await.contains("certificate"));
    world.health(&resource, "degraded").await;
    team.edit("databaseserver local", json!({"sslMode": "verify-ca"})).await;
    team.reaches("databaseserver local", "NoCertificateAuthority").await;

    let authority = keys.join("ca.crt");
    let pem = std::fs::read_to_string(&authority).unwrap();
    team.kubectl.patch("secret local-postgres -n automat", json!({"stringData": {"ca.crt": pem}})).await;
    // As with Cloud SQL, the certificate does not have the name that clients use.
    let other_name = "::ffff:127.0.0.1";
    team.edit("databaseserver local", json!({"sslMode": "verify-full", "host": other_name})).await;
    assert_has(team.says("databaseserver local", "ServerUnreachable").await, "certificate");
    let is_encrypted = "-Atc 'select ssl from pg_stat_ssl where pid = pg_backend_pid()'";
    for (mode, host) in [("verify-ca", other_name), ("verify-full", "127.0.0.1")] {
        team.edit("databaseserver local", json!({"sslMode": mode, "host": host})).await;
        let name = format!("with-{mode}");
        let resource = world.ready("database", &name, json!({})).await;
        let by_key = format!("psql \"$(automat credentials database/{name} --key uri)\" {is_encrypted}");
        let by_env = format!(
            "eval \"$(automat credentials database/{name} -o env --prefix DB_)\"; psql \"$DB_URI\" {is_encrypted}"
        );
        assert_eq!(printed(&world, &format!("{by_key}; {by_env}")).await, "t\nt\n");

        // A pod as the snippet describes it, with the test's folder as its root.
        let notes = world.member.get(&format!("{resource}/tree")).await.json["notes"].take();
        let pod = yaml(text(
            &notes.as_array().unwrap().iter().find(|note| note["title"] == "For a Deployment's pod").unwrap()
                ["text"],
        ));
        let (container, volume) = (&pod["containers"][0], &pod["volumes"][0]["secret"]);
        let secret = async |key: &Value| team.secret(text(&volume["secretName"]), text(key)).await;
        let mounted = format!(
            "{}/{}",
            text(&container["volumeMounts"][0]["mountPath"]),
            text(&volume["items"][0]["path"])
        );
        assert_eq!(container["env"][1], json!({"name": "PGSSLROOTCERT", "value": mounted}));
        let file = world.file("ca.crt", secret(&volume["items"][0]["key"]).await);
        let uri = secret(&container["env"][0]["valueFrom"]["secretKeyRef"]["key"]).await;
        assert!(uri.ends_with(mode));
        assert_eq!(
            printed(&world, &format!("PGSSLROOTCERT={file} psql '{uri}' {is_encrypted}")).await,
            "t\n"
        );

        let plain = uri.replace(mode, "disable").replace(&format!("[{other_name}]"), "127.0.0.1");
        sql(&plain, ROWS).await.unwrap();
        let lock = hold(&plain, "lock table t").await;
        team.put("DatabaseBackup", &name, json!({"database": name})).await;
        let dump_is_encrypted =
            format!("select ssl::text from pg_stat_ssl where pid = (select pid {BLOCKED_DUMP})");
        until!(sql(&plain, &dump_is_encrypted).await.unwrap() == "true");
        drop(lock);
        team.back_up_and_verify(&name, &name).await;
    }

    // With a public CA, which here is one that the system is told to trust.
    backends.kill_controller().await;
    team.kubectl.patch("secret local-postgres -n automat", json!({"data": {"ca.crt": null}})).await;
    let _controller = Process::start(backends.controller_command().env("SSL_CERT_FILE", &authority));
    let uri = team.database("public", json!({})).await;
    assert_has(&uri, "sslmode=verify-full");
    assert_eq!(
        printed(&world, &format!("SSL_CERT_FILE={} psql '{uri}' {is_encrypted}", authority.display())).await,
        "t\n"
    );
    assert_has(
        crate::client::run(&world, &format!("psql '{uri}' -c select")).await.2,
        "certificate verify failed",
    );
    team.back_up_and_verify("public", "public").await;
    backends.stop().await;
}

async fn a_bucket_takes_a_workload_identity_session_tokens_and_checksums() {
    let (backends, s3) = tokio::join!(Shared::start(), S3::start());
    let team = Tenancy::on(&backends).await;
    let tap = Receiver::tap(s3.endpoint.replace("http://", "")).await;
    let store =
        json!({"bucket": S3::BUCKET, "endpoint": format!("http://{}", tap.address), "checksums": true});
    let server = team.server(json!({"backupStore": {"folder": null, "s3": store}})).await;
    let object = format!("databaseserver {server}");
    assert_has(team.says(&object, "StoreUnavailable").await, "has no AWS identity");

    let (id, key) = S3::KEY;
    let credentials = format!(
        "<AccessKeyId>{id}</AccessKeyId><SecretAccessKey>{key}</SecretAccessKey><SessionToken></SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration>"
    );
    let result = format!(
        "<AssumeRoleWithWebIdentityResult><Credentials>{credentials}</Credentials></AssumeRoleWithWebIdentityResult>"
    );
    let sts = Receiver::answering(format!(
        "<AssumeRoleWithWebIdentityResponse>{result}</AssumeRoleWithWebIdentityResponse>"
    ))
    .await;
    let secure_sts = Proxy::with_tls(&sts.address).await;
    let token = backends.folder.path().join("web-identity");
    std::fs::write(&token, "the-pods-token").unwrap();
    backends.kill_controller().await;
    let _controller = Process::start(
        backends
            .controller_command()
            .env("AWS_WEB_IDENTITY_TOKEN_FILE", token)
            .env("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/backups")
            .env("AWS_ENDPOINT_URL_STS", format!("https://{}", secure_sts.address))
            .env("SSL_CERT_FILE", Proxy::authority().await),
    );
    team.reaches(&object, "Available").await;
    assert_has(format!("{:?}", sts.all()), "the-pods-token");
    team.database("orders", json!({"server": server})).await;
    team.back_up_and_verify("orders", "nightly").await;
    let path = format!(
        "{}/{}.dump",
        team.namespace,
        text(&team.get("databasebackup nightly").await["metadata"]["uid"])
    );
    assert!(s3.has(&path).await);
    team.delete("databasebackup nightly").await;
    assert!(!s3.has(&path).await);
    let sent = tap.all();
    assert!(
        sent.iter().any(|call| call.starts_with("DELETE "))
            && sent.iter().all(|call| !call.contains("?delete"))
    );
    assert!(
        sent.iter()
            .filter(|call| call.starts_with("PUT "))
            .all(|call| call.contains("x-amz-checksum-sha256"))
    );

    let keys = format!(
        "--from-literal=accessKeyId={id} --from-literal=secretAccessKey={key} --from-literal=sessionToken=for-an-hour"
    );
    team.kubectl.run(&format!("create secret generic temporary -n automat {keys}")).await;
    team.edit(&object, json!({"backupStore": {"s3": {"secret": "temporary"}}})).await;
    until!(tap.all().concat().contains("x-amz-security-token: for-an-hour"));
    backends.stop().await;
}
