//! A request: one stored change to one resource, from its submission to its end.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::{
    Actor, ApprovalsLeft, Check, CheckState, Effect, PersonId, RequestId, ResourceId, Revised, Role, Step,
    Terms, Time, Who, WhoKind,
    live::{LiveChange, in_words},
    stack::ComponentChange,
    text_enum,
};
use crate::{
    catalog::Requirement,
    health::Health,
    values::{display_value, humanize, one_line},
};

text_enum! {
    pub enum Operation {
        Create,
        Update,
        Delete,
        Action,
        Extend,
        Protect,
        Unprotect,
        /// Undoes drift, or makes a missing object again.
        Reapply,
        AcceptDrift,
        Adopt,
        /// Gives an existing resource a lifetime.
        SetLifetime,
        Share,
    }
}

impl Operation {
    pub(super) fn is_recreation(self, steps: &[Step]) -> bool {
        self == Self::Reapply
            && steps.first().is_some_and(|target| matches!(target.effect, super::Effect::Create { .. }))
    }

    /// Whether the operation changes only Automat's own records, and so is carried out as soon as it is approved.
    pub fn is_immediate(self) -> bool {
        matches!(self, Self::Extend | Self::Protect | Self::Unprotect | Self::SetLifetime | Self::Share)
    }

    pub fn adds_resource(self) -> bool {
        matches!(self, Self::Create | Self::Adopt)
    }
}

text_enum! {
    pub enum State {
        /// Its checks are running.
        Checking,
        AwaitingApproval,
        Queued,
        /// Its pull request is open.
        AwaitingMerge,
        /// The cluster, or Git, took it.
        Delivered,
        Rejected,
        Cancelled,
        /// Nobody decided in time.
        Lapsed,
        Failed,
    }
}

impl State {
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Checking | Self::AwaitingApproval | Self::Queued | Self::AwaitingMerge)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Failure {
    #[schema(value_type = String)]
    pub code: FailureCode,
    pub message: String,
}

/// Why a request failed. Each variant is a stable `code` in the API.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureCode {
    Abandoned,
    CheckFailed,
    ContestedField,
    DeliveryChanged,
    EvidenceChanged,
    MergedWithChanges,
    NameTaken,
    NoLongerAllowed,
    ObjectMissing,
    OutcomeUnknown,
    RefusedByCluster,
    RefusedByGit,
    SecretUnavailable,
    WouldOverwrite,
    /// A code that a newer replica stored during an upgrade.
    #[serde(untagged)]
    Other(String),
}

impl FailureCode {
    pub fn because(self, message: impl Into<String>) -> Failure {
        Failure { code: self, message: message.into() }
    }
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Request {
    pub id: RequestId,
    pub operation: Operation,
    pub state: State,
    /// Whether the state will stay as it is.
    #[serde(rename = "final")]
    pub is_final: bool,
    /// Whether it is a delete that leaves the objects in the cluster.
    #[serde(rename = "orphan")]
    pub is_orphaning: bool,
    pub offering: String,
    pub team: String,
    pub name: String,
    pub cluster: String,
    pub namespace: String,
    /// Null in a team without stages.
    pub stage: Option<String>,
    #[schema(value_type = Object)]
    pub inputs: Value,
    pub reason: Option<String>,
    pub requested_by: Who,
    /// Who started the job that made it, as the workload's token names them. They cannot decide on it.
    pub triggered_by: Option<String>,
    pub resource_id: ResourceId,
    pub revision: i32,
    /// What is applied, the target first.
    #[schema(value_type = Vec<Object>)]
    pub manifests: Vec<Value>,
    pub monthly_cost: Option<f64>,
    #[serde(flatten)]
    pub terms: Terms,
    /// Who must agree, and the conditions that asked for them.
    pub approvals: Vec<Requirement>,
    pub approvals_left: ApprovalsLeft,
    pub decisions: Vec<Decision>,
    /// The latest attempt at each.
    pub checks: Vec<Check>,
    /// When it began to wait for approval.
    #[serde(skip)]
    pub awaiting_since: Time,
    pub error: Option<Failure>,
    /// What has become of the object that its action created. Null for any other request, and until the object is seen.
    pub outcome: Option<ActionOutcome>,
    /// What holds up a queued request.
    pub delayed_by: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub finished_at: Option<Time>,
    #[serde(skip)]
    pub steps: Vec<Step>,
    #[serde(skip)]
    pub steps_done: usize,
    #[serde(skip)]
    pub attempts: i32,
    /// Whether the last attempt at delivery met an outage or an internal error.
    #[serde(skip)]
    pub last_attempt_failed: bool,
    /// Whether it was cancelled while its pull request was open. A worker closes that.
    #[serde(skip)]
    pub withdrawn: bool,
    #[serde(skip)]
    pub revises: Option<Revised>,
    /// The version of the object that an earlier attempt sent a patch for.
    #[serde(skip)]
    pub sent_on: Option<String>,
    /// The requester, the creator of the team token that made the request, or whoever triggered the job if they are known.
    #[serde(skip)]
    pub person: Option<PersonId>,
    #[serde(skip)]
    pub context: RequestContext,
    /// Whether its stored steps or terms could not be parsed. Such a request can be read and cancelled, and no more.
    #[serde(skip)]
    pub is_unreadable: bool,
}

/// The last known state of an object that an action created. It outlasts the object.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ActionOutcome {
    /// Its kind and name.
    pub object: String,
    pub health: Health,
    pub reason: String,
}

