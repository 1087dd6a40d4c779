//! Delivery through Git. `kubectl apply` of a checkout stands in for the sync. `end_to_end` has a real Argo CD.

use std::sync::{Arc, Mutex};

use axum::{
    http::{HeaderMap, Method, StatusCode, Uri},
    response::IntoResponse,
};

use crate::support::*;

tests![
    a_resource_lives_its_life_by_pull_request,
    parallel_requests_and_other_pushes_lose_nothing,
    only_the_stage_that_says_so_goes_through_git,
    github_and_gitlab_are_spoken_to_as_documented,
    a_request_is_neither_stuck_nor_done_by_halves,
    a_redirect_is_followed_on_the_same_server_only,
    a_url_without_dot_git_follows_gitlabs_redirect,
    push_rules_can_be_met_and_a_finished_run_leaves_git,
];

const OFFERING: &str = "
fields: [{name: note, path: spec.note, default: first}]
approvals: [{when: inputs.note == 'big'}]
actions:
  - {name: shout, patch: {set: [{path: spec.note, value: LOUD}]}}
  - {name: poke, patch: {set: [{path: metadata.annotations.poked, expr: request.id}]}}";

async fn in_folder(world: &World, script: &str) -> String {
    as_colleague(world.folder.path(), script).await
}

async fn offer_through(world: &World, name: &str, git: Value) -> String {
    let mut spec = yaml(OFFERING);
    spec["delivery"] = json!({"git": git});
    world.offer(name, &spec.to_string()).await
}

async fn world_with_token(token: &str) -> World {
    let mut world = World::unstarted().await;
    world.set("AUTOMAT_LOG", "trace");
    world.start().await;
    world.define_widget("{type: object, properties: {note: {type: string}}}").await;
    world.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "WORLD-git", "namespace": "automat"}, "stringData": {"password": format!("{token}\n")}}).to_string()).await;
    world
}

/// As if the worker had died before it could record anything.
async fn forget_delivery(world: &World, request: &Value) {
    let id = text(&request["id"]);
    world.sql(&format!("update requests set state = 'queued', finished_at = null, steps_done = 0, due_at = now(), terms = jsonb_set(terms, '{{git,pull_request}}', 'null') where id = '{id}'")).await;
}

