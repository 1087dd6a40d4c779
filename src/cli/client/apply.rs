//! `automat apply` and `automat delete`, which work from a file that lists resources.

use std::{
    io::{IsTerminal, stdin},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, ensure};
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{
    args::{PlacementArgs, ScopeArgs, SubmitArgs},
    connection::{ApiClient, ApiError, ErrorCode, has_error_code},
    inputs::{Given, fetch_schema, is_secret},
    json::{full_name, in_stage, items, text},
    show, wait,
};
use crate::{
    catalog::yaml,
    cli::{
        files::{parse_documents, read_text},
        output::table,
    },
    crd::LOCAL_CLUSTER,
};

/// One resource in the file.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Wanted {
    offering: String,
    /// A string, although YAML may parse it as a number.
    name: Value,
    team: Option<String>,
    stage: Option<String>,
    cluster: Option<String>,
    #[serde(default)]
    inputs: Option<serde_json::Map<String, Value>>,
    /// It starts anew with each apply.
    lifetime: Option<String>,
    reason: Option<String>,
    /// The inputs, with each scalar as it was written.
    #[serde(skip)]
    written: Value,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum OutcomeKind {
    Created,
    Changed,
    /// An open request already asks for the same inputs.
    Pending,
    Unchanged,
    /// The inputs are unchanged, but the live objects differ from them.
    Drifted,
    Deleted,
    /// No longer managed, with its objects left running.
    Orphaned,
    /// There was nothing to delete.
    Absent,
}

/// What was done for one resource.
struct Outcome {
    kind: OutcomeKind,
    /// Null if there is no open request.
    request: Value,
    /// The resource, or the request that creates it.
    subject: Value,
}

/// Reads and checks the whole file before anything is changed.
async fn read_entries(
    portal: &ApiClient,
    file: &Path,
    place: &PlacementArgs,
) -> Result<Vec<(Wanted, PlacementArgs)>> {
    let mut entries: Vec<(Wanted, PlacementArgs)> = Vec::new();
    let teams = portal.items("/teams", &json!({}), usize::MAX).await?;
    let source = read_text(file)?;
    let documents = parse_documents(file, &source, yaml::documents)?;
    let written = parse_documents(file, &yaml::with_scalars_quoted(&source), yaml::documents)?;
    for (number, (document, written)) in (1..).zip(documents.into_iter().zip(written)) {
        let mut entry = Wanted::deserialize(document).map_err(|error| {
            anyhow!("{}: resource {number}: {}.", file.display(), error.to_string().replace('`', "\""))
        })?;
        (entry.name, entry.written) = (written["name"].clone(), written["inputs"].clone());
        let team = portal.team(entry.team.as_ref().or(place.team.as_ref())).await?;
        let cluster = entry.cluster.clone().or(place.cluster.clone());
        let stage = match entry.stage.clone().or(place.stage.clone()).filter(|stage| !stage.is_empty()) {
            None => default_stage(teams.iter().find(|known| known["name"] == team), cluster.as_deref())?,
            stage => stage,
        };
        let place = PlacementArgs { team: Some(team), stage, cluster };
        let is_duplicate = |(other, at): &(Wanted, PlacementArgs)| {
            (&other.offering, &other.name, at) == (&entry.offering, &entry.name, &place)
        };
        ensure!(
            !entries.iter().any(is_duplicate),
            "{} has {}/{} twice. Keep one.",
            file.display(),
            entry.offering,
            text(&entry.name)
        );
        entries.push((entry, place));
    }
    ensure!(!entries.is_empty(), "{} names no resource. Each needs an offering and a name.", file.display());
    Ok(entries)
}

/// The stage in which a request without a stage goes. An entry must never match a resource of the same name in another.
fn default_stage(team: Option<&Value>, cluster: Option<&str>) -> Result<Option<String>> {
    let Some(team) = team.filter(|team| items(&team["stages"]).next().is_some()) else { return Ok(None) };
    let is_default = |stage: &&Value| {
        stage["namespace"] == team["namespace"] && stage["cluster"] == cluster.unwrap_or(LOCAL_CLUSTER)
    };
    let stage = items(&team["stages"]).find(is_default).with_context(|| {
        let names: Vec<_> = items(&team["stages"]).map(|stage| text(&stage["name"])).collect();
        format!("Team {} has stages. Add --stage with one of {}.", text(&team["name"]), names.join(", "))
    })?;
    Ok(Some(text(&stage["name"])))
}

