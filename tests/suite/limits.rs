//! What one caller may ask, and input that no honest client sends.

use automat::catalog::expr::{Expr, Scope};
use futures::{FutureExt, StreamExt, stream::FuturesUnordered};
use reqwest::Method;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::support::*;

tests![
    each_caller_has_their_own_allowance,
    hostile_input_is_a_client_error,
    expressions_and_aliases_are_bounded,
    slow_rules_hold_up_nothing_else,
    refusals_leave_memory_flat,
    large_inputs_take_little_memory,
    large_objects_take_little_memory,
];

async fn each_caller_has_their_own_allowance() {
    let mut world = World::unstarted().await;
    world.set("AUTOMAT_WRITES_PER_MINUTE", "2");
    world.set("AUTOMAT_STREAMS_PER_CALLER", "2");
    world.start().await;
    let events = format!("{}/events", world.deliver("database", "one", json!({})).await);
    world.try_request("database", "two", json!({})).await.expect(202);
    let refusal = world.try_request("database", "three", json!({})).await;
    assert!((1..=31).contains(&refusal.header("retry-after").parse::<u8>().unwrap()));
    refusal.expect_problem(429, "too_many_writes");
    world.approver.post("/requests", world.order("database", "three", json!({}))).await.expect(202);

    let open =
        async |client: &Client| client.build(Method::GET, &format!("/api/v1{events}")).send().await.unwrap();
    let (first, _second) = (open(&world.member).await, open(&world.member).await);
    assert_eq!(open(&world.approver).await.status(), 200);
    world.member.get(&events).await.expect_problem(429, "too_many_streams");
    drop(first);
    until!(open(&world.member).await.status() == 200);
}

async fn hostile_input_is_a_client_error() {
    let world = World::new().await;
    let stall = async |sent: String| {
        let mut socket = tokio::net::TcpStream::connect(&world.settings["AUTOMAT_LISTEN"]).await.unwrap();
        socket.write_all(sent.as_bytes()).await.unwrap();
        let mut answer = String::new();
        _ = socket.read_to_string(&mut answer).await;
        answer
    };
    let head = format!(
        "POST /api/v1/requests HTTP/1.1\r\nHost: portal\r\nAuthorization: Bearer {}\r\n",
        world.settings["AUTOMAT_TOKEN"]
    );
    let (headless, bodiless) =
        tokio::join!(stall(head.clone()), stall(format!("{head}Content-Length: 9\r\n\r\n{{")));
    assert_eq!(headless, "");
    assert_has(bodiless, "too_slow");

    let resource = world.deliver("database", "orders", json!({})).await;
    let lists = [
        "/requests",
        "/resources",
        "/audit",
        "/tokens",
        "/people",
        "/notifications",
        &format!("{resource}/timeline"),
        &format!("{resource}/revisions"),
    ];
    for list in lists {
        for query in [
            "after=%00",
            "after=%ff",
            "after=1e999",
            "after=99999999999999999999999",
            "after='--",
            "limit=99999999999999999999",
        ] {
            let reply = world.admin.get(&format!("{list}?{query}")).await;
            assert!((400..500).contains(&reply.status), "{list}?{query}: {}", reply.text);
        }
    }
    for name in ["%00", "%ff", "a%00b"] {
        for path in [
            format!("/api/v1/offerings/{name}"),
            format!("/offerings/{name}"),
            format!("/admin/offerings/{name}/behind"),
            format!("/resources?q={name}"),
            format!("{resource}/actions/{name}"),
        ] {
            assert!((400..500).contains(&world.admin.page(&path).await.status), "{path}");
        }
    }
    let bodies: [(Vec<u8>, u16); 6] = [
        (b"{\"reason\": \"\xff\"}".into(), 400),
        (br#"{"reason": "\u0000"}"#.into(), 400),
        (br#"{"inputs": {}, "revision": 1e999}"#.into(), 400),
        (br#"{"inputs": {}, "revision": 99999999999999999999}"#.into(), 422),
        (format!("{{\"inputs\": {}{}}}", "[".repeat(65), "]".repeat(65)).into(), 400),
        (vec![b' '; (1 << 20) + 1], 413),
    ];
    for (body, status) in bodies {
        world.member.call(Method::PATCH, &resource, body).await.expect(status);
    }
    // A row's number is only its name, so a high one makes no long list.
    let form = world
        .member
        .page("/offerings/database")
        .await
        .form()
        .with("name", "far")
        .with("inputs.extensions.4000000000", "citext");
    assert!(world.member.press(&form, "review").await.status < 500);
    assert_has(
        world.member.post_form("/offerings/database", &[("open", ""); 10_001]).await.text,
        "at most 10000 fields",
    );
}

async fn expressions_and_aliases_are_bounded() {
    let outcome = |source: String| {
        let thread = std::thread::Builder::new().stack_size(32 << 20);
        let run = move || {
            Scope::default()
                .with("list", &json!(vec![1; 1000]))
                .value(&Expr::compile(&source)?)
                .map_err(|failure| failure.to_string())
        };
        thread.spawn(run).unwrap().join().unwrap()
    };
    assert_eq!(
        outcome("list.map(a, a + 1).all(b, lists.range(3).exists(c, c == b))".into()),
        Ok(json!(true))
    );
    assert_eq!(
        outcome("lists.range(30000).map(n, {'n': n}).filter(m, m.n >= 0).size()".into()),
        Ok(json!(30000))
    );
    for (source, complaint) in [
        ("list.map(a, list.filter(b, false))".into(), "more than 100000 turns"),
        ("list.exists_one(a, list.map(b, b) == [])".into(), "more than 100000 turns"),
        (format!("'{}'", "a".repeat(9000)), "longer than 8192"),
        (format!("{}1{}", "(".repeat(200), ")".repeat(200)), "ecursion"),
        (format!("1{}", "+1".repeat(4000)), "ecursion"),
        ("list.all(a, list.all(b, list.all(c, true)))".into(), "more than 100000 turns"),
        ("[lists.range(40000)].all(l, l.all(x, l.sort().size() > 0))".into(), "more than 2 s"),
        ("{'a': [lists.range(999999)]}".into(), "more than 100000 turns"),
    ] {
        assert_has(outcome(source).unwrap_err(), complaint);
    }
    let laughs = |levels: usize| {
        let lines: String = (1..=levels)
            .map(|level| {
                format!("l{level}: &l{level} [{}]\n", vec![format!("*l{}", level - 1); 9].join(", "))
            })
            .collect();
        automat::catalog::yaml::parse(&format!("l0: &l0 ha\n{lines}"))
    };
    assert_eq!(laughs(2).unwrap()["l2"][8][8], "ha");
    assert_has(laughs(5).unwrap_err().to_lowercase(), "alias");
}

/// The portal's peak memory, without the pages of its program file, which are many in an unoptimised build.
fn peak_in_mib(world: &World) -> u64 {
    let status =
        std::fs::read_to_string(format!("/proc/{}/status", world.portal.as_ref().unwrap().id())).unwrap();
    let read = |name| {
        let line = status.lines().find(|line| line.starts_with(name)).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() / 1024
    };
    read("VmHWM") - read("RssFile")
}

#[track_caller]
fn assert_small(world: &World, after: &str) {
    let peak = peak_in_mib(world);
    println!("The portal's peak memory was {peak} MiB after {after}.");
    assert!(peak < 128, "{peak} MiB after {after}");
}

async fn under_memory_cap() -> World {
    let mut world = World::unstarted().await;
    let cap = MemoryCap::new(&world.id, 128);
    world.memory_cap =
        cap.inspect_err(|error| println!("The portal's memory is measured, but NOT CAPPED: {error}")).ok();
    world.start().await;
    world
}

const LISTS: &str = "{type: object, properties: {numbers: {type: array, items: {type: integer}}, texts: {type: array, items: {type: string}},
    documents: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}}}";

