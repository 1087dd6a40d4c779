//! What a page offers an actor for a resource or a request. Templates show these and compute nothing.
//!
//! An operation is offered when its review page has something useful to say. Admission still decides.

use super::{
    Actor, Operation, Phase, Placement, Request, Resource, State, Time, approvals, lifecycle,
    lifetime::Limits,
};
use crate::{crd::OfferingSpec, health::Health};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ResourceOperations {
    pub adopt: bool,
    /// Change the inputs, update to the current offering, or roll back.
    pub change: bool,
    /// Recreate a missing object, or apply a degraded one again.
    pub reapply: bool,
    /// Revert drift.
    pub resolve_drift: bool,
    pub accept_drift: bool,
    pub run_actions: bool,
    pub reveal_credentials: bool,
    /// Logs can hold credentials, so they have the same readers.
    pub read_logs: bool,
    pub share: bool,
    pub extend: bool,
    /// Whether only its maximum lifetime keeps it from being extended.
    pub is_at_max_lifetime: bool,
    pub set_lifetime: bool,
    /// Change the owner or the labels.
    pub change_ownership: bool,
    /// Protect the resource, or lift its protection.
    pub toggle_protection: bool,
    pub delete: bool,
    /// Open the review of a promotion to the next stage.
    pub promote: bool,
    /// Continue a stack's rollout, if it has stopped.
    pub retry: bool,
    /// Request a new resource from a related object, such as a backup. This works after deletion too.
    pub start_from_related: bool,
}

impl ResourceOperations {
    pub fn of(
        actor: &Actor,
        resource: &Resource,
        last_seen: Option<&OfferingSpec>,
        limits: &Limits,
        next_stage: Option<Placement>,
        now: Time,
    ) -> Self {
        let access = actor.access(&Placement::of(resource));
        let exists = resource.phase != Phase::Deleted;
        let is_managed = exists && resource.managed;
        let is_live = resource.managed && resource.phase == Phase::Live;
        let has_credentials = last_seen.is_some_and(|spec| spec.credentials.is_some());
        // A component's stack decides on all that is not about its objects.
        let is_own = resource.parent_id.is_none();
        let reads_credentials = actor.reads_credentials_of(resource);
        let reading = Self {
            reveal_credentials: reads_credentials
                && is_managed
                && has_credentials
                && resource.phase != Phase::Requested,
            read_logs: reads_credentials && resource.managed,
            share: access.reads_credentials && is_live && !resource.is_stack,
            promote: is_live
                && is_own
                && resource.health.is_healthy()
                && next_stage.is_some_and(|next| actor.access(&next).requests),
            ..Self::default()
        };
        if !access.requests {
            return reading;
        }
        let end = resource.expires_at.filter(|_| is_live && is_own);
        let is_at_max_lifetime = end.is_some_and(|end| limits.extended(end, None, now).is_err());
        Self {
            adopt: exists && !resource.managed,
            change: is_live && resource.health != Health::Missing && (is_own || resource.behind.is_some()),
            reapply: is_live
                && !resource.is_stack
                && matches!(resource.health, Health::Missing | Health::Degraded),
            resolve_drift: is_live && !resource.drift.is_empty(),
            accept_drift: is_live && is_own && !resource.drift.is_empty(),
            run_actions: is_live || (resource.managed && resource.phase == Phase::Deleting),
            extend: end.is_some() && !is_at_max_lifetime,
            is_at_max_lifetime,
            set_lifetime: is_live && is_own && !resource.protected,
            toggle_protection: is_live
                && is_own
                && (resource.protected || limits.must_allow_protection(resource.expires_at).is_ok()),
            change_ownership: is_managed && is_own,
            retry: exists && resource.is_stack,
            // Until its first request is delivered, the way to be rid of it is to cancel that.
            delete: is_managed && is_own && !resource.protected && resource.phase != Phase::Requested,
            start_from_related: true,
            ..reading
        }
    }
}

#[derive(Debug, PartialEq)]
pub struct RequestOperations {
    /// Why the actor cannot approve or reject the request. `None` if they can.
    pub cannot_decide: Option<String>,
    /// Approve in place of a group.
    pub break_glass: bool,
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
        let access = actor.access(&Placement::of_request(request));
        let has_form = matches!(request.operation, Operation::Create | Operation::Update)
            && request.terms.stack.is_none();
        let cancel = approvals::cancellation(actor, request).is_ok();
        Self {
            cannot_decide: approvals::decider(actor, request).err().map(|why| why.to_string()),
            break_glass: approvals::glass_breaker(actor, request).is_ok(),
            cancel,
            who_can_end: if cancel || request.is_final {
                None
            } else {
                Some(approvals::who_can_end(request))
            },
            read_logs: access.reads_credentials,
            retry: access.requests && lifecycle::can_retry(request).is_ok(),
            edit_again: access.requests && has_form && request.is_final && request.state != State::Delivered,
        }
    }
}