async fn create_or_update(
    portal: &ApiClient,
    entry: &Wanted,
    place: &PlacementArgs,
    submit: &SubmitArgs,
) -> Result<Outcome> {
    let name = text(&entry.name);
    let given = Given { parsed: json!(entry.inputs), written: entry.written.clone() };
    let schema =
        fetch_schema(portal, &entry.offering, &place.with(json!({})), |schema| Ok(given.typed_by(schema)))
            .await?;
    let inputs = given.typed_by(&schema);
    let Some(resource) = portal.find_resource(&entry.offering, &name, place).await? else {
        let body = place.with(json!({"offering": entry.offering, "name": name, "inputs": inputs, "lifetime": entry.lifetime, "reason": entry.reason}));
        let request = submit.send(portal, Method::POST, "/requests", body).await?;
        return Ok(Outcome { kind: OutcomeKind::Created, subject: request.clone(), request });
    };
    let path = format!("/resources/{}", text(&resource["id"]));
    let change = json!({"inputs": inputs, "revision": resource["revision"], "reason": entry.reason});
    let plan = portal.call(Method::PUT, &format!("{path}?dry_run=true"), Some(&change)).await;
    let is_refused = plan.as_ref().is_err_and(|error| !has_error_code(error, ErrorCode::OpenRequest));
    if resource["expires_at"].is_string() && !submit.dry_run && !is_refused {
        renew(portal, &resource, entry).await?;
    }
    let plan = match plan {
        // An earlier run may already have requested the same inputs.
        Err(error) if has_error_code(&error, ErrorCode::OpenRequest) => {
            let defaults = schema["properties"]
                .as_object()
                .into_iter()
                .flatten()
                .map(|(name, property)| (name, &property["default"]));
            let has_same_inputs = |open: &Value| {
                let extra = open["inputs"]
                    .as_object()
                    .into_iter()
                    .flatten()
                    .filter(|(name, _)| inputs.get(name).is_none() && !is_secret(&schema, name));
                open["operation"] != "delete"
                    && inputs
                        .as_object()
                        .into_iter()
                        .flatten()
                        .all(|(name, value)| open["inputs"][name] == *value)
                    && extra.into_iter().all(|given| defaults.clone().any(|default| default == given))
            };
            let request = portal.open_request(&resource).await?.filter(has_same_inputs).ok_or(error)?;
            return Ok(Outcome { kind: OutcomeKind::Pending, subject: resource, request });
        }
        plan => plan?,
    };
    if plan["changes"]["inputs"] == json!([]) {
        let has_drift = resource["drift"].as_array().is_some_and(|drift| !drift.is_empty());
        return Ok(Outcome {
            kind: if has_drift { OutcomeKind::Drifted } else { OutcomeKind::Unchanged },
            subject: resource,
            request: Value::Null,
        });
    }
    Ok(Outcome {
        kind: OutcomeKind::Changed,
        request: submit.send(portal, Method::PUT, &path, change).await?,
        subject: resource,
    })
}

/// Starts the resource's lifetime anew. If the portal refuses, the rest of the file can still be applied.
async fn renew(portal: &ApiClient, resource: &Value, entry: &Wanted) -> Result<()> {
    let path = format!("/resources/{}/extend", text(&resource["id"]));
    let body = json!({"lifetime": entry.lifetime, "renew": true, "reason": "Its file was applied again."});
    let renewal = async {
        if portal.call(Method::POST, &format!("{path}?dry_run=true"), Some(&body)).await?["expires_at"]
            .is_string()
        {
            let request = portal.call(Method::POST, &path, Some(&body)).await?;
            eprintln!("{}: renewed until {}", full_name(resource), text(&request["expires_at"]));
        }
        anyhow::Ok(())
    };
    match renewal.await {
        Err(error) if error.is::<ApiError>() => {
            eprintln!("Warning: the lifetime of {} was not renewed. {error}", full_name(resource))
        }
        renewed => renewed?,
    }
    Ok(())
}

async fn delete_if_present(
    portal: &ApiClient,
    resource: Option<Value>,
    orphan: bool,
    submit: &SubmitArgs,
) -> Result<Outcome> {
    let Some(resource) = resource else {
        return Ok(Outcome { kind: OutcomeKind::Absent, request: Value::Null, subject: Value::Null });
    };
    // An older portal does not say which kind of delete is open.
    let is_the_same = |open: &Value| open["operation"] == "delete" && open["orphan"] != !orphan;
    let request = match portal.open_request(&resource).await?.filter(is_the_same) {
        Some(open) => open,
        None => {
            submit
                .send(
                    portal,
                    Method::DELETE,
                    &format!("/resources/{}?orphan={orphan}", text(&resource["id"])),
                    json!({}),
                )
                .await?
        }
    };
    let kind = if orphan { OutcomeKind::Orphaned } else { OutcomeKind::Deleted };
    Ok(Outcome { kind, subject: resource, request })
}

