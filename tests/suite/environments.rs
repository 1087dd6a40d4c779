//! The `DevEnvironment` controller, through the portal and through the API server.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::support::*;

tests![
    the_kubeconfig_works_inside_its_fence_only,
    an_environment_heals_keeps_its_data_and_cleans_up,
    sleep_stops_workloads_and_waking_restores_their_counts,
    monitoring_and_dns_come_with_their_crds[Corpus],
];

async fn as_tenant(world: &World, resource: &str) -> Kubectl {
    let config = world.folder.path().join("tenant");
    std::fs::write(&config, text(&world.member.credentials(resource).await["kubeconfig"])).unwrap();
    Kubectl { config, ..world.kubectl.clone() }
}

async fn the_kubeconfig_works_inside_its_fence_only() {
    let world = World::new().await;
    let resource = world.ready("dev-environment", "feature", json!({})).await;
    let namespace = text(&world.member.get(&resource).await.json["outputs"]["namespace"]).to_owned();
    let tenant = as_tenant(&world, &resource).await;

    tenant.run("create configmap settings --from-literal=a=b").await;
    assert_eq!(world.kubectl.get(&format!("configmap settings -n {namespace}")).await["data"]["a"], "b");
    for forbidden in [
        &format!("get configmaps -n {}", world.namespace),
        "get secrets -n automat",
        r#"patch resourcequota automat --type=merge -p {"spec":{"hard":{"pods":"999"}}}"#,
        "delete resourcequota automat",
        "delete limitrange automat",
        r#"patch networkpolicy automat --type=merge -p {"spec":{"ingress":[{}]}}"#,
        "delete networkpolicy automat",
        "create rolebinding more --clusterrole=view --user=someone",
        &format!("label namespace {namespace} pod-security.kubernetes.io/enforce=privileged --overwrite"),
        "get databases",
    ] {
        assert_has(tenant.try_run(forbidden).await.unwrap_err(), "forbidden");
    }
    let binding = format!("rolebinding automat -n {namespace}");
    assert_eq!(
        each(&world.kubectl.get(&binding).await["subjects"], "name"),
        ["payments", "payments-leads", "developer"]
    );
    world
        .kubectl
        .patch(&format!("team {}", world.team), json!({"spec": {"kubernetesGroups": ["oidc:payments"]}}))
        .await;
    until!(each(&world.kubectl.get(&binding).await["subjects"], "name") == ["oidc:payments", "developer"]);

    world.kubectl.run(&format!("delete team {}", world.team)).await;
    world.kubectl.run(&format!("delete {binding}")).await;
    until!(world.kubectl.get(&binding).await["subjects"][0]["name"] == "oidc:payments");
}

async fn an_environment_heals_keeps_its_data_and_cleans_up() {
    let world = World::new().await;
    let resource = world.ready("dev-environment", "feature", json!({"database": true})).await;
    let namespace = text(&world.member.get(&resource).await.json["outputs"]["namespace"]).to_owned();
    let healths = each(&world.member.get(&format!("{resource}/timeline")).await.json, "health");
    assert!(!healths.contains(&json!("degraded")), "{healths:?}");
    let inside = as_tenant(&world, &resource).await.get("secret database").await;
    let uri = String::from_utf8(BASE64_STANDARD.decode(text(&inside["data"]["uri"])).unwrap()).unwrap();
    assert_eq!(world.member.credentials(&resource).await["database_uri"], uri);
    let database =
        sql(&uri, "create table t as select 'kept' as note; select current_database()").await.unwrap();

    world.kubectl.run(&format!("delete -n {namespace} networkpolicy/automat secret/database")).await;
    world
        .kubectl
        .patch(
            &format!("resourcequota automat -n {namespace}"),
            json!({"spec": {"hard": {"pods": "999", "configmaps": "0"}}}),
        )
        .await;
    until!(world.kubectl.get(&format!("resourcequota automat -n {namespace}")).await["spec"]["hard"]["configmaps"].is_null());
    until!(world.kubectl.get(&format!("networkpolicy automat -n {namespace}")).await.is_object());
    until!(
        world.kubectl.get(&format!("resourcequota automat -n {namespace}")).await["spec"]["hard"]["pods"]
            == "20"
    );

    world.kubectl.run(&format!("delete namespace {namespace} --wait=false")).await;
    world.health(&resource, "progressing").await;
    world.health(&resource, "ready").await;
    assert_eq!(as_tenant(&world, &resource).await.get("secret database").await["data"], inside["data"]);
    assert_eq!(sql(&uri, "select note from t").await.unwrap(), "kept");

    // As when the server gets a new authority, which changes no status.
    let original = format!("secret {namespace}-credentials -n {}", world.namespace);
    world.kubectl.patch(&original, json!({"stringData": {"ca.crt": "new"}})).await;
    until!(world.kubectl.get(&format!("secret database -n {namespace}")).await["data"]["ca.crt"].is_string());

    world.member.delete(&resource).await.expect(202);
    world.health(&resource, "deleted").await;
    assert!(world.kubectl.get(&format!("namespace {namespace}")).await.is_null());
    assert!(!shared().await.has_database(&database).await);
}

