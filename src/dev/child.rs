//! Runs the backends so that none outlives `automat dev`, however that ends.

use std::{
    ffi::OsString, fs::File, os::unix::process::CommandExt, path::PathBuf, process::Stdio, time::Duration,
};

use anyhow::{Context, Result, anyhow, bail};
use nix::{
    sys::{
        prctl,
        signal::{Signal, kill},
    },
    unistd::{self, Gid, Pid, Uid},
};
use tokio::{
    process::{Child, Command},
    time::{sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::folder::{CHILDREN_LOCK, Folder};

const LONGEST_START: Duration = Duration::from_secs(120);
const LONGEST_STOP: Duration = Duration::from_secs(10);

/// A program to run. It goes through `automat dev-child`, which can do between fork and exec what would
/// otherwise need unsafe code.
#[derive(Clone, clap::Args)]
pub struct Launch {
    #[arg(long)]
    pub stop_with: Signal,
    /// The user and group id to drop to.
    #[arg(long)]
    pub user: Option<u32>,
    #[arg(long)]
    pub folder: PathBuf,
    pub program: PathBuf,
    #[arg(last = true)]
    pub arguments: Vec<OsString>,
}

impl Launch {
    /// Becomes the program, and returns only if it cannot.
    pub fn exec(self) -> Result<()> {
        std::env::set_current_dir(&self.folder)?;
        if let Some(id) = self.user {
            unistd::setgroups(&[])?;
            unistd::setgid(Gid::from_raw(id))?;
            unistd::setuid(Uid::from_raw(id))?;
        }
        // Set last, since changing the user clears it.
        prctl::set_pdeathsig(self.stop_with)?;
        let error = std::process::Command::new(&self.program).args(self.arguments).exec();
        bail!(
            "Cannot run {} ({error}); keep AUTOMAT_TOOLS_DIR where every user can read it.",
            self.program.display()
        )
    }

    fn name(&self) -> String {
        self.program.file_name().unwrap_or_default().display().to_string()
    }
}

#[derive(Clone)]
pub struct Children {
    data_folder: PathBuf,
    stop: CancellationToken,
    running: TaskTracker,
}

impl Children {
    pub fn new(folder: &Folder) -> Self {
        // The logs are those of one run.
        _ = std::fs::remove_dir_all(folder.path.join("logs"));
        Self { data_folder: folder.path.clone(), stop: CancellationToken::new(), running: TaskTracker::new() }
    }

    /// Runs a program to its end.
    pub async fn run(&self, launch: Launch) -> Result<()> {
        if self.spawn(&launch)?.wait().await?.success() { Ok(()) } else { Err(self.failure(&launch)) }
    }

    /// Starts a server and waits until it is ready. From then on it is started again if it ends.
    pub async fn serve(&self, launch: Launch, is_ready: impl AsyncFn() -> bool) -> Result<()> {
        let (started, ended_early) = (CancellationToken::new(), CancellationToken::new());
        self.running.spawn(self.clone().supervise(
            self.spawn(&launch)?,
            launch.clone(),
            started.clone(),
            ended_early.clone(),
        ));
        let ready = async {
            while !is_ready().await {
                sleep(Duration::from_millis(50)).await;
            }
        };
        let outcome = ended_early.run_until_cancelled(timeout(LONGEST_START, ready)).await;
        outcome.and_then(Result::ok).map(|()| started.cancel()).ok_or_else(|| self.failure(&launch))
    }

    async fn supervise(
        self,
        mut child: Child,
        launch: Launch,
        started: CancellationToken,
        ended_early: CancellationToken,
    ) {
        while self.stop.run_until_cancelled(child.wait()).await.is_some() {
            if !started.is_cancelled() {
                return ended_early.cancel();
            }
            eprintln!(
                "{} has stopped, and is started again; see {}",
                launch.name(),
                self.log(&launch).display()
            );
            if self.stop.run_until_cancelled(sleep(Duration::from_secs(3))).await.is_some() {
                child = self.spawn(&launch).unwrap_or(child);
            }
        }
        if let Some(id) = child.id().and_then(|id| id.try_into().ok()) {
            _ = kill(Pid::from_raw(id), launch.stop_with);
        }
        if timeout(LONGEST_STOP, child.wait()).await.is_err() {
            _ = child.kill().await;
        }
    }

    pub async fn stop(self) {
        self.stop.cancel();
        self.running.close();
        self.running.wait().await;
    }

    fn spawn(&self, launch: &Launch) -> Result<Child> {
        std::fs::create_dir_all(self.data_folder.join("logs"))?;
        let log = File::options().create(true).append(true).open(self.log(launch))?;
        let lock = File::open(self.data_folder.join(CHILDREN_LOCK))?;
        lock.lock_shared()?;
        // This path stays good when a rebuild replaces the file.
        let mut command = Command::new("/proc/self/exe");
        command.args(["dev-child", "--stop-with", launch.stop_with.as_str(), "--folder"]).arg(&launch.folder);
        command
            .args(launch.user.map(|id| format!("--user={id}")))
            .arg(&launch.program)
            .arg("--")
            .args(&launch.arguments);
        // Its own process group keeps Ctrl-C away, and a clean environment keeps PG* and ETCD_* settings away.
        command
            .process_group(0)
            .env_clear()
            .envs(std::env::vars_os().filter(|(name, _)| name == "PATH" || name == "LD_LIBRARY_PATH"));
        command
            .stdin(Stdio::from(lock))
            .stdout(log.try_clone()?)
            .stderr(log)
            .spawn()
            .context("Cannot start a child process")
    }

    fn log(&self, launch: &Launch) -> PathBuf {
        self.data_folder.join(format!("logs/{}.log", launch.name()))
    }

    fn failure(&self, launch: &Launch) -> anyhow::Error {
        let log = std::fs::read_to_string(self.log(launch)).unwrap_or_default();
        let last_words = log.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("no output");
        anyhow!(
            "{} did not start ({last_words}); the rest is in {}.",
            launch.name(),
            self.log(launch).display()
        )
    }
}
