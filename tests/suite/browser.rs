//! The pages, in a real browser.

use crate::support::*;

tests![a_form_becomes_a_database_that_works[Chromium], every_page_is_accessible_and_fits[Chromium]];

async fn a_form_becomes_a_database_that_works() {
    let world = World::new().await;
    // With its server not yet registered, the database cannot be ready before the page is open.
    let spec = "{target: {apiVersion: automat.internal/v1alpha1, kind: Database}, fields: [{name: size, path: spec.size, default: small}],
                 set: [{path: spec.server, value: WORLD}], credentials: {secret: name + '-credentials', keys: [uri]}}";
    let offering = world.offer("held", spec).await;
    let browser = Browser::signed_in(&world.url, "member").await;
    browser.click("#welcome .primary").await;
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

async fn every_page_is_accessible_and_fits() {
    const LONG: &str = "a123456789b123456789c123456789d123456789e123456789";
    let mut world = World::unstarted().await;
    world.set("AUTOMAT_BRAND_NAME", "The developer platform of a company with a long name");
    world.set("AUTOMAT_HELP_URL", "https://example.com/help");
    // Yellow is too light for text on white, and must be darkened.
    world.set("AUTOMAT_ACCENT_COLOR", "#ffd400");
    world.start().await;
    world.define_widget("{type: object, properties: {note: {type: string}}}").await;
    world.change_team("stages: [{name: prod, namespace: team-pay-WORLD, quota: {monthlyCost: 900}}, {name: staging, namespace: staging-WORLD}]").await;
    let guard = "{approvals: [{groups: [dba], when: name == 'large', operations: [create]}], lifetime: {default: 30d}}";
    let policy = world.policy("guard", guard, "Ready").await;
    let database = world.ready("database", LONG, json!({"size": "medium"})).await;
    world.done(world.member.patch(&database, json!({"inputs": {"size": "small"}})).await).await;
    world.health(&database, "ready").await;
    let waiting = world.try_request("database", "large", json!({"size": "large"})).await.expect(202);
    let by_hand = "kind: Database, metadata: {name: by-hand, namespace: team-pay-WORLD}, spec: {}";
    world.apply(&format!("{{apiVersion: automat.internal/v1alpha1, {by_hand}}}")).await;
    let adoption = format!("{}/adopt", world.found("by-hand").await);
    let components = "[{name: db, offering: database}, {name: login, offering: database-login, inputs: {database: components.db.name}}]";
    let offering = world.offer("stack", &format!("{{target: null, components: {components}}}")).await;
    let stack = world.try_request(&offering, &LONG[..40], json!({})).await.expect(202);
    world.health(&resource_of(&stack), "ready").await;
    let crd = format!("widgets.{}.example.com", world.id);
    until!(world.admin.page("/admin/crds").await.texts(".name").contains(&crd));

    let announcement = json!({"text": "See the [plan](https://example.com).", "ends_at": "2100-01-01T00:00"});
    world.admin.post("/announcements", announcement).await.expect(201);

    // The tree is a part of a page, and the two steps of a provider's sign-in only redirect.
    let is_a_page = |path: &str| !path.ends_with("/tree") && !path.starts_with("/sign-in/");
    let routes = automat::web::page_routes().into_iter();
    let patterns = routes.filter(|(method, path)| method == "GET" && is_a_page(path)).map(|(_, path)| path);
    let pages: Vec<_> = patterns
        .map(|pattern| {
            let role = match pattern.split('/').nth(1) {
                Some("admin" | "audit" | "teams" | "costs") => "admin",
                Some("approvals" | "requests") => "approver",
                _ => "member",
            };
            let path = pattern
                .replace("/resources/{id}/adopt", &adoption)
                .replace("/resources/{id}", &database)
                .replace("/requests/{id}", &at(&waiting, ""))
                .replace("{id}", text(&waiting["requested_by"]["id"]))
                .replace("teams/{name}", &format!("teams/{}", world.team))
                .replace("policies/{name}", &format!("policies/{policy}"))
                .replace("shipped/{name}", "shipped/redis")
                .replace("crds/{name}", &format!("crds/{crd}"))
                .replace("{name}", "database")
                .replace("{action}", "rotate-password");
            (role, path)
        })
        .chain(
            [resource_of(&stack), at(&stack, ""), format!("{}/promote", resource_of(&stack))]
                .map(|path| ("member", path)),
        )
        .chain(
            [
                "/search?q=a".into(),
                format!("/bulk?do=delete&resource={}", text(&stack["resource_id"])),
                "/resources?health=odd".into(),
            ]
            .map(|path| ("member", path)),
        )
        .collect();

    for role in ["member", "approver", "admin"] {
        let browser = Browser::signed_in(&world.url, role).await;
        for (_, path) in pages.iter().filter(|(whose, _)| *whose == role) {
            browser.go(path).await;
            // A problem's page has its heading in an empty state.
            assert_eq!(browser.text(".empty h1").await, "", "{path}");
            assert_sound(&browser, path).await;
        }
        browser.go("/nowhere").await;
        browser.sees(".empty", "There is nothing at this URL.").await;
        assert_sound(&browser, "/nowhere").await;
    }
}

/// Wider than any real interface font, whichever fonts are installed: monospace, with the letter spacing that
/// WCAG 1.4.12 lets a reader choose. The family is named twice, because browsers shrink a lone `monospace` to 13 px.
const WIDE_FONT: &str =
    "* { font-family: monospace, monospace !important; letter-spacing: 0.12em !important }";

/// Checks the open page wide and light, then narrow and dark, with every `details` element open.
async fn assert_sound(browser: &Browser, path: &str) {
    browser
        .run(
            "document.querySelectorAll('details:not(.routes > * + * + *)').forEach(part => part.open = true)",
        )
        .await;
    for (width, scheme) in [(1280, "light"), (390, "dark")] {
        browser.run(&format!("document.documentElement.style.colorScheme = '{scheme}'")).await;
        assert_fits(browser, path, width).await;
        browser.assert_accessible().await;
    }
    // Tables have the least room just above the width at which they turn into lists.
    assert_fits(browser, path, 920).await;
}

/// Checks that the open page does not scroll sideways, in the system's font and in a wide one.
async fn assert_fits(browser: &Browser, path: &str, width: u32) {
    browser.client.set_window_size(width, 900).await.unwrap();
    for (font, css) in [("the system's font", ""), ("a wide font", WIDE_FONT)] {
        let overflow = format!(
            "const root = document.documentElement, sheet = new CSSStyleSheet();
             sheet.replaceSync('{css}');
             document.adoptedStyleSheets = [sheet];
             const overflow = root.scrollWidth - root.clientWidth;
             document.adoptedStyleSheets = [];
             return overflow"
        );
        assert_eq!(browser.run(&overflow).await, 0, "{path} is wider than a window of {width} px in {font}");
    }
}
