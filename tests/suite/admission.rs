//! One admission check for every route: retries, late approvals, actions, drift and empty updates.

use crate::support::*;

tests![
    a_retry_meets_todays_policy,
    a_retried_change_and_action_meet_todays_policy,
    an_action_that_failed_halfway_is_retried_from_where_it_began,
    the_last_approval_repeats_the_hard_checks,
    the_last_approval_reads_the_live_state_of_a_protected_resource,
    a_retry_runs_a_new_check_and_the_hard_checks_follow_it,
    passed_checks_read_the_live_state_of_a_protected_resource,
    a_retry_meets_todays_picks,
    an_action_requests_nothing_on_a_closed_cluster,
    an_action_that_deletes_meets_the_guards_of_a_delete,
    a_change_needs_the_approval_of_the_action_that_makes_it,
    a_new_postgres_version_needs_approval_on_every_route[Corpus],
    reverting_drift_gives_the_cautions_of_the_same_change,
    protection_covers_destructive_changes,
    a_bulk_update_destroys_no_data,
    every_refusal_for_quota_is_audited,
    an_open_request_is_linked_and_can_be_cancelled_to_go_on,
    an_update_that_changes_nothing_makes_no_revision,
    the_inbox_lists_what_its_owner_can_decide,
    the_inbox_follows_groups_too,
];

const WIDGET: &str = "{type: object, properties: {size: {type: integer}, tier: {type: string}}}";
const OFFERING: &str = "
fields: [{name: size, path: spec.size, default: 1}, {name: twin, default: false}]
companions: [{name: twin, when: inputs.twin, target: {apiVersion: WORLD.example.com/v1, kind: Widget}}]
cost: {monthly: inputs.size * 10}
actions:
  - {name: clone, request: {}}
  - {name: resize, fields: [{name: to, path: spec.size}], patch: {}}
  - {name: drop, delete: {apiVersion: WORLD.example.com/v1, kind: Widget, name: name + '-twin'}}
";

async fn world_with(more: &str) -> (World, String) {
    let world = World::new().await;
    world.define_widget(WIDGET).await;
    let offering = world.offer("widget", &format!("{OFFERING}{more}")).await;
    (world, offering)
}

/// Merges `spec` into the offering, and waits until the portal has the result.
async fn edit(world: &World, offering: &str, spec: Value) {
    world.kubectl.patch(&format!("offering {offering}"), json!({"spec": spec})).await;
    world.condition(&format!("offering {offering}"), "Ready").await;
}

async fn remove(world: &World, offering: &str) {
    world.kubectl.run(&format!("delete offering {offering}")).await;
    until!(world.admin.get(&format!("/offerings/{offering}")).await.status == 404);
}

/// Applies a copy of a shipped offering, with `patch` merged into its spec. Gives the copy's name.
async fn offer_shipped(world: &World, name: &str, patch: Value) -> String {
    let file = format!("{}/deploy/offerings/{name}.yaml", env!("CARGO_MANIFEST_DIR"));
    let documents = automat::catalog::yaml::documents(&std::fs::read_to_string(file).unwrap()).unwrap();
    let mut spec = documents[0]["spec"].clone();
    json_patch::merge(&mut spec, &patch);
    world.offer("copy", &spec.to_string()).await
}

/// A create that failed because someone else took its name, which is free again.
async fn failed_create(world: &World, offering: &str, name: &str) -> Value {
    world.pause(true).await;
    let request = world.try_request(offering, name, json!({})).await.expect(202);
    world.apply(&format!("{{apiVersion: WORLD.example.com/v1, kind: Widget, metadata: {{name: {name}, namespace: team-pay-WORLD}}}}")).await;
    world.pause(false).await;
    world.state(&request, "failed").await;
    world.kubectl.run(&format!("delete {}", world.widget(name))).await;
    until!(world.sql(&format!("select count(*) from objects where name = '{name}'")).await == "0");
    request
}

