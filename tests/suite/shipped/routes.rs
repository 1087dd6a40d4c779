//! Alert routes, Istio routes and tracing: each serves one team, and takes nothing from another.

use super::engines::*;
use crate::support::*;

tests![
    an_alert_route_gets_only_its_own_alerts_and_keeps_its_url_secret[Corpus],
    an_istio_route_has_only_its_own_hosts_and_services[Corpus],
    jaeger_is_wired_up_and_closed_to_other_teams[Corpus],
];

const SERVICES: &str = "
{apiVersion: v1, kind: Service, metadata: {name: shop, namespace: team-pay-WORLD}, spec: {clusterIP: None}}
---
{apiVersion: v1, kind: Service, metadata: {name: shop-next, namespace: team-pay-WORLD}, spec: {clusterIP: None}}
---
{apiVersion: v1, kind: Service, metadata: {name: index, namespace: team-search-WORLD}, spec: {clusterIP: None}}
---
apiVersion: v1
kind: Service
metadata: {name: alias, namespace: team-pay-WORLD}
spec: {type: ExternalName, externalName: index.team-search-WORLD.svc.cluster.local}";

async fn an_alert_route_gets_only_its_own_alerts_and_keeps_its_url_secret() {
    const URL: &str = "https://hooks.example.com/services/T1/very-private";
    let world = world_with_engines().await;
    let offering = offer_shipped(&world, "alert-route").await;
    let refused = async |inputs: Value| world.try_request(&offering, "chat", inputs).await.errors();
    assert!(refused(json!({})).await["url"].is_string());
    assert!(refused(json!({"url": "http://hooks.example.com/a"})).await["url"].is_string());
    assert!(refused(json!({"receiver": "pagerduty"})).await["routing_key"].is_string());
    assert!(refused(json!({"url": URL, "service": "a\",namespace=~\".*"})).await["service"].is_string());
    assert!(refused(json!({"url": URL, "namespace": "other"})).await["namespace"].is_string());

    let route = Subject::create(&world, &offering, "chat", json!({"url": URL, "service": "shop"})).await;
    let spec = route.live().await["spec"].take();
    assert_eq!(spec.as_object().unwrap().keys().collect::<Vec<_>>(), ["receivers", "route"]);
    assert_eq!(spec["route"]["continue"], true);
    let matchers = &spec["route"]["matchers"];
    assert_eq!(matchers[0], json!({"name": "namespace", "matchType": "=", "value": world.namespace}));
    // The team's own alerts have every label that the route asks for.
    let monitoring = offer_shipped(&world, "service-monitoring").await;
    let rules = plan(&world, &monitoring, "shop", json!({"app": "shop"})).await;
    let labels = &manifest(&rules, "PrometheusRule")["spec"]["groups"][0]["rules"][0]["labels"];
    for matcher in matchers.as_array().unwrap() {
        let label = text(&labels[text(&matcher["name"])]);
        assert!(text(&matcher["value"]).split('|').any(|value| value == label), "{matcher}");
    }

    let stored = async |kind: &str, field: &str| {
        let selector = route.live().await["spec"]["receivers"][0][kind][0][field].take();
        let template = format!("{{{{index .data \"{}\" | base64decode}}}}", text(&selector["key"]));
        let get = ["get", "secret", text(&selector["name"]), "-n", &world.namespace, "--template", &template];
        world.kubectl.attempt(&get, "").await.unwrap()
    };
    assert_eq!(stored("slackConfigs", "apiURL").await, URL);
    route.change(json!({"receiver": "webhook", "severity": "any"})).await;
    assert_eq!(stored("webhookConfigs", "urlSecret").await, URL);
    let key = "k".repeat(32);
    route.change(json!({"receiver": "pagerduty", "routing_key": key})).await;
    assert_eq!(stored("pagerdutyConfigs", "routingKey").await, key);
    let everything = world.sql("select (select string_agg(r::text, '') from requests r) || (select string_agg(o::text, '') from objects o) || (select string_agg(a::text, '') from audit a)").await;
    assert!(!everything.contains("very-private") && !everything.contains(&key));
}

