//! Targets that are in no namespace. Their resources still belong to one team.

use crate::support::*;

tests![
    a_cluster_scoped_resource_lives_its_whole_life,
    no_team_can_claim_see_or_adopt_anothers_object,
    policy_sees_the_objects_name_and_no_two_resources_share_a_name,
    a_cluster_scoped_object_is_filed_in_git_under_its_namespace,
];

const SCHEMA: &str = "{type: object, properties: {note: {type: string}, of: {type: string}}}";
const POOL: &str = "target: {apiVersion: WORLD.example.com/v1, kind: Pool}";

async fn world() -> World {
    let world = World::new().await;
    for kind in ["Pool", "Part"] {
        world.define_in_scope(kind, "Cluster", SCHEMA).await;
    }
    world.define("Widget", SCHEMA).await;
    world
}

/// Applies the offering with the roles that `automat offering rbac` prints, and no others.
async fn offer(world: &World, name: &str, spec: &str) -> String {
    let file = world.file("offering.yaml", world.offering_manifest(name, spec));
    until!(world.cli(&["offering", "check", &file]).await.0 == 0);
    world.kubectl.apply(&world.cli(&["offering", "rbac", &file]).await.1).await;
    world.offer(name, spec).await
}

fn pool(world: &World, name: &str) -> String {
    format!("pools.{}.example.com {name}", world.id)
}

async fn a_cluster_scoped_resource_lives_its_whole_life() {
    let world = world().await;
    let spec = format!(
        "{POOL}
fields: [{{name: note, path: spec.note}}]
companions:
  - {{name: part, skipReadiness: true, target: {{apiVersion: WORLD.example.com/v1, kind: Part}}, set: [{{path: spec.of, expr: objectName}}]}}
  - {{name: local, skipReadiness: true, target: {{apiVersion: WORLD.example.com/v1, kind: Widget}}}}
generatedSecrets: [{{name: login, keys: [password]}}]
credentials: {{secret: name + '-login'}}
actions:
  - {{name: poke, patch: {{set: [{{path: spec.of, value: poked}}]}}}}
  - {{name: grow, create: {{owned: true, target: {{apiVersion: WORLD.example.com/v1, kind: Part}}}}}}"
    );
    let offering = offer(&world, "pool", &spec).await;
    let request = world.done(world.try_request(&offering, "a", json!({"note": "one"})).await).await;
    let (resource, name) = (resource_of(&request), text(&request["manifests"][0]["metadata"]["name"]));
    assert!(name.starts_with(&format!("{}-a-", world.namespace)), "{name}");
    let (target, part) = (pool(&world, name), format!("parts.{}.example.com {name}-part", world.id));
    assert_eq!(world.kubectl.get(&part).await["spec"]["of"], name);
    assert!(world.kubectl.get(&world.widget("a-local")).await.is_object());
    world
        .kubectl
        .patch(
            &format!("{target} --subresource=status"),
            json!({"status": {"conditions": [{"type": "Ready", "status": "True"}]}}),
        )
        .await;
    let shown = world.health(&resource, "ready").await;
    assert_eq!((&shown["name"], &shown["namespace"]), (&json!("a"), &json!(world.namespace)));
    assert!(world.member.credentials(&resource).await["password"].is_string());
    assert_eq!(world.member.get(&format!("{resource}/tree")).await.expect(200)["tree"][0]["name"], name);

    world.done(world.act(&resource, "poke", json!({})).await).await;
    let grown = world.done(world.act(&resource, "grow", json!({})).await).await;
    let grown =
        format!("parts.{}.example.com {}", world.id, text(&grown["manifests"][0]["metadata"]["name"]));
    assert_eq!(world.kubectl.get(&grown).await["metadata"]["ownerReferences"][0]["name"], name);
    world.kubectl.patch(&target, json!({"spec": {"note": "by hand"}})).await;
    world.member.wait_for(&resource, |resource| resource["drift"][0]["path"] == "spec.note").await;
    world.done(world.member.post(&format!("{resource}/reapply"), json!({})).await).await;

    // The offering names new objects otherwise. This one keeps its name, also when it is recreated.
    world.offer("pool", &format!("{spec}\nobjectName: team.name + '.' + name")).await;
    world.done(world.member.patch(&resource, json!({"inputs": {"note": "two"}})).await).await;
    assert_eq!(world.kubectl.get(&target).await["spec"], json!({"note": "two", "of": "poked"}));
    world.try_request(&offering, "a", json!({})).await.expect_problem(409, "name_taken");
    world.kubectl.run(&format!("delete {target}")).await;
    world.health(&resource, "missing").await;
    world
        .done(world.member.post(&format!("{resource}/reapply"), json!({"inputs": {"note": "three"}})).await)
        .await;
    assert_eq!(world.kubectl.get(&target).await["spec"]["note"], "three");

    world.done(world.member.delete(&resource).await).await;
    world.health(&resource, "deleted").await;
    assert!(world.kubectl.get(&target).await.is_null() && world.kubectl.get(&part).await.is_null());
}

