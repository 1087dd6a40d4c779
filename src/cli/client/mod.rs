//! The client commands, such as `automat request`. They use only the portal's REST API.

mod adopt;
mod apply;
mod args;
mod change;
mod connection;
mod credentials;
pub(super) mod impact;
mod inputs;
mod json;
mod login;
mod login_prompt;
mod logs;
mod ownership;
mod promotion;
mod raw;
mod show;
mod token_source;
mod transport;
mod wait;

use std::path::PathBuf;

use anyhow::Result;
use clap::Subcommand;

use serde_json::json;

use self::{
    args::{DecisionArgs, FormatArgs, ResourceArgs, ResourceRequestArgs, ScopeArgs, SubmitArgs, WaitArgs},
    change::Verb,
    inputs::InputArgs,
    json::text,
};
pub use self::{
    connection::{ApiError, Unreachable},
    wait::WaitError,
};

const EXIT_CODES: &str = "With --wait it exits 0 when ready, 3 when failed, 4 when rejected, cancelled or lapsed, and 5 when timed out.";

fn examples(lines: &[&str]) -> String {
    let exit_codes = if lines.iter().any(|line| line.contains("--wait")) {
        format!("\n\n{EXIT_CODES}")
    } else {
        String::new()
    };
    format!(
        "Examples:\n{}{exit_codes}",
        lines.iter().map(|line| format!("  automat {line}")).collect::<Vec<_>>().join("\n")
    )
}

