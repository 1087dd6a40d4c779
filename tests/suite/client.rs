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
    deleting_a_file_joins_only_an_open_delete_of_the_same_kind,
    a_delete_in_a_terminal_asks_about_what_it_will_do,
    errors_are_json_with_output_json,
    lists_say_whose_request_what_is_not_managed_and_the_currency,
    a_binary_credential_comes_out_as_it_is,
    a_cluster_is_reached_through_a_proxy_unless_it_is_exempt,
];

/// A shell as the member, with `automat`, `kubectl` and `psql` at hand.
pub fn shell(world: &World, script: &str) -> Command {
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

pub async fn complaint(world: &World, script: &str) -> String {
    let (code, said, complaints) = run(world, script).await;
    assert_eq!(code, 1, "{script}: {said}{complaints}");
    complaints
}

async fn the_pipeline_in_the_docs_works() {
    let world = World::new().await;
    let script = include_str!("../../docs/automation/cli.md")
        .split("```bash\n")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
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
    assert_eq!(each(&world.member.get("/requests").await.json, "operation"), ["delete", "extend", "create"]);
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
    // A lifetime does not depend on the resource's health.
    printed(&world, &format!("automat expire {widget}/broken --lifetime 30d --wait")).await;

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
    assert_has(complaint(&world, &format!("{away} automat login $url wrong")).await, "Create one at");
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

async fn errors_are_json_with_output_json() {
    let world = World::new().await;
    world.define_widget("{type: object}").await;
    let offering = world.offer("widget", "approvals: [{}]").await;
    for (command, exit_code, code) in [
        ("request database a --set size=vast --output json", 1, "invalid_input"),
        ("get database/absent -o json", 1, "command_failed"),
        ("get --output=json", 2, "usage"),
        (&format!("request {offering} a --wait --timeout 1 -ojson"), 5, "timed_out"),
        (&format!("request {offering} a -o json"), 1, "name_taken"),
    ] {
        let (exited, _, complaints) = run(&world, &format!("automat {command}")).await;
        let error: Value = serde_json::from_str(complaints.lines().last().unwrap()).unwrap();
        assert_eq!((exited, &error["exit_code"], text(&error["code"])), (exit_code, &json!(exit_code), code));
        assert!(!text(&error["message"]).is_empty(), "{command}");
        assert_eq!(error["errors"][0]["field"] == "size", code == "invalid_input", "{error}");
    }
    assert!(complaint(&world, "automat get database/absent").await.starts_with("There is no resource"));
    assert_has(printed(&world, "automat get -o json --help").await, "Usage:");
}

async fn lists_say_whose_request_what_is_not_managed_and_the_currency() {
    let mut world = World::unstarted().await;
    world.set("AUTOMAT_CURRENCY", "€");
    world.start().await;
    world.sql("update people set email = subject || '@example.com'").await;
    world.define_widget("{type: object}").await;
    let offering = world.offer("widget", "cost: {monthly: '12.5'}").await;
    world.deliver(&offering, "mine", json!({})).await;
    world.approver.post("/requests", world.order(&offering, "theirs", json!({}))).await.expect(202);
    for (requester, names) in
        [("me", &["mine"][..]), ("Approver@Example.com", &["theirs"]), ("nobody@example.com", &[])]
    {
        let found = printed(&world, &format!("automat history --requested-by {requester} -o json")).await;
        assert_eq!(each(&yaml(&found), "name"), names, "{requester}");
    }

    world.apply("{apiVersion: WORLD.example.com/v1, kind: Widget, metadata: {name: found, namespace: team-pay-WORLD}}").await;
    world.found("found").await;
    let list = printed(&world, "automat list").await;
    let marked: Vec<_> = list.lines().filter(|line| line.contains("Not managed here.")).collect();
    assert!(matches!(marked[..], [line] if line.contains("/found")), "{list}");

    assert_has(printed(&world, &format!("automat get {offering}/mine")).await, "€12.50");
    assert_has(
        printed(&world, &format!("automat request {offering} b --dry-run")).await,
        "It costs €12.50 a month.",
    );
    assert_has(printed(&world, "automat costs").await, "€0.00");
}

async fn a_binary_credential_comes_out_as_it_is() {
    let world = World::new().await;
    world.define_widget("{type: object}").await;
    let offering = world.offer("widget", "credentials: {secret: name + '-keys', match: 'true'}").await;
    let resource = world.deliver(&offering, "a", json!({})).await;
    world.apply("{apiVersion: v1, kind: Secret, metadata: {name: a-keys, namespace: team-pay-WORLD}, data: {store.p12: MIL/AP4K, text: TUlML0FQNEs=}}").await;
    let read = format!("automat credentials {offering}/a");
    assert_eq!(
        printed(&world, &format!("{read} --key store.p12 | od -An -tx1")).await.trim(),
        "30 82 ff 00 fe 0a"
    );
    assert_eq!(printed(&world, &format!("{read} --key text")).await, "MIL/AP4K\n");
    assert_eq!(run(&world, &format!("{read} -o env")).await.2.matches("base64").count(), 1);

    let answer = world.member.post(&format!("{resource}/credentials"), json!({})).await;
    assert_eq!(answer.header("automat-base64-keys"), "store.p12");
    assert_eq!(answer.json, json!({"store.p12": "MIL/AP4K", "text": "MIL/AP4K"}));
    let page = world.visitor("member").await.post_form(&format!("{resource}/credentials"), &[]).await;
    assert_eq!(page.texts("dt"), ["store.p12 (base64)", "text"]);
}

async fn a_cluster_is_reached_through_a_proxy_unless_it_is_exempt() {
    let world = World::new().await;
    let mut config = yaml(&std::fs::read_to_string(&world.kubectl.config).unwrap());
    let address = text(&config["clusters"][0]["cluster"]["server"]).replace("https://", "");
    let proxy = Receiver::tunnel(address.clone()).await;
    let proxies = format!("HTTP_PROXY=http://{0} HTTPS_PROXY=http://{0}", proxy.address);
    let draft = "automat offering init --crd databases.automat.internal";
    printed(&world, &format!("{proxies} KUBECONFIG={} {draft}", world.kubectl.config.display())).await;
    printed(&world, &format!("{proxies} automat catalog")).await;

    // This address leads to the same API server, and is not a loopback one.
    let other = address.replace("127.0.0.1", "0.0.0.0");
    config["clusters"][0]["cluster"]["server"] = json!(format!("https://{other}"));
    config["clusters"][0]["cluster"]["tls-server-name"] = json!("127.0.0.1");
    world.file("elsewhere", config.to_string());
    printed(&world, &format!("{proxies} NO_PROXY=.example.com,0.0.0.0 KUBECONFIG=elsewhere {draft}")).await;
    assert_eq!(proxy.all(), [""; 0]);
    printed(&world, &format!("{proxies} NO_PROXY=.example.com KUBECONFIG=elsewhere {draft}")).await;
    assert_eq!(proxy.all()[0], format!("CONNECT {other} HTTP/1.1"));
}

async fn a_delete_in_a_terminal_asks_about_what_it_will_do() {
    let (world, offering) = World::with_widgets("{type: object}", "{}").await;
    world.deliver(&offering, "kept", json!({})).await;
    let answer = async |flags: &str, reply: &str| {
        let terminal = nix::pty::openpty(None, None).unwrap();
        nix::unistd::write(&terminal.master, format!("{reply}\n").as_bytes()).unwrap();
        let mut command = shell(&world, &format!("automat delete {offering}/kept {flags}"));
        let output = command.stdin(terminal.slave).output().await.unwrap();
        (output.status.success(), String::from_utf8(output.stderr).unwrap())
    };
    for (flags, question) in [("", "with the data in it?"), ("--orphan", "leave its objects running?")] {
        let (is_done, said) = answer(flags, "n").await;
        assert!(!is_done, "{said}");
        assert_has(&said, question);
        assert_has(&said, "Nothing was deleted.");
    }
    assert_eq!(each(&world.member.get("/requests").await.json, "operation"), ["create"]);
    let (is_done, said) = answer("--orphan", "y").await;
    assert!(is_done, "{said}");
    assert_eq!(each(&world.member.get("/requests").await.json, "orphan"), [true, false]);
}

async fn deleting_a_file_joins_only_an_open_delete_of_the_same_kind() {
    let (world, offering) = World::with_widgets("{type: object}", "{}").await;
    let resource = world.deliver(&offering, "kept", json!({})).await;
    let file = world.file("resources.yaml", format!("{{offering: {offering}, name: kept}}"));
    world.pause(true).await;
    let open = world.member.delete(&resource).await.expect(202);
    assert_eq!(open["orphan"], false);
    assert_has(
        printed(&world, &format!("automat delete --file {file} --output json")).await,
        text(&open["id"]),
    );
    assert_has(complaint(&world, &format!("automat delete --file {file} --orphan")).await, text(&open["id"]));

    world.member.post(&at(&open, "cancel"), json!({})).await.expect(200);
    let open = world.member.delete(&format!("{resource}?orphan=true")).await.expect(202);
    assert_eq!(open["orphan"], true);
    assert_has(
        printed(&world, &format!("automat delete --file {file} --orphan --output json")).await,
        text(&open["id"]),
    );
    assert_has(complaint(&world, &format!("automat delete --file {file}")).await, text(&open["id"]));
    assert_has(printed(&world, "automat history").await, "stop managing");
    let (code, said, _) =
        run(&world, &format!("automat delete --file {file} --orphan --wait --timeout 1s")).await;
    assert_eq!(code, 5);
    assert_eq!(said.split_whitespace().skip(1).collect::<Vec<_>>(), ["orphaned", "(not", "finished)"]);
}
