//! The pods whose logs a resource has, and the choice among them.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};

use super::{Conflict, Error, Result};
use crate::{
    catalog::FieldError,
    health::{self, Health},
};

const DEFAULT_TAIL: u32 = 500;
const MAX_TAIL: u32 = 10_000;

#[derive(Clone, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct LogQuery {
    /// One of the resource's pods. Left out: one that is failing, or else the newest.
    pub pod: Option<String>,
    /// Left out: one that is failing, or else the pod's default container.
    pub container: Option<String>,
    /// The log of the container's previous run, which ended with its last crash.
    #[serde(default)]
    pub previous: bool,
    /// How many of the last lines to give.
    #[param(maximum = 10000, default = 500)]
    pub tail: Option<u32>,
    /// Keep the response open, and send new lines until the container ends.
    #[serde(default)]
    pub follow: bool,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Pod {
    pub name: String,
    pub health: Health,
    /// The first is the one whose log is given by default.
    pub containers: Vec<String>,
    /// The title of the failed check that it ran. Such a pod has been deleted, and the end of its logs was saved.
    pub check: Option<String>,
    #[serde(skip)]
    pub namespace: String,
    /// In RFC 3339 and UTC, so that it sorts as text.
    #[serde(skip)]
    pub created_at: String,
}

impl LogQuery {
    pub fn tail(&self) -> Result<u32> {
        match self.tail.unwrap_or(DEFAULT_TAIL) {
            lines @ ..=MAX_TAIL => Ok(lines),
            _ => Err(FieldError::on("tail", format!("Ask for at most {MAX_TAIL} lines.")).into()),
        }
    }

    /// The pod and the container that the query means. `pods` has the default first.
    pub fn choose<'a>(&self, pods: &'a [Pod]) -> Result<(&'a Pod, &'a str)> {
        let has_container =
            |pod: &&Pod| self.container.as_ref().is_some_and(|name| pod.containers.contains(name));
        let pod = match &self.pod {
            Some(name) => {
                pods.iter().find(|pod| pod.name == *name).ok_or(Error::NotFound("pod in this resource"))?
            }
            None => pods.iter().find(has_container).or(pods.first()).ok_or_else(|| {
                Conflict::NoLogs.because("This resource has no pods now, so it has no logs.")
            })?,
        };
        let is_wanted = |name: &&String| self.container.as_ref().is_none_or(|wanted| wanted == *name);
        let container = pod.containers.iter().find(is_wanted).ok_or_else(|| {
            let message =
                format!("The pod {} has no such container. It has {}.", pod.name, pod.containers.join(", "));
            FieldError::on("container", message)
        })?;
        Ok((pod, container))
    }
}

impl Pod {
    /// `None` for an object of any other kind.
    pub fn of(object: &Value, health: Health) -> Option<Self> {
        if object["apiVersion"] != "v1" || object["kind"] != "Pod" {
            return None;
        }
        let metadata = &object["metadata"];
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let mut containers: Vec<_> = ["containers", "initContainers", "ephemeralContainers"]
            .into_iter()
            .flat_map(|field| object["spec"][field].as_array().into_iter().flatten())
            .map(|container| text(&container["name"]))
            .collect();
        let default = match health::failing_container(object) {
            Some(failing) => &failing["name"],
            None => &metadata["annotations"]["kubectl.kubernetes.io/default-container"],
        };
        containers.sort_by_key(|name| default != name);
        Some(Self {
            name: text(&metadata["name"]),
            namespace: text(&metadata["namespace"]),
            created_at: text(&metadata["creationTimestamp"]),
            check: None,
            health,
            containers,
        })
    }

    /// Puts the pod that most likely explains a problem first: one that is crashing, and otherwise the newest.
    pub fn sort(pods: &mut [Self]) {
        pods.sort_by_cached_key(|pod| {
            std::cmp::Reverse((
                pod.health == Health::Degraded,
                pod.health != Health::Deleting,
                pod.created_at.clone(),
            ))
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pod(name: &str, health: Health, rest: &str) -> Pod {
        let text = format!(
            "{{apiVersion: v1, kind: Pod, metadata: {{name: {name}, creationTimestamp: '{name}'}},
              spec: {{containers: [{{name: app}}, {{name: {name}-proxy}}], initContainers: [{{name: migrate}}]}}, {rest}}}"
        );
        Pod::of(&serde_saphyr::from_str(&text).unwrap(), health).unwrap()
    }

    fn choose(pods: &[Pod], query: &str) -> String {
        match serde_urlencoded::from_str::<LogQuery>(query).unwrap().choose(pods) {
            Ok((pod, container)) => format!("{}/{container}", pod.name),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn the_default_is_what_fails_or_else_the_newest() {
        let mut pods =
            vec![pod("b", Health::Ready, ""), pod("c", Health::Ready, ""), pod("d", Health::Deleting, "")];
        Pod::sort(&mut pods);
        assert_eq!(choose(&pods, ""), "c/app");
        assert_eq!(choose(&pods, "container=b-proxy"), "b/b-proxy");
        let crashed =
            "status: {initContainerStatuses: [{name: migrate, state: {terminated: {exitCode: 1}}}]}";
        pods.push(pod("a", Health::Degraded, crashed));
        Pod::sort(&mut pods);
        assert_eq!(choose(&pods, ""), "a/migrate");
        assert_eq!(choose(&pods, "pod=b&container=migrate"), "b/migrate");
        assert!(choose(&pods, "pod=other").contains("no such pod"));
        assert!(choose(&pods, "pod=b&container=x").contains("It has app, b-proxy, migrate."));
        assert!(choose(&[], "").contains("no pods now"));
    }
}
