use serde_json::json;

use super::{
    Health::*,
    keywords::{Meaning, classify},
    reason::Evidence,
    *,
};

fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

fn verdict_of(object: &str) -> Verdict {
    assess(&yaml(object), Context::default())
}

#[test]
fn keywords_are_classified_worst_first() {
    let cases = [
        ("UpdateFailed", Some(Meaning::Failed)),
        ("NotReadyStalled", Some(Meaning::Failed)),
        ("NotReady", Some(Meaning::Impaired)),
        ("OutOfSync", Some(Meaning::Impaired)),
        ("NotFound", Some(Meaning::Impaired)),
        ("NoErrors", Some(Meaning::Good)),
        ("Cluster in healthy state", Some(Meaning::Good)),
        ("in_progress", Some(Meaning::Working)),
        ("Completed", Some(Meaning::Done)),
        ("Paused", Some(Meaning::Suspended)),
        ("NotPaused", None),
        ("Terraform", None),
    ];
    for (text, meaning) in cases {
        assert_eq!(classify(text), meaning, "{text}");
    }
}

#[test]
fn conditions_decide_the_health_of_unknown_kinds() {
    let ready = ("Ready", "True", "");
    let cases: &[(&[_], Health)] = &[
        (&[ready], Ready),
        (&[("Ready", "Unknown", "")], Progressing),
        (&[("Ready", "False", "Creating")], Progressing),
        (&[("Ready", "False", "Other")], Degraded),
        (&[("Ready", "False", "InstallFailed")], Failed),
        (&[("Ready", "False", "InstallFailed"), ("Stalled", "False", "")], Degraded),
        (&[("Ready", "False", "ReconcilePaused")], Suspended),
        (&[("Stalled", "True", "")], Failed),
        (&[ready, ("Failed", "True", "")], Degraded),
        (&[ready, ("Reconciling", "True", "")], Progressing),
        (&[ready, ("Progressing", "True", "NewReplicaSetAvailable")], Ready),
        (&[ready, ("Synced", "False", "")], Degraded),
        (&[ready, ("BackupReady", "False", "")], Ready),
        (&[("Ready", "False", ""), ready], Ready),
        (&[("NotReady", "True", ""), ready], Ready),
        (&[("Succeeded", "True", "")], Succeeded),
        (&[("Succeeded", "False", "")], Failed),
        (&[("Running", "True", "")], Unknown),
    ];
    for (conditions, health) in cases {
        let conditions = conditions
            .iter()
            .map(|(name, status, reason)| json!({"type": name, "status": status, "reason": reason}));
        let object = json!({"status": {"conditions": conditions.collect::<Value>()}});
        assert_eq!(assess(&object, Context::default()).health, *health, "{object}");
    }
}

#[test]
fn phases_and_counts_decide_the_health_of_unknown_kinds() {
    let cases = [
        ("{spec: {suspend: true}, status: {phase: Failed}}", Suspended),
        ("status: {phase: Paused}", Suspended),
        ("status: {phase: Ready, backupStatus: Disabled}", Ready),
        ("spec: {}", Pending),
        ("status: {observedGeneration: -1}", Pending),
        ("{metadata: {generation: 2}, status: {observedGeneration: 1, phase: Failed}}", Progressing),
        ("{metadata: {generation: 2}, status: {observedGeneration: '2', phase: Ready}}", Ready),
        ("status: {phase: Error}", Failed),
        ("status: {state: Degraded}", Degraded),
        ("status: {phase: Running}", Ready),
        ("status: {phase: Running, startedAt: today}", Progressing),
        ("status: {phase: Completed}", Succeeded),
        ("status: {phase: Ready, lastResult: Failed}", Ready),
        ("status: {ready: false}", Progressing),
        ("status: {ready: true}", Ready),
        ("{spec: {instances: 3}, status: {phase: Ready, readyInstances: 2}}", Progressing),
        ("status: {replicas: 1, updatedReplicas: 1}", Progressing),
        ("status: {readyReplicas: 1}", Ready),
        ("status: {phase: Ready, nodes: [{state: Failed}]}", Degraded),
        ("status: {phase: Ready, cache: {ready: false}}", Progressing),
        ("status: {endpoint: example.com}", Unknown),
    ];
    for (object, health) in cases {
        assert_eq!(verdict_of(object).health, health, "{object}");
    }
}

