//! The timeout and the error of one attempt to send a notification.

use std::time::Duration;

pub const SEND_TIMEOUT: Duration = Duration::from_secs(10);

/// Why an attempt failed. The message never contains a URL or a secret.
pub enum SendError {
    /// The notification is retried.
    Transient(String),
    /// The notification is not retried.
    Permanent(String),
}
