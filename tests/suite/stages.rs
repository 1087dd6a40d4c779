//! Teams with stages: where requests go, who may act there, and what passes between stages.

use crate::{
    client::{printed, run},
    support::*,
};

tests![
    a_company_has_one_team_object_for_each_team_and_three_policies,
    one_name_lives_in_each_stage,
    a_stage_limits_who_requests_and_who_reads,
    no_namespace_is_shared_and_none_is_left_unguarded,
    a_backup_crosses_stages_only_with_a_grant,
    a_controller_sets_up_only_the_stages_of_its_cluster,
];

const POLICIES: &str = "
apiVersion: automat.internal/v1alpha1
kind: PlatformPolicy
metadata: {name: production-WORLD}
spec:
  match: {stages: [prod]}
  approvals: [{by: team}]
  protect: true
---
apiVersion: automat.internal/v1alpha1
kind: PlatformPolicy
metadata: {name: production-databases-WORLD}
spec:
  match: {stages: [prod], categories: [Databases]}
  approvals: [{groups: [dba]}]
---
apiVersion: automat.internal/v1alpha1
kind: PlatformPolicy
metadata: {name: dev-expires-WORLD}
spec:
  match: {stages: [dev]}
  lifetime: {default: 7d, max: 30d}
";

async fn a_company_has_one_team_object_for_each_team_and_three_policies() {
    let (world, folder) = (World::new().await, scratch());
    let remote = Dev::start(folder.path(), &["--backends-only", "--listen", &free_port().to_string()]).await;
    let there = remote.kubectl();
    let teams = (1..=25).map(|number| {
        let group = if number == 7 { "payments".into() } else { format!("t{number}") };
        format!(
            "---
apiVersion: automat.internal/v1alpha1
kind: Team
metadata: {{name: t{number}-WORLD}}
spec:
  namespace: t{number}-dev-WORLD
  members: [{group}]
  approvers: [{group}-leads]
  stages:
    - {{name: dev, namespace: t{number}-dev-WORLD}}
    - {{name: staging, namespace: t{number}-staging-WORLD}}
    - {{name: prod, namespace: t{number}-prod, cluster: prod-WORLD, credentialReaders: [{group}-leads]}}
"
        )
    });
    let company = POLICIES.to_owned() + &teams.collect::<String>();
    assert!(company.lines().count() < 400);
    let (code, said) = world
        .cli(&["offering", "check", &world.file("company.yaml", company.replace("WORLD", &world.id))])
        .await;
    assert_eq!((code, said.matches("has no mistakes").count(), said.lines().count()), (0, 28, 28), "{said}");
    world.apply(&company).await;

    let team = format!("t7-{}", world.id);
    let says = async |part: &str| {
        until!(
            world.kubectl.run(&format!("get team {team}")).await.contains(part),
            "{part}: {}",
            world.kubectl.run(&format!("get team {team}")).await
        )
    };
    says("which is not registered").await;
    let kubeconfig = std::fs::read_to_string(&there.config).unwrap();
    world.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "WORLD-prod", "namespace": "automat"}, "stringData": {"kubeconfig": kubeconfig}}).to_string()).await;
    world.apply("{apiVersion: automat.internal/v1alpha1, kind: RemoteCluster, metadata: {name: prod-WORLD}, spec: {kubeconfigSecret: WORLD-prod}}").await;
    says("t7-prod").await;
    let namespaces = (1..=25).map(|number| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": format!("t{number}-prod")}}));
    there
        .apply(
            &json!({"apiVersion": "v1", "kind": "List", "items": namespaces.collect::<Vec<_>>()}).to_string(),
        )
        .await;
    world.admin.wait_for("/teams", |teams| each(teams, "problem") == vec![Value::Null; 27]).await;

    // An offering that is added after the policies, and says nothing about production.
    world.define_widget("{type: object, properties: {note: {type: string}}}").await;
    let mut definition = world.kubectl.get(&format!("crd widgets.{}.example.com", world.id)).await;
    definition["metadata"] = json!({"name": definition["metadata"]["name"]});
    there.apply(&definition.to_string()).await;
    let offering = world.offer("store", "{exposeSpec: true, category: Databases}").await;
    until!(
        world.member.get(&format!("/offerings/{offering}?team={team}&stage=prod")).await.json["schema"]
            .is_object()
    );
    let request = async |stage: &str| {
        let order = json!({"offering": offering, "team": team, "stage": stage, "name": "orders"});
        world.member.post("/requests", order).await.expect(202)
    };
    let (dev, staging, prod) = (request("dev").await, request("staging").await, request("prod").await);
    let policies = ["production-databases", "production"].map(|name| json!(format!("{name}-{}", world.id)));
    assert_eq!(
        prod["approvals"]
            .as_array()
            .unwrap()
            .iter()
            .map(|approval| approval["policy"].clone())
            .collect::<Vec<_>>(),
        policies
    );
    world.approver.post(&at(&prod, "approve"), json!({})).await.expect(200);
    assert_eq!(world.dba.post(&at(&prod, "approve"), json!({})).await.expect(200)["state"], "queued");
    let mut outcomes = Vec::new();
    for request in [dev, staging, prod] {
        let resource = world.member.get(&resource_of(&world.state(&request, "delivered").await)).await.json;
        outcomes.push(json!([resource["stage"], resource["expires_at"].is_string(), resource["protected"]]));
    }
    assert_eq!(
        json!(outcomes),
        json!([["dev", true, false], ["staging", false, false], ["prod", false, true]])
    );
    there.get(&format!("widgets.{}.example.com orders -n t7-prod", world.id)).await;
    world
        .kubectl
        .run(&format!("delete teams,platformpolicies,remoteclusters --selector=world={}", world.id))
        .await;
}

