//! The commands and their flags. This is where the parts of Automat are wired together.

mod audit;
mod client;
mod dev;
mod doctor;
mod failure;
mod files;
mod health;
mod logging;
mod offering;
mod output;
mod serve;
mod settings;

use std::{process::ExitCode, time::Duration};

use anyhow::{Context, Result};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use self::{logging::LogFormat, output::print};
use crate::{controllers, crd, store, web};

/// A self-service portal for Kubernetes platforms
#[derive(Parser)]
#[command(
    name = "automat",
    version,
    max_term_width = 110,
    after_help = "Examples:\n  automat dev\n  automat login https://portal.example.com\n  automat request database orders --wait"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// How much to log: error, warn, info, debug or trace, or a filter such as warn,automat=debug
    #[arg(long, env = "AUTOMAT_LOG", global = true, value_name = "LEVEL")]
    log: Option<String>,
    /// How to write the log
    #[arg(long, env = "AUTOMAT_LOG_FORMAT", global = true, default_value = "text", value_name = "FORMAT")]
    log_format: LogFormat,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Client(client::Command),
    /// Print the completions for a shell
    #[command(
        after_help = "Examples:\n  source <(automat completions bash)\n  automat completions fish > ~/.config/fish/completions/automat.fish"
    )]
    Completions { shell: clap_complete::Shell },
    /// Run everything on this machine, with a real control plane and PostgreSQL
    #[command(
        after_help = "Examples:\n  automat dev --demo\n  automat dev --data-dir ./scratch --listen 9090"
    )]
    Dev(crate::dev::Options),
    /// Run the portal: pages, API and workers
    #[command(
        after_help = "Examples:\n  automat serve --listen 0.0.0.0:8080 --url https://portal.example.com"
    )]
    Serve(Box<serve::Options>),
    /// Run the controllers for databases, dev environments and team namespaces
    #[command(after_help = "Examples:\n  automat controller --cluster-url https://kubernetes.example.com")]
    Controller {
        #[command(flatten)]
        settings: controllers::Settings,
        /// Answer /healthz at this address
        #[arg(long, env = "AUTOMAT_PROBE_LISTEN", value_name = "ADDR", value_parser = web::parse_listen_address)]
        probe_listen: Option<std::net::SocketAddr>,
    },
    /// Check the database, clusters, permissions, identity provider and offerings, with the settings of serve
    #[command(
        after_help = "Examples:\n  kubectl exec --namespace automat deployment/automat-portal -- automat doctor"
    )]
    Doctor(Box<serve::Options>),
    /// Bring the portal's database up to date, and exit
    #[command(
        after_help = "Examples:\n  automat migrate --database-url postgres://automat@db.example.com/automat"
    )]
    Migrate {
        #[command(flatten)]
        database: Database,
        /// The database has been restored from a backup. Nothing expires until an admin has reviewed what is due
        #[arg(long)]
        restored: bool,
    },
    /// Judge saved objects, with no cluster
    #[command(after_help = "Examples:\n  kubectl get certificates -o yaml | automat health -")]
    Health(health::Options),
    /// Write and check offerings
    #[command(
        subcommand,
        after_help = "Examples:\n  automat offering init --crd clusters.postgresql.cnpg.io > cluster.yaml\n  automat offering check cluster.yaml"
    )]
    Offering(offering::Command),
    /// Work with the audit log
    #[command(subcommand, after_help = "Examples:\n  automat audit verify")]
    Audit(audit::Command),
    /// Print Automat's CustomResourceDefinitions
    #[command(after_help = "Examples:\n  automat crds | kubectl apply --server-side -f -")]
    Crds,
    /// Print the OpenAPI document of the REST API
    #[command(after_help = "Examples:\n  automat openapi > openapi.json")]
    Openapi,
    #[command(hide = true)]
    DevChild(crate::dev::Launch),
}

#[derive(clap::Args)]
struct Database {
    /// The portal's PostgreSQL database
    #[arg(long, env = "AUTOMAT_DATABASE_URL", hide_env_values = true, value_name = "URL")]
    database_url: String,
    /// The same database as the role that owns its tables, so that the portal's own role need not
    #[arg(long, env = "AUTOMAT_MIGRATION_DATABASE_URL", hide_env_values = true, value_name = "URL")]
    migration_database_url: Option<String>,
}

