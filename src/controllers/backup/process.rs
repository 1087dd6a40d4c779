//! Runs `pg_dump` or `pg_restore`, logged in as a tenant.

use std::{io::Write, process::Stdio};

use secrecy::ExposeSecret;
use tempfile::NamedTempFile;
use tokio::{
    io::AsyncReadExt,
    process::{Child, Command},
};

use super::clients::Client;
use crate::{
    controllers::{
        error::{ReconcileError, Result},
        postgres::Login,
    },
    crd::{Progress, SslMode},
};

const MAX_STDERR_BYTES: u64 = 1 << 16;

pub struct Process {
    pub name: &'static str,
    pub child: Child,
    /// Deleted on drop, so it must live as long as the process.
    _ca_file: Option<NamedTempFile>,
}

impl Process {
    pub fn start(client: &Client, name: &'static str, flags: &[&str], login: &Login) -> Result<Self> {
        let server = &login.server;
        let mut command = Command::new(client.folder.join(name));
        // Any user on the machine can read a process's arguments, so the password goes in the environment.
        let inherited = ["PATH", "LD_LIBRARY_PATH", "SSL_CERT_FILE", "SSL_CERT_DIR"];
        command
            .args(flags)
            .arg("--no-password")
            .arg(format!("--dbname=dbname={} connect_timeout=10 keepalives_idle=60", login.database))
            .env_clear()
            .envs(inherited.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))))
            .env("PGHOST", &server.spec.host)
            .env("PGPORT", server.spec.port.to_string())
            .env("PGUSER", &login.name)
            .env("PGPASSWORD", login.password.expose_secret())
            .env("PGAPPNAME", format!("automat-{name}"))
            .env("PGGSSENCMODE", "disable")
            .env("PGSSLMODE", server.spec.ssl_mode.to_string());
        let write_temp_file = |pem: &String| {
            let mut file = NamedTempFile::new()?;
            file.write_all(pem.as_bytes()).map(|()| file)
        };
        let ca_file = server
            .ca_certificate
            .as_ref()
            .map(write_temp_file)
            .transpose()
            .map_err(|error| failure(name, error))?;
        if server.spec.ssl_mode != SslMode::Disable {
            // Clients before version 16 cannot find the system's CAs by themselves.
            let roots =
                ca_file.as_ref().map(|file| file.path().into()).or_else(|| openssl_probe::probe().cert_file);
            command.env("PGSSLROOTCERT", roots.unwrap_or("system".into()));
        }
        let child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .map_err(|error| failure(name, format!("it cannot be run: {error}")))?;
        Ok(Self { name, child, _ca_file: ca_file })
    }

    pub async fn wait(mut self) -> Result<()> {
        let mut stderr = Vec::new();
        if let Some(mut pipe) = self.child.stderr.take() {
            // A tenant's functions can print without limit, so keep only the start.
            _ = (&mut pipe).take(MAX_STDERR_BYTES).read_to_end(&mut stderr).await;
            _ = tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await;
        }
        let exit = self.child.wait().await.map_err(|error| failure(self.name, error))?;
        if exit.success() {
            return Ok(());
        }
        // Report only the first line of the error, because the details after it can quote table rows.
        let stderr = String::from_utf8_lossy(&stderr);
        Err(match stderr.lines().find_map(|line| Some(line.split_once("error: ")?.1)) {
            // The server reports a bad statement as an ERROR. A lost connection may not happen again.
            Some(cause) if cause.contains("ERROR:") || !cause.contains("connection") => {
                ReconcileError::ProgramFailed(describe(self.name, cause))
            }
            Some(cause) => failure(self.name, cause),
            None => failure(self.name, exit),
        })
    }
}

/// A failure that says nothing about the data.
pub fn failure(program: &str, cause: impl ToString) -> ReconcileError {
    Progress::Unavailable.because("ProgramInterrupted", describe(program, cause)).into()
}

fn describe(program: &str, cause: impl ToString) -> String {
    format!("{program} failed: {:.400}.", cause.to_string().trim_end_matches('.'))
}
