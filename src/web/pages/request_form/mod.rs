//! The request form and its review page. One form creates, changes, adopts or promotes a resource, or runs an action.
//!
//! The server keeps no form state. Every button posts the whole form to the same URL, and the `do` field
//! names the [`Button`] that was pressed.

mod form;
mod held_errors;
mod purpose;
mod shown_errors;
mod view;

use askama::Template;
use axum::{
    Extension,
    extract::Path as Params,
    http::StatusCode,
    response::{IntoResponse, Response},
};

use self::{
    form::{Form, FormPath},
    held_errors::HeldErrors,
    shown_errors::Shown,
};
use super::{
    Frame, PageContext, context::respond, filters, obstacle::Obstacle, requests::redirect_to_request,
    script::Script,
};
use crate::{
    catalog::{
        FieldError, form as forms,
        form::{Key, Match},
        yaml,
    },
    model::{Conflict, Error, Plan, estimate::Price},
    portal::CatalogEntry,
    values::format_duration_exact,
    web::{extract::Fields, problem::Result},
};

pub use self::view::Controls;

/// A form with more fields than this gets a search box.
const SEARCH_BOX_THRESHOLD: usize = 12;
const MAX_SEARCH_RESULTS: usize = 12;

/// The first word of the `do` field. Some buttons add an argument after a dot, as in `add.users`.
#[derive(Clone, Copy, Default, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
enum Button {
    /// The hidden default button, which the Enter key presses.
    Enter,
    Review,
    Submit,
    /// Cancels the open request that blocks this one, and keeps what was entered.
    Cancel,
    /// Adds a row to a list or map.
    Add,
    /// Removes a row, or clears a group.
    Remove,
    /// Expands a collapsed group.
    Open,
    Preset,
    /// Carries what was entered over to the resource's current revision.
    Rebase,
    /// Switches to the YAML editor.
    Yaml,
    /// Switches back to form controls.
    Form,
    /// Only shows the form again. Any unknown value does the same.
    #[default]
    Check,
}

#[derive(Template)]
#[template(path = "request_form/form.html")]
struct FormPage<'a> {
    frame: Frame,
    form: &'a Form,
    controls: Controls,
    /// Errors in the fields that are not inputs, such as the name, team and reason.
    errors: Vec<FieldError>,
    /// Whether the form has been sent for review before. From then on, missing values are shown as errors.
    attempted: bool,
    /// Whether this response answers a failed attempt to review or submit.
    attempt_failed: bool,
    held: HeldErrors,
    /// A conflict that blocks the request whatever its inputs are, such as another open request.
    obstacle: Option<Obstacle>,
    /// The results of the field search. `None` if the form has no search box.
    matches: Option<Vec<Match>>,
    manifests: String,
    /// The offering as the catalog shows it, if the form is for a new resource.
    entry: Option<CatalogEntry>,
    plan: Option<Plan>,
}

#[derive(Template)]
#[template(path = "request_form/review.html")]
struct ReviewPage<'a> {
    frame: Frame,
    form: &'a Form,
    plan: Plan,
    /// Whether a submission was stopped because the plan differs from the one that was reviewed.
    plan_changed: bool,
    script: Script,
}

pub async fn open(ctx: PageContext, Params(path): Params<FormPath>, query: Fields) -> Result<Response> {
    show(&ctx, &Form::prefilled(&ctx, path, query).await?, None, None).await
}

pub async fn open_adoption(
    ctx: PageContext,
    Params(mut path): Params<FormPath>,
    query: Fields,
) -> Result<Response> {
    path.is_adoption = true;
    open(ctx, Params(path), query).await
}

/// A promotion has its inputs already, so it opens at its review. The form shows instead if something is in the way.
pub async fn open_promotion(
    ctx: PageContext,
    Params(mut path): Params<FormPath>,
    query: Fields,
) -> Result<Response> {
    path.is_promotion = true;
    let mut form = Form::prefilled(&ctx, path, query).await?;
    form.keep_draft_in_fields()?;
    review(&ctx, &form, false).await
}

pub async fn handle_promotion(
    ctx: PageContext,
    Params(mut path): Params<FormPath>,
    fields: Fields,
) -> Result<Response> {
    path.is_promotion = true;
    handle(ctx, Params(path), fields).await
}

