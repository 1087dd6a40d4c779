//! A backup's file, in an S3 bucket or a local folder.

use std::{
    os::unix::fs::DirBuilderExt,
    path::PathBuf,
    sync::PoisonError,
    time::{Duration, Instant},
};

use futures::{Stream, TryStreamExt};
use kube::{Api, ResourceExt};
use object_store::{ObjectStore, ObjectStoreExt, WriteMultipart, local::LocalFileSystem, path::Path};

use super::{
    bucket::{self, store_unavailable},
    record::Record,
};
use crate::{
    controllers::{
        context::Context,
        error::{ReconcileError, Result},
        units::format_size,
    },
    crd::{BackupStore, DatabaseBackup, DatabaseBackupStatus, DatabaseServer, Progress},
};

/// S3 allows 10,000 parts per upload, so this size allows a dump of 156 GiB.
const PART_SIZE: usize = 16 << 20;
/// Each check costs API requests, and leaves a version behind in a versioned bucket.
const BUCKET_CHECK_INTERVAL: Duration = Duration::from_mins(15);

pub struct BackupFile {
    store: Box<dyn ObjectStore>,
    path: Path,
    /// The temporary file in which a folder store keeps an unfinished upload.
    staged: Option<PathBuf>,
}

impl From<object_store::Error> for ReconcileError {
    fn from(error: object_store::Error) -> Self {
        match error {
            object_store::Error::NotFound { path, .. } => Progress::Stalled
                .because("FileMissing", format!("The backup store has no place {path}."))
                .into(),
            // Use the root cause. The outer errors include timings, which would change the status on every
            // reconcile.
            error => store_unavailable(anyhow::Error::from(error).root_cause()),
        }
    }
}

impl BackupFile {
    /// The path contains only the backup's namespace and a UID, so no edit to the object can point it at
    /// another team's file.
    pub async fn new(context: &Context, backup: &DatabaseBackup, store: &BackupStore) -> Result<Self> {
        let uid =
            Record::of(backup).map(|record| record.file.to_string()).or(backup.uid()).unwrap_or_default();
        Self::at(context, store, &format!("{}/{uid}.dump", backup.namespace().unwrap_or_default())).await
    }

    async fn at(context: &Context, store: &BackupStore, name: &str) -> Result<Self> {
        match (&store.s3, &store.folder) {
            (Some(s3), _) => Ok(Self {
                store: bucket::open(context, s3).await?,
                path: format!("{}/{name}", s3.prefix.as_deref().unwrap_or_default()).into(),
                staged: None,
            }),
            (None, Some(folder)) => {
                let created = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder);
                created.map_err(|error| {
                    store_unavailable(format!("{folder}: {error}. The controller needs a writable volume there, which the chart's controller.volumes adds"))
                })?;
                Ok(Self {
                    store: Box::new(LocalFileSystem::new_with_prefix(folder)?.with_fsync(true)),
                    staged: Some(PathBuf::from(folder).join(format!("{name}#1"))),
                    path: name.into(),
                })
            }
            (None, None) => Err(store_unavailable("it names neither s3 nor a folder")),
        }
    }

    /// Nothing appears at the path until the upload is finished.
    pub async fn upload(&self) -> Result<WriteMultipart> {
        self.discard_staged().await;
        Ok(WriteMultipart::new_with_chunk_size(self.store.put_multipart(&self.path).await?, PART_SIZE))
    }

    pub async fn download(&self) -> Result<impl Stream<Item = Result<impl AsRef<[u8]>>> + Unpin> {
        Ok(self.store.get(&self.path).await?.into_stream().map_err(ReconcileError::from))
    }

    pub async fn size(&self) -> Result<u64> {
        Ok(self.store.head(&self.path).await?.size)
    }

    /// Whether the file exists and has the given rounded size, such as `1.2 MiB`. An error means that the
    /// store did not answer.
    async fn has_size(&self, expected: Option<&str>) -> Result<bool> {
        match self.store.head(&self.path).await {
            Err(object_store::Error::NotFound { .. }) => Ok(false),
            found => Ok(Some(format_size(found?.size).as_str()) == expected),
        }
    }

    pub async fn remove(&self) -> Result<()> {
        self.discard_staged().await;
        match self.store.delete(&self.path).await {
            Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    /// Removes the unfinished upload that a killed controller leaves behind.
    async fn discard_staged(&self) {
        if let Some(staged) = &self.staged {
            _ = tokio::fs::remove_file(staged).await;
        }
    }
}

/// Returns `None` if the dump never started, or if its store is no longer registered.
pub async fn file_of(
    context: &Context,
    backup: &DatabaseBackup,
    status: &DatabaseBackupStatus,
) -> Result<Option<BackupFile>> {
    let Some(server) = &status.server else { return Ok(None) };
    let server = Api::<DatabaseServer>::all(context.client.clone()).get_opt(server).await?;
    match server.and_then(|server| server.spec.backup_store) {
        Some(store) => BackupFile::new(context, backup, &store).await.map(Some),
        None => Ok(None),
    }
}

/// Whether the backup's file exists and has the size in its status. Only a restore verifies the checksum.
pub async fn is_file_intact(context: &Context, backup: &DatabaseBackup) -> Result<bool> {
    let status = backup.status.clone().unwrap_or_default();
    match file_of(context, backup, &status).await? {
        Some(file) => file.has_size(status.size.as_deref()).await,
        None => Ok(false),
    }
}

/// Writes, reads and deletes a small file, so that a broken store shows before a backup needs it.
pub async fn check_store(context: &Context, store: &BackupStore) -> Result<()> {
    let settings = format!("{store:?}");
    let checks = || context.bucket_checks.lock().unwrap_or_else(PoisonError::into_inner);
    if checks().get(&settings).is_some_and(|at| at.elapsed() < BUCKET_CHECK_INTERVAL) {
        return Ok(());
    }
    let file = BackupFile::at(context, store, &format!(".check-{}", rand::random::<u64>())).await?;
    let mut upload = file.upload().await?;
    upload.write(b"Automat checks that it can write here.\n");
    upload.finish().await?;
    let read = file.size().await;
    read.and(file.remove().await)?;
    if store.s3.is_some() {
        checks().insert(settings, Instant::now());
    }
    Ok(())
}
