//! `automat adopt`: takes over one object, or every clean one.

use anyhow::Result;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{
    args::{ScopeArgs, SubmitArgs},
    connection::{ApiClient, with_query},
    inputs::InputArgs,
    json::{full_name, in_stage, items, text},
    show, wait,
};
use crate::cli::output::table;

#[derive(clap::Args)]
pub struct Options {
    /// The resource, or its id. With --all: an offering, or nothing for every offering
    #[arg(value_name = "OFFERING/NAME", required_unless_present = "all")]
    resource: Option<String>,
    /// Adopt every object for which that changes no live value, and list the rest
    #[arg(long, conflicts_with_all = ["overwrite", "set", "unset", "file", "inputs"])]
    all: bool,
    /// Adopt it even if that changes live values. --dry-run lists them
    #[arg(long)]
    overwrite: bool,
    #[command(flatten)]
    input_args: InputArgs,
    #[command(flatten)]
    scope: ScopeArgs,
    #[command(flatten)]
    submit: SubmitArgs,
}

pub async fn run(portal: &ApiClient, options: &Options) -> Result<()> {
    match &options.resource {
        Some(resource) if !options.all => adopt_one(portal, resource, options).await,
        offering => adopt_all(portal, offering.as_deref(), options).await,
    }
}

async fn adopt_one(portal: &ApiClient, name: &str, options: &Options) -> Result<()> {
    let Options { input_args, scope, submit, .. } = options;
    let resource = portal.resource(name, &scope.place).await?;
    let mut body = input_args.as_patch_for(portal, &resource).await?;
    if options.overwrite {
        body["overwrite"] = true.into();
    }
    let path = format!("/resources/{}/adopt", text(&resource["id"]));
    submit.send_and_report(portal, Method::POST, &path, body, &scope.format).await
}

async fn adopt_all(portal: &ApiClient, offering: Option<&str>, options: &Options) -> Result<()> {
    let Options { scope, submit, .. } = options;
    if let Some(offering) = offering {
        anyhow::ensure!(!offering.contains('/'), "--all takes an offering, and {offering} is one resource.");
        show::offering(portal, offering).await?;
    }
    let mut query = scope.place.with(json!({"offering": offering}));
    let mut results = Vec::new();
    loop {
        let page = submit.send(portal, Method::POST, &with_query("/adoptions", &query), json!({})).await?;
        results.extend(items(&page).cloned());
        if page["next"].is_null() {
            break;
        }
        query["after"] = page["next"].clone();
    }
    results.sort_by_key(|result| (result["clean"] == false, full_name(result)));
    scope.format.show(&json!({"items": results}), |_| report(&results, submit.dry_run))?;
    let deadline = Instant::now() + submit.wait_args.timeout;
    for result in results.iter().filter(|result| submit.wait_args.wait && result["request_id"].is_string()) {
        let request = portal.get(&format!("/requests/{}", text(&result["request_id"]))).await?;
        wait::until_done(portal, &request, &request, deadline).await?;
    }
    Ok(())
}

fn report(results: &[Value], is_dry_run: bool) -> String {
    if results.is_empty() {
        return "There is no unmanaged object that you can adopt.\n".into();
    }
    // Each detail gets a row of its own, since a table cuts long cells short.
    let rows = results.iter().flat_map(|result| {
        let verdict = match (result["clean"] == true, &result["state"]) {
            (false, Value::Null) => "needs review".into(),
            (true, Value::Null) => "clean".into(),
            (_, state) => text(state).replace('_', " "),
        };
        let mut details = details(result).into_iter();
        let first = vec![
            full_name(result),
            text(&result["team"]) + &in_stage(result),
            verdict,
            details.next().unwrap_or_default(),
        ];
        std::iter::once(first)
            .chain(details.map(|detail| vec![String::new(), String::new(), String::new(), detail]))
    });
    let clean = results.iter().filter(|result| result["clean"] == true).count();
    let summary = match is_dry_run {
        true => format!("This is a dry run, and nothing was stored. Clean: {clean} of {}.", results.len()),
        false => format!("Requested: {clean} of {}.", results.len()),
    };
    let advice = if results.iter().any(|result| result["clean"] == false && result["state"].is_null()) {
        " Review each one that needs it with automat adopt OFFERING/NAME --dry-run."
    } else {
        ""
    };
    format!("{}\n{summary}{advice}\n", table(&["RESOURCE", "TEAM", "RESULT", "DETAILS"], rows))
}

fn details(result: &Value) -> Vec<String> {
    let lifetime = result["lifetime_seconds"].as_f64().map(crate::values::format_duration);
    let mut details = show::live_changes(result);
    details.extend(
        items(&result["cautions"]).chain(result.get("refusal").filter(|why| why.is_string())).map(text),
    );
    if result["clean"] == true {
        details.extend(items(&result["additions"]).flat_map(show::additions));
        details.extend(lifetime.map(|lifetime| format!("It is deleted after {lifetime}.")));
    }
    details
}
