//! The parts of the form that depend on its purpose: creating, changing, adopting or promoting a resource, or running an
//! action.

use serde_json::Value;

use super::form::{Form, Purpose};
use crate::{
    catalog::{Action, ExprContext},
    crd::Stage,
    model::{
        Adoption, Command, CreateResource, NewInputs, Promote, ResourceCommand, Update, lifetime::Limits,
        promotion,
    },
    portal::{ChangeForm, PromotionForm},
    web::pages::Section,
};

impl Form {
    pub fn existing(&self) -> Option<&ChangeForm> {
        match &self.purpose {
            Purpose::Create(_) => None,
            Purpose::Promote(promotion) => Some(&promotion.form),
            Purpose::Change(existing) | Purpose::Adopt(existing) | Purpose::RunAction(existing, _) => {
                Some(existing)
            }
        }
    }

    pub fn action(&self) -> Option<&Action> {
        if let Purpose::RunAction(_, name) = &self.purpose { self.blueprint.action(name) } else { None }
    }

    pub fn promotion(&self) -> Option<&PromotionForm> {
        if let Purpose::Promote(promotion) = &self.purpose { Some(promotion) } else { None }
    }

    /// Whether the form sets all of the resource's inputs, and so can preview its manifests.
    pub fn has_all_inputs(&self) -> bool {
        self.action().is_none() && self.promotion().is_none()
    }

    /// The entered inputs, with those that a promotion carries over.
    pub fn with_carried(&self, entered: &Value) -> Value {
        let Some(promotion) = self.promotion() else { return entered.clone() };
        let mut inputs = promotion::part_of(&self.blueprint.inputs, &promotion.form.resource.inputs, false);
        inputs.extend(entered.as_object().cloned().unwrap_or_default());
        inputs.into()
    }

    /// The resource's current inputs, if the form changes a resource.
    pub fn previous_inputs(&self) -> Option<&Value> {
        match &self.purpose {
            Purpose::Change(existing) => Some(&existing.resource.inputs),
            Purpose::Promote(promotion) => promotion.target_inputs.as_ref(),
            _ => None,
        }
    }

    /// The resource's revision, if someone has changed the resource since the form was opened.
    pub fn newer_revision(&self) -> Option<i32> {
        let Purpose::Change(existing) = &self.purpose else { return None };
        let opened_at = self.fields.get("revision").parse::<i32>().ok()?;
        Some(existing.resource.revision).filter(|current| *current != opened_at)
    }

    /// Whether the form is for a new resource, and names none of the person's teams.
    pub fn lacks_team(&self) -> bool {
        matches!(&self.purpose, Purpose::Create(create) if create.team.is_none())
    }

    pub fn is_adoption(&self) -> bool {
        matches!(self.purpose, Purpose::Adopt(_))
    }

    /// The inputs that the form opens with.
    pub fn initial_inputs(&self) -> Option<&Value> {
        if let Some(promotion) = self.promotion() {
            return promotion.target_inputs.as_ref();
        }
        self.existing().filter(|_| self.action().is_none()).map(|existing| &existing.resource.inputs)
    }

    pub fn context(&self) -> &ExprContext {
        match &self.purpose {
            Purpose::Create(create) => &create.context,
            Purpose::Promote(promotion) => &promotion.form.context,
            Purpose::Change(existing) | Purpose::Adopt(existing) | Purpose::RunAction(existing, _) => {
                &existing.context
            }
        }
    }

    /// `name` is what has been entered as the name of a new resource.
    pub fn expr_context(&self, name: &str) -> ExprContext {
        let context = self.context().clone();
        if self.existing().is_some() { context } else { ExprContext { name: name.trim().into(), ..context } }
    }

    /// The limits on a new resource's lifetime.
    pub fn limits(&self) -> Option<&Limits> {
        if let Purpose::Create(create) = &self.purpose { Some(&create.limits) } else { None }
    }

    /// The stages that a new resource can be created in.
    pub fn stages(&self) -> &[Stage] {
        if let Purpose::Create(create) = &self.purpose { &create.stages } else { &[] }
    }

    /// The teams that a new resource can belong to, as (name, title).
    pub fn teams(&self) -> Vec<(String, String)> {
        let Purpose::Create(create) = &self.purpose else { return Vec::new() };
        super::filters::team_choices(create.teams.iter())
    }

    /// The clusters that a new resource can be created on.
    pub fn clusters(&self) -> &[String] {
        if let Purpose::Create(create) = &self.purpose { &create.clusters } else { &[] }
    }

    pub fn command(&self, values: &CreateResource) -> Command {
        let mut values = values.clone();
        if let Some(inputs) = values.inputs.as_object_mut() {
            inputs.extend(self.secrets.values());
        }
        let CreateResource { inputs, reason, .. } = values.clone();
        let overwrite = !self.fields.get("overwrite").is_empty();
        match &self.purpose {
            Purpose::Create(_) => Command::Create(values),
            Purpose::Promote(PromotionForm { form, stage, target_inputs }) => {
                // An input that was cleared in the form is removed from the target.
                let own = target_inputs.iter().filter_map(Value::as_object).flat_map(|inputs| inputs.keys());
                let own = own.filter(|name| !self.inputs.is_secret(name));
                let mut given: serde_json::Map<_, _> = own.map(|name| (name.clone(), Value::Null)).collect();
                given.extend(inputs.as_object().cloned().unwrap_or_default());
                Command::Promote(Promote {
                    source: form.resource.id,
                    stage: Some(stage.clone()),
                    inputs: given,
                    revision: Some(form.resource.revision),
                    overwrite,
                    reason,
                })
            }
            Purpose::RunAction(existing, action) => {
                ResourceCommand::RunAction { action: action.clone(), inputs }.on(existing.resource.id, reason)
            }
            Purpose::Adopt(existing) => {
                let adoption = Adoption { inputs: NewInputs::Whole(inputs), overwrite };
                ResourceCommand::Adopt(adoption).on(existing.resource.id, reason)
            }
            Purpose::Change(existing) => {
                let update = Update {
                    inputs: NewInputs::Whole(inputs),
                    built_on: self.fields.get("revision").parse().ok(),
                    overwrite,
                };
                ResourceCommand::Update(update).on(existing.resource.id, reason)
            }
        }
    }

    pub fn section(&self) -> Section {
        if self.existing().is_some() { Section::Resources } else { Section::Catalog }
    }

    pub fn title(&self) -> String {
        match (self.action(), self.existing()) {
            (Some(action), Some(existing)) => format!("{}: {}", action.title, existing.resource.name),
            (_, Some(existing)) => self.submit_label(&existing.resource.name),
            _ => self.listing.offering.spec.title.clone(),
        }
    }

    /// Markdown.
    pub fn description(&self) -> &str {
        if self.is_adoption() {
            return "These inputs were read from the live object. What the offering does not cover stays as it is.";
        }
        if self.promotion().is_some() {
            return "The other inputs are carried over from the revision that runs in";
        }
        let description =
            self.action().map_or(&self.listing.offering.spec.description, |action| &action.description);
        description.as_deref().unwrap_or_default()
    }

    /// The label of the submit button when the request needs no approval.
    pub fn submit_label(&self, name: &str) -> String {
        if let Some(promotion) = self.promotion() {
            return format!("Promote {name} to {}", promotion.stage);
        }
        match (self.action(), self.existing()) {
            (Some(action), _) => action.title.clone(),
            _ if self.is_adoption() => format!("Adopt {name}"),
            (_, Some(_)) => format!("Change {name}"),
            _ => format!("Request {name}"),
        }
    }
}
