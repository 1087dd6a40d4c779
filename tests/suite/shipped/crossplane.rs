//! The Crossplane examples and their offerings. Crossplane does not run, so the CRDs are generated here.

use automat::catalog::yaml::documents;

use super::engines::*;
use crate::support::*;

tests![
    a_database_cannot_shrink_or_go_without_a_trace,
    what_is_paused_is_resumed_for_its_deletion,
    two_teams_have_gpu_pools_of_the_same_name,
    a_role_reaches_only_its_own_namespace,
    every_patch_uses_a_field_of_its_composite,
];

const EXAMPLES: [&str; 6] = [
    "cloud-database",
    "cloud-database-claim",
    "cloud-network",
    "gpu-node-pool",
    "iam-role",
    "storage-bucket",
];

/// The XRD, and the resources of the Composition.
fn example(name: &str) -> (Value, Vec<Value>) {
    let file = format!("{}/deploy/examples/crossplane/{name}.yaml", env!("CARGO_MANIFEST_DIR"));
    let manifests = documents(&std::fs::read_to_string(file).unwrap()).unwrap();
    (
        manifests[0].clone(),
        manifests[1]["spec"]["pipeline"][0]["input"]["resources"].as_array().unwrap().clone(),
    )
}

async fn offer_example(world: &World, name: &str) -> String {
    for definition in generated(&example(name).0) {
        world.apply(&definition.to_string().replace("platform.example.com", "WORLD.example.com")).await;
    }
    offer_shipped(world, name).await
}

async fn a_database_cannot_shrink_or_go_without_a_trace() {
    let world = World::new().await;
    for name in ["cloud-database", "cloud-database-claim"] {
        let instance = &example(name).1[0];
        let settings = &instance["base"]["spec"]["forProvider"];
        assert_eq!(
            (&settings["skipFinalSnapshot"], &settings["deleteAutomatedBackups"]),
            (&json!(false), &json!(false))
        );
        assert!(settings["backupRetentionPeriod"].as_i64() >= Some(7));
        let mut patches = instance["patches"].as_array().unwrap().iter();
        let snapshot =
            patches.find(|patch| patch["toFieldPath"] == "spec.forProvider.finalSnapshotIdentifier");
        assert_eq!(snapshot.unwrap()["fromFieldPath"], "metadata.uid");

        let database = Subject::create(&world, &offer_example(&world, name).await, name, json!({})).await;
        database.change(json!({"size": "medium"})).await;
        assert_has(text(&database.try_change(json!({"size": "small"})).await.errors()["size"]), "only grow");
        let shrink =
            format!(r#"patch {} --type=merge --patch={{"spec":{{"size":"small"}}}}"#, database.object);
        assert_has(world.kubectl.try_run(&shrink).await.unwrap_err(), "cannot shrink");

        let confirmation = format!("{}/delete", database.resource);
        assert_has(world.member.page(&confirmation).await.text, "no final snapshot");
        database.report(&json!({"finalSnapshot": "final-1f3"})).await;
        until!(world.member.page(&confirmation).await.text.contains("the snapshot final-1f3"));
        assert_eq!(world.member.delete(&database.resource).await.expect(202)["state"], "awaiting_approval");
    }
}

async fn what_is_paused_is_resumed_for_its_deletion() {
    let world = World::new().await;
    for name in EXAMPLES {
        let inputs = if name == "cloud-network" { json!({"cidr": "10.1.0.0/16"}) } else { json!({}) };
        let subject = Subject::create(&world, &offer_example(&world, name).await, name, inputs).await;
        let paused = |object: Value| object["metadata"]["annotations"]["crossplane.io/paused"].clone();
        subject.act("pause", json!({})).await;
        assert_eq!(paused(subject.live().await), "true");
        assert_eq!(paused(subject.as_deleted().await), Value::Null, "{name}");
    }
}

async fn two_teams_have_gpu_pools_of_the_same_name() {
    let world = World::new().await;
    let offering = offer_example(&world, "gpu-node-pool").await;
    // Crossplane takes names of at most 63 characters.
    let name = "g".repeat(50);
    let ours = Subject::create(&world, &offering, &name, json!({"max_nodes": 2})).await;
    let order = json!({"offering": offering, "team": world.other_team, "name": name, "inputs": {}});
    let theirs = carry_through(&world, world.outsider.post("/requests", order).await).await;
    let (live, other) = (ours.live().await, manifest(&theirs, "GPUNodePool"));
    assert_eq!(
        (&live["metadata"]["namespace"], text(&live["spec"]["reservedFor"])),
        (&Value::Null, &*world.namespace)
    );
    assert_ne!(other["metadata"]["name"], live["metadata"]["name"]);
    assert_ne!(other["spec"]["reservedFor"], live["spec"]["reservedFor"]);
    world.outsider.get(&ours.resource).await.expect(404);

    assert!(ours.try_change(json!({"min_nodes": 3})).await.errors()["min_nodes"].is_string());
    world.done(ours.try_change(json!({"max_nodes": 1})).await).await;
    assert_eq!(ours.try_change(json!({"max_nodes": 8})).await.expect(202)["state"], "awaiting_approval");
}

async fn a_role_reaches_only_its_own_namespace() {
    let (xrd, resources) = example("iam-role");
    let spec = &xrd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"];
    assert_eq!(spec.as_object().unwrap().keys().collect::<Vec<_>>(), ["access"]);
    serde_json::from_str::<Value>(text(&resources[0]["base"]["spec"]["forProvider"]["assumeRolePolicy"]))
        .unwrap();
    for access in spec["access"]["enum"].as_array().unwrap() {
        let policy = text(&resources[1]["patches"][0]["transforms"][0]["map"][text(access)]);
        for statement in serde_json::from_str::<Value>(policy).unwrap()["Statement"].as_array().unwrap() {
            // Without the slash, team-a would reach what team-a-b has.
            assert_has(statement.to_string(), "${aws:PrincipalTag/kubernetes-namespace}/*");
        }
    }
}

/// Crossplane skips a patch whose field does not exist, and says nothing.
async fn every_patch_uses_a_field_of_its_composite() {
    for name in EXAMPLES {
        let (xrd, resources) = example(name);
        let schema = &xrd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"];
        let mut used = std::collections::BTreeSet::new();
        for patch in resources.iter().flat_map(|resource| resource["patches"].as_array().unwrap()) {
            let side = if patch["type"] == "ToCompositeFieldPath" { "toFieldPath" } else { "fromFieldPath" };
            used.insert(text(&patch[side]).to_owned());
        }
        used.retain(|path| !path.starts_with("metadata."));
        let fields = |part: &'static str| {
            schema[part]["properties"].as_object().unwrap().keys().map(move |field| format!("{part}.{field}"))
        };
        assert_eq!(used, fields("spec").chain(fields("status")).collect(), "{name}");
    }
}
