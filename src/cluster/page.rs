//! One page of a list from the API server. Its objects are parsed one at a time, since all at once can take hundreds of MiB.

use kube::api::ListParams;
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use super::error::{Error, Result};
use crate::model::Kind;

/// The first page is small, because nothing is known about the size of the objects yet.
const FIRST_PAGE_SIZE: u32 = 20;
const MAX_PAGE_SIZE: usize = 500;
const TARGET_PAGE_BYTES: usize = 512 << 10;

#[derive(Deserialize)]
pub(super) struct ListPage {
    #[serde(default)]
    metadata: Metadata,
    items: Option<Vec<Box<RawValue>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    resource_version: String,
    r#continue: String,
}

impl ListPage {
    pub fn first(params: ListParams) -> ListParams {
        params.limit(FIRST_PAGE_SIZE)
    }

    /// The parameters for the page after this one, sized by this one's objects. `None` after the last page.
    pub fn next(&self, params: &ListParams) -> Option<ListParams> {
        if self.metadata.r#continue.is_empty() {
            return None;
        }
        let sizes = self.items.iter().flatten().map(|item| item.get().len());
        let average = sizes.clone().sum::<usize>().checked_div(sizes.count());
        let fitting = average.and_then(|average| TARGET_PAGE_BYTES.checked_div(average));
        let limit = fitting.map_or(FIRST_PAGE_SIZE, |count| count.clamp(5, MAX_PAGE_SIZE) as u32);
        Some(params.clone().limit(limit).continue_token(&self.metadata.r#continue))
    }

    pub fn version(&self) -> &str {
        &self.metadata.resource_version
    }

    /// Each has its `kind` and `apiVersion`, which lists of built-in kinds omit.
    pub fn into_objects(self, kind: &Kind) -> impl Iterator<Item = Result<Value>> + use<> {
        let target = json!(kind.target);
        self.items.into_iter().flatten().map(move |item| {
            let mut object =
                serde_json::from_str(item.get()).map_err(|error| Error::Outage(error.to_string()))?;
            json_patch::merge(&mut object, &target);
            Ok(object)
        })
    }
}
