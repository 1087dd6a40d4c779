//! Automat on the one-node cluster, installed as the manual says, with PostgreSQL, Gitea, Argo CD and LemonLDAP::NG.

use std::path::{Path, PathBuf};

use super::*;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const URL: &str = "http://10.96.0.80";
const ARGO_CD: &[&str] = &["argocd-cli=3.4", "redis-server"];

pub struct Installation {
    pub kubectl: Kubectl,
    /// A member of the group `payments`, with a token.
    pub member: Client,
    /// The same person's browser.
    pub visitor: Client,
    pub admin: Client,
    pub gitea: Gitea,
    /// The https URL of Gitea's repository.
    pub repository: String,
    pub folder: PathBuf,
    token: String,
    session: String,
    _servers: (Postgres, [Proxy; 2], Vec<Process>),
}

impl Installation {
    /// Installs the programs in advance, since nothing can be downloaded in the node's network.
    pub(super) async fn download() {
        for packages in [&["postgresql=18"], Gitea::PACKAGES, helm::PACKAGES, ARGO_CD] {
            installed(packages).await;
        }
    }

    pub(super) async fn on(kubectl: Kubectl) -> Self {
        let folder = kubectl.config.parent().unwrap().to_owned();
        let (postgres, gitea) = tokio::join!(Postgres::start(18), Gitea::start());
        let to_postgres = Proxy::at(NODE_ADDRESS, &format!("127.0.0.1:{}", postgres.port), None).await;
        let to_gitea = Proxy::at(NODE_ADDRESS, &gitea.address, Some(&folder.join("tls"))).await;
        let repository = format!("https://{}/{}.git", to_gitea.address, Gitea::REPOSITORY);
        postgres.as_superuser("postgres", "create role automat login password 'portal'").await;
        postgres.as_superuser("postgres", "create database automat owner automat").await;

        std::fs::create_dir(folder.join("backups")).unwrap();
        std::fs::write(folder.join("settings.json"), identity_provider_settings(&folder).to_string())
            .unwrap();
        let platform = include_str!("../../cluster/platform.yaml");
        let path = folder.to_str().unwrap();
        kubectl
            .apply(
                &platform
                    .replace("FOLDER", path)
                    .replace("REPOSITORY", &repository)
                    .replace("GIT_TOKEN", &gitea.token),
            )
            .await;
        let database_url =
            format!("postgres://automat:portal@{}/automat?sslmode=disable", to_postgres.address);
        for line in [
            format!(
                "secret generic identity-provider --from-file={path}/settings.json,{path}/tls.key,{path}/tls.crt"
            ),
            format!("configmap authorities -n automat --from-file={path}/ca.crt"),
            format!(
                "secret generic git -n automat --from-file={path}/ca.crt --from-literal=password={}",
                gitea.token
            ),
            "secret generic postgres -n automat --from-literal=username=admin --from-literal=password=admin"
                .into(),
            format!(
                "secret generic automat -n automat --from-literal=database-url={database_url} --from-literal=audit-key={} --from-literal=oidc-client-secret=secret",
                hex::encode(rand::random::<[u8; 32]>())
            ),
        ] {
            kubectl.run(&format!("create {line}")).await;
        }
        let install = format!(
            "install automat {ROOT}/deploy -n automat --values {ROOT}/tests/cluster/values.yaml --wait"
        );
        let (installed, argo_cd) = tokio::join!(helm(&kubectl, &install), start_argo_cd(&kubectl, &folder));
        installed.unwrap();
        let port: u16 = to_postgres.address.rsplit(':').next().unwrap().parse().unwrap();
        let server = json!({"host": NODE_ADDRESS, "port": port, "adminSecret": "postgres", "sslMode": "disable", "backupStore": {"folder": "/backups"}});
        kubectl.apply(&json!({"apiVersion": "automat.internal/v1alpha1", "kind": "DatabaseServer", "metadata": {"name": "main"}, "spec": server}).to_string()).await;

        let session = sign_in(&folder, "developer").await;
        let visitor = Client::new(URL).with_header("cookie", &session);
        let token = text(
            &visitor.post("/tokens", json!({"name": "tests", "scope": "write"})).await.expect(201)["secret"],
        )
        .to_owned();
        Self {
            member: Client::with_token(URL, &token),
            admin: Client::new(URL).with_header("cookie", &sign_in(&folder, "admin").await),
            _servers: (postgres, [to_postgres, to_gitea], argo_cd),
            kubectl,
            visitor,
            gitea,
            repository,
            folder,
            token,
            session,
        }
    }

