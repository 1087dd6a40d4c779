//! The controllers for `Database`, `DatabaseBackup`, `DevEnvironment` and each `Team`'s namespace. They
//! talk to the cluster, to database servers and to backup stores, and never to the portal.

mod backup;
mod database;
mod environment;
mod jobs;
mod lease;
mod reconcile;
mod team;
mod units;

use std::{path::PathBuf, sync::Arc};

use futures::StreamExt;
use k8s_openapi::api::core::v1::Secret;
use kube::{
    Api, Client, Config,
    runtime::{WatchStreamExt, reflector, watcher},
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use self::jobs::Jobs;
pub use self::lease::NAME as LEASE_NAME;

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
    /// The folder with pg_dump and pg_restore [default: search PATH]
    #[arg(long, env = "AUTOMAT_TOOLS_DIR", value_name = "DIR")]
    pub tools_dir: Option<PathBuf>,
    /// The domain below which dev environments get their DNS names
    #[arg(
        long,
        env = "AUTOMAT_ENVIRONMENT_DOMAIN",
        value_name = "DOMAIN",
        requires = "environment_dns_target"
    )]
    pub environment_domain: Option<String>,
    /// The address or host name that those names point at, usually the ingress controller's
    #[arg(
        long,
        env = "AUTOMAT_ENVIRONMENT_DNS_TARGET",
        value_name = "HOST",
        requires = "environment_domain"
    )]
    pub environment_dns_target: Option<String>,
}

struct Context {
    client: Client,
    settings: Settings,
    cluster_url: String,
    /// Those of Automat's own namespace.
    own_secrets: reflector::Store<Secret>,
    logins: database::Logins,
    dumps: Jobs<backup::Dump>,
    restores: Jobs<()>,
}

impl Context {
    /// One in Automat's own namespace. The cluster is asked only for one that no watch has shown yet.
    async fn platform_secret(&self, name: &str) -> kube::Result<Option<Secret>> {
        let namespace = &self.settings.namespace;
        match self.own_secrets.get(&reflector::ObjectRef::new(name).within(namespace)) {
            Some(secret) => Ok(Some(Secret::clone(&secret))),
            None => Api::namespaced(self.client.clone(), namespace).get_opt(name).await,
        }
    }
}

/// Reconciles whenever this replica holds the lease, until `stop` is cancelled.
pub async fn run(config: Config, settings: Settings, stop: CancellationToken) -> anyhow::Result<()> {
    let cluster_url = settings
        .cluster_url
        .clone()
        .unwrap_or_else(|| config.cluster_url.to_string().trim_end_matches('/').into());
    let (client, (own_secrets, copy)) = (Client::try_from(config)?, reflector::store());
    let secrets = watcher(Api::namespaced(client.clone(), &settings.namespace), watcher::Config::default());
    let _copying = AbortOnDropHandle::new(tokio::spawn(secrets.default_backoff().reflect(copy).count()));
    let context = Arc::new(Context {
        client,
        own_secrets,
        logins: database::Logins::default(),
        settings,
        cluster_url,
        dumps: Jobs::new(),
        restores: Jobs::new(),
    });
    let mut lease = lease::Candidate::new(&context);
    while stop.run_until_cancelled(lease.acquire()).await.is_some() {
        tracing::info!("Holding the lease, and reconciling");
        let controllers = async {
            tokio::join!(
                team::run(&context),
                database::run(&context),
                database::run_servers(&context),
                backup::run(&context),
                environment::run(&context)
            )
        };
        tokio::select! {
            _ = controllers => {}
            () = lease.keep() => tracing::warn!("Lost the lease"),
            () = stop.cancelled() => lease.release().await,
        }
        // Whoever holds the lease next starts them again.
        context.dumps.cancel_all();
        context.restores.cancel_all();
    }
    Ok(())
}
