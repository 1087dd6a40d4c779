//! The `DevEnvironment` controller, through the portal.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::support::*;

tests![the_kubeconfig_works_inside_its_fence_only, an_environment_heals_keeps_its_data_and_cleans_up];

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

    world.member.delete(&resource).await.expect(202);
    world.health(&resource, "deleted").await;
    assert!(world.kubectl.get(&format!("namespace {namespace}")).await.is_null());
    assert!(!shared().await.has_database(&database).await);
}
