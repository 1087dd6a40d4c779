//! Installing into a cluster that has never seen Automat: with the chart, and with `automat dev --kubeconfig`.

use nix::sys::signal::Signal;

use crate::support::*;

tests![the_chart_installs_with_the_least_rights, dev_asks_before_using_a_cluster];

const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/deploy");
const NAMESPACE: &str = "platform";

/// Backends of its own, with all that was seeded taken off again. Also gives the database server's manifests.
async fn bare_cluster(folder: &std::path::Path) -> (Dev, String) {
    let dev = Dev::start(folder, &["--backends-only", "--listen", &free_port().to_string()]).await;
    let kubectl = dev.kubectl();
    let (server, secret) = (
        kubectl.get("databaseserver local").await,
        kubectl.get("secret local-postgres --namespace=automat").await,
    );
    let files = [
        "offerings/database.yaml",
        "offerings/database-login.yaml",
        "offerings/dev-environment.yaml",
        "offerings/web-app.yaml",
        "offerings/schema-migration.yaml",
        "offerings/web-service.yaml",
        "rbac.yaml",
        "crds",
    ];
    // These go first. Otherwise Kubernetes can create one again, while it removes the rules of a deleted role from it.
    kubectl.run("delete clusterroles automat-portal automat-portal-team").await;
    kubectl
        .run(&format!(
            "delete --ignore-not-found {}",
            files.map(|file| format!("--filename={CHART}/{file}")).join(" ")
        ))
        .await;
    let items = [
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "local-postgres", "namespace": NAMESPACE}, "data": secret["data"]}),
        json!({"apiVersion": server["apiVersion"], "kind": "DatabaseServer", "metadata": {"name": "local"}, "spec": server["spec"]}),
    ];
    (dev, automat::catalog::yaml::print_all(&items))
}

async fn helm(kubectl: &Kubectl, line: &str) -> Result<String, String> {
    crate::support::helm(kubectl, &format!("--namespace {NAMESPACE} {line}")).await
}

/// What the kubelet would run for one of the chart's Deployments, with that account's token.
async fn pod(kubectl: &Kubectl, component: &str) -> tokio::process::Command {
    let pod = &kubectl.get(&format!("deployment automat-{component} --namespace={NAMESPACE}")).await["spec"]
        ["template"]["spec"];
    let container = &pod["containers"][0];
    let mut command = automat(&[text(&container["args"][0])]);
    for variable in
        container["env"].as_array().unwrap().iter().filter(|variable| variable["value"].is_string())
    {
        command.env(text(&variable["name"]), text(&variable["value"]));
    }
    command.env("KUBECONFIG", kubectl.as_account(NAMESPACE, text(&pod["serviceAccountName"])).await.config);
    command
}

