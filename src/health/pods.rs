//! The health of a Pod, with the cause when one of its containers fails.

use serde_json::Value;

use super::{
    Health, Verdict,
    status::{ObjectStatus, integer},
};

pub fn assess(status: &ObjectStatus) -> Verdict {
    let failure = failing_container(status.object).map(|container| describe(status.object, container));
    let unscheduled = status.condition("PodScheduled").filter(|scheduled| scheduled.is_true == Some(false));
    match (status.raw["phase"].as_str(), failure, unscheduled) {
        (Some("Succeeded"), ..) => Health::Succeeded.because("It ran to completion."),
        (Some("Failed"), failure, _) => {
            Health::Failed.because(status.message().or(failure.as_deref()).unwrap_or("It has failed."))
        }
        (_, Some(failure), _) => Health::Degraded.because(failure),
        (.., Some(unscheduled)) => unscheduled.verdict(Health::Progressing),
        _ if status.is_declared_ready() => Health::Ready.because("Its containers are ready."),
        _ => match containers(status.object).find(|container| is_unready(container)) {
            Some(container) => Health::Progressing
                .because(format!("Container {} is running, but is not ready.", text(&container["name"]))),
            None => Health::Progressing.because(status.message().unwrap_or("It is starting.")),
        },
    }
}

/// The status of the first container that cannot start, has crashed, or has not been ready since its last crash.
pub fn failing_container(pod: &Value) -> Option<&Value> {
    containers(pod).find(|container| {
        let waiting = container["state"]["waiting"]["reason"].as_str();
        waiting.is_some_and(|reason| !["ContainerCreating", "PodInitializing"].contains(&reason))
            || has_crashed(&container["state"])
            || (is_unready(container) && has_crashed(&container["lastState"]))
    })
}

fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    ["initContainerStatuses", "containerStatuses"]
        .into_iter()
        .flat_map(|field| pod["status"][field].as_array().into_iter().flatten())
}

fn is_unready(container: &Value) -> bool {
    container["state"]["running"].is_object() && container["ready"] == false
}

fn has_crashed(state: &Value) -> bool {
    integer(&state["terminated"]["exitCode"]).is_some_and(|code| code != 0)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn describe(pod: &Value, container: &Value) -> String {
    let name = text(&container["name"]);
    let waiting = &container["state"]["waiting"];
    let ended = [&container["state"], &container["lastState"]]
        .into_iter()
        .map(|state| &state["terminated"])
        .find(|ended| ended.is_object());
    // CrashLoopBackOff is only the symptom. Its cause is in how the container last ended.
    let Some(ended) = ended.filter(|_| waiting.is_null() || waiting["reason"] == "CrashLoopBackOff") else {
        return format!("Container {name}: {}. {}", text(&waiting["reason"]), text(&waiting["message"]));
    };
    let cause = match (text(&ended["reason"]), memory_limit(pod, name)) {
        ("OOMKilled", Some(limit)) => format!("OOMKilled, at its memory limit of {limit}"),
        ("OOMKilled", None) => "OOMKilled, because the node ran out of memory".into(),
        ("", _) => format!("exit code {}", ended["exitCode"]),
        (reason, _) => format!("{reason}, with exit code {}", ended["exitCode"]),
    };
    let restarts = if waiting.is_null() { "" } else { "It keeps restarting (CrashLoopBackOff)." };
    format!("Container {name}: {cause}. {restarts} {}", text(&ended["message"]))
}

fn memory_limit<'a>(pod: &'a Value, name: &str) -> Option<&'a str> {
    let mut specs = ["initContainers", "containers"]
        .into_iter()
        .flat_map(|field| pod["spec"][field].as_array().into_iter().flatten());
    specs.find(|spec| spec["name"] == name)?["resources"]["limits"]["memory"].as_str()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::health::{Context, Health, assess};

    #[test]
    fn a_failing_container_is_described_by_its_cause() {
        let looping = "state: {waiting: {reason: CrashLoopBackOff, message: back-off 10s}}";
        let killed = "{terminated: {reason: OOMKilled, exitCode: 137}}";
        let cases = [
            (
                format!("{looping}, lastState: {killed}"),
                Health::Degraded,
                "Container app: OOMKilled, at its memory limit of 64Mi. It keeps restarting (CrashLoopBackOff).",
            ),
            (
                format!(
                    "{looping}, lastState: {{terminated: {{reason: StartError, exitCode: 128, message: No such file.}}}}"
                ),
                Health::Degraded,
                "Container app: StartError, with exit code 128. It keeps restarting (CrashLoopBackOff). No such file.",
            ),
            (looping.into(), Health::Degraded, "Container app: CrashLoopBackOff. back-off 10s"),
            (
                format!("state: {killed}"),
                Health::Degraded,
                "Container app: OOMKilled, at its memory limit of 64Mi.",
            ),
            (
                format!("state: {{running: {{}}}}, ready: false, lastState: {killed}"),
                Health::Degraded,
                "Container app: OOMKilled, at its memory limit of 64Mi.",
            ),
            (
                format!(
                    "state: {{waiting: {{reason: ErrImagePull, message: Not found.}}}}, lastState: {killed}"
                ),
                Health::Degraded,
                "Container app: ErrImagePull. Not found.",
            ),
            (
                "state: {running: {}}, ready: false".into(),
                Health::Progressing,
                "Container app is running, but is not ready.",
            ),
            (
                format!("state: {{running: {{}}}}, ready: true, lastState: {killed}"),
                Health::Ready,
                "Its containers are ready.",
            ),
        ];
        for (container, health, reason) in cases {
            let container: serde_json::Value =
                serde_saphyr::from_str(&format!("{{name: app, {container}}}")).unwrap();
            let ready =
                json!({"type": "Ready", "status": if container["ready"] == true { "True" } else { "False" }});
            let pod = json!({
                "apiVersion": "v1",
                "kind": "Pod",
                "spec": {"containers": [{"name": "app", "resources": {"limits": {"memory": "64Mi"}}}]},
                "status": {"phase": "Running", "conditions": [ready], "containerStatuses": [container]},
            });
            assert_eq!(assess(&pod, Context::default()), health.because(reason));
        }
    }

    #[test]
    fn a_rollout_blames_old_replicas_only_once_the_new_ones_are_ready() {
        let reason = |unavailable: u8| {
            let status = json!({"replicas": 2, "updatedReplicas": 1, "availableReplicas": 2 - unavailable, "unavailableReplicas": unavailable});
            let deployment = json!({"apiVersion": "apps/v1", "kind": "Deployment", "spec": {"replicas": 1}, "status": status});
            assess(&deployment, Context::default()).reason
        };
        assert_eq!(reason(1), "A new replica is not ready, so the old ones keep running.");
        assert_eq!(reason(0), "Old replicas are still stopping.");
    }
}
