use std::collections::HashMap;

use nix::sys::signal::Signal;
use tempfile::TempDir;

use super::*;

/// One test's own portal, database and two teams, on the shared backends. The portal runs with the
/// rights of its service account and no more.
pub struct World {
    /// Unique among the tests. In manifests, `WORLD` stands for it.
    pub id: String,
    pub team: String,
    pub other_team: String,
    pub namespace: String,
    pub url: String,
    pub kubectl: Kubectl,
    pub member: Client,
    pub approver: Client,
    pub outsider: Client,
    pub admin: Client,
    pub dba: Client,
    /// The portal's environment, from its next start.
    pub settings: HashMap<String, String>,
    /// For the portal, from its next start.
    pub memory_cap: Option<MemoryCap>,
    pub portal: Option<Process>,
    pub folder: TempDir,
}

const TEAMS: &str = "
apiVersion: automat.internal/v1alpha1
kind: Team
metadata: {name: pay-WORLD}
spec: {title: Payments, namespace: team-pay-WORLD, members: [payments], approvers: [payments-leads]}
---
apiVersion: automat.internal/v1alpha1
kind: Team
metadata: {name: search-WORLD}
spec: {title: Search, namespace: team-search-WORLD, members: [search]}";

impl World {
    pub async fn new() -> Self {
        let mut world = Self::unstarted().await;
        world.start().await;
        world
    }

    /// A world that offers a `Widget` with this schema. Gives the offering's name too.
    pub async fn with_widgets(spec_schema: &str, offering: &str) -> (Self, String) {
        let world = Self::new().await;
        world.define_widget(spec_schema).await;
        let offering = world.offer("widget", offering).await;
        (world, offering)
    }

    pub async fn unstarted() -> Self {
        Self::unstarted_on(shared().await).await
    }

    pub async fn unstarted_on(shared: &Shared) -> Self {
        let id = format!("w{}", hex::encode(rand::random::<[u8; 4]>()));
        shared.as_superuser(&format!("create database {id} template automat owner automat")).await;
        let listen = format!("127.0.0.1:{}", free_port());
        let url = format!("http://{listen}");
        let mut settings = shared.env.clone();
        let database = format!("{}{id}", settings["AUTOMAT_DATABASE_URL"].trim_end_matches("automat"));
        let own = [
            ("AUTOMAT_URL", url.clone()),
            ("AUTOMAT_LISTEN", listen),
            ("AUTOMAT_DATABASE_URL", database),
            ("AUTOMAT_CATALOG_SELECTOR", format!("world in (all, {id})")),
            ("KUBECONFIG", shared.portal_kubeconfig.display().to_string()),
        ];
        settings.extend(own.map(|(name, value)| (name.into(), value)));
        let client = |variable: &str| Client::with_token(&url, &shared.env[variable]);
        let world = Self {
            team: format!("pay-{id}"),
            other_team: format!("search-{id}"),
            namespace: format!("team-pay-{id}"),
            member: client("AUTOMAT_TOKEN"),
            approver: client("AUTOMAT_TOKEN_APPROVER"),
            outsider: client("AUTOMAT_TOKEN_OUTSIDER"),
            admin: client("AUTOMAT_TOKEN_ADMIN"),
            dba: client("AUTOMAT_TOKEN_DBA"),
            kubectl: shared.kubectl.clone(),
            folder: scratch(),
            memory_cap: None,
            portal: None,
            settings,
            url,
            id,
        };
        world.apply(TEAMS).await;
        world
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.settings.insert(name.into(), value.into());
    }

    pub async fn start(&mut self) {
        self.portal = Some(self.replica(&self.url).await);
        // The teams have been checked only once the offerings have.
        self.admin
            .wait_for("/offerings/database", |offering| {
                offering["schema"].is_object() && offering["problem"].is_null()
            })
            .await;
        until!(
            self.admin.get("/teams").await.json["items"]
                .as_array()
                .is_some_and(|teams| teams.len() >= 2 && teams.iter().all(|team| team["problem"].is_null()))
        );
    }

