//! Sets up the log, which goes to standard error.

use std::io::IsTerminal;

use tracing_subscriber::{EnvFilter, filter::filter_fn, layer::SubscriberExt, util::SubscriberInitExt};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

pub fn init(format: LogFormat, filter: &str) {
    // Drop the log lines of libraries that can contain headers and bodies, because those hold tokens and
    // Secrets.
    let no_secrets = filter_fn(|event| {
        event.target().starts_with("automat")
            || (*event.level() <= tracing::Level::WARN && !event.target().starts_with("kube_client"))
    });
    let output = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal())
        .with_target(false);
    let logging = tracing_subscriber::registry().with(EnvFilter::new(filter)).with(no_secrets);
    match format {
        LogFormat::Text => logging.with(output).init(),
        LogFormat::Json => logging.with(output.json().flatten_event(true)).init(),
    }
}
