//! Fetches and caches the signing keys of the OIDC issuers that teams trust. Each issuer has its own lock and its own
//! budget of fetches, so one that is down or flooded delays no other.

use std::{
    collections::HashMap,
    num::NonZeroU32,
    sync::{Arc, Mutex, OnceLock, PoisonError},
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use jsonwebtoken::jwk::Jwk;
use serde::Deserialize;
use serde_json::Value;
use tokio::{sync::watch, time::timeout};
use url::Url;

use crate::{
    catalog::trust::is_safe_for_keys,
    cluster::Cluster,
    model::{Error, Result},
    values::is_loopback_host,
};

/// Keys are fetched again after this long, so that a key which the issuer has withdrawn stops working.
const REFRESH_AFTER: Duration = Duration::from_mins(5);
/// While the issuer is down, its last keys work for this long.
const MAX_KEY_AGE: Duration = Duration::from_hours(1);
/// After a burst of three, an issuer is asked once in 10 seconds, however many tokens name an unknown key.
const FETCH_QUOTA: Quota =
    Quota::per_minute(NonZeroU32::new(6).unwrap()).allow_burst(NonZeroU32::new(3).unwrap());
const FETCH_TIMEOUT: Duration = Duration::from_secs(5);
const LOCAL_DISCOVERY_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_DOCUMENT_BYTES: usize = 1 << 20;
const DISCOVERY_PATH: &str = "/.well-known/openid-configuration";

#[derive(Default)]
pub struct Issuers {
    by_url: Mutex<HashMap<String, Arc<Issuer>>>,
    /// The issuer of the local cluster's service account tokens.
    local_url: OnceLock<String>,
}

struct Issuer {
    state: watch::Sender<KeyState>,
    fetching: Arc<tokio::sync::Mutex<()>>,
    budget: DefaultDirectRateLimiter,
}

#[derive(Default)]
struct KeyState {
    keys: Vec<Jwk>,
    fetched_at: Option<Instant>,
    /// Why the latest fetch failed.
    failure: Option<String>,
}

impl KeyState {
    /// The keys that may have signed a token with this key id, unless they are older than `max_age`.
    fn matching(&self, id: Option<&str>, max_age: Duration) -> Option<Vec<Jwk>> {
        let is_candidate = |key: &&Jwk| id.is_none() || key.common.key_id.as_deref() == id;
        let keys: Vec<_> = self.keys.iter().filter(is_candidate).cloned().collect();
        (self.fetched_at?.elapsed() < max_age && !keys.is_empty()).then_some(keys)
    }
}

impl Issuer {
    fn record(&self, url: &str, fetched: anyhow::Result<Vec<Jwk>>) {
        self.state.send_modify(|state| match fetched {
            Ok(keys) => *state = KeyState { keys, fetched_at: Some(Instant::now()), failure: None },
            Err(error) => {
                tracing::warn!("Cannot fetch the keys of the issuer {url}: {error:#}");
                state.failure = Some(error.root_cause().to_string());
            }
        });
    }
}

impl Issuers {
    /// The issuer's keys with this id, which are none if it has no such key. Call it only for an issuer that a team trusts.
    pub async fn keys(self: &Arc<Self>, local: &Cluster, url: &str, id: Option<&str>) -> Result<Vec<Jwk>> {
        let issuer = self.issuer(url);
        let mut changes = issuer.state.subscribe();
        if let Some(keys) = changes.borrow_and_update().matching(id, REFRESH_AFTER) {
            return Ok(keys);
        }
        let lock = issuer.fetching.clone().lock_owned().await;
        // Callers that have waited for the lock share the result of the fetch that held it.
        if !changes.has_changed().unwrap_or_default() && issuer.budget.check().is_ok() {
            let (issuers, local, url) = (self.clone(), local.clone(), url.to_owned());
            // In a task of its own, so that a caller who hangs up cannot use up the budget for nothing.
            let refresh = tokio::spawn(async move {
                issuer.record(&url, issuers.fetch(&local, &url).await);
                drop(lock);
            });
            refresh.await.map_err(anyhow::Error::from)?;
        }
        let state = changes.borrow();
        match (state.matching(id, MAX_KEY_AGE), &state.failure) {
            (None, Some(cause)) => Err(Error::IssuerUnreachable(url.into(), cause.clone())),
            (keys, _) => Ok(keys.unwrap_or_default()),
        }
    }

    fn issuer(&self, url: &str) -> Arc<Issuer> {
        let new = || Issuer {
            state: Default::default(),
            fetching: Default::default(),
            budget: RateLimiter::direct(FETCH_QUOTA),
        };
        let mut by_url = self.by_url.lock().unwrap_or_else(PoisonError::into_inner);
        by_url.entry(url.into()).or_insert_with(|| new().into()).clone()
    }

    async fn fetch(&self, local: &Cluster, url: &str) -> anyhow::Result<Vec<Jwk>> {
        // A cluster's issuer is often not public, but its API server serves the keys to every service account.
        let is_local = self.local_url(local).await == Some(url);
        let read = async {
            if is_local { Ok(local.document("/openid/v1/jwks").await?) } else { discover_keys(url).await }
        };
        let set = timeout(FETCH_TIMEOUT, read)
            .await
            .ok()
            .with_context(|| format!("no response within {} s", FETCH_TIMEOUT.as_secs()))??;
        // One key of an unknown type must not make the others unusable.
        let keys = set["keys"].as_array().context("its key set has no list of keys")?;
        Ok(keys.iter().filter_map(|key| Jwk::deserialize(key).ok()).collect())
    }

    async fn local_url(&self, local: &Cluster) -> Option<&str> {
        if let Some(url) = self.local_url.get() {
            return Some(url);
        }
        let discovery = timeout(LOCAL_DISCOVERY_TIMEOUT, local.document(DISCOVERY_PATH)).await.ok()?.ok()?;
        let url = discovery["issuer"].as_str()?;
        Some(self.local_url.get_or_init(|| url.into()))
    }
}

async fn discover_keys(issuer: &str) -> anyhow::Result<Value> {
    let discovery_url = Url::parse(&format!("{}{DISCOVERY_PATH}", issuer.trim_end_matches('/')))?;
    let discovery = get_json(&discovery_url).await?;
    ensure!(
        discovery["issuer"] == issuer,
        "its discovery document names the issuer {:.200}",
        discovery["issuer"].to_string()
    );
    let keys_url = discovery["jwks_uri"].as_str().and_then(|url| Url::parse(url).ok());
    let keys_url = keys_url.filter(|url| {
        url.scheme() == "https" || (url.scheme() == discovery_url.scheme() && is_safe_for_keys(url))
    });
    get_json(&keys_url.context("its discovery document has no jwks_uri with https")?).await
}

async fn get_json(url: &Url) -> anyhow::Result<Value> {
    let client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).user_agent("automat");
    let client = if url.host_str().is_some_and(is_loopback_host) { client.no_proxy() } else { client };
    let mut response = client.build()?.get(url.clone()).send().await?;
    ensure!(response.status().is_success(), "{url} responded with {}", response.status());
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend(chunk);
        ensure!(body.len() <= MAX_DOCUMENT_BYTES, "{url} is larger than 1 MiB");
    }
    serde_json::from_slice(&body).ok().with_context(|| format!("{url} is not JSON"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn keys_are_found_by_their_id_until_they_are_too_old() {
        let key =
            |id| Jwk::deserialize(json!({"kty": "OKP", "crv": "Ed25519", "x": "AA", "kid": id})).unwrap();
        let fetched_at = Instant::now().checked_sub(Duration::from_secs(10));
        let state = KeyState { keys: vec![key("a"), key("b")], fetched_at, failure: None };
        let count = |id, seconds| state.matching(id, Duration::from_secs(seconds)).map(|keys| keys.len());
        assert_eq!(
            [count(Some("b"), 600), count(None, 600), count(Some("c"), 600), count(Some("b"), 5)],
            [Some(1), Some(2), None, None]
        );
    }
}
