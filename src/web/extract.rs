//! Reading calls. Whatever cannot be read gets a [`Problem`] that says where and why.

use std::{ops::Deref, str::FromStr};

use axum::{
    body::Bytes,
    extract::{FromRequest, FromRequestParts, RawPathParams, Request},
    http::{Method, request::Parts},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{
    App,
    problem::{Problem, Result},
    urls::Urls,
};
use crate::{
    catalog::FieldError,
    portal::{Actor, Credential, Error, Origin, Portal},
    store::{Window, idempotency::Key},
};

const DEEPEST_NESTING: usize = 64;
const MOST_FIELDS: usize = 10_000;
const USUAL_PAGE: u16 = 50;
const LARGEST_PAGE: u16 = 500;

/// Someone who is signed in. It stands for the portal too, to keep handlers short.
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

/// The first parameter of the path. One that cannot be an id names nothing.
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
        if encoded.split(|byte| *byte == b'&').count() > MOST_FIELDS {
            return Err(Problem::bad_request(
                "too_many_fields",
                format!("A form has at most {MOST_FIELDS} fields."),
            ));
        }
        // The parser would put U+FFFD for what it cannot read.
        if percent_encoding::percent_decode(encoded).decode_utf8().is_err() {
            return Err(Problem::bad_request(
                "malformed_text",
                "The text is not valid UTF-8. Send it as that.",
            ));
        }
        let fields: Vec<_> = form_urlencoded::parse(encoded).into_owned().collect();
        if fields.iter().any(|(name, value)| name.contains('\0') || value.contains('\0')) {
            Err(nul())
        } else {
            Ok(Self(fields))
        }
    }

    pub fn of_query(parts: &Parts) -> Result<Self> {
        Self::parse(parts.uri.query().unwrap_or_default().as_bytes())
    }

    /// The last value of that name, or the empty text.
    pub fn get(&self, name: &str) -> &str {
        self.iter().filter(|(key, _)| *key == name).last().map_or("", |(_, value)| value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub fn take(&mut self, name: &str) -> Option<String> {
        let value = self.get(name).trim().to_owned();
        self.0.retain(|(key, _)| key != name);
        Some(value).filter(|value| !value.is_empty())
    }

    /// A form sends its blank fields too, and they mean nothing.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        let filled =
            self.iter().map(|(name, value)| (name, value.trim())).filter(|(_, value)| !value.is_empty());
        let encoded = form_urlencoded::Serializer::new(String::new()).extend_pairs(filled).finish();
        serde_path_to_error::deserialize(serde_urlencoded::Deserializer::new(form_urlencoded::parse(
            encoded.as_bytes(),
        )))
        .map_err(misfit)
    }
}

impl<S: Send + Sync> FromRequest<S> for Fields {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        if request.method() == Method::POST {
            Self::parse(&body(request, state).await?)
        } else {
            Self::of_query(&request.into_parts().0)
        }
    }
}

pub struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        Fields::of_query(parts)?.read().map(Self)
    }
}

/// The query of a list: its filter, and which page is wanted.
#[derive(Clone)]
pub struct Listed<F, K>(pub F, pub Window<K>);

#[derive(Clone, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoFilter {}

impl<F: DeserializeOwned, K: FromStr, S: Sync> FromRequestParts<S> for Listed<F, K> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        Self::read(Fields::of_query(parts)?)
    }
}

impl<F: DeserializeOwned, K: FromStr> Listed<F, K> {
    pub fn read(mut fields: Fields) -> Result<Self> {
        let limit = fields
            .take("limit")
            .map_or(Some(USUAL_PAGE), |limit| limit.parse().ok())
            .filter(|limit| (1..=LARGEST_PAGE).contains(limit));
        let limit = limit.ok_or_else(|| {
            FieldError::on("limit", format!("This must be a whole number from 1 to {LARGEST_PAGE}."))
        })?;
        let after = fields.take("after").map(|after| after.parse()).transpose();
        let after = after.map_err(|_| {
            FieldError::on(
                "after",
                "This is not a cursor of this list. Pass the \"next\" of the page before.",
            )
        })?;
        Ok(Self(fields.read()?, Window { after, limit }))
    }
}

/// A JSON body, whatever its declared type, with the call's `Idempotency-Key`. No body reads as `{}`.
pub struct Body<T>(pub T, pub Option<Key>);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        let (route, query) = (
            format!("{} {}", request.method(), request.uri().path()),
            request.uri().query().unwrap_or_default().to_owned(),
        );
        let key = request
            .headers()
            .get("idempotency-key")
            .map(|key| String::from_utf8_lossy(key.as_bytes()).into_owned());
        let bytes = body(request, state).await?;
        let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
        let malformed = |error| {
            Problem::bad_request("malformed_json", format!("The body is not valid JSON in UTF-8: {error}."))
        };
        let mut value =
            if text.is_empty() { json!({}) } else { serde_json::from_slice(text).map_err(malformed)? };
        inspect(&value, 1)?;
        if !value.is_object() {
            return Err(FieldError::on("", "The body must be a JSON object.").into());
        }
        let parsed = serde_path_to_error::deserialize(&value).map_err(misfit)?;
        value.sort_all_objects();
        Ok(Self(
            parsed,
            key.map(|key| idempotency_key(route, &key, &format!("{query} {value}"))).transpose()?,
        ))
    }
}

pub fn idempotency_key(route: String, key: &str, content: &str) -> Result<Key> {
    if !(1..=255).contains(&key.len()) {
        return Err(FieldError::on("Idempotency-Key", "A key has 1 to 255 characters.").into());
    }
    Ok(Key { route, key: key.into(), body_hash: Sha256::digest(content).to_vec() })
}

pub async fn body<S: Send + Sync>(request: Request, state: &S) -> Result<Bytes> {
    let read = tokio::time::timeout(super::connections::PATIENCE, Bytes::from_request(request, state)).await;
    read.map_or(Err(axum::http::StatusCode::REQUEST_TIMEOUT), |read| {
        read.map_err(|rejection| rejection.status())
    })
    .map_err(Problem::of_status)
}

/// Refuses what is too deep to walk, or cannot be stored.
pub fn inspect(value: &Value, depth: usize) -> Result<()> {
    match value {
        Value::Array(_) | Value::Object(_) if depth > DEEPEST_NESTING => Err(Problem::bad_request(
            "too_deep",
            format!("The body is nested more than {DEEPEST_NESTING} levels deep."),
        )),
        Value::String(text) if text.contains('\0') => Err(nul()),
        Value::Array(items) => items.iter().try_for_each(|item| inspect(item, depth + 1)),
        Value::Object(fields) => fields.iter().try_for_each(|(key, value)| {
            if key.contains('\0') { Err(nul()) } else { inspect(value, depth + 1) }
        }),
        _ => Ok(()),
    }
}

fn nul() -> Problem {
    Problem::bad_request("nul_character", "Text cannot contain the NUL character. Remove it.")
}

fn misfit<E: std::fmt::Display>(error: serde_path_to_error::Error<E>) -> Problem {
    let said = error.inner().to_string().replace('`', "\"");
    let error = match said.strip_prefix("missing field ") {
        Some(field) => FieldError::on(field.trim_matches('"'), "This is required."),
        None => FieldError::on(
            error.path().to_string().trim_matches('.'),
            format!("This cannot be read: {}.", said.replace("variant", "value")),
        ),
    };
    error.into()
}
