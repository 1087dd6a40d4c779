//! The README and the pages under `docs/`, held against the product.
//!
//! In a tutorial, the first `sh` block starts `automat dev`, and the others run in one shell. A block must
//! succeed unless it says `# fails`. The lines of a `text` block after it must be printed in that order,
//! with any spacing, and `…` for anything.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    process::Stdio,
};

use nix::sys::signal::Signal;
use regex::Regex;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::Command,
};

use crate::support::*;

tests![
    the_tutorial_for_developers_can_be_followed,
    the_first_offering_can_be_followed,
    every_manifest_is_accepted,
    every_command_line_parses,
    every_setting_is_in_its_reference,
    every_command_is_in_its_reference,
    every_key_of_an_offering_is_in_its_reference,
    every_route_is_in_its_reference,
    every_link_leads_somewhere,
];

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// A Markdown file, taken apart.
struct Page {
    path: PathBuf,
    /// All but the code blocks.
    prose: String,
    /// Each with its language.
    blocks: Vec<(String, String)>,
}

impl Page {
    fn read(path: PathBuf) -> Self {
        let whole = std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{path:?}: {error}"));
        let fence = Regex::new(r"(?ms)^```(\w*)\n(.*?)^```$").unwrap();
        let blocks = fence.captures_iter(&whole).map(|block| (block[1].into(), block[2].into())).collect();
        Self { path, prose: fence.replace_all(&whole, "").into(), blocks }
    }

    fn named(name: &str) -> Self {
        Self::all().into_iter().find(|page| page.name() == name).unwrap()
    }

    fn all() -> Vec<Self> {
        let within = |folder: PathBuf| folder.read_dir().unwrap().map(|file| file.unwrap().path());
        let docs = within(Path::new(ROOT).join("docs"))
            .flat_map(|path| if path.is_dir() { within(path).collect() } else { vec![path] });
        let docs = docs.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
        docs.chain([Path::new(ROOT).join("README.md")]).map(Self::read).collect()
    }

    fn name(&self) -> &str {
        self.path.file_name().unwrap().to_str().unwrap()
    }

    fn code<'a>(&'a self, languages: &'a [&str]) -> impl Iterator<Item = &'a str> {
        let blocks = self.blocks.iter().filter(|(language, _)| languages.contains(&language.as_str()));
        blocks.map(|(_, code)| code.as_str())
    }

    /// What stands under the heading with this anchor, its subsections included.
    fn section(&self, anchor: &str) -> Option<String> {
        let level = |line: &str| line.find(' ').filter(|at| *at > 0 && line[..*at].chars().all(|c| c == '#'));
        let anchor_of = |line: &str| {
            let words = line.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
            words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
        };
        let mut lines = self.prose.lines();
        let own = lines.find_map(|line| level(line).filter(|_| anchor_of(line) == anchor))?;
        let below = lines.take_while(|line| level(line).is_none_or(|level| level > own));
        Some(below.collect::<Vec<_>>().join("\n"))
    }

    /// The prose that a relative link leads to, which is none in other files. `None` if it leads nowhere.
    fn behind(&self, link: &str) -> Option<String> {
        let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
        let path = if file.is_empty() { self.path.clone() } else { self.path.parent()?.join(file) };
        if !path.exists() || path.extension().is_none_or(|extension| extension != "md") {
            return path.exists().then(String::new);
        }
        let page = Self::read(path);
        if anchor.is_empty() { Some(page.prose) } else { page.section(anchor) }
    }

    /// The text, with what its links lead to.
    fn with_linked(&self, text: &str) -> String {
        let linked = links(text).into_iter().filter_map(|link| self.behind(&link));
        linked.chain([text.into()]).collect::<Vec<_>>().join("\n")
    }
}

/// The first group of each match.
fn found(pattern: &str, text: &str) -> Vec<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].into()).collect()
}

fn links(text: &str) -> Vec<String> {
    found(r"\]\(([^):]+)\)", text)
}

fn spans(text: &str) -> Vec<String> {
    found("`([^`]+)`", text)
}

