//! `PlatformPolicy`: requirements that are stated once, for every offering that they match.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ApprovalRule, ApprovedOperation, Conditions, Lifetime, Rule, WebhookReceiver};

/// Requirements for every request that it matches, in addition to those of the offering.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "automat.internal",
    version = "v1alpha1",
    kind = "PlatformPolicy",
    plural = "platformpolicies",
    status = "Conditions",
    category = "automat",
    doc = "Requirements for every request that it matches, in addition to those of the offering.",
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Message","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].message"}"#
)]
pub struct PlatformPolicySpec {
    /// Every list that is given must match. Left out: every request.
    #[serde(default, rename = "match")]
    pub matches: PolicyMatch,
    /// Who must agree. Every entry that matches applies.
    #[serde(default)]
    pub approvals: Vec<PolicyApproval>,
    /// What a request must satisfy.
    #[serde(default)]
    pub rules: Vec<Rule>,
    /// New resources start protected, and no policy's lifetime applies to them.
    #[serde(default)]
    pub protect: bool,
    /// For new resources and extensions. The strictest lifetime wins.
    pub lifetime: Option<Lifetime>,
    /// Is told of each request that waits for one of this policy's approvals.
    pub webhook: Option<WebhookReceiver>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PolicyMatch {
    #[schemars(length(min = 1))]
    pub stages: Option<Vec<String>>,
    #[schemars(length(min = 1))]
    pub teams: Option<Vec<String>>,
    #[schemars(length(min = 1))]
    pub offerings: Option<Vec<String>>,
    /// The categories of offerings, in any letter case.
    #[schemars(length(min = 1))]
    pub categories: Option<Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PolicyApproval {
    #[serde(flatten)]
    pub agreement: ApprovalRule,
    /// Left out: every request, except protecting, extending and expiry.
    #[schemars(length(min = 1))]
    pub operations: Option<Vec<ApprovedOperation>>,
}
