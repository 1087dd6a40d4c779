//! Approving and rejecting a request, and ending one that nobody decides on. `model::approvals` says who may decide.

use super::locks::{lock_actor, lock_request};
use crate::{
    catalog::FieldError,
    model::{
        Actor, Capacity, Conflict, PersonId, Request, RequestId, Result, Time, approvals,
        lifecycle::{self, Event},
        normalize_note,
    },
    portal::Portal,
    store::{self, decisions, requests},
};

impl Portal {
    pub async fn approve(&self, actor: &Actor, id: RequestId, comment: Option<&str>) -> Result<Request> {
        self.decide(actor, id, approvals::decider, Event::Approve, comment).await
    }

    /// Approves in place of every group that the request waits for.
    pub async fn break_glass(&self, actor: &Actor, id: RequestId, reason: Option<&str>) -> Result<Request> {
        self.decide(actor, id, approvals::glass_breaker, Event::Approve, reason).await
    }

    pub async fn reject(&self, actor: &Actor, id: RequestId, comment: Option<&str>) -> Result<Request> {
        self.decide(actor, id, approvals::decider, Event::Reject, comment).await
    }

    async fn decide(
        &self,
        actor: &Actor,
        id: RequestId,
        decider: fn(&Actor, &Request) -> Result<(PersonId, Capacity)>,
        decision: fn(Capacity) -> Event,
        comment: Option<&str>,
    ) -> Result<Request> {
        let request = self.request(actor, id).await?;
        let comment = normalize_note("comment", comment)?;
        let (_, capacity) = decider(actor, &request)?;
        if capacity == Capacity::BreakGlass && comment.is_none() {
            return Err(FieldError::on(
                "comment",
                "Say why this cannot wait for the group. The group is notified.",
            )
            .into());
        }
        let live_plan = self.live_plan_if_needed(&request, &decision(capacity)).await?;
        let mut tx = self.db.begin().await?;
        lock_actor(&mut tx, actor).await?;
        let request = lock_request(&mut tx, &request).await?;
        let (person, capacity) = decider(actor, &request)?;
        if store::now(&mut tx).await? > self.lapses_at(&request) {
            return Err(Conflict::WrongState.because("This request has waited too long, and has lapsed."));
        }
        let event = decision(capacity);
        self.recheck_before_queueing(&mut tx, &request, &event, live_plan).await?;
        decisions::insert(&mut tx, id, person, &actor.who.name, &event, comment.as_deref()).await?;
        let request = self.transition(&mut tx, actor, &request, event, comment.as_deref()).await?;
        tx.commit().await?;
        Ok(request)
    }

    pub fn lapses_at(&self, request: &Request) -> Time {
        request.awaiting_since + self.settings.approval_timeout
    }

    /// Ends the requests that have waited too long for approval.
    pub async fn lapse_overdue(&self) -> Result<()> {
        let overdue =
            requests::awaiting_longer_than(&mut *self.db.acquire().await?, self.settings.approval_timeout)
                .await?;
        for request in overdue {
            let mut tx = self.db.begin().await?;
            let request = lock_request(&mut tx, &request).await?;
            // Someone may have decided, or another replica may have been first.
            if lifecycle::next(&request, &Event::Lapse).is_ok() {
                self.transition(&mut tx, &Actor::system(), &request, Event::Lapse, None).await?;
            }
            tx.commit().await?;
        }
        Ok(())
    }
}
