//! Changing and deleting resources that exist.

use reqwest::Method;

use crate::support::*;

tests![
    a_change_is_planned_approved_kept_and_rolled_back,
    of_two_changes_one_wins_and_others_fields_are_named,
    the_edit_form_keeps_what_is_locked_and_shows_the_plan,
    admins_update_what_is_behind_its_offering,
    what_is_protected_or_in_use_stays,
];

const SPEC: &str = "{type: object, properties: {storage: {type: string}, note: {type: string}, tier: {type: string}, uses: {type: string},
    zone: {type: string, x-kubernetes-validations: [{rule: self == oldSelf}]}, region: {type: string}}}";
const OFFERING: &str = "
fields:
  - {name: storage, path: spec.storage, default: 10Gi}
  - {name: note, path: spec.note}
  - {name: zone, path: spec.zone}
  - {name: region, path: spec.region, immutable: true}
  - {name: twin, default: false}
companions: [{name: twin, when: inputs.twin, target: {apiVersion: WORLD.example.com/v1, kind: Widget}}]
rules: [{expr: '!has(previous.storage) || quantity(inputs.storage) >= quantity(previous.storage)', field: storage, message: Storage only grows.}]
approvals: [{when: inputs.twin}]
cost: {monthly: 'quantity(inputs.storage) / quantity(\"1Gi\")'}";

async fn world_with_widget(inputs: Value) -> (World, String) {
    let world = World::new().await;
    world.define_widget(SPEC).await;
    let resource = world.deliver(&world.offer("widget", OFFERING).await, "one", inputs).await;
    (world, resource)
}

async fn a_change_is_planned_approved_kept_and_rolled_back() {
    let (world, resource) = world_with_widget(json!({"note": "first", "zone": "a"})).await;
    let change = async |inputs: Value| world.member.patch(&resource, json!({"inputs": inputs})).await;
    let errors = change(json!({"storage": "5Gi", "zone": "b", "region": "north"})).await.errors();
    assert_eq!(errors["storage"], "Storage only grows.");
    assert_has(text(&errors["zone"]), "cannot be changed. Leave it a");
    assert_has(text(&errors["region"]), "cannot be changed. Leave it unset");

    let wanted = json!({"note": null, "twin": true, "storage": "20Gi"});
    let plan =
        world.member.patch(&format!("{resource}?dry_run=true"), json!({"inputs": wanted})).await.expect(200);
    assert_eq!(
        (&plan["needs_approval"], &plan["monthly_cost"], &plan["changes"]["monthly_cost_before"]),
        (&json!(true), &json!(20.0), &json!(10.0))
    );
    assert_eq!(each(&plan["changes"]["objects"], "fate"), ["changed", "added"]);
    assert_eq!(
        plan["changes"]["objects"][0]["fields"],
        json!([{"path": "spec.storage", "before": "10Gi", "after": "20Gi"}, {"path": "spec.note", "before": "first", "after": null}])
    );

    world
        .report("one", json!({"observedGeneration": 1, "conditions": [{"type": "Ready", "status": "True"}]}))
        .await;
    world.health(&resource, "ready").await;
    let request = change(wanted).await.expect(202);
    assert_eq!((&request["operation"], &request["state"]), (&json!("update"), &json!("awaiting_approval")));
    assert_eq!(world.kubectl.get(&world.widget("one")).await["spec"]["storage"], "10Gi");
    world.approver.post(&at(&request, "approve"), json!({})).await.expect(200);
    world.state(&request, "delivered").await;
    let changed = world.member.get(&resource).await.expect(200);
    assert_eq!((&changed["revision"], &changed["health"]), (&json!(2), &json!("progressing")));
    assert_eq!(
        world.kubectl.get(&world.widget("one")).await["spec"],
        json!({"storage": "20Gi", "zone": "a"})
    );

    world.member.post(&format!("{resource}/protect"), json!({})).await.expect(202);
    change(json!({"twin": false})).await.expect_problem(409, "protected");
    world.member.post(&format!("{resource}/protect"), json!({"protected": false})).await.expect(202);

    // The whole inputs: what they leave out goes back to its default.
    let whole = json!({"inputs": {"storage": "20Gi", "zone": "a", "note": "third"}}).to_string();
    let request = world.done(world.member.call(Method::PUT, &resource, whole).await).await;
    assert_eq!(each(&request["changes"]["objects"], "fate"), ["changed", "removed"]);
    assert_eq!(each(&world.kubectl.get(&world.widget("")).await, "metadata").len(), 1);

    let roll_back =
        async |to: i32| world.member.post(&format!("{resource}/roll-back"), json!({"to": to})).await;
    assert_eq!(roll_back(1).await.errors()["storage"], "Storage only grows.");
    assert_has(text(&roll_back(9).await.errors()["to"]), "no revision 9");
    let form = world.member.page(&format!("{resource}/revisions")).await.form();
    let request = world.member.get(world.member.press(&form, "").await.header("location")).await.expect(200);
    assert_eq!(
        (&request["state"], &request["revision"], &request["inputs"]["twin"]),
        (&json!("awaiting_approval"), &json!(4), &json!(true))
    );
    world.approver.post(&at(&request, "reject"), json!({})).await.expect(200);
    assert_eq!(
        each(&world.member.get(&format!("{resource}/revisions")).await.expect(200), "revision"),
        [3, 2, 1]
    );

    world
        .kubectl
        .patch(&format!("team {}", world.team), json!({"spec": {"quota": {"monthlyCost": 25}}}))
        .await;
    until!(world.member.get("/teams").await.text.contains("\"limit\":25"));
    change(json!({"storage": "30Gi"})).await.expect_problem(409, "quota_exceeded");
    world.done(change(json!({"storage": "25Gi"})).await).await;
}

