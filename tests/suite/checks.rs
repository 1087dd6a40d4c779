//! Objects that must succeed before a request goes on.

use crate::support::*;

tests![checks_come_before_approval_and_are_cleaned_up, a_companion_can_be_optional];

const OFFERING: &str = "
exposeSpec: true
approvals: [{}]
checks:
  - name: lint
    title: Lint the note
    when: has(inputs.note)
    timeout: 5m
    target: {apiVersion: batch/v1, kind: Job}
    set:
      - {path: spec.template.spec.restartPolicy, value: Never}
      - {path: spec.template.spec.containers, expr: \"[{'name': 'lint', 'image': 'lint', 'args': [json(inputs)]}]\"}";

async fn checks_come_before_approval_and_are_cleaned_up() {
    let world = World::new().await;
    world.define_widget("{type: object, properties: {note: {type: string}}}").await;
    world.allow("batch").await;
    let offering = world.offer("checked", OFFERING).await;
    let jobs = async || {
        world.kubectl.get(&format!("jobs -n {}", world.namespace)).await["items"]
            .as_array()
            .cloned()
            .unwrap_or_default()
    };
    let the_job = async || {
        until!(jobs().await.len() == 1);
        jobs().await.remove(0)
    };
    let end = async |job: &Value, conditions: &[&str]| {
        let listed: Vec<_> = conditions
            .iter()
            .map(|kind| json!({"type": kind, "status": "True", "message": "Backoff limit reached."}))
            .collect();
        let completed = conditions.contains(&"Complete").then_some("2030-01-01T00:00:01Z");
        let status = json!({"status": {"conditions": listed, "startTime": "2030-01-01T00:00:00Z", "completionTime": completed}});
        world
            .kubectl
            .patch(
                &format!(
                    "job {} -n {} --subresource=status",
                    text(&job["metadata"]["name"]),
                    world.namespace
                ),
                status,
            )
            .await;
    };
    assert_eq!(
        world.try_request(&offering, "unchecked", json!({})).await.expect(202)["state"],
        "awaiting_approval"
    );

    let request = world.try_request(&offering, "one", json!({"note": "hello"})).await.expect(202);
    assert_eq!((&request["state"], &request["final"]), (&json!("checking"), &json!(false)));
    world.approver.post(&at(&request, "approve"), json!({})).await.expect_problem(409, "wrong_state");
    let job = the_job().await;
    assert_eq!(job["spec"]["template"]["spec"]["containers"][0]["args"][0], r#"{"note":"hello"}"#);
    until!(world.member.page(&at(&request, "")).await.shown("#checks").contains("Began"));
    let owners = json!([{"apiVersion": "batch/v1", "kind": "Job", "name": job["metadata"]["name"], "uid": job["metadata"]["uid"]}]);
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "lint", "namespace": world.namespace, "ownerReferences": owners}, "spec": job["spec"]["template"]["spec"]});
    world.apply(&pod.to_string()).await;
    let container = json!({"name": "lint", "state": {"terminated": {"exitCode": 1, "reason": "Error", "message": "Say more than hello."}}});
    world
        .kubectl
        .patch(
            &format!("pod lint -n {} --subresource=status", world.namespace),
            json!({"status": {"phase": "Failed", "containerStatuses": [container]}}),
        )
        .await;
    end(&job, &["FailureTarget", "Failed"]).await;
    let error = world.state(&request, "failed").await["error"].clone();
    assert_eq!(
        error,
        json!({"code": "check_failed", "message": "The check \"Lint the note\" failed: Container lint: Error, with exit code 1. Say more than hello."})
    );
    until!(jobs().await.is_empty());

    let retry = async || world.member.post(&at(&request, "retry"), json!({})).await.expect(200);
    assert_eq!(retry().await["state"], "checking");
    world.member.wait_for(&at(&request, ""), |request| request["checks"][0]["started_at"].is_string()).await;
    world.move_clock("6 minutes").await;
    assert_has(text(&world.state(&request, "failed").await["error"]["message"]), "did not end within 5m");
    until!(jobs().await.is_empty());

    // A retry long afterwards still has all its time for approval, and no way round it.
    world.move_clock("8 days").await;
    retry().await;
    end(&the_job().await, &["SuccessCriteriaMet", "Complete"]).await;
    world.state(&request, "awaiting_approval").await;
    assert!(world.kubectl.try_run(&format!("get {}", world.widget("one"))).await.is_err());
    world.approver.post(&at(&request, "approve"), json!({})).await.expect(200);
    assert_eq!(each(&world.state(&request, "delivered").await["checks"], "state"), ["passed"]);
    until!(jobs().await.is_empty());

    let change =
        world.member.patch(&resource_of(&request), json!({"inputs": {"note": "again"}})).await.expect(202);
    the_job().await;
    assert_eq!(
        each(&world.member.post(&at(&change, "cancel"), json!({})).await.expect(200)["checks"], "state"),
        ["cancelled"]
    );
    until!(jobs().await.is_empty());
}

async fn a_companion_can_be_optional() {
    let world = World::new().await;
    world.define_widget("{type: object, properties: {note: {type: string}}}").await;
    let spec = "{fields: [{name: extra, default: false}], companions: [{name: part, optional: true, when: inputs.extra, target: {apiVersion: WORLD.example.com/v1, kind: Part}}]}";
    let offering = world.offer("widget", spec).await;
    world.deliver(&offering, "plain", json!({})).await;
    assert_has(
        text(&world.try_request(&offering, "more", json!({"extra": true})).await.errors()["extra"]),
        "Part, which is not installed",
    );
    world.define("Part", "{type: object, properties: {note: {type: string}}}").await;
    until!(world.try_request(&offering, "more", json!({"extra": true})).await.status == 202);
}
