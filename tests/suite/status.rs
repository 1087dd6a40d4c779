//! Live status that explains itself.

use nix::sys::signal::Signal;

use crate::support::*;

tests![
    the_line_of_why_comes_from_children_events_and_history,
    a_new_resource_is_explained_while_many_others_are_pending,
    an_offering_can_say_what_health_is,
    drift_is_put_back_or_kept_through_policy,
    objects_made_elsewhere_are_listed_and_adopted,
    a_flapping_resource_is_folded,
    a_page_follows_a_resource_through_failure_and_drift[Chromium, Npm],
];

const WIDGET: &str = "{type: object, properties: {size: {type: integer}, disk: {type: string}, tier: {type: string}, note: {type: string}}}";
const SPEC: &str = "{fields: [{name: size, path: spec.size}, {name: disk, path: spec.disk}], set: [{path: spec.tier, value: gold}],
                    rules: [{expr: 'inputs.?size.orValue(0) < 10', message: Too large.}], approvals: [{when: 'inputs.?size.orValue(0) > 5'}]}";

async fn offering(spec: &str) -> (World, String) {
    let world = World::new().await;
    world.define_widget(WIDGET).await;
    let offering = world.offer("widget", spec).await;
    (world, offering)
}

fn condition(name: &str, message: &str) -> Value {
    json!({"conditions": [{"type": name, "status": "True", "message": message}]})
}

async fn reason(world: &World, resource: &str, part: &str) -> Value {
    world.member.wait_for(resource, |resource| text(&resource["reason"]).contains(part)).await
}

