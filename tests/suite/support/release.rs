//! The releases that `.ci/pin-release` recorded in `tests/releases`, and loading one into running backends.
//!
//! Loading imitates an upgrade: the stored data is put in place unchanged, and today's code has to open it.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use base64::prelude::{BASE64_STANDARD, Engine};
use tokio::process::Command;

use super::*;

pub struct Release {
    pub name: String,
    /// The content of `release.json`: the time of the recording, and the secrets that only its users held.
    pub facts: Value,
    folder: PathBuf,
}

impl Release {
    pub fn all() -> Vec<Self> {
        let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/releases")).unwrap();
        let mut folders: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
        folders.retain(|path| path.is_dir());
        folders.sort();
        assert!(!folders.is_empty(), "tests/releases is empty");
        folders.into_iter().map(Self::open).collect()
    }

    fn open(folder: PathBuf) -> Self {
        Self {
            name: format!("release {}", folder.file_name().unwrap().display()),
            facts: serde_json::from_slice(&fs::read(folder.join("release.json")).unwrap()).unwrap(),
            folder,
        }
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.folder.join(file)).unwrap_or_else(|error| panic!("{file}: {error}"))
    }

    pub fn json_lines(&self, file: &str) -> Vec<Value> {
        self.read(file).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// A client with one of the tokens that the release issued.
    pub fn client(&self, url: &str, token: &str) -> Client {
        Client::with_token(url, text(&self.facts["tokens"][token]))
    }

    /// Loads the release into backends that no other test uses and that have no controller yet.
    /// Returns a world that is not started. Its folder holds the Git repository, as `live.git`.
    pub async fn load(&self, backends: &Shared) -> World {
        let folder = scratch();
        let database_url = self.load_databases(backends).await;
        self.load_cluster(backends).await;
        let search_path = self.load_repository(folder.path()).await;

        let url = backends.env["AUTOMAT_URL"].clone();
        let mut world = World {
            id: "release".into(),
            team: "payments".into(),
            other_team: "search".into(),
            namespace: "team-payments".into(),
            kubectl: backends.kubectl.clone(),
            member: self.client(&url, "personal"),
            approver: self.client(&url, "approver"),
            outsider: self.client(&url, "outsider"),
            admin: self.client(&url, "admin"),
            // The first release had no DBA.
            dba: Client::new(&url),
            settings: backends.env.clone(),
            memory_cap: None,
            portal: None,
            folder,
            url,
        };
        world.set("AUTOMAT_DATABASE_URL", &database_url);
        world.set("AUTOMAT_AUDIT_KEY", text(&self.facts["audit_key"]));
        world.set("AUTOMAT_TOKEN", text(&self.facts["tokens"]["personal"]));
        world.set("KUBECONFIG", backends.portal_kubeconfig.to_str().unwrap());
        world.set("PATH", &search_path);
        world
    }

    /// Loads the tenants' databases and the portal's. Returns the URL of the portal's.
    async fn load_databases(&self, backends: &Shared) -> String {
        backends.as_superuser("create database released owner automat").await;
        let portal_url =
            format!("{}released", backends.env["AUTOMAT_DATABASE_URL"].trim_end_matches("automat"));
        let superuser_url = backends.superuser_url();
        for (file, url) in
            [("tenants.sql", &superuser_url), ("portal.sql", &portal_url), ("resume.sql", &portal_url)]
        {
            let mut psql = Command::new(backends.kubectl.tools.join("psql"));
            psql.args(["--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", url]);
            psql.arg(format!("--set=recorded_at={}", text(&self.facts["recorded_at"])));
            run(psql.arg("--file").arg(self.folder.join(file))).await;
        }
        portal_url
    }

    /// Replaces the sample catalog with the release's objects, and puts its backup files in the store.
    async fn load_cluster(&self, backends: &Shared) {
        let server = backends.kubectl.get("databaseserver local").await["spec"].take();
        backends.kubectl.run("delete teams,offerings,databaseservers --all").await;
        let mut objects = self.json_lines("cluster.jsonl");
        for object in objects.iter_mut().filter(|object| object["kind"] == "DatabaseServer") {
            object["spec"]["port"] = server["port"].clone();
            object["spec"]["backupStore"]["folder"] = server["backupStore"]["folder"].clone();
        }
        write_to_etcd(backends.folder.path(), &objects).await;

        let store = text(&server["backupStore"]["folder"]);
        fs::create_dir_all(store).unwrap();
        run(Command::new("cp").arg("-R").arg(self.folder.join("backups/.")).arg(store)).await;
    }

    /// Creates the repository in `folder`. Returns a `PATH` whose `git` finds it at its recorded URL.
    /// The URL cannot be edited instead, because it is part of signed audit entries.
    async fn load_repository(&self, folder: &Path) -> String {
        let git = on_path("git").expect("git was not found on PATH");
        let repository = folder.join("live.git");
        run(Command::new(&git).args(["init", "--bare", "--initial-branch=main"]).arg(&repository)).await;
        let history = fs::File::open(self.folder.join("repository.fast-export")).unwrap();
        run(Command::new(&git).current_dir(&repository).arg("fast-import").stdin(history)).await;

        let wrapper = folder.join("git");
        let mapping = format!("url.file://{}/.insteadOf=file:///releases/", folder.display());
        fs::write(&wrapper, format!("#!/bin/sh\nexec '{}' -c '{mapping}' \"$@\"\n", git.display())).unwrap();
        fs::set_permissions(&wrapper, fs::Permissions::from_mode(0o755)).unwrap();
        format!("{}:{}", folder.display(), std::env::var("PATH").unwrap())
    }
}

async fn run(command: &mut Command) {
    let output = command.output().await.unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}

/// Writes objects to the etcd of the `automat dev` in `data_dir`, in one transaction.
///
/// The API server would give each object a new UID, which no upgrade does. Passwords, the ownership of
/// databases and the names of backup files all derive from UIDs.
async fn write_to_etcd(data_dir: &Path, objects: &[Value]) {
    let read = |file: &str| fs::read(data_dir.join(file)).unwrap();
    let identity = [read("kubernetes/server.crt"), read("kubernetes/server.key")].concat();
    let client = reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([reqwest::Certificate::from_pem(&read("kubernetes/ca.crt")).unwrap()])
        .identity(reqwest::Identity::from_pem(&identity).unwrap())
        .build()
        .unwrap();
    let put = |object: &Value| {
        let key = BASE64_STANDARD.encode(etcd_key(object));
        json!({"request_put": {"key": key, "value": BASE64_STANDARD.encode(object.to_string())}})
    };
    let puts: Vec<_> = objects.iter().map(put).collect();
    let state: Value = serde_json::from_slice(&read("state.json")).unwrap();
    let url = format!("https://127.0.0.1:{}/v3/kv/txn", state["ports"]["etcd"]);
    Reply::to(client.post(url).json(&json!({"success": puts}))).await.expect(200);
}

/// `/registry/[GROUP/]PLURAL/[NAMESPACE/]NAME`. Only custom resources have their group in the key.
fn etcd_key(object: &Value) -> String {
    let kind = text(&object["kind"]).to_lowercase();
    let plural = match kind.strip_suffix('y') {
        Some(stem) => format!("{stem}ies"),
        None => format!("{kind}s"),
    };
    let group = text(&object["apiVersion"]).split_once('/').map(|(group, _version)| group);
    let custom_group = group.filter(|group| !group.ends_with(".k8s.io"));
    let metadata = &object["metadata"];
    let parts = [
        Some("/registry"),
        custom_group,
        Some(&plural),
        metadata["namespace"].as_str(),
        metadata["name"].as_str(),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("/")
}
