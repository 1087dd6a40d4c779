//! Help for those who write offerings.

use crate::support::*;

tests![
    init_and_rbac_give_a_working_offering,
    check_names_each_mistake_with_its_place,
    kinds_that_cannot_work_say_why,
    the_condition_has_the_mistakes_that_check_finds,
    a_starter_replaces_no_offering,
    an_offering_can_be_drafted_among_more_than_a_thousand_crds,
    the_example_in_the_docs_has_no_mistakes[Corpus]
];

const WIDGET: &str = "
type: object
required: [source]
properties:
  source: {type: object, required: [url], properties: {url: {type: string}, secretRef: {type: object, properties: {name: {type: string}}}}}
  replicas: {type: integer, maximum: 9}
  targetNamespace: {type: string}
  serviceAccountName: {type: string}";

async fn init_and_rbac_give_a_working_offering() {
    let world = World::new().await;
    world.define("Widget", WIDGET).await;
    let crd = format!("widgets.{}.example.com", world.id);
    until!(world.admin.page("/admin/crds").await.texts(".name").contains(&crd));
    let (_, starter) = world.cli(&["offering", "init", "--crd", &crd]).await;
    let page = world.admin.page(&format!("/admin/crds/{crd}")).await;
    assert_eq!(page.texts("#preview .entry > label:first-child"), ["Source url", "Replicas optional"]);
    assert!(page.exact("#manifests pre").starts_with(&starter));
    assert_has(
        world.cli(&["offering", "init", "--crd", &crd.replace("widgets", "widget")]).await.1,
        &format!("Did you mean \"{crd}\"?"),
    );

    let (offering, starter) = (
        format!("widget-{}", world.id),
        starter.replace("name: widget\n", &format!("name: widget-{}\n", world.id)),
    );
    world.apply(&starter).await;
    assert_has(
        world.condition(&format!("offering {offering}"), "RightsMissing").await,
        "get, list, create, patch, delete",
    );
    world
        .kubectl
        .apply(&world.cli(&["offering", "rbac", &world.file("offering.yaml", starter)]).await.1)
        .await;
    world.condition(&format!("offering {offering}"), "Ready").await;
    world.deliver(&offering, "a", json!({"source_url": "https://example.com"})).await;
    assert!(!world.admin.page("/admin/crds").await.texts(".name").contains(&crd));
}

async fn check_names_each_mistake_with_its_place() {
    let world = World::new().await;
    world.define("Widget", WIDGET).await;
    let offering = "
apiVersion: automat.internal/v1alpha1
kind: Offering
metadata: {name: faulty}
spec:
  title: Faulty
  target: {apiVersion: WORLD.example.com/v1, kind: Widget}
  exposeSpec: true
  fields:
    - {name: copies, path: spec.replicas, default: 10, requird: true}
    - {name: address, path: spec.source.uri}
  set: [{path: metadata.namespace, value: elsewhere}]
  rules: [{expr: 'inputs.copies >'}, {expr: 'inputs.copys > 1 && input.x'}, {expr: '[1].all(n, n > 0)'}]
  presets: [{title: Big, inputs: {copies: many}}]";
    // As Windows saves it.
    let saved: Vec<u8> = format!("\u{feff}{}", offering.replace("WORLD", &world.id).replace('\n', "\r\n"))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let file = world.file("faulty.yaml", saved);
    until!(!world.cli(&["offering", "check", &file]).await.1.contains("The cluster has no"));
    let (code, said) = world.cli(&["offering", "check", &file]).await;
    let expected = [
        "error: spec.fields[0].requird: There is no field \"requird\". Did you mean \"required\"?",
        "error: spec.fields[0].default: The schema refuses this default. This must be at most 9.",
        "error: spec.fields[1].path: spec.source.uri is not in the schema. Did you mean \"url\"?",
        "error: spec.set[0].path: An offering cannot set metadata.namespace.",
        "error: spec.rules[0].expr: This CEL does not compile",
        "error: spec.rules[1].expr: There is no input \"copys\". Did you mean \"copies\"?",
        "error: spec.rules[1].expr: There is no variable \"input\". Did you mean \"inputs\"?",
        "error: spec.presets[0].inputs: The schema refuses this value. copies: This must be a whole number.",
        "warning: spec.exposeSpec: A requester can choose a namespace, at spec.targetNamespace.",
        "warning: spec.exposeSpec: A requester can choose a service account, at spec.serviceAccountName.",
        "warning: spec.exposeSpec: A requester can choose a Secret, at spec.source.secretRef.name.",
    ];
    expected.iter().for_each(|line| assert_has(&said, line));
    assert_eq!((code, said.matches("faulty: ").count()), (1, expected.len()), "{said}");

    let incomplete = format!(
        "{}  fields: [{{name: copies, path: spec.replicas}}]",
        offering.split("  exposeSpec").next().unwrap().replace("WORLD", &world.id)
    );
    assert_has(
        world.cli(&["offering", "check", &world.file("incomplete.yaml", incomplete)]).await.1,
        "The CRD requires spec.source, and no field or set gives it.",
    );
}

