//! A request as one commit, pushed or proposed. Each object has a file of its own.

use std::time::Duration;

use serde_json::Value;

use crate::{
    catalog::yaml,
    crd::{GitDestination, RESOURCE_LABEL},
    git::{self, Error::Refused, Forge, PullRequestState, Repository},
    health::{Health, one_line},
    model::{Effect, Object, Operation, Request, Step},
    values::differences,
};

/// How often a push is built again on top of other people's before it takes a break.
const ROUNDS: usize = 5;

pub(super) enum GitOutcome {
    /// With what was merged instead of what was approved, if anything was.
    Landed {
        commit: Option<String>,
        unapproved: Vec<String>,
    },
    AwaitsMerge(git::PullRequest),
    Closed,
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

fn humanize(file: &str, expected: Option<&Value>, found: Option<&Value>) -> Vec<String> {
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
pub(super) struct GitDelivery<'a> {
    pub repository: Repository<'a>,
    pub request: &'a Request,
    pub destination: &'a GitDestination,
    /// As they were approved last.
    pub objects: &'a [Object],
    pub link: String,
}

impl GitDelivery<'_> {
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
                            && object.observed.health != Some(Health::Missing)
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
                    let edits = humanize(&file, approved, found.as_ref()).join("; ");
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
    pub async fn push(&self) -> git::Result<GitOutcome> {
        let (branch, mut failed) = (&self.destination.branch, None);
        for _ in 0..ROUNDS {
            let head = self.repository.fetch(branch).await?;
            if let Some(head) = &head
                && let Some(earlier) = self.repository.find_commit_with_line(head, &self.trailer()).await?
            {
                return Ok(GitOutcome::Landed { commit: Some(earlier), unapproved: Vec::new() });
            }
            if let Some((_, error)) = failed.take().filter(|(tried_on, _)| *tried_on == head) {
                return Err(error);
            }
            let Some(commit) = self.commit_on(head.as_deref()).await? else {
                return Ok(GitOutcome::Landed { commit: head, unapproved: Vec::new() });
            };
            match self.repository.push(&commit, branch).await {
                Ok(()) => return Ok(GitOutcome::Landed { commit: Some(commit), unapproved: Vec::new() }),
                Err(error) => failed = Some((head, error)),
            }
        }
        Err(git::Error::Outage(
            "others keep pushing to the branch".into(),
            Some(Duration::from_millis(rand::random_range(100..1000))),
        ))
    }

    pub async fn propose(&self, forge: &Forge<'_>, number: Option<u64>) -> git::Result<GitOutcome> {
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
                        return Ok(GitOutcome::Landed { commit: Some(head), unapproved: Vec::new() });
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
                forge.find_or_open(&branch, base, &self.request.title(), &description).await?
            }
        };
        let commit = match &pull.state {
            PullRequestState::Open => return Ok(GitOutcome::AwaitsMerge(pull)),
            PullRequestState::Closed => return Ok(GitOutcome::Closed),
            PullRequestState::Merged(commit) => {
                fetch_base().await.map(|head| commit.clone().unwrap_or(head))?
            }
        };
        let mut unapproved = Vec::new();
        let mut others = if matches!(pull.state, PullRequestState::Merged(None)) {
            Vec::new()
        } else {
            self.repository.files_changed_by(&commit).await?
        };
        for step in &self.request.steps {
            let file = file_of(self.destination, &self.request.cluster, step);
            others.retain(|other| *other != file);
            unapproved.extend(humanize(
                &file,
                step.manifest(),
                self.manifest_in(&commit, &file).await?.as_ref(),
            ));
        }
        unapproved.extend(others.iter().map(|file| format!("{file} was changed too")));
        Ok(GitOutcome::Landed { commit: Some(commit), unapproved })
    }
}