/// Handles the resources in order, so that with `--wait` a resource can refer to an earlier one. Stops at the
/// first error.
async fn for_each_entry(
    portal: &ApiClient,
    entries: &[(Wanted, PlacementArgs)],
    scope: &ScopeArgs,
    submit: &SubmitArgs,
    act: impl AsyncFn(&Wanted, &PlacementArgs) -> Result<Outcome>,
) -> Result<()> {
    let deadline = Instant::now() + submit.wait_args.timeout;
    let (mut done, mut finished) = (Vec::new(), 0);
    let run_all = async {
        for (entry, place) in entries {
            let name = format!("{}/{}", entry.offering, text(&entry.name));
            let Outcome { kind, request, subject } = act(entry, place).await.with_context(|| name.clone())?;
            done.push(
                json!({"resource": name, "stage": place.stage, "outcome": kind, "dry_run": submit.dry_run, "request": request}),
            );
            if submit.wait_args.wait && !subject.is_null() {
                wait::until_done(portal, &request, &subject, deadline).await?;
            }
            finished += 1;
        }
        Ok(())
    };
    let outcome = run_all.await;
    let note = |position: usize, item: &Value| {
        if submit.dry_run {
            "(dry run)".into()
        } else if position >= finished {
            "(not finished)".into()
        } else if submit.wait_args.wait {
            String::new()
        } else {
            text(&item["request"]["state"])
        }
    };
    scope.format.show(&json!({"items": done}), |_| {
        table(
            &[],
            done.iter().enumerate().map(|(position, item)| {
                vec![text(&item["resource"]), text(&item["outcome"]), note(position, item), in_stage(item)]
            }),
        )
    })?;
    outcome
}

pub async fn apply(portal: &ApiClient, file: &Path, scope: &ScopeArgs, submit: &SubmitArgs) -> Result<()> {
    let entries = read_entries(portal, file, &scope.place).await?;
    for (entry, _) in &entries {
        show::offering(portal, &entry.offering).await?;
    }
    for_each_entry(portal, &entries, scope, submit, async |entry, place| {
        create_or_update(portal, entry, place, submit).await
    })
    .await
}

pub async fn delete(
    portal: &ApiClient,
    target: Option<String>,
    file: Option<PathBuf>,
    orphan: bool,
    yes: bool,
    scope: &ScopeArgs,
    submit: &SubmitArgs,
) -> Result<()> {
    let confirm = |what: &str| {
        if yes || submit.dry_run || !stdin().is_terminal() {
            return Ok(());
        }
        if orphan {
            eprint!("Stop managing {what}, and leave its objects running? [y/N] ");
        } else {
            eprint!("Delete {what}, with the data in it? [y/N] ");
        }
        let reply = stdin().lines().next().transpose()?.unwrap_or_default();
        ensure!(["y", "yes"].contains(&reply.trim().to_lowercase().as_str()), "Nothing was deleted.");
        Ok(())
    };
    let Some(file) = file else {
        let resource = portal.resource(&target.unwrap_or_default(), &scope.place).await?;
        if !orphan && (submit.dry_run || (!yes && stdin().is_terminal())) {
            // A resource can be deleted while its cluster cannot be read.
            let inspection =
                portal.get(&format!("/resources/{}/tree", text(&resource["id"]))).await.unwrap_or_default();
            for note in inspection["notes_before_delete"].as_array().into_iter().flatten() {
                eprintln!("{}", crate::values::one_line(&text(&note["text"])));
            }
        }
        confirm(&(full_name(&resource) + &in_stage(&resource)))?;
        return submit
            .send_and_report(
                portal,
                Method::DELETE,
                &format!("/resources/{}?orphan={orphan}", text(&resource["id"])),
                json!({}),
                &scope.format,
            )
            .await;
    };
    // Delete in reverse order, because a resource may use those before it.
    let entries: Vec<_> = read_entries(portal, &file, &scope.place).await?.into_iter().rev().collect();
    confirm(&format!("all that {} names", file.display()))?;
    let delete_entry = async |entry: &Wanted, place: &PlacementArgs| {
        delete_if_present(
            portal,
            portal.find_resource(&entry.offering, &text(&entry.name), place).await?,
            orphan,
            submit,
        )
        .await
    };
    for_each_entry(portal, &entries, scope, submit, delete_entry).await
}