async fn a_resource_lives_its_life_by_pull_request() {
    let gitea = Gitea::start().await;
    let world = world_with_token(&gitea.token).await;
    let direct = world.offer("direct", OFFERING).await;
    world.kubectl.apply(include_str!("../../deploy/git-only.yaml")).await;
    world.kubectl.run(&format!("label namespace {} automat.internal/delivery=git", world.namespace)).await;
    let mut number = 0;
    until!({
        number += 1;
        let request = world.try_request(&direct, &format!("direct{number}"), json!({})).await.expect(202);
        world.admin.wait_for(&at(&request, ""), |request| request["final"] == true).await["error"]
            .to_string()
            .contains("Only Git delivers")
    });
    let offering = offer_through(&world, "widget", json!({"url": gitea.url(), "path": "live", "secret": "WORLD-git", "pullRequest": {"provider": "gitea"}})).await;
    in_folder(
        &world,
        &format!(
            "git clone -q {} checkout",
            gitea.url().replace("://", &format!("://platform:{}@", gitea.token))
        ),
    )
    .await;
    let file = format!("live/local/{}/widget.{}.example.com/one.yaml", world.namespace, world.id);
    let sync = async || {
        in_folder(&world, "cd checkout; git checkout -q main; git pull -q").await;
        world
            .kubectl
            .run(&format!("apply --recursive --filename {}/checkout/live", world.folder.path().display()))
            .await
    };
    let proposed = async |reply: Reply| world.state(&reply.expect(202), "awaiting_merge").await;

    let request = world.try_request(&offering, "one", json!({"note": "big"})).await.expect(202);
    world.approver.post(&at(&request, "approve"), json!({})).await.expect(200);
    let (request, resource) = (world.state(&request, "awaiting_merge").await, resource_of(&request));
    forget_delivery(&world, &request).await;
    assert_eq!(world.state(&request, "awaiting_merge").await["git"], request["git"]);
    let pulls = gitea.call(reqwest::Method::GET, "/pulls?state=all", json!({})).await.expect(200);
    assert_eq!(pulls.as_array().unwrap().len(), 1);
    let message = in_folder(
        &world,
        &format!("cd checkout; git fetch -q; git log -1 --format=%B origin/automat-{}", text(&request["id"])),
    )
    .await;
    assert_has(
        &message,
        &format!(
            "Requested-by: Payments developer\nApproved-by: Payments approver\nAutomat-Request: {}",
            text(&request["id"])
        ),
    );
    gitea.merge(&request).await;
    let commit = world.state(&request, "delivered").await["git"]["commit_url"].clone();
    assert_has(text(&world.health(&resource, "pending").await["reason"]), "Waiting for the sync of commit");
    assert_eq!(world.member.page(&resource).await.attributes("#commit", "href"), [text(&commit)]);
    sync().await;
    world.report("one", json!({"conditions": [{"type": "Ready", "status": "True"}]})).await;
    world.health(&resource, "ready").await;

    assert_has(
        world.act(&resource, "poke", json!({})).await.expect_problem(409, "not_through_git"),
        "would bypass Git",
    );
    let name = format!("{offering}/one");
    let actions = world.member.get(&format!("{resource}/actions")).await.expect(200);
    assert_eq!(each(&actions, "available"), [true, false]);
    let page = world.member.page(&resource).await;
    assert_eq!(page.attributes("#runbook a", "id"), ["action-shout"]);
    assert_has(page.shown("#runbook"), "would bypass Git");
    let (_, shown) = world.cli(&["get", &name]).await;
    for part in [text(&commit), "unavailable.poke", "would bypass Git"] {
        assert_has(&shown, part);
    }
    let client = Process::start(automat(&["run", &name, "shout", "--wait"]).envs(&world.settings));
    until!(client.log().contains("awaiting_merge"), "{}", client.log());
    let change = world.member.get("/requests").await.json["items"][0].clone();
    gitea.merge(&change).await;
    let delivered = world.state(&change, "delivered").await;
    until!(client.log().contains(text(&delivered["git"]["commit_url"])), "{}", client.log());
    until!(
        world.sql("select count(*)::text from objects where look_at is not null and name = 'one'").await
            == "0"
    );
    let waiting = world.member.get(&resource).await.json;
    assert_eq!(
        json!([waiting["health"], waiting["revision"], waiting["drift"]]),
        json!(["progressing", 2, []])
    );
    sync().await;
    assert_eq!(world.health(&resource, "ready").await["observed_revision"], 2);

    let ask = async |note: &str| {
        proposed(world.member.patch(&resource, json!({"inputs": {"note": note}})).await).await
    };
    let closed = ask("closed").await;
    gitea
        .call(
            reqwest::Method::PATCH,
            &format!("/pulls/{}", closed["git"]["pull_request"]),
            json!({"state": "closed"}),
        )
        .await;
    world.state(&closed, "rejected").await;
    let cancelled = ask("cancelled").await;
    world.member.post(&at(&cancelled, "cancel"), json!({})).await.expect(200);
    world.state(&cancelled, "cancelled").await;
    assert_eq!(gitea.call(reqwest::Method::GET, "/pulls?state=open", json!({})).await.json, json!([]));

    let edited = ask("approved").await;
    in_folder(&world, &format!("cd checkout; git fetch -q; git checkout -q automat-{}; sed -i s/approved/smuggled/ {file}; git commit -qam Edit; git push -q", text(&edited["id"]))).await;
    gitea.merge(&edited).await;
    assert_has(
        text(&world.state(&edited, "failed").await["error"]["message"]),
        "has \"smuggled\" at spec.note instead of \"approved\"",
    );
    sync().await;
    world.member.wait_for(&resource, |resource| resource["drift"][0]["live"] == "smuggled").await;

    let deletion = proposed(world.member.delete(&resource).await).await;
    gitea.merge(&deletion).await;
    assert_has(text(&world.health(&resource, "deleting").await["reason"]), "Waiting for the sync");
    assert_eq!(
        in_folder(&world, "cd checkout; git pull -q; git ls-files").await,
        format!("README.md\nlive/local/{}/configmap/automat-placeholder.yaml\n", world.namespace)
    );
    world.kubectl.run(&format!("delete {}", world.widget("one"))).await;
    world.health(&resource, "deleted").await;
    let kept = world.sql("select (select string_agg(r::text, '') from requests r) || (select string_agg(a::text, '') from audit a)").await;
    assert!(!kept.contains(&gitea.token) && !world.portal.as_ref().unwrap().log().contains(&gitea.token));
}

