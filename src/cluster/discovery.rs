//! Discovery: which kinds a cluster serves, and their schemas.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResourceList;
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use super::{
    client::{Cluster, not_found_as_none},
    error::Result,
    kind::api_path,
};
use crate::{
    catalog::{Problem, ProblemReason, Schema, names},
    crd::Target,
    health::Hints,
    model::Kind,
};

/// Some built-in types contain themselves, so references are inlined only to this depth.
const MAX_SCHEMA_DEPTH: usize = 16;

/// The result of a lookup that the cluster answered: the value, or the problem that it shows in an offering.
pub type Lookup<T> = std::result::Result<T, Problem>;

pub(super) fn kind_not_installed(Target { kind, api_version }: &Target) -> Problem {
    ProblemReason::KindNotInstalled.because(format!(
        "The cluster has no {kind} in {api_version}. Install its CRD, or correct the target."
    ))
}

/// The kind that a CRD defines and its schema, in the given version or else in the storage version.
pub fn kind_from_crd(definition: &Value, version: Option<&str>) -> Lookup<(Kind, Schema)> {
    let spec = &definition["spec"];
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let served = spec["versions"].as_array().into_iter().flatten().filter(|served| served["served"] == true);
    let found = served
        .filter(|served| version.is_none_or(|version| served["name"] == version))
        .max_by_key(|served| served["storage"] == true);
    let version = found.map_or(version.unwrap_or_default().into(), |found| text(&found["name"]));
    let kind = Kind::new(
        &format!("{}/{version}", text(&spec["group"])),
        &text(&spec["names"]["kind"]),
        &text(&spec["names"]["plural"]),
    );
    let found = found.ok_or_else(|| kind_not_installed(&kind.target))?;
    let (kind, schema) =
        with_schema(kind, spec["scope"] == "Namespaced", &found["schema"]["openAPIV3Schema"])?;
    Ok((kind, Schema { health_hints: Some(Hints::of_crd_version(found).into()), ..schema }))
}

fn with_schema(kind: Kind, namespaced: bool, openapi: &Value) -> Lookup<(Kind, Schema)> {
    let name = &kind.target.kind;
    let schema = Schema::of_object(openapi).map_err(|error| {
        ProblemReason::Invalid.because(format!("The schema of {name} cannot be read: {error}"))
    })?;
    Ok((kind, Schema { is_cluster_scoped: !namespaced, ..schema }))
}

impl Cluster {
    /// Looks up a target's kind and schema, or the reason why an offering cannot use it.
    pub async fn offerable_kind(&self, target: &Target) -> Result<Lookup<(Kind, Schema)>> {
        let Some((kind, namespaced)) = self.discover(target).await? else {
            return Ok(Err(match self.discover_other_version(target).await? {
                Some((served, _)) => ProblemReason::KindNotInstalled.because(format!(
                    "The cluster has no {} in {}, but serves it in {}. Change the target's apiVersion.",
                    target.kind, target.api_version, served.target.api_version
                )),
                None => kind_not_installed(target),
            }));
        };
        if let Some(definition) = self.get(Kind::crds().cluster_scoped(&kind.full_name())).await? {
            return Ok(kind_from_crd(&definition, Some(target.version())));
        }
        Ok(match self.built_in_schema(target).await? {
            Some(openapi) => with_schema(kind, namespaced, &openapi),
            None => Err(kind_not_installed(target)),
        })
    }

    /// Like `offerable_kind`, for the storage version of the CRD called `name`.
    pub async fn kind_of_crd(&self, name: &str) -> Result<Lookup<(Kind, Schema)>> {
        let definitions = Kind::crds();
        if let Some(definition) = self.get(definitions.cluster_scoped(name)).await? {
            return Ok(kind_from_crd(&definition, None));
        }
        let names = self.list_names(&definitions).await?;
        let suggestion = names::suggestion(name, names.iter().map(String::as_str));
        let message =
            format!("The cluster has no CRD called {name}; kubectl get crds lists them.{suggestion}");
        Ok(Err(ProblemReason::KindNotInstalled.because(message)))
    }

