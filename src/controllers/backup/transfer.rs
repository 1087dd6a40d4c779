//! Streams `pg_dump` into a backup file, and a backup file into `pg_restore`.

use futures::TryStreamExt;
use object_store::WriteMultipart;
use sha2::{Digest, Sha256};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{
    archive::{self, Destination},
    clients::Client,
    process::{Process, failure},
    store::BackupFile,
};
use crate::{
    controllers::{
        error::{ReconcileError, Result},
        jobs::DumpSummary,
        postgres::Login,
        settings::Settings,
    },
    crd::{DatabaseBackupStatus, Progress},
};

const MAX_CONCURRENT_PARTS: usize = 2;
/// A larger table of contents, or one in an unknown format, goes to `pg_restore` unchanged. The limit bounds the controller's memory.
const MAX_CONTENTS_BYTES: usize = 32 << 20;

pub async fn dump(client: Client, login: Login, file: BackupFile) -> Result<DumpSummary> {
    let flags = ["--format=custom", "--no-subscriptions", "--lock-wait-timeout=5min"];
    let process = Process::start(&client, "pg_dump", &flags, &login)?;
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
    settings: Settings,
    login: Login,
    file: BackupFile,
    backup: DatabaseBackupStatus,
) -> Result<()> {
    let database = login.describe().await?;
    let client = Client::find(&settings, database.major_version).await?;
    // Verify the checksum in a separate download, because pg_restore may commit before it has read the last
    // byte.
    let hash =
        file.download().await?.try_fold(Sha256::new(), async |hash, chunk| Ok(hash.chain_update(chunk)));
    if Some(hex::encode(hash.await?.finalize())) != backup.checksum {
        return Err(ReconcileError::ChecksumMismatch);
    }
    let search_path = backup.search_path.as_ref().unwrap_or(&database.search_path);
    if *search_path != database.search_path {
        login.set_search_path(search_path).await?;
    }
    let destination = Destination {
        client_version: client.major_version,
        search_path,
        roles: &database.roles,
        stand_in: &login.server.admin_username,
    };

    let mut chunks = file.download().await?;
    let mut start = Vec::new();
    let mut next_attempt = 0;
    while let Some(chunk) = chunks.try_next().await? {
        start.extend(chunk.as_ref());
        // Each attempt reads from the beginning, so wait until there is twice as much.
        if start.len() >= next_attempt {
            if start.len() > MAX_CONTENTS_BYTES || archive::adapt(&start, &destination).is_some() {
                break;
            }
            next_attempt = start.len() * 2;
        }
    }
    let mut flags = vec!["--single-transaction", "--no-owner", "--no-tablespaces"];
    match archive::adapt(&start, &destination) {
        Some(adapted) => start = adapted,
        None => flags.push("--no-privileges"),
    }

    let mut process = Process::start(&client, "pg_restore", &flags, &login)?;
    let input = process.child.stdin.take();
    let feed = async {
        // The pipe is moved into this block, so that it closes when the file ends.
        let Some(mut input) = input else { return Ok(()) };
        // If pg_restore stops reading, its exit status gives the cause.
        let mut is_reading = input.write_all(&start).await.is_ok();
        while is_reading && let Some(chunk) = chunks.try_next().await? {
            is_reading = input.write_all(chunk.as_ref()).await.is_ok();
        }
        Ok(())
    };
    tokio::try_join!(feed, process.wait()).map(drop)
}
