//! The flags of `automat controller`.

use std::path::PathBuf;

#[derive(Clone, clap::Args)]
#[group(skip)]
pub struct Settings {
    /// Automat's own namespace, which holds the Secrets of database servers
    #[arg(long, env = "AUTOMAT_NAMESPACE", default_value = "automat")]
    pub namespace: String,
    /// What the stages in Teams call this cluster
    #[arg(long, env = "AUTOMAT_CLUSTER_NAME", default_value = crate::crd::LOCAL_CLUSTER, value_name = "NAME")]
    pub cluster_name: String,
    /// The portal's service account, which is given permissions in each team's namespace
    #[arg(
        long,
        env = "AUTOMAT_PORTAL_SERVICE_ACCOUNT",
        default_value = "automat-portal",
        value_name = "NAME"
    )]
    pub portal_service_account: String,
    /// The API server's address as developers reach it, for kubeconfigs [default: the controller's own]
    #[arg(long, env = "AUTOMAT_CLUSTER_URL", value_name = "URL")]
    pub cluster_url: Option<String>,
    /// The folder with pg_dump and pg_restore [default: search PATH]
    #[arg(long, env = "AUTOMAT_TOOLS_DIR", value_name = "DIR")]
    pub tools_dir: Option<PathBuf>,
    /// The folder with pg_dump and pg_restore for further versions of PostgreSQL, each in VERSION/bin
    #[arg(
        long,
        env = "AUTOMAT_POSTGRES_VERSIONS_DIR",
        default_value = "/usr/lib/postgresql",
        value_name = "DIR"
    )]
    pub postgres_versions_dir: PathBuf,
    /// The domain below which dev environments get their DNS names
    #[arg(
        long,
        env = "AUTOMAT_ENVIRONMENT_DOMAIN",
        value_name = "DOMAIN",
        requires = "environment_dns_target"
    )]
    pub environment_domain: Option<String>,
    /// The address or host name that those names point at, usually the ingress controller's
    #[arg(
        long,
        env = "AUTOMAT_ENVIRONMENT_DNS_TARGET",
        value_name = "HOST",
        requires = "environment_domain"
    )]
    pub environment_dns_target: Option<String>,
}
