//! A bare clone of a repository. Commits are built in an index without a work tree, so no file from the
//! repository is ever checked out, run, or followed as a symbolic link.

use std::{
    collections::HashMap,
    process::Stdio,
    sync::{Arc, Mutex, OnceLock, PoisonError},
    time::Duration,
};

use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};
use tempfile::TempDir;
use tokio::{io::AsyncWriteExt, process::Command, sync::OwnedMutexGuard};

use super::{
    credentials::Credentials,
    error::{Error, Result},
    failure::Failure,
    http,
};
use crate::crd::Author;

const COMMAND_TIMEOUT: Duration = Duration::from_secs(120);
const INHERITED_VARIABLES: [&str; 8] = [
    "PATH",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "http_proxy",
    "https_proxy",
    "HTTPS_PROXY",
    "no_proxy",
    "NO_PROXY",
];

type CloneFolder = Arc<tokio::sync::Mutex<Option<TempDir>>>;

/// This process's clones, keyed by URL.
#[derive(Default)]
pub struct Clones(Mutex<HashMap<String, CloneFolder>>);

/// Exclusive access to one clone. Other tasks wait in `open` until this is dropped.
pub struct Repository<'a> {
    url: &'a str,
    /// Set once the server has redirected `url`.
    redirected_url: OnceLock<String>,
    credentials: &'a Credentials,
    folder: OwnedMutexGuard<Option<TempDir>>,
}

/// Ends a process group when it is dropped. Killing only git would leave its HTTP helper waiting on a silent server.
struct ProcessGroup(Option<u32>);

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if let Some(id) = self.0.and_then(|id| id.try_into().ok()) {
            _ = killpg(Pid::from_raw(id), Signal::SIGKILL);
        }
    }
}

fn cannot_run(error: std::io::Error) -> Error {
    Error::Outage(format!("git cannot be run here: {error}"), None)
}

impl Clones {
    pub async fn open<'a>(&self, url: &'a str, credentials: &'a Credentials) -> Result<Repository<'a>> {
        let folder =
            self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(url.into()).or_default().clone();
        let mut repository = Repository {
            url,
            redirected_url: OnceLock::new(),
            credentials,
            folder: folder.lock_owned().await,
        };
        if repository.folder.as_ref().is_none_or(|folder| !folder.path().join("HEAD").exists()) {
            *repository.folder = Some(TempDir::with_prefix("automat-git-").map_err(cannot_run)?);
            repository.git(&["init", "--bare", "--template="], "").await?;
        }
        Ok(repository)
    }
}

