//! Tells people what has happened. A transaction writes notices, and a worker groups them and sends notifications.

mod grouping;
mod inbox;
pub(super) mod notices;
mod send;

pub use self::{inbox::PreferenceChange, send::SendTest};
