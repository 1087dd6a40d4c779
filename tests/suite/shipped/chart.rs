//! The chart values that fit the shipped offerings to a platform.

use std::collections::BTreeSet;

use automat::catalog::{
    guide,
    yaml::{documents, print_all},
};

use super::engines::*;
use crate::support::*;

tests![
    the_defaults_are_the_plain_manifests,
    each_value_is_in_its_offering_the_schema_and_the_docs,
    values_reach_the_objects_as_text[Corpus],
];

const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/deploy");
/// Everything that means something to YAML, CEL, Helm or a regular expression.
const ODD: &str = "it's \"a\" \\ \\n $1 {{ .b }} # c // d: ' + name + ' <&> é😀\u{2028}\t\n---\nkind: X";

fn read(file: &str) -> String {
    std::fs::read_to_string(format!("{CHART}/{file}")).unwrap()
}

/// Renders every shipped offering and its roles.
async fn render(settings: Value) -> Result<Vec<Value>, String> {
    let offerings: Value = guide::shipped_names().map(|name| (name, json!(true))).collect();
    let values = json!({
        "image": {"repository": "automat"}, "url": "https://example.com", "oidc": {"issuer": "https://id.example.com"},
        "offerings": offerings, "offeringSettings": settings,
    });
    let folder = scratch();
    let file = folder.path().join("values.yaml");
    // Helm reads this file as YAML, for which these two would end the line.
    std::fs::write(&file, values.to_string().replace('\u{85}', "\\u0085").replace('\u{2028}', "\\u2028"))
        .unwrap();
    let line =
        format!("template automat {CHART} --show-only templates/offerings.yaml --values {}", file.display());
    Ok(documents(&helm(&shared().await.kubectl, &line).await?).unwrap())
}

async fn the_defaults_are_the_plain_manifests() {
    let plain: Vec<_> =
        guide::shipped_names().flat_map(|name| documents(&offering_file(&name)).unwrap()).collect();
    // Null removes the defaults, as an upgrade with --reuse-values does.
    for settings in [json!({}), Value::Null] {
        let rendered = render(settings).await.unwrap();
        assert_eq!(rendered.len(), plain.len());
        for manifest in &plain {
            assert!(rendered.contains(manifest), "{}", manifest["metadata"]["name"]);
        }
    }
    // Server-side apply turns U+0085 into a space, so it is checked only here. It must not end the chart's line.
    let odd = format!("{ODD}\u{85}kind: Y");
    let rendered = render(json!({"redis": {"image": odd}})).await.unwrap();
    assert!(rendered.iter().any(|manifest| manifest["spec"]["set"][0]["value"] == odd));
    assert_has(render(json!({"redis": {"imag": "a"}})).await.unwrap_err(), "imag");
    assert_has(render(json!({"istio-route": {"domain": "*.example.com"}})).await.unwrap_err(), "domain");
}

