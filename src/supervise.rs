//! Keeps a background task running after a panic, so that one bad object cannot stop a worker for good.

use std::{panic::AssertUnwindSafe, time::Duration};

use futures::FutureExt;

/// Keeps a task that panics at once from using a whole core and filling the log.
const RESTART_DELAY: Duration = Duration::from_secs(1);

/// Runs the task that `start` creates until it returns, and starts it again each time it panics.
pub async fn supervise<Task: Future<Output = ()>>(name: &str, mut start: impl FnMut() -> Task) {
    while AssertUnwindSafe(start()).catch_unwind().await.is_err() {
        tracing::error!("The {name} panicked, and is restarted");
        tokio::time::sleep(RESTART_DELAY).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_task_is_restarted_until_it_returns() {
        let mut starts = 0;
        supervise("test task", || {
            starts += 1;
            let is_first = starts == 1;
            async move { assert!(!is_first, "the first run panics") }
        })
        .await;
        assert_eq!(starts, 2);
    }
}