    /// The kind as the cluster serves it, and whether it is namespaced.
    pub async fn discover(&self, target: &Target) -> Result<Option<(Kind, bool)>> {
        let list: Option<APIResourceList> = match self.get_document(&format!("/{}", api_path(target))).await {
            // An aggregated API that is down must not block the offerings that do not use it.
            Err(error) if error.is_service_unavailable() => None,
            list => list?,
        };
        let mut served = list.into_iter().flat_map(|list| list.resources);
        let found = served.find(|resource| resource.kind == target.kind && !resource.name.contains('/'));
        Ok(found
            .map(|resource| (Kind { target: target.clone(), plural: resource.name }, resource.namespaced)))
    }

    async fn built_in_schema(&self, target: &Target) -> Result<Option<Value>> {
        let path = format!("/openapi/v3/{}", api_path(target));
        let Some(OpenApi { components: Components { schemas } }) = self.get_document(&path).await? else {
            return Ok(None);
        };
        let gvk = json!([{"group": target.group(), "kind": target.kind, "version": target.version()}]);
        let root = schemas
            .values()
            .filter_map(|schema| parse(schema))
            .find(|schema| schema["x-kubernetes-group-version-kind"] == gvk);
        Ok(root.map(|root| to_structural(&root, &schemas, 0)))
    }

    pub(super) async fn get_document<T: serde::de::DeserializeOwned>(&self, path: &str) -> Result<Option<T>> {
        // A mistyped apiVersion may not be valid in a URL. The cluster cannot serve such a version.
        let Ok(request) = http::Request::get(path).body(Vec::new()) else { return Ok(None) };
        not_found_as_none(self.call(Ok(request)).await)
    }
}

/// The OpenAPI document of one API version. Parsed whole, the core `v1` document would take many MiB.
#[derive(Default, Deserialize)]
#[serde(default)]
struct OpenApi {
    components: Components,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Components {
    schemas: Schemas,
}

type Schemas = BTreeMap<String, Box<RawValue>>;

fn parse(schema: &RawValue) -> Option<Value> {
    serde_json::from_str(schema.get()).ok()
}

/// Converts a built-in kind's OpenAPI schema to the structural form of a CRD's, with references inlined.
fn to_structural(schema: &Value, schemas: &Schemas, depth: usize) -> Value {
    let reference = schema["$ref"].as_str().or(schema["allOf"][0]["$ref"].as_str());
    let name = reference.and_then(|reference| reference.rsplit('/').next());
    let mut resolved = match name.and_then(|name| parse(schemas.get(name)?)) {
        Some(referred) if referred["oneOf"].is_array() => {
            let is_quantity = name.is_some_and(|name| name.ends_with(".Quantity"));
            let format = if is_quantity { Some("quantity") } else { None };
            json!({"x-kubernetes-int-or-string": true, "format": format})
        }
        Some(_) if depth > MAX_SCHEMA_DEPTH => json!({"x-kubernetes-preserve-unknown-fields": true}),
        referred => referred.unwrap_or_else(|| schema.clone()),
    };
    let Some(keywords) = resolved.as_object_mut() else { return resolved };
    // Defaults in built-in schemas are Go's zero values, not values that the API server fills in.
    keywords.shift_remove("default");
    if let Some(description) = schema.get("description") {
        keywords.insert("description".into(), description.clone());
    }
    keywords.insert("x-automat-format-check".into(), json!("Automat"));
    let is_free_form = keywords.get("type").is_some_and(|type_| type_ == "object")
        && !keywords.contains_key("properties")
        && !keywords.contains_key("additionalProperties");
    if is_free_form {
        keywords.insert("x-kubernetes-preserve-unknown-fields".into(), json!(true));
    }
    for (keyword, value) in keywords {
        let nested: Vec<_> = match (keyword.as_str(), value) {
            ("properties", Value::Object(properties)) => properties.values_mut().collect(),
            ("items" | "additionalProperties", value) => vec![value],
            _ => continue,
        };
        for child in nested {
            *child = to_structural(child, schemas, depth + 1);
        }
    }
    resolved
}
