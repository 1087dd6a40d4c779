//! What people do to a request after it was made.

use serde_json::json;
use sqlx::PgConnection;

use super::{
    Actor, Conflict, Error, Portal, Result, status,
    submit::{claim_names, must_be_free, note, tidy_note},
};
use crate::store::{
    RequestId,
    audit::Action,
    requests::{self, Operation, Request, State},
    resources::{self, Phase},
    timeline::Kind,
};

impl Portal {
    pub async fn cancel(&self, actor: &Actor, id: RequestId, comment: Option<&str>) -> Result<Request> {
        let request = self.request(actor, id).await?;
        actor.must_act_for(&request.team, "request")?;
        let comment = tidy_note("comment", comment)?;
        let mut tx = self.db.begin().await?;
        let request = locked(&mut tx, &request).await?;
        if request.is_final {
            return Err(wrong_state(&request));
        }
        if !request.can_be_cancelled() {
            return Err(Conflict::WrongState
                .saying("Delivery has begun, and the cluster may have taken it. Wait for it to end."));
        }
        status::end_request(&mut tx, &request, State::Cancelled, None).await?;
        let request = note(
            &mut tx,
            actor,
            id,
            Action::RequestCancelled,
            Kind::Decision,
            comment.as_deref(),
            json!({"comment": comment}),
        )
        .await?;
        tx.commit().await?;
        Ok(request)
    }

    /// Queues a failed request again. It goes on from the step that failed.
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
        must_be_free(&mut tx, request.resource_id, None).await?;
        if requests::latest(&mut tx, request.resource_id).await?.is_some_and(|latest| latest.id != id) {
            return Err(Conflict::StaleRevision
                .saying("The resource has had another request since. Make a new one instead."));
        }
        if request.operation == Operation::Create && request.steps_done == 0 {
            resources::set_phase(&mut tx, request.resource_id, Phase::Requested).await?;
        }
        claim_names(&mut tx, &request.cluster, request.resource_id, &request.steps).await?;
        requests::set_state(&mut tx, id, State::Queued, None).await?;
        let request = note(
            &mut tx,
            actor,
            id,
            Action::RequestRetried,
            Kind::Decision,
            comment.as_deref(),
            json!({"comment": comment}),
        )
        .await?;
        tx.commit().await?;
        Ok(request)
    }
}

impl Request {
    /// Once a worker has tried, nobody can know that the cluster took nothing.
    pub fn can_be_cancelled(&self) -> bool {
        !self.is_final && self.attempts == 0
    }
}

/// The request as it is now, held against workers and other people until the transaction ends.
pub(super) async fn locked(tx: &mut PgConnection, request: &Request) -> Result<Request> {
    resources::lock(tx, request.resource_id).await?;
    Ok(requests::lock(tx, request.id).await?)
}

fn wrong_state(request: &Request) -> Error {
    Conflict::WrongState.saying(format!("This request is {} already.", request.state))
}
