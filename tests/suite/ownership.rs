//! Owners, labels, shares, and passing a namespace to another team.

use crate::{client::printed, support::*};

tests![
    owners_and_labels_are_changed_and_filtered_by,
    a_share_gives_one_resource_for_a_time,
    a_namespace_passes_to_another_team_with_its_history,
];

async fn owners_and_labels_are_changed_and_filtered_by() {
    let world = World::new().await;
    printed(&world, "automat request database orders --label service=shop --label tier=1 --wait").await;
    let (orders, other) = (world.found("orders").await, world.ready("database", "other", json!({})).await);
    let names = async |client: &Client, query: &str| {
        each(&client.get(&format!("/resources?{query}")).await.expect(200), "name")
    };
    assert_eq!(names(&world.member, "owner=me").await, ["other", "orders"]);
    for (person, why) in [("Search developer", "was not in team"), ("nobody", "Nobody who has signed in")] {
        assert_has(
            text(
                &world.member.put(&format!("{orders}/owner"), json!({"owner": person})).await.errors()["owner"],
            ),
            why,
        );
    }
    printed(&world, "automat owner database/orders 'payments approver'").await;
    assert_eq!(
        (names(&world.member, "owner=me").await, names(&world.approver, "owner=me").await),
        (vec![json!("other")], vec![json!("orders")])
    );

    // A label that someone else has set since the page was opened stays.
    let manage = format!("{orders}/manage");
    let shown = world.member.page(&manage).await.attributes("[name=shown]", "value").remove(0);
    printed(&world, "automat label database/orders région=Zürich").await;
    let save = async |labels: &str| {
        world.member.post_form(&manage, &[("do", "labels"), ("shown", &shown), ("labels", labels)]).await
    };
    let refused = save("two words=x").await;
    assert_eq!((refused.status, refused.shown("textarea").as_str()), (422, "two words=x"));
    assert_eq!(save("service = checkout\r\n").await.status, 303);
    assert_eq!(
        world.member.get(&orders).await.json["labels"],
        json!({"service": "checkout", "région": "Zürich"})
    );
    for (label, expected) in [("service", 1), ("service=checkout", 1), ("service=shop", 0)] {
        assert_eq!(names(&world.member, &format!("label={label}")).await.len(), expected, "{label}");
    }

    let review =
        world.member.post_form(&format!("{other}/manage"), &[("do", "lifetime"), ("lifetime", "2d")]).await;
    assert_has(review.shown("#lifetime-term"), "and then it is deleted");
    assert_eq!(world.member.get(&other).await.json["expires_at"], Value::Null);
    printed(&world, &review.exact("#as-cli pre")).await;
    assert!(world.member.get(&other).await.json["expires_at"].is_string());

    let person = world.approver.get("/me").await.json["id"].take();
    let left = world.admin.post(&format!("/people/{}/offboard", text(&person)), json!({})).await.expect(200);
    assert_eq!(left["owns"][0]["name"], "orders");
}

async fn a_share_gives_one_resource_for_a_time() {
    let world = World::new().await;
    let database = world.ready("database", "orders", json!({})).await;
    sql(text(&world.member.credentials(&database).await["uri"]), "create table t as select 42")
        .await
        .unwrap();
    let login = world.ready("database-login", "analyst", json!({"database": "orders"})).await;
    let (shares, guest) = (format!("{login}/shares"), &world.outsider);
    assert!(
        world.member.post(&shares, json!({"person": "me", "until": "1d"})).await.errors()["person"]
            .is_string()
    );
    let review = world
        .member
        .post_form(
            &format!("{login}/manage"),
            &[("do", "share"), ("person", "Search developer"), ("until", "1d")],
        )
        .await;
    guest.get(&login).await.expect_problem(404, "not_found");
    assert_eq!(world.member.press(&review.form(), "share").await.status, 303);

    guest.notified("shared").await;
    assert_eq!(each(&guest.get("/resources").await.json, "name"), ["analyst"]);
    let uri = guest.credentials(&login).await["uri"].take();
    assert_eq!(sql(text(&uri), "select * from t").await.unwrap(), "42");
    assert!(sql(text(&uri), "delete from t").await.is_err());
    let page = guest.page(&login).await;
    assert_eq!((page.texts("#shared").len(), page.texts("#actions *, #timeline a").len()), (1, 0));
    guest.get(&database).await.expect_problem(404, "not_found");
    guest.post(&shares, json!({"person": "DBA", "until": "1d"})).await.expect_problem(403, "forbidden");

    world.move_clock("25 hours").await;
    guest.get(&login).await.expect_problem(404, "not_found");
    printed(&world, "automat share database-login/analyst 'Search developer' --until 2h").await;
    guest.get(&login).await.expect(200);
    printed(&world, "automat shares database-login/analyst --end 'search developer'").await;
    guest.post(&format!("{login}/credentials"), json!({})).await.expect_problem(404, "not_found");
}

async fn a_namespace_passes_to_another_team_with_its_history() {
    let world = World::new().await;
    let orders = world.ready("database", "orders", json!({})).await;
    let object = async || Tenancy::of(&world).get("database orders").await["metadata"].take();
    let (before, password) = (object().await, world.member.credentials(&orders).await["password"].take());
    let transfer = json!({"namespace": world.namespace, "from": world.team, "to": world.other_team});
    world.admin.post("/transfers", transfer.clone()).await.expect_problem(409, "team_not_ready");

    world.kubectl.run(&format!("delete team {}", world.team)).await;
    until!(
        world
            .admin
            .page("/admin/teams")
            .await
            .shown("#stranded")
            .contains("Their Team has been deleted. No team has the namespace.")
    );
    assert_has(world.admin.page("/admin/teams").await.shown("#stranded"), "1 resource of team");
    let stages = json!([{"name": "dev", "namespace": format!("team-search-{}", world.id)}, {"name": "prod", "namespace": world.namespace}]);
    world.kubectl.patch(&format!("team {}", world.other_team), json!({"spec": {"stages": stages}})).await;
    world.admin.wait_for("/transfers", |list| list["items"][0]["claimed_by"] == world.other_team).await;
    world.outsider.get(&orders).await.expect_problem(404, "not_found");

    assert_eq!(world.admin.post("/transfers", transfer.clone()).await.expect(200)["items"], json!([]));
    world.admin.post("/transfers", transfer).await.expect_problem(409, "wrong_state");
    world.outsider.wait_for(&orders, |resource| resource["stage"] == "prod").await;
    assert_eq!(each(&world.outsider.get("/requests").await.json, "name"), ["orders"]);
    assert_eq!(world.outsider.credentials(&orders).await["password"], password);
    world.member.get(&orders).await.expect_problem(404, "not_found");
    assert_eq!(
        json!([object().await["uid"], object().await["generation"]]),
        json!([before["uid"], before["generation"]])
    );
    world.done(world.outsider.patch(&orders, json!({"inputs": {"size": "medium"}})).await).await;
    assert_eq!(world.health(&orders, "ready").await["drift"], json!([]));
    assert_eq!(world.miscounted().await, "");

    // April has 30 days. It was small for all of them, and passed to the other team after 12.
    world
        .sql(
            "update resources set created_at = '2020-03-01Z'; update transfers set at = '2020-04-13Z';
               update requests set finished_at = '2020-03-01Z' where operation = 'create'",
        )
        .await;
    let costs = world.admin.get("/costs?month=2020-04&by=team").await.expect(200);
    assert_eq!(
        json!([each(&costs, "key"), each(&costs, "cost")]),
        json!([[world.other_team, world.team], [6.0, 4.0]])
    );
}
