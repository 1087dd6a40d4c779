//! The client for one cluster. Every API request goes through here, and has a timeout.

use std::time::Duration;

use kube::{Client, Config, client::ClientBuilder};
use serde::de::DeserializeOwned;
use tokio::{sync::watch, time::Instant};
use tower::util::MapResponseLayer;

use super::error::{Error, Result};

/// This is short because a person may be waiting. It allows for one admission webhook with the default
/// timeout of 10 s.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
/// Health is stale while a watch waits.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Cluster {
    pub(super) client: Client,
    /// The end of the longest wait that the API server asked for with `Retry-After`.
    pub(super) retry_at: watch::Receiver<Instant>,
}

pub(super) type BuiltRequest = std::result::Result<http::Request<Vec<u8>>, kube::core::request::Error>;

pub fn connect(config: Config) -> kube::Result<Client> {
    Client::try_from(without_proxy_for_loopback(config))
}

/// As with kubectl, `HTTPS_PROXY` does not apply to a cluster on this machine, and a kubeconfig's `proxy-url` does.
fn without_proxy_for_loopback(mut config: Config) -> Config {
    let is_from_environment = |proxy: &http::Uri| {
        let mut values =
            ["HTTPS_PROXY", "https_proxy"].into_iter().filter_map(|name| std::env::var(name).ok());
        values.any(|value| value.parse::<http::Uri>().is_ok_and(|value| value == *proxy))
    };
    if config.cluster_url.host().is_some_and(crate::values::is_loopback_host) {
        config.proxy_url.take_if(|proxy| is_from_environment(proxy));
    }
    config
}

fn retry_after(headers: &http::HeaderMap) -> Option<Duration> {
    let seconds = headers.get(http::header::RETRY_AFTER)?.to_str().ok()?.parse().ok()?;
    Some(Duration::from_secs(seconds).min(MAX_RETRY_AFTER))
}

impl Cluster {
    pub fn new(mut config: Config) -> Result<Self> {
        // Callers decide about retries: a worker backs off, but a person gets the error at once.
        config.default_retry = false;
        // kube's errors leave out the response's headers.
        let (asked, retry_at) = watch::channel(Instant::now());
        let note_wait = MapResponseLayer::new(move |response: http::Response<_>| {
            if let Some(wait) = retry_after(response.headers()) {
                asked.send_modify(|end| *end = (Instant::now() + wait).max(*end));
            }
            response
        });
        let client =
            ClientBuilder::try_from(without_proxy_for_loopback(config))?.with_layer(&note_wait).build();
        Ok(Self { client, retry_at })
    }

    pub async fn version(&self) -> Result<String> {
        Ok(with_timeout(self.client.apiserver_version()).await?.git_version)
    }

    /// Reads a JSON document that is not an object, such as the keys that sign service account tokens.
    pub async fn document(&self, path: &str) -> Result<serde_json::Value> {
        self.call(http::Request::get(path).body(Vec::new()).map_err(kube::core::request::Error::BuildRequest))
            .await
    }

    pub(super) async fn call<T: DeserializeOwned>(&self, request: BuiltRequest) -> Result<T> {
        let request = request.map_err(kube::Error::BuildRequest)?;
        match with_timeout(self.client.request(request.clone())).await {
            // A starting API server answers 403 to everything until it has loaded its RBAC roles. So a 403
            // counts only if the server is ready and repeats it.
            Err(Error::Refused { code: 403, .. }) if self.is_ready().await => {
                with_timeout(self.client.request(request)).await
            }
            Err(Error::Refused { code: 403, .. }) => Err(Error::Outage("its API server is not ready".into())),
            response => response,
        }
    }

    async fn is_ready(&self) -> bool {
        let Ok(request) = http::Request::get("/readyz").body(Vec::new()) else { return false };
        with_timeout(self.client.request_text(request)).await.is_ok()
    }
}

pub(super) async fn with_timeout<T>(call: impl Future<Output = kube::Result<T>>) -> Result<T> {
    let response = tokio::time::timeout(REQUEST_TIMEOUT, call).await;
    Ok(response
        .map_err(|_| Error::Outage(format!("no response within {} s", REQUEST_TIMEOUT.as_secs())))??)
}

/// Use it on the result of `Cluster::following`, whose 404 means that the object or its whole kind is gone.
pub(super) fn not_found_as_none<T>(response: Result<T>) -> Result<Option<T>> {
    match response {
        Err(error) if error.code() == Some(404) => Ok(None),
        response => response.map(Some),
    }
}
