//! Opens an S3 bucket, with keys from a Secret or with the controller's workload identity.

use std::{fmt::Display, time::Duration};

use object_store::{
    ClientOptions, ObjectStore, RetryConfig,
    aws::{AmazonS3Builder, AmazonS3ConfigKey as Key, Checksum},
};

use crate::{
    cluster::secret_values,
    controllers::{
        context::Context,
        error::{ReconcileError, Result},
    },
    crd::{Progress, S3Store},
};

const READ_TIMEOUT: Duration = Duration::from_mins(5);
/// The sets of AWS variables that give credentials. Without one, `object_store` would ask the node's metadata service, and
/// so use the permissions of every pod on the node.
const IDENTITIES: [&[Key]; 4] = [
    &[Key::AccessKeyId, Key::SecretAccessKey],
    &[Key::WebIdentityTokenFile, Key::RoleArn],
    &[Key::ContainerCredentialsRelativeUri],
    &[Key::ContainerCredentialsFullUri, Key::ContainerAuthorizationTokenFile],
];

pub fn store_unavailable(cause: impl Display) -> ReconcileError {
    Progress::Unavailable
        .because("StoreUnavailable", format!("The backup store cannot be used: {cause:.400}."))
        .into()
}

pub async fn open(context: &Context, s3: &S3Store) -> Result<Box<dyn ObjectStore>> {
    let environment = AmazonS3Builder::from_env();
    let region = s3.region.clone().or(environment.get_config_value(&Key::Region));
    let builder = match s3.secret.as_str() {
        "" => with_workload_identity(environment)?,
        secret => with_keys_from(context, secret).await?,
    };
    // Set no overall timeout, because a download takes as long as the restore that reads it.
    let client =
        ClientOptions::new().with_timeout_disabled().with_read_timeout(READ_TIMEOUT).with_allow_http(true);
    let mut builder = builder
        .with_bucket_name(&s3.bucket)
        .with_region(region.as_deref().unwrap_or("us-east-1"))
        .with_client_options(client)
        // Files are deleted one at a time, and Google Cloud Storage has no bulk delete.
        .with_disable_bulk_delete(true)
        .with_retry(RetryConfig { max_retries: 5, ..RetryConfig::default() });
    if s3.checksums {
        builder = builder.with_checksum_algorithm(Checksum::SHA256);
    }
    if let Some(endpoint) = &s3.endpoint {
        let url =
            url::Url::parse(endpoint).map_err(|error| store_unavailable(format!("{endpoint}: {error}")))?;
        // This key outranks both of the variables that name an endpoint.
        builder = builder.with_config(Key::S3Endpoint, url.as_str().trim_end_matches('/'));
    }
    Ok(Box::new(builder.build()?))
}

fn with_workload_identity(environment: AmazonS3Builder) -> Result<AmazonS3Builder> {
    let is_set = |key: &Key| environment.get_config_value(key).is_some();
    if IDENTITIES.iter().any(|keys| keys.iter().all(is_set)) {
        return Ok(environment);
    }
    Err(store_unavailable(
        "it names no secret, and the controller has no AWS identity. Name a secret, or give the controller AWS_ROLE_ARN and AWS_WEB_IDENTITY_TOKEN_FILE",
    ))
}

async fn with_keys_from(context: &Context, secret: &str) -> Result<AmazonS3Builder> {
    let values = context.platform_secret(secret).await?.as_ref().map(secret_values).unwrap_or_default();
    // The credentials go into an HTTP header, and `object_store` panics on characters that a header cannot hold.
    let value = |key: &str| {
        values.get(key).map(|value| value.trim()).filter(|value| value.chars().all(|c| c.is_ascii_graphic()))
    };
    let (id, key) = value("accessKeyId").zip(value("secretAccessKey")).ok_or_else(|| {
        let namespace = &context.settings.namespace;
        store_unavailable(format!("the Secret {secret} in namespace {namespace} must exist, with an accessKeyId and a secretAccessKey"))
    })?;
    let builder = AmazonS3Builder::new().with_access_key_id(id).with_secret_access_key(key);
    Ok(match value("sessionToken").filter(|token| !token.is_empty()) {
        Some(token) => builder.with_token(token),
        None => builder,
    })
}
