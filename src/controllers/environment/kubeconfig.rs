//! The Secret that holds an environment's kubeconfig, whose token is short-lived and renewed.

use std::collections::BTreeMap;

use chrono::{DateTime, TimeDelta, Utc};
use k8s_openapi::api::{
    authentication::v1::{TokenRequest, TokenRequestSpec},
    core::v1::{ConfigMap, Secret, ServiceAccount},
};
use kube::{
    Api, ResourceExt,
    api::{DynamicObject, PostParams},
};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::{
    cluster::{self, secret_texts},
    controllers::{
        Context,
        reconcile::{Result, owned, secret_data},
    },
    crd::DevEnvironment,
};

/// It is renewed halfway, so a kubeconfig that was just revealed lasts a working day.
const TOKEN_LIFE: TimeDelta = TimeDelta::hours(20);
const RENEW_AT: &str = "automat.internal/renew-at";
/// Tells whether the kubeconfig is still the one that was issued, and for the account that there is now.
const FINGERPRINT: &str = "automat.internal/fingerprint";

/// Gives the Secret's name.
pub async fn provide(
    context: &Context,
    environment: &DevEnvironment,
    account: &DynamicObject,
    database_uri: Option<String>,
) -> Result<String> {
    let name = format!("{}-kubeconfig", environment.name_any());
    let fingerprint = |kubeconfig: &str| {
        hex::encode(Sha256::digest(
            [kubeconfig, &context.cluster_url, &account.uid().unwrap_or_default()].concat(),
        ))
    };
    let still_good = |secret: &Secret| {
        let renew_at = secret
            .annotations()
            .get(RENEW_AT)?
            .parse::<DateTime<Utc>>()
            .ok()
            .filter(|renew_at| *renew_at > Utc::now())?;
        let kubeconfig = secret_texts(secret).remove("kubeconfig")?;
        (secret.annotations().get(FINGERPRINT) == Some(&fingerprint(&kubeconfig)))
            .then_some((kubeconfig, renew_at))
    };
    let current = context.own_secret(environment, &name).await?;
    // A database that cannot be checked just now still has its address.
    let earlier_uri = || {
        current
            .as_ref()
            .filter(|_| environment.spec.database)
            .and_then(|secret| secret_texts(secret).remove("database_uri"))
    };
    let database_uri = database_uri.or_else(earlier_uri);
    let (kubeconfig, renew_at) = match current.as_ref().and_then(still_good) {
        Some(current) => current,
        None => issue(context, account).await?,
    };
    let mut secret = owned(environment, "v1", "Secret", &name);
    secret["metadata"]["annotations"] = json!({RENEW_AT: renew_at, FINGERPRINT: fingerprint(&kubeconfig)});
    let mut values = BTreeMap::from([("kubeconfig".to_owned(), kubeconfig)]);
    values.extend(database_uri.map(|uri| ("database_uri".into(), uri)));
    secret["data"] = secret_data(&values);
    context.apply(secret).await?;
    Ok(name)
}

/// A new kubeconfig, and when to replace it.
async fn issue(context: &Context, account: &DynamicObject) -> Result<(String, DateTime<Utc>)> {
    let spec = TokenRequestSpec {
        expiration_seconds: Some(TOKEN_LIFE.num_seconds()),
        ..TokenRequestSpec::default()
    };
    let request = TokenRequest { spec, ..TokenRequest::default() };
    let accounts = context.beside::<ServiceAccount>(account);
    let issued = accounts.create_token_request(&account.name_any(), &PostParams::default(), &request).await?;
    let root = Api::<ConfigMap>::namespaced(context.client.clone(), &context.settings.namespace)
        .get("kube-root-ca.crt")
        .await?;
    let authority = root.data.and_then(|mut data| data.remove("ca.crt")).unwrap_or_default();
    let (namespace, token) = (
        account.namespace().unwrap_or_default(),
        issued.status.map(|status| status.token).unwrap_or_default(),
    );
    // The API server may have cut the token's life short.
    let life = issued.spec.expiration_seconds.map_or(TOKEN_LIFE, TimeDelta::seconds);
    Ok((
        cluster::kubeconfig(&namespace, &context.cluster_url, &authority, &token, &namespace),
        Utc::now() + life / 2,
    ))
}
