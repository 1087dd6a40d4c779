//! `automat dev`: the backends, with the portal and the controllers on top.

use std::time::Duration;

use anyhow::Result;
use clap::{Args, FromArgMatches};
use kube::{Config, config::Kubeconfig};
use tokio::{
    net::TcpListener,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::serve;
use crate::{
    controllers,
    dev::{Backends, Options},
    store::observer,
    values::shell_quote,
    workers::Context,
};

const READY_TIMEOUT: Duration = Duration::from_secs(15);

pub async fn run(options: Options, stop: CancellationToken) -> Result<()> {
    let (mut backends, listener) = Backends::reserve(&options).await?;
    let outcome = match stop.run_until_cancelled(backends.start(&options)).await {
        Some(Ok(())) if options.backends_only => {
            drop(listener);
            run_backends_only(&backends, &stop).await
        }
        Some(Ok(())) => run_portal_and_controllers(&backends, listener, options.demo, &stop).await,
        Some(Err(error)) => Err(error),
        // Stopped during startup.
        None => Ok(()),
    };
    backends.stop().await;
    outcome
}

async fn run_backends_only(backends: &Backends, stop: &CancellationToken) -> Result<()> {
    let env_file = shell_quote(&backends.write_env_file()?.display().to_string());
    println!(
        "The backends are running. To use them:\n\n  set -a; . {env_file}; set +a\n  automat controller & automat serve\n\nCtrl-C stops them."
    );
    stop.cancelled().await;
    Ok(())
}

async fn run_portal_and_controllers(
    backends: &Backends,
    listener: TcpListener,
    demo: bool,
    stop: &CancellationToken,
) -> Result<()> {
    let cluster =
        Config::from_custom_kubeconfig(Kubeconfig::read_from(backends.kubeconfig())?, &Default::default())
            .await?;
    let options: serve::Options = settings(backends)?;
    let context = serve::open(&options, cluster.clone()).await?;
    let announce = async {
        let prepared = async {
            wait_until_ready(&context).await;
            if demo && let Err(error) = backends.fill_with_demo().await {
                eprintln!("The demo is incomplete: {error:#}");
            }
        };
        if stop.run_until_cancelled(prepared).await.is_some() {
            let env_file = shell_quote(&backends.write_env_file()?.display().to_string());
            println!(
                "Automat is running at {}\n\nFor kubectl, psql and API tokens in a shell:",
                backends.url()
            );
            println!(
                "  set -a; . {env_file}; set +a; PATH=\"$AUTOMAT_TOOLS_DIR:$PATH\"\n\nCtrl-C stops everything."
            );
        }
        Ok(())
    };
    let controllers = controllers::run(cluster, settings(backends)?, stop.clone());
    tokio::try_join!(serve::serve(context.clone(), options, listener, stop.clone()), controllers, announce)
        .map(drop)
}

/// Parses the settings that a separate process would get: from the env file, and otherwise from the
/// environment.
fn settings<T: Args + FromArgMatches>(backends: &Backends) -> Result<T> {
    let command = T::augment_args(clap::Command::new("automat"));
    let flags = command.get_arguments().filter_map(|argument| {
        let (flag, value) = (argument.get_long()?, backends.variable(argument.get_env()?.to_str()?)?);
        Some(if argument.get_action().takes_values() {
            format!("--{flag}={value}")
        } else {
            format!("--{flag}")
        })
    });
    let flags: Vec<_> = flags.collect();
    Ok(T::from_arg_matches(&command.no_binary_name(true).try_get_matches_from(flags)?)?)
}

/// Waits until a first request would succeed. It gives up after `READY_TIMEOUT`, because the user may have
/// broken a team.
async fn wait_until_ready(context: &Context) {
    let is_ready = async || {
        let catalog = context.portal.catalog();
        let observing = async { observer::is_caught_up(&mut *context.db.acquire().await?).await };
        catalog.offerings.values().all(|listing| listing.blueprint.is_some() || listing.problem.is_some())
            && catalog.teams.values().all(|team| team.problem.is_none())
            && observing.await.unwrap_or(false)
    };
    let wait = async {
        while !is_ready().await {
            sleep(Duration::from_millis(50)).await;
        }
    };
    _ = timeout(READY_TIMEOUT, wait).await;
}
