//! Delivers a request as one commit, which is pushed or proposed in a pull request. Each object has its own file.

use std::time::Duration;

use serde_json::{Value, json};

use crate::{
    catalog::yaml,
    crd::{GitDestination, RESOURCE_LABEL},
    git::{self, Error::Refused, Forge, PullRequestState, Repository},
    health::Health,
    model::{Effect, Object, Operation, Reference, Request, Step},
    values::{differences, one_line},
};

/// How many times one attempt rebuilds its commit on top of other people's pushes before it backs off.
const MAX_PUSH_ATTEMPTS: usize = 5;
const PLACEHOLDER: &str = "automat-placeholder";

pub(super) enum GitOutcome {
    /// The commit is on the branch. `unapproved` lists how it differs from what was approved.
    Landed {
        commit: Option<String>,
        unapproved: Vec<String>,
    },
    AwaitsMerge(git::PullRequest),
    Closed,
}

/// `PATH/CLUSTER/NAMESPACE`. Kubernetes allows no slash in a name.
fn folder_of(destination: &GitDestination, cluster: &str, namespace: &str) -> String {
    let path = destination.path.split('/').filter(|segment| !["", "."].contains(segment));
    path.chain([cluster, namespace]).collect::<Vec<_>>().join("/")
}

/// `PATH/CLUSTER/NAMESPACE/KIND.GROUP/NAME.yaml`. A cluster-scoped object's file is under its resource's namespace too.
fn file_of(
    destination: &GitDestination,
    Request { cluster, namespace, .. }: &Request,
    step: &Step,
) -> String {
    let Reference { kind, name, .. } = &step.object;
    let kind = format!("{}.{}", kind.target.kind.to_lowercase(), kind.target.group());
    format!("{}/{}/{name}.yaml", folder_of(destination, cluster, namespace), kind.trim_end_matches('.'))
}

fn describe_differences(file: &str, expected: Option<&Value>, found: Option<&Value>) -> Vec<String> {
    match (expected, found) {
        (None, None) => Vec::new(),
        (None, Some(_)) => vec![format!("{file} is still there")],
        (Some(_), None) => vec![format!("{file} is gone")],
        (Some(expected), Some(found)) => differences(expected, found)
            .into_iter()
            .map(|difference| {
                format!(
                    "{file} has {} at {} instead of {}",
                    difference.after, difference.path, difference.before
                )
            })
            .collect(),
    }
}

