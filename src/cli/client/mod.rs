//! The client's commands. They speak only REST.

mod apply;
mod change;
mod connection;
mod credentials;
mod inputs;
mod login;
mod show;
mod wait;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand};
use reqwest::Method;
use serde_json::{Value, json};

pub use self::wait::Unhappy;
use self::{connection::Portal, inputs::Given};
use super::{output::Output, print};

const EXIT_CODES: &str = "With --wait it exits 0 when ready, 3 when failed, 4 when rejected, cancelled or lapsed, and 5 when timed out.";

fn examples(lines: &[&str]) -> String {
    let waits = if lines.iter().any(|line| line.contains("--wait")) {
        format!("\n\n{EXIT_CODES}")
    } else {
        String::new()
    };
    format!(
        "Examples:\n{}{waits}",
        lines.iter().map(|line| format!("  automat {line}")).collect::<Vec<_>>().join("\n")
    )
}

#[derive(Subcommand)]
pub enum Command {
    /// Keep a portal's address and a token for the other commands
    #[command(after_help = examples(&["login https://portal.example.com", "login https://portal.example.com < token.txt"]))]
    Login {
        url: String,
        /// Left out: read from standard input, which keeps it out of your shell's history
        #[arg(value_name = "TOKEN")]
        given: Option<String>,
        #[arg(long, hide = true, conflicts_with = "given")]
        token: Option<String>,
        #[command(flatten)]
        format: Format,
    },
    /// List the offerings, or explain one's inputs
    #[command(after_help = examples(&["catalog", "catalog database"]))]
    Catalog {
        offering: Option<String>,
        #[command(flatten)]
        format: Format,
    },
    /// List resources
    #[command(after_help = examples(&["list", "list database --health degraded --output json"]))]
    List {
        offering: Option<String>,
        #[arg(long)]
        health: Option<String>,
        /// Show the runs that have ended
        #[arg(long)]
        finished: bool,
        #[command(flatten)]
        scope: Scope,
    },
    /// Show a resource with its inputs, outputs and actions
    #[command(after_help = examples(&["get database/orders", "get database/orders --output json"]))]
    Get(Named),
    /// Request a new resource
    #[command(after_help = examples(&["request database orders --set size=medium --wait", "request dev-environment pr-42 -f inputs.yaml --lifetime 2d --dry-run"]))]
    Request {
        offering: String,
        name: String,
        /// How long it lives, such as 12h or 3d
        #[arg(long, value_name = "TIME")]
        lifetime: Option<String>,
        #[command(flatten)]
        given: Given,
        #[command(flatten)]
        scope: Scope,
        #[command(flatten)]
        asking: Asking,
    },
    /// Change a resource's inputs
    #[command(after_help = examples(&["update database/orders --set size=large --wait", "update database/orders --unset schedule --dry-run"]))]
    Update {
        #[command(flatten)]
        named: Named,
        #[command(flatten)]
        given: Given,
        /// Take what is given as the whole of the inputs
        #[arg(long)]
        replace: bool,
        /// Refuse unless the resource is at this revision
        #[arg(long)]
        revision: Option<i32>,
        /// Take over the fields that someone else manages
        #[arg(long)]
        overwrite: bool,
        #[command(flatten)]
        asking: Asking,
    },
    /// Create, change or leave each resource in a file
    #[command(after_help = examples(&["apply -f resources.yaml --wait", "apply -f resources.yaml --dry-run"]))]
    Apply {
        /// YAML or JSON. Each document has an offering and a name, and perhaps inputs, team, cluster and lifetime
        #[arg(long, short)]
        file: PathBuf,
        #[command(flatten)]
        scope: Scope,
        #[command(flatten)]
        asking: Asking,
    },
    /// Delete a resource, or those in a file
    #[command(after_help = examples(&["delete database/orders --wait", "delete -f resources.yaml --yes"]))]
    Delete {
        #[arg(value_name = "OFFERING/NAME", required_unless_present = "file", conflicts_with = "file")]
        resource: Option<String>,
        /// As for apply. Those that are gone already are passed over
        #[arg(long, short)]
        file: Option<PathBuf>,
        /// Only forget it, and leave its objects running
        #[arg(long)]
        orphan: bool,
        /// Do not ask, even on a terminal
        #[arg(long, short)]
        yes: bool,
        #[command(flatten)]
        scope: Scope,
        #[command(flatten)]
        asking: Asking,
    },
    /// Run one of a resource's actions
    #[command(after_help = examples(&["run database/orders back-up --wait", "run postgres-cluster/main upgrade --set to=17"]))]
    Run {
        #[command(flatten)]
        named: Named,
        action: String,
        #[command(flatten)]
        given: Given,
        #[command(flatten)]
        asking: Asking,
    },
    /// Print a resource's credentials. The reading is audited
    #[command(after_help = examples(&["credentials database/orders", "credentials database/orders --key uri", "credentials database/orders --output env --prefix PG_"]))]
    Credentials(credentials::Options),
    /// Approve a request
    #[command(after_help = examples(&["approve database/orders --comment 'Fine for the launch'"]))]
    Approve(Decision),
    /// Reject a request
    #[command(after_help = examples(&["reject database/orders --comment 'Medium is enough'"]))]
    Reject(Decision),
    /// Cancel a request whose delivery has not begun
    #[command(after_help = examples(&["cancel database/orders"]))]
    Cancel(Decision),
    /// Take a failed request up again
    #[command(after_help = examples(&["retry database/orders --wait"]))]
    Retry {
        #[command(flatten)]
        decision: Decision,
        #[command(flatten)]
        waiting: Waiting,
    },
    /// List requests, newest first
    #[command(after_help = examples(&["history", "history database/orders", "history --state awaiting_approval"]))]
    History {
        #[arg(value_name = "OFFERING/NAME")]
        resource: Option<String>,
        #[arg(long)]
        state: Option<String>,
        #[arg(long, default_value_t = 50)]
        limit: usize,
        #[command(flatten)]
        scope: Scope,
    },
    /// Go back to the inputs of an earlier revision
    #[command(after_help = examples(&["roll-back database/orders --to 1 --wait"]))]
    RollBack {
        #[command(flatten)]
        simple: Simple,
        #[arg(long, value_name = "REVISION")]
        to: i32,
    },
    /// Move a resource's end
    #[command(after_help = examples(&["extend dev-environment/pr-42", "extend dev-environment/pr-42 --lifetime 2d"]))]
    Extend {
        #[command(flatten)]
        simple: Simple,
        /// How much longer. Left out: the offering's default
        #[arg(long, value_name = "TIME")]
        lifetime: Option<String>,
    },
    /// Protect a resource from deletion
    #[command(after_help = examples(&["protect database/orders", "protect database/orders --lift"]))]
    Protect {
        #[command(flatten)]
        simple: Simple,
        #[arg(long)]
        lift: bool,
    },
    /// Undo drift, or make a missing object again
    #[command(after_help = examples(&["reapply database/orders --wait"]))]
    Reapply(Simple),
    /// Make the live values a new revision
    #[command(after_help = examples(&["accept-drift database/orders --dry-run"]))]
    AcceptDrift(Simple),
    /// Take over an object that was made elsewhere
    #[command(after_help = examples(&["adopt database/legacy --wait"]))]
    Adopt(Simple),
    /// Call any route of the REST API, and print the answer
    #[command(after_help = examples(&["api /teams", r#"api POST /pauses '{"reason": "Incident"}'"#]))]
    Api {
        #[arg(required = true, num_args = 1..=3, value_name = "[METHOD] PATH [BODY]")]
        words: Vec<String>,
    },
}

