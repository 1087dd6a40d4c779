//! The request on a review page, as lines for a shell.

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
    /// `portal` is its address, where that is known.
    pub fn of(ask: &Ask, plan: &Plan, portal: &str) -> Self {
        let resource = format!("{}/{}", plan.offering(), plan.name());
        let (method, path, words, mut body): (_, _, Vec<&str>, _) = match ask {
            Ask::Create(order) => {
                let body = json!({"offering": order.offering, "team": order.team, "name": plan.name(), "inputs": order.inputs, "lifetime": order.lifetime, "cluster": order.cluster, "reason": order.reason});
                ("POST", "/requests".into(), vec!["request", &order.offering, plan.name()], body)
            }
            Ask::On { resource: id, intent, reason } => {
                let (method, rest, words, mut body) = on_resource(intent, &resource);
                body["reason"] = json!(reason);
                (method, format!("/resources/{id}{rest}"), words, body)
            }
        };
        if let Some(fields) = body.as_object_mut() {
            fields.retain(|_, value| {
                !value.is_null()
                    && value != false
                    && value.as_str().is_none_or(|text| !text.trim().is_empty())
            });
        }
        let cluster = (body.get("cluster").is_none() && plan.cluster() != crate::crd::LOCAL)
            .then(|| format!("--cluster={}", plan.cluster()));
        let flags = ["inputs", "lifetime", "cluster", "reason", "revision", "overwrite"]
            .into_iter()
            .filter_map(|name| match body.get(name)? {
                Value::Bool(_) => Some(format!("--{name}")),
                value => Some(format!("--{name}={}", shell_word(&crate::catalog::plain(value)))),
            });
        let words = words
            .into_iter()
            .map(shell_word)
            .chain([format!("--team={}", shell_word(plan.team()))])
            .chain(cluster)
            .chain(flags);
        let url = if portal.is_empty() {
            format!("\"$AUTOMAT_URL\"{API_PREFIX}{path}")
        } else {
            shell_word(&format!("{portal}{API_PREFIX}{path}"))
        };
        Self {
            cli: format!("automat {}", words.collect::<Vec<_>>().join(" ")),
            curl: format!(
                "curl --fail-with-body -X {method} {url} -H \"Authorization: Bearer $AUTOMAT_TOKEN\" --json {}",
                shell_word(&body.to_string())
            ),
        }
    }
}

/// The method, the end of the path, the command's words, and the body.
fn on_resource<'a>(intent: &'a Intent, resource: &'a str) -> (&'static str, String, Vec<&'a str>, Value) {
    let plainly = |verb| ("POST", format!("/{verb}"), vec![verb, resource], json!({}));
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
        Intent::Reapply => plainly("reapply"),
        Intent::AcceptDrift => plainly("accept-drift"),
        Intent::Adopt(_) => plainly("adopt"),
        Intent::Extend(_) => plainly("extend"),
        Intent::Protect(_) => plainly("protect"),
    }
}
