//! Which errors the form shows, and with which status.

use axum::http::StatusCode;

use super::form::Form;
use crate::{
    catalog::FieldError,
    model::{Conflict, Error},
    values::Path,
    web::problem::{Problem, Result},
};

pub struct Shown {
    pub status: StatusCode,
    pub errors: Vec<FieldError>,
    /// The refusal behind an error at the team, which the audit log must record.
    pub unknown_team: Option<Problem>,
}

impl Shown {
    /// Before the first attempt, it hides the errors in fields that the person has not filled in yet.
    pub fn while_typing(form: &Form, validation_errors: &[FieldError], attempted: bool) -> Self {
        let is_not_filled_in = |error: &FieldError| {
            error.is_missing_value()
                || error.field().is_empty()
                || (["name", "team"].contains(&error.field().as_str())
                    && form.fields.get(&error.field()).is_empty())
        };
        let errors = validation_errors.iter().filter(|error| attempted || !is_not_filled_in(error));
        Self { status: StatusCode::OK, errors: errors.cloned().collect(), unknown_team: None }
    }

    /// An error that the form cannot show is passed on. `has_obstacle` says that the page shows a conflict already.
    pub fn after_attempt(
        form: &Form,
        error: Error,
        validation_errors: &[FieldError],
        has_obstacle: bool,
    ) -> Result<Self> {
        let mut unknown_team = None;
        let (status, errors) = match error {
            Error::Invalid(errors) => (
                StatusCode::UNPROCESSABLE_ENTITY,
                if errors.is_empty() { validation_errors.to_vec() } else { errors },
            ),
            Error::NotFound(_) | Error::Hidden(_) if form.lacks_team() => {
                unknown_team = Some(Problem::from(error));
                (
                    StatusCode::UNPROCESSABLE_ENTITY,
                    vec![FieldError::on("team", "Choose one of your teams from the list.")],
                )
            }
            Error::Conflict(Conflict::StaleRevision, _) if form.newer_revision().is_some() => {
                (StatusCode::CONFLICT, Vec::new())
            }
            Error::Conflict(Conflict::OpenRequest(_), _) if has_obstacle => {
                (StatusCode::CONFLICT, Vec::new())
            }
            Error::Conflict(Conflict::NameTaken, message) if form.existing().is_none() => {
                (StatusCode::CONFLICT, vec![FieldError::on("name", message)])
            }
            Error::Conflict(..) | Error::ClusterUnreachable(_) | Error::DatabaseUnreachable(_) => {
                let problem = Problem::from(error);
                (problem.status(), vec![FieldError::at(&Path::default(), problem.detail)])
            }
            error => return Err(error.into()),
        };
        Ok(Self { status, errors, unknown_team })
    }
}
