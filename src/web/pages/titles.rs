//! Labels and sorts a resource's inputs and outputs for display, as its offering defines them.

use serde_json::Value;

use super::{Frame, filters::entries};
use crate::{
    crd::Field,
    model::Resource,
    values::{Difference, humanize},
};

fn title(field: &Field) -> String {
    field.title.clone().unwrap_or_else(|| humanize(&field.name))
}

impl Frame {
    /// The offering's fields, and then those of its actions.
    fn fields(&self, offering: &str) -> Vec<&Field> {
        let Some(listing) = self.catalog.offerings.get(offering) else { return Vec::new() };
        let spec = &listing.offering.spec;
        spec.fields.iter().chain(spec.actions.iter().flat_map(|action| &action.fields)).collect()
    }

    /// The inputs as (title, value).
    pub fn inputs(&self, offering: &str, inputs: &Value) -> Vec<(String, String)> {
        let fields = self.fields(offering);
        let inputs = &self.catalog.with_current_names(offering, inputs);
        let mut values = entries(inputs);
        let position = |name: &str| fields.iter().position(|field| field.name == name);
        values.sort_by_key(|(name, _)| position(name).unwrap_or(usize::MAX));
        let titled = values.into_iter().map(|(name, text)| {
            let text = inputs[&name]
                .as_bool()
                .map_or(text, |is_enabled| if is_enabled { "Yes" } else { "No" }.into());
            (position(&name).map_or_else(|| humanize(&name), |position| title(fields[position])), text)
        });
        titled.collect()
    }

    pub fn input_title(&self, offering: &str, name: &str) -> String {
        self.fields(offering)
            .into_iter()
            .find(|field| field.name == name)
            .map_or_else(|| humanize(name), title)
    }

    /// Replaces input names with their titles. A nested path, such as `backup.schedule`, is left as it is.
    pub fn changed_inputs(&self, offering: &str, differences: &[Difference]) -> Vec<Difference> {
        let fields = self.fields(offering);
        let mut differences = differences.to_vec();
        for difference in &mut differences {
            if let Some(field) = fields.iter().find(|field| field.name == difference.path) {
                difference.path = title(field);
            }
        }
        differences
    }

    /// The outputs as (title, value). A name that comes from the object, not the offering, keeps its spelling.
    pub fn outputs(&self, resource: &Resource) -> Vec<(String, String)> {
        let listing = self.catalog.offerings.get(&resource.offering);
        let position = |name: &str| {
            listing?.offering.spec.outputs.iter().position(|output| output.name.as_deref() == Some(name))
        };
        let mut values = entries(&resource.outputs);
        values.sort_by_key(|(name, _)| position(name).unwrap_or(usize::MAX));
        values
            .into_iter()
            .map(
                |(name, text)| if position(&name).is_some() { (humanize(&name), text) } else { (name, text) },
            )
            .collect()
    }
}
