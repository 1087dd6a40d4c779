//! Background jobs that take longer than one reconcile: dumps, restores and verifications. A job stops when the controller
//! does, so every job must be safe to restart.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use tokio::sync::Semaphore;
use tokio_util::task::AbortOnDropHandle;

use super::{
    error::{ReconcileError, Result},
    intervals::RESYNC_INTERVAL,
};
use crate::crd::Progress;

const MAX_CONCURRENT_JOBS: usize = 4;
/// How long a reconcile waits for a job, so that a small job finishes in the reconcile that started it.
const POLL_TIMEOUT: Duration = Duration::from_secs(2);
/// Stops a hung job from holding its permit forever.
pub const JOB_TIMEOUT: Duration = Duration::from_hours(12);
const STALLED_RETRY_INTERVAL: Duration = Duration::from_mins(5);

/// The result of a dump job.
pub struct DumpSummary {
    pub bytes: u64,
    /// SHA-256, in hexadecimal.
    pub checksum: String,
}

enum Job<T> {
    Running(AbortOnDropHandle<Result<T>>),
    /// The failure is kept until `retry_at`, so that expensive work is not repeated on every reconcile.
    Failed {
        error: ReconcileError,
        retry_at: Instant,
    },
}

/// At most one job per object, keyed by the object's UID.
pub struct Jobs<T> {
    jobs: Mutex<HashMap<String, Job<T>>>,
    permits: Arc<Semaphore>,
}

impl<T: Send + 'static> Jobs<T> {
    pub fn new() -> Self {
        Self { jobs: Mutex::default(), permits: Arc::new(Semaphore::new(MAX_CONCURRENT_JOBS)) }
    }

    /// Whether the object has a job that is running, or that failed and is not yet due for a retry.
    pub fn contains(&self, uid: &str) -> bool {
        self.jobs()
            .get(uid)
            .is_some_and(|job| !matches!(job, Job::Failed { retry_at, .. } if *retry_at < Instant::now()))
    }

    pub fn start(&self, uid: &str, work: impl Future<Output = Result<T>> + Send + 'static) {
        let permits = self.permits.clone();
        let task = tokio::spawn(async move {
            let _permit = permits.acquire().await;
            let timed_out = |_| Progress::Stalled.because("TimedOut", "It did not finish within 12 hours.");
            tokio::time::timeout(JOB_TIMEOUT, work).await.map_err(timed_out)?
        });
        self.jobs().insert(uid.into(), Job::Running(AbortOnDropHandle::new(task)));
    }

    /// Waits briefly for the job's result. Returns `None` if the job is still running.
    pub async fn outcome(&self, uid: &str) -> Result<Option<T>> {
        let job = self.jobs().remove(uid);
        let (error, retry_at) = match job {
            None => return Ok(None),
            Some(Job::Failed { error, retry_at }) => (error, retry_at),
            Some(Job::Running(mut task)) => {
                let Ok(ended) = tokio::time::timeout(POLL_TIMEOUT, &mut task).await else {
                    self.jobs().insert(uid.into(), Job::Running(task));
                    return Ok(None);
                };
                let error = match ended {
                    Ok(Ok(output)) => return Ok(Some(output)),
                    Ok(Err(error)) => error,
                    Err(panic) => Progress::Stalled.because("Crashed", panic.to_string()).into(),
                };
                let delay = if error.is_stalled() { STALLED_RETRY_INTERVAL } else { RESYNC_INTERVAL };
                (error, Instant::now() + delay)
            }
        };
        self.jobs().insert(uid.into(), Job::Failed { error: error.clone(), retry_at });
        Err(error)
    }

    /// Aborts the job, and waits until it has stopped.
    pub async fn cancel(&self, uid: &str) {
        let job = self.jobs().remove(uid);
        if let Some(Job::Running(task)) = job {
            task.abort();
            _ = task.await;
        }
    }

    pub fn cancel_all(&self) {
        self.jobs().clear();
    }

    fn jobs(&self) -> MutexGuard<'_, HashMap<String, Job<T>>> {
        self.jobs.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