async fn slow_rules_hold_up_nothing_else() {
    let world = World::new().await;
    world.define_widget(LISTS).await;
    let endless = "inputs.numbers.all(a, inputs.numbers.all(b, inputs.numbers.sort().size() > 0))";
    let unique = "inputs.numbers.distinct().size() == inputs.numbers.size()";
    let offer = async |name, rule| {
        world
            .offer(name, &format!("{{exposeSpec: true, rules: [{{expr: '{rule}', message: Repeated.}}]}}"))
            .await
    };
    let (endless, unique) = (offer("endless", endless).await, offer("unique", unique).await);
    let dry_run = async |offering: &str, numbers: Vec<i32>| {
        world
            .member
            .post("/requests?dry_run=true", world.order(offering, "a", json!({"numbers": numbers})))
            .await
    };
    let many = || (0..2000).collect::<Vec<_>>();
    dry_run(&unique, many()).await.expect(200);
    assert_has(dry_run(&unique, [many(), vec![7]].concat()).await.text, "Repeated.");

    let mut running: FuturesUnordered<_> = (0..6).map(|_| dry_run(&endless, many())).collect();
    for _ in 0..2 {
        assert_has(running.next().await.unwrap().text, "4 other slow expressions are running");
    }
    assert_eq!(world.member.page("/healthz").await.status, 200);
    assert_has(dry_run(&unique, vec![1, 1]).await.text, "Repeated.");
    assert_has(dry_run(&unique, many()).await.text, "4 other slow expressions are running");
    assert!(running.next().now_or_never().is_none());
    while let Some(reply) = running.next().await {
        assert_has(reply.text, "it takes more than 2 s");
    }
    dry_run(&unique, many()).await.expect(200);
}

