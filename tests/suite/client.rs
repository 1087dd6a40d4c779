//! The client's commands, as a shell runs them.

use std::{os::unix::fs::PermissionsExt, process::Stdio};

use nix::sys::signal::Signal;
use tokio::process::Command;

use crate::support::*;

tests![
    the_pipeline_in_the_docs_works,
    inputs_are_typed_by_the_schema_and_files_are_read_as_saved,
    waiting_has_its_exit_codes_and_survives_a_restart,
    logins_are_private_and_credentials_are_safe_to_eval,
    the_lines_on_a_review_page_make_the_same_request,
    every_command_has_examples,
];

/// A shell as the member, with `automat`, `kubectl` and `psql` at hand.
fn shell(world: &World, script: &str) -> Command {
    let ours = std::path::Path::new(env!("CARGO_BIN_EXE_automat")).parent().unwrap();
    let mut command = Command::new("bash");
    command
        .env_clear()
        .current_dir(world.folder.path())
        .args(["-c", script])
        .stdin(Stdio::null())
        .kill_on_drop(true);
    command
        .env("PATH", format!("{}:{}:/usr/bin:/bin", ours.display(), world.kubectl.tools.display()))
        .env("HOME", world.folder.path());
    command
        .env("AUTOMAT_URL", &world.url)
        .envs(world.settings.iter().filter(|(name, _)| name.starts_with("AUTOMAT_TOKEN")));
    command
}

/// The exit code, the standard output, and the standard error.
pub async fn run(world: &World, script: &str) -> (i32, String, String) {
    let output = shell(world, script).output().await.unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

pub async fn printed(world: &World, script: &str) -> String {
    let (code, said, complaints) = run(world, script).await;
    assert_eq!(code, 0, "{script}: {said}{complaints}");
    said
}

async fn complaint(world: &World, script: &str) -> String {
    let (code, said, complaints) = run(world, script).await;
    assert_eq!(code, 1, "{script}: {said}{complaints}");
    complaints
}

async fn the_pipeline_in_the_docs_works() {
    let world = World::new().await;
    let script =
        include_str!("../../docs/cli.md").split("```bash\n").nth(1).unwrap().split("```").next().unwrap();
    let said = printed(&world, &format!("PR=42\n{script}")).await;
    let said = said.split_whitespace().collect::<Vec<_>>().join(" ");
    for part in [
        "dev-environment/pr-42 created",
        "configmap/build created",
        "CREATE TABLE",
        "dev-environment/pr-42 unchanged",
        "dev-environment/pr-42 deleted",
    ] {
        assert_has(&said, part);
    }
    assert_eq!(each(&world.member.get("/requests").await.json, "operation"), ["delete", "create"]);
    assert_eq!(each(&world.member.get("/resources").await.json, "name"), [""; 0]);
}

const WIDGET: &str = "{type: object, properties: {version: {type: string}, count: {type: integer, description: How many.}, on: {type: boolean}, port: {x-kubernetes-int-or-string: true},
    storage: {type: object, properties: {size: {type: string}}}, hosts: {type: array, items: {type: string}}, note: {type: string}}}";

