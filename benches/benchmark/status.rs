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
/// The newest of those, which are on the first page of their teams' lists.
const WRITTEN: usize = 600;

/// As the widget's operator would.
async fn write(stage: &Stage, number: usize, is_ready: bool, message: &str) {
    let (status, reason) = if is_ready { ("True", "Available") } else { ("False", "Reconciling") };
    let condition = json!({"type": "Ready", "status": status, "reason": reason, "message": message, "lastTransitionTime": "2030-01-01T00:00:00Z"});
    let patch = json!({"status": {"observedGeneration": 1, "address": format!("w{number}.internal:443"), "conditions": [condition]}});
    let widgets = stage.objects("Widget", Some(&stage.company.place(number).namespace));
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
    listed: Samples,
    watched: Samples,
}

impl Timings {
    /// Takes a widget out of ready and back, so each write changes its health.
    async fn flip(
        &mut self,
        stage: &Stage,
        number: usize,
        stream: &mut Events,
        mut list: Option<&mut Events>,
        watch: &mut (impl Stream + Unpin),
    ) {
        for is_ready in [false, true] {
            let (message, began) = (format!("Write {}.", rand::random::<u64>()), Instant::now());
            let in_list = async {
                if let Some(list) = &mut list {
                    list.next_with(&message).await;
                    self.listed.add(began.elapsed());
                }
            };
            tokio::join!(
                in_list,
                write(stage, number, is_ready, &message),
                stream.next_with(&message).map(|_| self.streamed.add(began.elapsed())),
                watch.next().map(|_| self.watched.add(began.elapsed())),
            );
            rest().await;
        }
    }
}

/// The numbers and ids of the newest widgets, the newest first.
async fn newest(stage: &Stage, count: usize) -> Vec<(usize, String)> {
    let query = format!(
        "select string_agg(id::text, ' ' order by age) from generate_series(1, {count}) age join resources on name = 'w' || {} - age",
        stage.size
    );
    (0..stage.size).rev().zip(stage.world.sql(&query).await.split(' ').map(Into::into)).collect()
}

pub async fn latency(stage: &Stage) {
    let (mut timings, mut watch) = (Timings::default(), stage.watch("Widget").await);
    for (number, id) in newest(stage, ALONE).await {
        let mut stream = stage.world.admin.events(&format!("/api/v1/resources/{id}/events")).await;
        stream.next().await;
        timings.flip(stage, number, &mut stream, None, &mut watch).await;
    }
    let what = "A status write, until its event on a stream (median)";
    report::against(what, timings.streamed.median(), timings.watched.median(), " ms", Goal::AtMost(1.5));
}

/// Half of those who follow a resource have its page open, and half use the API.
pub async fn latency_in_a_crowd(stage: &Stage) {
    let admin = stage.world.visitor("admin").await;
    let (mut members, mut timed_lists, mut other_lists) = (Vec::new(), Vec::new(), JoinSet::new());
    for team in &stage.company.teams {
        let member = stage.world.token(&admin, json!({"name": "Viewer", "team": team})).await;
        timed_lists.push(member.events("/resources").await);
        for _ in 1..LISTS_PER_TEAM {
            let mut list = member.events("/resources").await;
            other_lists.spawn(async move { while list.next().await.is_some() {} });
        }
        members.push(member);
    }
    let mut streams = Vec::new();
    for (number, id) in newest(stage, FOLLOWED).await {
        let path = if number % 2 == 0 {
            format!("/resources/{id}")
        } else {
            format!("/api/v1/resources/{id}/events")
        };
        let mut stream = members[number % members.len()].events(&path).await;
        stream.next().await;
        streams.push((number, stream));
    }
    let (mut timings, mut watch) = (Timings::default(), stage.watch("Widget").await);
    for (number, stream) in &mut streams[..WRITTEN] {
        timings
            .flip(stage, *number, stream, Some(&mut timed_lists[*number % members.len()]), &mut watch)
            .await;
    }
    assert_has(stage.world.admin.page("/metrics").await.text, "automat_open_streams 1000\n");
    let floor = timings.watched.percentile(99);
    for (shown_by, samples) in
        [("its own stream", &mut timings.streamed), ("its team's list", &mut timings.listed)]
    {
        let what = format!("With 1,000 streams open, until {shown_by} shows a write (99th percentile)");
        report::beside(&what, samples.percentile(99), floor, " ms", Goal::AtMost(250.0));
    }
}