/// One attempt at one request.
pub(super) struct GitDelivery<'a> {
    pub repository: Repository<'a>,
    pub request: &'a Request,
    pub destination: &'a GitDestination,
    /// The resource's objects, with their last approved manifests.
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
        let stage = self.request.stage.as_ref().map(|stage| format!(" in {stage}")).unwrap_or_default();
        let about =
            format!("{offering} of team {team}{stage}, revision {}.\n{}", self.request.revision, self.link);
        format!(
            "{}\n\nRequested-by: {}\n{}{}\n",
            about.trim(),
            one_line(&requested_by.to_string()),
            approvers.collect::<String>(),
            self.trailer()
        )
    }

    /// Reads a file's manifest. A file that is not one YAML object gives a placeholder that equals no manifest.
    async fn manifest_in(&self, commit: &str, file: &str) -> git::Result<Option<Value>> {
        Ok(self.repository.read(commit, file).await?.map(|text| {
            yaml::parse(&text).ok().filter(Value::is_object).unwrap_or(json!({"(not one manifest)": true}))
        }))
    }

    /// The folder that a deletion could leave empty, with the file and the manifest that prevent it. Git drops an empty
    /// folder, and Argo CD refuses to prune an application's last object.
    fn placeholder(&self) -> Option<(String, String, Value)> {
        if self.request.operation != Operation::Delete || self.destination.placeholder == Some(false) {
            return None;
        }
        let namespace = &self.request.namespace;
        let folder = folder_of(self.destination, &self.request.cluster, namespace);
        let file = format!("{folder}/configmap/{PLACEHOLDER}.yaml");
        let about = json!({"kubernetes.io/description": "Keeps this folder in Git from being empty, so that the sync can prune the last resource."});
        let metadata = json!({"name": PLACEHOLDER, "namespace": namespace, "annotations": about});
        Some((folder, file, json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})))
    }

    /// Adds the placeholder to `files`, if no other manifest is sure to stay in the folder.
    async fn keep_folder(&self, head: &str, files: &mut Vec<(String, Option<String>)>) -> git::Result<()> {
        let Some((folder, file, manifest)) = self.placeholder() else { return Ok(()) };
        let present = self.repository.files_in(head, &folder).await?;
        let stays =
            |path: &String| path.ends_with(".yaml") && files.iter().all(|(deleted, _)| deleted != path);
        // Another pull request may be about to delete the rest.
        let another_stays = self.destination.pull_request.is_none() && present.iter().any(stays);
        if !files.is_empty() && !another_stays && !present.contains(&file) {
            files.push((file, Some(yaml::print(&manifest))));
        }
        Ok(())
    }

    /// Builds the request's commit on top of `head`. Refuses if that would overwrite someone else's work.
    async fn commit_on(&self, head: Option<&str>) -> git::Result<Option<String>> {
        let mut files = Vec::new();
        for step in &self.request.steps {
            let file = file_of(self.destination, self.request, step);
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
                    let exists_in_cluster = |object: &Object| {
                        object.reference.is_same(&step.object)
                            && object.uid.is_some()
                            && object.observed.health != Some(Health::Missing)
                    };
                    if self.objects.iter().any(exists_in_cluster) {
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
                    let edits = describe_differences(&file, approved, found.as_ref()).join("; ");
                    return Err(Refused(format!(
                        "Someone has edited it there: {edits}. Revert or accept that change first, or ask to overwrite it."
                    )));
                }
                _ => files.push((file, step.manifest().map(yaml::print))),
            }
        }
        if let Some(head) = head {
            self.keep_folder(head, &mut files).await?;
        }
        let author = self.destination.author.clone().unwrap_or_default();
        let message = format!("{}\n\n{}", self.request.title(), self.description());
        let commit = self.repository.commit(head, &files, &author, &message).await?;
        if commit.is_none() && self.request.operation == Operation::Reapply {
            return Err(Refused(
                "It holds what was approved already. Putting that into the cluster is the sync's work."
                    .into(),
            ));
        }
        Ok(commit)
    }

    /// Pushes the request's commit, unless its trailer is already on the branch, as after a push that got no
    /// response.
    pub async fn push(&self) -> git::Result<GitOutcome> {
        let branch = &self.destination.branch;
        let mut failed = None;
        for _ in 0..MAX_PUSH_ATTEMPTS {
            let head = self.repository.fetch(branch).await?;
            if let Some(head) = &head
                && let Some(earlier) = self.repository.find_commit_with_line(head, &self.trailer()).await?
            {
                return Ok(GitOutcome::Landed { commit: Some(earlier), unapproved: Vec::new() });
            }
            // If the branch has not moved, the last push did not fail because of someone else's.
            if let Some((tried_on, error)) = failed.take()
                && tried_on == head
            {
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
        let base = &self.destination.branch;
        let branch = format!("automat-{}", self.request.id);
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
                // Indent the text as a code block, so that no name in it becomes a mention or a command.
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
        let mut other_files = if matches!(pull.state, PullRequestState::Merged(None)) {
            Vec::new()
        } else {
            self.repository.files_changed_by(&commit).await?
        };
        for step in &self.request.steps {
            let file = file_of(self.destination, self.request, step);
            other_files.retain(|other| *other != file);
            unapproved.extend(describe_differences(
                &file,
                step.manifest(),
                self.manifest_in(&commit, &file).await?.as_ref(),
            ));
        }
        if let Some((_, file, manifest)) = self.placeholder()
            && self.manifest_in(&commit, &file).await? == Some(manifest)
        {
            other_files.retain(|other| *other != file);
        }
        unapproved.extend(other_files.iter().map(|file| format!("{file} was changed too")));
        Ok(GitOutcome::Landed { commit: Some(commit), unapproved })
    }
}
