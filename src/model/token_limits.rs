//! The limits of a token or a trust entry. They only narrow what its holder could otherwise do.
//!
//! The SQL function `reachable` repeats [`TokenLimits::must_cover`] for lists. A test holds the two together.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use super::{Error, Result, allow};
use crate::catalog::names::lists;

/// Stored tokens hold this, so its fields keep their names.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TokenLimits {
    /// Null for all of them. A stack's offering includes its components.
    pub offerings: Option<Vec<String>>,
    /// Null for all of them.
    pub stages: Option<Vec<String>>,
    /// Whether it can read credentials and logs.
    pub credentials: bool,
    /// Whether it reaches only the resources that it has created itself.
    pub own_only: bool,
}

impl Default for TokenLimits {
    fn default() -> Self {
        Self { offerings: None, stages: None, credentials: true, own_only: false }
    }
}

/// What limits look at in a resource.
pub struct Provenance {
    pub offering: String,
    pub stack_offering: Option<String>,
    pub stage: Option<String>,
    /// For a component, its stack's.
    pub creator: Option<Uuid>,
}

impl TokenLimits {
    /// Whether some of a team's resources are out of reach.
    pub fn narrow_reach(&self) -> bool {
        self.offerings.is_some() || self.stages.is_some() || self.own_only
    }

    pub fn must_cover(&self, resource: &Provenance, caller: Uuid) -> Result<()> {
        if !resource.stack_offering.as_ref().is_some_and(|stack| self.cover_offering(stack)) {
            self.must_cover_offering(&resource.offering)?;
        }
        self.must_cover_stage(resource.stage.as_deref())?;
        allow(
            !self.own_only || resource.creator == Some(caller),
            "This token is limited to the resources that it has created.",
        )
    }

    pub fn cover_offering(&self, offering: &str) -> bool {
        lists(&self.offerings, Some(offering))
    }

    pub fn must_cover_offering(&self, offering: &str) -> Result<()> {
        must_list("offering", &self.offerings, Some(offering))
    }

    /// A place that is in no stage is outside every list of stages.
    pub fn must_cover_stage(&self, stage: Option<&str>) -> Result<()> {
        must_list("stage", &self.stages, stage)
    }

    /// Such as "Only database. Only in dev. No credentials or logs." It is empty without limits.
    pub fn in_words(&self) -> String {
        let sentences = [
            self.offerings.as_ref().map(|names| format!("Only {}.", names.join(", "))),
            self.stages.as_ref().map(|names| format!("Only in {}.", names.join(", "))),
            self.own_only.then(|| "Only what it has created.".into()),
            (!self.credentials).then(|| "No credentials or logs.".into()),
        ];
        sentences.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }
}

fn must_list(what: &str, names: &Option<Vec<String>>, name: Option<&str>) -> Result<()> {
    if lists(names, name) {
        return Ok(());
    }
    Err(Error::Forbidden(match names.as_deref().unwrap_or_default() {
        [] => format!("This token may use no {what}."),
        [only] => format!("This token is limited to the {what} {only}."),
        names => format!("This token is limited to the {what}s {}.", names.join(", ")),
    }))
}