async fn bare_repository(world: &World) -> String {
    in_folder(world, "git init -q --bare -b main live.git; git clone -q live.git checkout; cd checkout; echo keep > README; git add .; git commit -qm Start; git push -q origin HEAD:main").await;
    format!("file://{}/live.git", world.folder.path().display())
}

async fn only_the_stage_that_says_so_goes_through_git() {
    let world = world_with_token("unused").await;
    let url = bare_repository(&world).await;
    let offering = world.offer("widget", OFFERING).await;
    world.add_stages("", &format!("delivery: {}", json!({"git": {"url": url, "path": "live"}}))).await;
    for (stage, is_in_git) in [("dev", false), ("prod", true)] {
        let request =
            world.member.post("/requests", world.order_in(stage, &offering, "one", json!({}))).await;
        assert_eq!(world.done(request).await["git"].is_object(), is_in_git, "{stage}");
    }
    let files = in_folder(&world, "cd checkout; git pull -q origin main; git ls-files live").await;
    let id = &world.id;
    assert_eq!(
        files.lines().filter(|file| !file.contains("placeholder")).collect::<Vec<_>>(),
        [format!("live/local/prod-{id}/widget.{id}.example.com/one.yaml")]
    );
    assert_eq!(world.kubectl.get(&format!("widgets.{id}.example.com -n prod-{id}")).await, Value::Null);
}

