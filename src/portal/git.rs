//! Delivering a request as one commit. Each object has a file of its own.

use std::time::Duration;

use serde_json::Value;

use super::{Actor, Conflict, Plan, Portal, Result, decisions::locked, delivery::Ending};
use crate::{
    catalog::yaml,
    cluster::secret_texts,
    crd::{GitDestination, RESOURCE_LABEL},
    git::{self, Credentials, Error::Refused, Fate, Forge, Repository},
    health::{Health, one_line},
    store::{
        self,
        audit::Action,
        objects::{self, Object},
        queue::{self, Lease},
        requests::{self, Failure, Operation, Request, State},
        resources,
        steps::{Effect, InGit, Step},
    },
    values::differences,
};

/// How often a push is built again on top of other people's before it takes a break.
const ROUNDS: usize = 5;

enum Progress {
    /// With what was merged instead of what was approved, if anything was.
    Landed {
        commit: Option<String>,
        unapproved: Vec<String>,
    },
    AwaitsMerge(git::PullRequest),
    Closed,
}

impl Plan {
    /// Sends the plan through Git if its resource is there already, or its offering or team says so.
    pub(super) fn routed(mut self, portal: &Portal, so_far: Option<&InGit>) -> Result<Self> {
        let declared = portal.declared_git(&self.subject.offering, &self.subject.team);
        // Its files stay where they are, or the sync would hold on to the old ones.
        let destination = match (
            so_far.filter(|_| self.operation != Operation::Create).map(|git| git.destination.clone()),
            declared,
        ) {
            (Some(old), Some(new)) if old.url == new.url => {
                Some(GitDestination { branch: old.branch, path: old.path, ..new })
            }
            (None, _) if self.operation == Operation::Delete => None,
            (old, new) => old.or(new),
        };
        let Some(destination) = destination.filter(|_| !self.steps.is_empty()) else { return Ok(self) };
        if let Some(why) = self.steps.iter().find_map(unfit_for_git) {
            return Err(Conflict::NotThroughGit.saying(format!(
                "This resource is delivered through Git, where the portal only reads the cluster. {why}"
            )));
        }
        if destination.path.split('/').any(|step| {
            step == ".."
                || step.eq_ignore_ascii_case(".git")
                || step.contains(|c: char| c.is_control() || c == '\\')
        }) {
            return Err(Conflict::OfferingNotReady.saying(
                "The path of its Git delivery leads outside the repository. Tell the platform team.",
            ));
        }
        self.terms.git = Some(InGit {
            destination,
            commit: None,
            commit_url: None,
            pull_request: None,
            pull_request_url: None,
        });
        Ok(self)
    }
}

fn unfit_for_git(step: &Step) -> Option<String> {
    let object = &step.object;
    match &step.effect {
        Effect::Generate { .. } => Some(format!(
            "It cannot generate the {object}, and no secret goes into Git. Ask the platform team to deliver this offering directly."
        )),
        Effect::Create { .. } | Effect::Apply { .. } if object.kind.target.kind == "Secret" => {
            Some(format!("The {object} cannot be delivered, since no secret goes into Git."))
        }
        Effect::Create { .. } if step.role == objects::Role::Product => Some(format!(
            "The sync would make {object} again whenever it has gone, so this action cannot be run."
        )),
        Effect::Patch { .. } | Effect::Discard { .. } => Some(format!(
            "This action would change {object} behind the sync's back. Only one that changes inputs can be run."
        )),
        _ => None,
    }
}

/// `PATH/CLUSTER/NAMESPACE/KIND.GROUP/NAME.yaml`. Kubernetes allows no slash in any of these names.
fn file_of(destination: &GitDestination, cluster: &str, step: &Step) -> String {
    let (object, file) = (&step.object, format!("{}.yaml", step.object.name));
    let kind = format!("{}.{}", object.kind.target.kind.to_lowercase(), object.kind.target.group());
    let folder = destination.path.split('/').filter(|step| !["", "."].contains(step));
    folder
        .chain([cluster, &object.namespace, kind.trim_end_matches('.'), &file])
        .collect::<Vec<_>>()
        .join("/")
}

