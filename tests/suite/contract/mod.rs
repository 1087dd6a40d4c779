//! What a release offered keeps working. Today's OpenAPI document, CRDs, chart values and command line are
//! compared with those of each recorded release. Anything removed, retyped or newly required is a break.

mod command_line;
mod schema;

use std::{collections::BTreeSet, fmt::Display};

use self::schema::{Comparison, Direction};
use crate::support::*;

tests![no_released_interface_is_broken, each_kind_of_break_is_reported, additions_are_not_breaks];

#[derive(Clone)]
struct Interfaces {
    openapi: Value,
    /// By kind.
    crds: Value,
    values: Value,
    values_schema: Value,
    help: String,
}

impl Interfaces {
    fn of(release: &Release) -> Self {
        let read = |file: &str| release.read(&format!("interface/{file}"));
        Self {
            openapi: serde_json::from_str(&read("openapi.json")).unwrap(),
            crds: by_kind(serde_json::from_str(&read("crds.json")).unwrap()),
            values: serde_saphyr::from_str(&read("values.yaml")).unwrap(),
            values_schema: serde_json::from_str(&read("values.schema.json")).unwrap(),
            help: read("help.txt"),
        }
    }

    async fn today() -> Self {
        let print =
            async |command| String::from_utf8(automat(&[command]).output().await.unwrap().stdout).unwrap();
        Self {
            openapi: serde_json::from_str(&print("openapi").await).unwrap(),
            crds: by_kind(serde_saphyr::from_multiple(&print("crds").await).unwrap()),
            values: serde_saphyr::from_str(include_str!("../../../deploy/values.yaml")).unwrap(),
            values_schema: serde_json::from_str(include_str!("../../../deploy/values.schema.json")).unwrap(),
            help: command_line::todays_help().await,
        }
    }

    /// One line for each way in which `new` breaks these interfaces.
    fn broken_by(&self, new: &Self) -> Vec<String> {
        let mut breaks = Breaks::default();
        compare_openapi(&self.openapi, &new.openapi, &mut breaks);
        compare_crds(&self.crds, &new.crds, &mut breaks);
        compare_values("values.yaml ", &self.values, &new.values, &mut breaks);
        let (old_schema, new_schema) = (&self.values_schema, &new.values_schema);
        let mut comparison = Comparison::new(Direction::Input, old_schema, new_schema);
        comparison.compare("values.schema.json ", old_schema, new_schema, &mut breaks);
        command_line::compare(&self.help, &new.help, &mut breaks);
        breaks.0.into_iter().collect()
    }
}

#[derive(Default)]
struct Breaks(BTreeSet<String>);

impl Breaks {
    fn add(&mut self, location: &str, what: impl Display) {
        self.0.insert(format!("{location} {what}"));
    }
}

fn by_kind(crds: Vec<Value>) -> Value {
    crds.into_iter().map(|crd| (text(&crd["spec"]["names"]["kind"]).to_owned(), crd)).collect()
}

/// The entries of an object. Anything else has none.
fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// The items of an array. Anything else has none.
fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn compare_openapi(old: &Value, new: &Value, breaks: &mut Breaks) {
    // Generated clients name their types after the components.
    for (group, components) in entries(&old["components"]) {
        for (name, _) in entries(components).filter(|(name, _)| new["components"][group][name].is_null()) {
            breaks.add(&format!("components.{group}.{name}"), "was removed");
        }
    }
    let mut input = Comparison::new(Direction::Input, old, new);
    let mut output = Comparison::new(Direction::Output, old, new);
    for (path, operations) in entries(&old["paths"]) {
        for (method, old_operation) in entries(operations) {
            let route = format!("{} {path}", method.to_uppercase());
            let Some(new_operation) = new["paths"][path].get(method) else {
                breaks.add(&route, "was removed");
                continue;
            };
            if old_operation["operationId"] != new_operation["operationId"] {
                breaks.add(&route, "changed its operationId");
            }
            let needs_token = |document: &Value, operation: &Value| {
                let options = operation.get("security").unwrap_or(&document["security"]);
                items(options).next().is_some() && items(options).all(|option| *option != json!({}))
            };
            if needs_token(new, new_operation) && !needs_token(old, old_operation) {
                breaks.add(&route, "newly requires a token");
            }
            compare_parameters(&mut input, &route, old_operation, new_operation, breaks);

            let (old_body, new_body) = (&old_operation["requestBody"], &new_operation["requestBody"]);
            if new_body["required"] == true && old_body["required"] != true {
                breaks.add(&route, "body is newly required");
            }
            compare_content(&mut input, &format!("{route} body"), old_body, new_body, breaks);

            for (status, old_response) in entries(&old_operation["responses"]) {
                let location = format!("{route} {status}");
                match new_operation["responses"].get(status) {
                    Some(new_response) => {
                        compare_content(&mut output, &location, old_response, new_response, breaks)
                    }
                    None => breaks.add(&location, "was removed"),
                }
            }
        }
    }
}