/// What a retry needs in order to evaluate the offering's expressions again. It is stored as JSON.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RequestContext {
    /// The requester as expressions saw them.
    pub requester: Value,
    pub is_by_admin: bool,
    /// The subject of a workload's token.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    pub action: Option<ActionCall>,
}

/// The resource that an action was run on, and the action's own inputs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ActionCall {
    pub resource: ResourceId,
    pub inputs: Value,
}

impl Request {
    /// As in "the request to … it".
    pub fn verb(&self) -> String {
        match (self.operation, &self.terms.action) {
            (Operation::Action, Some(action)) => format!("run {action} on"),
            _ if self.is_orphaning => "stop managing".into(),
            (Operation::Update | Operation::AcceptDrift, _) => "change".into(),
            (Operation::SetLifetime, _) => "set a lifetime on".into(),
            (operation, _) => operation.to_string(),
        }
    }

    /// The steps that are still to be delivered and that can change live values.
    pub fn steps_that_change_values(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().skip(self.steps_done).filter(|step| match step.effect {
            Effect::Apply { .. } | Effect::Patch { .. } => true,
            // A deletion removes the whole resource, which needs no list of values.
            Effect::Delete => self.operation != Operation::Delete,
            _ => false,
        })
    }

    /// The secret inputs whose new values have not reached the cluster.
    pub fn undelivered_secrets(&self) -> &[String] {
        let is_ahead = self
            .steps
            .iter()
            .skip(self.steps_done)
            .any(|step| matches!(step.effect, Effect::StoreSecrets { .. }));
        if is_ahead { &self.terms.secret_inputs } else { &[] }
    }

    /// The failure of an adoption that would now change a live value that its requester has not confirmed.
    pub fn unconfirmed(&self, changes: &[LiveChange]) -> Option<Failure> {
        let unseen = self.terms.unrecorded(changes);
        (self.operation == Operation::Adopt && !unseen.is_empty()).then(|| {
            FailureCode::WouldOverwrite.because(format!(
                "The object has changed since this was requested. Adopting it would now change {}. Adopt it again.",
                in_words(unseen)
            ))
        })
    }

    /// What has become of the object that the request's action created, if it created one.
    pub fn action_outcome(&self) -> Option<ActionOutcome> {
        let step = self.steps.iter().take(self.steps_done).find(|step| step.role == Role::Product)?;
        Some(self.outcome.clone().unwrap_or_else(|| ActionOutcome {
            object: step.object.to_string(),
            health: Health::Unknown,
            reason: "The portal has not seen its status.".into(),
        }))
    }

    /// A line for each input that it sets or changes, for each live value that it changes, and for a share.
    pub fn changes_in_words(&self) -> Vec<String> {
        let shown = |value: &Value| if value.is_null() { "not set".into() } else { display_value(value) };
        let change = |path: &str, before, after| format!("{path}: {} -> {}", shown(before), shown(after));
        let mut lines: Vec<_> = match &self.terms.changes {
            Some(changes) => {
                changes.inputs.iter().map(|input| change(&input.path, &input.before, &input.after)).collect()
            }
            None if self.operation == Operation::Delete => Vec::new(),
            None => self
                .inputs
                .as_object()
                .into_iter()
                .flatten()
                .map(|(name, value)| format!("{name}: {}", shown(value)))
                .collect(),
        };
        lines.extend(
            self.terms
                .live_changes
                .iter()
                .map(|live| change(&format!("{} {}", live.object, live.path), &live.live, &live.proposed)),
        );
        let components = self.terms.planned_components().iter();
        lines
            .extend(components.map(|planned| format!("component {}: {}", planned.component, planned.change)));
        lines.extend(
            self.terms
                .promotion
                .iter()
                .map(|from| format!("promoted from: {}, revision {}", from.stage, from.revision)),
        );
        lines.extend(self.terms.share.iter().map(|share| {
            format!("shared with: {} until {}", share.person.name, share.until.format("%F %R UTC"))
        }));
        lines.iter().map(|line| one_line(line)).collect()
    }

