//! Pages offer only what can work, and show a refusal where it came from, with a way forward.

use crate::support::*;

tests![
    a_refusal_shows_on_its_page_with_a_way_forward,
    pages_offer_only_what_can_work,
    a_stale_form_keeps_both_changes,
    an_orphaned_resource_is_never_called_deleted,
    forms_say_what_they_mean,
];

const WIDGET: &str = "{type: object, properties: {note: {type: string}, count: {type: integer}}}";

async fn with_widgets(spec: &str) -> (World, String) {
    World::with_widgets(WIDGET, spec).await
}

async fn a_refusal_shows_on_its_page_with_a_way_forward() {
    let (world, offering) = with_widgets("{exposeSpec: true, lifetime: {max: 2d}}").await;
    let resource = world.deliver(&offering, "one", json!({"note": "first"})).await;
    world.done(world.member.patch(&resource, json!({"inputs": {"note": "second"}})).await).await;
    let on = |page: &str| world.member.with_header("referer", &format!("{}{page}", world.url));

    let page = world.member.post_form(&format!("{resource}/extend"), &[]).await;
    assert_eq!((page.status, page.shown("h1").as_str()), (422, "one"));
    assert_has(page.shown("#notice"), "at most 2d away");

    world.edit("one", "by-hand", json!({"note": "drifted"})).await;
    let revisions = format!("{resource}/revisions");
    let page = on(&revisions).press(&world.member.page(&revisions).await.form(), "").await;
    assert_eq!((page.status, page.shown("h1").as_str()), (409, "Revisions"));
    let form = world.member.page(&page.attributes("#way-forward", "href")[0]).await.form();
    let refused = world.member.press(&form, "review").await.form();
    let checked = world.member.press(&refused, "check").await;
    assert_eq!(checked.shown("main").matches("by-hand manages").count(), 1, "{}", checked.shown("main"));
    assert_has(checked.shown("#at-overwrite"), "Overwrite");
    let review = world.member.press(&checked.form().with("overwrite", "on"), "review").await;
    world.member.press(&review.form(), "submit").await;
    until!(world.kubectl.get(&world.widget("one")).await["spec"]["note"] == "first");

    world.kubectl.run(&format!("delete {}", world.widget("one"))).await;
    world.health(&resource, "missing").await;
    let page = world.member.page(&format!("{resource}/edit")).await;
    assert_eq!(
        (page.status, page.shown("#remake").as_str(), page.texts("#edit").len()),
        (409, "Recreate", 0)
    );

    // The comment is too long, and is still there afterwards.
    let waiting = world.try_request("database", "large", json!({"size": "large"})).await.expect(202);
    let comment = "No. ".repeat(600);
    let page = world.approver.post_form(&at(&waiting, "reject"), &[("comment", &comment)]).await;
    assert_eq!((page.status, page.exact("#comment")), (422, comment));
    world.approver.post(&at(&waiting, "reject"), json!({})).await.expect(200);
    let page = on(&at(&waiting, "")).post_form(&at(&waiting, "retry"), &[]).await;
    assert_eq!((page.status, page.shown("#way-forward").as_str()), (409, "Edit and request again"));

    let elsewhere = world.member.with_header("referer", "https://example.com/tokens");
    assert_eq!(elsewhere.page("/requests?since=soon").await.shown("h1"), "Requests");
    let signed_out = Client::new(&world.url).with_header("referer", &format!("{}{revisions}", world.url));
    let sign_in = signed_out.post_form(&format!("{resource}/roll-back"), &[]).await;
    let sign_in = Client::new(&world.url).page(sign_in.header("location")).await;
    assert_eq!((sign_in.form().value("next"), sign_in.texts("#unsent").len()), (Some(revisions.as_str()), 1));
}

async fn pages_offer_only_what_can_work() {
    let (world, offering) = with_widgets("lifetime: {max: 2d}").await;
    let waiting = world.try_request("database", "large", json!({"size": "large"})).await.expect(202);
    assert_eq!(world.member.page(&resource_of(&waiting)).await.texts("#delete").len(), 0);
    let resource = world.deliver(&offering, "one", json!({})).await;
    world.sql("update resources set expires_at = clock() + interval '2 days' where name = 'one'").await;
    assert_eq!(world.member.page(&resource).await.texts("#extend").len(), 0);
    world.move_clock("1 hour").await;
    assert_eq!(world.member.page(&resource).await.texts("#extend, #delete"), ["Delete", "Extend"]);

    let own_page = format!("/admin/people/{}", text(&world.admin.get("/me").await.json["id"]));
    assert_eq!(world.admin.page(&own_page).await.texts("main button").len(), 0);
    let auditor = world.visitor("auditor").await;
    for page in ["/", "/offerings", "/resources"] {
        assert_eq!(
            auditor.page(page).await.texts(".offering a, main .primary, [name=resource]").len(),
            0,
            "{page}"
        );
    }

    for (method, pattern) in automat::web::page_routes() {
        let path = pattern.replace("/resources/{id}", &resource);
        if method == "GET" && !path.contains('{') && !path.starts_with("/sign-in/") {
            let [plain, tagged] = [path.clone(), format!("{path}?utm_source=x")];
            let (plain, tagged) = (world.admin.page(&plain).await, world.admin.page(&tagged).await);
            assert_eq!(
                (tagged.status, tagged.texts("h1, h2")),
                (plain.status, plain.texts("h1, h2")),
                "{path}"
            );
        }
    }
    let export =
        &world.admin.page("/audit?utm_source=x&name=ON").await.attributes(".heading .button", "href")[0];
    assert_has(world.admin.page(export).await.text, "request.delivered");
    world.admin.get("/resources?utm_source=x").await.expect(422);
}

