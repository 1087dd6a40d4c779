//! A team's list of resources, against pgbench running the query behind it.

use std::time::{Duration, Instant};

use reqwest::Method;

use crate::{
    report::{self, Goal},
    stage::{CONNECTIONS, Stage},
    support::*,
};

const ROUNDS: u32 = 4;
const EACH: Duration = Duration::from_secs(3);

pub async fn rates(stage: &Stage) {
    stage.world.sql("vacuum analyze").await;
    let (member, script) = (stage.world.visitor("member").await, stage.world.file("list.sql", query()));
    assert_eq!(each(&member.get("/resources").await.json, "id").len(), 50);
    assert_eq!(member.page("/resources").await.texts("tbody tr").len(), 50);
    // In turns, so that a slow spell of the machine falls on all three.
    let [mut floor, mut json, mut page] = [0.0; 3];
    for _ in 0..ROUNDS {
        floor += pgbench(stage, &script).await / f64::from(ROUNDS);
        json += rate(stage, &member, "/api/v1/resources").await / f64::from(ROUNDS);
        page += rate(stage, &member, "/resources").await / f64::from(ROUNDS);
    }
    report::against("A signed-in list of 50, as JSON", json, floor, "/s", Goal::AtLeast(0.5));
    report::against("A signed-in list of 50, as a page", page, floor, "/s", Goal::AtLeast(0.5));
}

/// The very text that is compiled into the portal, with the filters that are not set left empty.
fn query() -> String {
    let compiled = std::fs::read_dir(".sqlx").unwrap().map(|file| {
        let file: Value = serde_json::from_slice(&std::fs::read(file.unwrap().path()).unwrap()).unwrap();
        text(&file["query"]).to_owned()
    });
    let mut lists =
        compiled.filter(|query| query.contains("shown_health") && query.contains("team = any($1)"));
    let query = lists.next().expect("the list's query has changed") + ";\n";
    let bound = |found: &regex::Captures| match &found[1] {
        "1" => ":teams",
        "8" => ":limit",
        "10" => ":finished",
        _ => "null",
    };
    // pgbench would take the colons in a name or a text for its variables.
    let query = regex::Regex::new(r#" as "(\w+)[^"]*""#).unwrap().replace_all(&query, " as $1");
    regex::Regex::new(r"\$(\d+)")
        .unwrap()
        .replace_all(&query.replace("HH24:MI:SS", "HH24.MI.SS"), bound)
        .into()
}

async fn pgbench(stage: &Stage, script: &str) -> f64 {
    let flags = format!(
        "--no-vacuum --protocol=prepared --client={CONNECTIONS} --jobs=2 --time={} --define=teams={{{}}} --define=limit=51 --define=finished=false",
        EACH.as_secs(),
        stage.world.team,
    );
    let output = tokio::process::Command::new(stage.world.kubectl.tools.join("pgbench"))
        .args(flags.split(' '))
        .args(["--file", script, &stage.world.settings["AUTOMAT_DATABASE_URL"]])
        .output()
        .await
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let said = String::from_utf8(output.stdout).unwrap();
    said.split_once("tps = ").and_then(|(_, rest)| rest.split(' ').next()?.parse().ok()).unwrap()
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
