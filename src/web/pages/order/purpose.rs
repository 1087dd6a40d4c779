//! What a form is for. One form serves new resources, changes and actions.

use serde_json::Value;

use super::form::Form;
use crate::{
    catalog::{Action, Circumstances, Inputs},
    portal::{Ask, Intent, NewInputs, Order, Update},
    store::resources::Resource,
    web::pages::{Section, Visit},
};

pub enum Purpose {
    Create,
    Change(Existing),
    /// With the action's name.
    Act(Existing, String),
}

pub struct Existing {
    pub resource: Resource,
    pub circumstances: Circumstances,
}

impl Form {
    pub fn existing(&self) -> Option<&Existing> {
        match &self.purpose {
            Purpose::Create => None,
            Purpose::Change(existing) | Purpose::Act(existing, _) => Some(existing),
        }
    }

    pub fn action(&self) -> Option<&Action> {
        if let Purpose::Act(_, name) = &self.purpose { self.blueprint.action(name) } else { None }
    }

    pub fn inputs(&self) -> &Inputs {
        self.tailored
            .as_ref()
            .unwrap_or(self.action().map_or(&self.blueprint.inputs, |action| &action.inputs))
    }

    /// The inputs that a change starts from.
    pub fn previous(&self) -> Option<&Value> {
        if let Purpose::Change(existing) = &self.purpose { Some(&existing.resource.inputs) } else { None }
    }

    pub fn circumstances(&self, visit: &Visit, order: &Order) -> Circumstances {
        self.existing().map_or_else(
            || self.portal.circumstances(&visit.actor, order),
            |existing| existing.circumstances.clone(),
        )
    }

    pub fn ask(&self, order: &Order) -> Ask {
        let Order { inputs, reason, .. } = order.clone();
        match &self.purpose {
            Purpose::Create => Ask::Create(order.clone()),
            Purpose::Act(existing, action) => {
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

    pub fn lead(&self) -> &str {
        let description =
            self.action().map_or(&self.listing.offering.spec.description, |action| &action.description);
        description.as_deref().unwrap_or_default()
    }

    /// What the last button says, where nobody has to approve.
    pub fn verb(&self, name: &str) -> String {
        match (self.action(), self.existing()) {
            (Some(action), _) => action.title.clone(),
            (_, Some(_)) => format!("Change {name}"),
            _ => format!("Request {name}"),
        }
    }
}
