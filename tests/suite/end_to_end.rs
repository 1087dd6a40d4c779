//! The image and the chart on a real node, with real pods, Argo CD and an identity provider.

use std::{sync::Arc, time::Duration};

use crate::support::*;

tests![
    an_app_reads_its_database_breaks_and_survives_an_upgrade[Node],
    a_web_service_is_promoted_to_production_and_rolled_back[Node],
    argo_cd_syncs_a_create_a_change_and_a_delete[Node],
    an_application_from_git_shows_and_deletes_its_pods[Node],
    an_environment_runs_a_chart_and_a_failed_check_keeps_its_log[Node],
    a_log_is_followed_in_the_browser_and_ends_with_the_token[Node, Chromium],
];

const IMAGE: &str = "localhost/sample:test";
const NEXT_IMAGE: &str = "localhost/sample:next";
/// An upgrade ends every open stream, so it does not run while a test follows a log.
static STREAMS: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

async fn an_app_reads_its_database_breaks_and_survives_an_upgrade() {
    on_node(|site| async move {
        site.team("shop", json!({})).await;
        let database = site.reaches(&site.request("shop", "database", "orders", json!({})).await, "ready").await;
        let uri = site.member.credentials(&database).await["uri"].take();
        sql(text(&uri), "create table orders as select 'three hats' as item").await.unwrap();
        let inputs = json!({"image": IMAGE, "database": "orders", "env": {"QUERY": "select item from orders", "GREETING": "$(PORT) <b>"}});
        let app = site.reaches(&site.request("shop", "web-app", "shop", inputs).await, "ready").await;
        until!(site.home_page("team-shop", "shop-http").await.as_deref() == Some("three hats"));
        site.member.delete(&database).await.expect_problem(409, "in_use");

        logs_can_be_followed(&site, &app).await;
        a_failure_names_its_cause(&site, &app).await;
        backups_go_to_the_volume(&site, &database).await;
        an_upgrade_fails_no_api_request(&site, &app).await;
        let doctor = site.kubectl.try_run("exec -n automat deployment/automat-portal -- automat doctor").await;
        assert_has(doctor.unwrap(), "identity provider: reachable");
    })
    .await
}

async fn logs_can_be_followed(site: &Installation, app: &str) {
    let follower = Process::start(&mut site.cli("logs web-app/shop --follow"));
    until!(follower.log().contains("Starting with the greeting $(PORT) <b>\n"), "{}", follower.log());
    let requests = || follower.log().matches("response:200").count();
    let before = requests();
    site.home_page("team-shop", "shop-http").await.unwrap();
    until!(requests() > before, "{}", follower.log());
    assert_has(site.visitor.page(&format!("{app}/logs")).await.shown("#log"), "$(PORT) <b>");
    let audited = site.admin.get("/audit?action=logs.read&team=shop").await.expect(200);
    assert_eq!(
        each(&audited, "detail").iter().map(|detail| &detail["follow"]).collect::<Vec<_>>(),
        [false, true]
    );

    let first = site.member.get(&format!("{app}/pods")).await.json["items"][0]["name"].take();
    site.reaches(&site.member.post(&format!("{app}/actions/restart"), json!({})).await.expect(202), "ready")
        .await;
    site.member.wait_for(&format!("{app}/pods"), |pods| !each(pods, "name").contains(&first)).await;
    assert_eq!(site.member.get(app).await.json["drift"], json!([]));
}

async fn a_failure_names_its_cause(site: &Installation, app: &str) {
    let change = async |inputs: Value| site.member.patch(app, json!({"inputs": inputs})).await.expect(202);
    let reason_has =
        async |part: &str| site.member.wait_for(app, |app| text(&app["reason"]).contains(part)).await;
    change(json!({"env": {"QUERY": "select item from basket"}})).await;
    reason_has("Container app: Error, with exit code 1.").await;
    for query in ["", "?previous=true&tail=3"] {
        until!(
            site.member
                .get(&format!("{app}/logs{query}"))
                .await
                .text
                .contains("relation \"basket\" does not exist")
        );
    }
    assert_eq!(site.home_page("team-shop", "shop-http").await.unwrap(), "three hats");

    change(json!({"memory": "128Mi", "env": {"MEMORY": "200M"}})).await;
    reason_has("Container app: OOMKilled, at its memory limit of 128Mi.").await;
    site.reaches(
        &change(json!({"env": {"MEMORY": null, "QUERY": "select item from orders"}})).await,
        "ready",
    )
    .await;
}

