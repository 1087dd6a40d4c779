//! Axum extractors for the caller, path, query and body. Input that cannot be parsed is rejected with a
//! [`Problem`] that names the field and the reason.

use std::{ops::Deref, str::FromStr};

use axum::{
    body::Bytes,
    extract::{FromRequest, FromRequestParts, RawPathParams, Request},
    http::{Method, StatusCode, request::Parts},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{
    App,
    connections::CLIENT_TIMEOUT,
    limits::StreamPermit,
    problem::{Problem, Result},
    urls::Urls,
};
use crate::{
    catalog::FieldError,
    model::{Actor, Error, Origin},
    portal::{Credential, Portal},
    store::{Window, idempotency::Key},
    values::{MAX_NODES, count_nodes},
};

const MAX_JSON_DEPTH: usize = 64;
const MAX_FORM_FIELDS: usize = 10_000;
const DEFAULT_PAGE_SIZE: u16 = 50;
const MAX_PAGE_SIZE: u16 = 500;

/// An authenticated caller. It dereferences to [`Portal`], to keep handlers short.
#[derive(Clone)]
pub struct Caller {
    pub(super) app: App,
    pub actor: Actor,
    pub credential: Credential,
    pub(super) origin: Origin,
}

impl Caller {
    pub fn urls(&self) -> &Urls {
        &self.app.urls
    }

    pub(super) fn stream_permit(&self) -> Result<StreamPermit> {
        self.app.limits.acquire_stream_permit(self.actor.who.id.to_string(), &self.metrics.streams)
    }

    /// The caller with the permissions that they have now. This does not count as activity.
    pub(super) async fn current_actor(&self) -> crate::model::Result<Actor> {
        self.authenticate(&self.credential, self.origin, false).await
    }
}

impl Deref for Caller {
    type Target = Portal;

    fn deref(&self) -> &Portal {
        &self.app.portal
    }
}

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        Ok(parts.extensions.get::<Option<Self>>().cloned().flatten().ok_or(Error::SignedOut)?)
    }
}

/// The first path parameter. A value that cannot be parsed gives 404.
pub struct Id<T>(pub T);

impl<T: FromStr, S: Send + Sync> FromRequestParts<S> for Id<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let parameters = RawPathParams::from_request_parts(parts, state).await.ok();
        let id = parameters.and_then(|parameters| parameters.iter().next()?.1.parse().ok());
        Ok(Self(id.ok_or(Error::NotFound("address"))?))
    }
}

/// The fields of a query string or of a posted form, in order.
#[derive(Clone, Default)]
pub struct Fields(pub Vec<(String, String)>);

impl Fields {
    pub fn parse(encoded: &[u8]) -> Result<Self> {
        if encoded.split(|byte| *byte == b'&').count() > MAX_FORM_FIELDS {
            return Err(Problem::bad_request(
                "too_many_fields",
                format!("A form has at most {MAX_FORM_FIELDS} fields."),
            ));
        }
        // Check the encoding first, because the parser silently replaces invalid UTF-8 with U+FFFD.
        if percent_encoding::percent_decode(encoded).decode_utf8().is_err() {
            return Err(Problem::bad_request(
                "malformed_text",
                "The text is not valid UTF-8. Send it as that.",
            ));
        }
        let fields: Vec<_> = form_urlencoded::parse(encoded).into_owned().collect();
        if fields.iter().any(|(name, value)| name.contains('\0') || value.contains('\0')) {
            Err(nul_character())
        } else {
            Ok(Self(fields))
        }
    }

    pub fn from_query(parts: &Parts) -> Result<Self> {
        Self::parse(parts.uri.query().unwrap_or_default().as_bytes())
    }

    /// Returns the last value of the field, or an empty string if the field is absent.
    pub fn get(&self, name: &str) -> &str {
        self.iter().filter(|(key, _)| *key == name).last().map_or("", |(_, value)| value)
    }

    /// Every value of a field that is sent several times, such as a group of checkboxes.
    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.iter().filter(move |(key, _)| *key == name).map(|(_, value)| value)
    }

    pub fn encoded(&self) -> String {
        form_urlencoded::Serializer::new(String::new()).extend_pairs(self.iter()).finish()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// Removes the field, and returns its trimmed value unless that is blank.
    pub fn take(&mut self, name: &str) -> Option<String> {
        let value = self.get(name).trim().to_owned();
        self.0.retain(|(key, _)| key != name);
        if value.is_empty() { None } else { Some(value) }
    }

    pub fn set(&mut self, name: &str, value: impl Into<String>) {
        self.take(name);
        self.0.push((name.into(), value.into()));
    }

    /// Treats blank fields as absent, because browsers also send the fields that were left empty.
    pub fn deserialize<T: DeserializeOwned>(&self) -> Result<T> {
        let non_blank =
            self.iter().map(|(name, value)| (name, value.trim())).filter(|(_, value)| !value.is_empty());
        let encoded = form_urlencoded::Serializer::new(String::new()).extend_pairs(non_blank).finish();
        serde_path_to_error::deserialize(serde_urlencoded::Deserializer::new(form_urlencoded::parse(
            encoded.as_bytes(),
        )))
        .map_err(invalid_field)
    }
}

impl<S: Send + Sync> FromRequest<S> for Fields {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        if request.method() == Method::POST {
            Self::parse(&read_body(request, state).await?)
        } else {
            Self::from_query(&request.into_parts().0)
        }
    }
}