async fn the_line_of_why_comes_from_children_events_and_history() {
    let spec = "{children: [{apiVersion: v1, kind: PersistentVolumeClaim, selector: \"{'widget': name}\"}, {apiVersion: v1, kind: LimitRange}, {references: object.status.parts}],
                 links: [{title: Logs, url: \"'https://logs.example.com/' + name\"}]}";
    let (world, offering) = offering(spec).await;
    for name in ["one", "two", "three"] {
        let resource = world.deliver(&offering, name, json!({})).await;
        world.report(name, condition("Ready", "")).await;
        world.health(&resource, "ready").await;
    }
    let resource = world.deliver(&offering, "slow", json!({})).await;
    assert_eq!(reason(&world, &resource, "is its operator installed").await["health"], "pending");
    assert_has(world.member.page(&resource).await.shown("#wait"), "usually ready after");
    let parts = json!([{"apiVersion": "v1", "kind": "Secret", "name": "keys"}, {"apiVersion": "v1", "kind": "Secret", "name": "theirs", "namespace": "automat"}, {"apiVersion": "v1", "kind": "LimitRange", "name": "closed"}]);
    world.report("slow", json!({"phase": "Creating", "parts": parts})).await;
    world.move_clock("1 hour").await;
    assert_eq!(reason(&world, &resource, "Slower than usual").await["health"], "progressing");

    let uid = world.kubectl.get(&world.widget("slow")).await["metadata"]["uid"].clone();
    let here = "namespace: team-pay-WORLD";
    let warning = format!(
        "type: Warning, message: No room for the disk., involvedObject: {{kind: Widget, name: slow, uid: {uid}, {here}}}"
    );
    world.apply(&format!("{{apiVersion: v1, kind: Event, metadata: {{name: warned, {here}}}, {warning}}}\n---\n{{apiVersion: v1, kind: Secret, metadata: {{name: keys, {here}}}, stringData: {{key: hush}}}}")).await;
    let tree = format!("{resource}/tree");
    world.member.wait_for(&tree, |tree| tree["events"][0]["is_warning"] == true).await;
    reason(&world, &resource, "Widget slow: No room for the disk.").await;

    let owner = format!(
        "ownerReferences: [{{apiVersion: WORLD.example.com/v1, kind: Widget, name: slow, uid: {uid}}}]"
    );
    let claim = "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}";
    let pod = format!(
        "{{apiVersion: v1, kind: Pod, metadata: {{name: worker, {here}, {owner}}}, spec: {{containers: [{{name: main, image: none}}]}}}}"
    );
    world.apply(&format!("{pod}\n---\n{{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {{name: data, {here}, labels: {{widget: slow}}}}, {claim}}}")).await;
    let stuck = json!({"containerStatuses": [{"name": "main", "state": {"waiting": {"reason": "ImagePullBackOff"}}}]});
    world
        .kubectl
        .patch(&format!("pod worker -n {} --subresource=status", world.namespace), json!({"status": stuck}))
        .await;
    let found = world
        .member
        .wait_for(&tree, |tree| tree["tree"][1]["health"] == "degraded" && tree["tree"][2]["name"] == "data")
        .await;
    reason(&world, &resource, "Pod worker: Container main: ImagePullBackOff.").await;
    assert_eq!(
        each(&found["tree"], "health"),
        ["progressing", "degraded", "progressing", "ready", "unknown", "unknown"]
    );
    assert_eq!(
        (&found["unreadable"], &found["links"][0]["url"]),
        (&json!(["LimitRange"]), &json!("https://logs.example.com/slow"))
    );
    assert!(!found.to_string().contains("aHVzaA"));
    assert_has(
        world.member.page(&resource).await.shown("#tree"),
        "LimitRange closedThe portal may not read it.",
    );

    world
        .kubectl
        .patch(&world.widget("slow"), json!({"metadata": {"finalizers": ["example.com/detach"]}}))
        .await;
    world.member.delete(&resource).await.expect(202);
    assert_eq!(reason(&world, &resource, "the finalizer example.com/detach").await["health"], "deleting");
    world.kubectl.patch(&world.widget("slow"), json!({"metadata": {"finalizers": null}})).await;
    world.health(&resource, "deleted").await;
    let timeline = each(&world.member.get(&format!("{resource}/timeline")).await.json, "message");
    assert_eq!(timeline.iter().filter(|message| *message == "Widget slow: No room for the disk.").count(), 1);
}

async fn a_new_resource_is_explained_while_many_others_are_pending() {
    let (world, offering) = offering("{}").await;
    let here = "namespace: team-pay-WORLD";
    let crowd = (0..150).map(|number| {
        format!("{{apiVersion: WORLD.example.com/v1, kind: Widget, metadata: {{name: w{number}, {here}}}}}")
    });
    world.apply(&crowd.collect::<Vec<_>>().join("\n---\n")).await;
    world.member.wait_for("/resources?managed=false&limit=500", |page| each(page, "name").len() == 150).await;

    let resource = world.deliver(&offering, "late", json!({})).await;
    let uid = world.kubectl.get(&world.widget("late")).await["metadata"]["uid"].clone();
    let about = format!("involvedObject: {{kind: Widget, name: late, uid: {uid}, {here}}}");
    world.apply(&format!("{{apiVersion: v1, kind: Event, metadata: {{name: warned, {here}}}, type: Warning, message: No room., {about}}}")).await;
    reason(&world, &resource, "Widget late: No room.").await;
}

async fn an_offering_can_say_what_health_is() {
    let (world, own) =
        offering("{health: {suspended: object.status.asleep, reason: object.status.why}}").await;
    let resource = world.deliver(&own, "a", json!({})).await;
    world.report("a", condition("Ready", "Serving.")).await;
    world.health(&resource, "ready").await;
    world.report("a", json!({"asleep": true, "why": "Gone to bed."})).await;
    assert_eq!(world.health(&resource, "suspended").await["reason"], "Gone to bed.");

    world.define("Gadget", WIDGET).await;
    let spec = "{target: {apiVersion: WORLD.example.com/v1, kind: Gadget}, health: {child: {apiVersion: WORLD.example.com/v1, kind: Widget, name: name + '-server'}}}";
    let resource = world.deliver(&world.offer("gadget", spec).await, "b", json!({})).await;
    reason(&world, &resource, "Widget b-server: It has not been created yet").await;
    world.apply("{apiVersion: WORLD.example.com/v1, kind: Widget, metadata: {name: b-server, namespace: team-pay-WORLD}}").await;
    for (status, health) in [(condition("Ready", ""), "ready"), (condition("Stalled", ""), "failed")] {
        world.report("b-server", status).await;
        world.health(&resource, health).await;
    }

    world.allow("coordination.k8s.io").await;
    world
        .ready(
            &world.offer("statusless", "{target: {apiVersion: coordination.k8s.io/v1, kind: Lease}}").await,
            "c",
            json!({}),
        )
        .await;
}

async fn drift_is_put_back_or_kept_through_policy() {
    let (mut world, offering) = offering(SPEC).await;
    let (resource, widget) =
        (world.deliver(&offering, "a", json!({"size": 1, "disk": "1Gi"})).await, world.widget("a"));
    let edit = async |spec: Value, drifts: usize| {
        world.kubectl.patch(&widget, json!({"spec": spec})).await;
        let is_seen = |drift: &Vec<Value>| {
            drift.len() == drifts
                && (spec["size"].is_null() || drift.iter().any(|drift| drift["live"] == spec["size"]))
        };
        world.member.wait_for(&resource, |resource| resource["drift"].as_array().is_some_and(is_seen)).await["drift"].clone()
    };
    let (reapply, accept) = (format!("{resource}/reapply"), format!("{resource}/accept-drift"));
    let drift = edit(json!({"size": 12, "disk": "1024Mi", "note": "added"}), 1).await;
    assert_eq!(
        drift,
        json!([{"path": "spec.size", "approved": 1, "live": 12, "manager": "kubectl-patch", "changed_at": text(&drift[0]["changed_at"]), "object": null}])
    );
    assert_has(world.member.post(&accept, json!({})).await.text, "Too large.");
    edit(json!({"size": 2, "tier": "tin"}), 2).await;
    assert_has(world.member.post(&accept, json!({})).await.text, "No input can be read from spec.tier");
    world.state(&world.member.post(&reapply, json!({})).await.expect(202), "delivered").await;
    assert_eq!(
        world.kubectl.get(&widget).await["spec"],
        json!({"size": 1, "disk": "1Gi", "tier": "gold", "note": "added"})
    );

    edit(json!({"size": 7}), 1).await;
    let keeping = world.member.post(&accept, json!({})).await.expect(202);
    assert_eq!(keeping["state"], "awaiting_approval");
    world.approver.post(&at(&keeping, "approve"), json!({})).await.expect(200);
    let kept = world
        .member
        .wait_for(&resource, |resource| {
            resource["observed_revision"] == 2 && resource["revision"] == 2 && resource["drift"] == json!([])
        })
        .await;
    assert_eq!(kept["inputs"], json!({"size": 7, "disk": "1Gi"}));
    assert_has(
        world.member.get(&format!("{resource}/timeline")).await.text,
        "The tool kubectl-patch changed spec.size from 1 to 7 (at or before ",
    );

    // A revision that no request has does not switch the comparison off.
    world
        .kubectl
        .patch(
            &widget,
            json!({"metadata": {"annotations": {"automat.internal/revision": "9"}}, "spec": {"size": 8}}),
        )
        .await;
    world
        .member
        .wait_for(&resource, |resource| each(&resource["drift"], "path").contains(&json!("spec.size")))
        .await;

    world.stop(Signal::SIGTERM).await;
    world.kubectl.run(&format!("delete {widget}")).await;
    world.start().await;
    world.health(&resource, "missing").await;
    world.member.post(&reapply, json!({})).await.expect(202);
    world.health(&resource, "pending").await;
    assert_eq!(world.kubectl.get(&widget).await["spec"]["size"], 7);
}

async fn objects_made_elsewhere_are_listed_and_adopted() {
    let (world, offering) = offering(SPEC).await;
    let widget = |name: &str, more: &str| {
        format!(
            "{{apiVersion: WORLD.example.com/v1, kind: Widget, metadata: {{name: {name}, namespace: team-pay-WORLD, {more}}}, spec: {{size: 2, disk: 1Gi, note: theirs}}}}"
        )
    };
    let owner = world.kubectl.get(&format!("namespace {}", world.namespace)).await["metadata"]["uid"].clone();
    let owned = widget(
        "owned",
        &format!(
            "ownerReferences: [{{apiVersion: v1, kind: Namespace, name: team-pay-WORLD, uid: {owner}}}]"
        ),
    );
    world.apply(&[owned, widget("passing", "")].join("\n---\n")).await;
    world.member.wait_for("/resources", |list| list["items"][0].is_object()).await;
    world.apply(&widget("found", "")).await;
    world.report("found", condition("Ready", "")).await;
    let listed = world.member.wait_for("/resources", |list| list["items"][0]["health"] == "ready").await;
    assert_eq!(
        (each(&listed, "name"), each(&listed, "managed")),
        (vec![json!("found"), json!("passing")], vec![json!(false); 2])
    );
    let resource = format!("/resources/{}", text(&listed["items"][0]["id"]));
    world.member.delete(&resource).await.expect_problem(409, "not_managed");
    world.kubectl.run(&format!("delete {}", world.widget("passing"))).await;
    until!(each(&world.member.get("/resources").await.json, "name") == ["found"]);

    assert_has(
        world.member.post(&format!("{resource}/adopt"), json!({"inputs": {"size": 10}})).await.text,
        "Too large.",
    );
    let adoption = world
        .state(&world.member.post(&format!("{resource}/adopt"), json!({})).await.expect(202), "delivered")
        .await;
    assert_eq!(world.member.page(&at(&adoption, "")).await.texts(".untouched li"), ["spec.note: \"theirs\""]);
    let adopted = world.health(&resource, "ready").await;
    assert_eq!(
        (&adopted["managed"], &adopted["offering"], &adopted["inputs"]),
        (&json!(true), &json!(offering), &json!({"size": 2, "disk": "1Gi"}))
    );
    let object = world.kubectl.get(&format!("{} --show-managed-fields", world.widget("found"))).await;
    assert_eq!(object["spec"], json!({"size": 2, "disk": "1Gi", "note": "theirs", "tier": "gold"}));
    assert!(!each(&object["metadata"]["managedFields"], "manager").contains(&json!("kubectl")));

    world.member.delete(&resource).await.expect(202);
    world.health(&resource, "deleted").await;
    world.apply(&widget("found", &format!("labels: {}", object["metadata"]["labels"]))).await;
    until!(world.admin.page("/admin").await.shown("#unhealthy").contains("It has come back"));
}

async fn a_flapping_resource_is_folded() {
    let (world, offering) = offering("{}").await;
    let resource = world.deliver(&offering, "a", json!({})).await;
    for (name, health) in [("Ready", "ready"), ("Stalled", "failed")].repeat(10) {
        world.report("a", condition(name, "")).await;
        world.health(&resource, health).await;
    }
    let timeline = world.member.get(&format!("{resource}/timeline")).await.json;
    let entries = timeline["items"].as_array().unwrap();
    assert_eq!(
        (entries.len(), &entries[13]["health"], &entries[13]["repeats"]),
        (14, &json!("failed"), &json!(8))
    );
}

async fn a_page_follows_a_resource_through_failure_and_drift() {
    let (world, offering) = offering(SPEC).await;
    let resource = world.deliver(&offering, "a", json!({"size": 1})).await;
    let browser = Browser::signed_in(&world.url, "member").await;
    browser.go(&resource).await;
    browser.sees("#health", "Pending").await;
    browser.click("#live-yaml summary").await;
    world.report("a", condition("Stalled", "Out of disk.")).await;
    browser.sees("#reason", "Out of disk.").await;
    browser.sees("#health", "Failed").await;
    world.report("a", condition("Ready", "Serving.")).await;
    browser.sees("#health", "Ready").await;

    let mut edit = tokio::process::Command::new(world.kubectl.tools.join("kubectl"));
    edit.env("KUBECONFIG", &world.kubectl.config)
        .env("KUBECACHEDIR", world.folder.path())
        .env("KUBE_EDITOR", "sed -i s/size:.1/size:\\ 3/");
    assert!(edit.arg("edit").args(world.widget("a").split(' ')).output().await.unwrap().status.success());
    browser.sees("#drift", "Changed with the tool kubectl-edit").await;
    // The panel has been refreshed, and is still open and in focus.
    browser.sees("#live-yaml", "size: 3").await;
    assert_eq!(browser.run("return document.activeElement.matches('#live-yaml summary')").await, true);
    browser.assert_accessible().await;
    browser.click("#put-back").await;
    browser.click("#submit").await;
    browser.sees("#state", "Delivered").await;
    browser.click("#open-resource").await;
    browser.sees("#timeline", "It matches what was approved again.").await;
    assert_eq!(
        (browser.text("#drift").await, &world.kubectl.get(&world.widget("a")).await["spec"]["size"]),
        (String::new(), &json!(1))
    );
}
