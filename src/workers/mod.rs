//! The background loops. Each is restarted if it panics, and all are restarted if PostgreSQL goes silent.

mod catalog;
mod check;
mod chores;
mod context;
mod deliver;
mod listen;
mod notify;
mod observe;
mod stacks;

use std::time::Duration;

use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use self::catalog::{CatalogSync, remotes};
use crate::supervise::supervise;

pub use self::{catalog::inspect, context::Context};

/// How long startup waits for the cluster. The last seen teams are enough to serve the history and the audit log.
const CATALOG_TIMEOUT: Duration = Duration::from_secs(5);

/// How long a worker gets to finish before it is restarted.
const RESTART_GRACE: Duration = Duration::from_secs(1);

/// Starts every worker, once there is a catalog to serve from. They end when `stop` is cancelled.
pub async fn start(
    context: Context,
    selector: Option<String>,
    stop: &CancellationToken,
) -> anyhow::Result<JoinSet<()>> {
    let mut workers = Workers { tasks: JoinSet::new(), context: context.clone(), stop: stop.clone() };
    let remotes_selector = selector.clone();
    workers.spawn("remote cluster worker", move |context| remotes::run(context, remotes_selector.clone()));

    let mut sync = CatalogSync::new(context, selector.clone()).await?;
    _ = tokio::time::timeout(CATALOG_TIMEOUT, sync.catch_up()).await;
    let mut first = Some(sync);
    workers.spawn("catalog worker", move |context| {
        CatalogSync::run_or_restart(first.take(), context, selector.clone())
    });

    workers.spawn("change listener", listen::run);
    workers.spawn("chores worker", chores::run);
    workers.spawn("check worker", check::run);
    workers.spawn("stack worker", stacks::run);
    workers.spawn("notification worker", notify::run);
    workers.spawn_graceful("delivery worker", deliver::run);
    workers.spawn_graceful("observer", observe::run);
    Ok(workers.tasks)
}

struct Workers {
    tasks: JoinSet<()>,
    context: Context,
    stop: CancellationToken,
}

impl Workers {
    /// Spawns a worker that can be interrupted at any point.
    fn spawn<Task>(&mut self, name: &'static str, mut run: impl FnMut(Context) -> Task + Send + 'static)
    where
        Task: Future<Output = ()> + Send + 'static,
    {
        self.spawn_graceful(name, move |context, stop| {
            let task = run(context);
            async move { _ = stop.run_until_cancelled(task).await }
        });
    }

    /// Spawns a worker that watches the stop signal itself, because it has work to finish first.
    fn spawn_graceful<Task>(
        &mut self,
        name: &'static str,
        mut run: impl FnMut(Context, CancellationToken) -> Task + Send + 'static,
    ) where
        Task: Future<Output = ()> + Send + 'static,
    {
        let context = self.context.clone();
        let stop = self.stop.clone();
        self.tasks.spawn(async move {
            while !stop.is_cancelled() {
                let round = stop.child_token();
                let restart = async {
                    context.wakeups.until_database_goes_silent().await;
                    round.cancel();
                    tokio::time::sleep(RESTART_GRACE).await;
                };
                tokio::select! {
                    () = supervise(name, || run(context.clone(), round.clone())) => {}
                    () = restart => {}
                }
                if !round.is_cancelled() {
                    return;
                }
            }
        });
    }
}
