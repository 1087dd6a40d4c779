//! Inputs and outputs under the titles, and in the order, that their offering gives them.

use serde_json::Value;

use super::{Frame, filters::entries};
use crate::{
    crd::Field,
    store::resources::Resource,
    values::{Difference, in_words},
};

fn title(field: &Field) -> String {
    field.title.clone().unwrap_or_else(|| in_words(&field.name))
}

impl Frame {
    /// The offering's fields, and then those of its actions.
    fn fields(&self, offering: &str) -> Vec<&Field> {
        let Some(listing) = self.catalog.offerings.get(offering) else { return Vec::new() };
        let spec = &listing.offering.spec;
        spec.fields.iter().chain(spec.actions.iter().flat_map(|action| &action.fields)).collect()
    }

    pub fn inputs(&self, offering: &str, inputs: &Value) -> Vec<(String, String)> {
        let (fields, mut given) = (self.fields(offering), entries(inputs));
        let place = |name: &str| fields.iter().position(|field| field.name == name);
        given.sort_by_key(|(name, _)| place(name).unwrap_or(usize::MAX));
        let titled = given.into_iter().map(|(name, text)| {
            let text = inputs[&name].as_bool().map_or(text, |is_on| if is_on { "Yes" } else { "No" }.into());
            (place(&name).map_or_else(|| in_words(&name), |place| title(fields[place])), text)
        });
        titled.collect()
    }

    /// A path into an input stays a path.
    pub fn changed_inputs(&self, offering: &str, differences: &[Difference]) -> Vec<Difference> {
        let (fields, mut differences) = (self.fields(offering), differences.to_vec());
        for difference in &mut differences {
            if let Some(field) = fields.iter().find(|field| field.name == difference.path) {
                difference.path = title(field);
            }
        }
        differences
    }

    /// A name that comes from the object itself stays as it is written there.
    pub fn outputs(&self, resource: &Resource) -> Vec<(String, String)> {
        let listing = self.catalog.offerings.get(&resource.offering);
        let place = |name: &str| {
            listing?.offering.spec.outputs.iter().position(|output| output.name.as_deref() == Some(name))
        };
        let mut found = entries(&resource.outputs);
        found.sort_by_key(|(name, _)| place(name).unwrap_or(usize::MAX));
        found
            .into_iter()
            .map(|(name, text)| (place(&name).map_or(name.clone(), |_| in_words(&name)), text))
            .collect()
    }
}
