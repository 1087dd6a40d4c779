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
        ("apiVersion: networking.k8s.io/v1, kind: Ingress", "loadBalancer: {}", Progressing),
        ("apiVersion: networking.k8s.io/v1, kind: Ingress", "loadBalancer: {ingress: [{}]}", Ready),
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
    assert_eq!(assess(&json!({}), Context { is_statusless: true, ..Context::default() }).health, Ready);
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

/// Checks each status, written in YAML, against its expected health.
#[track_caller]
fn assert_statuses(cases: &[(&str, Health)]) {
    for (status, health) in cases {
        assert_eq!(
            verdict_of(&format!("{{metadata: {{generation: 2}}, status: {status}}}")).health,
            *health,
            "{status}"
        );
    }
}

#[test]
fn conditions_further_down_count() {
    let accepted = "{type: Accepted, status: 'True'}";
    let refused = "{type: Accepted, status: 'False', reason: NoMatchingParent}";
    assert_statuses(&[
        (&format!("{{parents: [{{conditions: [{accepted}]}}]}}"), Ready),
        (&format!("{{parents: [{{conditions: [{accepted}]}}, {{conditions: [{refused}]}}]}}"), Degraded),
        (&format!("{{conditions: [{accepted}], listeners: [{{conditions: [{refused}]}}]}}"), Degraded),
        (&format!("{{byNamespace: {{a: {{conditions: [{refused}]}}}}}}"), Degraded),
        (
            "{parents: [{conditions: [{type: ResolvedRefs, status: 'False', reason: BackendNotFound}]}]}",
            Degraded,
        ),
        ("{parents: [{conditions: [{type: Accepted, status: Unknown, reason: Pending}]}]}", Progressing),
        ("{parents: [{conditions: [{type: Accepted, status: 'True', observedGeneration: 1}]}]}", Progressing),
        (
            &format!("{{listeners: [{{conditions: [{accepted}, {{type: Conflicted, status: 'False'}}]}}]}}"),
            Ready,
        ),
        (
            &format!("{{listeners: [{{conditions: [{accepted}, {{type: Conflicted, status: 'True'}}]}}]}}"),
            Degraded,
        ),
        ("{parents: []}", Unknown),
    ]);
    let verdict = verdict_of(
        "status: {listeners: [{name: https, conditions: [{type: Valid, status: 'False', message: No key}]}]}",
    );
    assert_eq!(verdict.reason, "status.listeners[0] (https): No key");
}

#[test]
fn states_further_down_count() {
    assert_statuses(&[
        ("{components: {api: {state: Running}, db: {state: Ready}}}", Ready),
        ("{components: {api: {state: Running}, db: {state: Failed}}}", Degraded),
        ("{memberStatuses: {a: Healthy, b: Unreachable}}", Degraded),
        ("{scale: {statusReplicas: 2/2}}", Ready),
        ("{scale: {statusReplicas: 1/2}}", Progressing),
        ("{phase: Humming, components: {api: {state: Running}}}", Unknown),
    ]);
}

#[test]
fn a_boolean_can_be_the_only_verdict() {
    assert_statuses(&[
        ("{healthy: true}", Ready),
        ("{isReady: 'True'}", Ready),
        ("{clusterProvisioned: true}", Ready),
        ("{completed: true}", Succeeded),
        ("{healthy: false}", Degraded),
        ("{provisioned: false}", Progressing),
        ("{apiReady: true, storeReady: false}", Progressing),
        ("{ready: true, backupReady: false}", Ready),
        ("{failed: true}", Failed),
        ("{ready: true, hasErrors: true}", Degraded),
        ("{ready: true, hasErrors: false}", Ready),
        ("{ready: true, upgrading: true}", Progressing),
        ("{paused: true}", Suspended),
        ("{updateAvailable: true}", Unknown),
        ("{tlsEnabled: true}", Unknown),
    ]);
}

#[test]
fn bad_news_in_one_field_outweighs_good_news_in_another() {
    assert_statuses(&[
        ("{phase: Ready, health: red}", Degraded),
        ("{phase: Ready, health: green}", Ready),
        ("{phase: Ready, health: unknown}", Unknown),
        ("{phase: Running, healthy: false}", Degraded),
        ("{phase: Running, syncStatus: Failed}", Degraded),
        ("{phase: Running, errors: [{message: Disk full}]}", Degraded),
        ("{phase: Running, errors: [], error: ''}", Ready),
        ("{phase: Running, backupStatus: Completed}", Ready),
        ("{phase: Running, expectedMachines: 3, currentHealthy: 1}", Progressing),
        ("{phase: Running, availableAddresses: 1, totalAddresses: 9}", Ready),
        ("{conditions: [{type: Complete, status: 'True', reason: BackupFailed}]}", Failed),
        ("{conditions: [{type: Complete, status: 'True', reason: CompletedWithoutErrors}]}", Succeeded),
        ("{conditions: [{type: Ready, status: 'True', reason: PartiallyAvailable}]}", Degraded),
        ("{conditions: [{type: Ready, status: 'True', reason: NotRequired}]}", Ready),
        ("{conditions: [{type: Ready, status: 'True'}, {type: Healthy, status: 'False'}]}", Degraded),
        (
            "{conditions: [{type: Ready, status: 'True'}, {type: LastRun, status: 'False', reason: ApplyFailure}]}",
            Degraded,
        ),
    ]);
}

