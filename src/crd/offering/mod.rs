//! `Offering`: one entry in the catalog. `catalog` compiles it, and evaluates its expressions.

mod actions;
mod checks;
mod components;
mod live;

use kube::CustomResource;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::{actions::*, checks::*, components::*, live::*};
use super::Conditions;

/// Something that developers can request: a kind of object, and which parts of it they choose.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "automat.internal",
    version = "v1alpha1",
    kind = "Offering",
    status = "Conditions",
    category = "automat",
    doc = "Something that developers can request from the portal.",
    printcolumn = r#"{"name":"Title","type":"string","jsonPath":".spec.title"}"#,
    printcolumn = r#"{"name":"Kind","type":"string","jsonPath":".spec.target.kind"}"#,
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Message","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].message"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct OfferingSpec {
    pub title: String,
    /// Markdown. The catalog shows the first paragraph, and the offering's page shows all of it.
    pub description: Option<String>,
    /// What the catalog's filter lists it under.
    pub category: Option<String>,
    /// Puts it first in the catalog and on the home page, as the recommended way to do something.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub featured: bool,
    /// The picture on its card: database, terminal, stream, key, cloud, chart, workflow or box.
    pub icon: Option<String>,
    /// Whom to ask about it.
    pub owner: Option<String>,
    /// The address of its runbook.
    #[schemars(regex(pattern = r"^https?://"))]
    pub runbook: Option<String>,
    /// Takes no new requests. Its resources carry on.
    pub deprecated: Option<Deprecation>,
    /// The kind of object that a request makes. Left out: the offering is a stack of its components.
    #[serde(default = "Target::stack")]
    pub target: Target,
    /// CEL that names a cluster-scoped target. Left out: the namespace, the name and a hash of both.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub object_name: Option<String>,
    /// Instead of a target: the resources of other offerings that a request makes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 30))]
    pub components: Vec<Component>,
    /// Makes the target's whole spec the inputs, except what fields and set cover.
    #[serde(default)]
    pub expose_spec: bool,
    /// Parts of the exposed spec that are no inputs, such as those that an engine adds to every kind.
    #[serde(default)]
    pub omit: Vec<String>,
    /// The inputs, in the order of the form.
    #[serde(default)]
    pub fields: Vec<Field>,
    /// Values that the requester does not choose. They are applied last.
    #[serde(default)]
    pub set: Vec<Setting>,
    /// Sets of inputs that fill the form in with one click.
    #[serde(default)]
    pub presets: Vec<Preset>,
    /// What the inputs must satisfy, beyond their schema.
    #[serde(default)]
    pub rules: Vec<Rule>,
    /// What the requester and the approvers should know, such as that a change loses data.
    #[serde(default)]
    pub cautions: Vec<Caution>,
    /// Who must agree. Every entry that matches applies.
    #[serde(default)]
    pub approvals: Vec<Approval>,
    /// The requester chooses what runs, and so can read the namespace's Secrets. A credential reader must then request or approve it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub runs_code: bool,
    /// The teams that may request it. Left out: every team.
    pub teams: Option<Vec<String>>,
    /// The clusters that it may go to. Left out: any that the team may use.
    pub clusters: Option<Vec<String>>,
    /// Left out: as the team says. An empty one applies directly.
    pub delivery: Option<super::Delivery>,
    pub cost: Option<Cost>,
    /// CEL over the live object that is true while nobody uses the resource.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idle_when: Option<String>,
    /// Further objects, delivered and deleted with the target.
    #[serde(default)]
    pub companions: Vec<Companion>,
    /// Secrets with random values. They are made at delivery, and the portal does not keep them.
    #[serde(default)]
    pub generated_secrets: Vec<GeneratedSecret>,
    /// What must run to success before a request goes on to approval.
    #[serde(default)]
    pub checks: Vec<Check>,
    /// Facts to show from the live object.
    #[serde(default)]
    pub outputs: Vec<Output>,
    pub credentials: Option<Credentials>,
    /// Only where the general rules are not enough.
    pub health: Option<HealthRules>,
    /// Where to look for children, besides the built-in workloads that the object owns.
    #[serde(default)]
    pub children: Vec<Children>,
    /// Links to logs and dashboards.
    #[serde(default)]
    pub links: Vec<Link>,
    /// Sentences and snippets for the resource's page.
    #[serde(default)]
    pub notes: Vec<Note>,
    /// Lists of objects for the resource's page, which stay there after it is deleted.
    #[serde(default)]
    pub related: Vec<Related>,
    /// What members can do to a resource besides changing it.
    #[serde(default)]
    pub actions: Vec<Action>,
    /// Applied to the target just before it is deleted, as for one that must not be paused then.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub patch_before_delete: Option<FixedPatch>,
    /// Left out: resources stay until they are deleted, unless a request asks for a lifetime.
    pub lifetime: Option<Lifetime>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Lifetime {
    /// For a request that names none, such as 3d. Left out: the maximum.
    pub default: Option<String>,
    /// How far ahead the end may lie, at the request and at each extension.
    pub max: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Target {
    pub api_version: String,
    pub kind: String,
}

impl Target {
    pub fn group(&self) -> &str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    /// Whether both name one kind, in whichever version.
    pub fn is_same_kind(&self, other: &Self) -> bool {
        self.is((other.group(), &other.kind))
    }

    pub fn is(&self, (group, kind): (&str, &str)) -> bool {
        self.kind == kind && self.group() == group
    }

    pub fn version(&self) -> &str {
        self.api_version.split_once('/').map_or(&self.api_version, |(_, version)| version)
    }
}

/// One input. With a path, its type, help and limits come from the CRD, and it can only narrow them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Field {
    pub name: String,
    /// Its earlier name, or several separated by commas. Stored inputs and requests that use one keep working.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub renamed_from: Option<String>,
    /// The value goes into a Secret that the resource owns, and nowhere else. Expressions see `secrets.NAME.name` and `.key`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub secret: bool,
    /// Where the value goes in the object. Left out: it only feeds expressions.
    pub path: Option<String>,
    /// CEL over `object` that reads the value back from a live object, for a field that only feeds expressions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    #[serde(rename = "type")]
    pub type_: Option<ValueType>,
    /// The type of a list's items or of an object's values, for a field whose type does not come from the CRD.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub item_type: Option<ValueType>,
    pub title: Option<String>,
    pub help: Option<String>,
    /// Used when the requester gives no value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_value")]
    pub default: Option<Value>,
    pub required: Option<bool>,
    #[serde(default, rename = "enum", skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "any_values")]
    pub choices: Vec<Value>,
    pub minimum: Option<f64>,
    pub maximum: Option<f64>,
    pub min_length: Option<u32>,
    pub max_length: Option<u32>,
    pub pattern: Option<String>,
    /// quantity, duration, cron (five fields), cron-seconds (six), time-of-day, time-zone, multiline, or an OpenAPI format.
    pub format: Option<String>,
    /// Values that the form offers, in place of the usual ones for the format. Others can still be typed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub suggestions: Vec<String>,
    /// CEL. While it is false, the field is hidden and its value is left out.
    pub when: Option<String>,
    /// The heading that the field stands under.
    pub section: Option<String>,
    /// Limits the value, or each item of a list, to the names of things that exist.
    pub pick: Option<Pick>,
    /// It is chosen with the first request, and cannot be changed.
    #[serde(default)]
    pub immutable: bool,
    /// A promotion does not carry it over, so each stage keeps its own value.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub per_stage: bool,
    /// A new value makes the credentials readable elsewhere. A credential reader must then request or approve it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub exposes_credentials: bool,
    /// Makes this an object whose fields a picked object describes, such as a template's parameters.
    pub described_by: Option<DescribedBy>,
}