#[derive(Subcommand)]
pub enum Command {
    /// Log in to a portal through a browser, or with a token
    #[command(after_help = examples(&["login https://portal.example.com", "login https://portal.example.com < token.txt"]))]
    Login {
        url: String,
        /// Left out: confirm a code in a browser, or give the token on standard input
        #[arg(value_name = "TOKEN")]
        given: Option<String>,
        #[arg(long, hide = true, conflicts_with = "given")]
        token: Option<String>,
        /// Confirm a code in a browser even if standard input is a pipe
        #[arg(long, conflicts_with_all = ["given", "token"])]
        browser: bool,
        #[command(flatten)]
        format: FormatArgs,
    },
    /// Remove the saved login, and revoke the token that it created
    #[command(after_help = examples(&["logout"]))]
    Logout,
    /// List the offerings, or explain one's inputs
    #[command(after_help = examples(&["catalog", "catalog database"]))]
    Catalog {
        offering: Option<String>,
        #[command(flatten)]
        format: FormatArgs,
    },
    /// List resources
    #[command(after_help = examples(&["list", "list database --health degraded --output json"]))]
    List {
        offering: Option<String>,
        /// Only resources with this health, such as ready or failed
        #[arg(long)]
        health: Option<String>,
        /// Show the runs that have ended
        #[arg(long)]
        finished: bool,
        /// With false, show only the objects that were made elsewhere and can be adopted
        #[arg(long, value_name = "true|false")]
        managed: Option<bool>,
        /// A name or an id, or me
        #[arg(long, value_name = "PERSON")]
        owner: Option<String>,
        #[arg(long, value_name = "KEY[=VALUE]")]
        label: Option<String>,
        /// Show only those that have been idle for this long, such as 7d
        #[arg(long, value_name = "TIME")]
        idle_for: Option<String>,
        #[command(flatten)]
        scope: ScopeArgs,
    },
    /// Show a resource with its inputs, outputs and actions
    #[command(after_help = examples(&["get database/orders", "get database/orders --output json", "get web-app/shop --key outputs.url"]))]
    Get {
        #[command(flatten)]
        target: ResourceArgs,
        /// Print only the value of this row, such as outputs.url
        #[arg(long)]
        key: Option<String>,
    },
    /// Request a new resource
    #[command(after_help = examples(&["request database orders --set size=medium --wait", "request dev-environment pr-42 -f inputs.yaml --lifetime 2d --dry-run"]))]
    Request {
        offering: String,
        name: String,
        /// How long it lives, such as 12h or 3d
        #[arg(long, value_name = "TIME")]
        lifetime: Option<String>,
        /// Can be repeated
        #[arg(long, value_name = "KEY=VALUE")]
        label: Vec<String>,
        #[command(flatten)]
        input_args: InputArgs,
        #[command(flatten)]
        scope: ScopeArgs,
        #[command(flatten)]
        submit: SubmitArgs,
    },
    /// Change a resource's inputs
    #[command(after_help = examples(&["update database/orders --set size=large --wait", "update database/orders --unset schedule --dry-run"]))]
    Update {
        #[command(flatten)]
        target: ResourceArgs,
        #[command(flatten)]
        input_args: InputArgs,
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
        submit: SubmitArgs,
    },
    /// Create, change or leave each resource in a file, and renew its lifetime
    #[command(after_help = examples(&["apply -f resources.yaml --wait", "apply -f resources.yaml --dry-run"]))]
    Apply {
        /// YAML or JSON. Each document has an offering and a name, and perhaps inputs, team, stage, cluster and lifetime
        #[arg(long, short)]
        file: PathBuf,
        #[command(flatten)]
        scope: ScopeArgs,
        #[command(flatten)]
        submit: SubmitArgs,
    },
    /// Delete a resource, or those in a file
    #[command(after_help = examples(&["delete database/orders --wait", "delete -f resources.yaml --yes"]))]
    Delete {
        #[arg(value_name = "OFFERING/NAME", required_unless_present = "file", conflicts_with = "file")]
        resource: Option<String>,
        /// As for apply. Those that are gone already are passed over
        #[arg(long, short)]
        file: Option<PathBuf>,
        /// Only stop managing it, and leave its objects running
        #[arg(long)]
        orphan: bool,
        /// Do not ask, even on a terminal
        #[arg(long, short)]
        yes: bool,
        #[command(flatten)]
        scope: ScopeArgs,
        #[command(flatten)]
        submit: SubmitArgs,
    },
    /// Run one of a resource's actions
    #[command(after_help = examples(&["run database/orders back-up --wait", "run postgres-cluster/main upgrade --set to=17"]))]
    Run {
        #[command(flatten)]
        target: ResourceArgs,
        action: String,
        #[command(flatten)]
        input_args: InputArgs,
        #[command(flatten)]
        submit: SubmitArgs,
    },
    /// Print a resource's credentials. The reading is audited
    #[command(after_help = examples(&["credentials database/orders", "credentials database/orders --key uri", "credentials database/orders --output env --prefix PG_"]))]
    Credentials(credentials::Options),
    /// Print the log of one of a resource's pods, or of its failed check. The reading is audited
    #[command(after_help = examples(&["logs web-app/shop --follow", "logs web-app/shop --previous", "logs dev-environment/pr-42 --pod api-0 --container proxy --tail 50"]))]
    Logs(logs::Options),
    /// Approve a request
    #[command(after_help = examples(&["approve database/orders --comment 'Fine for the launch'"]))]
    Approve {
        #[command(flatten)]
        decision: DecisionArgs,
        /// As an admin, approve in place of the group that it waits for. The group is told why
        #[arg(long, requires = "comment")]
        break_glass: bool,
    },
    /// Reject a request
    #[command(after_help = examples(&["reject database/orders --comment 'Medium is enough'"]))]
    Reject(DecisionArgs),
    /// Cancel a request whose delivery has not begun
    #[command(after_help = examples(&["cancel database/orders"]))]
    Cancel(DecisionArgs),
    /// Take a failed request up again, or continue a stack that has stopped
    #[command(after_help = examples(&["retry database/orders --wait"]))]
    Retry {
        #[command(flatten)]
        decision: DecisionArgs,
        #[command(flatten)]
        wait_args: WaitArgs,
        #[command(flatten, next_help_heading = "Secret inputs that were not delivered")]
        input_args: InputArgs,
    },
    /// List requests, newest first
    #[command(after_help = examples(&["history", "history database/orders", "history --state awaiting_approval --requested-by me"]))]
    History {
        #[arg(value_name = "OFFERING/NAME")]
        resource: Option<String>,
        /// Only requests in this state, such as awaiting_approval or failed
        #[arg(long)]
        state: Option<String>,
        /// An email address, a name or an id, or me
        #[arg(long, value_name = "PERSON")]
        requested_by: Option<String>,
        #[arg(long, default_value_t = 50)]
        limit: usize,
        #[command(flatten)]
        scope: ScopeArgs,
    },
    /// Go back to the inputs of an earlier revision
    #[command(after_help = examples(&["roll-back database/orders --to 1 --wait"]))]
    RollBack {
        #[command(flatten)]
        args: ResourceRequestArgs,
        /// The revision whose inputs to restore
        #[arg(long, value_name = "REVISION")]
        to: i32,
    },
    /// Give the resource of the same name in a later stage this one's inputs. Only per-stage inputs can be set
    #[command(after_help = examples(&["promote web-service/shop --stage dev --wait", "promote web-service/shop --stage dev --to prod --set size=large --dry-run"]))]
    Promote(promotion::Options),
    /// Show a resource in each of its team's stages, with the inputs that differ
    #[command(after_help = examples(&["stages web-service/shop"]))]
    Stages(ResourceArgs),
    /// Move a resource's end
    #[command(after_help = examples(&["extend dev-environment/pr-42", "extend dev-environment/pr-42 --lifetime 2d"]))]
    Extend {
        #[command(flatten)]
        args: ResourceRequestArgs,
        /// How much longer. Left out: the offering's default
        #[arg(long, value_name = "TIME")]
        lifetime: Option<String>,
    },
    /// Give a resource a lifetime, after which it is deleted. It needs the approvals of a delete
    #[command(after_help = examples(&["expire database/scratch --lifetime 7d"]))]
    Expire {
        #[command(flatten)]
        args: ResourceRequestArgs,
        /// Counted from now. Left out: the default of the offering or a policy
        #[arg(long, value_name = "TIME")]
        lifetime: Option<String>,
    },
    /// Change a resource's owner
    #[command(after_help = examples(&["owner database/orders me", "owner database/orders lead@example.com"]))]
    Owner {
        #[command(flatten)]
        target: ResourceArgs,
        /// A member's email address, name or id, or me
        person: String,
    },
    /// Set and remove a resource's labels
    #[command(after_help = examples(&["label database/orders service=checkout", "label database/orders --unset service"]))]
    Label {
        #[command(flatten)]
        target: ResourceArgs,
        #[arg(value_name = "KEY=VALUE", required_unless_present = "unset")]
        labels: Vec<String>,
        /// Remove this label
        #[arg(long, value_name = "KEY")]
        unset: Vec<String>,
    },
    /// Let one person see a resource and reveal its credentials, until a set time
    #[command(after_help = examples(&["share database-login/reports analyst@example.com --until 1d"]))]
    Share {
        #[command(flatten)]
        args: ResourceRequestArgs,
        /// The email address, name or id of someone who has signed in
        person: String,
        /// Such as 1d, or 2030-01-31T14:00:00Z
        #[arg(long, value_name = "TIME")]
        until: String,
    },
    /// List a resource's shares, or end one
    #[command(after_help = examples(&["shares database-login/reports", "shares database-login/reports --end Analyst"]))]
    Shares {
        #[command(flatten)]
        target: ResourceArgs,
        /// The name or id of the person whose share ends now
        #[arg(long, value_name = "PERSON")]
        end: Option<String>,
    },
    /// Show what your teams spent in a month
    #[command(after_help = examples(&["costs", "costs --month 2030-01 --by stage --team payments"]))]
    Costs {
        /// Left out: this month
        #[arg(long, value_name = "YYYY-MM")]
        month: Option<String>,
        #[arg(long, value_name = "team|stage|offering")]
        by: Option<String>,
        #[arg(long, short, env = "AUTOMAT_TEAM")]
        team: Option<String>,
        #[command(flatten)]
        format: FormatArgs,
    },
    /// Protect a resource from deletion
    #[command(after_help = examples(&["protect database/orders", "protect database/orders --lift"]))]
    Protect {
        #[command(flatten)]
        args: ResourceRequestArgs,
        /// Lift the protection instead
        #[arg(long)]
        lift: bool,
    },
    /// Revert drift, or recreate a missing object, perhaps with other inputs
    #[command(after_help = examples(&["reapply database/orders --wait", "reapply database/orders --set from_backup=orders-last-1a2b3c4d"]))]
    Reapply {
        #[command(flatten)]
        args: ResourceRequestArgs,
        #[command(flatten)]
        input_args: InputArgs,
    },
    /// Make the live values a new revision
    #[command(after_help = examples(&["accept-drift database/orders --dry-run"]))]
    AcceptDrift(ResourceRequestArgs),
    /// Take over an object that was created elsewhere, or all the clean ones
    #[command(after_help = examples(&["adopt database/legacy --wait", "adopt database/legacy --set retention=2h --overwrite", "adopt --all --dry-run", "adopt database --all"]))]
    Adopt(adopt::Options),
    /// Call any route of the REST API, and print the response
    #[command(after_help = examples(&["api /teams", r#"api POST /pauses '{"reason": "Incident"}'"#]))]
    Api {
        #[arg(required = true, num_args = 1..=3, value_name = "[METHOD] PATH [BODY]")]
        words: Vec<String>,
    },
}