async fn no_team_can_claim_see_or_adopt_anothers_object() {
    let world = world().await;
    let hashed = offer(&world, "hashed", &format!("{POOL}\ndeprecated: null")).await;
    let named = offer(
        &world,
        "named",
        &format!("{POOL}\nobjectName: inputs.object\nfields: [{{name: object, from: object.metadata.name}}]"),
    )
    .await;
    let user = offer(
        &world,
        "user",
        "fields: [{name: pool, path: spec.of, pick: {apiVersion: WORLD.example.com/v1, kind: Pool}}]",
    )
    .await;
    let by_outsider = async |offering: &str, name: &str, inputs: Value| {
        world
            .outsider
            .post(
                "/requests",
                json!({"offering": offering, "team": world.other_team, "name": name, "inputs": inputs}),
            )
            .await
    };
    world.deliver(&hashed, "same", json!({})).await;
    world.done(by_outsider(&hashed, "same", json!({})).await).await;

    let ours = world.deliver(&named, "a", json!({"object": "ours"})).await;
    let refusal = by_outsider(&named, "b", json!({"object": "ours"})).await.expect_problem(409, "name_taken");
    assert_eq!(refusal, "There is already a Pool ours in the cluster. Choose another name.");
    assert_has(
        text(&by_outsider(&named, "b", json!({"object": "../ours"})).await.errors()["object"]),
        "cannot be an object's name",
    );
    world.outsider.get(&ours).await.expect(404);
    let refusal = by_outsider(&user, "b", json!({"pool": "ours"})).await.errors();
    assert!(
        !text(&refusal["pool"]).contains("ours") && !text(&refusal["pool"]).contains(&world.namespace),
        "{refusal}"
    );
    let using = world.deliver(&user, "b", json!({"pool": "ours"})).await;
    world.member.delete(&ours).await.expect_problem(409, "in_use");
    world.done(world.member.delete(&using).await).await;
    world.health(&using, "deleted").await;

    // An object without the label is nobody's, and one that was orphaned stays its team's.
    world.apply("{apiVersion: WORLD.example.com/v1, kind: Pool, metadata: {name: nobodys}}").await;
    by_outsider(&named, "b", json!({"object": "nobodys"})).await.expect_problem(409, "name_taken");
    world.done(world.member.delete(&format!("{ours}?orphan=true")).await).await;
    let found = world.found("a").await;
    by_outsider(&named, "b", json!({"object": "ours"})).await.expect_problem(409, "name_taken");
    world.outsider.post(&format!("{found}/adopt"), json!({})).await.expect(404);
    assert_eq!(each(&world.admin.get("/resources?managed=false").await.json, "team"), [json!(world.team)]);
    world.done(world.member.post(&format!("{found}/adopt"), json!({})).await).await;

    // A cluster admin hands an object to a team with the label, and takes it back the same way.
    let label = async |namespace: &str| {
        let labels = json!({"automat.internal/namespace": namespace, "automat.internal/offering": hashed});
        world.kubectl.patch(&pool(&world, "nobodys"), json!({"metadata": {"labels": labels}})).await;
    };
    label(&world.namespace).await;
    let given = world.found("nobodys").await;
    label(&format!("team-{}", world.other_team)).await;
    let moved = world
        .outsider
        .wait_for("/resources?managed=false", |list| list["items"][0]["name"] == "nobodys")
        .await;
    assert_eq!(world.member.post(&format!("{given}/adopt"), json!({})).await.status, 409);
    world
        .done(
            world
                .outsider
                .post(&format!("/resources/{}/adopt", text(&moved["items"][0]["id"])), json!({}))
                .await,
        )
        .await;
    assert_eq!(
        world.kubectl.get(&pool(&world, "nobodys")).await["metadata"]["labels"]["automat.internal/team"],
        world.other_team
    );
}

async fn policy_sees_the_objects_name_and_no_two_resources_share_a_name() {
    let world = world().await;
    let spec = format!(
        "{POOL}
objectName: inputs.host
fields: [{{name: host, from: object.metadata.name}}]
rules: [{{expr: \"objectName.endsWith('.dev') || objectName.endsWith('.prod')\", field: host, message: Reserved.}}]
approvals: [{{when: \"objectName.endsWith('.prod')\"}}]"
    );
    let offering = offer(&world, "host", &spec).await;
    let request =
        async |name: &str, host: &str| world.try_request(&offering, name, json!({"host": host})).await;
    assert_eq!(request("a", "admin").await.errors()["host"], "Reserved.");
    assert!(request("a", "UP_per.dev").await.errors()["host"].is_string());
    let waiting = request("a", "shop.prod").await.expect(202);
    assert_eq!(waiting["state"], "awaiting_approval");
    world.approver.post(&at(&waiting, "approve"), json!({})).await.expect(200);
    world.state(&waiting, "delivered").await;

    let labels = json!({"automat.internal/namespace": world.namespace});
    world
        .apply(&format!(
            "{{apiVersion: WORLD.example.com/v1, kind: Pool, metadata: {{name: a, labels: {labels}}}}}"
        ))
        .await;
    let found = world.member.wait_for("/resources?managed=false", |list| list["items"][0].is_object()).await;
    assert!(text(&found["items"][0]["name"]).starts_with("a-"), "{found}");
}

async fn a_cluster_scoped_object_is_filed_in_git_under_its_namespace() {
    let world = world().await;
    let folder = world.folder.path();
    as_colleague(folder, "git init -q --bare -b main live.git").await;
    let delivery = json!({"git": {"url": format!("file://{}/live.git", folder.display())}});
    let offering =
        offer(&world, "pool", &format!("{POOL}\nobjectName: team.name + '.' + name\ndelivery: {delivery}"))
            .await;
    let resource = world.deliver(&offering, "a", json!({})).await;
    let file =
        format!("checkout/local/{}/pool.{}.example.com/{}.a.yaml", world.namespace, world.id, world.team);
    world
        .kubectl
        .apply(&as_colleague(folder, &format!("git clone -q live.git checkout; cat {file}")).await)
        .await;
    world.member.wait_for(&resource, |resource| resource["observed_revision"] == 1).await;
    world.done(world.member.delete(&resource).await).await;
    as_colleague(folder, &format!("git -C checkout pull -q; test ! -e {file}")).await;
}
