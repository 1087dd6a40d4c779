//! `Team`: its members, namespace, stages, quota, webhooks and trust entries.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Conditions, LOCAL_CLUSTER, Stage, Trust};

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
    /// In the order of promotion. A team that has stages can have new resources only in them.
    #[serde(default)]
    #[schemars(length(max = 20), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    #[schemars(extend("x-kubernetes-validations" = [{
        "rule": "self.all(a, self.exists_one(b, a.__namespace__ == b.__namespace__ && a.cluster == b.cluster))",
        "message": "Two stages cannot share a namespace on one cluster."
    }]))]
    pub stages: Vec<Stage>,
    /// For all of its stages together.
    pub quota: Option<Quota>,
    /// The clusters on which it may use its own namespace. Left out: local.
    pub clusters: Option<Vec<String>>,
    /// For the offerings that have no delivery of their own. Left out: applied directly.
    pub delivery: Option<super::Delivery>,
    /// Where the team's notifications go besides the portal and email.
    #[serde(default)]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub webhooks: Vec<Webhook>,
    /// The pipelines and other workloads that may act for the team. The first entry that accepts a token applies.
    #[serde(default)]
    #[schemars(length(max = 50), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub trust: Vec<Trust>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Webhook {
    pub name: String,
    #[serde(flatten)]
    pub receiver: WebhookReceiver,
    /// Left out: all of them.
    pub events: Option<Vec<Event>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WebhookReceiver {
    /// A Secret in Automat's namespace with the key url, and for the standard format signingSecret.
    pub secret: String,
    #[serde(default)]
    pub format: WebhookFormat,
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
    Expired,
    BreakGlass,
    Shared,
    Test,
}

/// What a team or a stage may have at once, open requests included.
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
    /// Whether the team may use its own namespace on the cluster.
    pub fn lists_cluster(&self, cluster: &str) -> bool {
        self.clusters
            .as_ref()
            .map_or(cluster == LOCAL_CLUSTER, |clusters| clusters.iter().any(|open| open == cluster))
    }

    pub fn may_use(&self, cluster: &str) -> bool {
        self.lists_cluster(cluster) || self.stages.iter().any(|stage| stage.cluster == cluster)
    }

    pub fn stage(&self, name: &str) -> Option<&Stage> {
        self.stages.iter().find(|stage| stage.name == name)
    }

    pub fn stage_at(&self, cluster: &str, namespace: &str) -> Option<&Stage> {
        self.stages.iter().find(|stage| stage.cluster == cluster && stage.namespace == namespace)
    }

    /// The namespaces that the team claims on the cluster, its own first. It always has that one on the local cluster.
    pub fn namespaces_on(&self, cluster: &str) -> impl Iterator<Item = &str> {
        let own =
            (cluster == LOCAL_CLUSTER || self.lists_cluster(cluster)).then_some(self.namespace.as_str());
        let stages = self.stages.iter().filter(move |stage| stage.cluster == cluster);
        let of_stages =
            stages.map(|stage| stage.namespace.as_str()).filter(move |namespace| Some(*namespace) != own);
        own.into_iter().chain(of_stages)
    }

    /// Where a database in this namespace may copy its Secret to. The team's list serves only its own namespace.
    pub fn application_namespaces_at(&self, cluster: &str, namespace: &str) -> Vec<String> {
        let of_team = if namespace == self.namespace { &self.application_namespaces[..] } else { &[] };
        let of_stage =
            self.stage_at(cluster, namespace).map_or(&[][..], |stage| &stage.application_namespaces);
        [of_team, of_stage].concat()
    }

    /// The groups that get access to the dev environments in this namespace, as the API server spells them.
    pub fn kubernetes_groups_at(&self, cluster: &str, namespace: &str) -> Vec<String> {
        let everyone = || self.kubernetes_groups.clone().unwrap_or_else(|| self.groups());
        match self.stage_at(cluster, namespace) {
            None if self.stages.is_empty() => everyone(),
            None => Vec::new(),
            Some(Stage { kubernetes_groups: Some(groups), .. }) => groups.clone(),
            Some(stage) => match stage.readers() {
                None => everyone(),
                // The API server spells groups differently, and the stage does not say how.
                Some(_) if self.kubernetes_groups.is_some() => Vec::new(),
                // RBAC cannot say "in this group and in the team", and any other group may reach beyond the team.
                Some(readers) => self.groups().into_iter().filter(|group| readers.contains(group)).collect(),
            },
        }
    }

    /// Whether every member is in one of the groups. `None` stands for every member.
    pub fn includes_every_member(&self, groups: Option<&[String]>) -> bool {
        groups.is_none_or(|groups| {
            !self.members.is_empty() && self.members.iter().all(|group| groups.contains(group))
        })
    }

    /// The groups of its members and approvers.
    pub fn groups(&self) -> Vec<String> {
        [&self.members[..], &self.approvers[..]].concat()
    }
}

impl Team {
    /// The team that owns a namespace. A team's own namespace comes before another's stage, and then the older team wins.
    pub fn owner_of_namespace<'a>(
        cluster: &str,
        namespace: &str,
        teams: impl IntoIterator<Item = &'a Team>,
    ) -> Option<&'a Team> {
        let claimants = teams
            .into_iter()
            .filter(|team| team.spec.namespaces_on(cluster).any(|claimed| claimed == namespace));
        claimants.min_by_key(|team| {
            (team.spec.namespace != namespace, &team.metadata.creation_timestamp, &team.metadata.name)
        })
    }
}
