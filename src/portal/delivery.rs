//! Carrying a queued request to the cluster, step by step. Every step is safe to repeat.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Actor, Error, Portal, Result, decisions::locked, status};
use crate::{
    cluster::{self, Mode},
    crd::revision_of,
    store::{
        audit::Action,
        news::{self, News},
        objects::{self, Object},
        queue::{self, Lease},
        requests::{self, Effect, Failure, Operation, Request, State, Step},
        resources::{self, Phase},
    },
};

const LONGEST_BACKOFF: Duration = Duration::from_secs(10);

/// What a step achieved.
#[derive(Default)]
struct Done {
    uid: Option<String>,
    /// Whether this very attempt brought the object into being.
    created: bool,
}

enum Setback {
    Outage(String),
    Refusal(Failure),
}

impl From<cluster::Error> for Setback {
    fn from(error: cluster::Error) -> Self {
        match error {
            cluster::Error::Outage(cause) => Self::Outage(cause),
            refusal => {
                Self::Refusal(Failure { code: "refused_by_cluster".into(), message: refusal.to_string() })
            }
        }
    }
}

impl Portal {
    pub async fn claim_delivery(&self) -> Result<Option<Lease>> {
        Ok(queue::claim(&mut *self.db.acquire().await?).await?)
    }

    pub async fn deliver(&self, lease: Lease) -> Result<()> {
        let mut db = self.db.acquire().await?;
        let request = requests::get(&mut db, lease.request).await?.ok_or(Error::NotFound("request"))?;
        let objects = objects::of(&mut db, request.resource_id).await?;
        drop(db);
        for (position, step) in request.steps.iter().enumerate().skip(request.steps_done) {
            let Some(object) = objects.iter().find(|object| object.reference.is_same(&step.object)) else {
                continue;
            };
            match self.perform(&request, step, object).await {
                Ok(done) if self.record_step(lease, &request, position, step, &done).await? => {}
                Ok(done) => return self.undo_if_too_late(&request, step, done).await,
                Err(Setback::Outage(cause)) => return self.postpone(lease, &request, &cause).await,
                Err(Setback::Refusal(failure)) => return self.conclude(lease, &request, Some(failure)).await,
            }
        }
        self.conclude(lease, &request, None).await?;
        // A forgotten object, or a namesake, goes on running, and no watch will speak of it until it changes.
        if let Some(target) = objects.first().filter(|_| request.operation == Operation::Delete)
            && let Some(live) = self.cluster.get(target.reference.address()).await?
        {
            self.notice(&target.reference, &live).await?;
        }
        Ok(())
    }

    async fn perform(
        &self,
        request: &Request,
        step: &Step,
        object: &Object,
    ) -> std::result::Result<Done, Setback> {
        let at = step.object.address();
        let uid = |live: &Value| live["metadata"]["uid"].as_str().map(String::from);
        match &step.effect {
            // The observer has seen it, so an earlier attempt got through.
            Effect::Create { .. } if object.uid.is_some() && request.operation == Operation::Create => {
                Ok(Done::default())
            }
            Effect::Apply { manifest, .. } => {
                let Some(live) = self.cluster.get(at).await?.filter(|live| object.is(live)) else {
                    let message = format!("{} has gone from the cluster meanwhile.", step.object);
                    return Err(Setback::Refusal(Failure { code: "object_missing".into(), message }));
                };
                // A worker that wakes up late must not bring an older revision back.
                if revision_of(&live) > Some(request.revision) && !self.is_open(request).await {
                    return Err(Setback::Outage("it has a later revision".into()));
                }
                let changed = async {
                    let applied = self.cluster.apply(at, manifest, &live, Mode::Real).await?;
                    if request.operation == Operation::Adopt {
                        self.cluster.take_over(at, &applied).await
                    } else {
                        Ok(applied)
                    }
                };
                match changed.await {
                    Err(error) if error.code() == Some(409) => {
                        Err(Setback::Outage(format!("the object keeps changing: {error}")))
                    }
                    changed => Ok(Done { uid: uid(&changed?), created: false }),
                }
            }
            Effect::Create { manifest } => match self.cluster.create(at, manifest, Mode::Real).await {
                Ok(live) => Ok(Done { uid: uid(&live), created: true }),
                Err(error) if error.code() == Some(409) => match self.cluster.get(at).await? {
                    // An earlier attempt got through, and ended before it could say so.
                    Some(live) if object.is(&live) => Ok(Done { uid: uid(&live), created: false }),
                    Some(_) => {
                        let message = format!(
                            "Someone else has made a {} in {} meanwhile.",
                            step.object, step.object.namespace
                        );
                        Err(Setback::Refusal(Failure { code: "name_taken".into(), message }))
                    }
                    None => Err(Setback::Outage(error.to_string())),
                },
                Err(error) => Err(error.into()),
            },
            Effect::Delete => {
                if let Some(uid) =
                    self.cluster.get(at).await?.filter(|live| object.is(live)).as_ref().and_then(uid)
                {
                    self.cluster.delete(at, &uid).await?;
                }
                Ok(Done::default())
            }
        }
    }

