//! The running totals, against counting afresh.

use sqlx::Connection;

use crate::support::*;

tests![totals_survive_an_upgrade_every_change_and_folding];

/// Gives each combination of these values once, as `number` goes up.
const MIXED: &str = "
    phase = (array['requested', 'live', 'deleting', 'deleted'])[1 + number % 4],
    health = (array['ready', 'failed', 'pending'])[1 + number % 3],
    managed = number % 5 > 0, finished = number % 7 = 0,
    monthly_cost = case when number % 11 > 0 then number * 0.01 end,
    behind = case when number % 13 < 4 then 'An update changes it.' end";

async fn totals_survive_an_upgrade_every_change_and_folding() {
    let world = World::unstarted().await;
    world.sql("drop schema public cascade; create schema public").await;
    let mut db = sqlx::PgConnection::connect(&world.settings["AUTOMAT_DATABASE_URL"]).await.unwrap();
    sqlx::migrate!().run_direct(Some(7), &mut db, false).await.unwrap();
    let add = |numbers: &str| {
        format!(
            "with made as (insert into resources (id, offering, team, name, cluster, namespace, api_group, kind, phase, inputs, revision, health, reason)
                           select gen_random_uuid(), 'o' || n % 17, 't' || n % 2, n, 'local', 'n', 'g', 'k', 'live', '{{}}', 1, 'ready', ''
                           from generate_series({numbers}) n returning *)
             insert into requests (id, resource_id, operation, state, offering, team, name, cluster, inputs, revision,
                                   requester_id, requester_name, requester_kind, steps, created_at, finished_at)
             select id, id, 'create', 'delivered', offering, team, name, cluster, inputs, 1, id, 'Someone', 'person', '[]',
                    now() - interval '1 hour' * name::int, now() from made"
        )
    };
    let mix = |seed: u32| {
        format!("update resources set {}", MIXED.replace("number", &format!("(name::int + {seed})")))
    };
    world.sql(&format!("{}; {}", add("1, 500"), mix(0))).await;
    assert_eq!(world.cli(&["migrate"]).await.0, 0);
    assert_eq!(world.miscounted().await, "");
    assert_ne!(world.sql("select count(*) from tallies").await, "0");

    for change in
        [add("501, 600"), mix(1), "select fold_tallies()".into(), mix(23), "select fold_tallies()".into()]
    {
        world.sql(&change).await;
        assert_eq!(world.miscounted().await, "", "after {change}");
    }
    assert_eq!(world.sql("select count(*) - count(distinct (what, key)) from tallies").await, "0");
    world.sql("insert into tallies values ('behind', '{o1}', 1)").await;
    assert_has(world.miscounted().await, "behind");
}
