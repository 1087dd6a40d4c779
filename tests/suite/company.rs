//! The pages that a company lives in: home, the catalog, search, lists, bulk changes and the platform team's banners.

use crate::support::*;

tests![
    home_is_about_the_viewer,
    the_catalog_shows_what_people_choose_by,
    the_resource_list_keeps_its_cluster_filter,
    search_matches_parts_in_any_case,
    resources_sort_across_pages_and_group_under_their_stack,
    a_selection_is_extended_updated_or_deleted_after_one_review,
    a_pause_can_hold_one_stage_or_cluster,
    announcements_and_branding_frame_every_page,
    opening_a_notification_marks_it_read,
    pickers_and_the_header_fit_many_teams[Chromium],
];

const PRICED: &str =
    "{exposeSpec: true, fields: [{name: price, type: integer, default: 5}], cost: {monthly: inputs.price}}";

async fn with_widgets(spec: &str) -> (World, String) {
    World::with_widgets("{type: object, properties: {note: {type: string}}}", spec).await
}

async fn home_is_about_the_viewer() {
    let (world, offering) = with_widgets(PRICED).await;
    let home = world.member.page("/").await;
    assert_eq!(home.attributes("#welcome .primary", "href"), ["/offerings"]);
    assert_eq!(home.texts("#featured h3"), ["PostgreSQL database", "Dev environment"]);

    world.add_stages("", "").await;
    for name in ["a", "b", "c", "d", "e", "f"] {
        let resource = world.deliver(&offering, name, json!({"note": "x"})).await;
        if name < "e" {
            world.report(name, json!({"phase": "Failed"})).await;
            world.health(&resource, "failed").await;
        }
    }
    world.edit("e", "by-hand", json!({"note": "y"})).await;
    world
        .member
        .post("/requests", world.order_in("prod", "database", "large", json!({"size": "large"})))
        .await
        .expect(202);
    until!(world.member.page("/").await.shown("#drifted h3") == "Drifted resources 1");
    let home = world.member.page("/").await;
    assert_eq!(
        home.texts(".concern h3"),
        ["Unhealthy resources 4", "Waiting for approval 1", "Drifted resources 1"]
    );
    assert_eq!(home.texts("#mine header"), ["devSee all 6", "prodSee the list"]);
    assert_eq!(home.texts("#recent a")[0], "Create large");
    for (link, count) in [("#unhealthy h3 a", 4), ("#drifted h3 a", 1), ("#mine header a", 6)] {
        assert_eq!(
            world.member.page(&home.attributes(link, "href")[0]).await.texts(".list .name").len(),
            count
        );
    }
    let home = world.approver.page("/").await;
    assert_eq!((home.texts("#to-decide li a"), home.texts("#mine").len()), (vec!["Create large".into()], 0));
    world
        .approver
        .post("/requests", world.order("database", "own", json!({"size": "large"})))
        .await
        .expect(202);
    assert_eq!(world.approver.page("/").await.texts("#to-decide strong, #waiting strong"), ["1", "2"]);
    for (query, count) in [("", 4), ("&own_teams=true", 0)] {
        let list = world.admin.page(&format!("/resources?attention=unhealthy{query}")).await;
        assert_eq!(list.texts(".list .name").len(), count);
    }
    for other in [&world.outsider, &world.admin] {
        assert_eq!(other.page("/").await.texts(".concern:not(#to-decide), #recent").len(), 0);
    }
}