    async fn is_open(&self, request: &Request) -> bool {
        let stored = async { requests::get(&mut *self.db.acquire().await?, request.id).await };
        stored.await.is_ok_and(|stored| stored.is_some_and(|stored| !stored.is_final))
    }

    /// False if the lease has been lost.
    async fn record_step(
        &self,
        lease: Lease,
        request: &Request,
        position: usize,
        step: &Step,
        done: &Done,
    ) -> Result<bool> {
        let mut tx = self.db.begin().await?;
        resources::lock(&mut tx, request.resource_id).await?;
        if !queue::advance(&mut tx, lease, position + 1).await? {
            return Ok(false);
        }
        if step.effect == Effect::Delete && request.operation != Operation::Delete {
            objects::forget(&mut tx, &request.cluster, &step.object).await?;
        } else {
            objects::touched(&mut tx, &request.cluster, &step.object, done.uid.as_deref(), step.manifest())
                .await?;
        }
        tx.commit().await?;
        Ok(true)
    }

    /// A worker that slept through its lease may have made an object for a resource that is gone by now.
    async fn undo_if_too_late(&self, request: &Request, step: &Step, done: Done) -> Result<()> {
        let phase = resources::lock(&mut *self.db.acquire().await?, request.resource_id).await?.phase;
        match done.uid {
            Some(uid) if done.created && matches!(phase, Phase::Deleting | Phase::Deleted) => {
                Ok(self.cluster.delete(step.object.address(), &uid).await?)
            }
            _ => Ok(()),
        }
    }

    async fn postpone(&self, lease: Lease, request: &Request, cause: &str) -> Result<()> {
        let backoff = Duration::from_millis(500 << request.attempts.clamp(0, 8)).min(LONGEST_BACKOFF);
        let mut db = self.db.acquire().await?;
        queue::postpone(
            &mut db,
            lease,
            backoff,
            &format!("The cluster cannot be reached ({cause}). Automat keeps trying."),
        )
        .await?;
        Ok(news::announce(&mut db, News::Resource { id: request.resource_id, team: request.team.clone() })
            .await?)
    }

    async fn conclude(&self, lease: Lease, request: &Request, failure: Option<Failure>) -> Result<()> {
        let mut tx = self.db.begin().await?;
        let request = locked(&mut tx, request).await?;
        if !queue::advance(&mut tx, lease, request.steps_done).await? {
            return Ok(());
        }
        let (state, action) = if failure.is_some() {
            (State::Failed, Action::RequestFailed)
        } else {
            (State::Delivered, Action::RequestDelivered)
        };
        status::end_request(&mut tx, &request, state, failure.as_ref()).await?;
        let detail = json!({"operation": request.operation, "revision": request.revision, "error": failure});
        let remark = failure.as_ref().map(|failure| failure.message.as_str());
        self.note(&mut tx, &Actor::system(), request.id, action, remark, detail).await?;
        Ok(tx.commit().await?)
    }
}
