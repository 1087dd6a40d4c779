//! A bare copy of a repository. Commits are built in an index with no work tree, so no file of the
//! repository's is ever written to disk, run, or followed as a link.

use std::{
    collections::HashMap,
    process::Stdio,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use tempfile::TempDir;
use tokio::{io::AsyncWriteExt, process::Command, sync::OwnedMutexGuard};

use super::{Credentials, Error, Result};

const PATIENCE: Duration = Duration::from_secs(120);
const PASSED_ON: [&str; 8] = [
    "PATH",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "http_proxy",
    "https_proxy",
    "HTTPS_PROXY",
    "no_proxy",
    "NO_PROXY",
];
/// What git says when the fault is not ours, and may pass.
const PASSING: [&str; 10] = [
    "could not resolve",
    "failed to connect",
    "timed out",
    "connection re",
    "recv failure",
    "empty reply",
    "error: 5",
    "error: 429",
    "unexpected",
    "cannot lock",
];

type Folder = Arc<tokio::sync::Mutex<Option<TempDir>>>;

/// This process's copies, by address.
#[derive(Default)]
pub struct Clones(Mutex<HashMap<String, Folder>>);

/// Held by one task at a time.
pub struct Repository<'a> {
    url: &'a str,
    credentials: &'a Credentials,
    folder: OwnedMutexGuard<Option<TempDir>>,
}

fn local(error: std::io::Error) -> Error {
    Error::Outage(format!("git cannot be run here: {error}"), None)
}

impl Clones {
    pub async fn open<'a>(&self, url: &'a str, credentials: &'a Credentials) -> Result<Repository<'a>> {
        let folder =
            self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(url.into()).or_default().clone();
        let mut repository = Repository { url, credentials, folder: folder.lock_owned().await };
        if repository.folder.as_ref().is_none_or(|folder| !folder.path().join("HEAD").exists()) {
            *repository.folder = Some(TempDir::with_prefix("automat-git-").map_err(local)?);
            repository.git(&["init", "--bare", "--template="], "").await?;
        }
        Ok(repository)
    }
}

