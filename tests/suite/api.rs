//! What holds for the whole REST API.

use reqwest::Method;
use tokio::process::Command;

use crate::support::*;

tests![
    assets_are_fingerprinted_and_kept_for_good,
    schemathesis_finds_nothing[Python],
    every_body_has_an_example_that_fits_its_schema,
    slips_are_errors_and_cursors_hold
];

const SCHEMATHESIS: &str = "schemathesis==4.*";

async fn schemathesis_finds_nothing() {
    let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("schemathesis");
    if !folder.join("bin/schemathesis").exists() {
        assert!(Command::new("python3").args(["-m", "venv"]).arg(&folder).status().await.unwrap().success());
        assert!(
            Command::new(folder.join("bin/pip"))
                .args(["install", "--quiet", SCHEMATHESIS])
                .status()
                .await
                .unwrap()
                .success()
        );
    }
    let mut world = World::unstarted().await;
    world.set("AUTOMAT_WRITES_PER_MINUTE", "0");
    world.start().await;
    let resource = world.ready("database", "orders", json!({})).await;
    let waiting = world.try_request("database", "large", json!({"size": "large"})).await.expect(202);
    // With real ids, since made-up ones find only the 404s.
    let ids = [("resources", resource.rsplit('/').next().unwrap()), ("requests", text(&waiting["id"]))];
    let operations = ids.map(|(path, id)| format!("[[operations]]\ninclude-path-regex = '/{path}/'\nparameters = {{ 'path.id' = '{id}', 'path.action' = 'back-up' }}\n"));
    let settings = world.file(
        "schemathesis.toml",
        format!("[parameters]\n'path.name' = 'database'\n{}", operations.concat()),
    );
    let checks =
        "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance";
    let output = tied(
        folder.join("bin/schemathesis").to_str().unwrap(),
        &["--config-file", &settings, "run", &format!("{}/api/v1/openapi.json", world.url)],
    )
    .args([
        "--seed=1",
        "--max-examples=8",
        "--phases=examples,coverage,fuzzing",
        "--generation-database=none",
        "--suppress-health-check=all",
        "--checks",
        checks,
    ])
    .args([
        "--exclude-path-regex=/(events|outcome)$",
        "--header",
        &format!("Authorization: Bearer {}", world.settings["AUTOMAT_TOKEN_ADMIN"]),
    ])
    .env("HYPOTHESIS_STORAGE_DIRECTORY", world.folder.path())
    .output()
    .await
    .unwrap();
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && said.contains("generated"), "{said}");
}

async fn every_body_has_an_example_that_fits_its_schema() {
    let (document, mut count) = (automat::web::openapi(), 0);
    for (path, operation) in
        document["paths"].as_object().unwrap().iter().flat_map(|(path, item)| {
            item.as_object().unwrap().values().map(move |operation| (path, operation))
        })
    {
        let bodies = operation["responses"].as_object().unwrap().values().chain(operation.get("requestBody"));
        for (_, content) in bodies
            .flat_map(|body| body["content"].as_object().into_iter().flatten())
            .filter(|(kind, _)| kind.ends_with("/json") || kind.ends_with("+json"))
        {
            let schema = json!({"allOf": [content["schema"]], "components": document["components"]});
            assert!(
                jsonschema::is_valid(&schema, &content["example"]) && !content["example"].is_null(),
                "{path}: {}",
                content["example"]
            );
            count += 1;
        }
    }
    assert!(count > 150);
}

async fn slips_are_errors_and_cursors_hold() {
    let world = World::new().await;
    for (path, item) in automat::web::openapi()["paths"]
        .as_object()
        .unwrap()
        .iter()
        .filter(|(path, _)| !path.ends_with("openapi.json"))
    {
        let path = path
            .trim_start_matches("/api/v1")
            .replace("{id}", &uuid::Uuid::nil().to_string())
            .replace(['{', '}'], "");
        for method in
            item.as_object().unwrap().keys().map(|method| method.to_uppercase().parse::<Method>().unwrap())
        {
            assert_has(
                text(&world.admin.call(method.clone(), &format!("{path}?tema=x"), "").await.errors()["tema"]),
                "no such parameter",
            );
            if method != Method::GET {
                assert_has(
                    world.admin.call(method, &path, r#"{"reasn": 1}"#).await.errors().to_string(),
                    "reasn",
                );
            }
        }
    }
    assert_eq!(
        world.admin.page("/reference").await.texts("#create_resource summary code"),
        ["POST /api/v1/requests"]
    );

    world.pause(true).await;
    let add = async |number: usize| {
        world.try_request("database", &format!("d{number}"), json!({})).await.expect(202)
    };
    for number in 0..5 {
        add(number).await;
    }
    let (mut seen, mut after) = (Vec::new(), String::new());
    for added in 5.. {
        let page = world.member.get(&format!("/requests?limit=2&after={after}")).await.expect(200);
        seen.extend(each(&page, "name"));
        add(added).await;
        let Some(next) = page["next"].as_str() else { break };
        after = next.into();
    }
    assert_eq!(seen, ["d4", "d3", "d2", "d1", "d0"]);
}

async fn assets_are_fingerprinted_and_kept_for_good() {
    let world = World::new().await;
    let page = world.member.page("/").await;
    assert_eq!(page.header("cache-control"), "no-store");
    let assets = [page.attributes("link, use", "href"), page.attributes("script, img", "src")].concat();
    assert!(assets.len() > 5, "{assets:?}");
    for address in assets {
        let asset = Client::new(&world.url).page(&address).await;
        let hash = hex::encode(<sha2::Sha256 as sha2::Digest>::digest(&asset.text));
        assert_has(&address, &format!("?v={}", &hash[..10]));
        assert_eq!(asset.header("cache-control"), "public, max-age=31536000, immutable");
    }
}
