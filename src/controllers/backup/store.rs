//! A backup's file, in an S3 bucket or a local folder.

use std::{fmt::Display, os::unix::fs::DirBuilderExt, path::PathBuf, time::Duration};

use futures::{Stream, TryStreamExt};
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, ResourceExt};
use object_store::{
    ClientOptions, ObjectStore, ObjectStoreExt, RetryConfig, WriteMultipart, aws::AmazonS3Builder,
    local::LocalFileSystem, path::Path,
};

use crate::{
    cluster::secret_values,
    controllers::{
        context::Context,
        error::{ReconcileError, Result},
        units::format_size,
    },
    crd::{BackupStore, DatabaseBackup, DatabaseBackupStatus, DatabaseServer, Progress, S3Store},
};

/// S3 allows 10,000 parts per upload, so this size allows a dump of 156 GiB.
const PART_SIZE: usize = 16 << 20;
const READ_TIMEOUT: Duration = Duration::from_mins(5);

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

fn store_unavailable(cause: impl Display) -> ReconcileError {
    Progress::Unavailable
        .because("StoreUnavailable", format!("The backup store cannot be used: {cause:.400}."))
        .into()
}

impl BackupFile {
    /// The path contains only the backup's namespace and UID, so no edit to a spec or status can point it at
    /// another backup's file.
    pub async fn new(context: &Context, backup: &DatabaseBackup, store: &BackupStore) -> Result<Self> {
        let name =
            format!("{}/{}.dump", backup.namespace().unwrap_or_default(), backup.uid().unwrap_or_default());
        match (&store.s3, &store.folder) {
            (Some(s3), _) => Ok(Self {
                store: open_bucket(context, s3).await?,
                path: format!("{}/{name}", s3.prefix.as_deref().unwrap_or_default()).into(),
                staged: None,
            }),
            (None, Some(folder)) => {
                let created = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder);
                created.map_err(|error| store_unavailable(format!("{folder}: {error}")))?;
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

async fn open_bucket(context: &Context, s3: &S3Store) -> Result<Box<dyn ObjectStore>> {
    let namespace = &context.settings.namespace;
    let secret = &s3.secret;
    let found = Api::<Secret>::namespaced(context.client.clone(), namespace).get_opt(secret).await?;
    let values = found.as_ref().map(secret_values).unwrap_or_default();
    // The credentials go into an HTTP header, and `object_store` panics on characters that a header cannot
    // hold.
    let value = |key: &str| {
        values.get(key).map(|value| value.trim()).filter(|value| value.chars().all(|c| c.is_ascii_graphic()))
    };
    let (id, key) = value("accessKeyId").zip(value("secretAccessKey")).ok_or_else(|| {
        store_unavailable(format!("the Secret {secret} in namespace {namespace} must exist, with an accessKeyId and a secretAccessKey"))
    })?;
    // Set no overall timeout, because a download takes as long as the restore that reads it.
    let client =
        ClientOptions::new().with_timeout_disabled().with_read_timeout(READ_TIMEOUT).with_allow_http(true);
    let mut builder = AmazonS3Builder::new()
        .with_bucket_name(&s3.bucket)
        .with_region(s3.region.as_deref().unwrap_or("us-east-1"))
        .with_access_key_id(id)
        .with_secret_access_key(key)
        .with_client_options(client)
        .with_retry(RetryConfig { max_retries: 5, ..RetryConfig::default() });
    if let Some(endpoint) = &s3.endpoint {
        let url =
            url::Url::parse(endpoint).map_err(|error| store_unavailable(format!("{endpoint}: {error}")))?;
        builder = builder.with_endpoint(url.as_str().trim_end_matches('/'));
    }
    Ok(Box::new(builder.build()?))
}
