//! The logs of a resource's pods, and the saved logs of its failed checks. Logs can hold credentials, so they have the
//! same readers, and each reading is audited.

use futures::{StreamExt, stream};
use kube::api::LogParams;
use serde_json::json;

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
    /// Fails unless the actor may read the resource's logs.
    pub async fn resource_for_logs(&self, actor: &Actor, id: ResourceId) -> Result<Resource> {
        let resource = self.resource(actor, id).await?;
        actor.must_act_for(&resource.team, "resource")?;
        resource.must_be_managed()?;
        Ok(resource)
    }

    /// The pods in the resource's tree, the default first, and then those of its failed checks.
    pub async fn pods(&self, resource: &Resource) -> Result<Vec<Pod>> {
        let mut pods = self.inspect(resource).await?.pods;
        Pod::sort(&mut pods);
        pods.extend(check_logs::pods_of(&mut *self.db.acquire().await?, resource.id).await?);
        Ok(pods)
    }

    pub async fn log(&self, actor: &Actor, id: ResourceId, query: &LogQuery) -> Result<Log> {
        let resource = self.resource_for_logs(actor, id).await?;
        let tail = query.tail()?;
        // A saved log does not need the cluster.
        let mut pods = check_logs::pods_of(&mut *self.db.acquire().await?, id).await?;
        if !pods.iter().any(|pod| query.pod.as_ref() == Some(&pod.name)) {
            pods = self.pods(&resource).await?;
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
