//! The request form and its review step. Every button posts the whole form to the same address, with
//! `do` saying what is wanted.

use std::sync::Arc;

use askama::Template;
use axum::{
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Frame, Section, Visit, filters, requests::back_to, visit::respond};
use crate::{
    catalog::{
        Blueprint, FieldError, Listing, Place,
        form::{Blank, Control, Draft, Key, Layout, Reading, Widget},
        formats::Format,
        yaml,
    },
    portal::{Ask, Conflict, Error, Order, Plan},
    web::{
        extract::{Fields, Id, idempotency_key, inspect},
        problem::{Problem, Result},
    },
};

/// The fields that say what to do with a form, rather than what stands in it.
const STEERING: [&str; 3] = ["do", "once", "reviewed"];

#[derive(Template)]
#[template(path = "order/form.html")]
struct FormPage<'a> {
    frame: Frame,
    form: &'a Form,
    teams: Vec<(String, String)>,
    layout: Layout,
    /// Errors on the name, team and reason.
    errors: Vec<FieldError>,
    /// Whether it was sent for review, so that what is absent counts as an error too.
    attempted: bool,
    summarise: bool,
    focus: Option<Key>,
}

#[derive(Template)]
#[template(path = "order/control.html")]
struct ControlView<'a> {
    control: &'a Control,
    focus: Option<&'a Key>,
}

#[derive(Template)]
#[template(path = "order/review.html")]
struct ReviewPage<'a> {
    frame: Frame,
    form: &'a Form,
    plan: Plan,
    /// The same for every click on this page, so that a double click makes one request.
    once: uuid::Uuid,
    changed: bool,
}

/// A form as it was submitted.
struct Form {
    listing: Listing,
    blueprint: Arc<Blueprint>,
    fields: Fields,
    draft: Draft,
}

/// The query fills the form in, by the names that its fields have, or `from` an earlier request.
pub async fn open(visit: Visit, Id(offering): Id<String>, mut query: Fields) -> Result<Response> {
    let mut earlier = None;
    if let Some(id) = query.take("from") {
        let request =
            visit.request(&visit.actor, id.parse().map_err(|_| Error::NotFound("request"))?).await?;
        let carried =
            [("name", request.name), ("team", request.team), ("reason", request.reason.unwrap_or_default())];
        query.0.splice(..0, carried.map(|(name, value)| (name.into(), value)));
        earlier = Some(request.inputs);
    }
    let mut form = Form::new(&visit, &offering, query)?;
    let inputs = &form.blueprint.inputs;
    form.draft = Draft::of(&inputs.schema, &earlier.unwrap_or_else(|| Value::Object(inputs.defaults())));
    form.draft.fill(form.fields.iter());
    form.show(&visit, None, None).await
}

pub async fn handle(visit: Visit, Id(offering): Id<String>, fields: Fields) -> Result<Response> {
    let mut form = Form::new(&visit, &offering, fields)?;
    form.draft.fill(form.fields.iter());
    let focus = match Key::split(form.fields.get("do")) {
        ("review", _) => return form.review(&visit, false).await,
        ("submit", _) => return form.submit(&visit).await,
        ("add", key) => Some(form.draft.add_row(&key)),
        ("remove", key) => Some(form.draft.remove(&key)),
        ("open", key) => {
            form.draft.open(&key);
            Some(key)
        }
        _ => None,
    };
    form.show(&visit, None, focus).await
}

impl Form {
    fn new(visit: &Visit, offering: &str, mut fields: Fields) -> Result<Self> {
        let listing = visit.offering(&visit.actor, offering)?;
        match &teams_of(visit, &listing)[..] {
            [] => {
                return Err(Error::Forbidden(
                    "Requests are made for a team, and you cannot act for one that may have this.".into(),
                )
                .into());
            }
            [(only, _)] if fields.get("team").is_empty() => fields.0.push(("team".into(), only.clone())),
            _ => {}
        }
        Ok(Self { blueprint: visit.usable(&listing)?, listing, fields, draft: Draft::default() })
    }

    fn read(&self) -> Result<(Reading, Order)> {
        let reading = Reading::of(&self.blueprint.inputs.schema, &self.draft);
        inspect(&reading.inputs, 1)?;
        let order = Order {
            offering: self.listing.name.clone(),
            team: self.fields.get("team").into(),
            name: self.fields.get("name").into(),
            inputs: reading.inputs.clone(),
            reason: Some(self.fields.get("reason").into()),
            ..Order::default()
        };
        Ok((reading, order))
    }

    /// The inputs that a condition hides just now.
    fn hidden(&self, visit: &Visit, order: &Order) -> Vec<&str> {
        let circumstances = visit.circumstances(&visit.actor, order);
        self.blueprint
            .inputs
            .settle(&order.inputs, |inputs| circumstances.scope(inputs))
            .map(|(_, hidden)| hidden)
            .unwrap_or_default()
    }

    /// The order, unless part of the form that counts cannot be read into one.
    fn ask(&self, visit: &Visit) -> Result<std::result::Result<Ask, Error>> {
        let (reading, order) = self.read()?;
        if reading.unreadable_except(&self.hidden(visit, &order)).is_empty() {
            return Ok(Ok(Ask::Create(order)));
        }
        Ok(Err(visit.preview(&visit.actor, &order).err().unwrap_or(Error::Invalid(Vec::new()))))
    }

