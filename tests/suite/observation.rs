//! What the portal reports stays true when objects are many, unreadable, slow or flapping.

use futures::{StreamExt, stream};

use crate::support::*;

tests![
    a_permission_that_was_lost_while_the_portal_was_down_is_reported,
    one_unreadable_object_does_not_stop_the_watch_of_its_kind,
    a_resource_is_ready_only_once_its_companions_are,
    the_crds_columns_and_nested_conditions_decide_the_health,
    lists_trees_and_picks_reach_past_thousands_of_objects,
    a_flapping_resource_notifies_the_health_that_it_settles_in,
    a_request_shows_the_outcome_of_what_its_action_created,
];

const SPEC: &str = "{type: object, properties: {note: {type: string}}}";
const GADGET: &str = "apiVersion: WORLD.example.com/v1, kind: Gadget";

async fn widgets_and_gadgets(offering: &str) -> (World, String) {
    let world = World::new().await;
    world.define("Gadget", SPEC).await;
    world.define_widget(SPEC).await;
    let offering = world.offer("widget", &offering.replace("GADGET", GADGET)).await;
    (world, offering)
}

async fn report_gadget(world: &World, name: &str, status: Value) {
    let gadget =
        format!("gadgets.{}.example.com {name} -n {} --subresource=status", world.id, world.namespace);
    world.kubectl.patch(&gadget, json!({"status": status})).await;
}

async fn one_unreadable_object_does_not_stop_the_watch_of_its_kind() {
    let (world, offering) = widgets_and_gadgets("exposeSpec: true").await;
    let (failing, removed) = (
        world.deliver(&offering, "failing", json!({})).await,
        world.deliver(&offering, "removed", json!({})).await,
    );
    for (name, resource) in [("failing", &failing), ("removed", &removed)] {
        world.report(name, json!({"phase": "Ready"})).await;
        world.health(resource, "ready").await;
    }
    // The controller cannot repair this binding, because a binding's role cannot change.
    world
        .apply(
            "
{apiVersion: v1, kind: Namespace, metadata: {name: locked-WORLD}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: automat-portal-team, namespace: locked-WORLD}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nothing}
---
{apiVersion: automat.internal/v1alpha1, kind: Team, metadata: {name: locked-WORLD}, spec: {namespace: locked-WORLD, members: [locked]}}",
        )
        .await;
    world.condition(&format!("team locked-{}", world.id), "RightsMissing").await;
    let label = format!("automat.internal/resource: {}", uuid::Uuid::now_v7());
    world.apply(&format!("{{apiVersion: WORLD.example.com/v1, kind: Widget, metadata: {{name: stray, namespace: locked-WORLD, labels: {{{label}}}}}}}")).await;
    let stray = world.found("stray").await;
    world
        .admin
        .wait_for(&stray, |stray| {
            stray["health"] == "unknown" && text(&stray["reason"]).contains("cannot read it")
        })
        .await;

    world.report("failing", json!({"phase": "Failed"})).await;
    world.kubectl.run(&format!("delete {}", world.widget("removed"))).await;
    world.health(&failing, "failed").await;
    world.health(&removed, "missing").await;

    // An object whose state cannot be stored is marked, and the others of its kind go on.
    world.sql("alter table objects add constraint poisoned check (reason not like '%poison%')").await;
    world.report("failing", json!({"phase": "Ready", "message": "poison"})).await;
    assert_has(text(&world.health(&failing, "unknown").await["reason"]), "could not assess it");
    let later = world.deliver(&offering, "later", json!({})).await;
    world.report("later", json!({"phase": "Ready"})).await;
    world.health(&later, "ready").await;

    // If not even the mark can be stored, the whole kind is stale.
    world
        .sql("alter table objects add constraint unmarked check (name <> 'later' or health <> 'unknown')")
        .await;
    world.report("later", json!({"message": "poison"})).await;
    assert_has(text(&world.health(&later, "unknown").await["reason"]), "Out of touch since");
    world.sql("alter table objects drop constraint poisoned").await;
    world.health(&later, "ready").await;
    world.health(&failing, "ready").await;
}

