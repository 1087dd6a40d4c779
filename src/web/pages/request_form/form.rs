//! The state of one request form. A [`Form`] holds the text that was entered, and parses it into the values
//! of a request.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};

use crate::{
    catalog::{
        Blueprint, ExprContext, FieldError, Inputs, Listing, Place, Shape,
        form::{Draft, Key, Layout, ParsedDraft, Picks},
        names, secrets, yaml,
    },
    model::{CreateResource, Error},
    portal::{ChangeForm, CreateForm, PromotionForm},
    values::{Path, format_duration_exact, merge_patch},
    web::{
        extract::{Fields, limit_nodes, validate_json},
        pages::{PageContext, context::resolve_team_title, secret_fields::SecretFields},
        problem::Result,
    },
};

/// Fields that belong to one submission, and are not part of the form's content.
const SUBMISSION_FIELDS: [&str; 4] = ["do", "held", "reviewed", "blocking"];
/// Query parameters with their own meaning. To prefill an input with such a name, write `inputs.NAME`.
const RESERVED_PARAMETERS: [&str; 12] = [
    "name", "cluster", "team", "reason", "lifetime", "revision", "find", "inputs", "yaml", "blank", "key",
    "open",
];

/// The path parameters: an offering's name, or a resource's id with an optional action.
#[derive(serde::Deserialize)]
pub struct FormPath {
    name: Option<String>,
    id: Option<String>,
    action: Option<String>,
    /// Set by the route, not by the path.
    #[serde(skip)]
    pub is_adoption: bool,
    #[serde(skip)]
    pub is_promotion: bool,
}

pub enum Purpose {
    Create(CreateForm),
    Change(ChangeForm),
    Adopt(ChangeForm),
    Promote(PromotionForm),
    /// The string is the action's name.
    RunAction(ChangeForm, String),
}

impl Purpose {
    /// The inputs that a form for this purpose has. In a change, the immutable ones are locked.
    fn inputs(&self, blueprint: &Blueprint) -> Inputs {
        match self {
            Self::Change(change) => blueprint.inputs.for_change(&change.context),
            Self::Promote(PromotionForm { form, target_inputs: Some(_), .. }) => {
                blueprint.per_stage_inputs.for_change(&form.context)
            }
            Self::Promote(_) => blueprint.per_stage_inputs.clone(),
            Self::RunAction(_, name) => {
                blueprint.action(name).map_or(&blueprint.inputs, |action| &action.inputs).clone()
            }
            Self::Create(_) | Self::Adopt(_) => blueprint.inputs.clone(),
        }
    }
}

pub struct Form {
    pub purpose: Purpose,
    pub listing: Listing,
    pub blueprint: Arc<Blueprint>,
    pub fields: Fields,
    pub draft: Draft,
    /// Whether the form was sent, and so holds what someone has entered.
    pub is_entered: bool,
    /// The open request that this submission of the form has cancelled.
    pub cancelled: Option<crate::model::RequestId>,
    /// The inputs that the form has. A selected object, such as a template, can define some of them.
    pub inputs: Inputs,
    pub secrets: SecretFields,
}

pub struct ParsedForm<'a> {
    pub values: CreateResource,
    /// Entered text that could not be parsed, and so is missing from `values`. It blocks submission.
    pub parse_errors: Vec<(Key, String)>,
    /// The manifests that the inputs produce so far, even if the inputs are invalid.
    pub manifests: Vec<Value>,
    /// The inputs that a condition currently hides.
    hidden: Vec<&'a str>,
    reading: ParsedDraft,
}

