//! Delivery through Git: sends a [`Courier`] out under the request's lease, and records what came of it.

use std::time::Duration;

use super::{
    Actor, Portal, Result,
    courier::{Courier, Progress},
    decisions::locked,
    delivery::Ending,
};
use crate::{
    cluster::secret_texts,
    crd::GitDestination,
    git::{self, Credentials, Error::Refused, Forge},
    health::one_line,
    store::{
        self,
        audit::Action,
        objects,
        queue::{self, Lease},
        requests::{self, Failure, Operation, Request, State},
        resources,
        steps::{Effect, InGit},
    },
};

pub(super) const MERGED_WITH_CHANGES: &str = "merged_with_changes";

impl Portal {
    /// Git can take longer than a lease lasts. Returns when another worker has taken over.
    async fn keep(&self, lease: Lease, request: &Request) {
        loop {
            tokio::time::sleep(Duration::from_secs(5)).await;
            if let Ok(false) =
                async { queue::advance(&mut *self.db.acquire().await?, lease, request.steps_done).await }
                    .await
            {
                return;
            }
        }
    }

    pub(super) async fn deliver_to_git(&self, lease: Lease, request: &Request, so_far: &InGit) -> Result<()> {
        let (objects, destination) =
            (objects::of(&mut *self.db.acquire().await?, request.resource_id).await?, &so_far.destination);
        let attempt = async {
            let credentials = self.git_credentials(destination).await?;
            let link = self
                .settings
                .url
                .as_ref()
                .map(|_| format!("{}/requests/{}", self.settings.address(), request.id))
                .unwrap_or_default();
            let courier = Courier {
                repository: self.shared.clones.open(&destination.url, &credentials).await?,
                request,
                destination,
                objects: &objects,
                link,
            };
            match &destination.pull_request {
                Some(settings) => {
                    courier
                        .propose(&Forge::new(&destination.url, settings, &credentials)?, so_far.pull_request)
                        .await
                }
                None => courier.push().await,
            }
        };
        let failure = |code: &str, message: String| Ending::Failed(Failure { code: code.into(), message });
        let outcome = tokio::select! {
            outcome = attempt => outcome,
            () = self.keep(lease, request) => return Ok(()),
        };
        match outcome {
            Ok(Progress::AwaitsMerge(pull)) => self.await_merge(lease, request, so_far, pull).await,
            Ok(Progress::Closed) => {
                self.conclude(
                    lease,
                    request,
                    if request.withdrawn { Ending::Cancelled } else { Ending::Rejected },
                )
                .await
            }
            Ok(Progress::Landed { commit, unapproved }) => {
                let commit_url = commit.as_ref().and_then(|commit| git::commit_url(&destination.url, commit));
                self.record_commit(lease, request, &InGit { commit, commit_url, ..so_far.clone() }).await?;
                let merged = format!(
                    "What was merged is not what was approved: {}. The sync applies it all the same, so put it back or keep it.",
                    one_line(&unapproved.join("; "))
                );
                self.conclude(
                    lease,
                    request,
                    if unapproved.is_empty() {
                        Ending::Delivered
                    } else {
                        failure(MERGED_WITH_CHANGES, merged)
                    },
                )
                .await
            }
            // An open pull request can still be merged, so it is never given up on.
            Err(Refused(why)) if request.state == State::AwaitingMerge => {
                self.postpone(lease, request, &format!("The pull request cannot be followed ({why})."), None)
                    .await
            }
            Err(Refused(why)) => {
                self.conclude(
                    lease,
                    request,
                    failure(
                        "refused_by_git",
                        format!("The repository {} did not take it. {why}", destination.url),
                    ),
                )
                .await
            }
            Err(git::Error::Outage(why, wait)) => {
                self.postpone(lease, request, &format!("The repository cannot be reached ({why})."), wait)
                    .await
            }
        }
    }

    async fn git_credentials(&self, destination: &GitDestination) -> git::Result<Credentials> {
        let Some(name) = &destination.secret else { return Ok(Credentials::default()) };
        let secret = self
            .own_secret(name)
            .await
            .map_err(|error| git::Error::Outage(format!("its Secret cannot be read: {error}"), None))?;
        let absent =
            || Refused(format!("There is no Secret {name} in the namespace {}.", self.settings.namespace));
        Ok(Credentials::of_secret(&secret_texts(&secret.ok_or_else(absent)?)))
    }

    /// It is looked at less and less often, down to once a minute.
    async fn await_merge(
        &self,
        lease: Lease,
        request: &Request,
        so_far: &InGit,
        pull: git::PullRequest,
    ) -> Result<()> {
        let mut tx = self.db.begin().await?;
        let request = locked(&mut tx, request).await?;
        let age = (store::now(&mut tx).await? - request.created_at).to_std().unwrap_or_default();
        let wait = if request.withdrawn && request.attempts < 3 {
            Duration::ZERO
        } else {
            (age / 20).clamp(Duration::from_secs(2), Duration::from_secs(60))
        };
        if queue::await_merge(&mut tx, lease, wait).await? && request.state == State::Queued {
            let now = InGit {
                pull_request: Some(pull.number),
                pull_request_url: Some(pull.url.clone()),
                ..so_far.clone()
            };
            requests::set_git(&mut tx, request.id, &now).await?;
            self.note(
                &mut tx,
                &Actor::system(),
                request.id,
                Action::RequestProposed,
                Some(&pull.url),
                serde_json::json!({"pull_request": pull.url}),
            )
            .await?;
        }
        Ok(tx.commit().await?)
    }

    async fn record_commit(&self, lease: Lease, request: &Request, landed: &InGit) -> Result<()> {
        let mut tx = self.db.begin().await?;
        resources::lock(&mut tx, request.resource_id).await?;
        if !queue::advance(&mut tx, lease, request.steps.len()).await? {
            return Ok(());
        }
        for step in &request.steps {
            match step.effect {
                Effect::Delete if request.operation != Operation::Delete => {
                    objects::forget(&mut tx, &request.cluster, &step.object).await?
                }
                _ => objects::touched(&mut tx, &request.cluster, &step.object, None, step.manifest()).await?,
            }
        }
        requests::set_git(&mut tx, request.id, landed).await?;
        resources::set_git(&mut tx, request.resource_id, landed).await?;
        Ok(tx.commit().await?)
    }
}
