//! The destinations of approved manifests: remote clusters and Git repositories.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Conditions;

/// The name of the cluster that Automat itself runs on.
pub const LOCAL_CLUSTER: &str = "local";

/// A further cluster that Automat delivers to.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, kube::KubeSchema)]
#[kube(
    group = "automat.internal",
    version = "v1alpha1",
    kind = "RemoteCluster",
    status = "Conditions",
    category = "automat",
    doc = "A further cluster that Automat delivers to.",
    validation = Rule::new("self.metadata.name != 'local' && self.metadata.name.matches('^[a-z0-9-]{1,63}$')").message("Its name has up to 63 lowercase letters, digits and hyphens, and is not local."),
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Message","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].message"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct RemoteClusterSpec {
    /// A Secret in Automat's namespace with the key kubeconfig.
    pub kubeconfig_secret: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Delivery {
    /// Left out: applied directly.
    pub git: Option<GitDestination>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GitDestination {
    /// An http, https or file address, with no password in it.
    #[schemars(regex(pattern = r"^(https?://[^@\s]+|(file://)?/.+)$"))]
    pub url: String,
    #[serde(default = "main_branch")]
    #[schemars(regex(pattern = r"^[A-Za-z0-9_][-A-Za-z0-9_./]*$"))]
    pub branch: String,
    /// The folder that Automat writes in. Left out: the top of the repository.
    #[serde(default)]
    pub path: String,
    /// A Secret in Automat's namespace with a token as its password, and perhaps a username and ca.crt.
    pub secret: Option<String>,
    /// Left out: it pushes to the branch.
    pub pull_request: Option<PullRequests>,
    /// The author and committer of the commits, for a server whose push rules check them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub author: Option<Author>,
    /// Left out or true: an empty ConfigMap takes the place of a namespace's last manifest, so that the sync can prune that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub placeholder: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Author {
    #[serde(default = "automat")]
    #[schemars(regex(pattern = r"^[^<>\s][^<>\n]*$"))]
    pub name: String,
    #[schemars(regex(pattern = r"^[^<>@\s]+@[^<>@\s]+$"))]
    pub email: String,
}

impl Default for Author {
    fn default() -> Self {
        Self { name: automat(), email: "automat@automat.internal".into() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PullRequests {
    pub provider: Provider,
    /// Left out: the provider's usual one on the repository's host. A GitLab under a sub-path needs it.
    pub api_url: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    GitHub,
    GitLab,
    Gitea,
}

fn automat() -> String {
    "Automat".into()
}

fn main_branch() -> String {
    "main".into()
}
