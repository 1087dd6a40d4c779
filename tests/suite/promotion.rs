//! Promotion from one stage to the next.

use crate::{
    client::{printed, run},
    support::*,
};

tests![
    a_promotion_carries_one_revision_and_leaves_what_is_per_stage,
    the_target_stage_decides_who_promotes_and_what_can_be_picked,
    the_stages_page_leads_to_a_review_and_its_form,
    a_stack_reaches_production_only_by_promotion,
];

const OFFERING: &str = "
fields: [{name: image, path: spec.image, required: true}, {name: size, path: spec.size, default: 1, perStage: true}, {name: host, path: spec.host, perStage: true}]
health: {ready: \"object.spec.image != 'broken'\", failed: \"object.spec.image == 'broken'\"}";

/// Gives the offering, and a resource of it that is ready in dev.
async fn with_app() -> (World, String, String) {
    let world = World::new().await;
    world.add_stages("", "").await;
    world.define_widget("{type: object, properties: {image: {type: string}, size: {type: integer}, host: {type: string}}}").await;
    let offering = world.offer("app", OFFERING).await;
    let dev =
        world.ready(&offering, "shop", json!({"image": "v1", "size": 2, "host": "dev.example.com"})).await;
    (world, offering, dev)
}

async fn change(world: &World, resource: &str, inputs: Value, health: &str) {
    world.done(world.member.patch(resource, json!({"inputs": inputs})).await).await;
    world.health(resource, health).await;
}

async fn a_promotion_carries_one_revision_and_leaves_what_is_per_stage() {
    let (world, offering, dev) = with_app().await;
    let promote = async |from: &str, body: Value| world.member.post(&format!("{from}/promote"), body).await;
    let errors = promote(&dev, json!({"inputs": {"image": "v9", "sise": 1}})).await.errors();
    assert_has(text(&errors["image"]), "carries this input over");
    assert_has(text(&errors["sise"]), "Did you mean \"size\"?");
    assert_has(text(&promote(&dev, json!({"stage": "dev"})).await.errors()["stage"]), "later stage");
    promote(&dev, json!({"revision": 7})).await.expect_problem(409, "stale_revision");

    let first = world.done(promote(&dev, json!({"inputs": {"host": "staging.example.com"}})).await).await;
    assert_eq!(json!([first["operation"], first["stage"]]), json!(["create", "staging"]));
    let staging = resource_of(&first);
    let promoted = world.health(&staging, "ready").await;
    assert_eq!(promoted["inputs"], json!({"image": "v1", "size": 1, "host": "staging.example.com"}));
    assert_eq!(
        promoted["promoted_from"],
        json!({"resource_id": dev.rsplit('/').next(), "revision": 1, "stage": "dev"})
    );
    assert_eq!(world.done(promote(&dev, json!({})).await).await["unchanged"], true);

    change(&world, &dev, json!({"image": "broken"}), "failed").await;
    assert_has(promote(&dev, json!({})).await.expect_problem(409, "not_healthy"), "shop in dev is failed");
    change(&world, &dev, json!({"image": "v2"}), "ready").await;
    world
        .policy(
            "staging",
            "{match: {stages: [staging]}, approvals: [{when: promotion != null && promotion.revision == 3 && inputs.image != previous.image}]}",
            "Ready",
        )
        .await;
    let waiting = promote(&dev, json!({})).await.expect(202);
    assert_eq!(waiting["changes"]["inputs"], json!([{"path": "image", "before": "v1", "after": "v2"}]));
    promote(&dev, json!({})).await.expect_problem(409, "open_request");
    change(&world, &dev, json!({"image": "v3"}), "ready").await;
    world.approver.post(&at(&waiting, "approve"), json!({})).await.expect(200);
    world.state(&waiting, "delivered").await;
    let now = async || {
        let now = world.health(&staging, "ready").await;
        json!([now["inputs"]["image"], now["promoted_from"]["revision"]])
    };
    assert_eq!(now().await, json!(["v2", 3]));

    // It counts as promoted for as long as it has the inputs that were carried.
    change(&world, &staging, json!({"size": 5}), "ready").await;
    assert_eq!(now().await, json!(["v2", 3]));
    change(&world, &staging, json!({"image": "hotfix"}), "ready").await;
    assert_eq!(now().await, json!(["hotfix", null]));
    world.done(world.member.post(&format!("{staging}/roll-back"), json!({"to": 1})).await).await;
    assert_eq!(now().await, json!(["v1", 1]));

    let name = format!("{offering}/shop");
    assert_has(run(&world, &format!("automat promote {name}")).await.2, "--stage dev");
    assert_has(
        printed(&world, &format!("automat promote {name} --stage dev --to prod --dry-run")).await,
        "promoted from dev, revision 4",
    );
    printed(&world, &format!("automat promote {name} --stage dev --set size=2 --unset host --wait")).await;
    assert_eq!(world.member.get(&staging).await.json["inputs"], json!({"image": "v3", "size": 2}));
    let table = printed(&world, &format!("automat stages {name}")).await;
    assert_eq!(
        table.split_whitespace().collect::<Vec<_>>().join(" "),
        "STAGE dev staging prod health ready ready - revision 4 6 - promoted_from - dev, revision 4 - inputs.host (per stage) dev.example.com - -"
    );
}

async fn the_target_stage_decides_who_promotes_and_what_can_be_picked() {
    let world = World::new().await;
    let database = world.ready("database", "orders", json!({"size": "medium"})).await;
    let promote =
        async |client: &Client, from: &str, body: Value| client.post(&format!("{from}/promote"), body).await;
    assert_has(
        promote(&world.member, &database, json!({})).await.expect_problem(409, "wrong_state"),
        "in no stage",
    );
    world.add_stages("", "requesters: [payments-leads]").await;
    assert_has(
        promote(&world.member, &database, json!({"stage": "prod"})).await.expect_problem(403, "forbidden"),
        "payments-leads",
    );

    let login = world.ready("database-login", "reader", json!({"database": "orders"})).await;
    let missing = promote(&world.member, &login, json!({})).await.errors();
    assert_eq!(
        missing["database"],
        "The stage staging has no orders to pick. Promote it, or request it there, first."
    );
    assert_has(
        world.member.page(&format!("{login}/promote")).await.shown("#summary"),
        "has no orders to pick",
    );

    // Neither the data nor the backup that it came from goes along.
    sql(text(&world.member.credentials(&database).await["uri"]), "create table t as select 1").await.unwrap();
    world.done(world.act(&database, "back-up", json!({})).await).await;
    let backups = world
        .member
        .wait_for(&format!("{database}/products"), |list| list["items"][0]["health"] == "ready")
        .await;
    let copy = world.ready("database", "copy", json!({"from_backup": backups["items"][0]["name"]})).await;
    let prod = resource_of(&promote(&world.approver, &copy, json!({"stage": "prod"})).await.expect(202));
    assert_eq!(world.health(&prod, "ready").await["inputs"], json!({"size": "small"}));
    assert!(sql(text(&world.approver.credentials(&prod).await["uri"]), "select from t").await.is_err());
    assert_has(text(&promote(&world.approver, &prod, json!({})).await.errors()["stage"]), "the team's last");

    world
        .health(&resource_of(&promote(&world.member, &database, json!({})).await.expect(202)), "ready")
        .await;
    world.health(&resource_of(&promote(&world.member, &login, json!({})).await.expect(202)), "ready").await;
    let stages = world.member.get(&format!("{database}/stages")).await.expect(200);
    assert_eq!(
        json!([each(&stages, "can_promote"), each(&stages, "is_promoted")]),
        json!([[true, false, false], [true, false, false]])
    );
}

async fn the_stages_page_leads_to_a_review_and_its_form() {
    let (world, _, dev) = with_app().await;
    let member = &world.member;
    let open = async || {
        let link = member.page(&format!("{dev}/stages")).await.attributes("#from-dev a", "href").remove(0);
        member.page(&link).await
    };
    let form = member.press(&open().await.form(), "edit").await;
    assert_eq!(form.attributes("#order [name^=inputs]", "name"), ["inputs.size", "inputs.host"]);
    let review = member.press(&form.form().with("inputs.host", "staging.example.com"), "review").await;
    assert_has(review.shown("#as-cli"), "--to staging");
    let staging =
        resource_of(&member.get(member.press(&review.form(), "submit").await.header("location")).await.json);
    world.health(&staging, "ready").await;
    assert_eq!(member.page(&format!("{dev}/stages")).await.shown("#from-dev"), "Up to date");

    change(&world, &dev, json!({"image": "v2"}), "ready").await;
    let page = member.page(&format!("{dev}/stages")).await;
    assert_eq!(
        page.texts("#stage-staging .differing > div"),
        ["Imagev1", "Size · per stage1", "Host · per stagestaging.example.com"]
    );
    let review = open().await;
    assert_has(review.shown("#changes"), "Image v1 v2");

    // What is sent is the revision that was reviewed.
    change(&world, &dev, json!({"image": "v3"}), "ready").await;
    let again = member.press(&review.form(), "submit").await;
    assert_has(again.shown("[role=alert]"), "nothing was sent");
    assert_eq!(member.press(&again.form(), "submit").await.status, 303);
    let expected = json!({"image": "v3", "size": 1, "host": "staging.example.com"});
    member.wait_for(&staging, |staging| staging["inputs"] == expected).await;
}

async fn a_stack_reaches_production_only_by_promotion() {
    let (world, _, _) = with_app().await;
    let stack = "{target: null, fields: [{name: image, required: true}, {name: size, enum: [small, medium], default: small, perStage: true}],
                  components: [{name: db, offering: database, inputs: {size: inputs.size}},
                               {name: app, offering: app-WORLD, inputs: {image: inputs.image, host: components.db.outputs.database}}]}";
    let offering = world.offer("service", stack).await;
    let rule = "{expr: \"!(operation in ['create', 'update']) || (promotion != null && promotion.stage == 'staging')\", message: Promote it from staging.}";
    world.policy("staging-first", &format!("{{match: {{stages: [prod]}}, rules: [{rule}]}}"), "Ready").await;
    let direct = world
        .member
        .post("/requests", world.order_in("prod", &offering, "store", json!({"image": "v1"})))
        .await;
    assert_has(direct.errors().to_string(), "Promote it from staging.");

    let dev = world.ready(&offering, "store", json!({"image": "v1"})).await;
    let promote = async |from: &str, body: Value| world.member.post(&format!("{from}/promote"), body).await;
    assert_has(
        promote(&dev, json!({"stage": "prod"})).await.errors().to_string(),
        "Promote it from staging.",
    );
    promote(&world.found("store-db").await, json!({})).await.expect_problem(409, "part_of_stack");
    let staging = resource_of(&promote(&dev, json!({})).await.expect(202));
    world.health(&staging, "ready").await;
    let prod = resource_of(&promote(&staging, json!({"inputs": {"size": "medium"}})).await.expect(202));
    assert_eq!(world.health(&prod, "ready").await["promoted_from"]["stage"], "staging");

    // Only what is per stage can be changed directly, and a component can still be repaired.
    assert_has(
        world.member.patch(&prod, json!({"inputs": {"image": "hotfix"}})).await.errors().to_string(),
        "Promote it from staging.",
    );
    change(&world, &prod, json!({"size": "small"}), "ready").await;
    world
        .done(world.member.post(&format!("{}/reapply", world.found("store-app").await), json!({})).await)
        .await;

    // Each stage's app has its own stage's database.
    let of = async |name: &str| world.member.get(&format!("/resources?name={name}")).await.json;
    let hosts: Vec<_> =
        each(&of("store-app").await, "inputs").iter().map(|inputs| inputs["host"].clone()).collect();
    let databases: Vec<_> =
        each(&of("store-db").await, "outputs").iter().map(|outputs| outputs["database"].clone()).collect();
    assert_eq!((&hosts, hosts[0] != hosts[2]), (&databases, true));
}