async fn parallel_requests_and_other_pushes_lose_nothing() {
    let world = world_with_token("unused").await;
    let _second = world.replica(&format!("http://127.0.0.1:{}", free_port())).await;
    let url = bare_repository(&world).await;
    let offering = world.offer("widget", OFFERING).await;
    world
        .kubectl
        .patch(
            &format!("team {}", world.team),
            json!({"spec": {"delivery": {"git": {"url": url, "path": "./live/"}}}}),
        )
        .await;
    until!(world.member.post("/requests?dry_run=true", world.order(&offering, "probe", json!({}))).await.json["git"].is_object());
    let names: Vec<_> = (0..20).map(|number| format!("w{number}")).collect();
    let colleague = in_folder(
        &world,
        "cd checkout; for n in 1 2 3 4 5; do echo $n > own$n; git add .; git commit -qm Own; until git pull -q --rebase origin main && git push -q origin HEAD:main; do :; done; done",
    );
    let (replies, _) = tokio::join!(
        futures::future::join_all(names.iter().map(|name| world.try_request(&offering, name, json!({})))),
        colleague
    );
    let mut requests = Vec::new();
    for reply in replies {
        requests.push(world.done(reply).await);
    }
    forget_delivery(&world, &requests[0]).await;
    assert_eq!(world.state(&requests[0], "delivered").await["git"]["commit"], requests[0]["git"]["commit"]);
    assert_eq!(
        in_folder(
            &world,
            "cd checkout; git pull -q --rebase origin main; git ls-files | wc -l; git rev-list --count HEAD"
        )
        .await,
        "26\n26\n"
    );
    let folder = format!("live/local/{}/widget.{}.example.com", world.namespace, world.id);
    assert_eq!(
        yaml(&in_folder(&world, &format!("cat checkout/{folder}/w0.yaml")).await),
        requests[0]["manifests"][0]
    );

    // Someone's own file, their edit of ours, and a link in the place of a folder are all left as they are.
    let meddle = format!(
        "echo 'theirs: 1' > {folder}/taken.yaml; sed -i s/first/edited/ {folder}/w1.yaml; ln -s /tmp linked"
    );
    in_folder(
        &world,
        &format!("cd checkout; {meddle}; git add .; git commit -qm Meddle; git push -q origin HEAD:main"),
    )
    .await;
    let refusal = async |reply: Reply| {
        text(&world.state(&reply.expect(202), "failed").await["error"]["message"]).to_owned()
    };
    assert_has(
        refusal(world.try_request(&offering, "taken", json!({})).await).await,
        "is not this resource's",
    );
    let change = async |overwrite: bool| {
        world
            .member
            .patch(&resource_of(&requests[1]), json!({"inputs": {"note": "mine"}, "overwrite": overwrite}))
            .await
    };
    assert_has(refusal(change(false).await).await, "\"edited\" at spec.note");
    world.done(change(true).await).await;
    let linked = offer_through(&world, "linked", json!({"url": url, "path": "linked"})).await;
    assert_has(refusal(world.try_request(&linked, "through", json!({})).await).await, "both a file and");
    let outside = offer_through(&world, "outside", json!({"url": url, "path": "live/../.."})).await;
    assert_has(
        world.try_request(&outside, "out", json!({})).await.expect_problem(409, "offering_not_ready"),
        "outside the repository",
    );
    let secretive = world.offer("secretive", "{generatedSecrets: [{name: auth, keys: [password]}]}");
    world.apply("{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: WORLD-secrets, labels: {automat.internal/aggregate-to-team: 'true'}}, rules: [{apiGroups: [''], resources: [secrets], verbs: [create]}]}").await;
    assert_has(
        world.try_request(&secretive.await, "out", json!({})).await.expect_problem(409, "not_through_git"),
        "no secret goes into Git",
    );
}

