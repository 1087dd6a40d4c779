//! The one function that changes a stored request's state, and everything that follows from such a change:
//! the resource's phase and revision, the audit entry, the timeline, notices and wake-ups.

use serde_json::{Value, json};
use sqlx::PgConnection;

use crate::{
    model::{
        Actor, Capacity, CheckState, InGit, Plan, Request, Result, Share, State, Terms,
        lifecycle::{self, Event, Progress},
        rollout::Rollout,
    },
    portal::{
        Portal,
        notifications::notices,
        resources::{stack_state, status, update_reservations},
    },
    store::{
        audit::Action,
        checks, objects, requests, resources, revisions, secrets,
        signals::{self, ChangeSignal},
        stacks, timeline,
    },
};

/// How a transition is recorded.
struct Entry {
    action: Action,
    /// Follows the message in the timeline and in notifications.
    remark: Option<String>,
    /// Goes into the audit log.
    detail: Value,
}

impl Portal {
    /// Applies the event to a request that `tx` has locked, and returns the request as it is afterwards.
    pub(in crate::portal) async fn transition(
        &self,
        tx: &mut PgConnection,
        actor: &Actor,
        request: &Request,
        event: Event,
        comment: Option<&str>,
    ) -> Result<Request> {
        let next = lifecycle::next(request, &event)?;
        if next == Progress::of(request) {
            return Ok(request.clone());
        }
        requests::set_progress(tx, request.id, &next).await?;
        update_resource(tx, request, next.state).await?;
        if next.state == State::Delivered {
            self.change_records(tx, request.operation, request.resource_id, &request.terms).await?;
        }
        if request.terms.components.is_some() && next.state.is_final() {
            hand_over_to_rollout(tx, request, next.state).await?;
        }
        let after = requests::get(tx, request.id).await?;
        self.record_transition(tx, actor, &after, Entry::of(&event, &after, comment)).await?;
        status::refresh(tx, after.resource_id).await?;
        Ok(after)
    }

    pub(super) async fn record_submission(
        &self,
        tx: &mut PgConnection,
        actor: &Actor,
        plan: &Plan,
    ) -> Result<Request> {
        let request = requests::get(tx, plan.id).await?;
        let objects: Vec<_> = plan.steps.iter().map(|step| step.object.to_string()).collect();
        let mut detail = json!({
            "operation": plan.operation, "inputs": plan.inputs, "reason": plan.reason, "monthly_cost": plan.monthly_cost,
            "rules": plan.approvals, "objects": objects, "orphan": request.is_orphaning,
        });
        json_patch::merge(&mut detail, &json!(plan.terms));
        let entry = Entry { action: Action::RequestSubmitted, remark: plan.reason.clone(), detail };
        self.record_transition(tx, actor, &request, entry).await?;
        status::refresh(tx, request.resource_id).await?;
        Ok(request)
    }

    async fn record_transition(
        &self,
        tx: &mut PgConnection,
        actor: &Actor,
        request: &Request,
        entry: Entry,
    ) -> Result<()> {
        let Entry { action, remark, detail } = entry;
        self.record(tx, actor, action, request.into(), detail).await?;
        let message = timeline_message(request, action, remark.as_deref());
        let kind = match action {
            Action::RequestSubmitted => timeline::Kind::Request,
            Action::RequestDelivered | Action::RequestFailed => timeline::Kind::Delivery,
            _ => timeline::Kind::Decision,
        };
        let by = actor.who.to_string();
        let entry = timeline::New { actor: Some(&by), request: Some(request.id), ..kind.entry(&message) };
        timeline::add(tx, request.resource_id, entry).await?;
        notices::of_request(tx, request, action, actor, remark.as_deref()).await?;
        match request.state {
            State::Queued | State::AwaitingMerge => signals::send(tx, ChangeSignal::Queue).await?,
            State::Checking => signals::send(tx, ChangeSignal::Checks).await?,
            _ => {}
        }
        Ok(())
    }
}

/// Updates the resource, its objects and the request's checks for a request that moves to `state`.
async fn update_resource(tx: &mut PgConnection, request: &Request, state: State) -> Result<()> {
    let phase = lifecycle::resource_phase(request, state);
    if state.is_final() {
        if !request.terms.secret_inputs.is_empty() {
            secrets::erase(tx, request.id).await?;
        }
        if request.state == State::Checking {
            checks::cancel_running(tx, request.id).await?;
        }
        // The target is the first step. Once the target has the new revision, so has the resource.
        if let Some(revised) = &request.revises
            && request.steps_done > 0
        {
            return Ok(revisions::set_current(tx, request, revised, phase).await?);
        }
        if state != State::Delivered {
            objects::release_undelivered(tx, request.resource_id).await?;
        }
    }
    if let Some(phase) = phase {
        resources::set_phase(tx, request.resource_id, phase).await?;
    }
    Ok(())
}

