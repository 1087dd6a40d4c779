//! The MCP server, through the official TypeScript client.

use std::process::Stdio;

use reqwest::Method;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdout, Command},
};

use crate::support::*;

tests![
    an_agent_corrects_an_input_and_waits_for_its_database[Npm],
    an_agent_reads_why_something_is_unhealthy[Npm],
    limits_and_refusals_apply_to_each_tool_call[Npm],
    only_a_token_reaches_the_server,
];

struct Agent {
    process: Child,
    results: Lines<BufReader<ChildStdout>>,
}

impl Agent {
    async fn connect(token: &str, replicas: &[&str]) -> Self {
        let mut command = Command::new("node");
        command.arg(node::folder().await.join("agent.mjs")).arg(token).args(replicas);
        let mut process =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
        Self { results: BufReader::new(process.stdout.take().unwrap()).lines(), process }
    }

    /// Null lists the tools.
    async fn send(&mut self, call: Value) -> Value {
        self.process.stdin.as_mut().unwrap().write_all(format!("{call}\n").as_bytes()).await.unwrap();
        serde_json::from_str(&self.results.next_line().await.unwrap().expect("the client has ended")).unwrap()
    }

    async fn result(&mut self, tool: &str, arguments: Value, is_error: bool) -> Value {
        let result = self.send(json!({"name": tool, "arguments": arguments})).await;
        assert_eq!(result["isError"], is_error, "{tool}: {result}");
        // Many agents read only the text.
        serde_json::from_str(text(&result["content"][0]["text"])).unwrap()
    }

    async fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.result(tool, arguments, false).await
    }

    async fn refused(&mut self, tool: &str, arguments: Value) -> Value {
        self.result(tool, arguments, true).await
    }

    async fn wait(&mut self, request: &Value) -> Value {
        let mut outcome;
        until!(
            {
                outcome = self.call("wait_for_request", json!({"id": request["id"]})).await;
                outcome["final"] == true
            },
            "{outcome}"
        );
        outcome
    }

    /// Calls a tool that makes a request, and gives the resource once that has succeeded.
    async fn bring_about(&mut self, tool: &str, arguments: Value) -> Value {
        let request = self.call(tool, arguments).await;
        let mut outcome = self.wait(&request).await;
        assert_eq!(outcome["outcome"], "succeeded", "{outcome}");
        outcome["resource"].take()
    }
}

async fn an_agent_corrects_an_input_and_waits_for_its_database() {
    let world = World::new().await;
    world.add_stages("", "").await;
    let second = format!("http://127.0.0.1:{}", free_port());
    let _replica = world.replica(&second).await;
    world.member.at(&second).wait_for("/offerings/database", |offering| offering["schema"].is_object()).await;
    let mut agent = Agent::connect(&world.settings["AUTOMAT_TOKEN"], &[&world.url, &second]).await;

    let tools = agent.send(Value::Null).await["tools"].take();
    let documented = include_str!("../../docs/automation/mcp.md");
    for tool in tools.as_array().unwrap() {
        let row = documented
            .lines()
            .find(|row| row.starts_with('|') && row.contains(&format!("`{}`", text(&tool["name"]))));
        let hints =
            (tool["annotations"]["readOnlyHint"] == true, tool["annotations"]["destructiveHint"] == true);
        assert_eq!(
            row.map(|row| (row.contains("| Read-only"), row.contains("| Destructive"))),
            Some(hints),
            "{tool}"
        );
        jsonschema::meta::validate(&tool["inputSchema"]).unwrap();
    }
    let team = agent.call("list_teams", json!({})).await["items"][0]["name"].take();
    assert!(each(&agent.call("list_offerings", json!({})).await, "name").contains(&json!("database")));
    let schema = agent.call("get_offering", json!({"name": "database"})).await["schema"].take();

    let mut order = json!({"offering": "database", "team": team, "stage": "dev", "name": "orders", "inputs": {"size": "tiny"}});
    let problem = agent.refused("submit_request", order.clone()).await;
    let (field, message) = (text(&problem["errors"][0]["field"]), text(&problem["errors"][0]["message"]));
    let choices = schema["properties"][field]["enum"].as_array().unwrap();
    order["inputs"][field] = choices.iter().find(|choice| message.contains(text(choice))).unwrap().clone();
    assert_eq!(agent.call("plan_request", order.clone()).await["manifests"][0]["spec"]["size"], "small");
    assert_eq!(agent.call("list_requests", json!({})).await["items"], json!([]));
    order["idempotency_key"] = json!("first try");
    let first = agent.call("submit_request", order.clone()).await;
    let database = agent.bring_about("submit_request", order).await;
    let id = &database["id"];
    assert_eq!((id, &database["health"]), (&first["resource_id"], &json!("ready")));
    let entry = world.audited("request.submitted").await.remove(0);
    assert_eq!(
        json!([entry["detail"]["via"], entry["detail"]["tool"], entry["source"]]),
        json!(["mcp", "submit_request", "127.0.0.1"])
    );
    assert_has(world.admin.page("/audit").await.shown("main"), "through MCP");

    let changed = agent.bring_about("change_resource", json!({"id": id, "inputs": {"size": "medium"}})).await;
    assert_eq!(json!([changed["inputs"]["size"], changed["observed_revision"]]), json!(["medium", 2]));
    assert!(each(&agent.call("list_actions", json!({"id": id})).await, "name").contains(&json!("back-up")));
    agent.bring_about("run_action", json!({"id": id, "action": "back-up"})).await;
    let promoted = agent.bring_about("promote_resource", json!({"id": id})).await;
    assert_eq!(json!([promoted["stage"], promoted["inputs"]["size"]]), json!(["staging", "medium"]));
    assert_eq!(
        agent.bring_about("delete_resource", json!({"id": promoted["id"]})).await["health"],
        "deleted"
    );
    assert_eq!(
        each(&agent.call("list_resources", json!({"offering": "database", "limit": 5})).await, "id"),
        std::slice::from_ref(id)
    );

    let large = agent.call("change_resource", json!({"id": id, "inputs": {"size": "large"}})).await;
    assert_eq!(
        agent.call("wait_for_request", json!({"id": large["id"], "wait_seconds": 1})).await["outcome"],
        "awaiting_approval"
    );
    let rejection = async {
        world.approver.post(&at(&large, "reject"), json!({"comment": "Medium is enough."})).await.expect(200)
    };
    assert_has(text(&tokio::join!(agent.wait(&large), rejection).0["reason"]), "Medium is enough.");
}

