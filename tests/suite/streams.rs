//! Streams are cheap, and pages stay live when theirs does not.

use axum::extract::Request;
use futures::future::join_all;

use crate::support::*;

tests![open_streams_put_no_load_on_the_cluster, a_page_catches_up_and_falls_back_to_polling[Chromium]];

async fn pending_widget() -> (World, String) {
    let world = World::new().await;
    world.define_widget("{type: object, properties: {size: {type: integer}}}").await;
    let resource = world.deliver(&world.offer("widget", "{}").await, "a", json!({})).await;
    (world, resource)
}

async fn report_ready(world: &World, message: &str) {
    world.report("a", json!({"conditions": [{"type": "Ready", "status": "True", "message": message}]})).await;
}

/// The API server's count of calls from the portal, and of open watches, for this world's own kind.
async fn load(world: &World) -> [f64; 2] {
    [
        world.api_server_metric("apiserver_request_total", &[("verb", "GET")]).await,
        world.api_server_metric("apiserver_longrunning_requests", &[("verb", "WATCH")]).await,
    ]
}

async fn open_streams_put_no_load_on_the_cluster() {
    let (world, resource) = pending_widget().await;
    report_ready(&world, "First.").await;
    world.health(&resource, "ready").await;
    until!(world.sql("select count(*) from objects where look_at is not null").await == "0");
    let [calls, watches] = load(&world).await;
    assert!(calls > 0.0 && watches > 0.0);

    let paths = [
        format!("/api/v1{resource}/events"),
        resource.clone(),
        "/resources".into(),
        format!("/api/v1{resource}/events"),
    ];
    // A few at a time, since a busy machine would turn some of a stampede away with 503.
    let mut streams = Vec::new();
    for _ in 0..50 {
        streams.extend(join_all(paths.iter().map(|path| world.member.events(path))).await);
    }
    // One reader never reads, and holds nobody back.
    let _stalled = streams.pop();
    report_ready(&world, "Second.").await;
    join_all(streams.iter_mut().map(|stream| stream.next_with("Second."))).await;
    let [calls_after, watches_after] = load(&world).await;
    // kubectl reads the object once to patch it. The garbage collector and the quota controller each
    // start one watch on a new kind, in their own time.
    assert!(
        calls_after == calls + 1.0 && watches_after <= watches + 2.0,
        "{calls} calls and {watches} watches became {calls_after} and {watches_after}"
    );
}

async fn a_page_catches_up_and_falls_back_to_polling() {
    let (world, resource) = pending_widget().await;
    let link = Proxy::to(world.url.trim_start_matches("http://")).await;
    let browser = Browser::signed_in(&format!("http://{}", link.address), "member").await;
    browser.go("/resources").await;
    browser.sees(".list", "Pending").await;
    link.cut();
    browser.sees("#offline:not([hidden])", "may be out of date").await;
    report_ready(&world, "While you were away.").await;
    link.restore();
    browser.find(".list .health[title='While you were away.']").await;
    until!(browser.text("#offline:not([hidden])").await.is_empty());

    // This proxy passes an answer on only when it is complete, which a stream never is.
    let (listener, member) =
        (tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap(), world.member.clone());
    let address = listener.local_addr().unwrap();
    let buffering = axum::Router::new().fallback(async move |request: Request| {
        let answer = member
            .build(request.method().clone(), &request.uri().to_string())
            .headers(request.headers().clone())
            .send()
            .await
            .unwrap();
        let mut headers = answer.headers().clone();
        headers.remove("transfer-encoding");
        (answer.status(), headers, answer.bytes().await.unwrap_or_default())
    });
    tokio::spawn(axum::serve(listener, buffering).into_future());
    browser.client.goto(&format!("http://{address}{resource}")).await.unwrap();
    report_ready(&world, "By polling.").await;
    browser.sees("#reason", "By polling.").await;
}
