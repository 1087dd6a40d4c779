//! The shipped offerings, against their engines' real CRDs. No operator runs, so the tests write its statuses.

pub mod chart;
pub mod crossplane;
mod engines;
pub mod fixes;
pub mod postgres;
pub mod routes;

use automat::catalog::{guide, yaml::documents};

use std::panic::AssertUnwindSafe;

use futures::FutureExt;

use self::engines::{Subject, carry_through, generated, world_with_engines};
use crate::support::*;

tests![
    every_preset_action_and_state_of_every_offering_works[Corpus],
    the_guide_has_advice_for_every_set_of_answers,
    whatever_runs_a_requesters_code_says_so,
];

const TEMPLATES: &str = "
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata: {name: train, namespace: team-pay-WORLD}
spec: {arguments: {parameters: [{name: dataset, description: What to learn from.}, {name: epochs, value: 3, enum: [3, 10]}]}}
---
apiVersion: tekton.dev/v1
kind: Pipeline
metadata: {name: build, namespace: team-pay-WORLD}
spec: {params: [{name: flags, type: array}, {name: repo, properties: {url: {}}}, {name: tag, default: latest}]}
---
apiVersion: postgresql.cnpg.io/v1
kind: Backup
metadata: {name: nightly, namespace: team-pay-WORLD}
spec: {cluster: {name: postgres-cluster-0}, method: plugin, pluginConfiguration: {name: barman-cloud.cloudnative-pg.io}}
---
apiVersion: v1
kind: Service
metadata: {name: checkout, namespace: team-pay-WORLD}
spec: {clusterIP: None, ports: [{port: 80}]}";

const DEPENDENT_INPUTS: &str = r#"
apiVersion: automat.internal/v1alpha1
kind: Offering
metadata: {name: sized}
spec:
  title: Sized
  target: {apiVersion: automat.internal/v1alpha1, kind: Database}
  fields:
    - {name: bucket}
    - {name: size, path: spec.size, pick: {expr: "inputs.bucket == '' ? [] : ['small']"}}
---
apiVersion: automat.internal/v1alpha1
kind: Offering
metadata: {name: dependent}
spec:
  title: Dependent
  components:
    - {name: data, offering: storage-bucket, inputs: {region: "'eu-west-1'"}}
    - {name: db, offering: sized, inputs: {bucket: components.data.outputs.bucket, size: "'small'"}}
    - name: training
      offering: workflow-schedule
      inputs: {template: components.data.outputs.bucket, parameters: "{'epochs': '3'}"}"#;

/// Each group, resource and verb that roles grant, and where.
fn grants(manifests: &str) -> std::collections::BTreeSet<String> {
    let mut grants = std::collections::BTreeSet::new();
    for role in documents(manifests).unwrap().iter().filter(|document| document["kind"] == "ClusterRole") {
        for rule in role["rules"].as_array().unwrap() {
            for resource in rule["resources"].as_array().unwrap() {
                grants.extend(rule["verbs"].as_array().unwrap().iter().map(|verb| {
                    format!("{} {} {resource} {verb}", role["metadata"]["labels"], rule["apiGroups"])
                }));
            }
        }
    }
    grants
}

async fn a_helm_release_has_the_pods_of_what_flux_installed(world: &World) {
    for (name, release) in [("own", "helm-app-0"), ("other", "helm-app-1")] {
        let labels = json!({"helm.toolkit.fluxcd.io/name": release, "helm.toolkit.fluxcd.io/namespace": world.namespace});
        let template = json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [{"name": "app", "image": "app"}]}});
        let spec = json!({"selector": {"matchLabels": {"app": name}}, "template": template});
        let metadata = json!({"name": name, "namespace": world.namespace, "labels": labels});
        world
            .apply(
                &json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": metadata, "spec": spec})
                    .to_string(),
            )
            .await;
        let uid = world.kubectl.get(&format!("statefulset {name} -n {}", world.namespace)).await["metadata"]
            ["uid"]
            .take();
        let owner = json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "name": name, "uid": uid});
        let metadata =
            json!({"name": format!("{name}-0"), "namespace": world.namespace, "ownerReferences": [owner]});
        world
            .apply(
                &json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]})
                    .to_string(),
            )
            .await;
    }
    let pods = format!("{}/pods", world.found("helm-app-0").await);
    world.member.wait_for(&pods, |pods| each(pods, "name") == ["own-0"]).await;
}

