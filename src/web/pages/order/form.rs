//! The state of one request form: what stands in it, and the order that this reads as.

use std::sync::Arc;

use serde_json::{Value, json};

use super::purpose::{Existing, Purpose};
use crate::{
    catalog::{
        Blueprint, Circumstances, FieldError, Listing, Place, Shape,
        form::{Draft, Key, Layout, Picks, Reading},
        names, yaml,
    },
    portal::{Error, Order},
    store::RequestId,
    web::{
        extract::{Fields, inspect},
        pages::Visit,
        problem::Result,
    },
};

/// The fields that say what to do with a form, rather than what stands in it.
const STEERING: [&str; 3] = ["do", "once", "reviewed"];
/// Names that mean something else in a link, so that an input which has one needs `inputs.` in front.
const RESERVED: [&str; 12] = [
    "name", "cluster", "team", "reason", "lifetime", "revision", "find", "inputs", "yaml", "blank", "key",
    "open",
];

/// An offering's name, or a resource's id and perhaps one of its actions.
#[derive(serde::Deserialize)]
pub struct Address {
    name: Option<String>,
    id: Option<String>,
    action: Option<String>,
}

pub struct Form {
    pub purpose: Purpose,
    /// For the cluster that is chosen.
    pub portal: Arc<crate::portal::Portal>,
    /// Where a new resource can go.
    pub clusters: Vec<String>,
    pub listing: Listing,
    pub blueprint: Arc<Blueprint>,
    /// Pairs of name and title.
    pub teams: Vec<(String, String)>,
    pub fields: Fields,
    pub draft: Draft,
    /// The inputs, where a picked object describes some of them.
    pub tailored: Option<crate::catalog::Inputs>,
}

pub struct Read<'a> {
    pub order: Order,
    /// What stands in the form and is not in the order. With any of these it cannot be sent.
    pub faults: Vec<(Key, String)>,
    /// What the inputs give so far, right or wrong.
    pub manifests: Vec<Value>,
    hidden: Vec<&'a str>,
    reading: Reading,
}

impl Form {
    async fn new(visit: &Visit, address: Address, mut fields: Fields) -> Result<Self> {
        let Some(id) = address.id else {
            return Self::for_new(visit, &address.name.unwrap_or_default(), fields);
        };
        let resource =
            visit.resource(&visit.actor, id.parse().map_err(|_| Error::NotFound("resource"))?).await?;
        let portal = visit.on(&resource.cluster)?;
        let circumstances = portal.circumstances_of_change(&visit.actor, &resource).await?;
        let listing = portal.offering(&visit.actor, &resource.offering)?;
        let blueprint = visit.usable(&listing)?;
        if fields.get("revision").is_empty() {
            fields.0.push(("revision".into(), resource.revision.to_string()));
        }
        let purpose = match address.action {
            Some(action) if blueprint.action(&action).is_none() => {
                return Err(Error::NotFound("action").into());
            }
            Some(action) => Purpose::Act(
                Existing { resource, circumstances: circumstances.of_action(RequestId::generate()) },
                action,
            ),
            None => Purpose::Change(Existing { resource, circumstances }),
        };
        Ok(Self {
            purpose,
            blueprint,
            listing,
            portal,
            clusters: Vec::new(),
            tailored: None,
            teams: Vec::new(),
            fields,
            draft: Draft::default(),
        })
    }

    fn for_new(visit: &Visit, offering: &str, mut fields: Fields) -> Result<Self> {
        let listing = visit.shown_offering(&visit.actor, offering)?;
        let teams = visit
            .teams(&visit.actor)
            .into_iter()
            .filter(|team| visit.actor.acts_for(&team.name) && listing.offering.spec.is_open_to(&team.name));
        let teams: Vec<(String, String)> =
            teams.map(|team| (team.name.clone(), team.title().into())).collect();
        match &teams[..] {
            [] => {
                return Err(Error::Forbidden(
                    "Requests are made for a team, and you cannot act for one that may have this.".into(),
                )
                .into());
            }
            [(only, _)] if fields.get("team").is_empty() => fields.0.push(("team".into(), only.clone())),
            _ => {}
        }
        let actor_has_team = teams.iter().any(|(name, _)| name == fields.get("team"));
        let clusters = visit.clusters_for(fields.get("team"), offering);
        // A form that has no cluster yet opens on the first where the offering works.
        let there = |name: &String| {
            visit
                .on(name)
                .ok()
                .and_then(|portal| Some((portal.offering(&visit.actor, offering).ok()?, portal)))
        };
        let working = |name: &String| {
            there(name).filter(|(listing, _)| listing.problem.is_none() && listing.blueprint.is_some())
        };
        let chosen = clusters.iter().find(|name| *name == fields.get("cluster"));
        let (listing, portal) = match chosen
            .or(clusters.iter().find(|name| working(name).is_some()))
            .filter(|_| actor_has_team)
            .cloned()
        {
            Some(name) => {
                fields.take("cluster");
                fields.0.extend((clusters.len() > 1).then(|| ("cluster".into(), name.clone())));
                working(&name).map_or_else(|| visit.on(crate::crd::LOCAL).map(|home| (listing, home)), Ok)?
            }
            None => (listing, visit.on(crate::crd::LOCAL)?),
        };
        Ok(Self {
            portal,
            clusters: if actor_has_team { clusters } else { Vec::new() },
            purpose: Purpose::Create,
            tailored: None,
            blueprint: visit.requestable(&listing)?,
            listing,
            teams,
            fields,
            draft: Draft::default(),
        })
    }

