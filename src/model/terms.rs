//! What a request is stored with besides its inputs and steps. Stored JSON must stay readable.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::{
    Conflict, NamedPerson, ResourceId, Result, Time,
    live::LiveChange,
    stack::{PlannedComponent, StackApproval},
    text_enum,
};
use crate::{catalog::Note, crd::GitDestination, values::Difference};

/// What only some operations have.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Terms {
    /// The action that it runs, or that asked for it.
    pub action: Option<String>,
    /// Whether that action is a part of a deletion that is under way.
    pub while_deleting: bool,
    /// How it differs from the revision before.
    pub changes: Option<Changes>,
    /// Each live value that delivery changes or removes. Delivery updates those that have changed since the request.
    pub live_changes: Vec<LiveChange>,
    /// Whether the resource is as requested already. Such a request is delivered at once, and creates no revision.
    pub unchanged: bool,
    /// Null where it is applied directly.
    pub git: Option<InGit>,
    /// The secret inputs that it gives a new value. If it fails before they are stored, a retry needs them again.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub secret_inputs: Vec<String>,
    /// What the offering warns of.
    pub cautions: Vec<String>,
    /// Whether the offering marks one of the cautions as destructive. A protected resource refuses such a change.
    pub destructive: bool,
    /// Texts that are approved with it. It fails if one has changed by delivery.
    pub evidence: Vec<Note>,
    /// Counted from delivery.
    pub lifetime_seconds: Option<u64>,
    /// The platform policies that it was checked against, each with its version.
    pub policies: BTreeMap<String, String>,
    /// The platform policy that limits the lifetime.
    pub lifetime_policy: Option<String>,
    /// The platform policy by which the resource starts protected.
    pub protected_by: Option<String>,
    /// Another of the team's stages, from which it takes data.
    pub source_stage: Option<String>,
    pub share: Option<Share>,
    /// The revision in an earlier stage that its inputs come from.
    pub promotion: Option<Promotion>,
    /// Only for a stack: what becomes of each component, in order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub components: Option<Vec<PlannedComponent>>,
    /// Only for a component's request that its stack has submitted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stack: Option<StackApproval>,
    /// The new end that an extension gives.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub expires_at: Option<Time>,
}

/// The revision that a resource's inputs were promoted from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Promotion {
    pub resource_id: ResourceId,
    pub revision: i32,
    pub stage: String,
}

/// A person who may see one resource and reveal its credentials.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Share {
    pub person: NamedPerson,
    #[schema(value_type = String, format = DateTime)]
    pub until: Time,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Changes {
    pub inputs: Vec<Difference>,
    pub objects: Vec<ObjectChange>,
    pub monthly_cost_before: Option<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ObjectChange {
    /// Its kind and name.
    pub object: String,
    pub fate: Fate,
    pub fields: Vec<Difference>,
}

text_enum! {
    pub enum Fate {
        Added,
        Changed,
        Removed,
    }
}

/// What a resource becomes through a request that makes a revision.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Revised {
    pub inputs: Value,
    pub refers_to: Vec<ResourceId>,
    pub offering_version: String,
    /// The requester as expressions saw them, so that the manifests can be rendered again.
    pub requester: Value,
    pub promoted_from: Option<Promotion>,
}

/// Where something is in Git.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct InGit {
    /// As in the offering's or the team's `delivery.git`.
    #[schema(value_type = Object)]
    pub destination: GitDestination,
    pub commit: Option<String>,
    pub commit_url: Option<String>,
    pub pull_request: Option<u64>,
    pub pull_request_url: Option<String>,
}

impl Share {
    pub fn must_not_have_ended(&self, now: Time) -> Result<()> {
        if self.until > now {
            return Ok(());
        }
        Err(Conflict::WrongState
            .because("The share's end has passed while it waited. Cancel this request, and share it again."))
    }
}

impl Terms {
    /// Empty unless the request is a stack's.
    pub fn planned_components(&self) -> &[PlannedComponent] {
        self.components.as_deref().unwrap_or_default()
    }

    /// The changes that are not among the recorded ones.
    pub fn unrecorded<'a>(&self, changes: &'a [LiveChange]) -> Vec<&'a LiveChange> {
        changes.iter().filter(|change| !self.live_changes.contains(change)).collect()
    }

    /// Records the changes, each in place of an earlier record for the same value.
    pub fn record(&mut self, changes: &[LiveChange]) {
        let is_replaced = |earlier: &LiveChange| {
            changes.iter().any(|change| (&change.object, &change.path) == (&earlier.object, &earlier.path))
        };
        self.live_changes.retain(|earlier| !is_replaced(earlier));
        self.live_changes.extend_from_slice(changes);
    }
}

impl InGit {
    pub fn short_commit(&self) -> Option<&str> {
        self.commit.as_ref()?.get(..8)
    }
}
