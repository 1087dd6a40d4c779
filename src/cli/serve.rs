//! `automat serve`.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::Database;
use crate::{
    cluster::Cluster,
    portal::{self, Portal},
    store, web, workers,
};

/// What is still under way after this is safe to cut off: a delivery is taken up by another replica.
const LONGEST_DRAIN: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Options {
    /// The address to listen on
    #[arg(long, env = "AUTOMAT_LISTEN", default_value = "127.0.0.1:8080", value_name = "ADDR", value_parser = web::parse_address)]
    listen: SocketAddr,
    #[command(flatten)]
    database: Database,
    /// Use only the Offerings and Teams with these labels, where several portals share a cluster
    #[arg(long, env = "AUTOMAT_CATALOG_SELECTOR", value_name = "SELECTOR")]
    catalog_selector: Option<String>,
    #[command(flatten)]
    portal: portal::Settings,
    #[command(flatten)]
    web: web::Settings,
}

pub async fn run(options: Options, stop: CancellationToken) -> Result<()> {
    let address = options.listen;
    ensure!(
        !options.portal.dev_sign_in || address.ip().is_loopback(),
        "Dev sign-in lets anyone be an admin, so it works only on a loopback address, not on {address}."
    );
    ensure!(
        options.portal.dev_sign_in || options.web.has_identity_provider(),
        "Nobody could sign in; set AUTOMAT_OIDC_ISSUER, AUTOMAT_OIDC_CLIENT_ID and AUTOMAT_URL."
    );
    ensure!(
        options.portal.audit_key.is_long_enough(),
        "AUTOMAT_AUDIT_KEY needs 32 characters or more; make one with: openssl rand -hex 32"
    );
    ensure!(options.portal.email.mistakes().is_empty(), "{}", options.portal.email.mistakes().join("\n"));
    let listener = TcpListener::bind(address)
        .await
        .with_context(|| format!("Cannot listen on {address}; choose another address with --listen"))?;
    let portal = open(&options, super::cluster_config().await?).await?;
    serve(portal, options, listener, stop).await
}

pub(super) async fn open(options: &Options, cluster: kube::Config) -> Result<Arc<Portal>> {
    options.database.migrate().await?;
    Ok(Portal::new(
        store::pool(&options.database.database_url)?,
        Cluster::new(cluster)?,
        options.portal.clone(),
    ))
}

pub(super) async fn serve(
    portal: Arc<Portal>,
    options: Options,
    listener: TcpListener,
    stop: CancellationToken,
) -> Result<()> {
    let workers = workers::start(&portal, options.catalog_selector, &stop).await?;
    tracing::info!("Listening on {}", listener.local_addr()?);
    let overdue = async {
        stop.cancelled().await;
        tokio::time::sleep(LONGEST_DRAIN).await;
    };
    let serving = async {
        web::serve(portal, options.web, listener, stop.clone()).await?;
        workers.join_all().await;
        Ok(())
    };
    tokio::select! {
        served = serving => served,
        () = overdue => Ok(()),
    }
}
