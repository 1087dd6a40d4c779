//! Drift, contested fields and live changes all follow the meaning of the live values.

use crate::support::*;

tests![
    a_value_in_an_equal_form_is_no_drift_and_blocks_no_change,
    a_value_set_in_place_of_an_unset_input_is_drift,
    reviews_and_approvals_show_live_changes_and_the_request_keeps_them,
    notes_and_cautions_read_live_values,
];

const SPEC: &str = "
type: object
properties:
  prune: {type: boolean}
  retries: {type: integer}
  note: {type: string}
  interval: {type: string}
  memory: {type: string}
  tier: {type: string, default: basic}
  zones: {type: array, items: {type: string}, x-kubernetes-list-type: set}
  copy: {type: object, required: [to], properties: {to: {type: array, items: {type: string}}}}
  users:
    type: array
    x-kubernetes-list-type: map
    x-kubernetes-list-map-keys: [login]
    items: {type: object, required: [login], properties: {login: {type: string}, role: {type: string, default: reader}}}";

async fn widgets(offering: &str) -> (World, String) {
    let world = World::new().await;
    world.define_widget(SPEC).await;
    let offering = world.offer("widget", offering).await;
    (world, offering)
}

/// The resource, once the portal has seen all that was written to its widget so far.
async fn observed(world: &World, resource: &str, name: &str) -> Value {
    let mark = hex::encode(rand::random::<[u8; 4]>());
    let status = json!({"status": {"phase": "Ready", "message": mark}});
    world
        .kubectl
        .patch(&format!("{} --subresource=status --field-manager=operator", world.widget(name)), status)
        .await;
    world.member.wait_for(resource, |resource| text(&resource["reason"]).contains(&mark)).await
}

fn rows(changes: &Value) -> Value {
    changes
        .as_array()
        .unwrap()
        .iter()
        .map(|change| json!([change["path"], change["live"], change["proposed"]]))
        .collect()
}

async fn a_value_in_an_equal_form_is_no_drift_and_blocks_no_change() {
    let (world, offering) = widgets("exposeSpec: true").await;
    let inputs = "{prune: false, retries: 0, note: '', interval: 4h, memory: 1024Mi, zones: [a, b], users: [{login: a}, {login: b}]}";
    let resource = world.deliver(&offering, "one", yaml(inputs)).await;
    let rewritten = "{prune: null, retries: null, note: null, interval: 4h0m0s, memory: 1Gi, zones: [b, a], users: [{login: b}, {login: a}]}";
    world.edit("one", "rewriter", yaml(rewritten)).await;
    assert_eq!(observed(&world, &resource, "one").await["drift"], json!([]));
    assert_eq!(
        world.done(world.member.patch(&resource, json!({"inputs": {}})).await).await["unchanged"],
        true
    );

    let changed = world.done(world.member.patch(&resource, json!({"inputs": {"note": "b"}})).await).await;
    assert_eq!(changed["live_changes"], json!([]));
    assert_eq!(world.kubectl.get(&world.widget("one")).await["spec"]["note"], "b");

    world.edit("one", "rewriter", yaml("{interval: 4h0m0s, memory: 1Gi}")).await;
    let changed =
        world.done(world.member.patch(&resource, yaml("inputs: {interval: 6h, memory: null}")).await).await;
    assert_eq!(
        rows(&changed["live_changes"]),
        json!([["spec.interval", "4h0m0s", "6h"], ["spec.memory", "1Gi", null]])
    );
    let spec = &world.kubectl.get(&world.widget("one")).await["spec"];
    assert_eq!(json!([spec["interval"], spec["memory"]]), json!(["6h", null]));
}

async fn a_value_set_in_place_of_an_unset_input_is_drift() {
    let (world, offering) = widgets("exposeSpec: true").await;
    let resource = world.deliver(&offering, "one", yaml("{zones: [a], users: [{login: a}]}")).await;
    observed(&world, &resource, "one").await;
    world.edit("one", "operator", json!({"memory": "1Gi"})).await;
    assert_eq!(observed(&world, &resource, "one").await["drift"], json!([]));

    let by_hand = yaml("{copy: {to: [other]}, zones: [b, a], users: [{login: b}, {login: a}]}");
    world.edit("one", "kubectl-patch", by_hand.clone()).await;
    let drift = observed(&world, &resource, "one").await["drift"].clone();
    assert_eq!(each(&drift, "path"), ["spec.users[0]", "spec.zones", "spec.copy.to"]);
    assert_eq!(
        json!([drift[2]["approved"], drift[2]["live"], drift[2]["manager"]]),
        json!([null, ["other"], "kubectl-patch"])
    );
    assert!(text(&drift[2]["changed_at"]).parse::<chrono::DateTime<chrono::Utc>>().is_ok());
    let shown = world.member.page(&resource).await.shown("main");
    assert_has(&shown, "Changed with the tool kubectl-patch");
    assert_has(&shown, "The cluster's audit log names the person.");

    let refusal = world.member.patch(&resource, yaml("inputs: {copy: {to: [mine]}}")).await;
    assert_has(refusal.expect_problem(409, "contested_field"), "kubectl-patch manages spec.copy.to");
    let reverted = world.done(world.member.post(&format!("{resource}/reapply"), json!({})).await).await;
    assert_eq!(each(&reverted["live_changes"], "path"), ["spec.zones", "spec.users[0]", "spec.copy.to"]);
    let expected = yaml("{memory: 1Gi, tier: basic, zones: [a], users: [{login: a, role: reader}]}");
    assert_eq!(world.kubectl.get(&world.widget("one")).await["spec"], expected);
    assert_eq!(observed(&world, &resource, "one").await["drift"], json!([]));

    world.edit("one", "kubectl-patch", by_hand).await;
    let accepted = world.done(world.member.post(&format!("{resource}/accept-drift"), json!({})).await).await;
    assert_eq!(accepted["live_changes"], json!([]));
    assert_eq!(accepted["inputs"]["copy"], json!({"to": ["other"]}));
    assert_eq!(each(&accepted["inputs"]["users"], "login"), ["b", "a"]);
    assert_eq!(observed(&world, &resource, "one").await["drift"], json!([]));

    // What was accepted is Automat's from then on, although the tool that set it still manages it too.
    world
        .done(
            world
                .member
                .patch(&resource, yaml("inputs: {copy: null, zones: [a], users: [{login: a}]}"))
                .await,
        )
        .await;
    assert_eq!(world.kubectl.get(&world.widget("one")).await["spec"], expected);
}

