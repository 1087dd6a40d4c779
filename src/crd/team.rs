//! `Team`: its members, namespace, quota and webhooks.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Conditions;

/// A group of people who share a namespace and the resources in it.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "automat.internal",
    version = "v1alpha1",
    kind = "Team",
    status = "Conditions",
    category = "automat",
    doc = "A group of people who share a namespace and the resources in it.",
    printcolumn = r#"{"name":"Namespace","type":"string","jsonPath":".spec.namespace"}"#,
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Message","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].message"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct TeamSpec {
    /// The name that people see.
    pub title: Option<String>,
    /// Where the team's objects go. No other team may have it.
    #[schemars(length(max = 63), regex(pattern = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"))]
    #[schemars(extend("x-kubernetes-validations" = [{"rule": "self == oldSelf", "message": "A team's namespace cannot change."}]))]
    pub namespace: String,
    /// Groups from the identity provider whose people may request and manage resources.
    #[serde(default)]
    pub members: Vec<String>,
    /// Groups whose people may also approve the team's requests.
    #[serde(default)]
    pub approvers: Vec<String>,
    /// The groups as the API server spells them. Left out: members and approvers.
    pub kubernetes_groups: Option<Vec<String>>,
    /// Namespaces where the team's applications run. A Database may keep a copy of its Secret in them.
    #[serde(default)]
    #[schemars(inner(length(max = 63), regex(pattern = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$")))]
    pub application_namespaces: Vec<String>,
    pub quota: Option<Quota>,
    /// The clusters that it may use. Left out: local.
    pub clusters: Option<Vec<String>>,
    /// For the offerings that have no delivery of their own. Left out: applied directly.
    pub delivery: Option<super::Delivery>,
    /// Where the team's notifications go besides the portal and email.
    #[serde(default)]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub webhooks: Vec<Webhook>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Webhook {
    pub name: String,
    /// A Secret in Automat's namespace with the key url, and for the standard format signingSecret.
    pub secret: String,
    #[serde(default)]
    pub format: WebhookFormat,
    /// Left out: all of them.
    pub events: Option<Vec<Event>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum WebhookFormat {
    #[default]
    Standard,
    Slack,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, sqlx::Type, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum Event {
    ApprovalNeeded,
    Decided,
    Ready,
    Failed,
    Degraded,
    Missing,
    Recovered,
    Drifted,
    Expiring,
    Test,
}

/// What the team may have at once, open requests included.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Quota {
    /// The most resources of each offering. One that is not listed has no limit.
    #[serde(default)]
    pub offerings: std::collections::BTreeMap<String, u32>,
    #[schemars(range(min = 0))]
    pub monthly_cost: Option<f64>,
}

impl TeamSpec {
    pub fn may_use(&self, cluster: &str) -> bool {
        self.clusters
            .as_ref()
            .map_or(cluster == super::LOCAL_CLUSTER, |clusters| clusters.iter().any(|open| open == cluster))
    }
    pub fn groups_in_kubernetes(&self) -> Vec<String> {
        self.kubernetes_groups.clone().unwrap_or_else(|| [&self.members[..], &self.approvers[..]].concat())
    }
}

impl Team {
    /// The team that owns `namespace`. If two teams claim it, the older one wins.
    pub fn owner_of_namespace<'a>(
        namespace: &str,
        teams: impl IntoIterator<Item = &'a Team>,
    ) -> Option<&'a Team> {
        let claimants = teams.into_iter().filter(|team| team.spec.namespace == namespace);
        claimants.min_by_key(|team| (&team.metadata.creation_timestamp, &team.metadata.name))
    }
}