/// A stack's request that was delivered starts a rollout. One that ended otherwise frees what it had reserved.
async fn hand_over_to_rollout(tx: &mut PgConnection, request: &Request, state: State) -> Result<()> {
    let stack = request.resource_id;
    if state == State::Delivered {
        let earlier = stack_state(tx, stack).await?.map(|state| state.components).unwrap_or_default();
        stacks::put_rollout(
            tx,
            stack,
            &Rollout::start(request.id, request.terms.planned_components(), &earlier),
        )
        .await?;
        status::wake_stack(tx, stack).await?;
    }
    update_reservations(tx, stack).await
}

impl Entry {
    /// `request` is as it is after the event.
    fn of(event: &Event, request: &Request, comment: Option<&str>) -> Self {
        let Request { approvals, approvals_left, error, .. } = request;
        let git = request.terms.git.as_ref();
        let failure = error.as_ref().map(|error| error.message.as_str());
        let entry =
            |action, remark: Option<&str>, detail| Self { action, remark: remark.map(Into::into), detail };
        let decision = |capacity| json!({"comment": comment, "as": capacity, "rules": approvals, "approvals_left": approvals_left});
        let delivery = || json!({"operation": request.operation, "revision": request.revision, "error": error, "git": git});
        match event {
            Event::ChecksPassed => entry(
                Action::RequestChecked,
                Some("Its checks have passed."),
                json!({"checks": request.checks}),
            ),
            Event::Approve(capacity @ Capacity::BreakGlass) => {
                entry(Action::RequestBreakGlass, comment, decision(capacity))
            }
            Event::Approve(capacity) => entry(Action::RequestApproved, comment, decision(capacity)),
            Event::Reject(capacity) => entry(Action::RequestRejected, comment, decision(capacity)),
            Event::Lapse => {
                entry(Action::RequestLapsed, Some("Nobody decided in time."), json!({"rules": approvals}))
            }
            Event::Cancel if request.is_final => {
                entry(Action::RequestCancelled, comment, json!({"comment": comment}))
            }
            Event::Cancel => entry(Action::RequestWithdrawn, comment, json!({"comment": comment})),
            Event::Abandon => {
                entry(Action::RequestFailed, failure, json!({"comment": comment, "error": error}))
            }
            Event::Retry { .. } => {
                entry(Action::RequestRetried, comment, json!({"comment": comment, "rules": approvals}))
            }
            Event::PullRequestOpened => {
                let url = git.and_then(|git| git.pull_request_url.as_deref());
                entry(Action::RequestProposed, url, json!({"pull_request": url}))
            }
            Event::PullRequestClosed if request.withdrawn => {
                entry(Action::RequestCancelled, Some("Its pull request is closed."), delivery())
            }
            Event::PullRequestClosed => {
                entry(Action::RequestRejected, Some("Its pull request was closed."), delivery())
            }
            Event::Deliver => {
                let commit = git.and_then(InGit::short_commit).map(|commit| format!("commit {commit}"));
                entry(Action::RequestDelivered, commit.as_deref(), delivery())
            }
            Event::Fail(_) => match request.checks.iter().find(|check| check.state == CheckState::Failed) {
                Some(check) => {
                    entry(Action::RequestFailed, failure, json!({"check": check.name, "error": error}))
                }
                None => entry(Action::RequestFailed, failure, delivery()),
            },
        }
    }
}

/// Such as "Request to create approved: Go ahead."
fn timeline_message(request: &Request, action: Action, remark: Option<&str>) -> String {
    let is_carried_out = request.operation.is_immediate() && request.state == State::Delivered;
    let Terms { expires_at, share, unchanged, .. } = &request.terms;
    let outcome = match (expires_at, share) {
        _ if *unchanged => "found nothing to change".into(),
        (Some(end), _) => format!("carried out, until {}", end.format("%F %R UTC")),
        (_, Some(Share { person, until })) if is_carried_out => {
            format!("carried out, with {} until {}", person.name, until.format("%F %R UTC"))
        }
        _ if is_carried_out => "carried out".into(),
        _ if action == Action::RequestBreakGlass => "approved by breaking the glass".into(),
        _ => action.to_string().replace("request.", ""),
    };
    let ending = remark.map_or(".".into(), |remark| format!(": {remark}"));
    format!("Request to {} {outcome}{ending}", request.verb().trim_end_matches(" on"))
}