impl Repository<'_> {
    /// The credentials travel in the environment, where other users cannot read them.
    async fn git(&self, arguments: &[&str], input: &str) -> Result<String> {
        let folder = self.folder.as_ref().map(TempDir::path).unwrap_or(std::path::Path::new("/nonexistent"));
        let mut settings = vec![
            ("user.name", "Automat".to_owned()),
            ("user.email", "automat@automat.internal".into()),
            ("http.followRedirects", "false".into()),
            ("gc.autoDetach", "false".into()),
        ];
        settings.extend(
            (!self.credentials.token.is_empty())
                .then(|| ("http.extraHeader", format!("Authorization: Basic {}", self.credentials.basic()))),
        );
        if let Some(authority) = &self.credentials.authority {
            std::fs::write(folder.join("ca.crt"), authority).map_err(local)?;
            settings.push(("http.sslCAInfo", folder.join("ca.crt").display().to_string()));
        }
        let mut command = Command::new("git");
        command
            .env_clear()
            .envs(std::env::vars_os().filter(|(name, _)| PASSED_ON.iter().any(|kept| name == kept)));
        command.env("GIT_DIR", folder).env("GIT_CONFIG_COUNT", settings.len().to_string());
        command.envs([
            ("GIT_TERMINAL_PROMPT", "0"),
            ("GIT_ALLOW_PROTOCOL", "https:http:file"),
            ("GIT_LITERAL_PATHSPECS", "1"),
            ("LC_ALL", "C"),
        ]);
        for (number, (key, value)) in settings.into_iter().enumerate() {
            command
                .env(format!("GIT_CONFIG_KEY_{number}"), key)
                .env(format!("GIT_CONFIG_VALUE_{number}"), value);
        }
        command
            .args(arguments)
            .current_dir(folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        let run = async {
            let mut child = command.spawn()?;
            if let Some(mut stdin) = child.stdin.take() {
                stdin.write_all(input.as_bytes()).await?;
            }
            child.wait_with_output().await
        };
        let output = tokio::time::timeout(PATIENCE, run)
            .await
            .map_err(|_| Error::Outage("git took too long".into(), None))?
            .map_err(local)?;
        let said = self.credentials.redact(&String::from_utf8_lossy(&output.stderr));
        match output.status.code() {
            Some(0) => Ok(String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').into()),
            Some(_) if said.contains("could not read Username") => {
                Err(Error::Refused("It wants other credentials. Check the Secret of the delivery.".into()))
            }
            Some(_) if !PASSING.iter().any(|sign| said.to_lowercase().contains(sign)) => {
                Err(Error::Refused(said))
            }
            _ => Err(Error::Outage(said, None)),
        }
    }

    /// The branch's latest commit, or `None` if there is no such branch.
    pub async fn fetch(&self, branch: &str) -> Result<Option<String>> {
        let copy = format!("refs/remotes/origin/{branch}");
        match self
            .git(
                &["fetch", "--quiet", "--no-tags", "--", self.url, &format!("+refs/heads/{branch}:{copy}")],
                "",
            )
            .await
        {
            Err(Error::Refused(said)) if said.contains("couldn't find remote ref") => Ok(None),
            fetched => self.git(&["rev-parse", "--verify", &fetched.map(|_| copy)?], "").await.map(Some),
        }
    }

    /// The commit before `head` whose message has this very line.
    pub async fn commit_with(&self, head: &str, line: &str) -> Result<Option<String>> {
        let found = self
            .git(&["log", "-1", "--format=%H", &format!("--grep=^{line}$"), "--end-of-options", head], "")
            .await?;
        Ok(Some(found).filter(|found| !found.is_empty()))
    }

    /// Against its first parent, which for a merge is the branch as it was before.
    pub async fn files_changed_by(&self, commit: &str) -> Result<Vec<String>> {
        let listed = self
            .git(
                &["diff-tree", "-r", "-z", "--name-only", "--end-of-options", &format!("{commit}^"), commit],
                "",
            )
            .await?;
        Ok(listed.split_terminator('\0').map(Into::into).collect())
    }

    pub async fn read(&self, commit: &str, path: &str) -> Result<Option<String>> {
        let entry = self.git(&["ls-tree", "--end-of-options", commit, path], "").await?;
        match entry.split_whitespace().nth(2) {
            Some(object) => self.git(&["cat-file", "-p", object], "").await.map(Some),
            None => Ok(None),
        }
    }

    /// Each file with its new content, or `None` to remove it. Gives `None` if that changes nothing.
    pub async fn commit(
        &self,
        parent: Option<&str>,
        files: &[(String, Option<String>)],
        message: &str,
    ) -> Result<Option<String>> {
        self.git(&["read-tree", parent.unwrap_or("--empty")], "").await?;
        let before = self.git(&["write-tree"], "").await?;
        for (path, content) in files {
            match content {
                // This refuses to put a folder in the place of someone's file or link.
                Some(content) => {
                    let blob = self.git(&["hash-object", "-w", "--stdin"], content).await?;
                    self.git(&["update-index", "--add", "--cacheinfo", "100644", &blob, path], "").await?
                }
                None => {
                    self.git(
                        &["update-index", "--index-info"],
                        &format!("0 {}\t{path}\n", "0".repeat(before.len())),
                    )
                    .await?
                }
            };
        }
        let tree = self.git(&["write-tree"], "").await?;
        if tree == before {
            return Ok(None);
        }
        let parent = parent.into_iter().flat_map(|parent| ["-p", parent]);
        self.git(&["commit-tree", &tree].into_iter().chain(parent).collect::<Vec<_>>(), message)
            .await
            .map(Some)
    }

    /// Never by force: it fails if the branch has moved.
    pub async fn push(&self, commit: &str, branch: &str) -> Result<()> {
        self.git(&["push", "--quiet", "--", self.url, &format!("{commit}:refs/heads/{branch}")], "")
            .await
            .map(drop)
    }
}
