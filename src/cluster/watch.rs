//! Lists a kind, then watches it. Unlike kube's watcher, this reports when its view is stale and when it is
//! complete again, and it detects a connection that has gone silent.

use std::{pin::pin, time::Duration};

use futures::StreamExt;
use kube::api::{ListParams, WatchEvent, WatchParams};
use serde_json::Value;
use tokio::{
    sync::mpsc,
    time::{Instant, timeout},
};

use super::{
    client::{Cluster, with_timeout},
    error::{Error, Result},
    page::ListPage,
};
use crate::{model::Kind, supervise::supervise};

/// The API server ends each watch after this long. A watch that stays silent for longer, plus the grace
/// period, counts as lost.
const WATCH_TIMEOUT_SECONDS: u32 = 30;
const GRACE_PERIOD: Duration = Duration::from_secs(5);
/// Each waiting update holds a whole object.
const MAX_WAITING_UPDATES: usize = 1;
const MAX_BACKOFF: Duration = Duration::from_secs(4);

pub enum WatchUpdate {
    /// A list has started. Every object follows as `Present`, and then `Listed`. An object that does not
    /// appear has been deleted.
    Listing,
    Present(Value),
    Listed,
    Deleted(Value),
    /// The watch has failed. Changes are missed until the next `Listed`.
    Lost(Error),
}

#[derive(Clone, Copy, PartialEq)]
pub enum WatchDetail {
    Full,
    Metadata,
}

struct Watch {
    cluster: Cluster,
    kind: Kind,
    selector: Option<String>,
    detail: WatchDetail,
    changes: mpsc::Sender<WatchUpdate>,
}

impl Cluster {
    /// Watches a kind in all namespaces, until the receiver is dropped.
    pub fn watch(
        &self,
        kind: Kind,
        selector: Option<String>,
        detail: WatchDetail,
    ) -> mpsc::Receiver<WatchUpdate> {
        let (changes, receiver) = mpsc::channel(MAX_WAITING_UPDATES);
        let watch = Watch { cluster: self.clone(), kind, selector, detail, changes };
        tokio::spawn(async move {
            tokio::select! {
                () = watch.changes.closed() => {}
                () = supervise("watch", || watch.run()) => {}
            }
        });
        receiver
    }
}

impl Watch {
    async fn run(&self) {
        let mut backoff = Duration::ZERO;
        loop {
            let error = match self.list().await {
                Err(error) => error,
                Ok((served, mut version)) => loop {
                    if let Err(error) = self.watch_from(&served, &mut version).await {
                        break error;
                    }
                    backoff = Duration::ZERO;
                },
            };
            // 410 Gone is not an outage. It only means that our resource version is too old, so we list
            // again.
            if error.code() != Some(410) {
                self.send(WatchUpdate::Lost(error)).await;
            }
            backoff = (backoff * 2).clamp(Duration::from_millis(250), MAX_BACKOFF);
            let retry_at = *self.cluster.retry_at.borrow();
            tokio::time::sleep_until(retry_at.max(Instant::now() + backoff)).await;
        }
    }

    /// Returns the kind in the API version that was listed, and the list's resource version.
    async fn list(&self) -> Result<(Kind, String)> {
        let mut params =
            ListPage::first(ListParams { label_selector: self.selector.clone(), ..ListParams::default() });
        loop {
            let request = |kind: &Kind| match self.detail {
                WatchDetail::Full => kind.requests(None).list(&params),
                WatchDetail::Metadata => kind.requests(None).list_metadata(&params),
            };
            let (page, served): (ListPage, _) = self.cluster.following(&self.kind, request).await?;
            if params.continue_token.is_none() {
                self.send(WatchUpdate::Listing).await;
            }
            let (next, version) = (page.next(&params), page.version().to_owned());
            for object in page.into_objects(&served) {
                self.send(WatchUpdate::Present(object?)).await;
            }
            let Some(next) = next else {
                self.send(WatchUpdate::Listed).await;
                return Ok((served, version));
            };
            params = next;
        }
    }

    /// Runs one watch from `version` until the API server ends it.
    async fn watch_from(&self, kind: &Kind, version: &mut String) -> Result<()> {
        let requests = kind.requests(None);
        let params = WatchParams {
            label_selector: self.selector.clone(),
            timeout: Some(WATCH_TIMEOUT_SECONDS),
            ..WatchParams::default()
        };
        let request = if self.detail == WatchDetail::Full {
            requests.watch(&params, version)
        } else {
            requests.watch_metadata(&params, version)
        };
        let events = with_timeout(
            self.cluster.client.request_events::<Value>(request.map_err(kube::Error::BuildRequest)?),
        )
        .await?;
        let mut events = pin!(events);
        let silence_timeout = Duration::from_secs(WATCH_TIMEOUT_SECONDS.into()) + GRACE_PERIOD;
        while let Some(event) = timeout(silence_timeout, events.next())
            .await
            .map_err(|_| Error::Outage("the connection went quiet".into()))?
        {
            match event? {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => {
                    *version = version_of(&object);
                    self.send(WatchUpdate::Present(object)).await;
                }
                WatchEvent::Deleted(object) => {
                    *version = version_of(&object);
                    self.send(WatchUpdate::Deleted(object)).await;
                }
                WatchEvent::Bookmark(bookmark) => *version = bookmark.metadata.resource_version,
                WatchEvent::Error(status) => return Err(kube::Error::Api(status).into()),
            }
        }
        Ok(())
    }

    async fn send(&self, change: WatchUpdate) {
        // If the receiver has been dropped, `Cluster::watch` ends the task.
        _ = self.changes.send(change).await;
    }
}

fn version_of(object: &Value) -> String {
    object["metadata"]["resourceVersion"].as_str().unwrap_or_default().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_watch_waits_as_long_as_the_api_server_asks() {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let overloaded =
            async || (http::StatusCode::TOO_MANY_REQUESTS, [("retry-after", "2")], "Too many requests");
        tokio::spawn(async move { axum::serve(listener, axum::Router::new().fallback(overloaded)).await });
        let cluster = Cluster::new(kube::Config::new(url.parse().unwrap())).unwrap();
        let started = Instant::now();
        let mut updates = cluster.watch(Kind::crds(), None, WatchDetail::Metadata);
        for _ in 0..2 {
            assert!(matches!(updates.recv().await, Some(WatchUpdate::Lost(_))));
        }
        assert!(started.elapsed() >= Duration::from_secs(2));
    }
}
