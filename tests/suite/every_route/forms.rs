//! Every form that acts, in a real browser: with a reload, Back, a second tab, a double click on a slow link, no network,
//! and a session that ends. Nothing that was typed may be lost, and nothing may be done twice.

use std::collections::BTreeSet;

use super::routes::{routes, with_policy};
use crate::support::*;

tests![
    every_route_of_a_form_is_listed,
    forms_of_requests_lose_and_double_nothing[Chromium, Npm],
    forms_of_resources_lose_and_double_nothing[Chromium, Npm],
    forms_of_ownership_lose_and_double_nothing[Chromium, Npm],
    forms_of_the_platform_lose_and_double_nothing[Chromium, Npm],
];

// Each line has the form's name, its route, its field, what is typed there, and the buttons that send it.
const REQUESTS: &str = "
create      | /offerings/{name}                | #name          | created   | #review, #submit
approve     | /requests/{id}/approve           | #comment       | Fine      | #approve
reject      | /requests/{id}/reject            | #comment       | Too large | #reject
break-glass | /requests/{id}/break-glass       | #why           | An outage | #break-glass
cancel      | /requests/{id}/cancel            |                |           | [action$=cancel] button
retry       | /requests/{id}/retry             |                |           | [action$=retry] button
adopt       | /resources/{id}/adopt            | #reason        | Ours      | #review, #submit
adopt-many  | /adoptions                       | #reason        | Ours      | #submit
promote     | /resources/{id}/promote          |                |           | #submit";
const RESOURCES: &str = "
edit        | /resources/{id}/edit             | [id='in.extra'] | changed  | #review, #submit
action      | /resources/{id}/actions/{action} | #reason        | A test    | #review, #submit
roll-back   | /resources/{id}/roll-back        |                |           | #revision-1 button
extend      | /resources/{id}/extend           |                |           | #extend
protect     | /resources/{id}/protect          |                |           | #protect[value=true]
revert      | /resources/{id}/reapply          | #reason        | A slip    | #submit
accept      | /resources/{id}/accept-drift     | #reason        | Intended  | #submit
delete      | /resources/{id}/delete           | #confirm       | delete    | #submit
orphan      | /resources/{id}/delete           | #confirm       | orphan    | #submit";
const OWNERSHIP: &str = "
owner       | /resources/{id}/manage           | #owner         | Payments approver | #ownership button
labels      | /resources/{id}/manage           | #labels        | a=b       | #labelling button
share       | /resources/{id}/manage           | #person        | Auditor   | #new-share button, #submit
unshare     | /resources/{id}/manage           |                |           | [value=unshare]
lifetime    | /resources/{id}/manage           | #lifetime      | 5d        | #ending button, #submit
extend-many | /bulk                            | #reason        | Longer    | #submit
delete-many | /bulk                            | #confirm       | delete 1  | #submit
update-many | /bulk                            | #reason        | Newer     | #submit
token       | /tokens                          | #new-token [name=name] | My script | #new-token .primary
revoke      | /tokens/{id}/revoke              |                |           | [aria-label='Revoke revoke']
login       | /cli-login                       |                |           | [value=confirm]";
const PLATFORM: &str = "
outdated    | /admin/behind/{name}             | #reason        | Newer     | main .primary
lifetimes   | /admin/policies/{name}/lifetimes | #reason        | Tidying   | main .primary
transfer    | /admin/transfer                  | #stranded [type=checkbox] | | #stranded button
pause       | /admin/pause                     | #reason        | An incident | #submit
resume      | /admin/resume                    |                |           | #pauses button
expiry      | /admin/expiry/resume             |                |           | [action*=expiry] button
announce    | /admin/announcements             | #text          | An upgrade | #submit
withdraw    | /admin/announcements/{id}/remove |                |           | #scheduled .danger
offboard    | /admin/people/{id}/offboard      | main [type=checkbox] |     | [action$=offboard] button
reinstate   | /admin/people/{id}/reinstate     |                |           | [action$=reinstate] button
test        | /admin/notifications             |                |           | [name=webhook]
email       | /notifications                   |                |           | #email[value=false]";

