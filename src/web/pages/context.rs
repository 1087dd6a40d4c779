//! What every page handler receives: the caller, the current URL, and the kind of response that is wanted.

use std::{ops::Deref, str::FromStr};

use askama::Template;
use axum::{
    Extension,
    extract::FromRequestParts,
    http::{StatusCode, header, request::Parts},
    response::{Html, IntoResponse, Response},
};

use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::{
    Frame, Section,
    notice::Notice,
    once::{Acted, Once},
};
use crate::{
    model::{Actor, RequestId, ResourceId},
    portal::Topic,
    store::{header::HeaderStatus, idempotency::Key},
    web::{
        extract::{Caller, Fields, ListQuery, idempotency_key},
        live,
        problem::{Problem, Result},
    },
};

/// The context of one HTTP request for a page. It dereferences to [`Caller`].
#[derive(Clone)]
pub struct PageContext {
    pub caller: Caller,
    /// Without the root.
    path: String,
    query: Fields,
    response_kind: ResponseKind,
    is_live: bool,
    notice: Option<Notice>,
    /// The `once` field of the form that was sent. Empty without one.
    sent_once: String,
    /// The `once` field for this page's forms. It stays the same in each update of a stream.
    once: Uuid,
}

#[derive(Clone, Copy, PartialEq)]
enum ResponseKind {
    Page,
    /// Only the content of the page's body. Scripts fetch it to update a page that is already open.
    Fragment,
    Stream,
}

impl<S: Send + Sync> FromRequestParts<S> for PageContext {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let accept =
            parts.headers.get(header::ACCEPT).and_then(|accept| accept.to_str().ok()).unwrap_or_default();
        let response_kind = if accept.contains("text/event-stream") {
            ResponseKind::Stream
        } else if parts.headers.contains_key("hx-request") {
            ResponseKind::Fragment
        } else {
            ResponseKind::Page
        };
        let caller = Caller::from_request_parts(parts, state).await?;
        let mut query = Fields::from_query(parts)?;
        resolve_team_title(&caller, &mut query);
        Ok(Self {
            caller,
            path: parts.uri.path().into(),
            query,
            response_kind,
            is_live: false,
            notice: parts.extensions.get().cloned(),
            sent_once: parts.extensions.get().map(|Once(once)| once.clone()).unwrap_or_default(),
            once: Uuid::new_v4(),
        })
    }
}

impl Deref for PageContext {
    type Target = Caller;

    fn deref(&self) -> &Caller {
        &self.caller
    }
}

impl PageContext {
    pub async fn frame(&self, section: Section) -> Result<Frame> {
        let HeaderStatus { pauses, announcements, undecided, unread } =
            self.header_status(&self.actor).await?;
        Ok(Frame {
            section,
            path: self.urls().received(&self.path),
            query: self.query.clone(),
            is_fragment: self.is_fragment(),
            is_live: self.is_live,
            notice: self.notice.clone(),
            once: self.once,
            pauses,
            announcements,
            undecided,
            unread,
            ..Frame::new(&self.app, Some(self.actor.clone()))
        })
    }

    pub fn query(&self) -> &Fields {
        &self.query
    }

    /// The filter and the page that the query asks for. People type parts of names, so `match` is `part` by default.
    pub fn list_query<F: DeserializeOwned, K: FromStr>(&self) -> Result<ListQuery<F, K>> {
        let mut query = self.query.clone();
        let matching = query.take("match").unwrap_or("part".into());
        query.set("match", matching);
        ListQuery::from_fields(query)
    }

    /// Whose view a list shows. With `own_teams`, it has only what the home page counts.
    pub fn list_viewer(&self) -> Actor {
        if self.query.get("own_teams").is_empty() { self.actor.clone() } else { self.actor.as_member() }
    }

    /// Responds with the results of a form that has submitted several requests. A repeat of the form leads to the list of them.
    pub fn respond_with_requests(&self, page: impl Template) -> Result<Response> {
        let after_repeat = Some(self.urls().requests().query("requested_by", "me").to_string());
        Ok((Extension(Acted { after_repeat }), Html(page.render()?)).into_response())
    }

    /// Marks the notifications about this page as read, unless the page is only updating itself.
    pub async fn mark_as_opened(&self, resource: ResourceId, request: Option<RequestId>) -> Result<()> {
        if self.is_fragment() {
            return Ok(());
        }
        Ok(self
            .mark_read(&self.actor, self.query.get("notification").parse().ok(), resource, request)
            .await?)
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    /// A key that is stored with the request, so that the form submits one even if the portal dies while handling it.
    pub fn idempotency_key(&self, form: &Fields) -> Result<Key> {
        let mut key = idempotency_key(format!("POST {}", self.path), &self.sent_once, &form.encoded())?;
        // After Back, the same page can be sent with other content. That is another request, and not a mistake.
        key.key = hex::encode(Sha256::new().chain_update(&key.key).chain_update(&key.body_hash).finalize());
        Ok(key)
    }

    pub fn is_fragment(&self) -> bool {
        self.response_kind != ResponseKind::Page
    }

    /// Serves a page that updates itself. The same URL returns the page or its event stream, depending on
    /// the `Accept` header.
    pub async fn serve_live<F, Rendering>(mut self, topic: Topic, render: F) -> Result<Response>
    where
        F: Fn(PageContext) -> Rendering + Send + Sync + 'static,
        Rendering: Future<Output = Result<String>> + Send,
    {
        self.is_live = true;
        match self.response_kind {
            ResponseKind::Stream => {
                live::stream_changes(self.caller.clone(), topic, move |caller| {
                    render(Self { caller, ..self.clone() })
                })
                .await
            }
            _ => Ok(Html(render(self).await?).into_response()),
        }
    }

    /// The options of a filter's drop-down, as (name, title).
    pub fn offering_choices(&self) -> Vec<(String, String)> {
        self.offerings(&self.actor)
            .into_iter()
            .map(|listing| (listing.name, listing.offering.spec.title.clone()))
            .collect()
    }

    /// The narrowest topic that covers every change in this person's lists.
    pub fn list_topic(&self) -> Topic {
        let actor = &self.actor;
        let sees_more = || {
            actor.sees_everything() || !actor.shared.is_empty() || actor.is_group_approver(&self.catalog())
        };
        match Vec::from_iter(actor.teams.keys())[..] {
            [team] if !sees_more() => Topic::Team(team.clone()),
            _ => Topic::AllTeams,
        }
    }
}

pub fn respond(status: StatusCode, page: impl Template) -> Result<Response> {
    Ok((status, Html(page.render()?)).into_response())
}

/// For a page that reports what a form has done, in place of a redirect.
pub fn respond_with_result(page: impl Template) -> Result<Response> {
    Ok((Extension(Acted { after_repeat: None }), Html(page.render()?)).into_response())
}

/// Keeps a page that shows a secret out of the browser's history.
pub fn never_stored(response: Response) -> Response {
    ([(header::CACHE_CONTROL, "no-store")], response).into_response()
}

/// A team picker takes any text, so this replaces a team's title, in any case, with its name.
pub fn resolve_team_title(caller: &Caller, fields: &mut Fields) {
    let typed = fields.get("team").trim().to_lowercase();
    if typed.is_empty() {
        return;
    }
    let catalog = caller.catalog();
    let visible = || catalog.teams.values().filter(|team| caller.actor.sees(&team.name));
    let by_title: Vec<_> = visible().filter(|team| team.title().to_lowercase() == typed).collect();
    if let (Some(team), _) | (None, &[team]) = (visible().find(|team| team.name == typed), &by_title[..]) {
        fields.set("team", &team.name);
    }
}