async fn inputs_are_typed_by_the_schema_and_files_are_read_as_saved() {
    let world = World::new().await;
    world.define_widget(WIDGET).await;
    let widget = world.offer("widget", "{exposeSpec: true, approvals: [{when: has(inputs.note)}]}").await;
    let inputs = async |flags: &str| {
        yaml(&printed(&world, &format!("automat request {widget} one --dry-run -o json {flags}")).await)["inputs"].clone()
    };
    assert_eq!(
        inputs("--set version=15 --set count=3 --set on=yes --set port=80 --set storage.size=1.10 --set hosts=a,007 --set 'note=a=b, c'").await,
        json!({"version": "15", "count": 3, "on": true, "port": 80, "storage": {"size": "1.10"}, "hosts": ["a", "007"], "note": "a=b, c"})
    );
    let saved = "# Für die Kasse\r\n---\r\nversion: 15\r\nnote: größe\r\n";
    let utf16: Vec<u8> = format!("\u{feff}{saved}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [
        saved.into(),
        format!("\u{feff}{saved}").into(),
        utf16,
        r#"{"version": "15", "note": "größe"}"#.into(),
    ] {
        assert_eq!(
            inputs(&format!("-f - --set count=1 < {}", world.file("inputs", bytes))).await,
            json!({"version": "15", "note": "größe", "count": 1})
        );
    }
    assert_has(
        complaint(&world, &format!("automat request {widget} one --set cuont=3")).await,
        "Did you mean \"count\"?",
    );
    assert_has(complaint(&world, "automat request databse one").await, "Did you mean \"database\"?");
    assert_has(
        complaint(&world, "AUTOMAT_TOKEN=$AUTOMAT_TOKEN_ADMIN automat request database one").await,
        "--team",
    );
    assert_has(printed(&world, &format!("automat catalog {widget} | grep count")).await, "How many.");
    let inputs = printed(&world, "automat catalog database").await;
    assert!(inputs.contains(" more") && !inputs.contains("null"), "{inputs}");

    let apply = async |inputs: &str| {
        let file = world.file("wanted.yaml", format!("offering: {widget}\nname: one\ninputs: {inputs}\n"));
        let outcome =
            yaml(&printed(&world, &format!("automat apply -f {file} -o json")).await)["items"][0].clone();
        if outcome["request"]["state"] == "queued" {
            world.state(&outcome["request"], "delivered").await;
        }
        outcome["outcome"].clone()
    };
    assert_eq!(
        [apply("{version: 15}").await, apply("{version: '15'}").await, apply("{count: 2}").await],
        ["created", "unchanged", "changed"]
    );
    assert_eq!([apply("{note: x}").await, apply("{note: x}").await], ["changed", "pending"]);
    assert_has(
        printed(&world, &format!("AUTOMAT_TOKEN=$AUTOMAT_TOKEN_APPROVER automat approve {widget}/one")).await,
        "is queued",
    );
    world.member.wait_for("/resources", |list| list["items"][0]["revision"] == 3).await;
    assert_eq!(
        yaml(
            &printed(&world, &format!("automat update {widget}/one --unset note --set 'hosts[0]=1' -o json"))
                .await
        )["inputs"],
        json!({"hosts": ["1"]})
    );
    assert_eq!(printed(&world, &format!("automat history {widget}/one")).await.lines().count(), 5);
    assert_eq!(printed(&world, "automat history --cluster elsewhere").await.lines().count(), 1);
    assert!(!printed(&world, "automat list").await.contains('\x1b'));
    assert_has(complaint(&world, "automat get one").await, &format!("Did you mean \"{widget}/one\"?"));
}

async fn waiting_has_its_exit_codes_and_survives_a_restart() {
    let mut world = World::new().await;
    world.define_widget(WIDGET).await;
    let widget = world.offer("widget", "{exposeSpec: true, approvals: [{when: has(inputs.note)}]}").await;
    let start = |world: &World, name: &str, flags: &str| {
        Process::start(&mut shell(
            world,
            &format!("automat request {widget} {name} --wait {flags}; echo exit $?"),
        ))
    };
    world.pause(true).await;
    assert_eq!(run(&world, &format!("automat request {widget} slow --wait --timeout 1")).await.0, 5);
    assert_has(printed(&world, &format!("automat get {widget}/slow | grep delayed_by")).await, "paused");
    world.pause(false).await;

    let [refused, broken, good] = [("refused", "--set note=x"), ("broken", ""), ("good", "")]
        .map(|(name, flags)| start(&world, name, flags));
    until!(
        refused.log().contains("awaiting_approval")
            && broken.log().contains("pending")
            && good.log().contains("pending")
    );
    printed(
        &world,
        &format!("AUTOMAT_TOKEN=$AUTOMAT_TOKEN_APPROVER automat reject {widget}/refused -m 'Not now'"),
    )
    .await;
    world
        .report(
            "broken",
            json!({"conditions": [{"type": "Stalled", "status": "True", "message": "No room."}]}),
        )
        .await;
    until!(
        refused.log().contains("Not now\nexit 4") && broken.log().contains("exit 3"),
        "{}{}",
        refused.log(),
        broken.log()
    );
    assert_has(broken.log(), "No room.");

    world.stop(Signal::SIGKILL).await;
    until!(good.log().contains("cannot be reached"));
    world.report("good", json!({"conditions": [{"type": "Ready", "status": "True"}]})).await;
    // It is sent while the portal is down, and arrives once.
    let late = Process::start(&mut shell(
        &world,
        r#"AUTOMAT_TOKEN=$AUTOMAT_TOKEN_ADMIN automat api POST /pauses '{"reason": "late"}'"#,
    ));
    world.start().await;
    until!(good.log().contains("exit 0") && late.log().contains("paused_by"), "{}{}", good.log(), late.log());
}

