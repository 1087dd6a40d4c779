//! Two real control planes.

use nix::sys::signal::Signal;

use crate::support::*;

tests![a_cluster_that_is_down_holds_up_no_other];

async fn a_cluster_that_is_down_holds_up_no_other() {
    let (world, folder) = (World::new().await, scratch());
    let mut remote =
        Dev::start(folder.path(), &["--backends-only", "--listen", &free_port().to_string()]).await;
    let there = remote.kubectl();
    assert!(!world.member.page("/offerings/database").await.text.contains("Cluster"));
    world.define_widget("{type: object, properties: {note: {type: string}}}").await;
    let group = format!("{}.example.com", world.id);
    let mut definition = world.kubectl.get(&format!("crd widgets.{group}")).await;
    definition["metadata"] = json!({"name": definition["metadata"]["name"]});
    definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]["zone"] =
        json!({"type": "string"});
    there.apply(&definition.to_string()).await;
    there.run(&format!("create namespace {}", world.namespace)).await;

    let kubeconfig = yaml(&std::fs::read_to_string(&there.config).unwrap());
    let hand_in = async |user: Value| {
        let mut kubeconfig = kubeconfig.clone();
        kubeconfig["users"][0]["user"] = user;
        world.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "WORLD-prod", "namespace": "automat"}, "stringData": {"kubeconfig": kubeconfig.to_string()}}).to_string()).await;
    };
    let (name, ran) = (format!("prod-{}", world.id), world.folder.path().join("ran"));
    hand_in(
        json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "touch", "args": [ran]}}),
    )
    .await;
    let registration = "{apiVersion: automat.internal/v1alpha1, kind: RemoteCluster, metadata: {name: prod-WORLD}, spec: {kubeconfigSecret: WORLD-prod}}";
    world.apply(registration).await;
    assert_has(world.condition(&format!("remotecluster {name}"), "Unreachable").await, "would run a program");
    assert!(!ran.exists());
    hand_in(kubeconfig["users"][0]["user"].clone()).await;
    assert_has(world.condition(&format!("remotecluster {name}"), "Ready").await, "v1.34");

    let spec = "{exposeSpec: true, approvals: [{when: \"cluster != 'local'\"}], credentials: {secret: name, match: 'true'}}";
    let offering = world.offer("widget", spec).await;
    let request = async |resource: &str, cluster: &str, inputs: Value| {
        world.member.post("/requests", json!({"offering": offering, "team": world.team, "name": resource, "cluster": cluster, "inputs": inputs})).await
    };
    assert_has(
        text(&request("one", &name, json!({})).await.errors()["cluster"]),
        "only cluster is \"local\"",
    );
    world
        .kubectl
        .patch(&format!("team {}", world.team), json!({"spec": {"clusters": ["local", name]}}))
        .await;
    until!(world.member.get(&format!("/offerings/{offering}?team={}&cluster={name}", world.team)).await.json["schema"]["properties"]["zone"].is_object());
    assert_eq!(
        world.admin.get("/clusters").await.json["items"][1]["offerings"],
        json!(["database", "database-login", "dev-environment", offering])
    );
    assert_has(text(&request("one", "local", json!({"zone": "a"})).await.errors()["zone"]), "no input");

    // One name on both, each with its own schema, policy, status and credentials.
    let near = resource_of(&world.done(request("one", "local", json!({})).await).await);
    let form =
        world.member.page(&format!("/offerings/{offering}?name=one")).await.form().with("cluster", &name);
    let review = world
        .member
        .press(&world.member.press(&form, "check").await.form().with("inputs.zone", "a"), "review")
        .await;
    let first =
        world.member.get(world.member.press(&review.form(), "submit").await.header("location")).await.json;
    world.approver.post(&at(&first, "approve"), json!({})).await.expect(200);
    let far = resource_of(&world.state(&first, "delivered").await);
    there
        .patch(
            &format!("{} --subresource=status", world.widget("one")),
            json!({"status": {"conditions": [{"type": "Ready", "status": "True"}]}}),
        )
        .await;
    assert_eq!(world.health(&far, "ready").await["inputs"], json!({"zone": "a"}));
    assert_eq!(world.member.get(&near).await.json["health"], "pending");
    there.run(&format!("create secret generic one -n {} --from-literal=where=far", world.namespace)).await;
    assert_eq!(world.member.credentials(&far).await["where"], "far");

    // More of them wait than there are deliveries at once.
    let mut waiting = Vec::new();
    for number in 0..8 {
        waiting.push(request(&format!("w{number}"), &name, json!({})).await.expect(202));
    }
    // Approving a change to a protected resource needs its cluster only if a caution is destructive.
    world.member.post(&format!("{far}/protect"), json!({})).await.expect(202);
    waiting.push(world.member.patch(&far, json!({"inputs": {"note": "b"}})).await.expect(202));
    remote.process.stop(Signal::SIGINT).await;
    let silent = std::net::TcpListener::bind(
        text(&kubeconfig["clusters"][0]["cluster"]["server"]).trim_start_matches("https://"),
    )
    .unwrap();
    for request in &waiting {
        world.approver.post(&at(request, "approve"), json!({})).await.expect(200);
    }
    world.done(request("meanwhile", "local", json!({})).await).await;
    let first_waiting = world.member.get(&at(&waiting[0], "")).await.json;
    assert_eq!((&first_waiting["state"], &first_waiting["delayed_by"]), (&json!("queued"), &json!(null)));
    drop(silent);
    assert_has(text(&world.health(&far, "unknown").await["reason"]), "Out of touch since");
    until!(world.admin.page("/admin/clusters").await.shown("#clusters").contains("Unreachable"));
    request("refused", &name, json!({})).await.expect_problem(503, "cluster_unreachable");
    assert_eq!(world.member.get(&near).await.json["health"], "pending");

    remote = Dev::start(folder.path(), &["--backends-only"]).await;
    for request in &waiting {
        world.state(request, "delivered").await;
    }
    world.health(&far, "ready").await;

    let check = json!({"name": "lint", "target": {"apiVersion": format!("{group}/v1"), "kind": "Widget"}});
    world.kubectl.patch(&format!("offering {offering}"), json!({"spec": {"checks": [check]}})).await;
    let preview = json!({"offering": offering, "team": world.team, "name": "checked", "cluster": name});
    until!(world.member.post("/requests?dry_run=true", preview.clone()).await.json["checks"][0].is_string());
    let checked = request("checked", &name, json!({})).await.expect(202);

    world.kubectl.run(&format!("delete remotecluster {name}")).await;
    until!(
        world.member.get(&at(&checked, "")).await.json["checks"][0]["message"]
            .to_string()
            .contains("not registered")
    );
    assert_has(text(&world.health(&far, "unknown").await["reason"]), "not registered");
    assert_eq!(there.get(&world.widget("one")).await["spec"]["zone"], "a");
    world.apply(registration).await;
    world.health(&far, "ready").await;
    remote.process.stop(Signal::SIGINT).await;
}