    /// A portal process on this world's database.
    pub async fn replica(&self, url: &str) -> Process {
        let mut portal = Process::start(
            automat(&["serve"]).envs(&self.settings).env("AUTOMAT_LISTEN", url.trim_start_matches("http://")),
        );
        if let Some(cap) = &self.memory_cap {
            cap.apply_to(portal.id());
        }
        until!({
            portal.assert_running();
            reqwest::get(format!("{url}/readyz")).await.is_ok()
        });
        portal
    }

    pub async fn stop(&mut self, signal: Signal) -> bool {
        self.portal.take().unwrap().stop(signal).await
    }

    /// From its next start, the portal reaches the cluster through a link that the test can cut.
    pub async fn cluster_through_proxy(&mut self) -> Proxy {
        let mut config = yaml(&std::fs::read_to_string(&self.settings["KUBECONFIG"]).unwrap());
        let server = &mut config["clusters"][0]["cluster"]["server"];
        let proxy = Proxy::to(text(server).trim_start_matches("https://")).await;
        *server = json!(format!("https://{}", proxy.address));
        let path = self.folder.path().join("proxied");
        std::fs::write(&path, config.to_string()).unwrap();
        self.set("KUBECONFIG", path.to_str().unwrap());
        proxy
    }

    /// Likewise for its database.
    pub async fn database_through_proxy(&mut self) -> Proxy {
        let url = self.settings["AUTOMAT_DATABASE_URL"].clone();
        let server = format!("127.0.0.1:{}", url::Url::parse(&url).unwrap().port().unwrap());
        let proxy = Proxy::to(&server).await;
        self.set("AUTOMAT_DATABASE_URL", &url.replace(&server, &proxy.address));
        proxy
    }

