//! The title and the body of a notification.

use crate::{
    store::notifications::{Item, Notification},
    values::one_line,
};

/// A notification, with the portal's base URL for its links.
pub struct Message<'a> {
    pub notification: &'a Notification,
    pub portal_url: &'a str,
    pub currency: &'a str,
}

impl Notification {
    pub fn title(&self) -> String {
        let subject = match &self.items[..] {
            [] => format!("for team {}", self.team),
            [only] if self.count == 1 => only.name.clone(),
            [first, ..] => format!("{} and {} more", first.name, self.count - 1),
        };
        let stage = self.items.first().map(Item::in_stage).unwrap_or_default();
        // Notices are grouped by their wording, so all the items have the same decision.
        let decision = self.items.first().and_then(|item| item.decision);
        let what = decision.map_or(self.event.to_string(), |decision| decision.to_string());
        format!("{}: {subject}{stage}", crate::values::humanize(&what))
    }
}

impl Item {
    fn in_stage(&self) -> String {
        self.stage.as_ref().map(|stage| format!(" in {stage}")).unwrap_or_default()
    }

    pub fn path(&self) -> String {
        self.request_id
            .map_or_else(|| format!("/resources/{}", self.resource_id), |id| format!("/requests/{id}"))
    }
}

impl Message<'_> {
    pub(super) fn title(&self) -> String {
        defang(&self.notification.title())
    }

    /// The only working links in the body are those to the portal.
    pub(super) fn body(&self) -> String {
        let Notification { items, count, team, .. } = self.notification;
        let mut paragraphs: Vec<String> = items
            .iter()
            .map(|item| {
                let link = if self.portal_url.is_empty() {
                    String::new()
                } else {
                    format!("\n{}{}", self.portal_url, item.path())
                };
                let about = format!(
                    "{}/{} of team {team}{}: {}",
                    item.offering,
                    item.name,
                    item.in_stage(),
                    item.detail
                );
                let cost =
                    item.monthly_cost.map(|cost| format!("It costs {}{cost:.2} a month.", self.currency));
                let lines = [&about].into_iter().chain(&item.changes).chain(&cost);
                lines.map(|line| defang(line)).collect::<Vec<_>>().join("\n") + &link
            })
            .collect();
        let more = usize::try_from(*count).unwrap_or_default().saturating_sub(items.len());
        if more > 0 {
            paragraphs.push(format!("And {more} more."));
        }
        if items.is_empty() {
            paragraphs.push("This is a test from Automat.".into());
        }
        paragraphs.join("\n\n")
    }
}

/// Returns one line that no chat or mail program turns into a mention or a link. A zero-width space follows
/// each character that could start one.
fn defang(text: &str) -> String {
    let line = one_line(text);
    let mut defanged = String::new();
    let mut chars = line.chars().peekable();
    while let Some(c) = chars.next() {
        defanged.push(c);
        let continues_link = chars.peek().is_some_and(|next| next.is_alphabetic() || *next == '/');
        if "@#~<]".contains(c) || (".:".contains(c) && continues_link) {
            defanged.push('\u{200b}');
        }
    }
    defanged
}
