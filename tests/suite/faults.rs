//! Two portals and two controllers under steady use, while things break. See `docs/operators/reliability.md`.

use std::{
    collections::BTreeMap,
    sync::{
        Mutex,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::SliceRandom};
use reqwest::Method;
use tokio::time::sleep;

use crate::support::*;

tests![nothing_is_lost_or_done_twice];

const USERS: usize = 8;
/// These wait for backups and restores, while the others keep requests flowing.
const DATABASE_USERS: usize = 3;
const STACK_USERS: usize = 2;

const WIDGET: &str = "{exposeSpec: true, approvals: [{when: inputs.size >= 100}], health: {ready: 'true'}, outputs: [{name: size, expr: object.spec.size}]}";
/// The second component gets its size from the first one's output.
const STACK: &str = "
target: null
fields: [{name: size, type: integer}]
components:
  - {name: a, offering: widget-WORLD, inputs: {size: inputs.size}}
  - {name: b, offering: widget-WORLD, inputs: {size: components.a.outputs.size % 100}}";

#[derive(Clone, Copy, Debug, strum::VariantArray)]
enum Fault {
    KillPortal,
    KillController,
    FreezeObserver,
    FreezeController,
    RestartPostgres,
    PromoteStandby,
    RestartApiServer,
    CutDatabase,
    StallDatabase,
    CutCluster,
    StallCluster,
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

/// The users, and what they have been told.
struct Load<'a> {
    world: &'a World,
    urls: [String; 2],
    widget: String,
    stack: String,
    seed: u64,
    lives: AtomicU64,
    is_calm: AtomicBool,
    /// How each accepted request ended, by id.
    ended: Mutex<BTreeMap<String, String>>,
    /// The spec and generation of each widget that should exist, and the spec's size of each database.
    wanted: Mutex<BTreeMap<String, (Value, u64)>>,
    /// The requests that each stack should have submitted, in order.
    rolled_out: Mutex<BTreeMap<String, String>>,
    /// How many deleted databases have been restored, with every row.
    restored: AtomicU64,
}

impl Load<'_> {
    /// As a careful client does it: again with the same key, at either portal, until there is an answer.
    async fn call(&self, client: &Client, method: Method, path: &str, body: Value) -> (u16, Value) {
        let key = rand::random::<u64>().to_string();
        let mut patience = Patience::lasting(300);
        loop {
            let call = client
                .at(&self.urls[rand::random_range(0..2)])
                .build(method.clone(), &format!("/api/v1{path}"))
                .timeout(Duration::from_secs(5));
            let call =
                if method == Method::GET { call } else { call.header("idempotency-key", &key).json(&body) };
            let answer = async {
                let reply = call.send().await?;
                reqwest::Result::Ok((reply.status().as_u16(), reply.json::<Value>().await?))
            }
            .await;
            match answer {
                // A portal that has just started may not have checked the catalog yet.
                Ok((status, json))
                    if status != 503
                        && !json["code"].as_str().is_some_and(|code| code.ends_with("_not_ready")) =>
                {
                    return (status, json);
                }
                _ => assert!(patience.wait().await, "{method} {path}: {answer:?}"),
            }
        }
    }

    async fn wait_for(&self, path: &str, field: &str, wanted: &str) {
        let mut patience = Patience::lasting(300);
        loop {
            let (status, seen) = self.call(&self.world.admin, Method::GET, path, Value::Null).await;
            assert!(status == 200 && seen["state"] != "failed", "{seen}");
            if seen[field] == wanted {
                return;
            }
            assert!(patience.wait().await, "never {wanted}: {seen}");
        }
    }

    /// Makes a request, has it decided if it needs that, and waits for its end. Gives it if it was delivered.
    async fn ask(&self, method: Method, path: &str, body: Value, verdict: Option<&str>) -> Option<Value> {
        let (status, request) = self.call(&self.world.member, method, path, body).await;
        assert_eq!(status, 202, "{request}");
        if let Some(verdict) = verdict {
            assert_eq!(request["state"], "awaiting_approval");
            // 409 is the answer to a repeat whose first answer was lost.
            let (status, answer) = self
                .call(
                    &self.world.approver,
                    Method::POST,
                    &at(&request, verdict),
                    json!({"comment": "Decided"}),
                )
                .await;
            assert!([200, 409].contains(&status), "{answer}");
        }
        let end = if verdict == Some("reject") { "rejected" } else { "delivered" };
        self.wait_for(&at(&request, ""), "state", end).await;
        self.ended.lock().unwrap().insert(text(&request["id"]).into(), end.into());
        (end == "delivered").then_some(request)
    }

    /// Runs SQL as a database's owner, once the database is ready and until it answers.
    async fn in_database(&self, resource: &str, statements: &str) -> String {
        let mut patience = Patience::lasting(300);
        loop {
            let (_, credentials) = self
                .call(&self.world.member, Method::POST, &format!("{resource}/credentials"), json!({}))
                .await;
            let outcome = match credentials["uri"].as_str() {
                Some(uri) => sql(uri, statements).await,
                None => Err(credentials.to_string()),
            };
            match outcome {
                Ok(answer) => return answer,
                Err(error) => assert!(patience.wait().await, "{resource}: {error}"),
            }
        }
    }

    /// Adds rows until there are `count`. Repeating that is harmless.
    async fn fill(&self, resource: &str, count: usize) {
        let rows = format!("insert into t select generate_series(1, {count}) on conflict do nothing");
        self.in_database(resource, &format!("create table if not exists t (n int primary key); {rows}"))
            .await;
    }

    /// Restores a deleted database from its last backup, and checks that it has every row.
    async fn restore(&self, name: &str, resource: &str, rows: usize) {
        self.wait_for(resource, "health", "deleted").await;
        let mut patience = Patience::lasting(300);
        let backup = loop {
            let (_, tree) =
                self.call(&self.world.member, Method::GET, &format!("{resource}/tree"), Value::Null).await;
            let mut backups = tree["related"][0]["items"].as_array().into_iter().flatten();
            match backups.find(|backup| {
                text(&backup["name"]).contains("-last-") && backup["outputs"]["verified"].is_string()
            }) {
                Some(last) => break last["name"].clone(),
                None => assert!(patience.wait().await, "{name} has no verified last backup: {tree}"),
            }
        };
        let copy = format!("{name}-copy");
        let order = self.world.order("database", &copy, json!({"from_backup": backup}));
        let request = self.ask(Method::POST, "/requests", order, None).await.unwrap();
        self.wanted.lock().unwrap().insert(copy, (json!("small"), 1));
        assert_eq!(
            self.in_database(&resource_of(&request), "select count(*) from t").await,
            rows.to_string(),
            "{name}"
        );
        self.restored.fetch_add(1, Relaxed);
    }

    async fn life_of_a_stack(&self) {
        let number = self.lives.fetch_add(1, Relaxed);
        let name = format!("s{number}");
        let order = self.world.order(&self.stack, &name, json!({"size": 1}));
        let stack = resource_of(&self.ask(Method::POST, "/requests", order, None).await.unwrap());
        self.wait_for(&stack, "health", "ready").await;
        self.ask(Method::PATCH, &stack, json!({"inputs": {"size": 102}}), Some("approve")).await;
        self.wait_for(&stack, "health", "ready").await;
        let mut steps = vec!["create a", "create b", "update a", "update b"];
        if number.is_multiple_of(2) {
            self.ask(Method::DELETE, &stack, json!({}), None).await;
            self.wait_for(&stack, "health", "deleted").await;
            steps.extend(["delete b", "delete a"]);
        } else {
            self.wanted
                .lock()
                .unwrap()
                .extend([(format!("{name}-a"), (json!(102), 2)), (format!("{name}-b"), (json!(2), 2))]);
        }
        self.rolled_out.lock().unwrap().insert(name, steps.join(", "));
    }

    async fn one_life(&self, is_database: bool) {
        let number = self.lives.fetch_add(1, Relaxed);
        let mut random = StdRng::seed_from_u64(self.seed << 32 | number);
        let (offering, name) = (if is_database { "database" } else { &self.widget }, format!("r{number}"));
        let mut resource = None::<String>;
        for step in 0..3 {
            let verdict = [None, None, Some("approve"), Some("reject")][random.random_range(0..4)];
            let (size, verdict) = match is_database {
                true => (
                    json!(["small", "large", "medium"][step]),
                    (step == 1).then(|| verdict.unwrap_or("approve")),
                ),
                false => (json!(step + if verdict.is_some() { 100 } else { 1 }), verdict),
            };
            let inputs = json!({"size": size});
            let delivered = match &resource {
                None => {
                    self.ask(Method::POST, "/requests", self.world.order(offering, &name, inputs), verdict)
                        .await
                }
                Some(resource) => self.ask(Method::PATCH, resource, json!({"inputs": inputs}), verdict).await,
            };
            if let Some(request) = delivered {
                resource = Some(resource_of(&request));
                let mut wanted = self.wanted.lock().unwrap();
                let generation = wanted.get(&name).map_or(0, |(_, generation)| *generation);
                wanted.insert(name.clone(), (size, generation + 1));
            }
        }
        let Some(resource) = resource else { return };
        let rows = random.random_range(2..5000);
        if is_database {
            // The rows after this backup are only in the last one.
            self.fill(&resource, rows / 2).await;
            self.ask(Method::POST, &format!("{resource}/actions/back-up"), json!({}), None).await;
            self.fill(&resource, rows).await;
        }
        if random.random_bool(if is_database { 0.8 } else { 0.6 }) {
            self.ask(Method::DELETE, &resource, json!({}), None).await;
            self.wanted.lock().unwrap().remove(&name);
            if is_database {
                self.restore(&name, &resource, rows).await;
            }
        }
    }
}

