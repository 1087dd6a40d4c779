use std::{
    fs::File,
    net::TcpListener,
    process::Stdio,
    sync::atomic::{AtomicU16, Ordering},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use tempfile::{NamedTempFile, TempDir};
use tokio::process::{Child, Command};

const BINARY: &str = env!("CARGO_BIN_EXE_automat");

/// A command for `automat`, free of the settings of whoever runs the tests.
pub fn automat(arguments: &[&str]) -> Command {
    tied(BINARY, arguments)
}

/// A command whose process ends with the tests, even if those are killed.
pub fn tied(program: &str, arguments: &[&str]) -> Command {
    let mut command = Command::new(BINARY);
    command
        .args(["dev-child", "--stop-with=SIGTERM", "--folder=/", program, "--"])
        .args(arguments)
        .stdin(Stdio::null())
        .kill_on_drop(true);
    for (name, _) in std::env::vars().filter(|(name, _)| {
        (name.starts_with("AUTOMAT_") || name.starts_with("AWS_"))
            && !["AUTOMAT_TOOLS_DIR", "AUTOMAT_CACHE_DIR"].contains(&name.as_str())
    }) {
        command.env_remove(name);
    }
    command.env_remove("KUBECONFIG");
    command
}

pub fn on_path(program: &str) -> Option<std::path::PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?)
        .map(|folder| folder.join(program))
        .find(|path| path.is_file())
}

pub fn scratch() -> TempDir {
    TempDir::with_prefix("automat-test-").unwrap()
}

/// Below the ports that `automat dev` picks and those that the kernel hands out.
pub fn free_port() -> u16 {
    static NEXT: AtomicU16 = AtomicU16::new(0);
    let candidates = std::iter::repeat_with(|| {
        10000 + (std::process::id() % 18 * 500) as u16 + NEXT.fetch_add(1, Ordering::Relaxed)
    });
    candidates.into_iter().find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

pub struct Process {
    child: Child,
    log: NamedTempFile,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let log = NamedTempFile::with_prefix("automat-test-").unwrap();
        let output = File::options().append(true).open(&log).unwrap();
        Self { child: command.stdout(output.try_clone().unwrap()).stderr(output).spawn().unwrap(), log }
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.log).unwrap()).into()
    }

    pub fn stdin(&mut self) -> tokio::process::ChildStdin {
        self.child.stdin.take().unwrap()
    }

    pub fn id(&self) -> u32 {
        self.child.id().unwrap()
    }

    pub fn assert_running(&mut self) {
        assert!(self.child.try_wait().unwrap().is_none(), "it ended early: {}", self.log());
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.id() as i32), signal).unwrap();
    }

    /// True if it ended well.
    pub async fn stop(&mut self, signal: Signal) -> bool {
        self.signal(signal);
        self.child.wait().await.unwrap().success()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!("{}", lines[lines.len().saturating_sub(15)..].join("\n"));
        }
    }
}
