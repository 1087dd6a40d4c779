//! Resources outlive the API version that they were created with.

use crate::support::*;

tests![a_resource_is_followed_when_its_version_is_retired, an_unserved_kind_is_never_taken_for_absent];

/// Defines a kind with `v1beta1` and `v1`, of which `served` are served, and waits until the API server agrees.
async fn serve(world: &World, kind: &str, served: &[&str]) {
    let plural = format!("{}s", kind.to_lowercase());
    let version = |name: &str| {
        let mut spec = yaml("{type: object, properties: {note: {type: string}}}");
        if name == "v1beta1" {
            spec["properties"]["legacy"] = json!({"type": "string"});
        }
        let status = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let schema =
            json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec, "status": status}}});
        json!({"name": name, "served": served.contains(&name), "storage": name == "v1", "subresources": {"status": {}}, "schema": schema})
    };
    let spec = json!({"group": "WORLD.example.com", "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": [version("v1beta1"), version("v1")]});
    let metadata = json!({"name": format!("{plural}.WORLD.example.com")});
    world.apply(&json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": metadata, "spec": spec}).to_string()).await;
    for name in ["v1beta1", "v1"] {
        let get = format!("get --raw /apis/{}.example.com/{name}/{plural}", world.id);
        until!(world.kubectl.try_run(&get).await.is_ok() == served.contains(&name));
    }
}

fn offering_in(version: &str) -> String {
    format!(
        "{{target: {{apiVersion: WORLD.example.com/{version}, kind: Widget}}, exposeSpec: true,
           approvals: [{{when: \"inputs.?note.orValue('') == 'waits'\", by: team}}],
           companions: [{{name: part, skipReadiness: true, target: {{apiVersion: WORLD.example.com/{version}, kind: Gadget}}, set: [{{path: spec.note, expr: inputs.note}}]}}]}}"
    )
}

async fn live(world: &World, plural: &str, name: &str) -> Value {
    let get =
        format!("get --raw /apis/{}.example.com/v1/namespaces/{}/{plural}/{name}", world.id, world.namespace);
    world.kubectl.try_run(&get).await.map_or(Value::Null, |object| yaml(&object))
}

async fn a_resource_is_followed_when_its_version_is_retired() {
    let world = World::new().await;
    for kind in ["Widget", "Gadget"] {
        serve(&world, kind, &["v1beta1", "v1"]).await;
    }
    world.allow(&format!("{}.example.com", world.id)).await;
    let offering = world.offer("widget", &offering_in("v1beta1")).await;
    let mut resources = Vec::new();
    for name in ["changed", "deleted", "waiting", "reapplied"] {
        resources.push(world.deliver(&offering, name, json!({"note": "a"})).await);
    }
    let [changed, deleted, waiting, reapplied] = &resources[..] else { unreachable!() };
    let update = world.member.patch(waiting, json!({"inputs": {"note": "waits"}})).await.expect(202);
    let create = world.try_request(&offering, "new", json!({"note": "waits"})).await.expect(202);
    let unfit =
        world.try_request(&offering, "unfit", json!({"note": "waits", "legacy": "x"})).await.expect(202);

    // The operator is upgraded before the offering is.
    for kind in ["Widget", "Gadget"] {
        serve(&world, kind, &["v1"]).await;
    }
    assert_has(
        world.condition(&format!("offering {offering}"), "KindNotInstalled").await,
        "but serves it in",
    );
    world.report("changed", json!({"phase": "Failed", "message": "Disk full"})).await;
    assert_has(text(&world.health(changed, "failed").await["reason"]), "Disk full");
    assert_eq!(world.member.get(&format!("{changed}/tree")).await.expect(200)["tree"][0]["health"], "failed");
    world.done(world.member.delete(deleted).await).await;
    world.health(deleted, "deleted").await;
    assert_eq!(
        json!([live(&world, "widgets", "deleted").await, live(&world, "gadgets", "deleted-part").await]),
        json!([null, null])
    );

    world.offer("widget", &offering_in("v1")).await;
    world.done(world.member.patch(changed, json!({"inputs": {"note": "b"}})).await).await;
    assert_eq!(live(&world, "gadgets", "changed-part").await["spec"]["note"], "b");
    for (request, name) in [(&update, "waiting"), (&create, "new")] {
        world.approver.post(&at(request, "approve"), json!({})).await.expect(200);
        world.state(request, "delivered").await;
        assert_eq!(live(&world, "widgets", name).await["spec"]["note"], "waits");
        assert_eq!(live(&world, "gadgets", &format!("{name}-part")).await["spec"]["note"], "waits");
    }
    world.approver.post(&at(&unfit, "approve"), json!({})).await.expect(200);
    assert_has(text(&world.state(&unfit, "failed").await["error"]["message"]), "legacy");

    world.edit("reapplied", "kubectl-edit", json!({"note": "z"})).await;
    world.member.wait_for(reapplied, |resource| each(&resource["drift"], "path") == ["spec.note"]).await;
    world.done(world.member.post(&format!("{reapplied}/reapply"), json!({})).await).await;
    world.report("reapplied", json!({"phase": "Ready"})).await;
    assert_eq!(world.health(reapplied, "ready").await["drift"], json!([]));
    let timeline = world.member.get(&format!("{changed}/timeline")).await.expect(200);
    assert!(!each(&timeline, "health").contains(&json!("missing")), "{timeline}");
}

async fn an_unserved_kind_is_never_taken_for_absent() {
    let world = World::new().await;
    serve(&world, "Widget", &["v1"]).await;
    world.allow(&format!("{}.example.com", world.id)).await;
    let offering = world.offer("widget", "exposeSpec: true").await;
    let resource = world.deliver(&offering, "one", json!({})).await;

    serve(&world, "Widget", &[]).await;
    assert_has(text(&world.health(&resource, "unknown").await["reason"]), "no longer serves");
    let deletion = world.member.delete(&resource).await.expect(202);
    let waiting =
        world.member.wait_for(&at(&deletion, ""), |request| request["delayed_by"].is_string()).await;
    assert_has(text(&waiting["delayed_by"]), "serves no version of widgets");

    serve(&world, "Widget", &["v1beta1"]).await;
    world.health(&resource, "deleted").await;
    serve(&world, "Widget", &["v1"]).await;
    assert_eq!(live(&world, "widgets", "one").await, Value::Null);
}