/// Answers as GitHub's and GitLab's documentation says, with a rate limit and an empty first page.
fn stand_in(pulls: Arc<Mutex<Vec<Value>>>, address: String) -> axum::Router {
    let limited = Arc::new(Mutex::new([true, true]));
    axum::Router::new().fallback(async move |method: Method, uri: Uri, headers: HeaderMap, body: String| {
        let (mut pulls, body, is_gitlab) = (pulls.lock().unwrap(), serde_json::from_str::<Value>(&body).unwrap_or_default(), uri.path().contains("/merge_requests"));
        let answer = |status: u16, headers: &[(&'static str, String)], body: Value| {
            (StatusCode::from_u16(status).unwrap(), axum::response::AppendHeaders(headers.to_vec()), axum::Json(body))
        };
        let number = uri.path().rsplit('/').next().unwrap().parse::<usize>();
        let query = uri.query().unwrap_or_default();
        match (method.as_str(), number) {
            _ if headers["authorization"] != "Bearer hunter2" => answer(401, &[], json!({"message": "Bad credentials"})),
            _ if std::mem::take(&mut limited.lock().unwrap()[usize::from(is_gitlab)]) => match is_gitlab {
                true => answer(429, &[("retry-after", "1".into())], json!("Retry later")),
                false => answer(403, &[("x-ratelimit-remaining", "0".into()), ("x-ratelimit-reset", (chrono::Utc::now().timestamp() + 1).to_string())], json!({"message": "API rate limit exceeded"})),
            },
            ("GET", Err(_)) if !query.contains("page=2") => answer(200, &[("link", format!("<http://{address}{uri}&page=2>; rel=\"next\""))], json!([])),
            ("GET", Err(_)) => answer(200, &[], json!(*pulls)),
            ("POST", _) if body["title"] == "Create refused" => answer(422, &[], json!({"message": "Validation Failed for hunter2"})),
            ("POST", _) => {
                let (number, url) = (pulls.len(), "https://example.com/pull");
                pulls.push(match is_gitlab {
                    true => json!({"id": 999, "iid": number, "web_url": url, "state": "opened", "source_branch": body["source_branch"]}),
                    false => json!({"id": 999, "number": number, "html_url": url, "state": "open", "merged_at": null, "head": {"ref": body["head"]}}),
                });
                answer(201, &[], pulls[number].clone())
            }
            (method, Ok(number)) => {
                if (is_gitlab && method == "PUT" && body["state_event"] == "close") || (!is_gitlab && method == "PATCH" && body["state"] == "closed") {
                    pulls[number]["state"] = json!("closed");
                }
                answer(200, &[], pulls[number].clone())
            }
            _ => answer(404, &[], json!({})),
        }
    })
}

async fn github_and_gitlab_are_spoken_to_as_documented() {
    let world = world_with_token("hunter2").await;
    let (url, pulls) = (bare_repository(&world).await, Arc::<Mutex<Vec<Value>>>::default());
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let _serving = tokio_util::task::AbortOnDropHandle::new(tokio::spawn(
        axum::serve(listener, stand_in(pulls.clone(), address.clone())).into_future(),
    ));
    for (provider, merged) in [
        ("github", json!({"state": "closed", "merged_at": "2030-01-01T00:00:00Z"})),
        ("gitlab", json!({"state": "merged"})),
    ] {
        let offering = offer_through(&world, provider, json!({"url": url, "secret": "WORLD-git", "pullRequest": {"provider": provider, "apiUrl": format!("http://{address}")}})).await;
        let proposed = async |name: &str| {
            world
                .state(
                    &world.try_request(&offering, &format!("{provider}-{name}"), json!({})).await.expect(202),
                    "awaiting_merge",
                )
                .await
        };
        let (request, before) = (proposed("merged").await, pulls.lock().unwrap().len());
        forget_delivery(&world, &request).await;
        world.state(&request, "awaiting_merge").await;
        assert_eq!(pulls.lock().unwrap().len(), before);
        let commit = in_folder(
            &world,
            &format!(
                "cd live.git; git update-ref refs/heads/main automat-{}; git rev-parse main",
                text(&request["id"])
            ),
        )
        .await;
        for patch in [merged, json!({"merge_commit_sha": commit.trim()})].iter().rev() {
            json_patch::merge(&mut pulls.lock().unwrap()[before - 1], patch);
        }
        assert_eq!(world.state(&request, "delivered").await["git"]["commit"], commit.trim());

        let cancelled = proposed("cancelled").await;
        assert_eq!(
            world.member.post(&at(&cancelled, "cancel"), json!({})).await.expect(200)["state"],
            "cancelled"
        );
        assert_eq!(pulls.lock().unwrap()[before]["state"], "closed");
        let refused = world.try_request(&offering, "refused", json!({})).await.expect(202);
        assert_has(
            text(&world.state(&refused, "failed").await["error"]["message"]),
            "422 Unprocessable Entity: Validation Failed for (hidden)",
        );
    }
}

async fn a_request_is_neither_stuck_nor_done_by_halves() {
    let world = world_with_token("unused").await;
    let mut spec = yaml(OFFERING);
    spec["companions"] = yaml(
        "[{name: aide, target: {apiVersion: WORLD.example.com/v1, kind: Widget}, set: [{path: spec.note, expr: inputs.note}]}]",
    );
    let offering = world.offer("widget", &spec.to_string()).await;
    let waiting = world.try_request(&offering, "early", json!({"note": "big"})).await.expect(202);
    let deliver_to = async |url: String| {
        world
            .kubectl
            .patch(&format!("team {}", world.team), json!({"spec": {"delivery": {"git": {"url": url}}}}))
            .await;
        world.condition(&format!("team {}", world.team), "Ready").await;
    };
    deliver_to(format!("http://127.0.0.1:{}/gone.git", free_port())).await;
    world.approver.post(&at(&waiting, "approve"), json!({})).await.expect(200);
    assert_eq!(world.state(&waiting, "failed").await["error"]["code"], "delivery_changed");

    let stuck = world.try_request(&offering, "one", json!({})).await.expect(202);
    world.admin.wait_for(&at(&stuck, ""), |request| request["delayed_by"].is_string()).await;
    world.member.post(&at(&stuck, "cancel"), json!({})).await.expect_problem(409, "wrong_state");
    assert_eq!(
        world.admin.post(&at(&stuck, "cancel"), json!({})).await.expect(200)["error"]["code"],
        "abandoned"
    );

    in_folder(&world, "git init -q --bare -b main live.git").await;
    deliver_to(format!("file://{}/live.git", world.folder.path().display())).await;
    let resource = world.deliver(&offering, "one", json!({})).await;
    let sync = async |name: &str| {
        world
            .kubectl
            .apply(&in_folder(&world, &format!("cat $(find checkout -name '{name}.yaml')")).await)
            .await
    };
    in_folder(&world, "git clone -q live.git checkout").await;
    sync("one").await;
    world.report("one", json!({"conditions": [{"type": "Ready", "status": "True"}]})).await;
    assert_has(text(&world.health(&resource, "progressing").await["reason"]), "Waiting for the sync");
    sync("one-aide").await;
    world.report("one-aide", json!({"phase": "Ready"})).await;
    world.health(&resource, "ready").await;

    in_folder(
        &world,
        "cd checkout; git mv $(find . -name one.yaml) moved.yaml; git commit -qm Tidy; git push -q",
    )
    .await;
    let delete = world.member.delete(&resource).await.expect(202);
    assert_has(text(&world.state(&delete, "failed").await["error"]["message"]), "no commit would remove it");
    let retry = ["retry", text(&delete["id"]), "--wait", "--timeout", "1m"];
    let (code, said) = world.cli(&retry).await;
    assert_eq!(code, 3, "{said}");
    for name in ["one-aide", "one"] {
        world.kubectl.run(&format!("delete {}", world.widget(name))).await;
    }
    world.health(&resource, "missing").await;
    let (code, said) = world.cli(&retry).await;
    assert!(code == 0 && said.contains("deleted"), "{said}");
}

async fn a_redirect_is_followed_on_the_same_server_only() {
    let gitea = Gitea::start().await;
    let world = world_with_token(&gitea.token).await;
    let moved = gitea.call(reqwest::Method::PATCH, "", json!({"name": "renamed"})).await;
    assert_eq!(moved.status, 200);
    let link = Proxy::with_tls(&gitea.address).await;
    let ca = std::fs::read_to_string(Proxy::authority().await).unwrap();
    world
        .kubectl
        .patch(&format!("secret {}-git -n automat", world.id), json!({"stringData": {"ca.crt": ca}}))
        .await;
    let url = format!("https://{}/{}", link.address, Gitea::REPOSITORY);
    let offering = offer_through(&world, "moved", json!({"url": url, "secret": "WORLD-git"})).await;

    // The TLS connection drops during the handshake.
    link.cut();
    let request = world.try_request(&offering, "one", json!({})).await.expect(202);
    world
        .admin
        .wait_for(&at(&request, ""), |request| {
            request["delayed_by"].to_string().contains("cannot be reached")
        })
        .await;
    link.restore();
    world.state(&request, "delivered").await;

    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/live", listener.local_addr().unwrap());
    let elsewhere = format!("{}/info/refs?service=git-upload-pack", gitea.url());
    let router = axum::Router::new().fallback(async move || axum::response::Redirect::temporary(&elsewhere));
    let _serving =
        tokio_util::task::AbortOnDropHandle::new(tokio::spawn(axum::serve(listener, router).into_future()));
    let offering = offer_through(&world, "away", json!({"url": url, "secret": "WORLD-git"})).await;
    let request = world.try_request(&offering, "two", json!({})).await.expect(202);
    assert_has(
        text(&world.state(&request, "failed").await["error"]["message"]),
        &format!("It redirects to {}.", gitea.url()),
    );
}

/// Gitea stands behind a front that answers as GitLab does: a path without `.git` is redirected, but only for `info/refs`.
async fn a_url_without_dot_git_follows_gitlabs_redirect() {
    let gitea = Gitea::start().await;
    let world = world_with_token(&gitea.token).await;
    let upstream = Client::new(&format!("http://{}", gitea.address));
    let front = async move |method: Method, uri: Uri, headers: HeaderMap, body: axum::body::Bytes| {
        let path = uri.to_string();
        if path.contains(".git/") {
            let response = upstream.build(method, &path).headers(headers).body(body).send().await.unwrap();
            (response.status(), response.headers().clone(), response.bytes().await.unwrap()).into_response()
        } else if path.contains("/info/refs") {
            (StatusCode::MOVED_PERMANENTLY, [("location", path.replace("/info/", ".git/info/"))])
                .into_response()
        } else {
            StatusCode::UNPROCESSABLE_ENTITY.into_response()
        }
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/{}", listener.local_addr().unwrap(), Gitea::REPOSITORY);
    let serving = axum::serve(listener, axum::Router::new().fallback(front)).into_future();
    let _serving = tokio_util::task::AbortOnDropHandle::new(tokio::spawn(serving));
    let offering = offer_through(&world, "short", json!({"url": url, "secret": "WORLD-git"})).await;
    let request = world.done(world.try_request(&offering, "one", json!({})).await).await;
    let main = gitea.call(Method::GET, "/branches/main", json!({})).await.expect(200);
    assert_eq!(main["commit"]["id"], request["git"]["commit"]);
}

async fn push_rules_can_be_met_and_a_finished_run_leaves_git() {
    let world = world_with_token("unused").await;
    let url = bare_repository(&world).await;
    let hook = "#!/bin/sh\nread old new ref\n[ \"$(git log -1 --format='%ae %ce' $new)\" = 'bot@example.com bot@example.com' ] || { echo 'Unexpected author'; exit 1; }";
    world.file("live.git/hooks/pre-receive", hook);
    in_folder(&world, "chmod +x live.git/hooks/pre-receive").await;
    let plain = offer_through(&world, "plain", json!({"url": url})).await;
    let request = world.try_request(&plain, "refused", json!({})).await.expect(202);
    assert_has(text(&world.state(&request, "failed").await["error"]["message"]), "Unexpected author");

    let git = json!({"url": url, "author": {"email": "bot@example.com"}});
    let spec = json!({"delivery": {"git": git}, "health": {"succeeded": "object.status.done"}, "approvals": [{"operations": ["delete"]}]});
    let offering = world.offer("run", &spec.to_string()).await;
    let files =
        async || in_folder(&world, "cd live.git; git ls-tree -r --name-only main | xargs -n1 basename").await;
    let mut runs = Vec::new();
    for name in ["one", "two"] {
        runs.push((name, world.deliver(&offering, name, json!({})).await));
    }
    in_folder(&world, "cd checkout; git pull -q origin main").await;
    world
        .kubectl
        .run(&format!("apply --recursive --filename {}/checkout/local", world.folder.path().display()))
        .await;
    for ((name, run), left) in runs.iter().zip(["README\ntwo.yaml\n", "README\nautomat-placeholder.yaml\n"]) {
        world.report(name, json!({"done": true})).await;
        world.health(run, "succeeded").await;
        world.kubectl.run(&format!("delete {}", world.widget(name))).await;
        world.health(run, "deleted").await;
        assert_eq!(files().await, left);
        let healths = each(&world.member.get(&format!("{run}/timeline")).await.json, "health");
        assert!(!healths.contains(&json!("missing")), "{healths:?}");
    }
}