async fn a_resource_is_ready_only_once_its_companions_are() {
    let (world, offering) = widgets_and_gadgets(
        "companions: [{name: needed, target: {GADGET}}, {name: exempt, skipReadiness: true, target: {GADGET}}]",
    )
    .await;
    let resource = world.deliver(&offering, "one", json!({})).await;
    world.report("one", json!({"phase": "Ready"})).await;
    let waiting = world
        .member
        .wait_for(&resource, |resource| {
            text(&resource["reason"]).starts_with("Gadget one-needed: No controller")
        })
        .await;
    assert_eq!(waiting["health"], "progressing");
    report_gadget(&world, "one-needed", json!({"phase": "Ready"})).await;
    world.health(&resource, "ready").await;
    report_gadget(&world, "one-exempt", json!({"phase": "Failed"})).await;
    assert_has(text(&world.health(&resource, "degraded").await["reason"]), "Gadget one-exempt");

    world.sql("update watches set lost_at = clock(), cause = 'a test says so' where kind = 'Gadget'").await;
    assert_has(text(&world.health(&resource, "unknown").await["reason"]), "a test says so");
}

async fn the_crds_columns_and_nested_conditions_decide_the_health() {
    let (world, offering) = widgets_and_gadgets("exposeSpec: true").await;
    let resource = world.deliver(&offering, "one", json!({})).await;
    world.report("one", json!({"lamp": "green"})).await;
    world.health(&resource, "unknown").await;
    let columns = json!([{"op": "add", "path": "/spec/versions/0/additionalPrinterColumns", "value": [{"name": "Health", "type": "string", "jsonPath": ".status.lamp"}]}]);
    world
        .kubectl
        .run(&format!("patch crd widgets.{}.example.com --type=json --patch={columns}", world.id))
        .await;
    world.health(&resource, "ready").await;

    let listener = "listeners: [{name: https, conditions: [{type: ResolvedRefs, status: 'False', message: No such Secret}]}]";
    world.report("one", yaml(listener)).await;
    assert_eq!(
        world.health(&resource, "degraded").await["reason"],
        "status.listeners[0] (https): No such Secret"
    );
}

async fn lists_trees_and_picks_reach_past_thousands_of_objects() {
    let (world, offering) = widgets_and_gadgets(
        "
fields: [{name: source, path: spec.note, pick: {GADGET, where: item.spec.note != 'unfit'}}]
children: [{GADGET}]
related:
  - {title: Plain, GADGET, where: item.spec.note == name}
  - {title: Selected, GADGET, where: item.spec.note == name, selectBy: {label: of, value: name}}",
    )
    .await;
    let resource = world.deliver(&offering, "one", json!({})).await;
    let owner = world.kubectl.get(&world.widget("one")).await;
    let owner = json!([{"apiVersion": owner["apiVersion"], "kind": "Widget", "name": "one", "uid": owner["metadata"]["uid"]}]);
    // The API server lists by name, so the resource's own gadgets come after 2,000 others.
    let others = (0..2000).map(|number| json!({"metadata": {"name": format!("a-{number}"), "labels": {"of": "other"}}, "spec": {"note": "other"}}));
    let own = (0..210).map(|number| {
        let labels = if number % 2 == 0 { json!({"of": "one"}) } else { json!({}) };
        json!({"metadata": {"name": format!("z-{number}"), "labels": labels, "ownerReferences": owner}, "spec": {"note": "one"}})
    });
    let unfit = json!({"metadata": {"name": "z-unfit"}, "spec": {"note": "unfit"}});
    let client = world.kubectl.client().await;
    let path = format!("/apis/{}.example.com/v1/namespaces/{}/gadgets", world.id, world.namespace);
    let create = async |mut gadget: Value| {
        json_patch::merge(&mut gadget, &yaml(&format!("{{{}}}", GADGET.replace("WORLD", &world.id))));
        let request = http::Request::post(&path).header("content-type", "application/json");
        client.request_text(request.body(gadget.to_string().into_bytes()).unwrap()).await.unwrap();
    };
    let gadgets: Vec<_> = others.chain(own).chain([unfit]).map(create).collect();
    stream::iter(gadgets).buffer_unordered(8).count().await;

    let inspection = world
        .member
        .wait_for(&format!("{resource}/tree"), |tree| {
            tree["related"][0]["total"] == 210 && tree["omitted"] == 11
        })
        .await;
    assert_eq!(each(&inspection["related"], "total"), [210, 210]);
    assert_eq!(
        json!([each(&inspection["related"][1], "name").len(), each(&inspection["tree"], "name").len()]),
        json!([30, 200])
    );
    // Like the API above, the page gives up on a cluster that is too slow, and is asked again.
    let mut page;
    until!(
        {
            page = world.member.page(&format!("{resource}/tree")).await.shown("body");
            page.contains("These are the newest 30 of 210.")
        },
        "{page}"
    );
    assert_has(&page, "There are 11 more");

    world.deliver(&offering, "restored", json!({"source": "z-99"})).await;
    for name in ["z-unfit", "z-absent", "z-1,metadata.name!=x"] {
        let errors = world.try_request(&offering, "refused", json!({"source": name})).await.errors();
        assert!(errors.to_string().len() < 1000 && errors.to_string().contains("source"), "{errors}");
    }
    let form = world.member.page(&format!("/offerings/{offering}")).await;
    assert!(form.texts("option").contains(&"z-99".to_owned()));
}