impl Form {
    async fn new(ctx: &PageContext, path: FormPath, mut fields: Fields) -> Result<Self> {
        let id = path.id.map(|id| id.parse()).transpose().map_err(|_| Error::NotFound("resource"))?;
        let purpose = match id {
            Some(id) if path.is_adoption => Purpose::Adopt(ctx.adoption_form(&ctx.actor, id).await?),
            Some(id) if path.is_promotion => {
                let promotion = ctx.promotion_form(&ctx.actor, id, fields.get("stage")).await?;
                for (name, value) in [
                    ("stage", promotion.stage.clone()),
                    ("revision", promotion.form.resource.revision.to_string()),
                ] {
                    fields.set(name, value);
                }
                Purpose::Promote(promotion)
            }
            Some(id) => {
                let change = ctx.change_form(&ctx.actor, id, path.action.as_deref()).await?;
                if fields.get("revision").is_empty() {
                    fields.0.push(("revision".into(), change.resource.revision.to_string()));
                }
                match path.action {
                    Some(action) => Purpose::RunAction(change, action),
                    None => Purpose::Change(change),
                }
            }
            None => {
                let offering = path.name.unwrap_or_default();
                resolve_team_title(ctx, &mut fields);
                let create = ctx.create_form(
                    &ctx.actor,
                    &offering,
                    fields.get("team"),
                    fields.get("stage"),
                    fields.get("cluster"),
                )?;
                if let Some(team) = &create.team
                    && fields.get("team").is_empty()
                {
                    fields.0.push(("team".into(), team.name.clone()));
                }
                if let Some(place) = &create.place {
                    fields.take("cluster");
                    if let Some(stage) = &create.context.stage {
                        fields.set("stage", stage);
                    } else if create.clusters.len() > 1 {
                        fields.0.push(("cluster".into(), place.cluster.clone()));
                    }
                }
                Purpose::Create(create)
            }
        };
        let (listing, blueprint) = match &purpose {
            Purpose::Create(create) => (create.listing.clone(), create.blueprint.clone()),
            Purpose::Change(change)
            | Purpose::Adopt(change)
            | Purpose::RunAction(change, _)
            | Purpose::Promote(PromotionForm { form: change, .. }) => {
                (change.listing.clone(), change.blueprint.clone())
            }
        };
        let inputs = purpose.inputs(&blueprint);
        Ok(Self {
            purpose,
            listing,
            blueprint,
            fields,
            draft: Draft::default(),
            is_entered: false,
            cancelled: None,
            inputs,
            secrets: SecretFields::default(),
        })
    }

    fn take_secrets(&mut self, ctx: &PageContext) {
        let stored = self.previous_inputs().cloned().unwrap_or_default();
        self.secrets =
            SecretFields::take(ctx, &self.listing.name, self.inputs.fields(), &stored, &mut self.fields);
    }

    /// Moves each secret input that was typed into the YAML editor to its own field, so that it is not shown again.
    fn move_secrets_out_of_yaml(&mut self) {
        let Ok(Value::Object(mut typed)) = yaml::parse_from_form(self.fields.get("yaml")) else {
            return self.strike_secrets_from_yaml();
        };
        let written =
            yaml::parse_from_form(&yaml::with_scalars_quoted(self.fields.get("yaml"))).unwrap_or_default();
        let names: Vec<_> = typed
            .keys()
            .filter(|name| self.inputs.is_secret(self.inputs.current_name(name)))
            .cloned()
            .collect();
        if names.is_empty() {
            return;
        }
        for name in names {
            typed.shift_remove(&name);
            if let Some(value) = written[&name].as_str() {
                self.fields.0.push((format!("inputs.{}", self.inputs.current_name(&name)), value.into()));
            }
        }
        let mut rest = Value::Object(typed);
        yaml::restore_spelling(&mut rest, &written, &|path| self.inputs.schema.takes_text_at(path));
        self.fields.set("yaml", yaml::print(&rest));
    }

    /// A secret input cannot be read out of YAML that has a mistake, so it is asked for again.
    fn strike_secrets_from_yaml(&mut self) {
        let secrets = self.inputs.secret_fields();
        let names: Vec<_> =
            secrets.flat_map(|field| field.earlier_names().chain([field.name.as_str()])).collect();
        if let Some((_, text)) =
            self.fields.0.iter_mut().find(|(name, _)| name == "yaml" && !names.is_empty())
        {
            *text =
                yaml::with_values_struck(text, &names, "Remove this input, and enter it in its own field.");
        }
    }

