//! Exact health rules for Kubernetes' built-in kinds, whose statuses are documented.

use super::{
    Health, Verdict, pods, rules,
    status::{ObjectStatus, integer},
};

/// The verdict for a built-in kind, or `None` for any other kind.
pub fn assess(status: &ObjectStatus) -> Option<Verdict> {
    let rule = match (status.object["apiVersion"].as_str()?, status.object["kind"].as_str()?) {
        ("apps/v1", "Deployment" | "StatefulSet" | "ReplicaSet") => replicated,
        ("apps/v1", "DaemonSet") => daemon_set,
        ("batch/v1", "Job") => job,
        ("batch/v1", "CronJob") => return Some(rules::suspended(status).unwrap_or_else(|| cron_job(status))),
        ("v1", "Pod") => pods::assess,
        ("v1", "PersistentVolumeClaim") => volume_claim,
        ("v1", "Service")
            if status.object["spec"]["type"] == "LoadBalancer"
                && status.raw["loadBalancer"]["ingress"].is_null() =>
        {
            return Some(Health::Progressing.because("Waiting for its load balancer."));
        }
        ("networking.k8s.io/v1", "Ingress") if status.raw["loadBalancer"]["ingress"].is_null() => {
            return Some(
                Health::Progressing.because("Waiting for an ingress controller to give it an address."),
            );
        }
        ("networking.k8s.io/v1", "Ingress") => return Some(Health::Ready.because("It has an address.")),
        // The statuses of these kinds hold no verdict.
        ("v1", "Service" | "ConfigMap" | "Secret" | "ServiceAccount" | "ResourceQuota" | "LimitRange")
        | ("networking.k8s.io/v1", "NetworkPolicy")
        | ("policy/v1", "PodDisruptionBudget") => {
            return Some(Health::Ready.because("It exists."));
        }
        _ => return None,
    };
    Some(
        rules::suspended(status)
            .or_else(|| rules::no_status(status))
            .or_else(|| rules::stale(status))
            .unwrap_or_else(|| rule(status)),
    )
}

fn replicated(status: &ObjectStatus) -> Verdict {
    let spec = &status.object["spec"];
    let kind = &status.object["kind"];
    let count = |field| status.count(&[field]).unwrap_or(0);
    let desired = integer(&spec["replicas"]).unwrap_or(1);
    // A ReplicaSet never updates its pods, and a StatefulSet can exclude some or all of them.
    let to_update = match &spec["updateStrategy"] {
        strategy if kind == "ReplicaSet" || strategy["type"] == "OnDelete" => 0,
        strategy => desired - integer(&strategy["rollingUpdate"]["partition"]).unwrap_or(0),
    };
    let ready = count(if kind == "Deployment" { "availableReplicas" } else { "readyReplicas" });
    if let Some(overdue) =
        status.condition("Progressing").filter(|progressing| progressing.reason == "ProgressDeadlineExceeded")
    {
        overdue.verdict(Health::Failed)
    } else if let Some(refusal) =
        status.condition("ReplicaFailure").filter(|failure| failure.is_true == Some(true))
    {
        refusal.verdict(Health::Degraded)
    } else if count("updatedReplicas") < to_update {
        Health::Progressing
            .because(format!("{} of {to_update} replicas are up to date.", count("updatedReplicas")))
    } else if count("replicas") > desired && kind == "Deployment" && ready < count("replicas") {
        Health::Progressing.because("A new replica is not ready, so the old ones keep running.")
    } else if count("replicas") > desired {
        Health::Progressing.because("Old replicas are still stopping.")
    } else {
        (if ready < desired { Health::Progressing } else { Health::Ready })
            .because(format!("{ready} of {desired} replicas are ready."))
    }
}

fn job(status: &ObjectStatus) -> Verdict {
    let ends = [("Failed", Health::Failed), ("Complete", Health::Succeeded)];
    let end = ends.into_iter().find_map(|(name, health)| {
        Some(status.condition(name).filter(|end| end.is_true == Some(true))?.verdict(health))
    });
    end.unwrap_or_else(|| Health::Progressing.because("It is running."))
}

fn cron_job(status: &ObjectStatus) -> Verdict {
    let [scheduled, succeeded] =
        ["lastScheduleTime", "lastSuccessfulTime"].map(|field| status.raw[field].as_str());
    if succeeded < scheduled && status.raw["active"].is_null() {
        Health::Degraded.because("Its last run did not succeed.")
    } else {
        Health::Ready.because("It is scheduled.")
    }
}

fn daemon_set(status: &ObjectStatus) -> Verdict {
    let [desired, updated, ready] = ["desiredNumberScheduled", "updatedNumberScheduled", "numberAvailable"]
        .map(|field| status.count(&[field]).unwrap_or(0));
    if updated < desired && status.object["spec"]["updateStrategy"]["type"] != "OnDelete" {
        return Health::Progressing.because(format!("{updated} of {desired} pods are up to date."));
    }
    (if ready < desired { Health::Progressing } else { Health::Ready })
        .because(format!("{ready} of {desired} pods are ready."))
}

fn volume_claim(status: &ObjectStatus) -> Verdict {
    match status.raw["phase"].as_str() {
        Some("Bound") => Health::Ready.because("It is bound to a volume."),
        Some("Lost") => Health::Failed.because("Its volume is lost."),
        _ => Health::Progressing.because("Waiting for a volume."),
    }
}
