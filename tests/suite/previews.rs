//! The workflows in `docs/automation/previews.md`, run with a real service account's token, and the renewal of a lifetime.

use std::collections::HashMap;

use axum::{
    Json, Router,
    extract::Query,
    http::{HeaderMap, StatusCode},
    routing::get,
};

use crate::{
    client::{printed, run, shell},
    support::*,
};

tests![
    the_documented_workflows_need_only_a_service_account,
    the_github_workflow_passes_actionlint,
    applying_again_renews_the_lifetime
];

const DNS_ENDPOINT: &str = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: dnsendpoints.externaldns.k8s.io, annotations: {api-approved.kubernetes.io: unapproved}},
    spec: {group: externaldns.k8s.io, scope: Namespaced, names: {kind: DNSEndpoint, plural: dnsendpoints},
    versions: [{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}";

/// GitHub's is the first, and GitLab's the second.
fn workflow(number: usize) -> &'static str {
    include_str!("../../docs/automation/previews.md")
        .split("```yaml\n")
        .nth(number)
        .unwrap()
        .split("```")
        .next()
        .unwrap()
}

async fn account_token(kubectl: &Kubectl, namespace: &str, account: &str, audience: &str) -> String {
    kubectl
        .run(&format!("create token {account} --namespace={namespace} --audience={audience}"))
        .await
        .trim()
        .into()
}

/// Stands in for the endpoint at which a GitHub Actions job gets its token. It hands out the service account's.
async fn token_endpoint(world: &World) -> String {
    let (kubectl, namespace) = (world.kubectl.clone(), world.namespace.clone());
    let issue = async move |headers: HeaderMap, Query(query): Query<HashMap<String, String>>| {
        if headers["authorization"] != "Bearer of-the-job" || query["api-version"] != "2.0" {
            return Err(StatusCode::FORBIDDEN);
        }
        Ok(Json(json!({"value": account_token(&kubectl, &namespace, "previews", &query["audience"]).await})))
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/token?api-version=2.0", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().route("/token", get(issue))).into_future());
    url
}

/// Runs a job's scripts with no token but what `env` leads to.
async fn run_job(world: &World, scripts: Vec<Value>, env: &[(&str, &str)]) -> String {
    let script: Vec<_> = scripts.iter().map(text).collect();
    let mut command = shell(world, &format!("set -eo pipefail\n{}", script.join("\n")));
    for name in world.settings.keys().filter(|name| name.starts_with("AUTOMAT_TOKEN")) {
        command.env_remove(name);
    }
    let output = command.envs(env.iter().copied()).output().await.unwrap();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success(), "{script:?}: {said}");
    said.split_whitespace().collect::<Vec<_>>().join(" ")
}

async fn the_documented_workflows_need_only_a_service_account() {
    let backends = Shared::without_controller().await;
    backends.kubectl.apply(&yaml(DNS_ENDPOINT).to_string()).await;
    backends
        .start_controller(&[
            "--environment-domain=dev.example.com",
            "--environment-dns-target=ingress.example.com",
        ])
        .await;
    let mut world = World::unstarted_on(&backends).await;
    world.start().await;
    let (kubectl, namespace) = (&world.kubectl, &world.namespace);
    kubectl.run(&format!("create serviceaccount previews --namespace={namespace}")).await;
    let issuer = yaml(&kubectl.run("get --raw /.well-known/openid-configuration").await)["issuer"].take();
    let when = format!("claims.sub == 'system:serviceaccount:{namespace}:previews'");
    let entry = json!({"name": "previews", "issuer": issuer, "when": when, "offerings": ["dev-environment"], "credentials": true, "ownOnly": true});
    world.change_team(&format!("trust: [{entry}]")).await;
    let token = account_token(kubectl, namespace, "previews", &world.url).await;
    let read = |file: &str| std::fs::read_to_string(world.folder.path().join(file)).unwrap();

    let (github, gitlab) = (yaml(workflow(1)), yaml(workflow(2)));
    let endpoint = token_endpoint(&world).await;
    let on_github = [
        ("NAME", "pr-42"),
        ("GITHUB_OUTPUT", "outputs"),
        ("ACTIONS_ID_TOKEN_REQUEST_URL", &endpoint),
        ("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "of-the-job"),
    ];
    let github_job =
        async |job: &str| run_job(&world, each(&github["jobs"][job]["steps"], "run"), &on_github).await;
    assert_has(github_job("create").await, "dev-environment/pr-42 created");
    let job = Client::with_token(&world.url, &token);
    let own = job.get("/resources").await.expect(200)["items"][0].take();
    assert_eq!(
        read("outputs"),
        format!("url=https://{}.dev.example.com\n", text(&own["outputs"]["namespace"]))
    );
    assert_has(
        printed(&world, "kubectl --kubeconfig preview.kubeconfig create configmap build").await,
        "created",
    );
    assert_has(github_job("create").await, "dev-environment/pr-42: renewed until");

    it_touches_nothing_else(&world, &job).await;
    for (account, audience) in [("default", &*world.url), ("previews", text(&issuer))] {
        Client::with_token(&world.url, &account_token(kubectl, namespace, account, audience).await)
            .get("/me")
            .await
            .expect(401);
    }
    assert_has(github_job("delete").await, "dev-environment/pr-42 deleted");
    assert_has(github_job("delete").await, "dev-environment/pr-42 absent");

    let scripts = |job: &str| gitlab[job]["script"].as_array().unwrap().clone();
    assert_has(
        run_job(&world, scripts("create"), &[("NAME", "mr-7"), ("AUTOMAT_TOKEN", &token)]).await,
        "mr-7 created",
    );
    assert!(
        read("preview.env").starts_with("PREVIEW_URL=https://")
            && read("preview.env").ends_with(".dev.example.com\n")
    );
    let file = world.file("token", &token);
    assert_has(
        run_job(&world, scripts("delete"), &[("NAME", "mr-7"), ("AUTOMAT_TOKEN_FILE", &file)]).await,
        "mr-7 deleted",
    );
    assert_eq!(
        each(&job.get("/requests").await.json, "operation"),
        ["delete", "create", "delete", "extend", "create"]
    );
    drop(world);
    backends.stop().await;
}

async fn it_touches_nothing_else(world: &World, job: &Client) {
    let database = world.ready("database", "orders", json!({})).await;
    let environment = world.ready("dev-environment", "colleague", json!({})).await;
    Tenancy::of(world).back_up("orders", "nightly").await;
    for resource in [&database, &environment] {
        for reply in [
            job.get(resource).await,
            job.get(&format!("{resource}/logs")).await,
            job.post(&format!("{resource}/credentials"), json!({})).await,
            job.patch(resource, json!({"inputs": {"size": "medium"}})).await,
            job.post(&format!("{resource}/extend"), json!({})).await,
            job.delete(resource).await,
        ] {
            reply.expect_problem(403, "forbidden");
        }
    }
    for order in [
        world.order("database", "own", json!({})),
        world.order("database-login", "own", json!({"database": "orders"})),
        world.order("dev-environment", "copy", json!({"database": true, "from_backup": "nightly"})),
    ] {
        job.post("/requests", order).await.expect_problem(403, "forbidden");
    }
    job.post("/requests", world.order("dev-environment", "colleague", json!({})))
        .await
        .expect_problem(409, "name_taken");
    job.post("/requests", json!({"offering": "dev-environment", "team": world.other_team, "name": "own"}))
        .await
        .expect(404);
    for path in ["/tokens", "/costs", "/audit", "/notifications", &format!("/teams/{}", world.team)] {
        job.get(path).await.expect(403);
    }
    job.get("/resources?name=colleague").await.expect_problem(403, "forbidden");
    assert_eq!(job.get("/resources?name=absent").await.expect(200)["items"], json!([]));
    assert_eq!(each(&job.get("/resources").await.json, "name"), ["pr-42"]);
    assert_eq!(each(&job.get("/offerings").await.json, "name"), ["dev-environment"]);
}

async fn the_github_workflow_passes_actionlint() {
    assert_eq!(actionlint(workflow(1)).await, (true, String::new()));
    assert_has(
        actionlint(&workflow(1).replace("id: report", "id: other")).await.1,
        "\"report\" is not defined",
    );
}

async fn applying_again_renews_the_lifetime() {
    let world = World::new().await;
    world.define_widget("{type: object}").await;
    let offering = world.offer("widget", "lifetime: {default: 3d, max: 5d}").await;
    let apply = async |keys: &str, flags: &str| {
        let file = world.file("preview.yaml", format!("{{offering: {offering}, name: one, {keys}}}"));
        let (code, _, complaints) = run(&world, &format!("automat apply -f {file} {flags}")).await;
        assert_eq!(code, 0, "{complaints}");
        complaints
    };
    let hours_left = async || {
        world.sql("select ceil(extract(epoch from expires_at - clock()) / 3600)::text from resources").await
    };
    apply("lifetime: 2d", "").await;
    until!(world.sql("select state from requests").await == "delivered");
    assert_eq!(hours_left().await, "48");
    world.move_clock("10 hours").await;
    for (keys, flags, expected) in [
        ("lifetime: 2d", "--dry-run", "38"),
        ("lifetime: 2d", "", "48"),
        ("lifetime: 2d", "", "48"),
        ("lifetime: 1h", "", "48"),
        ("", "", "72"),
        ("lifetime: 30d", "", "120"),
    ] {
        apply(keys, flags).await;
        assert_eq!(hours_left().await, expected, "{keys} {flags}");
    }
    assert_has(apply("lifetime: soon", "").await, "was not renewed");
    assert_eq!(
        each(&world.member.get("/requests").await.json, "operation"),
        ["extend", "extend", "extend", "extend", "create"]
    );
    assert_has(
        run(&world, &format!("automat get {offering}/one --key outputs.url")).await.2,
        "has no outputs.url",
    );
}