    async fn review(&self, visit: &Visit, changed: bool) -> Result<Response> {
        let ask = self.ask(visit)?;
        match async { visit.plan(&visit.actor, &ask?).await }.await {
            Ok(plan) => {
                let frame = visit.frame(Section::Catalog).await?;
                respond(
                    StatusCode::OK,
                    ReviewPage { frame, form: self, plan, once: uuid::Uuid::new_v4(), changed },
                )
            }
            Err(error) => self.show(visit, Some(error), None).await,
        }
    }

    async fn submit(&self, visit: &Visit) -> Result<Response> {
        let Ok(ask) = self.ask(visit)? else { return self.review(visit, false).await };
        let key = idempotency_key(
            format!("POST {}", visit.path()),
            self.fields.get("once"),
            &format!("{:?}", self.fields.0),
        )?;
        let as_reviewed = |plan: &Plan| {
            if digest(plan) == self.fields.get("reviewed") {
                Ok(())
            } else {
                Err(Conflict::StaleRevision.saying(""))
            }
        };
        match visit.submit_if(&visit.actor, &ask, Some(&key), as_reviewed).await {
            Ok(request) => Ok(back_to(request).into_response()),
            Err(Error::Conflict(Conflict::StaleRevision, _)) => self.review(visit, true).await,
            Err(error) => self.show(visit, Some(error), None).await,
        }
    }

    /// The form with all that was typed, and with `refusal` on the fields that it is about.
    async fn show(&self, visit: &Visit, refusal: Option<Error>, focus: Option<Key>) -> Result<Response> {
        let (reading, order) = self.read()?;
        let summarise = refusal.is_some();
        let (status, errors) = match refusal {
            None => (StatusCode::OK, Vec::new()),
            Some(Error::Invalid(errors)) => (StatusCode::UNPROCESSABLE_ENTITY, errors),
            Some(Error::Conflict(Conflict::NameTaken, message)) => {
                (StatusCode::CONFLICT, vec![FieldError::on("name", message)])
            }
            Some(
                error @ (Error::Conflict(..) | Error::ClusterUnreachable(_) | Error::DatabaseUnreachable(_)),
            ) => {
                let problem = Problem::from(error);
                (problem.status(), vec![FieldError::at(&Default::default(), problem.detail)])
            }
            Some(error) => return Err(error.into()),
        };
        let hidden = self.hidden(visit, &order);
        let mut placed = reading.unreadable_except(&hidden);
        // What could not be read is absent from the inputs, which is no second fault.
        let is_echo = |key: &Key| placed.iter().any(|(unreadable, _)| unreadable.contains(key));
        let (on_inputs, errors): (Vec<_>, Vec<_>) =
            errors.into_iter().partition(|error| matches!(error.place, Place::Input(_)));
        let on_inputs = on_inputs.into_iter().filter_map(|error| {
            let Place::Input(path) = &error.place else { return None };
            let key = reading.key_of(path);
            // One box holds many values, so its errors say which they mean.
            let message = if self.draft.holds_in_yaml(&key) { error.to_string() } else { error.message };
            (!is_echo(&key)).then_some((key, message))
        });
        let on_inputs: Vec<_> = on_inputs.collect();
        placed.extend(on_inputs);
        let layout = Layout::of(&self.blueprint.inputs, &self.draft, &hidden, placed);
        let attempted = summarise || !self.fields.get("attempted").is_empty();
        let frame = visit.frame(Section::Catalog).await?;
        respond(
            status,
            FormPage {
                frame,
                form: self,
                teams: teams_of(visit, &self.listing),
                layout,
                errors,
                attempted,
                summarise,
                focus,
            },
        )
    }

    /// What the review page carries along, to send or to bring back to the form.
    fn carried(&self) -> impl Iterator<Item = (&str, &str)> {
        self.fields.iter().filter(|(name, _)| !STEERING.contains(name))
    }
}

fn teams_of(visit: &Visit, listing: &Listing) -> Vec<(String, String)> {
    let teams = visit
        .teams(&visit.actor)
        .into_iter()
        .filter(|team| visit.actor.acts_for(&team.name) && listing.offering.spec.is_open_to(&team.name));
    teams.map(|team| (team.name.clone(), team.title().into())).collect()
}

/// Tells whether the offering has changed between the review and the click.
fn digest(plan: &Plan) -> String {
    let mut plan = json!([plan.manifests, plan.approvals, plan.monthly_cost]);
    plan.sort_all_objects();
    hex::encode(Sha256::digest(plan.to_string()))
}

impl FormPage<'_> {
    fn error(&self, field: &str) -> Option<&str> {
        self.errors.iter().find(|error| error.field() == field).map(|error| error.message.as_str())
    }

    fn view<'a>(&'a self, control: &'a Control) -> ControlView<'a> {
        ControlView { control, focus: self.focus.as_ref() }
    }
}

impl ControlView<'_> {
    fn view<'a>(&'a self, control: &'a Control) -> ControlView<'a> {
        ControlView { control, focus: self.focus }
    }

    fn has_focus(&self) -> bool {
        self.focus == Some(&self.control.key)
    }

    fn placeholder(&self, format: &Option<Format>) -> String {
        let example = match format {
            Some(Format::Quantity) => "such as 10Gi or 500m",
            Some(Format::Duration) => "such as 15m or 1h30m",
            Some(Format::Cron) => "minute hour day month weekday",
            Some(Format::CronSeconds) => "second minute hour day month weekday",
            Some(Format::Date) => "such as 2030-01-31",
            Some(Format::DateTime) => "such as 2030-01-31T14:00:00Z",
            _ => "",
        };
        self.control.default.as_ref().map_or(example.into(), |default| format!("Default: {default}"))
    }
}
