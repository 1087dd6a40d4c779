//! Carrying a queued request to the cluster, step by step. Every step is safe to repeat.

use std::time::Duration;

use serde_json::{Value, json};

use super::{
    Actor, Error, Portal, Result,
    decisions::locked,
    effects::{Done, Setback},
    status,
};
use crate::{
    store::{
        audit::Action,
        news::{self, News},
        objects::{self, Object, Role},
        queue::{self, Lease},
        requests::{self, Failure, Operation, Request, State},
        resources::{self, Locked, Phase},
        steps::{Effect, Step},
    },
    values::leaves,
};

const LONGEST_BACKOFF: Duration = Duration::from_secs(10);

/// An open transaction in which the lease is known to be ours, and the resource that it has locked.
type Held = (sqlx::PgTransaction<'static>, Locked);

pub(super) enum Ending {
    Delivered,
    Failed(Failure),
    Rejected,
    Cancelled,
}

impl Portal {
    pub async fn claim_delivery(&self, full: &[String]) -> Result<Option<(Lease, String)>> {
        Ok(queue::claim(&mut *self.db.acquire().await?, full).await?)
    }

    pub async fn deliver(&self, lease: Lease) -> Result<()> {
        let request = requests::get(&mut *self.db.acquire().await?, lease.request)
            .await?
            .ok_or(Error::NotFound("request"))?;
        if let Some(failure) = self.rerouting(&request) {
            return self.conclude(lease, &request, Ending::Failed(failure)).await;
        }
        match (&request.terms.git, self.on(&request.cluster)) {
            (Some(git), _) => self.deliver_to_git(lease, &request, git).await,
            (None, Ok(portal)) => portal.deliver_directly(lease, request).await,
            (None, Err(_)) if request.steps.is_empty() => {
                self.conclude(lease, &request, Ending::Delivered).await
            }
            (None, Err(_)) => {
                self.postpone(
                    lease,
                    &request,
                    &format!("The cluster {} is not registered, or cannot be used.", request.cluster),
                    None,
                )
                .await
            }
        }
    }

    async fn deliver_directly(&self, lease: Lease, request: Request) -> Result<()> {
        let mut last_record = None;
        for (position, step) in request.steps.iter().enumerate().skip(request.steps_done) {
            let object =
                objects::find(&mut *self.db.acquire().await?, &request.cluster, &step.object).await?;
            let object = object.filter(|object| object.resource_id == request.resource_id);
            match self.perform(lease, &request, step, object.as_ref()).await {
                Ok(done) => {
                    match self.record_step(lease, &request, position, object.as_ref(), &done).await? {
                        None => return self.undo_if_too_late(&request, step, done).await,
                        Some((tx, _)) if position + 1 < request.steps.len() => tx.commit().await?,
                        // The last step and the end are one commit.
                        last => last_record = last,
                    }
                }
                Err(Setback::Outage(cause)) => {
                    return self
                        .postpone(lease, &request, &format!("The cluster cannot be reached ({cause})."), None)
                        .await;
                }
                Err(Setback::Refusal(failure)) => {
                    return self.conclude(lease, &request, Ending::Failed(failure)).await;
                }
            }
        }
        let (mut tx, resource) = match last_record {
            Some(record) => record,
            None => match self.advance(lease, &request, request.steps.len()).await? {
                Some(held) => held,
                None => return Ok(()),
            },
        };
        let objects = match request.operation {
            Operation::Delete => objects::of(&mut tx, request.resource_id).await?,
            _ => Vec::new(),
        };
        let request = Request { steps_done: request.steps.len(), ..request };
        self.end((tx, resource), &request, Ending::Delivered).await?;
        // A forgotten object, or a namesake, goes on running, and no watch will speak of it until it changes.
        if let Some(target) = objects.first()
            && let Some(live) = self.cluster.get(target.reference.address()).await?
        {
            self.notice(&target.reference, &live).await?;
        }
        Ok(())
    }

    /// `None` if the lease has been lost.
    async fn advance(&self, lease: Lease, request: &Request, steps_done: usize) -> Result<Option<Held>> {
        let mut tx = self.db.begin().await?;
        let resource = resources::lock(&mut tx, request.resource_id).await?;
        Ok(queue::advance(&mut tx, lease, steps_done).await?.then_some((tx, resource)))
    }

    async fn record_step(
        &self,
        lease: Lease,
        request: &Request,
        position: usize,
        object: Option<&Object>,
        done: &Done,
    ) -> Result<Option<Held>> {
        let Some((mut tx, resource)) = self.advance(lease, request, position + 1).await? else {
            return Ok(None);
        };
        let step = &request.steps[position];
        let (cluster, at) = (&request.cluster, &step.object);
        match (&step.effect, object) {
            (_, None) => {}
            (Effect::Delete, _) if request.operation != Operation::Delete => {
                objects::forget(&mut tx, cluster, at).await?
            }
            (Effect::Patch { patch, .. }, Some(object)) => {
                objects::touched(&mut tx, cluster, at, None, Some(&as_patched(&object.manifest, patch)))
                    .await?;
                objects::await_generation(&mut tx, cluster, at, done.generation).await?;
            }
            _ => objects::touched(&mut tx, cluster, at, done.uid.as_deref(), step.manifest()).await?,
        }
        Ok(Some((tx, resource)))
    }

    /// A worker that slept through its lease may have made an object for a resource that is gone by now.
    async fn undo_if_too_late(&self, request: &Request, step: &Step, done: Done) -> Result<()> {
        let phase = resources::lock(&mut *self.db.acquire().await?, request.resource_id).await?.phase;
        match done.uid {
            Some(uid)
                if done.created
                    && step.role != Role::Product
                    && matches!(phase, Phase::Deleting | Phase::Deleted) =>
            {
                Ok(self.cluster.delete(step.object.address(), &uid).await?)
            }
            _ => Ok(()),
        }
    }

    pub(super) async fn postpone(
        &self,
        lease: Lease,
        request: &Request,
        cause: &str,
        wait: Option<Duration>,
    ) -> Result<()> {
        let backoff = Duration::from_millis(500 << request.attempts.clamp(0, 8)).min(LONGEST_BACKOFF);
        let mut db = self.db.acquire().await?;
        queue::postpone(&mut db, lease, wait.unwrap_or(backoff), &format!("{cause} Automat keeps trying."))
            .await?;
        Ok(news::announce(&mut db, News::Resource { id: request.resource_id, team: request.team.clone() })
            .await?)
    }

    pub(super) async fn conclude(&self, lease: Lease, request: &Request, ending: Ending) -> Result<()> {
        let mut tx = self.db.begin().await?;
        let request = locked(&mut tx, request).await?;
        if !queue::advance(&mut tx, lease, request.steps_done).await? {
            return Ok(());
        }
        let resource = resources::lock(&mut tx, request.resource_id).await?;
        self.end((tx, resource), &request, ending).await
    }

    async fn end(&self, (mut tx, before): Held, request: &Request, ending: Ending) -> Result<()> {
        let (state, action, failure, remark) = match ending {
            Ending::Delivered => (
                State::Delivered,
                Action::RequestDelivered,
                None,
                request.terms.git.as_ref().and_then(|git| Some(format!("commit {}", git.short_commit()?))),
            ),
            Ending::Failed(failure) => {
                (State::Failed, Action::RequestFailed, Some(failure.clone()), Some(failure.message))
            }
            Ending::Rejected => {
                (State::Rejected, Action::RequestRejected, None, Some("Its pull request was closed.".into()))
            }
            Ending::Cancelled => {
                (State::Cancelled, Action::RequestCancelled, None, Some("Its pull request is closed.".into()))
            }
        };
        status::end_request(&mut tx, request, state, failure.as_ref()).await?;
        // Once only, and not again when a half-delivered request is retried.
        if request.steps_done > 0 && (before.phase == Phase::Requested || !before.managed) {
            self.begin_lifetime(&mut tx, request.resource_id, &request.terms).await?;
        }
        let detail = json!({"operation": request.operation, "revision": request.revision, "error": failure, "git": request.terms.git});
        let remark = remark.as_deref();
        self.note(&mut tx, &Actor::system(), request.id, action, remark, detail).await?;
        tx.commit().await?;
        self.metrics().count_delivery(state);
        Ok(())
    }
}

/// What an action patched counts as approved, where the manifest speaks of it at all.
fn as_patched(manifest: &Value, patch: &Value) -> Value {
    let mut manifest = manifest.clone();
    for (path, value) in leaves(patch) {
        match path.get(&manifest) {
            Some(_) if value.is_null() => path.remove(&mut manifest),
            Some(_) => path.set(&mut manifest, value.clone()),
            None => {}
        }
    }
    manifest
}