    pub async fn submitted(visit: &Visit, address: Address, fields: Fields) -> Result<Self> {
        let mut form = Self::new(visit, address, fields).await?;
        form.draft.fill(form.fields.iter());
        // Locked inputs have no control to send them.
        if let Some(previous) = form.previous().filter(|_| !form.draft.is_yaml()) {
            let locked: Value = form
                .inputs()
                .locked(previous)
                .filter_map(|name| Some((name, previous.get(name)?.clone())))
                .collect();
            form.tailor(visit, &previous.clone()).await;
            form.draft.overlay(&form.inputs().schema.clone(), &locked);
        }
        form.tailor(visit, &Reading::of(&form.inputs().schema, &form.draft).inputs).await;
        Ok(form)
    }

    /// A new form. A link can fill it in: `from` a request, by `preset`, with `inputs` as JSON, or input by input.
    pub async fn prefilled(visit: &Visit, address: Address, mut query: Fields) -> Result<Self> {
        let mut given = query
            .take("inputs")
            .map(|text| yaml::parse(&text))
            .transpose()
            .map_err(|message| FieldError::on("inputs", message))?;
        if let Some(id) = query.take("from") {
            let request =
                visit.request(&visit.actor, id.parse().map_err(|_| Error::NotFound("request"))?).await?;
            let carried = [
                ("name", request.name),
                ("team", request.team),
                ("cluster", request.cluster),
                ("reason", request.reason.unwrap_or_default()),
            ];
            query.0.splice(..0, carried.map(|(name, value)| (name.into(), value)));
            given = Some(request.inputs);
        }
        let preset = query.take("preset");
        let mut form = Self::new(visit, address, query).await?;
        let given = given.or(form.previous().cloned()).unwrap_or_default();
        form.tailor(visit, &given).await;
        form.start_from(&given);
        form.use_preset(&preset.unwrap_or_default());
        let is_input =
            |name: &str| form.inputs().schema.properties.contains_key(name) && !RESERVED.contains(&name);
        // A name that is close to an input's is a slip. Others, such as a mailer's tracking tags, are not ours.
        for (name, _) in form
            .fields
            .iter()
            .map(|(name, _)| Key::split(name))
            .filter(|(name, _)| !is_input(name) && !RESERVED.contains(name))
        {
            let suggestion =
                names::suggestion(name, form.inputs().schema.properties.keys().map(String::as_str));
            if !suggestion.is_empty() {
                return Err(FieldError::on(
                    "",
                    format!("The link names an input \"{name}\" that does not exist.{suggestion}"),
                )
                .into());
            }
        }
        let named: Vec<_> = form
            .fields
            .iter()
            .map(|(name, value)| {
                (if is_input(Key::split(name).0) { format!("inputs.{name}") } else { name.into() }, value)
            })
            .collect();
        form.draft.fill(named.iter().map(|(name, value)| (name.as_str(), *value)));
        form.tailor(visit, &Reading::of(&form.inputs().schema, &form.draft).inputs).await;
        Ok(form)
    }

    /// While the cluster is out of reach the form stays as it is, and the review says why.
    async fn tailor(&mut self, visit: &Visit, inputs: &Value) {
        if self.action().is_none() && self.blueprint.inputs.described().next().is_some() {
            let circumstances = self
                .circumstances(visit, &Order { team: self.fields.get("team").into(), ..Order::default() });
            self.tailored = self
                .portal
                .tailored(&self.blueprint.inputs, &circumstances, inputs)
                .await
                .ok()
                .map(|inputs| inputs.into_owned());
        }
    }

