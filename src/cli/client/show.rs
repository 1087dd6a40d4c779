//! The read-only commands, and the text form of the API's responses.

use std::io::IsTerminal;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{
    args::{FormatArgs, ResourceArgs, ScopeArgs},
    connection::{ApiClient, ErrorCode, has_error_code, with_query},
    json::{full_name, in_stage, items, promotion_source, text},
};
use crate::{
    catalog::{names, yaml},
    cli::output::table,
    values::{encode_segment, format_duration, format_money, one_line, plain_text},
};

fn age(time: &Value) -> String {
    let at = time.as_str().and_then(|time| time.parse::<crate::model::Time>().ok());
    at.map(|at| format_duration((chrono::Utc::now() - at).as_seconds_f64())).unwrap_or_default()
}

fn money(currency: &str, amount: &Value) -> Option<String> {
    Some(format_money(currency, amount.as_f64()?))
}

/// Fetches an offering. If it does not exist, the error suggests a similar name.
pub async fn offering(portal: &ApiClient, name: &str) -> Result<Value> {
    match portal.get(&format!("/offerings/{}", encode_segment(name))).await {
        Err(error) if has_error_code(&error, ErrorCode::NotFound) => {}
        response => return response,
    }
    let all = portal.items("/offerings", &json!({}), usize::MAX).await?;
    let suggestion = names::suggestion(name, all.iter().filter_map(|offering| offering["name"].as_str()));
    anyhow::bail!("There is no offering \"{name}\".{suggestion} automat catalog lists them.")
}

