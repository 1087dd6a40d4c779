//! The flags of `automat dev`.

use std::{net::SocketAddr, path::PathBuf};

#[derive(clap::Args)]
pub struct Options {
    /// Where everything is kept [default: ~/.local/share/automat/dev]
    #[arg(long, env = "AUTOMAT_DATA_DIR", value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
    /// The portal's loopback address [default: as last time, else 127.0.0.1:8080 or a free port]
    #[arg(long, value_name = "ADDR", value_parser = crate::web::parse_listen_address)]
    pub listen: Option<SocketAddr>,
    /// Start and seed the backends, but not the portal or the controllers
    #[arg(long)]
    pub backends_only: bool,
    /// Fill an empty portal with sample requests, and offer a tour
    #[arg(long, conflicts_with = "backends_only")]
    pub demo: bool,
    /// Use the current context of this file, instead of starting a control plane
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// Install into that cluster without asking
    #[arg(long, short, requires = "kubeconfig")]
    pub yes: bool,
    /// A folder with etcd, kube-apiserver, kube-controller-manager, kubectl and PostgreSQL [default: install them]
    #[arg(long, env = "AUTOMAT_TOOLS_DIR", value_name = "DIR")]
    pub tools_dir: Option<PathBuf>,
    /// Where to install them [default: ~/.cache/automat, or /var/cache/automat for root]
    #[arg(long, env = "AUTOMAT_CACHE_DIR", value_name = "DIR")]
    pub cache_dir: Option<PathBuf>,
}
