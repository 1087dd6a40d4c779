//! Assessing the health of saved objects.

use crate::support::*;

tests![the_general_rules_agree_with_argo_cd[Corpus], each_rule_gives_its_verdict,];

async fn judged(files: &[std::path::PathBuf]) -> Vec<Value> {
    let output = automat(&["health", "--output", "json"]).args(files).output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout)
        .unwrap()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

async fn the_general_rules_agree_with_argo_cd() {
    let folder = corpus("status-other");
    let expected = std::fs::read_to_string(folder.join("expected.tsv")).unwrap();
    let expected: Vec<_> = expected.lines().skip(1).map(|line| line.split_once('\t').unwrap()).collect();
    let verdicts = judged(&expected.iter().map(|(path, _)| folder.join(path)).collect::<Vec<_>>()).await;
    let we_say_healthy = |path: &str| {
        let verdict =
            verdicts.iter().find(|verdict| text(&verdict["file"]).ends_with(&format!("/{path}"))).unwrap();
        matches!(text(&verdict["health"]), "ready" | "succeeded")
    };
    let percent = |among: &[&str], counts: &dyn Fn(&str, &str) -> bool| {
        let among: Vec<_> =
            expected.iter().filter(|(_, theirs)| among.is_empty() || among.contains(theirs)).collect();
        100.0 * among.iter().filter(|(path, theirs)| counts(path, theirs)).count() as f64 / among.len() as f64
    };
    let agreement = percent(&[], &|path, theirs| we_say_healthy(path) == (theirs == "Healthy"));
    let false_comfort = percent(&["Progressing", "Degraded"], &|path, _| we_say_healthy(path));
    let recognised = percent(&["Healthy"], &|path, _| we_say_healthy(path));
    println!(
        "Of {} objects: {agreement:.1}% agree, {false_comfort:.1}% of the unhealthy are called healthy, {recognised:.1}% of the healthy are recognised",
        expected.len()
    );
    assert!(agreement >= 92.0 && false_comfort <= 3.0 && recognised >= 85.0);
}

const CASES: &str = "
- [pending, {}]
- [ready, {status: {conditions: [{type: Ready, status: 'True'}, {type: Active, status: 'False'}, {type: HasErrors, status: 'False'}]}}]
- [progressing, {metadata: {generation: 2}, status: {observedGeneration: 1, conditions: [{type: Ready, status: 'True'}]}}]
- [progressing, {metadata: {generation: 2}, status: {conditions: [{type: Ready, status: 'True', observedGeneration: 1}]}}]
- [progressing, {status: {conditions: [{type: Ready, status: 'False', reason: WaitingForDisk}]}}]
- [failed, {status: {conditions: [{type: Ready, status: 'False', reason: InstallFailed}]}}]
- [degraded, {status: {conditions: [{type: Ready, status: 'True'}, {type: Degraded, status: 'True'}]}}]
- [degraded, {status: {conditions: [{type: Ready, status: 'True'}, {type: Synced, status: 'False', reason: ReconcileError}]}}]
- [failed, {status: {clusterStatus: UpdateFailed}}]
- [degraded, {status: {state: NotReady}}]
- [ready, {status: {phase: Running}}]
- [progressing, {status: {phase: Running, startedAt: '2030-01-01T00:00:00Z'}}]
- [succeeded, {status: {conditions: [{type: Succeeded, status: 'True'}]}}]
- [failed, {status: {conditions: [{type: Succeeded, status: 'False'}]}}]
- [progressing, {spec: {replicas: 3}, status: {phase: Running, readyReplicas: 2}}]
- [suspended, {spec: {suspend: true}, status: {conditions: [{type: Ready, status: 'True'}]}}]
- [deleting, {metadata: {deletionTimestamp: '2030-01-01T00:00:00Z'}, status: {phase: Running}}]
- [unknown, {status: {colour: green}}]
- [unknown, {status: {phase: Unknown, conditions: [{type: Created, status: 'True'}]}}]
- [progressing, {spec: {replicas: 3}, status: {phase: Running, replicas: 3, updatedReplicas: 3}}]
- [ready, {status: {tlsStatus: Disabled, conditions: [{type: NotPaused, status: 'True'}, {type: Ready, status: 'True'}]}}]
- [degraded, {status: {conditions: [{type: Ready, status: 'True'}], members: [{state: Running}, {state: Failed}]}}]
- [progressing, {apiVersion: apps/v1, kind: Deployment, spec: {replicas: 2}, status: {replicas: 3, updatedReplicas: 2, availableReplicas: 3}}]
- [failed, {apiVersion: apps/v1, kind: Deployment, status: {conditions: [{type: Progressing, status: 'False', reason: ProgressDeadlineExceeded}]}}]
- [ready, {apiVersion: apps/v1, kind: StatefulSet, spec: {replicas: 2}, status: {replicas: 2, updatedReplicas: 2, readyReplicas: 2}}]
- [degraded, {apiVersion: v1, kind: Pod, status: {phase: Running, containerStatuses: [{name: a, state: {waiting: {reason: CrashLoopBackOff}}}]}}]
- [succeeded, {apiVersion: batch/v1, kind: Job, status: {conditions: [{type: Complete, status: 'True'}]}}]
- [progressing, {apiVersion: v1, kind: PersistentVolumeClaim, status: {phase: Pending}}]";

async fn each_rule_gives_its_verdict() {
    let (cases, folder) = (yaml(CASES), scratch());
    let objects = cases.as_array().unwrap().iter().map(|case| {
        let mut object = json!({"apiVersion": "example.com/v1", "kind": "Widget"});
        json_patch::merge(&mut object, &case[1]);
        object
    });
    let objects: Vec<_> = objects.collect();
    let (first, rest) = objects.split_at(10);
    let file = folder.path().join("saved.yaml");
    std::fs::write(
        &file,
        format!(
            "{}---\n{}",
            automat::catalog::yaml::print_all(first),
            json!({"kind": "List", "items": rest})
        ),
    )
    .unwrap();
    assert_eq!(
        each(&json!(judged(&[file]).await), "health"),
        cases.as_array().unwrap().iter().map(|case| case[0].clone()).collect::<Vec<_>>()
    );
}