async fn the_catalog_shows_what_people_choose_by() {
    let description = r"A **quick** widget.\n\n- See the [guide](https://example.com/guide).\n- <b>Plain</b>";
    let (world, offering) = with_widgets(&format!(
        "{{category: Parts, description: \"{description}\", cost: {{monthly: 7000}}}}"
    ))
    .await;
    let by_count = "{fields: [{name: count, type: integer, required: true}], cost: {monthly: inputs.count}, approvals: [{}]}";
    let varying = world.offer("varying", by_count).await;
    let components = format!(
        "[{{name: db, offering: database, inputs: {{size: \"'medium'\"}}}}, {{name: part, offering: {offering}}}]"
    );
    let stack = world.offer("stack", &format!("{{target: null, components: {components}}}")).await;
    for name in ["a", "b", "c"] {
        let resource = world.deliver(&offering, name, json!({})).await;
        world.report(name, json!({"phase": "Ready"})).await;
        world.health(&resource, "ready").await;
    }
    world.sql("update requests set ready_at = finished_at + interval '4 minutes'").await;
    let traits = async |name: &str| {
        world.member.page("/offerings").await.texts(&format!("#offering-{name} .traits li"))
    };
    assert_eq!(
        traits(&offering).await,
        ["$7,000 a month by default", "No approval", "Usually ready in 4 min"]
    );
    assert_eq!(traits(&varying).await, ["Price depends on your inputs", "Needs approval"]);
    assert_eq!(traits(&stack).await, ["$7,025 a month by default", "Approval for some choices"]);
    world.add_stages("", "").await;
    world.policy("guard", "{match: {stages: [prod]}, approvals: [{groups: [dba]}]}", "Ready").await;
    assert_eq!(traits(&offering).await[1], "Approval in prod");
    assert_eq!(traits("database").await[1], "Approval in prod, and for some choices");

    let parts = world.member.page("/offerings?category=Parts").await;
    assert_eq!(
        (parts.texts(".offering > p"), parts.shown("#categories [aria-current]")),
        (vec!["A quick widget.".into()], "Parts 1".into())
    );
    let page = world.member.page(&format!("/offerings/{offering}")).await;
    assert_eq!(page.texts("#description :is(strong, a, b)"), ["quick", "guide"]);
    assert_has(page.shown("#description"), "<b>Plain</b>");
}

async fn the_resource_list_keeps_its_cluster_filter() {
    let world = World::new().await;
    let page = world.member.page("/resources?cluster=local").await;
    assert_eq!(page.attributes(".filters [name=cluster]", "value"), ["local"]);
}

async fn search_matches_parts_in_any_case() {
    let (world, offering) = with_widgets("title: Pay widget").await;
    let kept = world.deliver(&offering, "payouts", json!({})).await;
    let gone = world.deliver(&offering, "old-ledger", json!({})).await;
    let deletion = world.done(world.member.delete(&gone).await).await;
    world.health(&gone, "deleted").await;

    let names = async |path| world.admin.page(path).await.texts(".list .name > a");
    assert_eq!(names("/requests?name=YOUT").await, ["Create payouts"]);
    assert_eq!(names("/requests?requested_by=DEVELOP&name=pay").await, ["Create payouts"]);
    assert_eq!(names("/requests?requested_by=approver").await.len(), 0);
    assert_eq!(names("/requests?name=%25").await.len(), 0);
    assert_eq!(names("/audit?name=YOUT&actor=payments+DEV").await, ["payouts"]);
    assert_eq!(names("/resources?owner=develop&team=PAYMENTS").await, ["payouts"]);
    assert_eq!(names("/resources?q=pay+WIDGET").await, ["payouts"]);
    assert_has(
        world.admin.page("/resources?team=paym").await.shown(".empty"),
        "no team that is called “paym”",
    );
    let link = &world.admin.page(&kept).await.attributes("#audit", "href")[0];
    assert_eq!(names(link).await, ["payouts"; 2]);
    // Scripts look resources up by their exact names.
    assert_eq!(each(&world.admin.get("/requests?name=pay").await.json, "name").len(), 0);
    assert_eq!(each(&world.admin.get("/requests?name=PAY&match=part").await.json, "name"), ["payouts"]);

    let page = world.member.page("/resources?q=Ledger").await;
    assert_has(page.shown("#deleted-matches"), "Only deleted resources match");
    assert_eq!(names(&page.attributes("#deleted-matches a", "href")[0]).await, ["old-ledger"]);

    assert_eq!(
        world.member.page("/search?q=PAY").await.texts(".results li a"),
        ["Pay widget", "payouts", "old-ledger", "Payments", "Create payouts"]
    );
    assert_eq!(world.member.page("/search?q=ledger").await.texts("#found-deleted li a"), ["old-ledger"]);
    assert_eq!(world.outsider.page("/search?q=pay").await.texts(".results li a"), ["Pay widget"]);
    let by_reference = format!("/search?q={}", text(&deletion["id"]));
    assert_eq!(world.member.page(&by_reference).await.header("location"), at(&deletion, ""));
    assert_eq!(world.member.page(&kept.replace("/resources/", "/search?q=")).await.header("location"), kept);
    assert_eq!(world.outsider.page(&by_reference).await.shown("h2"), "Nothing matches");
}

