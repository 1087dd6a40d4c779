//! Kubernetes' own kinds, whose statuses are known exactly.

use serde_json::Value;

use super::{
    Health, Verdict,
    facts::{Facts, whole},
    rules,
};

pub fn judge(facts: &Facts) -> Option<Verdict> {
    let rule = match (facts.object["apiVersion"].as_str()?, facts.object["kind"].as_str()?) {
        ("apps/v1", "Deployment" | "StatefulSet" | "ReplicaSet") => replicated,
        ("batch/v1", "Job") => job,
        ("batch/v1", "CronJob") => return Some(rules::suspended(facts).unwrap_or_else(|| cron_job(facts))),
        ("v1", "Pod") => pod,
        ("v1", "PersistentVolumeClaim") => claim,
        ("v1", "Service")
            if facts.object["spec"]["type"] == "LoadBalancer"
                && facts.status["loadBalancer"]["ingress"].is_null() =>
        {
            return Some(Health::Progressing.because("Waiting for its load balancer."));
        }
        ("v1", "Service" | "ConfigMap" | "Secret" | "ServiceAccount") => {
            return Some(Health::Ready.because("It exists."));
        }
        _ => return None,
    };
    Some(
        rules::suspended(facts)
            .or_else(|| rules::untouched(facts))
            .or_else(|| rules::behind(facts))
            .unwrap_or_else(|| rule(facts)),
    )
}

fn replicated(facts: &Facts) -> Verdict {
    let (spec, kind) = (&facts.object["spec"], &facts.object["kind"]);
    let count = |field| facts.count(&[field]).unwrap_or(0);
    let wanted = whole(&spec["replicas"]).unwrap_or(1);
    let to_update = match &spec["updateStrategy"] {
        strategy if kind == "ReplicaSet" || strategy["type"] == "OnDelete" => 0,
        strategy => wanted - whole(&strategy["rollingUpdate"]["partition"]).unwrap_or(0),
    };
    let ready = count(if kind == "Deployment" { "availableReplicas" } else { "readyReplicas" });
    if let Some(overdue) =
        facts.condition("Progressing").filter(|progressing| progressing.reason == "ProgressDeadlineExceeded")
    {
        overdue.gives(Health::Failed)
    } else if let Some(refusal) =
        facts.condition("ReplicaFailure").filter(|failure| failure.holds == Some(true))
    {
        refusal.gives(Health::Degraded)
    } else if count("updatedReplicas") < to_update {
        Health::Progressing
            .because(format!("{} of {to_update} replicas are up to date.", count("updatedReplicas")))
    } else if count("replicas") > wanted {
        Health::Progressing.because("Old replicas are still stopping.")
    } else {
        (if ready < wanted { Health::Progressing } else { Health::Ready })
            .because(format!("{ready} of {wanted} replicas are ready."))
    }
}

fn job(facts: &Facts) -> Verdict {
    let ends = [("Failed", Health::Failed), ("Complete", Health::Succeeded)];
    let end = ends.into_iter().find_map(|(name, health)| {
        Some(facts.condition(name).filter(|end| end.holds == Some(true))?.gives(health))
    });
    end.unwrap_or_else(|| Health::Progressing.because("It is running."))
}

fn cron_job(facts: &Facts) -> Verdict {
    let [scheduled, succeeded] =
        ["lastScheduleTime", "lastSuccessfulTime"].map(|field| facts.status[field].as_str());
    if succeeded < scheduled && facts.status["active"].is_null() {
        Health::Degraded.because("Its last run did not succeed.")
    } else {
        Health::Ready.because("It is scheduled.")
    }
}

fn pod(facts: &Facts) -> Verdict {
    let containers = || {
        ["initContainerStatuses", "containerStatuses"]
            .into_iter()
            .flat_map(|field| facts.status[field].as_array().into_iter().flatten())
    };
    let described = |container: &Value, state: &str| {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let state = &container["state"][state];
        format!(
            "Container {}: {}. {}",
            text(&container["name"]),
            text(&state["reason"]),
            text(&state["message"])
        )
    };
    let is_stuck = |container: &&Value| {
        container["state"]["waiting"]["reason"]
            .as_str()
            .is_some_and(|reason| !["ContainerCreating", "PodInitializing"].contains(&reason))
    };
    let crashed = containers()
        .find(|container| whole(&container["state"]["terminated"]["exitCode"]) > Some(0))
        .map(|container| described(container, "terminated"));
    let unscheduled = facts.condition("PodScheduled").filter(|scheduled| scheduled.holds == Some(false));
    match (facts.status["phase"].as_str(), containers().find(is_stuck), unscheduled) {
        (Some("Succeeded"), ..) => Health::Succeeded.because("It ran to completion."),
        (Some("Failed"), ..) => {
            Health::Failed.because(crashed.as_deref().or(facts.message()).unwrap_or("It has failed."))
        }
        (_, Some(stuck), _) => Health::Degraded.because(described(stuck, "waiting")),
        (.., Some(unscheduled)) => unscheduled.gives(Health::Progressing),
        _ if facts.is_declared_ready() => Health::Ready.because("Its containers are ready."),
        _ => Health::Progressing.because(facts.message().unwrap_or("It is starting.")),
    }
}

fn claim(facts: &Facts) -> Verdict {
    match facts.status["phase"].as_str() {
        Some("Bound") => Health::Ready.because("It is bound to a volume."),
        Some("Lost") => Health::Failed.because("Its volume is lost."),
        _ => Health::Progressing.because("Waiting for a volume."),
    }
}
