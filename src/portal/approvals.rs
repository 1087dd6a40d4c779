//! Approving and rejecting.
//!
//! Say that a member asks for something that needs one team approver and one platform admin. The
//! approver agrees, and it still waits. An admin agrees, and it is queued. Had the admin come first, that
//! would have counted for the platform alone: each person counts once, and never the requester. An
//! admin stands in for a team approver only when no platform approval is left to give.

use serde_json::json;

use super::{
    Actor, Conflict, Error, Portal, Result, TeamRole,
    actor::allow,
    decisions::{locked, wrong_state},
    status,
    submit::tidy_note,
};
use crate::{
    crd::Audience,
    store::{
        self, Page, PersonId, RequestId, Window,
        audit::Action,
        decisions, people,
        requests::{self, ApprovalsLeft, Decider, Request, State},
    },
};

impl Actor {
    /// Who is deciding and for which audience, or why this actor cannot decide on the request.
    pub fn standing_on(&self, request: &Request) -> Result<(PersonId, Audience)> {
        self.must_write()?;
        let person = self.person.filter(|person| request.person != Some(*person));
        let person = person.ok_or_else(|| {
            Error::Forbidden(
                "Nobody decides on their own request, nor on one from a token that they made.".into(),
            )
        })?;
        let is_approver = self.teams.get(&request.team) == Some(&TeamRole::Approver);
        let is_the_teams = request.approvals.is_empty()
            || request.approvals.iter().any(|requirement| requirement.by == Audience::Team);
        let needed = if is_the_teams {
            format!("an approver of team {}", request.team)
        } else {
            "a platform admin".into()
        };
        allow(self.admin || (is_approver && is_the_teams), format!("This is for {needed} to decide."))?;
        if request.state == State::Checking {
            return Err(Conflict::WrongState
                .saying("Its checks are still running. It can be decided once they have passed."));
        }
        if request.state != State::AwaitingApproval {
            return Err(wrong_state(request));
        }
        match request.approvals_left {
            _ if request.decisions.iter().any(|decision| decision.person_id == person) => {
                Err(Conflict::WrongState.saying("You have approved this already. It needs someone else too."))
            }
            ApprovalsLeft { platform: 1.., .. } if self.admin => Ok((person, Audience::Platform)),
            ApprovalsLeft { team: 1.., .. } => Ok((person, Audience::Team)),
            _ => {
                Err(Conflict::WrongState
                    .saying("The team has approved this. It now waits for a platform admin."))
            }
        }
    }
}

impl Portal {
    pub async fn decide(
        &self,
        actor: &Actor,
        id: RequestId,
        approve: bool,
        comment: Option<&str>,
    ) -> Result<Request> {
        let request = self.request(actor, id).await?;
        let comment = tidy_note("comment", comment)?;
        let mut tx = self.db.begin().await?;
        actor.must_still_be_here(&mut tx).await?;
        let request = locked(&mut tx, &request).await?;
        let (person, audience) = actor.standing_on(&request)?;
        if store::now(&mut tx).await? > self.lapses_at(&request) {
            return Err(Conflict::WrongState.saying("This request has waited too long, and has lapsed."));
        }
        decisions::insert(&mut tx, id, person, &actor.who.name, approve, comment.as_deref()).await?;
        let mut left = request.approvals_left;
        if approve {
            *(if audience == Audience::Team { &mut left.team } else { &mut left.platform }) -= 1;
            requests::set_approvals_left(&mut tx, id, left).await?;
            if left == ApprovalsLeft::default() {
                requests::set_state(&mut tx, id, State::Queued, None).await?;
            }
        } else {
            status::end_request(&mut tx, &request, State::Rejected, None).await?;
        }
        let action = if approve { Action::RequestApproved } else { Action::RequestRejected };
        let detail =
            json!({"comment": comment, "as": audience, "rules": request.approvals, "approvals_left": left});
        let request = self.note(&mut tx, actor, id, action, comment.as_deref(), detail).await?;
        tx.commit().await?;
        Ok(request)
    }

    pub fn lapses_at(&self, request: &Request) -> store::Time {
        request.awaiting_since + self.settings.approval_timeout
    }

    /// Ends the requests that have waited too long.
    pub async fn lapse_overdue(&self) -> Result<()> {
        let overdue =
            requests::waiting_since_before(&mut *self.db.acquire().await?, self.settings.approval_timeout)
                .await?;
        for request in overdue {
            let mut tx = self.db.begin().await?;
            let request = locked(&mut tx, &request).await?;
            if request.state == State::AwaitingApproval {
                status::end_request(&mut tx, &request, State::Lapsed, None).await?;
                self.note(
                    &mut tx,
                    &Actor::system(),
                    request.id,
                    Action::RequestLapsed,
                    Some("Nobody decided in time."),
                    json!({"rules": request.approvals}),
                )
                .await?;
            }
            tx.commit().await?;
        }
        Ok(())
    }

    /// The requests that wait for the actor's decision, oldest first.
    pub async fn inbox(&self, actor: &Actor, window: Window<RequestId>) -> Result<Page<Request>> {
        let Some(decider) = actor.as_decider() else { return Ok(Page { items: Vec::new(), next: None }) };
        Ok(requests::inbox(&mut *self.db.acquire().await?, &decider, window).await?)
    }
}

impl Actor {
    pub(super) fn as_decider(&self) -> Option<Decider> {
        let person = self.person.filter(|_| self.is_decider())?;
        Some(Decider { person, is_admin: self.admin, approver_of: self.approver_of() })
    }
    /// A call that was under way must not get past its caller's offboarding. Take this before other locks.
    pub(super) async fn must_still_be_here(&self, tx: &mut sqlx::PgConnection) -> Result<()> {
        match self.person.filter(|person| person.0 == self.who.id) {
            Some(person) if !people::hold(tx, person).await? => Err(Error::SignedOut),
            _ => Ok(()),
        }
    }
}
