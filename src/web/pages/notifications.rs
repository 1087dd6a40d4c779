use askama::Template;
use axum::response::{Redirect, Response};

use super::{Frame, Section, Visit, filters};
use crate::{
    portal::Topic,
    store::{
        DispatchId, Page,
        dispatches::Dispatch,
        notifications::{Item, Notification, Preferences},
    },
    web::{
        extract::{Fields, Listed, NoFilter},
        problem::Result,
        urls::Url,
    },
};

#[derive(Template)]
#[template(path = "notifications.html")]
struct NotificationsPage {
    frame: Frame,
    page: Page<Notification>,
    preferences: Preferences,
    /// Where email goes, if it can.
    address: Option<String>,
}

impl NotificationsPage {
    fn item_url(&self, item: &Item) -> Url {
        match &item.request_id {
            Some(request) => self.frame.urls.request(request),
            None => self.frame.urls.resource(&item.resource_id),
        }
    }
}

pub async fn list(visit: Visit, Listed(NoFilter {}, window): Listed<NoFilter, i64>) -> Result<Response> {
    let topic = visit.list_topic();
    let render = move |visit: Visit| async move {
        let page = NotificationsPage {
            frame: visit.frame(Section::Notifications).await?,
            page: visit.notifications(&visit.actor, window).await?,
            preferences: visit.preferences(&visit.actor).await?,
            address: visit.actor.email.clone().filter(|_| visit.settings.email.is_on()),
        };
        Ok(page.render()?)
    };
    visit.live(topic, render).await
}

pub async fn change(visit: Visit, form: Fields) -> Result<Redirect> {
    visit.set_preferences(&visit.actor, &form.read()?).await?;
    Ok(visit.urls().notifications().redirect())
}

#[derive(Template)]
#[template(path = "admin/dispatches.html")]
struct DispatchesPage {
    frame: Frame,
    page: Page<Dispatch>,
    has_email: bool,
}

pub async fn dispatches(
    visit: Visit,
    Listed(NoFilter {}, window): Listed<NoFilter, DispatchId>,
) -> Result<Response> {
    let render = move |visit: Visit| async move {
        let page = visit.dispatches(&visit.actor, window).await?;
        Ok(DispatchesPage {
            frame: visit.frame(Section::Admin).await?,
            page,
            has_email: visit.settings.email.is_on(),
        }
        .render()?)
    };
    visit.live(Topic::AllTeams, render).await
}

pub async fn send_test(visit: Visit, form: Fields) -> Result<Redirect> {
    visit.send_test(&visit.actor, &form.read()?).await?;
    Ok(visit.urls().sent_notifications().redirect())
}