#[test]
fn past_phases_are_not_read_as_the_present() {
    let step = |name: &str, day: u8| {
        format!("{{type: {name}, status: 'True', lastTransitionTime: '2030-01-0{day}'}}")
    };
    assert_statuses(&[
        ("{phase: Running, phaseTransitions: [{phase: Pending}, {phase: Failed}, {phase: Running}]}", Ready),
        (
            "{phase: Running, seen: [{phase: Pending, at: '2030-01-01'}, {phase: Running, at: '2030-01-02'}]}",
            Ready,
        ),
        ("{phase: Running, members: [{name: a, phase: Pending, at: '2030-01-01'}]}", Progressing),
        ("{phases: [{phase: Ready, time: '2030-01-02'}, {phase: Pending, time: '2030-01-01'}]}", Ready),
        ("{phases: [Ready, Failed]}", Failed),
        (&format!("{{conditions: [{}, {}]}}", step("Initializing", 1), step("Ready", 2)), Ready),
        (&format!("{{conditions: [{}, {}]}}", step("Ready", 1), step("Upgrading", 2)), Progressing),
        (&format!("{{conditions: [{}, {}]}}", step("Progressing", 1), step("Available", 2)), Progressing),
        (&format!("{{state: ready, conditions: [{}, {}]}}", step("Error", 1), step("Ready", 2)), Ready),
        (&format!("{{conditions: [{}, {}]}}", step("Degraded", 1), step("Ready", 2)), Degraded),
        ("{phase: Ready, lastError: Disk full}", Ready),
        ("{lastError: Disk full}", Degraded),
    ]);
}

#[test]
fn conditions_are_read_in_unusual_forms() {
    assert_statuses(&[
        ("{conditions: {Ready: {status: 'True'}}}", Ready),
        ("{conditions: {ready: false}}", Degraded),
        ("{condition: {type: Ready, status: 'True'}}", Ready),
        ("{conditions: [{type: Backup, status: Failed}]}", Failed),
        ("{conditions: [{type: Mirrored, status: 'True', reason: Success}]}", Ready),
        ("{conditions: [{type: Mirrored, status: 'True'}]}", Unknown),
        ("{conditions: [{type: Degraded, status: 'False'}]}", Ready),
        ("{conditions: [{type: Running, status: 'False'}, {type: Complete, status: 'True'}]}", Succeeded),
    ]);
}

#[test]
fn printer_columns_and_enums_say_which_fields_matter() {
    let version = yaml(
        r#"
additionalPrinterColumns:
  - {name: Health, jsonPath: .status.summary.colour}
  - {name: Ready, jsonPath: .status.lit}
  - {name: Wired, jsonPath: '.status.conditions[?(@.type=="Wired")].status'}
  - {name: Owner, jsonPath: .status.owner}
schema: {openAPIV3Schema: {properties: {status: {properties: {mood: {enum: [Pending, Humming, Broken]}}}}}}"#,
    );
    let hints = Hints::of_crd_version(&version);
    let cases = [
        ("{summary: {colour: green}}", Ready),
        ("{phase: Ready, summary: {colour: red}}", Degraded),
        ("{lit: true}", Ready),
        ("{phase: Ready, lit: false}", Progressing),
        ("{conditions: [{type: Wired, status: 'True'}]}", Ready),
        ("{phase: Ready, conditions: [{type: Wired, status: 'False'}]}", Degraded),
        ("{mood: Humming}", Ready),
        ("{phase: Ready, mood: Broken}", Degraded),
        ("{phase: Ready, owner: failed-payments}", Ready),
    ];
    for (status, health) in cases {
        let object = json!({"status": yaml(status)});
        assert_eq!(
            assess(&object, Context { hints: Some(&hints), ..Context::default() }).health,
            health,
            "{status}"
        );
    }
}

#[test]
fn a_stages_success_is_not_the_success_of_the_whole() {
    assert_statuses(&[
        ("{stage: deployment, stageStatus: success}", Unknown),
        ("{stage: complete, stageStatus: success}", Succeeded),
        ("{stage: deployment, stageStatus: failed}", Failed),
        ("{state: Running, loadBalancerTopicStatus: Upgrading}", Progressing),
    ]);
}

#[test]
fn the_time_of_a_last_success_counts_where_nothing_else_does() {
    assert_statuses(&[
        ("{lastSyncTime: '2030-01-01T00:00:00Z'}", Ready),
        ("{lastScheduleTime: '2030-01-01T00:00:00Z'}", Ready),
        ("{lastScheduleTime: '2030-01-01T00:00:00Z', active: [{name: run}]}", Unknown),
        ("{lastSyncAttempt: '2030-01-01T00:00:00Z'}", Unknown),
        ("{lastSyncTime: '2030-01-01T00:00:00Z', lastError: Refused}", Degraded),
        ("{lastSyncTime: '2030-01-01T00:00:00Z', phase: Odd}", Unknown),
    ]);
}

#[test]
fn a_controllers_label_can_report_a_failure_but_not_a_success() {
    let cases = [
        ("example.com/rollout-result: failed", "{phase: Running}", Degraded),
        ("example.com/alert-on: failed", "{phase: Running}", Ready),
        ("status: failed", "{phase: Running}", Ready),
        ("example.com/phase: Ready", "{version: 1}", Unknown),
    ];
    for (label, status, health) in cases {
        assert_eq!(
            verdict_of(&format!("{{metadata: {{labels: {{{label}}}}}, status: {status}}}")).health,
            health,
            "{label}"
        );
    }
}

#[test]
fn an_object_that_is_scaled_to_zero_need_not_be_available() {
    for (wanted, health) in [(0, Ready), (1, Degraded)] {
        let status = "{replicas: 0, conditions: [{type: Available, status: 'False'}]}";
        assert_eq!(verdict_of(&format!("{{spec: {{replicas: {wanted}}}, status: {status}}}")).health, health);
    }
}