async fn reviews_and_approvals_show_live_changes_and_the_request_keeps_them() {
    let (world, offering) = widgets(
        "{exposeSpec: true, approvals: [{when: inputs.retries > 8, by: team}],
          cautions: [{when: previous.retries == 7, message: It was seven.}],
          actions: [{name: shrink, patch: {set: [{path: spec.memory, value: 1Mi}]}}]}",
    )
    .await;
    let resource = world.deliver(&offering, "one", json!({"retries": 1, "note": "a"})).await;
    world.edit("one", "kubectl-edit", json!({"retries": 5})).await;

    let change = json!({"inputs": {"retries": 9}, "overwrite": true});
    let plan = world.member.patch(&format!("{resource}?dry_run=true"), change.clone()).await.expect(200);
    assert_eq!(
        plan["live_changes"],
        json!([{"object": "Widget one", "path": "spec.retries", "live": 5, "proposed": 9}])
    );
    assert_has(
        world.member.page(&format!("{resource}/reapply")).await.shown("#live-changes"),
        "spec.retries 5 1",
    );
    let form = world.member.page(&format!("{resource}/edit?retries=9")).await.form().with("overwrite", "on");
    let review = world.member.press(&form, "review").await;
    assert_has(review.shown("#live-changes"), "spec.retries 5 9");
    world.edit("one", "kubectl-edit", json!({"retries": 6})).await;
    let again = world.member.press(&review.form(), "submit").await;
    assert_has(again.shown("main"), "changed while you were looking");

    let request = world.member.patch(&resource, change).await.expect(202);
    assert_eq!(rows(&request["live_changes"]), json!([["spec.retries", 6, 9]]));
    world.edit("one", "kubectl-edit", json!({"retries": 7})).await;
    assert_has(world.approver.page(&at(&request, "")).await.shown("#live-changes"), "spec.retries 7 9");
    let now = world.approver.get(&at(&request, "")).await.expect(200);
    assert_eq!(
        json!([rows(&now["live_changes"]), now["cautions"]]),
        json!([[["spec.retries", 7, 9]], ["It was seven."]])
    );
    world.approver.post(&at(&request, "approve"), json!({})).await.expect(200);
    assert_eq!(
        rows(&world.state(&request, "delivered").await["live_changes"]),
        json!([["spec.retries", 7, 9]])
    );
    assert_has(
        world.member.page(&at(&request, "")).await.shown("#live-changes"),
        "Live values that it changed",
    );

    observed(&world, &resource, "one").await;
    world.edit("one", "operator", json!({"memory": "4Gi"})).await;
    let acted = world.act(&resource, "shrink", json!({})).await.expect(202);
    assert_eq!(rows(&acted["live_changes"]), json!([["spec.memory", "4Gi", "1Mi"]]));
}

async fn notes_and_cautions_read_live_values() {
    let (world, offering) = widgets(
        "
fields: [{name: keep, path: spec.interval}, {name: gigabytes, default: 1, from: 'int(quantity(object.spec.memory) / 1e9)'}]
set: [{path: spec.memory, expr: string(inputs.gigabytes) + 'G'}]
cautions: [{when: inputs.gigabytes < previous.gigabytes, message: It shrinks.}]
notes: [{beforeDelete: true, expr: \"'Kept for ' + inputs.?keep.orValue('30d') + ', with ' + string(inputs.gigabytes) + ' GB.'\"}]",
    )
    .await;
    let resource = world.deliver(&offering, "one", json!({})).await;
    world.edit("one", "kubectl-patch", json!({"interval": "1h", "memory": "8G"})).await;
    until!(
        world
            .member
            .page(&format!("{resource}/delete"))
            .await
            .shown("main")
            .contains("Kept for 1h, with 8 GB.")
    );
    let plan = world.member.post(&format!("{resource}/reapply?dry_run=true"), json!({})).await.expect(200);
    assert_eq!(plan["cautions"][0], "It shrinks.");
    let accepted = world.done(world.member.post(&format!("{resource}/accept-drift"), json!({})).await).await;
    assert_eq!(accepted["inputs"], json!({"gigabytes": 8, "keep": "1h"}));
}
