//! An in-memory copy of the objects of one cluster-scoped kind, kept current by a watch.

use std::{collections::BTreeMap, sync::Arc};

use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::mpsc::{self, Receiver};

use crate::{cluster::WatchUpdate, workers::context::logged};

type Objects = BTreeMap<String, Value>;

const MAX_BACKLOG: usize = 1000;

/// Holds the objects by name, and keeps them while the cluster is unreachable.
pub struct Mirror {
    changes: Receiver<WatchUpdate>,
    objects: Objects,
    /// The objects of a list that is still in progress.
    listing: Option<Objects>,
    /// `None` until the first list has succeeded or failed.
    current: Option<bool>,
}

impl Mirror {
    pub fn new(changes: Receiver<WatchUpdate>, known: Vec<Value>) -> Self {
        let objects = known.into_iter().map(|object| (name_of(&object), object)).collect();
        Self { changes: read_ahead(changes), objects, listing: None, current: None }
    }

    pub fn objects(&self) -> &Objects {
        &self.objects
    }

    /// The objects that can be parsed. One that cannot is logged, and affects no other.
    pub fn parsed<K: DeserializeOwned>(&self) -> impl Iterator<Item = Arc<K>> {
        self.objects.iter().filter_map(|(name, object)| {
            logged(&format!("read {name}"), K::deserialize(object)).map(Arc::new)
        })
    }

    pub fn has_first_result(&self) -> bool {
        self.current.is_some()
    }

    pub fn is_current(&self) -> bool {
        self.current == Some(true)
    }

    pub async fn changed(&mut self) {
        while let Some(change) = self.changes.recv().await {
            if self.apply(change) {
                return;
            }
        }
        std::future::pending().await
    }

    /// Applies all queued updates, so that the caller handles several changes in one pass.
    pub fn drain(&mut self) {
        while let Ok(change) = self.changes.try_recv() {
            self.apply(change);
        }
    }

    /// Returns true if the caller should be woken.
    fn apply(&mut self, change: WatchUpdate) -> bool {
        match change {
            WatchUpdate::Listing => self.listing = Some(Objects::new()),
            WatchUpdate::Present(object) => {
                let objects = self.listing.as_mut().unwrap_or(&mut self.objects);
                let is_known =
                    objects.get(&name_of(&object)).is_some_and(|known| differ_only_in_status(known, &object));
                objects.insert(name_of(&object), object);
                if is_known {
                    return false;
                }
            }
            WatchUpdate::Deleted(object) => _ = self.objects.remove(&name_of(&object)),
            WatchUpdate::Listed => {
                self.objects = self.listing.take().unwrap_or_default();
                self.current = Some(true);
            }
            WatchUpdate::Lost(error) => {
                let is_newly_lost = self.current.replace(false) != Some(false);
                if is_newly_lost {
                    tracing::warn!("Could not watch the catalog: {error}");
                }
                return is_newly_lost;
            }
        }
        self.listing.is_none()
    }
}

/// Keeps reading the watch while the mirror's owner is busy. A watch alone hands over one update at a time, and each would
/// cost a pass over the whole catalog.
fn read_ahead(mut watch: Receiver<WatchUpdate>) -> Receiver<WatchUpdate> {
    let (sender, backlog) = mpsc::channel(MAX_BACKLOG);
    tokio::spawn(async move {
        let forward = async {
            while let Some(mut update) = watch.recv().await {
                if let WatchUpdate::Present(object) | WatchUpdate::Deleted(object) = &mut update {
                    trim_metadata(object);
                }
                _ = sender.send(update).await;
            }
        };
        tokio::select! {
            () = sender.closed() => {}
            () = forward => {}
        }
    });
    backlog
}

/// Drops the annotations and the managed fields, which can each be as large as the rest of the object.
fn trim_metadata(object: &mut Value) {
    if let Some(metadata) = object["metadata"].as_object_mut() {
        metadata.retain(|key, _| !["annotations", "managedFields"].contains(&key.as_str()));
    }
}

/// The portal writes the statuses itself, and each write must not make it check the whole catalog again.
fn differ_only_in_status(before: &Value, after: &Value) -> bool {
    let is_same = |key| before["metadata"][key] == after["metadata"][key];
    after["status"].is_object() && ["uid", "generation", "labels"].into_iter().all(is_same)
}

fn name_of(object: &Value) -> String {
    object["metadata"]["name"].as_str().unwrap_or_default().into()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::json;
    use tokio::time::timeout;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn one_pass_takes_all_that_changed_while_the_owner_was_busy() {
        let (watch, changes) = mpsc::channel(1);
        let mut mirror = Mirror::new(changes, Vec::new());
        let report_all = async {
            for number in 0..40 {
                let object = json!({"metadata": {"name": format!("o{number}")}});
                assert!(watch.send(WatchUpdate::Present(object)).await.is_ok());
            }
            assert!(watch.reserve().await.is_ok());
        };
        timeout(Duration::from_secs(1), report_all).await.unwrap();
        mirror.drain();
        assert_eq!(mirror.objects().len(), 40);

        drop(mirror);
        timeout(Duration::from_secs(1), watch.closed()).await.unwrap();
    }
}
