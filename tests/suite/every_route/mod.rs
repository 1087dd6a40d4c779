//! What must hold for every route, pages and API alike. A new route fails here until it is listed.

use std::collections::BTreeSet;

use reqwest::Method;

use crate::support::*;

tests![
    every_route_checks_who_is_calling,
    every_route_knows_stages_groups_and_shares,
    every_route_keeps_to_the_limits_of_a_token,
    every_change_is_audited_and_every_form_acts_once,
    markup_stays_text_and_secrets_stay_out_of_logs_and_tables
];

/// The route; its status for an outsider, an auditor and a member's read token; and for one that
/// changes something, who may call it and the entry that it must leave.
const ROUTES: &str = "
GET /sign-in                                public
GET /sign-in/start                          public
GET /sign-in/callback                       public
POST /sign-in/dev                           public       anyone session.started
GET /api/v1/openapi.json                    public
POST /api/v1/logins                         public
POST /api/v1/logins/token                   public
GET /cli-login                              200 200 200
POST /cli-login                             200 200 403  member login.confirmed
GET /api/v1/requests/{id}/outcome           404 200 200
GET /api/v1/resources/{id}/diagnosis        404 200 200
GET /                                       200 200 200
GET /offerings/{name}                       200 403 403
POST /offerings/{name}                      422 403 403  member request.submitted
GET /requests                               200 200 200
GET /requests/{id}                          404 200 200
GET /approvals                              200 200 200
POST /requests/{id}/approve                 404 403 403  approver request.approved
POST /requests/{id}/reject                  404 403 403  approver request.rejected
POST /requests/{id}/cancel                  404 403 403  member request.cancelled
POST /requests/{id}/retry                   404 403 403  member request.retried
GET /resources                              200 200 200
GET /resources/{id}                         404 200 200
POST /resources/{id}/credentials            404 403 403  member credentials.read
GET /resources/{id}/tree                    404 200 200
GET /resources/{id}/logs                    404 403 403
GET /resources/{id}/edit                    404 403 403
POST /resources/{id}/edit                   404 403 403  member request.submitted
GET /resources/{id}/actions/{action}        404 403 403
POST /resources/{id}/actions/{action}       404 403 403  member request.submitted
GET /resources/{id}/revisions               404 200 200
POST /resources/{id}/roll-back              404 403 403  member request.submitted
POST /resources/{id}/extend                 404 403 403  member request.submitted
POST /resources/{id}/protect                404 403 403  member request.submitted
GET /admin/behind/{name}                    403 200 403
POST /admin/behind/{name}                   403 403 403  admin request.submitted
GET /resources/{id}/reapply                 404 403 403
POST /resources/{id}/reapply                404 403 403  member request.submitted
GET /resources/{id}/accept-drift            404 403 403
POST /resources/{id}/accept-drift           404 403 403  member request.submitted
GET /resources/{id}/adopt                   404 403 403
POST /resources/{id}/adopt                  404 403 403  member request.submitted
GET /adoptions                              200 200 200
POST /adoptions                             404 403 403  member request.submitted
GET /resources/{id}/delete                  404 403 403
POST /resources/{id}/delete                 404 403 403  member request.submitted
GET /resources/{id}/manage                  404 403 403
POST /resources/{id}/manage                 404 403 403  member resource.labels_changed
POST /requests/{id}/break-glass             404 403 403  admin request.break_glass
GET /teams                                  303 200 303
GET /teams/{name}                           404 200 200
GET /costs                                  200 200 200
GET /admin/policies                         403 200 403
GET /admin/policies/{name}/lifetimes        403 200 403
POST /admin/policies/{name}/lifetimes       403 403 403  admin request.submitted
POST /admin/transfer                        403 403 403  admin namespace.transferred
GET /api/v1/teams/{name}                    404 200 200
GET /api/v1/costs                           200 200 200
POST /api/v1/requests/{id}/break-glass      404 403 403  admin request.break_glass
POST /api/v1/resources/{id}/lifetime        404 403 403  member request.submitted
PUT /api/v1/resources/{id}/owner            404 403 403  member resource.owner_changed
PATCH /api/v1/resources/{id}/labels         404 403 403  member resource.labels_changed
GET /api/v1/resources/{id}/shares           404 200 200
POST /api/v1/resources/{id}/shares          404 403 403  member request.submitted
DELETE /api/v1/resources/{id}/shares/{person} 404 403 403  member resource.unshared
GET /api/v1/policies                        403 200 403
GET /api/v1/policies/{name}/lifetimes       403 200 403
POST /api/v1/policies/{name}/lifetimes      403 403 403  admin request.submitted
GET /api/v1/transfers                       403 200 403
POST /api/v1/transfers                      403 403 403  admin namespace.transferred
GET /tokens                                 200 200 200
POST /tokens                                404 403 403  member token.created
POST /tokens/{id}/revoke                    404 403 403  member token.revoked
GET /audit                                  403 200 403
GET /admin                                  403 200 403
POST /admin/pause                           403 403 403  admin delivery.paused
POST /admin/resume                          403 403 403  admin delivery.resumed
POST /admin/expiry/resume                   403 403 403  admin expiry.resumed
GET /admin/databases                        403 200 403
GET /admin/engines                          403 200 403
GET /admin/shipped/{name}                   403 200 403
GET /admin/crds                             403 200 403
GET /admin/crds/{name}                      403 200 403
GET /admin/people                           403 200 403
GET /admin/people/{id}                      403 200 403
POST /admin/people/{id}/offboard            403 403 403  admin person.offboarded
POST /admin/people/{id}/reinstate           403 403 403  admin person.reinstated
GET /api/v1/me                              200 200 200
GET /api/v1/teams                           200 200 200
GET /api/v1/offerings                       200 200 200
GET /api/v1/offerings/{name}                200 200 200
GET /api/v1/requests                        200 200 200
POST /api/v1/requests                       404 403 403  member request.submitted
GET /api/v1/requests/{id}                   404 200 200
GET /api/v1/approvals                       200 200 200
POST /api/v1/requests/{id}/approve          404 403 403  approver request.approved
POST /api/v1/requests/{id}/reject           404 403 403  approver request.rejected
POST /api/v1/requests/{id}/cancel           404 403 403  member request.cancelled
POST /api/v1/requests/{id}/retry            404 403 403  member request.retried
GET /api/v1/resources                       200 200 200
GET /api/v1/resources/{id}                  404 200 200
DELETE /api/v1/resources/{id}               404 403 403  member request.submitted
POST /api/v1/resources/{id}/reapply         404 403 403  member request.submitted
POST /api/v1/resources/{id}/accept-drift    404 403 403  member request.submitted
POST /api/v1/adoptions                      404 403 403  member request.submitted
POST /api/v1/resources/{id}/adopt           404 403 403  member request.submitted
PATCH /api/v1/resources/{id}                404 403 403  member request.submitted
PUT /api/v1/resources/{id}                  404 403 403  member request.submitted
POST /api/v1/resources/{id}/roll-back       404 403 403  member request.submitted
POST /api/v1/resources/{id}/actions/{action} 404 403 403  member request.submitted
POST /api/v1/resources/{id}/extend          404 403 403  member request.submitted
POST /api/v1/resources/{id}/protect         404 403 403  member request.submitted
GET /api/v1/resources/{id}/revisions        404 200 200
GET /api/v1/resources/{id}/actions          404 200 200
GET /api/v1/resources/{id}/products         404 200 200
GET /api/v1/resources/{id}/users            404 200 200
POST /api/v1/offerings/{name}/updates       403 403 403  admin request.submitted
POST /api/v1/offerings/{name}/impact        403 200 403
GET /api/v1/resources/{id}/tree             404 200 200
GET /api/v1/resources/{id}/pods             404 200 200
GET /api/v1/resources/{id}/logs             404 403 403
GET /api/v1/resources/{id}/timeline         404 200 200
GET /api/v1/resources/{id}/events           404 200 200
POST /api/v1/resources/{id}/credentials     404 403 403  member credentials.read
GET /api/v1/audit                           403 200 403
GET /api/v1/tokens                          200 200 200
POST /api/v1/tokens                         404 403 403  member token.created
DELETE /api/v1/tokens/{id}                  404 403 403  member token.revoked
GET /api/v1/people                          403 200 403
GET /api/v1/people/{id}                     403 200 403
POST /api/v1/people/{id}/offboard           403 403 403  admin person.offboarded
POST /api/v1/people/{id}/reinstate          403 403 403  admin person.reinstated
GET /reference                              200 200 200
GET /notifications                          200 200 200
POST /notifications                         303 303 403  member preferences.changed
GET /admin/notifications                    403 200 403
POST /admin/notifications                   403 403 403  admin notification.tested
GET /api/v1/notifications                   200 200 200
GET /api/v1/me/preferences                  200 200 200
PATCH /api/v1/me/preferences                200 200 403  member preferences.changed
GET /api/v1/dispatches                      403 200 403
POST /api/v1/dispatches                     403 403 403  admin notification.tested
GET /api/v1/clusters                        403 200 403
GET /api/v1/expiry                          403 200 403
POST /api/v1/expiry/resume                  403 403 403  admin expiry.resumed
GET /api/v1/pauses                          200 200 200
POST /api/v1/pauses                         403 403 403  admin delivery.paused
POST /api/v1/pauses/resume                  403 403 403  admin delivery.resumed
GET /api/v1/resources/{id}/components       404 200 200
GET /api/v1/resources/{id}/stages           404 200 200
GET /resources/{id}/stages                  404 200 200
GET /resources/{id}/promote                 404 403 403
POST /resources/{id}/promote                404 403 403  member request.submitted
POST /api/v1/resources/{id}/promote         404 403 403  member request.submitted
GET /search                                 200 200 200
GET /offerings                              200 200 200
GET /bulk                                   200 200 200
POST /bulk                                  404 403 403  member request.submitted
GET /admin/teams                            403 200 403
GET /admin/offerings                        403 200 403
GET /admin/clusters                         403 200 403
GET /admin/activity                         403 200 403
GET /admin/pause                            403 200 403
GET /admin/announcements                    403 200 403
POST /admin/announcements                   403 403 403  admin announcement.created
POST /admin/announcements/{id}/remove       403 403 403  admin announcement.removed
GET /api/v1/announcements                   200 200 200
POST /api/v1/announcements                  403 403 403  admin announcement.created
DELETE /api/v1/announcements/{id}           403 403 403  admin announcement.removed
POST /sign-out                              303 303 403  member session.ended";

