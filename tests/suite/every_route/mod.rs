//! What must hold for every route, pages and API alike. A new route fails here until it is listed.

pub mod forms;
mod routes;

use reqwest::Method;

use self::routes::{prepare, routes, with_names, with_policy};
use crate::support::*;

tests![
    every_route_checks_who_is_calling,
    every_route_knows_stages_groups_and_shares,
    every_route_keeps_to_the_limits_of_a_token,
    every_change_is_audited_and_every_form_acts_once,
    markup_stays_text_and_secrets_stay_out_of_logs_and_tables
];

async fn every_route_checks_who_is_calling() {
    let world = with_policy(World::new().await).await;
    let resource = world.ready("database", "orders", json!({})).await;
    let reader =
        world.token(&world.visitor("member").await, json!({"name": "reader", "scope": "read"})).await;
    let (callers, from_another_site) = (
        [world.visitor("outsider").await, world.visitor("auditor").await, reader],
        world.visitor("admin").await,
    );
    let mut wrong = Vec::new();
    for route in routes() {
        let mut call = prepare(&world, &route, &resource, false).await;
        if route.method != Method::GET {
            for (header, value) in [("sec-fetch-site", "cross-site"), ("origin", "https://example.com")] {
                assert_has(
                    call.by(&from_another_site.with_header(header, value)).await.text,
                    "sent from another site",
                );
            }
        }
        if route.statuses.is_empty() {
            continue;
        }
        let signed_out = call.by(&Client::new(&world.url)).await;
        assert!(
            signed_out.status == 401 || signed_out.header("location").starts_with("/sign-in"),
            "{}",
            route.pattern
        );
        let refusals_before = world.audited("action.refused").await.len();
        let mut statuses = Vec::new();
        for caller in &callers {
            statuses.push(call.by(caller).await.status);
            // A code works once.
            if route.pattern == "/cli-login" {
                call = prepare(&world, &route, &resource, false).await;
            }
        }
        let refusals = world.audited("action.refused").await.len() - refusals_before;
        if statuses != route.statuses || refusals != statuses.iter().filter(|status| **status >= 400).count()
        {
            wrong.push(format!(
                "{} {}: {statuses:?}, with {refusals} refusals audited",
                route.method, route.pattern
            ));
        }
    }
    assert_eq!(wrong, Vec::<String>::new());
}

/// Three more callers, each described by how they differ from the outsider or the read token in `ROUTES`:
/// a member who may neither request nor read credentials in the stage, a DBA whose approval a request needs, and a guest
/// with whom the resource is shared.
async fn every_route_knows_stages_groups_and_shares() {
    let mut world = World::unstarted().await;
    let issuer = Issuer::start(&mut world).await;
    world.start().await;
    let world = with_policy(world).await;
    world.change_team("{members: [payments, juniors], stages: [{name: prod, namespace: team-pay-WORLD, requesters: [payments]}]}").await;
    let resource = world.ready("database", "orders", json!({})).await;
    let (junior, guest) =
        (issuer.sign_in(&world, "junior", &["juniors"]).await, issuer.sign_in(&world, "guest", &[]).await);
    let (dba, guest_id) = (world.visitor("dba").await, guest.get("/me").await.json["id"].clone());
    let mut wrong = Vec::new();
    for route in routes() {
        let [outsider, _, read_token] = route.statuses[..] else { continue };
        if route.pattern == "/cli-login" {
            continue;
        }
        let call = prepare(&world, &route, &resource, true).await;
        let pattern = route.pattern.trim_start_matches("/api/v1");
        let done = if pattern == route.pattern { 303 } else { 200 };
        let of_resource = pattern.strip_prefix("/resources/{id}").filter(|rest| *rest != "/adopt");
        if of_resource.is_some() {
            let id = call.path.trim_start_matches("/api/v1").split('/').nth(2).unwrap();
            world
                .member
                .post(&format!("/resources/{id}/shares"), json!({"person": guest_id, "until": "1d"}))
                .await
                .expect(202);
        }
        let without_team = match (route.method.as_str(), pattern) {
            (_, "/teams") => 200,
            (_, "/offerings/{name}") => 404,
            _ => outsider,
        };
        let expected = [
            match (route.method.as_str(), pattern) {
                (_, "/notifications" | "/me/preferences" | "/sign-out") => outsider,
                ("POST", "/tokens") => {
                    if pattern == route.pattern {
                        200
                    } else {
                        201
                    }
                }
                (_, "/tokens/{id}" | "/tokens/{id}/revoke") => 404,
                _ => read_token,
            },
            match of_resource {
                Some("/credentials") => 200,
                Some("/stages") => 404,
                Some("/logs") => call.by(&world.member).await.status,
                Some(_) => read_token,
                None => without_team,
            },
            match pattern.strip_prefix("/requests/{id}") {
                Some("") => 200,
                Some("/approve" | "/reject") => done,
                Some("/outcome") => 404,
                Some(_) => 403,
                None => without_team,
            },
        ];
        let statuses =
            [call.by(&junior).await.status, call.by(&guest).await.status, call.by(&dba).await.status];
        if statuses != expected {
            wrong.push(format!("{} {}: {statuses:?} instead of {expected:?}", route.method, route.pattern));
        }
    }
    assert_eq!(wrong, Vec::<String>::new());
}

