//! From a status write to its event on a stream, against a direct watch of the same write.

use std::time::Instant;

use futures::{FutureExt, Stream, StreamExt};
use kube::api::{Patch, PatchParams};
use tokio::task::JoinSet;

use crate::{
    report::{self, Goal, Samples},
    stage::{Stage, at_once, rest},
    support::{client::Events, *},
};

const ALONE: usize = 150;
/// With the lists that each team has open, these make a thousand streams.
const FOLLOWED: usize = 900;
const LISTS_PER_TEAM: usize = 5;

/// As the widget's operator would.
async fn write(stage: &Stage, number: usize, is_ready: bool, message: &str) {
    let (status, reason) = if is_ready { ("True", "Available") } else { ("False", "Reconciling") };
    let condition = json!({"type": "Ready", "status": status, "reason": reason, "message": message, "lastTransitionTime": "2030-01-01T00:00:00Z"});
    let patch = json!({"status": {"observedGeneration": 1, "address": format!("w{number}.internal:443"), "conditions": [condition]}});
    let widgets = stage.objects("Widget", Some(stage.team(number)));
    widgets.patch_status(&format!("w{number}"), &PatchParams::default(), &Patch::Merge(patch)).await.unwrap();
}

pub async fn make_all_ready(stage: &Stage) {
    let began = Instant::now();
    at_once(0..stage.size, async |number| write(stage, number, true, "It is serving.").await).await;
    stage.until_true("not exists (select from resources where health <> 'ready')").await;
    report::alone(
        "Changes of health recorded",
        stage.size as f64 / began.elapsed().as_secs_f64(),
        "/s",
        None,
    );
}

#[derive(Default)]
struct Timings {
    streamed: Samples,
    watched: Samples,
}

impl Timings {
    /// Takes a widget out of ready and back, so each write changes its health.
    async fn flip(
        &mut self,
        stage: &Stage,
        number: usize,
        stream: &mut Events,
        watch: &mut (impl Stream + Unpin),
    ) {
        for is_ready in [false, true] {
            let (message, began) = (format!("Write {}.", rand::random::<u64>()), Instant::now());
            tokio::join!(
                write(stage, number, is_ready, &message),
                stream.next_with(&message).map(|_| self.streamed.add(began.elapsed())),
                watch.next().map(|_| self.watched.add(began.elapsed())),
            );
            rest().await;
        }
    }
}

async fn resource_ids(stage: &Stage, count: usize) -> Vec<String> {
    let query = format!(
        "select string_agg(id::text, ' ' order by number) from generate_series(0, {count} - 1) number join resources on name = 'w' || number"
    );
    stage.world.sql(&query).await.split(' ').map(Into::into).collect()
}

pub async fn latency(stage: &Stage) {
    let (mut timings, mut watch) = (Timings::default(), stage.watch("Widget").await);
    for (number, id) in resource_ids(stage, ALONE).await.iter().enumerate() {
        let mut stream = stage.world.admin.events(&format!("/api/v1/resources/{id}/events")).await;
        stream.next().await;
        timings.flip(stage, number, &mut stream, &mut watch).await;
    }
    let what = "A status write, until its event on a stream (median)";
    report::against(what, timings.streamed.median(), timings.watched.median(), " ms", Goal::AtMost(2.0));
}

/// Half of those who follow a resource have its page open, and half use the API.
pub async fn latency_in_a_crowd(stage: &Stage) {
    let (admin, mut members, mut lists) = (stage.world.visitor("admin").await, Vec::new(), JoinSet::new());
    for team in &stage.teams {
        let member = stage.world.token(&admin, json!({"name": "Viewer", "team": team})).await;
        for _ in 0..LISTS_PER_TEAM {
            let mut list = member.events("/resources").await;
            lists.spawn(async move { while list.next().await.is_some() {} });
        }
        members.push(member);
    }
    let mut streams = Vec::new();
    for (number, id) in resource_ids(stage, FOLLOWED).await.iter().enumerate() {
        let path = if number % 2 == 0 {
            format!("/resources/{id}")
        } else {
            format!("/api/v1/resources/{id}/events")
        };
        let mut stream = members[number % members.len()].events(&path).await;
        stream.next().await;
        streams.push(stream);
    }
    let (mut timings, mut watch) = (Timings::default(), stage.watch("Widget").await);
    for (number, stream) in streams.iter_mut().enumerate().step_by(3) {
        timings.flip(stage, number, stream, &mut watch).await;
    }
    assert_has(stage.world.admin.page("/metrics").await.text, "automat_open_streams 1000\n");
    let what = "A status write, until its event, with 1,000 streams open (99th percentile)";
    report::alone(what, timings.streamed.percentile(99), " ms", Some(Goal::AtMost(250.0)));
}
