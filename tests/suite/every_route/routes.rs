//! The table of routes, and for each a call that would work.

use std::collections::BTreeSet;

use reqwest::Method;

use crate::support::*;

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

pub struct Route {
    pub method: Method,
    pub pattern: &'static str,
    pub statuses: Vec<u16>,
    pub change: Option<(&'static str, &'static str)>,
}

pub fn routes() -> Vec<Route> {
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
pub struct Call {
    pub method: Method,
    pub path: String,
    pub body: Value,
}

impl Call {
    pub async fn by(&self, client: &Client) -> Reply {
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
pub async fn with_policy(world: World) -> World {
    let spec = "{approvals: [{groups: [dba], when: \"name.startsWith('dba')\", operations: [create]}], lifetime: {default: 30d}}";
    world.policy("guard", spec, "Ready").await;
    world
}

/// Fills in the names of the team and the policy.
pub fn with_names(world: &World, pattern: &str) -> String {
    pattern
        .replace("teams/{name}", &format!("teams/{}", world.team))
        .replace("policies/{name}", &format!("policies/guard-{}", world.id))
}

fn announcement() -> Value {
    json!({"text": "An upgrade.", "ends_at": "2100-01-01T00:00"})
}

/// Sets up what the route needs, for team Payments.
pub async fn prepare(world: &World, route: &Route, resource: &str, needs_dba: bool) -> Call {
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
