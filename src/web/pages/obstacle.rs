//! Shows why a request cannot be made. If an open request is the reason, the page links to it and offers to cancel it.

use super::PageContext;
use crate::{
    model::{Conflict, Error, RequestId, RequestOperations},
    web::problem::Result,
};

pub struct Obstacle {
    pub message: String,
    pub open_request: Option<RequestId>,
    /// Whether the viewer may cancel `open_request`.
    pub may_cancel: bool,
}

impl PageContext {
    pub async fn obstacle(&self, error: &Error) -> Result<Obstacle> {
        let open_request = error.blocking_request();
        let may_cancel = match open_request {
            Some(id) => RequestOperations::of(&self.actor, &self.request(&self.actor, id).await?).cancel,
            None => false,
        };
        Ok(Obstacle { message: error.to_string(), open_request, may_cancel })
    }

    /// Cancels a request that is in the way. If it has ended or moved on meanwhile, the next page shows that.
    pub async fn cancel_to_go_on(&self, id: RequestId) -> Result<()> {
        match self.cancel(&self.actor, id, Some("Cancelled to make way for another request.")).await {
            Ok(_) | Err(Error::Conflict(Conflict::WrongState, _)) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }
}