async fn resources_sort_across_pages_and_group_under_their_stack() {
    let (world, offering) = with_widgets(PRICED).await;
    for (name, price, lifetime) in [("b", 100, ""), ("d", 9, "3d"), ("a", 9, ""), ("c", 20, "1d")] {
        let mut order = world.order(&offering, name, json!({"price": price}));
        order["lifetime"] = json!(lifetime);
        world.done(world.member.post("/requests", order).await).await;
    }
    let one_by_one = async |first: &str| {
        let (mut names, mut next) = (String::new(), Some(format!("{first}&limit=1")));
        while let Some(path) = next {
            let page = world.member.page(&path).await;
            names += &page.shown(".list .name > a");
            next = page.attributes(".pager a[href*=after]", "href").pop();
        }
        names
    };
    let mut orders = Vec::new();
    for column in [0, 4, 5] {
        let first = world.member.page("/resources").await.attributes("th a", "href").remove(column);
        let reversed = world.member.page(&first).await.attributes("th[aria-sort] a", "href").remove(0);
        orders.extend([one_by_one(&first).await, one_by_one(&reversed).await]);
    }
    assert_eq!(orders, ["abcd", "dcba", "bcad", "adcb", "cdab", "dcab"]);

    let components = format!("[{{name: x, offering: {offering}}}, {{name: y, offering: {offering}}}]");
    let stack = world.offer("stack", &format!("{{target: null, components: {components}}}")).await;
    world.deliver(&stack, "bb", json!({})).await;
    let page = world.member.page("/resources?sort=name&descending=true").await;
    assert_eq!(page.texts(".name > a"), ["d", "c", "bb", "bb-x", "bb-y", "b", "a"]);
    assert_eq!((page.texts(".component").len(), page.texts("[name=resource]").len()), (2, 5));
    assert_eq!(page.shown("[name=descending] [selected]"), "Descending");
    // Newest first has no other order.
    assert!(world.member.page("/resources").await.texts("[name=descending]").is_empty());
    assert_eq!(world.member.page("/resources?q=-x").await.texts(".name > a"), ["bb-x"]);
}

async fn a_selection_is_extended_updated_or_deleted_after_one_review() {
    let spec = "{approvals: [{when: name == 'guarded', operations: [delete]}], lifetime: {default: 1d}}";
    let (world, offering) = with_widgets(spec).await;
    let mut resources = Vec::new();
    for name in ["plain", "guarded", "protected"] {
        resources.push(world.deliver(&offering, name, json!({})).await);
    }
    world.member.post(&format!("{}/protect", resources[2]), json!({"protected": true})).await.expect(202);
    let ticked = resources.join("").replace("/resources/", "&resource=");
    let review = async |operation| world.member.page(&format!("/bulk?do={operation}{ticked}")).await;

    let (one_tab, other_tab) = (review("extend").await, review("extend").await);
    assert_eq!(one_tab.shown("h1"), "Extend 2 resources?");
    assert_has(one_tab.shown("#left-out"), "has no lifetime");
    for tab in [&one_tab, &other_tab] {
        assert_eq!(world.member.submit(&tab.form()).await.texts("#raised .badge"), ["Delivered"; 2]);
    }
    assert_eq!(world.member.submit(&one_tab.form()).await.header("location"), "/requests?requested_by=me");
    assert_eq!(world.sql("select count(*)::text from requests where operation = 'extend'").await, "2");

    assert_eq!(review("update").await.texts("#left-out li p"), ["It is up to date with its offering."; 3]);
    world.offer("widget", &spec.replacen('{', "{set: [{path: spec.note, value: new}], ", 1)).await;
    until!(review("update").await.shown("h1") == "Update 3 resources?");
    world.member.submit(&review("update").await.form()).await;
    for resource in &resources {
        world.member.wait_for(resource, |resource| resource["revision"] == 2).await;
    }

    let page = review("delete").await;
    assert_eq!(
        (page.texts("#selected .approval").len(), page.texts("#left-out strong")),
        (1, vec!["protected".into()])
    );
    assert_has(
        world.member.submit(&page.form().with("confirm", "delete")).await.shown("#notice"),
        "Type \"delete 2\"",
    );
    let sent = world.member.submit(&page.form().with("confirm", "delete 2")).await;
    assert_eq!(sent.texts("#raised .badge"), ["Queued", "Awaiting approval"]);
    world.health(&resources[0], "deleted").await;
    assert_eq!(world.outsider.page(&format!("/bulk?do=delete{ticked}")).await.status, 404);
}

