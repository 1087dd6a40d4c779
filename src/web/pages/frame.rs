//! The frame around every page: navigation and banners. Every page's template has a `frame` field, which
//! also gives it links and formatting helpers.

use std::sync::Arc;

use thousands::Separable;

use super::{filters, markdown, notice::Notice};
use crate::{
    catalog::Catalog,
    crd::Stage,
    model::Actor,
    store::{announcements::Announcement, pauses::Pause},
    web::{
        App, Settings,
        branding::Branding,
        extract::Fields,
        urls::{Url, Urls},
    },
};

/// The query parameters that narrow a list.
const FILTERS: [&str; 25] = [
    "action",
    "actor",
    "attention",
    "behind",
    "category",
    "cluster",
    "finished",
    "health",
    "idle_for",
    "label",
    "managed",
    "month",
    "name",
    "offering",
    "own_teams",
    "owner",
    "parent",
    "q",
    "requested_by",
    "resource",
    "since",
    "stage",
    "state",
    "team",
    "until",
];

/// The item of the main navigation that a page belongs to.
#[derive(Clone, Copy, PartialEq)]
pub enum Section {
    None,
    Home,
    Catalog,
    Resources,
    Requests,
    Approvals,
    Teams,
    Notifications,
    Tokens,
    Audit,
    Admin,
}

/// The data that `base.html` and the shared macros need.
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
    pub notice: Option<Notice>,
    /// The value of each form's `once` field.
    pub once: uuid::Uuid,
    /// Pages mention clusters only if there is more than one.
    pub has_remote_clusters: bool,
    pub pauses: Vec<Pause>,
    pub announcements: Vec<Announcement>,
    /// The number of requests that wait for this person's decision.
    pub undecided: i64,
    /// The number of unread notifications.
    pub unread: i64,
    pub currency: String,
    pub settings: Arc<Settings>,
}

pub struct NavItem {
    pub title: &'static str,
    pub url: Url,
    pub is_current: bool,
    pub count: i64,
}

impl Frame {
    /// A frame that needs no database query, so that error pages and the sign-in page can use it.
    pub fn new(app: &App, actor: Option<Actor>) -> Self {
        let catalog = app.portal.catalog();
        Self {
            actor,
            catalog,
            section: Section::None,
            urls: app.urls.clone(),
            path: app.urls.home(),
            query: Fields::default(),
            is_fragment: false,
            pauses: Vec::new(),
            announcements: Vec::new(),
            settings: app.settings.clone(),
            undecided: 0,
            unread: 0,
            has_remote_clusters: app.portal.has_remote_clusters(),
            currency: app.portal.settings.currency.clone(),
            is_live: false,
            notice: None,
            once: uuid::Uuid::nil(),
        }
    }

    pub fn navigation(&self) -> Vec<NavItem> {
        let Some(actor) = &self.actor else { return Vec::new() };
        let items = [
            (Section::Home, "Home", self.urls.home(), true),
            (Section::Catalog, "Catalog", self.urls.catalog(), true),
            (Section::Resources, "Resources", self.urls.resources(), true),
            (Section::Requests, "Requests", self.urls.requests(), true),
            (
                Section::Approvals,
                "Approvals",
                self.urls.approvals(),
                actor.is_decider() || self.undecided > 0 || actor.is_group_approver(&self.catalog),
            ),
            (Section::Teams, "Teams", self.urls.teams(), !actor.teams.is_empty()),
            (Section::Audit, "Audit log", self.urls.audit(), actor.sees_everything()),
            (Section::Admin, "Platform", self.urls.admin(), actor.sees_everything()),
        ];
        let shown = items.into_iter().filter(|(.., shown)| *shown);
        shown
            .map(|(section, title, url, _)| NavItem {
                title,
                url,
                is_current: section == self.section,
                count: if section == Section::Approvals { self.undecided } else { 0 },
            })
            .collect()
    }

