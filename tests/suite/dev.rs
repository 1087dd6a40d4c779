//! `automat dev` itself.

use std::path::Path;

use nix::sys::signal::Signal;
use tokio::process::Command;

use crate::support::*;

tests![
    the_main_loop_works_with_curl_and_survives_a_kill,
    a_start_that_cannot_work_says_why_in_one_sentence,
    generated_files_are_current,
    the_demo_has_something_to_see_and_its_tour_works[Chromium],
];

/// The processes that work in a folder, as all the backends do.
fn working_in(folder: &Path) -> usize {
    let folders = std::fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter_map(|process| std::fs::read_link(process.path().join("cwd")).ok());
    folders.filter(|working| working.starts_with(folder)).count()
}

async fn shell(dev: &Dev, script: &str) -> String {
    let prelude = r#"set -e; PATH="$AUTOMAT_TOOLS_DIR:$PATH"
        api() { path=$1; shift; curl -sS --fail-with-body -H "Authorization: Bearer $AUTOMAT_TOKEN" "$AUTOMAT_URL/api/v1$path" "$@"; }
        field() { grep -o "\"$1\":\"[^\"]*" | head -n 1 | cut -d '"' -f 4; }"#;
    let output = Command::new("sh")
        .envs(&dev.env)
        .args(["-c", &format!("{prelude}\n{script}")])
        .output()
        .await
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().trim().into()
}

async fn refusal(command: &mut Command) -> String {
    let output = command.output().await.unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success() && said.lines().count() == 1, "{said}");
    said
}

