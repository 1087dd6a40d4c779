//! A person's notifications, and the admin page that lists sent emails and webhooks.

use askama::Template;
use axum::response::{Redirect, Response};

use super::{Frame, PageContext, Section, filters};
use crate::{
    model::DispatchId,
    portal::{PreferenceChange, Topic},
    store::{
        Page, Window,
        dispatches::Dispatch,
        notifications::{Item, Notification, Preferences},
    },
    web::{
        extract::{Fields, ListQuery, NoFilter},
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
    /// The id of the person's newest notification, which is not on the later pages.
    newest: Option<i64>,
    /// `None` if the person has no email address, or the portal does not send email.
    email_address: Option<String>,
    sends_email: bool,
}

impl NotificationsPage {
    fn item_url(&self, notification: &Notification, item: &Item) -> Url {
        let page = match &item.request_id {
            Some(request) => self.frame.urls.request(request),
            None => self.frame.urls.resource(&item.resource_id),
        };
        // The page marks a notification about it alone as read. One about several must be named.
        if notification.count > 1 { page.query("notification", notification.id) } else { page }
    }
}

pub async fn list(
    ctx: PageContext,
    ListQuery(NoFilter {}, window): ListQuery<NoFilter, i64>,
) -> Result<Response> {
    let topic = ctx.list_topic();
    let render = move |ctx: PageContext| async move {
        let page = ctx.notifications(&ctx.actor, window).await?;
        let newest = match window.after {
            None => page.items.first().map(|first| first.id),
            Some(_) => {
                ctx.notifications(&ctx.actor, Window::first(1)).await?.items.first().map(|first| first.id)
            }
        };
        let page = NotificationsPage {
            frame: ctx.frame(Section::Notifications).await?,
            page,
            newest,
            preferences: ctx.preferences(&ctx.actor).await?,
            email_address: if ctx.settings.email.is_enabled() { ctx.actor.email.clone() } else { None },
            sends_email: ctx.settings.email.is_enabled(),
        };
        Ok(page.render()?)
    };
    ctx.serve_live(topic, render).await
}

pub async fn set_preferences(ctx: PageContext, form: Fields) -> Result<Redirect> {
    let mut change: PreferenceChange = form.deserialize()?;
    // A tab that has been open for long must not make newer notifications unread again.
    let read_before = ctx.preferences(&ctx.actor).await?.read_up_to;
    change.read_up_to = change.read_up_to.map(|newest| newest.max(read_before));
    ctx.set_preferences(&ctx.actor, &change).await?;
    Ok(ctx.urls().notifications().redirect())
}

#[derive(Template)]
#[template(path = "admin/sent_notifications.html")]
struct SentPage {
    frame: Frame,
    page: Page<Dispatch>,
    has_email: bool,
}

pub async fn list_sent(
    ctx: PageContext,
    ListQuery(NoFilter {}, window): ListQuery<NoFilter, DispatchId>,
) -> Result<Response> {
    let render = move |ctx: PageContext| async move {
        let page = ctx.dispatches(&ctx.actor, window).await?;
        Ok(SentPage {
            frame: ctx.frame(Section::Admin).await?,
            page,
            has_email: ctx.settings.email.is_enabled(),
        }
        .render()?)
    };
    ctx.serve_live(Topic::AllTeams, render).await
}

pub async fn send_test(ctx: PageContext, form: Fields) -> Result<Redirect> {
    ctx.send_test(&ctx.actor, &form.deserialize()?).await?;
    Ok(ctx.urls().sent_notifications().redirect())
}
