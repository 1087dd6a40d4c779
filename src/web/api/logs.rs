//! A resource's pods, and their logs as a stream of plain text.

use std::{io, time::Duration};

use axum::{
    Json,
    body::Body,
    response::{IntoResponse, Response},
};
use futures::{StreamExt, stream};

use super::single_page;
use crate::{
    model::{
        ResourceId,
        logs::{LogQuery, Pod},
    },
    store::Page,
    web::{
        extract::{Caller, Id, Query},
        problem::Result,
    },
};

const ACCESS_CHECK_INTERVAL: Duration = Duration::from_secs(10);

/// The pods that have logs: those in the resource's tree, and those of its failed checks
#[utoipa::path(get, path = "/resources/{id}/pods", params(("id" = ResourceId, Path)), responses((status = 200, description = "The first is the one whose log is given by default", body = Page<Pod>)))]
pub async fn list_pods(caller: Caller, Id(id): Id<ResourceId>) -> Result<Json<Page<Pod>>> {
    Ok(single_page(caller.pods(&caller.resource(&caller.actor, id).await?).await?))
}

/// Read the log of one of a resource's containers. It needs the permission to read credentials, and is audited
#[utoipa::path(get, path = "/resources/{id}/logs", params(("id" = ResourceId, Path), LogQuery), responses((status = 200, description = "The log, as the container wrote it", content_type = "text/plain", body = String, headers(("Automat-Pod" = String), ("Automat-Container" = String)))))]
pub async fn read_log(
    caller: Caller,
    Id(id): Id<ResourceId>,
    Query(query): Query<LogQuery>,
) -> Result<Response> {
    let permit = caller.stream_permit()?;
    let log = caller.log(&caller.actor, id, &query).await?;
    let headers = [
        ("content-type", "text/plain; charset=utf-8".into()),
        ("x-accel-buffering", "no".into()),
        ("automat-pod", log.pod.name),
        ("automat-container", log.container),
    ];
    // An error aborts the response, so that the client does not take the interruption for the container's end.
    let interruption = stream::once(async move {
        let _permit = permit;
        caller.app.stop.run_until_cancelled(access_ends(&caller, id)).await;
        Some(Err(io::Error::other("the log stream was interrupted")))
    });
    let chunks = log.chunks.map(Some).chain(stream::iter([None]));
    let body = stream::select(chunks, interruption).scan((), |(), chunk| std::future::ready(chunk));
    Ok((headers, Body::from_stream(body)).into_response())
}

/// Returns when the caller may no longer read the resource's logs.
async fn access_ends(caller: &Caller, id: ResourceId) {
    loop {
        tokio::time::sleep(ACCESS_CHECK_INTERVAL).await;
        let Ok(actor) = caller.current_actor().await else { return };
        if caller.resource_with_secrets(&actor, id).await.is_err() {
            return;
        }
    }
}
