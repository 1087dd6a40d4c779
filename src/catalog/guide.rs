//! The "Which engine?" guide, and the offerings that ship with Automat. Both are embedded YAML files.

use std::{collections::BTreeMap, sync::LazyLock};

use serde::Deserialize;

use super::yaml;

#[derive(rust_embed::Embed)]
#[folder = "deploy/offerings"]
struct Shipped;

pub static GUIDE: LazyLock<Guide> = LazyLock::new(|| {
    let guide = yaml::parse(include_str!("engines.yaml")).expect("the guide is YAML");
    Guide::deserialize(guide).expect("the guide has its shape")
});

#[derive(Deserialize)]
pub struct Guide {
    pub questions: Vec<Question>,
    engines: Vec<Engine>,
}

#[derive(Deserialize)]
pub struct Question {
    pub name: String,
    pub text: String,
    pub yes: String,
    pub no: String,
}

#[derive(Deserialize)]
pub struct Engine {
    pub title: String,
    /// The answer that each question must have for this engine to be recommended.
    needs: BTreeMap<String, bool>,
    pub why: String,
    /// A common wrong choice to avoid.
    pub mistake: String,
    pub options: Vec<Product>,
}

#[derive(Deserialize)]
pub struct Product {
    pub title: String,
    /// The CRD whose presence shows that the product is installed.
    pub crd: String,
    pub offering: String,
}

impl Guide {
    /// The engines that fit the answers. Empty until every question is answered.
    pub fn recommend(&self, answer: impl Fn(&str) -> Option<bool>) -> Vec<&Engine> {
        if self.questions.iter().any(|question| answer(&question.name).is_none()) {
            return Vec::new();
        }
        let fits = |engine: &&Engine| {
            engine.needs.iter().all(|(question, needed)| answer(question) == Some(*needed))
        };
        self.engines.iter().filter(fits).collect()
    }
}

pub fn shipped_names() -> impl Iterator<Item = String> {
    Shipped::iter().filter_map(|file| Some(file.strip_suffix(".yaml")?.into()))
}

/// The YAML of a shipped offering and its ClusterRoles, ready to apply.
pub fn shipped(name: &str) -> Option<String> {
    String::from_utf8(Shipped::get(&format!("{name}.yaml"))?.data.into()).ok()
}
