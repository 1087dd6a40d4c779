//! What people do to a request after it was made.

use serde_json::json;
use sqlx::PgConnection;

use super::{
    Actor, Conflict, Error, Portal, Result,
    actor::allow,
    delete::must_be_deletable,
    picks::hold_references,
    quota::Growth,
    status,
    submit::{claim_names, must_be_free, tidy_note},
};
use crate::store::{
    RequestId,
    audit::Action,
    people::WhoKind,
    requests::{self, Operation, Request, State},
    resources::{self, Phase},
};

impl Portal {
    pub async fn cancel(&self, actor: &Actor, id: RequestId, comment: Option<&str>) -> Result<Request> {
        let request = self.request(actor, id).await?;
        actor.must_act_for(&request.team, "request")?;
        allow(actor.may_cancel(&request), "Only the requester or a platform admin can cancel a request.")?;
        let comment = tidy_note("comment", comment)?;
        let mut tx = self.db.begin().await?;
        let request = locked(&mut tx, &request).await?;
        if request.is_final {
            return Err(wrong_state(&request));
        }
        if actor.can_give_up_on(&request) {
            let message = "A platform admin gave up on it. An earlier attempt may have taken effect.";
            let failure = requests::Failure { code: "abandoned".into(), message: message.into() };
            status::end_request(&mut tx, &request, State::Failed, Some(&failure)).await?;
            let detail = json!({"comment": comment, "error": failure});
            let request = self.note(&mut tx, actor, id, Action::RequestFailed, Some(message), detail).await?;
            tx.commit().await?;
            return Ok(request);
        }
        if !request.can_be_cancelled() {
            return Err(Conflict::WrongState.saying(
                "Delivery has begun, and may have taken effect. Wait for it to end. If it is held up for good, a platform admin can cancel it.",
            ));
        }
        let mut changes = self.hub.subscribe(super::Topic::Resource(request.resource_id));
        let mut request = self.withdraw(&mut tx, actor, &request, comment.as_deref()).await?;
        tx.commit().await?;
        // A worker closes its pull request. If the forge is slow, the answer shows that it is still open.
        let deadline = tokio::time::Instant::now() + std::time::Duration::from_secs(10);
        while !request.is_final && tokio::time::timeout_at(deadline, changes.changed()).await.is_ok() {
            request = self.request(actor, id).await?;
        }
        if request.is_final && request.state != State::Cancelled {
            Err(wrong_state(&request))
        } else {
            Ok(request)
        }
    }

    pub(super) async fn withdraw(
        &self,
        tx: &mut PgConnection,
        actor: &Actor,
        request: &Request,
        comment: Option<&str>,
    ) -> Result<Request> {
        if request.state == State::AwaitingMerge {
            if !crate::store::queue::withdraw(tx, request.id).await? {
                return Ok(request.clone());
            }
            return self
                .note(tx, actor, request.id, Action::RequestWithdrawn, comment, json!({"comment": comment}))
                .await;
        }
        status::end_request(tx, request, State::Cancelled, None).await?;
        self.note(tx, actor, request.id, Action::RequestCancelled, comment, json!({"comment": comment})).await
    }

    /// Takes a failed request up again, from the check or the step that failed.
    pub async fn retry(&self, actor: &Actor, id: RequestId, comment: Option<&str>) -> Result<Request> {
        let request = self.request(actor, id).await?;
        actor.must_act_for(&request.team, "request")?;
        let comment = tidy_note("comment", comment)?;
        let mut tx = self.db.begin().await?;
        let request = locked(&mut tx, &request).await?;
        if request.state != State::Failed {
            return Err(Conflict::WrongState.saying(format!(
                "Only a failed request can be retried, and this one is {}.",
                request.state
            )));
        }
        if request.error.as_ref().is_some_and(|error| error.code == super::git::MERGED_WITH_CHANGES) {
            return Err(Conflict::WrongState.saying("Its pull request is merged. On the resource's page, put back what was approved, or keep the change."));
        }
        must_be_free(&mut tx, request.resource_id, None).await?;
        if requests::latest(&mut tx, request.resource_id).await?.is_some_and(|latest| latest.id != id) {
            return Err(Conflict::StaleRevision
                .saying("The resource has had another request since. Make a new one instead."));
        }
        let resource =
            resources::get(&mut tx, request.resource_id).await?.ok_or(Error::NotFound("resource"))?;
        let is_new = request.operation == Operation::Create;
        if is_new && request.steps_done == 0 {
            resources::set_phase(&mut tx, request.resource_id, Phase::Requested).await?;
        } else if resource.phase == Phase::Deleted {
            return Err(Conflict::WrongState.saying("This resource has been deleted."));
        }
        if request.operation == Operation::Delete {
            if request.requested_by.kind == WhoKind::System
                && !resources::lock(&mut tx, resource.id).await?.expired
            {
                return Err(
                    Conflict::WrongState.saying("The resource is no longer past its end, so it stays.")
                );
            }
            must_be_deletable(&mut tx, resource.id, &request.steps).await?;
        }
        hold_references(&mut tx, request.revises.as_ref()).await?;
        claim_names(&mut tx, &request.cluster, request.resource_id, &request.steps).await?;
        let is_unchecked = crate::store::checks::run_again(&mut tx, id).await?;
        requests::set_state(
            &mut tx,
            id,
            if is_unchecked { State::Checking } else { request.state_after_checks() },
            None,
        )
        .await?;
        if request.steps_done == 0 {
            let growth = Growth::of(
                request.operation,
                resource.monthly_cost.filter(|_| !is_new),
                request.monthly_cost,
            );
            self.enforce_quota(&mut tx, &request.team, &request.offering, growth).await?;
        }
        let request = self
            .note(&mut tx, actor, id, Action::RequestRetried, comment.as_deref(), json!({"comment": comment}))
            .await?;
        tx.commit().await?;
        Ok(request)
    }
}

impl Actor {
    pub fn can_cancel_now(&self, request: &Request) -> bool {
        self.may_cancel(request) && (request.can_be_cancelled() || self.can_give_up_on(request))
    }

    fn can_give_up_on(&self, request: &Request) -> bool {
        self.admin && request.is_held_up()
    }

    /// What a team's token asked for is any member's to cancel.
    fn may_cancel(&self, request: &Request) -> bool {
        self.acts_for(&request.team)
            && (self.admin
                || self.who.id == request.requested_by.id
                || request.requested_by.kind == WhoKind::Token)
    }
}

impl Request {
    /// Its last attempt met an outage.
    fn is_held_up(&self) -> bool {
        self.state == State::Queued && self.attempts > 0 && self.delayed_by.is_some()
    }

    /// Once a worker has tried, nobody can know that the cluster took nothing.
    pub fn can_be_cancelled(&self) -> bool {
        self.state == State::AwaitingMerge || (!self.is_final && self.attempts == 0)
    }
}

/// The request as it is now, held against workers and other people until the transaction ends.
pub(super) async fn locked(tx: &mut PgConnection, request: &Request) -> Result<Request> {
    resources::lock(tx, request.resource_id).await?;
    Ok(requests::lock(tx, request.id).await?)
}

pub(super) fn wrong_state(request: &Request) -> Error {
    Conflict::WrongState.saying(format!("This request is {} already.", request.state))
}
