//! The commands that make or decide one request.

use anyhow::{Context, Result, ensure};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{
    Asking, Decision, Format, Given, Named, Scope, Simple, Waiting,
    connection::{Portal, full_name, step},
    show, text, wait,
};
use crate::catalog::names;

impl Asking {
    /// Gives the request, or with `--dry-run` the plan.
    pub(super) async fn send(
        &self,
        portal: &Portal,
        method: Method,
        path: &str,
        mut body: Value,
    ) -> Result<Value> {
        body["reason"] = self.reason.as_ref().map_or(body["reason"].clone(), |reason| json!(reason));
        let dry_run = if self.dry_run {
            format!("{}dry_run=true", if path.contains('?') { '&' } else { '?' })
        } else {
            String::new()
        };
        portal.call(method, &format!("{path}{dry_run}"), Some(&body)).await
    }

    pub(super) async fn ask(
        &self,
        portal: &Portal,
        method: Method,
        path: &str,
        body: Value,
        format: &Format,
    ) -> Result<()> {
        let answer = self.send(portal, method, path, body).await?;
        if self.dry_run {
            format.show(&answer, show::plan)
        } else {
            self.waiting.report(portal, &answer, format).await
        }
    }
}

impl Waiting {
    /// Shows a request as it stands, or with `--wait` what comes of it.
    async fn report(&self, portal: &Portal, request: &Value, format: &Format) -> Result<()> {
        if !self.wait {
            return format.show(request, |request| show::receipt(portal, request));
        }
        let deadline = Instant::now() + self.timeout;
        format.show(&wait::until_done(portal, request, request, deadline).await?, show::outcome)
    }
}

pub async fn request(
    portal: &Portal,
    offering: &str,
    name: &str,
    lifetime: Option<String>,
    given: &Given,
    scope: &Scope,
    asking: &Asking,
) -> Result<()> {
    let team = portal.team(scope.place.team.as_ref()).await?;
    show::offering(portal, offering).await?;
    let inputs = given
        .for_offering(portal, offering, &json!({"team": team, "cluster": scope.place.cluster}), &json!({}))
        .await?;
    let order = json!({"offering": offering, "name": name, "team": team, "inputs": inputs, "lifetime": lifetime, "cluster": scope.place.cluster});
    asking.ask(portal, Method::POST, "/requests", order, &scope.format).await
}

/// Sends the whole inputs, tied to the revision that they were read from.
pub async fn update(
    portal: &Portal,
    named: &Named,
    given: &Given,
    replace: bool,
    mut body: Value,
    asking: &Asking,
) -> Result<()> {
    let resource = portal.resource(&named.resource, &named.scope.place).await?;
    ensure!(
        !given.is_empty() || resource["behind"].is_string(),
        "There is nothing to change. Add --set KEY=VALUE, --unset KEY or -f FILE."
    );
    let base = if replace { json!({}) } else { resource["inputs"].clone() };
    body["inputs"] = given.for_offering(portal, &text(&resource["offering"]), &resource, &base).await?;
    if body["revision"].is_null() {
        body["revision"] = resource["revision"].clone();
    }
    asking
        .ask(portal, Method::PUT, &format!("/resources/{}", text(&resource["id"])), body, &named.scope.format)
        .await
}

pub async fn act(portal: &Portal, named: &Named, name: &str, given: &Given, asking: &Asking) -> Result<()> {
    let path = format!(
        "/resources/{}/actions",
        text(&portal.resource(&named.resource, &named.scope.place).await?["id"])
    );
    let actions = portal.get(&path).await?["items"].as_array().cloned().unwrap_or_default();
    let action = actions.iter().find(|action| action["name"] == name).with_context(|| {
        let all: Vec<_> = actions.iter().filter_map(|action| action["name"].as_str()).collect();
        let has = if all.is_empty() { "none".into() } else { all.join(", ") };
        format!("{} has no action \"{name}\". It has {has}.{}", named.resource, names::suggestion(name, all))
    })?;
    let inputs = given.typed(given.over(&json!({}))?, &action["schema"])?;
    asking
        .ask(
            portal,
            Method::POST,
            &format!("{path}/{}", step(name)),
            json!({"inputs": inputs}),
            &named.scope.format,
        )
        .await
}

pub async fn simple(
    portal: &Portal,
    Simple { named, asking }: &Simple,
    verb: &str,
    body: Value,
) -> Result<()> {
    let resource = portal.resource(&named.resource, &named.scope.place).await?;
    asking
        .ask(
            portal,
            Method::POST,
            &format!("/resources/{}/{verb}", text(&resource["id"])),
            body,
            &named.scope.format,
        )
        .await
}

pub async fn decide(
    portal: &Portal,
    verb: &str,
    Decision { request, comment, scope }: Decision,
    waiting: &Waiting,
) -> Result<()> {
    let id = match request.split_once('/') {
        None => request.clone(),
        Some((offering, name)) => {
            let mut found = portal
                .items(
                    "/requests",
                    &json!({"offering": offering, "name": name, "team": scope.place.team, "cluster": scope.place.cluster}),
                    50,
                )
                .await?;
            found.retain(
                |found| if verb == "retry" { found["state"] == "failed" } else { found["final"] == false },
            );
            let latest = found.first().with_context(|| {
                format!(
                    "{request} has no request to {verb}. automat history {request} shows those that it has."
                )
            })?;
            let is_clear = found
                .iter()
                .all(|other| (&other["team"], &other["cluster"]) == (&latest["team"], &latest["cluster"]));
            ensure!(
                is_clear,
                "There are several of {}. Add --team or --cluster, or give the request's id.",
                full_name(latest)
            );
            text(&latest["id"])
        }
    };
    let decided = portal
        .call(Method::POST, &format!("/requests/{}/{verb}", step(&id)), Some(&json!({"comment": comment})))
        .await?;
    waiting.report(portal, &decided, &scope.format).await
}