/// A tab that was opened on its own asks for another of these.
const ADDING: [&str; 3] = ["token", "announce", "test"];
/// These set a state, so sending one from a second tab changes nothing more. The audit log still has both.
const SETTING: [&str; 7] = ["protect", "share", "lifetime", "pause", "offboard", "reinstate", "email"];

struct Case {
    name: &'static str,
    route: &'static str,
    field: &'static str,
    typed: &'static str,
    buttons: Vec<&'static str>,
}

fn cases(table: &'static str) -> impl Iterator<Item = Case> {
    table.trim().lines().map(|line| {
        let cells: Vec<_> = line.split('|').map(str::trim).collect();
        let [name, route, field, typed, buttons] = cells[..] else { panic!("{line}") };
        Case { name, route, field, typed, buttons: buttons.split(", ").collect() }
    })
}

async fn every_route_of_a_form_is_listed() {
    let listed: BTreeSet<_> = [REQUESTS, RESOURCES, OWNERSHIP, PLATFORM]
        .into_iter()
        .flat_map(cases)
        .map(|case| case.route)
        .collect();
    // Signing in, signing out and revealing credentials leave nothing that could be doubled.
    let acts =
        |pattern: &&str| !["/api/", "/sign-", "/credentials"].iter().any(|part| pattern.contains(part));
    let served = routes().into_iter().filter(|route| route.method == "POST").map(|route| route.pattern);
    assert_eq!(listed, served.filter(acts).collect());
}

async fn forms_of_requests_lose_and_double_nothing() {
    try_all(REQUESTS).await;
}

async fn forms_of_resources_lose_and_double_nothing() {
    try_all(RESOURCES).await;
}

async fn forms_of_ownership_lose_and_double_nothing() {
    try_all(OWNERSHIP).await;
}

async fn forms_of_the_platform_lose_and_double_nothing() {
    try_all(PLATFORM).await;
}

const OFFERING: &str = "{exposeSpec: true, approvals: [{when: \"inputs.?note == optional.of('guarded')\"}],
    actions: [{name: mark, title: Mark, patch: {set: [{path: spec.note, value: marked}]}}]}";

async fn try_all(table: &'static str) {
    let mut world = World::unstarted().await;
    world.set("AUTOMAT_SMTP_URL", &format!("smtp://127.0.0.1:{}", free_port()));
    world.set("AUTOMAT_SMTP_FROM", "portal@example.com");
    world.start().await;
    let text = "{type: string}";
    world
        .define_widget(&format!("{{type: object, properties: {{note: {text}, extra: {text}, set: {text}}}}}"))
        .await;
    let offering = world.offer("widget", OFFERING).await;
    let world = with_policy(world).await;
    let browser = Browser::signed_in(&world.url, "admin").await;
    let first_tab = browser.client.window().await.unwrap();
    let second_tab = browser.client.new_window(false).await.unwrap().handle;
    for case in cases(table) {
        let page = prepare(&world, &offering, case.name).await;
        let before = case.effects(&world).await;
        browser.client.switch_to_window(second_tab.clone()).await.unwrap();
        case.fill_in(&browser, &page).await;
        case.go_to_review(&browser).await;
        browser.assert_accessible().await;
        // A tab in the background gets no live updates, but a headless browser has no background.
        browser.run("Object.defineProperty(document, 'hidden', {value: true}); document.dispatchEvent(new Event('visibilitychange'))").await;

        browser.client.switch_to_window(first_tab.clone()).await.unwrap();
        case.fill_in(&browser, &page).await;
        case.keeps_its_text(&world, &browser).await;
        case.go_to_review(&browser).await;
        browser.network(Some(200)).await;
        browser.press_and_load(case.send_button(), 2).await;
        browser.network(Some(0)).await;
        assert_eq!(browser.text("#notice").await, "", "{}", case.name);
        assert_eq!(case.effects(&world).await, before + 1, "{}: a double click", case.name);

        browser.client.refresh().await.unwrap();
        browser.client.back().await.unwrap();
        assert_is_usable(&browser, &case).await;
        assert_eq!(case.effects(&world).await, before + 1, "{}: a reload and Back", case.name);

        browser.client.switch_to_window(second_tab.clone()).await.unwrap();
        browser.press_and_load(case.send_button(), 1).await;
        assert_is_usable(&browser, &case).await;
        let expected = before + 1 + usize::from(ADDING.contains(&case.name) || SETTING.contains(&case.name));
        assert_eq!(case.effects(&world).await, expected, "{}: a second tab", case.name);
    }
}