async fn a_retry_meets_todays_policy() {
    let (world, offering) = world_with("").await;
    let request = failed_create(&world, &offering, "one").await;
    let retry = async || world.member.post(&at(&request, "retry"), json!({})).await;

    edit(
        &world,
        &offering,
        json!({"rules": [{"expr": "inputs.size > 1", "field": "size", "message": "Too small."}]}),
    )
    .await;
    assert_eq!(retry().await.errors()["size"], "Too small.");
    edit(&world, &offering, json!({"rules": null, "teams": [world.other_team]})).await;
    assert_has(retry().await.expect_problem(403, "forbidden"), "not on offer");
    remove(&world, &offering).await;
    assert_has(retry().await.expect_problem(409, "offering_not_ready"), "no longer in the catalog");
    assert_eq!(world.member.get(&at(&request, "")).await.json["state"], "failed");

    world.offer("widget", &format!("{OFFERING}approvals: [{{by: team}}]")).await;
    let retried = retry().await.expect(200);
    assert_eq!(
        (&retried["state"], &retried["manifests"]),
        (&json!("awaiting_approval"), &request["manifests"])
    );
    assert_eq!(each(&world.approver.get("/approvals").await.json, "id"), [request["id"].clone()]);
    assert!(world.kubectl.get(&world.widget("one")).await.is_null());

    // The approval still counts after a second failure, and the new requirement is added to it.
    world.pause(true).await;
    world.approver.post(&at(&request, "approve"), json!({})).await.expect(200);
    world.apply("{apiVersion: WORLD.example.com/v1, kind: Widget, metadata: {name: one, namespace: team-pay-WORLD}}").await;
    world.pause(false).await;
    world.state(&request, "failed").await;
    world.kubectl.run(&format!("delete {}", world.widget("one"))).await;
    until!(world.sql("select count(*) from objects").await == "0");
    edit(&world, &offering, json!({"approvals": [{"by": "team"}, {"by": "platform"}]})).await;
    assert_eq!(retry().await.expect(200)["approvals_left"], json!({"team": 0, "platform": 1}));
    world.admin.post(&at(&request, "approve"), json!({})).await.expect(200);
    world.state(&request, "delivered").await;
    assert_eq!(world.miscounted().await, "");
}

async fn a_retried_change_and_action_meet_todays_policy() {
    let (world, offering) = world_with("").await;
    let resource = world.deliver(&offering, "one", json!({})).await;
    world.pause(true).await;
    let action = world.act(&resource, "resize", json!({"to": 5})).await.expect(202);
    world.kubectl.patch(&world.widget("one"), json!({"spec": {"size": 2}})).await;
    world.pause(false).await;
    assert_eq!(world.state(&action, "failed").await["error"]["code"], "contested_field");
    let retry = async || world.member.post(&at(&action, "retry"), json!({})).await;

    edit(&world, &offering, json!({"rules": [{"expr": "inputs.size <= object.spec.size", "field": "size", "message": "No growth."}]})).await;
    assert_eq!(retry().await.errors()["size"], "No growth.");
    let resize = |more: Value| {
        let mut action =
            json!({"name": "resize", "fields": [{"name": "to", "path": "spec.size"}], "patch": {}});
        json_patch::merge(&mut action, &more);
        json!({"rules": null, "actions": [action]})
    };
    edit(
        &world,
        &offering,
        resize(json!({"rules": [{"expr": "inputs.to < 5", "field": "to", "message": "Too far."}]})),
    )
    .await;
    assert_eq!(retry().await.errors()["to"], "Too far.");
    edit(&world, &offering, resize(json!({"fields": [{"name": "to", "path": "spec.size", "maximum": 3}]})))
        .await;
    assert_has(text(&retry().await.errors()["to"]), "3");
    edit(
        &world,
        &offering,
        resize(json!({"approvals": [{"when": "inputs.to == 5 && 'payments' in requester.groups"}]})),
    )
    .await;
    // The conditions see the original requester, whoever retries.
    assert_eq!(
        world.admin.post(&at(&action, "retry"), json!({})).await.expect(200)["state"],
        "awaiting_approval"
    );
}

