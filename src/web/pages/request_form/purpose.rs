//! The parts of the form that depend on its purpose: creating a resource, changing one, or running an action.

use serde_json::Value;

use super::form::Form;
use crate::{
    catalog::{Action, Circumstances, Inputs},
    portal::{Ask, Intent, NewInputs, Order, Update},
    store::resources::Resource,
    web::pages::{PageContext, Section},
};

pub enum Purpose {
    Create,
    Change(ExistingResource),
    /// The string is the action's name.
    RunAction(ExistingResource, String),
}

pub struct ExistingResource {
    pub resource: Resource,
    pub expr_context: Circumstances,
}

impl Form {
    pub fn existing(&self) -> Option<&ExistingResource> {
        match &self.purpose {
            Purpose::Create => None,
            Purpose::Change(existing) | Purpose::RunAction(existing, _) => Some(existing),
        }
    }

    pub fn action(&self) -> Option<&Action> {
        if let Purpose::RunAction(_, name) = &self.purpose { self.blueprint.action(name) } else { None }
    }

    pub fn inputs(&self) -> &Inputs {
        self.resolved_inputs
            .as_ref()
            .unwrap_or(self.action().map_or(&self.blueprint.inputs, |action| &action.inputs))
    }

    /// The resource's current inputs, if the form changes a resource.
    pub fn previous_inputs(&self) -> Option<&Value> {
        if let Purpose::Change(existing) = &self.purpose { Some(&existing.resource.inputs) } else { None }
    }

    pub fn expr_context(&self, ctx: &PageContext, values: &Order) -> Circumstances {
        self.existing().map_or_else(
            || self.portal.circumstances(&ctx.actor, values),
            |existing| existing.expr_context.clone(),
        )
    }

    pub fn command(&self, values: &Order) -> Ask {
        let Order { inputs, reason, .. } = values.clone();
        match &self.purpose {
            Purpose::Create => Ask::Create(values.clone()),
            Purpose::RunAction(existing, action) => {
                Intent::Act { action: action.clone(), inputs }.on(existing.resource.id, reason)
            }
            Purpose::Change(existing) => {
                let update = Update {
                    inputs: NewInputs::Whole(inputs),
                    built_on: self.fields.get("revision").parse().ok(),
                    overwrite: !self.fields.get("overwrite").is_empty(),
                };
                Intent::Update(update).on(existing.resource.id, reason)
            }
        }
    }

    pub fn section(&self) -> Section {
        if self.existing().is_some() { Section::Resources } else { Section::Catalog }
    }

    pub fn title(&self) -> String {
        match (self.action(), self.existing()) {
            (Some(action), Some(existing)) => format!("{}: {}", action.title, existing.resource.name),
            (_, Some(existing)) => format!("Change {}", existing.resource.name),
            _ => self.listing.offering.spec.title.clone(),
        }
    }

    pub fn description(&self) -> &str {
        let description =
            self.action().map_or(&self.listing.offering.spec.description, |action| &action.description);
        description.as_deref().unwrap_or_default()
    }

    /// The label of the submit button when the request needs no approval.
    pub fn submit_label(&self, name: &str) -> String {
        match (self.action(), self.existing()) {
            (Some(action), _) => action.title.clone(),
            (_, Some(_)) => format!("Change {name}"),
            _ => format!("Request {name}"),
        }
    }
}