async fn assert_is_usable(browser: &Browser, case: &Case) {
    let is_page = "return !!document.querySelector('main h1') && !document.querySelector('.empty > h1')";
    assert_eq!(browser.run(is_page).await, true, "{}: {}", case.name, browser.text("body").await);
}

impl Case {
    fn send_button(&self) -> &str {
        self.buttons.last().unwrap()
    }

    /// How many HTTP requests have done it, by the audit log.
    async fn effects(&self, world: &World) -> usize {
        let of_route =
            || routes().into_iter().find(|route| route.pattern == self.route && route.method == "POST");
        let action = match self.name {
            "owner" => "resource.owner_changed",
            "unshare" => "resource.unshared",
            "share" | "lifetime" => "request.submitted",
            _ => of_route().unwrap().change.unwrap().1,
        };
        world
            .sql(&format!("select count(distinct call_id) from audit where action = '{action}'"))
            .await
            .parse()
            .unwrap()
    }

    async fn fill_in(&self, browser: &Browser, page: &str) {
        browser.go(page).await;
        browser.run("document.getElementById('emergency')?.setAttribute('open', '')").await;
        match (self.field, self.typed) {
            ("", _) => {}
            (checkbox, "") => browser.click(checkbox).await,
            (field, typed) => browser.fill(field, typed).await,
        }
        if self.name == "announce" {
            let set = "const end = document.getElementById('ends_at'); end.value = '2100-01-01T00:00'";
            browser.run(&format!("{set}; end.dispatchEvent(new Event('input', {{bubbles: true}}))")).await;
        }
    }

    async fn go_to_review(&self, browser: &Browser) {
        if let [review, _] = self.buttons[..] {
            browser.press_and_load(review, 2).await;
        }
        browser.find(self.send_button()).await;
    }

    async fn keeps_its_text(&self, world: &World, browser: &Browser) {
        if self.typed.is_empty() {
            return;
        }
        let is_filled_in = async || {
            browser.holds(self.field, self.typed).await;
            assert!(browser.find(self.field).await.is_displayed().await.unwrap(), "{}", self.name);
        };
        browser.client.refresh().await.unwrap();
        is_filled_in().await;
        match self.buttons[..] {
            [_, _] => self.go_to_review(browser).await,
            _ => browser.go("/teams").await,
        }
        browser.client.back().await.unwrap();
        is_filled_in().await;

        browser.network(None).await;
        browser.click(self.buttons[0]).await;
        browser.find("#offline:not([hidden])").await;
        browser.network(Some(0)).await;
        browser.find("#offline[hidden]").await;

        world.sql("delete from sessions").await;
        browser.click(self.buttons[0]).await;
        browser.click("#signed-out:not([hidden]) a").await;
        browser.sign_in("admin").await;
        is_filled_in().await;
    }
}

