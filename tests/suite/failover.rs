//! The portal outlasts a PostgreSQL that becomes read-only, and a promotion of its standby.

use std::time::Instant;

use crate::support::*;

tests![the_portal_follows_the_primary];

async fn the_portal_follows_the_primary() {
    let mut world = World::unstarted().await;
    let primary = Postgres::start(18).await;
    let link = world.move_database_to(&primary).await;
    let standby = primary.standby().await;
    world.start().await;
    world.define_widget("{type: object}").await;
    let offering = world.offer("widget", "{}").await;
    let resource = world.deliver(&offering, "before", json!({})).await;

    let readiness = async || world.member.page("/readyz").await.status;
    let recover = async |name: &str| {
        let since = Instant::now();
        let order = world.order(&offering, name, json!({}));
        let repeatable = world.member.with_header("idempotency-key", name);
        let request = loop {
            let reply = repeatable.post("/requests", order.clone()).await;
            assert!(since.elapsed().as_secs() < 90, "{}", reply.text);
            if reply.status != 503 {
                break reply.expect(202);
            }
        };
        world.state(&request, "delivered").await;
        println!("A request was delivered {:.1?} after the {name}.", since.elapsed());
    };

    for (setting, status) in [("on", 503), ("off", 200)] {
        sql(
            &(primary.superuser_url("postgres") + "?options=-c%20default_transaction_read_only%3Doff"),
            &format!("alter system set default_transaction_read_only = {setting}"),
        )
        .await
        .unwrap();
        primary.as_superuser("postgres", "select pg_reload_conf()").await;
        until!(readiness().await == status);
        if status == 503 {
            assert_eq!(
                Client::new(&world.url).post_form("/sign-in/dev", &[("role", "member")]).await.status,
                503
            );
        }
    }
    recover("read-only-spell").await;

    // This request's query is under way when the primary vanishes.
    let _locker = hold(&primary.superuser_url("portal"), "select from resources for update").await;
    let labels = format!("{resource}/labels");
    let caught = world.member.patch(&labels, json!({"labels": {"a": "b"}}));
    let fail_over = async {
        let waiting = "select count(*) > 0 from pg_stat_activity where wait_event_type = 'Lock'";
        until!(primary.as_superuser("portal", waiting).await == "t");
        let written = primary.as_superuser("portal", "select pg_current_wal_flush_lsn()").await;
        until!(
            standby.as_superuser("portal", &format!("select pg_last_wal_replay_lsn() >= '{written}'")).await
                == "t"
        );
        link.move_to(&standby.address());
        standby.as_superuser("postgres", "select pg_promote()").await;
        recover("promotion").await;
    };
    tokio::join!(caught, fail_over).0.expect_problem(503, "database_unreachable");

    // The observer is back too.
    world.report("before", json!({"phase": "Failed"})).await;
    world.health(&resource, "failed").await;
    assert_eq!(
        standby.as_superuser("portal", "select count(*) from requests where state = 'delivered'").await,
        "3"
    );
    assert_eq!(world.cli(&["audit", "verify"]).await.0, 0);
    standby.stop().await;
    primary.stop().await;
}
