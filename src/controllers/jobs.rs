//! Work that outlasts a pass, such as a dump. A job dies with the controller, so each must be safe to
//! start again.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use tokio::sync::Semaphore;
use tokio_util::task::AbortOnDropHandle;

use super::reconcile::{RESYNC, Result, Trouble};
use crate::crd::{Progress, Standing};

const AT_ONCE: usize = 4;
/// A small job ends within the pass that started it.
const PATIENCE: Duration = Duration::from_secs(2);
/// A job that hangs must not keep its turn for good.
const LONGEST: Duration = Duration::from_hours(12);
const REST_WHEN_STALLED: Duration = Duration::from_mins(5);

enum Job<T> {
    Running(AbortOnDropHandle<Result<T>>),
    /// Remembered until then, so that heavy work is not tried again on every pass.
    Failed(Standing, Instant),
}

/// At most one job for each object, by its UID.
pub struct Jobs<T> {
    jobs: Mutex<HashMap<String, Job<T>>>,
    turns: Arc<Semaphore>,
}

impl<T: Send + 'static> Jobs<T> {
    pub fn new() -> Self {
        Self { jobs: Mutex::default(), turns: Arc::new(Semaphore::new(AT_ONCE)) }
    }

    pub fn has(&self, uid: &str) -> bool {
        self.jobs()
            .get(uid)
            .is_some_and(|job| !matches!(job, Job::Failed(_, until) if *until < Instant::now()))
    }

    pub fn start(&self, uid: &str, work: impl Future<Output = Result<T>> + Send + 'static) {
        let turns = self.turns.clone();
        let task = tokio::spawn(async move {
            let _turn = turns.acquire().await;
            let too_long = |_| Progress::Stalled.because("TimedOut", "It did not finish within 12 hours.");
            tokio::time::timeout(LONGEST, work).await.map_err(too_long)?
        });
        self.jobs().insert(uid.into(), Job::Running(AbortOnDropHandle::new(task)));
    }

    /// `None` while it is still at work.
    pub async fn outcome(&self, uid: &str) -> Result<Option<T>> {
        let job = self.jobs().remove(uid);
        let (standing, until) = match job {
            None => return Ok(None),
            Some(Job::Failed(standing, until)) => (standing, until),
            Some(Job::Running(mut task)) => {
                let Ok(ended) = tokio::time::timeout(PATIENCE, &mut task).await else {
                    self.jobs().insert(uid.into(), Job::Running(task));
                    return Ok(None);
                };
                let standing = match ended {
                    Ok(Ok(made)) => return Ok(Some(made)),
                    Ok(Err(Trouble(standing))) => standing,
                    Err(panic) => Progress::Stalled.because("Crashed", panic.to_string()),
                };
                let rest = if standing.progress == Progress::Stalled { REST_WHEN_STALLED } else { RESYNC };
                (standing, Instant::now() + rest)
            }
        };
        self.jobs().insert(uid.into(), Job::Failed(standing.clone(), until));
        Err(standing.into())
    }

    /// Returns once the job has stopped.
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
