//! Shows the request on a review page as an `automat` command and as a `curl` command.

use serde_json::{Value, json};

use crate::{
    portal::{Ask, Intent, NewInputs, Plan},
    values::shell_word,
    web::urls::API_PREFIX,
};

pub struct Script {
    pub cli: String,
    pub curl: String,
}

impl Script {
    /// `portal_url` is empty if the portal's URL is not configured.
    pub fn new(command: &Ask, plan: &Plan, portal_url: &str) -> Self {
        let resource = format!("{}/{}", plan.offering(), plan.name());
        let (method, path, args, mut body): (_, _, Vec<&str>, _) = match command {
            Ask::Create(create) => {
                let body = json!({"offering": create.offering, "team": create.team, "name": plan.name(), "inputs": create.inputs, "lifetime": create.lifetime, "cluster": create.cluster, "reason": create.reason});
                ("POST", "/requests".into(), vec!["request", &create.offering, plan.name()], body)
            }
            Ask::On { resource: id, intent, reason } => {
                let (method, path_suffix, args, mut body) = describe_resource_command(intent, &resource);
                body["reason"] = json!(reason);
                (method, format!("/resources/{id}{path_suffix}"), args, body)
            }
        };
        if let Some(fields) = body.as_object_mut() {
            fields.retain(|_, value| {
                !value.is_null()
                    && value != false
                    && value.as_str().is_none_or(|text| !text.trim().is_empty())
            });
        }
        let cluster = if body.get("cluster").is_none() && plan.cluster() != crate::crd::LOCAL {
            Some(format!("--cluster={}", plan.cluster()))
        } else {
            None
        };
        let flags = ["inputs", "lifetime", "cluster", "reason", "revision", "overwrite"]
            .into_iter()
            .filter_map(|name| match body.get(name)? {
                Value::Bool(_) => Some(format!("--{name}")),
                value => Some(format!("--{name}={}", shell_word(&crate::catalog::plain(value)))),
            });
        let args = args
            .into_iter()
            .map(shell_word)
            .chain([format!("--team={}", shell_word(plan.team()))])
            .chain(cluster)
            .chain(flags);
        let url = if portal_url.is_empty() {
            format!("\"$AUTOMAT_URL\"{API_PREFIX}{path}")
        } else {
            shell_word(&format!("{portal_url}{API_PREFIX}{path}"))
        };
        Self {
            cli: format!("automat {}", args.collect::<Vec<_>>().join(" ")),
            curl: format!(
                "curl --fail-with-body -X {method} {url} -H \"Authorization: Bearer $AUTOMAT_TOKEN\" --json {}",
                shell_word(&body.to_string())
            ),
        }
    }
}

/// Returns the HTTP method, the path after `/resources/{id}`, the CLI arguments, and the JSON body.
fn describe_resource_command<'a>(
    intent: &'a Intent,
    resource: &'a str,
) -> (&'static str, String, Vec<&'a str>, Value) {
    let without_body = |verb| ("POST", format!("/{verb}"), vec![verb, resource], json!({}));
    match intent {
        Intent::Update(update) => {
            let inputs = if let NewInputs::Whole(inputs) = &update.inputs { inputs } else { &Value::Null };
            (
                "PUT",
                String::new(),
                vec!["update", resource, "--replace"],
                json!({"inputs": inputs, "revision": update.built_on, "overwrite": update.overwrite}),
            )
        }
        Intent::Act { action, inputs } => {
            ("POST", format!("/actions/{action}"), vec!["run", resource, action], json!({"inputs": inputs}))
        }
        Intent::Delete { .. } => ("DELETE", String::new(), vec!["delete", resource, "--yes"], json!({})),
        Intent::Reapply => without_body("reapply"),
        Intent::AcceptDrift => without_body("accept-drift"),
        Intent::Adopt(_) => without_body("adopt"),
        Intent::Extend(_) => without_body("extend"),
        Intent::Protect(_) => without_body("protect"),
    }
}
