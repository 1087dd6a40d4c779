//! Measures a release build on the real backends. `docs/performance.md` has the method and the figures.

// The tests' own way of starting things, of which only a part is needed here.
#[allow(dead_code, unused_imports, unused_macros)]
#[macro_use]
#[path = "../../tests/suite/support/mod.rs"]
mod support;

mod delivery;
mod footprint;
mod growth;
mod lists;
mod report;
mod stage;
mod status;

use nix::sys::resource::{Resource, getrlimit, setrlimit};

use crate::stage::Stage;

#[tokio::main]
async fn main() {
    // A thousand streams take more files than many systems allow at first.
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    setrlimit(Resource::RLIMIT_NOFILE, most, most).unwrap();
    let chosen: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let wants = |part: &str| chosen.is_empty() || chosen.iter().any(|name| name == part);
    assert!(wants("growth") || wants("live"), "the parts are growth and live");

    let mut stage = Stage::set().await;
    report::begin();
    if wants("growth") {
        growth::measure(&stage).await;
    }
    if wants("live") {
        stage.open().await;
        delivery::latency(&stage).await;
        delivery::throughput(&stage).await;
        status::make_all_ready(&stage).await;
        status::latency(&stage).await;
        footprint::add_built_in_resources(&stage).await;
        lists::rates(&stage).await;
        footprint::page_weight(&stage).await;
        footprint::memory(&stage, "Peak memory through all of the above", 64.0);
        footprint::restart(&mut stage).await;
        footprint::memory(&stage, "Peak memory of a start and a relist", 64.0);
        footprint::idle(&stage).await;
        status::latency_in_a_crowd(&stage).await;
        footprint::memory(&stage, "Peak memory with 1,000 streams", 128.0);
    }
    stage.strike().await;
}
