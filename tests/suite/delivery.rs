//! An accepted request is never lost and never takes effect twice, and the page does not lie.

use nix::sys::signal::Signal;

use crate::support::*;

tests![
    a_request_outlasts_a_crash_and_an_outage,
    a_refusal_fails_the_request_and_a_retry_goes_on_from_there,
    someone_elses_object_is_never_overwritten_or_deleted,
    stale_health_is_not_shown_as_ready,
    a_hanging_webhook_holds_up_only_its_own_requests,
];

const WIDGET: &str = "{type: object, properties: {size: {type: integer}}}";
const WITH_COMPANION: &str = "{exposeSpec: true, companions: [{name: extra, target: {apiVersion: WORLD.example.com/v1, kind: Widget}}]}";

async fn a_request_outlasts_a_crash_and_an_outage() {
    let mut world = World::unstarted().await;
    let link = world.cluster_through_proxy().await;
    world.start().await;
    world.define_widget(WIDGET).await;
    let offering = world.offer("widget", "{exposeSpec: true}").await;
    world.pause(true).await;
    let [landed, waiting, unwanted] = futures::future::join_all(
        ["landed", "waiting", "unwanted"]
            .map(async |name| world.try_request(&offering, name, json!({"size": 1})).await.expect(202)),
    )
    .await
    .try_into()
    .unwrap();
    world.member.delete(&resource_of(&waiting)).await.expect_problem(409, "open_request");
    assert_eq!(
        world.member.post(&at(&unwanted, "cancel"), json!({})).await.expect(200)["state"],
        "cancelled"
    );
    world.health(&resource_of(&unwanted), "deleted").await;

    // As if a worker had made the object and died before it could say so.
    world.stop(Signal::SIGKILL).await;
    world.kubectl.apply(&landed["manifests"][0].to_string()).await;
    let uid = world.kubectl.get(&world.widget("landed")).await["metadata"]["uid"].clone();
    link.cut();
    world.sql("delete from pauses").await;
    world.portal = Some(world.replica(&world.url).await);
    let delayed = world.member.wait_for(&at(&waiting, ""), |request| request["delayed_by"].is_string()).await;
    assert_eq!(delayed["state"], "queued");
    world.try_request(&offering, "new", json!({})).await.expect_problem(503, "cluster_unreachable");

    link.restore();
    world.state(&waiting, "delivered").await;
    world.state(&landed, "delivered").await;
    assert_eq!(world.kubectl.get(&world.widget("landed")).await["metadata"]["uid"], uid);
    assert!(world.kubectl.get(&world.widget("unwanted")).await.is_null());
    assert_eq!(world.sql("select count(*) from audit where action = 'request.delivered'").await, "2");
}

async fn a_refusal_fails_the_request_and_a_retry_goes_on_from_there() {
    let world = World::new().await;
    world.define_widget(WIDGET).await;
    let offering = world.offer("widget", WITH_COMPANION).await;
    world.pause(true).await;
    let request = world.try_request(&offering, "a", json!({"size": 1})).await.expect(202);
    let (retry, resource) = (at(&request, "retry"), resource_of(&request));
    world.member.post(&retry, json!({})).await.expect_problem(409, "wrong_state");
    world.apply("{apiVersion: WORLD.example.com/v1, kind: Widget, metadata: {name: a-extra, namespace: team-pay-WORLD}}").await;
    // What was stored is what is applied.
    world.offer("widget", "{set: [{path: spec.size, value: 99}]}").await;
    world.pause(false).await;

    assert_eq!(world.state(&request, "failed").await["error"]["code"], "name_taken");
    let page = world.visitor("member").await.page(&at(&request, "")).await;
    assert_eq!(page.texts(".steps li"), ["Create Widget a Delivered", "Create Widget a-extra Failed"]);
    let target = world.kubectl.get(&world.widget("a")).await;
    assert_eq!(target["spec"]["size"], 1);

    world.kubectl.run(&format!("delete {}", world.widget("a-extra"))).await;
    world.member.post(&retry, json!({})).await.expect(200);
    world.state(&request, "delivered").await;
    assert_eq!(world.kubectl.get(&world.widget("a")).await, target);
    world.member.delete(&resource).await.expect(202);
    world.health(&resource, "deleted").await;
    assert!(world.kubectl.get(&world.widget("a-extra")).await.is_null());
}

async fn someone_elses_object_is_never_overwritten_or_deleted() {
    let world = World::new().await;
    world.define_widget(WIDGET).await;
    let offering = world.offer("widget", "{exposeSpec: true}").await;
    let theirs = |name: &str| {
        format!(
            "{{apiVersion: WORLD.example.com/v1, kind: Widget, metadata: {{name: {name}, namespace: team-pay-WORLD}}, spec: {{size: 7}}}}"
        )
    };

    let replaced = world.deliver(&offering, "replaced", json!({"size": 1})).await;
    world.kubectl.run(&format!("delete {}", world.widget("replaced"))).await;
    world.apply(&theirs("replaced")).await;
    world.health(&replaced, "missing").await;
    world.member.delete(&replaced).await.expect(202);
    world.health(&replaced, "deleted").await;

    world.pause(true).await;
    let request = world.try_request(&offering, "raced", json!({"size": 1})).await.expect(202);
    world.apply(&theirs("raced")).await;
    world.pause(false).await;
    world.state(&request, "failed").await;
    world.health(&resource_of(&request), "deleted").await;
    for name in ["replaced", "raced"] {
        assert_eq!(world.kubectl.get(&world.widget(name)).await["spec"]["size"], 7);
    }
}

