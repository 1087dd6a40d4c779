//! What the operators need of the Terraform, Helm, Kafka, Redis and certificate offerings, beyond a valid manifest.

use super::engines::*;
use crate::support::*;

tests![
    a_terraform_source_is_one_that_the_controller_accepts[Corpus],
    a_helm_release_corrects_drift[Corpus],
    what_is_suspended_is_resumed_for_its_deletion[Corpus],
    only_a_new_kafka_cluster_needs_a_short_name[Corpus],
    redis_has_a_maxmemory_and_is_not_restarted_for_it[Corpus],
    deleting_a_certificate_says_that_its_key_stays[Corpus],
];

async fn a_terraform_source_is_one_that_the_controller_accepts() {
    let world = world_with_engines().await;
    let offering = offer_earlier(&world, "terraform-module").await;
    let accepted = Subject::create(&world, &offering, "accepted", json!({})).await;
    let refused = Subject::create(&world, &offering, "refused", json!({})).await;
    refused.report(&json!({"conditions": ["Ready=False/AccessDenied"]})).await;
    offer_shipped(&world, "terraform-module").await;

    let namespace =
        |request: Value| manifest(&request, "Terraform")["spec"]["sourceRef"]["namespace"].clone();
    assert_eq!(namespace(plan(&world, &offering, "new", json!({})).await), world.namespace);
    assert_eq!(namespace(accepted.change(json!({"zones": 2})).await), "flux-system");
    assert_eq!(namespace(refused.change(json!({})).await), world.namespace);
}

async fn a_helm_release_corrects_drift() {
    let world = world_with_engines().await;
    let offering = offer_earlier(&world, "helm-app").await;
    let release = Subject::create(&world, &offering, "earlier", json!({})).await;
    offer_shipped(&world, "helm-app").await;

    let (new, changed) =
        (plan(&world, &offering, "new", json!({})).await, release.change(json!({"replicas": 2})).await);
    for request in [&new, &changed] {
        assert_eq!(manifest(request, "HelmRelease")["spec"]["driftDetection"], json!({"mode": "enabled"}));
    }
    assert_eq!(new["cautions"], json!([]));
    assert_has(text(&changed["cautions"][0]), "Flux reverts");
    assert_eq!(each(&changed["live_changes"], "path"), ["spec.values.replicaCount"]);
}

async fn what_is_suspended_is_resumed_for_its_deletion() {
    let world = world_with_engines().await;
    for name in ["helm-app", "terraform-module"] {
        let subject = Subject::create(&world, &offer_shipped(&world, name).await, name, json!({})).await;
        subject.act("suspend", json!({})).await;
        assert_eq!(subject.live().await["spec"]["suspend"], true);
        assert_eq!(subject.as_deleted().await["spec"]["suspend"], Value::Null);
    }
}

async fn only_a_new_kafka_cluster_needs_a_short_name() {
    let world = world_with_engines().await;
    let offering = offer_earlier(&world, "kafka-cluster").await;
    let earlier = Subject::create(&world, &offering, &"e".repeat(28), json!({})).await;
    offer_shipped(&world, "kafka-cluster").await;

    earlier.change(json!({"storage": "30Gi"})).await;
    let errors = world.try_request(&offering, &"n".repeat(28), json!({})).await.errors();
    assert_has(text(&errors["name"]), "at most 27 characters");
    let longest = plan(&world, &offering, &"n".repeat(27), json!({"nodes": 5})).await;
    let name = |kind| text(&manifest(&longest, kind)["metadata"]["name"]);
    assert_eq!(format!("{}-{}-4", name("Kafka"), name("KafkaNodePool")).len(), 63);
}

async fn redis_has_a_maxmemory_and_is_not_restarted_for_it() {
    let world = world_with_engines().await;
    let offering = offer_earlier(&world, "redis").await;
    let resized = Subject::create(&world, &offering, "resized", json!({})).await;
    let asked = Subject::create(&world, &offering, "asked", json!({})).await;
    offer_shipped(&world, "redis").await;

    let configuration = |request: &Value| {
        let map = manifest(request, "ConfigMap");
        assert_eq!(
            manifest(request, "Redis")["spec"]["redisConfig"]["additionalRedisConfig"],
            map["metadata"]["name"]
        );
        text(&map["data"]["redis-additional.conf"]).to_owned()
    };
    let cache = plan(&world, &offering, "cache", json!({"memory": "1Gi"})).await;
    assert_eq!(configuration(&cache), "maxmemory 805306368\nmaxmemory-policy allkeys-lru\n");
    assert_eq!(cache["cautions"], json!([]));
    let store = plan(&world, &offering, "store", json!({"memory": "4Gi", "persistent": true})).await;
    assert_eq!(configuration(&store), "maxmemory 3221225472\nmaxmemory-policy noeviction\n");

    assert_eq!(asked.change(json!({})).await["unchanged"], true);
    assert_has(world.member.page(&asked.resource).await.text, "no maxmemory");
    let request = asked.change(json!({"when_full": "refuse"})).await;
    assert_has(configuration(&request), "noeviction");
    assert_has(text(&request["cautions"][0]), "restarts");
    assert_has(configuration(&asked.change(json!({"when_full": null})).await), "allkeys-lru");
    assert_eq!(configuration(&resized.change(json!({"memory": "1Gi"})).await), configuration(&cache));
    assert_eq!(resized.change(json!({})).await["unchanged"], true);
}

async fn deleting_a_certificate_says_that_its_key_stays() {
    let world = world_with_engines().await;
    let offering = offer_shipped(&world, "certificate").await;
    let hosts = json!({"hosts": [format!("api.{}.example.com", world.team)]});
    let certificate = Subject::create(&world, &offering, "api", hosts).await;
    let page = world.member.page(&format!("{}/delete", certificate.resource)).await;
    assert_has(page.text, "The Secret api-tls stays, with the private key");
}
