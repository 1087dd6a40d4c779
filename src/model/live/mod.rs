//! Compares manifests with live objects.
//!
//! One comparison (`comparison`) finds the values that differ in meaning, and `managers` says who wrote each.
//! Drift, contested fields and live changes are all selected from that result, so they cannot disagree.

mod changes;
mod comparison;
mod drift;
mod equivalence;
mod managers;
#[cfg(test)]
mod tests;

use serde::Deserialize;
use serde_json::Value;

pub use self::{
    changes::{LiveChange, in_words},
    drift::Drift,
    managers::{ACTION_MANAGER, FIELD_MANAGER},
};
use crate::{
    catalog::{Blueprint, Catalog, Schema},
    crd::Target,
    values::{Path, storable},
};

/// A live object, with what was approved for it and what is known of its kind.
#[derive(Clone, Copy)]
pub struct LiveObject<'a> {
    pub live: &'a Value,
    /// Empty for an object that Automat does not manage yet.
    pub approved: &'a Value,
    /// `None` if no working offering uses the kind.
    pub schema: Option<&'a Schema>,
    /// The offering whose inputs fill the object. `None` for a companion.
    pub blueprint: Option<&'a Blueprint>,
    /// Whether a sync tool applies the manifests from Git.
    pub is_in_git: bool,
}

impl<'a> LiveObject<'a> {
    /// An object for which nothing was approved.
    pub fn unmanaged(catalog: &'a Catalog, live: &'a Value) -> Self {
        let schema = Target::deserialize(live).ok().and_then(|target| catalog.schema(&target));
        Self { live, approved: &Value::Null, schema, blueprint: None, is_in_git: false }
    }

    /// The object's kind and name.
    fn title(&self) -> String {
        let text = |value: &'a Value| value.as_str().unwrap_or_default();
        format!("{} {}", text(&self.live["kind"]), text(&self.live["metadata"]["name"]))
    }

    /// A value as it may be stored and shown. A Secret's data never leaves the cluster.
    fn shown(&self, path: &Path, value: &Value) -> Value {
        let is_secret = self.live["kind"] == "Secret" && path.starts_with(&Path::of(&["data"]));
        if is_secret && !value.is_null() { "(hidden)".into() } else { storable(value.clone()) }
    }
}

/// Whether the path is one of the labels or annotations by which Automat recognises its objects.
fn is_stamp(path: &Path) -> bool {
    path.starts_with(&Path::of(&["metadata"])) && path.to_string().contains("automat.internal/")
}
