//! The commands that only read, and answers in words.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{
    Format, Named, Scope,
    connection::{Portal, full_name, is_refused_as, step},
    text,
};
use crate::{
    catalog::{names, yaml},
    cli::output::table,
    health::one_line,
    values::span,
};

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().or(list["items"].as_array()).into_iter().flatten()
}

fn age(time: &Value) -> String {
    let at = time.as_str().and_then(|time| time.parse::<crate::store::Time>().ok());
    at.map(|at| span((chrono::Utc::now() - at).as_seconds_f64())).unwrap_or_default()
}

/// One offering, or an error that names the nearest.
pub async fn offering(portal: &Portal, name: &str) -> Result<Value> {
    let all = portal.items("/offerings", &json!({}), usize::MAX).await?;
    match portal.get(&format!("/offerings/{}", step(name))).await {
        Err(error) if is_refused_as(&error, "not_found") => {}
        answer => return answer,
    }
    let suggestion = names::suggestion(name, all.iter().filter_map(|offering| offering["name"].as_str()));
    anyhow::bail!("There is no offering \"{name}\".{suggestion} automat catalog lists them.")
}

pub async fn catalog(portal: &Portal, name: Option<&str>, format: &Format) -> Result<()> {
    let Some(name) = name else {
        let list = json!({"items": portal.items("/offerings", &json!({}), usize::MAX).await?});
        let row = |offering: &Value| {
            vec![
                text(&offering["name"]),
                text(&offering["title"]),
                text(
                    Some(&offering["problem"])
                        .filter(|problem| !problem.is_null())
                        .unwrap_or(&offering["description"]),
                ),
            ]
        };
        return format.show(&list, |list| table(&["NAME", "TITLE", "DESCRIPTION"], items(list).map(row)));
    };
    format.show(&offering(portal, name).await?, |offering| {
        let presets = items(&offering["presets"])
            .map(|preset| vec![format!("Preset {}", text(&preset["title"])), text(&preset["inputs"])]);
        let actions = items(&offering["actions"]).map(text).collect::<Vec<_>>().join(", ");
        let lifetime =
            ["default", "max"].map(|key| (format!("Lifetime, {key}"), text(&offering["lifetime"][key])));
        let facts = [("Actions".into(), actions), ("Problem".into(), text(&offering["problem"]))]
            .into_iter()
            .chain(lifetime)
            .filter(|(_, value)| !value.is_empty());
        format!(
            "{}\n\n{}\n{}\nautomat request {name} NAME --set INPUT=VALUE\n",
            one_line(&format!("{}. {}", text(&offering["title"]), text(&offering["description"]))),
            table(&["INPUT", "TAKES", "DEFAULT", "HELP"], input_rows("", &offering["schema"])),
            table(&[], facts.map(|(name, value)| vec![name, value]).chain(presets)),
        )
    })
}

/// `--output json` has them all.
const MOST_CHOICES: usize = 5;

/// Two levels deep, which is as far as a table stays readable.
fn input_rows(prefix: &str, schema: &Value) -> Vec<Vec<String>> {
    let rows = schema["properties"].as_object().into_iter().flatten().flat_map(|(name, property)| {
        let single = |one: &Value| {
            let takes = one.get("enum").or(one.get("format")).unwrap_or(&one["type"]);
            let choices: Vec<_> =
                items(takes).filter(|choice| !choice.is_null() && *choice != "null").map(text).collect();
            match choices.split_at_checked(MOST_CHOICES) {
                _ if choices.is_empty() => text(takes),
                Some((shown, more @ [_, ..])) => format!("{} and {} more", shown.join("|"), more.len()),
                _ => choices.join("|"),
            }
        };
        let limits = [("minimum", "from"), ("maximum", "up to")]
            .into_iter()
            .filter_map(|(key, word)| Some(format!(" {word} {}", property.get(key)?)));
        let takes = if property["type"] == "array" {
            format!("list of {}", single(&property["items"]))
        } else {
            single(property) + &limits.collect::<String>()
        };
        let is_required = items(&schema["required"]).any(|required| required == name);
        let help = text(&property["description"]).split_inclusive(". ").next().unwrap_or_default().into();
        let row = vec![
            format!("{prefix}{name}"),
            takes,
            if is_required { "(required)".into() } else { text(&property["default"]) },
            help,
        ];
        std::iter::once(row).chain(if prefix.is_empty() {
            input_rows(&format!("{name}."), property)
        } else {
            Vec::new()
        })
    });
    rows.collect()
}

pub async fn list(portal: &Portal, mut filters: Value, scope: &Scope) -> Result<()> {
    filters["team"] = json!(scope.place.team);
    filters["cluster"] = json!(scope.place.cluster);
    let found = portal.items("/resources", &filters, usize::MAX).await?;
    let is_spread = found.iter().any(|resource| resource["cluster"] != "local");
    let place = |resource: &Value| {
        if is_spread {
            format!("{} on {}", text(&resource["team"]), text(&resource["cluster"]))
        } else {
            text(&resource["team"])
        }
    };
    let row = |resource: &Value| {
        vec![
            full_name(resource),
            place(resource),
            text(&resource["health"]),
            age(&resource["created_at"]),
            text(&resource["reason"]),
        ]
    };
    scope.format.show(&json!({"items": found}), |_| match found.is_empty() {
        true => "There are none. automat catalog shows what you can request.\n".into(),
        false => table(&["RESOURCE", "TEAM", "HEALTH", "AGE", "WHY"], found.iter().map(row)),
    })
}