async fn large_inputs_take_little_memory() {
    let world = under_memory_cap().await;
    world.define_widget(LISTS).await;
    let offering = world
        .offer(
            "widget",
            "{exposeSpec: true, rules: [{expr: 'inputs.?numbers.orValue([]).map(n, n + 1).size() >= 0'}]}",
        )
        .await;

    let form = world.member.page(&format!("/offerings/{offering}?name=a")).await.form();
    let mut many_boxes = form.clone();
    let inflating = format!("{{a: &a [1{}], b: [*a{}]}}", ",1".repeat(90), ",*a".repeat(90));
    many_boxes.fields.extend((0..500).map(|row| (format!("inputs.documents.{row}"), inflating.clone())));
    assert_has(world.member.press(&many_boxes, "review").await.shown("#summary"), "too large in all");
    assert_small(&world, "500 YAML boxes");

    let form = world.member.press(&form, "yaml").await.form();
    for (yaml, complaint) in [
        (format!("texts: [&a {}{}]", "a".repeat(580_000), ", *a".repeat(99)), "too much text"),
        (format!("numbers: [1{}]", ",1".repeat(200_000)), "more than 20000 keys and values"),
    ] {
        let refused = world.member.press(&form.clone().with("yaml", &yaml), "review").await;
        assert_has(refused.shown("#summary"), complaint);
        assert_small(&world, complaint);
    }

    world
        .try_request(&offering, "a", json!({"texts": vec![1; 500_000]}))
        .await
        .expect_problem(400, "too_many_fields");
    let many = json!({"texts": vec![1; 200_000]});
    assert_eq!(world.member.press(&form.with("given", &many.to_string()), "review").await.status, 400);
    let refused = world.try_request(&offering, "a", json!({"texts": vec![1; 19_000]})).await.expect(422);
    assert_eq!(refused["errors"].as_array().unwrap().len(), 100);
    let order = world.order(&offering, "a", json!({"numbers": vec![1; 19_000]}));
    let dry_run = async || world.member.post("/requests?dry_run=true", order.clone()).await.expect(200);
    tokio::join!(dry_run(), dry_run());
    assert_small(&world, "two dry runs");

    world.pause(true).await;
    world.try_request(&offering, "a", json!({"numbers": vec![1; 19_000]})).await.expect(202);
    for number in 0..104 {
        world.try_request(&offering, &format!("a{number}"), json!({})).await.expect(202);
    }
    world
        .sql(
            "update requests q set (inputs, steps) = (a.inputs, a.steps) from requests a where a.name = 'a';
              update resources set inputs = (select inputs from requests limit 1)",
        )
        .await;
    for list in ["/requests", "/resources"] {
        let (mut count, mut next) = (0, Some(String::new()));
        while let Some(after) = next {
            let page = world.member.get(&format!("{list}?limit=500&after={after}")).await.expect(200);
            count += page["items"].as_array().unwrap().len();
            next = page["next"].as_str().map(Into::into);
        }
        assert_eq!(count, 105);
        assert_small(&world, list);
    }
}

async fn large_objects_take_little_memory() {
    let mut world = under_memory_cap().await;
    let free_form = "{type: object, x-kubernetes-preserve-unknown-fields: true}";
    world.define_widget(free_form).await;
    let offering = world.offer("widget", "{}").await;
    let resource = world.deliver(&offering, "own", json!({})).await;
    world.stop(nix::sys::signal::Signal::SIGTERM).await;
    let object = |number| {
        let metadata = json!({"name": format!("large-{number}"), "namespace": "default"});
        json!({"apiVersion": format!("{}.example.com/v1", world.id), "kind": "Widget", "metadata": metadata, "spec": {"numbers": vec![1; 75_000]}})
    };
    let file = world.folder.path().join("large.json");
    std::fs::write(&file, (0..100).map(|number| object(number).to_string()).collect::<String>()).unwrap();
    world.kubectl.run(&format!("create --validate=false -f {}", file.display())).await;
    world.report("own", json!({"phase": "Failed"})).await;
    world.start().await;
    world.health(&resource, "failed").await;
    assert_small(&world, "a start");
    world.kubectl.run(&format!("delete crd widgets.{}.example.com --wait=false", world.id)).await;
}

async fn refusals_leave_memory_flat() {
    let world = World::new().await;
    let (before, huge) = (peak_in_mib(&world), axum::body::Bytes::from(vec![b' '; 256 << 20]));
    for _ in 0..50 {
        // The portal may hang up before all of it is sent.
        let answer = world.member.build(Method::POST, "/api/v1/requests").body(huge.clone()).send().await;
        assert!(answer.ok().is_none_or(|answer| answer.status() == 413));
        world.member.call(Method::POST, "/requests", "[".repeat(1 << 20)).await.expect(400);
    }
    assert!(peak_in_mib(&world) < before + 32, "from {before} to {} MiB", peak_in_mib(&world));
}
