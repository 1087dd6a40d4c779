//! Other projects' real CRDs and objects.

use std::path::PathBuf;

use crate::support::*;

tests![every_example_is_stored_as_kubectl_would_and_survives_the_form[Corpus], every_starter_offering_passes_its_check[Corpus], the_largest_form_is_light_accessible_and_works_by_keyboard[Corpus, Chromium, Npm]];

fn files(folder: PathBuf) -> Vec<PathBuf> {
    let mut files: Vec<_> = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    files.sort();
    files
}

/// The namespaced CRDs, once they are installed and the portal may use them.
pub async fn definitions(world: &World) -> &'static [Value] {
    static INSTALLED: tokio::sync::OnceCell<Vec<Value>> = tokio::sync::OnceCell::const_new();
    let install = async || {
        let names = world
            .kubectl
            .attempt(&["create", "--output=name", "--filename", corpus("crds").to_str().unwrap()], "")
            .await
            .unwrap();
        let list = world.kubectl.get(&names).await;
        let namespaced: Vec<_> = list["items"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|definition| definition["spec"]["scope"] == "Namespaced")
            .cloned()
            .collect();
        for group in namespaced
            .iter()
            .map(|definition| text(&definition["spec"]["group"]))
            .collect::<std::collections::BTreeSet<_>>()
        {
            world.allow(group).await;
        }
        namespaced
    };
    INSTALLED.get_or_init(install).await
}

async fn every_example_is_stored_as_kubectl_would_and_survives_the_form() {
    let world = World::new().await;
    let mut count = 0;
    for definition in definitions(&world).await {
        let crd = text(&definition["metadata"]["name"]);
        for file in files(corpus("examples").join(crd)) {
            // kubectl reads the file, so that the yardstick owes nothing to our own YAML reader.
            let local = world
                .kubectl
                .attempt(
                    &[
                        "create",
                        "--dry-run=client",
                        "--validate=false",
                        "--output=json",
                        "--filename",
                        file.to_str().unwrap(),
                    ],
                    "",
                )
                .await
                .unwrap();
            let mut example: Value = serde_json::from_str(&local).unwrap();
            let name = format!("example-{count}");
            example["metadata"] = json!({"name": format!("{name}-direct"), "namespace": world.namespace});
            let direct = world
                .kubectl
                .attempt(
                    &["create", "--dry-run=server", "--validate=false", "--output=json", "--filename=-"],
                    &example.to_string(),
                )
                .await
                .unwrap();

            let target = json!({"apiVersion": example["apiVersion"], "kind": example["kind"]});
            let offering = format!(
                "{}.{}",
                text(&example["kind"]).to_lowercase(),
                text(&example["apiVersion"]).rsplit('/').next().unwrap()
            );
            if world.member.get(&format!("/offerings/{offering}-{}", world.id)).await.status == 404 {
                world.offer(&offering, &json!({"target": target, "exposeSpec": true}).to_string()).await;
            }
            let offering = format!("{offering}-{}", world.id);
            assert!(jsonschema::meta::is_valid(
                &world.member.get(&format!("/offerings/{offering}")).await.json["schema"]
            ));
            let reply = world.try_request(&offering, &name, example["spec"].clone()).await;
            assert_eq!(reply.status, 202, "{}: {}", file.display(), reply.text);
            world.state(&reply.json, "delivered").await;
            let stored = world
                .kubectl
                .get(&format!(
                    "{} {name} -n {}",
                    crd.replacen(
                        '.',
                        &format!(".{}.", text(&target["apiVersion"]).rsplit('/').next().unwrap()),
                        1
                    ),
                    world.namespace
                ))
                .await;
            assert_eq!(
                stored["spec"],
                serde_json::from_str::<Value>(&direct).unwrap()["spec"],
                "{}",
                file.display()
            );
            assert_eq!(
                world.through_form(&reply.json, &format!("{name}-form")).await["inputs"],
                reply.json["inputs"],
                "{}",
                file.display()
            );
            count += 1;
        }
    }
    println!("{count} examples went through the API and the form unchanged");
    assert!(count > 80);
}

async fn every_starter_offering_passes_its_check() {
    let world = World::new().await;
    let mut starters = Vec::new();
    for definition in definitions(&world).await {
        let (code, starter) =
            world.cli(&["offering", "init", "--crd", text(&definition["metadata"]["name"])]).await;
        assert!(code == 0 && starter.lines().count() < 40, "{starter}");
        starters.push(starter);
    }
    let (code, said) =
        world.cli(&["offering", "check", &world.file("starters.yaml", starters.join("---\n"))]).await;
    assert_eq!((code, said.matches("has no mistakes").count()), (0, starters.len()), "{said}");
}

async fn the_largest_form_is_light_accessible_and_works_by_keyboard() {
    const TAB: &str = "\u{e004}";
    let world = World::new().await;
    definitions(&world).await;
    let cluster = world
        .offer("cluster", "{target: {apiVersion: postgresql.cnpg.io/v1, kind: Cluster}, exposeSpec: true}")
        .await;
    let terraform = world
        .offer(
            "terraform",
            "{target: {apiVersion: infra.contrib.fluxcd.io/v1alpha2, kind: Terraform}, exposeSpec: true}",
        )
        .await;
    let weight = world.member.page(&format!("/offerings/{cluster}")).await.text.len();
    println!("The first page for CloudNativePG's Cluster is {weight} bytes, uncompressed");
    assert!(weight < 100_000);

    let browser = Browser::signed_in(&world.url, "member").await;
    browser.go(&format!("/offerings/{terraform}?open.vars.0=&open.runnerPodTemplate.spec=&open.runnerPodTemplate.metadata.labels.0=")).await;
    browser.click("#review").await;
    browser.find("#summary").await;
    browser.assert_accessible().await;
    browser.go(&format!("/offerings/{cluster}")).await;
    browser.assert_accessible().await;

    let has_focus = async |selector: &str| {
        browser.run(&format!("return document.activeElement.matches({})", json!(selector))).await == true
    };
    let tab_to = async |selector: &str| {
        for _ in 0..300 {
            if has_focus(selector).await {
                return;
            }
            browser.keys(TAB).await;
        }
        panic!("the keyboard never reaches {selector}");
    };
    tab_to("#name").await;
    browser.keys("typed").await;
    tab_to("#find").await;
    browser.keys("storage size\n").await;
    browser.sees("#matches", "storage.size").await;
    tab_to("[value='open.storage.size']").await;
    browser.keys("\n").await;
    until!(has_focus("[name='inputs.storage.size']").await);
    browser.keys("1Gi").await;
    browser.sees("#preview", "size: 1Gi").await;
    tab_to("[value='add.tablespaces']").await;
    browser.keys(" ").await;
    until!(has_focus("[id='group.tablespaces.0'] > summary").await);
    tab_to("[name='inputs.tablespaces.0.name']").await;
    browser.keys("archive\n").await;
    browser.sees("#manifests", "name: archive").await;
    tab_to("#submit").await;
    browser.keys("\n").await;
    browser.sees("#state", "Delivered").await;
    assert_eq!(
        world.member.get("/requests").await.json["items"][0]["inputs"],
        json!({"storage": {"size": "1Gi"}, "tablespaces": [{"name": "archive", "storage": {}}]})
    );
}
