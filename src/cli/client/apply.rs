//! Files of wanted resources: `apply`, and `delete`.

use std::{
    io::{IsTerminal, stdin},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, ensure};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{
    Asking, Place, Scope,
    connection::{Portal, full_name, is_refused_as},
    inputs::{quote_where_text_is_wanted, schema_of},
    show, text, wait,
};
use crate::{
    catalog::yaml,
    cli::{documents_in, output::table},
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Wanted {
    offering: String,
    /// Text, though YAML may read it as a number.
    name: Value,
    team: Option<String>,
    cluster: Option<String>,
    #[serde(default)]
    inputs: Option<serde_json::Map<String, Value>>,
    /// Counts only when the resource is made.
    lifetime: Option<String>,
    reason: Option<String>,
}

/// What was done about one of them.
struct Outcome {
    word: &'static str,
    /// Null where none is open.
    request: Value,
    /// The resource, or the request that makes it.
    subject: Value,
}

/// The whole file is read before anything is done.
async fn read(portal: &Portal, file: &Path, place: &Place) -> Result<Vec<(Wanted, Place)>> {
    let mut all: Vec<(Wanted, Place)> = Vec::new();
    for (number, document) in (1..).zip(documents_in(file, yaml::documents)?) {
        let wanted = Wanted::deserialize(document).map_err(|misfit| {
            anyhow!("{}: resource {number}: {}.", file.display(), misfit.to_string().replace('`', "\""))
        })?;
        let team = portal.team(wanted.team.as_ref().or(place.team.as_ref())).await?;
        let place = Place { team: Some(team), cluster: wanted.cluster.clone().or(place.cluster.clone()) };
        let is_twin = |(other, at): &(Wanted, Place)| {
            (&other.offering, &other.name, &at.team, &at.cluster)
                == (&wanted.offering, &wanted.name, &place.team, &place.cluster)
        };
        ensure!(
            !all.iter().any(is_twin),
            "{} has {}/{} twice. Keep one.",
            file.display(),
            wanted.offering,
            text(&wanted.name)
        );
        all.push((wanted, place));
    }
    ensure!(!all.is_empty(), "{} names no resource. Each needs an offering and a name.", file.display());
    Ok(all)
}

async fn bring_about(portal: &Portal, wanted: &Wanted, place: &Place, asking: &Asking) -> Result<Outcome> {
    let (name, team) = (text(&wanted.name), place.team.as_deref().unwrap_or_default());
    let mut inputs = json!(wanted.inputs.clone().unwrap_or_default());
    let schema =
        schema_of(portal, &wanted.offering, &json!({"team": team, "cluster": place.cluster}), &inputs)
            .await?;
    quote_where_text_is_wanted(&mut inputs, &schema);
    let Some(resource) = portal.look_up(&wanted.offering, &name, place).await? else {
        let order = json!({"offering": wanted.offering, "name": name, "team": team, "cluster": place.cluster, "inputs": inputs, "lifetime": wanted.lifetime, "reason": wanted.reason});
        let request = asking.send(portal, Method::POST, "/requests", order).await?;
        return Ok(Outcome { word: "created", subject: request.clone(), request });
    };
    let path = format!("/resources/{}", text(&resource["id"]));
    let change = json!({"inputs": inputs, "revision": resource["revision"], "reason": wanted.reason});
    let plan = match portal.call(Method::PUT, &format!("{path}?dry_run=true"), Some(&change)).await {
        // An earlier run may have asked for just this.
        Err(busy) if is_refused_as(&busy, "open_request") => {
            let defaults = schema["properties"]
                .as_object()
                .into_iter()
                .flatten()
                .map(|(name, property)| (name, &property["default"]));
            let asks_the_same = |open: &Value| {
                let extra = open["inputs"]
                    .as_object()
                    .into_iter()
                    .flatten()
                    .filter(|(name, _)| inputs.get(name).is_none());
                open["operation"] != "delete"
                    && wanted.inputs.iter().flatten().all(|(name, _)| open["inputs"][name] == inputs[name])
                    && extra.into_iter().all(|given| defaults.clone().any(|default| default == given))
            };
            let request = portal.open_request(&resource).await?.filter(asks_the_same).ok_or(busy)?;
            return Ok(Outcome { word: "pending", subject: resource, request });
        }
        plan => plan?,
    };
    if plan["changes"]["inputs"] == json!([]) {
        let has_drift = resource["drift"].as_array().is_some_and(|drift| !drift.is_empty());
        return Ok(Outcome {
            word: if has_drift { "drifted" } else { "unchanged" },
            subject: resource,
            request: Value::Null,
        });
    }
    Ok(Outcome {
        word: "changed",
        request: asking.send(portal, Method::PUT, &path, change).await?,
        subject: resource,
    })
}

async fn do_away_with(
    portal: &Portal,
    resource: Option<Value>,
    orphan: bool,
    asking: &Asking,
) -> Result<Outcome> {
    let Some(resource) = resource else {
        return Ok(Outcome { word: "absent", request: Value::Null, subject: Value::Null });
    };
    let request = match portal.open_request(&resource).await?.filter(|open| open["operation"] == "delete") {
        Some(open) => open,
        None => {
            asking
                .send(
                    portal,
                    Method::DELETE,
                    &format!("/resources/{}?orphan={orphan}", text(&resource["id"])),
                    json!({}),
                )
                .await?
        }
    };
    Ok(Outcome { word: "deleted", subject: resource, request })
}

/// One after the other, so that with `--wait` a resource can name an earlier one. It stops at the first that goes wrong.
async fn each(
    portal: &Portal,
    all: &[(Wanted, Place)],
    scope: &Scope,
    asking: &Asking,
    act: impl AsyncFn(&Wanted, &Place) -> Result<Outcome>,
) -> Result<()> {
    let (deadline, mut done) = (Instant::now() + asking.waiting.timeout, Vec::new());
    let all_of_them = async {
        for (wanted, place) in all {
            let name = format!("{}/{}", wanted.offering, text(&wanted.name));
            let Outcome { word, request, subject } =
                act(wanted, place).await.with_context(|| name.clone())?;
            done.push(
                json!({"resource": name, "outcome": word, "dry_run": asking.dry_run, "request": request}),
            );
            if asking.waiting.wait && !subject.is_null() {
                wait::until_done(portal, &request, &subject, deadline).await?;
            }
        }
        Ok(())
    };
    let outcome = all_of_them.await;
    let note = |one: &Value| match (asking.dry_run, asking.waiting.wait) {
        (true, _) => "(dry run)".into(),
        (_, true) => String::new(),
        _ => text(&one["request"]["state"]),
    };
    scope.format.show(&json!({"items": done}), |_| {
        table(&[], done.iter().map(|one| vec![text(&one["resource"]), text(&one["outcome"]), note(one)]))
    })?;
    outcome
}

pub async fn apply(portal: &Portal, file: &Path, scope: &Scope, asking: &Asking) -> Result<()> {
    let all = read(portal, file, &scope.place).await?;
    for (wanted, _) in &all {
        show::offering(portal, &wanted.offering).await?;
    }
    each(portal, &all, scope, asking, async |wanted, place| bring_about(portal, wanted, place, asking).await)
        .await
}

pub async fn delete(
    portal: &Portal,
    named: Option<String>,
    file: Option<PathBuf>,
    orphan: bool,
    yes: bool,
    scope: &Scope,
    asking: &Asking,
) -> Result<()> {
    let confirm = |what: &str| {
        if yes || asking.dry_run || !stdin().is_terminal() {
            return Ok(());
        }
        eprint!("Delete {what}, with the data in it? [y/N] ");
        let answer = stdin().lines().next().transpose()?.unwrap_or_default();
        ensure!(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()), "Nothing was deleted.");
        Ok(())
    };
    let Some(file) = file else {
        let resource = portal.resource(&named.unwrap_or_default(), &scope.place).await?;
        confirm(&full_name(&resource))?;
        return asking
            .ask(
                portal,
                Method::DELETE,
                &format!("/resources/{}?orphan={orphan}", text(&resource["id"])),
                json!({}),
                &scope.format,
            )
            .await;
    };
    // Last first, since that one may use those before it.
    let all: Vec<_> = read(portal, &file, &scope.place).await?.into_iter().rev().collect();
    confirm(&format!("all that {} names", file.display()))?;
    let one = async |wanted: &Wanted, place: &Place| {
        do_away_with(
            portal,
            portal.look_up(&wanted.offering, &text(&wanted.name), place).await?,
            orphan,
            asking,
        )
        .await
    };
    each(portal, &all, scope, asking, one).await
}
