//! One backup's file, in a bucket or a folder.

use std::{fmt::Display, os::unix::fs::DirBuilderExt, path::PathBuf, time::Duration};

use futures::{Stream, TryStreamExt};
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, ResourceExt};
use object_store::{
    ClientOptions, ObjectStore, ObjectStoreExt, RetryConfig, WriteMultipart, aws::AmazonS3Builder,
    local::LocalFileSystem, path::Path,
};

use crate::{
    cluster::secret_texts,
    controllers::{
        Context,
        reconcile::{Result, Trouble},
    },
    crd::{BackupStore, DatabaseBackup, Progress, S3Store},
};

/// S3 takes 10,000 parts, so this allows a dump of 156 GiB.
const PART: usize = 16 << 20;
const LONGEST_SILENCE: Duration = Duration::from_mins(5);

pub struct File {
    store: Box<dyn ObjectStore>,
    path: Path,
    /// Where a folder store keeps an upload until it is whole.
    staged: Option<PathBuf>,
}

impl From<object_store::Error> for Trouble {
    fn from(error: object_store::Error) -> Self {
        match error {
            object_store::Error::NotFound { path, .. } => Progress::Stalled
                .because("FileMissing", format!("The backup store has no place {path}."))
                .into(),
            // The outer layers tell how long each try took, which would change the status on every pass.
            error => unusable(anyhow::Error::from(error).root_cause()),
        }
    }
}

fn unusable(cause: impl Display) -> Trouble {
    Progress::Unavailable
        .because("StoreUnavailable", format!("The backup store cannot be used: {cause:.400}."))
        .into()
}

impl File {
    /// The path has only what the API server assigns, so no spec or status can lead to another's dump.
    pub async fn of(context: &Context, backup: &DatabaseBackup, store: &BackupStore) -> Result<Self> {
        let name =
            format!("{}/{}.dump", backup.namespace().unwrap_or_default(), backup.uid().unwrap_or_default());
        match (&store.s3, &store.folder) {
            (Some(s3), _) => Ok(Self {
                store: bucket(context, s3).await?,
                path: format!("{}/{name}", s3.prefix.as_deref().unwrap_or_default()).into(),
                staged: None,
            }),
            (None, Some(folder)) => {
                let made = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder);
                made.map_err(|error| unusable(format!("{folder}: {error}")))?;
                Ok(Self {
                    store: Box::new(LocalFileSystem::new_with_prefix(folder)?.with_fsync(true)),
                    staged: Some(PathBuf::from(folder).join(format!("{name}#1"))),
                    path: name.into(),
                })
            }
            (None, None) => Err(unusable("it names neither s3 nor a folder")),
        }
    }

    /// Nothing appears at the path until the upload is finished.
    pub async fn upload(&self) -> Result<WriteMultipart> {
        self.discard_staged().await;
        Ok(WriteMultipart::new_with_chunk_size(self.store.put_multipart(&self.path).await?, PART))
    }

    pub async fn download(&self) -> Result<impl Stream<Item = Result<impl AsRef<[u8]>>> + Unpin> {
        Ok(self.store.get(&self.path).await?.into_stream().map_err(Trouble::from))
    }

    pub async fn size(&self) -> Result<u64> {
        Ok(self.store.head(&self.path).await?.size)
    }

    /// Whether it is there, at about the size that it had. An error means that the store did not say.
    pub async fn has_size(&self, in_words: Option<&str>) -> Result<bool> {
        match self.store.head(&self.path).await {
            Err(object_store::Error::NotFound { .. }) => Ok(false),
            found => Ok(Some(crate::controllers::units::size_in_words(found?.size).as_str()) == in_words),
        }
    }

    pub async fn remove(&self) -> Result<()> {
        self.discard_staged().await;
        match self.store.delete(&self.path).await {
            Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    /// A controller that was killed leaves one behind.
    async fn discard_staged(&self) {
        if let Some(staged) = &self.staged {
            _ = tokio::fs::remove_file(staged).await;
        }
    }
}

async fn bucket(context: &Context, s3: &S3Store) -> Result<Box<dyn ObjectStore>> {
    let (namespace, secret) = (&context.settings.namespace, &s3.secret);
    let found = Api::<Secret>::namespaced(context.client.clone(), namespace).get_opt(secret).await?;
    let values = found.as_ref().map(secret_texts).unwrap_or_default();
    // They go into a header, and the library panics on what a header cannot hold.
    let value = |key: &str| {
        values.get(key).map(|value| value.trim()).filter(|value| value.chars().all(|c| c.is_ascii_graphic()))
    };
    let (id, key) = value("accessKeyId").zip(value("secretAccessKey")).ok_or_else(|| {
        unusable(format!("the Secret {secret} in namespace {namespace} must exist, with an accessKeyId and a secretAccessKey"))
    })?;
    // A download takes as long as the restore that reads it.
    let client =
        ClientOptions::new().with_timeout_disabled().with_read_timeout(LONGEST_SILENCE).with_allow_http(true);
    let mut builder = AmazonS3Builder::new()
        .with_bucket_name(&s3.bucket)
        .with_region(s3.region.as_deref().unwrap_or("us-east-1"))
        .with_access_key_id(id)
        .with_secret_access_key(key)
        .with_client_options(client)
        .with_retry(RetryConfig { max_retries: 5, ..RetryConfig::default() });
    if let Some(endpoint) = &s3.endpoint {
        let url = url::Url::parse(endpoint).map_err(|error| unusable(format!("{endpoint}: {error}")))?;
        builder = builder.with_endpoint(url.as_str().trim_end_matches('/'));
    }
    Ok(Box::new(builder.build()?))
}
