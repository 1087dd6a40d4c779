//! `automat logs`: prints the log of one of a resource's containers.

use std::io::{ErrorKind, IsTerminal, Write};

use anyhow::{Context, Result, bail};
use serde_json::json;

use super::{
    args::PlacementArgs,
    connection::{ApiClient, ErrorCode, has_error_code, with_query},
    json::text,
};
use crate::values::plain_text;

const MAX_LINE_BYTES: usize = 64 << 10;
const MAX_NAMED_PODS: usize = 8;

#[derive(clap::Args)]
pub struct Options {
    /// The resource, or its id
    #[arg(value_name = "OFFERING/NAME")]
    resource: String,
    /// Left out: one that is failing, or else the newest
    #[arg(long)]
    pod: Option<String>,
    /// Left out: one that is failing, or else the pod's default
    #[arg(long, short)]
    container: Option<String>,
    /// Show the container's previous run, which ended with its last crash
    #[arg(long, short)]
    previous: bool,
    /// How many of the last lines to show, up to 10000. Left out: 500
    #[arg(long, value_name = "LINES")]
    tail: Option<u32>,
    /// Keep printing new lines until the container ends
    #[arg(long, short)]
    follow: bool,
    #[command(flatten)]
    place: PlacementArgs,
}

pub async fn run(portal: &ApiClient, options: Options) -> Result<()> {
    let id = resource_id(portal, &options).await?;
    let Options { pod, container, previous, tail, follow, .. } = options;
    let query =
        json!({"pod": pod, "container": container, "previous": previous, "tail": tail, "follow": follow});
    let mut response = match (
        portal.stream(&with_query(&format!("/resources/{id}/logs"), &query)).await,
        &pod,
    ) {
        (Err(error), Some(pod)) if has_error_code(&error, ErrorCode::NotFound) => {
            bail!(
                "The resource has no pod {pod} now. Leave out --pod, or list its pods with: automat api /resources/{id}/pods"
            )
        }
        (response, _) => response?,
    };
    if pod.is_none() {
        let header = |name: &str| {
            response.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
        };
        explain_choice(portal, &id, header("automat-pod"), header("automat-container")).await?;
    }
    // A container's output must not control the terminal. A pipe gets it unchanged.
    let is_terminal = std::io::stdout().is_terminal();
    let mut pending = Vec::new();
    loop {
        let chunk = response
            .chunk()
            .await
            .ok()
            .context("The log was interrupted. Run the command again to go on.")?;
        pending.extend(chunk.iter().flatten());
        // A terminal gets whole lines, so that no character or colour code is cut in two.
        let mut length = pending.len();
        if is_terminal && chunk.is_some() && length < MAX_LINE_BYTES {
            length = pending.iter().rposition(|byte| *byte == b'\n').map_or(0, |last| last + 1);
        }
        let ready: Vec<_> = pending.drain(..length).collect();
        let output = if is_terminal { plain_text(&ready).into_bytes() } else { ready };
        match std::io::stdout().write_all(&output).and_then(|()| std::io::stdout().flush()) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => return Ok(()),
            written => written?,
        }
        if chunk.is_none() {
            return Ok(());
        }
    }
}

/// A resource whose first request failed its check is in no list, so it is found through that request.
async fn resource_id(portal: &ApiClient, Options { resource, place, .. }: &Options) -> Result<String> {
    if let Some((offering, name)) = resource.split_once('/')
        && portal.find_resource(offering, name, place).await?.is_none()
    {
        let filters = place.with(json!({"offering": offering, "name": name}));
        let latest = portal.items("/requests", &filters, 1).await?.pop();
        if let Some(request) = latest.filter(|request| request["error"]["code"] == "check_failed") {
            return Ok(text(&request["resource_id"]));
        }
    }
    Ok(text(&portal.resource(resource, place).await?["id"]))
}

/// Says on standard error which log the portal chose, if there are others.
async fn explain_choice(portal: &ApiClient, id: &str, pod: &str, container: &str) -> Result<()> {
    let pods = portal.get(&format!("/resources/{id}/pods")).await?;
    let pods = pods["items"].as_array().map(Vec::as_slice).unwrap_or_default();
    let containers = |pod: &serde_json::Value| {
        pod["containers"].as_array().into_iter().flatten().map(text).collect::<Vec<_>>()
    };
    if pods.iter().map(|pod| containers(pod).len()).sum::<usize>() > 1 {
        eprintln!(
            "This is the container {container} of the pod {pod}. Choose another with --pod and --container:"
        );
        for pod in pods.iter().take(MAX_NAMED_PODS) {
            let state = if pod["check"].is_null() { text(&pod["health"]) } else { "failed check".into() };
            eprintln!("  {} ({state}): {}", text(&pod["name"]), containers(pod).join(", "));
        }
        if pods.len() > MAX_NAMED_PODS {
            eprintln!("  automat api /resources/{id}/pods lists all {}.", pods.len());
        }
    }
    Ok(())
}
