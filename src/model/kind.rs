//! Names a kind, and one object of a kind, in the way that the API server's URLs need.

use serde::{Deserialize, Serialize};

use crate::crd::Target;

/// A kind, with the plural name that it has in URLs.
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

    pub fn crds() -> Self {
        Self::new("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions")
    }

    pub fn in_version(&self, api_version: &str) -> Self {
        Self::new(api_version, &self.target.kind, &self.plural)
    }

    /// The name that kubectl and CRDs use, such as `clusters.postgresql.cnpg.io`.
    pub fn full_name(&self) -> String {
        format!("{}.{}", self.plural, self.target.group()).trim_end_matches('.').into()
    }

    /// An empty namespace is that of a cluster-scoped object.
    pub fn in_namespace<'a>(&'a self, namespace: &'a str, name: &'a str) -> ObjectRef<'a> {
        ObjectRef { kind: self, namespace: Some(namespace).filter(|namespace| !namespace.is_empty()), name }
    }

    pub fn cluster_scoped<'a>(&'a self, name: &'a str) -> ObjectRef<'a> {
        ObjectRef { kind: self, namespace: None, name }
    }
}

/// Identifies one object in a cluster.
#[derive(Clone, Copy)]
pub struct ObjectRef<'a> {
    pub kind: &'a Kind,
    pub namespace: Option<&'a str>,
    pub name: &'a str,
}
