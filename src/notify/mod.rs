//! Sends a notification to a webhook or by email.

mod attempt;
pub mod email;
mod message;
pub mod webhook;

pub use self::{attempt::SendError, message::Message};
