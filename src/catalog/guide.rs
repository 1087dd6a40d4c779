//! Which engine fits a need, and the offerings that ship with Automat. All of it is data.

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
    needs: BTreeMap<String, bool>,
    pub why: String,
    pub mistake: String,
    pub options: Vec<Product>,
}

#[derive(Deserialize)]
pub struct Product {
    pub title: String,
    /// It is installed if this CRD is.
    pub crd: String,
    pub offering: String,
}

impl Guide {
    /// Nothing until every question has its answer.
    pub fn advise(&self, answer: impl Fn(&str) -> Option<bool>) -> Vec<&Engine> {
        let is_complete = self.questions.iter().all(|question| answer(&question.name).is_some());
        let fits = |engine: &&Engine| {
            engine.needs.iter().all(|(question, needed)| answer(question) == Some(*needed))
        };
        self.engines.iter().filter(|_| is_complete).filter(fits).collect()
    }
}

pub fn shipped_names() -> impl Iterator<Item = String> {
    Shipped::iter().filter_map(|file| Some(file.strip_suffix(".yaml")?.into()))
}

/// The offering and its roles, as they are to be applied.
pub fn shipped(name: &str) -> Option<String> {
    String::from_utf8(Shipped::get(&format!("{name}.yaml"))?.data.into()).ok()
}