    fn start_from(&mut self, given: &Value) {
        let mut inputs = self.inputs().defaults();
        inputs.extend(given.as_object().cloned().unwrap_or_default());
        self.draft = Draft::of(&self.inputs().schema, &Value::Object(inputs));
    }

    /// Lays a preset, by its number or its title, over what stands in the form.
    pub fn use_preset(&mut self, which: &str) {
        let mut presets = self.listing.offering.spec.presets.iter().enumerate();
        if let Some((_, preset)) = presets
            .find(|(number, preset)| number.to_string() == which || preset.title.eq_ignore_ascii_case(which))
        {
            self.draft.overlay(&self.blueprint.inputs.schema, &preset.inputs);
        }
    }

    /// Whether the inputs can be shown as controls at all.
    pub fn has_controls(&self) -> bool {
        let schema = &self.inputs().schema;
        matches!(schema.shape(), Shape::Object) && !schema.is_bare()
    }

    /// Goes between controls and YAML. False, with nothing changed, where something would be lost.
    pub fn switch(&mut self, visit: &Visit, to_yaml: bool) -> Result<bool> {
        let Read { order, faults, reading, .. } = self.read(visit)?;
        let draft = if to_yaml {
            Draft::in_yaml(&order.inputs)
        } else {
            Draft::of(&self.inputs().schema, &order.inputs)
        };
        let is_whole =
            faults.is_empty() && reading.unreadable_except(&[]).is_empty() && draft.is_yaml() == to_yaml;
        if is_whole {
            self.fields.0.push(("name".into(), order.name));
            self.draft = draft;
        }
        Ok(is_whole)
    }

    pub fn read(&self, visit: &Visit) -> Result<Read<'_>> {
        let reading = Reading::of(&self.inputs().schema, &self.draft);
        inspect(&reading.inputs, 1)?;
        let is_manifest = self.action().is_none() && self.blueprint.is_manifest(&reading.inputs);
        let pasted_name = reading.inputs["metadata"]["name"]
            .as_str()
            .filter(|_| is_manifest && self.fields.get("name").trim().is_empty());
        let mut order = Order {
            offering: self.listing.name.clone(),
            team: self.fields.get("team").into(),
            name: pasted_name.unwrap_or(self.fields.get("name")).into(),
            inputs: reading.inputs.clone(),
            reason: Some(self.fields.get("reason").into()),
            lifetime: Some(self.fields.get("lifetime").into()),
            cluster: Some(self.fields.get("cluster").into()),
        };
        let circumstances = self.circumstances(visit, &order);
        let mut faults = Vec::new();
        if is_manifest {
            let (inputs, misfits) = self.blueprint.extract(&reading.inputs, &circumstances);
            faults.extend(misfits.into_iter().map(|misfit| (Key::default(), misfit.message)));
            order.inputs = inputs;
        }
        let (settled, hidden) = self
            .inputs()
            .settle(&order.inputs, |inputs| circumstances.scope(inputs))
            .unwrap_or((json!({}), Vec::new()));
        faults.extend(reading.unreadable_except(&hidden));
        let name = if circumstances.name.is_empty() { "NAME".into() } else { circumstances.name.clone() };
        let manifests = self
            .blueprint
            .render(&settled, &Circumstances { name, ..circumstances })
            .ok()
            .filter(|_| self.action().is_none())
            .unwrap_or_default();
        Ok(Read { order, faults, manifests, hidden, reading })
    }

    /// The controls with their errors, and the errors that are about no input.
    pub fn lay_out(&self, read: &Read, picks: &Picks, errors: Vec<FieldError>) -> (Layout, Vec<FieldError>) {
        let (mut placed, mut others) = (read.faults.clone(), Vec::new());
        for error in errors {
            let Place::Input(path) = &error.place else {
                others.push(error);
                continue;
            };
            let key = read.reading.key_of(path);
            // What could not be read is absent from the inputs, which is no second fault.
            if !read.faults.iter().any(|(unreadable, _)| unreadable.contains(&key)) {
                // One box holds many values, so its errors say which they mean.
                let message = if self.draft.holds_in_yaml(&key) { error.to_string() } else { error.message };
                placed.push((key, message));
            }
        }
        (Layout::of(self.inputs(), &self.draft, &read.hidden, picks, self.previous(), placed), others)
    }

    /// What the review page carries along, to send or to bring back to the form.
    pub fn carried(&self) -> impl Iterator<Item = (&str, &str)> {
        self.fields.iter().filter(|(name, _)| !STEERING.contains(name))
    }
}
