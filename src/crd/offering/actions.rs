//! An offering's actions: operations on an existing resource, such as a restart or a backup.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ApprovalRule, Field, Rule, Setting, Target};

/// A label on the objects that an action creates. It identifies the resource that the action was run on.
pub const CREATED_FOR_LABEL: &str = "automat.internal/made-for";
/// The id of the last request that patched an object. It keeps a repeated delivery from patching twice.
pub const ACTION_ANNOTATION: &str = "automat.internal/action";

/// Something that members can do to a resource. It has exactly one effect.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Action {
    pub name: String,
    pub title: Option<String>,
    pub description: Option<String>,
    /// CEL. It is available only while this is true.
    pub when: Option<String>,
    /// Offers it only while the object is being deleted, as for a waiver. It then needs the approvals of a delete too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub while_deleting: bool,
    /// Its inputs. A path leads into the object that it patches or creates.
    #[serde(default)]
    pub fields: Vec<Field>,
    #[serde(default)]
    pub rules: Vec<Rule>,
    #[serde(default)]
    pub approvals: Vec<ApprovalRule>,
    pub patch: Option<Patch>,
    /// Patches the status. Conditions are matched by their type, and the others stay.
    pub patch_status: Option<Patch>,
    pub create: Option<Creation>,
    pub delete: Option<Deletion>,
    pub request: Option<NewResource>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Patch {
    /// Names of notes. Their text goes into the request, and the patch fails if it has changed by delivery.
    #[serde(default)]
    pub unless_changed: Vec<String>,
    /// Left out: the resource's target.
    pub of: Option<OwnedObject>,
    /// A path that an input fills, or `inputs.NAME`, changes that input in a new revision.
    #[serde(default)]
    pub set: Vec<Setting>,
    /// Paths to remove.
    #[serde(default)]
    pub remove: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FixedPatch {
    /// Each has a value, and no expr.
    #[serde(default)]
    pub set: Vec<Setting>,
    /// Paths to remove.
    #[serde(default)]
    pub remove: Vec<String>,
}

/// An object that the resource owns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OwnedObject {
    #[serde(flatten)]
    pub target: Target,
    /// CEL that gives its name.
    pub name: String,
}

/// An object that the resource owns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Deletion {
    #[serde(flatten)]
    pub object: OwnedObject,
    /// Whether the operator recreates the object, as with a password's Secret. The action then does not count as a deletion. Left out: true for a Secret.
    pub recreated: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Creation {
    pub target: Target,
    #[serde(default)]
    pub set: Vec<Setting>,
    /// Whether it goes when the resource is deleted.
    #[serde(default)]
    pub owned: bool,
}

/// Requests another resource of this offering, through its usual rules, approvals and quota.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NewResource {
    /// CEL. Left out: this resource's name with a suffix.
    pub name: Option<String>,
    /// CEL that gives inputs, which are laid over this resource's own.
    pub inputs: Option<String>,
}

impl Action {
    /// The names of the notes whose text must not change between submission and delivery.
    pub fn unless_changed(&self) -> impl Iterator<Item = &String> {
        self.patch.iter().chain(&self.patch_status).flat_map(|patch| &patch.unless_changed)
    }

    /// The kind of the owned object that the action patches or deletes, and the RBAC verbs that this needs.
    pub fn touches(&self) -> Option<(&Target, &'static [&'static str])> {
        let patched = self.patch.as_ref().and_then(|patch| patch.of.as_ref());
        let patched = patched.map(|owned| (&owned.target, &["get", "patch"][..]));
        patched.or(self.delete.as_ref().map(|deletion| (&deletion.object.target, &["get", "delete"][..])))
    }
}
