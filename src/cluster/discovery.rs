//! What the cluster serves, and what we may do there.

use k8s_openapi::{
    api::authorization::v1::{ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec},
    apimachinery::pkg::apis::meta::v1::APIResourceList,
};
use kube::{Api, api::PostParams};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Address, Cluster, Error, Result, absent_is_none, timely};
use crate::{
    catalog::{Problem, ProblemReason, Schema},
    crd::Target,
};

/// A kind, with the name that it has in URLs.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Kind {
    #[serde(flatten)]
    pub target: Target,
    pub plural: String,
}

impl Kind {
    pub fn of<K: kube::Resource<DynamicType = ()>>() -> Self {
        Self::new(&K::api_version(&()), &K::kind(&()), &K::plural(&()))
    }

    pub fn new(api_version: &str, kind: &str, plural: &str) -> Self {
        Self { target: Target { api_version: api_version.into(), kind: kind.into() }, plural: plural.into() }
    }

    pub fn definitions() -> Self {
        Self::new("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions")
    }

    /// As kubectl and CRDs name it: `clusters.postgresql.cnpg.io`.
    pub fn full_name(&self) -> String {
        format!("{}.{}", self.plural, self.target.group()).trim_end_matches('.').into()
    }

    pub fn named<'a>(&'a self, namespace: &'a str, name: &'a str) -> Address<'a> {
        Address { kind: self, namespace: Some(namespace), name }
    }

    pub fn cluster_wide<'a>(&'a self, name: &'a str) -> Address<'a> {
        Address { kind: self, namespace: None, name }
    }
}

pub(super) fn api_path(target: &Target) -> String {
    format!("{}/{}", if target.group().is_empty() { "api" } else { "apis" }, target.api_version)
}

impl Cluster {
    /// The kind and its schema, or why no offering can have it as a target.
    pub async fn offerable(&self, target: &Target) -> Result<std::result::Result<(Kind, Schema), Problem>> {
        let Target { kind: name, api_version } = target;
        let absent = ProblemReason::KindNotInstalled.saying(format!(
            "The cluster has no {name} in {api_version}. Install its CRD, or correct the target."
        ));
        let found = match self.discover(target).await {
            // One aggregated API that is down must not hold up the other offerings.
            Err(Error::Outage(cause)) if cause.contains("service unavailable") => None,
            found => found?,
        };
        let Some((kind, namespaced)) = found else { return Ok(Err(absent)) };
        if !namespaced {
            let message = format!(
                "{name} is cluster-scoped, so it cannot be kept within a team's namespace. Offer a namespaced kind that makes it."
            );
            return Ok(Err(ProblemReason::Invalid.saying(message)));
        }
        let Some(openapi) = self.schema(&kind).await? else { return Ok(Err(absent)) };
        let unreadable =
            |error| ProblemReason::Invalid.saying(format!("The schema of {name} cannot be read: {error}"));
        Ok(Schema::of_object(&openapi).map(|schema| (kind, schema)).map_err(unreadable))
    }

    /// The kind as the cluster serves it, and whether it is namespaced.
    pub async fn discover(&self, target: &Target) -> Result<Option<(Kind, bool)>> {
        let list: Option<APIResourceList> = self.read(target, "").await?;
        let mut served = list.into_iter().flat_map(|list| list.resources);
        let found = served.find(|resource| resource.kind == target.kind && !resource.name.contains('/'));
        Ok(found
            .map(|resource| (Kind { target: target.clone(), plural: resource.name }, resource.namespaced)))
    }