fn in_words(file: &str, expected: Option<&Value>, found: Option<&Value>) -> Vec<String> {
    match (expected, found) {
        (None, None) => Vec::new(),
        (None, Some(_)) => vec![format!("{file} is still there")],
        (Some(_), None) => vec![format!("{file} is gone")],
        (Some(expected), Some(found)) => differences(expected, found)
            .into_iter()
            .map(|one| format!("{file} has {} at {} instead of {}", one.after, one.path, one.before))
            .collect(),
    }
}

/// One attempt at one request.
struct Courier<'a> {
    repository: Repository<'a>,
    request: &'a Request,
    destination: &'a GitDestination,
    /// As they were approved last.
    objects: &'a [Object],
    link: String,
}

impl Courier<'_> {
    fn trailer(&self) -> String {
        format!("Automat-Request: {}", self.request.id)
    }

    fn description(&self) -> String {
        let Request { offering, team, requested_by, decisions, .. } = self.request;
        let approvers =
            decisions.iter().map(|decision| format!("Approved-by: {}\n", one_line(&decision.name)));
        let about = format!("{offering} of team {team}, revision {}.\n{}", self.request.revision, self.link);
        format!(
            "{}\n\nRequested-by: {}\n{}{}\n",
            about.trim(),
            one_line(&requested_by.name),
            approvers.collect::<String>(),
            self.trailer()
        )
    }

    /// What cannot be read as one document stands for itself.
    async fn manifest_in(&self, commit: &str, file: &str) -> git::Result<Option<Value>> {
        Ok(self.repository.read(commit, file).await?.map(|text| {
            yaml::parse(&text)
                .ok()
                .filter(Value::is_object)
                .unwrap_or(serde_json::json!({"(not one manifest)": true}))
        }))
    }

    /// The request's commit on top of `head`, unless that would lose someone else's work.
    async fn commit_on(&self, head: Option<&str>) -> git::Result<Option<String>> {
        let mut files = Vec::new();
        for step in &self.request.steps {
            let file = file_of(self.destination, &self.request.cluster, step);
            let found = if let Some(head) = head { self.manifest_in(head, &file).await? } else { None };
            let approved = self
                .objects
                .iter()
                .find(|object| object.reference.is_same(&step.object))
                .map(|object| &object.manifest);
            match (&found, &step.effect) {
                (_, Effect::Delete)
                    if found.as_ref().is_none_or(|found| {
                        found["metadata"]["labels"][RESOURCE_LABEL] != self.request.resource_id.to_string()
                    }) =>
                {
                    let runs = |object: &Object| {
                        object.reference.is_same(&step.object)
                            && object.uid.is_some()
                            && object.seen.health != Some(Health::Missing)
                    };
                    if self.objects.iter().any(runs) {
                        return Err(Refused(format!(
                            "The {} is not in {file}, so no commit would remove it. Put its manifest there, or remove it from the cluster, and retry.",
                            step.object
                        )));
                    }
                }
                (Some(found), Effect::Create { .. } | Effect::Apply { .. })
                    if found["metadata"]["labels"][RESOURCE_LABEL]
                        != self.request.resource_id.to_string() =>
                {
                    return Err(Refused(format!("{file} is not this resource's, so it is left alone.")));
                }
                (Some(_), Effect::Apply { yields: true, .. })
                    if found.as_ref() != approved && found.as_ref() != step.manifest() =>
                {
                    let edits = in_words(&file, approved, found.as_ref()).join("; ");
                    return Err(Refused(format!(
                        "Someone has edited it there: {edits}. Put that back or keep it first, or ask to overwrite it."
                    )));
                }
                _ => files.push((file, step.manifest().map(yaml::print))),
            }
        }
        let commit = self
            .repository
            .commit(head, &files, &format!("{}\n\n{}", self.request.title(), self.description()))
            .await?;
        if commit.is_none() && self.request.operation == Operation::Reapply {
            return Err(Refused(
                "It holds what was approved already. Putting that into the cluster is the sync's work."
                    .into(),
            ));
        }
        Ok(commit)
    }

    /// An earlier attempt's commit is found by its trailer, and so is one whose push got no answer.
    async fn push(&self) -> git::Result<Progress> {
        let (branch, mut failed) = (&self.destination.branch, None);
        for _ in 0..ROUNDS {
            let head = self.repository.fetch(branch).await?;
            if let Some(head) = &head
                && let Some(earlier) = self.repository.commit_with(head, &self.trailer()).await?
            {
                return Ok(Progress::Landed { commit: Some(earlier), unapproved: Vec::new() });
            }
            if let Some((_, error)) = failed.take().filter(|(tried_on, _)| *tried_on == head) {
                return Err(error);
            }
            let Some(commit) = self.commit_on(head.as_deref()).await? else {
                return Ok(Progress::Landed { commit: head, unapproved: Vec::new() });
            };
            match self.repository.push(&commit, branch).await {
                Ok(()) => return Ok(Progress::Landed { commit: Some(commit), unapproved: Vec::new() }),
                Err(error) => failed = Some((head, error)),
            }
        }
        Err(git::Error::Outage(
            "others keep pushing to the branch".into(),
            Some(Duration::from_millis(rand::random_range(100..1000))),
        ))
    }

    async fn propose(&self, forge: &Forge<'_>, number: Option<u64>) -> git::Result<Progress> {
        let (base, branch) = (&self.destination.branch, format!("automat-{}", self.request.id));
        let fetch_base = async || {
            self.repository.fetch(base).await?.ok_or_else(|| Refused(format!("It has no branch {base}.")))
        };
        let pull = match number {
            Some(number) if self.request.withdrawn => forge.close(number).await?,
            Some(number) => forge.get(number).await?,
            None => {
                if self.repository.fetch(&branch).await?.is_none() {
                    let head = fetch_base().await?;
                    let Some(commit) = self.commit_on(Some(&head)).await? else {
                        return Ok(Progress::Landed { commit: Some(head), unapproved: Vec::new() });
                    };
                    if let Err(error) = self.repository.push(&commit, &branch).await {
                        self.repository.fetch(&branch).await?.ok_or(error)?;
                    }
                }
                // In a block of code, nobody's name becomes a mention or a command.
                let description = format!(
                    "{}\n\n{}",
                    self.link,
                    self.description().lines().map(|line| format!("    {line}\n")).collect::<String>()
                );
                forge.ensure(&branch, base, &self.request.title(), &description).await?
            }
        };
        let commit = match &pull.fate {
            Fate::Open => return Ok(Progress::AwaitsMerge(pull)),
            Fate::Closed => return Ok(Progress::Closed),
            Fate::Merged(commit) => fetch_base().await.map(|head| commit.clone().unwrap_or(head))?,
        };
        let mut unapproved = Vec::new();
        let mut others = if matches!(pull.fate, Fate::Merged(None)) {
            Vec::new()
        } else {
            self.repository.files_changed_by(&commit).await?
        };
        for step in &self.request.steps {
            let file = file_of(self.destination, &self.request.cluster, step);
            others.retain(|other| *other != file);
            unapproved.extend(in_words(
                &file,
                step.manifest(),
                self.manifest_in(&commit, &file).await?.as_ref(),
            ));
        }
        unapproved.extend(others.iter().map(|file| format!("{file} was changed too")));
        Ok(Progress::Landed { commit: Some(commit), unapproved })
    }
}

pub(super) const MERGED_WITH_CHANGES: &str = "merged_with_changes";

impl Portal {
    fn declared_git(&self, offering: &str, team: &str) -> Option<GitDestination> {
        let catalog = self.catalog();
        let offered =
            catalog.offerings.get(offering).and_then(|listing| listing.offering.spec.delivery.as_ref());
        offered
            .or(catalog.teams.get(team).and_then(|listing| listing.team.spec.delivery.as_ref()))?
            .git
            .clone()
    }

    /// A request that has done nothing yet must not go a way that has been closed since it was made.
    pub(super) fn rerouting(&self, request: &Request) -> Option<Failure> {
        let declared = self.declared_git(&request.offering, &request.team)?;
        let is_astray = match &request.terms.git {
            Some(git) => request.operation == Operation::Create && git.destination.url != declared.url,
            None => request.operation != Operation::Delete && !request.steps.is_empty(),
        };
        (is_astray && request.state == State::Queued && request.steps_done == 0 && request.attempts <= 1)
            .then(|| Failure {
                code: "delivery_changed".into(),
                message: format!(
                    "Since this was requested, delivery has moved to {}. Make a new request.",
                    declared.url
                ),
            })
    }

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
