//! `automat login` through a browser.

use std::process::Stdio;

use tokio::io::AsyncWriteExt;

use crate::{
    client::{complaint, printed, shell},
    support::*,
};

tests![
    a_confirmed_code_logs_the_command_line_in,
    a_code_works_once_and_only_for_a_person,
    a_terminal_takes_a_code_or_a_pasted_token[Python]
];

const AWAY: &str = "url=$AUTOMAT_URL; unset AUTOMAT_TOKEN AUTOMAT_URL;";

/// Waits for the link that the command shows, and gives its path.
async fn link(login: &Process) -> String {
    let find = || {
        Some(
            regex::Regex::new(r"/cli-login\?code=[A-Z]{4}-[A-Z]{4}")
                .unwrap()
                .find(&login.log())?
                .as_str()
                .to_owned(),
        )
    };
    until!(find().is_some(), "{}", login.log());
    find().unwrap()
}

async fn a_confirmed_code_logs_the_command_line_in() {
    let world = World::new().await;
    let session = world.visitor("member").await;
    let start =
        |command: &str| Process::start(&mut shell(&world, &format!("{AWAY} {command}; echo exit $?")));
    let denied = start("echo | automat login $url --browser");
    session.press(&session.page(&link(&denied).await).await.form(), "deny").await;
    until!(denied.log().contains("was denied, or its code has expired") && denied.log().contains("exit 1"));

    let login = start("automat login $url");
    let path = link(&login).await;
    assert_has(Client::new(&world.url).page(&path).await.header("location"), "/sign-in?next=");
    let page = session.page(&path).await;
    assert_has(login.log(), &format!("confirm the code {}", page.shown("#code")));
    assert_has(
        session.press(&page.form().with("lifetime", "8h"), "confirm").await.shown("main"),
        "You have confirmed",
    );
    until!(login.log().contains("Logged in as Payments developer.\nexit 0"), "{}", login.log());
    printed(&world, &format!("{AWAY} automat request database orders")).await;
    let newest = async || session.get("/tokens").await.json["items"][0].take();
    assert!(text(&newest().await["name"]).starts_with("automat login on "));
    assert_eq!(
        world.sql("select (expires_at - created_at)::text from tokens order by id desc").await,
        "08:00:00"
    );

    assert_has(printed(&world, "automat logout").await, "revoked the token");
    assert_eq!(newest().await["state"], "revoked");
    assert_has(complaint(&world, &format!("{AWAY} automat list")).await, "automat login");
    assert_has(
        printed(&world, "automat login $AUTOMAT_URL $AUTOMAT_TOKEN && automat logout").await,
        "works until you revoke it",
    );
    world.member.get("/me").await.expect(200);
}

async fn a_code_works_once_and_only_for_a_person() {
    let world = World::new().await;
    let (nobody, session) = (Client::new(&world.url), world.visitor("member").await);
    let start = async || nobody.post("/logins", json!({"client": "<b>laptop"})).await.expect(201);
    let finish = async |login: &Value| nobody.post("/logins/token", json!({"secret": login["secret"]})).await;
    let confirm = async |client: &Client, code: &str| {
        client.post_form("/cli-login", &[("code", code), ("do", "confirm"), ("lifetime", "1h")]).await.status
    };
    let login = start().await;
    let code = text(&login["code"]);
    assert_has(session.page(&format!("/cli-login?code={code}")).await.shown("dl"), "<b>laptop");
    finish(&login).await.expect(202);
    finish(&json!({"secret": code})).await.expect(404);
    assert_eq!(confirm(&world.member, code).await, 403);
    assert_eq!(confirm(&session, &format!(" {} ", code.to_lowercase().replace('-', " "))).await, 200);
    assert_eq!(confirm(&world.visitor("admin").await, code).await, 422);
    let token = finish(&login).await.expect(201);
    assert_eq!(
        Client::with_token(&world.url, text(&token["secret"])).get("/me").await.json["name"],
        "Payments developer"
    );
    finish(&login).await.expect(404);

    let (offboarded, late) = (start().await, start().await);
    assert_eq!(confirm(&session, text(&offboarded["code"])).await, 200);
    world.admin.post(&format!("/people/{}/offboard", text(&token["maker_id"])), json!({})).await.expect(200);
    finish(&offboarded).await.expect(404);
    world.move_clock("11 minutes").await;
    assert_eq!(confirm(&world.visitor("admin").await, text(&late["code"])).await, 422);
    finish(&late).await.expect(404);
    assert!(!world.dump().await.contains(text(&late["secret"])));
}

async fn a_terminal_takes_a_code_or_a_pasted_token() {
    let world = World::new().await;
    let session = world.visitor("approver").await;
    for (pasted, name) in
        [(Some(&world.settings["AUTOMAT_TOKEN_ADMIN"]), "Platform admin"), (None, "Payments approver")]
    {
        let on_terminal =
            r#"python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])' bash -c "automat login $url; stty -a""#;
        let mut command = shell(&world, &format!("{AWAY} SSH_CONNECTION=1 {on_terminal}"));
        let mut login = Process::start(command.stdin(Stdio::piped()));
        let mut keyboard = login.stdin();
        until!(login.log().contains("Or paste a token"), "{}", login.log());
        match pasted {
            Some(token) => keyboard.write_all(format!("\n{token}\n").as_bytes()).await.unwrap(),
            None => _ = session.press(&session.page(&link(&login).await).await.form(), "confirm").await,
        }
        until!(
            login.log().contains(&format!("Logged in as {name}")) && login.log().contains(" echo "),
            "{}",
            login.log()
        );
        assert!(!login.log().contains("automat_pat_"), "{}", login.log());
    }
}
