//! Streams `pg_dump` to a file in the store, and such a file to `pg_restore`. Both log in as the tenant.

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

use super::store::File;
use crate::{
    controllers::{
        database::Login,
        reconcile::{Result, Trouble},
    },
    crd::{Progress, SslMode},
};

const PARTS_IN_FLIGHT: usize = 2;

pub struct Dump {
    pub bytes: u64,
    pub checksum: String,
}

pub async fn dump(tools: Option<PathBuf>, login: Login, file: File) -> Result<Dump> {
    let flags = ["--format=custom", "--no-subscriptions", "--lock-wait-timeout=5min"];
    let program = Program::start(tools, "pg_dump", &flags, &login)?;
    let mut upload = file.upload().await?;
    match pour(program, &mut upload).await {
        Ok(dump) => {
            upload.finish().await?;
            if file.size().await? != dump.bytes {
                return Err(Progress::Stalled
                    .because("FileDamaged", "The store kept only part of the dump.")
                    .into());
            }
            Ok(dump)
        }
        Err(trouble) => {
            _ = upload.abort().await;
            Err(trouble)
        }
    }
}

async fn pour(mut program: Program, upload: &mut WriteMultipart) -> Result<Dump> {
    let (name, mut output) = (program.name, program.child.stdout.take());
    let copy = async {
        let (mut buffer, mut hash, mut bytes) = (vec![0; 1 << 16], Sha256::new(), 0);
        while let Some(output) = &mut output
            && let read @ 1.. = output.read(&mut buffer).await.map_err(|error| failure(name, error))?
        {
            upload.wait_for_capacity(PARTS_IN_FLIGHT).await?;
            upload.write(&buffer[..read]);
            hash.update(&buffer[..read]);
            bytes += read as u64;
        }
        Ok(Dump { bytes, checksum: hex::encode(hash.finalize()) })
    };
    // The output also ends when pg_dump dies, so only its exit code says that the dump is whole.
    Ok(tokio::try_join!(copy, program.finish())?.0)
}

pub const FILE_DAMAGED: &str = "FileDamaged";

/// All of the dump arrives, or none of it.
pub async fn restore(tools: Option<PathBuf>, login: Login, file: File, checksum: String) -> Result<()> {
    // In a pass of its own, since pg_restore may commit before it has read the last byte.
    let hash =
        file.download().await?.try_fold(Sha256::new(), async |hash, chunk| Ok(hash.chain_update(chunk)));
    if hex::encode(hash.await?.finalize()) != checksum {
        let message =
            "The backup's file has changed since it was made, so it is not restored. Use another backup.";
        return Err(Progress::Stalled.because(FILE_DAMAGED, message).into());
    }
    let flags = ["--single-transaction", "--no-owner", "--no-privileges", "--no-tablespaces"];
    let mut program = Program::start(tools, "pg_restore", &flags, &login)?;
    let input = program.child.stdin.take();
    let feed = async {
        let (mut chunks, mut input) = (file.download().await?, input);
        while let Some(input) = &mut input
            && let Some(chunk) = chunks.try_next().await?
            // If it has stopped reading, its exit says why.
            && input.write_all(chunk.as_ref()).await.is_ok()
        {}
        Ok(())
    };
    tokio::try_join!(feed, program.finish()).map(drop)
}

struct Program {
    name: &'static str,
    child: Child,
    _authority: Option<NamedTempFile>,
}

impl Program {
    fn start(tools: Option<PathBuf>, name: &'static str, flags: &[&str], login: &Login) -> Result<Self> {
        let server = &login.server;
        let mut command = Command::new(tools.unwrap_or_default().join(name));
        // Anyone on the machine can read arguments, so the password goes into the environment.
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
        let saved = |pem: &String| {
            let mut file = NamedTempFile::new()?;
            file.write_all(pem.as_bytes()).map(|()| file)
        };
        let authority =
            server.authority.as_ref().map(saved).transpose().map_err(|error| failure(name, error))?;
        if server.spec.ssl_mode == SslMode::VerifyFull {
            command.env("PGSSLROOTCERT", authority.as_ref().map_or("system".as_ref(), NamedTempFile::path));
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
        Ok(Self { name, child, _authority: authority })
    }

    async fn finish(mut self) -> Result<()> {
        let mut said = Vec::new();
        if let Some(mut errors) = self.child.stderr.take() {
            // A tenant's functions can print without end.
            _ = (&mut errors).take(1 << 16).read_to_end(&mut said).await;
            _ = tokio::io::copy(&mut errors, &mut tokio::io::sink()).await;
        }
        let exit = self.child.wait().await.map_err(|error| failure(self.name, error))?;
        if exit.success() {
            return Ok(());
        }
        // Only the first line of the error, since the details after it can quote rows.
        let said = String::from_utf8_lossy(&said);
        let cause = said.lines().find_map(|line| Some(line.split_once("error: ")?.1.to_owned()));
        Err(failure(self.name, cause.unwrap_or_else(|| exit.to_string())))
    }
}

fn failure(program: &str, cause: impl ToString) -> Trouble {
    let message = format!("{program} failed: {:.400}.", cause.to_string().trim_end_matches('.'));
    Progress::Stalled.because("ProgramFailed", message).into()
}
