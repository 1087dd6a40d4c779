//! What a page offers an actor for a resource or a request. Templates show these and compute nothing.
//!
//! An operation is offered when its review page has something useful to say. Admission still decides.

use super::{Actor, Operation, Phase, Request, Resource, State, approvals, lifecycle, lifetime};
use crate::{crd::OfferingSpec, health::Health};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ResourceOperations {
    pub adopt: bool,
    /// Change the inputs, update to the current offering, or roll back.
    pub change: bool,
    /// Recreate a missing object, or apply a degraded one again.
    pub reapply: bool,
    /// Revert or accept drift.
    pub resolve_drift: bool,
    pub run_actions: bool,
    pub reveal_credentials: bool,
    /// Logs can hold credentials, so they have the same readers.
    pub read_logs: bool,
    pub extend: bool,
    /// Protect the resource, or lift its protection.
    pub toggle_protection: bool,
    pub delete: bool,
    /// Request a new resource from a related object, such as a backup. This works after deletion too.
    pub start_from_related: bool,
}

impl ResourceOperations {
    pub fn of(actor: &Actor, resource: &Resource, last_seen: Option<&OfferingSpec>) -> Self {
        if !actor.acts_for(&resource.team) {
            return Self::default();
        }
        let exists = resource.phase != Phase::Deleted;
        let is_managed = exists && resource.managed;
        let is_live = resource.managed && resource.phase == Phase::Live;
        let has_credentials = last_seen.is_some_and(|spec| spec.credentials.is_some());
        Self {
            adopt: exists && !resource.managed,
            change: is_live,
            reapply: is_live && matches!(resource.health, Health::Missing | Health::Degraded),
            resolve_drift: is_live && !resource.drift.is_empty(),
            run_actions: is_live || (resource.managed && resource.phase == Phase::Deleting),
            reveal_credentials: is_managed && has_credentials && resource.phase != Phase::Requested,
            read_logs: resource.managed,
            extend: is_live && resource.expires_at.is_some(),
            toggle_protection: is_live
                && lifetime::must_allow_protection(last_seen, resource.expires_at).is_ok(),
            delete: is_managed && !resource.protected,
            start_from_related: true,
        }
    }
}

#[derive(Debug, PartialEq)]
pub struct RequestOperations {
    /// Why the actor cannot approve or reject the request. `None` if they can.
    pub cannot_decide: Option<String>,
    pub cancel: bool,
    /// Whom to ask instead, if the request is open and the actor cannot cancel it.
    pub who_can_end: Option<&'static str>,
    pub retry: bool,
    /// Open the form again with the request's inputs.
    pub edit_again: bool,
    pub read_logs: bool,
}

impl RequestOperations {
    pub fn of(actor: &Actor, request: &Request) -> Self {
        let acts_for_team = actor.acts_for(&request.team);
        let has_form = matches!(request.operation, Operation::Create | Operation::Update);
        let cancel = approvals::cancellation(actor, request).is_ok();
        Self {
            cannot_decide: approvals::decider(actor, request).err().map(|why| why.to_string()),
            cancel,
            who_can_end: if cancel || request.is_final {
                None
            } else {
                Some(approvals::who_can_end(request))
            },
            read_logs: acts_for_team,
            retry: acts_for_team && lifecycle::can_retry(request).is_ok(),
            edit_again: acts_for_team && has_form && request.is_final && request.state != State::Delivered,
        }
    }
}