async fn a_stale_form_keeps_both_changes() {
    let (world, offering) = with_widgets("exposeSpec: true").await;
    let resource = world.deliver(&offering, "one", json!({"note": "old", "count": 1})).await;
    let form = world.member.page(&format!("{resource}/edit")).await.form().with("inputs.note", "mine");
    world.done(world.approver.patch(&resource, json!({"inputs": {"count": 2}})).await).await;
    let stale = world.member.press(&form, "review").await;
    assert_eq!((stale.status, stale.shown("#rebase").as_str()), (409, "Add my changes to revision 2"));
    let rebased = world.member.press(&stale.form(), "rebase").await.form();
    world.member.press(&world.member.press(&rebased, "review").await.form(), "submit").await;
    until!(world.kubectl.get(&world.widget("one")).await["spec"] == json!({"note": "mine", "count": 2}));
}

async fn an_orphaned_resource_is_never_called_deleted() {
    let (world, offering) = with_widgets("{}").await;
    let resource = world.deliver(&offering, "one", json!({})).await;
    let link = &world.member.page(&format!("{resource}/delete")).await.attributes("#orphan", "href")[0];
    let page = world.member.page(link).await;
    assert_eq!((page.shown("h1").as_str(), page.texts("#doomed").len()), ("Stop managing one?", 0));
    assert_has(page.shown("#as-cli"), "--orphan");
    let request = world.member.press(&page.form().with("confirm", "one"), "").await;
    assert_eq!(world.health(&resource, "deleted").await["orphaned"], true);
    for page in [&resource, request.header("location")] {
        let page = world.member.page(page).await;
        assert_eq!(page.shown("#health"), "No longer managed");
        assert!(!page.shown("main").to_lowercase().contains("delete"), "{}", page.shown("main"));
    }
    assert!(world.kubectl.get(&world.widget("one")).await.is_object());
}

async fn forms_say_what_they_mean() {
    let presets = "[{title: Both, inputs: {note: both, count: 5}}, {title: Count, inputs: {count: 1}}]";
    let (world, offering) = with_widgets(&format!("{{exposeSpec: true, presets: {presets}}}")).await;
    let press = async |form: &Form, button| world.member.press(form, button).await;
    let form = world.member.page(&format!("/offerings/{offering}?name=a")).await.form();
    let both = press(&form, "preset.0").await.form();
    assert_eq!(press(&both, "preset.1").await.form().value("inputs.note"), Some(""));
    assert_eq!(
        press(&both.with("inputs.note", "own"), "preset.1").await.form().value("inputs.note"),
        Some("own")
    );
    assert_has(
        press(&form.clone().with("inputs.count", "2.0"), "review").await.shown("#manifests"),
        "count: 2",
    );
    assert_has(
        world.try_request(&offering, "a", json!({"count": "2.0"})).await.text,
        "Write 2 without quotes",
    );

    let metadata = "{name: other, namespace: elsewhere, uid: x, finalizers: [example.com/keep]}";
    let manifest = format!(
        "{{apiVersion: {}.example.com/v1, kind: Widget, metadata: {metadata}, spec: {{}}}}",
        world.id
    );
    let summary = press(&press(&form, "yaml").await.form().with("yaml", &manifest), "review")
        .await
        .texts("#summary li");
    assert_eq!(summary.len(), 3, "{summary:?}");
    for (line, part) in
        summary.iter().zip(["named \"other\"", "namespace \"elsewhere\"", "metadata.finalizers"])
    {
        assert_has(line, part);
    }

    let page = world
        .member
        .page("/offerings/database?name=a&size=large&extensions.0=citext&extensions.1=citext&lifetime=1M")
        .await;
    assert_eq!(page.attributes("[id='usual.retention'] option", "value"), ["7d", "14d", "30d", "90d"]);
    assert_eq!(page.texts("[id='null.retention']").len(), 0);
    let refused = press(&page.form(), "review").await;
    assert_eq!(refused.shown("[id='at.extensions.1'] .error"), "This is in the list already.");
    assert_has(refused.shown("#at-lifetime .error"), "1m for minutes, or 30d for that many months");
    let errors = world.try_request("database", "a", json!({"retention": null})).await.errors();
    assert_eq!(errors, json!({"retention": "This cannot be null. Give it a value, or leave it out."}));

    let review = press(&page.form().with("inputs.extensions.1", "").with("lifetime", "2d"), "review").await;
    assert_has(review.shown("#approval"), "A large database takes much");
    assert!(!review.shown("#approval").contains("inputs.size"));
    let request = press(&review.form(), "submit").await.header("location").to_owned();
    world.approver.post(&format!("{request}/reject"), json!({})).await.expect(200);
    let again = &world.member.page(&request).await.attributes("#reuse", "href")[0];
    assert_eq!(world.member.page(again).await.form().value("lifetime"), Some("2d"));

    world.add_stages("", "").await;
    let database = world.database_in(&world.member, "staging", "orders").await;
    let command = format!(
        "psql \"$(automat credentials database/orders --team {} --stage staging --key uri)\"",
        world.team
    );
    until!(world.member.page(&database).await.texts(".told pre").contains(&command));
    world.offer("widget", "outputs: [{name: at, expr: \"'2030-01-02T03:04:05Z'\"}]").await;
    let widget = world.deliver(&offering, "timed", json!({})).await;
    until!(world.member.page(&widget).await.shown("#outputs time") == "2030-01-02 03:04 UTC");
    assert_has(world.member.page("/reference").await.shown("#create_resource"), "Headers Idempotency-Key");
}