    /// Adds a team whose namespace is `team-NAME`, with an Argo CD project of the same name.
    pub async fn team(&self, name: &str, mut spec: Value) {
        let namespace = format!("team-{name}");
        json_patch::merge(&mut spec, &json!({"namespace": namespace, "members": ["payments"]}));
        let team = json!({"apiVersion": "automat.internal/v1alpha1", "kind": "Team", "metadata": {"name": name}, "spec": spec});
        let spec = json!({"sourceRepos": ["*"], "sourceNamespaces": [namespace], "destinations": [{"server": "*", "namespace": namespace}]});
        let project = json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "AppProject", "metadata": {"name": name, "namespace": "argocd"}, "spec": spec});
        self.kubectl.apply(&format!("{team}\n---\n{project}")).await;
    }

    /// Submits a request once the replica that answers has the offering and the team, and gives it.
    pub async fn request(&self, team: &str, offering: &str, name: &str, inputs: Value) -> Value {
        let order = json!({"team": team, "offering": offering, "name": name, "inputs": inputs});
        let mut reply;
        until!(
            {
                reply = self.member.post("/requests", order.clone()).await;
                reply.status == 202
            },
            "{}",
            reply.text
        );
        reply.json
    }

    /// Waits until a request is delivered, and its resource has this health. Gives the resource's path.
    pub async fn reaches(&self, request: &Value, health: &str) -> String {
        let request = self.member.wait_for(&at(request, ""), |request| request["final"] == true).await;
        assert_eq!(request["state"], "delivered", "{request}");
        let resource = resource_of(&request);
        self.member.wait_for(&resource, |resource| resource["health"] == health).await;
        resource
    }

    /// The home page of an application, through its Service.
    pub async fn home_page(&self, namespace: &str, service: &str) -> Option<String> {
        let spec = self.kubectl.get(&format!("service {service} -n {namespace}")).await["spec"].take();
        let url = format!("http://{}:{}", spec["clusterIP"].as_str()?, spec["ports"][0]["port"]);
        let request = Client::new(&url).build(reqwest::Method::GET, "/").timeout(Duration::from_secs(3));
        Some(request.send().await.ok()?.text().await.ok()?.trim().into())
    }

    /// A real browser, with the member's session.
    pub async fn browser(&self) -> Browser {
        let browser = Browser::open(URL).await;
        browser.go("/sign-in").await;
        browser.run(&format!("document.cookie = '{}; path=/'", self.session)).await;
        browser
    }

    /// A client command, as the member.
    pub fn cli(&self, line: &str) -> tokio::process::Command {
        let mut command = automat(&line.split(' ').collect::<Vec<_>>());
        command.envs([("AUTOMAT_URL", URL), ("AUTOMAT_TOKEN", &self.token), ("NO_PROXY", "*")]);
        command
    }

    /// Runs a script in a fresh clone of the repository, and pushes what it has changed.
    pub async fn in_clone(&self, script: &str) -> String {
        let url = self.gitea.url().replace("://", &format!("://platform:{}@", self.gitea.token));
        let push = "git add -A; git diff --cached --quiet || { git commit -qm Change; until git pull -q --rebase && git push -q; do :; done; }";
        as_colleague(scratch().path(), &format!("git clone -q {url} .\n{script}\n{push}")).await
    }
}

