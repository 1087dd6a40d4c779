//! The logs of a resource's pods, and the saved logs of its failed checks. Logs can hold credentials, so they have the
//! same readers, and each reading is audited.

use futures::{StreamExt, stream};
use kube::api::LogParams;
use serde_json::json;

use super::{children::family_of, tree::cached_live};
use crate::{
    cluster::{self, LogStream, end_of_log},
    model::{
        Actor, Conflict, Error, Resource, ResourceId, Result,
        logs::{LogQuery, Pod},
    },
    portal::Portal,
    store::{audit::Action, check_logs},
    values::plain_text,
};

pub struct Log {
    pub pod: Pod,
    pub container: String,
    pub chunks: LogStream,
}

impl Log {
    /// The end of a log that is not followed, as text without a terminal's escape codes.
    pub async fn into_text(self, max_bytes: usize) -> String {
        plain_text(&end_of_log(self.chunks, max_bytes).await)
    }
}

impl Portal {
    /// The pods in the resource's tree, the default first, and then those of its failed checks.
    pub async fn pods(&self, resource: &Resource) -> Result<Vec<Pod>> {
        Ok([self.live_pods(resource).await?, self.saved_pods(resource).await?].concat())
    }

    async fn live_pods(&self, resource: &Resource) -> Result<Vec<Pod>> {
        let cluster = &*self.clusters.get(&resource.cluster)?;
        let mut pods = Vec::new();
        for object in self.objects(resource).await? {
            if let Some(live) = cached_live(cluster, &object).await? {
                let family = family_of(cluster, resource, &object, &live).await?;
                pods.extend(family.nodes.into_iter().filter_map(|node| Some(*node.pod?)));
            }
        }
        Pod::sort(&mut pods);
        Ok(pods)
    }

    async fn saved_pods(&self, resource: &Resource) -> Result<Vec<Pod>> {
        Ok(check_logs::pods_of(&mut *self.db.acquire().await?, resource.id).await?)
    }

    pub async fn log(&self, actor: &Actor, id: ResourceId, query: &LogQuery) -> Result<Log> {
        let resource = self.resource_with_secrets(actor, id).await?;
        if resource.is_stack {
            return Err(Conflict::NoLogs.because(self.pointer_to_components(&resource, "logs").await?));
        }
        let tail = query.tail()?;
        // A saved log does not need the cluster.
        let mut pods = self.saved_pods(&resource).await?;
        if !pods.iter().any(|pod| query.pod.as_ref() == Some(&pod.name)) {
            pods = [self.live_pods(&resource).await?, pods].concat();
        }
        let (pod, container) = query.choose(&pods)?;
        let chunks = match &pod.check {
            Some(_) if query.previous => {
                return Err(Conflict::NoLogs.because("Only the last run of a check's container was saved."));
            }
            Some(_) => {
                let saved = check_logs::get(&mut *self.db.acquire().await?, id, &pod.name, container).await?;
                stream::iter([Ok(last_lines(&saved.unwrap_or_default(), tail))]).boxed()
            }
            None => {
                let params = LogParams {
                    container: Some(container.into()),
                    previous: query.previous,
                    follow: query.follow,
                    tail_lines: Some(tail.into()),
                    ..LogParams::default()
                };
                let cluster = self.clusters.get(&resource.cluster)?;
                cluster.client.log(&pod.namespace, &pod.name, &params).await.map_err(no_log)?
            }
        };
        let detail = json!({"pod": pod.name, "container": container, "previous": query.previous, "follow": query.follow});
        self.record(&mut *self.db.acquire().await?, actor, Action::LogsRead, (&resource).into(), detail)
            .await?;
        Ok(Log { pod: pod.clone(), container: container.into(), chunks })
    }
}

fn last_lines(log: &[u8], count: u32) -> Vec<u8> {
    let lines: Vec<_> = log.split_inclusive(|byte| *byte == b'\n').collect();
    lines[lines.len().saturating_sub(count as usize)..].concat()
}

fn no_log(error: cluster::Error) -> Error {
    match error {
        cluster::Error::Refused { code: 403, .. } => Conflict::NoLogs.because(
            "The portal may not read this pod's logs. Ask the platform team to let it get pods/log there.",
        ),
        cluster::Error::Refused { message, .. } => {
            Conflict::NoLogs.because(format!("There is no such log now: {message}."))
        }
        outage => outage.into(),
    }
}