struct Route {
    method: Method,
    pattern: &'static str,
    statuses: Vec<u16>,
    change: Option<(&'static str, &'static str)>,
}

fn routes() -> Vec<Route> {
    let routes = ROUTES.trim().lines().map(|line| {
        let words: Vec<_> = line.split_whitespace().collect();
        let [.., who, action] = words[..] else { panic!("{line}") };
        let change = action.contains('.').then_some((who, action));
        Route {
            method: words[0].parse().unwrap(),
            pattern: words[1],
            statuses: words.iter().filter_map(|word| word.parse().ok()).collect(),
            change,
        }
    });
    let routes: Vec<_> = routes.collect();
    let mut served: BTreeSet<_> =
        automat::web::page_routes().into_iter().map(|(method, path)| format!("{method} {path}")).collect();
    for (path, item) in json!(automat::web::openapi())["paths"].as_object().unwrap() {
        served.extend(
            item.as_object().unwrap().keys().map(|method| format!("{} {path}", method.to_uppercase())),
        );
    }
    let listed: BTreeSet<_> =
        routes.iter().map(|route| format!("{} {}", route.method, route.pattern)).collect();
    assert_eq!(
        served.symmetric_difference(&listed).collect::<Vec<_>>(),
        Vec::<&String>::new(),
        "these routes are not both served and listed"
    );
    routes
}

