//! Sending a notification to a webhook or a mailbox.

pub mod email;
pub mod webhook;

use std::time::Duration;

use crate::{health::one_line, store::notifications::Notification};

const PATIENCE: Duration = Duration::from_secs(10);

/// Why an attempt did not get through. It never holds an address or a secret.
pub enum Miss {
    Passing(String),
    Lasting(String),
}

/// A notification in words, with the portal's address for its links.
pub struct Message<'a> {
    pub notification: &'a Notification,
    pub portal: &'a str,
}

impl Notification {
    pub fn title(&self) -> String {
        let about = match &self.items[..] {
            [] => format!("for team {}", self.team),
            [only] if self.count == 1 => only.name.clone(),
            [first, ..] => format!("{} and {} more", first.name, self.count - 1),
        };
        format!("{}: {about}", crate::values::in_words(&self.event.to_string()))
    }
}

impl crate::store::notifications::Item {
    pub fn path(&self) -> String {
        self.request_id
            .map_or_else(|| format!("/resources/{}", self.resource_id), |id| format!("/requests/{id}"))
    }
}

impl Message<'_> {
    fn title(&self) -> String {
        inert(&self.notification.title())
    }

    /// The only links in it are our own.
    fn body(&self) -> String {
        let Notification { items, count, team, .. } = self.notification;
        let lines = items.iter().map(|item| {
            let link = if self.portal.is_empty() {
                String::new()
            } else {
                format!("\n{}{}", self.portal, item.path())
            };
            format!(
                "{}{link}",
                inert(&format!("{}/{} of team {team}: {}", item.offering, item.name, item.detail))
            )
        });
        let more = usize::try_from(*count).unwrap_or_default().saturating_sub(items.len());
        let test = items.is_empty().then(|| "This is a test from Automat.".into());
        lines
            .chain((more > 0).then(|| format!("And {more} more.")))
            .chain(test)
            .collect::<Vec<_>>()
            .join("\n\n")
    }
}

/// One line that no chat or mail program turns into a mention or a link: an invisible space breaks each sign of one.
fn inert(text: &str) -> String {
    let line = one_line(text);
    let following = line.chars().skip(1).chain([' ']);
    let breaks = |(sign, next): (char, char)| {
        "@#~<]".contains(sign) || (".:".contains(sign) && (next.is_alphabetic() || next == '/'))
    };
    line.chars()
        .zip(following)
        .flat_map(|pair| [Some(pair.0), breaks(pair).then_some('\u{200b}')])
        .flatten()
        .collect()
}
