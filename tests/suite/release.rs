//! What a release stored keeps opening. Today's code starts on the data of each recorded release and carries on.
//!
//! The names used here, such as `orders` and `waiting`, come from the scenario in `.ci/pin-release`.

use reqwest::Method;
use tokio::process::Command;

use crate::support::*;

tests![todays_code_carries_on_from_each_release];

async fn todays_code_carries_on_from_each_release() {
    for release in Release::all() {
        // A release has fixed names and its own password seed, so it cannot share a control plane.
        let backends = Shared::without_controller().await;
        let mut world = release.load(&backends).await;
        backends.start_controller(&[]).await;
        world.start().await;

        let old_entries = verify_audit_log(&release, &world).await;
        history_reads_the_same(&release, &world).await;
        tokens_and_sessions_work(&release, &world).await;
        resources_keep_running(&release, &world).await;
        queued_requests_are_delivered(&world).await;
        waiting_requests_are_approved(&release, &world).await;
        failed_request_is_retried(&world).await;
        old_revisions_are_applied(&world).await;
        git_resource_is_changed(&world).await;
        backup_is_restored(&world).await;
        resources_join_their_stage(&world).await;
        until!(verify_audit_log(&release, &world).await > old_entries);
        assert_eq!(world.miscounted().await, "");

        drop(world);
        backends.stop().await;
    }
}

/// The team gains stages, and nothing that exists is touched.
async fn resources_join_their_stage(world: &World) {
    let objects = async || {
        let list = world
            .kubectl
            .get(&format!("databases.automat.internal,devenvironments -n {}", world.namespace))
            .await;
        each(&list, "metadata")
            .iter()
            .map(|object| json!([object["uid"], object["generation"]]))
            .collect::<Vec<_>>()
    };
    let (before, requests) = (objects().await, each(&world.admin.get("/requests").await.json, "id"));
    world
        .change_team(
            "stages: [{name: dev, namespace: team-payments}, {name: prod, namespace: payments-prod}]",
        )
        .await;
    let list = world.member.get("/resources").await.expect(200);
    assert!(before.len() > 3 && each(&list, "stage").iter().all(|stage| stage == "dev"), "{list}");
    let orders = world.member.get(&resource(world, "orders").await).await.expect(200);
    assert_eq!(orders["owner"]["name"], "Payments developer");
    assert_eq!(
        each(&world.admin.get("/requests?stage=dev").await.json, "id"),
        each(&world.member.get("/requests").await.json, "id")
    );
    assert_eq!((objects().await, each(&world.admin.get("/requests").await.json, "id")), (before, requests));
    world.database_in(&world.member, "prod", "orders").await;
}

/// The newest request for the resource with this name.
async fn latest_request(world: &World, name: &str) -> Value {
    world.admin.get(&format!("/requests?name={name}")).await.expect(200)["items"][0].take()
}

/// The API path of the resource with this name.
async fn resource(world: &World, name: &str) -> String {
    resource_of(&latest_request(world, name).await)
}

/// Checks the whole chain, which must contain the release's last entry. Returns how many entries are sealed.
async fn verify_audit_log(release: &Release, world: &World) -> u64 {
    let mut output;
    until!({
        let code;
        (code, output) = world.cli(&["audit", "verify", "--head", text(&release.facts["audit_head"])]).await;
        assert_eq!(code, 0, "{output}");
        output.contains("waiting for their seal: 0.")
    });
    let head = output.split_once("Head: ").unwrap().1;
    head.split_once(':').unwrap().0.parse().unwrap()
}

