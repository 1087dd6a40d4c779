//! A team's trust in the OIDC tokens of a pipeline or another workload.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Lets a workload act for the team with the short-lived token that it already has.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Trust {
    /// The caller's name in the history and the audit log.
    #[schemars(length(min = 1, max = 63))]
    pub name: String,
    /// Exactly as in the token's iss claim. It must use https, except on loopback.
    pub issuer: String,
    /// CEL over `claims` that must be true, such as claims.repository == 'example/payments'.
    pub when: String,
    /// Left out: all of them.
    pub offerings: Option<Vec<String>>,
    /// Left out: those that are open to every member.
    pub stages: Option<Vec<String>>,
    /// Whether it can read credentials and logs.
    #[serde(default)]
    pub credentials: bool,
    /// Whether it reaches only the resources that this entry has created.
    #[serde(default)]
    pub own_only: bool,
    /// The claim that names who started the job. That person cannot approve its requests.
    pub triggered_by: Option<String>,
}
