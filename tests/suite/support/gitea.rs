//! A real Gitea on loopback, with one repository.

use reqwest::Method;
use tempfile::TempDir;

use super::*;

pub struct Gitea {
    pub address: String,
    pub token: String,
    _server: Process,
    _folder: TempDir,
}

impl Gitea {
    pub(super) const PACKAGES: &[&str] = &["gitea=1"];
    pub const REPOSITORY: &str = "platform/live";

    pub async fn start() -> Self {
        let (program, folder, port) =
            (installed(Self::PACKAGES).await.program("gitea"), scratch(), free_port());
        let settings = format!(
            "I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true\n[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = http://127.0.0.1:{port}/\nDISABLE_SSH = true\nOFFLINE_MODE = true\n\
             [database]\nDB_TYPE = sqlite3\n[security]\nINSTALL_LOCK = true\n[cron.update_checker]\nENABLED = false\n[actions]\nENABLED = false\n[log]\nLEVEL = Warn\n"
        );
        let home = folder.path().to_str().unwrap();
        std::fs::write(folder.path().join("app.ini"), settings).unwrap();
        let gitea = |line: &str| {
            let mut command = tied(
                program.to_str().unwrap(),
                &["--work-path", home, "--config", &format!("{home}/app.ini")],
            );
            command.args(line.split(' ')).env("HOME", home);
            command
        };
        assert!(gitea("migrate").output().await.unwrap().status.success());
        let created = gitea("admin user create --username platform --random-password --email platform@example.com --must-change-password=false --access-token").output().await.unwrap();
        let token = regex::Regex::new("[0-9a-f]{40}")
            .unwrap()
            .find(std::str::from_utf8(&created.stdout).unwrap())
            .unwrap_or_else(|| panic!("{created:?}"))
            .as_str()
            .to_owned();
        let this = Self {
            address: format!("127.0.0.1:{port}"),
            token,
            _server: Process::start(&mut gitea("web")),
            _folder: folder,
        };
        until!(reqwest::get(format!("http://{}/api/healthz", this.address)).await.is_ok());
        this.client()
            .with_header("content-type", "application/json")
            .post(
                "/user/repos",
                json!({"name": "live", "private": true, "auto_init": true, "default_branch": "main"}),
            )
            .await
            .expect(201);
        this
    }

    fn client(&self) -> Client {
        Client::with_token(&format!("http://{}", self.address), &self.token)
    }

    pub async fn call(&self, method: Method, path: &str, body: Value) -> Reply {
        Reply::to(
            self.client().build(method, &format!("/api/v1/repos/{}{path}", Self::REPOSITORY)).json(&body),
        )
        .await
    }

    pub fn url(&self) -> String {
        format!("http://{}/{}.git", self.address, Self::REPOSITORY)
    }

    pub async fn merge(&self, request: &Value) {
        let path = format!("/pulls/{}/merge", request["git"]["pull_request"]);
        // It takes a moment to find out that the pull request can be merged.
        until!(self.call(Method::POST, &path, json!({"Do": "squash"})).await.status == 200);
    }
}

/// Runs a shell script in a folder, as someone else who uses Git, and gives its output.
pub async fn as_colleague(folder: &std::path::Path, script: &str) -> String {
    let mut command = tokio::process::Command::new("sh");
    command.current_dir(folder).args(["-ec", script]).env("GIT_CONFIG_GLOBAL", "/dev/null");
    command.envs(["AUTHOR", "COMMITTER"].into_iter().flat_map(|who| {
        [(format!("GIT_{who}_NAME"), "Colleague"), (format!("GIT_{who}_EMAIL"), "colleague@example.com")]
    }));
    let output = command.output().await.unwrap();
    assert!(output.status.success(), "{script}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}