async fn a_flapping_resource_notifies_the_health_that_it_settles_in() {
    let (world, offering) = widgets_and_gadgets("exposeSpec: true").await;
    let resource = world.deliver(&offering, "one", json!({})).await;
    for phase in ["Ready", "Degraded"].repeat(8).into_iter().chain(["Ready", "Failed"]) {
        world.report("one", json!({"phase": phase})).await;
        world.health(&resource, &phase.to_lowercase()).await;
    }
    let failures = async || {
        let events = each(&world.member.get("/notifications").await.expect(200), "event");
        (events.iter().filter(|event| *event == "failed").count(), events.first().cloned())
    };
    assert_eq!(world.sql("select count(*)::text from notices where event = 'failed'").await, "0");
    assert_eq!(failures().await.0, 0);
    until!(world.sql("select count(*)::text from notices").await == "0");
    world.move_clock("31 seconds").await;
    until!(failures().await == (1, Some(json!("failed"))));
    assert_eq!(world.sql("select count(*)::text from resources where notice_withheld").await, "0");
}

async fn a_request_shows_the_outcome_of_what_its_action_created() {
    let (world, offering) =
        widgets_and_gadgets("actions: [{name: back-up, create: {target: {GADGET}}}]").await;
    let resource = world.deliver(&offering, "one", json!({})).await;
    world.report("one", json!({"phase": "Ready"})).await;
    world.health(&resource, "ready").await;
    let mut requests = Vec::new();
    for _ in 0..2 {
        let request = world.done(world.act(&resource, "back-up", json!({})).await).await;
        requests.push(
            world
                .member
                .wait_for(&at(&request, ""), |request| request["outcome"]["health"] == "pending")
                .await,
        );
    }
    let name = |request: &Value| text(&request["manifests"][0]["metadata"]["name"]).to_owned();
    let (failing, abandoned) = (&requests[0], &requests[1]);
    report_gadget(&world, &name(failing), json!({"phase": "Failed", "message": "Bucket is gone"})).await;
    world.member.wait_for(&at(failing, ""), |request| request["outcome"]["health"] == "failed").await;

    world.kubectl.run(&format!("delete gadgets.{}.example.com --all -n {}", world.id, world.namespace)).await;
    world.member.wait_for(&format!("{resource}/products"), |list| list["items"] == json!([])).await;
    let page = world.member.page(&at(failing, "")).await;
    assert_has(page.shown("#outcome"), "Bucket is gone");
    assert_eq!(page.texts("section.status.good").len(), 0);
    assert_has(
        world.member.page(&at(abandoned, "")).await.shown("#outcome"),
        "removed before it had finished",
    );
}

async fn a_permission_that_was_lost_while_the_portal_was_down_is_reported() {
    let (mut world, offering) = World::with_widgets("{type: object}", "{}").await;
    world.stop(nix::sys::signal::Signal::SIGTERM).await;
    world.kubectl.run(&format!("delete clusterrole {0}-{0}.example.com-team", world.id)).await;
    let may_create = format!(
        "auth can-i create widgets.{}.example.com --namespace={} --as=system:serviceaccount:automat:automat-portal",
        world.id, world.namespace
    );
    until!(world.kubectl.try_run(&may_create).await.is_err());
    world.start().await;
    assert_has(world.condition(&format!("offering {offering}"), "RightsMissing").await, "may not");
}