    /// From its next start, the portal uses a copy of its database on this server, through a link that the test can move.
    pub async fn move_database_to(&mut self, server: &Postgres) -> Proxy {
        server.as_superuser("postgres", "create database portal owner admin").await;
        let url_at = |address: &str| format!("postgres://admin:admin@{address}/portal");
        // The copy has the sample people and their tokens.
        let copy = tokio::process::Command::new("sh")
            .args(["-c", r#""$0/pg_dump" --no-owner --no-acl "$1" | "$0/psql" --set ON_ERROR_STOP=1 "$2""#])
            .arg(&server.programs)
            .args([&self.settings["AUTOMAT_DATABASE_URL"], &url_at(&server.address())])
            .output()
            .await
            .unwrap();
        assert!(copy.status.success(), "{}", String::from_utf8_lossy(&copy.stderr));
        let link = Proxy::to(&server.address()).await;
        self.set("AUTOMAT_DATABASE_URL", &url_at(&link.address));
        link
    }

    /// Applies manifests, labelled so that this world's portal sees them.
    pub async fn apply(&self, manifests: &str) {
        let mut objects = automat::catalog::yaml::documents(&manifests.replace("WORLD", &self.id)).unwrap();
        objects.iter_mut().for_each(|object| object["metadata"]["labels"]["world"] = json!(self.id));
        self.kubectl.apply(&json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()).await;
    }

    /// Installs the kind `Widget` in the group `WORLD.example.com`, and lets the portal use it.
    pub async fn define_widget(&self, spec_schema: &str) {
        self.define("Widget", spec_schema).await;
        self.allow(&format!("{}.example.com", self.id)).await;
    }

    pub async fn define(&self, kind: &str, spec_schema: &str) {
        self.define_in_scope(kind, "Namespaced", spec_schema).await;
    }

    pub async fn define_in_scope(&self, kind: &str, scope: &str, spec_schema: &str) {
        let plural = format!("{}s", kind.to_lowercase());
        let schema = json!({"type": "object", "properties": {"spec": yaml(spec_schema), "status": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}});
        let version = json!({"name": "v1", "served": true, "storage": true, "subresources": {"status": {}}, "schema": {"openAPIV3Schema": schema}});
        let spec = json!({"group": "WORLD.example.com", "scope": scope, "names": {"kind": kind, "plural": plural}, "versions": [version]});
        let metadata = json!({"name": format!("{plural}.WORLD.example.com")});
        self.apply(&json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": metadata, "spec": spec}).to_string()).await;
    }

    /// Gives the portal its rights on every kind of an API group.
    pub async fn allow(&self, group: &str) {
        let role = |to: &str, verbs: &[&str]| {
            let metadata = json!({"name": format!("WORLD-{group}-{to}"), "labels": {format!("automat.internal/aggregate-to-{to}"): "true"}});
            json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": metadata, "rules": [{"apiGroups": [group], "resources": ["*", "*/status"], "verbs": verbs}]})
        };
        self.apply(&format!(
            "{}\n---\n{}",
            role("portal", &["list", "watch"]),
            role("team", &["get", "list", "create", "patch", "delete"])
        ))
        .await;
    }

    /// Lets the portal write the Secrets for generated values and secret inputs.
    pub async fn allow_secrets(&self) {
        let metadata =
            json!({"name": "WORLD-secrets", "labels": {"automat.internal/aggregate-to-team": "true"}});
        let rules = json!([{"apiGroups": [""], "resources": ["secrets"], "verbs": ["create", "patch"]}]);
        self.apply(&json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": metadata, "rules": rules}).to_string()).await;
    }

    /// The manifest of an offering of `Widget`, unless its spec names another target.
    pub fn offering_manifest(&self, name: &str, spec: &str) -> String {
        let mut whole =
            json!({"title": name, "target": {"apiVersion": "WORLD.example.com/v1", "kind": "Widget"}});
        json_patch::merge(&mut whole, &yaml(spec));
        let manifest = json!({"apiVersion": "automat.internal/v1alpha1", "kind": "Offering", "metadata": {"name": format!("{name}-WORLD")}, "spec": whole});
        manifest.to_string().replace("WORLD", &self.id)
    }

    /// Applies such an offering. Gives its name.
    pub async fn draft_offering(&self, name: &str, spec: &str) -> String {
        self.apply(&self.offering_manifest(name, spec)).await;
        format!("{name}-{}", self.id)
    }

    /// Applies an offering, and waits until the portal takes requests for it.
    pub async fn offer(&self, name: &str, spec: &str) -> String {
        let name = self.draft_offering(name, spec).await;
        self.condition(&format!("offering {name}"), "Ready").await;
        name
    }

    /// The sum of the series that have these labels and are about this world's own kinds.
    pub async fn api_server_metric(&self, name: &str, labels: &[(&str, &str)]) -> f64 {
        let group = format!("{}.example.com", self.id);
        let has_labels = |line: &str| {
            labels
                .iter()
                .chain(&[("group", group.as_str())])
                .all(|(label, value)| line.contains(&format!("{label}=\"{value}\"")))
        };
        let metrics = self.kubectl.run("get --raw /metrics").await;
        let series =
            metrics.lines().filter(|line| line.starts_with(&format!("{name}{{")) && has_labels(line));
        series.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
    }

    /// Merges this into the team's spec, and waits until the portal has taken it up.
    pub async fn change_team(&self, spec: &str) {
        let team = format!("team {}", self.team);
        self.kubectl.patch(&team, json!({"spec": yaml(&spec.replace("WORLD", &self.id))})).await;
        self.condition(&team, "Ready").await;
    }

    /// Gives the team the stages dev, which has its own namespace, staging and prod. The last two get these further keys.
    pub async fn add_stages(&self, staging: &str, prod: &str) {
        self.change_team(&format!(
            "stages: [{{name: dev, namespace: team-pay-WORLD}}, {{name: staging, namespace: staging-WORLD, {staging}}}, {{name: prod, namespace: prod-WORLD, {prod}}}]"
        )).await;
    }

    /// Applies a policy, and waits until its condition has this reason. Gives its name.
    pub async fn policy(&self, name: &str, spec: &str, reason: &str) -> String {
        let name = format!("{name}-{}", self.id);
        self.apply(&json!({"apiVersion": "automat.internal/v1alpha1", "kind": "PlatformPolicy", "metadata": {"name": name}, "spec": yaml(spec)}).to_string()).await;
        self.condition(&format!("platformpolicy {name}"), reason).await;
        name
    }

    pub fn order_in(&self, stage: &str, offering: &str, name: &str, inputs: Value) -> Value {
        json!({"offering": offering, "team": self.team, "stage": stage, "name": name, "inputs": inputs})
    }

    /// Requests a database in a stage as `client`, and waits until it is ready. Gives the resource's path.
    pub async fn database_in(&self, client: &Client, stage: &str, name: &str) -> String {
        let request =
            client.post("/requests", self.order_in(stage, "database", name, json!({}))).await.expect(202);
        self.health(&resource_of(&request), "ready").await;
        resource_of(&request)
    }

    /// Waits until the object's current `Ready` condition has this reason, and gives its message.
    pub async fn condition(&self, what: &str, reason: &str) -> String {
        let mut object;
        until!(
            {
                object = self.kubectl.get(what).await;
                object["status"]["conditions"][0]["reason"] == reason
                    && object["status"]["observedGeneration"] == object["metadata"]["generation"]
            },
            "{}",
            object["status"]
        );
        text(&object["status"]["conditions"][0]["message"]).into()
    }

    pub fn order(&self, offering: &str, name: &str, inputs: Value) -> Value {
        json!({"offering": offering, "team": self.team, "name": name, "inputs": inputs})
    }

    pub async fn try_request(&self, offering: &str, name: &str, inputs: Value) -> Reply {
        self.member.post("/requests", self.order(offering, name, inputs)).await
    }

    /// Makes a request as the member, and waits for its delivery. Gives the resource's path.
    pub async fn deliver(&self, offering: &str, name: &str, inputs: Value) -> String {
        let request = self.try_request(offering, name, inputs).await.expect(202);
        self.state(&request, "delivered").await;
        resource_of(&request)
    }

    pub async fn ready(&self, offering: &str, name: &str, inputs: Value) -> String {
        let resource = self.deliver(offering, name, inputs).await;
        self.health(&resource, "ready").await;
        resource
    }

    /// Waits for the delivery of the request in a reply, and gives it.
    pub async fn done(&self, reply: Reply) -> Value {
        self.state(&reply.expect(202), "delivered").await
    }

    pub async fn act(&self, resource: &str, action: &str, inputs: Value) -> Reply {
        self.member.post(&format!("{resource}/actions/{action}"), json!({"inputs": inputs})).await
    }

    /// Waits until the request is in that state, and gives it.
    pub async fn state(&self, request: &Value, state: &str) -> Value {
        self.admin.wait_for(&at(request, ""), |request| request["state"] == state).await
    }

    /// Waits until the resource has that health, and gives it.
    pub async fn health(&self, resource: &str, health: &str) -> Value {
        self.admin.wait_for(resource, |resource| resource["health"] == health).await
    }

    /// What kubectl calls a widget of the team.
    pub fn widget(&self, name: &str) -> String {
        format!("widgets.{}.example.com {name} --namespace={}", self.id, self.namespace)
    }

    /// Writes the status that a widget's operator would.
    pub async fn report(&self, name: &str, status: Value) {
        self.kubectl
            .patch(&format!("{} --subresource=status", self.widget(name)), json!({"status": status}))
            .await;
    }

    /// Changes a widget's spec as the field manager `manager`.
    pub async fn edit(&self, name: &str, manager: &str, spec: Value) {
        self.kubectl
            .patch(&format!("{} --field-manager={manager}", self.widget(name)), json!({"spec": spec}))
            .await;
    }

    /// Waits until an object that was made outside the portal is listed, and gives its resource's path.
    pub async fn found(&self, name: &str) -> String {
        let list = self
            .admin
            .wait_for(&format!("/resources?name={name}"), |list| list["items"][0].is_object())
            .await;
        format!("/resources/{}", text(&list["items"][0]["id"]))
    }

    pub async fn sql(&self, statements: &str) -> String {
        sql(&self.settings["AUTOMAT_DATABASE_URL"], statements).await.unwrap()
    }

    /// All that the portal has stored.
    pub async fn dump(&self) -> String {
        let mut command = tokio::process::Command::new(self.kubectl.tools.join("pg_dump"));
        String::from_utf8(command.arg(&self.settings["AUTOMAT_DATABASE_URL"]).output().await.unwrap().stdout)
            .unwrap()
    }

    /// The running totals that differ from counting afresh.
    pub async fn miscounted(&self) -> String {
        self.sql(
            "with live as (select * from resources where phase <> 'deleted' and not finished),
                  shares (what, key, amount) as (
                      select 'resources', array[team, offering], 1 from live where managed
                      union all select 'cost', array[team, offering], monthly_cost::numeric from live where managed and not is_stack
                      union all select 'health', array[health, phase, cluster, api_group, kind], 1 from live
                      union all select 'behind', array[offering], 1 from live where phase = 'live' and behind is not null
                      union all select 'requests', array[(created_at at time zone 'UTC')::date::text], 1 from requests
                      union all select what, key, -amount from tallies)
             select string_agg(wrong::text, ' ') from (select what, key, sum(amount) from shares group by 1, 2 having sum(amount) <> 0) wrong",
        )
        .await
    }

    /// A visitor to the pages, signed in as one of the sample roles.
    pub async fn visitor(&self, role: &str) -> Client {
        Client::new(&self.url).post_form("/sign-in/dev", &[("role", role)]).await.holder(&self.url)
    }

    /// Makes a token as `maker`, and gives a client that uses it.
    pub async fn token(&self, maker: &Client, order: Value) -> Client {
        Client::with_token(&self.url, text(&maker.post("/tokens", order).await.expect(201)["secret"]))
    }

    /// Sets the portal's clock this far ahead of the real one.
    pub async fn move_clock(&self, interval: &str) {
        self.sql(&format!("create or replace function clock() returns timestamptz language sql stable as $$ select now() + interval '{interval}' $$")).await;
    }

    /// Keeps new requests in the queue, or lets them go.
    pub async fn pause(&self, paused: bool) {
        self.admin.post(if paused { "/pauses" } else { "/pauses/resume" }, json!({})).await.expect(200);
    }

    /// Opens a request as a filled-in form and sends that untouched, under another name. Gives the new request.
    pub async fn through_form(&self, request: &Value, name: &str) -> Value {
        let page = self
            .member
            .page(&format!(
                "/offerings/{}?from={}&name={name}",
                text(&request["offering"]),
                text(&request["id"])
            ))
            .await;
        let review = self.member.press(&page.form(), "review").await;
        assert_eq!(review.status, 200, "{} for {}", review.shown("#summary"), request["inputs"]);
        self.member
            .get(self.member.press(&review.form(), "submit").await.header("location"))
            .await
            .expect(200)
    }

    /// Runs a command as the cluster's admin, and gives its exit code and all that it printed.
    pub async fn cli(&self, arguments: &[&str]) -> (i32, String) {
        let output = automat(arguments)
            .envs(&self.settings)
            .env("KUBECONFIG", &self.kubectl.config)
            .output()
            .await
            .unwrap();
        (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    }

    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.folder.path().join(name);
        std::fs::write(&path, content).unwrap();
        path.to_str().unwrap().into()
    }

    pub async fn audited(&self, action: &str) -> Vec<Value> {
        self.admin.get(&format!("/audit?action={action}&limit=500")).await.expect(200)["items"]
            .as_array()
            .unwrap()
            .clone()
    }
}
