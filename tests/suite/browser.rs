//! The pages, in a real browser.

use crate::support::*;

tests![a_form_becomes_a_database_that_works[Chromium]];

async fn a_form_becomes_a_database_that_works() {
    let world = World::new().await;
    // With its server not yet registered, the database cannot be ready before the page is open.
    let spec = "{target: {apiVersion: automat.internal/v1alpha1, kind: Database}, fields: [{name: size, path: spec.size, default: small}],
                 set: [{path: spec.server, value: WORLD}], credentials: {secret: name + '-credentials', keys: [uri]}}";
    let offering = world.offer("held", spec).await;
    let browser = Browser::signed_in(&world.url, "member").await;
    browser.click(&format!("#offering-{offering} a")).await;
    browser.fill("#name", "Orders").await;
    browser.click("input[value=medium]").await;
    browser.click("#review").await;
    browser.sees("#summary", "Did you mean \"orders\"?").await;
    browser.find("#name").await.clear().await.unwrap();
    browser.fill("#name", "orders\n").await;
    browser.sees("#manifests", "size: medium").await;
    browser.click("#submit").await;
    browser.sees("#state", "Delivered").await;
    browser.click("#open-resource").await;
    browser.sees("#timeline", "There is no DatabaseServer").await;

    browser.run("window.sameDocument = true").await;
    let mut server = world.kubectl.get("databaseserver local").await;
    (server["metadata"], server["status"], server["spec"]["default"]) =
        (json!({"name": "WORLD"}), json!({}), json!(false));
    world.apply(&server.to_string()).await;
    browser.sees("#health", "Ready").await;
    browser.click("#credentials button").await;
    browser.sees("#revealed", "postgresql://").await;
    assert_eq!(browser.run("return window.sameDocument").await, true);

    let uri = browser.text("#revealed pre").await;
    sql(&uri, "create table notes (note text); insert into notes values ('hello')").await.unwrap();
    assert_eq!(sql(&uri, "select note from notes").await.unwrap(), "hello");
    browser.click("#revealed .copy").await;
    browser.sees("#revealed .copy", "Copied").await;
}
