//! Shares a reading of the cluster between everyone who asks for it within a short time.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use tokio::sync::OnceCell;

/// Keeps memory bounded when many different things are asked for at once.
const MOST_ENTRIES: usize = 256;

type Entry<V> = (Instant, Arc<OnceCell<V>>);

pub struct Memo<K, V> {
    life: Duration,
    entries: Mutex<HashMap<K, Entry<V>>>,
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    pub fn lasting(life: Duration) -> Self {
        Self { life, entries: Mutex::default() }
    }

    pub async fn get(&self, key: K, read: impl Future<Output = V>) -> V {
        let cell = {
            let mut entries = self.entries.lock().unwrap_or_else(PoisonError::into_inner);
            entries.retain(|_, (since, _)| since.elapsed() < self.life);
            if entries.len() >= MOST_ENTRIES && !entries.contains_key(&key) {
                entries.clear();
            }
            entries.entry(key).or_insert_with(|| (Instant::now(), Arc::default())).1.clone()
        };
        cell.get_or_init(|| read).await.clone()
    }
}
