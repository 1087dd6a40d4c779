//! The page with the logs of a resource's pods. `logs.js` follows a log through the API.

use askama::Template;
use axum::{http::StatusCode, response::Response};

use super::{
    Frame, PageContext, Section,
    context::{never_stored, respond},
    filters,
};
use crate::{
    model::{
        Error, Resource, ResourceId,
        logs::{LogQuery, Pod},
    },
    web::{
        extract::{Fields, Id},
        problem::{Problem, Result},
        urls::Url,
    },
};

const MAX_SHOWN_BYTES: usize = 512 << 10;

#[derive(Template)]
#[template(path = "logs.html")]
struct LogsPage {
    frame: Frame,
    resource: Resource,
    pods: Vec<Pod>,
    query: LogQuery,
    /// The pod and the container that the query means.
    chosen: Option<(Pod, String)>,
    /// The log, or why there is none.
    text: std::result::Result<String, String>,
}

impl LogsPage {
    fn is_chosen(&self, pod: &Pod, container: &str) -> bool {
        self.chosen.as_ref().is_some_and(|(chosen, name)| chosen.name == pod.name && name == container)
    }

    fn lines(&self) -> u32 {
        self.query.tail().unwrap_or_default()
    }

    fn text_url(&self, pod: &Pod, container: &str) -> Url {
        let url =
            self.frame.urls.api_logs(&self.resource.id).query("pod", &pod.name).query("container", container);
        url.query("previous", self.query.previous).query("tail", self.lines())
    }
}

pub async fn show(ctx: PageContext, Id(id): Id<ResourceId>, mut fields: Fields) -> Result<Response> {
    // The form has one drop-down for both, since the containers depend on the pod.
    if let Some((pod, container)) = fields.take("source").as_deref().and_then(|source| source.split_once('/'))
    {
        fields.0.extend([("pod".into(), pod.into()), ("container".into(), container.into())]);
    }
    let query = LogQuery { follow: false, ..fields.deserialize()? };
    let resource = ctx.resource_with_secrets(&ctx.actor, id).await?;
    let pods = match ctx.pods(&resource).await {
        Err(Error::ClusterUnreachable(_)) => Vec::new(),
        pods => pods?,
    };
    let mut chosen = query.choose(&pods).ok().map(|(pod, container)| (pod.clone(), container.into()));
    let (status, text) = match ctx.log(&ctx.actor, id, &query).await {
        Ok(log) => {
            chosen = Some((log.pod.clone(), log.container.clone()));
            (StatusCode::OK, Ok(log.into_text(MAX_SHOWN_BYTES).await))
        }
        Err(Error::NotFound(_)) => (
            StatusCode::NOT_FOUND,
            Err("The resource has no such pod now. A pod's logs go when it is replaced.".into()),
        ),
        Err(error @ (Error::Conflict(..) | Error::Invalid(_) | Error::ClusterUnreachable(_))) => {
            let problem = Problem::from(error);
            (problem.status(), Err(problem.detail))
        }
        Err(error) => return Err(error.into()),
    };
    respond(
        status,
        LogsPage { frame: ctx.frame(Section::Resources).await?, resource, pods, query, chosen, text },
    )
    .map(never_stored)
}
