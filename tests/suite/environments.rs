//! The `DevEnvironment` controller, through the portal and through the API server.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::support::*;

tests![
    the_kubeconfig_works_inside_its_fence_only,
    an_environment_heals_keeps_its_data_and_cleans_up,
    sleep_stops_workloads_and_waking_restores_their_counts,
    everyday_work_succeeds_and_a_stuck_deletion_names_its_cause,
    the_page_shows_workloads_and_routes,
    a_schedule_decides_until_someone_wakes_it,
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

async fn everyday_work_succeeds_and_a_stuck_deletion_names_its_cause() {
    let world = World::new().await;
    let resource = world.ready("dev-environment", "one", json!({})).await;
    let namespace = text(&world.member.get(&resource).await.json["outputs"]["namespace"]).to_owned();
    let tenant = as_tenant(&world, &resource).await;
    until!(
        tenant.get("resourcequota automat").await["status"]["used"].is_object()
            && tenant.get("serviceaccount default").await.is_object()
    );
    let pod = async |name: &str, resources: &str| {
        let pod = format!(
            "{{apiVersion: v1, kind: Pod, metadata: {{name: {name}}}, spec: {{containers: [{{name: c, image: i, resources: {resources}}}]}}}}"
        );
        tenant.attempt(&["create", "--filename=-"], &yaml(&pod).to_string()).await
    };
    pod("large", "{requests: {memory: 1Gi}}").await.unwrap();
    assert_has(pod("over", "{limits: {memory: 3500Mi}}").await.unwrap_err(), "exceeded quota");
    assert_has(
        pod("burst", "{requests: {memory: 1Mi}, limits: {memory: 5Gi}}").await.unwrap_err(),
        "maximum memory usage",
    );
    for number in 0..7 {
        pod(&format!("plain-{number}"), "{}").await.unwrap();
    }
    tenant.run("create poddisruptionbudget all --selector=a=b --max-unavailable=1").await;
    // Other tests install CRDs in the category "all" without their roles, so `end_to_end` has the plain `get all`.
    tenant
        .run("get replicationcontrollers,daemonsets,controllerrevisions,endpointslices,events.events.k8s.io")
        .await;
    world.define("Widget", "{type: object}").await;
    world.apply("{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: WORLD-view, labels: {rbac.authorization.k8s.io/aggregate-to-view: 'true'}}, rules: [{apiGroups: [WORLD.example.com], resources: [widgets], verbs: [list]}]}").await;
    until!(tenant.try_run(&format!("get widgets.{}.example.com", world.id)).await.is_ok());
    assert_has(tenant.try_run("delete daemonset any").await.unwrap_err(), "forbidden");

    tenant
        .apply("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: held, finalizers: [demo.example/hold]}")
        .await;
    world.member.delete(&resource).await.expect(202);
    let stuck = world
        .member
        .wait_for(&resource, |resource| text(&resource["reason"]).contains("demo.example/hold"))
        .await;
    assert_has(text(&stuck["reason"]), "configmaps");
    world
        .kubectl
        .patch(&format!("configmap held -n {namespace}"), json!({"metadata": {"finalizers": null}}))
        .await;
    world.health(&resource, "deleted").await;
}

async fn the_page_shows_workloads_and_routes() {
    let world = World::new().await;
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}});
    let routes = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "httproutes.gateway.networking.k8s.io", "annotations": {"api-approved.kubernetes.io": "unapproved, for a test"}},
        "spec": {"group": "gateway.networking.k8s.io", "scope": "Namespaced", "names": {"kind": "HTTPRoute", "plural": "httproutes"}, "versions": [version]},
    });
    _ = world.kubectl.attempt(&["create", "--filename=-"], &routes.to_string()).await;
    world.kubectl.run("wait --for=condition=Established crd/httproutes.gateway.networking.k8s.io").await;
    let resource = world.ready("dev-environment", "one", json!({})).await;
    let namespace = text(&world.member.get(&resource).await.json["outputs"]["namespace"]).to_owned();
    let tenant = as_tenant(&world, &resource).await;
    until!(tenant.try_run("run api --image=api").await.is_ok());
    tenant.run("create ingress web --rule=web.example.com/shop*=web:80,tls=web").await;
    tenant.apply("apiVersion: gateway.networking.k8s.io/v1\nkind: HTTPRoute\nmetadata: {name: api}\nspec: {parentRefs: [{name: edge}], hostnames: [api.example.com], rules: [{}]}").await;
    let crashed = json!({"name": "api", "image": "api", "imageID": "", "ready": false, "restartCount": 3, "state": {"waiting": {"reason": "CrashLoopBackOff"}},
        "lastState": {"terminated": {"reason": "OOMKilled", "exitCode": 137}}});
    let status = json!({"status": {"phase": "Running", "containerStatuses": [crashed]}});
    world.kubectl.patch(&format!("pod api -n {namespace} --subresource=status"), status).await;

    let cause = "Container api: OOMKilled, at its memory limit of 1Gi.";
    let found = world.member.wait_for(&resource, |resource| text(&resource["reason"]).contains(cause)).await;
    assert_eq!(found["health"], "ready");
    until!(world.member.page(&resource).await.shown("#tree").contains(cause));
    until!(
        world.member.page(&resource).await.attributes("#tree a.url", "href")
            == ["https://web.example.com/shop", "https://api.example.com/"]
    );
    assert_eq!(world.member.page(&resource).await.texts("#tree a.logs"), ["Logs"]);
    assert_eq!(world.visitor("auditor").await.page(&resource).await.texts("#tree a.logs"), [""; 0]);

    // A resource that merely names the namespace gets neither its workloads nor their logs.
    world.define_widget("{type: object, properties: {note: {type: string}}}").await;
    let offering = world
        .offer("nosy", "{fields: [{name: note, path: spec.note}], children: [{namespace: object.spec.note}]}")
        .await;
    let nosy = world.deliver(&offering, "nosy", json!({"note": namespace})).await;
    world
        .member
        .wait_for(&format!("{nosy}/tree"), |found| each(&found["tree"], "kind") == ["Widget", "Namespace"])
        .await;
    world.member.get(&format!("{nosy}/logs?pod=api")).await.expect_problem(404, "not_found");
    world.member.get(&format!("{nosy}/logs")).await.expect_problem(409, "no_logs");
    assert_has(
        text(&world.member.get(&format!("{resource}/logs?container=x")).await.errors()["container"]),
        "It has api.",
    );
    assert_has(
        text(&world.member.get(&format!("{resource}/logs?tail=99999")).await.errors()["tail"]),
        "at most 10000",
    );
}