async fn sleep_stops_workloads_and_waking_restores_their_counts() {
    let team = Tenancy::new().await;
    team.put("DevEnvironment", "feature", json!({})).await;
    let namespace = text(&team.reaches("devenv feature", "Available").await["namespace"]).to_owned();
    let workload = |kind: &str, name: &str, spec: Value| {
        let version = if kind == "CronJob" { "batch/v1" } else { "apps/v1" };
        json!({"apiVersion": version, "kind": kind, "metadata": {"name": name, "namespace": namespace}, "spec": spec})
    };
    let pod = |restart: &str| json!({"metadata": {"labels": {"a": "b"}}, "spec": {"restartPolicy": restart, "containers": [{"name": "app", "image": "app"}]}});
    let replicas = |count: u8| json!({"replicas": count, "selector": {"matchLabels": {"a": "b"}}, "template": pod("Always")});
    let job = |suspend: bool| json!({"suspend": suspend, "schedule": "0 3 29 2 *", "jobTemplate": {"spec": {"template": pod("Never")}}});
    let items = [
        workload("Deployment", "a", replicas(3)),
        workload("Deployment", "b", replicas(0)),
        workload("StatefulSet", "c", replicas(2)),
        workload("CronJob", "d", job(false)),
        workload("CronJob", "e", job(true)),
    ];
    team.kubectl.apply(&json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string()).await;
    let switches = async || {
        let specs = each(
            &team.kubectl.get(&format!("deployments,statefulsets,cronjobs -n {namespace}")).await,
            "spec",
        );
        Value::from_iter(specs.iter().map(|spec| spec.get("replicas").unwrap_or(&spec["suspend"]).clone()))
    };

    for edit in [json!({"asleep": true}), json!({"size": "large"})] {
        team.edit("devenv feature", edit).await;
        assert_eq!(team.reaches("devenv feature", "Asleep").await["asleep"], true);
        assert_eq!(switches().await, json!([0, 0, 0, true, true]));
    }
    team.edit("devenv feature", json!({"asleep": false})).await;
    assert_eq!(team.reaches("devenv feature", "Available").await["asleep"], false);
    assert_eq!(switches().await, json!([3, 0, 2, false, true]));
}

async fn monitoring_and_dns_come_with_their_crds() {
    // Its own cluster, since other tests install these CRDs on the shared one.
    let backends = Shared::start().await;
    let team = Tenancy::on(&backends).await;
    team.put("DevEnvironment", "feature", json!({"monitoring": true, "dns": true})).await;
    let status = team.reaches("devenv feature", "Available").await;
    assert_has(text(&status["notes"][0]), "does not have the Prometheus Operator's PodMonitor");
    assert_has(text(&status["notes"][1]), "has not set a domain");
    let notes = async || team.status("devenv feature").await["notes"].to_string();

    backends.kill_controller().await;
    backends
        .start_controller(&[
            "--environment-domain=dev.example.com",
            "--environment-dns-target=ingress.example.com",
        ])
        .await;
    until!(notes().await.contains("does not have external-dns's DNSEndpoint"));
    for name in ["podmonitors.monitoring.coreos.com", "dnsendpoints.externaldns.k8s.io"] {
        team.kubectl.run(&format!("create --filename={}/{name}.yaml", corpus("crds").display())).await;
        team.kubectl.run(&format!("wait --for=condition=Established crd/{name}")).await;
    }
    team.annotate("devenv feature", "look=now").await;
    until!(notes().await == "[]");
    let namespace = text(&status["namespace"]);
    let (hostname, both) =
        (format!("{namespace}.dev.example.com"), format!("podmonitors,dnsendpoints -n {namespace}"));
    assert_eq!(team.status("devenv feature").await["hostname"], hostname);
    let specs = each(&team.kubectl.get(&both).await, "spec");
    assert_eq!(specs[0]["podMetricsEndpoints"][0]["port"], "metrics");
    assert_eq!(
        specs[1]["endpoints"],
        json!([{"dnsName": hostname, "recordType": "CNAME", "targets": ["ingress.example.com"]}])
    );

    team.edit("devenv feature", json!({"monitoring": false, "dns": false})).await;
    assert!(team.reaches("devenv feature", "Available").await["hostname"].is_null());
    assert_eq!(team.kubectl.run(&format!("get {both} --output=name")).await, "");
    backends.stop().await;
}
