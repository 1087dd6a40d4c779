//! Getting and listing objects.

use kube::api::{GetParams, ListParams};
use serde_json::Value;

use super::{
    client::{Cluster, not_found_as_none},
    error::Result,
    page::ListPage,
};
use crate::{
    catalog::names::is_object_name,
    model::{Kind, ObjectRef},
};

/// The objects of a kind that the API server selects.
#[derive(Clone, Copy, Default)]
pub struct Selector<'a> {
    /// `None` for all namespaces.
    pub namespace: Option<&'a str>,
    /// A label selector.
    pub labels: Option<&'a str>,
    pub name: Option<&'a str>,
}

impl<'a> Selector<'a> {
    pub fn in_namespace(namespace: &'a str) -> Self {
        Self { namespace: Some(namespace), ..Self::default() }
    }
}

impl Cluster {
    /// The object is in another API version if the requested one is no longer served.
    pub async fn get(&self, object: ObjectRef<'_>) -> Result<Option<Value>> {
        if !is_object_name(object.name) {
            return Ok(None);
        }
        let get = |kind: &Kind| kind.requests(object.namespace).get(object.name, &GetParams::default());
        Ok(not_found_as_none(self.following(object.kind, get).await)?.map(|(live, _)| live))
    }

    /// Lists every selected object, a page at a time. Only what `keep` returns stays in memory.
    pub async fn list<T>(
        &self,
        kind: &Kind,
        selector: Selector<'_>,
        mut keep: impl FnMut(Value) -> Option<T>,
    ) -> Result<Vec<T>> {
        let mut kept = Vec::new();
        if selector.name.is_some_and(|name| !is_object_name(name)) {
            return Ok(kept);
        }
        let mut next = Some(ListPage::first(ListParams {
            label_selector: selector.labels.map(Into::into),
            field_selector: selector.name.map(|name| format!("metadata.name={name}")),
            ..ListParams::default()
        }));
        while let Some(params) = next {
            let (page, served): (ListPage, _) =
                self.following(kind, |kind| kind.requests(selector.namespace).list(&params)).await?;
            next = page.next(&params);
            for object in page.into_objects(&served) {
                kept.extend(keep(object?));
            }
        }
        Ok(kept)
    }

    /// Lists every object of a kind whole. Use it only for Automat's own configuration.
    pub async fn list_all(&self, kind: &Kind, labels: Option<&str>) -> Result<Vec<Value>> {
        self.list(kind, Selector { labels, ..Selector::default() }, Some).await
    }

    /// Lists the names of a cluster-scoped kind's objects, without reading the objects.
    pub async fn list_names(&self, kind: &Kind) -> Result<Vec<String>> {
        let list: Value = self.call(kind.requests(None).list_metadata(&ListParams::default())).await?;
        let items = list["items"].as_array().into_iter().flatten();
        Ok(items.filter_map(|item| Some(item["metadata"]["name"].as_str()?.into())).collect())
    }
}
