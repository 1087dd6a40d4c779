//! What every page has in common: who is looking, the frame around it, and staying live.

use std::{ops::Deref, sync::Arc};

use askama::Template;
use axum::{
    extract::FromRequestParts,
    http::{StatusCode, header, request::Parts},
    response::{Html, IntoResponse, Response},
};

use crate::{
    catalog::Catalog,
    portal::{Actor, Topic},
    store::{attention::Attention, idempotency::Key, pauses::Pause},
    web::{
        App,
        extract::{Caller, Fields, idempotency_key},
        live,
        problem::{Problem, Result},
        urls::{Url, Urls},
    },
};

#[derive(Clone)]
pub struct Visit {
    pub caller: Caller,
    path: String,
    query: Fields,
    wants: Wants,
    is_live: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Wants {
    Page,
    /// What is inside the page's body, to update one that is open.
    Fragment,
    Stream,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Section {
    None,
    Catalog,
    Resources,
    Requests,
    Approvals,
    Notifications,
    Tokens,
    Audit,
    Admin,
}

/// What the base template needs.
pub struct Frame {
    pub actor: Option<Actor>,
    pub catalog: Arc<Catalog>,
    pub section: Section,
    pub urls: Urls,
    /// The current page, without its query.
    pub path: Url,
    pub query: Fields,
    pub is_fragment: bool,
    pub is_live: bool,
    /// With one cluster, no page speaks of clusters.
    has_remotes: bool,
    pub pauses: Vec<Pause>,
    undecided: i64,
    unread: i64,
    currency: String,
}

pub struct NavItem {
    pub title: &'static str,
    pub url: Url,
    pub is_current: bool,
    pub count: i64,
}

impl<S: Send + Sync> FromRequestParts<S> for Visit {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let accept =
            parts.headers.get(header::ACCEPT).and_then(|accept| accept.to_str().ok()).unwrap_or_default();
        let wants = match (accept.contains("text/event-stream"), parts.headers.contains_key("hx-request")) {
            (true, _) => Wants::Stream,
            (_, true) => Wants::Fragment,
            _ => Wants::Page,
        };
        let caller = Caller::from_request_parts(parts, state).await?;
        Ok(Self {
            caller,
            path: parts.uri.path().into(),
            query: Fields::of_query(parts)?,
            wants,
            is_live: false,
        })
    }
}

impl Deref for Visit {
    type Target = Caller;

    fn deref(&self) -> &Caller {
        &self.caller
    }
}

impl Visit {
    pub async fn frame(&self, section: Section) -> Result<Frame> {
        let Attention { pauses, undecided, unread } = self.attention(&self.actor).await?;
        Ok(Frame {
            section,
            path: self.urls().received(&self.path),
            query: self.query.clone(),
            is_fragment: self.is_fragment(),
            is_live: self.is_live,
            pauses,
            undecided,
            unread,
            ..Frame::plain(&self.app, Some(self.actor.clone()))
        })
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    /// Makes a form that is sent twice count once.
    pub fn key_of(&self, form: &Fields) -> Result<Key> {
        idempotency_key(format!("POST {}", self.path), form.get("once"), &format!("{:?}", form.0))
    }

    pub fn is_fragment(&self) -> bool {
        self.wants != Wants::Page
    }

    /// Serves a page, and at the same address the stream that keeps it current.
    pub async fn live<F, Rendering>(mut self, topic: Topic, render: F) -> Result<Response>
    where
        F: Fn(Visit) -> Rendering + Send + Sync + 'static,
        Rendering: Future<Output = Result<String>> + Send,
    {
        self.is_live = true;
        match self.wants {
            Wants::Stream => {
                live::follow(self.caller.clone(), topic, move |caller| {
                    render(Self { caller, ..self.clone() })
                })
                .await
            }
            _ => Ok(Html(render(self).await?).into_response()),
        }
    }

    /// For a filter: pairs of name and title.
    pub fn offering_choices(&self) -> Vec<(String, String)> {
        self.offerings(&self.actor)
            .into_iter()
            .map(|listing| (listing.name, listing.offering.spec.title.clone()))
            .collect()
    }

    /// What wakes a list of this person's: as little as covers it.
    pub fn list_topic(&self) -> Topic {
        match Vec::from_iter(self.actor.teams.keys())[..] {
            [only] if !self.actor.sees_everything() => Topic::Team(only.clone()),
            _ => Topic::AllTeams,
        }
    }
}

pub fn respond(status: StatusCode, page: impl Template) -> Result<Response> {
    Ok((status, Html(page.render()?)).into_response())
}

impl Frame {
    pub(super) fn plain(app: &App, actor: Option<Actor>) -> Self {
        let catalog = app.portal.catalog();
        Self {
            actor,
            catalog,
            section: Section::None,
            urls: app.urls.clone(),
            path: app.urls.catalog(),
            query: Fields::default(),
            is_fragment: false,
            pauses: Vec::new(),
            undecided: 0,
            unread: 0,
            has_remotes: app.portal.clusters().len() > 1,
            currency: app.portal.settings.currency.clone(),
            is_live: false,
        }
    }