#[test]
fn built_in_kinds_have_exact_rules() {
    let deployment = "apiVersion: apps/v1, kind: Deployment, spec: {replicas: 2}";
    let on_delete = "apiVersion: apps/v1, kind: StatefulSet, spec: {updateStrategy: {type: OnDelete}}";
    let job = "apiVersion: batch/v1, kind: Job";
    let cron_job = "apiVersion: batch/v1, kind: CronJob";
    let pod = "apiVersion: v1, kind: Pod";
    let claim = "apiVersion: v1, kind: PersistentVolumeClaim";
    let load_balancer = "apiVersion: v1, kind: Service, spec: {type: LoadBalancer}";
    let cases = [
        (deployment, "", Pending),
        (deployment, "replicas: 2, updatedReplicas: 2, availableReplicas: 2", Ready),
        (deployment, "replicas: 2, updatedReplicas: 1, availableReplicas: 2", Progressing),
        (deployment, "replicas: 3, updatedReplicas: 2, availableReplicas: 2", Progressing),
        (deployment, "replicas: 2, updatedReplicas: 2, availableReplicas: 1", Progressing),
        (deployment, "conditions: [{type: Progressing, reason: ProgressDeadlineExceeded}]", Failed),
        (deployment, "conditions: [{type: ReplicaFailure, status: 'True'}]", Degraded),
        (on_delete, "replicas: 1, readyReplicas: 1", Ready),
        (job, "active: 1", Progressing),
        (job, "conditions: [{type: Complete, status: 'True'}]", Succeeded),
        (job, "conditions: [{type: Failed, status: 'True'}]", Failed),
        (cron_job, "", Ready),
        (cron_job, "lastScheduleTime: '2030-01-02', lastSuccessfulTime: '2030-01-01'", Degraded),
        (cron_job, "lastScheduleTime: '2030-01-02', active: [{}]", Ready),
        (pod, "phase: Running", Progressing),
        (pod, "phase: Running, conditions: [{type: Ready, status: 'True'}]", Ready),
        (pod, "containerStatuses: [{state: {waiting: {reason: ContainerCreating}}}]", Progressing),
        (pod, "containerStatuses: [{state: {waiting: {reason: ImagePullBackOff}}}]", Degraded),
        (pod, "phase: Failed", Failed),
        (claim, "phase: Bound", Ready),
        (claim, "phase: Lost", Failed),
        (load_balancer, "", Progressing),
        (load_balancer, "loadBalancer: {ingress: [{}]}", Ready),
        ("apiVersion: v1, kind: ConfigMap", "", Ready),
    ];
    for (kind, status, health) in cases {
        let object = format!("{{{kind}, status: {{{status}}}}}");
        assert_eq!(verdict_of(&object).health, health, "{object}");
    }
}

#[test]
fn the_reason_is_the_most_specific_text_available() {
    let cases = [
        (
            "status: {conditions: [{type: Ready, status: 'False', reason: R, message: Disk full}]}",
            "Disk full",
        ),
        ("status: {conditions: [{type: Ready, status: 'False', reason: NoDisk}]}", "Ready: NoDisk"),
        ("status: {phase: Failed, message: Disk full}", "Failed: Disk full"),
        ("status: {nodes: [{state: Down}]}", "status.nodes[0].state is Down."),
        (
            "metadata: {deletionTimestamp: now, finalizers: [a, b]}",
            "Its deletion waits for the finalizer a and b.",
        ),
    ];
    for (object, reason) in cases {
        assert_eq!(verdict_of(object).reason, reason);
    }
}

#[test]
fn a_reason_is_one_bounded_line() {
    assert_eq!(one_line(" a\n\tb\0c "), "a b c");
    assert_eq!(one_line(&"é".repeat(600)), "é".repeat(600));
    assert_eq!(one_line(&"é".repeat(601)), "é".repeat(600) + "…");
}

#[test]
fn an_offerings_verdict_yields_only_to_deletion_and_a_stale_status() {
    let stale = "{metadata: {generation: 2}, status: {observedGeneration: 1}}";
    let cases = [
        ("status: {phase: Failed}", Ready, Ready),
        ("metadata: {deletionTimestamp: now}", Ready, Deleting),
        (stale, Ready, Progressing),
        (stale, Failed, Failed),
    ];
    for (object, declared, health) in cases {
        let context = Context { declared: Some(declared.because("")), ..Context::default() };
        assert_eq!(assess(&yaml(object), context).health, health, "{object}");
    }
}

#[test]
fn a_kind_without_a_status_is_ready_once_it_exists() {
    assert_eq!(assess(&json!({}), Context { is_statusless: true, declared: None }).health, Ready);
}

#[test]
fn the_status_reason_prefers_the_deepest_unhealthy_child_and_then_a_warning() {
    let mut clues = Evidence::default();
    let explain = |health: Health, clues: &Evidence| reason::explain(&health.because("Own."), clues);
    assert_eq!(explain(Progressing, &clues), None);

    clues.children.push((3, "claim".into(), Pending.because("Unbound.")));
    assert_eq!(explain(Progressing, &clues).unwrap(), "claim: Unbound.");

    clues.warning = Some("No nodes.".into());
    assert_eq!(explain(Progressing, &clues).unwrap(), "No nodes.");

    clues.children.push((2, "pod".into(), Degraded.because("Crashing.")));
    clues.children.push((1, "deployment".into(), Failed.because("Overdue.")));
    assert_eq!(explain(Progressing, &clues).unwrap(), "pod: Crashing.");
    assert_eq!(explain(Failed, &clues).unwrap(), "pod: Crashing. (Own.)");
    assert_eq!(explain(Deleting, &clues).unwrap(), "Own. No nodes.");
    for health in [Ready, Succeeded, Suspended, Missing] {
        assert_eq!(explain(health, &clues), None);
    }
}