async fn an_agent_reads_why_something_is_unhealthy() {
    let world = World::new().await;
    world.define_widget("{type: object}").await;
    let offering = world.offer("widget", "{}").await;
    let mut agent = Agent::connect(&world.settings["AUTOMAT_TOKEN"], &[&world.url]).await;
    let request = agent.call("submit_request", world.order(&offering, "one", json!({}))).await;
    world.state(&request, "delivered").await;
    world
        .report("one", json!({"conditions": [{"type": "Stalled", "status": "True", "message": "No room."}]}))
        .await;
    let outcome = agent.wait(&request).await;
    assert_eq!(json!([outcome["outcome"], outcome["state"]]), json!(["failed", "delivered"]));
    let id = json!({"id": request["resource_id"]});
    let diagnosis = agent.call("diagnose_resource", id.clone()).await;
    for part in [
        &outcome["reason"],
        &diagnosis["unhealthy"][0]["reason"],
        &diagnosis["conditions"][0]["message"],
        &diagnosis["timeline"][0]["message"],
    ] {
        assert_has(text(part), "No room.");
    }

    // No pod runs here, so the log is one that was saved from a failed check.
    world.sql(
        r#"insert into checks (request_id, name, spec, state, due_at) select id, 'lint', '{"title": "Lint"}', 'failed', null from requests;
           insert into check_logs (check_id, pod, container, position, log) select id, 'lint-0', 'main', 0, E'\x1b[31mIt broke.\n' from checks"#,
    ).await;
    let log = agent.send(json!({"name": "get_logs", "arguments": id})).await;
    assert_eq!(log["content"][0]["text"], "It broke.\n", "{log}");
    assert_eq!(world.audited("logs.read").await[0]["detail"]["via"], "mcp");
}

async fn limits_and_refusals_apply_to_each_tool_call() {
    let mut world = World::unstarted().await;
    world.set("AUTOMAT_WRITES_PER_MINUTE", "5");
    world.start().await;
    let resource = world.ready("database", "orders", json!({})).await;
    let session = world.visitor("approver").await;
    let order = json!({"name": "agent", "team": world.team, "scope": "write", "limits": {"credentials": false, "offerings": ["database"]}});
    let token = session.post("/tokens", order).await.expect(201);
    let mut agent = Agent::connect(text(&token["secret"]), &[&world.url]).await;
    let id = json!({"id": resource.rsplit('/').next()});
    for tool in ["approve_request", "read_credentials"] {
        assert_has(
            text(&agent.send(json!({"name": tool, "arguments": id})).await["thrown"]),
            "There is no tool",
        );
    }
    assert_has(text(&agent.refused("get_resource", json!({"ids": "a"})).await["detail"]), "It takes id.");
    assert_has(
        text(&agent.refused("get_logs", id.clone()).await["detail"]),
        "may not read credentials, logs",
    );
    let refusal = world.audited("action.refused").await.remove(0);
    assert_eq!(
        json!([refusal["name"], refusal["detail"]["via"], refusal["detail"]["tool"]]),
        json!(["orders", "mcp", "get_logs"])
    );
    assert_eq!(
        agent.refused("submit_request", world.order("dev-environment", "a", json!({}))).await["status"],
        403
    );

    for _ in 0..10 {
        agent.call("get_resource", id.clone()).await;
    }
    let plan = json!({"name": "plan_request", "arguments": world.order("database", "other", json!({}))});
    until!(agent.send(plan.clone()).await["structuredContent"]["code"] == "too_many_writes");
    agent.call("get_resource", id).await;
    session.delete(&format!("/tokens/{}", text(&token["id"]))).await.expect(200);
    assert_has(text(&agent.send(Value::Null).await["thrown"]), "unauthenticated");
}

async fn only_a_token_reaches_the_server() {
    let world = World::new().await;
    let send = async |client: &Client, body: String| {
        let request =
            client.build(Method::POST, "/mcp").header("accept", "application/json, text/event-stream");
        Reply::to(request.header("content-type", "application/json").body(body)).await
    };
    let list = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}).to_string();
    for client in [Client::new(&world.url), world.visitor("member").await] {
        send(&client, list.clone()).await.expect_problem(401, "unauthenticated");
    }
    let elsewhere = world.member.with_header("host", "portal.example.com");
    assert!(send(&elsewhere, list.clone()).await.expect(200)["result"]["tools"].is_array());
    send(&world.member.with_header("sec-fetch-site", "cross-site"), list)
        .await
        .expect_problem(403, "cross_site");
    send(&world.member, " ".repeat(2 << 20)).await.expect_problem(413, "too_large");
    assert!((400..500).contains(&send(&world.member, "{".into()).await.status));
    assert_eq!(world.member.page("/mcp").await.status, 405);
}
