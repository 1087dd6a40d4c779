use std::{os::unix::fs::PermissionsExt, path::PathBuf};

use nix::{
    sys::signal::{Signal, kill},
    unistd::{Pid, geteuid},
};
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

/// A folder that the server's user can write to.
fn open_folder() -> TempDir {
    let folder = scratch();
    std::fs::set_permissions(folder.path(), std::fs::Permissions::from_mode(0o777)).unwrap();
    folder
}

impl Postgres {
    pub async fn start(version: u32) -> Self {
        let programs = installed(&[&format!("postgresql={version}")]).await.folder().to_owned();
        let folder = open_folder();
        std::fs::write(folder.path().join("password"), "superuser").unwrap();
        let flags = format!(
            "--username=postgres --pwfile={}/password --auth=scram-sha-256 --encoding=UTF8 --no-locale --no-sync",
            folder.path().display()
        );
        let server = Self::create_with(programs, folder, "initdb", &flags).await;
        server.as_superuser("postgres", "create role admin login createdb createrole password 'admin'").await;
        server
    }

    /// A copy that follows this server by streaming replication.
    pub async fn standby(&self) -> Self {
        let flags = format!(
            "--dbname={} --write-recovery-conf --checkpoint=fast --no-sync",
            self.superuser_url("postgres")
        );
        Self::create_with(self.programs.clone(), open_folder(), "pg_basebackup", &flags).await
    }

    /// Starts a server on the data folder that `program` creates.
    async fn create_with(programs: PathBuf, folder: TempDir, program: &str, flags: &str) -> Self {
        let run = |program: &str, flags: &str| {
            let user = geteuid().is_root().then(|| format!("--user={NOBODY}"));
            let mut command = tokio::process::Command::new(env!("CARGO_BIN_EXE_automat"));
            command
                .args(["dev-child", "--stop-with=SIGINT", "--folder=/"])
                .args(user)
                .arg(programs.join(program));
            command
                .arg("--")
                .arg("-D")
                .arg(folder.path().join("data"))
                .args(flags.split_whitespace())
                .kill_on_drop(true);
            command
        };
        let created = run(program, flags).output().await.unwrap();
        assert!(created.status.success(), "{}", String::from_utf8_lossy(&created.stderr));
        let port = free_port();
        let flags =
            format!("-p {port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off");
        let mut server =
            Self { process: Process::start(&mut run("postgres", &flags)), programs, port, folder };
        until!({
            server.process.assert_running();
            sql(&server.superuser_url("postgres"), "select").await.is_ok()
        });
        server
    }

    /// A standby that has every commit which this server acknowledges from now on, and all before.
    pub async fn synchronous_standby(&self) -> Self {
        let standby = self.standby().await;
        self.as_superuser("postgres", "alter system set synchronous_standby_names = '*'").await;
        self.as_superuser("postgres", "select pg_reload_conf()").await;
        let is_waited_for =
            "select count(*) from pg_stat_replication where sync_state = 'sync' and state = 'streaming'";
        until!(self.as_superuser("postgres", is_waited_for).await == "1");
        self.as_superuser("postgres", "comment on database postgres is 'This commit waits for the standby.'")
            .await;
        standby
    }

    /// The server ends every session, and recovers from its log.
    pub async fn crash(&self) {
        let id = self
            .as_superuser("postgres", "select pid from pg_stat_activity where backend_type = 'checkpointer'")
            .await;
        kill(Pid::from_raw(id.parse().unwrap()), Signal::SIGKILL).unwrap();
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn superuser_url(&self, database: &str) -> String {
        format!("postgres://postgres:superuser@{}/{database}", self.address())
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
