//! Delivers a request through Git under its lease, and records the commit or the pull request.

use std::time::Duration;

use super::git_commit::{GitDelivery, GitOutcome};
use crate::{
    cluster::secret_values,
    crd::GitDestination,
    git::{self, Credentials, Error::Refused, Forge},
    model::{
        Actor, Effect, Failure, FailureCode, InGit, Object, Operation, Request, Result, State, Step, Terms,
        lifecycle::Event,
    },
    portal::{Portal, requests::lock_request},
    store::{
        self, objects,
        queue::{self, Lease},
        requests, resources,
    },
    values::one_line,
};

const LEASE_RENEWAL_INTERVAL: Duration = Duration::from_secs(5);
const MIN_POLL_INTERVAL: Duration = Duration::from_secs(2);
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(60);

impl Portal {
    pub(super) async fn deliver_to_git(&self, lease: Lease, mut request: Request, git: &InGit) -> Result<()> {
        let unconfirmed = tokio::select! {
            unconfirmed = self.align_with_cluster(&mut request) => unconfirmed?,
            () = self.renew_until_lost(lease) => return Ok(()),
        };
        if let Some(failure) = unconfirmed {
            return self.conclude(lease, &request, Event::Fail(failure)).await;
        }
        let request = &request;
        let objects = objects::of(&mut *self.db.acquire().await?, request.resource_id).await?;
        let outcome = tokio::select! {
            outcome = self.push_or_propose(request, git, &objects) => outcome,
            () = self.renew_until_lost(lease) => return Ok(()),
        };
        let event = match outcome {
            Ok(GitOutcome::AwaitsMerge(pull)) => return self.await_merge(lease, request, git, pull).await,
            Ok(GitOutcome::Closed) => Event::PullRequestClosed,
            Ok(GitOutcome::Landed { commit, unapproved }) => {
                let commit_url =
                    commit.as_ref().and_then(|commit| git::commit_url(&git.destination.url, commit));
                self.record_commit(lease, request, &InGit { commit, commit_url, ..git.clone() }).await?;
                if unapproved.is_empty() {
                    Event::Deliver
                } else {
                    Event::Fail(FailureCode::MergedWithChanges.because(format!(
                        "What was merged is not what was approved: {}. The sync applies it all the same, so revert or accept the change.",
                        one_line(&unapproved.join("; "))
                    )))
                }
            }
            // An open pull request can still be merged, so its request must not fail.
            Err(Refused(why)) if request.state == State::AwaitingMerge => {
                return self
                    .postpone(lease, &format!("The pull request cannot be followed ({why})."), None)
                    .await;
            }
            Err(Refused(why)) => Event::Fail(
                FailureCode::RefusedByGit
                    .because(format!("The repository {} did not take it. {why}", git.destination.url)),
            ),
            Err(git::Error::Outage(why, wait)) => {
                return self
                    .postpone(lease, &format!("The repository cannot be reached ({why})."), wait)
                    .await;
            }
        };
        self.conclude(lease, request, event).await
    }

    /// Updates the request's record of live changes. Returns a failure if it may not make one of them.
    async fn align_with_cluster(&self, request: &mut Request) -> Result<Option<Failure>> {
        self.move_to_served_versions(request).await;
        if request.state != State::Queued {
            return Ok(None);
        }
        let changes = match self.live_changes_now(request).await {
            // Git takes any other change even while the cluster cannot be read.
            Err(_) if request.operation != Operation::Adopt => return Ok(None),
            changes => changes?,
        };
        let failure = request.unconfirmed(&changes);
        request.terms.record(&changes);
        Ok(failure)
    }

    /// A sync cannot apply a manifest whose API version was retired while the request waited.
    async fn move_to_served_versions(&self, request: &mut Request) {
        let Ok(cluster) = self.clusters.get(&request.cluster) else { return };
        let catalog = cluster.catalog();
        // The catalog has a schema for each version that is both offered and served.
        let is_in_doubt = |step: &&mut Step| {
            step.manifest().is_some() && !catalog.schemas.contains_key(&step.object.kind.target)
        };
        for step in request.steps.iter_mut().filter(is_in_doubt) {
            if let Ok(Some((served, _))) = cluster.client.discover_any_version(&step.object.kind.target).await
            {
                *step = step.clone().in_version(&served);
            }
        }
    }