impl Database {
    async fn migrate(&self) -> Result<()> {
        store::migrate(&self.database_url, self.migration_database_url.as_deref()).await
    }
}

pub fn main() -> ExitCode {
    // In a container, pid 1 must reap orphans, such as git's helpers. The container runtime has its own stop timeout.
    if let Err(error) = pid1::Pid1Settings::new().timeout(Duration::MAX).launch() {
        eprintln!("{error}");
        return ExitCode::FAILURE;
    }
    if let mistakes @ [_, ..] = &settings::mistakes()[..] {
        eprintln!("{}", mistakes.join("\n"));
        return ExitCode::FAILURE;
    }
    let (cli, matches) = match Cli::command()
        .try_get_matches()
        .and_then(|matches| Ok((Cli::from_arg_matches(&matches)?, matches)))
    {
        Ok(parsed) => parsed,
        Err(error) => return failure::report_usage(&error),
    };
    let team = matches.subcommand().and_then(|(_, flags)| flags.try_get_one::<String>("team").ok()?.cloned());
    let outcome = match cli.command {
        Command::DevChild(launch) => launch.exec(),
        command => {
            let default_filter = match command {
                Command::Dev(_) => "error,automat=warn",
                _ => "warn,automat=info",
            };
            logging::init(cli.log_format, cli.log.as_deref().unwrap_or(default_filter));
            // CEL is parsed and evaluated recursively, and its stack frames are large in debug builds.
            tokio::runtime::Builder::new_multi_thread()
                .enable_all()
                .thread_stack_size(32 << 20)
                .build()
                .map_err(Into::into)
                .and_then(|runtime| runtime.block_on(run(command, team)))
        }
    };
    outcome.map_or_else(|error| failure::report(&error), |()| ExitCode::SUCCESS)
}

async fn run(command: Command, team: Option<String>) -> Result<()> {
    match command {
        Command::Client(command) => client::run(command, team).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "automat", &mut script);
            print(&String::from_utf8_lossy(&script))
        }
        Command::Dev(options) => dev::run(options, stop_signal()?).await,
        Command::Serve(options) => serve::run(*options, stop_signal()?).await,
        Command::Doctor(options) => doctor::run(*options).await,
        Command::Controller { settings, probe_listen } => {
            if let Some(address) = probe_listen {
                let listener = tokio::net::TcpListener::bind(address)
                    .await
                    .with_context(|| format!("Cannot listen on {address}"))?;
                tokio::spawn(axum::serve(listener, web::liveness_router::<()>()).into_future());
            }
            // If a controller task dies, this returns an error and the process exits, so `/healthz` stops
            // answering.
            controllers::run(cluster_config().await?, settings, stop_signal()?).await
        }
        Command::Migrate { database, restored } => {
            database.migrate().await?;
            if restored {
                let mut db = store::pool(&database.database_url)?.acquire().await?;
                store::lifetimes::hold_if_restored(&mut db, true).await?;
                print("Expiry is held. Review what is due under Platform, and resume it there.\n")?;
            }
            Ok(())
        }
        Command::Health(options) => health::run(options),
        Command::Offering(command) => offering::run(command).await,
        Command::Audit(command) => audit::run(command).await,
        Command::Crds => print(&crd::definitions_as_yaml()),
        Command::Openapi => print(&format!("{:#}\n", web::openapi())),
        Command::DevChild(launch) => launch.exec(),
    }
}

async fn cluster_config() -> Result<kube::Config> {
    kube::Config::infer()
        .await
        .context("Cannot find a cluster. Set KUBECONFIG, or run in a pod with a service account")
}

/// Returns a token that is cancelled by Ctrl-C, SIGTERM, or the terminal closing.
fn stop_signal() -> Result<CancellationToken> {
    let stop = CancellationToken::new();
    for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
        let mut signal = signal(kind)?;
        let stop = stop.clone();
        tokio::spawn(async move {
            signal.recv().await;
            stop.cancel();
        });
    }
    Ok(stop)
}