    pub fn navigation(&self) -> Vec<NavItem> {
        let Some(actor) = &self.actor else { return Vec::new() };
        let items = [
            (Section::Catalog, "Catalog", self.urls.catalog(), true),
            (Section::Resources, "Resources", self.urls.resources(), true),
            (Section::Requests, "Requests", self.urls.requests(), true),
            (Section::Approvals, "Approvals", self.urls.approvals(), actor.is_decider()),
            (Section::Notifications, "Notifications", self.urls.notifications(), true),
            (Section::Tokens, "Tokens", self.urls.tokens(), true),
            (Section::Audit, "Audit log", self.urls.audit(), actor.sees_everything()),
            (Section::Admin, "Platform", self.urls.admin(), actor.sees_everything()),
        ];
        let shown = items.into_iter().filter(|(.., shown)| *shown);
        shown
            .map(|(section, title, url, _)| NavItem {
                title,
                url,
                is_current: section == self.section,
                count: match section {
                    Section::Approvals => self.undecided,
                    Section::Notifications => self.unread,
                    _ => 0,
                },
            })
            .collect()
    }

    /// The current page, with its query.
    pub fn url(&self) -> Url {
        self.path.clone().queries(self.query.iter())
    }

    /// This address with one parameter changed, back on the first page. An empty value removes it.
    pub fn with(&self, name: &str, value: &str) -> Url {
        let kept = self.query.iter().filter(|(key, _)| *key != name && *key != "after");
        self.path.clone().queries(kept.chain([(name, value)]).filter(|(_, value)| !value.is_empty()))
    }

    pub fn is_filtered(&self) -> bool {
        self.query.iter().any(|(_, value)| !value.is_empty())
    }

    /// For a filter: pairs of name and title.
    pub fn teams(&self) -> Vec<(String, String)> {
        let visible = self
            .catalog
            .teams
            .values()
            .filter(|team| self.actor.as_ref().is_some_and(|actor| actor.sees(&team.name)));
        visible.map(|team| (team.name.clone(), team.title().into())).collect()
    }

    pub fn money(&self, amount: &f64) -> String {
        format!("{}{}", self.currency, format!("{amount:.2}").trim_end_matches(".00"))
    }

    pub fn cost_change(&self, before: &Option<f64>, after: &Option<f64>) -> Option<String> {
        let (before, after) = (before.unwrap_or_default(), after.unwrap_or_default());
        let [from, to, by] = [before, after, (after - before).abs()].map(|amount| self.money(&amount));
        (from != to).then(|| {
            format!(
                "It costs {by} a month {}: {to} instead of {from}.",
                if after > before { "more" } else { "less" }
            )
        })
    }

    /// The team, and the cluster where that needs saying.
    pub fn place(&self, team: &str, cluster: &str) -> String {
        let title = self.catalog.team_title(team);
        if self.has_remotes || cluster != crate::crd::LOCAL {
            format!("{title} on {cluster}")
        } else {
            title.into()
        }
    }

    pub fn is_admin(&self) -> bool {
        self.actor.as_ref().is_some_and(|actor| actor.admin)
    }

    pub fn acts_for(&self, team: &str) -> bool {
        self.actor.as_ref().is_some_and(|actor| actor.acts_for(team))
    }
}
