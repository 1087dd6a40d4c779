//! What the portal takes of the machine, the cluster and a browser's line.

use std::time::{Duration, Instant};

use nix::{
    fcntl::{PosixFadviseAdvice, posix_fadvise},
    sys::signal::Signal,
};
use reqwest::Method;

use crate::{
    delivery,
    report::{self, Goal, Samples},
    stage::{Stage, at_once},
    support::*,
};

const MINUTE: Duration = Duration::from_secs(60);
const PENDING: usize = 200;
const STARTS: usize = 5;
/// For a few seconds after its start, the portal asks again for the kinds that it did not find.
const SETTLING: Duration = Duration::from_secs(10);
/// Each new observer writes these, to say who observes and that its view is current.
const LEASES: &str = "'observer', 'watches', 'expiry_round'";

fn portal(stage: &Stage) -> &Process {
    stage.world.portal.as_ref().unwrap()
}

/// Drops the binary from the page cache. Otherwise its resident size depends on how it was written: straight after linking,
/// Linux maps more of its unused pages.
pub fn evict_binary() {
    let binary = std::fs::File::open(env!("CARGO_BIN_EXE_automat")).unwrap();
    binary.sync_all().unwrap();
    posix_fadvise(&binary, 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED).unwrap();
}

pub fn memory(stage: &Stage, what: &str, goal: f64) {
    report::alone(what, peak_mebibytes(stage), " MiB", Some(Goal::AtMost(goal)));
}

fn peak_mebibytes(stage: &Stage) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", portal(stage).id())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    let kibibytes: f64 = peak.trim_end_matches("kB").trim().parse().unwrap();
    kibibytes / 1024.0
}

pub async fn restart(stage: &mut Stage, memory_goal: f64) {
    stage
        .until_true(
            "not exists (select from audit_unsealed union all select from notices union all select from dispatches where state = 'queued'
                         union all select from objects where look_at is not null union all select from tallies where not folded)",
        )
        .await;
    let (mut until_ready, mut until_current) = (Samples::default(), Samples::default());
    let (mut written, mut peak) = (0.0, 0.0_f64);
    let ready = format!("{}/readyz", stage.world.url);
    let http = reqwest::Client::builder().no_proxy().build().unwrap();
    for _ in 0..STARTS {
        stage.world.stop(Signal::SIGTERM).await;
        let (before, held) =
            (stage.world.sql("select pg_current_xact_id()").await, rows(stage, "true").await);
        let began = Instant::now();
        stage.world.portal = Some(Process::start(automat(&["serve"]).envs(&stage.world.settings)));
        while !http.get(&ready).send().await.is_ok_and(|answer| answer.status() == 200) {
            assert!(began.elapsed() < MINUTE, "the portal has not started");
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        until_ready.add(began.elapsed());
        stage.caught_up().await;
        until_current.add(began.elapsed());
        let is_new = format!("age(xmin) < age(''{before}''::xid)");
        written += rows(stage, &is_new).await + (held - rows(stage, "true").await).abs();
        peak = peak.max(peak_mebibytes(stage));
    }
    report::alone("Start until ready (median)", until_ready.median() / 1000.0, " s", Some(Goal::AtMost(1.0)));
    report::alone("The slowest of those starts", until_ready.percentile(100) / 1000.0, " s", None);
    report::alone(
        "Start until every health is current (median)",
        until_current.median() / 1000.0,
        " s",
        None,
    );
    report::alone("Rows written by those relists", written, "", Some(Goal::AtMost(0.0)));
    report::alone("Peak memory of a start and a relist", peak, " MiB", Some(Goal::AtMost(memory_goal)));
}

/// How many fit a condition, in all tables.
async fn rows(stage: &Stage, condition: &str) -> f64 {
    let count = format!(
        "select sum((xpath('//count/text()', query_to_xml(format('select count(*) from %I where {condition}', tablename), false, false, '')))[1]::text::int)
         from pg_tables where schemaname = 'public' and tablename not in ({LEASES})"
    );
    stage.world.sql(&count).await.parse().unwrap()
}