async fn every_preset_action_and_state_of_every_offering_works() {
    let world = world_with_engines().await;
    let cases = yaml(&include_str!("shipped.yaml").replace("WORLD", &world.id));
    let mut names: Vec<_> = each(&cases, "offering").iter().map(|name| text(name).to_owned()).collect();
    for name in &names {
        world.apply(&engines::offering_file(name)).await;
    }
    // These need no engine, and have tests of their own.
    for name in
        ["database", "database-login", "dev-environment", "schema-migration", "web-app", "web-service"]
    {
        let presets = &documents(&guide::shipped(name).unwrap()).unwrap()[0]["spec"]["presets"];
        assert!(presets.is_null(), "nothing tries the presets of {name}");
        names.push(name.into());
    }
    names.sort();
    assert_eq!(
        names,
        guide::shipped_names().collect::<std::collections::BTreeSet<_>>().into_iter().collect::<Vec<_>>()
    );

    world.condition("offering storage-bucket", "KindNotInstalled").await;
    world.member.get("/offerings/storage-bucket").await.expect(404);
    assert_has(world.admin.page("/admin/offerings").await.shown("#by-offering"), "Storage bucket");
    assert_has(world.admin.page("/admin/shipped/storage-bucket").await.shown("#approximate"), "preview");
    for example in std::fs::read_dir("deploy/examples/crossplane").unwrap() {
        let manifests = std::fs::read_to_string(example.unwrap().path()).unwrap();
        world.kubectl.attempt(&["apply", "--dry-run=server", "--filename=-"], &manifests).await.unwrap();
        for definition in generated(&documents(&manifests).unwrap()[0]) {
            world.apply(&definition.to_string()).await;
        }
    }
    world.apply(TEMPLATES).await;
    world
        .kubectl
        .patch(
            &format!("backups.postgresql.cnpg.io nightly -n {} --subresource=status", world.namespace),
            json!({"status": {"phase": "completed"}}),
        )
        .await;

    let mut wrong = Vec::new();
    for case in cases.as_array().unwrap() {
        let (name, none) = (text(&case["offering"]), serde_json::Map::new());
        let file = format!("{}/deploy/offerings/{name}.yaml", env!("CARGO_MANIFEST_DIR"));
        let (_, said) = world.cli(&["offering", "check", &file]).await;
        assert_eq!(said, format!("{file}: {name} has no mistakes.\n"));
        let needed = grants(&world.cli(&["offering", "rbac", &file]).await.1);
        assert_eq!(
            needed.difference(&grants(&guide::shipped(name).unwrap())).collect::<Vec<_>>(),
            [""; 0],
            "{name}"
        );
        world.condition(&format!("offering {name}"), "Ready").await;

        let offering = world.member.get(&format!("/offerings/{name}")).await.expect(200);
        for (number, mut inputs) in each(&offering["presets"], "inputs").into_iter().enumerate() {
            json_patch::merge(&mut inputs, &json!(case["inputs"].as_object().unwrap_or(&none)));
            engines::plan(&world, name, &format!("{name}-{number}"), inputs.clone()).await;
            carry_through(&world, world.try_request(name, &format!("{name}-{number}"), inputs).await).await;
        }
        let subject = Subject::of(&world, &format!("{name}-0")).await;
        for (expected, states) in case["health"].as_object().unwrap() {
            for state in states.as_array().unwrap() {
                let found = subject.health_in(state).await;
                wrong.extend((found["health"] != *expected).then(|| {
                    format!("{name}: {state} is {}, not {expected}: {}", found["health"], found["reason"])
                }));
            }
        }
        let actions = case["actions"].as_object().unwrap_or(&none);
        assert_eq!(json!(actions.keys().collect::<Vec<_>>()), offering["actions"]);
        for (action, needs) in actions {
            if needs["status"].is_object() {
                subject.report(&needs["status"]).await;
            }
            if needs["owns"].is_object() {
                subject.make_child(&needs["owns"]).await;
            }
            carry_through(&world, world.act(&subject.resource, action, needs["inputs"].clone()).await).await;
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    a_helm_release_has_the_pods_of_what_flux_installed(&world).await;
    // The set-up is slow, so one failure does not hide the others.
    let parts = [
        a_template_describes_the_form_and_a_finished_run_frees_its_quota(&world).boxed(),
        a_generated_password_is_kept_only_in_the_cluster(&world).boxed(),
        composed_resources_show_in_the_tree(&world).boxed(),
        a_plan_that_has_changed_is_not_applied(&world).boxed(),
        the_example_stacks_wire_their_components(&world).boxed(),
    ];
    let outcomes = futures::future::join_all(parts.map(|part| AssertUnwindSafe(part).catch_unwind())).await;
    assert!(outcomes.iter().all(Result::is_ok));
}

async fn the_example_stacks_wire_their_components(world: &World) {
    let template = "spec: {arguments: {parameters: [{name: bucket}]}}";
    world.apply(&format!("{{apiVersion: argoproj.io/v1alpha1, kind: WorkflowTemplate, metadata: {{name: retrain, namespace: team-pay-WORLD}}, {template}}}")).await;
    world.apply(&guide::shipped("web-app").unwrap()).await;
    for name in ["ml-workspace", "monitored-service"] {
        let file = format!("{}/deploy/examples/stacks/{name}.yaml", env!("CARGO_MANIFEST_DIR"));
        assert_eq!(
            world.cli(&["offering", "check", &file]).await.1,
            format!("{file}: {name} has no mistakes.\n")
        );
        world.apply(&std::fs::read_to_string(file).unwrap()).await;
        world.condition(&format!("offering {name}"), "Ready").await;
    }
    let requested = async |name: &str| {
        let list = world
            .member
            .wait_for(&format!("/requests?name={name}"), |list| list["items"][0]["state"] == "delivered")
            .await;
        list["items"][0]["manifests"].clone()
    };
    carry_through(world, world.try_request("ml-workspace", "model", json!({"template": "retrain"})).await)
        .await;
    requested("model-data").await;
    let bucket = json!({"bucket": "models-1f3", "conditions": ["Ready=True/Available", "Synced=True/ReconcileSuccess"]});
    Subject::of(world, "model-data").await.report(&bucket).await;
    assert_eq!(
        requested("model-training").await[0]["spec"]["workflowSpec"]["arguments"]["parameters"],
        json!([{"name": "bucket", "value": "models-1f3"}])
    );
    world.health(&world.found("model").await, "ready").await;

    // An input is not judged by a description or a list of choices that is known only later.
    world.apply(DEPENDENT_INPUTS).await;
    for name in ["sized", "dependent"] {
        world.condition(&format!("offering {name}"), "Ready").await;
    }
    let order = world.order("dependent", "later", json!({}));
    world.member.post("/requests?dry_run=true", order).await.expect(200);

    let host = format!("shop.{}.example.com", world.team);
    let plan = world
        .member
        .post(
            "/requests?dry_run=true",
            world.order("monitored-service", "web", json!({"image": "shop", "host": host})),
        )
        .await
        .expect(200);
    let of_kind = |kind: &str| {
        plan["manifests"].as_array().unwrap().iter().find(|manifest| manifest["kind"] == kind).unwrap()
    };
    assert_eq!(
        of_kind("Ingress")["spec"]["tls"][0]["secretName"],
        of_kind("Certificate")["spec"]["secretName"]
    );
    let password = &of_kind("Deployment")["spec"]["template"]["spec"]["containers"][0]["env"][1]["valueFrom"]
        ["secretKeyRef"];
    assert_eq!(*password, of_kind("Redis")["spec"]["kubernetesConfig"]["redisSecret"]);
    let label = "app.kubernetes.io/name";
    assert_eq!(of_kind("ServiceMonitor")["spec"]["selector"]["matchLabels"][label], "web-app");
    assert_eq!(of_kind("Service")["metadata"]["labels"][label], "web-app");
}

async fn a_template_describes_the_form_and_a_finished_run_frees_its_quota(world: &World) {
    let form = world.member.page("/offerings/workflow-run?name=typed").await.form();
    let page = world.member.press(&form.with("inputs.template", "train"), "check").await;
    assert_has(page.shown("#at\\.parameters"), "What to learn from.");
    assert_has(
        world.member.press(&page.form(), "review").await.shown("#summary"),
        "Dataset: This is required.",
    );
    let errors = world
        .try_request(
            "workflow-run",
            "typed",
            json!({"template": "train", "parameters": {"dataset": "a", "epocs": "3"}}),
        )
        .await
        .errors();
    assert_has(text(&errors["parameters.epocs"]), "Did you mean \"epochs\"?");
    let review = world
        .member
        .press(
            &page.form().with("inputs.parameters.dataset", "hats").with("inputs.parameters.epochs", "10"),
            "review",
        )
        .await;
    let request =
        world.member.get(world.member.press(&review.form(), "submit").await.header("location")).await.json;
    assert_eq!(
        request["manifests"][0]["spec"]["arguments"]["parameters"],
        json!([{"name": "dataset", "value": "hats"}, {"name": "epochs", "value": "10"}])
    );
    world.state(&request, "delivered").await;

    let used = async || {
        world.member.get("/teams").await.json["items"][0]["quota"]["offerings"]["workflow-run"]["used"]
            .as_i64()
            .unwrap()
    };
    let (run, before) = (Subject::of(world, "typed").await, used().await);
    let step = |name: &str, phase: &str, at: &str| json!({"type": "Pod", "displayName": name, "phase": phase, "startedAt": at});
    run.health_in(&json!({"phase": "Running", "nodes": {"a": step("train", "Running", "2"), "b": step("fetch", "Succeeded", "1")}})).await;
    assert_eq!(
        world.member.page(&run.resource).await.texts("#tree .depth-1 .badge"),
        ["Succeeded", "Progressing"]
    );
    assert_eq!(run.health_in(&json!({"phase": "Succeeded"})).await["finished"], true);
    assert_eq!(used().await, before - 1);
    assert_eq!(each(&world.member.get("/resources?q=typed").await.json, "name"), [""; 0]);
    assert_eq!(each(&world.member.get("/resources?q=typed&finished=true").await.json, "name"), ["typed"]);
    world.kubectl.run(&format!("delete {}", run.object)).await;
    world.health(&run.resource, "deleted").await;

    let results = json!({"conditions": ["Succeeded=True/Succeeded"], "results": [{"name": "digest", "value": "sha256:1"}]});
    assert_eq!(
        Subject::of(world, "pipeline-run-1").await.health_in(&results).await["outputs"],
        json!({"digest": "sha256:1"})
    );
}

async fn a_generated_password_is_kept_only_in_the_cluster(world: &World) {
    let redis = Subject::of(world, "redis-1").await;
    let password = world.member.credentials(&redis.resource).await["password"].clone();
    assert_eq!(text(&password).len(), 48);
    carry_through(world, world.member.patch(&redis.resource, json!({"inputs": {"memory": "1Gi"}})).await)
        .await;
    assert_eq!(world.member.credentials(&redis.resource).await["password"], password);
    assert_ne!(
        world.member.credentials(&Subject::of(world, "redis-0").await.resource).await["password"],
        password
    );
    let everything = "select (select string_agg(r::text, '') from requests r) || (select string_agg(o::text, '') from objects o) || (select string_agg(a::text, '') from audit a)";
    assert!(!world.sql(everything).await.contains(text(&password)));

    let template =
        json!({"metadata": {"labels": {"app": "r"}}, "spec": {"containers": [{"name": "r", "image": "r"}]}});
    redis.make_child(&json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "redis-1"}, "spec": {"selector": {"matchLabels": {"app": "r"}}, "template": template}})).await;
    let status = json!({"status": {"observedGeneration": 1, "replicas": 1, "readyReplicas": 1, "availableReplicas": 1, "updatedReplicas": 1, "currentReplicas": 1}});
    world
        .kubectl
        .patch(&format!("statefulset redis-1 -n {} --subresource=status", world.namespace), status)
        .await;
    world.health(&redis.resource, "ready").await;
}

