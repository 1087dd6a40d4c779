//! `DevEnvironment`: an isolated namespace with a quota, and an optional database, monitoring and DNS name.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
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
    /// Scales Deployments and StatefulSets to zero and suspends CronJobs, until it is turned off. With a schedule, a change of
    /// this value holds until the next scheduled change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub asleep: Option<bool>,
    /// Any new value makes asleep count as changed, so that it can override the schedule a second time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sleep_request: Option<String>,
    /// When the environment is awake. It sleeps at all other times.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schedule: Option<SleepSchedule>,
}

const TIME_OF_DAY: &str = "^([01]?[0-9]|2[0-3]):[0-5][0-9]$";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SleepSchedule {
    /// The days on which it wakes. Left out: Monday to Friday.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = 7))]
    pub days: Vec<Day>,
    /// A time of day, such as 08:00.
    #[schemars(regex(pattern = TIME_OF_DAY))]
    pub wake_at: String,
    /// A time of day, such as 19:00. If it is not later than the waking time, the environment sleeps on the next day.
    #[schemars(regex(pattern = TIME_OF_DAY))]
    pub sleep_at: String,
    /// An IANA time zone, such as Europe/Berlin. The schedule follows its daylight-saving time.
    pub time_zone: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Day {
    Mon,
    Tue,
    Wed,
    Thu,
    Fri,
    Sat,
    Sun,
}

/// The last change of spec.asleep or spec.sleepRequest that the controller has seen.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ManualSleep {
    pub asleep: bool,
    pub request: Option<String>,
    /// When the controller saw it. It is removed once the schedule has taken over again.
    pub since: Option<Time>,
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
    pub manual_sleep: Option<ManualSleep>,
    /// When the schedule next wakes the environment, or puts it to sleep.
    pub next_change_at: Option<Time>,
    /// What was asked for and cannot be had.
    #[serde(default)]
    pub notes: Vec<String>,
}
