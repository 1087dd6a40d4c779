//! The MCP tools. A tool's arguments are the parameters and the body of its route, as the OpenAPI document has them.
//!
//! No tool approves, reveals credentials, shares a resource or lifts its protection.

use axum::{body::Body, extract::Request, http::Method};
use rmcp::model::ToolAnnotations;
use serde_json::{Map, Value, json};

use crate::{
    catalog::{FieldError, names},
    model::Error,
    values::{display_value, humanize},
    web::{
        api::{DOCUMENT, examples},
        problem::Result,
        urls::API_PREFIX,
    },
};

#[derive(Clone, Copy, PartialEq)]
enum Effect {
    Reads,
    Adds,
    /// It can delete or overwrite something.
    Destroys,
}

pub struct Tool {
    pub name: &'static str,
    effect: Effect,
    method: Method,
    route: &'static str,
    /// A query parameter that the tool sets, and that is no argument.
    fixed: Option<(&'static str, &'static str)>,
    description: &'static str,
}

const fn tool(
    name: &'static str,
    effect: Effect,
    method: Method,
    route: &'static str,
    description: &'static str,
) -> Tool {
    Tool { name, effect, method, route, fixed: None, description }
}

const fn reading(name: &'static str, route: &'static str, description: &'static str) -> Tool {
    tool(name, Effect::Reads, Method::GET, route, description)
}

const fn with(mut tool: Tool, parameter: &'static str, value: &'static str) -> Tool {
    tool.fixed = Some((parameter, value));
    tool
}

#[rustfmt::skip]
pub static TOOLS: [Tool; 19] = [
    reading("list_teams", "/teams", "List your teams, with their stages and quota. A request names a team, and a stage if the team has stages."),
    reading("list_offerings", "/offerings", "List the offerings: the kinds of resource that you can request."),
    reading("get_offering", "/offerings/{name}", "Get one offering, with the JSON Schema of its inputs."),
    reading("list_resources", "/resources", "List resources with their ids, health and outputs. Filter by offering and name to find one."),
    reading("get_resource", "/resources/{id}", "Get one resource with its inputs, outputs, health and the reason for that health."),
    reading("diagnose_resource", "/resources/{id}/diagnosis", "Find out why a resource is not healthy: its failing objects, conditions, events, drift and recent history."),
    with(reading("get_logs", "/resources/{id}/logs", "Read the end of a container's log. It needs a token that may read credentials and logs, and is audited."), "follow", "false"),
    reading("list_actions", "/resources/{id}/actions", "List the actions that can be run on a resource, each with the JSON Schema of its inputs."),
    reading("list_requests", "/requests", "List requests, newest first. Every change to a resource is a request."),
    reading("get_request", "/requests/{id}", "Get one request with its state, approvals and error."),
    reading("wait_for_request", "/requests/{id}/outcome", "Wait until a request has been delivered and its resource is ready, or until it fails. Call it again while final is false."),
    with(tool("plan_request", Effect::Reads, Method::POST, "/requests", "Check a request for a new resource, and see its manifests, cost and approvals. Nothing is stored."), "dry_run", "true"),
    tool("submit_request", Effect::Adds, Method::POST, "/requests", "Request a new resource. Pass the id in the result to wait_for_request."),
    tool("change_resource", Effect::Destroys, Method::PATCH, "/resources/{id}", "Request a change of a resource's inputs, as a JSON merge patch. Try it with dry_run first, and read its cautions."),
    tool("promote_resource", Effect::Destroys, Method::POST, "/resources/{id}/promote", "Request that the resource of the same name in a later stage is created or overwritten with this one's inputs."),
    tool("run_action", Effect::Destroys, Method::POST, "/resources/{id}/actions/{action}", "Request that one of a resource's actions is run. list_actions gives their names."),
    tool("delete_resource", Effect::Destroys, Method::DELETE, "/resources/{id}", "Request that a resource is deleted, with the data in it."),
    tool("extend_resource", Effect::Adds, Method::POST, "/resources/{id}/extend", "Let a resource that has a lifetime live longer."),
    tool("cancel_request", Effect::Destroys, Method::POST, "/requests/{id}/cancel", "Cancel a request whose delivery has not begun."),
];

/// Where an argument goes in the API request.
#[derive(Clone, Copy, PartialEq)]
enum Location {
    Path,
    Query,
    IdempotencyHeader,
    Body,
}

struct Argument {
    name: &'static str,
    location: Location,
    is_required: bool,
    schema: Value,
}

