//! Sends notifications by SMTP.

use lettre::{
    AsyncSmtpTransport, AsyncTransport, Tokio1Executor,
    message::{Mailbox, header::ContentType},
};

use super::{
    attempt::{SEND_TIMEOUT, SendError},
    message::Message,
};
use crate::model::DispatchId;

/// The permanent SMTP replies to a missing or wrong login, from RFC 4954.
const LOGIN_REFUSALS: [u16; 4] = [530, 534, 535, 538];

type Transport = AsyncSmtpTransport<Tokio1Executor>;

#[derive(Clone, clap::Args)]
#[group(skip)]
pub struct Settings {
    /// The mail server, as smtps://USER:PASSWORD@HOST or smtp://USER:PASSWORD@HOST:587?tls=required. Left out: no email
    #[arg(long, env = "AUTOMAT_SMTP_URL", hide_env_values = true, value_name = "URL")]
    smtp_url: Option<String>,
    /// The sender of notifications, such as "Automat <automat@example.com>"
    #[arg(long, env = "AUTOMAT_SMTP_FROM", value_name = "ADDRESS")]
    smtp_from: Option<String>,
}

impl Settings {
    pub fn is_enabled(&self) -> bool {
        self.smtp_url.is_some()
    }

    pub fn mistakes(&self) -> Vec<String> {
        if !self.is_enabled() {
            return Vec::new();
        }
        [self.transport().err(), self.sender().err()].into_iter().flatten().collect()
    }

    fn transport(&self) -> Result<Transport, String> {
        let builder = Transport::from_url(self.smtp_url.as_deref().unwrap_or_default());
        let builder = builder.map_err(
            |_| "AUTOMAT_SMTP_URL must be like smtps://USER:PASSWORD@HOST or smtp://HOST:587?tls=required.",
        )?;
        Ok(builder.timeout(Some(SEND_TIMEOUT)).build())
    }

    fn sender(&self) -> Result<Mailbox, String> {
        self.smtp_from
            .as_deref()
            .unwrap_or_default()
            .trim()
            .parse()
            .map_err(|_| "AUTOMAT_SMTP_FROM must be an address, like automat@example.com.".into())
    }

    /// Returns a description of the result, for the delivery log.
    pub async fn send(&self, id: DispatchId, to: &str, message: &Message<'_>) -> Result<String, SendError> {
        let to = to
            .trim()
            .parse()
            .map_err(|_| SendError::Permanent("The identity provider gave no usable address.".into()))?;
        let sender = self.sender().map_err(SendError::Transient)?;
        let mail = lettre::Message::builder()
            .message_id(Some(format!("<{id}@{}>", sender.email.domain())))
            .from(sender)
            .to(Mailbox::new(None, to))
            .subject(message.title())
            .header(ContentType::TEXT_PLAIN)
            .body(format!(
                "{}\n\n-- \nYou can turn these emails off at {}/notifications\n",
                message.body(),
                message.portal_url
            ))
            .map_err(|error| SendError::Permanent(error.to_string()))?;
        let transport = self.transport().map_err(SendError::Transient)?;
        match tokio::time::timeout(SEND_TIMEOUT * 3, transport.send(mail)).await {
            Ok(Ok(_)) => Ok("The mail server took it.".into()),
            // The mail is not at fault, so it waits until someone has corrected the setting.
            Ok(Err(error)) if error.status().is_some_and(|code| LOGIN_REFUSALS.contains(&code.into())) => {
                Err(SendError::Transient(format!(
                    "The mail server refused the login in AUTOMAT_SMTP_URL: {error}"
                )))
            }
            Ok(Err(error)) if error.is_permanent() => Err(SendError::Permanent(error.to_string())),
            Ok(Err(error)) => Err(SendError::Transient(error.to_string())),
            Err(_) => Err(SendError::Transient("The mail server did not respond in time.".into())),
        }
    }
}
