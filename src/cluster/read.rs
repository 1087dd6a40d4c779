//! Getting and listing objects.

use kube::api::{GetParams, ListParams};
use serde_json::Value;

use super::{
    client::{Cluster, not_found_as_none},
    error::Result,
};
use crate::model::{Kind, ObjectRef};

const MAX_NAMES: u32 = 1000;

impl Cluster {
    pub async fn get(&self, object: ObjectRef<'_>) -> Result<Option<Value>> {
        // A requester may have chosen the name, and it becomes part of a URL, so it must be a valid object
        // name.
        if !object.name.starts_with(|c: char| c.is_ascii_alphanumeric())
            || !object.name.chars().all(|c| c.is_ascii_alphanumeric() || "-._:".contains(c))
        {
            return Ok(None);
        }
        not_found_as_none(
            self.call(object.kind.requests(object.namespace).get(object.name, &GetParams::default())).await,
        )
    }

    /// Lists up to `limit` objects.
    pub async fn list(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        selector: Option<&str>,
        limit: u32,
    ) -> Result<Vec<Value>> {
        let params = ListParams {
            label_selector: selector.map(Into::into),
            limit: Some(limit),
            ..ListParams::default()
        };
        Ok(kind.take_items(&mut self.call(kind.requests(namespace).list(&params)).await?))
    }

    /// Lists every object of a kind, with no limit. Use it only for Automat's own configuration.
    pub async fn list_all(&self, kind: &Kind, selector: Option<&str>) -> Result<Vec<Value>> {
        let params = ListParams { label_selector: selector.map(Into::into), ..ListParams::default() };
        Ok(kind.take_items(&mut self.call(kind.requests(None).list(&params)).await?))
    }

    /// Lists the names of up to `MAX_NAMES` objects.
    pub async fn list_names(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        selector: Option<&str>,
    ) -> Result<Vec<String>> {
        let params = ListParams {
            label_selector: selector.map(Into::into),
            limit: Some(MAX_NAMES),
            ..ListParams::default()
        };
        let list: Value = self.call(kind.requests(namespace).list_metadata(&params)).await?;
        Ok(list["items"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|item| Some(item["metadata"]["name"].as_str()?.into()))
            .collect())
    }
}
