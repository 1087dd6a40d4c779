//! Builds the API server's URLs for a kind, and reads its lists.

use kube::core::Request;
use serde_json::{Value, json};

use crate::{crd::Target, model::Kind};

impl Kind {
    /// Takes the items out of a list, and sets their `kind` and `apiVersion`, which lists of built-in kinds
    /// omit.
    pub(super) fn take_items(&self, page: &mut Value) -> Vec<Value> {
        let mut items = page["items"].as_array_mut().map(std::mem::take).unwrap_or_default();
        items.iter_mut().for_each(|item| json_patch::merge(item, &json!(self.target)));
        items
    }

    /// A builder for API requests about this kind, in one namespace or in all.
    pub(super) fn requests(&self, namespace: Option<&str>) -> Request {
        let scope = namespace.map(|namespace| format!("/namespaces/{namespace}")).unwrap_or_default();
        Request::new(format!("/{}{scope}/{}", api_path(&self.target), self.plural))
    }
}

pub(super) fn api_path(target: &Target) -> String {
    format!("{}/{}", if target.group().is_empty() { "api" } else { "apis" }, target.api_version)
}