async fn an_action_that_failed_halfway_is_retried_from_where_it_began() {
    let (world, offering) =
        world_with("cautions: [{when: inputs.size > previous.size, message: It grows.}]").await;
    let grow = json!({"name": "grow", "fields": [{"name": "to", "path": "spec.size"}], "rules": [{"expr": "inputs.to > previous.size"}], "patch": {}});
    edit(&world, &offering, json!({"actions": [grow]})).await;
    let resource = world.deliver(&offering, "one", json!({"twin": true})).await;
    world.pause(true).await;
    let action = world.act(&resource, "grow", json!({"to": 2})).await.expect(202);
    world.kubectl.run(&format!("delete {}", world.widget("one-twin"))).await;
    world.pause(false).await;
    assert_eq!(world.state(&action, "failed").await["error"]["code"], "object_missing");
    assert_eq!(world.member.get(&resource).await.json["inputs"]["size"], 2);

    edit(&world, &offering, json!({"approvals": [{"when": "inputs.size != previous.size"}]})).await;
    let retried = world.member.post(&at(&action, "retry"), json!({})).await.expect(200);
    assert_eq!(
        (&retried["state"], &retried["cautions"]),
        (&json!("awaiting_approval"), &json!(["It grows."]))
    );
    world.approver.post(&at(&action, "reject"), json!({})).await.expect(200);
    assert_has(world.member.page(&at(&action, "")).await.shown(".status"), "delivered before stay");
}

async fn the_last_approval_reads_the_live_state_of_a_protected_resource() {
    let policy = "approvals: [{operations: [update]}]\ncautions: [{when: inputs.size < previous.size, message: It shrinks., destructive: true}]";
    let (world, offering) = world_with(policy).await;
    let resource = world.deliver(&offering, "one", json!({})).await;
    world.member.post(&format!("{resource}/protect"), json!({})).await.expect(202);
    let change =
        world.member.patch(&resource, json!({"inputs": {"size": 2}, "overwrite": true})).await.expect(202);
    world.kubectl.patch(&world.widget("one"), json!({"spec": {"size": 5}})).await;
    world.approver.post(&at(&change, "approve"), json!({})).await.expect_problem(409, "protected");
    world.kubectl.patch(&world.widget("one"), json!({"spec": {"size": 1}})).await;
    world.approver.post(&at(&change, "approve"), json!({})).await.expect(200);
}

async fn a_retry_runs_a_new_check_and_the_hard_checks_follow_it() {
    let (world, offering) = world_with("").await;
    let request = failed_create(&world, &offering, "one").await;
    let target = json!({"apiVersion": format!("{}.example.com/v1", world.id), "kind": "Widget"});
    edit(&world, &offering, json!({"checks": [{"name": "lint", "target": target}]})).await;
    assert_eq!(world.member.post(&at(&request, "retry"), json!({})).await.expect(200)["state"], "checking");
    let mut widgets;
    until!({
        widgets = each(&world.kubectl.get(&world.widget("")).await, "metadata");
        widgets.len() == 1
    });
    remove(&world, &offering).await;
    world.report(text(&widgets[0]["name"]), json!({"phase": "Succeeded"})).await;
    let error = world.state(&request, "failed").await["error"].clone();
    assert_eq!(error["code"], "no_longer_allowed");
    assert_has(text(&error["message"]), "no longer in the catalog");
}

async fn passed_checks_read_the_live_state_of_a_protected_resource() {
    let cautions = "cautions: [{when: inputs.size < previous.size, message: It shrinks., destructive: true}]";
    let (world, offering) = world_with(cautions).await;
    let resource = world.deliver(&offering, "one", json!({})).await;
    world.member.post(&format!("{resource}/protect"), json!({})).await.expect(202);
    let target = json!({"apiVersion": format!("{}.example.com/v1", world.id), "kind": "Widget"});
    edit(&world, &offering, json!({"checks": [{"name": "lint", "target": target}]})).await;
    let change =
        world.member.patch(&resource, json!({"inputs": {"size": 2}, "overwrite": true})).await.expect(202);
    let mut check;
    until!({
        let widgets = each(&world.kubectl.get(&world.widget("")).await, "metadata");
        check = widgets.into_iter().find(|widget| widget["name"] != "one");
        check.is_some()
    });
    world.kubectl.patch(&world.widget("one"), json!({"spec": {"size": 5}})).await;
    world.report(text(&check.unwrap()["name"]), json!({"phase": "Succeeded"})).await;
    let error = world.state(&change, "failed").await["error"].clone();
    assert_eq!(error["code"], "no_longer_allowed");
    assert_has(text(&error["message"]), "It shrinks.");
    assert_eq!(world.kubectl.get(&world.widget("one")).await["spec"]["size"], 5);
}

