//! The same readings of a small history and of one ten times as large.

use std::time::Instant;

use nix::sys::signal::Signal;
use reqwest::Method;

use crate::{
    report::{self, Goal, Samples},
    stage::Stage,
    support::*,
};

const SAMPLES: usize = 100;

struct History {
    portal: Process,
    database: String,
    admin: Client,
    /// Pairs of what is read and its path.
    readings: Vec<(&'static str, String)>,
}

impl History {
    async fn with(stage: &Stage, resources: usize) -> Self {
        let (world, database) = (&stage.world, format!("with{resources}"));
        stage
            .backends
            .as_superuser(&format!("create database {database} template automat owner automat"))
            .await;
        let address = world.settings["AUTOMAT_DATABASE_URL"].replace(&world.id, &database);
        let ask = async |statements: &str| sql(&address, statements).await.unwrap();
        let teams = format!("'{{{}}}'::text[]", stage.company.teams.join(","));
        ask(&include_str!("growth.sql").replace("SIZE", &resources.to_string()).replace("TEAMS", &teams))
            .await;
        // Made a little at a time, the tallies would never have taken that much room.
        ask("vacuum full tallies").await;
        ask("vacuum analyze").await;

        let listen = format!("127.0.0.1:{}", free_port());
        let url = format!("http://{listen}");
        let own = [("AUTOMAT_DATABASE_URL", &address), ("AUTOMAT_LISTEN", &listen), ("AUTOMAT_URL", &url)];
        let portal = Process::start(automat(&["serve"]).envs(&world.settings).envs(own));
        until!(reqwest::get(format!("{url}/readyz")).await.is_ok());
        let admin = Client::new(&url).post_form("/sign-in/dev", &[("role", "admin")]).await.holder(&url);

        // Nine tenths of the way down.
        let deep = async |what: &str, table: &str| {
            ask(&format!("select ({what})::text from {table} order by id offset (select count(*) / 10 + 1 from {table}) limit 1")).await
        };
        let (resource, request, entry) =
            (deep("id", "resources").await, deep("id", "requests").await, deep("id", "audit").await);
        let (name, day, team) =
            (deep("name", "resources").await, deep("at::date", "audit").await, &world.team);
        let readings = vec![
            ("Resources", "/resources".into()),
            ("Resources, deep", format!("/resources?after={resource}")),
            ("A team's resources, deep", format!("/resources?team={team}&after={resource}")),
            ("Failed resources", "/resources?health=failed".into()),
            ("A resource by its name", format!("/api/v1/resources?name={name}")),
            ("Search for a common word", "/resources?q=orders".into()),
            ("Search for a common word, deep", format!("/resources?q=orders&after={resource}")),
            ("Search for one name", format!("/resources?q={name}")),
            ("Search that finds nothing", "/resources?q=nowhere".into()),
            ("A cluster that has nothing", "/resources?cluster=new".into()),
            ("History", "/requests".into()),
            ("History, deep", format!("/requests?after={request}")),
            ("History of one person", "/requests?requested_by=Developer+7".into()),
            ("History up to a day long ago", format!("/requests?until={day}")),
            ("Audit log", "/audit".into()),
            ("Audit log, deep", format!("/audit?after={entry}")),
            ("Audit log of one person", "/audit?actor=Developer+7".into()),
            ("Audit log of one resource", format!("/audit?resource={resource}")),
            ("Audit log up to a day long ago", format!("/audit?until={day}")),
            ("Audit log of a span of time, deep", format!("/audit?since=2000-01-01&after={entry}")),
            ("Admin overview", "/admin".into()),
        ];
        for (what, path) in &readings {
            let page = admin.page(path).await;
            let rows = page.texts("tbody tr, #unhealthy a").len()
                + page.json["items"].as_array().map_or(0, Vec::len);
            assert_eq!(rows == 0, what.contains("nothing"), "{what}");
        }
        Self { portal, database, admin, readings }
    }
}

pub async fn measure(stage: &Stage) {
    let histories = [History::with(stage, stage.size).await, History::with(stage, stage.size * 10).await];
    stage.backends.as_superuser("checkpoint").await;
    for (position, (what, _)) in histories[0].readings.iter().enumerate() {
        let mut samples = [Samples::default(), Samples::default()];
        for _ in 0..SAMPLES {
            for (history, samples) in histories.iter().zip(&mut samples) {
                let began = Instant::now();
                stage.send(history.admin.build(Method::GET, &history.readings[position].1)).await;
                samples.add(began.elapsed());
            }
        }
        let [small, large] = samples.map(|mut samples| samples.median());
        report::against(&format!("Tenfold: {what}"), large, small, " ms", Goal::AtMost(1.5));
    }
    for mut history in histories {
        history.portal.stop(Signal::SIGTERM).await;
        stage.backends.as_superuser(&format!("drop database {} with (force)", history.database)).await;
    }
}
