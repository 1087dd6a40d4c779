//! Connecting with a kubeconfig that an admin supplied, and writing kubeconfigs.

use base64::prelude::{BASE64_STANDARD, Engine};
use kube::{Config, config::Kubeconfig};
use serde_json::json;

use super::client::Cluster;

impl Cluster {
    /// Connects with a kubeconfig that an admin supplied. Unless `allow_programs` is set, it must not make
    /// the portal run a program or read a local file. Errors never quote the kubeconfig, which holds
    /// credentials.
    pub async fn from_kubeconfig(text: &str, allow_programs: bool) -> Result<Self, String> {
        let kubeconfig = Kubeconfig::from_yaml(text).map_err(|_| "its kubeconfig cannot be read")?;
        if !allow_programs && runs_program(&kubeconfig) {
            return Err("its kubeconfig would run a program, which takes --allow-kubeconfig-programs".into());
        }
        if !allow_programs && reads_files(&kubeconfig) {
            return Err("its kubeconfig names files. Put their content into it, as kubectl config view --flatten does".into());
        }
        let config = Config::from_custom_kubeconfig(kubeconfig, &Default::default()).await;
        Self::new(config.map_err(|_| "its kubeconfig has no usable current context")?)
            .map_err(|_| "the credentials in its kubeconfig cannot be used".into())
    }
}

fn runs_program(kubeconfig: &Kubeconfig) -> bool {
    let mut users = kubeconfig.auth_infos.iter().filter_map(|named| named.auth_info.as_ref());
    users.any(|user| user.exec.is_some() || user.auth_provider.is_some())
}

fn reads_files(kubeconfig: &Kubeconfig) -> bool {
    let mut clusters = kubeconfig.clusters.iter().filter_map(|named| named.cluster.as_ref());
    let mut users = kubeconfig.auth_infos.iter().filter_map(|named| named.auth_info.as_ref());
    clusters.any(|cluster| cluster.certificate_authority.is_some())
        || users.any(|user| {
            user.token_file.is_some() || user.client_key.is_some() || user.client_certificate.is_some()
        })
}

/// Writes a kubeconfig with one context that authenticates with a token.
pub fn kubeconfig(name: &str, server: &str, ca_certificate: &str, token: &str, namespace: &str) -> String {
    crate::catalog::yaml::print(&json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "clusters": [{"name": name, "cluster": {"server": server, "certificate-authority-data": BASE64_STANDARD.encode(ca_certificate)}}],
        "users": [{"name": name, "user": {"token": token}}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name, "namespace": namespace}}],
    }))
}