async fn a_retry_meets_todays_picks() {
    let world = World::new().await;
    world.define_widget(WIDGET).await;
    let fields = |tiers: &str| json!({"fields": [{"name": "tier", "path": "spec.tier", "default": "gold", "pick": {"expr": tiers}}]});
    let offering = world.offer("widget", &fields("['gold', 'silver']").to_string()).await;
    let request = failed_create(&world, &offering, "one").await;
    let retry = async || world.member.post(&at(&request, "retry"), json!({})).await;
    edit(&world, &offering, fields("['silver']")).await;
    assert_has(text(&retry().await.errors()["tier"]), "silver");
    edit(&world, &offering, fields("['gold']")).await;
    retry().await.expect(200);
    world.state(&request, "delivered").await;
}

async fn the_last_approval_repeats_the_hard_checks() {
    let (world, offering) = world_with("approvals: [{operations: [update]}, {when: inputs.size > 1}]").await;
    let resource = world.deliver(&offering, "one", json!({"twin": true})).await;
    let protect = async |protected: bool| {
        world.member.post(&format!("{resource}/protect"), json!({"protected": protected})).await
    };
    let approve = async |request: &Value| world.approver.post(&at(request, "approve"), json!({})).await;

    let change = world.member.patch(&resource, json!({"inputs": {"twin": false}})).await.expect(202);
    protect(true).await.expect(202);
    assert_has(approve(&change).await.expect_problem(409, "protected"), "a part of a protected resource");
    assert_eq!(world.kubectl.get(&world.widget("one-twin")).await["kind"], "Widget");

    // In the other order, protection is refused, because nothing would stop the approved change.
    protect(false).await.expect(202);
    world.pause(true).await;
    approve(&change).await.expect(200);
    protect(true).await.expect_problem(409, "open_request");
    world.pause(false).await;
    world.state(&change, "delivered").await;

    let create = world.try_request(&offering, "two", json!({"size": 2})).await.expect(202);
    remove(&world, &offering).await;
    assert_has(approve(&create).await.expect_problem(409, "offering_not_ready"), "no longer in the catalog");
    let waiting = world.member.get(&at(&create, "")).await.json;
    assert_eq!((&waiting["state"], &waiting["decisions"]), (&json!("awaiting_approval"), &json!([])));
    assert!(world.kubectl.get(&world.widget("two")).await.is_null());
    world.offer("widget", OFFERING).await;
    approve(&create).await.expect(200);
    world.state(&create, "delivered").await;
}

async fn an_action_requests_nothing_on_a_closed_cluster() {
    let (world, offering) = world_with("").await;
    let resource = world.deliver(&offering, "one", json!({})).await;
    world.kubectl.patch(&format!("team {}", world.team), json!({"spec": {"clusters": ["elsewhere"]}})).await;
    world.member.wait_for("/teams", |teams| teams["items"][0]["clusters"] == json!([])).await;
    world.try_request(&offering, "two", json!({})).await.expect_problem(403, "forbidden");
    assert_has(
        world.act(&resource, "clone", json!({})).await.expect_problem(403, "forbidden"),
        "cluster local",
    );
    assert_eq!(each(&world.member.get("/resources").await.json, "name"), ["one"]);
}

async fn an_action_that_deletes_meets_the_guards_of_a_delete() {
    let (world, offering) = world_with("approvals: [{by: platform, operations: [delete]}]").await;
    let resource = world.deliver(&offering, "one", json!({"twin": true})).await;
    let dry_run =
        async || world.member.post(&format!("{resource}/actions/drop?dry_run=true"), json!({})).await;
    assert_eq!(each(&dry_run().await.expect(200)["approvals"], "by"), ["platform"]);
    world.member.post(&format!("{resource}/protect"), json!({})).await.expect(202);
    dry_run().await.expect_problem(409, "protected");
    let delete = json!({"apiVersion": format!("{}.example.com/v1", world.id), "kind": "Widget", "name": "name + '-twin'", "recreated": true});
    edit(&world, &offering, json!({"actions": [{"name": "drop", "delete": delete}]})).await;
    assert_eq!(dry_run().await.expect(200)["needs_approval"], false);
}

