//! A secret input reaches its Secret, and can be read nowhere else.

use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, Method, StatusCode, Uri};
use base64::prelude::{BASE64_STANDARD, Engine};
use nix::sys::signal::Signal;
use sha2::{Digest, Sha256};

use crate::{
    client::{printed, run},
    support::*,
};

tests![
    a_value_waits_encrypted_and_is_kept_replaced_or_removed,
    a_form_never_shows_a_value_again,
    a_value_that_is_being_typed_survives_the_forms_updates[Chromium],
    a_retry_and_a_recreation_ask_again,
    an_offering_needs_the_key,
    a_value_goes_neither_into_git_nor_to_the_next_stage,
    the_client_sends_a_value_only_in_the_body,
];

/// Every value in these tests has this in it.
const HUSH: &str = "hush";

const OFFERING: &str = "
fields:
  - {name: note, path: spec.note}
  - {name: token, secret: true, required: true, pattern: '^hu.h'}
  - {name: extra, secret: true}
set:
  - {path: spec.from, expr: \"secrets.token.name + '/' + secrets.token.key\"}
  - {path: spec.seen, expr: 'json([inputs, has(secrets.extra)])'}
approvals: [{when: \"inputs.?note.orValue('') == 'big'\"}]
health: {ready: 'true'}";

async fn world() -> (World, String) {
    let mut world = World::unstarted().await;
    world.set("AUTOMAT_LOG", "trace");
    world.start().await;
    world
        .define_widget(
            "{type: object, properties: {note: {type: string}, from: {type: string}, seen: {type: string}}}",
        )
        .await;
    world.allow_secrets().await;
    let offering = world.offer("widget", OFFERING).await;
    (world, offering)
}

fn secret(world: &World, name: &str) -> String {
    format!("secret {name}-widget-{}-inputs --namespace={}", world.id, world.namespace)
}

async fn values_in(world: &World, secret: &str) -> Value {
    let data = world.kubectl.get(secret).await["data"].clone();
    let decoded = |value| String::from_utf8(BASE64_STANDARD.decode(text(value)).unwrap()).unwrap();
    data.as_object().into_iter().flatten().map(|(key, value)| (key, decoded(value))).collect()
}

#[track_caller]
fn assert_hides(text: &str) {
    for form in [HUSH.into(), hex::encode(HUSH), BASE64_STANDARD.encode("hush-1")] {
        let lines: Vec<_> = text.lines().filter(|line| line.contains(&form)).collect();
        assert!(lines.is_empty(), "{lines:?}");
    }
}

async fn assert_no_leak(world: &World) {
    assert_hides(&world.dump().await);
    assert_hides(&world.portal.as_ref().unwrap().log());
}

async fn held(world: &World) -> String {
    world.sql("select count(*)::text from request_secrets").await
}

async fn a_value_waits_encrypted_and_is_kept_replaced_or_removed() {
    let (world, offering) = world().await;
    assert_eq!(world.try_request(&offering, "a", json!({})).await.errors()["token"], "This is required.");
    for wrong in [json!("Not hush"), json!(["hush"])] {
        let refusal = world.try_request(&offering, "a", json!({"token": wrong})).await;
        assert_hides(&refusal.text);
        assert!(refusal.errors()["token"].is_string());
    }
    let order = world.order(&offering, "a", json!({"note": "big", "token": "hush-1 ü\n"}));
    assert_hides(&world.member.post("/requests?dry_run=true", order.clone()).await.expect(200).to_string());
    let once = world.member.with_header("idempotency-key", "one");
    let request = once.post("/requests", order.clone()).await.expect(202);
    assert_eq!(
        (&request["state"], &request["secret_inputs"]),
        (&json!("awaiting_approval"), &json!(["token"]))
    );
    assert_eq!(once.post("/requests", order.clone()).await.expect(202)["id"], request["id"]);
    assert_eq!(
        once.post("/requests", world.order(&offering, "a", json!({"note": "big", "token": "hush-2"})))
            .await
            .status,
        422
    );
    assert_eq!(held(&world).await, "1");
    assert!(!world.dump().await.contains(&hex::encode(Sha256::digest(order.to_string()))));
    assert_no_leak(&world).await;

    world.approver.post(&at(&request, "approve"), json!({})).await.expect(200);
    world.state(&request, "delivered").await;
    let (resource, secret) = (resource_of(&request), secret(&world, "a"));
    assert_eq!(
        (held(&world).await, values_in(&world, &secret).await),
        ("0".into(), json!({"token": "hush-1 ü\n"}))
    );
    let widget = world.kubectl.get(&world.widget("a")).await;
    assert_eq!(widget["spec"]["from"], format!("a-{offering}-inputs/token"));
    assert_eq!(widget["spec"]["seen"], r#"[{"note":"big"},false]"#);
    assert_eq!(
        world.kubectl.get(&secret).await["metadata"]["ownerReferences"][0]["uid"],
        widget["metadata"]["uid"]
    );

    let patch =
        async |inputs| world.done(world.member.patch(&resource, json!({"inputs": inputs})).await).await;
    world
        .done(world.member.put(&resource, json!({"inputs": {"note": "small", "extra": "hush-3"}})).await)
        .await;
    assert_eq!(values_in(&world, &secret).await, json!({"token": "hush-1 ü\n", "extra": "hush-3"}));
    let shown = world.member.get(&resource).await.json["inputs"].clone();
    assert_eq!(
        world.done(world.member.put(&resource, json!({"inputs": shown})).await).await["unchanged"],
        true
    );
    assert_eq!(
        each(&patch(json!({"token": "hush-4"})).await["changes"]["inputs"], "after"),
        ["(secret, set in revision 3)"]
    );
    world.done(world.member.post(&format!("{resource}/roll-back"), json!({"to": 2})).await).await;
    assert_eq!(values_in(&world, &secret).await, json!({"token": "hush-4", "extra": "hush-3"}));
    patch(json!({"extra": null})).await;
    assert_eq!(values_in(&world, &secret).await, json!({"token": "hush-4"}));

    let waiting = world
        .member
        .patch(&resource, json!({"inputs": {"note": "big", "token": "hush-5"}}))
        .await
        .expect(202);
    world.approver.post(&at(&waiting, "reject"), json!({})).await.expect(200);
    assert_eq!(held(&world).await, "0");

    // The value moves with its input's name.
    world
        .offer(
            "widget",
            &OFFERING
                .replace("name: token,", "name: key, renamedFrom: token,")
                .replace("secrets.token", "secrets.key"),
        )
        .await;
    patch(json!({"note": "renamed"})).await;
    assert_eq!(values_in(&world, &secret).await, json!({"key": "hush-4"}));

    world.kubectl.run(&format!("delete {secret}")).await;
    assert_has(
        text(&world.member.patch(&resource, json!({"inputs": {"note": "lost"}})).await.errors()["key"]),
        "Give it again.",
    );
    let reapplied = world.member.post(&format!("{resource}/reapply"), json!({})).await;
    assert_has(reapplied.expect_problem(409, "wrong_state"), "give its secret inputs again.");
    world.kubectl.run(&format!("create {}", secret.replace("secret", "secret generic"))).await;
    let over_foreign = world.member.patch(&resource, json!({"inputs": {"key": "hush-6"}})).await;
    assert_has(over_foreign.expect_problem(409, "name_taken"), "Delete it, and give");
    world.kubectl.run(&format!("delete {secret}")).await;
    patch(json!({"key": "hush-6", "extra": "hush-8"})).await;

    world.done(world.member.delete(&format!("{resource}?orphan=true")).await).await;
    let resource = world.found("a").await;
    let adopt = json!({"inputs": {"key": "hush-6"}, "overwrite": true});
    let adopted = world.done(world.member.post(&format!("{resource}/adopt"), adopt).await).await;
    assert_has(adopted["cautions"].to_string(), "loses the value of extra.");
    assert_eq!(values_in(&world, &secret).await, json!({"key": "hush-6"}));
    assert_no_leak(&world).await;
    world.done(world.member.delete(&resource).await).await;
    until!(world.kubectl.get(&secret).await.is_null());

    world
        .kubectl
        .run(&format!("create {}", self::secret(&world, "b").replace("secret", "secret generic")))
        .await;
    world.try_request(&offering, "b", json!({"key": "hush-7"})).await.expect_problem(409, "name_taken");
}

async fn a_form_never_shows_a_value_again() {
    let (world, offering) = world().await;
    let member = world.visitor("member").await;
    let press = async |form: &Form, button: &str| {
        let page = member.press(form, button).await;
        assert_hides(&page.text);
        page
    };
    let blank = member.page(&format!("/offerings/{offering}")).await;
    assert_eq!(blank.attributes("input[type=password]", "name"), ["inputs.token", "inputs.extra"]);
    let refused =
        press(&blank.form().with("name", "Bad Name").with("inputs.token", "hush-1"), "review").await;
    assert_eq!(refused.status, 422);
    let as_yaml = press(&refused.form().with("name", "a"), "yaml").await;
    let unparsed = press(&as_yaml.form().with("yaml", "extra: hush-2\nnote: \"n"), "review").await;
    assert_has(unparsed.form().value("yaml").unwrap(), "enter it in its own field.\nnote: \"n");
    let review = press(&as_yaml.form().with("yaml", "note: n\nextra: hush-2"), "review").await;
    assert_has(review.shown("#script"), "Add extra and token to the inputs.");
    // What the page carries is of no use to anyone else.
    assert_eq!(world.visitor("approver").await.press(&review.form(), "review").await.status, 422);
    let back = press(&review.form(), "edit").await;
    let sent = press(&press(&back.form(), "review").await.form(), "submit").await;
    let request =
        world.admin.wait_for(sent.header("location"), |request| request["state"] == "delivered").await;
    assert_eq!(values_in(&world, &secret(&world, "a")).await, json!({"extra": "hush-2", "token": "hush-1"}));

    let edit = member.page(&format!("{}/edit", resource_of(&request))).await;
    assert_eq!(edit.attributes("[type=checkbox][name^=remove]", "name"), ["remove.extra"]);
    let sent = press(&press(&edit.form().with("remove.extra", "on"), "review").await.form(), "submit").await;
    world.admin.wait_for(sent.header("location"), |request| request["state"] == "delivered").await;
    assert_eq!(values_in(&world, &secret(&world, "a")).await, json!({"token": "hush-1"}));

    let again = member.page(&format!("/offerings/{offering}?from={}&name=b", text(&request["id"]))).await;
    assert_has(press(&again.form(), "review").await.shown("#summary"), "Token: This is required.");
    assert_no_leak(&world).await;
}

async fn a_value_that_is_being_typed_survives_the_forms_updates() {
    let (world, offering) = world().await;
    let browser = Browser::signed_in(&world.url, "member").await;
    browser.go(&format!("/offerings/{offering}")).await;
    browser.fill("#name", "a").await;
    browser.fill("[name='inputs.token']", "hush-").await;
    browser.find("[name='sealed.token']").await;
    browser.keys("1").await;
    browser.fill("[name='inputs.note']", "updated").await;
    browser.sees("#preview", "updated").await;
    browser.assert_accessible().await;
    assert_eq!(browser.run("return document.querySelector('[name=\"inputs.token\"]').value").await, "hush-1");
    browser.click("#review").await;
    browser.click("#submit").await;
    until!(values_in(&world, &secret(&world, "a")).await == json!({"token": "hush-1"}));
}

async fn a_retry_and_a_recreation_ask_again() {
    let (mut world, offering) = world().await;
    world.pause(true).await;
    let mut requests = Vec::new();
    for name in ["a", "b", "c"] {
        requests.push(
            world
                .try_request(&offering, name, json!({"token": "hush-1", "extra": "hush-2"}))
                .await
                .expect(202),
        );
    }
    world.stop(Signal::SIGTERM).await;
    world.set("AUTOMAT_SECRET_KEY", &"another".repeat(5));
    world.start().await;
    world.pause(false).await;
    for request in &requests {
        assert_eq!(world.state(request, "failed").await["error"]["code"], "secret_unavailable");
    }
    assert_eq!(
        (held(&world).await.as_str(), world.kubectl.get(&world.widget("a")).await),
        ("0", Value::Null)
    );

    let retry = async |inputs| world.member.post(&at(&requests[0], "retry"), json!({"inputs": inputs})).await;
    let errors = retry(json!({"token": "wrong", "note": "n"})).await.errors();
    assert_eq!(errors.as_object().unwrap().keys().collect::<Vec<_>>(), ["note", "extra", "token"]);
    retry(json!({"token": "hush-3", "extra": "hush-4"})).await.expect(200);
    let member = world.visitor("member").await;
    let form = member.page(&at(&requests[1], "")).await.form();
    assert_eq!(
        member.press(&form.with("inputs.token", "hush-3").with("inputs.extra", "hush-4"), "").await.status,
        303
    );
    printed(&world, &format!("echo '{{token: hush-3, extra: hush-4}}' | automat retry {offering}/c -f -"))
        .await;
    for request in &requests {
        let name = text(&world.state(request, "delivered").await["name"]).to_owned();
        assert_eq!(
            values_in(&world, &secret(&world, &name)).await,
            json!({"extra": "hush-4", "token": "hush-3"})
        );
        world.kubectl.run(&format!("delete {}", world.widget(&name))).await;
        world.health(&resource_of(request), "missing").await;
    }

    let reapply = |number: usize| format!("{}/reapply", resource_of(&requests[number]));
    assert_has(
        text(&world.member.post(&reapply(0), json!({})).await.errors()["token"]),
        "Give its value again.",
    );
    assert!(
        world.member.post(&reapply(0), json!({"inputs": {"token": "hush-5"}})).await.errors()["extra"]
            .is_string()
    );
    world
        .done(world.member.post(&reapply(0), json!({"inputs": {"token": "hush-5", "extra": null}})).await)
        .await;
    assert_eq!(values_in(&world, &secret(&world, "a")).await, json!({"token": "hush-5"}));
    let asked = member.page(&reapply(1)).await;
    assert_eq!(asked.status, 200);
    let review = member
        .press(&asked.form().with("inputs.token", "hush-6").with("inputs.extra", "hush-7"), "review")
        .await;
    assert_hides(&review.text);
    assert_eq!(member.press(&review.form(), "").await.status, 303);
    until!(values_in(&world, &secret(&world, "b")).await == json!({"extra": "hush-7", "token": "hush-6"}));
    assert_no_leak(&world).await;
}

async fn an_offering_needs_the_key() {
    let (mut world, offering) = world().await;
    let once = world.member.with_header("idempotency-key", "one");
    let order = world.order("database", "orders", json!({}));
    world.stop(Signal::SIGTERM).await;
    let key = world.settings.remove("AUTOMAT_SECRET_KEY").unwrap();
    world.start().await;
    assert_has(
        world.condition(&format!("offering {offering}"), "SecretKeyMissing").await,
        "Set AUTOMAT_SECRET_KEY.",
    );
    world
        .try_request(&offering, "a", json!({"token": "hush-1"}))
        .await
        .expect_problem(409, "offering_not_ready");
    let first = once.post("/requests", order.clone()).await.expect(202);

    world.stop(Signal::SIGTERM).await;
    world.set("AUTOMAT_SECRET_KEY", "short");
    assert_has(world.cli(&["serve"]).await.1, "AUTOMAT_SECRET_KEY needs 32 characters");
    world.set("AUTOMAT_SECRET_KEY", &key);
    world.start().await;
    world.condition(&format!("offering {offering}"), "Ready").await;
    assert_eq!(once.post("/requests", order).await.expect(202)["id"], first["id"]);
}

async fn a_value_goes_neither_into_git_nor_to_the_next_stage() {
    let (world, offering) = world().await;
    world.add_stages("", "delivery: {git: {url: 'file:///nowhere.git'}}").await;
    let in_git = world
        .member
        .post("/requests", world.order_in("prod", &offering, "a", json!({"token": "hush-1"})))
        .await;
    assert_has(in_git.expect_problem(409, "not_through_git"), "secret input");

    let source =
        world.ready(&offering, "a", json!({"note": "one", "token": "hush-1", "extra": "hush-2"})).await;
    let promote = async |body| world.member.post(&format!("{source}/promote"), body).await;
    assert_eq!(promote(json!({})).await.errors()["token"], "This is required.");
    world.done(promote(json!({"inputs": {"token": "hush-3"}})).await).await;
    let in_staging = secret(&world, "a").replace("team-pay", "staging");
    assert_eq!(values_in(&world, &in_staging).await, json!({"token": "hush-3"}));

    world
        .done(world.member.patch(&source, json!({"inputs": {"note": "two", "token": "hush-4"}})).await)
        .await;
    world
        .member
        .wait_for(&source, |resource| resource["health"] == "ready" && resource["observed_revision"] == 2)
        .await;
    let member = world.visitor("member").await;
    let sent = member.press(&member.page(&format!("{source}/promote")).await.form(), "submit").await;
    let promoted =
        world.admin.wait_for(sent.header("location"), |request| request["state"] == "delivered").await;
    assert_eq!(
        (&promoted["inputs"]["note"], values_in(&world, &in_staging).await),
        (&json!("two"), json!({"token": "hush-3"}))
    );
    assert_no_leak(&world).await;
}

/// Forwards to the portal and keeps each URI, as a load balancer's access log would.
async fn recording_proxy(portal: &str) -> (String, Arc<Mutex<Vec<String>>>) {
    let (portal, uris) = (Client::new(portal), Arc::<Mutex<Vec<String>>>::default());
    let log = uris.clone();
    let forward = async move |method: Method, uri: Uri, headers: HeaderMap, body: String| {
        log.lock().unwrap().push(uri.to_string());
        let reply = Reply::to(portal.build(method, &uri.to_string()).headers(headers).body(body)).await;
        (StatusCode::from_u16(reply.status).unwrap(), reply.headers, reply.text)
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(forward)).into_future());
    (url, uris)
}

async fn the_client_sends_a_value_only_in_the_body() {
    let (world, offering) = world().await;
    let (url, uris) = recording_proxy(&world.url).await;
    let automat = format!("AUTOMAT_URL={url} automat");
    assert_hides(
        &printed(
            &world,
            &format!(
                "{automat} request {offering} a --set note=n --set token=hush-1 --set extra=hush-2 --wait"
            ),
        )
        .await,
    );
    printed(&world, &format!("{automat} update {offering}/a --set note=m --unset extra")).await;
    world.admin.wait_for(&world.found("a").await, |resource| resource["revision"] == 2).await;
    assert_eq!(values_in(&world, &secret(&world, "a")).await, json!({"token": "hush-1"}));
    world.file("wanted.yaml", format!("offering: {offering}\nname: a\ninputs: {{note: m}}"));
    assert_has(printed(&world, &format!("{automat} apply -f wanted.yaml")).await, "unchanged");
    let (code, said, complaints) =
        run(&world, &format!("{automat} update {offering}/a --set token=Not-hush")).await;
    assert_ne!(code, 0);
    assert_hides(&(said + &complaints));
    let uris = uris.lock().unwrap().join("\n");
    assert_has(&uris, "inputs=");
    assert_hides(&uris);
    assert_no_leak(&world).await;
}