async fn nothing_is_lost_or_done_twice() {
    let (seed, faults, requests) =
        (setting("FAULT_SEED", 1), setting("FAULTS", 11), setting("FAULT_REQUESTS", 60));
    let backends = Shared::start().await;
    let mut world = World::unstarted_on(&backends).await;
    // The portal's database has a server of its own, which can fail over. The tenants' stays where it is.
    let mut primary = Postgres::start(18).await;
    world.set("AUTOMAT_WRITES_PER_MINUTE", "0");
    let (cluster, database) = (world.cluster_through_proxy().await, world.move_database_to(&primary).await);
    world.start().await;
    world.define_widget("{type: object, properties: {size: {type: integer}}}").await;
    let widget = world.offer("widget", WIDGET).await;
    let stack = world.offer("stack", STACK).await;
    backends.kill_controller().await;
    let urls = [world.url.clone(), format!("http://127.0.0.1:{}", free_port())];
    let mut portals = [world.portal.take().unwrap(), world.replica(&urls[1]).await];
    let mut controllers = [backends.controller(&[]), backends.controller(&[])];
    let load = Load {
        world: &world,
        urls,
        widget,
        stack,
        seed,
        lives: 0.into(),
        is_calm: false.into(),
        ended: Mutex::default(),
        wanted: Mutex::default(),
        rolled_out: Mutex::default(),
        restored: 0.into(),
    };

    let (began, mut takeovers, mut failovers) = (Instant::now(), Vec::new(), Vec::new());
    let users = futures::future::join_all((0..USERS).map(async |user| {
        while !load.is_calm.load(Relaxed) || (load.ended.lock().unwrap().len() as u64) < requests {
            if user >= USERS - STACK_USERS {
                load.life_of_a_stack().await;
            } else {
                load.one_life(user < DATABASE_USERS).await;
            }
        }
    }));
    let havoc = async {
        let mut random = StdRng::seed_from_u64(seed);
        let mut plan: Vec<_> =
            <Fault as strum::VariantArray>::VARIANTS.iter().cycle().take(faults as usize).collect();
        plan.shuffle(&mut random);
        for fault in plan {
            // Each fault strikes while requests are getting through.
            let ended = load.ended.lock().unwrap().len();
            until!(load.ended.lock().unwrap().len() > ended + 2, "before {fault:?}");
            let (which, outage) =
                (random.random_range(0..2), Duration::from_millis(random.random_range(300..5000)));
            match fault {
                Fault::KillPortal => {
                    portals[which].stop(Signal::SIGKILL).await;
                    portals[which] = world.replica(&load.urls[which]).await;
                }
                Fault::KillController => {
                    controllers[which].stop(Signal::SIGKILL).await;
                    controllers[which] = backends.controller(&[]);
                }
                Fault::FreezeObserver => {
                    takeovers.push(freeze_leader(&portals, "Observing", "Not observing").await)
                }
                Fault::FreezeController => {
                    _ = freeze_leader(&controllers, "Holding the lease", "Lost the lease").await
                }
                Fault::RestartPostgres => {
                    kill(backend(&backends, "postgres").await, Signal::SIGQUIT).unwrap();
                    primary.crash().await;
                }
                Fault::PromoteStandby => {
                    let standby = primary.synchronous_standby().await;
                    database.move_to(&standby.address());
                    let failed = Instant::now();
                    standby.as_superuser("postgres", "select pg_promote()").await;
                    let promoted_at = standby.as_superuser("portal", "select now()").await;
                    let has_recovered = format!(
                        "select count(*) > 0 from requests where state = 'delivered' and finished_at > '{promoted_at}'"
                    );
                    until!(standby.as_superuser("portal", &has_recovered).await == "t");
                    failovers.push(failed.elapsed());
                    std::mem::replace(&mut primary, standby).stop().await;
                }
                Fault::RestartApiServer => {
                    kill(backend(&backends, "kube-apiserver").await, Signal::SIGKILL).unwrap()
                }
                Fault::CutDatabase | Fault::StallDatabase | Fault::CutCluster | Fault::StallCluster => {
                    let link = if matches!(fault, Fault::CutCluster | Fault::StallCluster) {
                        &cluster
                    } else {
                        &database
                    };
                    if matches!(fault, Fault::CutCluster | Fault::CutDatabase) {
                        link.cut()
                    } else {
                        link.stall()
                    }
                    sleep(outage).await;
                    link.restore();
                }
            }
            until!(
                sql(&backends.superuser_url(), "select").await.is_ok()
                    && sql(&primary.superuser_url("portal"), "select").await.is_ok()
                    && world.kubectl.try_run("get --raw=/readyz").await.is_ok()
            );
        }
        load.is_calm.store(true, Relaxed);
    };
    tokio::join!(users, havoc);

    let (ended, wanted) = (load.ended.into_inner().unwrap(), load.wanted.into_inner().unwrap());
    let stored = async |query: &str| {
        serde_json::from_str::<Value>(
            &world
                .sql(&format!(
                    "select coalesce(json_object_agg(a, b), '{{}}')::text from ({query}) found (a, b)"
                ))
                .await,
        )
        .unwrap()
    };
    assert_eq!(
        stored("select id, state from requests where not terms ? 'stack'").await,
        json!(ended),
        "the portal has exactly the accepted requests"
    );
    let rolled_out = load.rolled_out.into_inner().unwrap();
    let by_stacks = "select s.name, string_agg(q.operation || ' ' || r.component, ', ' order by q.id)
                     from requests q join resources r on r.id = q.resource_id join resources s on s.id = r.parent_id group by 1";
    assert_eq!(stored(by_stacks).await, json!(rolled_out), "each component had each request once");
    assert!(!rolled_out.is_empty());
    let ends = stored("select request_id, string_agg(replace(action, 'request.', ''), ' ') from audit where request_id in (select id from requests where not terms ? 'stack') and action in ('request.delivered', 'request.rejected', 'request.failed') group by 1").await;
    assert_eq!(ends, json!(ended), "each ended once");

    // A generation counts changes to the spec, so one that was rejected or repeated would show in it.
    let in_cluster = async || {
        let listed =
            world.kubectl.get(&format!("databases,widgets.{}.example.com --all-namespaces", world.id)).await;
        let objects = listed["items"].as_array().unwrap().iter();
        objects
            .map(|object| {
                (
                    text(&object["metadata"]["name"]).to_owned(),
                    (object["spec"]["size"].clone(), object["metadata"]["generation"].as_u64().unwrap()),
                )
            })
            .collect::<BTreeMap<_, _>>()
    };
    // A last backup that an outage broke is tried again only after a minute.
    let mut patience = Patience::lasting(300);
    while in_cluster().await != wanted {
        let databases = world.kubectl.run("get databases --all-namespaces").await;
        assert!(patience.wait().await, "{:?} instead of {wanted:?}\n{databases}", in_cluster().await);
    }
    let sizes = json!(wanted.iter().map(|(name, (size, _))| (name, size)).collect::<BTreeMap<_, _>>());
    until!(
        stored("select name, inputs -> 'size' from resources where phase <> 'deleted' and not is_stack")
            .await
            == sizes
    );
    until!(stored("select name, health from resources where offering = 'database' and health not in ('ready', 'deleted')").await == json!({}));
    let mut tenants: Vec<_> = each(&world.kubectl.get("databases --all-namespaces").await, "status")
        .iter()
        .map(|status| text(&status["database"]).to_owned())
        .collect();
    tenants.sort();
    for (catalog, name) in [("pg_database", "datname"), ("pg_roles", "rolname")] {
        let query = format!(
            "select string_agg({name}, ' ' order by {name}) from {catalog} where {name} !~ '^(pg_.*|postgres|template.|automat|automat_admin|{})$'",
            world.id
        );
        // A scratch database goes when its verification ends, or at the next check of its server.
        until!(
            backends.as_superuser(&query).await == tenants.join(" "),
            "{}",
            backends.as_superuser(&query).await
        );
    }
    let restored = load.restored.load(Relaxed);
    assert!(restored > 0);
    assert_eq!(world.miscounted().await, "");
    let (code, verdict) = world.cli(&["audit", "verify"]).await;
    assert_eq!(code, 0, "{verdict}");
    println!(
        "Seed {seed}: {} requests, {restored} restores, {} stacks and {faults} faults in {:.0?}. The slowest of {} takeovers from a frozen observer took {:.1?}. After {} promotions, the next delivery came within {:.1?}. {verdict}",
        ended.len(),
        rolled_out.len(),
        began.elapsed(),
        takeovers.len(),
        takeovers.iter().max().copied().unwrap_or_default(),
        failovers.len(),
        failovers.iter().max().copied().unwrap_or_default()
    );
    primary.stop().await;
    backends.stop().await;
}