async fn a_pause_can_hold_one_stage_or_cluster() {
    let (world, offering) = with_widgets("{}").await;
    world.add_stages("", "").await;
    let request = async |stage, name| {
        world.member.post("/requests", world.order_in(stage, &offering, name, json!({}))).await.expect(202)
    };
    assert_has(world.admin.post("/pauses", json!({"stage": "prd"})).await.text, "Did you mean");
    world.admin.post_form("/admin/pause", &[("stage", "prod")]).await;
    let held = request("prod", "held").await;
    world.state(&request("dev", "free").await, "delivered").await;
    assert_eq!(world.state(&held, "queued").await["delayed_by"], "It waits, because delivery is paused.");
    assert_has(world.member.page("/").await.shown("#paused"), "Delivery is paused in prod.");
    assert_eq!(world.outsider.page("/").await.shown("#paused"), "");

    world.admin.post("/pauses", json!({"cluster": "local"})).await.expect(200);
    world.admin.post("/pauses/resume", json!({"stage": "prod"})).await.expect(200);
    assert_eq!(world.state(&held, "queued").await["delayed_by"], "It waits, because delivery is paused.");
    for tab in [world.admin.page("/admin/pause").await, world.admin.page("/admin/pause").await] {
        assert_eq!(world.admin.submit(&tab.form()).await.status, 303);
    }
    world.state(&held, "delivered").await;
}

async fn announcements_and_branding_frame_every_page() {
    let mut world = World::unstarted().await;
    world.set("AUTOMAT_BRAND_NAME", "Example Cloud");
    world.set("AUTOMAT_LOGO_URL", "https://example.com/logo.svg");
    world.set("AUTOMAT_ACCENT_COLOR", "#036");
    world.set("AUTOMAT_HELP_URL", "https://example.com/help");
    world.start().await;
    let anyone = Client::new(&world.url);
    let page = anyone.page("/sign-in").await;
    assert_eq!(page.shown("title"), "Sign in · Example Cloud");
    assert_eq!(
        [page.attributes(".brand img", "src"), page.attributes("#help", "href")].concat(),
        ["https://example.com/logo.svg", "https://example.com/help"]
    );
    assert_has(page.header("content-security-policy"), "; img-src 'self' https://example.com");
    assert_has(
        anyone.page(&page.attributes("link[href*=accent]", "href")[0]).await.text,
        "--accent: light-dark(#003366, ",
    );

    let in_hours = |hours| (chrono::Utc::now() + chrono::Duration::hours(hours)).format("%FT%R").to_string();
    let announce = async |start, end| {
        world
            .admin
            .post_form(
                "/admin/announcements",
                &[("text", "An **upgrade**."), ("starts_at", &in_hours(start)), ("ends_at", &in_hours(end))],
            )
            .await
    };
    let refused = announce(3, 1).await;
    assert_eq!((refused.status, refused.exact("#text").as_str()), (422, "An **upgrade**."));
    announce(1, 3).await;
    assert_eq!(each(&world.admin.get("/announcements").await.json, "text").len(), 1);
    for (later, shown) in [("0 hours", ""), ("2 hours", "upgrade"), ("4 hours", "")] {
        world.move_clock(later).await;
        assert_eq!(world.member.page("/tokens").await.shown("#announcements strong"), shown);
        assert_eq!(each(&world.member.get("/announcements").await.json, "text").is_empty(), shown.is_empty());
    }
}