pub async fn handle_adoption(
    ctx: PageContext,
    Params(mut path): Params<FormPath>,
    fields: Fields,
) -> Result<Response> {
    path.is_adoption = true;
    handle(ctx, Params(path), fields).await
}

pub async fn handle(ctx: PageContext, Params(path): Params<FormPath>, fields: Fields) -> Result<Response> {
    let mut form = Form::submitted(&ctx, path, fields).await?;
    let (word, key) = Key::split(form.fields.get("do"));
    let button: Button = word.parse().unwrap_or_default();
    let focus = match button {
        // Enter runs the search if the search text has changed. Otherwise it goes on to the review.
        Button::Enter if form.fields.get("find") != form.fields.get("found") => None,
        Button::Review | Button::Enter => return review(&ctx, &form, false).await,
        Button::Submit => return submit(&ctx, &form).await,
        Button::Cancel => {
            let id = form.fields.get("blocking").parse().map_err(|_| Error::NotFound("request"))?;
            if let Err(error) = ctx.cancel_to_go_on(id).await {
                return show(&ctx, &form, Some(error), None).await;
            }
            form.cancelled = Some(id);
            None
        }
        Button::Add => Some(form.draft.add_row(&key)),
        Button::Remove => Some(form.draft.remove(&key)),
        Button::Open => {
            form.draft.open(&key);
            Some(key)
        }
        Button::Preset => {
            form.apply_preset(key.to_string().trim_start_matches('.'));
            None
        }
        Button::Rebase => {
            form.rebase(&ctx).await?;
            None
        }
        Button::Yaml | Button::Form => {
            let switched = form.switch_editor(matches!(button, Button::Yaml))?;
            let attempt_error = if switched { None } else { Some(Error::Invalid(Vec::new())) };
            return show(&ctx, &form, attempt_error, None).await;
        }
        Button::Check => None,
    };
    show(&ctx, &form, None, focus).await
}

async fn review(ctx: &PageContext, form: &Form, plan_changed: bool) -> Result<Response> {
    let parsed = form.parse()?;
    let planned = if parsed.parse_errors.is_empty() {
        ctx.plan(&ctx.actor, &form.command(&parsed.values)).await
    } else {
        // The form cannot be submitted. Validate the rest anyway, to show all errors at once.
        let validation = ctx.preview(&ctx.actor, &form.command(&parsed.values)).await;
        Err(validation.err().unwrap_or(Error::Invalid(Vec::new())))
    };
    match planned {
        Ok(plan) => respond(
            StatusCode::OK,
            ReviewPage {
                frame: ctx.frame(form.section()).await?,
                script: Script::new(&form.command(&parsed.values), &plan, &ctx.settings.base_url()),
                form,
                plan,
                plan_changed,
            },
        ),
        Err(error) => show(ctx, form, Some(error), None).await,
    }
}

async fn submit(ctx: &PageContext, form: &Form) -> Result<Response> {
    let parsed = form.parse()?;
    if !parsed.parse_errors.is_empty() {
        return review(ctx, form, false).await;
    }
    let key = ctx.idempotency_key(&form.fields)?;
    match ctx
        .submit_reviewed(&ctx.actor, &form.command(&parsed.values), &key, form.fields.get("reviewed"))
        .await
    {
        Ok(request) => Ok(redirect_to_request(ctx, request).into_response()),
        Err(Error::Conflict(Conflict::StaleRevision, _)) => review(ctx, form, true).await,
        Err(Error::Conflict(Conflict::WouldOverwrite, _)) => {
            Ok((StatusCode::CONFLICT, review(ctx, form, false).await?).into_response())
        }
        Err(error) => show(ctx, form, Some(error), None).await,
    }
}

