//! Approving and rejecting a request, and ending one that nobody decides on. `model::approvals` says who may decide.

use super::locks::{lock_actor, lock_request};
use crate::{
    crd::Audience,
    model::{
        Actor, Conflict, Request, RequestId, Result, Time, approvals,
        lifecycle::{self, Event},
        normalize_note,
    },
    portal::Portal,
    store::{self, decisions, requests},
};

impl Portal {
    pub async fn approve(&self, actor: &Actor, id: RequestId, comment: Option<&str>) -> Result<Request> {
        self.decide(actor, id, Event::Approve, comment).await
    }

    pub async fn reject(&self, actor: &Actor, id: RequestId, comment: Option<&str>) -> Result<Request> {
        self.decide(actor, id, Event::Reject, comment).await
    }

    async fn decide(
        &self,
        actor: &Actor,
        id: RequestId,
        decision: fn(Audience) -> Event,
        comment: Option<&str>,
    ) -> Result<Request> {
        let request = self.request(actor, id).await?;
        let comment = normalize_note("comment", comment)?;
        let (_, audience) = approvals::decider(actor, &request)?;
        let live_plan = self.live_plan_if_needed(&request, &decision(audience)).await?;
        let mut tx = self.db.begin().await?;
        lock_actor(&mut tx, actor).await?;
        let request = lock_request(&mut tx, &request).await?;
        let (person, audience) = approvals::decider(actor, &request)?;
        if store::now(&mut tx).await? > self.lapses_at(&request) {
            return Err(Conflict::WrongState.because("This request has waited too long, and has lapsed."));
        }
        let event = decision(audience);
        self.recheck_before_queueing(&mut tx, &request, &event, live_plan).await?;
        let is_approval = matches!(event, Event::Approve(_));
        decisions::insert(&mut tx, id, person, &actor.who.name, is_approval, comment.as_deref()).await?;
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
