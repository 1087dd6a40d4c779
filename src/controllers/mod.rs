//! The controllers for `Database`, `DevEnvironment` and each `Team`'s namespace. They talk to the
//! cluster and to database servers, and never to the portal.

mod database;
mod environment;
mod lease;
mod reconcile;
mod team;

use std::sync::Arc;

use kube::{Client, Config};
use tokio_util::sync::CancellationToken;

pub use lease::NAME as LEASE_NAME;

#[derive(Clone, clap::Args)]
#[group(skip)]
pub struct Settings {
    /// Automat's own namespace, which holds the Secrets of database servers
    #[arg(long, env = "AUTOMAT_NAMESPACE", default_value = "automat")]
    pub namespace: String,
    /// The portal's service account, which is given rights in each team's namespace
    #[arg(
        long,
        env = "AUTOMAT_PORTAL_SERVICE_ACCOUNT",
        default_value = "automat-portal",
        value_name = "NAME"
    )]
    pub portal_service_account: String,
    /// The API server's address as developers reach it, for kubeconfigs [default: the controller's own]
    #[arg(long, env = "AUTOMAT_CLUSTER_URL", value_name = "URL")]
    pub cluster_url: Option<String>,
}

struct Context {
    client: Client,
    settings: Settings,
    cluster_url: String,
}

/// Reconciles whenever this replica holds the lease, until `stop` is cancelled.
pub async fn run(config: Config, settings: Settings, stop: CancellationToken) -> anyhow::Result<()> {
    let cluster_url = settings
        .cluster_url
        .clone()
        .unwrap_or_else(|| config.cluster_url.to_string().trim_end_matches('/').into());
    let context = Arc::new(Context { client: Client::try_from(config)?, settings, cluster_url });
    let mut lease = lease::Candidate::new(&context);
    while stop.run_until_cancelled(lease.acquire()).await.is_some() {
        tracing::info!("Holding the lease, and reconciling");
        let controllers = async {
            tokio::join!(
                team::run(&context),
                database::run(&context),
                database::run_servers(&context),
                environment::run(&context)
            )
        };
        tokio::select! {
            _ = controllers => {}
            () = lease.keep() => tracing::warn!("Lost the lease"),
            () = stop.cancelled() => lease.release().await,
        }
    }
    Ok(())
}