/// A call that would work for the right person.
struct Call {
    method: Method,
    path: String,
    body: Value,
}

impl Call {
    async fn by(&self, client: &Client) -> Reply {
        let request = client.build(self.method.clone(), &self.path);
        Reply::to(if self.path.starts_with("/api/") {
            request.json(&self.body)
        } else {
            request.form(&self.body)
        })
        .await
    }
}

/// A world whose policy gives resources a lifetime, and asks the DBAs about those whose name starts with `dba`.
async fn with_policy(world: World) -> World {
    let spec = "{approvals: [{groups: [dba], when: \"name.startsWith('dba')\", operations: [create]}], lifetime: {default: 30d}}";
    world.policy("guard", spec, "Ready").await;
    world
}

/// Fills in the names of the team and the policy.
fn with_names(world: &World, pattern: &str) -> String {
    pattern
        .replace("teams/{name}", &format!("teams/{}", world.team))
        .replace("policies/{name}", &format!("policies/guard-{}", world.id))
}

fn announcement() -> Value {
    json!({"text": "An upgrade.", "ends_at": "2100-01-01T00:00"})
}

/// Sets up what the route needs, for team Payments.
async fn prepare(world: &World, route: &Route, resource: &str, needs_dba: bool) -> Call {
    let prefix = if needs_dba || route.pattern.ends_with("/break-glass") { "dba" } else { "n" };
    let name = format!(
        "{}{}",
        if route.pattern.contains("/requests/") { prefix } else { "n" },
        rand::random::<u32>()
    );
    let auditor = world.admin.get("/people?q=auditor").await.json["items"][0]["id"].clone();
    let pattern = route.pattern.trim_start_matches("/api/v1");
    if pattern.ends_with("/promote") {
        let stage = |name: &str, namespace: &str| {
            format!("{{name: {name}, namespace: {namespace}, requesters: [payments]}}")
        };
        world
            .change_team(&format!(
                "stages: [{}, {}]",
                stage("prod", "team-pay-WORLD"),
                stage("standby", "standby-WORLD")
            ))
            .await;
    }
    let waiting = async || world.try_request("database", &name, json!({"size": "large"})).await.expect(202);
    let fresh = async || {
        let mut order = world.order("database", &name, json!({}));
        order["lifetime"] = json!("3d");
        let request = world.member.post("/requests", order).await.expect(202);
        world.health(&resource_of(&request), "ready").await["id"].clone()
    };
    let id = match pattern.split_once("/{id}").unwrap_or_default() {
        ("/requests", "/retry") => {
            let request = waiting().await;
            world.member.post(&at(&request, "cancel"), json!({})).await.expect(200);
            world
                .sql(&format!("update requests set state = 'failed' where id = '{}'", text(&request["id"])))
                .await;
            request["id"].clone()
        }
        ("/requests", _) => waiting().await["id"].clone(),
        _ if pattern.ends_with("/adopt") || pattern == "/adoptions" => {
            world.apply(&format!("{{apiVersion: automat.internal/v1alpha1, kind: Database, metadata: {{name: {name}, namespace: team-pay-WORLD}}, spec: {{}}}}")).await;
            world
                .member
                .wait_for(&format!("/resources?name={name}"), |list| list["items"][0].is_object())
                .await["items"][0]["id"]
                .clone()
        }
        ("/resources", "/reapply" | "/accept-drift") => {
            let resource = world.deliver("database", &name, json!({})).await;
            world
                .kubectl
                .patch(
                    &format!("databases.automat.internal {name} -n {}", world.namespace),
                    json!({"spec": {"size": "medium"}}),
                )
                .await;
            json!(resource.rsplit('/').next())
        }
        ("/resources", rest)
            if rest == "/delete" || (route.method != Method::GET && rest != "/credentials") =>
        {
            fresh().await
        }
        _ if pattern.contains("/behind/") || pattern.ends_with("/updates") => fresh().await,
        _ if route.method == Method::POST
            && (pattern.ends_with("/lifetimes") || pattern.contains("/transfer")) =>
        {
            let id = fresh().await;
            let change =
                if pattern.ends_with("/lifetimes") { "expires_at = null" } else { "team = 'former'" };
            world.sql(&format!("update resources set {change} where id = '{}'", text(&id))).await;
            id
        }
        _ if pattern == "/bulk" && route.method == Method::POST => fresh().await,
        ("/announcements" | "/admin/announcements", _) => {
            world.admin.post("/announcements", announcement()).await.expect(201)["id"].clone()
        }
        ("/resources", _) => json!(resource.rsplit('/').next()),
        ("/tokens", _) => {
            world.visitor("member").await.post("/tokens", json!({"name": name})).await.expect(201)["id"]
                .clone()
        }
        ("/people" | "/admin/people", _) => {
            world.admin.get("/people?q=search").await.json["items"][0]["id"].clone()
        }
        _ => json!(""),
    };
    let body = match (route.method.as_str(), pattern) {
        ("POST", "/requests") => world.order("database", &name, json!({})),
        ("POST", "/offerings/{name}") => {
            let form = world.member.page(&format!("/offerings/database?name={name}")).await.form();
            world
                .member
                .press(&form, "review")
                .await
                .form()
                .with("do", "submit")
                .with("team", &world.team)
                .fields
                .into_iter()
                .collect()
        }
        ("POST", "/resources/{id}/delete") => json!({"confirm": name, "once": name}),
        ("POST", "/resources/{id}/reapply" | "/resources/{id}/accept-drift") if pattern == route.pattern => {
            world.member.page(&pattern.replace("{id}", text(&id))).await.form().fields.into_iter().collect()
        }
        ("POST", "/resources/{id}/edit" | "/resources/{id}/adopt" | "/resources/{id}/actions/{action}")
            if pattern == route.pattern =>
        {
            let form = world
                .member
                .page(&pattern.replace("{id}", text(&id)).replace("{action}", "rotate-password"))
                .await
                .form();
            world.member.press(&form, "review").await.form().with("do", "submit").fields.into_iter().collect()
        }
        ("POST", "/resources/{id}/promote") if pattern == route.pattern => world
            .member
            .page(&pattern.replace("{id}", text(&id)))
            .await
            .form()
            .with("do", "submit")
            .fields
            .into_iter()
            .collect(),
        (_, "/expiry/resume" | "/admin/expiry/resume") => {
            world.sql("update expiry_hold set since = now()").await;
            json!({})
        }
        ("POST", "/cli-login") => {
            let login = Client::new(&world.url).post("/logins", json!({})).await.expect(201);
            json!({"code": login["code"], "do": "confirm", "lifetime": "1h"})
        }
        ("POST", "/bulk") => world
            .member
            .page(&format!("/bulk?do=extend&resource={}", text(&id)))
            .await
            .form()
            .fields
            .into_iter()
            .collect(),
        ("POST", "/announcements" | "/admin/announcements") => announcement(),
        (_, "/me/preferences") => json!({"email": false}),
        ("POST", "/dispatches" | "/admin/notifications") => {
            world
                .kubectl
                .patch(
                    &format!("team {}", world.team),
                    json!({"spec": {"webhooks": [{"name": name, "secret": "absent"}]}}),
                )
                .await;
            until!(world.admin.page("/admin/notifications").await.text.contains(&name));
            json!({"team": world.team, "webhook": name})
        }
        (_, "/requests/{id}/break-glass") => json!({"comment": "An outage."}),
        ("POST", "/resources/{id}/manage") => json!({"do": "labels", "labels": "service=shop"}),
        (_, "/resources/{id}/labels") => json!({"labels": {"service": "shop"}}),
        (_, "/resources/{id}/owner") => json!({"owner": "Payments approver"}),
        ("POST", "/resources/{id}/shares") => json!({"person": auditor, "until": "1d"}),
        ("DELETE", "/resources/{id}/shares/{person}") => {
            world
                .member
                .post(&format!("/resources/{}/shares", text(&id)), json!({"person": auditor, "until": "1d"}))
                .await
                .expect(202);
            json!({})
        }
        ("POST", "/transfers" | "/admin/transfer") => {
            json!({"namespace": world.namespace, "from": "former", "to": world.team})
        }
        ("PATCH" | "PUT", _) => json!({"inputs": {"size": "medium"}}),
        ("POST", "/resources/{id}/roll-back") => json!({"to": 1}),
        ("POST", "/adoptions") if pattern == route.pattern => json!({"resource": id}),
        ("POST", "/adoptions") => json!({"resources": [id]}),
        ("POST", "/admin/behind/{name}" | "/admin/policies/{name}/lifetimes") => json!({"resource": id}),
        ("POST", "/offerings/{name}/updates" | "/policies/{name}/lifetimes") => json!({"resources": [id]}),
        ("POST", "/offerings/{name}/impact") => {
            json!({"spec": {"title": "Database", "target": {"apiVersion": "automat.internal/v1alpha1", "kind": "Database"}}})
        }
        ("POST", "/tokens") => json!({"name": name, "team": world.team}),
        ("POST", "/sign-in/dev") => json!({"role": "member"}),
        _ => json!({}),
    };
    Call {
        method: route.method.clone(),
        path: with_names(world, route.pattern)
            .replace("/outcome", "/outcome?wait_seconds=0")
            .replace("{person}", text(&auditor))
            .replace("{id}", text(&id))
            .replace("{name}", "database")
            .replace("{action}", "rotate-password"),
        body,
    }
}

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