/// Their kind has no operator, so they stay pending. They are spread over as many namespaces as there are.
pub async fn pending(stage: &Stage) {
    at_once(stage.size..stage.size + PENDING, async |number| delivery::request(stage, number).await).await;
    tokio::time::sleep(MINUTE).await;
    let before = portal_calls(stage).await;
    tokio::time::sleep(MINUTE).await;
    let rate = (portal_calls(stage).await - before) / MINUTE.as_secs_f64();
    assert_eq!(
        stage.world.sql("select count(*) from resources where health = 'pending'").await,
        PENDING.to_string()
    );
    report::alone(
        "API requests for 200 pending resources, in their second minute",
        rate,
        "/s",
        Some(Goal::AtMost(5.0)),
    );
}

async fn portal_calls(stage: &Stage) -> f64 {
    calls(&stage.world.kubectl.run("get --raw=/metrics").await, "portal")
}

pub async fn idle(stage: &Stage) {
    let programs = [("portal", portal(stage)), ("controller", &stage.controller)];
    let read = async || {
        let metrics = stage.world.kubectl.run("get --raw=/metrics").await;
        programs.map(|(name, process)| (processor_seconds(process), calls(&metrics, name)))
    };
    tokio::time::sleep(SETTLING).await;
    let (before, began) = (read().await, Instant::now());
    tokio::time::sleep(MINUTE).await;
    let (after, took) = (read().await, began.elapsed().as_secs_f64());
    for (((name, _), before), after) in programs.iter().zip(before).zip(after) {
        let share = (after.0 - before.0) / took * 100.0;
        report::alone(&format!("The idle {name}'s share of a core"), share, "%", Some(Goal::AtMost(0.5)));
        let what = format!("The idle {name}'s API requests in a minute, other than watches and leases");
        report::alone(&what, after.1 - before.1, "", Some(Goal::AtMost(0.0)));
    }
}

fn processor_seconds(process: &Process) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", process.id())).unwrap();
    // In user mode and in the kernel, in hundredths.
    stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<f64>().unwrap() / 100.0).sum()
}

/// As the API server has counted them, under a schema of `flows.yaml`.
fn calls(metrics: &str, program: &str) -> f64 {
    let series =
        format!("apiserver_flowcontrol_dispatched_requests_total{{flow_schema=\"automat-{program}\"");
    let line = metrics.lines().find(|line| line.starts_with(&series)).expect("no call was ever counted");
    line.rsplit(' ').next().unwrap().parse().unwrap()
}

/// The heaviest of the main pages, as a browser with an empty cache gets it.
pub async fn page_weight(stage: &Stage) {
    let admin = stage.world.visitor("admin").await;
    let asset = regex::Regex::new(r##""(/static/[^"#]+)"##).unwrap();
    let resource = admin.get("/resources?limit=1").await.json["items"][0]["id"].clone();
    let (resource, mut heaviest) = (format!("/resources/{}", text(&resource)), 0);
    for path in [
        "/",
        "/offerings",
        "/offerings/database",
        "/resources",
        &resource,
        "/requests",
        "/audit",
        "/admin",
        "/reference",
    ] {
        let (page, mut weight) = (admin.page(path).await, 0);
        let assets = asset.captures_iter(&page.text).map(|found| found.get(1).unwrap().as_str());
        for address in assets.chain([path]).collect::<std::collections::BTreeSet<_>>() {
            weight +=
                stage.send(admin.build(Method::GET, address).header("accept-encoding", "gzip")).await.len();
        }
        heaviest = heaviest.max(weight);
    }
    let what = "The heaviest page with all its assets, compressed";
    report::alone(what, heaviest as f64 / 1000.0, " KB", Some(Goal::AtMost(100.0)));
}