/// `team` is the command's `--team`, if it has one.
pub async fn run(command: Command, team: Option<String>) -> Result<()> {
    if let Command::Logout = command {
        return super::output::print(&(login::log_out().await? + "\n"));
    }
    if let Command::Login { url, given, token, browser, format } = command {
        let me = login::log_in(&url, given.or(token), browser).await?;
        return format
            .show(&me, |me| format!("Logged in as {}.\n", crate::values::one_line(&text(&me["name"]))));
    }
    let portal = &login::configured_client(team.or_else(|| token_source::variable("AUTOMAT_TEAM")))?;
    match command {
        Command::Login { .. } | Command::Logout => Ok(()),
        Command::Catalog { offering, format } => show::catalog(portal, offering.as_deref(), &format).await,
        Command::List { offering, health, finished, managed, owner, label, idle_for, scope } => {
            let finished = if finished { Some(true) } else { None };
            let filters = json!({"offering": offering, "health": health, "finished": finished, "managed": managed, "owner": owner, "label": label, "idle_for": idle_for});
            show::list(portal, filters, &scope).await
        }
        Command::Get { target, key } => show::resource(portal, &target, key.as_deref()).await,
        Command::History { resource, state, requested_by, limit, scope } => {
            let filters = json!({"state": state, "requested_by": requested_by});
            show::history(portal, resource.as_deref(), filters, limit, &scope).await
        }
        Command::Credentials(options) => credentials::run(portal, options).await,
        Command::Logs(options) => logs::run(portal, options).await,
        Command::Request { offering, name, lifetime, label, input_args, scope, submit } => {
            let mut body = json!({"offering": offering, "name": name, "lifetime": lifetime});
            if !label.is_empty() {
                body["labels"] = ownership::parse_labels(&label)?;
            }
            change::request(portal, body, &input_args, &scope, &submit).await
        }
        Command::Update { target, input_args, replace, revision, overwrite, submit } => {
            change::update(
                portal,
                &target,
                &input_args,
                replace,
                json!({"revision": revision, "overwrite": overwrite}),
                &submit,
            )
            .await
        }
        Command::Run { target, action, input_args, submit } => {
            change::run_action(portal, &target, &action, &input_args, &submit).await
        }
        Command::Apply { file, scope, submit } => apply::apply(portal, &file, &scope, &submit).await,
        Command::Delete { resource, file, orphan, yes, scope, submit } => {
            apply::delete(portal, resource, file, orphan, yes, &scope, &submit).await
        }
        Command::Approve { decision, break_glass } => {
            let verb = if break_glass { Verb::BreakGlass } else { Verb::Approve };
            change::decide(portal, verb, decision, &WaitArgs::default(), None).await
        }
        Command::Reject(decision) => {
            change::decide(portal, Verb::Reject, decision, &WaitArgs::default(), None).await
        }
        Command::Cancel(decision) => {
            change::decide(portal, Verb::Cancel, decision, &WaitArgs::default(), None).await
        }
        Command::Retry { decision, input_args, wait_args } => {
            change::decide(portal, Verb::Retry, decision, &wait_args, Some(&input_args)).await
        }
        Command::RollBack { args, to } => {
            change::post_to_resource(portal, &args, "roll-back", json!({"to": to})).await
        }
        Command::Promote(options) => promotion::promote(portal, options).await,
        Command::Stages(target) => promotion::stages(portal, &target).await,
        Command::Extend { args, lifetime } => {
            change::post_to_resource(portal, &args, "extend", json!({"lifetime": lifetime})).await
        }
        Command::Expire { args, lifetime } => {
            change::post_to_resource(portal, &args, "lifetime", json!({"lifetime": lifetime})).await
        }
        Command::Owner { target, person } => ownership::set_owner(portal, &target, &person).await,
        Command::Label { target, labels, unset } => ownership::label(portal, &target, &labels, &unset).await,
        Command::Share { args, person, until } => {
            change::post_to_resource(portal, &args, "shares", json!({"person": person, "until": until})).await
        }
        Command::Shares { target, end } => ownership::shares(portal, &target, end.as_deref()).await,
        Command::Costs { month, by, team, format } => {
            show::costs(portal, &json!({"month": month, "by": by, "team": team}), &format).await
        }
        Command::Protect { args, lift } => {
            change::post_to_resource(portal, &args, "protect", json!({"protected": !lift})).await
        }
        Command::Reapply { args, input_args } => change::reapply(portal, &args, &input_args).await,
        Command::AcceptDrift(args) => {
            change::post_to_resource(portal, &args, "accept-drift", json!({})).await
        }
        Command::Adopt(options) => adopt::run(portal, &options).await,
        Command::Api { words } => raw::run(portal, &words).await,
    }
}
