//! What a caller asks for. Pages, the API and bulk updates all build a [`Command`].

use serde::Deserialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::{Labels, Operation, ResourceId};
use crate::catalog::FieldError;

const MAX_NOTE_LENGTH: usize = 2000;

pub enum Command {
    Create(CreateResource),
    Promote(Promote),
    OnResource { resource: ResourceId, command: ResourceCommand, reason: Option<String> },
}

/// A request for a new resource.
#[derive(Clone, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = Order)]
pub struct CreateResource {
    #[schema(example = "database")]
    pub offering: String,
    #[schema(example = "payments")]
    pub team: String,
    #[schema(example = "orders")]
    pub name: String,
    /// As the offering's `schema` describes.
    #[serde(default)]
    #[schema(value_type = Option<Object>, example = json!({"size": "small"}))]
    pub inputs: Value,
    pub reason: Option<String>,
    /// How long it lives, such as `3d`. Left out: as the offering says.
    pub lifetime: Option<String>,
    pub cluster: Option<String>,
    /// Left out: the stage that has the team's own namespace.
    pub stage: Option<String>,
    #[serde(default)]
    #[schema(value_type = Option<std::collections::BTreeMap<String, String>>)]
    pub labels: Labels,
}

/// A request for the resource of the same offering and name in a later stage.
pub struct Promote {
    pub source: ResourceId,
    /// `None` for the next one.
    pub stage: Option<String>,
    /// Only those that are per stage.
    pub inputs: serde_json::Map<String, Value>,
    /// The revision of the source that the caller saw.
    pub revision: Option<i32>,
    /// Whether to take over the target's fields that someone else manages.
    pub overwrite: bool,
    pub reason: Option<String>,
}

/// A command for an existing resource.
pub enum ResourceCommand {
    Update(Update),
    RunAction {
        action: String,
        inputs: Value,
    },
    /// With `orphan`, Automat stops managing the resource and its objects stay in the cluster.
    Delete {
        orphan: bool,
    },
    /// Holds a merge patch for the inputs, which only the recreation of a missing object takes.
    Reapply(Value),
    AcceptDrift,
    Adopt(Adoption),
    /// Holds the time to add, such as `2d`.
    Extend(Option<String>),
    /// Holds the lifetime to count again from now. The end never moves closer.
    Renew(Option<String>),
    Protect(bool),
    /// Holds the time from now, such as `7d`. Without one, the offering or a policy decides.
    SetLifetime(Option<String>),
    /// `person` is an id, an email address or a name. `until` is a time or a duration.
    Share {
        person: String,
        until: String,
    },
}

pub struct Update {
    pub inputs: NewInputs,
    /// The revision that the caller saw.
    pub built_on: Option<i32>,
    /// Whether to take over the fields that someone else manages.
    pub overwrite: bool,
}

impl Update {
    /// Brings a resource up to the current version of its offering.
    pub fn with_same_inputs() -> Self {
        Self { inputs: NewInputs::MergePatch(serde_json::json!({})), built_on: None, overwrite: false }
    }
}

pub struct Adoption {
    /// A merge patch applies over the inputs that are read from the object.
    pub inputs: NewInputs,
    /// Whether the adoption may change live values.
    pub overwrite: bool,
}

pub enum NewInputs {
    Whole(Value),
    MergePatch(Value),
    OfRevision(i32),
}

impl ResourceCommand {
    pub fn operation(&self) -> Operation {
        match self {
            Self::Update(_) => Operation::Update,
            Self::RunAction { .. } => Operation::Action,
            Self::Delete { .. } => Operation::Delete,
            Self::Reapply(_) => Operation::Reapply,
            Self::AcceptDrift => Operation::AcceptDrift,
            Self::Adopt(_) => Operation::Adopt,
            Self::Extend(_) | Self::Renew(_) => Operation::Extend,
            Self::SetLifetime(_) => Operation::SetLifetime,
            Self::Share { .. } => Operation::Share,
            Self::Protect(true) => Operation::Protect,
            Self::Protect(false) => Operation::Unprotect,
        }
    }

    pub fn on(self, resource: ResourceId, reason: Option<impl Into<String>>) -> Command {
        Command::OnResource { resource, command: self, reason: reason.map(Into::into) }
    }
}

/// Trims a reason or a comment. A blank one becomes `None`.
pub fn normalize_note(field: &str, text: Option<&str>) -> std::result::Result<Option<String>, FieldError> {
    match text.map(str::trim).filter(|text| !text.is_empty()) {
        Some(text) if text.chars().count() > MAX_NOTE_LENGTH => {
            Err(FieldError::on(field, format!("Keep this under {MAX_NOTE_LENGTH} characters.")))
        }
        text => Ok(text.map(|text| text.replace("\r\n", "\n"))),
    }
}
