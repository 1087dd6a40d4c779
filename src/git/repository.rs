//! A bare clone of a repository. Commits are built in an index without a work tree, so no file from the
//! repository is ever checked out, run, or followed as a symbolic link.

use std::{
    collections::HashMap,
    process::{ExitStatus, Stdio},
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use tempfile::TempDir;
use tokio::{io::AsyncWriteExt, process::Command, sync::OwnedMutexGuard};

use super::{
    credentials::Credentials,
    error::{Error, Result},
};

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
/// Parts of git's messages that indicate a temporary network or server error.
const TRANSIENT_ERRORS: [&str; 10] = [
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

type CloneFolder = Arc<tokio::sync::Mutex<Option<TempDir>>>;

/// This process's clones, keyed by URL.
#[derive(Default)]
pub struct Clones(Mutex<HashMap<String, CloneFolder>>);

/// Exclusive access to one clone. Other tasks wait in `open` until this is dropped.
pub struct Repository<'a> {
    url: &'a str,
    credentials: &'a Credentials,
    folder: OwnedMutexGuard<Option<TempDir>>,
}

/// Why git failed. Its exit code does not say, so this is read from its messages, which `LC_ALL=C` keeps in
/// English.
enum Failure {
    BadCredentials,
    NoSuchRef(String),
    Transient(String),
    Other(String),
}

impl Failure {
    fn classify(status: ExitStatus, stderr: String) -> Self {
        let was_killed = status.code().is_none();
        if was_killed {
            Self::Transient(stderr)
        } else if stderr.contains("could not read Username") {
            Self::BadCredentials
        } else if TRANSIENT_ERRORS.iter().any(|text| stderr.to_lowercase().contains(text)) {
            Self::Transient(stderr)
        } else if stderr.contains("couldn't find remote ref") {
            Self::NoSuchRef(stderr)
        } else {
            Self::Other(stderr)
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::BadCredentials => {
                Self::Refused("It wants other credentials. Check the Secret of the delivery.".into())
            }
            Failure::NoSuchRef(stderr) | Failure::Other(stderr) => Self::Refused(stderr),
            Failure::Transient(stderr) => Self::Outage(stderr, None),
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
        let mut repository = Repository { url, credentials, folder: folder.lock_owned().await };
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
        let mut settings = vec![
            ("user.name", "Automat".to_owned()),
            ("user.email", "automat@automat.internal".into()),
            ("http.followRedirects", "false".into()),
            ("gc.autoDetach", "false".into()),
        ];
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
            .kill_on_drop(true);
        let execute = async {
            let mut child = command.spawn()?;
            if let Some(mut stdin) = child.stdin.take() {
                stdin.write_all(input.as_bytes()).await?;
            }
            child.wait_with_output().await
        };
        let output = tokio::time::timeout(COMMAND_TIMEOUT, execute)
            .await
            .map_err(|_| Error::Outage("git took too long".into(), None))?
            .map_err(cannot_run)?;
        if output.status.success() {
            return Ok(Ok(String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').into()));
        }
        let stderr = self.credentials.redact(&String::from_utf8_lossy(&output.stderr));
        Ok(Err(Failure::classify(output.status, stderr)))
    }

    /// Fetches a branch. Returns its latest commit, or `None` if the branch does not exist.
    pub async fn fetch(&self, branch: &str) -> Result<Option<String>> {
        let tracking_ref = format!("refs/remotes/origin/{branch}");
        let refspec = format!("+refs/heads/{branch}:{tracking_ref}");
        match self.run(&["fetch", "--quiet", "--no-tags", "--", self.url, &refspec], "").await? {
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
        message: &str,
    ) -> Result<Option<String>> {
        self.git(&["read-tree", parent.unwrap_or("--empty")], "").await?;
        let before = self.git(&["write-tree"], "").await?;
        for (path, content) in files {
            match content {
                // `update-index --add` refuses to replace an existing file or symbolic link with a folder.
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

    /// Pushes without force, so it fails if the branch has moved.
    pub async fn push(&self, commit: &str, branch: &str) -> Result<()> {
        self.git(&["push", "--quiet", "--", self.url, &format!("{commit}:refs/heads/{branch}")], "")
            .await
            .map(drop)
    }
}
