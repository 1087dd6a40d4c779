//! What an offering's expressions can read.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::{Catalog, expr::Scope, renames::with_current_names, secrets};
use crate::crd::Offering;

/// Everything that expressions can read, apart from the inputs.
#[derive(Clone, Default)]
pub struct ExprContext {
    pub name: String,
    pub cluster: String,
    pub operation: String,
    pub team: String,
    pub namespace: String,
    pub stage: Option<String>,
    pub offering: String,
    pub category: Option<String>,
    /// The offering as the catalog has it.
    pub definition: Option<Arc<Offering>>,
    /// The team's spec. Expressions see it as `team`, with the team's name and the resource's namespace added.
    pub team_spec: Map<String, Value>,
    pub requester: Value,
    /// The resource's inputs before this request.
    pub previous: Value,
    /// The live object, if there is one.
    pub object: Value,
    /// The name of the target, if that can differ from the live object's or the resource's.
    pub object_name: Option<String>,
    /// Set only for a new resource whose offering reads it: how many earlier resources had its name in its namespace.
    pub predecessors: i64,
    /// Set only for an action, with the request's `id` and `time`. In an action, `inputs` is the action's
    /// inputs merged over the resource's.
    pub request: Option<Value>,
    /// The stage and the revision that the inputs were promoted from. Null if they were set directly.
    pub promotion: Value,
    /// In the review of a stack's component: the inputs that wait for another component's outputs.
    pub known_later: Vec<String>,
    /// In the review of a stack's component: the offering and the name of each component that comes before it.
    pub upcoming: Vec<(String, String)>,
}

impl ExprContext {
    /// Adds what the catalog knows about the team, the stage and the offering. If the team is gone, the stage stays.
    pub fn with_catalog(mut self, catalog: &Catalog) -> Self {
        self.definition = catalog.offerings.get(&self.offering).map(|listing| listing.offering.clone());
        self.category = self.definition.as_ref().and_then(|offering| offering.spec.category.clone());
        let Some(listing) = catalog.teams.get(&self.team) else { return self };
        let spec = &listing.team.spec;
        self.stage = spec.stage_at(&self.cluster, &self.namespace).map(|stage| stage.name.clone());
        self.team_spec = json!(spec).as_object().cloned().unwrap_or_default();
        self.team_spec.extend([
            ("title".into(), json!(listing.title())),
            ("labels".into(), json!(listing.team.metadata.labels.clone().unwrap_or_default())),
            (
                "applicationNamespaces".into(),
                json!(spec.application_namespaces_at(&self.cluster, &self.namespace)),
            ),
        ]);
        self
    }

    /// The name of the target, if the resource has one already.
    pub(super) fn known_object_name(&self) -> Option<&str> {
        self.object_name.as_deref().or(self.object["metadata"]["name"].as_str())
    }

    /// The variables for an expression. Renamed inputs have their current names, and secret ones are left out.
    pub fn scope(&self, inputs: &Value) -> Scope {
        let mut team = self.team_spec.clone();
        team.extend([("name".into(), json!(self.team)), ("namespace".into(), json!(self.namespace))]);
        // Use `{}` instead of null, so that `has()` works and reading a field fails as a missing field.
        let or_empty = |value: &Value| if value.is_null() { json!({}) } else { value.clone() };
        let fields = self.definition.as_ref().map_or(&[][..], |offering| &offering.spec.fields);
        let current =
            |inputs: &Value| with_current_names(fields, inputs).as_object().cloned().unwrap_or_default();
        let mut previous = current(&self.previous);
        let mut own = current(if self.request.is_some() { &self.previous } else { inputs });
        let secrets = secrets::variable(fields, &own, &secrets::secret_name(&self.offering, &self.name));
        for field in fields.iter().filter(|field| field.secret) {
            previous.remove(&field.name);
            own.remove(&field.name);
        }
        if self.request.is_some() {
            own.extend(inputs.as_object().cloned().unwrap_or_default());
        }
        Scope::default()
            .with_known_later(&self.known_later)
            .with("inputs", &own.into())
            .with("secrets", &secrets)
            .with("request", self.request.as_ref().unwrap_or(&json!({})))
            .with("name", &json!(self.name))
            .with("objectName", &json!(self.known_object_name().unwrap_or(&self.name)))
            .with("predecessors", &json!(self.predecessors))
            .with("cluster", &json!(self.cluster))
            .with("stage", &json!(self.stage))
            .with("offering", &json!({"name": self.offering, "category": self.category}))
            .with("promotion", &self.promotion)
            .with("operation", &json!(self.operation))
            .with("team", &Value::Object(team))
            .with("requester", &or_empty(&self.requester))
            .with("previous", &previous.into())
            .with("object", &or_empty(&self.object))
    }
}
