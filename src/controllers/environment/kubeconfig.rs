//! The Secret that holds an environment's kubeconfig. Its token is short-lived, and the controller renews it.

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
    cluster::{self, secret_values},
    controllers::{
        children::{owned_manifest, secret_data},
        context::Context,
        error::Result,
    },
    crd::DevEnvironment,
};

/// The token is renewed halfway through, so a kubeconfig that someone has just read lasts a working day.
const TOKEN_LIFETIME: TimeDelta = TimeDelta::hours(20);
const RENEW_AT_ANNOTATION: &str = "automat.internal/renew-at";
/// A hash that changes if the kubeconfig is edited, the cluster URL changes, or the service account is
/// recreated.
const FINGERPRINT_ANNOTATION: &str = "automat.internal/fingerprint";

/// Applies the Secret, with a new token if one is needed. Returns the Secret's name.
pub async fn ensure(
    context: &Context,
    environment: &DevEnvironment,
    account: &DynamicObject,
    mut database_uri: Option<String>,
) -> Result<String> {
    let name = format!("{}-kubeconfig", environment.name_any());
    let fingerprint = |kubeconfig: &str| {
        hex::encode(Sha256::digest(
            [kubeconfig, &context.cluster_url, &account.uid().unwrap_or_default()].concat(),
        ))
    };
    let reusable = |secret: &Secret| {
        let renew_at: DateTime<Utc> = secret.annotations().get(RENEW_AT_ANNOTATION)?.parse().ok()?;
        let kubeconfig = secret_values(secret).remove("kubeconfig")?;
        let is_unchanged =
            secret.annotations().get(FINGERPRINT_ANNOTATION) == Some(&fingerprint(&kubeconfig));
        if is_unchanged && renew_at > Utc::now() { Some((kubeconfig, renew_at)) } else { None }
    };
    let current = context.owned_secret(environment, &name).await?;
    // Keep the previous URI while the database is temporarily unavailable.
    if database_uri.is_none()
        && environment.spec.database
        && let Some(secret) = &current
    {
        database_uri = secret_values(secret).remove("database_uri");
    }
    let (kubeconfig, renew_at) = match current.as_ref().and_then(reusable) {
        Some(current) => current,
        None => issue(context, account).await?,
    };
    let mut secret = owned_manifest(environment, "v1", "Secret", &name);
    secret["metadata"]["annotations"] =
        json!({RENEW_AT_ANNOTATION: renew_at, FINGERPRINT_ANNOTATION: fingerprint(&kubeconfig)});
    let mut values = BTreeMap::from([("kubeconfig".to_owned(), kubeconfig)]);
    values.extend(database_uri.map(|uri| ("database_uri".into(), uri)));
    secret["data"] = secret_data(&values);
    context.apply(secret).await?;
    Ok(name)
}

/// Returns a kubeconfig with a new token, and the time at which to renew it.
async fn issue(context: &Context, account: &DynamicObject) -> Result<(String, DateTime<Utc>)> {
    let spec = TokenRequestSpec {
        expiration_seconds: Some(TOKEN_LIFETIME.num_seconds()),
        ..TokenRequestSpec::default()
    };
    let request = TokenRequest { spec, ..TokenRequest::default() };
    let accounts = context.namespaced_api::<ServiceAccount>(account);
    let issued = accounts.create_token_request(&account.name_any(), &PostParams::default(), &request).await?;
    let root_ca = Api::<ConfigMap>::namespaced(context.client.clone(), &context.settings.namespace)
        .get("kube-root-ca.crt")
        .await?;
    let ca_certificate = root_ca.data.and_then(|mut data| data.remove("ca.crt")).unwrap_or_default();
    let namespace = account.namespace().unwrap_or_default();
    let token = issued.status.map(|status| status.token).unwrap_or_default();
    // The API server may have shortened the token's lifetime.
    let lifetime = issued.spec.expiration_seconds.map_or(TOKEN_LIFETIME, TimeDelta::seconds);
    Ok((
        cluster::kubeconfig(&namespace, &context.cluster_url, &ca_certificate, &token, &namespace),
        Utc::now() + lifetime / 2,
    ))
}