fn compare_parameters(input: &mut Comparison, route: &str, old: &Value, new: &Value, breaks: &mut Breaks) {
    let by_name = |operation: &Value| -> Value {
        let named = |it: &Value| (format!("{} {}", text(&it["in"]), text(&it["name"])), it.clone());
        items(&operation["parameters"]).map(named).collect()
    };
    let (old, new) = (by_name(old), by_name(new));
    for (name, old_parameter) in entries(&old) {
        let location = format!("{route} {name}");
        match new.get(name) {
            Some(new_parameter) => {
                input.compare(&location, &old_parameter["schema"], &new_parameter["schema"], breaks)
            }
            None => breaks.add(&location, "was removed"),
        }
    }
    for (name, new_parameter) in entries(&new) {
        if new_parameter["required"] == true && old[name]["required"] != true {
            breaks.add(&format!("{route} {name}"), "is newly required");
        }
    }
}

/// Compares a request body or a response, in each of its media types.
fn compare_content(schemas: &mut Comparison, location: &str, old: &Value, new: &Value, breaks: &mut Breaks) {
    for (media_type, old_content) in entries(&old["content"]) {
        match new["content"].get(media_type) {
            Some(new_content) => {
                schemas.compare(location, &old_content["schema"], &new_content["schema"], breaks)
            }
            None => breaks.add(location, format!("lost {media_type}")),
        }
    }
    for (header, _) in entries(&old["headers"]).filter(|(header, _)| new["headers"][header].is_null()) {
        breaks.add(location, format!("lost the header {header}"));
    }
}

fn compare_crds(old_crds: &Value, new_crds: &Value, breaks: &mut Breaks) {
    for (kind, old_crd) in entries(old_crds) {
        let Some(new_crd) = new_crds.get(kind) else {
            breaks.add(kind, "was removed");
            continue;
        };
        let (old, new) = (&old_crd["spec"], &new_crd["spec"]);
        for pointer in ["/group", "/scope", "/names/plural", "/names/singular"] {
            if old.pointer(pointer) != new.pointer(pointer) {
                breaks.add(kind, format!("changed {pointer}"));
            }
        }
        for key in ["shortNames", "categories"] {
            for name in
                items(&old["names"][key]).filter(|name| !items(&new["names"][key]).any(|it| it == *name))
            {
                breaks.add(kind, format!("lost the name {name}"));
            }
        }
        for old_version in items(&old["versions"]).filter(|version| version["served"] == true) {
            let location = format!("{kind} {}", text(&old_version["name"]));
            let is_successor =
                |version: &&Value| version["name"] == old_version["name"] && version["served"] == true;
            match items(&new["versions"]).find(is_successor) {
                Some(new_version) => compare_crd_version(&location, old_version, new_version, breaks),
                None => breaks.add(&location, "is no longer served"),
            }
        }
    }
}

fn compare_crd_version(location: &str, old: &Value, new: &Value, breaks: &mut Breaks) {
    for (name, _) in entries(&old["subresources"]).filter(|(name, _)| new["subresources"][name].is_null()) {
        breaks.add(location, format!("lost the subresource {name}"));
    }
    let (old, new) = (&old["schema"]["openAPIV3Schema"], &new["schema"]["openAPIV3Schema"]);
    // Stored objects must stay valid, so the whole object is an input. People and tools also read its status.
    Comparison::new(Direction::Input, old, new).compare(location, old, new, breaks);
    let (old_status, new_status) = (&old["properties"]["status"], &new["properties"]["status"]);
    Comparison::new(Direction::Output, old, new).compare(
        &format!("{location}.status"),
        old_status,
        new_status,
        breaks,
    );
}

/// Compares the chart's default values. A default may change, but not its type.
fn compare_values(location: &str, old: &Value, new: &Value, breaks: &mut Breaks) {
    if !old.is_null() && std::mem::discriminant(old) != std::mem::discriminant(new) {
        return breaks.add(location, "changed type");
    }
    for (key, old_value) in entries(old) {
        let location = format!("{location}.{key}");
        match new.get(key) {
            Some(new_value) => compare_values(&location, old_value, new_value, breaks),
            None => breaks.add(&location, "was removed"),
        }
    }
}

