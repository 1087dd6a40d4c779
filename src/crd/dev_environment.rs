//! `DevEnvironment`: an isolated namespace with a quota, and an optional database, monitoring and DNS name.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Conditions, Size};

/// A fenced namespace for a team to work in.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "automat.internal",
    version = "v1alpha1",
    kind = "DevEnvironment",
    namespaced,
    status = "DevEnvironmentStatus",
    category = "automat",
    shortname = "devenv",
    doc = "A fenced namespace for a team to work in.",
    printcolumn = r#"{"name":"Size","type":"string","jsonPath":".spec.size"}"#,
    printcolumn = r#"{"name":"Environment","type":"string","jsonPath":".status.namespace"}"#,
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].reason"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct DevEnvironmentSpec {
    /// Sets the quota: 2 CPUs and 4 GiB for small, 4 and 8 for medium, 8 and 16 for large.
    #[serde(default)]
    pub size: Size,
    /// Adds a PostgreSQL database, with its connection details in the Secret "database".
    #[serde(default)]
    pub database: bool,
    /// A DatabaseBackup of the team that the database starts as a copy of.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"))]
    pub from_backup: Option<String>,
    /// Has Prometheus scrape the port called "metrics" of every pod.
    #[serde(default)]
    pub monitoring: bool,
    /// Gives the environment a DNS name.
    #[serde(default)]
    pub dns: bool,
    /// Scales Deployments and StatefulSets to zero and suspends CronJobs, until it is turned off.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub asleep: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DevEnvironmentStatus {
    #[serde(flatten)]
    pub conditions: Conditions,
    pub namespace: Option<String>,
    /// Proves that the namespace is this environment's, even after its labels were edited.
    pub namespace_uid: Option<String>,
    /// The groups that have access. They keep it if their Team is deleted.
    pub groups: Option<Vec<String>>,
    /// The Secret with the kubeconfig, beside this object.
    pub secret: Option<String>,
    /// The Database beside this object. Set once it has been made.
    pub database: Option<String>,
    /// The DNS name, while it is published.
    pub hostname: Option<String>,
    /// Whether it has a PodMonitor.
    #[serde(default)]
    pub monitored: bool,
    #[serde(default)]
    pub asleep: bool,
    /// What was asked for and cannot be had.
    #[serde(default)]
    pub notes: Vec<String>,
}
