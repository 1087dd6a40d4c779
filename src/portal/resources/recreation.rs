//! What a missing object can be recreated from, such as one of its backups.

use serde_json::{Map, Value, json};

use super::related::RelatedItem;
use crate::{
    catalog::secrets::without_placeholders,
    model::{Resource, Result},
    portal::Portal,
    values::merge_patch,
};

pub struct Source {
    /// Identifies the choice in a form.
    pub key: String,
    pub origin: Origin,
    /// A merge patch for the resource's inputs.
    pub inputs: Value,
}

pub enum Origin {
    /// One of the offering's related objects that has a `startFrom`.
    Related(Box<RelatedItem>),
    /// What the resource first started from, by its name.
    Original(String),
    Nothing,
}

impl Portal {
    /// The choices, with the best first: the resource's own newest related object. Empty if there is nothing to choose.
    pub async fn recreation_sources(&self, resource: &Resource) -> Result<Vec<Source>> {
        let cluster = self.clusters.get(&resource.cluster)?;
        let catalog = cluster.catalog();
        let Some(blueprint) = resource.blueprint(&catalog) else { return Ok(Vec::new()) };
        let items = self.related(&cluster, resource).await?.into_iter().flat_map(|list| list.items);
        let (mut sources, earlier): (Vec<_>, Vec<_>) = items
            .filter_map(|item| {
                let inputs =
                    merge_patch(&without_placeholders(&resource.inputs), &item.start_from.as_ref()?.1);
                Some(Source {
                    key: format!("related/{}", item.name),
                    inputs,
                    origin: Origin::Related(item.into()),
                })
            })
            .partition(|source| !matches!(&source.origin, Origin::Related(item) if item.is_earlier));

        let is_source = |kind| {
            blueprint
                .page_content
                .related
                .iter()
                .any(|list| list.can_start_from() && list.target.is_same_kind(&kind))
        };
        let mut cleared = Map::new();
        for pick in blueprint.inputs.picks().filter(|pick| pick.from.target().is_some_and(is_source)) {
            for name in pick.picked(&resource.inputs) {
                cleared.insert(pick.field.into(), Value::Null);
                sources.push(Source {
                    key: format!("original/{name}"),
                    origin: Origin::Original(name.into()),
                    inputs: json!({}),
                });
            }
        }
        if !sources.is_empty() || !earlier.is_empty() {
            sources.push(Source { key: "nothing".into(), origin: Origin::Nothing, inputs: cleared.into() });
        }
        sources.extend(earlier);
        Ok(sources)
    }
}
