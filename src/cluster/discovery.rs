//! What the cluster serves, and what we may do there.

use k8s_openapi::{
    api::authorization::v1::{ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec},
    apimachinery::pkg::apis::meta::v1::APIResourceList,
};
use kube::{
    Api,
    api::{ListParams, PostParams},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Address, Cluster, Error, Result, absent_is_none, timely};
use crate::{
    catalog::{Problem, ProblemReason, Schema, names, starter::Right},
    crd::{OfferingSpec, Target},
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

    /// Lists of built-in kinds leave the kind out of their items.
    pub(super) fn items_of(&self, page: &mut Value) -> Vec<Value> {
        let mut items = page["items"].as_array_mut().map(std::mem::take).unwrap_or_default();
        items.iter_mut().for_each(|item| json_patch::merge(item, &json!(self.target)));
        items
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

/// What was asked for, or the problem that the answer showed.
pub type Finding<T> = std::result::Result<T, Problem>;

fn absent(Target { kind, api_version }: &Target) -> Problem {
    ProblemReason::KindNotInstalled.saying(format!(
        "The cluster has no {kind} in {api_version}. Install its CRD, or correct the target."
    ))
}

/// The kind that a CRD defines, in the given version or else the stored one.
pub fn offerable_in(definition: &Value, version: Option<&str>) -> Finding<(Kind, Schema)> {
    let (spec, text) = (&definition["spec"], |value: &Value| value.as_str().unwrap_or_default().to_owned());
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
    let found = found.ok_or_else(|| absent(&kind.target))?;
    offerable(kind, spec["scope"] == "Namespaced", &found["schema"]["openAPIV3Schema"])
}

fn offerable(kind: Kind, namespaced: bool, openapi: &Value) -> Finding<(Kind, Schema)> {
    let name = &kind.target.kind;
    if !namespaced {
        let message = format!(
            "{name} is cluster-scoped, so it cannot be kept within a team's namespace. Offer a namespaced kind that makes it."
        );
        return Err(ProblemReason::Invalid.saying(message));
    }
    let schema = Schema::of_object(openapi).map_err(|error| {
        ProblemReason::Invalid.saying(format!("The schema of {name} cannot be read: {error}"))
    })?;
    Ok((kind, schema))
}

impl Cluster {
    /// The kind and its schema, or why no offering can have it as a target.
    pub async fn offerable(&self, target: &Target) -> Result<Finding<(Kind, Schema)>> {
        let Some((kind, namespaced)) = self.discover(target).await? else { return Ok(Err(absent(target))) };
        Ok(match self.get(Kind::definitions().cluster_wide(&kind.full_name())).await? {
            Some(definition) => offerable_in(&definition, Some(target.version())),
            None => self
                .built_in_schema(target)
                .await?
                .map_or_else(|| Err(absent(target)), |openapi| offerable(kind, namespaced, &openapi)),
        })
    }

    /// The same for the CRD of that name, in the version that it stores.
    pub async fn defined_by(&self, name: &str) -> Result<Finding<(Kind, Schema)>> {
        let definitions = Kind::definitions();
        let names = self.names(&definitions, None, None).await?;
        let found = if names.iter().any(|known| known == name) {
            self.get(definitions.cluster_wide(name)).await?
        } else {
            None
        };
        Ok(found.map(|definition| offerable_in(&definition, None)).unwrap_or_else(|| {
            let suggestion = names::suggestion(name, names.iter().map(String::as_str));
            Err(ProblemReason::KindNotInstalled.saying(format!(
                "The cluster has no CRD called {name}; kubectl get crds lists them.{suggestion}"
            )))
        }))
    }

    /// Every right that the portal needs for an offering.
    pub async fn rights_for(&self, offering: &OfferingSpec) -> Result<Finding<Vec<Right>>> {
        let mut rights = Vec::new();
        for (target, is_made) in offering
            .targets()
            .cloned()
            .map(|target| (target, true))
            .chain(offering.read_kinds().map(|target| (target, false)))
        {
            match self.discover(&target).await? {
                None if is_made && offering.can_do_without(&target) => {}
                None => return Ok(Err(absent(&target))),
                Some((kind, _)) if is_made => rights.extend(Right::to_manage(&target, &kind.plural)),
                Some((kind, namespaced)) => rights
                    .push(Right { verbs: &["list"], ..Right::to_read(&target, &kind.plural, namespaced) }),
            }
        }
        for (target, subresource, verbs) in offering.further_uses() {
            let Some((kind, _)) = self.discover(&target).await? else { return Ok(Err(absent(&target))) };
            rights.push(Right::in_teams(&target, &format!("{}{subresource}", kind.plural), verbs));
        }
        if let Some(target) = offering.deciding_kind() {
            let Some((kind, _)) = self.discover(target).await? else { return Ok(Err(absent(target))) };
            rights.extend(Right::to_follow(target, &kind.plural));
        }
        Ok(Ok(rights))
    }

    /// The rights that fill in an offering's tree. It works without them.
    pub async fn rights_for_children(&self, offering: &OfferingSpec) -> Result<Vec<Right>> {
        let mut rights = Vec::new();
        for target in offering.child_kinds() {
            rights.extend(
                self.discover(&target)
                    .await?
                    .map(|(kind, namespaced)| Right::to_read(&target, &kind.plural, namespaced)),
            );
        }
        Ok(rights)
    }

    /// Up to `most` objects.
    pub async fn list(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        selector: Option<&str>,
        most: u32,
    ) -> Result<Vec<Value>> {
        let params = ListParams {
            label_selector: selector.map(Into::into),
            limit: Some(most),
            ..ListParams::default()
        };
        Ok(kind.items_of(&mut self.call(kind.requests(namespace).list(&params)).await?))
    }

    /// The names of up to a thousand objects.
    pub async fn names(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        selector: Option<&str>,
    ) -> Result<Vec<String>> {
        let params = ListParams {
            label_selector: selector.map(Into::into),
            limit: Some(1000),
            ..ListParams::default()
        };
        let list: Value = self.call(kind.requests(namespace).list_metadata(&params)).await?;
        Ok(list["items"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|item| Some(item["metadata"]["name"].as_str()?.into()))
            .collect())
    }

    /// The kind as the cluster serves it, and whether it is namespaced.
    pub async fn discover(&self, target: &Target) -> Result<Option<(Kind, bool)>> {
        let list: Option<APIResourceList> = match self.read(target, "").await {
            // One aggregated API that is down must not hold up the other offerings.
            Err(Error::Outage(cause)) if cause.contains("service unavailable") => None,
            list => list?,
        };
        let mut served = list.into_iter().flat_map(|list| list.resources);
        let found = served.find(|resource| resource.kind == target.kind && !resource.name.contains('/'));
        Ok(found
            .map(|resource| (Kind { target: target.clone(), plural: resource.name }, resource.namespaced)))
    }

    async fn built_in_schema(&self, target: &Target) -> Result<Option<Value>> {
        let document: Option<Value> = self.read(target, "/openapi/v3").await?;
        let Some(schemas) =
            document.as_ref().and_then(|document| document["components"]["schemas"].as_object())
        else {
            return Ok(None);
        };
        let identity = json!([{"group": target.group(), "kind": target.kind, "version": target.version()}]);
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

    /// Those of the right's verbs that we may not use, in a namespace or everywhere.
    pub async fn denied(&self, right: &Right, namespace: Option<&str>) -> Result<Vec<&'static str>> {
        let reviews = Api::<SelfSubjectAccessReview>::all(self.client.clone());
        let mut parts = right.plural.split('/').map(String::from);
        let (resource, subresource) = (parts.next(), parts.next());
        let (reviews, resource, subresource) = (&reviews, &resource, &subresource);
        let answers = right.verbs.iter().copied().map(|verb| async move {
            let attributes = ResourceAttributes {
                verb: Some(verb.into()),
                group: Some(right.group.clone()),
                resource: resource.clone(),
                subresource: subresource.clone(),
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
            Result::Ok((!review.status.is_some_and(|status| status.allowed)).then_some(verb))
        });
        Ok(futures::future::try_join_all(answers).await?.into_iter().flatten().collect())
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