#[derive(Args, Clone)]
pub struct Format {
    #[arg(long, short, value_enum, default_value = "table")]
    output: Output,
}

/// Which of the caller's resources are meant.
#[derive(Args, Clone, Default)]
pub struct Place {
    /// Needed only by someone in several teams
    #[arg(long, short, env = "AUTOMAT_TEAM")]
    team: Option<String>,
    /// Needed only where there are several clusters
    #[arg(long)]
    cluster: Option<String>,
}

#[derive(Args, Clone)]
pub struct Scope {
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    format: Format,
}

#[derive(Args)]
pub struct Named {
    /// The resource, or its id
    #[arg(value_name = "OFFERING/NAME")]
    resource: String,
    #[command(flatten)]
    scope: Scope,
}

/// What every command that makes a request takes.
#[derive(Args)]
pub struct Asking {
    /// What it is for. It is kept in the history
    #[arg(long)]
    reason: Option<String>,
    /// Make every check and show the plan, but store nothing
    #[arg(long, conflicts_with = "wait")]
    dry_run: bool,
    #[command(flatten)]
    waiting: Waiting,
}

#[derive(Args, Default)]
pub struct Waiting {
    /// Follow the request, and then the resource until it is ready
    #[arg(long, short)]
    wait: bool,
    /// How long to wait in all
    #[arg(long, default_value = "30m", value_parser = wait::parse_timeout, value_name = "TIME")]
    timeout: std::time::Duration,
}

