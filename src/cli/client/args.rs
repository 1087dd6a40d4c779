//! The groups of flags that several client commands share.

use std::time::Duration;

use anyhow::Result;
use clap::Args;
use serde_json::Value;

use crate::cli::output::{Output, print};

#[derive(Args, Clone)]
pub struct FormatArgs {
    #[arg(long, short, value_enum, default_value = "table")]
    pub output: Output,
}

/// Narrows a command to one team, stage or cluster.
#[derive(Args, Clone, Default, PartialEq)]
pub struct PlacementArgs {
    /// Needed only by someone in several teams
    #[arg(long, short, env = "AUTOMAT_TEAM")]
    pub team: Option<String>,
    /// Needed only in a team with stages
    #[arg(long, env = "AUTOMAT_STAGE")]
    pub stage: Option<String>,
    /// Needed only where there are several clusters
    #[arg(long)]
    pub cluster: Option<String>,
}

#[derive(Args, Clone)]
pub struct ScopeArgs {
    #[command(flatten)]
    pub place: PlacementArgs,
    #[command(flatten)]
    pub format: FormatArgs,
}

#[derive(Args)]
pub struct ResourceArgs {
    /// The resource, or its id
    #[arg(value_name = "OFFERING/NAME")]
    pub resource: String,
    #[command(flatten)]
    pub scope: ScopeArgs,
}

/// The flags of every command that submits a request.
#[derive(Args)]
pub struct SubmitArgs {
    /// What it is for. It is kept in the history
    #[arg(long)]
    pub reason: Option<String>,
    /// Make every check and show the plan, but store nothing
    #[arg(long, conflicts_with = "wait")]
    pub dry_run: bool,
    #[command(flatten)]
    pub wait_args: WaitArgs,
}

#[derive(Args, Default)]
pub struct WaitArgs {
    /// Follow the request, and then the resource until it is ready
    #[arg(long, short)]
    pub wait: bool,
    /// How long to wait in all
    #[arg(long, default_value = "30m", value_parser = parse_timeout, value_name = "TIME")]
    pub timeout: Duration,
}

#[derive(Args)]
pub struct ResourceRequestArgs {
    #[command(flatten)]
    pub target: ResourceArgs,
    #[command(flatten)]
    pub submit: SubmitArgs,
}

#[derive(Args)]
pub struct DecisionArgs {
    /// A request's id, or OFFERING/NAME for that resource's latest
    pub request: String,
    /// A comment, which is kept in the history
    #[arg(long, short = 'm')]
    pub comment: Option<String>,
    #[command(flatten)]
    pub scope: ScopeArgs,
}

impl PlacementArgs {
    /// Adds the place to a query or a body. What is not given is left out, since an older portal refuses `stage`.
    pub fn with(&self, mut fields: Value) -> Value {
        for (name, value) in [("team", &self.team), ("stage", &self.stage), ("cluster", &self.cluster)] {
            if let Some(value) = value.as_deref().filter(|value| !value.is_empty()) {
                fields[name] = value.into();
            }
        }
        fields
    }
}

impl FormatArgs {
    /// Prints the value as JSON, or as the text that `render` returns.
    pub fn show(&self, value: &Value, render: impl FnOnce(&Value) -> String) -> Result<()> {
        print(&if self.output == Output::Json { format!("{value:#}\n") } else { render(value) })
    }
}

/// A number without a unit means seconds.
fn parse_timeout(text: &str) -> Result<Duration, String> {
    match text.trim().parse::<u32>() {
        Ok(seconds) => Ok(Duration::from_secs(seconds.into())),
        Err(_) => crate::values::parse_duration(text),
    }
}
