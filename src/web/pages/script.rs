//! Shows the request on a review page as an `automat` command and as a `curl` command.

use serde_json::{Value, json};

use crate::{
    model::{Command, NewInputs, Plan, Promote, ResourceCommand},
    values::{Path, merge_patch, shell_quote},
    web::urls::API_PREFIX,
};

pub struct Script {
    pub cli: String,
    pub curl: String,
    /// The secret inputs that the commands leave out.
    pub secret_inputs: Vec<String>,
}

impl Script {
    /// `portal_url` is empty if the portal's URL is not configured.
    pub fn new(command: &Command, plan: &Plan, portal_url: &str) -> Self {
        let resource = format!("{}/{}", plan.offering, plan.name);
        let (method, path, args, mut body): (_, _, Vec<&str>, _) = match command {
            Command::Create(create) => {
                let body = json!({"offering": create.offering, "team": create.team, "name": plan.name, "inputs": create.inputs, "lifetime": create.lifetime, "stage": create.stage, "cluster": create.cluster, "reason": create.reason});
                ("POST", "/requests".into(), vec!["request", &create.offering, &plan.name], body)
            }
            Command::Promote(Promote { source, stage, inputs, revision, overwrite, reason }) => {
                let inputs = Some(inputs).filter(|inputs| !inputs.is_empty());
                let body = json!({"stage": stage, "inputs": inputs, "revision": revision, "overwrite": overwrite, "reason": reason});
                let to = stage.as_deref().unwrap_or_default();
                ("POST", format!("/resources/{source}/promote"), vec!["promote", &resource, "--to", to], body)
            }
            Command::OnResource { resource: id, command, reason } => {
                let (method, path_suffix, args, mut body) =
                    describe_resource_command(command, plan, &resource);
                body["reason"] = json!(reason);
                (method, format!("/resources/{id}{path_suffix}"), args, body)
            }
        };
        // A secret input's value is left out. Its null, which removes it, stays.
        let fields = plan.context.definition.iter().flat_map(|offering| &offering.spec.fields);
        for field in fields.filter(|field| field.secret) {
            if body["inputs"][&field.name].is_string() {
                Path::of(&["inputs", &field.name]).remove(&mut body);
            }
        }
        if let Some(fields) = body.as_object_mut() {
            fields.retain(|_, value| {
                !value.is_null()
                    && value != false
                    && value.as_str().is_none_or(|text| !text.trim().is_empty())
            });
        }
        // The stage settles the cluster too.
        let source = plan.terms.promotion.as_ref().filter(|_| matches!(command, Command::Promote(_)));
        let place = match source.map(|from| &from.stage).or(plan.stage.as_ref()) {
            Some(stage) => Some(format!("--stage={}", shell_quote(stage))),
            None if body.get("cluster").is_some() || plan.placement.cluster == crate::crd::LOCAL_CLUSTER => {
                None
            }
            None => Some(format!("--cluster={}", plan.placement.cluster)),
        };
        let flags = ["inputs", "lifetime", "until", "cluster", "reason", "revision", "overwrite"]
            .into_iter()
            .filter_map(|name| match body.get(name)? {
                Value::Bool(_) => Some(format!("--{name}")),
                value => Some(format!("--{name}={}", shell_quote(&crate::values::display_value(value)))),
            });
        let args = args
            .into_iter()
            .map(shell_quote)
            .chain([format!("--team={}", shell_quote(&plan.placement.team))])
            .chain(place)
            .chain(flags);
        let url = if portal_url.is_empty() {
            format!("\"$AUTOMAT_URL\"{}", shell_quote(&format!("{API_PREFIX}{path}")))
        } else {
            shell_quote(&format!("{portal_url}{API_PREFIX}{path}"))
        };
        Self {
            secret_inputs: plan.terms.secret_inputs.clone(),
            cli: format!("automat {}", args.collect::<Vec<_>>().join(" ")),
            curl: format!(
                "curl --fail-with-body -X {method} {url} -H \"Authorization: Bearer $AUTOMAT_TOKEN\" --json {}",
                shell_quote(&body.to_string())
            ),
        }
    }
}

/// Returns the HTTP method, the path after `/resources/{id}`, the CLI arguments, and the JSON body.
fn describe_resource_command<'a>(
    command: &'a ResourceCommand,
    plan: &Plan,
    resource: &'a str,
) -> (&'static str, String, Vec<&'a str>, Value) {
    let without_body = |verb| ("POST", format!("/{verb}"), vec![verb, resource], json!({}));
    match command {
        ResourceCommand::Update(update) => {
            let inputs = if let NewInputs::Whole(inputs) = &update.inputs { inputs } else { &Value::Null };
            (
                "PUT",
                String::new(),
                vec!["update", resource, "--replace"],
                json!({"inputs": inputs, "revision": update.built_on, "overwrite": update.overwrite}),
            )
        }
        ResourceCommand::RunAction { action, inputs } => {
            ("POST", format!("/actions/{action}"), vec!["run", resource, action], json!({"inputs": inputs}))
        }
        ResourceCommand::Delete { orphan: true } => {
            ("DELETE", "?orphan=true".into(), vec!["delete", resource, "--orphan", "--yes"], json!({}))
        }
        ResourceCommand::Delete { orphan: false } => {
            ("DELETE", String::new(), vec!["delete", resource, "--yes"], json!({}))
        }
        ResourceCommand::Reapply(patch) => {
            let patch = Some(patch).filter(|_| plan.revises.is_some());
            ("POST", "/reapply".into(), vec!["reapply", resource], json!({"inputs": patch}))
        }
        ResourceCommand::AcceptDrift => without_body("accept-drift"),
        ResourceCommand::Adopt(_) => {
            let patch =
                Some(merge_patch(&plan.context.previous, &plan.inputs)).filter(|patch| *patch != json!({}));
            let body = json!({"inputs": patch, "overwrite": !plan.terms.live_changes.is_empty()});
            ("POST", "/adopt".into(), vec!["adopt", resource], body)
        }
        ResourceCommand::Extend(_) | ResourceCommand::Renew(_) => without_body("extend"),
        ResourceCommand::SetLifetime(lifetime) => {
            ("POST", "/lifetime".into(), vec!["expire", resource], json!({"lifetime": lifetime}))
        }
        ResourceCommand::Share { person, until } => (
            "POST",
            "/shares".into(),
            vec!["share", resource, person],
            json!({"person": person, "until": until}),
        ),
        ResourceCommand::Protect(_) => without_body("protect"),
    }
}