    /// Whether Automat deletes the resource because its lifetime, or its stack's, has ended.
    pub fn is_expiry(&self) -> bool {
        self.requested_by.kind == WhoKind::System
            && self.terms.stack.as_ref().is_none_or(|stack| stack.is_expiry)
    }

    /// Whether this is a create that ended before it delivered any object.
    pub fn never_created(&self) -> bool {
        self.operation == Operation::Create && self.is_final && self.steps_done == 0
    }

    pub fn removal(&self) -> Option<Removal> {
        Removal::of(self.operation, &self.steps, &self.terms)
    }

    /// The requester as expressions saw them.
    pub fn requester(&self) -> Value {
        match (&self.context.requester, &self.revises) {
            (Value::Null, Some(revised)) if !revised.requester.is_null() => revised.requester.clone(),
            // The first release kept the requester's groups only for a request that made a revision.
            (Value::Null, _) => {
                let Who { id, name, kind, .. } = &self.requested_by;
                Actor::without_permissions(*id, name, *kind).as_requester()
            }
            (requester, _) => requester.clone(),
        }
    }

    /// The name of the action that made this request, and how it was called.
    pub fn action_call(&self) -> Option<(String, ActionCall)> {
        let call = match &self.context.action {
            Some(call) => call.clone(),
            // The first release stored no context, but an action on the resource itself has its own inputs.
            None if self.operation == Operation::Action => {
                ActionCall { resource: self.resource_id, inputs: self.inputs.clone() }
            }
            None => return None,
        };
        Some((self.terms.action.clone()?, call))
    }

    pub fn failed_in_delivery(&self) -> bool {
        self.state == State::Failed && self.checks.iter().all(|check| check.state == CheckState::Passed)
    }

    /// Whether it creates the missing target of an existing resource.
    pub fn is_recreation(&self) -> bool {
        self.operation.is_recreation(&self.steps)
    }

    /// Such as "Create orders" or "Rotate password: orders".
    pub fn title(&self) -> String {
        match (self.operation, &self.terms.action) {
            (Operation::Action, Some(action)) => format!("{}: {}", humanize(action), self.name),
            _ if self.is_orphaning => format!("Stop managing {}", self.name),
            _ if self.terms.promotion.is_some() => format!("Promote {}", self.name),
            (Operation::Update, _) => format!("Change {}", self.name),
            (Operation::SetLifetime, _) => format!("Set a lifetime on {}", self.name),
            (operation, _) => format!("{} {}", humanize(&operation.to_string()), self.name),
        }
    }
}

/// What a request takes away. Protection, use and the approvals of a delete guard against these.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Removal {
    Resource,
    /// Automat stops managing the resource, and its objects stay.
    Orphan,
    /// A companion, an object that an action deletes, or what an action gives up during a deletion.
    Part,
    /// An existing object gets a lifetime, at whose end it is deleted.
    Lifetime,
    /// Data inside the objects, according to a destructive caution.
    Data,
}

impl Removal {
    pub fn of(operation: Operation, steps: &[Step], terms: &Terms) -> Option<Self> {
        match operation {
            Operation::Delete if terms.components.is_some() => {
                let mut changes = terms.planned_components().iter().map(|planned| planned.change);
                Some(if changes.any(|change| change == ComponentChange::Orphan) {
                    Self::Orphan
                } else {
                    Self::Resource
                })
            }
            Operation::Delete if steps.is_empty() => Some(Self::Orphan),
            Operation::Delete => Some(Self::Resource),
            _ if terms.while_deleting || steps.iter().any(Step::deletes_for_good) => Some(Self::Part),
            Operation::Adopt | Operation::SetLifetime if terms.lifetime_seconds.is_some() => {
                Some(Self::Lifetime)
            }
            _ if terms.destructive => Some(Self::Data),
            _ => None,
        }
    }
}

/// One person's word on a request.
#[derive(Clone, Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Decision {
    pub person_id: PersonId,
    pub name: String,
    pub approved: bool,
    /// Whether an admin stood in for a group.
    #[serde(default)]
    pub break_glass: bool,
    pub comment: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub at: Time,
}