async fn opening_a_notification_marks_it_read() {
    let (world, offering) = with_widgets("approvals: [{}]").await;
    let mut requests = Vec::new();
    for (name, decision) in [("yes", "approve"), ("no", "reject"), ("never", "cancel")] {
        let request = world.try_request(&offering, name, json!({})).await.expect(202);
        world.admin.post(&at(&request, decision), json!({})).await.expect(200);
        requests.push(request);
    }
    let member = world.visitor("member").await;
    let unread = async || member.page("/notifications").await.texts(".unread h2");
    until!(unread().await == ["Cancelled: never", "Rejected: no", "Approved: yes"], "{:?}", unread().await);
    member.page(&resource_of(&requests[0])).await;
    world.member.page(&at(&requests[0], "")).await;
    member.page(&at(&requests[2], "")).await;
    assert_eq!(unread().await, ["Rejected: no", "Approved: yes"]);
    assert_eq!(member.page("/").await.shown("#notifications .count"), "2");

    let older = member.page("/notifications?limit=2").await.attributes(".pager a", "href").remove(0);
    let newest = member.page(&older).await.attributes("#read", "value").remove(0);
    member.post_form("/notifications", &[("read_up_to", &newest)]).await;
    assert_eq!(unread().await.len(), 0);
}

async fn pickers_and_the_header_fit_many_teams() {
    // On the shared backends, these teams would keep the controller from the other tests.
    let backends = Shared::start().await;
    let mut world = World::unstarted_on(&backends).await;
    world.start().await;
    world.define_widget("{type: object, properties: {note: {type: string}}}").await;
    let offering = world.offer("widget", "{}").await;
    let team = |number| {
        let spec = format!("{{title: Squad {number}, namespace: squad-{number}-WORLD, members: [payments]}}");
        format!(
            "{{apiVersion: automat.internal/v1alpha1, kind: Team, metadata: {{name: t{number}-WORLD}}, spec: {spec}}}"
        )
    };
    world.apply(&(1..=198).map(team).collect::<Vec<_>>().join("\n---\n")).await;
    let (last, mut patience) = (format!("team t198-{}", world.id), Patience::lasting(300));
    while world.kubectl.get(&last).await["status"]["conditions"][0]["reason"] != "Ready" {
        assert!(patience.wait().await, "{last} is not ready");
    }
    let browser = Browser::signed_in(&world.url, "admin").await;
    browser.go(&format!("/offerings/{offering}?name=one&team=nobody")).await;
    browser.click("#review").await;
    browser.sees("#at-team .error", "Choose one of your teams").await;
    browser.find("input#team[list]").await.clear().await.unwrap();
    browser.fill("#team", "squad 198").await;
    browser.click("#review").await;
    browser.click("#submit").await;
    browser.sees(".lead", "Squad 198").await;

    browser.find("body").await.send_keys("/").await.unwrap();
    browser.keys("SQUAD 111\n").await;
    browser.sees("#found-teams", "Squad 111").await;

    let header = "const nav = document.querySelector('.top nav'); return [nav.parentElement.offsetHeight, nav.scrollWidth - nav.clientWidth]";
    assert_eq!(browser.run(header).await, json!([56, 0]));
    browser.client.set_window_size(390, 844).await.unwrap();
    until!(browser.run("return innerWidth").await.as_i64() < Some(600));
    let height = &browser.run(header).await[0];
    assert!(height.as_i64() < Some(110), "{height}");
    drop(world);
    backends.stop().await;
}
