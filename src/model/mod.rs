//! Automat's rules, as plain values and pure functions. Nothing here reads a database, a cluster or a clock.
//!
//! A [`Command`] becomes a [`Plan`], which says what would be done. [`admission`] decides whether that is allowed
//! and who must approve it. The plan is then stored as a [`Request`], whose state only [`lifecycle`] changes.
//! `portal` loads the facts that these functions need, and writes their results.

mod access;
mod actor;
pub mod admission;
pub mod applier;
pub mod approvals;
mod approvals_left;
pub mod changes;
mod checks;
mod command;
mod component;
pub mod delivery_slots;
mod error;
pub mod estimate;
mod ids;
mod kind;
pub mod lifecycle;
pub mod lifetime;
pub mod live;
pub mod logs;
mod newer_policies;
mod object;
pub mod offering;
mod operations;
mod outcome;
pub mod ownership;
pub mod placement;
mod plan;
pub mod policies;
pub mod promotion;
mod quota;
pub mod recheck;
pub mod render;
mod request;
mod resource;
pub mod rollout;
pub mod routes;
pub mod routing;
pub mod stack;
mod stack_guard;
pub mod stack_plan;
pub mod status;
mod steps;
mod terms;
#[cfg(test)]
mod tests;
mod text_enum;
mod token_limits;
pub mod workload;

pub(crate) use self::text_enum::text_enum;
pub use self::{
    actor::{Actor, Origin, Scope, TeamRole, Who, WhoKind, has_triggered, in_any_group},
    approvals_left::{ApprovalsLeft, Capacity, GroupApprovals},
    checks::{Check, CheckSpec, CheckState},
    command::{
        Adoption, Command, CreateResource, NewInputs, Promote, ResourceCommand, Update, normalize_note,
    },
    component::ComponentResource,
    error::{Conflict, Error, Result, allow, describe_outage},
    ids::{AnnouncementId, DispatchId, PersonId, RequestId, ResourceId, Time, TokenId},
    kind::{Kind, ObjectRef},
    object::{Object, ObservedState, Reference, Role},
    operations::{RequestOperations, ResourceOperations},
    outcome::Outcome,
    ownership::{Labels, NamedPerson},
    placement::Placement,
    plan::{ActionRun, Plan},
    quota::{Growth, QuotaUsage, Usage},
    request::{
        ActionCall, ActionOutcome, Decision, Failure, FailureCode, Operation, Removal, Request,
        RequestContext, State,
    },
    resource::{LiveResource, NamedResource, Phase, Resource, ResourceState, StoredResource},
    routing::Destination,
    steps::{Effect, Pin, Step},
    terms::{Changes, Fate, InGit, ObjectChange, Promotion, Revised, Share, Terms},
    token_limits::{Provenance, TokenLimits},
};
