//! The controllers for `Database`, `DatabaseServer`, `DatabaseBackup`, `DatabaseLogin`, `DevEnvironment` and each
//! `Team`'s namespace. They talk to the cluster, to database servers and to backup stores, and never to the portal.
//!
//! Imports point down this list:
//!
//! ```text
//! database, database_login, database_server,
//! environment, team                               one controller each
//! backup                                          its controller, and the backups and restores of a Database
//! reconcile, credentials                          the shared reconcile loop; server and tenant logins
//! children                                        applying and deleting child objects
//! context                                         the state that all controllers share
//! postgres, jobs, lease, panics                   SQL; dumps and restores; leader election; panic handling
//! error, intervals, settings, units
//! ```

mod backup;
mod children;
mod context;
mod credentials;
mod database;
mod database_login;
mod database_server;
mod environment;
mod error;
mod intervals;
mod jobs;
mod lease;
mod panics;
mod postgres;
mod reconcile;
mod settings;
mod team;
mod units;

use std::sync::Arc;

use futures::StreamExt;
use kube::{
    Api, Config,
    runtime::{WatchStreamExt, reflector, watcher},
};
use tokio_util::sync::CancellationToken;

use self::{context::Context, lease::LeaderElection, panics::until_failure};
pub use self::{lease::NAME as LEASE_NAME, settings::Settings};

/// Reconciles whenever this replica holds the lease, until `stop` is cancelled.
///
/// Returns an error as soon as one of its tasks panics or ends. The caller must then exit, so that
/// Kubernetes restarts the process.
pub async fn run(config: Config, settings: Settings, stop: CancellationToken) -> anyhow::Result<()> {
    let cluster_url = match &settings.cluster_url {
        Some(url) => url.clone(),
        None => config.cluster_url.to_string().trim_end_matches('/').into(),
    };
    let client = crate::cluster::connect(config)?;
    let (platform_secrets, writer) = reflector::store();
    let secrets = watcher(Api::namespaced(client.clone(), &settings.namespace), watcher::Config::default());
    let cache_secrets = secrets.default_backoff().reflect(writer).count();
    let context = Arc::new(Context::new(client, settings, cluster_url, platform_secrets));
    tokio::select! {
        failure = until_failure("Secret cache", cache_secrets) => Err(failure),
        result = run_while_leader(&context, &stop) => result,
    }
}

async fn run_while_leader(context: &Arc<Context>, stop: &CancellationToken) -> anyhow::Result<()> {
    let mut lease = LeaderElection::new(context.client.clone(), &context.settings.namespace);
    while stop.run_until_cancelled(lease.acquire()).await.is_some() {
        tracing::info!("Holding the lease, and reconciling");
        tokio::select! {
            failure = run_controllers(context) => return Err(failure),
            () = lease.renew_until_lost() => tracing::warn!("Lost the lease"),
            () = stop.cancelled() => lease.release().await,
        }
        // The next leader restarts these jobs.
        context.dumps.cancel_all();
        context.restores.cancel_all();
        context.final_verifications.cancel_all();
    }
    Ok(())
}

/// Runs every controller until one of them fails.
async fn run_controllers(context: &Arc<Context>) -> anyhow::Error {
    tokio::select! {
        failure = until_failure("Team controller", team::run(context)) => failure,
        failure = until_failure("Database controller", database::run(context)) => failure,
        failure = until_failure("DatabaseServer controller", database_server::run(context)) => failure,
        failure = until_failure("DatabaseBackup controller", backup::run(context)) => failure,
        failure = until_failure("DatabaseLogin controller", database_login::run(context)) => failure,
        failure = until_failure("DevEnvironment controller", environment::run(context)) => failure,
    }
}
