use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    process::Stdio,
};

use nix::sys::signal::Signal;
use tempfile::TempDir;
use tokio::{
    io::AsyncWriteExt,
    process::Command,
    sync::{Mutex, OnceCell},
};

use super::*;

/// A running `automat dev`.
pub struct Dev {
    pub process: Process,
    pub env: HashMap<String, String>,
}

impl Dev {
    pub async fn start(folder: &Path, flags: &[&str]) -> Self {
        Self::start_with(folder, flags, &[]).await
    }

    pub async fn start_with(folder: &Path, flags: &[&str], env: &[(&str, &str)]) -> Self {
        let env_file = folder.join("env");
        _ = std::fs::remove_file(&env_file);
        let mut process = Process::start(
            automat(&["dev", "--data-dir", folder.to_str().unwrap()]).args(flags).envs(env.iter().copied()),
        );
        let (mut patience, mut shown) = (Patience::endless(), 0);
        while !env_file.exists() && patience.wait().await {
            process.assert_running();
            // The first run downloads the backends, which is worth watching.
            let log = process.log();
            if log.starts_with("Installing") {
                eprint!("{}", log.get(shown..).unwrap_or_default());
                shown = log.len();
            }
        }
        let sourced = Command::new("sh")
            .env_clear()
            .args(["-c", "set -a; . \"$0\"; env"])
            .arg(env_file)
            .output()
            .await
            .unwrap();
        let env = String::from_utf8(sourced.stdout).unwrap();
        Self {
            process,
            env: env
                .lines()
                .filter_map(|line| line.split_once('='))
                .map(|(key, value)| (key.into(), value.into()))
                .collect(),
        }
    }

    pub fn kubectl(&self) -> Kubectl {
        Kubectl {
            tools: self.env["AUTOMAT_TOOLS_DIR"].clone().into(),
            config: self.env["KUBECONFIG"].clone().into(),
        }
    }
}

#[derive(Clone)]
pub struct Kubectl {
    pub tools: PathBuf,
    pub config: PathBuf,
}

impl Kubectl {
    pub async fn attempt(&self, arguments: &[&str], input: &str) -> Result<String, String> {
        let mut command = Command::new(self.tools.join("kubectl"));
        command
            .arg("--kubeconfig")
            .arg(&self.config)
            .arg("--cache-dir")
            .arg(self.config.with_extension("cache"))
            .args(arguments);
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        _ = child.stdin.take().unwrap().write_all(input.as_bytes()).await;
        let output = child.wait_with_output().await.unwrap();
        let said = |bytes| String::from_utf8(bytes).unwrap();
        if output.status.success() { Ok(said(output.stdout)) } else { Err(said(output.stderr)) }
    }

    /// A client for more API requests than kubectl can make in good time.
    pub async fn client(&self) -> kube::Client {
        let kubeconfig = kube::config::Kubeconfig::read_from(&self.config).unwrap();
        kube::Config::from_custom_kubeconfig(kubeconfig, &Default::default())
            .await
            .unwrap()
            .try_into()
            .unwrap()
    }

    pub async fn try_run(&self, line: &str) -> Result<String, String> {
        self.attempt(&line.split_whitespace().collect::<Vec<_>>(), "").await
    }

    pub async fn run(&self, line: &str) -> String {
        self.try_run(line).await.unwrap()
    }

    /// Null if there is no such object.
    pub async fn get(&self, what: &str) -> Value {
        serde_json::from_str(&self.run(&format!("get {what} --output=json --ignore-not-found")).await)
            .unwrap_or_default()
    }

    pub async fn apply(&self, manifests: &str) {
        // The server still refuses unknown fields. This only spares kubectl reading the whole OpenAPI document.
        self.attempt(
            &["apply", "--server-side", "--validate=false", "--force-conflicts", "--filename=-"],
            manifests,
        )
        .await
        .unwrap();
    }

    pub async fn patch(&self, what: &str, patch: Value) {
        let patch = patch.to_string();
        let arguments: Vec<_> =
            ["patch", "--type=merge", "--patch", &patch].into_iter().chain(what.split_whitespace()).collect();
        self.attempt(&arguments, "").await.unwrap();
    }

