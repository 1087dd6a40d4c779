//! The settings of `automat serve` that the use cases read.

use std::time::Duration;

use super::keys::{AuditKey, SecretKey};
use crate::values::parse_duration;

#[derive(Clone, clap::Args)]
#[group(skip)]
pub struct Settings {
    /// The portal's address as people reach it, with any sub-path. With https, cookies are marked Secure
    #[arg(long, env = "AUTOMAT_URL", value_name = "URL")]
    pub url: Option<url::Url>,
    /// Automat's own namespace, which holds the Secrets for webhooks, Git and further clusters
    #[arg(long, env = "AUTOMAT_NAMESPACE", default_value = "automat")]
    pub namespace: String,
    #[command(flatten)]
    pub email: crate::notify::email::Settings,
    /// Let a RemoteCluster's kubeconfig run a program or read files, as the portal
    #[arg(long, env = "AUTOMAT_ALLOW_KUBECONFIG_PROGRAMS")]
    pub allow_kubeconfig_programs: bool,
    /// Groups whose people are platform admins, separated by commas
    #[arg(long, env = "AUTOMAT_ADMIN_GROUPS", value_delimiter = ',', value_name = "GROUPS")]
    pub admin_groups: Vec<String>,
    /// Groups whose people may read everything but credentials, and change nothing
    #[arg(long, env = "AUTOMAT_AUDITOR_GROUPS", value_delimiter = ',', value_name = "GROUPS")]
    pub auditor_groups: Vec<String>,
    /// Whom someone in no team should ask
    #[arg(long, env = "AUTOMAT_CONTACT", default_value = "the platform team", value_name = "TEXT")]
    pub contact: String,
    /// Let anyone on this machine sign in as a sample role. Only for a loopback address
    #[arg(long, env = "AUTOMAT_DEV_SIGN_IN")]
    pub dev_sign_in: bool,
    /// A session ends after this long without use
    #[arg(long, env = "AUTOMAT_SESSION_IDLE", default_value = "2h", value_parser = parse_duration, value_name = "TIME")]
    pub session_idle: Duration,
    /// A session ends this long after the sign-in
    #[arg(long, env = "AUTOMAT_SESSION_MAX", default_value = "12h", value_parser = parse_duration, value_name = "TIME")]
    pub session_max: Duration,
    /// Personal tokens stop working this long after their owner's last sign-in
    #[arg(long, env = "AUTOMAT_GROUPS_MAX_AGE", default_value = "30d", value_parser = parse_duration, value_name = "TIME")]
    pub groups_max_age: Duration,
    /// A request that waits this long for approval lapses
    #[arg(long, env = "AUTOMAT_APPROVAL_TIMEOUT", default_value = "7d", value_parser = parse_duration, value_name = "TIME")]
    pub approval_timeout: Duration,
    /// Warn this long before a resource expires, or halfway through a lifetime that is shorter than twice this
    #[arg(long, env = "AUTOMAT_EXPIRY_WARNING", default_value = "24h", value_parser = parse_duration, value_name = "TIME")]
    pub expiry_warning: Duration,
    /// The sign that is shown before costs
    #[arg(long, env = "AUTOMAT_CURRENCY", default_value = "$", value_name = "SIGN")]
    pub currency: String,
    /// The secret, of 32 characters or more, that signs the audit log. Keep it outside the database
    #[arg(long, env = "AUTOMAT_AUDIT_KEY", hide_env_values = true, value_name = "KEY")]
    pub audit_key: AuditKey,
    /// The secret, of 32 characters or more, that encrypts secret inputs until they are delivered. Offerings that have one need it
    #[arg(long, env = "AUTOMAT_SECRET_KEY", hide_env_values = true, value_name = "KEY")]
    pub secret_key: Option<SecretKey>,
}

impl Settings {
    /// The portal's URL without a trailing slash, or empty if it is not set.
    pub fn base_url(&self) -> String {
        self.url.as_ref().map(|url| url.as_str().trim_end_matches('/').into()).unwrap_or_default()
    }

    /// The portal's sub-path without a trailing slash, or empty if it has none.
    pub fn root(&self) -> &str {
        self.url.as_ref().map_or("", |url| url.path().trim_end_matches('/'))
    }

    pub fn validate(&self) -> Vec<String> {
        let is_plain = |url: &url::Url| {
            url.scheme().starts_with("http")
                && url.query().is_none()
                && url.fragment().is_none()
                && !url.path().contains("//")
                && url.path().chars().all(|c| c.is_ascii_alphanumeric() || "/-._~".contains(c))
        };
        let mut mistakes = Vec::new();
        if !self.url.as_ref().is_none_or(is_plain) {
            mistakes.push(
                "AUTOMAT_URL must be like https://portal.example.com or https://example.com/portal.".into(),
            );
        }
        if !self.audit_key.is_long_enough() {
            mistakes.push(
                "AUTOMAT_AUDIT_KEY needs 32 characters or more; create one with: openssl rand -hex 32".into(),
            );
        }
        if self.secret_key.as_ref().is_some_and(|key| !key.is_long_enough()) {
            mistakes.push(
                "AUTOMAT_SECRET_KEY needs 32 characters or more; create one with: openssl rand -hex 32"
                    .into(),
            );
        }
        mistakes.extend(self.email.mistakes());
        mistakes
    }

    pub fn is_https(&self) -> bool {
        self.url.as_ref().is_some_and(|url| url.scheme() == "https")
    }
}