async fn one_name_lives_in_each_stage() {
    let world = World::new().await;
    let dev = world.ready("database", "orders", json!({})).await;
    for path in ["/offerings/database", "/resources", "/requests", &dev] {
        let page = world.member.page(path).await;
        assert_eq!(
            (page.status, page.texts(".stage, [name=stage], #production, #at-inputs\\.from_stage").len()),
            (200, 0),
            "{path}"
        );
    }
    assert_eq!(world.member.get(&dev).await.json["stage"], Value::Null);
    assert_has(
        text(
            &world
                .member
                .post("/requests", world.order_in("prod", "database", "x", json!({})))
                .await
                .errors()["stage"],
        ),
        "has no stages",
    );

    world.add_stages("quota: {offerings: {database: 1}}", "").await;
    assert_eq!(world.member.get(&dev).await.json["stage"], "dev");
    assert_has(
        text(
            &world.member.post("/requests", world.order_in("prd", "database", "x", json!({}))).await.errors()
                ["stage"],
        ),
        "dev, staging, prod",
    );
    let form = world.member.page("/offerings/database?name=orders").await;
    assert_eq!((form.form().value("stage"), form.texts("#production").len()), (Some("dev"), 0));
    let review = world.member.press(&form.form().with("stage", "prod"), "review").await;
    assert_has(review.shown("#production"), "Production: Payments / prod");
    assert_has(review.shown("#as-cli"), "--stage=prod");
    let request =
        world.member.get(world.member.press(&review.form(), "submit").await.header("location")).await.json;
    let prod = resource_of(&request);
    assert_eq!(world.health(&prod, "ready").await["namespace"], format!("prod-{}", world.id));
    for page in ["", "/edit", "/delete", "/revisions", "/manage", "/reapply", "/actions/back-up"] {
        for (resource, banners) in [(&dev, 0), (&prod, 1)] {
            assert_eq!(
                world.member.page(&format!("{resource}{page}")).await.texts("#production").len(),
                banners,
                "{page}"
            );
        }
    }

    // A change, an action and a pick stay in their resource's own namespace.
    world.done(world.member.patch(&prod, json!({"inputs": {"size": "medium"}})).await).await;
    world.done(world.act(&prod, "back-up", json!({})).await).await;
    assert!(
        world.kubectl.get(&format!("databasebackups -n prod-{}", world.id)).await["items"][0].is_object()
    );
    assert_eq!(Tenancy::of(&world).get("databasebackups").await, Value::Null);
    assert_eq!(Tenancy::of(&world).get("database orders").await["spec"]["size"], "small");
    let login = |stage| world.order_in(stage, "database-login", "reader", json!({"database": "orders"}));
    assert!(world.member.post("/requests", login("staging")).await.errors()["database"].is_string());
    world.done(world.member.post("/requests", login("prod")).await).await;
    assert_eq!(each(&world.member.get(&format!("{prod}/users")).await.json, "name"), ["reader"]);
    assert_eq!(each(&world.member.get(&format!("{dev}/users")).await.json, "name").len(), 0);

    // The stage's quota counts only what is in it, adopted objects too.
    world.apply("{apiVersion: automat.internal/v1alpha1, kind: Database, metadata: {name: by-hand, namespace: staging-WORLD}, spec: {size: small}}").await;
    let found = world.found("by-hand").await;
    assert_eq!(
        world.done(world.member.post(&format!("{found}/adopt"), json!({})).await).await["stage"],
        "staging"
    );
    let second =
        world.member.post("/requests", world.order_in("staging", "database", "second", json!({}))).await;
    assert_has(second.expect_problem(409, "quota_exceeded"), "staging");

    assert_eq!(
        each(&world.member.get("/resources?stage=prod&offering=database").await.json, "id"),
        [request["resource_id"].clone()]
    );
    assert_eq!(each(&world.member.get("/requests?stage=staging").await.json, "name"), ["by-hand"]);
    assert_eq!(
        each(&world.admin.get("/audit?stage=staging&action=request.submitted").await.json, "name"),
        ["by-hand"]
    );
    until!(world.member.get("/notifications").await.text.contains(r#""stage":"prod""#));

    let (code, _, complaint) = run(&world, "automat delete database/orders --yes").await;
    assert!(
        code == 1 && complaint.contains("--stage dev") && complaint.contains("--stage prod"),
        "{complaint}"
    );
    assert_has(run(&world, "automat list --stage prd").await.2, "Did you mean \"prod\"?");
    assert_has(printed(&world, "AUTOMAT_STAGE=prod automat get database/orders").await, "medium");
    world.file("orders.yaml", "{offering: database, name: orders}\n---\n{offering: database, name: orders, stage: prod, inputs: {size: medium}}");
    let applied = printed(&world, "automat apply -f orders.yaml").await;
    assert_eq!(
        applied.split_whitespace().collect::<Vec<_>>().join(" "),
        "database/orders unchanged in dev database/orders unchanged in prod"
    );
}

async fn a_stage_limits_who_requests_and_who_reads() {
    let world = World::new().await;
    world.apply("{apiVersion: v1, kind: Namespace, metadata: {name: app-WORLD}}").await;
    world
        .add_stages(
            "credentialReaders: [payments-leads, dba], applicationNamespaces: [app-WORLD]",
            "requesters: [payments-leads]",
        )
        .await;
    let token = world
        .token(&world.visitor("approver").await, json!({"name": "ci", "team": world.team, "scope": "write"}))
        .await;
    let prod = world.database_in(&world.approver, "prod", "orders").await;
    let staging = world.database_in(&token, "staging", "orders").await;
    for (client, why) in [(&world.member, "members in payments-leads"), (&token, "A team token cannot")] {
        client.get(&prod).await.expect(200);
        let create = client.post("/requests", world.order_in("prod", "database", "other", json!({}))).await;
        for refused in [
            create,
            client.delete(&prod).await,
            client.post(&format!("{staging}/credentials"), json!({})).await,
            client.get(&format!("{staging}/logs")).await,
        ] {
            assert_has(refused.expect_problem(403, "forbidden"), why);
        }
    }
    assert_eq!(world.member.page("/offerings/database").await.texts("#stage option"), ["dev", "staging"]);
    let page = world.member.page(&prod).await;
    assert_has(page.shown("#refused"), "payments-leads");
    assert_eq!(page.texts("#actions *, #credentials"), ["Stages"]);

    // Each other way to the credentials is closed, or needs someone who may read them.
    world
        .done(
            world
                .member
                .post(
                    "/requests",
                    world.order_in("staging", "database-login", "mine", json!({"database": "orders"})),
                )
                .await,
        )
        .await;
    world
        .done(
            world
                .member
                .post("/requests", world.order_in("staging", "dev-environment", "preview", json!({})))
                .await,
        )
        .await;
    for name in ["mine", "preview"] {
        world
            .member
            .post(&format!("{}/credentials", world.found(name).await), json!({}))
            .await
            .expect_problem(403, "forbidden");
    }
    let preview = world.health(&world.found("preview").await, "ready").await;
    let binding = format!("rolebinding automat -n {}", text(&preview["outputs"]["namespace"]));
    assert_eq!(each(&world.kubectl.get(&binding).await["subjects"], "name"), ["payments-leads", "developer"]);
    let copy = json!({"inputs": {"copy_to": [format!("app-{}", world.id)]}});
    assert_eq!(
        world.approver.patch(&format!("{staging}?dry_run=true"), copy.clone()).await.expect(200)["needs_approval"],
        false
    );
    let request = world.member.patch(&staging, copy.clone()).await.expect(202);
    assert_eq!(request["approvals"][0]["groups"], json!(["dba", "payments-leads"]));
    // The DBA is in one of those groups, but not in the team.
    world.approver.notified("approval_needed").await;
    for (client, count) in [(&world.approver, 1), (&world.dba, 0)] {
        assert_eq!(each(&client.get("/approvals").await.json, "id").len(), count);
    }
    assert_eq!(each(&world.dba.get("/notifications").await.json, "id").len(), 0);
    world.admin.post(&at(&request, "break-glass"), json!({"comment": "Nobody answers."})).await.expect(200);
    world.approver.notified("break_glass").await;
    assert_eq!(each(&world.dba.get("/notifications").await.json, "id").len(), 0);
    until!(world.kubectl.run(&format!("get secrets -n app-{}", world.id)).await.contains("orders"));
    assert!(world.approver.patch(&prod, copy).await.errors().to_string().contains("copy_to"));
    world.define_widget("{type: object, properties: {image: {type: string}}}").await;
    let runner = world.offer("runner", "{exposeSpec: true, runsCode: true}").await;
    for (stage, needs_approval) in [("dev", false), ("staging", true)] {
        let plan = world
            .member
            .post("/requests?dry_run=true", world.order_in(stage, &runner, "job", json!({})))
            .await
            .expect(200);
        assert_eq!(plan["needs_approval"], needs_approval, "{stage}");
    }

    let team = world.member.get(&format!("/teams/{}", world.team)).await.expect(200);
    let people = team["people"]
        .as_array()
        .unwrap()
        .iter()
        .map(|person| json!([person["requests_in"], person["reads_credentials_in"]]));
    let everywhere = ["dev", "staging", "prod"];
    assert_eq!(
        json!(people.collect::<Vec<_>>()),
        json!([[everywhere, everywhere], [["dev", "staging"], ["dev"]]])
    );
    assert_eq!(team["tokens"][0]["name"], "ci");
    assert_has(
        world.member.page(&format!("/teams/{}", world.team)).await.shown("#places"),
        "Members in payments-leads",
    );
}

async fn no_namespace_is_shared_and_none_is_left_unguarded() {
    let world = World::new().await;
    let old = world.ready("database", "orders", json!({})).await;
    world.change_team("stages: [{name: prod, namespace: prod-WORLD}]").await;
    assert_eq!(world.member.get(&old).await.json["stage"], Value::Null);
    assert_has(
        text(&world.try_request("database", "new", json!({})).await.errors()["stage"]),
        "Choose one of prod",
    );
    world.member.delete(&old).await.expect_problem(403, "forbidden");
    world.member.post(&format!("{old}/credentials"), json!({})).await.expect_problem(403, "forbidden");
    world.admin.credentials(&old).await;

    let other = format!("team {}", world.other_team);
    world
        .kubectl
        .patch(
            &other,
            json!({"spec": {"stages": [{"name": "prod", "namespace": format!("prod-{}", world.id)}]}}),
        )
        .await;
    until!(world.kubectl.run(&format!("get {other}")).await.contains(&world.team));
    let order =
        json!({"offering": "database", "team": world.other_team, "stage": "prod", "name": "intruder"});
    world.outsider.post("/requests", order).await.expect_problem(409, "team_not_ready");
    world.database_in(&world.member, "prod", "orders").await;
    assert_has(run(&world, "automat get database/orders").await.2, old.trim_start_matches("/resources/"));

    let team = |name: &str, stages: &str| {
        format!(
            "{{apiVersion: automat.internal/v1alpha1, kind: Team, metadata: {{name: {name}}}, spec: {{namespace: {name}, stages: {stages}}}}}\n---\n"
        )
    };
    let policy = "{apiVersion: automat.internal/v1alpha1, kind: PlatformPolicy, metadata: {name: p}, spec: {match: {stages: [prd]}, rules: [{expr: stgae == 'x'}]}}";
    let file = team("a", "[{name: dev, namespace: a}, {name: prod, namespace: a}]")
        + &team("b", "[{name: dev, namespace: a}]")
        + &team("c", "[{name: dev, namespace: c, requestors: []}]")
        + policy
        + "\n---\n{apiVersion: automat.internal/v1alpha1, kind: platformpolicy, metadata: {name: q}}";
    let (code, said) = world.cli(&["offering", "check", &world.file("teams.yaml", file)]).await;
    assert_eq!(code, 1);
    for finding in [
        "Two stages cannot share",
        "Team a has the namespace a",
        "No stage has the namespace b",
        "requestors",
        "Did you mean \"PlatformPolicy\"",
        "Did you mean \"stage\"",
        "No team has the stage \"prd\"",
    ] {
        assert_has(&said, finding);
    }
}

async fn a_backup_crosses_stages_only_with_a_grant() {
    let world = World::new().await;
    world.add_stages("", "credentialReaders: [payments-leads]").await;
    let mut backups = Vec::new();
    for stage in ["staging", "prod"] {
        let database = world.database_in(&world.approver, stage, "orders").await;
        sql(
            text(&world.approver.credentials(&database).await["uri"]),
            &format!("create table t as select '{stage}' as origin"),
        )
        .await
        .unwrap();
        world.done(world.act(&database, "back-up", json!({})).await).await;
        backups.push(
            world
                .member
                .wait_for(&format!("{database}/products"), |list| list["items"][0]["health"] == "ready")
                .await["items"][0]["name"]
                .clone(),
        );
    }
    let policy =
        world.policy("exports", "{match: {stages: [staging]}, approvals: [{groups: [dba]}]}", "Ready").await;
    let restore = |stage: &str, backup: &Value| {
        world.order_in("dev", "database", "copy", json!({"from_stage": stage, "from_backup": backup}))
    };
    world.member.post("/requests", restore("prod", &backups[1])).await.expect_problem(403, "forbidden");
    assert!(
        world.member.post("/requests", restore("staging", &backups[1])).await.errors()["from_backup"]
            .is_string()
    );
    assert_has(world.member.page("/offerings/database?from_stage=staging").await.text, text(&backups[0]));

    let request = world.member.post("/requests", restore("staging", &backups[0])).await.expect(202);
    assert_eq!(
        json!([request["source_stage"], request["approvals"][0]["policy"]]),
        json!(["staging", policy])
    );
    world.dba.post(&at(&request, "approve"), json!({})).await.expect(200);
    world.health(&resource_of(&request), "ready").await;
    let uri = world.member.credentials(&resource_of(&request)).await["uri"].take();
    assert_eq!(sql(text(&uri), "select origin from t").await.unwrap(), "staging");
    world.done(world.member.patch(&resource_of(&request), json!({"inputs": {"size": "medium"}})).await).await;

    // The grant is used up, and kubectl in the dev namespace cannot write another.
    let backup = format!("databasebackup {} -n staging-{}", text(&backups[0]), world.id);
    until!(
        !world.kubectl.get(&backup).await["metadata"]["annotations"].to_string().contains(&world.namespace)
    );
    let dev = Tenancy::of(&world);
    dev.put("Database", "unasked", json!({"fromStage": "staging", "fromBackup": backups[0]})).await;
    assert_has(dev.says("database unasked", "WaitingForGrant").await, "no grant");

    // A grant does not carry a backup to another store. A database that is deleted before its restore takes its grant with it.
    let server = dev.server(json!({"backupStore": {"folder": world.folder.path().join("other")}})).await;
    let grant = json!({"grants.automat.internal/1": format!("{}/abandoned", world.namespace)});
    world.kubectl.patch(&backup, json!({"metadata": {"annotations": grant}})).await;
    dev.put(
        "Database",
        "abandoned",
        json!({"fromStage": "staging", "fromBackup": backups[0], "server": server}),
    )
    .await;
    assert_has(dev.says("database abandoned", "BackupUnusable").await, "another backup store");

    // The backup outlives its retention while that restore waits for it.
    let staging = Tenancy { namespace: format!("staging-{}", world.id), ..Tenancy::of(&world) };
    staging.back_up_and_verify("orders", "newer").await;
    let awaited = format!("databasebackup {}", text(&backups[0]));
    staging.edit_status(&awaited, json!({"completedAt": "2020-01-01T00:00:00Z"})).await;
    until!(staging.status(&awaited).await["expiresAt"].as_str().is_some_and(|end| end.starts_with("2020")));
    let kept = staging.get(&awaited).await;
    assert!(kept.is_object() && kept["metadata"]["deletionTimestamp"].is_null(), "{kept}");
    dev.delete("database abandoned").await;
    assert!(!world.kubectl.get(&backup).await["metadata"]["annotations"].to_string().contains("abandoned"));
}

async fn a_controller_sets_up_only_the_stages_of_its_cluster() {
    let backends = Shared::without_controller().await;
    backends.start_controller(&["--cluster-name=production"]).await;
    let stages =
        "[{name: staging, namespace: shop-staging}, {name: prod, namespace: shop-prod, cluster: production}]";
    backends.kubectl.apply(&format!("{{apiVersion: automat.internal/v1alpha1, kind: Team, metadata: {{name: shop}}, spec: {{namespace: shop, stages: {stages}}}}}")).await;
    until!(
        backends.kubectl.get("rolebindings -n shop-prod").await.to_string().contains("automat-portal-team")
    );
    assert_eq!(backends.kubectl.get("namespaces shop shop-staging").await, Value::Null);
    backends.stop().await;
}