async fn a_schedule_decides_until_someone_wakes_it() {
    let world = World::new().await;
    // Tokyo has no daylight-saving time.
    let in_tokyo = |minutes: i64| {
        (chrono::Utc::now() + chrono::TimeDelta::minutes(9 * 60 + minutes)).format("%H:%M").to_string()
    };
    let days = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
    let mut inputs =
        json!({"time_zone": "Tokyo", "wake_at": in_tokyo(120), "sleep_at": in_tokyo(240), "days": days});
    assert_has(
        text(&world.try_request("dev-environment", "one", inputs.clone()).await.errors()["time_zone"]),
        "Did you mean Asia/Tokyo?",
    );
    inputs["time_zone"] = json!("Asia/Tokyo");
    let resource = world.deliver("dev-environment", "one", inputs.clone()).await;
    assert_has(
        text(&world.health(&resource, "suspended").await["reason"]),
        &format!("{}, Asia/Tokyo time", text(&inputs["wake_at"])),
    );
    world.act(&resource, "sleep", json!({})).await.expect_problem(409, "action_unavailable");
    world.done(world.act(&resource, "wake", json!({})).await).await;
    let awake = world.health(&resource, "ready").await;
    assert_has(text(&awake["reason"]), &format!("{}, Asia/Tokyo time", text(&inputs["sleep_at"])));
    assert_eq!(awake["drift"], json!([]));

    // Once a scheduled change has passed since the waking, the schedule decides again. It can then be woken a second time.
    let object = format!("devenv one -n {}", world.namespace);
    let yesterday =
        (chrono::Utc::now() - chrono::TimeDelta::days(1)).to_rfc3339_opts(chrono::SecondsFormat::Secs, true);
    world
        .kubectl
        .patch(
            &format!("{object} --subresource=status"),
            json!({"status": {"manualSleep": {"since": yesterday}}}),
        )
        .await;
    world.health(&resource, "suspended").await;
    world.done(world.act(&resource, "wake", json!({})).await).await;
    world.health(&resource, "ready").await;

    // Nothing but the clock puts this one to sleep.
    let soon = (chrono::Utc::now() + chrono::TimeDelta::seconds(9 * 3600 + 80)).format("%H:%M").to_string();
    json_patch::merge(&mut inputs, &json!({"wake_at": in_tokyo(-60), "sleep_at": soon}));
    let timed = world.ready("dev-environment", "two", inputs).await;
    world.health(&timed, "suspended").await;
    let partial = world.member.patch(&timed, json!({"inputs": {"time_zone": null}})).await.errors();
    assert_has(text(&partial["time_zone"]), "needs a time zone");
    let unset = json!({"time_zone": null, "wake_at": null, "sleep_at": null, "days": null});
    world.done(world.member.patch(&timed, json!({"inputs": unset})).await).await;
    world.health(&timed, "ready").await;
    assert!(
        world.kubectl.get(&format!("devenv two -n {}", world.namespace)).await["spec"]["schedule"].is_null()
    );
}