async fn the_chart_installs_with_the_least_rights() {
    let folder = scratch();
    let (mut dev, server) = bare_cluster(folder.path()).await;
    let (kubectl, url) = (dev.kubectl(), &dev.env["AUTOMAT_URL"]);
    kubectl.run(&format!("create namespace {NAMESPACE}")).await;
    kubectl.run(&format!("label namespace {NAMESPACE} pod-security.kubernetes.io/warn=restricted")).await;
    let values = format!(
        "--set image.repository=automat,url={url},oidc.issuer=http://127.0.0.1:9,adminGroups={{platform-admins}}"
    );
    assert_has(
        helm(&kubectl, &format!("template automat {CHART} {values},portal.replica=3")).await.unwrap_err(),
        "replica",
    );
    let optional = "monitoring.alerts=true,monitoring.serviceMonitor=true,httpRoute.enabled=true,httpRoute.parentRefs[0].name=edge,authoritiesConfigMap=ca";
    let rendered = helm(&kubectl, &format!("template automat {CHART} {values},{optional}")).await.unwrap();
    ["kind: PrometheusRule", "AutomatQueueStuck", "kind: ServiceMonitor", "kind: HTTPRoute", "SSL_CERT_DIR"]
        .iter()
        .for_each(|part| assert_has(&rendered, part));

    let values = format!("{values},gitOnlyPolicy=true,portal.readableSecrets={{hook}}");
    let installed = helm(&kubectl, &format!("install automat {CHART} {values}")).await.unwrap();
    assert!(!installed.contains("PodSecurity"), "{installed}");
    kubectl.apply(&format!("{server}---\n{}", include_str!("../../deploy/dev/teams.yaml"))).await;
    let probe = format!("127.0.0.1:{}", free_port());
    let _controller = Process::start(
        pod(&kubectl, "controller")
            .await
            .env("AUTOMAT_PROBE_LISTEN", &probe)
            .env("AUTOMAT_TOOLS_DIR", &kubectl.tools),
    );
    let own = ["AUTOMAT_LISTEN", "AUTOMAT_DATABASE_URL", "AUTOMAT_AUDIT_KEY", "AUTOMAT_DEV_SIGN_IN"]
        .map(|name| (name, &dev.env[name]));
    let _portal = Process::start(pod(&kubectl, "portal").await.envs(own));
    until!(
        reqwest::get(format!("{url}/readyz")).await.is_ok()
            && reqwest::get(format!("http://{probe}/healthz")).await.is_ok()
    );
    let member = Client::with_token(url, &dev.env["AUTOMAT_TOKEN"]);
    let uri = text(&request_database(&member).await["uri"]).to_owned();
    assert_eq!(
        sql(&uri, "select rolsuper::text from pg_roles where rolname = 'automat_admin'").await.unwrap(),
        "false"
    );

    for (asked, answer) in [
        ("get secrets --namespace=team-payments", true),
        ("create databases --namespace=team-payments", true),
        ("get secrets/hook --namespace=platform", true),
        ("get secrets/local-postgres --namespace=platform", false),
        ("get secrets --namespace=default", false),
        ("list secrets --all-namespaces", false),
        ("create databases --namespace=default", false),
    ] {
        let may = kubectl
            .try_run(&format!("auth can-i {asked} --as=system:serviceaccount:{NAMESPACE}:automat-portal"))
            .await;
        assert_eq!(may.is_ok(), answer, "{asked}");
    }

    let shipped: Vec<_> =
        std::fs::read_dir(format!("{CHART}/offerings")).unwrap().map(|file| file.unwrap().path()).collect();
    let switches: String = shipped
        .iter()
        .map(|file| format!(",offerings.{}=true", file.file_stem().unwrap().display()))
        .collect();
    helm(
        &kubectl,
        &format!(
            "upgrade automat {CHART} {values}{switches},ingress.enabled=true,url=https://example.com/portal/"
        ),
    )
    .await
    .unwrap();
    assert_eq!(each(&kubectl.get("offerings").await, "kind").len(), shipped.len());
    let ingress = kubectl.get(&format!("ingress automat --namespace={NAMESPACE}")).await;
    assert_eq!(ingress["spec"]["rules"][0]["http"]["paths"][0]["path"], "/portal");

    helm(&kubectl, "uninstall automat").await.unwrap();
    assert_eq!(
        kubectl.get("database orders --namespace=team-payments").await["metadata"]["deletionTimestamp"],
        Value::Null
    );
    assert!(kubectl.get("database orders --namespace=team-payments").await.is_object());
    sql(&uri, "create table still_running ()").await.unwrap();
    dev.process.stop(Signal::SIGINT).await;
}

/// Gives its credentials.
async fn request_database(member: &Client) -> Value {
    let order = json!({"offering": "database", "team": "payments", "name": "orders", "inputs": {}});
    let mut reply;
    until!(
        {
            reply = member.post("/requests", order.clone()).await;
            reply.status == 202
        },
        "{}",
        reply.text
    );
    let resource = resource_of(&reply.json);
    member.wait_for(&resource, |resource| resource["health"] == "ready").await;
    member.credentials(&resource).await
}

async fn dev_asks_before_using_a_cluster() {
    let (theirs, ours) = (scratch(), scratch());
    let (mut cluster, _) = bare_cluster(theirs.path()).await;
    let port = free_port().to_string();
    let flags = ["--listen", &port, "--kubeconfig", &cluster.env["KUBECONFIG"], "--yes"];
    let complaint = async |flags: &[&str]| {
        let output = automat(&["dev", "--data-dir", ours.path().to_str().unwrap()])
            .args(flags)
            .output()
            .await
            .unwrap();
        assert!(!output.status.success());
        String::from_utf8(output.stderr).unwrap()
    };
    assert_has(complaint(&flags[..4]).await, "Go on? [y/N] Nothing was installed.");
    assert_eq!(cluster.kubectl().get("crd offerings.automat.internal").await, Value::Null);

    let mut dev = Dev::start(ours.path(), &flags).await;
    request_database(&Client::with_token(&dev.env["AUTOMAT_URL"], &dev.env["AUTOMAT_TOKEN"])).await;
    assert!(cluster.kubectl().get("database orders --namespace=team-payments").await.is_object());
    assert!(dev.process.stop(Signal::SIGINT).await);
    assert_has(complaint(&flags[..2]).await, "belongs to the cluster at https://127.0.0.1");
    cluster.process.stop(Signal::SIGINT).await;
}