impl Tool {
    fn id_description(&self) -> &'static str {
        if self.route.starts_with("/requests") {
            "A request's id, as submit_request or list_requests gives it."
        } else {
            "A resource's id, as list_resources gives it. A request has it as resource_id."
        }
    }

    fn arguments(&self) -> Vec<Argument> {
        let operation =
            &DOCUMENT["paths"][format!("{API_PREFIX}{}", self.route)][self.method.as_str().to_lowercase()];
        let parameters = operation["parameters"].as_array().into_iter().flatten().filter_map(|parameter| {
            let (name, location) = match parameter["in"].as_str()? {
                "path" => (parameter["name"].as_str()?, Location::Path),
                "query" => (parameter["name"].as_str()?, Location::Query),
                _ if self.effect == Effect::Reads => return None,
                _ => ("idempotency_key", Location::IdempotencyHeader),
            };
            let description =
                if name == "id" { json!(self.id_description()) } else { parameter["description"].clone() };
            let schema = standalone(&parameter["schema"], &description);
            Some(Argument { name, location, is_required: location == Location::Path, schema })
        });
        let body = examples::properties(
            &DOCUMENT,
            &operation["requestBody"]["content"]["application/json"]["schema"],
        );
        let body = body.into_iter().map(|(name, schema, is_required)| Argument {
            name,
            location: Location::Body,
            is_required,
            schema: standalone(schema, &schema["description"]),
        });
        parameters
            .chain(body)
            .filter(|argument| self.fixed.is_none_or(|(name, _)| name != argument.name))
            .collect()
    }

    pub fn definition(&self) -> rmcp::model::Tool {
        let arguments = self.arguments();
        let required: Vec<_> =
            arguments.iter().filter(|argument| argument.is_required).map(|argument| argument.name).collect();
        let properties: Value =
            arguments.into_iter().map(|argument| (argument.name, argument.schema)).collect();
        let schema = [
            ("type", json!("object")),
            ("properties", properties),
            ("required", json!(required)),
            ("additionalProperties", json!(false)),
        ];
        let annotations = ToolAnnotations::new()
            .read_only(self.effect == Effect::Reads)
            .destructive(self.effect == Effect::Destroys)
            .open_world(false);
        rmcp::model::Tool::new(
            self.name,
            self.description,
            Map::from_iter(schema.map(|(key, value)| (key.into(), value))),
        )
        .with_title(humanize(self.name))
        .annotate(annotations)
    }

    pub fn api_request(&self, mut given: Map<String, Value>) -> Result<Request> {
        let arguments = self.arguments();
        let known = || arguments.iter().map(|argument| argument.name);
        let unknown = given.keys().filter(|name| known().all(|known| known != *name)).map(|name| {
            let accepted = known().collect::<Vec<_>>().join(", ");
            FieldError::on(
                name,
                format!(
                    "This tool has no such argument. It takes {accepted}.{}",
                    names::suggestion(name, known())
                ),
            )
        });
        Error::if_any(unknown.collect())?;
        let mut request = Request::builder().method(self.method.clone());
        let mut path = format!("{API_PREFIX}{}", self.route);
        let mut query = form_urlencoded::Serializer::new(String::new());
        query.extend_pairs(self.fixed);
        let mut body = Map::new();
        for Argument { name, location, is_required, .. } in arguments {
            let Some(value) = given.remove(name).filter(|value| !value.is_null() && *value != "") else {
                if is_required {
                    return Err(FieldError::required(name).into());
                }
                continue;
            };
            if name == "id" && display_value(&value).parse::<uuid::Uuid>().is_err() {
                return Err(FieldError::on(
                    name,
                    format!("This is not a UUID. It takes: {}", self.id_description()),
                )
                .into());
            }
            let encoded = || crate::values::encode_segment(&display_value(&value));
            match location {
                Location::Path => path = path.replace(&format!("{{{name}}}"), &encoded()),
                Location::Query => _ = query.append_pair(name, &display_value(&value)),
                Location::IdempotencyHeader => request = request.header("idempotency-key", encoded()),
                Location::Body => _ = body.insert(name.into(), value),
            }
        }
        let request =
            request.uri(format!("{path}?{}", query.finish())).body(Body::from(json!(body).to_string()));
        Ok(request.map_err(|_| FieldError::on("", "An argument is too long."))?)
    }
}

/// A schema without references and without null as a second type, since some agents understand neither.
fn standalone(schema: &Value, description: &Value) -> Value {
    let mut schema = examples::resolved(&DOCUMENT, schema).clone();
    if let Some(kind) = schema["type"].get(0) {
        schema["type"] = kind.clone();
    }
    json_patch::merge(&mut schema, &json!({"description": description, "example": null}));
    schema
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_tool_has_a_documented_route_and_a_schema_that_stands_alone() {
        for tool in &TOOLS {
            let schema = tool.definition().schema_as_json_value();
            assert!(
                !tool.arguments().is_empty() && !schema.to_string().contains("$ref"),
                "{}: {schema}",
                tool.name
            );
            assert!(
                tool.arguments().iter().all(|argument| argument.schema["type"].is_string()),
                "{}: {schema}",
                tool.name
            );
            assert_eq!(
                schema["properties"].as_object().unwrap().len(),
                tool.arguments().len(),
                "{}",
                tool.name
            );
        }
    }

    #[test]
    fn an_argument_cannot_lead_to_another_route_or_undo_a_dry_run() {
        let uri = |name: &str, arguments: Value| {
            let tool = TOOLS.iter().find(|tool| tool.name == name).unwrap();
            tool.api_request(arguments.as_object().unwrap().clone())
                .map(|request| request.uri().to_string())
                .map_err(|problem| problem.code)
        };
        let id = uuid::Uuid::nil();
        let path = uri("run_action", json!({"id": id, "action": "back-up/../../credentials?"})).unwrap();
        assert_eq!(path, format!("/api/v1/resources/{id}/actions/back-up%2F..%2F..%2Fcredentials%3F?"));
        assert_eq!(uri("cancel_request", json!({"id": format!("{id}/approve?")})), Err("invalid_input"));
        let order = json!({"offering": "database", "team": "payments", "name": "orders"});
        assert_eq!(uri("plan_request", order.clone()).unwrap(), "/api/v1/requests?dry_run=true");
        let mut undone = order;
        undone["dry_run"] = json!(false);
        assert_eq!(uri("plan_request", undone), Err("invalid_input"));
        assert_eq!(uri("get_resource", json!({"id": ""})), Err("invalid_input"));
    }
}