#[test]
fn a_wait_is_slow_at_twice_the_usual_time_and_ten_seconds_over_it() {
    for (elapsed, usual, is_slow) in
        [(59.0, 30.0, false), (60.0, 30.0, true), (11.0, 2.0, false), (12.0, 2.0, true)]
    {
        let clues = Evidence { timing: Some((elapsed, usual)), ..Evidence::default() };
        let reason = reason::explain(&Progressing.because("Starting."), &clues);
        assert_eq!(reason.is_some(), is_slow, "{elapsed} s, usually {usual} s");
    }
}

#[test]
fn drift_is_an_approved_value_that_is_no_longer_live() {
    let cases: &[(&str, &str, &[&str])] = &[
        ("{a: 1}", "{a: 1, added: 2}", &[]),
        ("{a: 1}", "{a: 2}", &["spec.a"]),
        ("{a: {b: 1}}", "{}", &["spec.a.b"]),
        ("{size: 1Gi, cpu: 0.5, every: 1h}", "{size: 1024Mi, cpu: 500m, every: 1h0m0s}", &[]),
        ("{version: '1.1'}", "{version: '1.10'}", &["spec.version"]),
        ("{list: [{name: a, v: 1}]}", "{list: [{name: sidecar}, {name: a, v: 1}]}", &[]),
        ("{list: [{name: a, v: 1}]}", "{list: [{name: sidecar}, {name: a, v: 2}]}", &["spec.list[0].v"]),
        ("{list: [{name: a}]}", "{list: [{name: b}]}", &["spec.list[0]"]),
        ("{list: [1, 2]}", "{list: [1, 2, 3]}", &["spec.list"]),
        ("{list: []}", "{}", &[]),
    ];
    for (approved, live, paths) in cases {
        let drifts = drift::between(&json!({"spec": yaml(approved)}), &json!({"spec": yaml(live)}));
        let found: Vec<_> = drifts.iter().map(|drift| drift.path.as_str()).collect();
        assert_eq!(found, *paths, "{approved} against {live}");
    }
}

#[test]
fn a_live_value_is_found_by_its_items_name() {
    let approved = yaml("{disks: [{name: data, size: 10}, {name: logs, size: 2}], ports: [80]}");
    let live = yaml("{disks: [{name: tmp, size: 1}, {name: data, size: 50}], ports: [81]}");
    let at = |path: &str| drift::live_value(&approved, &live, &path.parse().unwrap()).cloned();
    assert_eq!(at("disks[0].size"), Some(json!(50)));
    assert_eq!(at("disks[1].size"), None);
    assert_eq!(at("ports[0]"), Some(json!(81)));
}

#[test]
fn a_missing_zero_is_drift_only_in_custom_kinds() {
    for (api_version, count) in [("apps/v1", 0), ("networking.k8s.io/v1", 0), ("example.com/v1", 1)] {
        let approved = json!({"apiVersion": api_version, "spec": {"paused": false}});
        assert_eq!(drift::between(&approved, &json!({"spec": {}})).len(), count, "{api_version}");
    }
}

#[test]
fn drift_hides_the_values_of_a_secret() {
    let drifts =
        drift::between(&yaml("{kind: Secret, data: {key: old}}"), &yaml("{kind: Secret, data: {key: new}}"));
    assert_eq!(json!([drifts[0].approved, drifts[0].live]), json!(["(hidden)", "(hidden)"]));
}

/// A live object in which `manager` has set `spec.replicas` to 5.
fn scaled_by(manager: &str) -> Value {
    let fields = json!([{"manager": manager, "fieldsV1": {"f:spec": {"f:replicas": {}}}}]);
    json!({"metadata": {"managedFields": fields}, "spec": {"replicas": 5}})
}

#[test]
fn drift_names_its_manager_and_ignores_actions() {
    let approved = yaml("spec: {replicas: 1}");
    assert_eq!(drift::between(&approved, &scaled_by("kubectl"))[0].manager.as_deref(), Some("kubectl"));
    assert_eq!(drift::between(&approved, &scaled_by("automat-action-scale")), []);
}

#[test]
fn a_removed_field_stays_if_another_manager_owns_it() {
    let approved = yaml("spec: {replicas: 1}");
    let next = yaml("spec: {}");
    assert_eq!(
        drift::owned_by_others(&approved, &next, &scaled_by("hpa")),
        [("spec.replicas".into(), "hpa".into())]
    );
    assert_eq!(drift::owned_by_others(&approved, &next, &scaled_by("automat")), []);
    assert_eq!(drift::owned_by_others(&approved, &approved, &scaled_by("hpa")), []);
}