async fn logins_are_private_and_credentials_are_safe_to_eval() {
    const VALUE: &str = "it's $(touch ran) `touch ran` \"\\\n two\n";
    let world = World::new().await;
    let away = "token=$AUTOMAT_TOKEN url=$AUTOMAT_URL; unset AUTOMAT_TOKEN AUTOMAT_URL;";
    assert_has(complaint(&world, &format!("{away} automat list")).await, "automat login");
    assert_has(complaint(&world, &format!("{away} automat login $url wrong")).await, "Make one at");
    assert_has(
        printed(&world, &format!("{away} echo $token | automat login $url/ && automat catalog")).await,
        "PostgreSQL database",
    );
    assert_eq!(
        world.folder.path().join(".config/automat/login.json").metadata().unwrap().permissions().mode()
            & 0o777,
        0o600
    );
    assert_has(
        complaint(&world, &format!("{away} AUTOMAT_URL=$url/other automat list")).await,
        "no token for",
    );

    world.define_widget(WIDGET).await;
    let widget = world.offer("widget", "{credentials: {secret: name, match: 'true'}}").await;
    world.deliver(&widget, "1st", json!({})).await;
    world.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "1st", "namespace": world.namespace}, "stringData": {"tls.key": VALUE}}).to_string()).await;
    assert_eq!(
        printed(
            &world,
            &format!(r#"eval "$(automat credentials {widget}/1st -o env)"; printf %s "$_1ST_TLS_KEY""#)
        )
        .await,
        VALUE
    );
    assert_eq!(printed(&world, &format!("automat credentials {widget}/1st --key tls.key")).await, VALUE);
    assert!(!world.folder.path().join("ran").exists());
}

async fn the_lines_on_a_review_page_make_the_same_request() {
    const NOTE: &str = "it's \"$(touch ran)\" -- \\ ! größe";
    let world = World::new().await;
    world.define_widget(WIDGET).await;
    let widget = world.offer("widget", "{exposeSpec: true}").await;
    for (name, line) in [("one", "#as-cli pre"), ("two", "#as-curl pre")] {
        let by_script = async |page: &str, value: &str| {
            let form = world
                .member
                .page(page)
                .await
                .form()
                .with("inputs.note", NOTE)
                .with("inputs.version", value)
                .with("reason", "-x 'y'");
            printed(&world, &world.member.press(&form, "review").await.exact(line)).await;
            let request =
                world.state(&world.member.get("/requests").await.json["items"][0], "delivered").await;
            assert_eq!(
                json!([request["name"], request["inputs"], request["reason"]]),
                json!([name, {"note": NOTE, "version": value}, "-x 'y'"])
            );
            resource_of(&request)
        };
        let resource = by_script(&format!("/offerings/{widget}?name={name}"), "15").await;
        by_script(&format!("{resource}/edit"), "1.10").await;
        printed(&world, &world.member.page(&format!("{resource}/delete")).await.exact(line)).await;
        world.health(&resource, "deleted").await;
    }
}

async fn every_command_has_examples() {
    let help =
        async |words: &[&str]| String::from_utf8(automat(words).output().await.unwrap().stdout).unwrap();
    let overview = help(&["--help"]).await;
    let commands: Vec<_> = overview
        .split("Commands:")
        .nth(1)
        .unwrap()
        .split("\n\n")
        .next()
        .unwrap()
        .lines()
        .filter(|line| !line.starts_with("   "))
        .filter_map(|line| line.split_whitespace().next())
        .collect();
    assert!(commands.len() > 25);
    for command in commands.into_iter().filter(|command| *command != "help") {
        assert_has(
            help(&[command, "--help"]).await.split("Examples:").nth(1).unwrap_or_default(),
            &format!("automat {command}"),
        );
    }
    assert_has(help(&["completions", "bash"]).await, "--dry-run");
}