async fn each_value_is_in_its_offering_the_schema_and_the_docs() {
    let values = yaml(&read("values.yaml"))["offeringSettings"].take();
    let schema = yaml(&read("values.schema.json"))["properties"]["offeringSettings"]["properties"].take();
    let docs = read("../docs/platform/catalog.md");
    let keys = |map: &Value| {
        map.as_object().into_iter().flat_map(|map| map.keys().cloned()).collect::<BTreeSet<_>>()
    };
    let marker = regex::Regex::new(r"chart value: (\w+)").unwrap();
    let recognised = regex::Regex::new(r#"(?m)("[^"]*"|\{\}) (#|//) chart value: \w+$"#).unwrap();
    for name in guide::shipped_names() {
        let file = offering_file(&name);
        assert_eq!(marker.find_iter(&file).count(), recognised.find_iter(&file).count(), "{name}");
        let marked: BTreeSet<_> = marker.captures_iter(&file).map(|found| found[1].to_owned()).collect();
        assert_eq!(marked, keys(&values[&name]), "{name}");
        assert_eq!(marked, keys(&schema[&name]["properties"]), "{name}");
        for key in marked {
            assert_has(&docs, &format!("`{name}.{key}`"));
        }
        let row = docs.lines().find(|line| line.starts_with('|') && line.contains(&format!("`{name}`")));
        let was_run = row.unwrap_or_else(|| panic!("{name} has no row")).split('|').nth(3).unwrap().trim();
        assert!(was_run.starts_with("Yes") || was_run.starts_with("No"), "{name}: {was_run}");
    }
}

async fn values_reach_the_objects_as_text() {
    let world = world_with_engines().await;
    let labels = json!({"example.com/release": "no"});
    let rendered = render(json!({
        "alert-route": {"labels": labels},
        "certificate": {"domain": "acme.test", "issuerKind": "Vault", "issuerName": ODD, "issuerGroup": ODD},
        "helm-app": {"chart": ODD, "version": "1.10", "sourceKind": "GitRepository", "sourceName": "0123", "sourceNamespace": "", "serviceAccountName": "null"},
        "istio-route": {"domain": "acme.test", "gatewayNamespace": "edge", "gatewayName": "web"},
        "postgres-cluster": {
            "destinationPath": format!("s3://{}", ODD.replace('\n', "")), "endpointURL": "https://s3.acme.test",
            "roleArn": format!("{ODD}{{namespace}}"), "monitorLabels": labels,
        },
        "redis": {"image": ODD},
        "service-monitoring": {"labels": labels},
        "terraform-module": {"sourceKind": "OCIRepository", "sourceName": "true", "sourceNamespace": "shared", "path": ODD, "serviceAccountName": "runner"},
        "tracing": {"image": ODD},
        "web-app": {"domain": "acme.test", "ingressClassName": "edge"},
    }))
    .await
    .unwrap();
    let offer = async |name: &str| {
        let names =
            [name.to_owned(), format!("automat-offering-{name}"), format!("automat-offering-{name}-watch")];
        let mut own: Vec<_> = rendered
            .iter()
            .filter(|manifest| names.iter().any(|name| manifest["metadata"]["name"] == *name))
            .collect();
        own.sort_by_key(|manifest| manifest["kind"] != "Offering");
        offer_copy(&world, &print_all(own)).await
    };
    world.apply("{apiVersion: v1, kind: Service, metadata: {name: shop, namespace: team-pay-WORLD}, spec: {clusterIP: None}}").await;
    let (namespace, host) = (&world.namespace, format!("shop.{}.acme.test", world.team));
    let store = json!({"destinationPath": format!("s3://{}/{namespace}", ODD.replace('\n', "")), "endpointURL": "https://s3.acme.test"});
    let labelled = json!({"metadata": {"labels": labels}});
    // Each has an offering, inputs, and a part of each manifest that they must give.
    let cases = json!([
        ["alert-route", {"url": "https://hooks.example.com/a"}, {"AlertmanagerConfig": labelled}],
        ["certificate", {"hosts": [host]}, {"Certificate": {"spec": {"issuerRef": {"kind": "Vault", "name": ODD, "group": ODD}}}}],
        ["helm-app", {}, {"HelmRelease": {"spec": {"serviceAccountName": "null", "chart": {"spec": {
            "chart": ODD, "version": "1.10", "sourceRef": {"kind": "GitRepository", "name": "0123", "namespace": namespace}}}}}}],
        ["istio-route", {"host": host, "service": "shop"}, {"VirtualService": {"spec": {"gateways": ["edge/web"], "exportTo": ["edge"]}}}],
        ["postgres-cluster", {"monitoring": true}, {
            "Cluster": {"spec": {"serviceAccountTemplate": {"metadata": {"annotations": {"eks.amazonaws.com/role-arn": format!("{ODD}{namespace}")}}}}},
            "ObjectStore": {"spec": {"configuration": store}}, "PodMonitor": labelled}],
        ["postgres-cluster", {"backup_plugin": false}, {"Cluster": {"spec": {"backup": {"barmanObjectStore": store}}}}],
        ["redis", {}, {"Redis": {"spec": {"kubernetesConfig": {"image": ODD}}}}],
        ["service-monitoring", {"app": "shop"}, {"ServiceMonitor": labelled, "PrometheusRule": labelled}],
        ["terraform-module", {}, {"Terraform": {"spec": {
            "path": ODD, "serviceAccountName": "runner", "sourceRef": {"kind": "OCIRepository", "name": "true", "namespace": "shared"}}}}],
        ["tracing", {}, {"OpenTelemetryCollector": {"spec": {"image": ODD}}}],
        ["web-app", {"image": "shop", "host": host}, {"Ingress": {"spec": {"ingressClassName": "edge"}}}],
    ]);
    for case in cases.as_array().unwrap() {
        let plan = plan(&world, &offer(text(&case[0])).await, "shop", case[1].clone()).await;
        for (kind, part) in case[2].as_object().unwrap() {
            for (path, value) in automat::values::leaves(part) {
                assert_eq!(path.get(manifest(&plan, kind)), Some(value), "{path} of {kind}");
            }
        }
    }

    let theirs = format!("shop.{}.acme.test", world.other_team);
    for (name, field, inputs, message) in [
        ("certificate", "hosts", json!({"hosts": [theirs]}), "TEAM.acme.test"),
        ("istio-route", "host", json!({"host": theirs, "service": "shop"}), "NAME.STAGE.TEAM.acme.test"),
        ("web-app", "host", json!({"image": "shop", "host": theirs}), "team's own domain"),
    ] {
        let errors = world.try_request(&format!("{name}-{}", world.id), "shop", inputs).await.errors();
        assert_has(text(&errors[field]), message);
    }
}
