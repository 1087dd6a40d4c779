//! Builds the API server's URLs for a kind.

use kube::core::Request;

use crate::{crd::Target, model::Kind};

impl Kind {
    /// A builder for API requests about this kind, in one namespace or in all.
    pub(super) fn requests(&self, namespace: Option<&str>) -> Request {
        let scope = namespace.map(|namespace| format!("/namespaces/{namespace}")).unwrap_or_default();
        Request::new(format!("/{}{scope}/{}", api_path(&self.target), self.plural))
    }
}

pub(super) fn api_path(target: &Target) -> String {
    format!("{}/{}", if target.group().is_empty() { "api" } else { "apis" }, target.api_version)
}