/// An admin's token that is limited to what it has created, which is nothing.
async fn every_route_keeps_to_the_limits_of_a_token() {
    const OPEN: [&str; 18] = [
        "GET /search",
        "GET /bulk",
        "GET /announcements",
        "GET /",
        "GET /me",
        "GET /teams",
        "GET /offerings",
        "GET /offerings/{name}",
        "GET /requests",
        "GET /approvals",
        "GET /resources",
        "GET /adoptions",
        "GET /pauses",
        "GET /reference",
        "GET /cli-login",
        "POST /requests",
        "POST /offerings/{name}",
        "POST /adoptions",
    ];
    let world = with_policy(World::new().await).await;
    let resource = world.ready("database", "unreached", json!({})).await;
    let order = json!({"name": "narrow", "scope": "write", "limits": {"own_only": true}});
    let narrow = world.token(&world.visitor("admin").await, order).await;
    let mut wrong = Vec::new();
    for route in routes().into_iter().filter(|route| !route.statuses.is_empty()) {
        let reply = prepare(&world, &route, &resource, false).await.by(&narrow).await;
        let line = format!("{} {}", route.method, route.pattern.trim_start_matches("/api/v1"));
        if (reply.status != 403 && !OPEN.contains(&line.as_str())) || reply.text.contains("unreached") {
            wrong.push(format!("{} {}: {}", route.method, route.pattern, reply.status));
        }
    }
    assert_eq!(wrong, Vec::<String>::new());
    assert_eq!(world.sql("select count(*)::text from requests where operation = 'adopt'").await, "0");
}

async fn every_change_is_audited_and_every_form_acts_once() {
    let world = with_policy(World::new().await).await;
    let resource = world.ready("database", "orders", json!({})).await;
    for route in routes() {
        let Some((role, action)) = route.change else { continue };
        let mut call = prepare(&world, &route, &resource, false).await;
        let caller = if role == "anyone" { Client::new(&world.url) } else { world.visitor(role).await };
        let is_form = !["/api/", "/sign-", "/credentials"].iter().any(|part| route.pattern.contains(part));
        let replies = if is_form {
            // A double click, and then a reload.
            call.body["once"] = json!(rand::random::<u64>().to_string());
            let (first, second) = tokio::join!(call.by(&caller), call.by(&caller));
            vec![first, second, call.by(&caller).await]
        } else {
            vec![call.by(&caller).await]
        };
        let mut locations: Vec<_> =
            replies.iter().filter_map(|reply| reply.headers.get("location")).collect();
        locations.dedup();
        assert!(locations.len() <= 1, "{}: {locations:?}", route.pattern);
        let mut acted = 0;
        for reply in &replies {
            assert!(reply.status < 400, "{}: {}", route.pattern, reply.text);
            let id = reply.header("x-request-id");
            let entries =
                world.sql(&format!("select string_agg(action, ' ') from audit where call_id = '{id}'")).await;
            acted += usize::from(entries.contains(action));
        }
        assert_eq!(acted, 1, "{} {}", route.method, route.pattern);
    }
}

