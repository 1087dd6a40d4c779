//! Runs the backends as child processes that never outlive `automat dev`, even if it is killed.

use std::{
    ffi::OsString, fs::File, os::unix::process::CommandExt, path::PathBuf, process::Stdio, time::Duration,
};

use anyhow::{Context, Result, anyhow, bail};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use tokio::{
    process::{Child, Command},
    time::{sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::folder::{CHILDREN_LOCK, DataFolder};

const START_TIMEOUT: Duration = Duration::from_secs(120);
const STOP_TIMEOUT: Duration = Duration::from_secs(10);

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
    /// Replaces this process with the program. Returns only on failure.
    pub fn exec(self) -> Result<()> {
        std::env::set_current_dir(&self.folder)?;
        #[cfg(target_os = "linux")]
        self.confine()?;
        let error = std::process::Command::new(&self.program).args(self.arguments).exec();
        bail!(
            "Cannot run {} ({error}); keep AUTOMAT_TOOLS_DIR where every user can read it.",
            self.program.display()
        )
    }

    /// Drops to the user, and ties this process to its parent's life.
    #[cfg(target_os = "linux")]
    fn confine(&self) -> Result<()> {
        use nix::unistd::{self, Gid, Uid};
        if let Some(id) = self.user {
            unistd::setgroups(&[])?;
            unistd::setgid(Gid::from_raw(id))?;
            unistd::setuid(Uid::from_raw(id))?;
        }
        // Set the parent-death signal last, because changing the user clears it.
        Ok(nix::sys::prctl::set_pdeathsig(self.stop_with)?)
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
    pub fn new(folder: &DataFolder) -> Self {
        // Keep only the logs of the current run.
        _ = std::fs::remove_dir_all(folder.path.join("logs"));
        Self { data_folder: folder.path.clone(), stop: CancellationToken::new(), running: TaskTracker::new() }
    }

    /// Runs a program until it exits.
    pub async fn run(&self, launch: Launch) -> Result<()> {
        if self.spawn(&launch)?.wait().await?.success() { Ok(()) } else { Err(self.failure(&launch)) }
    }

    /// Starts a server and waits until it is ready. After that, it is restarted whenever it exits.
    pub async fn serve(&self, launch: Launch, is_ready: impl AsyncFn() -> bool) -> Result<()> {
        let started = CancellationToken::new();
        let exited_early = CancellationToken::new();
        self.running.spawn(self.clone().supervise(
            self.spawn(&launch)?,
            launch.clone(),
            started.clone(),
            exited_early.clone(),
        ));
        let ready = async {
            while !is_ready().await {
                sleep(Duration::from_millis(50)).await;
            }
        };
        match exited_early.run_until_cancelled(timeout(START_TIMEOUT, ready)).await {
            Some(Ok(())) => {
                started.cancel();
                Ok(())
            }
            _ => Err(self.failure(&launch)),
        }
    }

    async fn supervise(
        self,
        mut child: Child,
        launch: Launch,
        started: CancellationToken,
        exited_early: CancellationToken,
    ) {
        while self.stop.run_until_cancelled(child.wait()).await.is_some() {
            if !started.is_cancelled() {
                return exited_early.cancel();
            }
            eprintln!(
                "{} has stopped, and is started again; see {}",
                launch.name(),
                self.log_path(&launch).display()
            );
            if self.stop.run_until_cancelled(sleep(Duration::from_secs(3))).await.is_some() {
                child = self.spawn(&launch).unwrap_or(child);
            }
        }
        if let Some(id) = child.id().and_then(|id| id.try_into().ok()) {
            _ = kill(Pid::from_raw(id), launch.stop_with);
        }
        if timeout(STOP_TIMEOUT, child.wait()).await.is_err() {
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
        let log = File::options().create(true).append(true).open(self.log_path(launch))?;
        let lock = File::open(self.data_folder.join(CHILDREN_LOCK))?;
        lock.lock_shared()?;
        // This path stays valid when a rebuild replaces the binary.
        let mut command = Command::new("/proc/self/exe");
        command.args(["dev-child", "--stop-with", launch.stop_with.as_str(), "--folder"]).arg(&launch.folder);
        command
            .args(launch.user.map(|id| format!("--user={id}")))
            .arg(&launch.program)
            .arg("--")
            .args(&launch.arguments);
        // A separate process group shields the child from Ctrl-C, and a clean environment from the user's PG*
        // and ETCD_* variables.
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

    fn log_path(&self, launch: &Launch) -> PathBuf {
        self.data_folder.join(format!("logs/{}.log", launch.name()))
    }

    fn failure(&self, launch: &Launch) -> anyhow::Error {
        let log = std::fs::read_to_string(self.log_path(launch)).unwrap_or_default();
        let last_line = log.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("no output");
        anyhow!(
            "{} did not start ({last_line}); the rest is in {}.",
            launch.name(),
            self.log_path(launch).display()
        )
    }
}
