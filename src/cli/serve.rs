//! `automat serve`.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::Database;
use crate::{
    cluster::Cluster,
    portal::{self, Backends, Portal},
    store, web, workers,
};

/// Work that outlasts this is safe to interrupt, because another replica resumes a delivery.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Options {
    /// The address to listen on
    #[arg(long, env = "AUTOMAT_LISTEN", default_value = "127.0.0.1:8080", value_name = "ADDR", value_parser = web::parse_listen_address)]
    listen: SocketAddr,
    #[command(flatten)]
    pub(super) database: Database,
    /// Use only the Offerings and Teams with these labels, where several portals share a cluster
    #[arg(long, env = "AUTOMAT_CATALOG_SELECTOR", value_name = "SELECTOR")]
    pub(super) catalog_selector: Option<String>,
    #[command(flatten)]
    pub(super) portal: portal::Settings,
    #[command(flatten)]
    pub(super) web: web::Settings,
}

impl Options {
    /// The mistakes that the argument parser cannot detect. A message about one setting starts with its name.
    pub(super) fn mistakes(&self) -> Vec<String> {
        let mut mistakes = [self.portal.validate(), self.web.validate(self.portal.url.as_ref())].concat();
        let urls = [
            ("AUTOMAT_DATABASE_URL", Some(&self.database.database_url)),
            ("AUTOMAT_MIGRATION_DATABASE_URL", self.database.migration_database_url.as_ref()),
        ];
        for (name, _) in urls.iter().filter(|(_, url)| url.is_some_and(|url| !store::is_database_url(url))) {
            mistakes.push(format!("{name} must be like postgres://USER:PASSWORD@HOST/DATABASE."));
        }
        if self.portal.dev_sign_in && !self.listen.ip().is_loopback() {
            mistakes.push(format!(
                "Dev sign-in lets anyone be an admin, so it works only on a loopback address, not on {}.",
                self.listen
            ));
        }
        if !self.portal.dev_sign_in && !self.web.has_identity_provider() {
            mistakes.push(
                "Nobody could sign in; set AUTOMAT_OIDC_ISSUER, AUTOMAT_OIDC_CLIENT_ID and AUTOMAT_URL."
                    .into(),
            );
        }
        mistakes
    }
}

pub async fn run(options: Options, stop: CancellationToken) -> Result<()> {
    let address = options.listen;
    let listener = TcpListener::bind(address)
        .await
        .with_context(|| format!("Cannot listen on {address}; choose another address with --listen"))?;
    let context = open(&options, super::cluster_config().await?).await?;
    // Run on a runtime thread. The allocator keeps each thread's memory apart, so nothing would reuse what the main thread frees.
    tokio::spawn(serve(context, options, listener, stop)).await?
}

pub(super) async fn open(options: &Options, cluster: kube::Config) -> Result<workers::Context> {
    options.database.migrate().await?;
    let backends = Backends::new(store::Pool::new(&options.database.database_url)?, Cluster::new(cluster)?);
    let portal = Arc::new(Portal::new(backends.clone(), options.portal.clone()));
    Ok(workers::Context::new(backends, portal))
}

pub(super) async fn serve(
    context: workers::Context,
    options: Options,
    listener: TcpListener,
    stop: CancellationToken,
) -> Result<()> {
    // Build the OpenAPI document now. That takes several MiB for a moment, which would raise the peak once the catalog is loaded.
    web::openapi();
    let portal = context.portal.clone();
    let workers = workers::start(context, options.catalog_selector, &stop).await?;
    tracing::info!("Listening on {}", listener.local_addr()?);
    let shutdown_deadline = async {
        stop.cancelled().await;
        tokio::time::sleep(SHUTDOWN_TIMEOUT).await;
    };
    let serving = async {
        web::serve(portal, options.web, listener, stop.clone()).await?;
        workers.join_all().await;
        Ok(())
    };
    tokio::select! {
        served = serving => served,
        () = shutdown_deadline => Ok(()),
    }
}
