//! Streams `pg_dump` into a backup file, and a backup file into `pg_restore`. Both programs log in as the
//! tenant.

use std::{io::Write, path::PathBuf, process::Stdio};

use futures::TryStreamExt;
use object_store::WriteMultipart;
use secrecy::ExposeSecret;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::{Child, Command},
};

use super::store::BackupFile;
use crate::{
    controllers::{
        error::{ReconcileError, Result},
        jobs::DumpSummary,
        postgres::Login,
    },
    crd::{Progress, SslMode},
};

const MAX_CONCURRENT_PARTS: usize = 2;
const MAX_STDERR_BYTES: u64 = 1 << 16;

pub async fn dump(tools_dir: Option<PathBuf>, login: Login, file: BackupFile) -> Result<DumpSummary> {
    let flags = ["--format=custom", "--no-subscriptions", "--lock-wait-timeout=5min"];
    let process = Process::start(tools_dir, "pg_dump", &flags, &login)?;
    let mut upload = file.upload().await?;
    match upload_output(process, &mut upload).await {
        Ok(dump) => {
            upload.finish().await?;
            if file.size().await? != dump.bytes {
                return Err(Progress::Stalled
                    .because("FileDamaged", "The store kept only part of the dump.")
                    .into());
            }
            Ok(dump)
        }
        Err(error) => {
            _ = upload.abort().await;
            Err(error)
        }
    }
}

async fn upload_output(mut process: Process, upload: &mut WriteMultipart) -> Result<DumpSummary> {
    let name = process.name;
    let mut output = process.child.stdout.take();
    let copy = async {
        let mut buffer = vec![0; 1 << 16];
        let mut hash = Sha256::new();
        let mut bytes = 0;
        while let Some(output) = &mut output {
            let read = output.read(&mut buffer).await.map_err(|error| failure(name, error))?;
            if read == 0 {
                break;
            }
            upload.wait_for_capacity(MAX_CONCURRENT_PARTS).await?;
            upload.write(&buffer[..read]);
            hash.update(&buffer[..read]);
            bytes += read as u64;
        }
        Ok(DumpSummary { bytes, checksum: hex::encode(hash.finalize()) })
    };
    // The output also ends if pg_dump crashes, so only its exit code shows that the dump is complete.
    Ok(tokio::try_join!(copy, process.wait())?.0)
}

/// Restores the whole dump or, on any error, none of it.
pub async fn restore(
    tools_dir: Option<PathBuf>,
    login: Login,
    file: BackupFile,
    checksum: String,
) -> Result<()> {
    // Verify the checksum in a separate download, because pg_restore may commit before it has read the last
    // byte.
    let hash =
        file.download().await?.try_fold(Sha256::new(), async |hash, chunk| Ok(hash.chain_update(chunk)));
    if hex::encode(hash.await?.finalize()) != checksum {
        return Err(ReconcileError::ChecksumMismatch);
    }
    let flags = ["--single-transaction", "--no-owner", "--no-privileges", "--no-tablespaces"];
    let mut process = Process::start(tools_dir, "pg_restore", &flags, &login)?;
    let input = process.child.stdin.take();
    let feed = async {
        let mut chunks = file.download().await?;
        // The pipe is moved into this block, so that it closes when the file ends.
        let Some(mut input) = input else { return Ok(()) };
        while let Some(chunk) = chunks.try_next().await? {
            if input.write_all(chunk.as_ref()).await.is_err() {
                // pg_restore has stopped reading. Its exit status gives the cause.
                break;
            }
        }
        Ok(())
    };
    tokio::try_join!(feed, process.wait()).map(drop)
}

struct Process {
    name: &'static str,
    child: Child,
    /// Deleted on drop, so it must live as long as the process.
    _ca_file: Option<NamedTempFile>,
}

impl Process {
    fn start(tools_dir: Option<PathBuf>, name: &'static str, flags: &[&str], login: &Login) -> Result<Self> {
        let server = &login.server;
        let mut command = Command::new(tools_dir.unwrap_or_default().join(name));
        // Any user on the machine can read a process's arguments, so the password goes in the environment.
        let inherited = ["PATH", "LD_LIBRARY_PATH", "SSL_CERT_FILE", "SSL_CERT_DIR"];
        command
            .args(flags)
            .arg("--no-password")
            .arg(format!("--dbname=dbname={} connect_timeout=10 keepalives_idle=60", login.name))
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
        if server.spec.ssl_mode == SslMode::VerifyFull {
            command.env("PGSSLROOTCERT", ca_file.as_ref().map_or("system".as_ref(), NamedTempFile::path));
        }
        let child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn();
        let child = child.map_err(|error| {
            failure(
                name,
                format!("it cannot be run ({error}). Put it on the controller's PATH, or set --tools-dir"),
            )
        })?;
        Ok(Self { name, child, _ca_file: ca_file })
    }

    async fn wait(mut self) -> Result<()> {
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
        let cause = stderr.lines().find_map(|line| Some(line.split_once("error: ")?.1.to_owned()));
        Err(failure(self.name, cause.unwrap_or_else(|| exit.to_string())))
    }
}

fn failure(program: &str, cause: impl ToString) -> ReconcileError {
    let message = format!("{program} failed: {:.400}.", cause.to_string().trim_end_matches('.'));
    Progress::Stalled.because("ProgramFailed", message).into()
}