async fn the_main_loop_works_with_curl_and_survives_a_kill() {
    shared().await;
    let scratch = scratch();
    let folder = scratch.path().join("a developer's data");
    // As on a company's laptop. Nothing listens at this proxy.
    let proxy = format!("http://127.0.0.1:{}", free_port());
    let env = [("HTTPS_PROXY", &*proxy), ("HTTP_PROXY", &proxy), ("NO_PROXY", ""), ("no_proxy", "")];
    let mut dev = Dev::start_with(&folder, &["--listen", &free_port().to_string()], &env).await;
    let id = shell(&dev, r#"api /requests -d '{"offering": "database", "team": "payments", "name": "orders"}' | field resource_id"#).await;
    until!(shell(&dev, &format!("api /resources/{id} | field health")).await == "ready");
    let psql = format!(r#"psql "$(api /resources/{id}/credentials -X POST | field uri)" -qAt"#);
    shell(&dev, &format!("{psql} -c 'create table notes as select 42 as answer'")).await;
    dev.kubectl().patch("team search", json!({"spec": {"title": "Edited"}})).await;

    assert_has(
        refusal(&mut automat(&["dev", "--data-dir", folder.to_str().unwrap()])).await,
        "Another automat dev is using",
    );
    let without_password =
        regex::Regex::new(":[0-9a-f]+@").unwrap().replace(&dev.env["AUTOMAT_DATABASE_URL"], ":guess@");
    assert_has(sql(&without_password, "select 1").await.unwrap_err(), "password authentication failed");

    dev.process.stop(Signal::SIGKILL).await;
    let mut again = Dev::start(&folder, &[]).await;
    assert_eq!(again.env, dev.env);
    assert_eq!(shell(&again, &format!("api /resources/{id} | field health")).await, "ready");
    assert_eq!(shell(&again, &format!("{psql} -c 'select answer from notes'")).await, "42");
    assert_eq!(again.kubectl().get("team search").await["spec"]["title"], "Edited");

    assert!(working_in(&folder) >= 4);
    assert!(again.process.stop(Signal::SIGINT).await);
    assert_eq!(working_in(&folder), 0);
    assert!(!folder.join("env").exists());
}

async fn a_start_that_cannot_work_says_why_in_one_sentence() {
    let folder = scratch();
    let dev =
        |flags: &[&str]| automat(&[&["dev", "--data-dir", folder.path().to_str().unwrap()], flags].concat());
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    assert_has(
        refusal(&mut dev(&["--listen", &address])).await,
        &format!("{address} is taken; stop what is using it, or choose another address with --listen"),
    );
    assert_has(refusal(&mut dev(&["--listen", "0.0.0.0:0"])).await, "only a loopback address");
    assert_has(
        refusal(dev(&["--listen", "0"]).env("AUTOMAT_TOOLS_DIR", folder.path())).await,
        "lacks etcd, kube-apiserver",
    );
    let mut nothing_at_hand = dev(&["--listen", "0"]);
    nothing_at_hand
        .env_remove("AUTOMAT_TOOLS_DIR")
        .env("PATH", "/nowhere")
        .env("AUTOMAT_CACHE_DIR", folder.path());
    assert_has(refusal(&mut nothing_at_hand).await, "install micromamba or Python with pip");
    let mut open_to_all = automat(&[
        "serve",
        "--dev-sign-in",
        "--listen=0.0.0.0:0",
        "--database-url=postgres://",
        "--audit-key=a-key-that-is-long-enough-to-be-taken",
    ]);
    assert_has(refusal(&mut open_to_all).await, "only on a loopback address");
}

async fn generated_files_are_current() {
    for (command, file) in [("crds", "deploy/crds/automat.yaml"), ("openapi", "docs/openapi.json")] {
        let printed = automat(&[command]).output().await.unwrap().stdout;
        let committed = std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join(file)).unwrap();
        assert!(printed == committed, "{file} is out of date. Run .ci/generate.");
    }
}

async fn the_demo_has_something_to_see_and_its_tour_works() {
    let folder = scratch();
    let mut dev = Dev::start(folder.path(), &["--demo", "--listen", &free_port().to_string()]).await;
    assert!(!dev.process.log().contains("incomplete"), "{}", dev.process.log());
    let admin = Client::with_token(&dev.env["AUTOMAT_URL"], &dev.env["AUTOMAT_TOKEN_ADMIN"]);
    let has = |list: &Value, name: &str, holds: fn(&Value) -> bool| {
        list["items"].as_array().unwrap().iter().any(|item| item["name"] == name && holds(item))
    };
    admin
        .wait_for("/resources", |list| {
            has(list, "ledger", |it| it["health"] == "ready")
                && has(list, "sales", |it| it["health"] == "ready" && it["promoted_from"]["stage"] == "dev")
                && has(list, "refunds", |it| it["drift"][0].is_object())
                && has(list, "checkout-preview", |it| it["expiring"] == true)
        })
        .await;
    assert_eq!(
        each(&admin.get("/requests?state=awaiting_approval").await.json, "name"),
        ["analytics", "payouts"]
    );
    let dba = Client::with_token(&dev.env["AUTOMAT_URL"], &dev.env["AUTOMAT_TOKEN_DBA"]);
    assert_eq!(each(&dba.get("/approvals").await.json, "stage"), ["prod"]);

    let page = admin.page("/").await;
    shell(
        &dev,
        &["#tour li:nth-child(3) pre", "#tour li:nth-child(4) pre"].map(|step| page.exact(step)).join("\n"),
    )
    .await;
    until!(admin.page("/offerings/scratch-database").await.status == 200);
    let order = json!({"offering": "scratch-database", "team": "payments", "name": "sandbox"});
    let scratch = resource_of(&admin.post("/requests", order).await.expect(202));
    admin.wait_for(&scratch, |resource| resource["health"] == "ready").await;
    assert_eq!(sql(text(&admin.credentials(&scratch).await["uri"]), "select 'in'").await.unwrap(), "in");

    let browser = Browser::signed_in(&dev.env["AUTOMAT_URL"], "member").await;
    browser.click("#tour:not([open]) summary").await;
    browser.click("#tour li a").await;
    browser.find("#review").await;
    browser.go("/").await;
    browser.find("#tour[open]").await;
    assert!(dev.process.stop(Signal::SIGINT).await);
}