    async fn push_or_propose(
        &self,
        request: &Request,
        git: &InGit,
        objects: &[Object],
    ) -> git::Result<GitOutcome> {
        let destination = &git.destination;
        let credentials = self.git_credentials(destination).await?;
        let link = match &self.settings.url {
            Some(_) => format!("{}/requests/{}", self.settings.base_url(), request.id),
            None => String::new(),
        };
        let repository = self.git_clones.open(&destination.url, &credentials).await?;
        let delivery = GitDelivery { repository, request, destination, objects, link };
        match &destination.pull_request {
            Some(settings) => {
                delivery
                    .propose(&Forge::new(&destination.url, settings, &credentials)?, git.pull_request)
                    .await
            }
            None => delivery.push().await,
        }
    }

    /// Git can take longer than a lease lasts. This returns only when another worker has taken over.
    async fn renew_until_lost(&self, lease: Lease) {
        loop {
            tokio::time::sleep(LEASE_RENEWAL_INTERVAL).await;
            let renewed = async { queue::advance(&mut *self.db.acquire().await?, lease, None).await };
            if let Ok(false) = renewed.await {
                return;
            }
        }
    }

    async fn git_credentials(&self, destination: &GitDestination) -> git::Result<Credentials> {
        let Some(name) = &destination.secret else { return Ok(Credentials::default()) };
        match self.own_secret(name).await {
            Ok(Some(secret)) => Ok(Credentials::from_secret(&secret_values(&secret))),
            Ok(None) => Err(Refused(format!(
                "There is no Secret {name} in the namespace {}.",
                self.settings.namespace
            ))),
            Err(error) => Err(git::Error::Outage(format!("its Secret cannot be read: {error}"), None)),
        }
    }

    /// Schedules the next poll of the pull request. The older the request is, the less often it is polled.
    async fn await_merge(
        &self,
        lease: Lease,
        request: &Request,
        git: &InGit,
        pull: git::PullRequest,
    ) -> Result<()> {
        let mut tx = self.db.begin().await?;
        let terms = &request.terms;
        let request = lock_request(&mut tx, request).await?;
        let age = (store::now(&mut tx).await? - request.created_at).to_std().unwrap_or_default();
        // The request was withdrawn during this attempt, so its pull request is closed at once.
        let wait = if request.withdrawn && request.attempts < 3 {
            Duration::ZERO
        } else {
            (age / 20).clamp(MIN_POLL_INTERVAL, MAX_POLL_INTERVAL)
        };
        if queue::poll_later(&mut tx, lease, wait).await? && request.state == State::Queued {
            let git =
                InGit { pull_request: Some(pull.number), pull_request_url: Some(pull.url), ..git.clone() };
            requests::set_terms(&mut tx, request.id, &Terms { git: Some(git), ..terms.clone() }).await?;
            self.transition(&mut tx, &Actor::system(), &request, Event::PullRequestOpened, None).await?;
        }
        Ok(tx.commit().await?)
    }

    async fn record_commit(&self, lease: Lease, request: &Request, landed: &InGit) -> Result<()> {
        let Some(mut held) = self.advance(lease, request, request.steps.len()).await? else { return Ok(()) };
        let tx = &mut held.tx;
        for step in &request.steps {
            if step.effect == Effect::Delete && request.operation != Operation::Delete {
                objects::release_one(tx, &request.cluster, &step.object).await?;
            } else {
                objects::record_write(
                    tx,
                    &request.cluster,
                    &step.object,
                    None,
                    step.manifest(),
                    objects::AssessedBy::UrgentRecheck,
                )
                .await?;
            }
        }
        requests::set_terms(tx, request.id, &Terms { git: Some(landed.clone()), ..request.terms.clone() })
            .await?;
        resources::set_git(tx, request.resource_id, landed).await?;
        Ok(held.tx.commit().await?)
    }
}
