//! What the tests stand on.

#[macro_use]
mod macros;

mod actionlint;
mod backends;
mod browser;
pub mod ci_issuer;
pub mod client;
mod cluster;
mod gitea;
mod helm;
mod installation;
pub mod issuer;
mod memory_cap;
pub mod node;
mod postgres;
mod process;
mod proxy;
mod receivers;
mod release;
mod s3;
mod tenancy;
mod world;

use std::time::{Duration, Instant};

pub use actionlint::actionlint;
pub use backends::{Dev, Kubectl, Shared, shared, shut_down};
pub use browser::Browser;
pub use ci_issuer::CiIssuer;
pub use client::{Client, Form, Reply};
pub use cluster::{NODE_ADDRESS, on_node};
use futures::future::BoxFuture;
pub use gitea::{Gitea, as_colleague};
pub use helm::{helm, helm_folder};
pub use installation::Installation;
pub use issuer::Issuer;
pub use memory_cap::MemoryCap;
pub use postgres::Postgres;
pub use process::{Process, automat, free_port, on_path, scratch, tied};
pub use proxy::Proxy;
pub use receivers::{Call, Receiver};
pub use release::Release;
pub use s3::S3;
pub use serde_json::{Value, json};
pub use tenancy::{Tenancy, hold};
pub use world::World;

pub struct Test {
    pub name: String,
    pub needs: Vec<Need>,
    pub run: fn() -> BoxFuture<'static, ()>,
}

#[derive(Clone, Copy)]
pub enum Need {
    Chromium,
    Npm,
    Python,
    Corpus,
    /// A Kubernetes node that runs pods.
    Node,
}

/// Other projects' CRDs, objects and statuses.
pub fn corpus(part: &str) -> std::path::PathBuf {
    std::path::Path::new(&std::env::var_os("AUTOMAT_CORPUS").unwrap()).join(part)
}

impl Need {
    pub fn lacking(self) -> Option<&'static str> {
        match self {
            Self::Corpus => {
                std::env::var_os("AUTOMAT_CORPUS").is_none().then_some("AUTOMAT_CORPUS is not set")
            }
            Self::Node => cluster::lacking(),
            Self::Python => on_path("python3").is_none().then_some("python3 was not found on PATH"),
            Self::Npm => on_path("npm").is_none().then_some("npm was not found on PATH"),
            Self::Chromium => {
                browser::programs().is_none().then_some("Chromium and chromedriver were not found on PATH")
            }
        }
    }
}

pub struct Patience {
    started: Instant,
    limit: Duration,
}

impl Patience {
    pub fn new() -> Self {
        Self::lasting(90)
    }

    pub fn lasting(seconds: u64) -> Self {
        Self { started: Instant::now(), limit: Duration::from_secs(seconds) }
    }

    pub fn endless() -> Self {
        Self { limit: Duration::MAX, ..Self::new() }
    }

    /// Pauses between two looks. False when the time is up.
    pub async fn wait(&mut self) -> bool {
        tokio::time::sleep(
            (self.started.elapsed() / 8).clamp(Duration::from_millis(25), Duration::from_millis(500)),
        )
        .await;
        self.started.elapsed() < self.limit
    }
}

#[track_caller]
pub fn assert_has(text: impl AsRef<str>, part: &str) {
    assert!(text.as_ref().contains(part), "{part:?} is not in {:?}", text.as_ref());
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

/// One field of each item in a list.
#[track_caller]
pub fn each(list: &Value, field: &str) -> Vec<Value> {
    let items =
        list.as_array().or(list["items"].as_array()).unwrap_or_else(|| panic!("{list} is not a list"));
    items.iter().map(|item| item[field].clone()).collect()
}

/// The path of a request, or of something to do with it.
pub fn at(request: &Value, verb: &str) -> String {
    format!("/requests/{}/{verb}", text(&request["id"])).trim_end_matches('/').into()
}

pub fn resource_of(request: &Value) -> String {
    format!("/resources/{}", text(&request["resource_id"]))
}

pub fn yaml(text: &str) -> Value {
    automat::catalog::yaml::parse(text).unwrap()
}

/// Runs SQL and gives the first column of the first row, if there is one.
pub async fn sql(url: &str, statements: &str) -> Result<String, String> {
    use sqlx::{Connection, Row};
    let mut db = sqlx::PgConnection::connect(url).await.map_err(|error| error.to_string())?;
    let rows = sqlx::raw_sql(sqlx::AssertSqlSafe(statements))
        .fetch_all(&mut db)
        .await
        .map_err(|error| error.to_string());
    _ = db.close().await;
    Ok(rows?.first().and_then(|row| row.try_get_unchecked::<Option<String>, _>(0).ok()?).unwrap_or_default())
}

/// Programs from conda-forge that only the tests need.
pub async fn installed(packages: &[&str]) -> automat::dev::Tools {
    automat::dev::Tools::cached(std::env::var_os("AUTOMAT_CACHE_DIR").map(Into::into), packages)
        .await
        .unwrap()
}
