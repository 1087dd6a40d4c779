//! A one-node Kubernetes that runs pods, with Automat's chart installed. `tests/cluster` has its scripts and images.
//!
//! The node has its own network namespace, with no link to the machine's. Its tests run on threads that have joined that
//! namespace, and so do the servers that they start. Tests that run at the same time share the node, and the last removes it.

use std::{
    fs::{File, read_link, read_to_string},
    path::{Path, PathBuf},
    process::Child,
    sync::{Arc, Weak},
};

use nix::{
    sched::{CloneFlags, setns},
    sys::signal::{Signal, kill},
    unistd::{Pid, geteuid},
};
use tempfile::TempDir;
use tokio::{runtime::Runtime, sync::Mutex};

use super::*;

pub const NODE_ADDRESS: &str = "10.200.0.1";
const SCRIPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cluster");
/// Those that the kubelet and kube-proxy would change.
const MACHINE_SETTINGS: [&str; 7] = [
    "vm/overcommit_memory",
    "vm/panic_on_oom",
    "kernel/panic",
    "kernel/panic_on_oops",
    "kernel/keys/root_maxkeys",
    "net/ipv4/ip_forward",
    "net/netfilter/nf_conntrack_max",
];

/// Why this machine cannot run a node.
pub fn lacking() -> Option<&'static str> {
    let programs = ["apt-get", "buildah", "mmdebstrap", "catatonit", "nft", "ip", "openssl", "strip", "curl"];
    let may_isolate = || {
        let probe = ["--net", "--mount", "--pid", "--cgroup", "--fork", "--mount-proc", "true"];
        std::process::Command::new("unshare").args(probe).output().is_ok_and(|output| output.status.success())
    };
    if !geteuid().is_root() {
        Some("a Kubernetes node needs root")
    } else if !may_isolate() {
        Some("a Kubernetes node needs namespaces of its own, which root may not create here")
    } else if nix::unistd::access("/sys/fs/cgroup/memory/tasks", nix::unistd::AccessFlags::W_OK).is_err() {
        Some("the Kubernetes node needs a writable cgroup v1 hierarchy")
    } else if programs.iter().any(|program| on_path(program).is_none())
        || !Path::new("/usr/lib/cni/bridge").exists()
    {
        Some("the programs for a Kubernetes node, which .ci/run installs, were not found on PATH")
    } else {
        None
    }
}

pub async fn on_node<Run: Future<Output = ()> + Send + 'static>(test: impl FnOnce(Arc<Installation>) -> Run) {
    static SHARED: Mutex<Weak<(Node, Arc<Installation>)>> = Mutex::const_new(Weak::new());
    let mut current = SHARED.lock().await;
    let shared = match current.upgrade() {
        Some(shared) => shared,
        None => {
            Installation::download().await;
            let node = Node::start().await;
            let installation =
                node.run(Installation::on(node.kubectl.clone())).await.expect("the installation failed");
            Arc::new((node, Arc::new(installation)))
        }
    };
    *current = Arc::downgrade(&shared);
    drop(current);
    let passed = shared.0.run(test(shared.1.clone())).await.is_some();
    if let Some((node, installation)) = Arc::into_inner(shared) {
        drop(installation);
        node.remove().await;
    }
    assert!(passed, "see the panic above");
}

struct Node {
    script: Child,
    runtime: Option<Runtime>,
    kubectl: Kubectl,
    settings_before: Vec<Option<String>>,
    folder: TempDir,
}

fn machine_settings() -> Vec<Option<String>> {
    MACHINE_SETTINGS.iter().map(|name| read_to_string(format!("/proc/sys/{name}")).ok()).collect()
}

impl Node {
    async fn start() -> Self {
        let tools = installed(&automat::dev::PACKAGES).await.folder().to_owned();
        let cache = tools.join("../../node");
        let folder = scratch();
        let images = folder.path().join("images");
        let mut build = tied(&format!("{SCRIPTS}/images.sh"), &[]);
        let built = build.arg(&cache).arg(env!("CARGO_BIN_EXE_automat")).arg(images).output().await.unwrap();
        assert!(
            built.status.success(),
            "{}",
            String::from_utf8_lossy(&[built.stdout, built.stderr].concat())
        );

        let own = [tools.clone(), cache.join("runtime/usr/bin"), cache.join("runtime/usr/sbin")];
        let inherited = std::env::var_os("PATH").unwrap();
        let path = std::env::join_paths(own.into_iter().chain(std::env::split_paths(&inherited))).unwrap();
        let log = File::create(folder.path().join("node.log")).unwrap();
        let mut script = tied(&format!("{SCRIPTS}/node.sh"), &[folder.path().to_str().unwrap()]).into_std();
        let settings_before = machine_settings();
        let script = script.env("PATH", path).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
        let kubectl = Kubectl { tools, config: folder.path().join("kubeconfig") };
        let mut node = Self { script, runtime: None, kubectl, settings_before, folder };
        let mut patience = Patience::lasting(400);
        while !node.folder.path().join("ready").exists() {
            let is_starting = node.script.try_wait().unwrap().is_none() && patience.wait().await;
            assert!(is_starting, "the node did not start: {}", node.read("node.log"));
        }

        let network = File::open(node.network()).unwrap();
        let join = move || setns(&network, CloneFlags::CLONE_NEWNET).unwrap();
        node.runtime = Some(
            tokio::runtime::Builder::new_multi_thread().enable_all().on_thread_start(join).build().unwrap(),
        );
        node
    }

    fn read(&self, file: &str) -> String {
        read_to_string(self.folder.path().join(file)).unwrap()
    }

    fn network(&self) -> PathBuf {
        format!("/proc/{}/ns/net", self.read("pid").trim()).into()
    }

    /// Runs a task in the node's network. If it panics, this prints the state of the pods and gives `None`.
    async fn run<T: Send + 'static>(&self, task: impl Future<Output = T> + Send + 'static) -> Option<T> {
        let runtime = self.runtime.as_ref()?;
        let outcome = runtime.spawn(task).await.ok();
        if outcome.is_none() {
            let kubectl = self.kubectl.clone();
            let report = runtime.spawn(async move {
                for line in [
                    "get pods --all-namespaces",
                    "get events --all-namespaces --field-selector=type=Warning",
                    "logs --namespace=automat --selector=app.kubernetes.io/name=automat --tail=8",
                ] {
                    eprintln!("{}", kubectl.try_run(line).await.unwrap_or_else(|error| error));
                }
            });
            _ = report.await;
        }
        outcome
    }

    /// Also checks that nothing of the node is left on the machine.
    async fn remove(mut self) {
        let network = read_link(self.network()).unwrap();
        let cgroups = self.read("cgroups");
        let folder = self.folder.path().to_owned();
        let settings_before = std::mem::take(&mut self.settings_before);
        drop(self);
        let is_inside =
            |process: &PathBuf| read_link(process.join("ns/net")).is_ok_and(|other| other == network);
        until!(!std::fs::read_dir("/proc").unwrap().any(|entry| is_inside(&entry.unwrap().path())));
        assert!(
            !cgroups.is_empty() && cgroups.lines().all(|cgroup| !Path::new(cgroup).exists()),
            "{cgroups}"
        );
        let mounts = read_to_string("/proc/self/mounts").unwrap();
        assert!(!folder.exists() && !mounts.contains(folder.to_str().unwrap()), "{mounts}");
        assert_eq!(machine_settings(), settings_before);
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
        if let Ok(None) = self.script.try_wait() {
            _ = kill(Pid::from_raw(self.script.id() as i32), Signal::SIGTERM);
            _ = self.script.wait();
        }
    }
}
