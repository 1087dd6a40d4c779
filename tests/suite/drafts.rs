//! Forms in a real browser, where each has a case of its own. `every_route::forms` has what holds for them all.

use crate::support::*;

tests![
    back_and_reload_keep_the_request_form[Chromium],
    quick_presses_on_a_slow_link_all_count[Chromium],
    a_draft_stays_with_its_page_and_its_rows[Chromium],
    without_javascript_back_works_and_a_queued_request_refreshes[Chromium],
];

const WIDGET: &str = "{type: object, properties: {
    note: {type: string}, tags: {type: array, items: {type: string}},
    first: {type: object, properties: {a: {type: string}}}, second: {type: object, properties: {b: {type: string}}}}}";

async fn with_widgets() -> (World, String) {
    World::with_widgets(WIDGET, "exposeSpec: true").await
}

async fn back_and_reload_keep_the_request_form() {
    let (world, offering) = with_widgets().await;
    world.deliver(&offering, "taken", json!({})).await;
    let browser = Browser::signed_in(&world.url, "member").await;
    browser.go(&format!("/offerings/{offering}")).await;
    browser.fill("#name", "taken").await;
    browser.click("[id='add.tags']").await;
    browser.fill("[id='in.tags.0']", "kept").await;
    let is_filled_in = async |name| {
        browser.holds("#name", name).await;
        browser.holds("[id='in.tags.0']", "kept").await;
    };
    browser.sees("#preview", "kept").await;
    browser.client.refresh().await.unwrap();
    is_filled_in("taken").await;

    browser.click("#review").await;
    browser.sees("#at-name .error", "taken").await;
    browser.fill("[id='in.note']", "elsewhere").await;
    browser.sees("#preview", "elsewhere").await;
    assert_has(browser.text("#at-name .error").await, "taken");
    browser.fill("#name", "-not").await;
    until!(browser.text("#at-name .error").await.is_empty());

    browser.click("#review").await;
    browser.find("#submit").await;
    browser.client.back().await.unwrap();
    is_filled_in("taken-not").await;
    browser.client.forward().await.unwrap();
    browser.click("#submit").await;
    browser.sees("#state", "Delivered").await;
    let request = browser.client.current_url().await.unwrap();
    browser.client.back().await.unwrap();
    browser.click("#submit").await;
    browser.sees("#state", "Delivered").await;
    assert_eq!(browser.client.current_url().await.unwrap(), request);
    browser.client.back().await.unwrap();
    browser.client.back().await.unwrap();
    is_filled_in("taken-not").await;

    browser.go("/offerings").await;
    browser.click(&format!("#offering-{offering} a")).await;
    browser.holds("#name", "").await;
}

async fn quick_presses_on_a_slow_link_all_count() {
    let (world, offering) = with_widgets().await;
    let browser = Browser::signed_in(&world.url, "member").await;
    browser.go(&format!("/offerings/{offering}")).await;
    browser.network(Some(400)).await;
    browser.run("for (const id of ['add.tags', 'add.tags', 'open.first', 'open.second']) document.getElementById(id).click()").await;
    for control in ["second.b", "first.a", "tags.0", "tags.1"] {
        browser.find(&format!("[id='in.{control}']")).await;
    }
    assert_eq!(world.portal.as_ref().unwrap().log().matches("POST /offerings/").count(), 4);
}

async fn a_draft_stays_with_its_page_and_its_rows() {
    let (world, offering) = with_widgets().await;
    let resource = world.deliver(&offering, "one", json!({})).await;
    let browser = Browser::signed_in(&world.url, "admin").await;
    for name in ["first", "second"] {
        browser.go(&format!("/offerings/{offering}?name={name}")).await;
        browser.fill("#reason", name).await;
    }
    browser.client.back().await.unwrap();
    browser.holds("#reason", "first").await;
    browser.holds("#name", "first").await;

    browser.go(&format!("/resources?team={}", world.team)).await;
    browser.click("[aria-label='Select one']").await;
    browser.click("#bulk .danger").await;
    browser.find("#confirm").await;
    world.deliver(&offering, "newer", json!({})).await;
    browser.client.back().await.unwrap();
    browser.find("[aria-label='Select newer']:not(:checked)").await;
    browser.find("[aria-label='Select one']:checked").await;

    browser.go(&format!("{resource}/manage")).await;
    browser.fill("#labels", "mine=1").await;
    world.member.patch(&format!("{resource}/labels"), json!({"labels": {"theirs": "1"}})).await.expect(200);
    browser.client.refresh().await.unwrap();
    browser.holds("#labels", "mine=1").await;
    browser.click("#labelling button").await;
    world
        .member
        .wait_for(&resource, |resource| resource["labels"] == json!({"mine": "1", "theirs": "1"}))
        .await;

    world
        .admin
        .post("/announcements", json!({"text": "Old", "ends_at": "2999-01-01T00:00:00Z"}))
        .await
        .expect(201);
    browser.go("/admin/announcements").await;
    browser.fill("#text", "Half").await;
    browser.click("#scheduled .danger").await;
    browser.sees("#scheduled", "None.").await;
    browser.holds("#text", "Half").await;

    let waiting = world.try_request("database", "large", json!({"size": "large"})).await.expect(202);
    browser.go(&at(&waiting, "")).await;
    browser.fill("#comment", "Too large").await;
    world.member.post(&at(&waiting, "cancel"), json!({})).await.expect(200);
    browser.sees("#notice", "You had written: Too large").await;
}

async fn without_javascript_back_works_and_a_queued_request_refreshes() {
    let (world, offering) = with_widgets().await;
    let browser = Browser::without_javascript(&world.url).await;
    browser.go(&format!("/offerings/{offering}")).await;
    browser.sign_in("member").await;
    browser.fill("#name", "Plain").await;
    browser.click("#review").await;
    browser.find("#summary").await;
    browser.client.back().await.unwrap();
    browser.holds("#name", "Plain").await;
    browser.client.forward().await.unwrap();
    browser.find("#name").await.clear().await.unwrap();
    browser.fill("#name", "plain").await;
    browser.click("#review").await;
    browser.find("#submit").await;
    browser.client.back().await.unwrap();
    browser.holds("#name", "plain").await;
    browser.click("#review").await;

    world.pause(true).await;
    browser.click("#submit").await;
    browser.sees("#state", "Queued").await;
    browser.sees("#reload", "Refresh it").await;
    world.pause(false).await;
    browser.sees("#state", "Delivered").await;
}