pub async fn history(
    portal: &Portal,
    resource: Option<&str>,
    state: Option<String>,
    limit: usize,
    scope: &Scope,
) -> Result<()> {
    let (offering, name) = resource
        .map(|named| named.split_once('/').context("Name the resource as OFFERING/NAME."))
        .transpose()?
        .unzip();
    let place = &scope.place;
    let filters = json!({"offering": offering, "name": name, "state": state, "team": place.team, "cluster": place.cluster});
    let found = portal.items("/requests", &filters, limit).await?;
    let row = |request: &Value| {
        let what = text(
            Some(&request["action"]).filter(|action| action.is_string()).unwrap_or(&request["operation"]),
        );
        vec![
            text(&request["id"]),
            full_name(request),
            what,
            text(&request["state"]),
            text(&request["requested_by"]["name"]),
            age(&request["created_at"]),
        ]
    };
    scope.format.show(&json!({"items": found}), |_| {
        table(&["ID", "RESOURCE", "REQUEST", "STATE", "BY", "AGE"], found.iter().map(row))
    })
}

pub async fn resource(portal: &Portal, named: &Named) -> Result<()> {
    let resource = portal.resource(&named.resource, &named.scope.place).await?;
    let actions = portal.get(&format!("/resources/{}/actions", text(&resource["id"]))).await?;
    // Only a request that is read by itself says that a pause holds it up.
    let open = match portal.open_request(&resource).await? {
        Some(open) => portal.get(&format!("/requests/{}", text(&open["id"]))).await?,
        None => Value::Null,
    };
    named.scope.format.show(&resource, |resource| {
        let facts =
            ["health", "reason", "team", "cluster", "revision", "monthly_cost", "expires_at", "behind"]
                .into_iter()
                .filter(|key| resource[key] != "local" || *key != "cluster")
                .map(|key| (key.to_owned(), text(&resource[key])));
        let git = &resource["git"];
        let delivery = [
            ("delayed_by".into(), text(&open["delayed_by"])),
            ("commit".into(), git["commit_url"].as_str().map_or_else(|| text(&git["commit"]), Into::into)),
        ];
        let drift = items(&resource["drift"]).map(|drift| {
            (
                format!("drift.{}", text(&drift["path"])),
                format!("{} instead of {}", drift["live"], drift["approved"]),
            )
        });
        let available = items(&actions)
            .filter(|action| action["available"] == true)
            .map(|action| text(&action["name"]))
            .collect::<Vec<_>>()
            .join(", ");
        let barred = items(&actions).map(|action| {
            (format!("unavailable.{}", text(&action["name"])), text(&action["unavailable_because"]))
        });
        let page = format!("{}/resources/{}", portal.url, text(&resource["id"]));
        let rows = [("resource".into(), full_name(resource))]
            .into_iter()
            .chain(facts)
            .chain(delivery)
            .chain(fields(resource, "inputs"))
            .chain(fields(resource, "outputs"))
            .chain(drift)
            .chain([("actions".into(), available)])
            .chain(barred)
            .chain([("page".into(), page)]);
        table(&[], rows.filter(|(_, value)| !value.is_empty()).map(|(name, value)| vec![name, value]))
    })
}

fn fields<'a>(resource: &'a Value, part: &'a str) -> impl Iterator<Item = (String, String)> + 'a {
    resource[part]
        .as_object()
        .into_iter()
        .flatten()
        .map(move |(name, value)| (format!("{part}.{name}"), text(value)))
}

/// A resource, or what an action made, once the wait is over.
pub fn outcome(thing: &Value) -> String {
    table(
        &[],
        [(text(&thing["name"]), text(&thing["health"]))]
            .into_iter()
            .chain(fields(thing, "outputs"))
            .map(|(name, value)| vec![name, value]),
    )
}

pub fn receipt(portal: &Portal, request: &Value) -> String {
    let end = request["expires_at"].as_str().map(|end| format!(" It now ends at {end}.")).unwrap_or_default();
    let state = text(&request["state"]).replace('_', " ");
    format!(
        "The request for {} is {state}.{end}\n{}/requests/{}\n",
        full_name(request),
        portal.url,
        text(&request["id"])
    )
}

/// YAML, with all but the manifests in comments.
pub fn plan(plan: &Value) -> String {
    let changes = items(&plan["changes"]["inputs"])
        .map(|change| format!("{}: {} -> {}", text(&change["path"]), change["before"], change["after"]));
    let objects = items(&plan["changes"]["objects"])
        .map(|change| format!("{} is {}.", text(&change["object"]), text(&change["fate"])));
    let approvals = items(&plan["approvals"])
        .map(|approval| format!("It needs {} {} approval.", approval["count"], text(&approval["by"])));
    let cost = plan["monthly_cost"].as_f64().map(|cost| format!("It costs {cost} a month."));
    let remarks = ["This is a dry run, and nothing was stored.".into()]
        .into_iter()
        .chain(changes)
        .chain(objects)
        .chain(items(&plan["cautions"]).map(text))
        .chain(approvals)
        .chain(cost);
    remarks.map(|remark| format!("# {}\n", one_line(&remark))).collect::<String>()
        + &yaml::print_all(items(&plan["manifests"]))
}