/// The words in the text's code spans.
fn code_words(text: &str) -> BTreeSet<String> {
    found(r"([\w-]+)", &spans(text).join(" ")).into_iter().collect()
}

/// Each row of the text's tables, once for every code span in its first cell.
fn rows(text: &str) -> Vec<(String, &str)> {
    let rows = text.lines().filter_map(|row| Some((row.strip_prefix('|')?.split('|').next()?, row)));
    rows.flat_map(|(first, row)| spans(first).into_iter().map(move |key| (key, row))).collect()
}

#[track_caller]
fn assert_none(faults: &[String]) {
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

fn shows(printed: &str, expected: &str) -> bool {
    let spaced = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut printed = printed.lines().map(spaced);
    expected.lines().all(|line| {
        let line = Regex::new(&format!("^{}$", regex::escape(&spaced(line)).replace('…', ".*"))).unwrap();
        printed.any(|printed| line.is_match(&printed))
    })
}

/// Does what a tutorial says, in a folder that is both the reader's home and their checkout.
async fn follow(tutorial: &str) {
    let (page, home) = (Page::named(tutorial), scratch());
    let home = home.path();
    std::fs::create_dir_all(home.join("target/debug")).unwrap();
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_automat"), home.join("target/debug/automat")).unwrap();

    let mut blocks = page.blocks.iter().peekable();
    let flags = blocks.next().unwrap().1.strip_prefix("cargo run -- dev").unwrap().split_whitespace();
    let port = free_port().to_string();
    let flags: Vec<_> = flags.chain(["--listen", &port]).collect();
    let mut dev = Dev::start(&home.join(".local/share/automat/dev"), &flags).await;

    let mut bash = Command::new("bash");
    bash.env_clear().env("PATH", "/usr/bin:/bin").env("HOME", home).env("TMPDIR", home).current_dir(home);
    let mut bash = bash.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let mut typed = bash.stdin.take().unwrap();
    let mut answers = BufReader::new(bash.stdout.take().unwrap()).lines();
    typed.write_all(b"set -o pipefail; trap 'failed=yes' ERR\n").await.unwrap();

    while let Some((language, script)) = blocks.next() {
        assert_eq!(language, "sh", "{tutorial} has a block that is neither run nor printed:\n{script}");
        let expected = blocks.next_if(|(language, _)| language == "text").map_or("", |(_, text)| text);
        std::fs::write(home.join("block"), script).unwrap();
        let mut patience = Patience::new();
        loop {
            typed
                .write_all(b"failed=no; . ~/block </dev/null >~/printed 2>&1; echo $failed\n")
                .await
                .unwrap();
            let answer = tokio::time::timeout(std::time::Duration::from_secs(180), answers.next_line()).await;
            let printed = std::fs::read_to_string(home.join("printed")).unwrap();
            let story = format!("{tutorial}:\n{script}\nshould print:\n{expected}\nand printed:\n{printed}");
            let failed = answer.unwrap_or_else(|_| panic!("It hangs. {story}")).unwrap().unwrap() == "yes";
            assert_eq!(failed, script.contains("# fails"), "Whether it fails. {story}");
            if shows(&printed, expected) {
                break;
            }
            // A reader looks again, and does nothing else twice.
            let only_looks = script.lines().all(|line| line.starts_with("automat get "));
            assert!(only_looks && patience.wait().await, "{story}");
        }
    }
    assert!(dev.process.stop(Signal::SIGINT).await);
}

async fn the_tutorial_for_developers_can_be_followed() {
    // On a first run, this installs the backends once for everyone.
    shared().await;
    follow("tutorial.md").await;
}

async fn the_first_offering_can_be_followed() {
    shared().await;
    follow("first-offering.md").await;
}

/// A manifest around an excerpt. One that names no kind is a part of an offering's spec.
fn completed(excerpt: Value) -> Value {
    let excerpt =
        if excerpt["kind"].is_null() { json!({"kind": "Offering", "spec": excerpt}) } else { excerpt };
    let spec = match text(&excerpt["kind"]) {
        "Offering" => json!({"title": "Excerpt", "target": {"apiVersion": "batch/v1", "kind": "Job"}}),
        "Team" => json!({"namespace": "team-excerpt"}),
        "DatabaseServer" => json!({"host": "postgres.example.com", "adminSecret": "excerpt"}),
        _ => json!({}),
    };
    let mut whole =
        json!({"apiVersion": "automat.internal/v1alpha1", "metadata": {"name": "excerpt"}, "spec": spec});
    json_patch::merge(&mut whole, &excerpt);
    whole
}

/// Those in the tutorials' shell examples are applied for real, above.
async fn every_manifest_is_accepted() {
    let (kubectl, folder) = (&shared().await.kubectl, scratch());
    until!(kubectl.get("namespace team-payments").await.is_object());
    let (mut faults, mut kinds) = (Vec::new(), BTreeSet::new());
    for page in Page::all() {
        // An `env` belongs in the reader's own Deployment, `controller` in the chart's values, and a workflow in their repository.
        let is_manifest = |written: &&str| {
            !["env:", "controller:", "# .git"].iter().any(|start| written.starts_with(start))
        };
        for written in page.code(&["yaml"]).filter(is_manifest) {
            for document in automat::catalog::yaml::documents(written).unwrap() {
                let is_whole = document["apiVersion"].is_string();
                let manifest = if is_whole { document } else { completed(document) };
                kinds.insert(text(&manifest["kind"]).to_owned());
                // As in `Kubectl::apply`, it is the server that refuses unknown fields.
                let apply =
                    "apply --server-side --force-conflicts --validate=false --dry-run=server --filename=-";
                let refusal =
                    kubectl.attempt(&apply.split(' ').collect::<Vec<_>>(), &manifest.to_string()).await;
                faults.extend(refusal.err().map(|refusal| format!("{}: {refusal}", page.name())));
                if is_whole && manifest["kind"] == "Offering" {
                    let file = folder.path().join(page.name());
                    std::fs::write(&file, manifest.to_string()).unwrap();
                    let mut check = automat(&["offering", "check"]);
                    let output = check.arg(file).env("KUBECONFIG", &kubectl.config).output().await.unwrap();
                    let said = String::from_utf8(output.stdout).unwrap();
                    assert!(!said.is_empty(), "{}", String::from_utf8_lossy(&output.stderr));
                    // This cluster may lack the engine. `authoring` checks against its real CRDs.
                    let mistakes = said.lines().filter(|line| line.contains(": error: "));
                    faults
                        .extend(mistakes.filter(|line| !line.contains("The cluster has no")).map(Into::into));
                }
            }
        }
    }
    assert_none(&faults);
    assert!(kinds.contains("Offering") && kinds.contains("Team"), "{kinds:?}");
}

async fn help(command: &str) -> String {
    let words: Vec<_> = command.split_whitespace().chain(["-h"]).collect();
    let output = automat(&words).output().await.unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// Each flag in a help text, with what it says about it on one line.
fn flags(help: &str) -> Vec<(String, String)> {
    let options = help.split_once("Options:\n").unwrap().1.split("\n\n").next().unwrap();
    let start = Regex::new(r"(?m)^  (?:-\w, |    )(--[a-z-]+)").unwrap();
    let about =
        start.split(options).skip(1).map(|about| about.split_whitespace().collect::<Vec<_>>().join(" "));
    let flags = found(start.as_str(), options).into_iter().zip(about);
    flags.filter(|(flag, _)| !["--help", "--version"].contains(&flag.as_str())).collect()
}

async fn every_command_line_parses() {
    const WORD: &str = r#"(?:"[^"$]*(?:\$\w[^"$]*)*"|'[^']*'|[^\s"'|<>;&#)\\])+"#;
    let call =
        format!(r"(?m)(?:(?:^(?:\w+=\S+ )*|\$\(|[|;&] |-- )automat|^cargo run (?:-q )?--)((?: +{WORD})+)");
    let nobody = scratch();
    let (mut faults, mut seen) = (Vec::new(), BTreeSet::new());
    for page in Page::all() {
        let examples = page.code(&["sh", "bash"]).map(|code| (code.replace("\\\n", " "), true));
        let mentions = spans(&page.prose).into_iter().map(|span| (span.replace('\n', " "), false));
        for (code, is_example) in examples.chain(mentions) {
            for line in found(&call, &code).into_iter().filter(|line| seen.insert((line.clone(), is_example)))
            {
                let words = found(&format!("({WORD})"), &line.replace('"', "'")).join("\0").replace('\'', "");
                let words: Vec<_> = words.split('\0').collect();
                // Help stops the parser after it has read the rest, but before it misses anything.
                let mut output = automat(&words).arg("--help").output().await.unwrap();
                // A client command can be parsed to the end: with no portal set, it then gives up.
                if is_example && String::from_utf8_lossy(&output.stdout).contains("--team") {
                    output = automat(&words).env("XDG_CONFIG_HOME", nobody.path()).output().await.unwrap();
                }
                let said = String::from_utf8_lossy(&output.stderr);
                let is_placeholder =
                    !is_example && !found("^error: invalid value '([A-Z:_]+)'", &said).is_empty();
                if output.status.code() == Some(2) && !is_placeholder {
                    faults.push(format!("{}: automat{line}: {said}", page.name()));
                }
            }
        }
    }
    assert_none(&faults);
    for line in [" dev --demo", " doctor", " offering check -", " credentials database/billing --key uri"] {
        assert!(seen.contains(&(line.into(), true)), "automat{line} was not found");
    }
}

async fn every_setting_is_in_its_reference() {
    let (page, mut faults) = (Page::named("settings.md"), Vec::new());
    for command in ["serve", "controller", "dev"] {
        let tables = [command, "every-command"].map(|anchor| page.section(anchor).unwrap()).join("\n");
        let (mut rows, flags) = (rows(&tables), flags(&help(command).await));
        for (flag, about) in &flags {
            let Some(at) = rows.iter().position(|(key, _)| key == flag) else {
                faults.push(format!("{command} {flag} has no row"));
                continue;
            };
            let cells: Vec<_> = rows.remove(at).1.split('|').collect();
            if spans(cells[2]) != found(r"\[env: (\w+)", about) {
                faults.push(format!("{command} {flag} has another variable: {about}"));
            }
            // A default with spaces is quoted, unless it is a description.
            let default = found(r#"\[default: ([^ \]]+|"[^"]+")\]"#, about);
            if default.iter().any(|default| spans(cells[3]) != [default.trim_matches('"')]) {
                faults.push(format!("{command} {flag} has another default: {about}"));
            }
        }
        faults.extend(rows.iter().map(|(flag, _)| format!("{command} has no {flag}")));
    }
    assert_none(&faults);
}

async fn every_command_is_in_its_reference() {
    let (page, mut faults) = (Page::named("cli.md"), Vec::new());
    let rows = rows(&page.prose);
    let shared = rows.iter().filter(|(key, _)| key.starts_with('-')).map(|(key, _)| key.as_str());
    let shared: Vec<_> = shared.chain(["--log", "--log-format"]).collect();
    let (mut open, mut commands) = (vec![String::new()], Vec::new());
    while let Some(command) = open.pop() {
        let help = help(&command).await;
        if let Some((_, listed)) = help.split_once("Commands:\n") {
            let names = found(r"(?m)^  ([a-z-]+) ", listed.split("\n\n").next().unwrap());
            open.extend(names.iter().filter(|name| *name != "help").map(|name| format!("{command}{name} ")));
            continue;
        }
        match rows.iter().find(|(key, _)| format!("{key} ").starts_with(&command)) {
            None => faults.push(format!("{command}has no row")),
            Some((_, row)) => {
                let named = code_words(&if row.contains("settings.md") {
                    page.with_linked(row)
                } else {
                    row.to_string()
                });
                let flags = flags(&help).into_iter().map(|(flag, _)| flag);
                let unnamed = flags.filter(|flag| !named.contains(flag) && !shared.contains(&flag.as_str()));
                faults.extend(unnamed.map(|flag| format!("The row of {command}lacks {flag}")));
            }
        }
        commands.push(command);
    }
    let listed = rows.iter().map(|(key, _)| format!("{key} ")).filter(|key| !key.starts_with('-'));
    let unknown = listed.filter(|key| !commands.iter().any(|command| key.starts_with(command)));
    faults.extend(unknown.map(|key| format!("There is no command {key}")));
    assert_none(&faults);
}

/// A key of the spec has a row, and the keys within it are named there or where the row links to.
async fn every_key_of_an_offering_is_in_its_reference() {
    let definitions = automat::catalog::yaml::documents(&automat::crd::definitions_as_yaml()).unwrap();
    let offering = definitions.iter().find(|crd| crd["spec"]["names"]["kind"] == "Offering").unwrap();
    let spec = &offering["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
    let spec = spec["properties"].as_object().unwrap();

    let (page, mut faults) = (Page::named("offerings.md"), Vec::new());
    let table = page.section("the-spec").unwrap();
    let rows = rows(&table);
    for (key, schema) in spec {
        let Some((_, row)) = rows.iter().find(|(listed, _)| listed == key) else {
            faults.push(format!("{key} has no row"));
            continue;
        };
        let named = code_words(&page.with_linked(row));
        let mut open = vec![(key.clone(), schema)];
        while let Some((path, schema)) = open.pop() {
            let properties = schema.get("items").unwrap_or(schema)["properties"].as_object();
            for (inner, schema) in properties.into_iter().flatten() {
                if !named.contains(inner) {
                    faults.push(format!("{path}.{inner} is not explained"));
                }
                // Such as an action's `fields`, which are explained once, as the spec's.
                if !spec.contains_key(inner) {
                    open.push((format!("{path}.{inner}"), schema));
                }
            }
        }
    }
    let unknown = rows.iter().filter(|(key, _)| !spec.contains_key(key));
    faults.extend(unknown.map(|(key, _)| format!("An offering has no {key}")));
    assert_none(&faults);
}

async fn every_route_is_in_its_reference() {
    let document = automat::web::openapi();
    let (tables, mut faults) = (Page::named("api.md").section("routes").unwrap(), Vec::new());
    let mut rows = rows(&tables);
    for (path, methods) in document["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let route = format!("{} {}", method.to_uppercase(), path.trim_start_matches("/api/v1"));
            let Some(at) = rows.iter().position(|(key, _)| *key == route) else {
                faults.push(format!("{route} has no row"));
                continue;
            };
            let named = code_words(rows.remove(at).1.split('|').nth(2).unwrap());
            let parameters = operation["parameters"].as_array().into_iter().flatten();
            let query = parameters.filter(|it| it["in"] == "query").map(|it| text(&it["name"]).to_owned());
            let bodies = found(r##""#(/components/schemas/\w+)""##, &operation["requestBody"].to_string());
            let keys = bodies.iter().filter_map(|body| document.pointer(body)?["properties"].as_object());
            let taken = query.chain(keys.flat_map(|keys| keys.keys().cloned()));
            // These are explained once, for all routes.
            let unnamed =
                taken.filter(|key| !["limit", "after", "dry_run", "reason"].contains(&key.as_str()));
            faults
                .extend(unnamed.filter(|key| !named.contains(key)).map(|key| format!("{route} takes {key}")));
        }
    }
    faults.extend(rows.iter().map(|(route, _)| format!("There is no route {route}")));
    assert_none(&faults);
}

async fn every_link_leads_somewhere() {
    let (pages, mut faults) = (Page::all(), Vec::new());
    let listed = links(&pages.iter().find(|page| page.name() == "README.md").unwrap().prose);
    for page in &pages {
        let dead = links(&page.prose).into_iter().filter(|link| page.behind(link).is_none());
        faults.extend(dead.map(|link| format!("{}: {link} leads nowhere", page.name())));
        if page.name() != "README.md" && !listed.iter().any(|link| Path::new(ROOT).join(link) == page.path) {
            faults.push(format!("The README does not list {}", page.name()));
        }
    }
    assert_none(&faults);
}
