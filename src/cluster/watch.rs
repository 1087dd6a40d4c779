//! List, then watch. Unlike kube's watcher, this says when the picture is stale and when it is whole
//! again, and notices a connection that has gone quiet.

use std::{pin::pin, time::Duration};

use futures::StreamExt;
use kube::api::{ListParams, WatchEvent, WatchParams};
use serde_json::Value;
use tokio::{sync::mpsc, time::timeout};

use super::{Cluster, Error, Kind, Result, timely};

/// The server ends each watch after this long. One that outlasts it is cut off, so this bounds how long
/// a silent outage goes unnoticed.
const WATCH_SECONDS: u32 = 30;
const GRACE: Duration = Duration::from_secs(5);
/// Small pages keep memory flat while many objects are listed.
const PAGE: u32 = 100;
const LONGEST_PAUSE: Duration = Duration::from_secs(4);

pub enum Change {
    /// Every object follows as `Present`, then `Listed`. What does not come has vanished.
    Listing,
    Present(Value),
    Listed,
    Gone(Value),
    /// Changes are being missed until the next `Listed`.
    Lost(Error),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Whole,
    Metadata,
}

struct Watch {
    cluster: Cluster,
    kind: Kind,
    selector: Option<String>,
    detail: Detail,
    changes: mpsc::Sender<Change>,
}

impl Cluster {
    /// Follows a kind in all namespaces, until the receiver is dropped.
    pub fn watch(&self, kind: Kind, selector: Option<String>, detail: Detail) -> mpsc::Receiver<Change> {
        let (changes, receiver) = mpsc::channel(16);
        let watch = Watch { cluster: self.clone(), kind, selector, detail, changes };
        tokio::spawn(async move {
            tokio::select! {
                () = watch.changes.closed() => {}
                () = watch.run() => {}
            }
        });
        receiver
    }
}

impl Watch {
    async fn run(&self) {
        let mut pause = Duration::ZERO;
        loop {
            let error = match self.list().await {
                Err(error) => error,
                Ok(mut version) => loop {
                    if let Err(error) = self.follow(&mut version).await {
                        break error;
                    }
                    pause = Duration::ZERO;
                },
            };
            // 410 only says that our place in the history is too old.
            if error.code() != Some(410) {
                self.send(Change::Lost(error)).await;
            }
            pause = (pause * 2).clamp(Duration::from_millis(250), LONGEST_PAUSE);
            tokio::time::sleep(pause).await;
        }
    }

    async fn list(&self) -> Result<String> {
        let requests = self.kind.requests(None);
        let mut params =
            ListParams { label_selector: self.selector.clone(), limit: Some(PAGE), ..ListParams::default() };
        loop {
            let request = if self.detail == Detail::Whole {
                requests.list(&params)
            } else {
                requests.list_metadata(&params)
            };
            let mut page: Value = self.cluster.call(request).await?;
            if params.continue_token.is_none() {
                self.send(Change::Listing).await;
            }
            for item in self.kind.items_of(&mut page) {
                self.send(Change::Present(item)).await;
            }
            params.continue_token =
                page["metadata"]["continue"].as_str().filter(|token| !token.is_empty()).map(Into::into);
            if params.continue_token.is_none() {
                self.send(Change::Listed).await;
                return Ok(version_of(&page));
            }
        }
    }

    /// One watch call, from `version` until the server ends it.
    async fn follow(&self, version: &mut String) -> Result<()> {
        let requests = self.kind.requests(None);
        let params = WatchParams {
            label_selector: self.selector.clone(),
            timeout: Some(WATCH_SECONDS),
            ..WatchParams::default()
        };
        let request = if self.detail == Detail::Whole {
            requests.watch(&params, version)
        } else {
            requests.watch_metadata(&params, version)
        };
        let events =
            timely(self.cluster.client.request_events::<Value>(request.map_err(kube::Error::BuildRequest)?))
                .await?;
        let mut events = pin!(events);
        let patience = Duration::from_secs(WATCH_SECONDS.into()) + GRACE;
        while let Some(event) = timeout(patience, events.next())
            .await
            .map_err(|_| Error::Outage("the connection went quiet".into()))?
        {
            match event? {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => {
                    *version = version_of(&object);
                    self.send(Change::Present(object)).await;
                }
                WatchEvent::Deleted(object) => {
                    *version = version_of(&object);
                    self.send(Change::Gone(object)).await;
                }
                WatchEvent::Bookmark(bookmark) => *version = bookmark.metadata.resource_version,
                WatchEvent::Error(status) => return Err(kube::Error::Api(status).into()),
            }
        }
        Ok(())
    }

    async fn send(&self, change: Change) {
        // A receiver that has gone ends the whole watch, in `Cluster::watch`.
        _ = self.changes.send(change).await;
    }
}

fn version_of(object: &Value) -> String {
    object["metadata"]["resourceVersion"].as_str().unwrap_or_default().into()
}
