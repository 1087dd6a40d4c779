//! Connections to a registered database server.

use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use sqlx::{
    ConnectOptions, PgConnection,
    postgres::{PgConnectOptions, PgSslMode},
};

use crate::crd::{DatabaseServerSpec, SslMode};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// A `DatabaseServer` with its admin credentials.
#[derive(Clone)]
pub struct Server {
    pub name: String,
    pub spec: DatabaseServerSpec,
    /// The certificate of a private certificate authority (CA), in PEM.
    pub ca_certificate: Option<String>,
    pub admin_username: String,
    pub admin_password: SecretString,
    /// The resource version of the Secret that the admin credentials came from.
    pub secret_version: Option<String>,
}

impl Server {
    /// Connects to the admin database. The admin role never connects to a database that a tenant has
    /// used, because the tenant could run code as the admin there.
    pub async fn connect_as_admin(&self) -> sqlx::Result<PgConnection> {
        self.connect(&self.admin_username, &self.admin_password, &self.spec.admin_database).await
    }

    /// Whether connections are verified against `ca_certificate`, and not against the public CAs.
    pub fn has_private_ca(&self) -> bool {
        self.spec.ssl_mode != SslMode::Disable && self.ca_certificate.is_some()
    }

    pub async fn connect(
        &self,
        role: &str,
        password: &SecretString,
        database: &str,
    ) -> sqlx::Result<PgConnection> {
        let ssl_mode = match self.spec.ssl_mode {
            SslMode::VerifyFull => PgSslMode::VerifyFull,
            SslMode::VerifyCa => PgSslMode::VerifyCa,
            SslMode::Disable => PgSslMode::Disable,
        };
        let mut options = PgConnectOptions::new_without_pgpass()
            .host(&self.spec.host)
            .port(self.spec.port)
            .ssl_mode(ssl_mode)
            .username(role)
            .password(password.expose_secret())
            .database(database)
            .application_name("automat-controller")
            .disable_statement_logging();
        if let Some(ca_certificate) = &self.ca_certificate {
            options = options.ssl_root_cert_from_pem(ca_certificate.clone().into_bytes());
        }
        tokio::time::timeout(CONNECT_TIMEOUT, options.connect()).await.map_err(std::io::Error::from)?
    }
}
