//! The cards on the home page and the platform overview: each a kind of thing that needs attention, with its true count.

use super::Frame;
use crate::{
    model::{Request, Resource},
    portal::{Attention, MAX_LISTED, Sample},
    web::urls::Url,
};

pub struct Concern {
    pub id: &'static str,
    pub title: &'static str,
    /// The CSS class.
    pub tone: &'static str,
    pub total: i64,
    /// The list that has them all.
    pub url: Url,
    pub examples: Vec<Example>,
}

pub struct Example {
    pub label: String,
    pub detail: String,
    pub url: Url,
}

impl Concern {
    /// `all` has every one of them.
    pub fn of_all(
        id: &'static str,
        title: &'static str,
        tone: &'static str,
        url: Url,
        mut all: Vec<Example>,
    ) -> Self {
        let total = all.len() as i64;
        all.truncate(MAX_LISTED.into());
        Self { id, title, tone, total, url, examples: all }
    }
}

impl Frame {
    /// Those that have nothing in them are included.
    pub fn concerns(&self, attention: &Attention) -> Vec<Concern> {
        let of_requests = |id, title, tone, filter, sample: &Sample<Request>| Concern {
            id,
            title,
            tone,
            total: sample.total,
            url: self.urls.requests().queries([filter]),
            examples: sample.items.iter().map(|request| self.example_of_request(request)).collect(),
        };
        let of_resources = |id, title, tone, sample: &Sample<Resource>, detail: fn(&Resource) -> String| {
            let example = |resource: &Resource| Example {
                label: resource.name.clone(),
                detail: format!(
                    "{} · {}",
                    self.place_in_words(&resource.team, &resource.stage),
                    detail(resource)
                ),
                url: self.urls.resource(&resource.id),
            };
            let url = self.urls.resources().query("attention", id);
            Concern {
                id,
                title,
                tone,
                total: sample.total,
                url,
                examples: sample.items.iter().map(example).collect(),
            }
        };
        vec![
            of_resources("unhealthy", "Unhealthy resources", "bad", &attention.unhealthy, |resource| {
                if resource.reappeared {
                    "It has come back after its deletion, and is left alone.".into()
                } else {
                    resource.reason.clone()
                }
            }),
            of_requests("failed", "Failed requests", "bad", ("attention", "failed"), &attention.failed),
            of_requests(
                "held-up",
                "Deliveries that keep failing",
                "warn",
                ("attention", "delayed"),
                &attention.delayed,
            ),
            of_requests(
                "waiting",
                "Waiting for approval",
                "waiting",
                ("state", "awaiting_approval"),
                &attention.awaiting,
            ),
            of_resources("drifted", "Drifted resources", "warn", &attention.drifted, |resource| {
                resource.drift.iter().map(|change| change.path.as_str()).collect::<Vec<_>>().join(", ")
            }),
            of_resources(
                "expiring",
                "About to expire",
                "warn",
                &attention.expiring,
                |resource| match resource.expires_at.map(|end| (end - chrono::Utc::now()).num_minutes()) {
                    Some(minutes @ 120..) => format!("in {} hours", minutes / 60),
                    Some(minutes @ 2..) => format!("in {minutes} minutes"),
                    _ => "now".into(),
                },
            ),
        ]
    }

    pub fn example_of_request(&self, request: &Request) -> Example {
        let trouble = request.error.as_ref().map(|error| &error.message).or(request.delayed_by.as_ref());
        Example {
            label: request.title(),
            detail: format!(
                "{} · {}",
                self.place_in_words(&request.team, &request.stage),
                trouble.unwrap_or(&request.requested_by.name)
            ),
            url: self.urls.request(&request.id),
        }
    }

    fn place_in_words(&self, team: &str, stage: &Option<String>) -> String {
        let stage = stage.as_ref().map(|stage| format!(" / {stage}")).unwrap_or_default();
        format!("{}{stage}", self.catalog.team_title(team))
    }
}