    pub async fn submitted(ctx: &PageContext, path: FormPath, fields: Fields) -> Result<Self> {
        for json in ["given", "held"] {
            limit_nodes(fields.get(json).as_bytes())?;
        }
        let mut form = Self::new(ctx, path, fields).await?;
        form.is_entered = true;
        form.move_secrets_out_of_yaml();
        form.take_secrets(ctx);
        match serde_json::from_str(form.fields.get("given")) {
            Ok(given) => form.draft = Draft::of(&form.inputs.schema, &given),
            Err(_) => form.draft.fill(form.fields.iter()),
        }
        // Browsers do not send disabled controls, so copy the locked inputs from the current revision.
        if !form.draft.is_yaml()
            && let Some(previous) = form.previous_inputs()
        {
            let locked = form.inputs.standing_among(previous).unwrap_or_default();
            let locked: Value =
                locked.into_iter().filter_map(|name| Some((name, previous.get(name)?.clone()))).collect();
            form.resolve_inputs(ctx, &previous.clone()).await;
            form.draft.overlay(&form.inputs.schema.clone(), &locked);
        }
        form.resolve_inputs(ctx, &ParsedDraft::of(&form.inputs.schema, &form.draft).inputs).await;
        Ok(form)
    }

    /// Opens a new form. The query can prefill it with `from` (a request's id), `preset`, `inputs` (JSON), or
    /// one parameter per input.
    pub async fn prefilled(ctx: &PageContext, path: FormPath, mut query: Fields) -> Result<Self> {
        let mut given = query
            .take("inputs")
            .map(|text| yaml::parse_from_form(&text))
            .transpose()
            .map_err(|message| FieldError::on("inputs", message))?;
        if let Some(id) = query.take("from") {
            let request =
                ctx.request(&ctx.actor, id.parse().map_err(|_| Error::NotFound("request"))?).await?;
            let lifetime = request.terms.lifetime_seconds.map(Duration::from_secs).map(format_duration_exact);
            let copied = [
                ("lifetime", lifetime.unwrap_or_default()),
                ("name", request.name),
                ("team", request.team),
                ("cluster", request.cluster),
                ("reason", request.reason.unwrap_or_default()),
            ];
            query.0.splice(..0, copied.map(|(name, value)| (name.into(), value)));
            query.0.splice(..0, request.stage.map(|stage| ("stage".into(), stage)));
            given = Some(request.inputs);
        }
        let preset = query.take("preset");
        query.take("held");
        let mut form = Self::new(ctx, path, query).await?;
        // A link is no place for a secret, and may use an input's earlier name.
        form.fields.0.retain_mut(|(name, _)| {
            let (prefix, input) =
                name.strip_prefix("inputs.").map_or(("", name.as_str()), |input| ("inputs.", input));
            let current = form.inputs.current_name(input);
            let is_secret = form.inputs.is_secret(current) || name.starts_with("sealed.");
            if !RESERVED_PARAMETERS.contains(&name.as_str()) {
                *name = format!("{prefix}{current}");
            }
            !is_secret
        });
        form.take_secrets(ctx);
        form.reset_draft(ctx, &given.or(form.initial_inputs().cloned()).unwrap_or_default()).await;
        form.apply_preset(&preset.unwrap_or_default());
        // In a team without stages, `stage` is free to be an input's name.
        let is_reserved = |name: &str| {
            RESERVED_PARAMETERS.contains(&name) || (name == "stage" && form.context().stage.is_some())
        };
        let is_input = |name: &str| form.inputs.schema.properties.contains_key(name) && !is_reserved(name);
        // Report a parameter that looks like a misspelled input. Ignore others, such as email tracking tags.
        for (name, _) in form
            .fields
            .iter()
            .map(|(name, _)| Key::split(name))
            .filter(|(name, _)| !is_input(name) && !is_reserved(name) && *name != "stage")
        {
            let suggestion =
                names::suggestion(name, form.inputs.schema.properties.keys().map(String::as_str));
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
        form.resolve_inputs(ctx, &ParsedDraft::of(&form.inputs.schema, &form.draft).inputs).await;
        Ok(form)
    }

    /// Adds the inputs that a selected object defines. If the cluster is unreachable, the form keeps the
    /// offering's own inputs, and the review reports the error.
    async fn resolve_inputs(&mut self, ctx: &PageContext, inputs: &Value) {
        if self.has_all_inputs() && self.blueprint.inputs.described().next().is_some() {
            let declared = self.purpose.inputs(&self.blueprint);
            self.inputs = ctx.tailored(&declared, self.context(), inputs).await.unwrap_or(declared);
        }
    }

    /// Fills the controls with `given` and the defaults. Secret inputs have fields of their own.
    async fn reset_draft(&mut self, ctx: &PageContext, given: &Value) {
        let mut given = self.inputs.with_current_names(given);
        self.inputs.secret_fields().for_each(|field| Path::of(&[&field.name]).remove(&mut given));
        self.resolve_inputs(ctx, &given).await;
        let mut inputs = self.inputs.defaults();
        inputs.extend(given.as_object().cloned().unwrap_or_default());
        self.draft = Draft::of(&self.inputs.schema, &Value::Object(inputs));
    }

    /// Applies the changes that were entered to the resource's current inputs, so that someone else's change stays too.
    pub async fn rebase(&mut self, ctx: &PageContext) -> Result<()> {
        let (Some(resource), Ok(opened_at)) =
            (self.existing().map(|existing| existing.resource.clone()), self.fields.get("revision").parse())
        else {
            return Ok(());
        };
        let ParsedForm { values, parse_errors, .. } = self.parse()?;
        // Text that cannot be parsed would be lost, so it must be fixed first.
        if !parse_errors.is_empty() {
            return Ok(());
        }
        let earlier = ctx.revision(&resource, opened_at).await?.map_or(json!({}), |revision| revision.inputs);
        let mut inputs = resource.inputs;
        json_patch::merge(
            &mut inputs,
            &merge_patch(&self.inputs.with_current_names(&earlier), &values.inputs),
        );
        self.reset_draft(ctx, &inputs).await;
        self.fields.set("revision", resource.revision.to_string());
        Ok(())
    }

    /// Copies a preset's inputs over the entered ones, and takes back what another preset has set. `which` is the preset's
    /// index or title.
    pub fn apply_preset(&mut self, which: &str) {
        let presets = &self.listing.offering.spec.presets;
        let mut numbered = presets.iter().enumerate();
        let Some((_, chosen)) = numbered
            .find(|(number, preset)| number.to_string() == which || preset.title.eq_ignore_ascii_case(which))
        else {
            return;
        };
        let schema = &self.blueprint.inputs.schema;
        let entered = ParsedDraft::of(schema, &self.draft).inputs;
        let mut initial = self.inputs.defaults();
        initial.extend(self.initial_inputs().and_then(Value::as_object).cloned().unwrap_or_default());
        let set_by_presets = presets.iter().filter_map(|preset| preset.inputs.as_object()).flatten();
        for (name, _) in set_by_presets.filter(|(name, value)| entered[name] == **value) {
            self.draft.set_input(schema, name, initial.get(name));
        }
        self.draft.overlay(schema, &chosen.inputs);
    }

    /// Whether the inputs can be shown as controls at all.
    pub fn has_controls(&self) -> bool {
        let schema = &self.inputs.schema;
        matches!(schema.shape(), Shape::Object) && !schema.has_no_fields()
    }

    /// Switches between form controls and YAML. Returns false, and changes nothing, if a value would be lost.
    pub fn switch_editor(&mut self, to_yaml: bool) -> Result<bool> {
        let ParsedForm { values, parse_errors, reading, .. } = self.parse()?;
        let draft = if to_yaml {
            Draft::in_yaml(&values.inputs)
        } else {
            Draft::of(&self.inputs.schema, &values.inputs)
        };
        let is_lossless =
            parse_errors.is_empty() && reading.errors_except(&[]).is_empty() && draft.is_yaml() == to_yaml;
        if is_lossless {
            self.fields.0.push(("name".into(), values.name));
            self.draft = draft;
        }
        Ok(is_lossless)
    }

    pub fn parse(&self) -> Result<ParsedForm<'_>> {
        let reading = ParsedDraft::of(&self.inputs.schema, &self.draft);
        validate_json(&reading.inputs, 1)?;
        let is_manifest = self.has_all_inputs() && self.blueprint.is_manifest(&reading.inputs);
        let pasted_name = if is_manifest && self.fields.get("name").trim().is_empty() {
            reading.inputs["metadata"]["name"].as_str()
        } else {
            None
        };
        let mut values = CreateResource {
            offering: self.listing.name.clone(),
            team: self.fields.get("team").into(),
            name: pasted_name.unwrap_or(self.fields.get("name")).into(),
            inputs: reading.inputs.clone(),
            reason: Some(self.fields.get("reason").into()),
            lifetime: Some(self.fields.get("lifetime").into()),
            stage: self.stages().first().map(|_| self.fields.get("stage").into()),
            cluster: Some(self.fields.get("cluster").into()),
            labels: Default::default(),
        };
        let expr_context = self.expr_context(&values.name);
        let mut parse_errors = Vec::new();
        if is_manifest {
            let (inputs, errors) = self.blueprint.extract(&reading.inputs, &expr_context);
            parse_errors.extend(errors.into_iter().map(|error| (Key::default(), error.message)));
            values.inputs = inputs;
        }
        let (settled, hidden) = self
            .inputs
            .resolve(&self.with_placeholders(&values.inputs), |inputs| {
                expr_context.scope(&self.with_carried(inputs))
            })
            .unwrap_or((json!({}), Vec::new()));
        parse_errors.extend(reading.errors_except(&hidden));
        if !self.draft.is_yaml() {
            parse_errors.extend(reading.repeated_choices(&self.inputs, &hidden));
        }
        let name = if expr_context.name.is_empty() { "NAME".into() } else { expr_context.name.clone() };
        let manifests = if self.has_all_inputs() {
            self.blueprint.render(&settled, &ExprContext { name, ..expr_context }).unwrap_or_default()
        } else {
            Vec::new()
        };
        Ok(ParsedForm { values, parse_errors, manifests, hidden, reading })
    }