async fn composed_resources_show_in_the_tree(world: &World) {
    let schema = world.member.get("/offerings/storage-bucket").await.json["schema"].clone();
    assert_eq!(
        schema["properties"].as_object().unwrap().keys().collect::<Vec<_>>(),
        ["region", "versioning"]
    );
    let (claim, instance) = (
        Subject::of(world, "cloud-database-claim-0").await,
        json!({"apiVersion": "rds.aws.upbound.io/v1beta3", "kind": "Instance", "name": "made"}),
    );
    let composite = json!({"apiVersion": "platform.example.com/v1alpha1", "kind": "XDatabase", "metadata": {"name": "behind"}, "spec": {"size": "small", "engine": "mysql", "resourceRefs": [instance]}});
    world.apply(&composite.to_string()).await;
    world.kubectl.patch(&claim.object, json!({"spec": {"resourceRef": {"apiVersion": composite["apiVersion"], "kind": "XDatabase", "name": "behind"}}})).await;
    world
        .member
        .wait_for(&format!("{}/tree", claim.resource), |found| {
            each(&found["tree"], "kind") == ["DatabaseClaim", "XDatabase", "Instance"]
        })
        .await;
    let database = Subject::of(world, "cloud-database-0").await;
    world
        .kubectl
        .patch(&database.object, json!({"spec": {"crossplane": {"resourceRefs": [instance]}}}))
        .await;
    world
        .member
        .wait_for(&format!("{}/tree", database.resource), |found| {
            each(&found["tree"], "kind") == ["CloudDatabase", "Instance"]
        })
        .await;
}

