//! What happens when controller code panics. No task may stay dead while `/healthz` answers 200.
//!
//! - A panic while one object is reconciled fails that attempt only, and the object is retried. So one bad
//!   object cannot stop the others.
//! - A panic anywhere else in a long-running task ends the process with an error.
//!
//! In both cases Rust's panic hook has already written the message and its location to standard error.

use std::panic::AssertUnwindSafe;

use anyhow::anyhow;
use futures::FutureExt;

use super::error::Result;
use crate::crd::Progress;

/// Runs one reconcile attempt, and turns a panic into an error.
pub async fn catch_panic<T>(attempt: impl Future<Output = Result<T>>) -> Result<T> {
    AssertUnwindSafe(attempt).catch_unwind().await.unwrap_or_else(|_| {
        // Teams can read an object's status, so it does not repeat the panic's message.
        let message = "The controller hit an internal error, and will retry. Its log has the details.";
        Err(Progress::Unavailable.because("Crashed", message).into())
    })
}

/// Runs a task that should never end. If it panics or ends, returns the error to exit with.
pub async fn until_failure(name: &str, task: impl Future) -> anyhow::Error {
    match AssertUnwindSafe(task).catch_unwind().await {
        Ok(_) => anyhow!("The {name} stopped unexpectedly."),
        Err(_) => anyhow!("The {name} panicked."),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn panic_later() -> Result<()> {
        tokio::task::yield_now().await;
        panic!("a private value");
    }

    #[tokio::test]
    async fn a_task_that_panics_gives_an_error_that_names_it() {
        let failure = until_failure("Secret cache", panic_later()).await;
        assert_eq!(failure.to_string(), "The Secret cache panicked.");
    }

    #[tokio::test]
    async fn a_task_that_ends_gives_an_error_too() {
        let failure = until_failure("Team controller", async {}).await;
        assert_eq!(failure.to_string(), "The Team controller stopped unexpectedly.");
    }

    #[test]
    fn a_running_task_gives_no_error() {
        assert!(until_failure("Team controller", std::future::pending::<()>()).now_or_never().is_none());
    }

    #[tokio::test]
    async fn a_reconcile_attempt_that_panics_fails_with_a_retryable_error() {
        let state = catch_panic(panic_later()).await.unwrap_err().state();
        assert_eq!(state.progress, Progress::Unavailable);
        assert_eq!(state.reason, "Crashed");
        assert!(!state.message.contains("private"));
    }

    #[tokio::test]
    async fn a_reconcile_attempt_that_succeeds_keeps_its_result() {
        assert_eq!(catch_panic(async { Ok(7) }).await.unwrap(), 7);
    }
}