/// Renders the form with the entered values, their errors, and a preview of the manifests.
async fn show(
    ctx: &PageContext,
    form: &Form,
    attempt_error: Option<Error>,
    focus: Option<Key>,
) -> Result<Response> {
    let parsed = form.parse()?;
    let attempt_failed = attempt_error.is_some();
    let has_field_conflict = matches!(attempt_error, Some(Error::Conflict(Conflict::ContestedField, _)));
    let attempted = attempt_failed || !form.fields.get("attempted").is_empty();
    let mut obstacle = None;
    let mut conflict_message = None;
    let (plan, validation_errors) = match ctx.preview(&ctx.actor, &form.command(&parsed.values)).await {
        Ok(plan) => (Some(plan), Vec::new()),
        Err(Error::Invalid(errors)) => (None, errors),
        Err(conflict @ Error::Conflict(..)) => {
            // After a failed attempt the summary has the message, but not the way to cancel an open request.
            if conflict.blocking_request().is_some() || !(attempt_failed || form.newer_revision().is_some()) {
                obstacle = Some(ctx.obstacle(&conflict).await?);
                conflict_message = Some(conflict.to_string());
            }
            (None, Vec::new())
        }
        Err(_) => (None, Vec::new()),
    };
    let Shown { status, mut errors, unknown_team } = match attempt_error {
        None => Shown::while_typing(form, &validation_errors, attempted),
        Some(error) => Shown::after_attempt(form, error, &validation_errors, obstacle.is_some())?,
    };
    let only_at_review: Vec<_> =
        errors.iter().filter(|error| !validation_errors.contains(error)).cloned().collect();
    let mut held = HeldErrors::new(form, &parsed.values.inputs, &only_at_review, has_field_conflict);
    if held.is_empty() {
        held = HeldErrors::still_standing(form, &parsed.values.inputs);
        if attempt_failed {
            held = held.without_general_errors();
        }
        let is_shown = |message: &str| {
            conflict_message.as_deref() == Some(message)
                || errors.iter().any(|error| error.message == message)
        };
        let not_shown = held.errors(is_shown);
        errors.extend(not_shown);
    }
    let picks = ctx
        .choices(
            &ctx.actor,
            &form.inputs,
            &form.expr_context(&parsed.values.name),
            &form.with_carried(&parsed.values.inputs),
        )
        .await;
    let (layout, errors) = form.layout(&parsed, &picks, errors);
    let schema = &form.inputs.schema;
    let has_search = schema.descendants().len() > SEARCH_BOX_THRESHOLD && !form.draft.is_yaml();
    let page = FormPage {
        frame: ctx.frame(form.section()).await?,
        controls: Controls { layout, focus, secrets: form.secrets.controls.clone() },
        matches: if has_search { Some(forms::find(schema, form.fields.get("find"))) } else { None },
        manifests: yaml::print_all(plan.as_ref().map_or(&parsed.manifests, |plan| &plan.manifests)),
        entry: match form.existing() {
            None => ctx.catalog_entries(&ctx.actor, vec![form.listing.clone()]).await?.pop(),
            Some(_) => None,
        },
        held,
        obstacle,
        form,
        errors,
        attempted,
        attempt_failed,
        plan,
    };
    // The problem goes with the page, so that a request for someone else's team is audited.
    Ok((unknown_team.map(Extension), respond(status, page)?).into_response())
}

impl FormPage<'_> {
    fn error(&self, field: &str) -> Option<&str> {
        self.errors.iter().find(|error| error.field() == field).map(|error| error.message.as_str())
    }

    fn team_attributes(&self) -> String {
        format!(
            r#"required aria-describedby="team-notes"{}"#,
            if self.error("team").is_some() { r#" aria-invalid="true""# } else { "" }
        )
    }

    fn lifetime_placeholder(&self) -> String {
        let usual = self.form.limits().and_then(|limits| limits.lifetime.default);
        usual.map_or("Until it is deleted".into(), |usual| {
            format!("Default: {}", format_duration_exact(usual))
        })
    }

    fn lifetime_help(&self) -> String {
        let limits = self.form.limits();
        if let Some(policy) = limits.and_then(|limits| limits.protected_by.as_ref()) {
            return format!("Leave this blank. The policy {policy} protects it from deletion.");
        }
        let max = limits.and_then(|limits| limits.lifetime.max);
        let max = max.map(|longest| format!(", at most {}", format_duration_exact(longest)));
        format!("Such as 12h or 3d{}. It is then deleted, after a warning.", max.unwrap_or_default())
    }

    fn obstacle_tone(&self) -> &'static str {
        if self.attempt_failed { "bad" } else { "warn" }
    }

    fn has_summary(&self) -> bool {
        self.attempted && !(self.errors.is_empty() && self.controls.layout.notices.is_empty())
    }
}
