use std::{os::unix::fs::PermissionsExt, path::PathBuf};

use nix::{sys::signal::Signal, unistd::geteuid};
use tempfile::TempDir;

use super::*;

const NOBODY: u32 = 65534;

/// A PostgreSQL server of one major version, on loopback. As on a managed service, its admin is no superuser.
pub struct Postgres {
    pub programs: PathBuf,
    pub port: u16,
    process: Process,
    folder: TempDir,
}

impl Postgres {
    pub async fn start(version: u32) -> Self {
        let programs = installed(&[&format!("postgresql={version}")]).await.folder().to_owned();
        let folder = scratch();
        let data = folder.path().join("data");
        std::fs::write(folder.path().join("password"), "superuser").unwrap();
        std::fs::set_permissions(folder.path(), std::fs::Permissions::from_mode(0o777)).unwrap();
        let run = |program: &str, flags: String| {
            let user = geteuid().is_root().then(|| format!("--user={NOBODY}"));
            let mut command = tokio::process::Command::new(env!("CARGO_BIN_EXE_automat"));
            command
                .args(["dev-child", "--stop-with=SIGINT", "--folder=/"])
                .args(user)
                .arg(programs.join(program));
            command.arg("--").arg("-D").arg(&data).args(flags.split_whitespace()).kill_on_drop(true);
            command
        };
        let flags = format!(
            "--username=postgres --pwfile={}/password --auth=scram-sha-256 --encoding=UTF8 --no-locale --no-sync",
            folder.path().display()
        );
        let created = run("initdb", flags).output().await.unwrap();
        assert!(created.status.success(), "{}", String::from_utf8_lossy(&created.stderr));
        let port = free_port();
        let flags =
            format!("-p {port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off");
        let mut server =
            Self { process: Process::start(&mut run("postgres", flags)), programs, port, folder };
        until!({
            server.process.assert_running();
            sql(&server.superuser_url("postgres"), "select").await.is_ok()
        });
        server.as_superuser("postgres", "create role admin login createdb createrole password 'admin'").await;
        server
    }

    fn superuser_url(&self, database: &str) -> String {
        format!("postgres://postgres:superuser@127.0.0.1:{}/{database}", self.port)
    }

    pub async fn as_superuser(&self, database: &str, statements: &str) -> String {
        sql(&self.superuser_url(database), statements).await.unwrap()
    }

    /// Registers it as a `DatabaseServer` with a folder for its backups.
    pub async fn register(&self, team: &Tenancy, name: &str) {
        team.kubectl
            .run(&format!("create secret generic {name} -n automat --from-literal=username=admin --from-literal=password=admin"))
            .await;
        let store = json!({"folder": self.folder.path().join("backups")});
        let spec = json!({"host": "127.0.0.1", "port": self.port, "adminSecret": name, "sslMode": "disable", "backupStore": store});
        team.put("DatabaseServer", name, spec).await;
    }

    pub async fn stop(mut self) {
        self.process.stop(Signal::SIGINT).await;
    }
}
