//! Commands and flags. This is where the parts are wired together.

mod audit;
mod client;
mod dev;
mod doctor;
mod health;
mod offering;
mod output;
mod serve;
mod settings;

use std::{
    fs::File,
    io::{IsTerminal, Read, Write},
    path::Path,
    process::ExitCode,
};

use anyhow::{Context, Result};
use clap::{Parser, Subcommand};
use serde_json::Value;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing_subscriber::{EnvFilter, filter::filter_fn, layer::SubscriberExt, util::SubscriberInitExt};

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

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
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
        #[arg(long, env = "AUTOMAT_PROBE_LISTEN", value_name = "ADDR", value_parser = web::parse_address)]
        probe_listen: Option<std::net::SocketAddr>,
    },
    /// Check the database, clusters, rights, identity provider and offerings, with the settings of serve
    #[command(
        after_help = "Examples:\n  kubectl exec --namespace automat deployment/automat-portal -- automat doctor"
    )]
    Doctor(Box<serve::Options>),
    /// Bring the portal's database up to date, and exit
    #[command(
        after_help = "Examples:\n  automat migrate --database-url postgres://automat@db.example.com/automat"
    )]
    Migrate(Database),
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
    if let mistakes @ [_, ..] = &settings::mistakes()[..] {
        eprintln!("{}", mistakes.join("\n"));
        return ExitCode::FAILURE;
    }
    let cli = Cli::parse();
    let outcome = match cli.command {
        Command::DevChild(launch) => launch.exec(),
        command => {
            start_logging(
                cli.log_format,
                cli.log.as_deref().unwrap_or(if matches!(command, Command::Dev(_)) {
                    "error,automat=warn"
                } else {
                    "warn,automat=info"
                }),
            );
            // CEL is parsed and evaluated by recursion, in frames that are large without optimisation.
            tokio::runtime::Builder::new_multi_thread()
                .enable_all()
                .thread_stack_size(32 << 20)
                .build()
                .map_err(Into::into)
                .and_then(|runtime| runtime.block_on(run(command)))
        }
    };
    outcome.map_or_else(
        |error| {
            eprintln!("{error:#}");
            error
                .downcast_ref::<client::Unhappy>()
                .map_or(ExitCode::FAILURE, |unhappy| unhappy.exit_code().into())
        },
        |()| ExitCode::SUCCESS,
    )
}

async fn run(command: Command) -> Result<()> {
    match command {
        Command::Client(command) => client::run(command).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(
                shell,
                &mut <Cli as clap::CommandFactory>::command(),
                "automat",
                &mut script,
            );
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
                tokio::spawn(axum::serve(listener, web::liveness::<()>()).into_future());
            }
            controllers::run(cluster_config().await?, settings, stop_signal()?).await
        }
        Command::Migrate(database) => database.migrate().await,
        Command::Health(options) => health::run(options),
        Command::Offering(command) => offering::run(command).await,
        Command::Audit(command) => audit::run(command).await,
        Command::Crds => print(&crd::definitions_as_yaml()),
        Command::Openapi => print(&format!("{:#}\n", web::openapi())),
        Command::DevChild(launch) => launch.exec(),
    }
}

/// A reader that has had enough, such as `head`, is no error.
fn print(text: &str) -> Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// In UTF-8, or in UTF-16 with its byte order mark. `-` is standard input.
fn text_in(file: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let read = if file == "-" {
        std::io::stdin().read_to_end(&mut bytes)
    } else {
        File::open(file).and_then(|mut file| file.read_to_end(&mut bytes))
    };
    read.with_context(|| format!("Cannot read {}", file.display()))?;
    let (text, _, is_garbled) = encoding_rs::UTF_8.decode(&bytes);
    anyhow::ensure!(
        !is_garbled && !text.contains('\0'),
        "{} is not text in UTF-8. Save it as that.",
        file.display()
    );
    Ok(text.into_owned())
}

/// The objects in a YAML or JSON file, with lists taken apart.
fn documents_in(
    file: &Path,
    parse: fn(&str) -> std::result::Result<Vec<Value>, String>,
) -> Result<Vec<Value>> {
    let documents = parse(&text_in(file)?).map_err(|cause| anyhow::anyhow!("{}: {cause}", file.display()))?;
    let apart = |document: Value| {
        let is_list = document["kind"].as_str().is_none_or(|kind| kind.ends_with("List"));
        document
            .as_array()
            .or(document["items"].as_array().filter(|_| is_list))
            .cloned()
            .unwrap_or_else(|| vec![document])
    };
    Ok(documents.into_iter().flat_map(apart).collect())
}

async fn cluster_config() -> Result<kube::Config> {
    kube::Config::infer()
        .await
        .context("Cannot find a cluster. Set KUBECONFIG, or run in a pod with a service account")
}

fn start_logging(format: LogFormat, filter: &str) {
    // Below their warnings, libraries log headers and bodies, which hold tokens and Secrets.
    let discreet = filter_fn(|event| {
        event.target().starts_with("automat")
            || (*event.level() <= tracing::Level::WARN && !event.target().starts_with("kube_client"))
    });
    let output = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal())
        .with_target(false);
    let logging = tracing_subscriber::registry().with(EnvFilter::new(filter)).with(discreet);
    match format {
        LogFormat::Text => logging.with(output).init(),
        LogFormat::Json => logging.with(output.json().flatten_event(true)).init(),
    }
}

/// Cancelled by Ctrl-C, SIGTERM, or the terminal closing.
fn stop_signal() -> Result<CancellationToken> {
    let stop = CancellationToken::new();
    for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
        let (mut signal, stop) = (signal(kind)?, stop.clone());
        tokio::spawn(async move {
            signal.recv().await;
            stop.cancel();
        });
    }
    Ok(stop)
}