pub struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        Fields::from_query(parts)?.deserialize().map(Self)
    }
}

/// The query of a list route: a filter of type `F`, and the page to return. `K` is the cursor's type.
///
/// Unknown parameters are ignored, because links to pages gain tracking tags. `api::strict` refuses them in the API.
#[derive(Clone)]
pub struct ListQuery<F, K>(pub F, pub Window<K>);

#[derive(Clone, serde::Deserialize)]
pub struct NoFilter {}

impl<F: DeserializeOwned, K: FromStr, S: Sync> FromRequestParts<S> for ListQuery<F, K> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        Self::from_fields(Fields::from_query(parts)?)
    }
}

impl<F: DeserializeOwned, K: FromStr> ListQuery<F, K> {
    pub fn from_fields(mut fields: Fields) -> Result<Self> {
        let limit = fields
            .take("limit")
            .map_or(Some(DEFAULT_PAGE_SIZE), |limit| limit.parse().ok())
            .filter(|limit| (1..=MAX_PAGE_SIZE).contains(limit));
        let limit = limit.ok_or_else(|| {
            FieldError::on("limit", format!("This must be a whole number from 1 to {MAX_PAGE_SIZE}."))
        })?;
        let after = fields.take("after").map(|after| after.parse()).transpose();
        let after = after.map_err(|_| {
            FieldError::on(
                "after",
                "This is not a cursor of this list. Pass the \"next\" of the page before.",
            )
        })?;
        Ok(Self(fields.deserialize()?, Window { after, limit }))
    }
}

/// A JSON body and the `Idempotency-Key` header. `Content-Type` is ignored, and an empty body means `{}`.
pub struct JsonBody<T>(pub T, pub Option<Key>);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for JsonBody<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        let route = format!("{} {}", request.method(), request.uri().path());
        let query = request.uri().query().unwrap_or_default().to_owned();
        let key = request
            .headers()
            .get("idempotency-key")
            .map(|key| String::from_utf8_lossy(key.as_bytes()).into_owned());
        let bytes = read_body(request, state).await?;
        let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
        limit_nodes(text)?;
        let malformed = |error| {
            Problem::bad_request("malformed_json", format!("The body is not valid JSON in UTF-8: {error}."))
        };
        let mut value =
            if text.is_empty() { json!({}) } else { serde_json::from_slice(text).map_err(malformed)? };
        validate_json(&value, 1)?;
        if !value.is_object() {
            return Err(FieldError::on("", "The body must be a JSON object.").into());
        }
        let parsed = serde_path_to_error::deserialize(&value).map_err(invalid_field)?;
        // Sort before hashing, so that a retry may send the same fields in another order.
        value.sort_all_objects();
        let key = key.map(|key| idempotency_key(route, &key, &format!("{query} {value}"))).transpose()?;
        Ok(Self(parsed, key))
    }
}

pub fn idempotency_key(route: String, key: &str, content: &str) -> Result<Key> {
    if !(1..=255).contains(&key.len()) {
        return Err(FieldError::on("Idempotency-Key", "A key has 1 to 255 characters.").into());
    }
    Ok(Key { route, key: key.into(), body_hash: Sha256::digest(content).to_vec() })
}

pub async fn read_body<S: Send + Sync>(request: Request, state: &S) -> Result<Bytes> {
    match tokio::time::timeout(CLIENT_TIMEOUT, Bytes::from_request(request, state)).await {
        Ok(Ok(bytes)) => Ok(bytes),
        Ok(Err(rejection)) => Err(Problem::from_status(rejection.status())),
        Err(_) => Err(Problem::from_status(StatusCode::REQUEST_TIMEOUT)),
    }
}

/// Call this before parsing JSON from a caller.
pub fn limit_nodes(json: &[u8]) -> Result<()> {
    if count_nodes(json) <= MAX_NODES {
        return Ok(());
    }
    Err(Problem::bad_request(
        "too_many_fields",
        format!("The JSON has more than {MAX_NODES} keys and values. Send fewer."),
    ))
}

/// Rejects JSON that is nested too deeply to process, or that contains NUL, which PostgreSQL cannot store.
pub fn validate_json(value: &Value, depth: usize) -> Result<()> {
    match value {
        Value::Array(_) | Value::Object(_) if depth > MAX_JSON_DEPTH => Err(Problem::bad_request(
            "too_deep",
            format!("The body is nested more than {MAX_JSON_DEPTH} levels deep."),
        )),
        Value::String(text) if text.contains('\0') => Err(nul_character()),
        Value::Array(items) => items.iter().try_for_each(|item| validate_json(item, depth + 1)),
        Value::Object(fields) => fields.iter().try_for_each(|(key, value)| {
            if key.contains('\0') { Err(nul_character()) } else { validate_json(value, depth + 1) }
        }),
        _ => Ok(()),
    }
}

fn nul_character() -> Problem {
    Problem::bad_request("nul_character", "Text cannot contain the NUL character. Remove it.")
}

/// Converts a deserialization error. Serde names a missing field only in the text of its message.
fn invalid_field<E: std::fmt::Display>(error: serde_path_to_error::Error<E>) -> Problem {
    let message = error.inner().to_string().replace('`', "\"");
    let error = match message.strip_prefix("missing field ") {
        Some(field) => FieldError::required(field.trim_matches('"')),
        None => FieldError::on(
            error.path().to_string().trim_matches('.'),
            format!("This cannot be read: {}.", message.replace("variant", "value")),
        ),
    };
    error.into()
}
