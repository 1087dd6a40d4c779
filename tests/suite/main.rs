//! The one test binary. It drives the real program against one real control plane and PostgreSQL.
//! Each test has its own portal process, database, teams and namespaces; see `support::World`.

#[macro_use]
mod support;

mod actions;
mod admin;
mod admission;
mod adoption;
mod api;
mod approvals;
mod audit;
mod authoring;
mod backups;
mod boundaries;
mod browser;
mod catalog;
mod changes;
mod checks;
mod cli_login;
mod client;
mod cluster_scoped;
mod clusters;
mod company;
mod contract;
mod corpus;
mod costs;
mod databases;
mod dead_ends;
mod delivery;
mod dev;
mod differential;
mod drafts;
mod drift;
mod end_to_end;
mod environments;
mod every_route;
mod evolution;
mod failover;
mod faults;
mod forms;
mod git;
mod health;
mod install;
mod layout;
mod lifetimes;
mod limits;
mod logins;
mod manual;
mod mcp;
mod notifications;
mod observation;
mod operation;
mod ownership;
mod parsers;
mod platform_policies;
mod policy;
mod previews;
mod promotion;
mod publishing;
mod recovery;
mod release;
mod requests;
mod round_trip;
mod secret_inputs;
mod servers;
mod shipped;
mod sign_in;
mod stacks;
mod stages;
mod status;
mod streams;
mod tokens;
mod totals;
mod verification;
mod versions;
mod web_app;
mod workers;
mod workloads;

use std::{process::ExitCode, sync::LazyLock, time::Duration};

use libtest_mimic::{Arguments, Trial};
use support::{Need, Test};
use tokio::{runtime::Runtime, sync::RwLock};

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
/// The tests on the node hold this, and the others wait for it, since starting their backends takes every core.
static NODE: RwLock<()> = RwLock::const_new(());

fn main() -> ExitCode {
    let mut arguments = Arguments::from_args();
    // Tests mostly wait, so more of them than there are cores can run at once.
    arguments.test_threads.get_or_insert(4);
    let tests: Vec<Test> = [
        // These come first and together, so that they share one node.
        end_to_end::tests(),
        faults::tests(),
        failover::tests(),
        install::tests(),
        release::tests(),
        contract::tests(),
        publishing::tests(),
        operation::tests(),
        limits::tests(),
        parsers::tests(),
        dev::tests(),
        manual::tests(),
        shipped::tests(),
        shipped::chart::tests(),
        shipped::crossplane::tests(),
        shipped::fixes::tests(),
        shipped::postgres::tests(),
        shipped::routes::tests(),
        previews::tests(),
        servers::tests(),
        api::tests(),
        clusters::tests(),
        stacks::tests(),
        stages::tests(),
        platform_policies::tests(),
        ownership::tests(),
        costs::tests(),
        git::tests(),
        corpus::tests(),
        client::tests(),
        notifications::tests(),
        checks::tests(),
        status::tests(),
        streams::tests(),
        health::tests(),
        forms::tests(),
        authoring::tests(),
        evolution::tests(),
        secret_inputs::tests(),
        cluster_scoped::tests(),
        differential::tests(),
        round_trip::tests(),
        environments::tests(),
        web_app::tests(),
        databases::tests(),
        backups::tests(),
        verification::tests(),
        promotion::tests(),
        recovery::tests(),
        logins::tests(),
        browser::tests(),
        drafts::tests(),
        every_route::forms::tests(),
        dead_ends::tests(),
        company::tests(),
        boundaries::tests(),
        catalog::tests(),
        delivery::tests(),
        requests::tests(),
        sign_in::tests(),
        tokens::tests(),
        workloads::tests(),
        cli_login::tests(),
        mcp::tests(),
        policy::tests(),
        approvals::tests(),
        audit::tests(),
        admin::tests(),
        totals::tests(),
        changes::tests(),
        versions::tests(),
        observation::tests(),
        drift::tests(),
        adoption::tests(),
        admission::tests(),
        workers::tests(),
        layout::tests(),
        actions::tests(),
        lifetimes::tests(),
        every_route::tests(),
    ]
    .into_iter()
    .flatten()
    .collect();
    // The long fault test takes as long as it is asked to.
    let time_limit = Duration::from_secs(if std::env::var_os("FAULTS").is_some() { 86_400 } else { 1800 });
    let mut not_run = std::collections::BTreeMap::<_, Vec<_>>::new();
    let trials = tests.into_iter().map(|test| {
        let lacking = test.needs.iter().find_map(|need| need.lacking());
        let is_on_node = test.needs.iter().any(|need| matches!(need, Need::Node));
        let trial = Trial::test(test.name.clone(), move || {
            let _node = is_on_node.then(|| NODE.blocking_read());
            if !is_on_node {
                drop(NODE.blocking_write());
            }
            // On the runtime's own threads, since a child process ends with the thread that started it.
            let outcome = RUNTIME
                .block_on(RUNTIME.spawn(async move { tokio::time::timeout(time_limit, (test.run)()).await }));
            Ok(outcome.map_err(|_| "see the panic above")?.map_err(|_| "it took too long")?)
        });
        if let Some(lacking) = lacking.filter(|_| !arguments.is_filtered_out(&trial)) {
            not_run.entry(lacking).or_default().push(trial.name().to_owned());
        }
        trial.with_ignored_flag(lacking.is_some())
    });
    let trials = trials.collect();
    let conclusion = libtest_mimic::run(&arguments, trials);
    RUNTIME.block_on(support::shut_down());
    for (lacking, names) in not_run.iter().filter(|_| !arguments.list) {
        println!("{} tests DID NOT RUN, because {lacking}:\n  {}", names.len(), names.join("\n  "));
    }
    // The corpus is not part of the project, so only a lacking program counts against CI.
    if std::env::var_os("AUTOMAT_TEST_ALL").is_some()
        && not_run.keys().any(|lacking| lacking.contains("PATH"))
    {
        ExitCode::FAILURE
    } else {
        conclusion.exit_code()
    }
}