impl Field {
    pub fn earlier_names(&self) -> impl Iterator<Item = &str> {
        self.renamed_from.iter().flat_map(|names| names.split(',')).map(str::trim)
    }

    /// Whether a promotion leaves the value behind.
    pub fn stays_in_stage(&self) -> bool {
        self.per_stage || self.secret
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DescribedBy {
    /// A field that picks an object of a kind.
    pub field: String,
    /// CEL over that object, as `item`, that gives a list of fields.
    pub expr: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GeneratedSecret {
    /// The Secret is called NAME-SECRET, and the target owns it.
    pub name: String,
    #[schemars(length(min = 1))]
    pub keys: Vec<String>,
}

/// The team's resources of an offering, objects of a kind, or what an expression lists.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Pick {
    pub offering: Option<String>,
    pub api_version: Option<String>,
    /// Objects of a namespaced kind are taken from the team's namespace.
    pub kind: Option<String>,
    /// A label selector that the objects must match.
    pub selector: Option<String>,
    /// CEL that each object, as `item`, must satisfy.
    #[serde(rename = "where")]
    pub where_: Option<String>,
    /// CEL that gives the list, such as team.applicationNamespaces.
    pub expr: Option<String>,
    /// Lets the picked resource be deleted while this one names it, as after a restore from it.
    #[serde(default)]
    pub loose: bool,
    /// An input that can name another of the team's stages. The object is then picked there, by someone who may read that stage's credentials.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage_from: Option<String>,
}

impl Pick {
    pub fn target(&self) -> Option<Target> {
        Some(Target { api_version: self.api_version.clone()?, kind: self.kind.clone()? })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Preset {
    pub title: String,
    #[schemars(schema_with = "any_value")]
    pub inputs: Value,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Deprecation {
    /// The offering to use instead.
    pub replaced_by: Option<String>,
    pub message: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ValueType {
    String,
    Integer,
    Number,
    Boolean,
    Array,
    Object,
}

/// A value at a path: either fixed, or computed by CEL.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Setting {
    pub path: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_value")]
    pub value: Option<Value>,
    pub expr: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Companion {
    /// The object is called NAME-COMPANION.
    pub name: String,
    /// CEL. The companion exists only while it is true.
    pub when: Option<String>,
    /// Lets the offering work without this kind. Only a request that needs it is then refused.
    #[serde(default)]
    pub optional: bool,
    /// Lets the resource be ready before this object is, as for an Ingress that no controller answers.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub skip_readiness: bool,
    pub target: Target,
    #[serde(default)]
    pub set: Vec<Setting>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Output {
    pub name: Option<String>,
    /// CEL over the live object.
    pub expr: Option<String>,
    /// Instead of both: CEL that gives a list of outputs, each with a name and a value.
    pub each: Option<String>,
}

/// The Secret that members may reveal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Credentials {
    /// CEL that gives the Secret's name.
    pub secret: String,
    /// The keys to reveal. Left out: all of them.
    #[serde(default)]
    pub keys: Vec<String>,
    /// CEL over secret.metadata that recognises a Secret which the object does not own.
    #[serde(rename = "match")]
    pub matches: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Rule {
    /// CEL that must be true.
    pub expr: String,
    /// The input that the message is shown on.
    pub field: Option<String>,
    pub message: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Approval {
    #[serde(flatten)]
    pub agreement: ApprovalRule,
    #[serde(default = "default_operations")]
    pub operations: Vec<ApprovedOperation>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ApprovalRule {
    /// CEL. Left out: always.
    pub when: Option<String>,
    /// A sentence that tells the requester and the approvers why. Left out: they see the condition.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    #[serde(default)]
    pub by: Audience,
    /// Instead of by: groups from the identity provider, whose people need not be in the team.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1))]
    pub groups: Vec<String>,
    /// How many different people must agree.
    #[serde(default = "one")]
    #[schemars(range(min = 1, max = 10))]
    pub count: u8,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Audience {
    #[default]
    Team,
    Platform,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ApprovedOperation {
    Create,
    Update,
    Adopt,
    Delete,
    Action,
    Share,
    Unprotect,
}

fn one() -> u8 {
    1
}

fn default_operations() -> Vec<ApprovedOperation> {
    vec![ApprovedOperation::Create, ApprovedOperation::Update, ApprovedOperation::Adopt]
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cost {
    /// A number, or CEL that gives one.
    #[schemars(schema_with = "any_value")]
    pub monthly: Value,
}

fn any_value(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"x-kubernetes-preserve-unknown-fields": true})
}

fn any_values(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "array", "items": any_value(generator)})
}

impl OfferingSpec {
    pub fn is_stack(&self) -> bool {
        self.target == Target::stack()
    }

    /// The inputs that a promotion does not carry over.
    pub fn per_stage_inputs(&self) -> Vec<String> {
        self.fields.iter().filter(|field| field.stays_in_stage()).map(|field| field.name.clone()).collect()
    }

    pub fn has_secret_inputs(&self) -> bool {
        self.fields.iter().any(|field| field.secret)
    }

    pub fn is_open_to(&self, team: &str) -> bool {
        self.teams.as_ref().is_none_or(|teams| teams.iter().any(|open| open == team))
    }

    pub fn allows_cluster(&self, cluster: &str) -> bool {
        self.clusters.as_ref().is_none_or(|clusters| clusters.iter().any(|open| open == cluster))
    }

    /// The kind of the child that a resource takes its health from, if there is one.
    pub fn health_child_kind(&self) -> Option<&Target> {
        Some(&self.health.as_ref()?.child.as_ref()?.target)
    }

    pub fn child_kinds(&self) -> Vec<Target> {
        self.children.iter().filter_map(Children::target).chain(self.health_child_kind().cloned()).collect()
    }

    /// Every kind that a field picks from, or that is listed as related.
    pub fn read_kinds(&self) -> impl Iterator<Item = Target> {
        let fields = self.fields.iter().chain(self.actions.iter().flat_map(|action| &action.fields));
        let related = self.related.iter().map(|related| related.target.clone());
        fields.filter_map(|field| field.pick.as_ref()?.target()).chain(related)
    }

    /// The extra permissions that the offering needs in team namespaces, beyond those for the kinds that
    /// Automat watches. Each is a kind, a subresource and verbs.
    pub fn extra_permissions(&self) -> Vec<(Target, &'static str, &'static [&'static str])> {
        let mut uses: Vec<(Target, _, &[_])> = Vec::new();
        for action in &self.actions {
            uses.extend(action.patch_status.iter().map(|_| (self.target.clone(), "/status", &["patch"][..])));
            uses.extend(action.touches().map(|(target, verbs)| (target.clone(), "", verbs)));
        }
        // Automat creates objects with server-side apply, which needs `patch`.
        uses.extend(
            self.checks
                .iter()
                .map(|check| (check.target.clone(), "", &["get", "create", "patch", "delete"][..])),
        );
        uses.extend(
            self.notes
                .iter()
                .filter_map(|note| Some((note.from.as_ref()?.object.target.clone(), "", &["get"][..]))),
        );
        // The grant for a pick from another stage is an annotation on the picked object.
        let picks = self.fields.iter().filter_map(|field| field.pick.as_ref());
        let granted = picks.filter(|pick| pick.stage_from.is_some()).filter_map(Pick::target);
        uses.extend(granted.map(|target| (target, "", &["get", "patch"][..])));
        let secrets = Target { api_version: "v1".into(), kind: "Secret".into() };
        if self.has_secret_inputs() {
            uses.push((secrets, "", &["get", "create", "patch"]));
        } else if !self.generated_secrets.is_empty() {
            uses.push((secrets, "", &["get", "create"]));
        }
        uses
    }

    /// Whether only optional companions use the kind, so that the offering works without it.
    pub fn is_optional_kind(&self, target: &Target) -> bool {
        let optional =
            self.companions.iter().filter(|companion| companion.optional && companion.target == *target);
        optional.count() == self.targets_with_places().filter(|(_, used)| *used == target).count()
    }

    /// Every kind that a request can create and that Automat then watches, the target first.
    pub fn targets(&self) -> impl Iterator<Item = &Target> {
        self.targets_with_places()
            .filter(|(place, _)| !place.starts_with("spec.checks"))
            .map(|(_, target)| target)
    }

    /// The kinds of [`Self::targets`] and of the checks, each with its place in the offering.
    pub fn targets_with_places(&self) -> impl Iterator<Item = (String, &Target)> {
        let companions = self.companions.iter().enumerate();
        let companions = companions
            .map(|(index, companion)| (format!("spec.companions[{index}].target"), &companion.target));
        let created = self.actions.iter().enumerate().filter_map(|(index, action)| {
            Some((format!("spec.actions[{index}].create.target"), &action.create.as_ref()?.target))
        });
        let checks = self
            .checks
            .iter()
            .enumerate()
            .map(|(index, check)| (format!("spec.checks[{index}].target"), &check.target));
        let own = (!self.is_stack()).then(|| ("spec.target".into(), &self.target));
        own.into_iter().chain(companions).chain(created).chain(checks)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Caution {
    /// CEL. One that reaches for an absent field does not apply.
    pub when: String,
    pub message: String,
    /// Whether the change destroys data. A protected resource refuses it.
    #[serde(default)]
    pub destructive: bool,
}
