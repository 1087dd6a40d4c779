//! Follows a kind to another API version, after an operator's upgrade has retired the one that Automat stored.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIGroup;
use kube::api::GetParams;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    client::{BuiltRequest, Cluster, not_found_as_none},
    error::{Error, Result},
};
use crate::{crd::Target, model::Kind};

impl Cluster {
    /// Sends an API request about `kind`, and repeats it for a served version if this one is not served. Returns the
    /// response and the version that gave it. It fails with `NotServed` only if the whole kind has been removed.
    pub(super) async fn following<T: DeserializeOwned>(
        &self,
        kind: &Kind,
        request: impl Fn(&Kind) -> BuiltRequest,
    ) -> Result<(T, Kind)> {
        match self.call(request(kind)).await {
            Err(Error::NotServed(_)) => {}
            response => return Ok((response?, kind.clone())),
        }
        if let Some((served, _)) = self.discover_other_version(&kind.target).await? {
            match self.call(request(&served)).await {
                Err(Error::NotServed(_)) => {}
                response => return Ok((response?, served)),
            }
        }
        // Objects stay stored while their CRD exists, even if it serves no version.
        let name = kind.full_name();
        let definition = Kind::crds().requests(None).get_metadata(&name, &GetParams::default());
        Err(match not_found_as_none(self.call::<Value>(definition).await)? {
            Some(_) => Error::no_version_served(&name),
            None => Error::NotServed(format!("the cluster has no {name}")),
        })
    }

    /// Like `discover`, but it takes another version if the target's own is not served.
    pub async fn discover_any_version(&self, target: &Target) -> Result<Option<(Kind, bool)>> {
        match self.discover(target).await? {
            None => self.discover_other_version(target).await,
            found => Ok(found),
        }
    }

    /// The kind in the first other version that has it. Discovery lists the preferred version first.
    pub(super) async fn discover_other_version(&self, target: &Target) -> Result<Option<(Kind, bool)>> {
        if target.group().is_empty() {
            return Ok(None);
        }
        let group: Option<APIGroup> = self.get_document(&format!("/apis/{}", target.group())).await?;
        let versions =
            group.into_iter().flat_map(|group| group.versions).map(|version| version.group_version);
        for api_version in versions.filter(|version| *version != target.api_version) {
            if let Some(found) = self.discover(&Target { api_version, kind: target.kind.clone() }).await? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }
}
