//! A team's list of resources, against the first release serving the same rows.

use std::time::{Duration, Instant};

use reqwest::Method;

use crate::{
    report::{self, Goal},
    stage::{CONNECTIONS, Stage},
    support::*,
};

const ROUNDS: u32 = 4;
const EACH: Duration = Duration::from_secs(2);

pub async fn rates(stage: &Stage) {
    stage.world.sql("vacuum analyze").await;
    let baseline = match std::env::var("BENCH_BASELINE") {
        Ok(program) => Some(start_baseline(stage, &program).await),
        Err(_) => None,
    };
    let mut members = vec![stage.world.visitor("member").await];
    members.extend(baseline.as_ref().map(|(_, member)| member.clone()));
    for member in &members {
        assert_eq!(each(&member.get("/resources").await.json, "id").len(), 50);
        assert_eq!(member.page("/resources").await.texts("tbody tr").len(), 50);
    }
    for (form, path) in [("JSON", "/api/v1/resources"), ("a page", "/resources")] {
        // In turns, so that a slow spell of the machine falls on both.
        let mut rates = vec![0.0; members.len()];
        for _ in 0..ROUNDS {
            for (member, total) in members.iter().zip(&mut rates) {
                *total += rate(stage, member, path).await / f64::from(ROUNDS);
            }
        }
        let what = format!("A signed-in list of 50, as {form}");
        match rates[..] {
            [own, baseline] => report::against(&what, own, baseline, "/s", Goal::AtLeast(2.0)),
            _ => report::alone(&what, rates[0], "/s", None),
        }
    }
}

/// Runs it on a database of its own schema, with a copy of the resources. It sees only the member's team, so it watches nothing else.
async fn start_baseline(stage: &Stage, program: &str) -> (Process, Client) {
    let world = &stage.world;
    stage.backends.as_superuser("create database baseline owner automat").await;
    let own_database = &world.settings["AUTOMAT_DATABASE_URL"];
    let database = own_database.replace(&world.id, "baseline");
    world.kubectl.run(&format!("label team {} baseline=true", world.team)).await;
    let listen = format!("127.0.0.1:{}", free_port());
    let url = format!("http://{listen}");
    let shared =
        ["KUBECONFIG", "AUTOMAT_DEV_SIGN_IN", "AUTOMAT_AUDIT_KEY"].map(|name| (name, &world.settings[name]));
    let portal = Process::start(
        tied(program, &["serve", "--catalog-selector=baseline", "--listen", &listen])
            .envs(shared)
            .env("AUTOMAT_DATABASE_URL", &database),
    );
    until!(reqwest::get(format!("{url}/readyz")).await.is_ok(), "{}", portal.log());

    let columns = "select string_agg(column_name::text, ', ') from information_schema.columns where table_name = 'resources' and is_generated = 'NEVER'";
    let columns = sql(&database, columns).await.unwrap();
    let copy = tokio::process::Command::new("sh")
        .args(["-c", r#""$0" "$1" -c "copy resources ($3) to stdout" | "$0" "$2" -c "copy resources ($3) from stdin" -c "vacuum analyze""#])
        .arg(world.kubectl.tools.join("psql"))
        .args([own_database, &database, &columns])
        .output()
        .await
        .unwrap();
    assert!(copy.status.success(), "{}", String::from_utf8_lossy(&copy.stderr));
    (portal, Client::new(&url).post_form("/sign-in/dev", &[("role", "member")]).await.holder(&url))
}

async fn rate(stage: &Stage, member: &Client, path: &str) -> f64 {
    let began = Instant::now();
    let connections = [(); CONNECTIONS].map(async |()| {
        let mut count = 0;
        while began.elapsed() < EACH {
            stage.send(member.build(Method::GET, path)).await;
            count += 1;
        }
        count
    });
    f64::from(futures::future::join_all(connections).await.iter().sum::<u32>())
        / began.elapsed().as_secs_f64()
}
