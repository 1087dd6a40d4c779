//! Finds a `DatabaseServer`, and reads its admin credentials from Automat's own namespace.

use kube::{Api, ResourceExt, api::ListParams};

use crate::{
    cluster::secret_values,
    controllers::{context::Context, error::Result, postgres::Server},
    crd::{DatabaseServer, Progress, SslMode},
};

/// Finds the server called `name`. Without a name, finds the default server, or the only one.
pub async fn find_server(context: &Context, name: Option<&str>) -> Result<Server> {
    let servers =
        Api::<DatabaseServer>::all(context.client.clone()).list(&ListParams::default()).await?.items;
    let found = match name {
        Some(name) => servers.iter().find(|server| server.name_any() == name),
        None => servers.iter().find(|server| server.spec.default || servers.len() == 1),
    };
    let Some(server) = found else {
        let wanted =
            name.map_or("default DatabaseServer".into(), |name| format!("DatabaseServer called {name}"));
        let message = format!("There is no {wanted}. Ask the platform team to register one.");
        return Err(Progress::Stalled.because("NoServer", message).into());
    };
    load_server(context, server).await
}

pub async fn load_server(context: &Context, server: &DatabaseServer) -> Result<Server> {
    let secret_name = &server.spec.admin_secret;
    let secret = context.platform_secret(secret_name).await?;
    let mut values = secret.as_ref().map(secret_values).unwrap_or_default();
    let (Some(username), Some(password)) = (values.remove("username"), values.remove("password")) else {
        let namespace = &context.settings.namespace;
        let message = format!(
            "The Secret {secret_name} in namespace {namespace} must exist, with a username and a password."
        );
        return Err(Progress::Unavailable.because("NoAdminSecret", message).into());
    };
    if server.spec.ssl_mode == SslMode::VerifyCa && !values.contains_key("ca.crt") {
        let message =
            format!("With sslMode verify-ca, the Secret {secret_name} needs the server's CA as ca.crt.");
        return Err(Progress::Unavailable.because("NoCertificateAuthority", message).into());
    }
    Ok(Server {
        name: server.name_any(),
        spec: server.spec.clone(),
        ca_certificate: values.remove("ca.crt"),
        // A value written with `echo` ends in an unintended newline.
        admin_username: username.trim().into(),
        admin_password: password.trim_end_matches(['\r', '\n']).into(),
        secret_version: secret.and_then(|secret| secret.resource_version()),
    })
}

/// Whether the admin Secret is the same as when `server` was loaded.
pub async fn is_admin_secret_unchanged(context: &Context, server: &Server) -> Result<bool> {
    let secret = context.platform_secret(&server.spec.admin_secret).await?;
    Ok(secret.and_then(|secret| secret.resource_version()) == server.secret_version)
}