fn identity_provider_settings(folder: &Path) -> Value {
    let read = |file: &str| std::fs::read_to_string(folder.join(file)).unwrap();
    let client = json!({
        "oidcRPMetaDataOptionsClientID": "automat",
        "oidcRPMetaDataOptionsClientSecret": "secret",
        "oidcRPMetaDataOptionsRedirectUris": format!("{URL}/sign-in/callback"),
        "oidcRPMetaDataOptionsIDTokenSignAlg": "RS256",
        "oidcRPMetaDataOptionsBypassConsent": 1,
        "oidcRPMetaDataOptionsRequirePKCE": 1,
    });
    json!({
        "portal": format!("https://{NODE_ADDRESS}:9443/"),
        "domain": "",
        "requireToken": 0,
        "notification": 0,
        "passwordDB": "Null",
        "registerDB": "Null",
        "captcha_mail_enabled": 0,
        "captcha_register_enabled": 0,
        "portalDisplayRegister": 0,
        "portalDisplayResetPassword": 0,
        "issuerDBOpenIDConnectActivation": 1,
        "issuerDBOpenIDConnectPath": "^/oauth2/",
        "oidcServicePrivateKeySig": read("signing.key"),
        "oidcServicePublicKeySig": read("signing.pub"),
        "oidcServiceKeyIdSig": "first",
        "oidcRPMetaDataOptions": {"automat": client},
        "oidcRPMetaDataExportedVars": {"automat": {"email": "mail", "name": "cn", "groups": "groups"}},
    })
}

/// Goes from the portal to the provider's form and back, with curl as the browser. Gives the session cookie.
async fn sign_in(folder: &Path, account: &str) -> String {
    let jar = folder.join(format!("{account}.cookies"));
    let visit = async |arguments: &[&str]| {
        let mut curl = tied(
            "curl",
            &["--silent", "--location", "--noproxy", "*", "--max-time", "20", "--output", "/dev/null"],
        );
        curl.arg("--cacert")
            .arg(folder.join("ca.crt"))
            .arg("--cookie")
            .arg(&jar)
            .arg("--cookie-jar")
            .arg(&jar);
        String::from_utf8(
            curl.args(["--write-out", "%{url_effective}"]).args(arguments).output().await.unwrap().stdout,
        )
        .unwrap()
    };
    let mut form;
    until!(
        {
            form = visit(&[&format!("{URL}/sign-in/start")]).await;
            form.contains("/oauth2/authorize")
        },
        "{form}"
    );
    assert_eq!(
        visit(&["--data", &format!("user={account}&password={account}"), &form]).await,
        format!("{URL}/")
    );
    let cookies = std::fs::read_to_string(jar).unwrap();
    let session = cookies.lines().find_map(|line| line.split_once("\tautomat_session\t")).unwrap().1;
    format!("automat_session={session}")
}

/// Argo CD's application controller and repo server, as plain processes.
async fn start_argo_cd(kubectl: &Kubectl, folder: &Path) -> Vec<Process> {
    let programs = installed(ARGO_CD).await;
    let home = folder.join("argocd");
    std::fs::create_dir_all(home.join("tls")).unwrap();
    std::fs::copy(folder.join("ca.crt"), home.join("tls").join(NODE_ADDRESS)).unwrap();
    kubectl
        .run("wait --for=condition=Established crd/applications.argoproj.io crd/appprojects.argoproj.io")
        .await;
    let start = |program: &str, role: &str, flags: &str| {
        let mut command =
            tied(programs.program(program).to_str().unwrap(), &flags.split(' ').collect::<Vec<_>>());
        command.envs(
            ["HOME", "TMPDIR", "ARGOCD_SSH_DATA_PATH", "ARGOCD_PLUGINSOCKFILEPATH"].map(|name| (name, &home)),
        );
        command.envs([
            ("ARGOCD_BINARY_NAME", role),
            ("ARGOCD_FAKE_IN_CLUSTER", "true"),
            ("ARGOCD_GPG_ENABLED", "false"),
        ]);
        command.env("ARGOCD_TLS_DATA_PATH", home.join("tls")).env("KUBECONFIG", &kubectl.config);
        // git calls argocd for its credentials.
        command.env("PATH", format!("{}:{}", std::env::var("PATH").unwrap(), programs.folder().display()));
        Process::start(command.env_remove("GIT_SSL_CAINFO"))
    };
    vec![
        start("redis-server", "", &format!("--bind 127.0.0.1 --dir {}", home.display())),
        start("argocd", "argocd-repo-server", "--redis 127.0.0.1:6379 --revision-cache-expiration 2s"),
        start(
            "argocd",
            "argocd-application-controller",
            "--redis 127.0.0.1:6379 --repo-server 127.0.0.1:8081 --namespace argocd --application-namespaces team-* --app-resync 5 --app-resync-jitter 0",
        ),
    ]
}
