//! Telling people what needs them.

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};

use crate::support::*;

tests![
    each_event_reaches_those_whom_it_concerns,
    mail_waits_for_the_right_password,
    webhooks_are_signed_retried_and_independent
];

const HOSTILE: &str = "<!channel> @here <https://example.com|click> [x](http://example.com) example.com\r\nBcc: spy@example.com";
const KEY: [u8; 24] = [7; 24];

/// Gives the team a webhook for each path.
async fn hook_up(world: &World, receiver: &Receiver<Call>, paths: &[&str]) {
    let mut webhooks = Vec::new();
    for path in paths {
        let values = json!({"url": format!("http://{}/{path}?token=hunter2\n", receiver.address), "signingSecret": format!("whsec_{}", BASE64_STANDARD.encode(KEY))});
        world.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": format!("WORLD-{path}"), "namespace": "automat"}, "stringData": values}).to_string()).await;
        webhooks.push(json!({"name": path, "secret": format!("{}-{path}", world.id), "format": if *path == "slack" { "slack" } else { "standard" }}));
    }
    world.kubectl.patch(&format!("team {}", world.team), json!({"spec": {"webhooks": webhooks}})).await;
    until!(world.admin.page("/admin/notifications").await.texts("#receivers li").len() > paths.len());
}

async fn each_event_reaches_those_whom_it_concerns() {
    let (mail, mut world) = (Receiver::mail().await, World::unstarted().await);
    world.set("AUTOMAT_SMTP_URL", &format!("smtp://{}", mail.address));
    world.set("AUTOMAT_SMTP_FROM", "Automat <automat@example.com>");
    world.start().await;
    world.sql("update people set email = subject || '@example.com'").await;
    assert_eq!(
        world.member.patch("/me/preferences", json!({"email": false})).await.expect(200)["email"],
        false
    );
    world.define_widget("{type: object, properties: {note: {type: string}}}").await;
    let offering =
        world.offer("widget", "{exposeSpec: true, approvals: [{}], lifetime: {default: 3d}}").await;
    let latest = async |client: &Client, event: &str| {
        client.wait_for("/notifications", |list| list["items"][0]["event"] == event).await["items"][0].clone()
    };

    let order = |name: &str| json!({"offering": offering, "team": world.team, "name": name, "inputs": {"note": "a"}, "reason": HOSTILE});
    let requests = futures::future::join_all(
        ["one", "two", "three"].map(|name| world.member.post("/requests", order(name))),
    )
    .await;
    assert_eq!(latest(&world.approver, "approval_needed").await["count"], 3);
    until!(mail.all().len() == 1);
    let (envelope, body) = mail.all()[0]
        .split_once("\n\n")
        .map(|(envelope, body)| (envelope.to_owned(), body.replace("=\n", "")))
        .unwrap();
    assert_eq!(
        envelope.lines().filter(|line| line.contains("RCPT") || line.starts_with("Bcc")).collect::<Vec<_>>(),
        ["RCPT TO:<approver@example.com>"]
    );
    assert_has(&body, &format!("{}{}", world.url, at(&requests[0].json, "")));
    assert!(!body.contains("example.com"), "{body}");

    world.approver.post(&at(&requests[0].json, "approve"), json!({})).await.expect(200);
    assert_has(text(&latest(&world.member, "decided").await["items"][0]["detail"]), "approved");
    let condition =
        |kind: &str| json!({"conditions": [{"type": kind, "status": "True", "message": "So it is."}]});
    for (kind, event) in
        [("Ready", "ready"), ("Degraded", "degraded"), ("Ready", "recovered"), ("Stalled", "failed")]
    {
        world.report("one", condition(kind)).await;
        latest(&world.member, event).await;
    }
    world.kubectl.patch(&world.widget("one"), json!({"spec": {"note": "b"}})).await;
    latest(&world.member, "drifted").await;
    world.kubectl.run(&format!("delete {}", world.widget("one"))).await;
    latest(&world.member, "missing").await;
    world.move_clock("2 days 1 hour").await;
    let newest = latest(&world.member, "expiring").await;

    let events = async |client: &Client| each(&client.get("/notifications").await.json, "event");
    assert_eq!(
        events(&world.member).await,
        ["expiring", "missing", "drifted", "failed", "recovered", "degraded", "ready", "decided"]
    );
    assert_eq!((events(&world.outsider).await, events(&world.admin).await), (vec![], vec![]));
    until!(mail.all().len() == 7);
    assert!(mail.all().iter().all(|mail| mail.contains("RCPT TO:<approver@")));
    assert_eq!(world.member.page("/").await.shown("#notifications .count"), "8");
    world.member.patch("/me/preferences", json!({"read_up_to": newest["id"]})).await.expect(200);
    assert_eq!(world.member.page("/notifications").await.texts(".unread, nav .count"), [""; 0]);
}