async fn a_plan_that_has_changed_is_not_applied(world: &World) {
    let module = Subject::of(world, "terraform-module-1").await;
    let plan = async |text: &str| {
        module.make_child(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "tfplan-default-terraform-module-1"}, "data": {"tfplan": text}})).await
    };
    let approved = async || world.kubectl.get(&module.object).await["spec"]["approvePlan"].clone();
    plan("1 to add").await;
    module.report(&json!({"conditions": ["Ready=Unknown/TerraformPlannedWithChanges"], "plan": {"pending": "plan-main-1"}})).await;
    until!(world.member.page(&module.resource).await.shown(".told").contains("1 to add"));
    let request = world.act(&module.resource, "apply", json!({})).await.expect(202);
    assert_has(world.approver.page(&at(&request, "")).await.shown(".evidence"), "1 to add");
    plan("9 to destroy").await;
    world.approver.post(&at(&request, "approve"), json!({})).await.expect(200);
    assert_eq!(
        (world.state(&request, "failed").await["error"]["code"].clone(), approved().await),
        (json!("evidence_changed"), json!(""))
    );

    carry_through(world, world.act(&module.resource, "apply", json!({})).await).await;
    assert_eq!(approved().await, "plan-main-1");
    carry_through(world, world.member.patch(&module.resource, json!({"inputs": {"zones": 2}})).await).await;
    assert_eq!(approved().await, "");
}

