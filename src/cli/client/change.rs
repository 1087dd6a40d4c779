//! The commands that submit or decide one request.

use anyhow::{Context, Result, ensure};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{
    args::{DecisionArgs, FormatArgs, ResourceArgs, ResourceRequestArgs, ScopeArgs, SubmitArgs, WaitArgs},
    connection::{ApiClient, must_be_in_one_place},
    inputs::InputArgs,
    json::text,
    show, wait,
};
use crate::{catalog::names, values::encode_segment};

/// What to do with an existing request. Its text is the last segment of the API route.
#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Verb {
    Approve,
    BreakGlass,
    Reject,
    Cancel,
    Retry,
}

impl SubmitArgs {
    /// Submits a request and returns it. With `--dry-run`, returns the plan instead.
    pub(super) async fn send(
        &self,
        portal: &ApiClient,
        method: Method,
        path: &str,
        mut body: Value,
    ) -> Result<Value> {
        body["reason"] = match &self.reason {
            Some(reason) => json!(reason),
            None => body["reason"].take(),
        };
        let dry_run = if self.dry_run {
            format!("{}dry_run=true", if path.contains('?') { '&' } else { '?' })
        } else {
            String::new()
        };
        portal.call(method, &format!("{path}{dry_run}"), Some(&body)).await
    }

    pub(super) async fn send_and_report(
        &self,
        portal: &ApiClient,
        method: Method,
        path: &str,
        body: Value,
        format: &FormatArgs,
    ) -> Result<()> {
        let response = self.send(portal, method, path, body).await?;
        if self.dry_run {
            let currency = portal.currency().await?;
            format.show(&response, |plan| show::plan(plan, &currency))
        } else {
            self.wait_args.report(portal, &response, format).await
        }
    }
}

impl WaitArgs {
    /// Prints the request's current state, or with `--wait` its final result.
    async fn report(&self, portal: &ApiClient, request: &Value, format: &FormatArgs) -> Result<()> {
        for caution in request["cautions"].as_array().into_iter().flatten().filter_map(Value::as_str) {
            eprintln!("Warning: {}", crate::values::one_line(caution));
        }
        if request["operation"] == "adopt" {
            show::live_changes(request)
                .iter()
                .for_each(|change| eprintln!("{}", crate::values::one_line(change)));
        }
        if !self.wait {
            return format.show(request, |request| show::receipt(portal, request));
        }
        let deadline = Instant::now() + self.timeout;
        format.show(&wait::until_done(portal, request, request, deadline).await?, show::outcome)
    }
}

/// `body` has the offering, the name, the lifetime and the labels.
pub async fn request(
    portal: &ApiClient,
    mut body: Value,
    input_args: &InputArgs,
    scope: &ScopeArgs,
    submit: &SubmitArgs,
) -> Result<()> {
    let offering = text(&body["offering"]);
    body = scope.place.with(body);
    body["team"] = portal.team(scope.place.team.as_ref()).await?.into();
    show::offering(portal, &offering).await?;
    body["inputs"] = input_args.for_offering(portal, &offering, &body, &json!({})).await?;
    submit.send_and_report(portal, Method::POST, "/requests", body, &scope.format).await
}

/// Sends the complete inputs with the revision that they were read from, so that a concurrent change is not
/// overwritten.
pub async fn update(
    portal: &ApiClient,
    target: &ResourceArgs,
    input_args: &InputArgs,
    replace: bool,
    mut body: Value,
    submit: &SubmitArgs,
) -> Result<()> {
    let resource = portal.resource(&target.resource, &target.scope.place).await?;
    ensure!(
        !input_args.is_empty() || resource["behind"].is_string(),
        "There is nothing to change. Add --set KEY=VALUE, --unset KEY or -f FILE."
    );
    let base = if replace { json!({}) } else { resource["inputs"].clone() };
    body["inputs"] = input_args.for_offering(portal, &text(&resource["offering"]), &resource, &base).await?;
    if body["revision"].is_null() {
        body["revision"] = resource["revision"].clone();
    }
    submit
        .send_and_report(
            portal,
            Method::PUT,
            &format!("/resources/{}", text(&resource["id"])),
            body,
            &target.scope.format,
        )
        .await
}

pub async fn run_action(
    portal: &ApiClient,
    target: &ResourceArgs,
    name: &str,
    input_args: &InputArgs,
    submit: &SubmitArgs,
) -> Result<()> {
    let path = portal.path_of(target, "actions").await?;
    let actions = portal.get(&path).await?["items"].as_array().cloned().unwrap_or_default();
    let action = actions.iter().find(|action| action["name"] == name).with_context(|| {
        let all: Vec<_> = actions.iter().filter_map(|action| action["name"].as_str()).collect();
        let available = if all.is_empty() { "none".into() } else { all.join(", ") };
        format!(
            "{} has no action \"{name}\". It has {available}.{}",
            target.resource,
            names::suggestion(name, all)
        )
    })?;
    let inputs = input_args.apply(&input_args.read()?, &json!({}), &action["schema"])?;
    submit
        .send_and_report(
            portal,
            Method::POST,
            &format!("{path}/{}", encode_segment(name)),
            json!({"inputs": inputs}),
            &target.scope.format,
        )
        .await
}

pub async fn reapply(portal: &ApiClient, args: &ResourceRequestArgs, input_args: &InputArgs) -> Result<()> {
    let resource = portal.resource(&args.target.resource, &args.target.scope.place).await?;
    let body = input_args.as_patch_for(portal, &resource).await?;
    let path = format!("/resources/{}/reapply", text(&resource["id"]));
    args.submit.send_and_report(portal, Method::POST, &path, body, &args.target.scope.format).await
}

/// Submits a request through `POST /resources/{id}/{route}`.
pub async fn post_to_resource(
    portal: &ApiClient,
    ResourceRequestArgs { target, submit }: &ResourceRequestArgs,
    route: &str,
    body: Value,
) -> Result<()> {
    let path = portal.path_of(target, route).await?;
    submit.send_and_report(portal, Method::POST, &path, body, &target.scope.format).await
}

pub async fn decide(
    portal: &ApiClient,
    verb: Verb,
    DecisionArgs { request, comment, scope }: DecisionArgs,
    wait_args: &WaitArgs,
    secrets: Option<&InputArgs>,
) -> Result<()> {
    let id = match request.split_once('/') {
        None => request.clone(),
        Some((offering, name)) => {
            let mut found = portal
                .items("/requests", &scope.place.with(json!({"offering": offering, "name": name})), 50)
                .await?;
            found.retain(|found| match verb {
                // A stack that has stopped continues through its delivered request.
                Verb::Retry if found["components"].is_array() => found["state"] == "delivered",
                Verb::Retry => found["state"] == "failed",
                _ => found["final"] == false,
            });
            let latest = found.first().with_context(|| {
                format!(
                    "{request} has no request to {verb}. automat history {request} shows those that it has."
                )
            })?;
            must_be_in_one_place(&found)?;
            text(&latest["id"])
        }
    };
    let path = format!("/requests/{}", encode_segment(&id));
    let mut body = json!({"comment": comment});
    if let Some(secrets) = secrets.filter(|secrets| !secrets.is_empty()) {
        let request = portal.get(&path).await?;
        body["inputs"] =
            secrets.for_offering(portal, &text(&request["offering"]), &request, &json!({})).await?;
    }
    let decided = portal.call(Method::POST, &format!("{path}/{verb}"), Some(&body)).await?;
    wait_args.report(portal, &decided, &scope.format).await
}