/// Every value that the release's API returned is still returned. New fields and new list items are allowed.
async fn history_reads_the_same(release: &Release, world: &World) {
    let mut differences = Vec::new();
    for mut recorded in release.json_lines("responses.jsonl") {
        let path = text(&recorded["path"]).to_owned();
        let today = world.admin.get(&path).await.expect(200);
        let changing: &[&str] = match path.split('?').next() {
            Some("/resources") => &["health", "health_since", "reason", "outputs", "observed_revision"],
            // The first release left a pause out of this field in lists, and showed it only for a single request.
            Some("/requests") => &["delayed_by"],
            Some("/tokens") => &["last_used_at"],
            _ => &[],
        };
        let today = today["items"].as_array().unwrap();
        for old in recorded["body"]["items"].as_array_mut().unwrap() {
            old.as_object_mut().unwrap().retain(|key, _| !changing.contains(&key.as_str()));
            let key =
                ["id", "revision", "name", "at"].into_iter().find(|key| old.get(key).is_some()).unwrap();
            let location = format!("{path} {}", old[key]);
            match today.iter().find(|new| new[key] == old[key]) {
                Some(new) => find_differences(&location, old, new, &mut differences),
                None => differences.push(format!("{location} is gone")),
            }
        }
    }
    assert!(differences.is_empty(), "{} reads differently:\n{}", release.name, differences.join("\n"));
}

fn find_differences(location: &str, old: &Value, new: &Value, differences: &mut Vec<String>) {
    match (old, new) {
        (Value::Object(fields), Value::Object(_)) => {
            for (key, old) in fields {
                find_differences(&format!("{location}.{key}"), old, &new[key], differences);
            }
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            for (old, new) in old.iter().zip(new) {
                find_differences(&format!("{location}[]"), old, new, differences);
            }
        }
        // jq, which recorded the responses, writes 10.0 as 10.
        (Value::Number(old), Value::Number(new)) if old.as_f64() == new.as_f64() => {}
        _ if old != new => differences.push(format!("{location} was {old} and is {new}")),
        _ => {}
    }
}

async fn tokens_and_sessions_work(release: &Release, world: &World) {
    let with_token = |name| release.client(&world.url, name);
    assert_eq!(world.member.get("/me").await.expect(200)["name"], "Payments developer");
    assert_eq!(each(&with_token("team").get("/teams").await.expect(200), "name"), ["payments"]);
    with_token("revoked").get("/me").await.expect_problem(401, "unauthenticated");
    let orders = resource(world, "orders").await;
    with_token("read_only").get(&orders).await.expect(200);
    let create = world.order("database", "refused", json!({}));
    with_token("read_only").post("/requests", create).await.expect_problem(403, "forbidden");
    world.outsider.get(&orders).await.expect_problem(404, "not_found");

    let port = world.url.rsplit(':').next().unwrap();
    let cookie = format!("automat_session_{port}={}", text(&release.facts["session"]));
    let browser = Client::new(&world.url).with_header("cookie", &cookie);
    let mut pages = vec!["/notifications".to_owned()];
    for request in world.member.get("/requests").await.expect(200)["items"].as_array().unwrap() {
        pages.extend([at(request, ""), resource_of(request), format!("{}/revisions", resource_of(request))]);
    }
    for page in pages {
        assert_eq!(browser.page(&page).await.status, 200, "{page}");
    }
    assert_ne!(each(&browser.get("/notifications").await.expect(200), "id").len(), 0);
}

async fn resources_keep_running(release: &Release, world: &World) {
    // The release stopped with a recheck pending for the last two.
    for name in ["orders", "preview", "catalog", "created-unobserved", "changed-unobserved"] {
        let ready = world.health(&resource(world, name).await, "ready").await;
        assert_eq!(ready["observed_revision"], ready["revision"], "{name}");
        assert_eq!(json!([ready["drift"], ready["behind"]]), json!([[], null]), "{name}");
    }

    // The Secret gets the new server's port. The password must stay the one that applications already have.
    let orders = resource(world, "orders").await;
    let port = world.kubectl.get("databaseserver local").await["spec"]["port"].to_string();
    until!(world.member.credentials(&orders).await["port"] == port);
    assert_eq!(world.member.credentials(&orders).await["password"], release.facts["password"]);
    assert_has_the_recorded_rows(world, &orders).await;
}

async fn assert_has_the_recorded_rows(world: &World, database: &str) {
    let credentials = world.member.credentials(database).await;
    let rows = sql(text(&credentials["uri"]), "select string_agg(item, ' ' order by item) from orders").await;
    assert_eq!(rows.unwrap(), "apple pear plum");
}

