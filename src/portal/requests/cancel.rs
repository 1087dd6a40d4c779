//! Cancelling a request.

use std::time::Duration;

use sqlx::PgConnection;
use tokio::time::{Instant, timeout_at};

use super::locks::lock_request;
use crate::{
    model::{
        Actor, Request, RequestId, Result, State, approvals,
        lifecycle::{self, Event, WrongState},
        normalize_note,
    },
    portal::{Portal, Topic},
};

/// How long a cancellation waits for a worker to close the request's pull request.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(10);

impl Portal {
    /// If the forge is slow to close a pull request, the returned request is still open.
    pub async fn cancel(&self, actor: &Actor, id: RequestId, comment: Option<&str>) -> Result<Request> {
        let request = self.request(actor, id).await?;
        let comment = normalize_note("comment", comment)?;
        let mut changes = self.subscribe(Topic::Resource(request.resource_id));
        let mut tx = self.db.begin().await?;
        let request = lock_request(&mut tx, &request).await?;
        let event = approvals::cancellation(actor, &request)?;
        let mut request = self.transition(&mut tx, actor, &request, event, comment.as_deref()).await?;
        tx.commit().await?;

        let deadline = Instant::now() + CLOSE_TIMEOUT;
        while !request.is_final && timeout_at(deadline, changes.changed()).await.is_ok() {
            request = self.request(actor, id).await?;
            if request.is_final && request.state != State::Cancelled {
                // The pull request was merged first.
                return Err(WrongState::Already(request.state).into());
            }
        }
        Ok(request)
    }

    /// Cancels a request on Automat's own authority, unless it is too late. Returns the request as it is afterwards.
    pub(in crate::portal) async fn cancel_if_possible(
        &self,
        tx: &mut PgConnection,
        actor: &Actor,
        request: &Request,
        why: &str,
    ) -> Result<Request> {
        let request = lock_request(tx, request).await?;
        if lifecycle::next(&request, &Event::Cancel).is_err() {
            return Ok(request);
        }
        self.transition(tx, actor, &request, Event::Cancel, Some(why)).await
    }
}