async fn the_guide_has_advice_for_every_set_of_answers() {
    let world = World::new().await;
    for answers in 0..16 {
        let [continuous, cloud, steps, care] = [1, 2, 4, 8].map(|bit| answers & bit != 0);
        let page = world
            .admin
            .page(&format!("/admin/engines?continuous={continuous}&cloud={cloud}&steps={steps}&care={care}"))
            .await;
        let first = match (continuous, cloud, care) {
            (true, true, _) => "Crossplane",
            (true, false, true) => "An operator",
            (true, false, false) => "GitOps",
            (false, true, _) => "Terraform, applied on approval",
            (false, false, _) => "A workflow engine",
        };
        assert_eq!(page.texts("#advice h2")[0], first);
        assert_has(page.shown("#advice").to_lowercase(), "installed");
        for link in page.attributes("#advice a", "href") {
            assert_has(world.admin.page(&link).await.shown("#manifests"), "kind: Offering");
        }
    }
}

async fn whatever_runs_a_requesters_code_says_so() {
    for name in guide::shipped_names() {
        let spec = documents(&guide::shipped(&name).unwrap()).unwrap().remove(0)["spec"].take();
        let mut fields = spec["fields"].as_array().into_iter().flatten();
        let chooses_code = fields
            .any(|field| ["image", "repository", "pipeline", "template"].contains(&text(&field["name"])));
        // A stack's components say so themselves.
        assert_eq!(spec["runsCode"] == true, chooses_code && spec["components"].is_null(), "{name}");
    }
}