async fn markup_stays_text_and_secrets_stay_out_of_logs_and_tables() {
    const MARKUP: &str = "\"'></textarea></title><x-injected x-injected=1>";
    let mut world = World::unstarted().await;
    let issuer = Issuer::start(&mut world).await;
    world.set("AUTOMAT_LOG", "trace");
    world.start().await;
    let world = with_policy(world).await;
    let signed_in = issuer
        .attempt(&world, json!({"name": MARKUP, "email": MARKUP, "groups": ["payments", MARKUP]}))
        .await;
    let person = signed_in.holder(&world.url);
    world.kubectl.patch(&format!("team {}", world.team), json!({"spec": {"title": MARKUP}})).await;
    world
        .define_widget(
            &json!({"type": "object", "properties": {"note": {"type": "string", "description": MARKUP}}})
                .to_string(),
        )
        .await;
    let spec = json!({"title": MARKUP, "description": MARKUP, "category": MARKUP, "icon": MARKUP, "exposeSpec": true, "approvals": [{}], "outputs": [{"name": MARKUP, "expr": "inputs.note"}],
        "notes": [{"title": MARKUP, "expr": "inputs.note"}],
        "actions": [{"name": "mark", "title": MARKUP, "description": MARKUP, "patch": {"set": [{"path": "spec.note", "value": MARKUP}]}}]});
    let offering = world.offer("widget", &spec.to_string()).await;
    let mut order = world.order(&offering, "marked", json!({"note": MARKUP}));
    order["reason"] = json!(MARKUP);
    let request = person.post("/requests", order.clone()).await.expect(202);
    world.approver.post(&at(&request, "approve"), json!({"comment": MARKUP})).await.expect(200);
    world.state(&request, "delivered").await;
    world
        .report("marked", json!({"conditions": [{"type": "Stalled", "status": "True", "message": MARKUP}]}))
        .await;
    world.health(&resource_of(&request), "failed").await;
    order["name"] = json!("waiting");
    person.post("/requests", order).await.expect(202);
    let labels = json!({"labels": {"note": MARKUP}});
    person.patch(&format!("{}/labels", resource_of(&request)), labels).await.expect(200);
    let token = person
        .post("/tokens", json!({"name": MARKUP, "team": world.team, "scope": "write"}))
        .await
        .expect(201);
    let database = world.ready("database", "orders", json!({})).await;
    world.kubectl.patch(&world.widget("marked"), json!({"spec": {"note": format!("{MARKUP} again")}})).await;
    let credentials = Client::with_token(&world.url, text(&token["secret"])).credentials(&database).await;
    world.add_stages("", "").await;
    let components = json!([{"name": "db", "offering": "database"}]);
    let spec = json!({"target": null, "title": MARKUP, "fields": [{"name": "note", "title": MARKUP}], "components": components});
    let stack =
        world.ready(&world.offer("stack", &spec.to_string()).await, "shop", json!({"note": MARKUP})).await;
    world.admin.post("/pauses", json!({"reason": MARKUP})).await.expect(200);

    let metadata = json!({"name": "by-hand", "namespace": world.namespace});
    let by_hand = json!({"apiVersion": "WORLD.example.com/v1", "kind": "Widget", "metadata": metadata, "spec": {"note": MARKUP}});
    world.apply(&by_hand.to_string()).await;
    let adoption = format!("{}/adopt", world.found("by-hand").await);

    let mut pages = vec![world.admin.page(&stack).await];
    let typed: String = form_urlencoded::byte_serialize(MARKUP.as_bytes()).collect();
    for route in routes().into_iter().filter(|route| {
        route.method == Method::GET && !route.pattern.starts_with("/api/") && !route.statuses.is_empty()
    }) {
        let id = match route.pattern.split('/').nth(1) {
            Some("requests") => &request["id"],
            Some("resources") => &request["resource_id"],
            _ => &request["requested_by"]["id"],
        };
        let path = with_names(&world, route.pattern)
            .replace("/resources/{id}/adopt", &adoption)
            .replace("/resources/{id}/promote", &format!("{stack}/promote"))
            .replace("{id}", text(id))
            .replace("shipped/{name}", "shipped/redis")
            .replace("{name}", &offering)
            .replace("{action}", "mark");
        pages.push(world.admin.page(&path).await);
        assert_has(pages.last().unwrap().shown("body"), MARKUP);
        for parameter in
            ["q", "code", "name", "team", "stage", "owner", "label", "actor", "inputs.note", &typed]
        {
            pages.push(world.admin.page(&format!("{path}?{parameter}={typed}")).await);
        }
    }
    let form = person
        .page(&format!("/offerings/{offering}"))
        .await
        .form()
        .with("inputs.note", MARKUP)
        .with("reason", MARKUP);
    pages.extend([
        person.press(&form.clone().with("name", MARKUP), "review").await,
        person.press(&form.with("name", "fine"), "review").await,
    ]);
    pages.extend([
        person.post_form("/tokens", &[("name", MARKUP)]).await,
        person.page(&format!("/sign-in?next=/{typed}")).await,
    ]);
    for page in pages {
        assert_eq!(page.texts("x-injected, [x-injected]"), Vec::<String>::new(), "{}", page.text);
    }

    let (dump, log) = (world.dump().await, world.portal.as_ref().unwrap().log());
    assert_has(&dump, "credentials.read");
    assert_has(&log, "/sign-in/callback");
    let session = signed_in.cookie().split([';', '=']).nth(1).unwrap();
    let database_password = world.settings["AUTOMAT_DATABASE_URL"].split([':', '@']).nth(2).unwrap();
    let cluster_token =
        yaml(&std::fs::read_to_string(&world.settings["KUBECONFIG"]).unwrap())["users"][0]["user"]["token"]
            .clone();
    let settings = ["AUTOMAT_TOKEN", "AUTOMAT_AUDIT_KEY", "AUTOMAT_SECRET_KEY", "AUTOMAT_OIDC_CLIENT_SECRET"]
        .map(|name| world.settings[name].as_str());
    for secret in [
        session,
        database_password,
        text(&cluster_token),
        text(&token["secret"]),
        text(&credentials["password"]),
        "the-access-token",
        "the-code",
    ]
    .into_iter()
    .chain(settings)
    {
        assert!(!dump.contains(secret) && !log.contains(secret), "{secret} has leaked");
    }
}