async fn stale_health_is_not_shown_as_ready() {
    let mut world = World::unstarted().await;
    let link = world.cluster_through_proxy().await;
    world.start().await;
    world.define_widget(WIDGET).await;
    let offering = world.offer("widget", "{exposeSpec: true}").await;
    let (stays, goes) = (
        world.deliver(&offering, "stays", json!({"size": 1})).await,
        world.deliver(&offering, "goes", json!({})).await,
    );
    let ready = |generation: u32| json!({"observedGeneration": generation, "conditions": [{"type": "Ready", "status": "True"}]});
    world.report("stays", ready(1)).await;
    world.health(&stays, "ready").await;
    world.kubectl.patch(&world.widget("stays"), json!({"spec": {"size": 2}})).await;
    world.health(&stays, "progressing").await;
    world.report("stays", ready(2)).await;
    world.health(&stays, "ready").await;

    link.cut();
    let unknown = world.health(&stays, "unknown").await;
    assert_has(text(&unknown["reason"]), "the cluster cannot be reached. It was last ready.");
    assert_eq!(world.member.get("/resources?health=ready").await.json["items"], json!([]));
    world.kubectl.run(&format!("delete {}", world.widget("goes"))).await;
    link.restore();
    world.health(&stays, "ready").await;
    world.health(&goes, "missing").await;

    // A frozen observer is replaced, and cannot write when it wakes.
    let url = format!("http://127.0.0.1:{}", free_port());
    let (_second, through_second) = (world.replica(&url).await, world.member.at(&url));
    world.portal.as_ref().unwrap().signal(Signal::SIGSTOP);
    world
        .report("stays", json!({"conditions": [{"type": "Stalled", "status": "True", "message": "Broken."}]}))
        .await;
    world
        .report(
            "stays",
            json!({"conditions": [{"type": "Stalled", "status": "True", "message": "Broken for good."}]}),
        )
        .await;
    through_second.wait_for(&stays, |resource| resource["reason"] == "Broken for good.").await;
    world.portal.as_ref().unwrap().signal(Signal::SIGCONT);
    assert!(world.stop(Signal::SIGTERM).await);
    assert_eq!(through_second.get(&stays).await.json["reason"], "Broken for good.");
}

async fn a_hanging_webhook_holds_up_only_its_own_requests() {
    let world = World::new().await;
    world.define_widget(WIDGET).await;
    let offering = world.offer("widget", "exposeSpec: true").await;
    world.deliver(&offering, "probe", json!({})).await;
    world.pause(true).await;
    let mut stuck = Vec::new();
    for number in 0..24 {
        stuck.push(world.try_request(&offering, &format!("stuck-{number}"), json!({})).await.expect(202));
    }
    let order = json!({"offering": "database", "team": world.other_team, "name": "free"});
    let free = world.outsider.post("/requests", order).await.expect(202);

    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let webhook = json!({
        "name": "hanging.example.com",
        "clientConfig": {"url": format!("https://{}", silent.local_addr().unwrap())},
        "rules": [{"apiGroups": ["WORLD.example.com"], "apiVersions": ["*"], "resources": ["widgets"], "operations": ["*"]}],
        "sideEffects": "None", "admissionReviewVersions": ["v1"], "timeoutSeconds": 8,
    });
    let configuration = json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration", "metadata": {"name": "WORLD"}, "webhooks": [webhook]});
    world.apply(&configuration.to_string()).await;
    let probe =
        format!("label {} a=b --overwrite --dry-run=server --request-timeout=2s", world.widget("probe"));
    until!(world.kubectl.try_run(&probe).await.is_err());

    world.pause(false).await;
    world.outsider.wait_for(&at(&free, ""), |request| request["state"] == "delivered").await;
    // First come, first served would have tried them all by now.
    assert_ne!(
        world.sql("select count(*) from requests where name like 'stuck-%' and attempts = 0").await,
        "0"
    );
    let delayed =
        world.member.wait_for(&at(&stuck[0], ""), |request| request["delayed_by"].is_string()).await;
    assert_has(
        text(&delayed["delayed_by"]),
        "The cluster's admission webhook hanging.example.com does not work",
    );

    world.kubectl.run(&format!("delete validatingwebhookconfiguration {}", world.id)).await;
    drop(silent);
    for request in &stuck {
        world.state(request, "delivered").await;
    }
}
