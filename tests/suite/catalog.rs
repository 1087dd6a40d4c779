//! The catalog is data in the cluster.

use crate::support::*;

tests![
    an_offering_follows_its_crd_and_says_what_is_wrong,
    teams_get_a_namespace_that_is_theirs_alone,
    removing_configuration_removes_nothing_else
];

async fn an_offering_follows_its_crd_and_says_what_is_wrong() {
    let world = World::new().await;
    let spec = "{description: Shiny things, fields: [{name: colour, path: spec.colour}]}";
    let name = world.draft_offering("widget", spec).await;
    let (object, path) = (format!("offering {name}"), format!("/offerings/{name}"));
    assert_has(world.condition(&object, "KindNotInstalled").await, "The cluster has no Widget");
    assert_eq!(
        each(&world.member.get("/offerings").await.json, "name"),
        ["database", "database-login", "dev-environment"]
    );
    world.try_request(&name, "a", json!({})).await.expect_problem(409, "offering_not_ready");

    world.define("Widget", "{type: object, properties: {color: {type: string}}}").await;
    assert_eq!(
        world.condition(&object, "Invalid").await,
        "spec.fields[0].path: spec.colour is not in the schema. Did you mean \"color\"?"
    );
    world.define("Widget", "{type: object, properties: {colour: {type: string, enum: [red, blue], description: Its paint.}}}").await;
    assert_has(
        world.condition(&object, "RightsMissing").await,
        &format!("may not list, watch widgets.{}.example.com in all namespaces", world.id),
    );
    world.allow(&format!("{}.example.com", world.id)).await;
    world.condition(&object, "Ready").await;

    let colour = &world.member.get(&path).await.expect(200)["schema"]["properties"]["colour"];
    assert_eq!(
        colour,
        &json!({"type": "string", "title": "Colour", "description": "Its paint.", "enum": ["red", "blue"]})
    );
    let visitor = world.visitor("member").await;
    assert_eq!(visitor.page(&path).await.texts("select option"), ["Not set", "red", "blue"]);
    assert_eq!(visitor.page("/offerings?q=SHINY").await.texts(".card h3"), ["widget"]);

    world.kubectl.run(&format!("delete crd widgets.{}.example.com", world.id)).await;
    world.condition(&object, "KindNotInstalled").await;
    world.kubectl.run(&format!("delete {object}")).await;
    until!(world.admin.get(&path).await.status == 404);
}

async fn teams_get_a_namespace_that_is_theirs_alone() {
    let world = World::new().await;
    let binding = format!("rolebinding automat-portal-team -n {}", world.namespace);
    world.kubectl.run(&format!("delete {binding}")).await;
    until!(world.kubectl.get(&binding).await["subjects"][0]["name"] == "automat-portal");

    let team = |name: &str, namespace: &str| {
        format!(
            "{{apiVersion: automat.internal/v1alpha1, kind: Team, metadata: {{name: {name}}}, spec: {{namespace: {namespace}, members: [search]}}}}"
        )
    };
    world.apply(&team("twin-WORLD", &world.namespace)).await;
    assert_has(world.condition(&format!("team twin-{}", world.id), "NamespaceTaken").await, &world.team);
    let order = json!({"offering": "database", "team": format!("twin-{}", world.id), "name": "orders"});
    world.outsider.post("/requests", order).await.expect_problem(409, "team_not_ready");

    world.apply(&team("inside-WORLD", "automat")).await;
    world.condition(&format!("team inside-{}", world.id), "NamespaceTaken").await;
    let order = json!({"offering": "database", "team": format!("inside-{}", world.id), "name": "orders"});
    assert_has(
        world.outsider.post("/requests", order).await.expect_problem(409, "team_not_ready"),
        "is Automat's own",
    );
    let moved = world
        .kubectl
        .try_run(&format!(r#"patch team {} --type=merge -p {{"spec":{{"namespace":"other"}}}}"#, world.team))
        .await;
    assert_has(moved.unwrap_err(), "cannot change");
}

async fn removing_configuration_removes_nothing_else() {
    let world = World::new().await;
    world.define_widget("{type: object, properties: {size: {type: integer}}}").await;
    let offering = world.offer("widget", "{exposeSpec: true}").await;
    let resource = world.deliver(&offering, "kept", json!({"size": 1})).await;
    world.kubectl.run(&format!("delete offering/{offering} team/{}", world.team)).await;
    until!(
        world.member.get(&resource).await.status == 404
            && world.admin.get(&format!("/offerings/{offering}")).await.status == 404
    );

    world.report("kept", json!({"conditions": [{"type": "Ready", "status": "True"}]})).await;
    world.health(&resource, "ready").await;
    assert_eq!(world.visitor("admin").await.page(&resource).await.shown("#health"), "Ready");
    world.admin.delete(&resource).await.expect(202);
    world.health(&resource, "deleted").await;
    assert!(world.kubectl.get(&world.widget("kept")).await.is_null());
}