impl Repository<'_> {
    /// Runs git in the clone, and returns its standard output.
    async fn git(&self, arguments: &[&str], input: &str) -> Result<String> {
        Ok(self.run(arguments, input).await??)
    }

    /// The outer error means that git could not run to its end, and the inner one that it ran and failed.
    async fn run(&self, arguments: &[&str], input: &str) -> Result<std::result::Result<String, Failure>> {
        let folder = self.folder.as_ref().map(TempDir::path).unwrap_or(std::path::Path::new("/nonexistent"));
        let mut settings =
            vec![("http.followRedirects", "false".to_owned()), ("gc.autoDetach", "false".into())];
        // The credentials go in the environment, because other users can read a process's arguments.
        if !self.credentials.token.is_empty() {
            settings.push((
                "http.extraHeader",
                format!("Authorization: Basic {}", self.credentials.basic_auth()),
            ));
        }
        if let Some(ca_certificate) = &self.credentials.ca_certificate {
            std::fs::write(folder.join("ca.crt"), ca_certificate).map_err(cannot_run)?;
            settings.push(("http.sslCAInfo", folder.join("ca.crt").display().to_string()));
        }
        let mut command = Command::new("git");
        command.env_clear().envs(
            std::env::vars_os()
                .filter(|(name, _)| INHERITED_VARIABLES.iter().any(|inherited| name == inherited)),
        );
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
            .process_group(0);
        let execute = async {
            let mut child = command.spawn()?;
            let mut group = ProcessGroup(child.id());
            if let Some(mut stdin) = child.stdin.take() {
                stdin.write_all(input.as_bytes()).await?;
            }
            let output = child.wait_with_output().await;
            group.0 = None;
            output
        };
        let output = tokio::time::timeout(COMMAND_TIMEOUT, execute)
            .await
            .map_err(|_| Error::Outage("git took too long".into(), None))?
            .map_err(cannot_run)?;
        if output.status.success() {
            return Ok(Ok(String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').into()));
        }
        // The report of a push comes first, so that a hook's long message cannot cut it off.
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].join(&b'\n')).into_owned();
        Ok(Err(Failure::classify(&said, self.credentials.redact(&said))))
    }

    /// Runs `fetch` or `push` with one refspec, and follows a redirect.
    async fn exchange(
        &self,
        command: &[&str],
        refspec: &str,
    ) -> Result<std::result::Result<String, Failure>> {
        loop {
            let url = self.redirected_url.get().map_or(self.url, String::as_str);
            match self.run(&[command, &["--", url, refspec]].concat(), "").await? {
                Err(Failure::Redirected(_)) if self.redirected_url.get().is_none() => {
                    _ = self.redirected_url.set(http::redirected_url(self.url, self.credentials).await?);
                }
                outcome => return Ok(outcome),
            }
        }
    }

    /// Fetches a branch. Returns its latest commit, or `None` if the branch does not exist.
    pub async fn fetch(&self, branch: &str) -> Result<Option<String>> {
        let tracking_ref = format!("refs/remotes/origin/{branch}");
        let refspec = format!("+refs/heads/{branch}:{tracking_ref}");
        match self.exchange(&["fetch", "--quiet", "--no-tags"], &refspec).await? {
            Ok(_) => self.git(&["rev-parse", "--verify", &tracking_ref], "").await.map(Some),
            Err(Failure::NoSuchRef(_)) => Ok(None),
            Err(failure) => Err(failure.into()),
        }
    }

    /// Finds the newest commit, from `head` backwards, whose message contains exactly this line.
    pub async fn find_commit_with_line(&self, head: &str, line: &str) -> Result<Option<String>> {
        let found = self
            .git(&["log", "-1", "--format=%H", &format!("--grep=^{line}$"), "--end-of-options", head], "")
            .await?;
        Ok(if found.is_empty() { None } else { Some(found) })
    }

    /// Compares a commit with its first parent. For a merge, that is the base branch before the merge.
    pub async fn files_changed_by(&self, commit: &str) -> Result<Vec<String>> {
        let listed = self
            .git(
                &["diff-tree", "-r", "-z", "--name-only", "--end-of-options", &format!("{commit}^"), commit],
                "",
            )
            .await?;
        Ok(listed.split_terminator('\0').map(Into::into).collect())
    }

    /// The paths of all the files below a folder.
    pub async fn files_in(&self, commit: &str, folder: &str) -> Result<Vec<String>> {
        let listed =
            self.git(&["ls-tree", "-r", "-z", "--name-only", "--end-of-options", commit, folder], "").await?;
        Ok(listed.split_terminator('\0').map(Into::into).collect())
    }

    pub async fn read(&self, commit: &str, path: &str) -> Result<Option<String>> {
        let entry = self.git(&["ls-tree", "--end-of-options", commit, path], "").await?;
        match entry.split_whitespace().nth(2) {
            Some(object) => self.git(&["cat-file", "-p", object], "").await.map(Some),
            None => Ok(None),
        }
    }

    /// Creates a commit. `files` has each path with its new content, or `None` to delete it. Returns `None`
    /// if that changes nothing.
    pub async fn commit(
        &self,
        parent: Option<&str>,
        files: &[(String, Option<String>)],
        author: &Author,
        message: &str,
    ) -> Result<Option<String>> {
        self.git(&["read-tree", parent.unwrap_or("--empty")], "").await?;
        let before = self.git(&["write-tree"], "").await?;
        for (path, content) in files {
            match content {
                // `update-index --add` refuses to replace an existing file or symbolic link with a folder.
                Some(content) => {
                    let blob = self.git(&["hash-object", "-w", "--stdin"], content).await?;
                    match self
                        .run(&["update-index", "--add", "--cacheinfo", "100644", &blob, path], "")
                        .await?
                    {
                        Err(Failure::Outage(cause)) if cause.contains("cannot add") => {
                            return Err(Error::Refused(cause));
                        }
                        added => added?,
                    }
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
        let (name, email) = (format!("user.name={}", author.name), format!("user.email={}", author.email));
        let mut arguments = vec!["-c", &name, "-c", &email, "commit-tree", &tree];
        arguments.extend(parent.into_iter().flat_map(|parent| ["-p", parent]));
        self.git(&arguments, message).await.map(Some)
    }

    /// Pushes without force, so it fails if the branch has moved.
    pub async fn push(&self, commit: &str, branch: &str) -> Result<()> {
        self.exchange(&["push", "--quiet", "--porcelain"], &format!("{commit}:refs/heads/{branch}"))
            .await??;
        Ok(())
    }
}