async fn of_two_changes_one_wins_and_others_fields_are_named() {
    let (world, resource) = world_with_widget(json!({"note": "first"})).await;
    let racing = (0..6)
        .map(|n| world.member.patch(&resource, json!({"inputs": {"note": format!("n{n}")}, "revision": 1})));
    let (won, lost): (Vec<_>, Vec<_>) =
        futures::future::join_all(racing).await.into_iter().partition(|reply| reply.status == 202);
    assert_eq!((won.len(), lost.iter().filter(|reply| reply.status == 409).count()), (1, 5));
    let winner = world.state(&won[0].json, "delivered").await;
    assert_eq!(world.kubectl.get(&world.widget("one")).await["spec"]["note"], winner["inputs"]["note"]);
    world
        .member
        .patch(&resource, json!({"inputs": {}, "revision": 1}))
        .await
        .expect_problem(409, "stale_revision");

    let change = async |inputs: Value, overwrite: bool| {
        world.member.patch(&resource, json!({"inputs": inputs, "overwrite": overwrite})).await
    };
    let meddle =
        async |note: &str| world.kubectl.patch(&world.widget("one"), json!({"spec": {"note": note}})).await;
    meddle("theirs").await;
    for inputs in [json!({"note": "mine"}), json!({"note": null}), json!({"storage": "11Gi"})] {
        assert_has(
            change(inputs, false).await.expect_problem(409, "contested_field"),
            "kubectl-patch manages spec.note",
        );
    }
    // What was kept is ours again.
    world.done(world.member.post(&format!("{resource}/accept-drift"), json!({})).await).await;
    world.done(change(json!({"note": "mine"}), false).await).await;

    world.pause(true).await;
    let queued = change(json!({"note": "queued"}), false).await.expect(202);
    meddle("meanwhile").await;
    world.pause(false).await;
    assert_eq!(world.state(&queued, "failed").await["error"]["code"], "contested_field");
    assert_eq!(world.kubectl.get(&world.widget("one")).await["spec"]["note"], "meanwhile");
    world.done(change(json!({"note": null}), true).await).await;
    assert_eq!(world.kubectl.get(&world.widget("one")).await["spec"], json!({"storage": "10Gi"}));
}