    /// The OpenAPI schema of a whole object: from its CRD, or for a built-in kind from the API server.
    pub async fn schema(&self, kind: &Kind) -> Result<Option<Value>> {
        if let Some(mut definition) = self.get(Kind::definitions().cluster_wide(&kind.full_name())).await? {
            let mut versions = definition["spec"]["versions"].as_array_mut().into_iter().flatten();
            let version = versions.find(|version| version["name"] == kind.target.version());
            return Ok(version.map(|version| version["schema"]["openAPIV3Schema"].take()));
        }
        let document: Option<Value> = self.read(&kind.target, "/openapi/v3").await?;
        let Some(schemas) =
            document.as_ref().and_then(|document| document["components"]["schemas"].as_object())
        else {
            return Ok(None);
        };
        let identity = json!([{"group": kind.target.group(), "kind": kind.target.kind, "version": kind.target.version()}]);
        let root = schemas.values().find(|schema| schema["x-kubernetes-group-version-kind"] == identity);
        Ok(root.map(|root| structural(root, schemas, 0)))
    }

    async fn read<T: serde::de::DeserializeOwned>(&self, target: &Target, prefix: &str) -> Result<Option<T>> {
        // A mistyped apiVersion that makes no URL names nothing that is served.
        let Ok(request) = http::Request::get(format!("{prefix}/{}", api_path(target))).body(Vec::new())
        else {
            return Ok(None);
        };
        absent_is_none(self.call(Ok(request)).await)
    }

    /// Those of `verbs` that we may not use on `kind`, in a namespace or everywhere.
    pub async fn denied<'a>(
        &self,
        verbs: &[&'a str],
        kind: &Kind,
        namespace: Option<&str>,
    ) -> Result<Vec<&'a str>> {
        let reviews = Api::<SelfSubjectAccessReview>::all(self.client.clone());
        let mut denied = Vec::new();
        for verb in verbs {
            let attributes = ResourceAttributes {
                verb: Some((*verb).into()),
                group: Some(kind.target.group().into()),
                resource: Some(kind.plural.clone()),
                namespace: namespace.map(Into::into),
                ..ResourceAttributes::default()
            };
            let spec =
                SelfSubjectAccessReviewSpec { resource_attributes: Some(attributes), ..Default::default() };
            let review = timely(
                reviews
                    .create(&PostParams::default(), &SelfSubjectAccessReview { spec, ..Default::default() }),
            )
            .await?;
            denied.extend((!review.status.is_some_and(|status| status.allowed)).then_some(*verb));
        }
        Ok(denied)
    }
}

/// A built-in kind's schema as a CRD would have it: with references written out.
fn structural(schema: &Value, schemas: &serde_json::Map<String, Value>, depth: usize) -> Value {
    let reference = schema["$ref"].as_str().or(schema["allOf"][0]["$ref"].as_str());
    let name = reference.and_then(|reference| reference.rsplit('/').next());
    let mut resolved = match name.and_then(|name| schemas.get(name)) {
        Some(referred) if referred["oneOf"].is_array() => {
            json!({"x-kubernetes-int-or-string": true, "format": name.filter(|name| name.ends_with(".Quantity")).map(|_| "quantity")})
        }
        // A few types contain themselves.
        Some(_) if depth > 16 => json!({"x-kubernetes-preserve-unknown-fields": true}),
        referred => referred.unwrap_or(schema).clone(),
    };
    let Some(keywords) = resolved.as_object_mut() else { return resolved };
    // These are Go's zero values, not defaults that the API server fills in.
    keywords.shift_remove("default");
    keywords.extend(schema.get("description").map(|description| ("description".into(), description.clone())));
    let says_nothing = keywords.get("type").is_some_and(|type_| type_ == "object")
        && !keywords.contains_key("properties")
        && !keywords.contains_key("additionalProperties");
    keywords.extend(says_nothing.then(|| ("x-kubernetes-preserve-unknown-fields".into(), json!(true))));
    for (keyword, value) in keywords {
        let nested: Vec<_> = match (keyword.as_str(), value) {
            ("properties", Value::Object(properties)) => properties.values_mut().collect(),
            ("items" | "additionalProperties", value) => vec![value],
            _ => continue,
        };
        nested.into_iter().for_each(|nested| *nested = structural(nested, schemas, depth + 1));
    }
    resolved
}
