//! Reading the requests of the actor's teams.

use crate::{
    model::{Actor, Error, Request, RequestId, Result},
    portal::Portal,
    store::{Page, Window, requests},
};

impl Portal {
    pub async fn requests(
        &self,
        actor: &Actor,
        filter: &requests::Filter,
        window: Window<RequestId>,
    ) -> Result<Page<Request>> {
        if let Some(stage) = &filter.stage {
            actor.limits.must_cover_stage(Some(stage))?;
        }
        // An approver from a group also sees what waits for them in other teams.
        let mut waiting: Option<Vec<_>> = None;
        if !actor.sees_everything() && actor.is_group_approver(&self.catalog()) {
            waiting = Some(requests::inbox_ids(&mut *self.db.acquire().await?, actor).await?);
        }
        let mut filter = filter.clone();
        if filter.requested_by.as_deref() == Some("me") {
            filter.requested_by = Some(actor.who.id.to_string());
        }
        let db = &mut *self.db.acquire().await?;
        Ok(requests::list(db, actor, waiting.as_deref(), &filter, window).await?)
    }

    pub async fn request(&self, actor: &Actor, id: RequestId) -> Result<Request> {
        let request =
            requests::find(&mut *self.db.acquire().await?, id).await?.ok_or(Error::NotFound("request"))?;
        if !actor.sees_request(&request) {
            return Err(Error::Hidden("request"));
        }
        self.must_reach(actor, request.resource_id).await?;
        Ok(request)
    }

    /// The requests that wait for the actor's decision, oldest first.
    pub async fn inbox(&self, actor: &Actor, window: Window<RequestId>) -> Result<Page<Request>> {
        Ok(requests::inbox(&mut *self.db.acquire().await?, actor, window).await?)
    }
}
