//! Measures a release build on the real backends. `docs/operators/performance.md` has the method and the figures.

// The tests' own way of starting things, of which only a part is needed here.
#[allow(dead_code, unused_imports, unused_macros)]
#[macro_use]
#[path = "../../tests/suite/support/mod.rs"]
mod support;

mod company;
mod delivery;
mod footprint;
mod growth;
mod lists;
mod report;
mod stage;
mod status;

use nix::sys::resource::{Resource, getrlimit, setrlimit};

use crate::{company::Size, stage::Stage};

#[tokio::main]
async fn main() {
    // A thousand streams take more files than many systems allow at first.
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    setrlimit(Resource::RLIMIT_NOFILE, most, most).unwrap();
    let chosen: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let wants = |part: &str| chosen.is_empty() || chosen.iter().any(|name| name == part);
    assert!(["growth", "small", "large"].into_iter().any(wants), "the parts are growth, small and large");

    footprint::evict_binary();
    report::describe_machine();
    if wants("growth") {
        let stage = Stage::set(Size::Small).await;
        report::begin("A history ten times as long");
        growth::measure(&stage).await;
        stage.strike().await;
    }
    for (part, size, memory_goal) in [("small", Size::Small, 64.0), ("large", Size::Large, 96.0)] {
        if !wants(part) {
            continue;
        }
        let mut stage = Stage::set(size).await;
        stage.open().await;
        report::begin(&format!("The {part} company"));
        delivery::latency(&stage).await;
        delivery::throughput(&stage).await;
        status::make_all_ready(&stage).await;
        status::latency(&stage).await;
        stage.company.add_other_resources(&stage.world).await;
        lists::rates(&stage).await;
        footprint::page_weight(&stage).await;
        footprint::memory(&stage, "Peak memory through all of the above", memory_goal);
        footprint::restart(&mut stage, memory_goal).await;
        footprint::idle(&stage).await;
        if size == Size::Small {
            status::latency_in_a_crowd(&stage).await;
            footprint::memory(&stage, "Peak memory with 1,000 streams", 128.0);
        } else {
            footprint::pending(&stage).await;
        }
        stage.strike().await;
    }
}