async fn queued_requests_are_delivered(world: &World) {
    let queued = world.admin.get("/requests?state=queued").await.expect(200);
    world.pause(false).await;
    for request in queued["items"].as_array().unwrap() {
        world.state(request, "delivered").await;
    }
    for (name, health) in [("queued", "ready"), ("preview", "suspended"), ("obsolete", "deleted")] {
        world.health(&resource(world, name).await, health).await;
    }
}

async fn waiting_requests_are_approved(release: &Release, world: &World) {
    let create = latest_request(world, "waiting").await;
    let pipeline = release.client(&world.url, "team").with_header("idempotency-key", "release");
    let same_body =
        r#"{"offering": "database", "team": "payments", "name": "waiting", "inputs": {"size": "large"}}"#;
    assert_eq!(pipeline.call(Method::POST, "/requests", same_body).await.expect(202)["id"], create["id"]);

    let change = latest_request(world, "orders").await;
    let inbox = each(&world.approver.get("/approvals").await.expect(200), "id");
    for request in [&create, &change] {
        assert!(inbox.contains(&request["id"]), "{request}");
        world.approver.post(&at(request, "approve"), json!({})).await.expect(200);
        world.state(request, "delivered").await;
        let is_large = |database: &Value| database["outputs"]["connection_limit"] == 100;
        world.member.wait_for(&resource_of(request), is_large).await;
    }
    world.member.delete(&resource_of(&change)).await.expect_problem(409, "protected");
}

async fn failed_request_is_retried(world: &World) {
    let failed = latest_request(world, "failed").await;
    assert_eq!(failed["error"]["code"], "name_taken");
    let retried = world.member.post(&at(&failed, "retry"), json!({})).await;
    assert!(retried.status < 300, "{}", retried.text);
    world.state(&failed, "delivered").await;
    world.health(&resource_of(&failed), "ready").await;
}

async fn old_revisions_are_applied(world: &World) {
    let is_small =
        |database: &Value| database["outputs"]["connection_limit"] == 20 && database["drift"] == json!([]);
    for (name, verb, body) in
        [("drifted", "reapply", json!({})), ("changed-unobserved", "roll-back", json!({"to": 1}))]
    {
        let database = resource(world, name).await;
        world.done(world.member.post(&format!("{database}/{verb}"), body).await).await;
        world.member.wait_for(&database, is_small).await;
    }
}

async fn git_resource_is_changed(world: &World) {
    let git = async |arguments: &[&str]| {
        let repository = world.folder.path().join("live.git");
        let output = Command::new("git").current_dir(repository).args(arguments).output().await.unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    let create = latest_request(world, "catalog").await;
    let catalog = resource_of(&create);
    let change = world.done(world.member.patch(&catalog, json!({"inputs": {"size": "medium"}})).await).await;

    // The change must edit the release's file. A second file for the same object would break the sync.
    let folder = "live/local/team-payments/database.automat.internal";
    let files = git(&["ls-tree", "-r", "--name-only", "main"]).await;
    assert_eq!(files, format!("{folder}/catalog.yaml\n{folder}/queued-in-git.yaml\n"));
    let commits = git(&["log", "--format=%H", "main", "--", &format!("{folder}/catalog.yaml")]).await;
    assert_eq!(
        Vec::from_iter(commits.lines()),
        [&change, &create].map(|request| text(&request["git"]["commit"]))
    );

    // kubectl stands in for the sync.
    for (name, revision) in [("catalog", 2), ("queued-in-git", 1)] {
        world.kubectl.apply(&git(&["show", &format!("main:{folder}/{name}.yaml")]).await).await;
        let is_synced =
            |database: &Value| database["health"] == "ready" && database["observed_revision"] == revision;
        world.member.wait_for(&resource(world, name).await, is_synced).await;
    }
    assert_eq!(
        world.kubectl.get("database catalog --namespace=team-payments").await["spec"]["size"],
        "medium"
    );
}

async fn backup_is_restored(world: &World) {
    let orders = resource(world, "orders").await;
    let backup = world.member.get(&format!("{orders}/products")).await.expect(200)["items"][0]["name"].take();
    let restored = world.ready("database", "restored", json!({"from_backup": backup})).await;
    assert_has_the_recorded_rows(world, &restored).await;
}