async fn webhooks_are_signed_retried_and_independent() {
    let (receiver, world) = (Receiver::webhooks().await, World::new().await);
    hook_up(&world, &receiver, &["dead", "moved", "flaky", "slack"]).await;
    let mut order = world.order("database", "orders", json!({"size": "large"}));
    order["reason"] = json!(HOSTILE);
    let request = world.member.post("/requests", order).await.expect(202);
    until!(receiver.at("/flaky").len() == 2);
    let calls = receiver.at("/flaky");
    assert_eq!(calls[0].headers["webhook-id"], calls[1].headers["webhook-id"]);
    let header = |name: &str| calls[1].headers[name].to_str().unwrap();
    let signed = format!("{}.{}.{}", header("webhook-id"), header("webhook-timestamp"), calls[1].body);
    let signature =
        Hmac::<sha2::Sha256>::new_from_slice(&KEY).unwrap().chain_update(signed).finalize().into_bytes();
    assert_eq!(header("webhook-signature"), format!("v1,{}", BASE64_STANDARD.encode(signature)));
    let event = yaml(&calls[1].body);
    assert_eq!(
        (&event["type"], &event["data"]["items"][0]["request_id"]),
        (&json!("automat.approval_needed"), &request["id"])
    );

    let said = text(&yaml(&receiver.at("/slack")[0].body)["text"]).to_owned();
    assert_has(&said, "Approval needed: orders");
    assert!(
        ["<", "@here", "example.com", "https://", "]("].iter().all(|sign| !said.contains(sign)),
        "{said}"
    );

    let test =
        world.admin.post("/dispatches", json!({"team": world.team, "webhook": "moved"})).await.expect(202);
    let listed = world
        .admin
        .wait_for("/dispatches", |list| {
            list["items"][0]["id"] == test["id"] && list["items"][0]["state"] == "failed"
        })
        .await;
    assert_has(text(&listed["items"][0]["outcome"]), "redirects are not followed");
    assert_eq!(receiver.at("/elsewhere").len(), 0);
    world.admin.wait_for("/dispatches", |list| list.to_string().contains("No response within")).await;
    let kept = world.sql("select string_agg(d::text, '') || (select string_agg(a::text, '') from audit a) from dispatches d").await;
    assert!(!kept.contains("hunter2") && !world.portal.as_ref().unwrap().log().contains("hunter2"));
}

async fn mail_waits_for_the_right_password() {
    let (mail, mut world) = (Receiver::mail().await, World::unstarted().await);
    world.set("AUTOMAT_SMTP_URL", &format!("smtp://automat:wrong@{}", mail.address));
    world.set("AUTOMAT_SMTP_FROM", "automat@example.com");
    world.start().await;
    world.sql("update people set email = case subject when 'approver' then 'approver' when 'member' then 'gone' end || '@example.com'").await;
    world.define_widget("{type: object}").await;
    let offering = world.offer("widget", "{approvals: [{}]}").await;
    let request = world.try_request(&offering, "a", json!({})).await.expect(202);
    until!(world.sql("select count(*) from dispatches where state = 'queued' and outcome like '%refused the login%'").await != "0");

    world.stop(nix::sys::signal::Signal::SIGTERM).await;
    world.set("AUTOMAT_SMTP_URL", &format!("smtp://automat:right@{}", mail.address));
    world.start().await;
    until!(mail.all().iter().any(|mail| mail.contains("RCPT TO:<approver@example.com>")));
    // An address that does not exist is not tried again.
    world.approver.post(&at(&request, "reject"), json!({})).await.expect(200);
    until!(world.sql("select count(*) from dispatches where state = 'failed' and attempts = 1").await == "1");
}