async fn kinds_that_cannot_work_say_why() {
    let world = World::new().await;
    world.define_widget("{type: object}").await;
    for (name, spec, why) in [
        ("bare", "{exposeSpec: true}", "would drop everything"),
        (
            "wide",
            "{companions: [{name: class, target: {apiVersion: storage.k8s.io/v1, kind: StorageClass}}]}",
            "StorageClass is cluster-scoped",
        ),
    ] {
        assert_has(
            world.condition(&format!("offering {}", world.draft_offering(name, spec).await), "Invalid").await,
            why,
        );
    }
    world.allow("batch").await;
    let spec = "{target: {apiVersion: batch/v1, kind: Job}, fields: [{name: image, path: 'spec.template.spec.containers[0].image', required: true}],
                 set: [{path: 'spec.template.spec.containers[0].name', value: main}, {path: spec.template.spec.restartPolicy, value: Never}]}";
    world.deliver(&world.offer("job", spec).await, "once", json!({"image": "example.com/tool"})).await;
}

async fn the_condition_has_the_mistakes_that_check_finds() {
    let world = World::new().await;
    world.define_widget(WIDGET).await;
    let url = "fields: [{name: url, path: spec.source.url}]";
    let optional = "companions: [{name: extra, optional: true, when: 'false', target: {apiVersion: absent.example.com/v1, kind: Extra}}]";
    let sound = format!("{{{url}, {optional}, outputs: [{{name: url, expr: inputs.url}}]}}");
    let resource = world.deliver(&world.offer("widget", &sound).await, "a", json!({"url": "u"})).await;
    let check = async |spec: &str| {
        world
            .cli(&[
                "offering",
                "check",
                &world.file("offering.yaml", world.offering_manifest("widget", spec)),
            ])
            .await
    };
    assert_eq!(check(&sound).await.0, 0);
    for (spec, mistake) in [
        (
            format!("{{{url}, cost: {{monthly: size(inputs.uri)}}}}"),
            "spec.cost.monthly: There is no input \"uri\". Did you mean \"url\"?",
        ),
        ("{fields: []}".into(), "spec.fields: The CRD requires spec.source, and no field or set gives it."),
        (
            format!(
                "{{{url}, outputs: [{{name: link, expr: inputs.url}}], rules: [{{expr: team.costCenter != ''}}]}}"
            ),
            "spec.rules[0].expr: There is no team field \"costCenter\".",
        ),
    ] {
        let offering = world.draft_offering("widget", &spec).await;
        assert_eq!(world.condition(&format!("offering {offering}"), "Invalid").await, mistake);
        let (code, said) = check(&spec).await;
        assert_eq!((code, said.matches("error: ").count()), (1, 1), "{said}");
        assert_has(said, mistake);
        world.try_request(&offering, "b", json!({})).await.expect_problem(409, "offering_not_ready");
    }
    // The parts of the offering that are sound still apply to the resources that exist.
    world.member.wait_for(&resource, |resource| resource["outputs"] == json!({"link": "u"})).await;
}

