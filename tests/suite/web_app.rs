//! The shipped `web-app` offering on the API server alone. `end_to_end` runs its pods.

use automat::catalog::guide;

use crate::support::*;

tests![a_web_app_is_rendered_changed_and_read_back, an_offering_can_set_a_finalizer];

async fn a_web_app_is_rendered_changed_and_read_back() {
    let world = World::new().await;
    let mut offering =
        automat::catalog::yaml::documents(&guide::shipped("web-app").unwrap()).unwrap().remove(0);
    let app = world.offer("app", &offering["spec"].take().to_string()).await;
    world.ready("database", "orders", json!({})).await;
    let refused = async |inputs: Value| world.try_request(&app, "shop", inputs).await.errors();
    assert!(refused(json!({"image": "shop:1", "database": "other"})).await["database"].is_string());
    assert!(
        refused(json!({"image": "shop:1", "env": {"A": {"secretKeyRef": {"name": "x"}}}})).await["env.A"]
            .is_string()
    );
    assert_has(
        text(&refused(json!({"image": "shop:1", "env": {"A B": "c"}})).await["env"]),
        "A variable's name",
    );

    let inputs = json!({"image": "shop:1", "database": "orders", "host": "shop.example.com", "env": {"B": "$(PORT)", "A": ""}});
    let request = world.done(world.try_request(&app, "shop", inputs.clone()).await).await;
    assert_eq!(each(&request["manifests"], "kind"), ["Deployment", "Service", "Ingress"]);
    assert_eq!(
        request["manifests"][0]["spec"]["template"]["spec"]["containers"][0]["env"],
        yaml(
            "[{name: PORT, value: '8080'}, {name: A, value: ''}, {name: B, value: $$(PORT)},
               {name: DATABASE_URL, valueFrom: {secretKeyRef: {name: orders-credentials, key: uri}}}]"
        )
    );
    assert_eq!(world.through_form(&request, "twin").await["inputs"]["env"]["B"], "$(PORT)");
    let resource = resource_of(&request);
    let found = world.member.wait_for(&resource, |resource| resource["outputs"]["url"].is_string()).await;
    assert_eq!(found["drift"], json!([]));
    assert_eq!(
        world.member.page(&resource).await.attributes("#outputs a", "href"),
        ["http://shop.example.com"]
    );

    for host in ["a.example.com", "b.example.com"] {
        world.done(world.member.patch(&resource, json!({"inputs": {"host": host}})).await).await;
        world
            .member
            .wait_for(&resource, |resource| resource["outputs"]["url"] == format!("http://{host}"))
            .await;
    }

    world.kubectl.run(&format!("create deployment agent --image=agent -n {}", world.namespace)).await;
    let unmanaged = world.found("agent").await;
    world.member.get(&format!("{unmanaged}/logs")).await.expect_problem(409, "not_managed");

    let deployment = format!("deployment/shop -n {}", world.namespace);
    world.kubectl.run(&format!("set env {deployment} B=edited")).await;
    world.member.wait_for(&resource, |resource| resource["drift"][0]["live"] == "edited").await;
    world.done(world.member.post(&format!("{resource}/accept-drift"), json!({})).await).await;
    let accepted = world.member.wait_for(&resource, |resource| resource["drift"] == json!([])).await;
    assert_eq!(
        (&accepted["inputs"]["env"], &accepted["inputs"]["database"]),
        (&json!({"A": "", "B": "edited"}), &json!("orders"))
    );

    world
        .done(world.member.patch(&resource, json!({"inputs": {"host": null, "database": null}})).await)
        .await;
    let url = format!("http://shop-http.{}.svc", world.namespace);
    world.member.wait_for(&resource, |resource| resource["outputs"]["url"] == url).await;
    assert!(world.kubectl.get(&format!("ingress shop-public -n {}", world.namespace)).await.is_null());
}

async fn an_offering_can_set_a_finalizer() {
    let world = World::new().await;
    world.define_widget("{type: object, properties: {note: {type: string}}}").await;
    let chosen = world.draft_offering("chosen", "fields: [{name: holds, path: metadata.finalizers}]").await;
    until!(
        world.kubectl.get(&format!("offering {chosen}")).await["status"]
            .to_string()
            .contains("cannot set metadata.finalizers")
    );
    let offering =
        world.offer("held", "set: [{path: metadata.finalizers, value: [example.com/clean-up]}]").await;
    let resource = world.deliver(&offering, "one", json!({})).await;
    let set = async |finalizers: Value| {
        world.kubectl.patch(&world.widget("one"), json!({"metadata": {"finalizers": finalizers}})).await
    };

    set(json!(["example.com/other"])).await;
    world.member.wait_for(&resource, |resource| resource["drift"][0]["path"] == "metadata.finalizers").await;
    world.done(world.member.post(&format!("{resource}/reapply"), json!({})).await).await;
    world.member.wait_for(&resource, |resource| resource["drift"] == json!([])).await;
    let finalizers = world.kubectl.get(&world.widget("one")).await["metadata"]["finalizers"].to_string();
    assert!(finalizers.contains("clean-up") && finalizers.contains("other"), "{finalizers}");

    world.member.delete(&resource).await.expect(202);
    world
        .member
        .wait_for(&resource, |resource| text(&resource["reason"]).contains("example.com/clean-up"))
        .await;
    set(json!(null)).await;
    world.health(&resource, "deleted").await;
}