/// Sets up what the form needs, and gives the path of its page.
async fn prepare(world: &World, offering: &str, name: &str) -> String {
    let resource = async || world.deliver(offering, name, json!({"note": "first"})).await;
    let ticked = |resource: String| resource.replace("/resources/", "resource=");
    let waiting = async |name: &str, note: &str| {
        world.try_request(offering, name, json!({"note": note})).await.expect(202)
    };
    let person =
        async |name: &str| world.admin.get(&format!("/people?q={name}")).await.json["items"][0]["id"].clone();
    let set =
        async |change: &str| world.sql(&format!("update resources set {change} where name = '{name}'")).await;
    match name {
        "create" => format!("/offerings/{offering}?team={}", world.team),
        "approve" | "reject" | "cancel" => at(&waiting(name, "guarded").await, ""),
        "break-glass" => at(&waiting("dba", "").await, ""),
        "retry" => {
            let request = waiting(name, "guarded").await;
            world.member.post(&at(&request, "cancel"), json!({})).await.expect(200);
            world.sql("update requests set state = 'failed' where name = 'retry'").await;
            at(&request, "")
        }
        "adopt" | "adopt-many" => {
            let metadata = json!({"name": name, "namespace": world.namespace});
            let widget = json!({"apiVersion": "WORLD.example.com/v1", "kind": "Widget", "metadata": metadata, "spec": {}});
            world.apply(&widget.to_string()).await;
            let found = world.found(name).await;
            if name == "adopt" { format!("{found}/adopt") } else { "/adoptions".into() }
        }
        "promote" => {
            world.add_stages("", "").await;
            let resource = resource().await;
            world.report(name, json!({"phase": "Ready"})).await;
            world.health(&resource, "ready").await;
            format!("{resource}/promote")
        }
        "edit" | "delete" => format!("{}/{name}", resource().await),
        "orphan" => format!("{}/delete?orphan=true", resource().await),
        "action" => format!("{}/actions/mark", resource().await),
        "roll-back" => {
            let resource = resource().await;
            world.done(world.member.patch(&resource, json!({"inputs": {"note": "second"}})).await).await;
            format!("{resource}/revisions")
        }
        "extend" | "protect" => resource().await,
        "revert" | "accept" => {
            let resource = resource().await;
            world.edit(name, "by-hand", json!({"note": "drifted"})).await;
            world.member.wait_for(&resource, |resource| resource["drift"][0].is_object()).await;
            format!("{resource}/{}", if name == "revert" { "reapply" } else { "accept-drift" })
        }
        "owner" | "labels" | "share" | "lifetime" => format!("{}/manage", resource().await),
        "unshare" => {
            let resource = resource().await;
            let share = json!({"person": person("auditor").await, "until": "1d"});
            world.member.post(&format!("{resource}/shares"), share).await.expect(202);
            format!("{resource}/manage")
        }
        "extend-many" | "delete-many" => format!("/bulk?do={}&{}", &name[..6], ticked(resource().await)),
        "update-many" | "outdated" => {
            let resource = resource().await;
            world.offer("widget", &OFFERING.replacen('{', "{set: [{path: spec.set, value: new}], ", 1)).await;
            world.member.wait_for(&resource, |resource| !resource["behind"].is_null()).await;
            match name {
                "outdated" => format!("/admin/behind/{offering}"),
                _ => format!("/bulk?do=update&{}", ticked(resource)),
            }
        }
        "token" => "/tokens".into(),
        "revoke" => {
            world.visitor("admin").await.post("/tokens", json!({"name": name})).await.expect(201);
            "/tokens".into()
        }
        "login" => {
            let login = Client::new(&world.url).post("/logins", json!({})).await.expect(201);
            format!("/cli-login?code={}", text(&login["code"]))
        }
        "lifetimes" => {
            resource().await;
            set("expires_at = null").await;
            format!("/admin/policies/guard-{}/lifetimes", world.id)
        }
        "transfer" => {
            resource().await;
            set("team = 'former'").await;
            "/admin/teams".into()
        }
        "pause" | "resume" => "/admin/pause".into(),
        "expiry" => {
            world.sql("update expiry_hold set since = now()").await;
            "/admin".into()
        }
        "announce" => "/admin/announcements".into(),
        "withdraw" => {
            world.sql("delete from announcements where id in (select id from announcements offset 1)").await;
            "/admin/announcements".into()
        }
        "offboard" | "reinstate" => format!("/admin/people/{}", text(&person("search").await)),
        "test" => {
            world.change_team("webhooks: [{name: chat, secret: absent}]").await;
            "/admin/notifications".into()
        }
        "email" => {
            world.sql("update people set email = 'admin@example.com' where name = 'Platform admin'").await;
            "/notifications".into()
        }
        _ => panic!("{name}"),
    }
}