pub async fn catalog(portal: &ApiClient, name: Option<&str>, format: &FormatArgs) -> Result<()> {
    let Some(name) = name else {
        let list = json!({"items": portal.items("/offerings", &json!({}), usize::MAX).await?});
        let row = |offering: &Value| {
            vec![
                text(&offering["name"]),
                text(&offering["title"]),
                text(if offering["problem"].is_null() {
                    &offering["description"]
                } else {
                    &offering["problem"]
                }),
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

/// The table shows this many choices per input. `--output json` shows them all.
const MAX_CHOICES: usize = 5;

/// One row per input, down to two levels. A deeper table is hard to read.
fn input_rows(prefix: &str, schema: &Value) -> Vec<Vec<String>> {
    let rows = schema["properties"].as_object().into_iter().flatten().flat_map(|(name, property)| {
        let describe_type = |one: &Value| {
            let accepted = one.get("enum").or(one.get("format")).unwrap_or(&one["type"]);
            let choices: Vec<_> =
                items(accepted).filter(|choice| !choice.is_null() && *choice != "null").map(text).collect();
            match choices.split_at_checked(MAX_CHOICES) {
                _ if choices.is_empty() => text(accepted),
                Some((shown, more @ [_, ..])) => format!("{} and {} more", shown.join("|"), more.len()),
                _ => choices.join("|"),
            }
        };
        let limits = [("minimum", "from"), ("maximum", "up to")]
            .into_iter()
            .filter_map(|(key, word)| Some(format!(" {word} {}", property.get(key)?)));
        let accepted = if property["type"] == "array" {
            format!("list of {}", describe_type(&property["items"]))
        } else {
            describe_type(property) + &limits.collect::<String>()
        };
        let is_required = items(&schema["required"]).any(|required| required == name);
        let help = text(&property["description"]).split_inclusive(". ").next().unwrap_or_default().into();
        let row = vec![
            format!("{prefix}{name}"),
            accepted,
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

pub async fn list(portal: &ApiClient, filters: Value, scope: &ScopeArgs) -> Result<()> {
    let found = portal.items("/resources", &scope.place.with(filters), usize::MAX).await?;
    if found.is_empty() {
        portal.warn_of_unknown(scope.place.team.as_deref(), scope.place.stage.as_deref()).await?;
    }
    let has_remote_clusters = found.iter().any(|resource| resource["cluster"] != crate::crd::LOCAL_CLUSTER);
    let place = |resource: &Value| {
        if has_remote_clusters && resource["stage"].is_null() {
            format!("{} on {}", text(&resource["team"]), text(&resource["cluster"]))
        } else {
            text(&resource["team"]) + &in_stage(resource)
        }
    };
    let row = |resource: &Value| {
        vec![
            full_name(resource),
            place(resource),
            text(&resource["health"]),
            age(&resource["created_at"]),
            format!(
                "{}{}",
                if resource["managed"] == false { "Not managed here. " } else { "" },
                text(&resource["reason"])
            ),
        ]
    };
    scope.format.show(&json!({"items": found}), |_| {
        if found.is_empty() {
            return "There are none. automat catalog shows what you can request.\n".into();
        }
        table(&["RESOURCE", "TEAM", "HEALTH", "AGE", "WHY"], found.iter().map(row))
    })
}

pub async fn costs(portal: &ApiClient, query: &Value, format: &FormatArgs) -> Result<()> {
    portal.warn_of_unknown(query["team"].as_str(), None).await?;
    let report = portal.get(&with_query("/costs", query)).await?;
    let amount =
        |value: &Value| format!("{}{:.2}", text(&report["currency"]), value.as_f64().unwrap_or_default());
    let row = |item: &Value| {
        vec![
            item["key"].as_str().unwrap_or("(none)").into(),
            amount(&item["cost"]),
            amount(&item["projected"]),
        ]
    };
    format.show(&report, |report| {
        let total = vec![
            format!("Total for {}", text(&report["month"])),
            amount(&report["total"]),
            amount(&report["projected_total"]),
        ];
        table(
            &[&text(&report["by"]).to_uppercase(), "COST", "PROJECTED"],
            items(report).map(row).chain([total]),
        )
    })
}

pub async fn history(
    portal: &ApiClient,
    resource: Option<&str>,
    mut filters: Value,
    limit: usize,
    scope: &ScopeArgs,
) -> Result<()> {
    let (offering, name) = resource
        .map(|target| target.split_once('/').context("Name the resource as OFFERING/NAME."))
        .transpose()?
        .unzip();
    (filters["offering"], filters["name"]) = (json!(offering), json!(name));
    let found = portal.items("/requests", &scope.place.with(filters), limit).await?;
    if found.is_empty() {
        portal.warn_of_unknown(scope.place.team.as_deref(), scope.place.stage.as_deref()).await?;
    }
    let row = |request: &Value| {
        let operation = match &request["action"] {
            Value::String(_) => text(&request["action"]),
            _ if request["orphan"] == true => "stop managing".into(),
            _ => text(&request["operation"]),
        };
        vec![
            text(&request["id"]),
            full_name(request),
            operation,
            match request["outcome"]["health"]
                .as_str()
                .filter(|health| !["ready", "succeeded"].contains(health))
            {
                Some(outcome) => format!("{}, {outcome}", text(&request["state"])),
                None => text(&request["state"]),
            },
            match request["requested_by"]["subject"].as_str() {
                Some(subject) => format!("{} ({subject})", text(&request["requested_by"]["name"])),
                None => text(&request["requested_by"]["name"]),
            },
            age(&request["created_at"]),
            text(&request["stage"]),
        ]
    };
    scope.format.show(&json!({"items": found}), |_| {
        let stage = if found.iter().any(|request| request["stage"].is_string()) { "STAGE" } else { "" };
        table(&["ID", "RESOURCE", "REQUEST", "STATE", "BY", "AGE", stage], found.iter().map(row))
    })
}

pub async fn resource(portal: &ApiClient, target: &ResourceArgs, key: Option<&str>) -> Result<()> {
    let resource = portal.resource(&target.resource, &target.scope.place).await?;
    let actions = portal.get(&format!("/resources/{}/actions", text(&resource["id"]))).await?;
    // Fetch the request itself, because the list does not say whether a pause is delaying it.
    let open = match portal.open_request(&resource).await? {
        Some(open) => portal.get(&format!("/requests/{}", text(&open["id"]))).await?,
        None => Value::Null,
    };
    let components = match resource["kind"].as_str() {
        Some("Stack") => portal.get(&format!("/resources/{}/components", text(&resource["id"]))).await?,
        _ => Value::Null,
    };
    let currency = portal.currency().await?;
    let rows = resource_rows(&resource, &open, &actions, &components, &currency, &portal.url);
    let Some(key) = key else {
        return target
            .scope
            .format
            .show(&resource, |_| table(&[], rows.into_iter().map(|(name, value)| vec![name, value])));
    };
    let (_, value) = rows.iter().find(|(name, _)| name == key).with_context(|| {
        let names: Vec<_> = rows.iter().map(|(name, _)| name.as_str()).collect();
        format!("{} has no {key}. It has {}.", full_name(&resource), names.join(", "))
    })?;
    // A script needs the value as it is, and a terminal must not be controlled by it.
    let shown = if std::io::stdout().is_terminal() { plain_text(value.as_bytes()) } else { value.clone() };
    target.scope.format.show(&json!(value), |_| shown + "\n")
}

/// The names and values that `get` prints, without the empty ones.
fn resource_rows(
    resource: &Value,
    open: &Value,
    actions: &Value,
    components: &Value,
    currency: &str,
    portal_url: &str,
) -> Vec<(String, String)> {
    let components = items(components).map(|one| {
        let drifted = if one["drifted"] == true { ", and has drifted" } else { "" };
        (
            format!("components.{}", text(&one["component"])),
            format!("{} is {}{drifted}. {}", full_name(one), text(&one["health"]), text(&one["reason"])),
        )
    });
    let promoted_from =
        promotion_source(&resource["promoted_from"]).map(|from| ("promoted_from".into(), from));
    let facts = [
        "health",
        "reason",
        "managed",
        "team",
        "stage",
        "cluster",
        "revision",
        "monthly_cost",
        "expires_at",
        "idle_since",
        "behind",
        "parent_id",
    ]
    .into_iter()
    .map(|key| match (key, &resource[key]) {
        ("cluster", cluster) if cluster == crate::crd::LOCAL_CLUSTER => (key.into(), String::new()),
        ("managed", Value::Bool(true)) => (key.into(), String::new()),
        ("monthly_cost", cost) => (key.into(), money(currency, cost).unwrap_or_default()),
        (_, value) => (key.to_owned(), text(value)),
    });
    let git = &resource["git"];
    let delivery = [
        ("delayed_by".into(), text(&open["delayed_by"])),
        ("commit".into(), git["commit_url"].as_str().map_or_else(|| text(&git["commit"]), Into::into)),
    ];
    let drift = items(&resource["drift"]).map(|drift| {
        let by = drift["manager"].as_str().map(|manager| {
            format!(
                ", changed with the tool {manager} at or before {}",
                drift["changed_at"].as_str().unwrap_or("an unknown time")
            )
        });
        let value = format!("{} instead of {}{}", drift["live"], drift["approved"], by.unwrap_or_default());
        (format!("drift.{}", text(&drift["path"])), value)
    });
    let available = items(actions)
        .filter(|action| action["available"] == true)
        .map(|action| text(&action["name"]))
        .collect::<Vec<_>>()
        .join(", ");
    let unavailable = items(actions).map(|action| {
        (format!("unavailable.{}", text(&action["name"])), text(&action["unavailable_because"]))
    });
    let page = format!("{portal_url}/resources/{}", text(&resource["id"]));
    let rows = [("resource".into(), full_name(resource))]
        .into_iter()
        .chain(facts)
        .chain([("owner".into(), text(&resource["owner"]["name"]))])
        .chain(fields(resource, "labels"))
        .chain(delivery)
        .chain(promoted_from)
        .chain(components)
        .chain(fields(resource, "inputs"))
        .chain(fields(resource, "outputs"))
        .chain(drift)
        .chain(items(&resource["drift"]).take(1).map(|_| ("drift".into(), WHO_CHANGED_IT.into())))
        .chain([("actions".into(), available)])
        .chain(unavailable)
        .chain([("page".into(), page)]);
    rows.filter(|(_, value)| !value.is_empty()).collect()
}

fn fields<'a>(resource: &'a Value, part: &'a str) -> impl Iterator<Item = (String, String)> + 'a {
    resource[part]
        .as_object()
        .into_iter()
        .flatten()
        .map(move |(name, value)| (format!("{part}.{name}"), text(value)))
}

/// Formats a resource, or the object that an action created, after a wait.
pub fn outcome(item: &Value) -> String {
    table(
        &[],
        [(text(&item["name"]), text(&item["health"]))]
            .into_iter()
            .chain(fields(item, "outputs"))
            .map(|(name, value)| vec![name, value]),
    )
}

const WHO_CHANGED_IT: &str = "The cluster's audit log names the person who made each change.";
const UNCHANGED: &str = "The resource is like this already, so nothing changes.";

pub fn receipt(portal: &ApiClient, request: &Value) -> String {
    let end = request["expires_at"].as_str().map(|end| format!(" It now ends at {end}.")).unwrap_or_default();
    let share = request["share"]["until"]
        .as_str()
        .map(|until| {
            format!(
                " The share with {} ends at {until}.",
                one_line(&text(&request["share"]["person"]["name"]))
            )
        })
        .unwrap_or_default();
    let state = text(&request["state"]).replace('_', " ");
    let left = &request["approvals_left"];
    let counts = [&left["team"], &left["platform"]]
        .into_iter()
        .chain(items(&left["groups"]).map(|entry| &entry["count"]));
    let progress = match (items(&request["decisions"]).count(), counts.filter_map(Value::as_i64).sum::<i64>())
    {
        (given @ 1.., needed @ 1..) if request["final"] == false => {
            format!(" Approvals given: {given}. Still needed: {needed}.")
        }
        _ if request["components"].is_array() && request["state"] == "delivered" => {
            " The stack goes on with its components.".into()
        }
        _ => String::new(),
    };
    let unchanged = if request["unchanged"] == true { format!(" {UNCHANGED}") } else { String::new() };
    format!(
        "The request for {} is {state}.{progress}{end}{share}{unchanged}\n{}/requests/{}\n",
        full_name(request) + &in_stage(request),
        portal.url,
        text(&request["id"])
    )
}

/// One sentence for each live value that a plan changes.
pub fn live_changes(plan: &Value) -> Vec<String> {
    let describe = |change: &Value| {
        let after =
            if change["proposed"].is_null() { "(removed)".into() } else { change["proposed"].to_string() };
        format!(
            "Live {} of {}: {} -> {after}",
            text(&change["path"]),
            text(&change["object"]),
            change["live"]
        )
    };
    items(&plan["live_changes"]).map(describe).collect()
}

/// One sentence for a new object, or for each new value of an object.
pub fn additions(change: &Value) -> Vec<String> {
    if change["fate"] == "added" {
        return vec![format!("Adds the {}.", text(&change["object"]))];
    }
    let added = items(&change["fields"]).filter(|field| field["before"].is_null());
    added.map(|field| format!("Adds {}: {}", text(&field["path"]), field["after"])).collect()
}

/// Formats a dry run as valid YAML: the manifests, with everything else in comments.
pub fn plan(plan: &Value, currency: &str) -> String {
    let changes = items(&plan["changes"]["inputs"])
        .map(|change| format!("{}: {} -> {}", text(&change["path"]), change["before"], change["after"]));
    let objects = items(&plan["changes"]["objects"]).flat_map(|change| {
        let fate = format!("{} is {}.", text(&change["object"]), text(&change["fate"]));
        std::iter::once(fate).chain(additions(change).into_iter().filter(|_| change["fate"] != "added"))
    });
    let by_policy =
        |policy: &Value| policy.as_str().map(|name| format!(", by the policy {name}")).unwrap_or_default();
    let approvals = items(&plan["approvals"]).map(|approval| {
        let groups: Vec<_> = items(&approval["groups"]).map(text).collect();
        let who = if groups.is_empty() { text(&approval["by"]) } else { groups.join(" or ") };
        format!(
            "It needs {} {who} approval{}{}.",
            approval["count"],
            by_policy(&approval["policy"]),
            approval["because"].as_str().map(|why| format!(", because {why}")).unwrap_or_default()
        )
    });
    let components = items(&plan["components"]).flat_map(|one| {
        let changes = items(&one["changes"]).map(|change| {
            format!("  {}: {} -> {}", text(&change["path"]), change["before"], change["after"])
        });
        let later = one["known_later"].as_object().into_iter().flatten();
        let later = later.map(|(input, source)| format!("  {input} is known later, from {}", text(source)));
        let cost = money(currency, &one["monthly_cost"])
            .map(|cost| format!(", for {cost} a month"))
            .unwrap_or_default();
        std::iter::once(format!("Component {}: {}{cost}.", full_name(one), text(&one["change"])))
            .chain(changes)
            .chain(later)
    });
    let terms = [
        promotion_source(&plan["promotion"]).map(|from| format!("It is promoted from {from}.")),
        plan["stage"].as_str().map(|stage| format!("It is in the stage {stage}.")),
        plan["protected_by"].as_str().map(|policy| format!("It starts protected, by the policy {policy}.")),
        plan["lifetime_seconds"].as_f64().map(|seconds| {
            format!(
                "It is deleted after {}{}.",
                format_duration(seconds),
                by_policy(&plan["lifetime_policy"])
            )
        }),
        plan["share"]["until"]
            .as_str()
            .map(|end| format!("It is shared with {} until {end}.", text(&plan["share"]["person"]["name"]))),
    ];
    let cost = money(currency, &plan["monthly_cost"]).map(|cost| format!("It costs {cost} a month."));
    let comments = ["This is a dry run, and nothing was stored.".into()]
        .into_iter()
        .chain((plan["unchanged"] == true).then(|| UNCHANGED.into()))
        .chain(changes)
        .chain(objects)
        .chain(components)
        .chain(live_changes(plan))
        .chain(items(&plan["cautions"]).map(|caution| format!("Warning: {}", text(caution))))
        .chain(terms.into_iter().flatten())
        .chain(approvals)
        .chain(cost);
    comments.map(|comment| format!("# {}\n", one_line(&comment))).collect::<String>()
        + &yaml::print_all(items(&plan["manifests"]))
}
