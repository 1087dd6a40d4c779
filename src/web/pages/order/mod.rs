//! The request form and its review step. Every button posts the whole form to the same address, with
//! `do` saying what is wanted.

mod form;
mod purpose;
mod view;

use askama::Template;
use axum::{
    extract::Path as Params,
    http::StatusCode,
    response::{IntoResponse, Response},
};

use self::form::{Address, Form};
pub use self::view::Controls;
use super::{Frame, Visit, filters, requests::back_to, script::Script, visit::respond};
use crate::{
    catalog::{
        FieldError, Path,
        form::{self as forms, Key, Match},
        yaml,
    },
    portal::{Conflict, Error, Plan},
    values::exact_span,
    web::{
        extract::Fields,
        problem::{Problem, Result},
    },
};

/// A form with more fields than this gets a box to find one.
const MANY_FIELDS: usize = 12;
const MOST_MATCHES: usize = 12;

#[derive(Template)]
#[template(path = "order/form.html")]
struct FormPage<'a> {
    frame: Frame,
    form: &'a Form,
    controls: Controls,
    /// Errors on the name, team and reason.
    errors: Vec<FieldError>,
    /// Whether it has been sent for review, from when on what is absent counts as an error too.
    attempted: bool,
    /// Whether that has just happened, and was refused.
    refused: bool,
    /// Whether that was for a field that someone else manages.
    is_contested: bool,
    /// What would stop the request whatever its inputs, such as another that is open.
    obstacle: Option<String>,
    /// `None` where the form is too small to need finding.
    matches: Option<Vec<Match>>,
    manifests: String,
    plan: Option<Plan>,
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
    script: Script,
}

pub async fn open(visit: Visit, Params(address): Params<Address>, query: Fields) -> Result<Response> {
    show(&visit, &Form::prefilled(&visit, address, query).await?, None, None).await
}

pub async fn handle(visit: Visit, Params(address): Params<Address>, fields: Fields) -> Result<Response> {
    let mut form = Form::submitted(&visit, address, fields).await?;
    let focus = match Key::split(form.fields.get("do")) {
        // Enter in the finder's box finds, and anywhere else goes on.
        ("enter", _) if form.fields.get("find") != form.fields.get("found") => None,
        ("review" | "enter", _) => return review(&visit, &form, false).await,
        ("submit", _) => return submit(&visit, &form).await,
        ("add", key) => Some(form.draft.add_row(&key)),
        ("remove", key) => Some(form.draft.remove(&key)),
        ("open", key) => {
            form.draft.open(&key);
            Some(key)
        }
        ("preset", number) => {
            form.use_preset(number.to_string().trim_start_matches('.'));
            None
        }
        (view @ ("yaml" | "form"), _) => {
            let (as_yaml, refusal) = (view == "yaml", Error::Invalid(Vec::new()));
            let switched = form.switch(&visit, as_yaml)?;
            return show(&visit, &form, (!switched).then_some(refusal), None).await;
        }
        _ => None,
    };
    show(&visit, &form, None, focus).await
}

async fn review(visit: &Visit, form: &Form, changed: bool) -> Result<Response> {
    let read = form.read(visit)?;
    let planned = if read.faults.is_empty() {
        visit.plan(&visit.actor, &form.ask(&read.order)).await
    } else {
        Err(visit
            .sketch(&visit.actor, &form.ask(&read.order))
            .await
            .err()
            .unwrap_or(Error::Invalid(Vec::new())))
    };
    match planned {
        Ok(plan) => respond(
            StatusCode::OK,
            ReviewPage {
                frame: visit.frame(form.section()).await?,
                script: Script::of(&form.ask(&read.order), &plan, &visit.settings.address()),
                form,
                plan,
                once: uuid::Uuid::new_v4(),
                changed,
            },
        ),
        Err(error) => show(visit, form, Some(error), None).await,
    }
}