    /// The pages under Platform, as (title, link).
    pub fn platform_tabs(&self) -> [(&'static str, Url); 11] {
        let urls = &self.urls;
        [
            ("Overview", urls.admin()),
            ("Teams", urls.admin_teams()),
            ("Offerings", urls.admin_offerings()),
            ("Policies", urls.policies()),
            ("Costs", urls.costs()),
            ("Clusters", urls.clusters()),
            ("Activity", urls.activity()),
            ("People", urls.people()),
            ("Databases", urls.database_servers()),
            ("Notifications", urls.sent_notifications()),
            ("Announcements", urls.announcements()),
        ]
    }

    pub fn branding(&self) -> &Branding {
        &self.settings.branding
    }

    /// HTML.
    pub fn icon(&self, name: &'static str) -> String {
        filters::svg(&self.urls, name)
    }

    /// HTML.
    pub fn markdown(&self, text: &str) -> String {
        markdown::to_html(text)
    }

    pub fn logo_url(&self) -> String {
        self.branding()
            .logo_url
            .as_ref()
            .map_or_else(|| self.urls.asset("logo.svg").to_string(), ToString::to_string)
    }

    /// What a pause is limited to, such as " for Redis in prod". Empty if it holds everything.
    pub fn reach_of(&self, pause: &Pause) -> String {
        let offering = pause.offering.as_deref().map(|name| self.catalog.offering_title(name));
        let parts =
            [("for", offering), ("in", pause.stage.as_deref()), ("on the cluster", pause.cluster.as_deref())];
        parts.into_iter().filter_map(|(word, name)| Some(format!(" {word} {}", name?))).collect()
    }

    /// Whether one of these filters is in use.
    pub fn has_filter(&self, names: &[&str]) -> bool {
        self.filters().any(|(name, _)| names.contains(&name))
    }

    /// The current page, with its query.
    pub fn url(&self) -> Url {
        self.path.clone().queries(self.query.iter())
    }

    /// The current URL with one query parameter replaced and the paging cursor reset. An empty value removes
    /// the parameter.
    pub fn url_with(&self, name: &str, value: &str) -> Url {
        let kept = self.query.iter().filter(|(key, _)| *key != name && *key != "after");
        self.path.clone().queries(kept.chain([(name, value)]).filter(|(_, value)| !value.is_empty()))
    }

    /// The query's filters, without paging and without the parameters that no page knows.
    pub fn filters(&self) -> impl Iterator<Item = (&str, &str)> {
        self.query.iter().filter(|(name, value)| !value.is_empty() && FILTERS.contains(name))
    }

    pub fn is_filtered(&self) -> bool {
        self.filters().next().is_some()
    }

    /// What a field held in the form that has just been refused.
    pub fn sent(&self, field: &str) -> &str {
        self.notice.as_ref().map_or("", |notice| notice.sent.get(field))
    }

    /// Whether the person can request anything at all. An auditor cannot.
    pub fn can_request(&self) -> bool {
        self.catalog.teams.keys().any(|team| self.acts_for(team))
    }

    /// The options of a filter's drop-down, as (name, title).
    pub fn teams(&self) -> Vec<(String, String)> {
        filters::team_choices(self.catalog.teams.values().filter(|team| self.sees(&team.name)))
    }

    /// The stages of the teams that the person can see, as the options of a filter.
    pub fn stages(&self) -> Vec<(String, String)> {
        let teams = self.catalog.teams.values().filter(|team| self.sees(&team.name));
        let names: indexmap::IndexSet<_> =
            teams.flat_map(|team| &team.team.spec.stages).map(|stage| &stage.name).collect();
        names.into_iter().map(|name| (name.clone(), name.clone())).collect()
    }

    /// A stage that has been removed since is judged by its name.
    pub fn is_production(&self, team: &str, stage: &str) -> bool {
        self.catalog.stage(team, stage).map_or_else(|| Stage::is_production_name(stage), Stage::is_production)
    }

    pub fn money(&self, amount: &f64) -> String {
        format!("{}{}", self.currency, crate::values::format_money("", *amount).separate_with_commas())
    }

    pub fn cost_change(&self, before: &Option<f64>, after: &Option<f64>) -> Option<String> {
        let before = before.unwrap_or_default();
        let after = after.unwrap_or_default();
        let [from, to, by] = [before, after, (after - before).abs()].map(|amount| self.money(&amount));
        if from == to {
            return None;
        }
        let direction = if after > before { "more" } else { "less" };
        Some(format!("It costs {by} a month {direction}: {to} instead of {from}."))
    }

    /// The team's title, followed by the cluster unless the local cluster is the only one.
    pub fn placement(&self, team: &str, cluster: &str) -> String {
        let title = self.catalog.team_title(team);
        if self.has_remote_clusters || cluster != crate::crd::LOCAL_CLUSTER {
            format!("{title} on {cluster}")
        } else {
            title.into()
        }
    }

    pub fn is_admin(&self) -> bool {
        self.actor.as_ref().is_some_and(|actor| actor.admin)
    }

    pub fn sees_everything(&self) -> bool {
        self.actor.as_ref().is_some_and(Actor::sees_everything)
    }

    pub fn sees(&self, team: &str) -> bool {
        self.actor.as_ref().is_some_and(|actor| actor.sees(team))
    }

    pub fn acts_for(&self, team: &str) -> bool {
        self.actor.as_ref().is_some_and(|actor| actor.acts_for(team))
    }
}