async fn a_change_needs_the_approval_of_the_action_that_makes_it() {
    let (world, offering) = world_with("").await;
    let resource = world.deliver(&offering, "one", json!({})).await;
    let resize = json!({"name": "resize", "fields": [{"name": "to", "path": "spec.size"}], "approvals": [{"when": "inputs.to > 3"}], "patch": {}});
    edit(&world, &offering, json!({"actions": [resize]})).await;
    let change = async |inputs: Value| {
        world.member.patch(&format!("{resource}?dry_run=true"), json!({"inputs": inputs})).await.expect(200)
    };
    for (inputs, needs_approval) in
        [(json!({"size": 4}), true), (json!({"size": 3}), false), (json!({"twin": true}), false)]
    {
        assert_eq!(change(inputs).await["needs_approval"], needs_approval);
    }
    world.kubectl.patch(&world.widget("one"), json!({"spec": {"size": 9}})).await;
    let accept = world.member.post(&format!("{resource}/accept-drift"), json!({})).await.expect(202);
    assert_eq!(accept["state"], "awaiting_approval");
}

async fn a_new_postgres_version_needs_approval_on_every_route() {
    let world = World::new().await;
    // The real schema, in a group of this test's own, so that other tests' portals do not see the kind.
    let file = std::fs::read_dir(corpus("crds"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .find(|path| path.to_string_lossy().contains("clusters.postgresql.cnpg.io"));
    let crd = yaml(&std::fs::read_to_string(file.unwrap()).unwrap());
    world
        .define_widget(
            &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"].to_string(),
        )
        .await;
    let file = format!("{}/deploy/offerings/postgres-cluster.yaml", env!("CARGO_MANIFEST_DIR"));
    let shipped =
        &automat::catalog::yaml::documents(&std::fs::read_to_string(file).unwrap()).unwrap()[0]["spec"];
    let named = |list: &str, names: &[&str]| -> Value {
        shipped[list]
            .as_array()
            .unwrap()
            .iter()
            .filter(|item| names.contains(&text(&item["name"])))
            .cloned()
            .collect()
    };
    let patch = json!({
        "target": {"apiVersion": "WORLD.example.com/v1", "kind": "Widget"}, "companions": null, "related": null, "presets": null,
        "fields": named("fields", &["version", "replicas", "storage"]), "actions": named("actions", &["upgrade"]),
        // The others read inputs that this copy lacks.
        "set": [{"path": "spec.imageName", "expr": "'postgresql:' + inputs.version"}], "rules": null,
        "cautions": shipped["cautions"].as_array().unwrap().iter().filter(|caution| text(&caution["when"]).starts_with("previous.version")).collect::<Vec<_>>(),
    });
    let offering = offer_shipped(&world, "postgres-cluster", patch).await;
    let resource = world.deliver(&offering, "main", json!({})).await;

    let action = world
        .member
        .post(&format!("{resource}/actions/upgrade?dry_run=true"), json!({"inputs": {"to": "18"}}))
        .await
        .expect(200);
    let (code, said) = world.cli(&["update", &format!("{offering}/main"), "--set", "version=18"]).await;
    assert_eq!(code, 0, "{said}");
    assert_has(said, "stops the whole cluster");
    let update = world.member.get("/requests").await.json["items"][0].clone();
    assert_eq!(update["state"], "awaiting_approval");
    assert_eq!((&update["approvals"], &update["cautions"]), (&action["approvals"], &action["cautions"]));
}

async fn reverting_drift_gives_the_cautions_of_the_same_change() {
    let world = World::new().await;
    for (offering, kind, inputs, drift, caution) in [
        (
            "dev-environment",
            "devenvironments",
            json!({}),
            json!({"database": true}),
            "deletes the environment's database",
        ),
        (
            "database",
            "databases",
            json!({"retention": "7d"}),
            json!({"backup": {"retention": "90d"}}),
            "deleted at once",
        ),
    ] {
        let resource = world.deliver(offering, offering, inputs).await;
        let (reapply, object) = (
            format!("{resource}/reapply"),
            format!("{kind}.automat.internal {offering} -n {}", world.namespace),
        );
        let before = world.member.page(&reapply).await;
        assert_eq!(before.texts(".caution"), [""; 0]);
        world.kubectl.patch(&object, json!({"spec": drift})).await;

        // A review from before the drift showed no caution, so it cannot be sent.
        let stale = world.member.press(&before.form(), "").await;
        assert_eq!(stale.status, 409);
        assert_has(stale.shown(".caution"), caution);
        let overwrite = json!({"inputs": {"size": "medium"}, "overwrite": true});
        assert_has(
            text(
                &world.member.patch(&format!("{resource}?dry_run=true"), overwrite).await.expect(200)["cautions"]
                    [0],
            ),
            caution,
        );
        let request = world.done(world.member.post(&reapply, json!({})).await).await;
        assert_has(text(&request["cautions"][0]), caution);
    }
}

async fn a_bulk_update_destroys_no_data() {
    let (world, offering) = world_with("").await;
    let resource = world.deliver(&offering, "one", json!({})).await;
    let caution = json!({"when": "operation == 'update'", "message": "It is rebuilt.", "destructive": true});
    edit(&world, &offering, json!({"cautions": [caution], "cost": {"monthly": "1"}})).await;
    world.member.wait_for(&resource, |resource| resource["behind"].is_string()).await;
    let bulk = world.admin.post(&format!("/offerings/{offering}/updates"), json!({})).await.expect(200);
    assert_has(text(&bulk["items"][0]["refusal"]), "needs a review");
    assert_eq!(world.member.get(&resource).await.json["revision"], 1);
}

async fn protection_covers_destructive_changes() {
    let world = World::new().await;
    // The shipped offering's maximum lifetime rules out protection.
    let offering = offer_shipped(&world, "dev-environment", json!({"lifetime": null})).await;
    let resource = world.deliver(&offering, "shared", json!({"database": true})).await;
    let protect = async |protected: bool| {
        world.member.post(&format!("{resource}/protect"), json!({"protected": protected})).await.expect(202)
    };
    let change = async |inputs: Value| world.member.patch(&resource, json!({"inputs": inputs})).await;
    protect(true).await;
    assert_has(
        change(json!({"database": false})).await.expect_problem(409, "protected"),
        "deletes the environment's database",
    );
    world.done(change(json!({"size": "medium"})).await).await;
    protect(false).await;
    assert_eq!(world.done(change(json!({"database": false})).await).await["destructive"], true);

    protect(true).await;
    let object = format!("devenvironments.automat.internal shared -n {}", world.namespace);
    world.kubectl.patch(&object, json!({"spec": {"database": true}})).await;
    world.member.post(&format!("{resource}/reapply"), json!({})).await.expect_problem(409, "protected");
    world.done(world.member.post(&format!("{resource}/accept-drift"), json!({})).await).await;
}

async fn every_refusal_for_quota_is_audited() {
    let (world, offering) = world_with("").await;
    let failed = failed_create(&world, &offering, "late").await;
    let resource = world.deliver(&offering, "one", json!({})).await;
    world
        .kubectl
        .patch(&format!("team {}", world.team), json!({"spec": {"quota": {"monthlyCost": 15}}}))
        .await;
    world.member.wait_for("/teams", |teams| teams["items"][0]["quota"]["monthly_cost"]["limit"] == 15).await;

    let form = world.member.page(&format!("/offerings/{offering}?name=two")).await.form();
    assert_eq!(world.member.press(&form, "check").await.status, 200);
    assert_eq!(world.audited("action.refused").await.len(), 0, "typing is not audited");
    assert_has(world.member.press(&form, "review").await.shown("#summary"), "This adds $10 a month");
    world.member.patch(&resource, json!({"inputs": {"size": 2}})).await.expect_problem(409, "quota_exceeded");
    world.act(&resource, "clone", json!({})).await.expect_problem(409, "quota_exceeded");
    world.member.post(&at(&failed, "retry"), json!({})).await.expect_problem(409, "quota_exceeded");

    let entries = world.audited("action.refused").await;
    let summary = |entry: &Value| {
        json!([entry["detail"]["attempt"], entry["detail"]["code"], entry["name"], entry["team"]])
    };
    let expected = [("retry", "late"), ("action", "one"), ("update", "one"), ("create", "two")];
    assert_eq!(
        entries.iter().map(summary).collect::<Vec<_>>(),
        expected.map(|(attempt, name)| json!([attempt, "quota_exceeded", name, world.team]))
    );
}

async fn an_open_request_is_linked_and_can_be_cancelled_to_go_on() {
    let world = World::new().await;
    let resource = world.ready("database", "orders", json!({})).await;
    let block =
        async || world.member.patch(&resource, json!({"inputs": {"size": "large"}})).await.expect(202);
    let waiting = block().await;

    let refusal = world.act(&resource, "rotate-password", json!({})).await;
    assert_eq!(refusal.json["request_id"], waiting["id"]);
    assert_has(refusal.expect_problem(409, "open_request"), &format!("{}{}", world.url, at(&waiting, "")));
    let (_, said) = world.cli(&["run", "database/orders", "rotate-password"]).await;
    assert_has(said, &format!("automat cancel {}", text(&waiting["id"])));

    let rotate = format!("{resource}/actions/rotate-password");
    let for_approver = world.approver.page(&rotate).await;
    assert_eq!(for_approver.attributes("#open-request", "href"), [at(&waiting, "")]);
    assert_eq!(for_approver.texts("#cancel-open"), [""; 0]);
    assert_has(for_approver.shown("#obstacle"), "an approver can reject it");
    let blocked = world
        .member
        .press(&world.member.page(&rotate).await.form().with("reason", "It leaked."), "review")
        .await;
    assert_eq!((blocked.status, blocked.shown("#cancel-open")), (409, "Cancel that request".into()));
    let freed = world.member.press(&blocked.form(), "cancel").await;
    assert_eq!((freed.texts("#obstacle").len(), freed.form().value("reason")), (0, Some("It leaked.")));
    assert_eq!(world.member.get(&at(&waiting, "")).await.json["state"], "cancelled");
    assert_has(freed.shown("#cancelled"), "is cancelled");
    let review = world.member.press(&freed.form(), "review").await;
    let rotation =
        world.member.get(world.member.press(&review.form(), "submit").await.header("location")).await.json;
    world.state(&rotation, "delivered").await;

    // If the other request has been delivered meanwhile, the page must not suggest that it was cancelled.
    let delivered = block().await;
    let blocked = world.member.page(&rotate).await;
    assert_has(blocked.shown("#obstacle"), "It is awaiting approval, and changes Size.");
    world.approver.post(&at(&delivered, "approve"), json!({})).await.expect(200);
    world.state(&delivered, "delivered").await;
    assert_has(world.member.press(&blocked.form(), "cancel").await.shown("#summary"), "was not cancelled");
    world.done(world.member.patch(&resource, json!({"inputs": {"size": "small"}})).await).await;

    for page in [format!("{resource}/delete"), format!("{resource}/reapply")] {
        block().await;
        let blocked = world.member.page(&page).await;
        let form = blocked.form().with("next", &blocked.attributes("#cancel-open", "value")[0]);
        assert_eq!(world.member.press(&form, "").await.header("location"), page);
        assert_eq!(world.member.page(&page).await.status, 200);
    }
}

async fn an_update_that_changes_nothing_makes_no_revision() {
    let (world, offering) = world_with("approvals: [{operations: [update]}]").await;
    let resource = world.deliver(&offering, "one", json!({"size": 2})).await;
    let revisions = async || each(&world.member.get(&format!("{resource}/revisions")).await.json, "revision");
    let version = world.kubectl.get(&world.widget("one")).await["metadata"]["resourceVersion"].clone();
    for reply in [
        world.member.patch(&resource, json!({"inputs": {"size": 2}})).await,
        world.member.post(&format!("{resource}/roll-back"), json!({"to": 1})).await,
        world.act(&resource, "resize", json!({"to": 2})).await,
    ] {
        let request = reply.expect(202);
        assert_eq!(
            json!([request["state"], request["final"], request["revision"]]),
            json!(["delivered", true, 1])
        );
        assert_has(world.member.page(&at(&request, "")).await.shown(".status"), "nothing was changed");
    }
    assert_eq!(world.kubectl.get(&world.widget("one")).await["metadata"]["resourceVersion"], version);

    assert_has(
        world.cli(&["update", &format!("{offering}/one"), "--set", "size=2"]).await.1,
        "nothing changes",
    );
    let review =
        world.member.press(&world.member.page(&format!("{resource}/edit")).await.form(), "review").await;
    assert_has(review.shown("#unchanged"), "changes nothing");

    edit(&world, &offering, json!({"set": [{"path": "spec.tier", "value": "gold"}]})).await;
    let id = resource.rsplit('/').next().unwrap();
    let bulk = async || {
        world
            .admin
            .post(&format!("/offerings/{offering}/updates"), json!({"resources": [id]}))
            .await
            .expect(200)["items"][0]
            .clone()
    };
    let first = bulk().await;
    assert_eq!((&first["state"], &first["refusal"]), (&json!("awaiting_approval"), &json!(null)));
    assert_eq!(bulk().await, first);
    let page = world.admin.post_form(&format!("/admin/behind/{offering}"), &[("resource", id)]).await;
    assert_eq!(page.texts("#raised .badge"), ["Awaiting approval"]);
    let request = json!({"id": first["request_id"]});
    world.approver.post(&at(&request, "approve"), json!({})).await.expect(200);
    world.state(&request, "delivered").await;
    assert_eq!(bulk().await["state"], "delivered");
    assert_eq!(revisions().await, [2, 1]);

    // With drift, the same inputs do change something.
    world.kubectl.patch(&world.widget("one"), json!({"spec": {"size": 7}})).await;
    let overwrite = world.member.patch(&resource, json!({"inputs": {}, "overwrite": true})).await.expect(202);
    assert_eq!((&overwrite["state"], &overwrite["revision"]), (&json!("awaiting_approval"), &json!(3)));
}

/// The inbox is a query, and the Approve button follows `model::approvals`. They must agree.
async fn the_inbox_lists_what_its_owner_can_decide() {
    let approvals =
        "approvals: [{when: inputs.size % 2 == 1, count: 2}, {when: inputs.size > 1, by: platform}]";
    let (world, offering) = world_with(approvals).await;
    let token = world
        .token(&world.visitor("approver").await, json!({"name": "ci", "team": world.team, "scope": "write"}))
        .await;
    let auditor = world.visitor("auditor").await;
    let mut requests = Vec::new();
    for requester in [&world.member, &world.approver, &world.admin, &token] {
        for size in 1..=3 {
            for first_approver in [None, Some(&world.approver), Some(&world.admin)] {
                let order = world.order(&offering, &format!("w{}", requests.len()), json!({"size": size}));
                let request = requester.post("/requests", order).await.expect(202);
                if let Some(approver) = first_approver {
                    approver.post(&at(&request, "approve"), json!({})).await;
                }
                requests.push(request);
            }
        }
    }
    let viewers = [&world.member, &world.approver, &world.admin, &world.outsider, &auditor, &token];
    assert_eq!(inbox_sizes(&viewers, &requests).await, [0, 8, 18, 0, 0, 0]);
}

async fn the_inbox_follows_groups_too() {
    let (world, offering) =
        world_with("runsCode: true\napprovals: [{when: inputs.size > 1, groups: [dba, search]}]").await;
    world.add_stages("", "credentialReaders: [payments-leads, dba]").await;
    let mut requests = Vec::new();
    for stage in ["dev", "prod"] {
        for (size, first_approver) in
            [(1, None), (2, None), (2, Some(&world.dba)), (2, Some(&world.approver))]
        {
            let order =
                world.order_in(stage, &offering, &format!("w{}", requests.len()), json!({"size": size}));
            let request = world.member.post("/requests", order).await.expect(202);
            if let Some(approver) = first_approver {
                approver.post(&at(&request, "approve"), json!({})).await;
            }
            requests.push(request);
        }
    }
    let viewers = [&world.member, &world.approver, &world.admin, &world.outsider, &world.dba];
    assert_eq!(inbox_sizes(&viewers, &requests).await, [0, 3, 0, 4, 4]);
}

/// Asserts that each viewer's inbox has exactly the requests whose page offers them Approve.
async fn inbox_sizes(viewers: &[&Client], requests: &[Value]) -> Vec<usize> {
    let mut counts = Vec::new();
    for viewer in viewers {
        let mut decidable = Vec::new();
        for request in requests {
            if !viewer.page(&at(request, "")).await.texts("#approve").is_empty() {
                decidable.push(request["id"].clone());
            }
        }
        assert_eq!(each(&viewer.get("/approvals?limit=100").await.expect(200), "id"), decidable);
        counts.push(decidable.len());
    }
    counts
}