async fn backups_go_to_the_volume(site: &Installation, database: &str) {
    site.member.post(&format!("{database}/actions/back-up"), json!({})).await.expect(202);
    site.member.wait_for(database, |database| database["outputs"]["last_good_backup"].is_string()).await;
    assert!(std::fs::read_dir(site.folder.join("backups")).unwrap().next().is_some());
    let account = site.kubectl.get("serviceaccount automat-controller -n automat").await;
    assert_eq!(account["metadata"]["annotations"]["example.com/role"], "backups");
}

async fn an_upgrade_fails_no_api_request(site: &Installation, app: &str) {
    let _streams = STREAMS.lock().await;
    let pods = async || {
        each(&site.kubectl.get("pods -n automat").await, "metadata")
            .into_iter()
            .map(|pod| pod["name"].clone())
    };
    let old: Vec<_> = pods().await.collect();
    let upgrade = async {
        let chart = concat!(env!("CARGO_MANIFEST_DIR"), "/deploy");
        let values = "portal.env.AUTOMAT_LOG=info,controller.env.AUTOMAT_LOG=info";
        helm(
            &site.kubectl,
            &format!("upgrade automat {chart} -n automat --reset-then-reuse-values --set {values} --wait"),
        )
        .await
        .unwrap();
        until!(pods().await.all(|name| !old.contains(&name)));
    };
    let mut rounds = 0;
    let traffic = async {
        loop {
            assert_eq!(site.member.get(app).await.expect(200)["name"], "shop");
            let order = json!({"team": "shop", "offering": "database", "name": "another"});
            site.member.post("/requests?dry_run=true", order).await.expect(200);
            rounds += 1;
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::select! { () = upgrade => {}, () = traffic => {} }
    assert!(rounds > 1);
    site.reaches(&site.member.delete(app).await.expect(202), "deleted").await;
    until!(site.kubectl.run("get deployments,services,pods -n team-shop --output=name").await.is_empty());
}

const PRODUCTION_POLICY: &str = "
apiVersion: automat.internal/v1alpha1
kind: PlatformPolicy
metadata: {name: production}
spec:
  match: {teams: [store], stages: [prod]}
  approvals: [{groups: [platform-admins]}]
  rules: [{expr: \"operation != 'create' || promotion != null\", message: Promote it.}]
  protect: true";

async fn a_web_service_is_promoted_to_production_and_rolled_back() {
    on_node(|site| async move {
        site.kubectl.apply(PRODUCTION_POLICY).await;
        site.team("store", json!({"stages": [{"name": "dev", "namespace": "team-store"}, {"name": "prod", "namespace": "store-prod"}]})).await;
        site.kubectl.run("wait --for=condition=Ready team/store platformpolicy/production offering/web-service --timeout=120s").await;
        // Each run of the migration adds a row, so the page says how often it has run in that stage.
        let migration = ["sh", "-c", "psql \"$DATABASE_URL\" -c 'create table if not exists runs (); insert into runs default values'"];
        let inputs = json!({"image": IMAGE, "migration": migration, "env": {"QUERY": "select 'runs: ' || count(*) from runs"}});
        let dev = site.reaches(&site.request("store", "web-service", "shop", inputs).await, "ready").await;
        let shows = async |namespace: &str, page: &str| until!(site.home_page(namespace, "shop-app-http").await.as_deref() == Some(page));
        shows("team-store", "runs: 1").await;
        assert_eq!(site.member.get(&dev).await.json["outputs"]["url"], "http://shop-app-http.team-store.svc");

        let approved = async |path: String, body: Value| {
            let request = site.member.post(&path, body).await.expect(202);
            assert_eq!(request["approvals_left"]["groups"][0]["groups"], json!(["platform-admins"]));
            site.admin.post(&at(&request, "approve"), json!({})).await.expect(200);
            site.reaches(&request, "ready").await
        };
        let image_in_prod = async || site.kubectl.get("deployment shop-app -n store-prod").await["spec"]["template"]["spec"]["containers"][0]["image"].take();
        let prod = approved(format!("{dev}/promote"), json!({"inputs": {"size": "medium"}})).await;
        shows("store-prod", "runs: 1").await;

        site.reaches(&site.member.patch(&dev, json!({"inputs": {"image": NEXT_IMAGE}})).await.expect(202), "ready").await;
        shows("team-store", "runs: 2").await;
        assert_eq!(image_in_prod().await, IMAGE);
        approved(format!("{dev}/promote"), json!({})).await;
        shows("store-prod", "runs: 2").await;
        assert_eq!(image_in_prod().await, NEXT_IMAGE);

        approved(format!("{prod}/roll-back"), json!({"to": 1})).await;
        shows("store-prod", "runs: 3").await;
        assert_eq!(image_in_prod().await, IMAGE);
        let objects_in_prod = "get databases,deployments,jobs -n store-prod --output=jsonpath={.items[*].metadata.uid}{.items[*].metadata.generation}";
        let before = site.kubectl.run(objects_in_prod).await;
        site.reaches(&site.member.delete(&dev).await.expect(202), "deleted").await;
        until!(site.kubectl.run("get databases,deployments,jobs,pods -n team-store --output=name").await.is_empty());
        assert_eq!(site.kubectl.run(objects_in_prod).await, before);
        shows("store-prod", "runs: 3").await;
        let prod = site.member.get(&prod).await.json;
        assert_eq!(json!([prod["health"], prod["inputs"]["size"], prod["protected"]]), json!(["ready", "medium", true]));
    })
    .await
}

const JOB_OFFERING: &str = "
apiVersion: automat.internal/v1alpha1
kind: Offering
metadata: {name: NAME}
spec:
  title: NAME
  teams: [TEAM]
  target: {apiVersion: batch/v1, kind: Job}
  set: &job
    - {path: spec.backoffLimit, value: 0}
    - {path: spec.ttlSecondsAfterFinished, value: 40}
    - {path: spec.template.spec, value: {restartPolicy: Never, containers: [{name: main, image: 'localhost/sample:test', command: [sh, -c, 'SCRIPT']}]}}
  checks: CHECKS
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: NAME, labels: {automat.internal/aggregate-to-portal: 'true'}}
rules: [{apiGroups: [batch], resources: [jobs], verbs: [get, list, watch, create, patch, delete]}]";

async fn argo_cd_syncs_a_create_a_change_and_a_delete() {
    on_node(|site| async move {
        // The portal has its own link to Git, so that an outage spares Argo CD.
        let link = Proxy::at(NODE_ADDRESS, &site.gitea.address, Some(&site.folder.join("tls"))).await;
        let git = json!({"url": format!("https://{}/{}", link.address, Gitea::REPOSITORY), "path": "live", "secret": "git"});
        site.team("synced", json!({"delivery": {"git": git}})).await;
        let source = json!({"repoURL": site.repository, "path": "live", "targetRevision": "main", "directory": {"recurse": true}});
        let spec = json!({
            "project": "synced",
            "source": source,
            "destination": {"server": "https://kubernetes.default.svc", "namespace": "team-synced"},
            "syncPolicy": {"automated": {"prune": true, "selfHeal": true}},
        });
        site.kubectl.apply(&json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": {"name": "live", "namespace": "argocd"}, "spec": spec}).to_string()).await;

        link.cut();
        let request = site.request("synced", "web-app", "hello", json!({"image": IMAGE, "env": {"GREETING": "first"}})).await;
        site.member.wait_for(&at(&request, ""), |request| request["delayed_by"].to_string().contains("cannot be reached")).await;
        link.restore();
        let app = site.reaches(&request, "ready").await;
        until!(site.home_page("team-synced", "hello-http").await.as_deref() == Some("first"));
        orphans_are_reaped(&site).await;

        site.reaches(&site.member.patch(&app, json!({"inputs": {"env": {"GREETING": "second"}}})).await.expect(202), "ready").await;
        until!(site.home_page("team-synced", "hello-http").await.as_deref() == Some("second"));
        assert_eq!(site.member.get(&app).await.json["drift"], json!([]));
        site.reaches(&site.member.delete(&app).await.expect(202), "deleted").await;
        until!(site.kubectl.run("get deployments,services,pods -n team-synced --output=name").await.is_empty());

        let offering = JOB_OFFERING.replace("NAME", "run").replace("TEAM", "synced").replace("SCRIPT", "true");
        site.kubectl.apply(&offering.replace("CHECKS", "[]")).await;
        let run = site.reaches(&site.request("synced", "run", "once", json!({})).await, "succeeded").await;
        site.member.wait_for(&run, |run| run["health"] == "deleted").await;
        assert_eq!(site.in_clone("git ls-files live").await, "live/local/team-synced/configmap/automat-placeholder.yaml\n");
        let runs = site.kubectl.run("get events -n team-synced --field-selector=involvedObject.kind=Job,reason=SuccessfulCreate --output=name").await;
        assert_eq!(runs.lines().count(), 1, "{runs}");
    })
    .await
}

async fn orphans_are_reaped(site: &Installation) {
    // The orphan's entry stays in /proc for as long as it is a zombie.
    let script = "orphan=$(sh -c 'sleep 0.1 >/dev/null & echo $!'); timeout 20 sh -c \"while [ -e /proc/$orphan ]; do sleep 0.1; done\" \
                  && ! grep -l 'State:.Z' /proc/[0-9]*/status";
    let exec = ["exec", "--namespace=automat", "deployment/automat-portal", "--", "sh", "-c", script];
    until!(site.kubectl.attempt(&exec, "").await.is_ok());
}

async fn an_application_from_git_shows_and_deletes_its_pods() {
    on_node(|site| async move {
        site.team("apps", json!({})).await;
        let deployment = |name: &str, command: &[&str]| {
            let pod = json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [{"name": "app", "image": IMAGE, "command": command}]}});
            json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": {"selector": {"matchLabels": {"app": name}}, "template": pod}})
        };
        let (good, bad) = (deployment("good", &[]), deployment("bad", &["no-such-program"]));
        site.in_clone(&format!("mkdir app; echo '{good}' > app/good.json; echo '{bad}' > app/bad.json")).await;
        let request = site.request("apps", "git-application", "site", json!({"repository": site.repository, "folder": "app"})).await;
        site.admin.post(&at(&request, "approve"), json!({})).await.expect(200);
        let app = site.reaches(&request, "pending").await;
        let sync = async || site.member.post(&format!("{app}/actions/sync"), json!({})).await.expect(202);
        sync().await;

        let health_of = |tree: &Value, kind: &str, prefix: &str| {
            let mut nodes = tree["tree"].as_array().into_iter().flatten();
            nodes.find(|node| node["kind"] == kind && text(&node["name"]).starts_with(prefix)).map(|node| text(&node["health"]).to_owned())
        };
        let is_settled = |tree: &Value| {
            health_of(tree, "Pod", "bad-").is_some_and(|health| health == "degraded")
                && health_of(tree, "Deployment", "good").is_some_and(|health| health == "ready")
        };
        let tree = site.member.wait_for(&format!("{app}/tree"), is_settled).await;
        assert_eq!(health_of(&tree, "Deployment", "bad").unwrap(), "progressing");
        site.member.wait_for(&app, |app| text(&app["reason"]).contains("no-such-program")).await;
        assert_eq!(each(&site.member.get("/resources?team=apps").await.json, "name"), ["site"]);

        site.in_clone("rm app/bad.json").await;
        site.member.wait_for(&app, |app| app["outputs"]["sync"] == "OutOfSync").await;
        site.reaches(&sync().await, "ready").await;
        assert_eq!(site.kubectl.run("get deployments -n team-apps --output=name").await, "deployment.apps/good\n");
        until!(site.member.get(&format!("{app}/logs")).await.text.contains("Starting with"));

        site.reaches(&site.member.delete(&app).await.expect(202), "deleted").await;
        assert_eq!(site.kubectl.run("get deployments,pods -n team-apps --output=name").await, "");
    })
    .await
}

async fn an_environment_runs_a_chart_and_a_failed_check_keeps_its_log() {
    on_node(|site| async move {
        site.team("trial", json!({})).await;
        tokio::join!(an_environment_runs_a_chart(site.clone()), a_failed_check_keeps_its_log(site.clone()));
    })
    .await
}

async fn an_environment_runs_a_chart(site: Arc<Installation>) {
    let environment =
        site.reaches(&site.request("trial", "dev-environment", "one", json!({})).await, "ready").await;
    let namespace = text(&site.member.get(&environment).await.json["outputs"]["namespace"]).to_owned();
    let tenant = Kubectl { config: site.folder.join("tenant"), ..site.kubectl.clone() };
    std::fs::write(&tenant.config, text(&site.member.credentials(&environment).await["kubeconfig"])).unwrap();
    let chart = site.folder.join("demo").display().to_string();
    helm(&tenant, &format!("create {chart}")).await.unwrap();
    let values = "image.repository=localhost/sample,image.tag=test,service.port=8080,ingress.enabled=true";
    helm(&tenant, &format!("install demo {chart} --set {values} --wait")).await.unwrap();
    until!(site.home_page(&namespace, "demo").await.as_deref() == Some("Hello"));
    assert_has(tenant.run("rollout history deployment/demo").await, "REVISION");
    assert_has(tenant.run("get all").await, "replicaset.apps/demo-");

    until!(
        site.visitor.page(&environment).await.attributes("#tree a.url", "href")
            == ["http://chart-example.local/"]
    );
    let link = site.visitor.page(&environment).await.attributes("#tree a.logs", "href").remove(0);
    assert_has(site.visitor.page(&link).await.shown("#log"), "Starting with");
    tenant.run(&format!("run crash --image={IMAGE} --env=QUERY=select --env=DATABASE_URL=nowhere")).await;
    let failing =
        site.member.wait_for(&environment, |now| text(&now["reason"]).contains("Pod crash is failing")).await;
    assert_has(text(&failing["reason"]), "exit code 2");
    tenant.run("delete pod crash").await;
    site.member.wait_for(&environment, |now| text(&now["reason"]).contains("ready to work in")).await;

    site.reaches(
        &site.member.post(&format!("{environment}/actions/sleep"), json!({})).await.expect(202),
        "suspended",
    )
    .await;
    until!(tenant.run("get pods --output=name").await.is_empty());
    site.reaches(
        &site.member.post(&format!("{environment}/actions/wake"), json!({})).await.expect(202),
        "ready",
    )
    .await;
    until!(site.home_page(&namespace, "demo").await.as_deref() == Some("Hello"));
}

async fn a_failed_check_keeps_its_log(site: Arc<Installation>) {
    let offering = JOB_OFFERING
        .replace("NAME", "checked")
        .replace("TEAM", "trial")
        .replace("SCRIPT", "echo scanning; echo 3 findings; exit 7");
    site.kubectl
        .apply(
            &offering
                .replace("CHECKS", "[{name: scan, target: {apiVersion: batch/v1, kind: Job}, set: *job}]"),
        )
        .await;
    let request = site.request("trial", "checked", "new", json!({})).await;
    let failed = site.member.wait_for(&at(&request, ""), |request| request["state"] == "failed").await;
    assert_has(text(&failed["error"]["message"]), "exit code 7");
    until!(site.kubectl.run("get jobs,pods -n team-trial --output=name").await.is_empty());
    let printed = site.cli("logs checked/new --tail 1").output().await.unwrap();
    assert_eq!(printed.stdout, b"3 findings\n", "{printed:?}");
    let link = site.visitor.page(&at(&request, "")).await.attributes("#checks a.logs", "href").remove(0);
    assert_eq!(site.visitor.page(&link).await.shown("#log"), "scanning 3 findings");
}

async fn a_log_is_followed_in_the_browser_and_ends_with_the_token() {
    on_node(|site| async move {
        site.team("watch", json!({})).await;
        let inputs = json!({"image": IMAGE, "env": {"GREETING": "\u{1b}[31m<i>red</i>"}});
        let app = site.reaches(&site.request("watch", "web-app", "loud", inputs).await, "ready").await;
        let _streams = STREAMS.lock().await;
        let browser = site.browser().await;
        browser.go(&app).await;
        browser.click("#tree a.logs").await;
        browser.sees("#log", "Starting with the greeting <i>red</i>").await;
        browser.click("#follow").await;
        browser.sees("#log-state", "Following.").await;
        until!(site.home_page("team-watch", "loud-http").await.is_some());
        browser.sees("#log", "response:200").await;
        browser.sees("#log", "Starting with the greeting <i>red</i>").await;
        browser.click("#follow").await;
        browser.sees("#log-state", "No longer following.").await;

        let token =
            site.visitor.post("/tokens", json!({"name": "follower", "scope": "write"})).await.expect(201);
        let follower = Process::start(
            site.cli("logs web-app/loud --follow").env("AUTOMAT_TOKEN", text(&token["secret"])),
        );
        until!(follower.log().contains("Starting with"), "{}", follower.log());
        site.visitor.delete(&format!("/tokens/{}", text(&token["id"]))).await.expect(200);
        until!(follower.log().contains("The log was interrupted."), "{}", follower.log());
    })
    .await
}