async fn no_released_interface_is_broken() {
    let today = Interfaces::today().await;
    for release in Release::all() {
        let breaks = Interfaces::of(&release).broken_by(&today);
        assert!(breaks.is_empty(), "These changes break {}:\n{}", release.name, breaks.join("\n"));
    }
}

/// An edit of the first release's interfaces. Those of JSON documents are merge patches in YAML: null removes a key.
enum Edit {
    OpenApi(&'static str, &'static str),
    /// A patch of one of the OpenAPI document's named schemas.
    Component(&'static str, &'static str),
    Crd(&'static str, &'static str),
    /// A patch of the fields of `Database`.
    Database(&'static str),
    Values(&'static str),
    ValuesSchema(&'static str),
    /// Replaces a text everywhere in the help.
    Help(&'static str, &'static str),
}

impl Edit {
    /// The breaks that are reported for this edit.
    fn breaks(&self, released: &Interfaces) -> Vec<String> {
        let patch = |document: &mut Value, pointer: &str, patch: &str| {
            let target = document.pointer_mut(pointer).unwrap_or_else(|| panic!("there is no {pointer}"));
            let before = target.clone();
            json_patch::merge(target, &serde_saphyr::from_str(patch).unwrap());
            assert_ne!(*target, before, "{patch} changes nothing");
        };
        let mut edited = released.clone();
        match *self {
            Self::OpenApi(pointer, yaml) => patch(&mut edited.openapi, pointer, yaml),
            Self::Component(name, yaml) => {
                patch(&mut edited.openapi, &format!("/components/schemas/{name}"), yaml)
            }
            Self::Crd(pointer, yaml) => patch(&mut edited.crds, pointer, yaml),
            Self::Database(yaml) => {
                patch(&mut edited.crds, "/Database/spec/versions/0/schema/openAPIV3Schema/properties", yaml)
            }
            Self::Values(yaml) => patch(&mut edited.values, "", yaml),
            Self::ValuesSchema(yaml) => patch(&mut edited.values_schema, "", yaml),
            Self::Help(old, new) => {
                assert_has(&edited.help, old);
                edited.help = edited.help.replace(old, new);
            }
        }
        released.broken_by(&edited)
    }
}

const LIST: &str = "/paths/~1api~1v1~1requests/get";
const TEAM_PARAMETER: &str = "/paths/~1api~1v1~1requests/get/parameters/0";

async fn each_kind_of_break_is_reported() {
    use Edit::*;
    #[rustfmt::skip]
    let cases = [
        (OpenApi("/paths", "/api/v1/requests: {post: null}"), "POST /api/v1/requests was removed"),
        (OpenApi(LIST, "operationId: other"), "GET /api/v1/requests changed its operationId"),
        (OpenApi(LIST, "responses: {'200': null}"), "GET /api/v1/requests 200 was removed"),
        (OpenApi(LIST, "responses: {'200': {content: {application/json: null}}}"), "200 lost application/json"),
        (OpenApi(LIST, "requestBody: {required: true}"), "GET /api/v1/requests body is newly required"),
        (OpenApi(TEAM_PARAMETER, "name: owner"), "query team was removed"),
        (OpenApi(TEAM_PARAMETER, "required: true"), "query team is newly required"),
        (OpenApi(TEAM_PARAMETER, "schema: {type: integer}"), "query team changed type"),
        (OpenApi("/components", "securitySchemes: {token: null}"), "components.securitySchemes.token was removed"),
        (Component("Order", "properties: {reason: null}"), "POST /api/v1/requests body.reason was removed"),
        (Component("Order", "properties: {reason: {type: string}}"), "body.reason changed type"),
        (Component("Order", "properties: {name: {maxLength: 5}}"), "body.name has a stricter maxLength"),
        (Component("Order", "required: [offering, team, name, reason]"), "body.reason is newly required"),
        (Component("Resource", "properties: {outputs: null}"), "200.outputs was removed"),
        (Component("Resource", "properties: {revision: {type: string}}"), "200.revision changed type"),
        (Component("Resource", "properties: {name: {type: [string, 'null']}}"), "200.name changed type"),
        (Component("Resource", "properties: {created_at: {format: date}}"), "200.created_at changed format"),
        (Component("Resource", "required: [id]"), "200.health is no longer always present"),
        (Component("State", "enum: [queued]"), "200.items[].state lost the value \"failed\""),
        // These two are reached through `allOf` and through `oneOf`.
        (Component("Terms", "properties: {cautions: {items: {type: object}}}"), "202.cautions[] changed type"),
        (Component("Changes", "properties: {inputs: null}"), "202.changes.inputs was removed"),

        (Crd("", "Team: null"), "Team was removed"),
        (Crd("/Team/spec", "scope: Namespaced"), "Team changed /scope"),
        (Crd("/DevEnvironment/spec/names", "shortNames: []"), "DevEnvironment lost the name \"devenv\""),
        (Crd("/Team/spec/versions/0", "served: false"), "Team v1alpha1 is no longer served"),
        (Crd("/Team/spec/versions/0", "subresources: null"), "Team v1alpha1 lost the subresource status"),
        (Database("spec: {properties: {copyTo: null}}"), "Database v1alpha1.spec.copyTo was removed"),
        (Database("spec: {properties: {copyTo: {type: string}}}"), "spec.copyTo changed type"),
        (Database("spec: {properties: {size: {enum: [small, medium]}}}"), "spec.size lost the value \"large\""),
        (Database("spec: {properties: {server: {enum: [local]}}}"), "spec.server has a stricter enum"),
        (Database("spec: {required: [server]}"), "spec.server is newly required"),
        (Database("status: {properties: {host: null}}"), "status.host was removed"),

        (Values("ingress: {className: null}"), "values.yaml .ingress.className was removed"),
        (Values("adminGroups: admins"), "values.yaml .adminGroups changed type"),
        (ValuesSchema("properties: {gitOnlyPolicy: null}"), "values.schema.json .gitOnlyPolicy was removed"),
        (ValuesSchema("properties: {adminGroups: {items: {type: object}}}"), ".adminGroups[] changed type"),
        (ValuesSchema("properties: {global: {additionalProperties: false}}"), ".global no longer accepts other fields"),
        (ValuesSchema("required: [url, image, oidc, secretName]"), ".secretName is newly required"),

        (Help("automat audit verify [", "automat audit check ["), "automat audit verify was removed"),
        (Help("--orphan", "--forget"), "automat delete --orphan was removed"),
        (Help("-w, --wait", "    --wait"), "automat request --wait lost -w"),
        (Help("AUTOMAT_CATALOG_SELECTOR", "AUTOMAT_SELECTOR"), "serve --catalog-selector lost AUTOMAT_CATALOG_SELECTOR"),
        (Help("--orphan", "--orphan <BOOL>"), "automat delete --orphan now takes a value"),
        (Help("--timeout <TIME>", "--timeout"), "automat delete --timeout no longer takes a value"),
        (Help("values: text, json", "values: text"), "automat serve --log-format lost the value json"),
        (Help("values: bash, ", "values: "), "automat completions argument 1 lost the value bash"),
        (Help("automat serve [OPTIONS]", "automat serve [OPTIONS] --url <URL>"), "automat serve --url is newly required"),
        (Help("  [TOKEN]  ", "  <TOKEN>  "), "automat login argument 2 is newly required"),
        (Help("  <ACTION>  \n", ""), "automat run argument 2 was removed"),
        (Help("<FILE>...", "<FILE>"), "automat health argument 1 no longer takes several values"),
    ];
    let released = Interfaces::of(&Release::all()[0]);
    let mut missed = Vec::new();
    for (edit, expected) in cases {
        let breaks = edit.breaks(&released);
        if !breaks.iter().any(|line| line.contains(expected)) {
            missed.push(format!("{expected:?} is not among {breaks:?}"));
        }
    }
    assert!(missed.is_empty(), "{}", missed.join("\n"));
}

async fn additions_are_not_breaks() {
    use Edit::*;
    let edits = [
        OpenApi("/paths", "/api/v1/stacks: {get: {parameters: [{name: team, in: query, required: true}]}}"),
        OpenApi(LIST, "{description: Other words, responses: {'304': {}}}"),
        Component("Order", "{properties: {stage: {type: string}}, required: [offering]}"),
        Component("Resource", "properties: {stage: {type: string}, behind: {type: string}}"),
        Component("Scope", "enum: [read, write, admin]"),
        Crd("", "Stack: {spec: {scope: Cluster}}"),
        Database("spec: {properties: {tier: {type: string, default: gold}}, required: [tier]}"),
        Database("spec: {properties: {replica: {type: object, required: [zone]}}}"),
        Values("{portal: {replicas: 3}, stages: []}"),
        ValuesSchema("properties: {stages: {type: array}, secretName: {minLength: null}}"),
        Help("      --orphan", "      --force  Skip the checks [env: AUTOMAT_FORCE=]\n      --orphan"),
        Help("How long to wait in all", "The timeout"),
        Help("<OFFERING/NAME>", "<RESOURCE>"),
        Help("values: text, json", "values: text, json, logfmt"),
    ];
    let released = Interfaces::of(&Release::all()[0]);
    for edit in edits {
        assert_eq!(edit.breaks(&released), [""; 0]);
    }
}