    /// The inputs with a placeholder for each secret one that would have a value, as expressions need them.
    fn with_placeholders(&self, inputs: &Value) -> Value {
        let mut inputs = inputs.clone();
        if let Some(values) = inputs.as_object_mut() {
            values.extend(self.secrets.filled().map(|name| (name.into(), secrets::placeholder(1))));
        }
        inputs
    }

    /// Builds the controls, each with its errors. Also returns the errors that belong to no input.
    pub fn layout(
        &self,
        parsed: &ParsedForm,
        picks: &Picks,
        errors: Vec<FieldError>,
    ) -> (Layout, Vec<FieldError>) {
        let mut input_errors = parsed.parse_errors.clone();
        let mut other_errors = Vec::new();
        for error in errors {
            let Place::Input(path) = &error.place else {
                other_errors.push(error);
                continue;
            };
            let key = parsed.reading.key_of(path);
            // A value that could not be parsed is missing from the inputs. Do not report it again as missing.
            if !parsed.parse_errors.iter().any(|(unreadable, _)| unreadable.contains(&key)) {
                // A YAML box holds many values, so its errors must include the path.
                let message = if self.draft.is_inside_yaml(&key) { error.to_string() } else { error.message };
                input_errors.push((key, message));
            }
        }
        let layout = Layout::of(&self.inputs, &self.draft, &parsed.hidden, picks, input_errors);
        (layout, other_errors)
    }

    /// Lets a review that no form has led to carry the inputs. They travel as JSON, in the field `given`.
    pub fn keep_draft_in_fields(&mut self) -> Result<()> {
        let inputs = self.parse()?.values.inputs;
        self.fields.0.push(("given".into(), inputs.to_string()));
        Ok(())
    }

    /// The fields that the review page keeps in hidden inputs, to submit them or to return to the form.
    pub fn hidden_fields(&self) -> impl Iterator<Item = (&str, &str)> {
        // An adoption's review asks for `overwrite` itself, beside the values that it would change.
        let is_asked = move |name: &str| name == "overwrite" && self.is_adoption();
        self.fields.iter().filter(move |(name, _)| !SUBMISSION_FIELDS.contains(name) && !is_asked(name))
    }
}
