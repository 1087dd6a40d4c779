//! A cache whose entries expire a fixed time after they were read. Concurrent callers for one key share a single read.

use std::{
    collections::HashMap,
    hash::Hash,
    pin::Pin,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use tokio::{sync::OnceCell, time::Instant};

/// Bounds memory. The cache is cleared when it is full.
const MAX_ENTRIES: usize = 256;

/// Empty while it is being read. Then it has the time at which the read ended.
type Entry<V> = Arc<OnceCell<(Instant, V)>>;

pub struct TtlCache<K, V> {
    ttl: Duration,
    entries: Mutex<HashMap<K, Entry<V>>>,
}

impl<K: Eq + Hash, V: Clone> TtlCache<K, V> {
    pub fn new(ttl: Duration) -> Self {
        Self { ttl, entries: Mutex::default() }
    }

    /// `read` is boxed, because the compiler reserves room for it five times over in this future.
    pub async fn get(&self, key: K, read: Pin<Box<impl Future<Output = V>>>) -> V {
        let entry = {
            let mut entries = self.entries.lock().unwrap_or_else(PoisonError::into_inner);
            entries.retain(|_, entry| match entry.get() {
                Some((read_at, _)) => read_at.elapsed() < self.ttl,
                // A slow read stays for as long as a caller waits for it, so that slowness does not multiply the reads.
                None => Arc::strong_count(entry) > 1,
            });
            if entries.len() >= MAX_ENTRIES && !entries.contains_key(&key) {
                entries.clear();
            }
            entries.entry(key).or_default().clone()
        };
        let timed_read = async || {
            let value = read.await;
            (Instant::now(), value)
        };
        entry.get_or_init(timed_read).await.1.clone()
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::sleep;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_read_that_outlasts_the_ttl_is_shared_and_then_kept() {
        let (cache, second) = (TtlCache::new(Duration::from_secs(3)), Duration::from_secs(1));
        let slow = cache.get(
            "key",
            Box::pin(async {
                sleep(10 * second).await;
                "first"
            }),
        );
        let meanwhile = async {
            sleep(5 * second).await;
            cache.get("key", Box::pin(async { "second" })).await
        };
        assert_eq!(tokio::join!(slow, meanwhile), ("first", "first"));
        sleep(2 * second).await;
        assert_eq!(cache.get("key", Box::pin(async { "third" })).await, "first");
        sleep(2 * second).await;
        assert_eq!(cache.get("key", Box::pin(async { "fourth" })).await, "fourth");
    }
}
