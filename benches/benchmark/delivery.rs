//! From a request to its object, against creating the object directly.

use std::time::Instant;

use futures::{FutureExt, StreamExt};
use kube::api::PostParams;
use reqwest::Method;

use crate::{
    report::{self, Goal, Samples},
    stage::{Stage, at_once, rest},
    support::*,
};

const SINGLY: usize = 200;

fn spec(number: usize) -> Value {
    json!({"size": "small", "replicas": 3, "image": "example.com/service:1.2.3", "hosts": [format!("w{number}.example.com")]})
}

pub async fn request(stage: &Stage, number: usize) {
    let offering = format!("widget-{}", stage.world.id);
    let place = stage.company.place(number);
    let order = json!({"offering": offering, "team": place.team, "stage": place.stage, "name": format!("w{number}"), "inputs": spec(number)});
    stage.send(stage.world.admin.build(Method::POST, "/api/v1/requests").json(&order)).await;
}

async fn create(stage: &Stage, number: usize) {
    let version = format!("{}.example.com/v1", stage.world.id);
    let gadget = json!({"apiVersion": version, "kind": "Gadget", "metadata": {"name": format!("g{number}")}, "spec": spec(number)});
    let gadgets = stage.objects("Gadget", Some(&stage.company.place(number).namespace));
    gadgets.create(&PostParams::default(), &serde_json::from_value(gadget).unwrap()).await.unwrap();
}

/// Both are timed until a watch sees the object.
pub async fn latency(stage: &Stage) {
    let (mut widgets, mut gadgets) = (stage.watch("Widget").await, stage.watch("Gadget").await);
    let (mut requested, mut direct) = (Samples::default(), Samples::default());
    for number in 0..SINGLY {
        let began = Instant::now();
        tokio::join!(request(stage, number), widgets.next().then(async |_| requested.add(began.elapsed())));
        rest().await;
        let began = Instant::now();
        tokio::join!(create(stage, number), gadgets.next().then(async |_| direct.add(began.elapsed())));
        rest().await;
    }
    let what = "A request, until its object exists (median)";
    report::against(what, requested.median(), direct.median(), " ms", Goal::AtMost(3.5));
}

/// This makes the rest of the live objects.
pub async fn throughput(stage: &Stage) {
    let (began, count) = (Instant::now(), stage.size / 2);
    at_once(SINGLY..SINGLY + count, async |number| create(stage, number).await).await;
    let direct = count as f64 / began.elapsed().as_secs_f64();

    let began = Instant::now();
    at_once(SINGLY..stage.size, async |number| request(stage, number).await).await;
    stage.until_true("not exists (select from requests where finished_at is null)").await;
    let delivered = (stage.size - SINGLY) as f64 / began.elapsed().as_secs_f64();
    let count = stage.world.sql("select count(*) from requests where state = 'delivered'").await;
    assert_eq!(count, stage.size.to_string());
    report::against("Requests delivered", delivered, direct, "/s", Goal::AtLeast(0.25));
}