async fn the_edit_form_keeps_what_is_locked_and_shows_the_plan() {
    let (world, resource) = world_with_widget(json!({"note": "first", "zone": "a"})).await;
    let page = world.member.page(&format!("{resource}/edit")).await;
    assert_eq!(page.texts(".locked label"), ["Zone", "Region"]);
    assert_eq!((page.form().value("inputs.note"), page.form().value("inputs.zone")), (Some("first"), None));
    let review = world.member.press(&page.form().with("inputs.storage", "12Gi"), "review").await;
    assert_has(review.shown("#changes"), "Storage 10Gi 12Gi");
    assert_eq!(review.shown("#cost-change"), "It costs $2 a month more: $12 instead of $10.");
    let request = world
        .member
        .get(world.member.press(&review.form(), "submit").await.header("location"))
        .await
        .expect(200);
    assert_eq!(
        world.state(&request, "delivered").await["inputs"],
        json!({"storage": "12Gi", "note": "first", "zone": "a", "twin": false})
    );

    let stale = world
        .member
        .press(&page.form().with("inputs.note", "typed").with("inputs.storage", "12Gi"), "review")
        .await;
    assert_has(stale.shown("#stale"), "it is at revision 2 now");
    assert_eq!((stale.status, stale.form().value("inputs.note")), (409, Some("typed")));
}

async fn admins_update_what_is_behind_its_offering() {
    let (world, first) = world_with_widget(json!({"note": "plain"})).await;
    let offering = format!("widget-{}", world.id);
    world.deliver(&offering, "two", json!({"note": "special"})).await;
    world.deliver(&offering, "three", json!({"note": "banned"})).await;
    let changed = json!({"title": "Renamed", "set": [{"path": "spec.tier", "expr": "inputs.note == 'special' ? null : 'gold'"}],
        "rules": [{"expr": "inputs.note != 'banned'", "message": "Not that."}]});
    world.kubectl.patch(&format!("offering {offering}"), json!({"spec": changed})).await;
    let behind =
        world.admin.wait_for("/resources?behind=true", |list| each(list, "name") == ["three", "one"]).await;
    assert_eq!(
        each(&behind, "behind"),
        ["Its inputs no longer fit the offering. Not that.", "An update changes spec.tier."]
    );
    assert_has(world.admin.page("/admin").await.shown("#behind"), "Renamed 2 to update");

    let raised = world.admin.post(&format!("/offerings/{offering}/updates"), json!({})).await.expect(200);
    assert_eq!(each(&raised, "refusal"), [json!("Not that."), json!(null)]);
    world.member.wait_for(&first, |resource| resource["revision"] == 2 && resource["behind"].is_null()).await;
    assert_eq!(world.kubectl.get(&world.widget("one")).await["spec"]["tier"], "gold");
}

async fn what_is_protected_or_in_use_stays() {
    let (world, used) = world_with_widget(json!({})).await;
    let user = world
        .offer("user", "{fields: [{name: uses, path: spec.uses, pick: {offering: widget-WORLD}}]}")
        .await;
    let protect = async |protected: bool| {
        world.member.post(&format!("{used}/protect"), json!({"protected": protected})).await
    };
    assert_eq!(protect(true).await.expect(202)["state"], "delivered");
    for path in [used.clone(), format!("{used}?orphan=true")] {
        world.admin.delete(&path).await.expect_problem(409, "protected");
    }
    protect(false).await.expect(202);

    // An open request counts already, and so does the resource afterwards.
    world.pause(true).await;
    let request = world.try_request(&user, "app", json!({"uses": "one"})).await.expect(202);
    assert_has(world.member.delete(&used).await.expect_problem(409, "in_use"), "/app");
    world.pause(false).await;
    world.state(&request, "delivered").await;
    assert_has(world.member.page(&used).await.shown("#users"), "app");
    assert_has(world.member.page(&format!("{used}/delete")).await.shown("[role=alert]"), "in use by");
    world.done(world.member.patch(&resource_of(&request), json!({"inputs": {"uses": null}})).await).await;

    world
        .kubectl
        .patch(&world.widget("one"), json!({"metadata": {"finalizers": ["example.com/slow"]}}))
        .await;
    world.pause(true).await;
    let deletion = world.member.delete(&used).await.expect(202);
    assert_has(
        world.try_request(&user, "late", json!({"uses": "one"})).await.expect_problem(409, "wrong_state"),
        "being deleted",
    );
    protect(true).await.expect_problem(409, "open_request");
    world.pause(false).await;
    world.state(&deletion, "delivered").await;
    world.move_clock("6 minutes").await;
    world
        .member
        .wait_for(&used, |resource| {
            resource["deletion_hangs"] == true && text(&resource["reason"]).contains("example.com/slow")
        })
        .await;
    assert_has(world.admin.page("/admin").await.shown("#unhealthy"), "one");
}