async fn an_istio_route_has_only_its_own_hosts_and_services() {
    let world = world_with_engines().await;
    let offering = offer_shipped(&world, "istio-route").await;
    world.apply(SERVICES).await;
    let (team, other) = (&world.team, &world.other_team);
    let own = format!("shop.{team}.example.com");
    let refused = async |inputs: Value| world.try_request(&offering, "shop", inputs).await.errors();
    for host in [
        format!("shop.{other}.example.com"),
        format!("shop-{team}.example.com"),
        format!("shop.a-{team}.example.com"),
        format!("shop.{team}-b.example.com"),
        format!("shop.a.{team}.example.com"),
        format!("{own}.{other}.example.com"),
        format!("{own}."),
        format!("{own}\n"),
        format!("*.{team}.example.com"),
        format!("index.team-{other}.svc.cluster.local"),
        "*".into(),
    ] {
        assert!(refused(json!({"host": host, "service": "shop"})).await["host"].is_string(), "{host}");
    }
    for service in ["index", "alias", &format!("index.team-{other}.svc.cluster.local")] {
        assert!(refused(json!({"host": own, "service": service})).await["service"].is_string());
        assert!(
            refused(json!({"host": own, "service": "shop", "canary": service})).await["canary"].is_string()
        );
    }

    let inputs = json!({"host": own, "service": "shop", "canary": "shop-next", "canary_percent": 25});
    let route = Subject::create(&world, &offering, "shop", inputs).await;
    let to = |host: &str, weight: u8| json!({"destination": {"host": host, "port": {"number": 80}}, "weight": weight});
    assert_eq!(
        route.live().await["spec"],
        json!({
            "hosts": [own], "gateways": ["istio-ingress/public"], "exportTo": ["istio-ingress"],
            "http": [{"match": [{"uri": {"prefix": "/"}}], "timeout": "15s", "route": [to("shop", 75), to("shop-next", 25)]}],
        })
    );

    // Whoever may request in dev cannot take production's host names. A route from before the stages keeps its own.
    world.add_stages("", "").await;
    world.apply(&SERVICES.replace("team-pay-WORLD", "prod-WORLD")).await;
    route.change(json!({"canary": null})).await;
    let in_dev = format!("shop.dev.{team}.example.com");
    for (stage, host, status) in
        [("dev", &own, 422), ("dev", &in_dev, 200), ("prod", &in_dev, 422), ("prod", &own, 200)]
    {
        let order = world.order_in(stage, &offering, "second", json!({"host": host, "service": "shop"}));
        world.member.post("/requests?dry_run=true", order).await.expect(status);
    }
}

async fn jaeger_is_wired_up_and_closed_to_other_teams() {
    let world = world_with_engines().await;
    let offering = offer_shipped(&world, "tracing").await;
    let request = world.done(world.try_request(&offering, "traces", json!({"memory": "2Gi"})).await).await;
    let jaeger = Subject::of(&world, "traces").await;
    let config = jaeger.live().await["spec"]["config"].take();
    for part in ["receivers", "processors", "exporters"] {
        for name in config["service"]["pipelines"]["traces"][part].as_array().unwrap() {
            assert!(config[part][text(name)].is_object(), "{name}");
        }
    }
    let storage = &config["exporters"]["jaeger_storage_exporter"]["trace_storage"];
    assert_eq!(config["extensions"]["jaeger_query"]["storage"]["traces"], *storage);
    assert_eq!(
        config["extensions"]["jaeger_storage"]["backends"][text(storage)],
        json!({"memory": {"max_traces": 40000}})
    );
    let peers = &manifest(&request, "NetworkPolicy")["spec"]["ingress"][0]["from"];
    assert_eq!(peers[0]["namespaceSelector"]["matchExpressions"][0]["values"], json!([world.namespace]));

    let template =
        json!({"metadata": {"labels": {"app": "j"}}, "spec": {"containers": [{"name": "j", "image": "j"}]}});
    let spec = json!({"selector": {"matchLabels": {"app": "j"}}, "template": template});
    jaeger.make_child(&json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "traces-collector"}, "spec": spec})).await;
    world.health(&jaeger.resource, "pending").await;
    let status = json!({"observedGeneration": 1, "replicas": 1, "readyReplicas": 1, "availableReplicas": 1, "updatedReplicas": 1, "conditions": [{"type": "Available", "status": "True"}]});
    let deployment = format!("deployment traces-collector -n {} --subresource=status", world.namespace);
    world.kubectl.patch(&deployment, json!({"status": status})).await;
    let outputs = world.health(&jaeger.resource, "ready").await["outputs"].take();
    assert_eq!(outputs["otlp_grpc"], format!("traces-collector.{}.svc:4317", world.namespace));
}
