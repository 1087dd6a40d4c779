//! An offering's checks: objects that must run successfully before a request can be approved.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Setting, Target};

/// A label on a check's object. Its value is the id of the request that is being checked.
pub const CHECK_LABEL: &str = "automat.internal/check-of";
/// The request's inputs as JSON, on a check's object.
pub const INPUTS_ANNOTATION: &str = "automat.internal/inputs";

/// An object that runs to an end, such as a Job. It is made before approval, and removed afterwards.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    pub name: String,
    pub title: Option<String>,
    /// CEL. Left out: for every new resource, change and adoption.
    pub when: Option<String>,
    pub target: Target,
    #[serde(default)]
    pub set: Vec<Setting>,
    /// Counted from when its object is made. Left out: 10m.
    pub timeout: Option<String>,
    #[serde(flatten)]
    pub judging: CheckResultRules,
}

/// CEL over the check's `object`, where the general rules of health are not enough.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CheckResultRules {
    pub succeeded: Option<String>,
    pub failed: Option<String>,
    pub message: Option<String>,
}
