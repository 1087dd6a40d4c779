//! Makes every form act once, whether it is double-clicked, reloaded, or sent again after Back.
//!
//! Each form has a hidden `once` field, whose value is new for each page. If the same form arrives again with the same
//! content, it leads where the first one led, and its handler does not run.

use axum::{
    extract::Request,
    http::{HeaderValue, Method, header},
    middleware::Next,
    response::{IntoResponse, Redirect, Response},
};

use super::notice::{Notice, SentForm};
use crate::{
    model::Error,
    portal::Submission,
    store::submissions::Done,
    web::{
        extract::{Caller, Fields, read_body},
        problem::Result,
    },
};

/// The form's `once` field, which the handler's own fields do not include.
#[derive(Clone)]
pub struct Once(pub String);

/// Marks a response that reports an effect. A redirect needs no mark, and any other page is taken to have changed nothing.
#[derive(Clone)]
pub struct Acted {
    /// Where a repeat leads. Without it, the form's own page says that it has been sent already.
    pub after_repeat: Option<String>,
}

pub async fn act_once(caller: Caller, request: Request, next: Next) -> Result<Response> {
    if request.method() != Method::POST {
        return Ok(next.run(request).await);
    }
    let (mut parts, body) = request.into_parts();
    let sent = Fields::parse(&read_body(Request::from_parts(parts.clone(), body), &()).await?)?;
    let mut fields = sent.clone();
    let once = fields.take("once");
    let path = parts.uri.path().to_owned();
    parts.extensions.insert(Once(once.clone().unwrap_or_default()));
    let request = Request::from_parts(parts, fields.encoded().into());
    let mut response = match once {
        None => next.run(request).await,
        // A second click closes the connection of the first, which must still run to its end and be recorded.
        Some(_) => {
            let run = run_unless_repeated(caller.clone(), path, sent, request, next);
            tokio::spawn(async move { caller.unless_database_goes_silent(run).await? })
                .await
                .map_err(|panic| Error::Internal(panic.into()))??
        }
    };
    response.extensions_mut().insert(SentForm(fields));
    Ok(response)
}

async fn run_unless_repeated(
    caller: Caller,
    path: String,
    sent: Fields,
    request: Request,
    next: Next,
) -> Result<Response> {
    let claim = match caller.begin_submission(&caller.actor, &path, &sent.0).await? {
        Submission::First(claim) => claim,
        Submission::Repeated(Done { location: Some(location) }) => {
            return Ok(Redirect::to(&location).into_response());
        }
        Submission::Repeated(Done { location: None }) => return Ok(Notice::repeated().into_response()),
    };
    let response = next.run(request).await;
    let location =
        response.headers().get(header::LOCATION).map(HeaderValue::to_str).and_then(|text| text.ok());
    let done = match (location, response.extensions().get::<Acted>()) {
        (Some(location), _) => Some(Done { location: Some(location.into()) }),
        (None, Some(acted)) => Some(Done { location: acted.after_repeat.clone() }),
        (None, None) => None,
    };
    if let Err(error) = caller.end_submission(claim, done).await {
        tracing::warn!("Could not record the outcome of a form: {error}");
    }
    Ok(response)
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    /// These only show a page, or start or end a session.
    const WITHOUT_EFFECT: [&str; 5] =
        [r#"id="order""#, r#"id="secrets""#, "urls.credentials(", "urls.sign_in_dev(", "urls.sign_out("];

    #[test]
    fn every_form_that_acts_has_the_once_field() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("templates");
        let folders = [root.join("admin"), root.join("request_form"), root];
        let files = folders.iter().flat_map(|folder| folder.read_dir().unwrap());
        let templates: String =
            files.filter_map(|file| std::fs::read_to_string(file.unwrap().path()).ok()).collect();
        let forms = templates.split("<form").skip(1).map(|rest| rest.split("</form>").next().unwrap());
        let lacking: Vec<_> = forms
            .filter(|form| form.contains(r#"method="post""#) && !form.contains("once(frame)"))
            .filter(|form| !WITHOUT_EFFECT.iter().any(|mark| form.lines().next().unwrap().contains(mark)))
            .collect();
        assert_eq!(lacking, Vec::<&str>::new());
    }
}