async fn submit(visit: &Visit, form: &Form) -> Result<Response> {
    let read = form.read(visit)?;
    if !read.faults.is_empty() {
        return review(visit, form, false).await;
    }
    let key = visit.key_of(&form.fields)?;
    let as_reviewed = |plan: &Plan| {
        if plan.digest() == form.fields.get("reviewed") {
            Ok(())
        } else {
            Err(Conflict::StaleRevision.saying(""))
        }
    };
    match visit.submit_if(&visit.actor, &form.ask(&read.order), Some(&key), as_reviewed).await {
        Ok(request) => Ok(back_to(visit, request).into_response()),
        Err(Error::Conflict(Conflict::StaleRevision, _)) => review(visit, form, true).await,
        Err(error) => show(visit, form, Some(error), None).await,
    }
}

/// The form with all that was typed, what is wrong with it so far, and what it would give.
async fn show(visit: &Visit, form: &Form, refusal: Option<Error>, focus: Option<Key>) -> Result<Response> {
    let read = form.read(visit)?;
    let (refused, is_contested) =
        (refusal.is_some(), matches!(refusal, Some(Error::Conflict(Conflict::ContestedField, _))));
    let attempted = refused || !form.fields.get("attempted").is_empty();
    let mut obstacle = None;
    let (plan, found) = match visit.sketch(&visit.actor, &form.ask(&read.order)).await {
        Ok(plan) => (Some(plan), Vec::new()),
        Err(Error::Invalid(errors)) => (None, errors),
        Err(Error::Conflict(_, why)) => {
            obstacle = Some(why).filter(|_| !refused);
            (None, Vec::new())
        }
        Err(_) => (None, Vec::new()),
    };
    // While someone is still filling the form in, what they have not reached is no fault.
    let is_unreached = |error: &FieldError| {
        error.is_about_absence()
            || error.field().is_empty()
            || (["name", "team"].contains(&error.field().as_str())
                && form.fields.get(&error.field()).is_empty())
    };
    let (status, errors) = match refusal {
        None => {
            (StatusCode::OK, found.into_iter().filter(|error| attempted || !is_unreached(error)).collect())
        }
        Some(Error::Invalid(errors)) => {
            (StatusCode::UNPROCESSABLE_ENTITY, if errors.is_empty() { found } else { errors })
        }
        Some(Error::Conflict(Conflict::NameTaken, message)) if form.existing().is_none() => {
            (StatusCode::CONFLICT, vec![FieldError::on("name", message)])
        }
        Some(
            error @ (Error::Conflict(..) | Error::ClusterUnreachable(_) | Error::DatabaseUnreachable(_)),
        ) => {
            let problem = Problem::from(error);
            (problem.status(), vec![FieldError::at(&Path::default(), problem.detail)])
        }
        Some(error) => return Err(error.into()),
    };
    let picks = form
        .portal
        .picks(&visit.actor, form.inputs(), &form.circumstances(visit, &read.order), &read.order.inputs)
        .await;
    let (layout, errors) = form.lay_out(&read, &picks, errors);
    let schema = &form.inputs().schema;
    let page = FormPage {
        frame: visit.frame(form.section()).await?,
        controls: Controls { layout, focus },
        matches: (schema.descendants().len() > MANY_FIELDS && !form.draft.is_yaml())
            .then(|| forms::find(schema, form.fields.get("find"))),
        manifests: yaml::print_all(plan.as_ref().map_or(&read.manifests, |plan| &plan.manifests)),
        is_contested,
        obstacle,
        form,
        errors,
        attempted,
        refused,
        plan,
    };
    respond(status, page)
}

impl FormPage<'_> {
    fn error(&self, field: &str) -> Option<&str> {
        self.errors.iter().find(|error| error.field() == field).map(|error| error.message.as_str())
    }

    fn usual_lifetime(&self) -> String {
        self.form
            .blueprint
            .lifetime
            .usual
            .map_or("Until it is deleted".into(), |usual| format!("Default: {}", exact_span(usual)))
    }

    fn lifetime_help(&self) -> String {
        let most =
            self.form.blueprint.lifetime.longest.map(|longest| format!(", at most {}", exact_span(longest)));
        format!("Such as 12h or 3d{}. It is then deleted, after a warning.", most.unwrap_or_default())
    }

    fn has_summary(&self) -> bool {
        self.attempted && !(self.errors.is_empty() && self.controls.layout.notices.is_empty())
    }
}