async fn a_starter_replaces_no_offering() {
    let world = World::new().await;
    for kind in ["Database", "Certificate"] {
        world.define(kind, "{type: object, properties: {owner: {type: string}}}").await;
    }
    let names = async |plural: &str| {
        let crd = format!("{plural}.{}.example.com", world.id);
        let page = world.admin.page(&format!("/admin/crds/{crd}")).await;
        let manifests = page.exact("#manifests pre");
        assert!(manifests.starts_with(&world.cli(&["offering", "init", "--crd", &crd]).await.1));
        let documents = automat::catalog::yaml::documents(&manifests).unwrap();
        (
            documents
                .iter()
                .map(|document| text(&document["metadata"]["name"]).to_owned())
                .collect::<Vec<_>>(),
            manifests,
        )
    };
    let (found, manifests) = names("databases").await;
    let name = format!("{}-database", world.id);
    assert_eq!(
        found,
        [name.clone(), format!("automat-offering-{name}-watch"), format!("automat-offering-{name}")]
    );
    // This one ships with Automat, and is not applied.
    assert_eq!(names("certificates").await.0[0], format!("{}-certificate", world.id));
    world.apply(&manifests).await;
    world.condition(&format!("offering {name}"), "Ready").await;
    assert_eq!(names("databases").await.0[0], format!("{name}-2"));
}

async fn an_offering_can_be_drafted_among_more_than_a_thousand_crds() {
    use futures::StreamExt;

    // So many CRDs would slow the other tests' API server down.
    let backends = Shared::start().await;
    let client = backends.kubectl.client().await;
    let create = |number: usize| {
        let version = json!({"name": "v1", "served": false, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}});
        let spec = json!({"group": format!("g{number}.example.com"), "scope": "Namespaced", "names": {"kind": "Filler", "plural": "fillers"}, "versions": [version]});
        let crd = json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": format!("fillers.g{number}.example.com")}, "spec": spec});
        let request = http::Request::post("/apis/apiextensions.k8s.io/v1/customresourcedefinitions")
            .header("content-type", "application/json");
        client.request_text(request.body(crd.to_string().into_bytes()).unwrap())
    };
    futures::stream::iter(0..1001)
        .map(create)
        .buffer_unordered(4)
        .for_each(async |created| _ = created.unwrap())
        .await;
    let mut world = World::unstarted_on(&backends).await;
    world.define("Widget", WIDGET).await;
    world.start().await;
    let crd = format!("widgets.{}.example.com", world.id);
    until!(world.admin.page("/admin/crds?q=widgets").await.texts(".name") == [crd.clone()]);
    assert_has(world.admin.page(&format!("/admin/crds/{crd}")).await.exact("#manifests pre"), "kind: Widget");
    assert_has(world.cli(&["offering", "init", "--crd", &crd]).await.1, "kind: Widget");
    assert_has(
        world.cli(&["offering", "init", "--crd", &crd.replace("widgets", "widget")]).await.1,
        &format!("Did you mean \"{crd}\"?"),
    );
    drop(world);
    backends.stop().await;
}

async fn the_example_in_the_docs_has_no_mistakes() {
    let (folder, page) = (scratch(), include_str!("../../docs/platform/offerings.md"));
    std::fs::write(
        folder.path().join("example.yaml"),
        page.split("```yaml").nth(1).unwrap().split("```").next().unwrap(),
    )
    .unwrap();
    let definitions = ["clusters", "scheduledbackups"]
        .map(|plural| corpus(&format!("crds/{plural}.postgresql.cnpg.io.yaml")));
    let output = automat(&["offering", "check"])
        .arg(folder.path().join("example.yaml"))
        .args(definitions)
        .output()
        .await
        .unwrap();
    assert!(output.status.success(), "{output:?}");
}
