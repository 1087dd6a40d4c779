//! Shows why a request cannot be made. If an open request is the reason, the page links to it and offers to cancel it.

use super::PageContext;
use crate::{
    model::{Conflict, Error, Request, RequestId, RequestOperations, ResourceId, State},
    web::problem::Result,
};

pub struct Obstacle {
    pub message: String,
    pub open_request: Option<(Request, RequestOperations)>,
    /// The stack to go to instead.
    pub stack: Option<ResourceId>,
}

impl PageContext {
    pub async fn obstacle(&self, error: &Error) -> Result<Obstacle> {
        let mut open_request = None;
        if let Some(id) = error.blocking_request() {
            let request = self.request(&self.actor, id).await?;
            let operations = RequestOperations::of(&self.actor, &request);
            open_request = Some((request, operations));
        }
        Ok(Obstacle { message: error.to_string(), open_request, stack: error.stack() })
    }

    /// Cancels a request that is in the way. If it has ended in another way meanwhile, the error says so.
    pub async fn cancel_to_go_on(&self, id: RequestId) -> crate::model::Result<()> {
        let cancelled =
            self.cancel(&self.actor, id, Some("Cancelled to make way for another request.")).await;
        let Err(Error::Conflict(Conflict::WrongState, why)) = cancelled else { return cancelled.map(drop) };
        // A double click has cancelled it already.
        if self.request(&self.actor, id).await?.state == State::Cancelled {
            return Ok(());
        }
        Err(Conflict::WrongState.because(format!("The other request was not cancelled. {why}")))
    }
}
