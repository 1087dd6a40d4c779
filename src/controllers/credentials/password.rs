//! Tenant passwords are derived from one seed, not stored. If a credentials Secret is deleted or edited, it
//! is restored with the password that running applications already use.

use hmac::{Hmac, KeyInit, Mac};
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{
    Api,
    api::{ObjectMeta, PostParams},
};
use secrecy::SecretString;
use sha2::Sha256;

use crate::{
    controllers::{context::Context, error::Result},
    crd::Progress,
};

const SEED_SECRET: &str = "automat-password-seed";
const MIN_SEED_BYTES: usize = 32;

pub async fn derive(context: &Context, subject: &str) -> Result<SecretString> {
    let seed = get_or_create_seed(context)
        .await?
        .data
        .and_then(|mut data| data.remove("seed"))
        .filter(|seed| seed.0.len() >= MIN_SEED_BYTES);
    let mac = seed.and_then(|seed| Hmac::<Sha256>::new_from_slice(&seed.0).ok());
    let mac = mac.ok_or_else(|| {
        Progress::Stalled
            .because("BadSeed", format!("The Secret {SEED_SECRET} needs a key \"seed\" of 32 bytes or more."))
    })?;
    Ok(hex::encode(&mac.chain_update(subject).finalize().into_bytes()[..20]).into())
}

async fn get_or_create_seed(context: &Context) -> Result<Secret> {
    let secrets = Api::<Secret>::namespaced(context.client.clone(), &context.settings.namespace);
    if let Some(secret) = context.platform_secret(SEED_SECRET).await? {
        return Ok(secret);
    }
    let new_secret = Secret {
        metadata: ObjectMeta { name: Some(SEED_SECRET.into()), ..ObjectMeta::default() },
        data: Some([("seed".into(), ByteString(rand::random::<[u8; MIN_SEED_BYTES]>().into()))].into()),
        immutable: Some(true),
        ..Secret::default()
    };
    match secrets.create(&PostParams::default(), &new_secret).await {
        Err(kube::Error::Api(status)) if status.is_already_exists() => Ok(secrets.get(SEED_SECRET).await?),
        created => Ok(created?),
    }
}