/// Freezes whichever of the two leads until the other does, and lets it go on. Gives how long that took.
async fn freeze_leader(pair: &[Process; 2], began: &str, ended: &str) -> Duration {
    let leads = |process: &Process| {
        let log = process.log();
        log.rfind(began) > log.rfind(ended)
    };
    until!(leads(&pair[0]) != leads(&pair[1]));
    let (leader, other) = if leads(&pair[0]) { (&pair[0], &pair[1]) } else { (&pair[1], &pair[0]) };
    leader.signal(Signal::SIGSTOP);
    let frozen = Instant::now();
    until!(leads(other));
    leader.signal(Signal::SIGCONT);
    frozen.elapsed()
}

/// A child of this test's own `automat dev`, which starts it again when it ends.
async fn backend(backends: &Shared, program: &str) -> Pid {
    let threads = std::fs::read_dir(format!("/proc/{}/task", backends.dev_id().await)).unwrap();
    let children: String = threads
        .filter_map(|thread| std::fs::read_to_string(thread.ok()?.path().join("children")).ok())
        .collect();
    let is_it = |id: &&str| {
        std::fs::read_to_string(format!("/proc/{id}/comm")).is_ok_and(|name| name.trim() == program)
    };
    Pid::from_raw(children.split_whitespace().find(is_it).unwrap().parse().unwrap())
}
