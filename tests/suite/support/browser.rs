use std::path::PathBuf;

use fantoccini::{ClientBuilder, Locator, elements::Element};
use hyper_util::client::legacy::connect::HttpConnector;
use tempfile::TempDir;

use super::*;

/// Chromium and its driver.
pub fn programs() -> Option<(PathBuf, PathBuf)> {
    ["chromium", "chromium-browser", "google-chrome"]
        .into_iter()
        .find_map(on_path)
        .zip(on_path("chromedriver"))
}

pub struct Browser {
    pub client: fantoccini::Client,
    url: String,
    /// The driver's URL for this session, for the commands that only Chromium has.
    session: String,
    _driver: Process,
    _profile: TempDir,
}

impl Browser {
    pub async fn open(url: &str) -> Self {
        Self::open_with(url, json!({})).await
    }

    pub async fn without_javascript(url: &str) -> Self {
        Self::open_with(url, json!({"profile.managed_default_content_settings.javascript": 2})).await
    }

    async fn open_with(url: &str, preferences: Value) -> Self {
        let (chromium, driver) = programs().unwrap();
        let (port, profile) = (free_port(), scratch());
        let driver = Process::start(
            tied(driver.to_str().unwrap(), &[&format!("--port={port}")]).env("TMPDIR", profile.path()),
        );
        until!(tokio::net::TcpStream::connect(("127.0.0.1", port)).await.is_ok());
        // Over a pipe, the browser ends when its driver does.
        let flags = "--headless --remote-debugging-pipe --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --disable-dev-shm-usage --window-size=1280,900";
        let flags: Vec<_> = flags
            .split_whitespace()
            .chain(nix::unistd::geteuid().is_root().then_some("--no-sandbox"))
            .collect();
        let capabilities =
            json!({"goog:chromeOptions": {"binary": chromium, "args": flags, "prefs": preferences}});
        let mut builder = ClientBuilder::new(HttpConnector::new());
        let client = builder
            .capabilities(capabilities.as_object().unwrap().clone())
            .connect(&format!("http://127.0.0.1:{port}"))
            .await
            .unwrap();
        let session =
            format!("http://127.0.0.1:{port}/session/{}", client.session_id().await.unwrap().unwrap());
        Self { client, url: url.into(), session, _driver: driver, _profile: profile }
    }

    pub async fn signed_in(url: &str, role: &str) -> Self {
        let browser = Self::open(url).await;
        browser.go("/").await;
        browser.sign_in(role).await;
        browser
    }

    /// On the sign-in page.
    pub async fn sign_in(&self, role: &str) {
        self.click(&format!("button[value={role}]")).await;
        self.find("#open-account").await;
    }

    /// Delays each response by `latency` milliseconds. Without one, the network is down.
    pub async fn network(&self, latency: Option<u32>) {
        let conditions =
            json!({"offline": latency.is_none(), "latency": latency.unwrap_or(0), "throughput": 100_000_000});
        let request = Client::new(&self.session).build(reqwest::Method::POST, "/chromium/network_conditions");
        Reply::to(request.json(&json!({"network_conditions": conditions}))).await.expect(200);
    }

    /// Waits until the control holds this text.
    pub async fn holds(&self, selector: &str, wanted: &str) {
        let value = async || self.client.find(Locator::Css(selector)).await.ok()?.prop("value").await.ok()?;
        until!(
            value().await.as_deref() == Some(wanted),
            "{wanted:?} in {selector}: {}",
            self.text("body").await
        );
    }

    pub async fn go(&self, path: &str) {
        self.client.goto(&format!("{}{path}", self.url)).await.unwrap();
    }

    pub async fn find(&self, selector: &str) -> Element {
        let found = self
            .client
            .wait()
            .at_most(Duration::from_secs(60))
            .every(Duration::from_millis(50))
            .for_element(Locator::Css(selector))
            .await;
        found.unwrap_or_else(|error| panic!("{selector}: {error}"))
    }

    pub async fn click(&self, selector: &str) {
        self.find(selector).await.click().await.unwrap();
    }

    /// Clicks a button this many times at once, and waits for the next page.
    pub async fn press_and_load(&self, selector: &str, clicks: usize) {
        let press = "const button = document.querySelector(arguments[0]); window.isOld = true;
                     for (let left = arguments[1]; left > 0; left--) button.click()";
        self.client.execute(press, vec![json!(selector), json!(clicks)]).await.unwrap();
        let has_left = "return document.readyState === 'complete' && !window.isOld";
        until!(
            self.client.execute(has_left, Vec::new()).await.is_ok_and(|has_left| has_left == true),
            "{selector}: {}",
            self.text("body").await
        );
    }

    pub async fn fill(&self, selector: &str, keys: &str) {
        self.find(selector).await.send_keys(keys).await.unwrap();
    }

    pub async fn run(&self, script: &str) -> Value {
        self.client.execute(script, Vec::new()).await.unwrap()
    }

    /// The visible text of the first element that the selector finds, or none.
    pub async fn text(&self, selector: &str) -> String {
        let found = self
            .client
            .execute("return document.querySelector(arguments[0])?.innerText", vec![json!(selector)])
            .await;
        found.unwrap_or_default().as_str().unwrap_or_default().into()
    }

    /// Types into whatever has the focus.
    pub async fn keys(&self, keys: &str) {
        self.client.active_element().await.unwrap().send_keys(keys).await.unwrap();
    }

    pub async fn assert_accessible(&self) {
        let axe =
            std::fs::read_to_string(node::folder().await.join("node_modules/axe-core/axe.min.js")).unwrap();
        let found = format!(
            "{axe}; return axe.run().then(found => found.violations.map(violation => [location.href, violation.id, violation.nodes[0].html]))"
        );
        assert_eq!(self.run(&found).await, json!([]));
    }

    pub async fn sees(&self, selector: &str, part: &str) {
        until!(
            self.text(selector).await.contains(part),
            "{part:?} in {selector}: {}",
            self.text("body").await
        );
    }
}