    /// The same cluster, with only the rights of one of Automat's service accounts.
    pub async fn as_account(&self, namespace: &str, account: &str) -> Self {
        let token = self.run(&format!("create token {account} --namespace={namespace} --duration=6h")).await;
        let mut config = yaml(&std::fs::read_to_string(&self.config).unwrap());
        config["users"][0]["user"]["token"] = json!(token.trim());
        let path = self.config.with_file_name(account);
        std::fs::write(&path, config.to_string()).unwrap();
        Self { config: path, ..self.clone() }
    }
}

/// The backends and the controller that all tests share. A test that would disturb others starts its own.
pub struct Shared {
    pub env: HashMap<String, String>,
    pub kubectl: Kubectl,
    pub portal_kubeconfig: PathBuf,
    superuser: String,
    controller_kubeconfig: PathBuf,
    controller: Mutex<Option<Process>>,
    dev: Mutex<Option<Process>>,
    pub folder: TempDir,
}

static SHARED: OnceCell<Option<Shared>> = OnceCell::const_new();

pub async fn shared() -> &'static Shared {
    let started = SHARED.get_or_init(async || tokio::spawn(Shared::start()).await.ok()).await;
    started.as_ref().expect("the backends did not start")
}

pub async fn shut_down() {
    if let Some(Some(shared)) = SHARED.get() {
        shared.stop().await;
        // A static is never dropped.
        _ = std::fs::remove_dir_all(shared.folder.path());
    }
}

impl Shared {
    pub async fn start() -> Self {
        let backends = Self::without_controller().await;
        backends.start_controller(&[]).await;
        backends
    }

    pub async fn without_controller() -> Self {
        let folder = scratch();
        let dev = Dev::start(folder.path(), &["--backends-only", "--listen", &free_port().to_string()]).await;
        let kubectl = dev.kubectl();
        kubectl.run("label offerings database database-login dev-environment world=all").await;
        let state: Value =
            serde_json::from_slice(&std::fs::read(folder.path().join("state.json")).unwrap()).unwrap();
        Self {
            controller_kubeconfig: kubectl.as_account("automat", "automat-controller").await.config,
            portal_kubeconfig: kubectl.as_account("automat", "automat-portal").await.config,
            superuser: format!(
                "postgres://postgres:{}@127.0.0.1:{}",
                text(&state["passwords"]["superuser"]),
                state["ports"]["postgres"]
            ),
            kubectl,
            env: dev.env,
            controller: Mutex::default(),
            dev: Mutex::new(Some(dev.process)),
            folder,
        }
    }

    pub async fn start_controller(&self, flags: &[&str]) {
        *self.controller.lock().await = Some(self.controller(&[&["--log=trace"], flags].concat()));
    }

    pub fn controller(&self, flags: &[&str]) -> Process {
        Process::start(self.controller_command().args(flags))
    }

    pub fn controller_command(&self) -> Command {
        let mut command = automat(&["controller", "--tools-dir", &self.env["AUTOMAT_TOOLS_DIR"]]);
        command.env("KUBECONFIG", &self.controller_kubeconfig);
        command
    }

    pub async fn dev_id(&self) -> u32 {
        self.dev.lock().await.as_ref().unwrap().id()
    }

    /// Also frees its lease, which the next one would wait for.
    pub async fn kill_controller(&self) {
        self.controller.lock().await.take().unwrap().stop(Signal::SIGKILL).await;
        self.kubectl.run("delete lease automat-controller --namespace=automat --ignore-not-found").await;
    }

    pub async fn stop(&self) {
        for (process, signal) in [(&self.controller, Signal::SIGTERM), (&self.dev, Signal::SIGINT)] {
            if let Some(mut process) = process.lock().await.take() {
                process.stop(signal).await;
            }
        }
    }

    pub fn superuser_url(&self) -> String {
        format!("{}/postgres", self.superuser)
    }

    pub async fn as_superuser(&self, statements: &str) -> String {
        sql(&self.superuser_url(), statements).await.unwrap()
    }

    pub async fn has_database(&self, name: &str) -> bool {
        self.as_superuser(&format!("select count(*) from pg_database where datname = '{name}'")).await == "1"
    }

    pub async fn controller_log(&self) -> String {
        self.controller.lock().await.as_ref().unwrap().log()
    }
}