#[derive(Args)]
pub struct Simple {
    #[command(flatten)]
    named: Named,
    #[command(flatten)]
    asking: Asking,
}

#[derive(Args)]
pub struct Decision {
    /// A request's id, or OFFERING/NAME for that resource's latest
    request: String,
    #[arg(long, short = 'm')]
    comment: Option<String>,
    #[command(flatten)]
    scope: Scope,
}

impl Format {
    /// Prints the value as JSON, or else what `for_people` makes of it.
    fn show(&self, value: &Value, for_people: impl FnOnce(&Value) -> String) -> Result<()> {
        print(&if self.output == Output::Json { format!("{value:#}\n") } else { for_people(value) })
    }
}

/// A value as text, and null as none.
fn text(value: &Value) -> String {
    if value.is_null() { String::new() } else { crate::catalog::plain(value) }
}

pub async fn run(command: Command) -> Result<()> {
    if let Command::Login { url, given, token, format } = command {
        let me = login::log_in(&url, given.or(token)).await?;
        return format
            .show(&me, |me| format!("Logged in as {}.\n", crate::health::one_line(&text(&me["name"]))));
    }
    let portal = &login::configured()?;
    match command {
        Command::Login { .. } => Ok(()),
        Command::Catalog { offering, format } => show::catalog(portal, offering.as_deref(), &format).await,
        Command::List { offering, health, finished, scope } => {
            show::list(
                portal,
                json!({"offering": offering, "health": health, "finished": finished.then_some(true)}),
                &scope,
            )
            .await
        }
        Command::Get(named) => show::resource(portal, &named).await,
        Command::History { resource, state, limit, scope } => {
            show::history(portal, resource.as_deref(), state, limit, &scope).await
        }
        Command::Credentials(options) => credentials::run(portal, options).await,
        Command::Request { offering, name, lifetime, given, scope, asking } => {
            change::request(portal, &offering, &name, lifetime, &given, &scope, &asking).await
        }
        Command::Update { named, given, replace, revision, overwrite, asking } => {
            change::update(
                portal,
                &named,
                &given,
                replace,
                json!({"revision": revision, "overwrite": overwrite}),
                &asking,
            )
            .await
        }
        Command::Run { named, action, given, asking } => {
            change::act(portal, &named, &action, &given, &asking).await
        }
        Command::Apply { file, scope, asking } => apply::apply(portal, &file, &scope, &asking).await,
        Command::Delete { resource, file, orphan, yes, scope, asking } => {
            apply::delete(portal, resource, file, orphan, yes, &scope, &asking).await
        }
        Command::Approve(decision) => change::decide(portal, "approve", decision, &Waiting::default()).await,
        Command::Reject(decision) => change::decide(portal, "reject", decision, &Waiting::default()).await,
        Command::Cancel(decision) => change::decide(portal, "cancel", decision, &Waiting::default()).await,
        Command::Retry { decision, waiting } => change::decide(portal, "retry", decision, &waiting).await,
        Command::RollBack { simple, to } => {
            change::simple(portal, &simple, "roll-back", json!({"to": to})).await
        }
        Command::Extend { simple, lifetime } => {
            change::simple(portal, &simple, "extend", json!({"lifetime": lifetime})).await
        }
        Command::Protect { simple, lift } => {
            change::simple(portal, &simple, "protect", json!({"protected": !lift})).await
        }
        Command::Reapply(simple) => change::simple(portal, &simple, "reapply", json!({})).await,
        Command::AcceptDrift(simple) => change::simple(portal, &simple, "accept-drift", json!({})).await,
        Command::Adopt(simple) => change::simple(portal, &simple, "adopt", json!({})).await,
        Command::Api { words } => call_any(portal, &words).await,
    }
}

/// `words` are `[METHOD] PATH [BODY]`.
async fn call_any(portal: &Portal, words: &[String]) -> Result<()> {
    let (method, rest) = match words.split_first() {
        Some((method, rest)) if !method.contains('/') && !rest.is_empty() => {
            (Method::from_bytes(method.to_uppercase().as_bytes())?, rest)
        }
        _ => (if words.len() > 1 { Method::POST } else { Method::GET }, words),
    };
    let body =
        rest.get(1).map(|body| crate::catalog::yaml::parse(body)).transpose().map_err(anyhow::Error::msg)?;
    let path = format!("/{}", rest[0].trim_start_matches("/api/v1").trim_start_matches('/'));
    let answer = portal.call(method, &path, body.as_ref()).await?;
    print(&answer.as_str().map_or_else(|| format!("{answer:#}\n"), Into::into))
}
