//! Adopting objects that were made outside the portal, one by one and in bulk.

use automat::catalog::{guide, yaml::documents};

use crate::{
    client::{printed, run},
    support::*,
};

tests![
    a_repeated_import_names_the_adoptions_that_wait,
    a_teams_new_empty_namespaces_cause_no_relist,
    an_adoption_changes_no_live_value_without_overwrite,
    an_adoption_fails_if_the_object_changed_while_it_waited,
    inputs_can_be_corrected_on_the_page_and_on_the_command_line,
    objects_are_found_once_their_namespace_gets_a_team,
    objects_of_sync_tools_are_warned_of_or_left_to_their_parent,
    an_existing_companion_is_taken_over_with_a_warning_of_its_tool,
    two_hundred_objects_are_imported_with_no_live_value_changed[Corpus],
];

const SPEC: &str = "
type: object
properties:
  image: {type: string}
  bucket: {type: string}
  keep: {type: string}
  other: {type: string}
  ports: {type: array, items: {type: object, properties: {port: {type: integer}, note: {type: string}}}}";

const OFFERING: &str = "
fields:
  - {name: version, default: '17', from: \"object.spec.image.split(':')[1].split('.')[0]\"}
  - {name: keep, path: spec.keep, pattern: '^[0-9]+[hd]$'}
set:
  - {path: spec.image, expr: \"'db:' + inputs.version\"}
  - {path: spec.bucket, value: shared}
  - {path: spec.ports, value: [{port: 1}]}
approvals: [{when: inputs.version == '9', by: team}]";

async fn widgets() -> (World, String) {
    let world = World::new().await;
    world.define_widget(SPEC).await;
    let offering = world.offer("widget", OFFERING).await;
    (world, offering)
}

/// Creates a widget by hand. `more` is added to its metadata.
async fn make(world: &World, name: &str, more: &str, spec: &str) {
    let metadata = format!("{{name: {name}, namespace: team-pay-WORLD, {more}}}");
    world
        .apply(&format!(
            "{{apiVersion: WORLD.example.com/v1, kind: Widget, metadata: {metadata}, spec: {spec}}}"
        ))
        .await;
}

async fn spec_of(world: &World, name: &str) -> Value {
    world.kubectl.get(&world.widget(name)).await["spec"].clone()
}

async fn objects_are_found_once_their_namespace_gets_a_team() {
    let (world, _) = widgets().await;
    world.apply("{apiVersion: v1, kind: Namespace, metadata: {name: prod-WORLD}}").await;
    world.apply("{apiVersion: WORLD.example.com/v1, kind: Widget, metadata: {name: early, namespace: prod-WORLD}, spec: {}}").await;
    // The watch reports objects in order, so it has passed over the first when this one is listed.
    make(&world, "later", "", "{}").await;
    world.found("later").await;
    assert_eq!(each(&world.admin.get("/resources").await.json, "name"), ["later"]);
    world.add_stages("", "").await;
    world.admin.wait_for(&world.found("early").await, |resource| resource["stage"] == "prod").await;
}

async fn a_teams_new_empty_namespaces_cause_no_relist() {
    let world = World::new().await;
    // The garbage collector and the quota controller also list a new kind, in their own time. The API server counts the
    // portal's lists apart if they have their own flow schema.
    for (scope, rule) in [("cluster", "clusterScope: true"), ("namespace", "namespaces: ['*']")] {
        world
            .apply(&format!(
                "
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {{name: {scope}-WORLD}}
spec:
  matchingPrecedence: 300
  priorityLevelConfiguration: {{name: workload-low}}
  rules:
    - subjects: [{{kind: ServiceAccount, serviceAccount: {{namespace: automat, name: automat-portal}}}}]
      resourceRules: [{{verbs: [list], apiGroups: [WORLD.example.com], resources: [widgets], {rule}}}]"
            ))
            .await;
        let schema = format!("flowschema {scope}-{}", world.id);
        until!(world.kubectl.get(&schema).await["status"]["conditions"].is_array());
    }
    let lists = async |scope: &str| -> u32 {
        let series =
            format!("apiserver_flowcontrol_dispatched_requests_total{{flow_schema=\"{scope}-{}\"", world.id);
        let metrics = world.kubectl.run("get --raw /metrics").await;
        let line = metrics.lines().find(|line| line.starts_with(&series));
        line.map_or(0, |line| line.rsplit(' ').next().unwrap().parse().unwrap())
    };
    world.define_widget(SPEC).await;
    world.offer("widget", OFFERING).await;
    // The first list may find one object. Only the running watch finds the next.
    for name in ["listed", "watched"] {
        make(&world, name, "", "{}").await;
        world.found(name).await;
    }
    let (of_cluster, of_namespaces) = (lists("cluster").await, lists("namespace").await);
    assert!(of_cluster > 0);
    world.add_stages("", "").await;
    until!(lists("namespace").await >= of_namespaces + 2);
    make(&world, "after", "", "{}").await;
    world.found("after").await;
    assert_eq!(lists("cluster").await, of_cluster);
}

async fn an_adoption_changes_no_live_value_without_overwrite() {
    let (world, offering) = widgets().await;
    let own = "{image: 'db:15.8', bucket: own, other: stays, ports: [{port: 1, note: x}]}";
    make(&world, "old", "", own).await;
    make(&world, "plain", "", "{image: 'db:15'}").await;
    world.deliver(&offering, "managed", json!({})).await;
    let (old, plain) = (world.found("old").await, world.found("plain").await);
    assert_eq!(each(&world.member.get("/resources?managed=true").await.json, "name"), ["managed"]);
    assert_eq!(each(&world.member.get("/resources?managed=false").await.json, "name").len(), 2);

    let plan = world.member.post(&format!("{old}/adopt?dry_run=true"), json!({})).await.expect(200);
    let expected = yaml(
        "[{object: Widget old, path: spec.image, live: 'db:15.8', proposed: 'db:15'},
          {object: Widget old, path: spec.bucket, live: own, proposed: shared},
          {object: Widget old, path: 'spec.ports[0].note', live: x, proposed: null}]",
    );
    assert_eq!(plan["live_changes"], expected);
    let refusal = world.member.post(&format!("{old}/adopt"), json!({})).await;
    assert_has(refusal.expect_problem(409, "would_overwrite"), r#"spec.bucket from "own" to "shared""#);
    assert_eq!(spec_of(&world, "old").await, yaml(own));

    let adopted =
        world.done(world.member.post(&format!("{old}/adopt"), json!({"overwrite": true})).await).await;
    assert_eq!(adopted["live_changes"], expected);
    assert_eq!(
        spec_of(&world, "old").await,
        yaml("{image: 'db:15', bucket: shared, other: stays, ports: [{port: 1}]}")
    );
    assert_has(json!(world.audited("request.submitted").await).to_string(), "db:15.8");

    world.edit("plain", "kubectl-edit", json!({"image": "db:16"})).await;
    world.member.wait_for(&plain, |resource| resource["inputs"]["version"] == "16").await;
    let adopted = world.done(world.member.post(&format!("{plain}/adopt"), json!({})).await).await;
    assert_eq!(adopted["live_changes"], json!([]));
    assert_eq!(each(&adopted["changes"]["objects"][0]["fields"], "path"), ["spec.bucket", "spec.ports"]);
    assert_eq!(spec_of(&world, "plain").await["image"], "db:16");
}

async fn an_adoption_fails_if_the_object_changed_while_it_waited() {
    let (world, _) = widgets().await;
    make(&world, "old", "", "{image: 'db:9', bucket: own}").await;
    let old = world.found("old").await;
    let request = world.member.post(&format!("{old}/adopt"), json!({"overwrite": true})).await.expect(202);
    world.edit("old", "kubectl-edit", json!({"image": "db:10"})).await;
    let page = world.approver.page(&at(&request, "")).await;
    assert_has(page.shown("#live-changes"), "spec.image db:10 db:9");
    assert_has(page.shown(".caution"), "this request will fail");
    world.approver.post(&at(&request, "approve"), json!({})).await.expect(200);
    assert_eq!(world.state(&request, "failed").await["error"]["code"], "would_overwrite");
    world.member.post(&at(&request, "retry"), json!({})).await.expect(200);
    assert_eq!(world.state(&request, "failed").await["error"]["code"], "would_overwrite");
    assert_eq!(spec_of(&world, "old").await, yaml("{image: 'db:10', bucket: own}"));
    assert_eq!(world.member.get(&old).await.json["managed"], false);
}

async fn inputs_can_be_corrected_on_the_page_and_on_the_command_line() {
    let (world, offering) = widgets().await;
    for name in ["by-page", "by-cli", "unset"] {
        make(&world, name, "", "{image: 'db:15', keep: 90m}").await;
        world.found(name).await;
    }
    let page = world.member.page(&format!("{}/adopt", world.found("by-page").await)).await;
    assert_eq!(page.form().value("inputs.keep"), Some("90m"));
    assert_eq!(page.attributes("[aria-invalid=true]", "name"), ["inputs.keep"]);
    let review = world.member.press(&page.form().with("inputs.keep", "2h"), "review").await;
    assert_has(review.shown("#live-changes"), "spec.keep 90m 2h");
    assert_has(review.shown("#as-cli"), r#"--inputs='{"keep":"2h"}' --overwrite"#);
    let unconfirmed = world.member.press(&review.form(), "submit").await;
    assert_eq!(unconfirmed.status, 409);
    let sent = world.member.press(&unconfirmed.form().with("overwrite", "on"), "submit").await;
    world.state(&world.member.get(sent.header("location")).await.expect(200), "delivered").await;
    assert_eq!(spec_of(&world, "by-page").await["keep"], "2h");

    let adopt = format!("automat adopt {offering}/by-cli --set keep=2h");
    assert_has(
        printed(&world, &format!("{adopt} --dry-run")).await,
        r#"# Live spec.keep of Widget by-cli: "90m" -> "2h""#,
    );
    let (code, _, complaint) = run(&world, &adopt).await;
    assert_eq!(code, 1);
    assert_has(complaint, "overwrite");
    printed(
        &world,
        &format!("{adopt} --overwrite && automat adopt {offering}/unset --unset keep --overwrite"),
    )
    .await;
    until!(
        spec_of(&world, "by-cli").await["keep"] == "2h" && spec_of(&world, "unset").await["keep"].is_null()
    );
}

async fn objects_of_sync_tools_are_warned_of_or_left_to_their_parent() {
    let (world, _) = widgets().await;
    let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": open}}}});
    let spec = json!({"group": "kustomize.toolkit.fluxcd.io", "scope": "Namespaced", "names": {"kind": "Kustomization", "plural": "kustomizations"}, "versions": [version]});
    let metadata = json!({"name": "kustomizations.kustomize.toolkit.fluxcd.io"});
    // The corpus has the real CRD, which another test may have installed.
    let definition = json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": metadata, "spec": spec});
    _ = world.kubectl.attempt(&["create", "--filename=-"], &definition.to_string()).await;
    world.allow("kustomize.toolkit.fluxcd.io").await;
    let sync = "{target: {apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization},
        set: [{path: spec.interval, value: 1h}, {path: spec.prune, value: true}, {path: spec.sourceRef, value: {kind: GitRepository, name: a}}]}";
    let sync = world.offer("sync", sync).await;

    let of = |name: &str| {
        format!(
            "labels: {{kustomize.toolkit.fluxcd.io/name: {name}, kustomize.toolkit.fluxcd.io/namespace: team-pay-WORLD}}"
        )
    };
    make(&world, "early", &of("shop"), "{image: 'db:15'}").await;
    let early = world.found("early").await;
    let parent = world.deliver(&sync, "shop", json!({})).await;
    assert_has(
        world.member.post(&format!("{early}/adopt"), json!({})).await.text,
        "belongs to the Kustomization shop",
    );
    world.edit("early", "kustomize-controller", json!({"other": "a"})).await;
    world.health(&early, "deleted").await;

    make(&world, "child", &of("shop"), "{image: 'db:15'}").await;
    let marks = [
        ("flux", of("elsewhere"), "Flux manages this object through the Kustomization elsewhere"),
        (
            "argo",
            "annotations: {argocd.argoproj.io/tracking-id: 'shop:g/Widget:a/b'}".into(),
            "Argo CD manages",
        ),
        ("helm", "annotations: {meta.helm.sh/release-name: shop}".into(), "Helm manages"),
    ];
    for (name, mark, warning) in &marks {
        make(&world, name, mark, "{image: 'db:15'}").await;
        let plan =
            world.member.post(&format!("{}/adopt?dry_run=true", world.found(name).await), json!({})).await;
        assert_has(text(&plan.expect(200)["cautions"][0]), warning);
    }
    assert_eq!(
        each(&world.member.get("/resources?managed=false").await.json, "name"),
        ["helm", "argo", "flux"]
    );
    world
        .member
        .wait_for(&format!("{parent}/tree"), |tree| each(&tree["tree"], "name") == ["shop", "child", "early"])
        .await;

    make(&world, "clean", "", "{image: 'db:15'}").await;
    make(&world, "unset", "", "{other: a}").await;
    make(&world, "differs", "", "{image: 'db:15', bucket: own}").await;
    world.found("differs").await;
    let page = world.member.page("/adoptions").await;
    assert_eq!(page.texts("#clean label.check"), ["clean"]);
    assert_has(page.shown("#rest"), "spec.bucket would change from own to shared");
    assert_has(page.shown("#rest"), "Argo CD manages");
    assert_has(page.shown("#rest"), r#"gets the offering's defaults: version "17""#);
    let form = page.form();
    assert_has(world.member.press(&form, "").await.shown("#requested"), "Adopt clean");
    world.member.wait_for(&world.found("clean").await, |resource| resource["managed"] == true).await;
    assert_eq!(world.member.press(&form, "").await.header("location"), "/requests?requested_by=me");
    assert_has(
        world.member.press(&form.with("once", "another tab"), "").await.shown("#rest"),
        "managed here already",
    );
    assert_eq!(world.outsider.post("/adoptions", json!({})).await.expect(200)["items"], json!([]));
}

async fn an_existing_companion_is_taken_over_with_a_warning_of_its_tool() {
    let world = World::new().await;
    world.define_widget(SPEC).await;
    world.define("Gadget", SPEC).await;
    let companion = "{name: aide, target: {apiVersion: WORLD.example.com/v1, kind: Gadget}, set: [{path: spec.keep, value: 1h}]}";
    world
        .offer("widget", &format!("{{fields: [{{name: keep, path: spec.keep}}], companions: [{companion}]}}"))
        .await;
    make(&world, "old", "", "{keep: 2h}").await;
    let metadata =
        "{name: old-aide, namespace: team-pay-WORLD, annotations: {meta.helm.sh/release-name: shop}}";
    world
        .apply(&format!(
            "{{apiVersion: WORLD.example.com/v1, kind: Gadget, metadata: {metadata}, spec: {{keep: 1h}}}}"
        ))
        .await;
    let adopted =
        world.done(world.member.post(&format!("{}/adopt", world.found("old").await), json!({})).await).await;
    assert_has(text(&adopted["cautions"][0]), "Gadget old-aide: Helm manages");
    assert_eq!(adopted["live_changes"], json!([]));
}

/// An object as a team would have written it, and whether it is clean. Those from 200 on differ from what their
/// offering sets.
fn existing_object(world: &World, number: usize) -> (Value, bool) {
    let (name, variant) = (format!("old-{number}"), number / 3);
    let is_clean = number < 200;
    let pick = |choices: &[&'static str]| choices[variant % choices.len()];
    let (api_version, kind, spec) = match number % 3 {
        0 => (
            "postgresql.cnpg.io/v1",
            "Cluster",
            json!({
                "instances": 1 + variant % 3,
                "imageName": format!("ghcr.io/cloudnative-pg/postgresql:{}", pick(&["15.8", "16", "16.4-bookworm", "17.2", "18"])),
                "storage": {"size": pick(&["5Gi", "20480Mi", "100Gi", "50G"]), "storageClass": "fast"},
                "postgresql": {"parameters": {"max_connections": (100 + variant).to_string()}},
                "backup": {"retentionPolicy": pick(&["7d", "8w", "6m"]), "barmanObjectStore": {
                    "destinationPath": if is_clean { format!("s3://postgres-backups/{}", world.namespace) } else { "s3://own".into() },
                    "s3Credentials": {"inheritFromIAMRole": true},
                }},
            }),
        ),
        1 => {
            let memory = pick(&["256Mi", "1Gi", "4Gi", "4096Mi", "1024Mi"]);
            let mut spec = json!({"redisExporter": {"enabled": variant % 2 == 0, "image": "exporter:1"}, "kubernetesConfig": {
                "image": if is_clean { "quay.io/opstree/redis:v7.0.15" } else { "redis:6" },
                "redisSecret": {"name": format!("{name}-auth"), "key": "password"},
                "resources": {"requests": {"cpu": "0.1", "memory": memory}, "limits": {"memory": memory}},
            }});
            if variant % 2 == 1 {
                spec["storage"] = yaml(
                    "volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}}",
                );
            }
            ("redis.redis.opstreelabs.in/v1beta2", "Redis", spec)
        }
        _ => {
            let mut spec = json!({
                "secretName": if is_clean { format!("{name}-tls") } else { "own".into() },
                "dnsNames": (0..=variant % 3).map(|host| format!("host-{host}.{}.example.com", world.team)).collect::<Value>(),
                "duration": pick(&["720h", "2160h0m0s", "8760h", "168h"]),
                "issuerRef": {"kind": "ClusterIssuer", "name": "default", "group": "cert-manager.io"},
                "usages": ["server auth"],
            });
            if variant % 3 > 0 {
                spec["privateKey"] = json!({"algorithm": pick(&["ECDSA", "RSA"])});
            }
            ("cert-manager.io/v1", "Certificate", spec)
        }
    };
    let metadata = json!({"name": name, "namespace": world.namespace, "labels": {"app": "shop"}});
    (json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}), is_clean)
}

async fn two_hundred_objects_are_imported_with_no_live_value_changed() {
    let world = World::new().await;
    crate::corpus::definitions(&world).await;
    for name in ["postgres-cluster", "redis", "certificate"] {
        // Offerings are cluster-scoped, and another test has these under their own names.
        let mut manifests = documents(&guide::shipped(name).unwrap()).unwrap();
        for manifest in &mut manifests {
            manifest["metadata"]["name"] = json!(format!("{}-WORLD", text(&manifest["metadata"]["name"])));
        }
        world.apply(&automat::catalog::yaml::print_all(&manifests)).await;
        world.condition(&format!("offering {name}-{}", world.id), "Ready").await;
    }
    let mut objects: Vec<_> = (0..206).map(|number| existing_object(&world, number).0).collect();
    let secret = json!({"name": "old-1-auth", "namespace": world.namespace});
    objects.push(json!({"apiVersion": "v1", "kind": "Secret", "metadata": secret, "stringData": {"password": "in use"}}));
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string();
    world.kubectl.attempt(&["create", "--validate=false", "--filename=-"], &list).await.unwrap();
    let kinds =
        "clusters.postgresql.cnpg.io,redis.redis.redis.opstreelabs.in,certificates.cert-manager.io,secrets";
    let snapshot = async || {
        let list = world.kubectl.get(&format!("{kinds} -n {}", world.namespace)).await;
        let content = |object: &Value| {
            (
                text(&object["metadata"]["name"]).to_owned(),
                json!({"spec": object["spec"], "data": object["data"], "app": object["metadata"]["labels"]["app"]}),
            )
        };
        list["items"].as_array().unwrap().iter().map(content).collect::<Value>()
    };
    let before = snapshot().await;
    let count = async |managed: bool| {
        each(&world.member.get(&format!("/resources?managed={managed}&limit=500")).await.json, "name").len()
    };
    until!(count(false).await == 206);

    assert_has(printed(&world, "automat adopt --all --dry-run").await, "Clean: 200 of 206.");
    assert_eq!(count(true).await, 0);
    let results = yaml(&printed(&world, "automat adopt --all --output json").await);
    for result in results["items"].as_array().unwrap() {
        let is_clean = existing_object(&world, text(&result["name"])[4..].parse().unwrap()).1;
        assert_eq!(
            (result["request_id"].is_string(), result["live_changes"] == json!([])),
            (is_clean, is_clean),
            "{result}"
        );
    }
    let mut patience = Patience::lasting(600);
    while world.sql("select count(*)::text from requests where finished_at is null").await != "0" {
        assert!(patience.wait().await);
    }
    assert_eq!(world.sql("select string_agg(distinct state, ' ') from requests").await, "delivered");
    assert_eq!((count(true).await, count(false).await), (200, 6));

    // Only the way in which a value is written may differ, and it is checked here apart from the portal's own rules.
    let respelled = [("4096Mi", "4Gi"), ("1024Mi", "1Gi"), ("0.1", "100m"), ("2160h0m0s", "2160h")]
        .map(|(old, new)| (json!(old), json!(new)));
    let after = snapshot().await;
    for (path, old) in automat::values::leaves(&before) {
        let new = path.get(&after).cloned().unwrap_or_default();
        assert!(
            *old == new || respelled.contains(&(old.clone(), new.clone())),
            "{path} was {old}, and is {new}"
        );
    }
    let unsettled = "select string_agg(format('%s %s %s', name, reason, drift), ' ') from resources
                     where managed and (observed_revision is distinct from revision or drift <> '[]')";
    until!(world.sql(unsettled).await.is_empty(), "{}", world.sql(unsettled).await);
}

async fn a_repeated_import_names_the_adoptions_that_wait() {
    let (world, _) = World::with_widgets("{type: object}", "{approvals: [{by: team}]}").await;
    let by_hand = json!({"apiVersion": format!("{}.example.com/v1", world.id), "kind": "Widget", "spec": {},
                         "metadata": {"name": "legacy", "namespace": world.namespace}});
    world.kubectl.apply(&by_hand.to_string()).await;
    world.found("legacy").await;
    for requested in ["Requested: 1 of 1.\n", "Requested: 0 of 1.\n"] {
        let said = printed(&world, "automat adopt --all").await;
        assert_has(&said, "awaiting approval");
        assert!(said.ends_with(requested), "{said}");
    }
}
